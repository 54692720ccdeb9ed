"""Sequences of equal or unequal length."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from .._arrays import (
    convert_rows_to_arrays,
    convert_to_array,
    holds_arrays,
)
from .._rows import (
    Indices,
    sample_indices,
    split_into_chunks,
)

_WINDOWS_COMPARED = 50
_NEARLY_ALL = 0.9


@dataclass(frozen=True)
class Sequences:
    """An array (rows, steps, channels), or all rows' steps end to end as (steps, channels)."""

    values: NDArray[Any]
    lengths: Indices
    starts: Indices | None = None  # of each row, if they lie end to end
    names: list[str] | None = None  # of the channels, if the rows are frames that name them

    @cached_property
    def shape(self) -> tuple[int, int, int]:
        return len(self), int(self.lengths.max()), self.values.shape[-1]

    def __len__(self) -> int:
        return len(self.lengths)

    def get_padded(self, rows: Indices) -> NDArray[Any]:
        """(rows, their longest length, channels), with NaN after each row's end."""
        steps = np.arange(self.lengths[rows].max())
        if self.starts is None:
            return self.values[rows, : len(steps)]
        values = self.values.take(self.starts[rows, None] + steps, axis=0, mode="clip")
        values[steps >= self.lengths[rows, None]] = np.nan
        return values

    def get_steps(self, rows: Indices) -> NDArray[Any]:
        """The real steps of those rows, as (steps, channels)."""
        lengths = self.lengths[rows]
        if self.starts is None:
            return self.get_padded(rows)[np.arange(lengths.max()) < lengths[:, None]]
        # Without padding, which one long row would bring on all the others.
        shifts = self.starts[rows] - (np.cumsum(lengths) - lengths)
        return self.values[np.repeat(shifts, lengths) + np.arange(lengths.sum())]

    def are_windows(self) -> bool:
        """Whether nearly every row is the row before it, moved along its series or made longer."""
        if len(self) < 3:
            return False
        earlier = sample_indices(np.arange(len(self) - 1), _WINDOWS_COMPARED)
        first, second = np.split(self.get_padded(np.r_[earlier, earlier + 1]), 2)
        is_longer = self.lengths[earlier + 1] > self.lengths[earlier]
        extends = is_longer & ((first == second) | np.isnan(first)).all(axis=(1, 2))
        # A table of lags 1, 2, 3 and so on slides the other way.
        return (
            extends.mean() >= _NEARLY_ALL
            or _is_sliding_window(first, second)
            or _is_sliding_window(second, first)
        )


def _is_sliding_window(first: NDArray[Any], second: NDArray[Any]) -> bool:
    """Whether nearly every second row is the first, moved on by one same number of steps."""

    def has_overlap(stride: int) -> bool:
        shared = first[:, stride:]
        recurs = (shared == second[:, :-stride]).all(axis=(1, 2))
        is_filler = (shared == shared[0]).all(axis=(1, 2)).mean() >= _NEARLY_ALL
        return recurs.mean() >= _NEARLY_ALL and not is_filler

    first_step_recurs = (first == second[:, :1]).all(axis=2).mean(axis=0) >= _NEARLY_ALL
    return any(map(has_overlap, (np.flatnonzero(first_step_recurs[1:]) + 1).tolist()))


def convert_to_sequences(X: Any, channels_last: bool = True) -> Sequences:
    """Steps that are all NaN at the end of a row are padding."""
    if holds_arrays(X):
        values, lengths = _join_rows(
            [row if channels_last else row.T for row in convert_rows_to_arrays(X)]
        )
        sequences = Sequences(values, lengths, np.cumsum(lengths) - lengths, _get_channel_names(X))
    else:
        array = convert_to_array(X)
        if array.ndim > 3:
            raise ValueError(f"X has shape {array.shape}. Reshape it to (rows, steps, channels).")
        array = array if channels_last or array.ndim < 3 else array.transpose(0, 2, 1)
        values = np.atleast_3d(array.toarray() if sparse.issparse(array) else array)
        sequences = Sequences(values, np.full(len(values), values.shape[1]))
    if values.dtype.kind == "f":
        for rows in split_into_chunks(np.arange(len(sequences)), values.size // len(sequences)):
            if not np.isfinite(sequences.get_steps(rows)).all():
                sequences.lengths[rows] = _find_unpadded_lengths(sequences.get_padded(rows), rows)
    return sequences


def _get_channel_names(X: Any) -> list[str] | None:
    columns = ((i, list(row.columns)) for i, row in enumerate(X) if hasattr(row, "columns"))
    named = [(i, names) for i, names in columns if all(isinstance(name, str) for name in names)]
    if not named:
        return None
    first, expected = named[0]
    for i, names in named:
        if names != expected:
            raise ValueError(
                f"Sequence {i} has columns {names}, and sequence {first} has {expected}. Give "
                "every sequence the same columns, in the same order."
            )
    return expected


def _join_rows(rows: list[NDArray[Any]]) -> tuple[NDArray[Any], Indices]:
    for i, row in enumerate(rows):
        if row.ndim not in (1, 2) or row.size == 0:
            raise ValueError(
                f"Sequence {i} has shape {row.shape}. Pass each as (steps,) or (steps, channels), "
                "with at least one step."
            )
        rows[i] = row.reshape(len(row), -1)
        if rows[i].shape[1] != rows[0].shape[1]:
            raise ValueError(
                f"Sequence {i} has {rows[i].shape[1]} channels, and sequence 0 has "
                f"{rows[0].shape[1]}. Pass each as (steps, channels), with time first."
            )
    values = convert_to_array(np.concatenate(rows))
    as_floats = values.astype(np.result_type(values.dtype, np.float32), copy=False)
    return as_floats, np.array([len(row) for row in rows])


def _find_unpadded_lengths(values: NDArray[Any], rows: Indices) -> Indices:
    blank = np.isnan(values).all(axis=2)
    lengths = values.shape[1] - blank[:, ::-1].argmin(axis=1)
    broken = ~np.isfinite(values).all(axis=2) & (np.arange(values.shape[1]) < lengths[:, None])
    if broken.any():
        row, step = np.argwhere(broken)[0]
        raise ValueError(
            f"Input X contains {'infinity' if np.isinf(values[row, step]).any() else 'NaN'}, at "
            f"step {step} of row {rows[row]}. Fill it in, for instance from the step before. Only "
            "whole steps of NaN after a sequence's end are allowed, as padding."
        )
    return lengths
