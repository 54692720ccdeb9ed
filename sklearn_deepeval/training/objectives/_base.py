"""What the trainers, the linear start and prediction ask of an objective."""

from abc import ABC, abstractmethod
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

Floats = NDArray[np.float64]


@dataclass(frozen=True, eq=False, kw_only=True)
class Objective(ABC):
    """Learned from the training rows' targets. Its fields are plain values, saved as a dict.

    `y` is in the user's units, `targets` are what `encode` makes of it, and `outputs` are a
    network's. Tensors are (rows, outputs), or in a stack (members, rows, outputs).
    """

    name: ClassVar[str]

    @property
    @abstractmethod
    def n_outputs(self) -> int: ...

    @property
    def key(self) -> Hashable:
        """Equal in objectives that have the same `losses`, and so can share a stack."""
        return self.name

    @abstractmethod
    def encode(self, y: NDArray[Any], name: str = "y") -> NDArray[Any]: ...

    @abstractmethod
    def best_constant(self, targets: NDArray[Any], weights: NDArray[Any]) -> Floats:
        """The outputs with the lowest loss, if all rows must get the same."""

    @abstractmethod
    def losses(self, outputs: Tensor, targets: Tensor) -> Tensor:
        """The loss of each row, which is never negative."""

    @abstractmethod
    def link(self, outputs: Tensor) -> Tensor:
        """Probabilities, or values on the scale of the targets."""

    def constant_loss(self, targets: NDArray[Any], weights: NDArray[Any]) -> float:
        outputs = torch.tensor(self.best_constant(targets, weights), dtype=torch.float32)
        losses = self.losses(outputs.expand(len(targets), -1), torch.from_numpy(targets))
        return float(np.average(losses.numpy(), weights=weights))

    def predict(self, outputs: Tensor) -> Tensor:
        """Probabilities, or values in the units and the shape of y."""
        return self.link(outputs)

    def average(self, outputs: Tensor) -> Tensor:
        """From (members, rows, outputs), the outputs that give the members' mean prediction."""
        return outputs.mean(0)

    def extended(self, y: NDArray[Any], weights: Floats) -> Self:
        """For a fit that goes on: with what the earlier rows could not show learned from these."""
        return self

    def for_criterion(self, outputs: Tensor) -> Tensor:
        """What a user's criterion is given beside the targets."""
        return outputs

    def bind(self, outputs: Tensor, targets: Tensor, shares: Tensor) -> "BoundLoss":
        return BoundLoss(self, outputs, targets, shares)


class BoundLoss:
    """The loss of a stack, bound to fixed tensors whose current values each call reads.

    `shares` is (members, rows): each row's part in its member's loss. A call returns the (members,)
    losses and, in training, leaves their gradient by the outputs in `gradient`. This one asks
    autograd; a subclass may write the gradient out, which saves about a tenth of a small step.
    """

    def __init__(self, objective: Any, outputs: Tensor, targets: Tensor, shares: Tensor) -> None:
        self.objective = objective
        self.outputs, self.targets, self.shares = outputs, targets, shares
        self.gradient = torch.empty_like(outputs)

    def __call__(self, *, training: bool) -> Tensor:
        outputs = self.outputs.detach().requires_grad_(training)
        losses = self.objective.losses(outputs, self.targets)
        if training:
            self.gradient.copy_(torch.autograd.grad(losses, outputs, self.shares)[0])
        return torch.linalg.vecdot(losses.detach(), self.shares)
