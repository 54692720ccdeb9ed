"""Any scorer: its score, its best possible value, and an interval by resampling."""

import uuid
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import ClassVar

import numpy as np
from sklearn import config_context
from sklearn.utils import _safe_indexing

from ..._scorer import Scorer
from ...inputs import Floats
from ...runtime import quiet
from ._intervals import resampled_interval
from ._losses import signed_errors
from ._replay import perfect, replay_of, with_one_more_row
from ._units import Units
from .predictions import Predictions
from .result import Interval

Parts = Sequence[Predictions]  # The folds whose scores are averaged, or all their rows pooled.

SUBSAMPLES = 40
ENOUGH_UNITS, LARGEST_SHARE = 500, 0.7  # in a subsample


@dataclass(frozen=True)
class Metric:
    """Higher is better."""

    name: str
    scorer: Scorer | None = None
    best: float | None = None  # the score of a perfect model, if the name tells
    key: str = field(default_factory=lambda: uuid.uuid4().hex)  # Two scorers may have one name.

    is_mean: ClassVar[bool] = False  # of a term for each row, so that small folds do not bias it

    @property
    def reads_model(self) -> bool:
        """Whether the scorer may need more of a model than its predictions."""
        return self.scorer is not None and not self.scorer.reads_only_predictions

    def compute(self, predictions: Predictions) -> float:
        if self.reads_model and predictions.model is not None:
            return self._call(predictions, predictions.model, predictions.features())
        return self._replay(predictions)

    def _replay(self, predictions: Predictions) -> float:
        X = predictions.features() if self.reads_model else predictions.rows
        return self._call(predictions, replay_of(predictions, X), X)

    def _call(self, predictions: Predictions, model: object, X: object) -> float:
        assert self.scorer is not None
        y = _safe_indexing(predictions.data.y, predictions.rows)
        with config_context(enable_metadata_routing=False):
            score = self.scorer(model, X, y, predictions.weights)
        if np.ndim(score) or isinstance(score, dict):
            raise TypeError(f"scoring must return one number, but {self.name} gave {score!r:.80}.")
        return float(score)

    def score(self, predictions: Predictions) -> float:
        """NaN where it is undefined. The predictions keep it, and the responses that it needs."""
        if self.key not in predictions.scores:
            with quiet():
                try:
                    predictions.scores[self.key] = self.compute(predictions)
                except (ValueError, ZeroDivisionError, AttributeError):
                    predictions.scores[self.key] = np.nan
                if self.reads_model and predictions.model is not None:
                    self._try_replay(predictions)
        return predictions.scores[self.key]

    def _try_replay(self, predictions: Predictions) -> float:
        with quiet(), suppress(Exception):  # A user's function may do anything with a model.
            return self._replay(predictions)
        return np.nan

    def made_up_score(self, predictions: Predictions) -> float:
        return self._try_replay(predictions) if self.reads_model else self.score(predictions)

    def replays(self, predictions: Predictions) -> bool:
        """Whether the predictions give the same score without their model."""
        if not self.reads_model:
            return True
        score, replayed = self.score(predictions), self._try_replay(predictions.without_model())
        return bool(np.isclose(score, replayed, equal_nan=True))

    def reads_labels(self, predictions: Predictions) -> bool:
        """Whether the predicted classes alone give a score."""
        labels = {name: x for name, x in predictions.responses.items() if name == "predict"}
        bare = replace(predictions, model=None, responses=labels, scores={})
        return bool(np.isfinite(self.made_up_score(bare)))

    def is_total(self, predictions: Predictions) -> bool:
        """Whether it grows with the rows, as a profit does: twice the rows give twice the score."""
        if self.scorer is None or self.scorer.name or not self.replays(predictions):
            return False
        once = np.arange(min(len(predictions), ENOUGH_UNITS))
        single, double = (
            self.made_up_score(predictions.without_model().take(x)) for x in (once, once.repeat(2))
        )
        return bool(single and np.isclose(double, 2 * single))

    def ceiling(self, scores: Floats, predictions: Predictions | None = None) -> float:
        """The score of a perfect model: 0, 1, or infinity if it is neither."""
        if self.best is not None:
            return self.best
        if predictions is not None and self.replays(predictions):
            found = round(self.made_up_score(perfect(predictions)), 9)
            if found in (0, 1):
                return found + 0.0
        return 0.0 if scores.max() <= 0 > scores.min() else 1.0 if scores.max() <= 1 else np.inf

    def error_name(self, ceiling: float) -> str:
        """What to call the distance from the ceiling, or the score itself if there is none."""
        if ceiling == 1:
            return "share misclassified" if self.name == "accuracy" else f"1 - {self.name}"
        return self.name.removeprefix("neg_").replace("_", " ") if ceiling == 0 else self.name

    def deviations(self, parts: Parts, units: Units) -> Floats:
        """Values whose squares add up to the score's variance. Two models' values are paired.

        They show how the score moves on subsamples of the units, and are NaN where it is undefined.
        """
        whole, n = self._whole(parts), len(units)
        rarest = (
            n if whole.classes is None else len(whole) / len(whole.data) * whole.data.counts.min()
        )
        size = int(n * np.clip(ENOUGH_UNITS / np.clip(rarest, 1, n), 1 / SUBSAMPLES, LARGEST_SHARE))
        rng, (scores, shares) = np.random.default_rng(0), np.empty((2, SUBSAMPLES))
        for i in range(SUBSAMPLES):
            is_drawn = np.zeros(n, dtype=bool)
            is_drawn[rng.choice(n, max(size, 1), replace=False, shuffle=False)] = True
            scores[i] = self.score(whole.take(np.flatnonzero(is_drawn[units.labels])))
            shares[i] = units.shares @ is_drawn
        changes = scores - self.score(whole)
        if self.is_total(parts[0]):  # On the scale of one part.
            changes = (scores / shares - self.score(whole)) / len(parts)
        return changes * np.sqrt(size / max(n - size, 1) / max(1, int(np.isfinite(scores).sum())))

    def _whole(self, parts: Parts) -> Predictions:
        whole = Predictions.pooled(parts)
        return whole.without_model() if self.replays(parts[0]) else whole

    def steps(self, parts: Parts, units: Units) -> Floats:
        """How far one more row could move the score, if it were among the best or the worst."""
        if not self.replays(parts[0]):
            return np.zeros(1)
        whole, scale = self._whole(parts), 1 / len(parts) if self.is_total(parts[0]) else 1
        scores = np.array([self.made_up_score(longer) for longer in with_one_more_row(whole)])
        strata = whole.data.strata
        if strata is not None:
            marks = (strata[whole.rows] == whole.data.counts.argmin()).astype(float)
        else:
            marks = np.abs(signed_errors(whole))
        # Where rows come in clumps, so would this one.
        return np.nan_to_num(
            scale * (scores - self.score(whole)), posinf=0, neginf=0
        ) * units.design_effect(marks)

    def typical_step(self, parts: Parts, units: Units) -> float:
        """How far one more error moves the score."""
        return float(np.abs(self.steps(parts, units)).mean())

    def degrees(self, units: Units) -> float:
        """The degrees of freedom of the variance that `deviations` gives."""
        return 1 / (1 / (units.effective - 1) + 1 / SUBSAMPLES)

    def interval(
        self, parts: Parts, units: Units, deviations: Floats, confidence: float
    ) -> Interval:
        whole = self._whole(parts)
        return resampled_interval(
            self.score(whole) / (len(parts) if self.is_total(parts[0]) else 1),
            deviations,
            self.steps(parts, units),
            self.degrees(units),
            self.bounds(whole),
            confidence,
        )

    def bounds(self, predictions: Predictions) -> tuple[float, float]:
        """The lowest and highest scores, where perfect and opposite predictions show them."""
        if not self.replays(predictions):
            return -np.inf, np.inf
        best = (
            round(self.made_up_score(perfect(predictions)), 9) if self.best is None else self.best
        )
        if best != 1 or not predictions.data.classification:
            return -np.inf, best if best in (0, 1) else np.inf
        worst = self.made_up_score(perfect(predictions, opposite=True))
        is_share = 0 <= worst < 1 and self.score(predictions) >= 0
        return 0 if is_share else -1 if -1 <= round(worst, 9) <= 1 else -np.inf, 1
