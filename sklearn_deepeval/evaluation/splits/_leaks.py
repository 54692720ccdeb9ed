"""Leaks that show in the data: rows on both sides of a split, and features that are the answer."""

import hashlib
import os
import warnings
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import bdtrc
from scipy.stats import rankdata

from ...inputs import Indices, Sequences, get_image_items, sample_indices
from ...splitting import Split
from .._tables import as_matrix, table_of
from .._time import disorder
from ..dataset import Dataset

Keys = NDArray[np.uint64]

SAMPLE_ROWS = 2000
FILE_BYTES = 2**20
CHUNK_CELLS = 250_000
MAX_BANDS = 32
CHANCE_ALLOWANCE = 3  # Real columns go together, so real rows repeat more than mixed ones do.
MAX_SPARSE_COLUMNS = 500
FIRST_STEPS_COMPARED = 100
UNEXPLAINED = {True: 0.05, False: 0.02}  # What a giveaway leaves of classes, and of a quantity.


def find_leaks(data: Dataset, splits: list[Split], *, is_timed: bool) -> list[str]:
    """A sentence for each leak found. `is_timed` says that the user has named the time."""
    if data.pairwise:
        return []
    table = table_of(data.X)
    if table is None:  # Texts, sequences or photos: one column that tells them apart.
        digests = [_digest(row) for row in get_image_items(data.X) or data.X]
        matrix = pd.factorize(np.array(digests, object))[0]
        return _duplicates(matrix[:, None], data, splits)
    matrix = as_matrix(table)
    leaks = [] if _is_one_coarse_column(matrix) else _duplicates(matrix, data, splits)
    are_windows = _are_windows(table if table.ndim == 3 else matrix)
    if data.shuffle and data.groups is None and are_windows:
        leaks.append(
            "The rows are overlapping windows of one series, so shuffled test rows share their "
            "values with training rows, and the model has seen their future. Pass shuffle=False."
        )
    if not (data.shuffle or is_timed) and (sentence := disorder(table)):
        warnings.warn(sentence, stacklevel=4)
        leaks.append(sentence)
    # The latest value of a series may well predict the next.
    if table.ndim == 2 and table.shape[1] > 1 and not are_windows and data.target.ndim == 1:
        names = list(getattr(table, "columns", range(table.shape[1])))
        found = [repr(names[column]) for column in _giveaways(matrix, data, splits[-1][0])]
        if found:
            shown = ", ".join(found[:5]) + (f" and {len(found) - 5} more" if found[5:] else "")
            leaks.append(
                f"{'Each of the features' if found[1:] else 'Feature'} {shown} alone predicts the "
                "target almost perfectly. Drop any feature that is derived from the target, or "
                "will not be known when you predict."
            )
    return leaks


def _digest(row: Any) -> bytes:
    """Copies of a photo may have different names, so a file is known by its size and its start."""
    row = row[0] if isinstance(row, tuple) and len(row) == 2 else row  # a Dataset's item
    if isinstance(row, str | os.PathLike) and Path(row).suffix and os.path.isfile(row):
        with open(row, "rb") as file:
            return hashlib.sha1(file.read(FILE_BYTES) + b"%d" % os.path.getsize(row)).digest()
    return hashlib.sha1(
        np.asarray(os.fspath(row) if isinstance(row, Path) else row).tobytes()
    ).digest()


def _is_one_coarse_column(matrix: Any) -> bool:
    """Such rows must repeat, and have no parts to mix to show how often chance repeats them."""
    if sparse.issparse(matrix) or matrix.shape[1] > 1:
        return False
    return len(np.unique(matrix)) < len(matrix) / 4


def _are_windows(array: Any) -> bool:
    """Whether each row is the one before it, moved on; lags may run forwards or backwards."""
    if sparse.issparse(array):
        return False
    steps = np.atleast_3d(array)
    starts = steps[sample_indices(np.arange(len(steps)), FIRST_STEPS_COMPARED), 0]
    if len(np.unique(starts, axis=0)) < len(starts) / 4:  # Flags and blank margins recur anyway.
        return False
    return Sequences(steps, np.full(len(steps), steps.shape[1])).are_windows()


def _duplicates(matrix: Any, data: Dataset, splits: list[Split]) -> list[str]:
    weights = (
        np.random.default_rng(0).integers(2**63, size=matrix.shape[1], dtype=np.uint64) * 2 + 1
    )
    targets = pd.util.hash_pandas_object(pd.DataFrame(data.target), index=False).to_numpy()
    keys = _fingerprints(matrix, weights) + targets
    repeated = pd.Series(keys).duplicated(keep=False).to_numpy()
    copied, tested = np.zeros((2, len(keys)), dtype=bool)
    for train, test in splits:
        suspects = test[repeated[test]]
        copied[suspects] |= np.isin(keys[suspects], keys[train[repeated[train]]])
        tested[test] = True
    n_copied, n_tested = copied.sum(), tested.sum()
    if n_copied < 2:
        return []

    sample = sample_indices(np.flatnonzero(tested), SAMPLE_ROWS)
    edges = np.linspace(0, len(weights), min(MAX_BANDS, len(weights)) + 1).astype(int)
    rows = matrix[sample]
    bands = [_fingerprints(rows[:, a:b], weights[a:b]) for a, b in pairwise(edges)]
    chance = _chance_of_repeat(np.array([*bands, targets[sample]]), keys[splits[-1][0]])
    if bdtrc(n_copied - 1, n_tested, min(1, CHANCE_ALLOWANCE * chance)) > 1e-3:
        return []
    return [
        f"{n_copied:,} of the {n_tested:,} test rows duplicate a training row, target included, "
        f"where chance explains about {chance * n_tested:,.0f}. The score is then optimistic for "
        "new rows. Drop the copies, or pass groups to keep them together."
    ]


def _fingerprints(matrix: Any, weights: Keys) -> Keys:
    """A number for each row. It is a sum over columns, so the parts of rows can be recombined."""

    def bits(values: NDArray[Any]) -> Keys:
        raw = np.add(values, 0.0, dtype=np.float64).view(np.uint64)  # Adding turns -0.0 into 0.0.
        return raw ^ (raw >> np.uint64(32))

    if sparse.issparse(matrix):
        return (
            sparse.csr_array((bits(matrix.data), matrix.indices, matrix.indptr), matrix.shape)
            @ weights
        )
    step = max(1, CHUNK_CELLS // matrix.shape[1])
    chunks = (matrix[start : start + step] for start in range(0, len(matrix), step))
    return np.concatenate([np.einsum("ij,j->i", bits(chunk), weights) for chunk in chunks])


def _chance_of_repeat(bands: Keys, known: Keys) -> float:
    """How often a row made from parts of two real rows is a known one; `bands` is (bands, rows).

    Where a table has few possible rows, such mixtures turn up in training about as often as real
    rows do. Where rows were copied, they never do.
    """
    whole, index = bands.sum(axis=0), pd.Index(np.unique(known))
    donor = np.random.default_rng(0).permutation(len(whole))
    chance = 0.0
    for part in (*bands, *np.cumsum(bands, axis=0)):  # One band, or all up to one.
        mixed = whole - part + part[donor]
        new = mixed[(mixed != whole) & (mixed != whole[donor])]
        chance = max(chance, np.sum(index.get_indexer(new) >= 0) / (len(new) + 1))
    return chance


def _giveaways(matrix: Any, data: Dataset, train: Indices) -> Indices:
    """The columns along which neighbouring training rows have all but the same target."""
    if data.groups is not None:  # Rows of one group are neighbours that prove nothing.
        train = train[np.unique(pd.factorize(data.groups[train])[0], return_index=True)[1]]
    columns = np.arange(matrix.shape[1])
    if sparse.issparse(matrix):
        filled = np.bincount(matrix.indices, minlength=len(columns))
        columns = np.sort(np.argsort(-filled)[:MAX_SPARSE_COLUMNS])
    rows = sample_indices(train, int(np.clip(2 * CHUNK_CELLS // len(columns), 200, SAMPLE_ROWS)))
    rows = np.random.default_rng(0).permutation(rows)  # So that ties fall in no telling order.
    sample = matrix[rows][:, columns].toarray() if sparse.issparse(matrix) else matrix[rows]
    order = np.argsort(sample.T, axis=1)  # (columns, rows)

    if data.strata is not None:
        labels = data.strata[rows]
        counts = np.unique_counts(labels).counts
        unavoidable = len(counts) - 1
        steps = np.count_nonzero(np.diff(labels[order]), axis=1) - unavoidable
        by_chance = len(rows) - np.square(counts).sum() / len(rows) - unavoidable
        enough = bool(by_chance >= 15)
    else:
        ranks = rankdata(data.target[rows])
        steps = np.square(np.diff(ranks[order])).sum(axis=1)
        by_chance, enough = 2 * len(rows) * ranks.var(), len(rows) >= 20
    return columns[enough & (steps < UNEXPLAINED[data.classification] * by_chance)]
