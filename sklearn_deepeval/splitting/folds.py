"""A cross-validator that keeps groups whole and, for rows in time order, trains on the past."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.model_selection import BaseCrossValidator
from sklearn.utils import check_random_state

from ._layout import Layout
from ._partition import Indices, Seed, Split, count_rows, partition


class Folds(BaseCrossValidator):
    """Repeated K-fold or holdout splits that respect classes, groups and time order.

    It takes the place of any `cv` inside an estimator that would ignore groups or time.

    Parameters
    ----------
    n_folds : int, default=5
    n_repeats : int, default=1
        Rows in time order can be split in only one way, so they are never repeated.
    test_size : float, int or None, default=None
        If given, each repeat is one split that holds out this fraction or count of the rows.
    stratify : bool, default=False
        Spread the classes in `y` evenly.
    grouped : bool, default=False
        Refuse to split without `groups`.
    shuffle : bool, default=True
        False means time order. The later half of the rows is then cut into folds, and each is
        predicted from all the rows before it.
    random_state : int, RandomState or None, default=0

    Examples
    --------
    >>> for train, test in Folds(2, shuffle=False).split(np.zeros(8)):
    ...     print(train, test)
    [0 1 2 3] [4 5]
    [0 1 2 3 4 5] [6 7]
    """

    __metadata_request__split = {"groups": True}  # noqa: RUF012 (scikit-learn reads a dict)

    def __init__(
        self,
        n_folds: int = 5,
        *,
        n_repeats: int = 1,
        test_size: float | None = None,
        stratify: bool = False,
        grouped: bool = False,
        shuffle: bool = True,
        random_state: Seed = 0,
    ) -> None:
        self.n_folds = n_folds
        self.n_repeats = n_repeats
        self.test_size = test_size
        self.stratify = stratify
        self.grouped = grouped
        self.shuffle = shuffle
        self.random_state = random_state

    @property
    def layout(self) -> Layout:
        """How many splits there are, and how large."""
        return Layout(self.n_folds, self.n_repeats, self.test_size)

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """The number of splits."""
        repeats = self.n_repeats if self.shuffle else 1
        return repeats * (self.n_folds if self.test_size is None else 1)

    def split(
        self, X: Any, y: ArrayLike | None = None, groups: ArrayLike | None = None
    ) -> Iterator[Split]:
        """Yield the training and test rows of each split."""
        if self.grouped and groups is None:
            raise ValueError(
                "A step that cross-validates inside the estimator does not pass groups to its cv, "
                "so it would split them. Replace that step with one that routes groups."
            )
        n_rows, rng = count_rows(X), check_random_state(self.random_state)
        for _ in range(self.n_repeats if self.shuffle else 1):
            parts = partition(
                n_rows,
                self.layout.sizes(n_rows, self.shuffle),
                strata=y if self.stratify else None,
                groups=groups,
                shuffle=self.shuffle,
                random_state=rng,
            )
            if not self.shuffle:
                yield from (
                    _after(np.concatenate(parts[:k]), parts[k]) for k in range(1, len(parts))
                )
                continue
            for k in range(len(parts)) if self.test_size is None else [1]:
                # Shuffled, for the sake of any unshuffled split that the estimator makes of them.
                yield rng.permutation(np.concatenate(parts[:k] + parts[k + 1 :])), parts[k]


def _after(train: Indices, test: Indices) -> Split:
    """Leave out the test rows that precede a training row, as overlapping groups can."""
    later = test[test > train.max()]
    if 2 * len(later) < len(test):
        raise ValueError(
            "The groups overlap so much in time that no split keeps them whole and trains on the "
            "past. Drop groups to predict the future of known groups, or pass shuffle=True to "
            "predict new groups."
        )
    return np.sort(train), later
