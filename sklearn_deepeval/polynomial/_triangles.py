"""The R of a QR factorisation, which stands in for any number of rows in least squares."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from scipy.linalg import lapack

from ._data import Floats, Indices

# A column that earlier ones reproduce to this share of its length is dependent on them.
DEPENDENT = 1e-12


def factor(rows: Floats) -> Floats:
    """R, which is a trapezoid if there are fewer rows than columns. `rows` is overwritten."""
    height = min(rows.shape)
    packed = lapack.dgeqrt(min(_panel(rows), height), rows, overwrite_a=True)[0]
    return np.triu(packed[:height])


def merge(triangles: Iterable[Floats]) -> Floats:
    """The R of all the rows that several triangles stand for."""
    others = iter(triangles)
    merged = next(others)
    for other in others:
        height, width = merged.shape
        if height < width:
            merged = factor(np.vstack([merged, other]))
        else:
            merged = lapack.dtpqrt(len(other), min(_panel(other), width), merged, other)[0]
    return merged


def merge_all_but_each(triangles: Sequence[Floats], *outside: Floats) -> Iterator[Floats]:
    """For each triangle in turn, the merger of all others: K log K merges by halving, not K²."""
    if len(triangles) == 1:
        yield from outside
        return
    first, second = triangles[: len(triangles) // 2], triangles[len(triangles) // 2 :]
    yield from merge_all_but_each(first, merge([*outside, *second]))
    yield from merge_all_but_each(second, merge([*outside, *first]))


def keep_columns(triangle: Floats, kept: Indices, n_terms: int) -> Floats:
    """The R of some of the terms, followed as before by the targets."""
    if len(kept) == n_terms:
        return triangle
    return factor(np.hstack([triangle[:, kept], triangle[:, n_terms:]]))


def independent_columns(triangle: Floats, tolerance: float) -> Indices:
    """The columns that are no combination of earlier ones. Pivoting would mix up the degrees."""
    noise = tolerance * np.linalg.norm(triangle, axis=0)
    if len(triangle) >= len(noise) and (np.abs(triangle.diagonal()) > noise).all():
        return np.arange(len(noise))

    kept: list[int] = []
    nonzero = np.flatnonzero(noise)
    rest = np.ascontiguousarray(factor(triangle[:, nonzero]))
    for k, column in enumerate(nonzero.tolist()):
        # Each dropped column leaves one more row under the diagonal, to be reflected away.
        block = rest[len(kept) : k + 1, k:]
        length = np.linalg.norm(block[:, 0])
        if length > noise[column]:
            kept.append(column)
            mirror = block[:, 0].copy()
            mirror[0] += np.copysign(length, mirror[0])
            block -= np.outer(mirror, mirror @ block * (2 / (mirror @ mirror)))
    return np.array(kept)


def condition(triangle: Floats) -> float:
    """An estimate of the condition number once the columns have one length."""
    if len(triangle) < triangle.shape[1] or not triangle.diagonal().all():
        return np.inf
    # A triangle is its own LU factorisation.
    reciprocal = lapack.dgecon(triangle / np.abs(triangle).sum(axis=0), 1.0)[0]
    return 1 / reciprocal if reciprocal else np.inf


def _panel(matrix: Floats) -> int:
    """How many columns LAPACK should eliminate together."""
    return 4 if matrix.shape[1] < 48 else 32
