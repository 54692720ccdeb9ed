"""Preparing an estimator, so that what it does inside obeys groups, time and weights too."""

import inspect
from dataclasses import replace
from numbers import Real
from typing import Any

from sklearn import config_context
from sklearn.base import clone
from sklearn.ensemble import StackingClassifier, StackingRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import TimeSeriesSplit
from sklearn.multioutput import ClassifierChain, RegressorChain
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import TargetEncoder
from sklearn.utils.validation import has_fit_parameter

from ...polynomial import PolynomialSelector
from ...splitting import Layout
from .._estimators import grid_of, parts, parts_with
from ..dataset import Dataset
from ..scoring import with_pos_label
from ._cv import check_splits, converted, folds_for, lists_rows, reads_groups, splits_of
from .routing import AcceptGroups, WithGroups


def prepare(estimator: Any, data: Dataset, seed: int) -> Any:
    """An unfitted copy that is repeatable, and whose inner splits suit the data."""
    if isinstance(estimator, FrozenEstimator):
        raise TypeError(
            "A FrozenEstimator cannot be refitted, and may have seen these rows. "
            "Score it on new rows with SealedTestSet."
        )
    estimator = clone(estimator)
    for part in parts_with("random_state", estimator):
        if part.random_state is None:
            part.set_params(random_state=seed)
    for part in parts_with("cv", estimator):
        part.set_params(cv=_inner_cv(part, data, seed))
        if getattr(part, "scoring", None) is not None:
            part.set_params(scoring=_inner_scoring(part.scoring, data))
    if not data.shuffle:
        for part in parts_with("validation_shuffle", estimator):
            part.set_params(validation_shuffle=False)
    for name, values in {"groups": data.groups, "sample_weight": data.weights}.items():
        if values is not None:
            _request_metadata(name, estimator)
    return estimator


def reseeded(estimator: Any, seed: int) -> Any:
    """A copy with a new seed in every step that has one."""
    estimator = clone(estimator)
    for step, part in enumerate(parts_with("random_state", estimator)):
        part.set_params(random_state=seed + step)
    return estimator


def takes(name: str, estimator: Any) -> bool:
    """Whether anything within the estimator has a use for "groups" or "sample_weight"."""
    if name == "groups" and any(reads_groups(part.cv) for part in parts_with("cv", estimator)):
        return True
    if name == "sample_weight" and any(map(grid_of, parts(estimator))):  # for the search's scores
        return True
    return any(has_fit_parameter(part, name) for part in parts(estimator))


def _inner_scoring(scoring: Any, data: Dataset) -> Any:
    """With the positive class."""
    if isinstance(scoring, list | tuple | set | dict):
        named = scoring if isinstance(scoring, dict) else {name: name for name in scoring}
        changed = {name: _inner_scoring(own, data) for name, own in named.items()}
        return scoring if changed == named else changed
    return with_pos_label(scoring, data)


def _inner_cv(holder: Any, data: Dataset, seed: int) -> Any:
    cv, name = holder.cv, type(holder).__name__
    is_plain = cv is None or isinstance(cv, Real | str)
    if lists_rows(cv):
        raise ValueError(
            f"The cv of {name} lists fixed rows, but it will be fitted on only some of the rows. "
            "Give it a number of folds or ShuffleSplit(1), or fit it yourself and score it with "
            "SealedTestSet."
        )
    if isinstance(cv, TimeSeriesSplit) and data.shuffle:
        raise ValueError(
            f"The cv of {name} is a TimeSeriesSplit, but shuffle=True would hand it shuffled rows. "
            "Pass shuffle=False."
        )
    splits_groups_itself = is_plain and data.shuffle and isinstance(holder, PolynomialSelector)
    never_splits = cv is None and isinstance(holder, ClassifierChain | RegressorChain)
    if splits_groups_itself or never_splits or cv == "prefit":
        return cv
    if isinstance(holder, StackingClassifier | StackingRegressor) and (
        data.groups is not None or not data.shuffle
    ):
        raise ValueError(
            f"{name} can neither keep groups whole nor train only on the past. "
            "Combine its models by voting instead."
        )
    if isinstance(holder, TargetEncoder):  # It must encode every row, and it scores none.
        data = replace(data, shuffle=True, stamps=None)
        if is_plain and not isinstance(holder.random_state, Real):  # It would draw without a seed.
            return folds_for(Layout(cv), data, seed)
    suited = converted(cv, data, seed)
    ignores_groups = data.groups is not None and not reads_groups(suited)
    if ignores_groups or (not data.shuffle and suited is cv):
        check_splits(splits_of(suited, data), data, cv)
    return WithGroups(suited) if ignores_groups else suited


def _request_metadata(name: str, estimator: Any) -> None:
    """Have every step that can take "groups" or "sample_weight" request it, in place.

    Third-party estimators request neither automatically.
    """
    with config_context(enable_metadata_routing=True):
        for part in list(parts(estimator)):
            if has_fit_parameter(part, name) and hasattr(part, "set_fit_request"):
                part.set_fit_request(**{name: True})
            if name in inspect.signature(getattr(part, "set_score_request", lambda: 0)).parameters:
                part.set_score_request(**{name: True})
            swaps_steps = list(parts(grid := grid_of(part))) and isinstance(
                part.estimator, Pipeline
            )
            if swaps_steps and takes(name, [part.estimator, grid]):
                part.estimator.steps.insert(0, (f"accept_{name}", AcceptGroups()))
