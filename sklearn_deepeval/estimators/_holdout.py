"""Setting rows aside for early stopping."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from ..splitting import partition

Indices = NDArray[np.intp]

_ENOUGH_GROUPS = 3


class Split(NamedTuple):
    train: Indices
    valid: Indices | None


@dataclass(frozen=True)
class HoldoutSplitter:
    """How one fit's rows may be divided, for early stopping or for anything else."""

    strata: NDArray[Any] | None
    groups: NDArray[Any] | None
    shuffle: bool
    seed: int

    def count_units(self, rows: Indices) -> int:
        return len(rows) if self.groups is None else len(pd.unique(self.groups[rows]))

    def parts(self, rows: Indices, sizes: list[float]) -> list[Indices]:
        """Positions in `rows`."""
        return partition(
            len(rows),
            sizes,
            strata=None if self.strata is None else self.strata[rows],
            groups=None if self.groups is None else self.groups[rows],
            shuffle=self.shuffle,
            random_state=self.seed,
        )


def read_groups(groups: ArrayLike | None, n_rows: int) -> NDArray[Any] | None:
    if groups is not None and np.shape(groups) not in {(n_rows,), (n_rows, 1)}:
        raise ValueError(f"groups has shape {np.shape(groups)}. Pass one label a row: ({n_rows},).")
    return None if groups is None else np.ravel(groups)


def holdouts(
    rows: Indices,
    splitter: HoldoutSplitter,
    *,
    n_networks: int,
    fraction: float,
    enough_rows: int | None,
) -> list[Split]:
    """Split `rows` for each network, so that each validates on another part where it can.

    With `enough_rows`, nothing is set aside from fewer rows than that, or from one or two groups.
    """
    n_units = splitter.count_units(rows)
    if enough_rows is not None and (len(rows) < enough_rows or n_units < _ENOUGH_GROUPS):
        return [Split(rows, None)] * n_networks
    if n_units < 2:
        raise ValueError(
            "early_stopping=True cannot set aside part of 1 sample or group. Pass "
            "early_stopping=False, or X_val and y_val."
        )

    # In time order there is only one future to validate on.
    n_parts = max(1, min(n_networks, int(1 / fraction), n_units - 1)) if splitter.shuffle else 1
    rest = 1 - n_parts * fraction
    sizes = [rest] * (rest > 1e-9) + [fraction] * n_parts
    splits = []
    for part in splitter.parts(rows, sizes)[-n_parts:]:
        held = np.zeros(len(rows), dtype=bool)
        held[part] = True
        if splitter.strata is not None and splitter.shuffle:
            groups = None if splitter.groups is None else splitter.groups[rows]
            _leave_every_class_in_training(held, splitter.strata[rows], groups)
        if not held.any():
            return [Split(rows, None)] * n_networks
        splits.append(Split(rows[~held], rows[held]))
    return [splits[i % n_parts] for i in range(n_networks)]


def _leave_every_class_in_training(
    held: NDArray[np.bool_], strata: NDArray[Any], groups: NDArray[Any] | None
) -> None:
    codes = pd.factorize(strata)[0]
    unseen = (np.bincount(codes[~held], minlength=codes.max() + 1) == 0)[codes]
    held &= ~(unseen if groups is None else np.isin(groups, groups[unseen]))
