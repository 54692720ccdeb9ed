"""The one check that later rows resemble the training rows, from a summary that `fit` stores."""

import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import bdtrc

from ._rows import EncodedData, Floats, Indices

# `row_count`, and for each feature: `low`, `high`, `missing_share`, `outside_share` (that fresh
# rows are expected to have) and `magnitude` (which a quarter of the training values reach).
Summary = dict[str, Any]

_SAMPLE_ROWS = 64
_MIN_ROWS = 10  # Fewer may be variations of one row, so they count as one.
_MIN_EXCESS = 0.25  # the share of the rows, beyond the expected one, that must show a symptom
_SIGNIFICANCE = 1e-4
_SMALL_RATIO = 0.02  # of a feature's `magnitude`


class Drift(NamedTuple):
    message: str
    is_scale: bool = False  # whether the values are too far off for a trend or a wider spread


def create_summary(
    low: Floats, high: Floats, missing_share: Any, magnitude: Any, row_count: int
) -> Summary:
    """A feature is not checked if it was constant, or if `low` and `high` are NaN."""
    is_checked = high > low
    return {
        "row_count": row_count,
        "low": np.where(is_checked, low, -np.inf),
        "high": np.where(is_checked, high, np.inf),
        "missing_share": np.where(is_checked, missing_share, 1.0),
        "outside_share": np.full(len(low), 2 / (row_count + 1)),
        "magnitude": np.where(is_checked, magnitude, 0.0),
    }


def summarize_channels(sample: Floats, row_count: int) -> Summary:
    """`sample` is (values, channels), from `row_count` rows."""
    magnitude = np.quantile(np.abs(sample[:: 1 + len(sample) // 4096]), 0.75, axis=0)
    return create_summary(sample.min(axis=0), sample.max(axis=0), 0, magnitude, row_count)


def merge_summaries(old: Summary | None, new: Summary) -> Summary | None:
    """Return a summary of both sets of rows. It is None for a model that was saved without one."""
    if old is None:
        return None
    is_constant = [np.isinf(x["high"]) for x in (old, new)]
    lows, highs = (np.where(is_constant, np.nan, [old[x], new[x]]) for x in ("low", "high"))
    missing = np.where(is_constant, np.nan, [old["missing_share"], new["missing_share"]])
    magnitude = np.minimum(old["magnitude"], new["magnitude"])
    row_count = max(old["row_count"], new["row_count"])  # A stream may repeat its rows.
    return create_summary(np.fmin(*lows), np.fmax(*highs), np.fmax(*missing), magnitude, row_count)


def select_drift_rows(row_count: int) -> Indices:
    """A fixed sample keeps the check's cost constant, and its stride shares no period with data."""
    if row_count <= _SAMPLE_ROWS:
        return np.arange(row_count)
    return (np.arange(_SAMPLE_ROWS) * 0.6180339887498949 % 1 * row_count).astype(np.intp)


def find_drift(
    summary: Summary | None, values: NDArray[Any], row_count: int, describe: Callable[[int], str]
) -> list[Drift]:
    """Compare `values`, of shape (values, features) and from `row_count` rows, with `summary`."""
    if summary is None or not values.size:
        return []
    low, high = summary["low"], summary["high"]
    if row_count < _MIN_ROWS and ((values >= low) & (values <= high)).all():
        return []
    outside = (values < low) | (values > high)
    small = (np.abs(values) < _SMALL_RATIO * summary["magnitude"]) & (values != 0)
    shares = np.mean([values != values, outside, small], axis=1)
    if shares.max() < _MIN_EXCESS:
        return []
    # Under a tail as heavy as Pareto's, a value that is d ranges out is 1 + d times as rare.
    with np.errstate(all="ignore"):
        distances = np.nan_to_num(np.maximum(low - values, values - high) / (high - low))
    if row_count >= _MIN_ROWS:
        rarity = np.where(outside, distances, np.inf).min(axis=0)
    else:
        rarity = distances.max(axis=0).clip(min=0)
    is_far = 2 * (distances > 1).sum(axis=0) > outside.sum(axis=0)
    missing_share = summary["missing_share"] + 1 / summary["row_count"]
    expected = [missing_share, summary["outside_share"] / (1 + rarity), np.full_like(low, 0.75)]
    is_drift = is_significant(shares, np.array(expected), row_count)
    symptoms = "missing", "outside the training range", "far too small for the training range"
    return [
        Drift(
            f"{shares[symptom, index]:.0%} of the values in {describe(index)} are "
            f"{symptoms[symptom]} ({low[index]:.4g} to {high[index]:.4g}"
            f"{'' if symptom else ' in training'})",
            is_scale=bool(symptom == 2 or is_far[index]),
        )
        for index in np.flatnonzero(is_drift.any(axis=0)).tolist()
        for symptom in [is_drift[:, index].argmax()]
    ]


def is_significant(shares: Any, expected: Any, row_count: int) -> Any:
    """Whether `shares` of the rows exceed the `expected` ones, by much and beyond chance."""
    trial_count, expected = row_count if row_count >= _MIN_ROWS else 1, np.minimum(expected, 1)
    p_values = bdtrc(np.floor(shares * trial_count + 1e-9) - 1, trial_count, expected)
    return (shares - expected >= _MIN_EXCESS) & (p_values < _SIGNIFICANCE)


def report_drift(data: EncodedData) -> None:
    """Warn if the rows behind `data` differ from the training rows."""
    if drifts := _get_drifts(data):
        warnings.warn(
            f"X differs from the training data: {_join_messages(drifts)}. Check its units, "
            "spelling and column order. If the data has really changed, fit again.",
            stacklevel=1,
        )


def check_validation_scale(data: EncodedData, summary: Summary | None) -> None:
    """Raise if most features of `X_val` are on another scale. A few may drift, as trends do."""
    drifts = [drift for drift in _get_drifts(data) if drift.is_scale]
    feature_count = 0 if summary is None else np.isfinite(summary["high"]).sum()
    if len(drifts) > feature_count / 2:
        raise ValueError(
            f"X_val is not on the scale of X: {_join_messages(drifts)}. Apply the same "
            "transformation to both. A Pipeline does so, unless you remove 'X_val' from its "
            "transform_input."
        )
    report_drift(data)


def _get_drifts(data: EncodedData) -> list[Drift]:
    find = getattr(data, "find_drift", None)
    return [] if find is None else find()


def _join_messages(drifts: list[Drift]) -> str:
    more = [f"and {len(drifts) - 5} more"] * (len(drifts) > 5)
    return "; ".join([*(drift.message for drift in drifts[:5]), *more])
