"""Robust scaling that compresses tails and loses nothing, for dense and sparse numbers alike."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from ._drift import create_summary
from ._rows import Encoded, Floats, Indices, sample_indices, split_into_chunks

_SAMPLE_VALUES = 2**20
_MIN_POOLED_COLUMNS = 50
_MAX_SCALED_VALUE = 1e15  # Its square fits float32.


class Compression(NamedTuple):
    """Values within ±start stay, and an excess e becomes softness · log(1 + e / softness).

    With a softness of zero, as in format 1, all values are bent to stay within ±start.
    """

    start: float
    softness: float

    def apply(self, z: Encoded) -> Encoded:
        """In place, on values in C order. A missing value becomes 0."""
        if not max(z.max(initial=0), -z.min(initial=0)) <= self.start:
            far, values = np.flatnonzero(~(np.abs(z) <= self.start)), z.reshape(-1)
            values[far] = self._compress_tails(values[far], np)
        return self._apply_format_1_bound(z)

    def apply_to_tensor(self, z: Any, torch: Any) -> Any:
        return self._apply_format_1_bound(self._compress_tails(z, torch))

    def _compress_tails(self, z: Any, xp: Any) -> Any:
        z = xp.nan_to_num(z).clip(-_MAX_SCALED_VALUE, _MAX_SCALED_VALUE)
        if not self.softness:
            return z
        core = z.clip(-self.start, self.start)
        return core + self.softness * xp.sign(z) * xp.log1p(abs(z - core) / self.softness)

    def _apply_format_1_bound(self, z: Any) -> Any:
        return z if self.softness else z / (1 + (z / self.start) ** 2) ** 0.5


def fit_scaling(numbers: Any, rows: Indices, name: Callable[[int], str]) -> dict[str, Any]:
    """Each column's median, scale factor, level count and extremes, and a drift summary.

    The scale is the interquartile range. Where that is zero, it is half the upper quartile of the
    distances that are not zero. A constant column gets a factor of zero, since nothing is known of
    its other values.
    """
    low, high, missing_counts = _find_extremes(numbers, rows)
    has_missing = missing_counts > 0
    if (infinite := np.isinf(low) | np.isinf(high)).any():
        raise _create_infinity_error(name(int(infinite.argmax())))
    sample = numbers[sample_indices(rows, max(1000, _SAMPLE_VALUES // max(1, len(low))))]
    summary = np.zeros((4, len(low)))
    if sparse.issparse(sample):
        # In a very wide matrix, only sort the columns whose quartiles can be other than zero.
        stored = np.bincount(sample.indices, minlength=len(low))
        filled = has_missing | (stored >= sample.shape[0] // 5) | (len(low) <= 500)
        summary[:, filled] = _summarize_columns(sample[:, filled].toarray())
    else:
        summary = _summarize_columns(sample)
    first, medians, third, n_levels = summary
    medians, spread = np.nan_to_num(np.where(np.isnan(medians), low, medians)), third - first
    # A difference in the last digits, as between 0.3 and 0.1 + 0.2, is no variation.
    precision = 5e-7 if numbers.dtype == np.float32 else 1e-13
    rounding = np.minimum(precision * np.abs(medians), 0.5)
    high = np.where(high - low <= rounding, low, high)
    spread[spread <= rounding] = 0
    if len(tied := np.flatnonzero(~(spread > 0) & (high > low))):
        spread[tied] = (
            _compute_typical_distances(numbers, rows, tied, medians[tied], rounding[tied]) / 2
        )
        spread = np.where(spread > 0, spread, (high - low) / 2)
    factor = np.divide(1, spread, out=np.zeros_like(spread), where=spread > 0)
    magnitude = np.fmax(np.abs(first), np.abs(third))
    return {
        "summary": create_summary(low, high, missing_counts / len(rows), magnitude, len(rows)),
        "medians": medians,
        "factor": factor,
        "missing_indicator_indices": np.flatnonzero(has_missing),
        "n_levels": n_levels.astype(np.intp) * ~np.isnan(low),
        "extremes": np.nan_to_num((np.array([low, high]) - medians) * factor).clip(
            -_MAX_SCALED_VALUE, _MAX_SCALED_VALUE
        ),
    }


@np.errstate(over="ignore", invalid="ignore")
def scale_numbers(
    block: Any,
    medians: Floats,
    factor: Floats,
    compression: Compression,
    name: Callable[[int], str],
) -> Any:
    """In float32, and sparse if the block is. A missing value becomes 0, the median."""
    if not sparse.issparse(block):
        z = _standardize_numbers(block, medians, factor)
        if not np.isfinite(z.sum()) and (infinite := np.isinf(block)).any():
            raise _create_infinity_error(name(int(np.nonzero(infinite)[1][0])))
        return compression.apply(z)
    columns = block.indices
    if (infinite := np.isinf(block.data)).any():
        raise _create_infinity_error(name(int(columns[infinite][0])))
    values = compression.apply(_standardize_numbers(block.data, medians[columns], factor[columns]))
    scaled = sparse.csr_array((values, columns, block.indptr), block.shape)
    if not len(shifted := np.flatnonzero(medians)):
        return scaled
    # Where the median is not zero, a zero does not stay one. Such a column is mostly filled anyway.
    at_zero = np.zeros(len(medians), dtype=np.float32)
    at_zero[shifted] = compression.apply(
        _standardize_numbers(at_zero[shifted], medians[shifted], factor[shifted])
    )
    scaled.data -= at_zero[columns]
    layout = np.tile(shifted, block.shape[0]), len(shifted) * np.arange(block.shape[0] + 1)
    return scaled + sparse.csr_array((at_zero[layout[0]], *layout), block.shape)


def _create_infinity_error(name: str) -> ValueError:
    return ValueError(
        f"Input X contains infinity, in {name}. Replace it with a number, or with NaN for missing."
    )


def _standardize_numbers(values: Any, medians: Floats, factor: Floats) -> Encoded:
    # 1e9 + 1 needs float64 until it has been centred. Values in float32 have no such digits.
    dtype = np.float32 if values.dtype == np.float32 else np.float64
    centred = np.subtract(values, medians.astype(dtype), order="C")
    centred *= factor.astype(dtype)
    return centred.astype(np.float32, copy=False)


def _compute_typical_distances(
    numbers: Any, rows: Indices, columns: Indices, medians: Floats, rounding: Floats
) -> Floats:
    """Return the upper quartile of each column's distances from its median above `rounding`.

    A few values give a noisy scale, so many columns that look alike get their pooled one.
    """
    sample = numbers[sample_indices(rows, max(1000, _SAMPLE_VALUES // len(columns)))][:, columns]
    if sparse.issparse(sample):
        shifted = sample[:, medians != 0].toarray() - medians[medians != 0]
        order = np.argsort(medians != 0, kind="stable")
        entries = sparse.hstack([sample[:, medians == 0], sparse.coo_array(shifted)], "coo")
    else:
        order, entries = np.arange(len(columns)), sparse.coo_array(sample - medians)
    is_apart = np.abs(entries.data) > rounding[order[entries.coords[1]]]
    distances, own = np.abs(entries.data[is_apart]), order[entries.coords[1][is_apart]]
    counts = np.bincount(own, minlength=len(columns))
    ranks = np.cumsum(counts) - counts + (0.75 * (counts - 1)).astype(np.intp)
    ordered = np.append(distances[np.lexsort((distances, own))], 0)
    if len(columns) >= _MIN_POOLED_COLUMNS and _share_scale(np.log(distances), own, counts):
        return np.where(counts > 0, np.quantile(distances, 0.75), 0)
    return np.where(counts > 0, ordered[ranks], 0)


def _share_scale(values: Floats, columns: Indices, counts: Indices) -> bool:
    """Whether the columns' means differ by at most twice the variance that sampling explains."""
    means = np.bincount(columns, values, len(counts)) / counts.clip(min=1)
    within, column_count = np.square(values - means[columns]).sum(), np.count_nonzero(counts)
    between = len(values) * values.var() - within if len(values) else 0
    return bool(between * (len(values) - column_count) < 2 * within * (column_count - 1))


def _find_extremes(numbers: Any, rows: Indices) -> tuple[Floats, Floats, Indices]:
    n_columns = numbers.shape[1]
    low, high = np.full((2, n_columns), np.nan)
    missing_counts = np.zeros(n_columns, dtype=np.intp)
    if sparse.issparse(numbers):
        taken = numbers[rows]
        has_zero = np.bincount(taken.indices, minlength=n_columns) < len(rows)
        low[has_zero] = high[has_zero] = 0
        np.fmin.at(low, taken.indices, taken.data)
        np.fmax.at(high, taken.indices, taken.data)
        return low, high, np.bincount(taken.indices[np.isnan(taken.data)], minlength=n_columns)
    for chunk in split_into_chunks(rows, n_columns):
        block = numbers[chunk]
        low, high = np.fmin(low, np.fmin.reduce(block)), np.fmax(high, np.fmax.reduce(block))
        if (missing := np.isnan(block)).any():
            missing_counts += missing.sum(axis=0)
    return low, high, missing_counts


def _summarize_columns(sample: NDArray[Any]) -> Floats:
    """(4, columns): the quartiles of the values present, and how many distinct ones there are."""
    ordered = np.array(sample.T, dtype=np.result_type(sample.dtype, np.float32), order="C")
    ordered.sort()  # Far faster than `nanquantile`.
    last = np.maximum(np.count_nonzero(ordered == ordered, axis=1) - 1, 0)
    ranks = np.rint(np.outer([0.25, 0.5, 0.75], last)).astype(np.intp)
    n_levels = 1 + np.count_nonzero(ordered[:, 1:] > ordered[:, :-1], axis=1)
    return np.vstack([ordered[np.arange(len(ordered)), ranks], n_levels], dtype=np.float64)
