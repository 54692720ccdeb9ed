"""What the objectives of regressors share: how targets are scaled, and how a fit is scored."""

import math
from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ._base import Floats, Objective


@dataclass(frozen=True, eq=False, kw_only=True)
class Regression(Objective):
    """Targets are (y - center) / scale, so that outputs of zero are the best constant.

    A loss supplies `errors`, and overrides `location` unless its best constant is the mean.
    """

    center: Floats  # shaped as one row's prediction
    scale: Floats  # the same; 0 where y was constant, which is then predicted exactly

    parameters: ClassVar[tuple[str, ...]] = ()  # the estimator's, which are fields here too

    @abstractmethod
    def errors(self, outputs: Tensor, targets: Tensor) -> Tensor:
        """The loss of each output."""

    def location(self, columns: Floats, weights: NDArray[Any]) -> Floats:
        """The best constant for each column."""
        return np.average(columns, axis=0, weights=weights)

    def spread(self, deviations: Floats, weights: NDArray[Any]) -> Floats:
        """The unit of each column."""
        unit = 2.0 ** np.frexp(np.abs(deviations).max(axis=0))[1]  # Squares must not overflow.
        return unit * np.sqrt(np.average(np.square(deviations / unit), axis=0, weights=weights))

    @classmethod
    def fit(cls, y: Floats, weights: Floats, *, scales: bool = True, **parameters: Any) -> Self:
        unscaled = cls(center=np.zeros(y.shape[1:]), scale=np.ones(y.shape[1:]), **parameters)
        shape = unscaled.as_predicted(y[:1]).shape[1:]
        unscaled = replace(unscaled, center=np.zeros(shape), scale=np.ones(shape))
        if not scales:
            return unscaled
        center = unscaled.fit_center(unscaled.columns(y), weights).reshape(shape)
        return replace(unscaled, center=center, scale=np.zeros(shape)).extended(y, weights)

    def fit_center(self, columns: Floats, weights: Floats) -> Floats:
        origin = columns[weights.argmax()]  # From here, a constant's location is exact.
        return origin + self.location(columns - origin, weights)

    def extended(self, y: Floats, weights: Floats) -> Self:
        if self.scale.all():
            return self
        scale = self.spread(self.columns(y) - self.center.ravel(), weights)
        return replace(
            self, scale=np.where(self.scale, self.scale, scale.reshape(self.scale.shape))
        )

    @property
    def n_outputs(self) -> int:
        return self.center.size

    def as_predicted(self, y: Floats) -> Floats:
        """y in the shape of its predictions."""
        return y

    def columns(self, y: Floats, name: str = "y") -> Floats:
        """y as a column for each output, once it has been checked."""
        columns = self.as_predicted(y).reshape(len(y), -1)
        if columns.shape[1] != self.n_outputs:
            raise ValueError(
                f"{name} has {y[0].size} targets, but the network has "
                f"{self.n_outputs * y[0].size // columns.shape[1]}. Pass the same targets, or fit "
                "afresh."
            )
        return columns

    @np.errstate(over="ignore")  # Rows of weight zero may hold anything.
    def encode(self, y: Floats, name: str = "y") -> NDArray[np.float32]:
        unit = np.where(self.scale, self.scale, 1).ravel()
        return ((self.columns(y, name) - self.center.ravel()) / unit).astype(np.float32)

    def best_constant(self, targets: NDArray[Any], weights: NDArray[Any]) -> Floats:
        return self.location(targets.astype(np.float64), weights)

    def losses(self, outputs: Tensor, targets: Tensor) -> Tensor:
        return self.errors(outputs, targets).mean(-1)

    def link(self, outputs: Tensor) -> Tensor:
        return outputs

    def predict(self, outputs: Tensor) -> Tensor:
        return self.in_units(self.link(outputs)).reshape(-1, *self.center.shape)

    def in_units(self, values: Tensor) -> Tensor:
        center, scale = (values.new_tensor(x.ravel()) for x in (self.center, self.scale))
        return torch.addcmul(center, values, scale)

    def score(self, y: Floats, predicted: Floats, weights: Floats | None) -> float:
        """D²: the share of the best constant's loss that is removed, averaged over outputs."""
        weights = np.ones(len(y)) if weights is None else weights
        unit = self.fit(y, weights, **{name: getattr(self, name) for name in self.parameters})
        targets, outputs = unit.encode(y), unit.encode(predicted)
        model, constant = (
            weights @ self.errors(torch.from_numpy(x), torch.from_numpy(targets)).numpy()
            for x in (outputs, np.zeros_like(outputs) + self.best_constant(targets, weights))
        )
        explained = 1 - model / np.where(constant, constant, 1)
        return float(np.where(constant, explained, model == 0).mean())


class RobustRegression(Regression):
    """For a loss that wild targets hardly move. They do not move its scaling either."""

    def location(self, columns: Floats, weights: NDArray[Any]) -> Floats:
        return weighted_quantile(columns, 0.5, weights)

    def spread(self, deviations: Floats, weights: NDArray[Any]) -> Floats:
        sizes = np.abs(deviations)
        # Ties are left out, as more than half of a count's rows may be at its median.
        typical = np.array(
            [weighted_quantile(x[x > 0], 0.5, weights[x > 0]) if x.any() else 0 for x in sizes.T]
        )
        return super().spread(np.minimum(sizes, 5 * typical), weights)


class LogLinkRegression(Regression):
    """Targets are y over its mean, and outputs are logarithms. No prediction is negative."""

    allows_zero: ClassVar[bool]

    def fit_center(self, columns: Floats, weights: Floats) -> Floats:
        return np.zeros(columns.shape[1])

    def spread(self, deviations: Floats, weights: NDArray[Any]) -> Floats:
        return self.location(deviations, weights)

    def columns(self, y: Floats, name: str = "y") -> Floats:
        if y.min() < 0 or (y.min() == 0 and not self.allows_zero):
            cure = "loss='poisson'" if y.min() == 0 else "loss='squared_error'"
            raise ValueError(
                f"loss={self.name!r} needs {'non-negative' if self.allows_zero else 'positive'} "
                f"targets, but {name} holds {y.min():g}, in row {np.nonzero(y == y.min())[0][0]}. "
                f"Correct it, or pass {cure}."
            )
        return super().columns(y, name)

    def best_constant(self, targets: NDArray[Any], weights: NDArray[Any]) -> Floats:
        # Half an event keeps rows that are all zero from ruling events out.
        return np.log(super().best_constant(targets, weights).clip(min=0.5 / len(targets)))

    def link(self, outputs: Tensor) -> Tensor:
        return outputs.exp()

    def average(self, outputs: Tensor) -> Tensor:
        return outputs.logsumexp(0) - math.log(len(outputs))


def weighted_quantile(values: Floats, level: float, weights: NDArray[Any]) -> Floats:
    return np.quantile(values, level, axis=0, weights=weights, method="inverted_cdf")


def by_column(metric: Any, y: Floats, predicted: Floats, weights: Any, **options: Any) -> float:
    """The mean of one of scikit-learn's metrics that takes a single target."""
    pairs = zip(y.reshape(len(y), -1).T, predicted.reshape(len(y), -1).T, strict=True)
    return float(np.mean([metric(*pair, sample_weight=weights, **options) for pair in pairs]))
