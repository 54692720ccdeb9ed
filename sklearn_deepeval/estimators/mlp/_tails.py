"""Dividing the long tails of columns into the pieces of a linear path."""

from typing import Any

import numpy as np
import pandas as pd
import torch
from scipy import sparse

from ...inputs import Floats, Indices, TableEncoding, fetch_compact_rows, split_compact_chunks
from ...nn import LinearPath
from ...training import Examples

_FIRST_KNOT = 3.0
_GROWTH = 10  # from one knot to the next
_SUPPORT = 2  # A piece needs a row this many times as far out as its knot, to show its slope.
_REACH = 2  # A line is followed beyond the training rows, for this many times their range.
_ROWS_A_BAND = 4


def tail_pieces(encoder: TableEncoding) -> tuple[Indices, Floats]:
    """The column of each piece, and its knot, which is negative in a lower tail."""
    knots = _FIRST_KNOT * _GROWTH ** np.arange(15.0)
    side, column, k = np.nonzero(np.abs(encoder.extremes)[:, :, None] > _SUPPORT * knots)
    return column, knots[k] * (2 * side - 1)


def survey_tails(
    path: LinearPath, encoder: TableEncoding, train: Examples
) -> tuple[Indices, Floats]:
    """A few training rows from each band of each tail, which a sample would miss; and for each
    piece, how far out its tail goes.
    """
    columns, knots = tail_pieces(encoder)
    if not len(columns):
        return train.rows[:0], knots
    found, distinct = [], np.unique(columns)
    for rows in split_compact_chunks(train.inputs, train.rows):
        block = fetch_compact_rows(train.inputs, rows)[:, distinct]
        row, column = (abs(block) > _FIRST_KNOT).nonzero()
        values = block[row, column] if len(row) else []
        found.append(np.column_stack([rows[row], distinct[column], values]))
    cells = pd.DataFrame(np.concatenate(found), columns=["row", "column", "value"])
    bands = cells.groupby([cells["column"], (cells["value"] / path.softness).round()])
    ends = cells.groupby("column")["value"].agg(["min", "max"]).reindex(columns, fill_value=0)
    farthest = path.expand(np.where(knots > 0, ends["max"], -ends["min"]))
    return bands.head(_ROWS_A_BAND)["row"].to_numpy(np.intp), farthest


def place_pieces(
    path: LinearPath, encoder: TableEncoding, farthest: Floats, *, bends: bool, trust: float = 1
) -> None:
    """Set the knots and bounds. A piece that the training rows do not support stays empty.

    In a long tail new values can be far larger, and the reach is up to `trust`
    times as long.
    """
    extremes = np.tile([[0.0], [1.0]], path.n_plain)  # as of flags, words and categories
    extremes[:, : len(encoder.medians)] = encoder.extremes
    sizes = np.abs(extremes)  # (sides, inputs)
    skew = (sizes / sizes[::-1].clip(0.25, _FIRST_KNOT)) ** 2
    reach = sizes + _REACH * skew.clip(1, trust) * sizes.sum(axis=0)
    columns, knots = tail_pieces(encoder)
    side, start = (knots > 0).astype(np.intp), np.abs(knots)
    is_used = (not bends) & (farthest > _SUPPORT * start)
    ends = np.where(farthest > _SUPPORT * _GROWTH * start, _GROWTH * start, reach[side, columns])
    lengths = np.where(is_used, ends - start, 0)
    reach[side[is_used], columns[is_used]] = _FIRST_KNOT
    path.bend.fill_(_FIRST_KNOT**-2 if bends else 0)
    path.knots.copy_(torch.from_numpy(knots))
    path.low.copy_(torch.from_numpy(-np.r_[lengths * (1 - side), reach[0]]))
    path.high.copy_(torch.from_numpy(np.r_[lengths * side, reach[1]]))


def slope_bases(path: LinearPath) -> list[Any]:
    """Tails that keep their column's slope, and slopes for each piece; or no tails at all."""
    n_tails, identity = len(path.knots), sparse.eye_array(path.n_plain, format="csr")
    if not (path.high > path.low)[:n_tails].any():
        return [sparse.vstack([sparse.csr_array((n_tails, path.n_plain)), identity], format="csr")]
    followed = sparse.vstack([identity[path.tail_columns.numpy()], identity], format="csr")
    return [followed, sparse.eye_array(n_tails + path.n_plain, format="csr")]
