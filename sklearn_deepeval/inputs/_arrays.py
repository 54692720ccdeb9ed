"""Reading arrays and `Dataset`s of numbers, and scaling them by channel."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from PIL.Image import Image
from scipy import sparse
from sklearn.utils import check_array

from ._drift import (
    Drift,
    Summary,
    find_drift,
    merge_summaries,
    select_drift_rows,
    summarize_channels,
)
from ._rows import (
    Encoded,
    EncodedData,
    Floats,
    Indices,
    sample_indices,
    split_into_chunks,
    update_zero_scale_factors,
)


class LazyRows:
    """The items of a torch `Dataset`, each read afresh. Of a tuple, the first entry is the row."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]

    def __init__(self, items: Any) -> None:
        self.items, first = items, np.asarray(get_item_input(items, 0))
        self.shape, self.dtype = (len(items), *first.shape), first.dtype
        if first.dtype.kind not in "biuf" or not first.ndim:
            raise ValueError(
                "Each item of a Dataset must be an array of numbers, or start with one."
            )

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: Indices) -> NDArray[Any]:
        block = np.empty((len(rows), *self.shape[1:]), self.dtype)
        for place, row in enumerate(rows.tolist()):
            values = np.asarray(get_item_input(self.items, row))
            if values.shape != self.shape[1:] or not np.isfinite(values).all():
                raise ValueError(
                    f"Item {row} of the Dataset has shape {values.shape}, or holds NaN or "
                    f"infinity. Every item needs finite values in the shape {self.shape[1:]}."
                )
            block[place] = values
        return block


def is_dataset(X: Any) -> bool:
    """Whether X gives its rows one by one, or is the list that scikit-learn makes of such an X."""
    if isinstance(X, list) and X and _is_labelled_item(X[0]):
        return True
    is_plain = (
        isinstance(X, list | tuple | str | bytes | Mapping)
        or hasattr(X, "shape")
        or hasattr(X, "__array__")
    )
    return not is_plain and hasattr(X, "__getitem__") and hasattr(X, "__len__") and len(X) > 0


def reads_dataset(X: Any) -> bool:
    """Whether X reads from a user's `Dataset`, which may transform a row anew at each read."""
    return isinstance(X, LazyRows) and not isinstance(X.items, list)


def get_item_input(items: Any, row: int) -> Any:
    item = items[row]
    return item[0] if isinstance(item, tuple) or _is_labelled_item(item) else item


def _is_labelled_item(item: Any) -> bool:
    """Whether it is a pair of an image and its target."""
    if not isinstance(item, tuple | list) or len(item) != 2:
        return False
    first, second = (getattr(part, "ndim", 0) for part in item)
    return isinstance(item[0], Image) or (first > 1 and first > second)


_LAZY_SAMPLE_ROWS = 2000  # rows


def convert_to_array(X: Any) -> Any:
    """An array of two axes or more, or a CSR matrix. Arrays keep their dtype and their memory."""
    X = _fill_masked_values(X)
    if holds_arrays(X):
        rows = convert_rows_to_arrays(X)
        if len(shapes := {row.shape for row in rows}) > 1:
            raise ValueError(
                f"The rows of X have several shapes, such as {sorted(shapes)[:3]}. Resize, crop or "
                "pad them to one."
            )
        X = np.array(rows)
    array = check_array(X, accept_sparse="csr", allow_nd=True, ensure_all_finite=False)
    if 0 in array.shape:
        raise ValueError(f"X has shape {array.shape}, so its rows are empty. Pass some values.")
    if array.dtype.kind not in "biuf":
        array = check_array(array, allow_nd=True, dtype=np.float64, ensure_all_finite=False)
    return X if isinstance(X, np.memmap) and X.dtype == array.dtype else array


def _fill_masked_values(X: Any) -> Any:
    is_masked = isinstance(X, np.ma.MaskedArray) and np.ma.is_masked(X)
    return np.ma.filled(X.astype(np.float64), np.nan) if is_masked else X


def convert_rows_to_arrays(X: Any) -> list[NDArray[Any]]:
    """An array for each row, with NaN for what is masked or missing."""
    rows = (np.asarray(_fill_masked_values(row)) for row in X)
    return [np.where(pd.isna(row), np.nan, row) if row.dtype == object else row for row in rows]


def holds_arrays(X: Any) -> bool:
    """Whether X is a list or a column with an array, or a list, in each place."""
    is_column = isinstance(X, list | tuple) or len(getattr(X, "shape", ())) == 1
    return is_column and len(X) > 0 and np.asarray(next(iter(X)), dtype=object).ndim > 0


def count_axes(X: Any) -> int:
    if is_dataset(X):
        return 1 + np.ndim(get_item_input(X, 0))
    if holds_arrays(X):
        return 1 + np.asarray(next(iter(X)), dtype=object).ndim
    return len(X.shape) if hasattr(X, "shape") else np.asarray(X, dtype=object).ndim


def take_rows(X: Any, rows: Indices) -> NDArray[Any]:
    return X[rows].toarray() if sparse.issparse(X) else np.asarray(X[rows])


def split_sample(X: Any, rows: Indices) -> Iterable[Indices]:
    """Return chunks of `rows` for statistics. Rows that are slow to read are sampled."""
    rows = sample_indices(rows, _LAZY_SAMPLE_ROWS) if isinstance(X, LazyRows) else rows
    return split_into_chunks(rows, math.prod(X.shape[1:]))


def convert_to_finite_array(X: Any) -> Any:
    """A `Dataset` stays where it is, and its rows are checked as they are read."""
    if is_dataset(X):
        return LazyRows(X)
    X = convert_to_array(X)
    if X.dtype.kind != "f":
        return X
    for rows in split_into_chunks(np.arange(X.shape[0]), math.prod(X.shape[1:])):
        block = take_rows(X, rows)
        if not (finite := np.isfinite(block)).all():
            what = "NaN" if np.isnan(block[~finite][0]) else "infinity"
            raise ValueError(
                f"Input X contains {what}, in row {rows[np.nonzero(~finite)[0][0]]}. Replace it "
                "with a number, or drop the row."
            )
    return X


def fit_channels(pieces: Iterable[NDArray[Any]]) -> tuple[Floats, Floats]:
    """Each channel's mean, and one over its standard deviation, from pieces with channels last.

    A constant channel gets a factor of zero, since nothing is known of its other values.
    """
    count, origin, total, squares = 0, np.zeros(1), np.zeros(1), np.zeros(1)
    for piece in pieces:
        dtype = (
            np.float32 if piece.dtype.itemsize == 1 else np.float64
        )  # as in `standardize_values`
        values: Any = np.moveaxis(piece, -1, 0).astype(dtype, order="C")
        values = values.reshape(len(values), -1)
        if count == 0:
            origin = values[:, 0].copy()  # Summed from here, 1e9 + 1 keeps its last digit.
            origin = values.mean(axis=1).round() if dtype is np.float32 else origin
        values -= origin[:, None]
        count += values.shape[1]
        total, squares = total + np.einsum("ij->i", values), squares + np.vecdot(values, values)
    spread = np.sqrt(np.maximum(squares / count - (total / count) ** 2, 0))
    is_varying = spread > 4 * np.spacing(np.abs(origin.astype(np.float64)))  # beyond rounding
    factor = np.divide(1, spread, out=np.zeros_like(spread), where=is_varying)
    return origin + total / count, factor


@dataclass(frozen=True, kw_only=True)
class ChannelEncoder(ABC):
    """Scales each channel as (x - mean) * factor."""

    mean: Floats
    factor: Floats
    summary: Summary | None = None

    @abstractmethod
    def get_channel_values(self, X: Any, rows: Indices) -> NDArray[Any]:
        """Return the unscaled values of `rows`, with channels last."""

    def fit_scaling(self, X: Any, rows: Indices) -> Self:
        """Return a copy whose `mean`, `factor` and `summary` are those of `rows`."""
        mean, factor = fit_channels(self.get_channel_values(X, x) for x in split_sample(X, rows))
        rows = sample_indices(rows, min(math.ceil(2**18 / math.prod(X.shape[1:])) + 16, 2000))
        values = self.get_channel_values(X, rows).reshape(-1, len(mean)).astype(np.float64)
        return replace(
            self, mean=mean, factor=factor, summary=summarize_channels(values, len(rows))
        )

    def extend(self, X: Any, rows: Indices) -> Self:
        """Return a copy with a factor for each channel that was constant and now varies."""
        self.encode(X)  # It checks the shape.
        new = self.fit_scaling(X, rows)
        factor = update_zero_scale_factors(self.mean, self.factor, new.mean, new.factor)
        return replace(
            self, factor=factor, summary=merge_summaries(self.summary, new.summary or {})
        )

    @abstractmethod
    def encode(self, X: Any) -> EncodedData: ...

    def find_drift(self, X: Any) -> list[Drift]:
        if self.summary is None or isinstance(X, LazyRows):  # They would be read twice.
            return []
        rows = select_drift_rows(X.shape[0])[: max(10, 2**16 // math.prod(X.shape[1:]))]
        values = self.get_channel_values(X, rows).reshape(-1, len(self.mean))
        values = values[select_drift_rows(len(values))].astype(np.float64)
        return find_drift(self.summary, values, len(rows), "channel {}".format)


def standardize_values(values: NDArray[Any], mean: Floats, factor: Floats) -> Encoded:
    """Contiguous float32, from values against which `mean` and `factor` broadcast."""
    exact = np.float32 if values.dtype.itemsize == 1 else np.float64
    centred = np.subtract(values, mean, dtype=exact, order="C")
    centred *= factor.astype(exact)
    return centred.astype(np.float32, copy=False)


def standardize_tensor(x: Any, mean: Floats, factor: Floats, torch: Any) -> Any:
    """The same in a torch program. torch is passed in, since this package does not import it."""
    x = x.float() if x.dtype == torch.bool else x
    return ((x - torch.tensor(mean)) * torch.tensor(factor)).float()
