"""The independent units among scored rows: single rows, groups, or stretches of time."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from scipy import signal
from scipy.special import stdtrit

from ...inputs import Floats, Indices
from ..dataset import Dataset
from .predictions import Predictions

FEWEST_UNITS = 3.5  # of equal weight, or their like
MOST_STRETCHES, FEWEST_STRETCHES = 20, 4
MEMORIES_A_STRETCH = 3
HISTORY = 1000  # rows


@dataclass(frozen=True)
class Units:
    """A row that was scored several times counts for one."""

    labels: Indices  # for each scored row
    weights: Floats  # for each scored row; they add up to one
    n_rows: int  # distinct ones
    kind: str  # "rows", "groups" or "stretches of time"
    doubt: str = ""  # why these units cannot support an interval

    @classmethod
    def of(cls, data: Dataset, rows: Indices, errors: Floats | None = None) -> Self:
        """In time order, stretches are long enough for the `errors` to be forgotten."""
        labels, distinct = pd.factorize(rows, sort=True)
        weights = np.ones(len(rows)) if data.weights is None else data.weights[rows]
        kind, doubt = "rows", ""
        if data.groups is not None:
            kind, labels = "groups", pd.factorize(data.groups[rows])[0]
        elif not data.shuffle:
            times = _times(data, rows)
            n_times = int(times.max()) + 1
            length = 1.0 if errors is None else memory(errors, times)
            # A short run understates it. The targets' longer history shows by how much it might.
            length = float(np.clip(_target_memory(data, rows), length, 2 * length))
            n_stretches = min(MOST_STRETCHES, int(n_times / length / MEMORIES_A_STRETCH))
            if n_stretches < FEWEST_STRETCHES:
                doubt = too_short(n_times, length, "errors")
            kind, n_stretches = (
                "stretches of time",
                min(n_times, max(n_stretches, FEWEST_STRETCHES)),
            )
            labels = times * n_stretches // n_times
        units = cls(labels, weights / weights.sum(), len(distinct), kind, doubt)
        if units.effective < FEWEST_UNITS and not doubt:
            uneven = f", which count as {units.effective:.1f} of equal weight"
            doubt = (
                f"It rests on only {len(units)} held-out {kind}"
                f"{uneven * (units.effective < len(units) - 0.1)}. Hold out more, or pass cv."
            )
        return replace(units, doubt=doubt) if doubt else units

    def __len__(self) -> int:
        return len(self.shares)

    @cached_property
    def shares(self) -> Floats:
        return np.bincount(self.labels, self.weights).astype(float)

    @property
    def effective(self) -> float:
        """As many units of equal weight would tell as much (Kish, 1965)."""
        return float(1 / np.square(self.shares).sum())

    @property
    def are_plain_rows(self) -> bool:
        return self.effective > self.n_rows - 1e-6

    @property
    def caution(self) -> float:
        """A factor on variances. A few groups or stretches tend to miss the worst of their kind."""
        return 1.0 if self.kind == "rows" else 1 + 2 / self.effective

    def mean(self, terms: Floats) -> float:
        return float(self.weights @ terms)

    def deviations(self, terms: Floats) -> Floats:
        """One for each unit, as from a jackknife. Their squares add up to the mean's variance."""
        sums = np.bincount(self.labels, self.weights * (terms - self.mean(terms)))
        return sums * np.sqrt(1 - 1 / len(self)) / np.maximum(1 - self.shares, 1e-12)

    def values(self, terms: Floats, confidence: float) -> Floats:
        """One for each unit, such that a t interval for their plain mean suits the terms' mean."""
        deviations, n = self.deviations(terms), len(self)
        wider = t_quantile(self.effective, confidence) / t_quantile(n, confidence)
        return self.mean(terms) + (deviations - deviations.mean()) * np.sqrt(n * (n - 1)) * wider

    def design_effect(self, terms: Floats) -> float:
        """The variance of the terms' mean, over what it would be if each row stood alone."""
        alone = self.mean(np.square(terms - self.mean(terms))) / len(terms)
        found = np.square(self.deviations(terms)).sum() / alone if alone else 0
        return max(found, len(terms) / self.n_rows)


def t_quantile(n_units: float, confidence: float) -> float:
    """The two-sided critical value for a mean of so many units."""
    return stdtrit(n_units - 1, (1 + confidence) / 2)


def memory(values: Floats, times: Indices) -> float:
    """The integrated autocorrelation time: so many steps tell as much as one independent one."""
    series = np.bincount(times, values) / np.bincount(times)
    series -= series.mean()
    if np.ptp(series) <= 1e-12 * np.abs(values).max():
        return 1.0
    covariances = signal.correlate(series, series)[len(series) - 1 :]
    correlations = covariances[1:] / covariances[0]
    return float(1 + 2 * correlations[: (correlations <= 0).argmax()].sum())


def drift(data: Dataset, rows: Indices) -> str:
    """Why the spread of these targets, which are in time order, says little of that of new ones."""
    n_times, length = int(_times(data, rows).max()) + 1, _target_memory(data, rows)
    is_enough = n_times >= FEWEST_STRETCHES * MEMORIES_A_STRETCH * length
    return "" if is_enough else too_short(n_times, length, "targets")


def _times(data: Dataset, rows: Indices) -> Indices:
    return pd.factorize(rows if data.stamps is None else data.stamps[rows], sort=True)[0]


def _target_memory(data: Dataset, rows: Indices) -> float:
    """Over these rows and some before them."""
    rows = np.arange(max(0, int(rows.min()) - HISTORY), rows.max() + 1)
    target = data.target[rows] if data.strata is None else data.strata[rows] == data.counts.argmin()
    return memory(target.reshape(len(rows), -1)[:, 0].astype(float), _times(data, rows))


def too_short(n_times: int, length: float, what: str) -> str:
    return (
        f"The {what} at neighbouring times go together, so the {n_times:,} held-out times count as "
        f"fewer than {n_times / length + 1:.0f} independent ones. Hold out more, or pass cv."
    )


def all_rows(parts: Sequence[Predictions]) -> Indices:
    return np.concatenate([part.rows for part in parts])
