"""The ranges and categories of single columns where a model does clearly worse.

Every slice is tried, and its evidence is set against the best that any slice shows when the errors
are shuffled over the rows. That allows for the number tried, whatever the errors' distribution.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations_with_replacement
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import rel_entr

from ...inputs import Floats, Indices, parse_categories, parse_column, sample_indices
from ...reporting import number
from ..scoring import (
    CountMetric,
    MeanLoss,
    Metric,
    Predictions,
    RSquared,
    Units,
    accuracy_interval,
    loss_interval,
    losses,
)
from ._columns import frame_of

COLUMNS = ["feature", "slice", "rows", "error", "low", "high", "elsewhere", "metric"]
EDGES = np.r_[0.025, 0.05, np.linspace(0.1, 0.9, 9), 0.95, 0.975]
MOST_CATEGORIES, FEWEST_ROWS, MOST_ROWS = 50, 5, 30_000
SHUFFLES, FALSE_ALARMS = 199, 0.03
CAP = 0.98  # a quantile of the errors
CLEARLY = 1.15  # the least error of a slice, over that of the other rows
MISCLASSIFIED, SQUARED = "share misclassified", "root mean squared error"


class Bins(NamedTuple):
    """A column cut into bins, and the slices that are made of them."""

    values: pd.Series
    of_row: Indices
    slices: NDArray[np.bool_]  # (slices, bins)


def find_slices(folds: Sequence[Predictions], metric: Metric, confidence: float) -> pd.DataFrame:
    whole, data = Predictions.pooled(folds), folds[0].data
    name, terms = _row_errors(whole, metric)
    by_row = pd.Series(terms).groupby(whole.rows).mean()
    rows = by_row.index.to_numpy()
    rows = sample_indices(rows if data.weights is None else rows[data.weights[rows] > 0], MOST_ROWS)
    errors = by_row[rows].to_numpy()
    frame, found = frame_of(data, rows, "Slices"), []
    units = Units.of(replace(data, shuffle=True), rows)  # rows or groups
    for column, bins, inside in _weak_slices(frame, errors, units, is_series=not data.shuffle):
        error, elsewhere = (
            np.average(errors[x], weights=units.weights[x]) for x in (inside, ~inside)
        )
        if error > CLEARLY * elsewhere:
            own = Units.of(data, rows[inside], errors[inside])
            method = accuracy_interval if name == MISCLASSIFIED else loss_interval
            ends = (np.nan, np.nan) if own.doubt else method(errors[inside], own, confidence)
            found.append(
                [
                    column,
                    _described(bins.values[inside]),
                    inside.sum(),
                    error,
                    *ends,
                    elsewhere,
                    name,
                ]
            )
    table = pd.DataFrame(found, columns=COLUMNS)
    if name == SQUARED:
        table[["error", "low", "high", "elsewhere"]] **= 0.5
    return table.sort_values("error", ascending=False, kind="stable", ignore_index=True)


def _row_errors(predictions: Predictions, metric: Metric) -> tuple[str, Floats]:
    """What to call a slice's error, and each row's: the metric's own, or else the nearest."""
    data = predictions.data
    if isinstance(metric, MeanLoss | RSquared) and metric.terms is losses.squared_errors:
        return SQUARED, metric.terms(predictions)
    if isinstance(metric, MeanLoss):
        return metric.error_name(0), metric.terms(predictions)
    if data.quantiles:
        return "mean pinball loss", losses.pinball_losses(predictions)
    if not data.classification:
        return "mean absolute error", losses.absolute_errors(predictions)
    counts_labels = isinstance(metric, CountMetric) or (
        metric.is_mean and metric.name == "accuracy"
    )
    if counts_labels or data.strata is None or not predictions.has("predict_proba"):
        return MISCLASSIFIED, 1 - losses.hits(predictions)
    return "log loss", losses.log_losses(predictions)


def _weak_slices(
    frame: pd.DataFrame, errors: Floats, units: Units, *, is_series: bool
) -> Iterator[tuple[Any, Bins, Any]]:
    """The column, bins and rows of each slice that stands out. A column's do not overlap."""
    if not np.ptp(errors):
        return
    # A lone huge error would otherwise outweigh all the rest.
    cap = np.quantile(errors, CAP) if np.quantile(errors, CAP) > errors.min() else errors.max()
    marks = ((errors.clip(max=cap) - errors.min()) / (cap - errors.min())).astype(np.float32)
    rng = np.random.default_rng(0)
    if is_series:  # Turning the errors round in time keeps their runs.
        others = [np.roll(marks, shift) for shift in rng.integers(len(marks), size=SHUFFLES)]
    else:
        others = [rng.permutation(marks) for _ in range(SHUFFLES)]
    draws, likeness = np.column_stack([marks, *others]), _likeness(marks.astype(float), units)
    tried, by_chance = [], np.zeros(SHUFFLES)
    for column, cells in frame.items():
        if len((bins := _binned(cells)).slices):
            evidence = _evidence(bins, draws)
            by_chance = np.maximum(by_chance, evidence[:, 1:].max(axis=0))
            tried.append((column, bins, evidence[:, 0] / _design_effects(bins, units, likeness)))
    bar = np.sort(by_chance)[-round(FALSE_ALARMS * (SHUFFLES + 1))] * (1 + 1e-4)
    for column, bins, evidence in tried:
        taken = np.zeros(bins.slices.shape[1], dtype=bool)
        for best in np.argsort(-evidence, kind="stable")[: np.count_nonzero(evidence > bar)]:
            if not (taken & bins.slices[best]).any():
                taken |= bins.slices[best]
                yield column, bins, bins.slices[best][bins.of_row]


def _binned(cells: pd.Series) -> Bins:
    try:
        values = parse_column(cells)
    except (ValueError, TypeError):  # The estimator has its own way to read them.
        values = parse_categories(cells.astype(str))
    present = values.notna().to_numpy()
    if isinstance(values.dtype, pd.CategoricalDtype):
        common = values.value_counts().index[:MOST_CATEGORIES]
        codes, n_bins = common.get_indexer(values) + 1, len(common) + 1  # Bin 0 holds the others.
        runs = [(k, k) for k in range(1, n_bins)]
    else:
        edges = values[present].drop_duplicates().sort_values()
        if len(edges) > len(EDGES):
            edges = values.quantile(EDGES, interpolation="lower").drop_duplicates()
        codes, n_bins = np.searchsorted(edges.to_numpy(), values.to_numpy()), len(edges) + 1
        runs = list(combinations_with_replacement(range(n_bins), 2))
    of_row, places = np.where(present, codes, n_bins), np.arange(n_bins + 1)
    first, last = np.array([*runs, (n_bins, n_bins)]).T[..., None]
    slices = (first <= places) & (places <= last)
    sizes = slices @ np.bincount(of_row, minlength=n_bins + 1)
    return Bins(values, of_row, slices[np.minimum(sizes, len(values) - sizes) >= FEWEST_ROWS])


def _counts(bins: Bins, labels: Indices) -> Any:
    """(bins, labels): how many rows have each pair."""
    shape = bins.slices.shape[1], labels.max() + 1
    return sparse.csr_array((np.ones(len(labels), np.float32), (bins.of_row, labels)), shape)


def _evidence(bins: Bins, draws: Any) -> Floats:
    """(slices, draws): a log likelihood ratio for higher marks inside a slice than outside it."""
    n, rows = len(draws), _counts(bins, np.arange(len(draws)))
    by_bin = (rows @ draws).astype(float)
    sizes, sums = (bins.slices @ rows.sum(axis=1).astype(float))[:, None], bins.slices @ by_bin
    mean, inside, outside = (
        by_bin.sum(axis=0) / n,
        sums / sizes,
        (by_bin.sum(axis=0) - sums) / (n - sizes),
    )

    def divergence(share: Floats) -> Floats:
        return rel_entr(share.clip(0, 1), mean) + rel_entr((1 - share).clip(0, 1), 1 - mean)

    return np.where(
        inside > mean, sizes * divergence(inside) + (n - sizes) * divergence(outside), 0
    )


def _likeness(marks: Floats, units: Units) -> float:
    """The correlation between the marks of two rows of one unit."""
    centred, sizes = marks - marks.mean(), np.bincount(units.labels)
    products = np.square(np.bincount(units.labels, centred)).sum() - centred @ centred
    n_pairs = sizes @ (sizes - 1)
    return (
        float(np.clip(products / n_pairs / centred.var() + 2 / units.effective, 0, 1))
        if n_pairs
        else 0.0
    )


def _design_effects(bins: Bins, units: Units, likeness: float) -> Floats | float:
    """How much less a slice's rows tell, since they come in units (Moulton, 1990)."""
    if not likeness:
        return 1.0
    counts, n = _counts(bins, units.labels).astype(float), len(units.labels)
    shares = bins.slices @ counts.sum(axis=1) / n
    centred = bins.slices - shares[:, None]
    by_unit = (centred @ (counts @ counts.T).toarray() * centred).sum(axis=1)
    return np.maximum(1 + likeness * (by_unit / (n * shares * (1 - shares)) - 1), 1)


def _described(values: pd.Series) -> str:
    if values.isna().all():
        return "missing"
    if isinstance(values.dtype, pd.CategoricalDtype):
        return str(values.iloc[0])
    ends = [values.min(), values.max()]
    if values.dtype.kind == "M":
        words = [f"{end:%Y-%m-%d %H:%M}".removesuffix(" 00:00") for end in ends]
    else:
        words = [f"{end:.0f}" if end % 1 == 0 and abs(end) < 1e4 else number(end) for end in ends]
    return words[0] if ends[0] == ends[1] else " to ".join(words)
