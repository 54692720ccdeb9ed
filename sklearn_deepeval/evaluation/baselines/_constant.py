"""The best constant for a metric, and what that says a regressor should predict."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import ndtri
from sklearn.dummy import DummyClassifier, DummyRegressor

from ...inputs import Floats, Indices, sample_indices
from ...splitting import Split
from ..dataset import Dataset
from ..scoring import Metric, Predictions, RowMetric, losses

ROWS_SEARCHED = 5000
PROBE_ROWS = 1000
TINY_FOLD = 10  # rows


class Aim(NamedTuple):
    """What a metric rewards a regressor for predicting: these quantiles, or else the mean."""

    quantiles: tuple[float, ...] = ()
    is_positive: bool = False  # as a deviance needs


_KNOWN_AIMS: dict[Callable[..., Any], Aim] = {
    losses.squared_errors: Aim(),
    losses.absolute_errors: Aim((0.5,)),
    losses.poisson_deviances: Aim(is_positive=True),
    losses.gamma_deviances: Aim(is_positive=True),
}


def aim_of(metric: Metric, data: Dataset) -> Aim:
    """An unknown scorer shows its aim by the constant that it prefers for made-up targets."""
    if data.task != "regressor":
        return Aim()
    if isinstance(metric, RowMetric) or len(data.quantiles) > 1:
        return _KNOWN_AIMS.get(getattr(metric, "terms", len), Aim(data.quantiles))
    rows = np.arange(PROBE_ROWS)
    values = np.exp(ndtri((rows + 0.5) / PROBE_ROWS) / 2)
    y = np.multiply.outer(values, np.ones(data.target.shape[1:]))
    probe = replace(_shown(metric, data).take(rows * 0), y=y, weights=None)
    score = _constant_scorer(metric, probe, rows)
    best = _search(score, values, values.mean())
    if best == values.mean():
        return Aim(is_positive=bool(np.isnan(score(-0.5)) and np.isfinite(score(best))))
    return Aim((float(np.clip(round(np.mean(values < best), 2), 0.01, 0.99)),))


def dummy_predictions(
    metric: Metric, data: Dataset, splits: list[Split], pool: bool
) -> list[Predictions]:
    """Those of the constant that scores best on each split's training rows."""
    is_tiny = len(splits) > 1 and min(len(test) for _, test in splits) < TINY_FOLD
    if data.classification and (pool or is_tiny):
        # Leaving out a row makes its class the rarer, so a dummy for each would be below chance.
        rows = np.arange(len(data)) if data.shuffle else splits[0][0]
        models = [_best_class(metric, data, rows)] * len(splits)
    else:
        best = _best_class if data.classification else _best_value
        models = [best(metric, data, train) for train, _ in splits]
    shown = _shown(metric, data)
    return [
        Predictions.of(x, shown, test, train)
        for x, (train, test) in zip(models, splits, strict=True)
    ]


def _shown(metric: Metric, data: Dataset) -> Dataset:
    """Only a scorer that is a plain function needs X."""
    return data if metric.reads_model else data.without_features()


def _fitted(dummy: Any, y: Any, weights: Floats | None = None) -> Any:
    return dummy.fit(np.empty((len(y), 0)), y, weights)


def _best_class(metric: Metric, data: Dataset, train: Indices) -> DummyClassifier:
    """The commonest class, with each one's share as its probability, unless another wins."""
    y, weights = data.target[train], data.weights_of(train)
    dummies = [_fitted(DummyClassifier(), y, weights)]
    if isinstance(metric, RowMetric):
        return dummies[0]
    if data.strata is None:
        constant = np.ones(y.shape[1], int)
    else:
        is_wanted = data.classes == data.pos_label if data.pos_label is not None else -data.counts
        constant = data.classes[[is_wanted.argmax()]]
    dummies.append(_fitted(DummyClassifier(strategy="constant", constant=constant), y))
    shown, rows = _shown(metric, data), sample_indices(train, ROWS_SEARCHED)
    scores = [metric.score(Predictions.of(dummy, shown, rows, train)) for dummy in dummies]
    return dummies[1] if scores[1] > scores[0] + 1e-12 else dummies[0]


def _best_value(metric: Metric, data: Dataset, train: Indices) -> DummyRegressor:
    y, weights = data.target[train].astype(float), data.weights_of(train)
    best: Any = np.average(y, axis=0, weights=weights)
    if not isinstance(metric, RowMetric) and y.ndim == 1 and len(data.quantiles) <= 1:
        rows = sample_indices(train, ROWS_SEARCHED)
        usual: Any = best, quantiles_of(y, (0.5,), weights)[0]
        best = _search(
            _constant_scorer(metric, data, rows), data.target[rows].astype(float), *usual
        )
    elif levels := aim_of(metric, data).quantiles:
        best = quantiles_of(y, levels, weights)
    return _constant(best)


def quantiles_of(y: Floats, levels: tuple[float, ...], weights: Floats | None) -> Floats:
    """With the levels on the last axis."""
    method: Any = "linear" if weights is None else "inverted_cdf"
    return np.quantile(y, levels, axis=0, weights=weights, method=method).T


def _constant(value: Any) -> DummyRegressor:
    values = np.ravel(value)
    return _fitted(DummyRegressor(strategy="constant", constant=values), np.zeros((1, len(values))))


def _constant_scorer(metric: Metric, data: Dataset, rows: Indices) -> Callable[[float], float]:
    shown = _shown(metric, data)
    X, shape = shown.features(rows), data.target.shape[1:]
    return lambda value: metric.score(
        Predictions(shown, rows, _constant(np.full(shape, value)), X=X)
    )


def _search(score: Callable[[float], float], y: Floats, *usual: float) -> float:
    """The best value within the range of y. The `usual` ones win any near tie."""
    grid = np.unique(np.quantile(y, np.linspace(0, 1, 1001)))

    def value(place: float) -> float:
        return float(np.interp(place, np.arange(len(grid)), grid))

    def loss(constant: float) -> float:
        return -found if np.isfinite(found := score(constant)) else 1e100

    search = minimize_scalar(
        lambda x: loss(value(x)), bounds=(0, len(grid) - 1), options={"xatol": len(grid) / 2000}
    )
    best = min(usual, key=loss)
    return best if loss(best) <= search.fun + 1e-9 * abs(search.fun) + 1e-12 else value(search.x)
