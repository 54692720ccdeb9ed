"""Remedies that change what a regressor learns: its loss, or the scale of its target."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.stats import skew
from sklearn import ensemble, tree
from sklearn import linear_model as linear
from sklearn.base import clone, is_regressor
from sklearn.compose import TransformedTargetRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from ...fusion import Fusible
from .._estimators import parts, quantile_levels
from ..baselines import Aim, linear_model
from ..dataset import Dataset
from ._steps import Step

ANOTHER_LOSS = "a loss that suits the metric"
SKEWED = 1.0
LEAST_SQUARES = (
    linear.LinearRegression,
    linear.Ridge,
    linear.RidgeCV,
    linear.ElasticNet,
    linear.LassoCV,
    linear.ElasticNetCV,
    linear.SGDRegressor,
)
TREES = tree.DecisionTreeRegressor, ensemble.RandomForestRegressor, ensemble.ExtraTreesRegressor


def target_remedies(
    estimator: Any, steps: list[Step], data: Dataset, aim: Aim
) -> Iterator[tuple[str, Any]]:
    """The name and the estimator of each."""
    for step in steps:
        if isinstance(step.unfitted, LEAST_SQUARES) and aim != Aim():
            new = make_pipeline(StandardScaler(with_mean=aim.is_positive), linear_model(aim))
            yield f"{ANOTHER_LOSS}: {new[-1]}", step.replaced(estimator, new)
        elif settings := _loss_settings(step.unfitted, aim):
            words = ", ".join(f"{name}={value!r}" for name, value in settings.items())
            yield (
                f"{ANOTHER_LOSS}: {words}",
                step.replaced(estimator, clone(step.unfitted).set_params(**settings)),
            )
    y = data.target.astype(float)
    is_transformed = any(isinstance(part, TransformedTargetRegressor) for part in parts(estimator))
    if y.min() >= 0 and np.all(skew(y) > SKEWED) and not (is_transformed or aim.is_positive):
        name, *pair = (
            ("log(y)", np.log, np.exp) if y.min() > 0 else ("log(1 + y)", np.log1p, np.expm1)
        )
        logged = TransformedTargetRegressor(
            clone(estimator), func=pair[0], inverse_func=pair[1], check_inverse=False
        )
        yield f"another scale for the target: {name}", logged


def _loss_settings(step: Any, aim: Aim) -> dict[str, Any]:
    """Parameters that give the step the metric's aim, if it has another."""
    if isinstance(step, TREES):
        return {"criterion": "poisson"} if aim.is_positive and step.criterion != "poisson" else {}
    is_older = isinstance(step, ensemble.GradientBoostingRegressor)
    has_losses = is_older or isinstance(step, Fusible | ensemble.HistGradientBoostingRegressor)
    if not (has_losses and is_regressor(step)) or (is_older and aim.is_positive):
        return {}
    levels = (0.5,) if str(step.loss) == "absolute_error" else quantile_levels(step)
    is_positive = str(step.loss) in ("poisson", "gamma")
    if levels == aim.quantiles and is_positive >= aim.is_positive:
        return {}
    if aim.quantiles in ((), (0.5,)):
        return ({"quantile": 0.5} if isinstance(step, Fusible) and levels else {}) | {
            "loss": "absolute_error"
            if aim.quantiles
            else "poisson"
            if aim.is_positive
            else "squared_error"
        }
    return {"loss": "quantile", "alpha" if is_older else "quantile": aim.quantiles[0]}
