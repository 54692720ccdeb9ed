"""The one way in which this library divides rows."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import check_random_state

Indices = NDArray[np.intp]
Split = tuple[Indices, Indices]  # Rows to fit on, and rows to score.
Seed = int | np.random.RandomState | None


def count_rows(array: Any) -> int:
    """The length of an array, table or list, or of a sparse matrix, which has no `len`."""
    return array.shape[0] if hasattr(array, "shape") else len(array)


def as_seed(random_state: Seed) -> int:
    """One number that stands for the random state, so that repeated draws from it agree."""
    if isinstance(random_state, Integral):
        return int(random_state)
    return int(check_random_state(random_state).randint(2**31))


def partition(
    n_rows: int,
    sizes: Sequence[float],
    *,
    strata: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    shuffle: bool = True,
    random_state: Seed = 0,
) -> list[Indices]:
    """Divide rows into non-empty parts in proportion to `sizes`; each part's rows are sorted.

    Every stratum is spread over the parts in that proportion, as far as its count allows, and no
    group straddles two parts. Without `shuffle` the parts follow one another, strata are ignored,
    and a group stands where its last row does.
    """
    unit_of_row = np.arange(n_rows) if groups is None else _codes(groups, n_rows, "groups")
    rows_in_unit = np.bincount(unit_of_row)
    n_units = len(rows_in_unit)
    if n_units < len(sizes):
        unit = "rows" if groups is None else "groups"
        raise ValueError(
            f"Cannot divide {n_units} {unit} (n_samples={n_rows}) into {len(sizes)} parts. "
            f"Pass more {unit}, or ask for fewer parts."
        )

    if shuffle:
        order = check_random_state(random_state).permutation(n_units)
        if strata is not None:
            stratum = _rarest_stratum(_codes(strata, n_rows, "strata"), unit_of_row, n_units)
            order = order[_interleave(stratum[order], rows_in_unit[order])]
    else:
        last_row = np.zeros(n_units, dtype=np.intp)
        np.maximum.at(last_row, unit_of_row, np.arange(n_rows))
        order = np.argsort(last_row, kind="stable")

    part_of_unit = np.empty(n_units, dtype=np.min_scalar_type(len(sizes)))
    for part, units in enumerate(np.split(order, _cuts(rows_in_unit[order], sizes))):
        part_of_unit[units] = part
    part_of_row = part_of_unit[unit_of_row]
    ends = np.cumsum(np.bincount(part_of_row))
    return np.split(np.argsort(part_of_row, kind="stable"), ends[:-1])


def _codes(labels: ArrayLike, n_rows: int, name: str) -> Indices:
    """Number the distinct labels from zero."""
    values = np.asarray(labels)
    if values.shape not in {(n_rows,), (n_rows, 1)}:
        raise ValueError(
            f"{name} has shape {values.shape}, but there are {n_rows} rows. Pass one label a row."
        )
    codes = pd.factorize(values.ravel())[0]
    if (codes < 0).any():
        raise ValueError(
            f"{name} is missing in rows {np.flatnonzero(codes < 0)[:5].tolist()}. "
            "Give those rows a label, or drop them."
        )
    return codes


def _rarest_stratum(strata: Indices, unit_of_row: Indices, n_units: int) -> Indices:
    """Label each unit by its rarest stratum, which is the one that a part could end up without."""
    rarity_rank = np.argsort(np.argsort(np.bincount(strata), kind="stable"))
    rarest = np.full(n_units, len(rarity_rank), dtype=np.intp)
    np.minimum.at(rarest, unit_of_row, rarity_rank[strata])
    return rarest


def _interleave(stratum: Indices, n_rows: Indices) -> Indices:
    """Order units so that every stretch of them holds the strata in their overall shares."""
    by_stratum = np.argsort(stratum, kind="stable")
    stratum, n_rows = stratum[by_stratum], n_rows[by_stratum]
    totals = np.bincount(stratum, weights=n_rows)
    before = (np.cumsum(totals) - totals)[stratum]
    position = (np.cumsum(n_rows) - n_rows / 2 - before) / totals[stratum]
    return by_stratum[np.argsort(position, kind="stable")]


def _cuts(n_rows: Indices, sizes: Sequence[float]) -> Indices:
    """Where to cut a sequence of units to come nearest the sizes, leaving no part empty."""
    wanted = np.cumsum(sizes)[:-1] / np.sum(sizes) * n_rows.sum()
    cuts = np.searchsorted(np.cumsum(n_rows) - n_rows / 2, wanted, side="right")
    earlier_parts = np.arange(1, len(sizes))
    spare = np.clip(cuts - earlier_parts, 0, len(n_rows) - len(sizes))
    return np.maximum.accumulate(spare) + earlier_parts
