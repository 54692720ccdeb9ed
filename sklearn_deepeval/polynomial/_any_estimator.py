"""Validating any regressor or classifier, by one fit for each degree and split."""

import time
from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.base import BaseEstimator, clone
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.parallel import Parallel, delayed
from sklearn.utils.validation import has_fit_parameter

from .._scorer import Scorer
from ._data import Data, Floats
from ._scoring import ERROR, SCORE, error, score, unmeasured
from ._splits import Splits
from .regression import monomials


def fit_pipeline(
    estimator: BaseEstimator, data: Data, degree: int, interaction_only: bool
) -> Pipeline:
    """A clone of the estimator, fitted on standardised monomials of standardised features."""
    # Step by step, since Pipeline.fit takes weights in one way with routing and another without.
    scale, rescale, estimator = StandardScaler(), StandardScaler(), clone(estimator)
    expand = monomials(degree, interaction_only)
    terms = expand.fit_transform(scale.fit_transform(data.table, sample_weight=data.weights))
    terms = rescale.fit_transform(terms, sample_weight=data.weights)
    estimator.fit(terms, data.y, **_metadata(estimator, data))
    return Pipeline(
        [("scale", scale), ("expand", expand), ("rescale", rescale), ("estimator", estimator)]
    )


def measure_pipelines(
    estimator: BaseEstimator,
    data: Data,
    splits: Splits,
    degrees: Sequence[int],
    *,
    interaction_only: bool,
    scorer: Scorer | None,
    n_jobs: int | None,
) -> tuple[Floats, Floats, dict[int, Exception]]:
    """Measurements and the seconds to fit and to score, each by degree and split, and failures."""
    outcomes = Parallel(n_jobs=n_jobs)(
        delayed(_measure)(estimator, data, splits, split, degree, interaction_only, scorer)
        for degree in degrees
        for split in range(len(splits))
    )
    measured = unmeasured(len(degrees), len(splits))
    seconds = np.full_like(measured[ERROR], np.nan)
    failures: dict[int, Exception] = {}
    for (index, split), outcome in zip(np.ndindex(measured.shape[2:]), outcomes, strict=True):
        if isinstance(outcome, Exception):
            failures.setdefault(degrees[index], outcome)
        else:
            measured[..., index, split], seconds[:, index, split] = outcome
    if len(failures) == len(degrees):
        raise failures[degrees[0]]
    return measured, seconds, failures


def _measure(
    estimator: BaseEstimator,
    data: Data,
    splits: Splits,
    split: int,
    degree: int,
    interaction_only: bool,
    scorer: Scorer | None,
) -> tuple[Floats, tuple[float, float]] | Exception:
    sides = [data[rows] for rows in splits[split]]
    measured = unmeasured()
    try:
        start = time.perf_counter()
        model = fit_pipeline(estimator, sides[0], degree, interaction_only)
        fitted = time.perf_counter()
        measured[ERROR] = [error(model, side) for side in sides]
        if scorer:
            measured[SCORE] = [score(scorer, model, side) for side in sides]
    except Exception as failure:
        return failure
    return measured, (fitted - start, time.perf_counter() - fitted)


def _metadata(estimator: BaseEstimator, data: Data) -> dict[str, Any]:
    """The weights, which the estimator must take, and the groups if it can."""
    metadata: dict[str, Any] = {}
    if data.groups is not None and _takes(estimator, "groups"):
        metadata["groups"] = data.groups
    if data.weights is not None:
        if not _takes(estimator, "sample_weight"):
            raise ValueError(
                f"{type(estimator).__name__}.fit takes no sample_weight. Leave the weights out "
                "or, for a meta-estimator, request them through metadata routing."
            )
        metadata["sample_weight"] = data.weights
    return metadata


def _takes(estimator: BaseEstimator, name: str) -> bool:
    if has_fit_parameter(estimator, name):
        return True
    if get_config()["enable_metadata_routing"]:
        return bool(get_routing_for_object(estimator).consumes("fit", [name]))
    return isinstance(estimator, GridSearchCV | RandomizedSearchCV)  # They take it in **params.
