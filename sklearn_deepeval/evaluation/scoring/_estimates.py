"""A score with its interval, and the difference between two scores on the same rows."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...inputs import Floats
from ._intervals import corrected_standard_error, widened
from ._known_metrics import MeanLoss, Share
from ._losses import signed_errors
from ._metric import Metric, Parts
from ._splits import checked_score, parts_to_score
from ._units import Units, all_rows, drift, t_quantile
from .predictions import Predictions
from .result import Interval, Score

# Each row that is scored in one fold is trained on in the others, which ties the folds together.
CROSS_VALIDATION_VARIANCE = 1.25
FEW_OF_A_CLASS = 10  # rows


class Gain(NamedTuple):
    """A relative fall in error, which is the distance from a perfect score."""

    gain: float
    low: float
    high: float

    @property
    def verdict(self) -> str:
        return "better" if self.low > 0 else "worse" if self.high < 0 else "unclear"


@dataclass(frozen=True)
class Estimate:
    """A model's score on held-out rows, with all that its uncertainty is worked out from.

    `overlap` is test rows over training rows if there were several splits, and otherwise zero.
    """

    metric: Metric
    parts: Parts
    score: float
    units: Units
    overlap: float
    deviations: Floats | None  # None where only the spread of the splits' scores can be used

    @classmethod
    def of(
        cls,
        metric: Metric,
        folds: Parts,
        overlap: float,
        *,
        pool: bool | None = None,
        name: str = "the estimator",
    ) -> "Estimate":
        for fold in folds if folds[0].data.task == "regressor" else ():
            fold.response()  # Rows are made up from the errors, whatever the scorer has asked for.
        parts = [_weighty(part) for part in parts_to_score(metric, folds, pool)]
        score, data = checked_score(metric, parts, name), parts[0].data
        errors = None if data.shuffle else np.concatenate([signed_errors(x) for x in parts])
        units = Units.of(data, all_rows(parts), errors)
        # Over time a target drifts, so the R² of pooled rows says nothing of the R² within folds.
        drifts = not (data.shuffle or metric.is_mean or isinstance(metric, MeanLoss))
        by_split = len(parts) > 1 and (drifts or not metric.replays(parts[0]))
        deviations = None if by_split or len(units) < 2 else metric.deviations(parts, units)
        return cls(metric, parts, score, units, overlap, deviations)

    @property
    def variance_factor(self) -> float:
        """For a variance that takes the units' errors to be independent."""
        return self.units.caution * (CROSS_VALIDATION_VARIANCE if self.overlap else 1)

    def _scores(self) -> Floats:
        return np.array([self.metric.score(part) for part in self.parts])

    def summary(self, confidence: float) -> Score:
        """The interval is for the true score of the model, or the mean of several models'."""
        low = high = np.nan
        if not (doubt := self._doubt()):
            low, high = self._interval(confidence)
            if low == high and self.parts[0].data.classification:
                low, high, doubt = np.nan, np.nan, "The score is the same on any of these rows."
        ends = Interval(float(min(low, self.score)), float(max(high, self.score)))
        return Score(self.score, ends, self.metric.name, confidence, doubt)

    def _interval(self, confidence: float) -> Interval:
        scores = self._scores()
        if self.deviations is not None:
            wider = widened(confidence, self.variance_factor)
            interval = self.metric.interval(self.parts, self.units, self.deviations, wider)
            # Folds that are unlike one another can have a mean far from that of their pooled rows.
            if interval.low <= self.score <= interval.high or np.allclose(scores, scores[0]):
                return interval
        return split_interval(scores, self.overlap, confidence, self.metric.bounds(self.parts[0]))

    def _doubt(self) -> str:
        """Why the rows cannot support an interval, if they cannot."""
        metric, data, rows = self.metric, self.parts[0].data, all_rows(self.parts)
        if self.units.doubt:
            return self.units.doubt
        if metric.name == "neg_max_error":
            return "The largest error so far does not bound the largest to come."
        is_plain_mean = isinstance(metric, Share | MeanLoss)
        if data.strata is not None and not is_plain_mean:
            counts = np.bincount(data.strata[np.unique(rows)], minlength=len(data.classes))
            # A pooled score that ranks the rows, as an AUC does, compares several models' scales.
            first, is_pooled = self.parts[0], self.overlap and len(self.parts) == 1
            is_shaky = not metric.replays(first) or (is_pooled and not metric.reads_labels(first))
            if counts.min() < (FEW_OF_A_CLASS if is_shaky else 1):
                label = data.classes.tolist()[counts.argmin()]
                return f"The held-out rows have only {counts.min()} of the class {label!r}."
        if self.deviations is None:
            return ""
        if np.isfinite(self.deviations).mean() < 0.4:
            return "The score is undefined on most samples of these rows. Hold out more."
        return "" if data.shuffle or is_plain_mean else drift(data, rows)

    def gain_over(self, other: "Estimate", ceiling: float, confidence: float) -> Gain:
        """By paired differences, so scores can differ clearly though their intervals overlap."""
        new, old = max(ceiling - self.score, 0), max(ceiling - other.score, 0)
        ours, theirs, step, t = self._paired(other, confidence)
        if not (new or old):
            return Gain(0.0, 0.0, 0.0)
        # Two made-up rows, one against each model, keep a handful of errors from convincing.
        step = step or (new + old) * 1e-12
        totals = np.array([new + step, old + step])
        apart = np.r_[ours / totals[0] - theirs / totals[1], step / totals]
        centre, margin = np.log(totals[0] / totals[1]), t * np.sqrt(np.nansum(np.square(apart)))
        gain = 1 - (new / old if old else float(np.exp(centre)))
        low, high = 1 - np.exp(np.minimum([centre + margin, centre - margin], 50))
        return Gain(gain, min(float(low), gain), max(float(high), gain))

    def standard_error(self) -> float:
        deviations = self._by_split() if self.deviations is None else self.deviations
        factor = 1 if self.deviations is None else self.variance_factor
        return float(np.sqrt(factor * np.nansum(np.square(deviations))))

    def _paired(self, other: "Estimate", confidence: float) -> tuple[Floats, Floats, float, float]:
        """Both models' deviations, the size of one more error, and the critical value."""
        metric, units = self.metric, min(self.units, other.units, key=len)
        if self.deviations is None or other.deviations is None:
            if len(self.parts) == 1 or len(self.parts) != len(other.parts):
                return np.zeros(1), np.zeros(1), 0.0, np.nan
            return (
                self._by_split(),
                other._by_split(),
                other.step or self.step,
                t_quantile(len(self.parts), confidence),
            )
        ours, theirs = (
            own if len(x.units) == len(units) else metric.deviations(x.parts, units)
            for x, own in ((self, self.deviations), (other, other.deviations))
        )
        t = t_quantile(metric.degrees(units) + 1, confidence) * np.sqrt(self.variance_factor)
        return ours, theirs, other.step or self.step, t

    @cached_property
    def step(self) -> float:
        """How far one more error moves the score."""
        return self.metric.typical_step(self.parts, self.units) if len(self.units) > 1 else 0.0

    def _by_split(self) -> Floats:
        """Deviations whose squares add up to the corrected variance."""
        scores, n = self._scores(), len(self.parts)
        return (scores - scores.mean()) * np.sqrt((1 / n + self.overlap) / max(n - 1, 1))


def split_interval(
    scores: Floats,
    overlap: float,
    confidence: float,
    bounds: tuple[float, float] = (-np.inf, np.inf),
) -> Interval:
    """The corrected t interval, for when nothing is known but a score for each split."""
    margin = t_quantile(len(scores), confidence) * float(corrected_standard_error(scores, overlap))
    return Interval(max(scores.mean() - margin, bounds[0]), min(scores.mean() + margin, bounds[1]))


def _weighty(predictions: Predictions) -> Predictions:
    weights = predictions.weights
    return (
        predictions
        if weights is None or weights.all()
        else predictions.take(np.flatnonzero(weights))
    )
