"""Every form of `cv` as one list of splits over the rows that carry weight."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

import numpy as np
from sklearn.model_selection import LeaveOneOut

from ..splitting import layout_of, partition
from ._data import Data, Floats, Indices


@dataclass(frozen=True)
class Splits:
    """Validation sets, each trained for on all other rows unless `training` lists some."""

    n_rows: int
    validation: Sequence[Indices] | Indices
    training: dict[int, Indices] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.validation)

    def __iter__(self) -> Iterator[tuple[Indices, Indices]]:
        return (self[split] for split in range(len(self)))

    def __getitem__(self, split: int) -> tuple[Indices, Indices]:
        held_out = self.validation[split]
        if split in self.training:
            return self.training[split], held_out
        return _others(held_out, self.n_rows), held_out

    @property
    def is_leave_one_out(self) -> bool:
        """Whether split i holds out row i."""
        return isinstance(self.validation, np.ndarray)

    @property
    def are_folds(self) -> bool:
        """Whether each row is held out exactly once, and trained on otherwise."""
        if self.training or sum(map(len, self.validation)) != self.n_rows:
            return False
        held_out = np.zeros(self.n_rows, dtype=bool)
        for rows in self.validation:
            held_out[rows] = True
        return bool(held_out.all())

    @property
    def fewest_validation_rows(self) -> int:
        return 1 if self.is_leave_one_out else min(map(len, self.validation))

    @property
    def fewest_training_rows(self) -> int:
        if self.is_leave_one_out:
            return self.n_rows - 1
        return min(
            len(self.training[split]) if split in self.training else self.n_rows - len(rows)
            for split, rows in enumerate(self.validation)
        )

    def relative_weights(self, weights: Floats) -> Floats:
        """The mean weight of each validation set, scaled to average 1."""
        means = np.array([weights[rows].mean() for rows in self.validation])
        return means / means.mean()


def split(cv: Any, data: Data, *, stratify: bool, random_state: Any) -> tuple[Data, Splits]:
    """The rows of positive weight, and their splits. Other rows leave no trace."""
    weighty = data.without_zero_weights()
    n_rows = len(weighty)
    if n_rows < 2:
        raise ValueError(f"Choosing a degree takes 2 rows or more, got n_samples={n_rows}.")

    if is_loo(cv) and weighty.groups is not None:
        n_groups = len(set(weighty.groups.ravel().tolist()))
        each_group = partition(n_rows, [1] * max(n_groups, 2), groups=weighty.groups, shuffle=False)
        return weighty, Splits(n_rows, each_group)
    if is_loo(cv) or (isinstance(cv, LeaveOneOut) and data.groups is None):
        return weighty, Splits(n_rows, np.arange(n_rows)[:, None])
    if isinstance(cv, Real) and (layout := layout_of(cv)):
        parts = partition(
            n_rows,
            layout.sizes(n_rows),
            strata=weighty.y if stratify and weighty.y.size == n_rows else None,
            groups=weighty.groups,
            random_state=random_state,
        )
        return weighty, Splits(n_rows, parts[1:] if layout.test_size else parts)
    if not isinstance(cv, str) and (hasattr(cv, "split") or isinstance(cv, Iterable)):
        pairs = cv.split(data.table, data.y, data.groups) if hasattr(cv, "split") else cv
        return weighty, _read_splits(pairs, data)
    raise ValueError(
        "cv must be a number of folds from 2, a fraction between 0 and 1, 'loo', a splitter or a "
        f"list of (training, validation) rows, got {cv!r}."
    )


def is_loo(cv: Any) -> bool:
    return isinstance(cv, str) and cv == "loo"


def _read_splits(pairs: Iterable[tuple[Any, Any]], data: Data) -> Splits:
    """A user's splits, renumbered for the rows of positive weight."""
    weighty = np.ones(len(data), dtype=bool) if data.weights is None else data.weights > 0
    position = np.where(weighty, np.cumsum(weighty) - 1, -1)
    n_rows = int(weighty.sum())
    validation: list[Indices] = []
    training = {}
    for number, pair in enumerate(pairs):
        train, held_out = (
            position[np.asarray(rows)] if len(rows) else position[:0] for rows in pair
        )
        train, held_out = train[train >= 0], held_out[held_out >= 0]
        if not len(held_out):
            continue
        if not len(train):
            raise ValueError(f"Split {number} of cv has no training row of positive weight.")
        if not np.array_equal(train, _others(held_out, n_rows)):
            training[len(validation)] = train
        validation.append(held_out)
    if not validation:
        raise ValueError(
            "cv gave no split with a validation row of positive weight. If it is a generator, "
            "which one fit uses up, pass a list."
        )
    return Splits(n_rows, validation, training)


def _others(rows: Indices, n_rows: int) -> Indices:
    wanted = np.ones(n_rows, dtype=bool)
    wanted[rows] = False
    return np.flatnonzero(wanted)
