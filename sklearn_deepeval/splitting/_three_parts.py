"""Training, validation and test rows."""

from collections.abc import Sequence
from itertools import pairwise
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils import _safe_indexing, check_random_state, indexable

from ._partition import Seed, count_rows, partition


def train_val_test_split(
    *arrays: Any,
    sizes: Sequence[float] = (0.6, 0.2, 0.2),
    stratify: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    shuffle: bool = True,
    random_state: Seed = 0,
) -> list[Any]:
    """Split arrays into rows that fit, rows that choose, and rows that are used once.

    Parameters
    ----------
    *arrays : arrays, DataFrames, sparse matrices or lists, of one length
    sizes : three floats or three ints, default=(0.6, 0.2, 0.2)
        Training, validation and test sizes: fractions that add up to 1, or counts that add up to
        the number of rows.
    stratify : array-like of shape (n_rows,), default=None
        Class labels, to be spread over the parts in their overall shares.
    groups : array-like of shape (n_rows,), default=None
        Rows of one group stay in one part, so the sizes are met as nearly as the groups allow.
    shuffle : bool, default=True
        False means that rows are in time order: the parts then follow one another.
    random_state : int, RandomState or None, default=0

    Returns
    -------
    list of length 3 * len(arrays)
        The training, validation and test part of the first array, then of the second, and so on.

    Examples
    --------
    >>> X, y = np.arange(200).reshape(100, 2), np.arange(100) % 2
    >>> X_train, X_val, X_test, y_train, y_val, y_test = train_val_test_split(X, y, stratify=y)
    >>> len(X_train), len(X_val), len(X_test)
    (60, 20, 20)
    """
    if not arrays:
        raise ValueError("There is nothing to split. Pass at least one array.")
    if stratify is not None and not shuffle:
        raise ValueError(
            "stratify would move rows out of the time order that shuffle=False keeps. "
            "Pass stratify=None, or shuffle=True."
        )
    arrays = tuple(indexable(*arrays))
    n_rows = count_rows(arrays[0])
    _check_sizes(sizes, n_rows)
    rng = check_random_state(random_state)
    parts = partition(
        n_rows, sizes, strata=stratify, groups=groups, shuffle=shuffle, random_state=rng
    )
    if stratify is not None:
        _check_classes_can_be_spread(stratify)
    if shuffle:
        parts = [rng.permutation(rows) for rows in parts]
    elif any(earlier[-1] > later[0] for earlier, later in pairwise(parts)):
        raise ValueError(
            "The groups overlap in time, so the parts cannot both keep them whole and follow one "
            "another. Drop groups to predict the future of known groups, or pass shuffle=True to "
            "predict new groups."
        )
    return [_safe_indexing(array, rows) for array in arrays for rows in parts]


def _check_sizes(sizes: Sequence[float], n_rows: int) -> None:
    if np.shape(sizes) != (3,) or not all(isinstance(size, Real) and size > 0 for size in sizes):
        raise ValueError(
            f"sizes must be three positive numbers, such as (0.6, 0.2, 0.2); got {sizes!r}."
        )
    total = sum(sizes)
    are_counts = all(isinstance(size, Integral) for size in sizes)
    if not (total == n_rows if are_counts else np.isclose(total, 1)):
        shares = ", ".join(f"{size / total:.6g}" for size in sizes)
        raise ValueError(
            f"sizes={sizes!r} add up to {total:g}. Pass counts that add up to the {n_rows} rows, "
            f"or fractions that add up to 1, such as ({shares})."
        )


def _check_classes_can_be_spread(labels: ArrayLike) -> None:
    counts = pd.Series(np.ravel(labels)).value_counts()
    if counts.iloc[-1] < 3:
        raise ValueError(
            f"Class {counts.index.tolist()[-1]!r} has {counts.iloc[-1]} of the rows, too few for "
            "three parts. Merge it with another class, drop it, or pass stratify=None."
        )
