"""Losses as skorch calls them: an objective's own, or a user's torch criterion."""

import copy
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from ._base import Floats, Objective
from ._losses import SquaredError


class Criterion(nn.Module):
    """The mean loss of a batch, with each row's loss times its weight."""

    reduction = "mean"

    def __init__(self, objective: Objective) -> None:
        super().__init__()
        self.objective = objective

    def forward(self, outputs: Tensor, targets: Tensor, weights: Tensor | None = None) -> Tensor:
        losses = self.objective.losses(outputs, targets)
        return (losses if weights is None else losses * weights).mean()

    def extra_repr(self) -> str:
        return self.objective.name


def make_criterion(loss: Any) -> nn.Module:
    """A fit's own instance of the user's criterion."""
    if isinstance(loss, nn.Module):
        return copy.deepcopy(loss)
    try:
        return loss()
    except TypeError as error:
        raise TypeError(
            f"loss={loss.__name__} cannot be made without arguments ({error}). Pass an instance."
        ) from error


def batch_loss(
    criterion: Any, objective: Objective, outputs: Tensor, targets: Tensor, weights: Tensor | None
) -> Tensor:
    """One number. `weights` average one over the training rows, and are None if all are equal."""
    if isinstance(criterion, Criterion):
        return criterion(outputs, targets, weights)
    outputs = objective.for_criterion(outputs)
    if isinstance(criterion, nn.NLLLoss):
        outputs = outputs.log_softmax(1)
    try:
        if weights is None:
            return criterion(outputs, targets).mean()
        return _weighted(criterion, outputs, targets, weights)
    except Exception as error:
        error.add_note(
            f"{type(criterion).__name__} was given outputs of shape {tuple(outputs.shape)}, and "
            f"{targets.dtype} targets of shape {tuple(targets.shape)}."
        )
        raise


def _weighted(criterion: Any, outputs: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
    name = type(criterion).__name__
    if not hasattr(criterion, "reduction"):
        raise ValueError(
            f"{name} has no `reduction` attribute, so sample_weight and class_weight cannot be "
            "applied to it. Give it one, for which 'none' returns each row's loss; or drop the "
            "weights."
        )
    reduction, criterion.reduction = criterion.reduction, "none"
    try:
        losses = criterion(outputs, targets)
    finally:
        criterion.reduction = reduction
    if losses.shape[:1] != weights.shape:
        raise ValueError(
            f"With reduction='none', {name} returned shape {tuple(losses.shape)} for "
            f"{len(weights)} rows. To apply weights, it must return a loss for each row."
        )
    weighted = losses.reshape(len(weights), -1) * weights[:, None]
    return weighted.sum() if reduction == "sum" else weighted.mean()


@dataclass(frozen=True, eq=False, kw_only=True)
class CustomRegression(SquaredError):
    """For a user's criterion, which is given predictions and targets in the units of y.

    Only there does a threshold, a ratio or a logarithm mean what its author meant. The network
    still has standardised outputs, and `gradient_factor` takes the units out of their gradient.
    """

    name = "custom"

    gradient_factor: float = 1.0

    def calibrated(self, criterion: nn.Module, y: Floats) -> Self:
        """With the factor that gives a row a gradient of one, as half the squared error does."""
        targets = torch.from_numpy(self.encode(y))
        rounding = np.spacing(np.abs(self.center).astype(np.float32))
        if ((self.scale > 0) & (self.scale < 100 * rounding)).any():
            raise ValueError(
                f"A criterion gets y in float32, which loses a spread of {self.scale.min():g} "
                f"around {np.abs(self.center).max():g}. Subtract that from y, or pass a named loss."
            )
        outputs = torch.zeros_like(targets, requires_grad=True)
        loss = batch_loss(criterion, self, outputs, targets, None)
        size = torch.autograd.grad(loss, outputs)[0].double().norm().item() * outputs.numel() ** 0.5
        return replace(self, gradient_factor=1 / size) if 0 < size < np.inf else self

    def encode(self, y: Floats, name: str = "y") -> NDArray[np.float32]:
        return self.columns(y, name).astype(np.float32)

    def best_constant(self, targets: NDArray[Any], weights: NDArray[Any]) -> Floats:
        return np.zeros(self.n_outputs)  # the mean of the first fit's targets

    def link(self, outputs: Tensor) -> Tensor:
        return self.in_units(outputs)

    def predict(self, outputs: Tensor) -> Tensor:
        return self.link(outputs).reshape(-1, *self.center.shape)

    def for_criterion(self, outputs: Tensor) -> Tensor:
        predictions = self.link(outputs)
        if predictions.requires_grad:
            predictions.register_hook(lambda gradient: gradient * self.gradient_factor)
        return predictions
