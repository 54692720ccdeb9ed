"""Finding rows that belong together, when `fit` is not told the groups.

A network can learn a row by heart. If a copy of it, or another row of the same subject or moment,
is among the validation rows, that looks like progress, and early stopping comes far too late.
"""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from scipy.stats import rankdata

from ..inputs import (
    EncodedData,
    Floats,
    Indices,
    fetch_compact_rows,
    sample_indices,
    split_compact_chunks,
)

_PAIRS = 500
_PROBE_ROWS, _MAX_CLASSES = 32, 20
_COLUMNS = 256  # Wider rows are projected to `_PROJECTED` columns.
_PROJECTED = 32
_LEAST_RUNS = 50  # so that every large part of the table is still trained on
_LEAST_SUBJECTS = 10
_ALIKE, _SHARED = 0.25, 0.65  # correlations
_NEARLY_EQUAL = 0.1  # of the usual squared distance
_LEAST_COLUMNS = 2  # One column does not single a subject out.
_BY_CHANCE = 0.01  # the expected count of a row, below which its repeats are copies
_LARGEST_SHARE = 0.05  # of the rows, in a set of copies


def related_rows(
    inputs: EncodedData, targets: NDArray[Any], rows: Indices, *, classes: bool
) -> Indices | None:
    """A group for each row of the inputs, or None if `rows` show no relatives."""
    targets = targets.reshape(len(targets), -1)
    groups = np.arange(len(inputs))
    groups[rows] = _originals(inputs, targets, rows)
    originals = rows[groups[rows] == rows]
    runs = _runs(inputs, targets, originals, classes)
    if runs is None:
        return groups if len(originals) < len(rows) else None
    run_of_row = np.zeros(len(inputs), dtype=np.intp)
    run_of_row[originals] = runs
    return run_of_row[groups]


def report_interpolated_rows(inputs: EncodedData, labels: NDArray[Any], rows: Indices) -> None:
    """Warn if rows of some classes lie on a line with their two nearest neighbors, as SMOTE's do.

    No split separates such rows from their sources.
    """
    classes, counts = np.unique(labels[rows], return_counts=True)
    if len(inputs.shape) != 2 or len(classes) > _MAX_CLASSES or counts.min() < _PROBE_ROWS:
        return
    shares = []
    for label in classes:
        points = _sketch(inputs, sample_indices(rows[labels[rows] == label], _PAIRS * 4))
        probes = points[sample_indices(np.arange(len(points)), _PROBE_ROWS)]
        distances = np.vecdot(points, points) - 2 * probes @ points.T
        nearest = np.argpartition(distances, (0, 1, 2))[:, 1:3].T
        first, second = (points[nearest] - probes).astype(np.float64)
        lengths = np.vecdot(first, first) * np.vecdot(second, second)
        is_collinear = np.vecdot(first, second) ** 2 > (1 - 1e-7) * lengths
        shares.append(np.mean(is_collinear & (np.count_nonzero(first, axis=1) > 2)))
    if min(shares) == 0 and max(shares) > 0.25:
        warnings.warn(
            "Many rows of X are interpolated between other rows of their class, as by SMOTE. The "
            "validation rows then resemble the training rows, and early stopping misses "
            "overfitting. Pass the original rows with class_weight='balanced', or pass X_val and "
            "y_val that were set aside before resampling.",
            stacklevel=1,
        )


def _originals(inputs: EncodedData, targets: NDArray[Any], rows: Indices) -> Indices:
    """For each row, the first one of which it is a copy, or itself.

    Where columns have few values, rows are equal by chance, and new rows will be too. Those are no
    copies, and must not be held out together.
    """
    cells, _ = pd.factorize(_hashes(inputs, rows))
    sizes = np.bincount(cells)
    if sizes.max() == 1:
        return rows
    first = np.zeros(len(sizes), dtype=np.intp)
    first[cells[::-1]] = rows[::-1]
    is_mixed = np.bincount(cells, (targets[rows] != targets[first[cells]]).any(axis=1)) > 0
    if is_mixed[sizes > 1].mean() > 0.2:
        return rows
    repeated = np.flatnonzero((sizes > 1) & (sizes <= max(2, _LARGEST_SHARE * len(rows))))
    if not len(repeated):
        return rows
    some = first[sample_indices(repeated, _PAIRS)], sample_indices(rows, _PAIRS)
    sketch = pd.DataFrame(_sketch(inputs, np.concatenate(some))).round(4)
    shares = sketch.apply(lambda x: x.map(x.value_counts(normalize=True)))[: len(some[0])]
    expected = np.log(shares).sum(axis=1) + np.log(len(rows))
    if np.median(expected) > np.log(_BY_CHANCE):
        return rows
    return np.where(np.isin(cells, repeated), first[cells], rows)


def _hashes(inputs: EncodedData, rows: Indices) -> NDArray[np.uint64]:
    width = int(np.prod(inputs.shape[1:]))
    factors = np.random.default_rng(0).integers(2**63, size=width, dtype=np.uint64) | 1
    hashes = []
    for some in split_compact_chunks(inputs, rows):
        block = fetch_compact_rows(inputs, some)
        if sparse.issparse(block):
            bits = (block.data + np.float32(0)).view(np.uint32), block.indices, block.indptr
            hashes.append(sparse.csr_array(bits, block.shape) @ factors)
        else:  # Adding zero makes -0 and 0 equal.
            bits = (block.reshape(len(some), -1) + np.float32(0)).view(np.uint32)
            hashes.append(np.einsum("ij,j->i", bits, factors))
    return np.concatenate(hashes)


def _runs(
    inputs: EncodedData, targets: NDArray[Any], rows: Indices, classes: bool
) -> Indices | None:
    """Runs of adjacent rows, if neighbours are alike enough to be learned by heart together.

    Either they are nearly equal and have related targets, or they share their target and several
    columns. Alike means more so than rows a little further apart: mere sorting does not do that.
    Runs are kept for these cases, since they cost accuracy where new rows resemble the old.
    """
    longest = len(rows) // _LEAST_RUNS
    if longest < 2 or not (shared := _likeness_of_targets(targets, rows, classes)):
        return None
    strata = targets[rows, 0] if classes else np.zeros(len(rows), dtype=np.intp)
    order = np.argsort(strata, kind="stable")  # Rows of one class are compared.
    first, end = (np.searchsorted(strata[order], strata[order], side) for side in ("left", "right"))
    at = sample_indices(np.flatnonzero(end - first > 2), _PAIRS)
    if len(at) < _LEAST_RUNS:
        return None
    first, end = first[at], end[at]
    anchors = _sketch(inputs, rows[order[at]])

    def partners(lag: int) -> Indices:
        lags = np.minimum(lag, (end - first) // 2)
        return order[np.where(at + lags < end, at + lags, at - lags)]

    def unlikeness(others: Indices) -> Floats:
        """(pairs, columns)"""
        ranks = rankdata(np.r_[anchors, _sketch(inputs, rows[others])], axis=0)
        return np.square(ranks[: len(at)] - ranks[len(at) :])

    anywhere = unlikeness(order[np.random.default_rng(0).integers(first, end)]).mean(axis=0) + 1e-9
    adjacent = unlikeness(partners(1))
    near, next_but_one = (np.median(x.sum(axis=1)) for x in (adjacent, unlikeness(partners(2))))
    if near < _NEARLY_EQUAL / 2 * anywhere.sum() and next_but_one <= 1.5 * near:
        longest = len(rows) // _LEAST_SUBJECTS  # Rows stay put and then jump, as a curve does not.
    distant = np.minimum(unlikeness(partners(4 * longest)).mean(axis=0) + 1e-9, anywhere)
    excess = (distant - adjacent.mean(axis=0)) / anywhere
    # A column of two values says less of a subject, and is noisy if one of them is rare.
    shares = (anchors == anchors[0]).mean(axis=0)
    is_binary = ((anchors == anchors.min(axis=0)) | (anchors == anchors.max(axis=0))).all(axis=0)
    n_varied = (anchors != np.median(anchors, axis=0)).sum(axis=0) + 1
    alike = excess > np.maximum(_ALIKE, 4 / np.sqrt(n_varied))
    if np.quantile(adjacent.sum(axis=1), 0.4) > _NEARLY_EQUAL * distant.sum():
        alike &= (shared > _SHARED) & (shared + 1 - adjacent.mean(axis=0) / distant > 2 * _SHARED)
    if np.where(is_binary, 2 * shares * (1 - shares), 1)[alike].sum() < _LEAST_COLUMNS:
        return None
    lag = 2
    while lag < longest:
        left = (distant - unlikeness(partners(lag)).mean(axis=0)) / anywhere
        if left[alike].sum() < 0.2 * excess[alike].sum():
            break
        lag *= 2
    length = min(longest, 2 * int(np.median(np.abs(partners(lag) - order[at]))))
    return _cut_at_jumps(inputs, rows, alike / (anchors.std(axis=0) + 1e-9), max(length, 2))


def _likeness_of_targets(targets: NDArray[Any], rows: Indices, classes: bool) -> float:
    """The correlation between neighbours, or 0 where it could be chance."""
    at = sample_indices(np.arange(len(rows) - 1), 10 * _PAIRS)
    pairs = np.r_[targets[rows[at], :32], targets[rows[at + 1], :32]]
    if classes:
        by_chance = np.square(np.bincount(pairs[:, 0]) / len(pairs)).sum()
        differ, expected = np.mean(pairs[: len(at)] != pairs[len(at) :]), 1 - by_chance
    else:
        ranks = rankdata(pairs, axis=0)
        differ, expected = (
            np.square(ranks[: len(at)] - ranks[len(at) :]).mean(),
            2 * ranks.var(0).mean(),
        )
    likeness = 1 - differ / expected if expected else 0
    return likeness if likeness > max(0.1, 3 / np.sqrt(len(at))) else 0


def _cut_at_jumps(inputs: EncodedData, rows: Indices, weights: Floats, length: int) -> Indices:
    """In each stretch of `length` rows, a run ends where neighbours differ most."""
    jumps = np.zeros(length * -(-len(rows) // length))
    for some in split_compact_chunks(inputs, np.arange(1, len(rows))):
        sketch = _sketch(inputs, rows[some[0] - 1 : some[-1] + 1])
        jumps[some] = np.abs(np.diff(sketch, axis=0)) @ weights
    starts = np.arange(0, len(jumps), length) + jumps.reshape(-1, length).argmax(axis=1)
    return np.searchsorted(starts, np.arange(len(rows)), side="right")


def _sketch(inputs: EncodedData, rows: Indices) -> NDArray[np.float32]:
    """The rows as a dense table of few columns."""
    width = int(np.prod(inputs.shape[1:]))
    if width <= _COLUMNS:
        return inputs[rows].reshape(len(rows), -1)
    generator = np.random.default_rng(0)
    places = np.arange(width), generator.integers(_PROJECTED, size=width)
    projection = sparse.csr_array((generator.standard_normal(width, np.float32), places))
    blocks = (fetch_compact_rows(inputs, some) for some in split_compact_chunks(inputs, rows))
    projected = [block.reshape(block.shape[0], -1) @ projection for block in blocks]
    return np.concatenate([x.toarray() if sparse.issparse(x) else x for x in projected])
