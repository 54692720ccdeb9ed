"""The steps of the linear baseline that scikit-learn lacks."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import minimize
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.preprocessing import StandardScaler
from sklearn.utils.metadata_routing import AutoRequestMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from ...inputs import Floats, convert_to_array, count_axes
from ._constant import quantiles_of

SMOOTHING = 0.03  # of the pinball loss's corner, as a share of the targets' spread


def flatten(X: Any) -> Any:
    """Images, and sequences of one length, as a table."""
    return X if count_axes(X) == 2 else convert_to_array(X).reshape(len(X), -1)


class Standardize(StandardScaler):
    """Rare categories and words are not scaled up, as the penalty would then miss them."""

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        super().fit(X, y, sample_weight)
        self.scale_: Any = np.maximum(self.scale_, 0.5)
        return self


class QuantileRidge(AutoRequestMixin, RegressorMixin, BaseEstimator):
    """A line for each quantile, with a light ridge penalty, for standardised features.

    `QuantileRegressor` solves a linear program, which takes minutes on tens of thousands of rows.

    Parameters
    ----------
    quantile : float or sequence of floats, default=0.5
        Several give the predictions a column each.

    Examples
    --------
    >>> X = np.linspace(-1, 1, 101)[:, None]
    >>> y = np.where(np.arange(101) % 10, 3 * X[:, 0], 100)
    >>> QuantileRidge().fit(X, y).predict([[1]]).round().tolist()
    [3.0]
    """

    def __init__(self, quantile: Any = 0.5) -> None:
        self.quantile = quantile

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Minimise the pinball loss."""
        X, y = validate_data(self, X, y, accept_sparse="csr", dtype=np.float64, y_numeric=True)
        given = None if sample_weight is None else np.asarray(sample_weight, dtype=float)
        lines = [_line(X, np.asarray(y, float), level, given) for level in np.ravel(self.quantile)]
        self.coef_, self.intercept_ = (np.array(part) for part in zip(*lines, strict=True))
        return self

    def predict(self, X: Any) -> Floats:
        """The quantiles for each row."""
        check_is_fitted(self)
        X = validate_data(self, X, accept_sparse="csr", reset=False)
        values = X @ self.coef_.T + self.intercept_
        return values if np.ndim(self.quantile) else values[:, 0]


def _line(X: Any, y: Floats, level: float, given: Floats | None) -> tuple[Floats, float]:
    weights = np.ones(len(y)) if given is None else given / given.mean()
    centred = y - quantiles_of(y, (level,), given)[0]
    unit, means = np.mean(np.abs(centred)) or 1.0, weights @ X / len(y)

    def loss(line: Floats) -> tuple[float, Floats]:
        errors = centred / unit - X @ line[1:] - (line[0] - means @ line[1:])
        sizes = np.sqrt(errors**2 + SMOOTHING**2)
        pull = weights * (level - 0.5 + errors / sizes / 2)
        total = weights @ ((level - 0.5) * errors + sizes / 2) + line[1:] @ line[1:] / 8
        gradient = np.r_[-pull.sum(), line[1:] / 4 - pull @ X + pull.sum() * means]
        return total / len(y), gradient / len(y)

    start, options = np.zeros(X.shape[1] + 1), {"maxiter": 100, "ftol": 1e-6}
    slopes = unit * minimize(loss, start, jac=True, method="L-BFGS-B", options=options).x[1:]
    return slopes, quantiles_of(y - X @ slopes, (level,), given)[0]
