"""Users' tables as checked float64 arrays."""

import datetime
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NoReturn, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, is_classifier
from sklearn.utils import check_array, check_consistent_length, column_or_1d, get_tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from ..inputs import check_complete, check_weights, convert_to_table

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]


@dataclass(frozen=True)
class Data:
    """Rows of features with all that belongs to them."""

    X: Floats
    y: NDArray[Any]
    weights: Floats | None = None
    groups: NDArray[Any] | None = None
    names: NDArray[Any] | None = None

    def __len__(self) -> int:
        return len(self.X)

    def __getitem__(self, rows: Indices | slice) -> Self:
        def take(values: NDArray[Any] | None) -> Any:
            if values is None:
                return None
            return values[rows] if isinstance(rows, slice) else values.take(rows, axis=0)

        return replace(
            self,
            X=take(self.X),
            y=take(self.y),
            weights=take(self.weights),
            groups=take(self.groups),
        )

    def chunks(self, n_columns: int) -> Iterator[Self]:
        """The rows, a few at a time."""
        return (self[rows] for rows in chunks(len(self), n_columns))

    def without_zero_weights(self) -> Self:
        if self.weights is None or self.weights.all():
            return self
        return self[np.flatnonzero(self.weights)]

    def weighted(self, matrix: Floats) -> Floats:
        """Multiply each row of a matrix, in place, by the root of its weight."""
        if self.weights is not None:
            matrix *= np.sqrt(self.weights)[:, None]
        return matrix

    @property
    def table(self) -> Floats | pd.DataFrame:
        """The features under the user's column names, if they had any."""
        return named(self.X, self.names)

    @property
    def targets(self) -> Floats:
        """y as (rows, targets)."""
        return self.y.reshape(len(self), -1)

    @property
    def target_mean(self) -> Floats:
        return np.average(self.targets, axis=0, weights=self.weights)

    @property
    def target_variance(self) -> Floats:
        return np.average((self.targets - self.target_mean) ** 2, axis=0, weights=self.weights)

    @cached_property
    def total_weight(self) -> float:
        return len(self) if self.weights is None else self.weights.sum()


def chunks(n_rows: int, n_columns: int) -> Iterator[slice]:
    """Stretches of rows that stay in the cache if narrow, and are tall enough for BLAS if wide."""
    step = max(2**16 // n_columns, 4096)
    return (slice(start, start + step) for start in range(0, n_rows, step))


def named(X: Floats, names: NDArray[Any] | None) -> Floats | pd.DataFrame:
    return X if names is None else pd.DataFrame(X, columns=names, copy=False)


def read_data(
    estimator: BaseEstimator,
    X: ArrayLike,
    y: ArrayLike,
    sample_weight: ArrayLike | None,
    groups: ArrayLike | None = None,
) -> Data:
    """Check the arguments of `fit`, and record the features on the estimator."""
    X = read_features(estimator, X, reset=True)
    y = _read_target(estimator, y)
    groups = None if groups is None else np.asarray(groups)
    check_consistent_length(X, y, groups)
    weights = None if sample_weight is None else check_weights(sample_weight, len(X))
    return Data(X, y, weights, groups, getattr(estimator, "feature_names_in_", None))


def read_features(estimator: BaseEstimator, X: Any, *, reset: bool = False) -> Floats:
    """X as finite numbers, or an error that names the columns at fault."""
    is_other_frame = not isinstance(X, np.ndarray | pd.DataFrame) and hasattr(X, "columns")
    if is_other_frame or isinstance(X, np.ma.MaskedArray):
        X = convert_to_table(X)
    dtypes = X.dtypes if isinstance(X, pd.DataFrame) else [getattr(X, "dtype", None)]
    if any(getattr(dtype, "kind", None) in ("m", "M") for dtype in dtypes):
        _check_cells(pd.DataFrame(X))  # Times would be cast to integers, missing ones included.
    try:
        numbers = validate_data(
            estimator, X, reset=reset, dtype=np.float64, ensure_all_finite=False
        )
    except (TypeError, ValueError):
        _check_cells(X)
        raise
    if not np.isfinite(numbers).all():
        _refuse_gaps(X, ~np.isfinite(numbers))
    return numbers


def _check_cells(X: Any) -> None:
    """Raise if text, a time or a missing value is why X is not a table of numbers."""
    cells = np.asarray(X, dtype=object)
    if cells.ndim != 2:
        return
    examples = []
    for name, column in zip(_column_names(X, cells.shape[1]), cells.T, strict=True):
        if (cell := _first_text(column)) is not None:
            examples.append(f"column {name!r} holds {cell!r}")
    if examples:
        raise ValueError(
            f"A polynomial needs numbers, but in X {', '.join(examples[:10])}. Correct such "
            "cells, encode categories with OneHotEncoder, turn times into numbers such as days, "
            "or drop the column."
        ) from None
    if pd.isna(cells).any():
        _refuse_gaps(X, pd.isna(cells))


def _first_text(cells: Iterable[object]) -> object:
    """The first cell that is a time, or text other than a number; else None."""
    for cell in cells:
        if isinstance(cell, datetime.date | datetime.time | datetime.timedelta | pd.Period):
            return cell
        if isinstance(cell, str):
            try:
                float(cell)
            except ValueError:
                return cell
    return None


def _refuse_gaps(X: Any, gaps: NDArray[np.bool_]) -> NoReturn:
    names = _column_names(X, gaps.shape[1])
    columns = [names[column] for column in np.flatnonzero(gaps.any(axis=0))]
    raise ValueError(
        f"X has missing (NaN) or infinite values in columns {columns[:10]}, first in rows "
        f"{_first(gaps)}. Drop those rows, or fill them with SimpleImputer in a Pipeline."
    ) from None


def _column_names(X: Any, n_columns: int) -> list[Any]:
    return list(getattr(X, "columns", range(n_columns)))


def _first(flags: NDArray[np.bool_]) -> list[int]:
    """Positions of the first few rows with a flag."""
    return np.flatnonzero(flags.reshape(len(flags), -1).any(axis=1))[:5].tolist()


def _read_target(estimator: BaseEstimator, y: Any) -> NDArray[Any]:
    cells = check_complete(y, "y")
    if not is_classifier(estimator):
        if cells.dtype.kind in "mM":
            raise ValueError("y holds times. Turn them into numbers, such as days.")
        if cells.dtype.kind in "OU" and (text := _first_text(cells.ravel().tolist())) is not None:
            raise ValueError(
                f"y holds {text!r}, which is not a number. Correct it or, for classes, use "
                "PolynomialSelector(LogisticRegression())."
            )
        y = check_array(y, ensure_2d=False, dtype=np.float64, input_name="y")
    else:
        y = check_array(y, ensure_2d=False, dtype=None, input_name="y")
        check_classification_targets(y)
    return y if get_tags(estimator).target_tags.multi_output else column_or_1d(y, warn=True)
