"""Encoded rows, which are held in memory if they are few and made on demand if not."""

import math
import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import NDArray

Indices = NDArray[np.intp]
Floats = NDArray[np.float64]
Encoded = NDArray[np.float32]

_RESIDENT_BYTES = 2**28
_MAX_DENSIFIED_VALUES = 2**23  # of sparse rows
_CHUNK_VALUES = 2**16  # Several passes over this many stay in the cache.


class EncodedData(Protocol):
    """What a network reads: float32 rows, fetched by an array of their numbers."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    def __len__(self) -> int: ...

    def __getitem__(self, rows: Indices, /) -> Encoded: ...


class Encoder(Protocol):
    """What was learned from the training rows: a dataclass of plain values, saved as a dict."""

    kind: ClassVar[str]
    summary: dict[str, Any] | None  # of the training rows, for the drift check

    def encode(self, X: Any) -> EncodedData: ...

    def extend(self, X: Any, rows: Indices) -> Self:
        """For a fit that goes on: with what the earlier rows could not show learned from these."""


class BytePixels(NamedTuple):
    """Unscaled images, which a GPU encodes itself as (pixels - mean) * factor."""

    fetch: Callable[[Indices], NDArray[np.uint8]]  # (rows, height, width, channels)
    mean: Floats
    factor: Floats


@dataclass(frozen=True)
class LazyData:
    """Rows that are encoded each time that they are fetched: `fetch(source, rows)`."""

    source: Any
    fetch: Callable[[Any, Indices], Any]  # an array, in CSR if `is_sparse`
    shape: tuple[int, ...]
    may_be_held: bool = False  # Whether its source is in memory, and about as large as its rows.
    is_sparse: bool = False
    # False if a GPU must not keep all rows: they change on each read, or are mostly padding.
    is_cacheable: bool = True
    byte_pixels: BytePixels | None = None
    find_drift: Callable[[], list[Any]] | None = None

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: Indices) -> Encoded:
        fetched = self.fetch(self.source, rows)
        return fetched.toarray() if self.is_sparse else fetched


def fetch_compact_rows(data: EncodedData, rows: Indices) -> Any:
    """The rows in CSR where they are made in that form, and otherwise as an array."""
    return data.fetch(data.source, rows) if isinstance(data, LazyData) else data[rows]


def materialize_if_small(lazy: EncodedData) -> EncodedData:
    """For many passes: all the rows as one array, sparse if it is large and they are.

    Rows that would take too much memory stay lazy.
    """
    may_be_held = isinstance(lazy, LazyData) and lazy.may_be_held
    if may_be_held and lazy.is_sparse and math.prod(lazy.shape) > _MAX_DENSIFIED_VALUES:  # type: ignore[attr-defined]
        rows = fetch_compact_rows(lazy, np.arange(len(lazy)))
        return LazyData(rows, operator.getitem, lazy.shape, may_be_held=True, is_sparse=True)
    if not may_be_held or 4 * math.prod(lazy.shape) > _RESIDENT_BYTES:
        return lazy
    encoded = np.empty(lazy.shape, dtype=np.float32)
    for rows in split_into_chunks(np.arange(len(lazy)), math.prod(lazy.shape[1:])):
        encoded[rows[0] : rows[-1] + 1] = lazy[rows]
    return encoded


def split_into_chunks(rows: Indices, row_values: float) -> Iterator[Indices]:
    size = math.ceil(_CHUNK_VALUES / max(1, row_values))
    return (rows[start : start + size] for start in range(0, len(rows), size))


def estimate_row_size(data: EncodedData) -> float:
    """How many values a row holds, which for sparse rows is judged from a sample."""
    width = math.prod(data.shape[1:])
    if not (isinstance(data, LazyData) and data.is_sparse):
        return width
    some = sample_indices(np.arange(len(data)), 32)
    return max(1, fetch_compact_rows(data, some).nnz / len(some))


def split_compact_chunks(data: EncodedData, rows: Indices) -> Iterator[Indices]:
    """Parts of the rows, of a size that suits `fetch_compact_rows`."""
    return split_into_chunks(rows, min(estimate_row_size(data) / 4, _CHUNK_VALUES / 16))


def sample_indices(rows: Indices, size: int) -> Indices:
    """At most `size` of the rows, always the same ones, and in step with no period in the data."""
    if len(rows) <= size:
        return rows
    return rows[np.sort(np.random.default_rng(0).choice(len(rows), size, replace=False))]


def update_zero_scale_factors(
    center: Floats, factor: Floats, new_center: Floats, new_factor: Floats
) -> Floats:
    """Factors for the features that were constant, and so have none, from those of new rows."""
    new_spread = np.divide(1, new_factor, out=np.zeros_like(new_factor), where=new_factor > 0)
    spread = np.hypot(new_spread, new_center - center)
    return np.divide(1, spread, out=factor.astype(np.float64), where=(factor == 0) & (spread > 0))
