"""What an evaluation keeps, so that more can be asked of it later."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Self

import joblib
import numpy as np
import pandas as pd

from ...runtime import kept_filters
from ...splitting import Split
from ..baselines import baseline_names, dummy_predictions, predict_baselines
from ..dataset import Dataset
from ..scoring import (
    Estimate,
    Metric,
    Predictions,
    Score,
    all_rows,
    metric_for,
    metrics_for,
    must_pool,
    usual_scorings,
)
from ..splits import overlap

SCORE_COLUMNS = ["score", "low", "high"]
GAIN_COLUMNS = ["gain", "gain_low", "gain_high", "verdict"]


@dataclass(frozen=True, repr=False, eq=False)
class HeldOut:
    """The held-out rows with each split's model and predictions, and the baselines' too.

    `asked` has a row for each metric that the user named.
    """

    data: Dataset
    splits: list[Split]
    folds: list[Predictions]
    baselines: dict[str, list[Predictions]]
    scoring: Any
    confidence: float
    asked: pd.DataFrame

    @classmethod
    def of(
        cls,
        folds: list[Predictions],
        splits: list[Split],
        metrics: Sequence[Metric],
        scoring: Any,
        confidence: float,
    ) -> tuple[Self, Score, pd.DataFrame, list[str]]:
        """Also the first metric's score, the baselines' by that metric, and notes."""
        data, pool = folds[0].data, must_pool(metrics[0], folds)
        whole = cls(data, splits, folds, {}, scoring, confidence, pd.DataFrame())
        estimate = whole.estimate(metrics[0], folds, pool)
        baselines, notes = predict_baselines(baseline_names(data), metrics[0], data, splits, pool)
        score, against = estimate.summary(confidence), whole._against(estimate, baselines, pool)
        whole = replace(whole, baselines=baselines)
        rows = [
            _metric_row(score, against),
            *(_metric_row(*whole.versus_baselines(x)) for x in metrics[1:]),
        ]
        if score.note:
            notes.insert(0, f"There is no interval. {score.note}")
        if pool:
            notes.append(
                f"The folds are small, so {score.scoring} is that of all their rows together."
            )
        asked = pd.DataFrame(rows, index=[metric.name for metric in metrics])
        return replace(whole._with_own_rows(), asked=asked), score, against, notes

    def _with_own_rows(self) -> Self:
        data = self.data.with_features_of(np.unique(all_rows(self.folds)))

        def moved(folds: list[Predictions]) -> list[Predictions]:
            return [replace(fold, data=data, X=None) for fold in folds]

        baselines = {name: moved(folds) for name, folds in self.baselines.items()}
        return replace(self, data=data, folds=moved(self.folds), baselines=baselines)

    def __getstate__(self) -> dict[str, Any]:
        """A scorer may be a lambda, which plain pickling refuses."""
        is_name = isinstance(self.scoring, str | None)
        wrap = joblib.wrap_non_picklable_objects
        return (
            vars(self)
            if is_name
            else vars(self) | {"scoring": wrap(self.scoring, keep_wrapper=False)}
        )

    @property
    def metric(self) -> Metric:
        """The one behind the evaluation's score."""
        return metrics_for(self.scoring, self.folds[0].model, self.data)[0]

    def metric_for(self, scoring: Any) -> Metric:
        return metric_for(scoring, self.folds[0].model, self.data)

    def estimate(self, metric: Metric, folds: list[Predictions], pool: bool) -> Estimate:
        return Estimate.of(metric, folds, overlap(self.splits) * (len(self.splits) > 1), pool=pool)

    def versus_baselines(self, metric: Metric) -> tuple[Score, pd.DataFrame]:
        """The model's score by any metric, and the baselines' with the model's gain over each."""
        pool, baselines = must_pool(metric, self.folds), dict(self.baselines)
        if "dummy" in baselines:
            baselines["dummy"] = dummy_predictions(metric, self.data, self.splits, pool)
        estimate = self.estimate(metric, self.folds, pool)
        return estimate.summary(self.confidence), self._against(estimate, baselines, pool)

    def _against(
        self, estimate: Estimate, baselines: dict[str, list[Predictions]], pool: bool
    ) -> pd.DataFrame:
        rows = {}
        for name, folds in baselines.items():
            with suppress(ValueError):  # A metric may need what a baseline does not give.
                other = self.estimate(estimate.metric, folds, pool)
                score = other.summary(self.confidence)
                rows[name] = [score.score, *score.interval, *self._gain(estimate, other)]
        return pd.DataFrame(
            list(rows.values()), index=list(rows), columns=SCORE_COLUMNS + GAIN_COLUMNS
        )

    def _gain(self, ours: Estimate, theirs: Estimate) -> list[Any]:
        scores = np.array([ours.score, theirs.score])
        if np.isfinite(ceiling := ours.metric.ceiling(scores, ours.parts[0])):
            gain = ours.gain_over(theirs, ceiling, self.confidence)
            return [*gain, gain.verdict]
        # Seen from far above, a ratio of errors is a difference of scores.
        far = 1000 * np.abs(scores).max()
        return [np.nan, np.nan, np.nan, ours.gain_over(theirs, far, self.confidence).verdict]

    @kept_filters()
    def metric_table(self) -> pd.DataFrame:
        """The metrics that were asked for and, unless they were a list, the usual ones."""
        if isinstance(self.scoring, list | tuple | dict):
            return self.asked
        ranks = all(fold.ranking_method for fold in self.folds)
        has_probabilities = all(fold.has("predict_proba") for fold in self.folds)
        rows = {name: row.to_dict() for name, row in self.asked.iterrows()}
        for name in usual_scorings(self.data, ranks=ranks, has_probabilities=has_probabilities):
            with suppress(ValueError):  # It is undefined on these rows.
                rows[name] = rows.get(name) or _metric_row(
                    *self.versus_baselines(self.metric_for(name))
                )
        return pd.DataFrame(list(rows.values()), index=list(rows))


def _metric_row(score: Score, baselines: pd.DataFrame) -> dict[str, float]:
    row = dict(zip(SCORE_COLUMNS, (score.score, *score.interval), strict=True))
    for name, own in baselines.iterrows():
        row |= {name: own["score"], f"{name}_low": own["low"], f"{name}_high": own["high"]}
    return row
