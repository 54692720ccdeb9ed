"""Simulated populations, and estimators cheap enough to fit a million times."""

from dataclasses import dataclass

import numpy as np
from scipy.signal import lfilter
from scipy.special import ndtri
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

GROUP_ROWS = 5


@dataclass(frozen=True)
class World:
    """A linear signal in the first four features, equal in each, plus noise."""

    positive_share: float | None = None  # None for a numeric target.
    noise: str = "normal"
    grouped: bool = False
    n_features: int = 4
    n_groups: int | None = None  # of lognormal size, in place of groups of five
    autocorrelation: float = 0.0  # of the features and of the noise

    def draw(self, n_rows: int, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
        """X, y and groups. The rows of a group share 70% of the variance of features and noise."""
        values = rng.standard_normal((n_rows, self.n_features + 1))
        groups = None
        if self.grouped:
            groups = np.arange(n_rows) // GROUP_ROWS
            if self.n_groups:
                sizes = rng.lognormal(size=self.n_groups)
                others = rng.choice(len(sizes), n_rows - len(sizes), p=sizes / sizes.sum())
                groups = np.sort(np.r_[np.arange(len(sizes)), others])
            values = 0.7**0.5 * values[groups] + 0.3**0.5 * rng.standard_normal(values.shape)
        if rho := self.autocorrelation:
            values[1:] *= np.sqrt(1 - rho**2)
            values = lfilter([1], [1, -rho], values, axis=0)
        X, noise = values[:, 1:], values[:, 0]
        if self.noise == "exponential":
            noise = rng.exponential(size=n_rows)
        elif self.noise == "lognormal":
            noise = np.exp(noise) / 2
        y = 0.6 * X[:, :4].sum(axis=1) + noise
        if self.positive_share is not None:
            y = (y > -ndtri(self.positive_share) * np.sqrt(4 * 0.6**2 + 1)).astype(int)
        return X, y, groups


class LeastSquares(RegressorMixin, BaseEstimator):
    """Least squares on some of the columns."""

    def __init__(self, columns: range | None = None) -> None:
        self.columns = columns

    def fit(self, X: np.ndarray, y: np.ndarray) -> "LeastSquares":
        columns = list(self.columns or range(X.shape[1]))
        means = X.mean(axis=0)
        centred = (X - means)[:, columns]
        self.coef_ = np.zeros(X.shape[1])
        self.coef_[columns] = np.linalg.solve(centred.T @ centred, centred.T @ y)
        self.intercept_ = y.mean() - means @ self.coef_
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        return X @ self.coef_ + self.intercept_


class Discriminant(ClassifierMixin, BaseEstimator):
    """Least squares on labels 0 and 1, and a cut."""

    def __init__(self, columns: range | None = None, cut: float = 0.5) -> None:
        self.columns, self.cut = columns, cut

    def fit(self, X: np.ndarray, y: np.ndarray) -> "Discriminant":
        self.classes_, self.line_ = np.arange(2), LeastSquares(self.columns).fit(X, y)
        return self

    def decision_function(self, X: np.ndarray) -> np.ndarray:
        return self.line_.predict(X) - self.cut

    def predict(self, X: np.ndarray) -> np.ndarray:
        return (self.decision_function(X) > 0).astype(int)


class NearestRow(ClassifierMixin, BaseEstimator):
    """The label of the nearest training row: as unstable as a classifier gets."""

    def __init__(self, columns: range) -> None:
        self.columns = columns

    def fit(self, X: np.ndarray, y: np.ndarray) -> "NearestRow":
        self.classes_, self.rows_, self.labels_ = np.arange(2), X[:, self.columns], y
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        distances = np.square(self.rows_).sum(axis=1) - 2 * X[:, self.columns] @ self.rows_.T
        return self.labels_[distances.argmin(axis=1)]
