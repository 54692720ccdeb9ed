"""The pipeline steps behind two remedies. Unlike scikit-learn's, they take raw DataFrames."""

import math
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.feature_selection import f_classif, f_regression
from sklearn.utils import _safe_indexing
from sklearn.utils.validation import check_is_fitted, validate_data

from ...inputs import Floats, Indices, sample_indices
from ...runtime import quiet
from .._tables import is_number, numbers, table_of

MAX_QUADRATIC_COLUMNS = 30
MAX_PRODUCT_CELLS = 50_000_000
ROWS_RANKED = 20_000
COMMON_CATEGORIES = 10


class StrongestFeatures(TransformerMixin, BaseEstimator):
    """Keep the columns that say most about the target, each taken alone.

    A column's strength is the highest F statistic of its value, its squared distance from the
    mean, or one of its common categories.

    Parameters
    ----------
    share : float, default=0.5
        The share of the columns to keep, rounded up.
    classification : bool, default=False
        Whether the target holds classes.

    Attributes
    ----------
    columns_ : ndarray of int
        The positions of the columns that are kept.

    Examples
    --------
    >>> X = pd.DataFrame({"noise": [3, 1, 2, 3, 1, 2], "town": list("aaabbb")})
    >>> list(StrongestFeatures().fit_transform(X, [1, 2, 1, 8, 9, 9]))
    ['town']
    """

    def __init__(self, share: float = 0.5, *, classification: bool = False) -> None:
        self.share = share
        self.classification = classification

    def fit(self, X: Any, y: ArrayLike) -> Self:
        """Rank the columns."""
        table = _checked_table(self, X, reset=True)
        order = _strongest_first(table, y, self.classification)
        self.columns_ = np.sort(order[: math.ceil(self.share * len(order))])
        return self

    def transform(self, X: Any) -> Any:
        """The columns that are kept."""
        check_is_fitted(self)
        return _safe_indexing(_checked_table(self, X, reset=False), self.columns_, axis=1)


class QuadraticFeatures(TransformerMixin, BaseEstimator):
    """Add the squares and products of the standardised numeric columns.

    The 30 strongest take part, or fewer where the products would pass 50 million cells; columns
    with only two values do not. A missing value counts as the mean in the new columns.

    Parameters
    ----------
    classification : bool, default=False
        Whether the target holds classes.

    Examples
    --------
    >>> X = pd.DataFrame({"area": [50, 70, 90], "age": [1, 8, 3], "town": list("aab")})
    >>> list(QuadraticFeatures().fit_transform(X, [1, 2, 4]))
    ['area', 'age', 'town', 'area × area', 'area × age', 'age × age']
    """

    def __init__(self, *, classification: bool = False) -> None:
        self.classification = classification

    def fit(self, X: Any, y: ArrayLike) -> Self:
        """Find the numeric columns, with their means and spreads."""
        table = _checked_table(self, X, reset=True)
        if sparse.issparse(table):
            raise ValueError("X is sparse, and its products would not be.")
        frame = pd.DataFrame(table, copy=False)
        numeric = np.array([_is_graded(column) for _, column in frame.items()])
        if not numeric.any():
            raise ValueError("X has no numeric column with more than two values.")
        order = _strongest_first(table, y, self.classification)
        n_kept = min(MAX_QUADRATIC_COLUMNS, math.isqrt(2 * MAX_PRODUCT_CELLS // len(frame)))
        self.columns_ = np.sort(order[numeric[order]][:n_kept])
        values = self._values(frame)
        self.mean_, self.scale_ = np.nanmean(values, axis=0), np.nanstd(values, axis=0)
        return self

    def transform(self, X: Any) -> Any:
        """X, followed by the products."""
        check_is_fitted(self)
        table = _checked_table(self, X, reset=False)
        z = np.nan_to_num(
            (self._values(pd.DataFrame(table, copy=False)) - self.mean_) / self.scale_
        )
        first, second = np.triu_indices(len(self.columns_))
        products = z[:, first] * z[:, second]
        if not isinstance(table, pd.DataFrame):
            return np.hstack([table, products])
        names = table.columns[self.columns_]
        labels = [f"{a} × {b}" for a, b in zip(names[first], names[second], strict=True)]
        return pd.concat(
            [table.rename(columns=str), pd.DataFrame(products, table.index, labels)], axis=1
        )

    def _values(self, frame: pd.DataFrame) -> Floats:
        return frame.iloc[:, self.columns_].to_numpy(float, na_value=np.nan)


def _checked_table(step: BaseEstimator, X: Any, *, reset: bool) -> Any:
    table = table_of(X)
    if table is None or table.ndim != 2:
        raise ValueError("X is not a table of features.")
    return validate_data(step, table, reset=reset, skip_check_array=True)


def _is_graded(column: pd.Series) -> bool:
    return (
        column.dtype.kind in "iuf" and column.between(column.min(), column.max(), "neither").any()
    )


def _strongest_first(table: Any, y: ArrayLike, classification: bool) -> Indices:
    rows = sample_indices(np.arange(table.shape[0]), ROWS_RANKED)
    terms, starts = _terms(_safe_indexing(table, rows))
    test = f_classif if classification else f_regression
    targets = np.asarray(y)[rows].reshape(len(rows), -1).T
    with quiet():  # Constant terms have no F, and rank last.
        strength = np.fmax.reduce([test(terms, target)[0] for target in targets], initial=0)
    return np.argsort(-np.maximum.reduceat(strength, starts), kind="stable")


def _terms(table: Any) -> tuple[Any, np.ndarray]:
    """Numeric terms that stand for the columns, and where each column's terms start."""
    if sparse.issparse(table):
        return table, np.arange(table.shape[1])
    if not isinstance(table, pd.DataFrame):
        return _value_and_square(table.astype(float)), 2 * np.arange(table.shape[1])
    blocks = []
    for _, column in table.items():
        values = numbers(column)[:, None]
        if is_number(column):
            blocks.append(_value_and_square(values))
        else:
            common = pd.Series(values[:, 0]).value_counts(dropna=False).index[:COMMON_CATEGORIES]
            blocks.append(values == common.to_numpy())
    return np.hstack(blocks, dtype=float), np.cumsum(
        [0, *(block.shape[1] for block in blocks[:-1])]
    )


def _value_and_square(values: Floats) -> Floats:
    """Each centred column, followed by its square."""
    centred = np.nan_to_num(values - pd.DataFrame(values).mean().to_numpy())
    return np.stack([centred, centred**2], axis=2).reshape(len(values), -1)
