"""Looking inside an estimator: its parts, its final step, and what it predicts."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import QuantileRegressor
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from ..fusion import Fusible


def parts(value: Any) -> Iterator[Any]:
    """Every estimator within a value: itself, its steps, and the candidates of its searches."""
    if isinstance(value, type | FrozenEstimator):
        return
    if hasattr(value, "get_params"):
        yield value
        value = value.get_params(deep=False)
    if isinstance(value, Mapping):
        value = list(value.values())
    if isinstance(value, list | tuple):
        for item in value:
            yield from parts(item)


def parts_with(parameter: str, estimator: Any) -> list[Any]:
    """The estimators within this one that have a parameter."""
    return [part for part in parts(estimator) if parameter in part.get_params(deep=False)]


def holds_network(estimators: Any) -> bool:
    """Whether one of our networks is anywhere inside."""
    return any(isinstance(part, Fusible) for part in parts(estimators))


def final_step(estimator: Any) -> Any:
    """The last step of a pipeline, or the estimator itself."""
    return final_step(estimator[-1]) if isinstance(estimator, Pipeline) else estimator


def with_final_step(model: Any, step: Any) -> Any:
    """The model with another step in place of its last."""
    if not isinstance(model, Pipeline):
        return step
    name, last = model.steps[-1]
    return Pipeline([*model.steps[:-1], (name, with_final_step(last, step))])


def is_search(estimator: Any) -> bool:
    """Whether this has the parameters of scikit-learn's searches, as other libraries' do too."""
    # get_params fails on a LogisticRegression that an earlier scikit-learn release pickled.
    parameters = {"estimator", "cv", "scoring", "refit", "return_train_score"}
    return hasattr(estimator, "get_params") and parameters <= vars(estimator).keys()


def grid_of(estimator: Any) -> Any:
    """The dict, or list of dicts, that a search tries. Any other estimator has an empty one."""
    return getattr(estimator, "param_grid", None) or getattr(estimator, "param_distributions", {})


def predictor(estimator: Any) -> Any:
    """The step that predicts, within pipelines and searches. Of a fitted search, the winner's."""
    step = final_step(estimator)
    return predictor(getattr(step, "best_estimator_", step.estimator)) if is_search(step) else step


def task_of(estimator: Any) -> str | None:
    """The `estimator_type` tag, also of a search that does not pass on its estimator's tags."""
    return get_tags(estimator).estimator_type or get_tags(predictor(estimator)).estimator_type


def quantile_levels(estimator: Any) -> tuple[float, ...]:
    """The quantiles that a regressor predicts, under the parameters that scikit-learn uses."""
    step = predictor(estimator)
    params = step.get_params(deep=False)
    if not (isinstance(step, QuantileRegressor) or str(params.get("loss")) == "quantile"):
        return ()
    return tuple(x for x in np.ravel(params.get("quantile", params.get("alpha"))).tolist() if x)
