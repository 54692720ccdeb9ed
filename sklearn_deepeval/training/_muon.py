"""Muon's update of weight matrices: one at a time, or on a GPU all in a few kernels."""

import math
from collections import defaultdict
from typing import Any

import torch
from torch import Tensor
from torch.optim.sgd import sgd

_NEWTON_SCHULZ = 3.4445, -4.7750, 2.0315
_ADAMW_STEP_SIZE = 0.2  # the root mean square of its updates, in learning rates
_FREE_PADDING = 128, 2048  # Up to this shape, a GPU's time for a matrix is mostly launch overhead.


def update_muon(
    group: dict[str, Any], weights: list[Tensor], gradients: list[Any], state: dict[str, Any]
) -> None:
    axes = group["member_axes"]
    for weight, gradient, average in zip(weights, gradients, state["momentum_buffer"], strict=True):
        direction = _apply_momentum(group, gradient, average)
        # A kernel counts as (outputs, the rest).
        matrices = direction.reshape(math.prod(weight.shape[:axes]), weight.shape[axes], -1)
        size = _ADAMW_STEP_SIZE * math.sqrt(max(matrices.shape[1:]))
        step = _orthogonalize_matrices(matrices, group["ns_steps"]).reshape(weight.shape)
        weight.mul_(1 - group["lr"] * group["weight_decay"]).sub_(step, alpha=group["lr"] * size)


class BatchedMuon:
    """The same update, with matrices of similar shape padded with zeros into one batch.

    Padding does not change the result of Newton-Schulz iteration. Each weight's entry in `states`
    becomes a view of one flat momentum tensor.
    """

    def __init__(self, weights: list[Tensor], states: list[dict[str, Tensor]]) -> None:
        self._weights = weights
        self._zero = weights[0].new_zeros(1)  # Padding reads this last entry of a flat tensor.
        self._momentum = self._concatenate_tensors([state["momentum_buffer"] for state in states])
        self.momentum_views = self._split_by_weight(self._momentum)
        for state, view in zip(states, self.momentum_views, strict=True):
            state["momentum_buffer"] = view

        buckets = defaultdict(list)  # each entry's index in a flat tensor, as wide matrices
        flat_indices = torch.arange(len(self._momentum), device=self._zero.device)
        for view in self._split_by_weight(flat_indices):
            matrix = view.reshape(len(view), -1)
            matrix = matrix.T if matrix.shape[0] > matrix.shape[1] else matrix
            sides = map(max, matrix.shape, _FREE_PADDING)
            buckets[tuple((side - 1).bit_length() for side in sides)].append(matrix)
        self._batches = []
        for matrices in buckets.values():
            shape = map(max, zip(*(matrix.shape for matrix in matrices), strict=True))
            indices = flat_indices.new_full((len(matrices), *shape), len(flat_indices) - 1)
            for padded, matrix in zip(indices, matrices, strict=True):
                padded[: matrix.shape[0], : matrix.shape[1]] = matrix
            sizes = [[[_ADAMW_STEP_SIZE * math.sqrt(matrix.shape[1])]] for matrix in matrices]
            self._batches.append((indices, self._zero.new_tensor(sizes)))

    def update_weights(self, group: dict[str, Any], dtype: torch.dtype) -> None:
        """`dtype` is that of the matrix products, and `group["lr"]` may be a device tensor."""
        gradient = self._concatenate_tensors([weight.grad for weight in self._weights])
        direction = _apply_momentum(group, gradient, self._momentum)
        steps = gradient  # Its memory is free to reuse.
        for indices, sizes in self._batches:
            orthogonal = _orthogonalize_matrices(direction.take(indices), group["ns_steps"], dtype)
            steps.put_(indices, orthogonal * sizes)
        # Without momentum, SGD computes weight -= lr * (step + weight_decay * weight).
        options = {"lr": group["lr"], "weight_decay": group["weight_decay"], "momentum": 0}
        options |= {"dampening": 0, "nesterov": False, "maximize": False, "fused": True}
        sgd(self._weights, self._split_by_weight(steps), [], **options)

    def _concatenate_tensors(self, tensors: list[Any]) -> Tensor:
        """Join tensors that have the weights' strides, each in the order of its memory."""
        return torch.cat([*(x.as_strided([x.numel()], [1]) for x in tensors), self._zero])

    def _split_by_weight(self, flat: Tensor) -> list[Tensor]:
        parts = flat[:-1].split([weight.numel() for weight in self._weights])
        pairs = zip(parts, self._weights, strict=True)
        return [part.as_strided(weight.shape, weight.stride()) for part, weight in pairs]


def _apply_momentum(group: dict[str, Any], gradient: Tensor, average: Tensor) -> Tensor:
    """Update the running `average` in place, and return the direction of the step."""
    average.lerp_(gradient, 1 - group["momentum"])
    return gradient.lerp(average, group["momentum"]) if group["nesterov"] else average


def _orthogonalize_matrices(
    matrices: Tensor, step_count: int, dtype: torch.dtype | None = None
) -> Tensor:
    """Bring each matrix's singular values near one, by Newton-Schulz iteration."""
    if matrices.shape[1] > matrices.shape[2]:
        return _orthogonalize_matrices(matrices.mT, step_count, dtype).mT
    x = (matrices / matrices.norm(dim=(1, 2), keepdim=True).clamp(min=1e-7)).to(dtype=dtype)
    a, b, c = _NEWTON_SCHULZ
    for _ in range(step_count):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x
