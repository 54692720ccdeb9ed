"""The table of what can be changed in each kind of estimator."""

from collections.abc import Callable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.linear_model import Ridge
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from ...fusion import Fusible
from ...polynomial import PolynomialSelector

Change = Callable[[Any], list[Any]]

MORE_REGULARISATION = "more regularisation"
LESS_REGULARISATION = "less regularisation"
MORE_CAPACITY = "more capacity"
LESS_CAPACITY = "less capacity"
LONGER_TRAINING = "longer training"
FASTER_TRAINING = "faster training"
FEWER_FEATURES = "fewer features"
POLYNOMIAL_FEATURES = "added polynomial features"

# The fault that a remedy points to, when it works.
CURES = {
    MORE_REGULARISATION: "overfit",
    LESS_CAPACITY: "overfit",
    FEWER_FEATURES: "overfit",
    LESS_REGULARISATION: "underfit",
    MORE_CAPACITY: "underfit",
    POLYNOMIAL_FEATURES: "underfit",
    LONGER_TRAINING: "undertrained",
    FASTER_TRAINING: "undertrained",
}


@dataclass(frozen=True)
class Knob:
    """A change that `diagnose` can try: a row of its table of remedies.

    Parameters
    ----------
    estimator : class, or str
        The steps that it applies to, wherever they sit in a pipeline: a class, or patterns for the
        name of a class or of one of its bases, such as "XGB* LGBM*".
    parameter : str or None
        The parameter to change. None replaces the whole step.
    remedy : str
        What the change does. "more regularisation" and "less capacity" point to overfitting,
        "less regularisation" and "more capacity" to underfitting, and "longer training" to
        undertraining. Any other remedy is judged by what it does to the training error.
    change : callable, list or value
        The new value, a list of them, or a function from the present value to either.

    Examples
    --------
    >>> from sklearn.naive_bayes import GaussianNB
    >>> knob = Knob(GaussianNB, "var_smoothing", "more regularisation", lambda now: now * 1000)
    >>> knob.applies_to(GaussianNB()), knob.values(0.5)
    (True, [500.0])
    """

    estimator: type | tuple[type, ...] | str
    parameter: str | None
    remedy: str
    change: Any

    def applies_to(self, step: Any) -> bool:
        """Whether the step is of this kind and has the parameter."""
        if isinstance(self.estimator, str):
            names = [kind.__name__ for kind in type(step).__mro__]
            matches = any(
                fnmatchcase(n, pattern) for n in names for pattern in self.estimator.split()
            )
        else:
            matches = isinstance(step, self.estimator)
        return matches and (self.parameter is None or self.parameter in step.get_params())

    def values(self, now: Any) -> list[Any]:
        """The values to try in place of the present one."""
        new = self.change(now) if callable(self.change) else self.change
        values = new if isinstance(new, list) else [new]
        return [value for value in values if not np.array_equal(value, now)]


def times(*factors: float, least: float = 0) -> Change:
    """Multiples of a number, or of each layer's; whole numbers stay whole."""

    def scaled(now: Any, factor: float) -> Any:
        if isinstance(now, tuple | list):
            return tuple(scaled(width, factor) for width in now)
        new = max(now * factor, least)
        return max(round(new), 1) if isinstance(now, Integral) else float(f"{new:.3g}")

    return lambda now: [] if now is None else [scaled(now, factor) for factor in factors]


def up(usual: float, *further: float) -> Change:
    """Ten times a penalty, or a usual value if that is more; then further multiples of that."""
    return lambda now: times(1, *further)(float(max(10 * now, usual)))


def down(usual: float, *further: float) -> Change:
    """A tenth of a penalty, or a usual value if that is less; then further fractions of that."""
    return lambda now: times(1, *further)(float(min(now / 10, usual))) if now else []


def _more_dropout(now: Any) -> list[float]:
    rate = max(now) if isinstance(now, tuple | list) else now
    return [round(max(0.3, rate + 0.4 * (1 - rate)), 2)]


def _less_dropout(now: Any) -> list[float]:
    rate = max(now, default=0) if isinstance(now, tuple | list) else now
    return [0.1 if rate > 0.5 else 0.0]


def _deeper(now: int | None) -> list[int]:
    return [] if now is None else [now + 2, 2 * now + 6]


def _ridges(_: Any) -> list[Any]:
    return [make_pipeline(StandardScaler(with_mean=False), Ridge(alpha)) for alpha in (0.1, 3, 100)]


def _higher_degrees(now: Any) -> list[tuple[int, ...]]:
    return [tuple(range(min(now), max(max(now) + 3, 6) + 1))] if max(now) < 10 else []


def _lower_degrees(now: Any) -> list[tuple[int, ...]]:
    return [tuple(range(1, min(now) + 1))]


NETWORKS = Fusible
MLPS = MLPClassifier, MLPRegressor
RIDGES = "Ridge RidgeClassifier KernelRidge"
PENALISED = "ElasticNet QuantileRegressor PoissonRegressor GammaRegressor TweedieRegressor"
SGD = "SGDClassifier SGDRegressor HuberRegressor"
MARGINS = "LogisticRegression LinearSV? SV? NuSVR"
KERNELS = "SV? NuSV? KernelRidge"
TREES = "DecisionTree* RandomForest* ExtraTrees*"
BOOSTING = "*GradientBoosting*"

KNOBS = (
    Knob(NETWORKS, "dropout", MORE_REGULARISATION, _more_dropout),
    Knob(NETWORKS, "dropout", LESS_REGULARISATION, _less_dropout),
    Knob(NETWORKS, "early_stopping", MORE_REGULARISATION, lambda now: now or True),
    Knob(NETWORKS, "weight_decay", MORE_REGULARISATION, up(1.0)),
    Knob(NETWORKS, "weight_decay", LESS_REGULARISATION, down(0.01)),
    Knob((NETWORKS, *MLPS), "hidden_layer_sizes", MORE_CAPACITY, times(2, least=64)),
    Knob((NETWORKS, *MLPS), "hidden_layer_sizes", LESS_CAPACITY, times(1 / 8)),
    *(
        Knob(NETWORKS, width, remedy, change)
        for width in ("channels", "width", "growth_rate", "hidden_size")
        for remedy, change in {MORE_CAPACITY: times(2, least=8), LESS_CAPACITY: times(0.5)}.items()
    ),
    Knob(NETWORKS, "max_epochs", LONGER_TRAINING, times(3, least=20)),
    Knob(NETWORKS, "learning_rate", FASTER_TRAINING, times(3, least=0.003)),
    Knob(NETWORKS, "batch_norm", "BatchNorm", lambda now: now or True),
    Knob(MLPS, "alpha", MORE_REGULARISATION, up(0.3, 10)),
    Knob(MLPS, "alpha", LESS_REGULARISATION, lambda now: down(0.01)(now) if now > 1e-3 else []),
    Knob(MLPS, "learning_rate_init", FASTER_TRAINING, times(10, least=0.003)),
    Knob(MLPS, "max_iter", LONGER_TRAINING, times(4, least=200)),
    Knob(f"{MARGINS} {PENALISED} {SGD}", "max_iter", LONGER_TRAINING, times(4, least=200)),
    Knob(PolynomialSelector, "degrees", POLYNOMIAL_FEATURES, _higher_degrees),
    Knob(PolynomialSelector, "degrees", LESS_CAPACITY, _lower_degrees),
    Knob(PolynomialSelector, "alphas", MORE_REGULARISATION, lambda now: [(0.01, 1.0, 100.0)]),
    Knob(PolynomialSelector, "alphas", LESS_REGULARISATION, [None]),
    Knob("PolynomialFeatures", "degree", POLYNOMIAL_FEATURES, lambda now: [now + 1, now + 2]),
    Knob("PolynomialFeatures", "degree", LESS_CAPACITY, times(1 / 2, 1 / 4)),
    Knob("LinearRegression", None, MORE_REGULARISATION, _ridges),
    Knob(RIDGES, "alpha", MORE_REGULARISATION, up(1.0, 20)),
    Knob(RIDGES, "alpha", LESS_REGULARISATION, down(1.0, 1 / 100)),
    Knob(PENALISED, "alpha", MORE_REGULARISATION, up(0.03, 10)),
    Knob(PENALISED, "alpha", LESS_REGULARISATION, down(0.1, 1 / 30)),
    Knob(SGD, "alpha", MORE_REGULARISATION, up(0.01, 20)),
    Knob(SGD, "alpha", LESS_REGULARISATION, down(0.001)),
    Knob("LogisticRegression", "alpha", MORE_REGULARISATION, up(1.0, 10)),
    Knob("LogisticRegression", "alpha", LESS_REGULARISATION, down(1.0, 1 / 10)),
    Knob(MARGINS, "C", MORE_REGULARISATION, down(1.0, 1 / 10)),
    Knob(MARGINS, "C", LESS_REGULARISATION, up(1.0, 10)),
    Knob(KERNELS, "gamma", MORE_CAPACITY, times(5, 100)),
    Knob(KERNELS, "gamma", LESS_CAPACITY, times(1 / 5, 1 / 100)),
    Knob("KNeighbors*", "n_neighbors", MORE_CAPACITY, times(1 / 3, 1 / 15)),
    Knob("KNeighbors*", "n_neighbors", LESS_CAPACITY, times(3, 10)),
    Knob(f"{TREES} {BOOSTING}", "max_depth", MORE_CAPACITY, _deeper),
    Knob(f"{TREES} {BOOSTING}", "max_leaf_nodes", MORE_CAPACITY, times(3, least=31)),
    Knob(TREES, "max_depth", LESS_CAPACITY, lambda now: 4 if now is None else max(now // 2, 1)),
    Knob(BOOSTING, "max_depth", LESS_CAPACITY, lambda now: 2 if now is None else max(now // 3, 1)),
    Knob(TREES, "min_samples_leaf", MORE_REGULARISATION, times(5, 20)),
    Knob(BOOSTING, "min_samples_leaf", MORE_REGULARISATION, lambda now: max(3 * now, 20)),
    Knob(f"{TREES} {BOOSTING}", "min_samples_leaf", LESS_REGULARISATION, times(1 / 10)),
    Knob(f"{TREES} {BOOSTING}", "ccp_alpha", LESS_REGULARISATION, down(0.001)),
    Knob(BOOSTING, "learning_rate", MORE_REGULARISATION, times(1 / 4)),
    Knob(BOOSTING, "learning_rate", FASTER_TRAINING, lambda now: 0.1 if now < 0.05 else []),
    Knob(BOOSTING, "l2_regularization", MORE_REGULARISATION, up(10.0)),
    Knob(BOOSTING, "l2_regularization", LESS_REGULARISATION, down(1.0)),
    Knob(BOOSTING, "max_iter", LONGER_TRAINING, times(3, least=100)),
    Knob(f"{BOOSTING} AdaBoost*", "n_estimators", LONGER_TRAINING, times(3, least=100)),
    Knob("RandomForest* ExtraTrees*", "n_estimators", "more trees", lambda now: max(now, 100)),
)
