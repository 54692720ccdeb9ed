"""The objectives of classifiers: one class for each row, or any number of labels."""

import math
from abc import abstractmethod
from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from scipy.special import logit
from torch import Tensor
from torch.nn import functional as F

from ._base import BoundLoss, Floats, Objective


@dataclass(frozen=True, eq=False, kw_only=True)
class Classification(Objective):
    """Outputs are logits, one for each of the `classes`."""

    classes: NDArray[Any]
    label_smoothing: float = 0.0

    @property
    def n_outputs(self) -> int:
        return len(self.classes)

    @property
    def key(self) -> Hashable:
        return self.name, self.label_smoothing

    @abstractmethod
    def log_probabilities(self, outputs: Tensor) -> Tensor: ...

    @abstractmethod
    def decide(self, outputs: NDArray[Any]) -> NDArray[np.int64]:
        """The most probable targets."""

    @abstractmethod
    def labels(self, targets: NDArray[np.int64]) -> NDArray[Any]:
        """The reverse of `encode`."""

    def hits(self, outputs: Any, targets: Any) -> Any:
        """Whether each row is wholly right. Both arguments are arrays, or both tensors."""
        return (self.decide(outputs) == targets).reshape(*outputs.shape[:-1], -1).all(axis=-1)


class CrossEntropy(Classification):
    """Targets are class numbers, of shape (rows,)."""

    name = "cross_entropy"

    def encode(self, y: NDArray[Any], name: str = "y") -> NDArray[np.int64]:
        if y.ndim > 1:
            raise ValueError(
                f"{name} has {y.shape[1]} columns, but the network was fitted on one label a row. "
                "Pass one label a row, or fit afresh."
            )
        codes = pd.Index(self.classes).get_indexer(y)
        if (codes < 0).any():
            raise ValueError(
                f"{name} has the label {y[codes < 0].tolist()[0]!r}, which is not among the "
                f"classes {self.classes[:10].tolist()}. Fit afresh on rows that hold every class."
            )
        return codes.astype(np.int64)

    def best_constant(self, targets: NDArray[Any], weights: NDArray[Any]) -> Floats:
        shares = np.bincount(targets, weights, self.n_outputs) / weights.sum(dtype=np.float64)
        return np.log(shares + 0.5 / len(targets))  # Half a row keeps an absent class finite.

    def losses(self, outputs: Tensor, targets: Tensor) -> Tensor:
        options: dict[str, Any] = {"reduction": "none", "label_smoothing": self.label_smoothing}
        return F.cross_entropy(outputs.movedim(-1, 1), targets, **options)

    def link(self, outputs: Tensor) -> Tensor:
        return outputs.softmax(-1)

    def log_probabilities(self, outputs: Tensor) -> Tensor:
        return outputs.log_softmax(-1)

    def decide(self, outputs: NDArray[Any]) -> NDArray[np.int64]:
        return outputs.argmax(axis=-1)

    def labels(self, targets: NDArray[np.int64]) -> NDArray[Any]:
        return self.classes[targets]

    def average(self, outputs: Tensor) -> Tensor:
        return outputs.log_softmax(-1).logsumexp(0) - math.log(len(outputs))

    def bind(self, outputs: Tensor, targets: Tensor, shares: Tensor) -> BoundLoss:
        kind = BoundLoss if self.label_smoothing else _BoundCrossEntropy
        return kind(self, outputs, targets, shares)


class _BoundCrossEntropy(BoundLoss):
    def __init__(self, objective: Any, outputs: Tensor, targets: Tensor, shares: Tensor) -> None:
        super().__init__(objective, outputs, targets[:, :, None], shares[:, :, None])
        self._axis, self._gradient = 2, self.gradient
        if outputs.shape[2] < 32:
            # With rows last, the softmax is vectorised across them, and ten times faster.
            self.outputs, self.targets = self.outputs.mT, self.targets.mT
            self.shares, self._axis = self.shares.mT, 1
            self._gradient = outputs.new_empty(self.outputs.shape)
            self.gradient = self._gradient.mT
        self._picked = outputs.new_empty(self.targets.shape)
        self._minus_ones = torch.full_like(self._picked, -1)
        self._row, self._column = self._picked.view(len(shares), 1, -1), shares[:, :, None]
        self._zero = shares.new_zeros(())

    def __call__(self, *, training: bool) -> Tensor:
        log_p = torch.log_softmax(self.outputs, self._axis, out=self._gradient)
        torch.gather(log_p, self._axis, self.targets, out=self._picked)
        if training:
            log_p.exp_().scatter_add_(self._axis, self.targets, self._minus_ones).mul_(self.shares)
        return torch.baddbmm(self._zero, self._row, self._column, alpha=-1).view(-1)


@dataclass(frozen=True, eq=False, kw_only=True)
class Multilabel(Classification):
    """Targets are zeros and ones, of shape (rows, labels). The loss is the mean over labels."""

    name = "multilabel"

    is_one_hot: bool = False  # Every training row had one label, so every prediction gets one.

    @property
    def key(self) -> Hashable:
        return super().key, self.is_one_hot

    def extended(self, y: NDArray[Any], weights: Floats) -> Self:
        self.encode(y)  # It checks the shape.
        return replace(self, is_one_hot=self.is_one_hot and bool((y.sum(axis=1) == 1).all()))

    def encode(self, y: NDArray[Any], name: str = "y") -> NDArray[np.float32]:
        if y.shape[1:] != (self.n_outputs,):
            raise ValueError(
                f"{name} has shape {y.shape}, but the network has {self.n_outputs} labels. Pass a "
                "column of 0 and 1 for each, or fit afresh."
            )
        return y.astype(np.float32)

    def best_constant(self, targets: NDArray[Any], weights: NDArray[Any]) -> Floats:
        shares = np.average(targets, axis=0, weights=weights.astype(np.float64))
        return logit((shares * len(targets) + 0.5) / (len(targets) + 1))

    def losses(self, outputs: Tensor, targets: Tensor) -> Tensor:
        if self.label_smoothing:
            targets = targets * (1 - self.label_smoothing) + self.label_smoothing / 2
        return F.binary_cross_entropy_with_logits(outputs, targets, reduction="none").mean(-1)

    def link(self, outputs: Tensor) -> Tensor:
        return outputs.sigmoid()

    def log_probabilities(self, outputs: Tensor) -> Tensor:
        return F.logsigmoid(outputs)

    def decide(self, outputs: NDArray[Any]) -> NDArray[np.int64]:
        if not self.is_one_hot:
            return 1 * (outputs > 0)
        xp: Any = torch if isinstance(outputs, Tensor) else np
        is_largest = outputs == xp.amax(outputs, axis=-1, keepdims=True)
        return 1 * (is_largest & (is_largest.cumsum(-1) == 1))

    def labels(self, targets: NDArray[np.int64]) -> NDArray[Any]:
        return targets

    def average(self, outputs: Tensor) -> Tensor:
        return F.logsigmoid(outputs).logsumexp(0) - F.logsigmoid(-outputs).logsumexp(0)
