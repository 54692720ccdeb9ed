"""The losses that regressors know by name. A class marked `@named_loss` is all that one needs."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.optimize import brentq
from sklearn import metrics
from torch import Tensor
from torch.nn import functional as F

from ._base import BoundLoss, Floats
from ._regression import (
    LogLinkRegression,
    Regression,
    RobustRegression,
    by_column,
    weighted_quantile,
)

LOSSES: dict[str, type[Regression]] = {}


def named_loss[Loss: type[Regression]](loss: Loss) -> Loss:
    LOSSES[loss.name] = loss
    return loss


@named_loss
class SquaredError(Regression):
    name = "squared_error"

    def errors(self, outputs: Tensor, targets: Tensor) -> Tensor:
        return (outputs - targets).square() / 2

    def score(self, y: Floats, predicted: Floats, weights: Floats | None) -> float:
        return metrics.r2_score(y, predicted, sample_weight=weights)

    def bind(self, outputs: Tensor, targets: Tensor, shares: Tensor) -> BoundLoss:
        return _BoundSquaredError(self, outputs, targets, shares[:, :, None])


class _BoundSquaredError(BoundLoss):
    def __call__(self, *, training: bool) -> Tensor:
        errors = self.outputs - self.targets
        torch.mul(errors, self.shares, out=self.gradient)
        if (n_outputs := errors.shape[2]) > 1:
            self.gradient /= n_outputs
        return errors.mul_(self.gradient).sum((1, 2)).mul_(0.5)


@named_loss
class AbsoluteError(RobustRegression):
    name = "absolute_error"

    def errors(self, outputs: Tensor, targets: Tensor) -> Tensor:
        return (outputs - targets).abs()

    def score(self, y: Floats, predicted: Floats, weights: Floats | None) -> float:
        return metrics.d2_absolute_error_score(y, predicted, sample_weight=weights)


@named_loss
class Huber(RobustRegression):
    """Squared error up to one unit of the targets, and absolute error beyond."""

    name = "huber"

    def errors(self, outputs: Tensor, targets: Tensor) -> Tensor:
        return F.huber_loss(outputs, targets, reduction="none")

    def best_constant(self, targets: NDArray[Any], weights: NDArray[Any]) -> Floats:
        def slope(constant: float, column: NDArray[Any]) -> float:
            return weights @ np.clip(constant - column, -1, 1)

        pairs = zip(super().best_constant(targets, weights), targets.T.astype(float), strict=True)
        return np.array([brentq(slope, median - 2, median + 2, (x,)) for median, x in pairs])


@named_loss
class Poisson(LogLinkRegression):
    """Half the Poisson deviance."""

    name = "poisson"
    allows_zero = True

    def errors(self, outputs: Tensor, targets: Tensor) -> Tensor:
        return outputs.exp() - targets * outputs + (targets.xlogy(targets) - targets)

    def score(self, y: Floats, predicted: Floats, weights: Floats | None) -> float:
        positive = predicted.clip(min=np.finfo(np.float32).tiny)  # All y may have been zero.
        return by_column(metrics.d2_tweedie_score, y, positive, weights, power=1)


@named_loss
class Gamma(LogLinkRegression):
    """Half the gamma deviance."""

    name = "gamma"
    allows_zero = False

    def errors(self, outputs: Tensor, targets: Tensor) -> Tensor:
        log_ratio = targets.log() - outputs
        return log_ratio.expm1() - log_ratio

    def score(self, y: Floats, predicted: Floats, weights: Floats | None) -> float:
        return by_column(metrics.d2_tweedie_score, y, predicted, weights, power=2)


@named_loss
@dataclass(frozen=True, eq=False, kw_only=True)
class Quantile(RobustRegression):
    """The pinball loss. Several levels add a last axis to the predictions."""

    name = "quantile"
    parameters = ("quantile",)

    quantile: float | list[float]
    margins: Floats | None = None  # added to each output, in the units of y

    @property
    def key(self) -> Hashable:
        return self.name, *self._levels

    @property
    def _levels(self) -> list[float]:
        """One for each output."""
        return np.broadcast_to(self.quantile, self.center.shape).ravel().tolist()

    def as_predicted(self, y: Floats) -> Floats:
        return y[..., None].repeat(np.size(self.quantile), -1) if np.ndim(self.quantile) else y

    def location(self, columns: Floats, weights: NDArray[Any]) -> Floats:
        pairs = zip(columns.T, self._levels, strict=True)
        return np.array([weighted_quantile(column, level, weights) for column, level in pairs])

    def errors(self, outputs: Tensor, targets: Tensor) -> Tensor:
        shortfall = targets - outputs
        # `new_tensor` would be a host transfer, which a CUDA graph cannot hold.
        levels = torch.cat([outputs.new_full([1], level) for level in self._levels])
        return shortfall * levels - shortfall.clamp(max=0)

    def compute_margins(self, residuals: Floats) -> Floats:
        """Return the widening by which each range covers its share of held-out `residuals`.

        They are (rows, outputs), in the units of y. Levels p and 1 - p form a range and share a
        margin, as in conformalized quantile regression (Romano, Patterson and Candès, 2019).
        """
        levels = np.atleast_1d(self.quantile)
        signs, tails = np.sign(levels - 0.5), np.minimum(levels, 1 - levels)
        excesses = signs * residuals.reshape(len(residuals), -1, len(levels))
        margins = np.zeros(excesses.shape[1:])
        for tail in tails[tails < 0.5]:
            if len(np.unique(signs[is_end := np.isclose(tails, tail)])) == 2:
                scores = excesses[..., is_end].max(axis=-1, keepdims=True)
                margins[:, is_end] = np.quantile(scores, 1 - 2 * tail, axis=0, method="weibull")
        return (signs * margins.clip(min=0)).reshape(self.center.shape)

    def predict(self, outputs: Tensor) -> Tensor:
        values = super().predict(outputs)
        if self.margins is not None:
            values = values + values.new_tensor(self.margins)
        if np.ndim(self.quantile) == 0:
            return values
        # Sorting keeps the levels from crossing, and never raises their summed pinball loss.
        return values.sort(-1).values[..., np.argsort(np.argsort(self.quantile)).tolist()]

    def score(self, y: Floats, predicted: Floats, weights: Floats | None) -> float:
        columns = zip(self.columns(y).T, predicted.reshape(len(y), -1).T, self._levels, strict=True)
        scores = [
            metrics.d2_pinball_score(column, quantiles, sample_weight=weights, alpha=level)
            for column, quantiles, level in columns
        ]
        return float(np.mean(scores))
