"""Scores as errors, and how much lower one model's error is than another's."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...inputs import Floats
from ...splitting import Split
from .._fitting import Trial
from ..dataset import Dataset
from ..scoring import (
    Estimate,
    Gain,
    Metric,
    Parts,
    RSquared,
    metric_for,
    must_pool,
    parts_to_score,
    split_scores,
)
from ..splits import overlap

CONFIDENCE = 0.9
EXACT_DECIMALS = 20  # Smaller errors are rounding, which no remedy can be said to lower.


class Errors(NamedTuple):
    """A model's validation errors."""

    by_split: Floats
    estimate: Estimate

    @property
    def mean(self) -> float:
        return float(self.by_split.mean())


@dataclass(frozen=True)
class Scale:
    """A metric turned into an error, which is zero for a perfect model, on fixed splits.

    The error is (`ceiling` - score) / `unit`.
    """

    name: str
    metric: Metric
    ceiling: float
    unit: float
    pool: bool  # whether the folds are too small for the metric
    data: Dataset
    splits: list[Split]
    given: Metric  # the user's, which `metric` may stand in for

    @classmethod
    def of(
        cls, metric: Metric, trials: Sequence[Trial], splits: list[Split], pool: bool
    ) -> "Scale":
        folds = [trial.tested for trial in trials]
        scores = np.r_[
            [metric.score(x) for x in parts_to_score(metric, folds, pool)],
            [x.training_score for x in trials],
        ]
        scores, data = scores[np.isfinite(scores)], folds[0].data
        if not np.isfinite(ceiling := metric.ceiling(scores, folds[0])):
            raise ValueError(
                f"{metric.name} gave {scores.max():g}, so its best possible value is unknown and "
                "it cannot be read as an error. Use a score whose best is 1, or a negated loss."
            )
        name = metric.error_name(ceiling)
        if not isinstance(metric, RSquared):
            return cls(name, metric, ceiling, 1.0, pool, data, splits, metric)
        # All rows' variance is the steadier, but over time it holds a drift that no fold sees.
        tests = [test for _, test in splits]
        parts = (
            [np.arange(len(data))] if data.shuffle else [np.concatenate(tests)] if pool else tests
        )
        variances = [
            np.cov(data.target[x].astype(float), ddof=0, aweights=data.weights_of(x)) for x in parts
        ]
        squared = metric_for("neg_mean_squared_error", None, data)
        return cls(
            name,
            squared,
            0.0,
            float(np.mean(variances)),
            must_pool(squared, folds),
            data,
            splits,
            metric,
        )

    def target_error(self, score: float) -> float:
        best = self.ceiling if self.given is self.metric else 1.0
        if score > best:
            raise ValueError(
                f"target_score={score!r} is above {best:g}, the best possible "
                f"{self.given.name}. Give it in that scorer's units and with its sign."
            )
        return best - score

    def errors(self, folds: Parts) -> Errors:
        scores = split_scores(self.metric, [[fold] for fold in folds], self.pool)
        estimate = Estimate.of(self.metric, folds, overlap(self.splits), pool=self.pool)
        return Errors(self._as_error(scores), estimate)

    def training_error(self, trials: Sequence[Trial]) -> float:
        if self.given is self.metric:
            scores = np.array([trial.training_score for trial in trials])
        else:
            scores = np.array([-2 * x.training_errors["half_squared_error"] for x in trials])
        defined = scores[np.isfinite(scores)]
        return float(self._as_error(defined).mean()) if len(defined) else np.nan

    def _as_error(self, scores: Floats) -> Floats:
        errors = (self.ceiling - scores) / self.unit
        return errors if self.given is self.metric else errors.round(EXACT_DECIMALS)

    def gain(self, before: Errors, after: Errors, *, n_tried: int = 1) -> Gain:
        """The fall from one model to another. The intervals of `n_tried` falls hold together."""
        if before.mean <= 0 and after.mean <= 0:
            return Gain(0.0, 0.0, 0.0)
        return after.estimate.gain_over(
            before.estimate, self.ceiling, 1 - (1 - CONFIDENCE) / n_tried
        )

    def relative_noise(self, errors: Errors) -> float:
        """The standard error of the mean error, as a share of it."""
        return (
            errors.estimate.standard_error() / self.unit / errors.mean if errors.mean > 0 else 0.0
        )
