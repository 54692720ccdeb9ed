"""The usual scores, which are computed faster than by a scorer and mostly have better intervals."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ...inputs import Floats
from ._intervals import accuracy_interval, auc_interval, loss_interval, r2_interval
from ._metric import Metric, Parts
from ._units import Units, all_rows
from .predictions import Predictions
from .result import Interval


@dataclass(frozen=True, kw_only=True)
class RowMetric(Metric, ABC):
    """A score that is built from a term for each row."""

    terms: Callable[[Predictions], Floats]

    is_mean = True

    def compute(self, predictions: Predictions) -> float:
        return float(np.average(self.terms(predictions), weights=predictions.weights))

    def all_terms(self, parts: Parts) -> Floats:
        return np.concatenate([self.terms(part) for part in parts])

    def influences(self, parts: Parts, units: Units) -> Floats:
        """Terms whose mean moves as the score does."""
        return self.all_terms(parts)

    def deviations(self, parts: Parts, units: Units) -> Floats:
        return units.deviations(self.influences(parts, units))

    def typical_step(self, parts: Parts, units: Units) -> float:
        errors = np.abs(self._errors(parts, units))
        return float(np.median(errors[errors > 0])) / units.n_rows if errors.any() else 0.0

    def _errors(self, parts: Parts, units: Units) -> Floats:
        """Each row's part in the distance from a perfect score."""
        return 1 - self.all_terms(parts)

    def degrees(self, units: Units) -> float:
        return units.effective - 1

    @abstractmethod
    def interval(
        self, parts: Parts, units: Units, deviations: Floats, confidence: float
    ) -> Interval:
        """An interval that suits the terms' distribution."""


class Share(RowMetric):
    def interval(
        self, parts: Parts, units: Units, deviations: Floats, confidence: float
    ) -> Interval:
        return accuracy_interval(self.all_terms(parts), units, confidence)


class AreaUnderCurve(RowMetric):
    """A mean over pairs of rows, so it is unbiased on a fold of any size that has both classes."""

    def interval(
        self, parts: Parts, units: Units, deviations: Floats, confidence: float
    ) -> Interval:
        strata = parts[0].data.strata
        assert strata is not None
        return auc_interval(self.all_terms(parts), units, strata[all_rows(parts)], confidence)


class MeanLoss(RowMetric):
    power = 1.0

    def compute(self, predictions: Predictions) -> float:
        return -(super().compute(predictions) ** self.power)

    def influences(self, parts: Parts, units: Units) -> Floats:
        losses = self.all_terms(parts)
        return -losses * self.power * (units.mean(losses) or 1) ** (self.power - 1)

    def _errors(self, parts: Parts, units: Units) -> Floats:
        return self.influences(parts, units)

    def interval(
        self, parts: Parts, units: Units, deviations: Floats, confidence: float
    ) -> Interval:
        low, high = loss_interval(self.all_terms(parts), units, confidence)
        return Interval(-(high**self.power), -(low**self.power))


class RootMeanLoss(MeanLoss):
    power, is_mean = 0.5, False


class RSquared(RowMetric):
    is_mean = False

    def compute(self, predictions: Predictions) -> float:
        error = super().compute(predictions)
        y, weights = predictions.target.astype(float), predictions.weights
        if np.ptp(y if weights is None else y[weights > 0]) == 0:
            raise ValueError("their targets are all the same")
        spread = np.average(np.square(y - np.average(y, weights=weights)), weights=weights)
        return 1 - error / spread

    def influences(self, parts: Parts, units: Units) -> Floats:
        errors, spreads = self.all_terms(parts), _spreads(parts, units)
        return (units.mean(errors) / units.mean(spreads) * spreads - errors) / units.mean(spreads)

    def _errors(self, parts: Parts, units: Units) -> Floats:
        return self.all_terms(parts) / units.mean(_spreads(parts, units))

    def interval(
        self, parts: Parts, units: Units, deviations: Floats, confidence: float
    ) -> Interval:
        return r2_interval(self.all_terms(parts), _spreads(parts, units), units, confidence)


def _spreads(parts: Parts, units: Units) -> Floats:
    y = parts[0].data.target[all_rows(parts)].astype(float)
    return np.square(y - units.mean(y))


@dataclass(frozen=True, kw_only=True)
class CountMetric(Metric):
    """A score of each class's weight among the hits, the targets and the predictions."""

    formula: Callable[[Floats, Floats, Floats], Floats | float]
    is_binary: bool  # whether only the positive class counts, or the mean over those present

    def compute(self, predictions: Predictions) -> float:
        assert predictions.classes is not None
        n, weights = len(predictions.classes) + 1, predictions.weights  # Place 0 is for unknowns.
        true, said = (
            predictions.class_codes(x) + 1 for x in (predictions.target, predictions.response())
        )
        hits = np.bincount(true, (true == said) * (1.0 if weights is None else weights), n)
        counts = np.array([hits, np.bincount(true, weights, n), np.bincount(said, weights, n)])
        if self.is_binary:
            counts = counts[
                :, predictions.class_codes(np.array([predictions.data.pos_label], object)) + 1
            ]
        else:
            counts = counts[:, counts.any(axis=0)]
        return float(np.mean(self.formula(*counts)))


def _ratio(top: Floats, bottom: Floats) -> Floats:
    return top / np.where(bottom > 0, bottom, np.inf)


def precision(hits: Floats, true: Floats, said: Floats) -> Floats:
    return _ratio(hits, said)


def recall(hits: Floats, true: Floats, said: Floats) -> Floats:
    return _ratio(hits, true)


def f1(hits: Floats, true: Floats, said: Floats) -> Floats:
    return _ratio(2 * hits, true + said)


def balanced_accuracy(hits: Floats, true: Floats, said: Floats) -> Floats:
    return recall(hits, true, said)[true > 0]


def matthews(hits: Floats, true: Floats, said: Floats) -> float:
    hits, true, said = (x / true.sum() for x in (hits, true, said))
    spread = (1 - true @ true) * (1 - said @ said)
    return (hits.sum() - true @ said) / np.sqrt(spread) if spread > 1e-14 else 0.0
