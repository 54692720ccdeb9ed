"""Fitting on some rows and predicting others, many times at once."""

import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from joblib import parallel_config
from sklearn import config_context
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils.parallel import Parallel, delayed
from sklearn.utils.validation import has_fit_parameter

from ..fusion import fused
from ..inputs import Indices, sample_indices
from ..splitting import Split
from ._estimators import holds_network, is_search, parts, predictor
from .dataset import Dataset
from .scoring import Metric, Predictions, checked_score, plain_errors
from .splits import takes

OUT_OF_TIME = "It did not fit in the time budget."


class FitError(ValueError):
    """A model could not be fitted."""


def first_line(error: BaseException) -> str:
    """The gist of an error, for a note about what was left out."""
    return str(error).strip().partition("\n")[0][:300] or type(error).__name__


def workers(estimators: Any, n_jobs: int | None) -> AbstractContextManager[Any]:
    """A context in which fits are fused if a network is among them, and use `n_jobs` otherwise."""
    if holds_network(estimators):
        return fused()
    return nullcontext() if n_jobs is None else parallel_config(n_jobs=n_jobs)


def run[T](tasks: Sequence[Callable[[], T]]) -> list[T]:
    """The results of tasks, which are submitted together so that they can fuse."""
    if len(tasks) == 1:  # Leave the workers to whatever the one task starts.
        return [tasks[0]()]
    return Parallel()(delayed(task)() for task in tasks)


def fit(estimator: Any, data: Dataset, rows: Indices, name: str = "the estimator") -> Any:
    """A copy of a prepared estimator, fitted on some rows."""
    train, model = data.take(rows), clone(estimator)
    given = {"groups": train.groups, "sample_weight": train.weights}
    given = {
        key: values for key, values in given.items() if values is not None and takes(key, model)
    }
    # Not every estimator that takes them can work under routing, so that is the second choice.
    names = {key: _fit_parameters(model, key) for key in given}
    is_routed = None in names.values()
    if not is_routed:
        given = {name: given[key] for key, own in names.items() for name in own or ()}
    try:
        routing = {"enable_metadata_routing": is_routed, "enable_metadata_auto_requests": True}
        with config_context(**routing) if given else nullcontext():
            model.fit(train.X, train.y, **given)
    except Exception as error:
        raise FitError(
            f"Fitting {name} on {len(rows)} of the {len(data)} rows failed with "
            f"{type(error).__name__}: {error}"
        ) from error
    return model


def _fit_parameters(step: Any, key: str) -> list[str] | None:
    """The names under which `fit` takes those values without routing, or None if it does not."""
    if not takes(key, step):
        return []
    if not isinstance(step, Pipeline):
        # scikit-learn's searches pass weights on to their estimator and to their scorer.
        own = step.estimator if is_search(step) and key == "sample_weight" else step
        holds_pipeline = any(isinstance(part, Pipeline) for part in parts(step))
        return [key] if has_fit_parameter(own, key) and not holds_pipeline else None
    inner = {name: _fit_parameters(own, key) for name, own in step.steps}
    return (
        None
        if None in inner.values()
        else [f"{name}__{x}" for name, own in inner.items() for x in own or ()]
    )


def notes_on_weights(estimators: Sequence[Any], data: Dataset) -> list[str]:
    """A sentence for each estimator whose final step cannot be fitted with the weights."""
    steps = [] if data.weights is None else map(predictor, estimators)
    names = {type(step).__name__ for step in steps if not takes("sample_weight", step)}
    return [
        f"{name} takes no sample_weight, so only its scores are weighted." for name in sorted(names)
    ]


class Trial(NamedTuple):
    """How a model did on one split."""

    tested: Predictions
    seconds: float  # of the fit
    training_score: float  # NaN unless training rows were scored
    training_errors: dict[str, float]

    def on(self, data: Dataset) -> "Trial":
        """With its data again, which does not travel back from a worker."""
        return self._replace(tested=replace(self.tested, data=data))


def run_trial(
    estimator: Any,
    data: Dataset,
    split: Split,
    metrics: Sequence[Metric],
    *,
    name: str = "the estimator",
    n_training_rows: int = 0,
    keep_model: bool = False,
    responses: Sequence[str] = (),
) -> Trial:
    """Fit on a split's training rows, and score its test rows and a sample of the others."""
    (train, test), start = split, time.perf_counter()
    model = fit(estimator, data, train, name)
    seconds, tested = time.perf_counter() - start, Predictions.of(model, data, test, train)
    needs_errors = data.task == "regressor" or not data.shuffle  # for their intervals
    for method in filter(tested.has, [*responses, *["predict"] * needs_errors]):
        tested.response(method)
    for metric in metrics:
        if not np.isfinite(metric.score(tested)):
            _check_responses(tested, metric, name)
    score, errors = np.nan, {}
    if n_training_rows:
        trained = Predictions.of(model, data, sample_indices(train, n_training_rows), train)
        score, errors = (
            metrics[0].score(trained),
            plain_errors(trained) if keep_model or data.task == "regressor" else {},
        )
    travelling = replace(tested, data=None, X=None, model=model if keep_model else None)  # type: ignore[arg-type]
    return Trial(travelling, seconds, score, errors)


def _check_responses(tested: Predictions, metric: Metric, name: str) -> None:
    """A score may be undefined on one fold, unless that is since the model cannot predict."""
    if not tested.responses or not metric.replays(tested):
        checked_score(metric, [tested], name)
