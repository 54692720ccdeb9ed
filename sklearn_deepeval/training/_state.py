"""What outlives a fit beside its weights, so that a later one can go on from it."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.optim import Optimizer

Moments = dict[str, dict[str, Any]]


@dataclass(frozen=True)
class State:
    """Plain values and arrays, keyed by the names of the module's tensors. Nothing changes them."""

    step: int = 0
    optimizer: str = ""  # whose moments these are
    moments: Moments = field(default_factory=dict)
    # Where the module holds an average: how far the latest weights are from it.
    lead: dict[str, NDArray[Any]] = field(default_factory=dict)
    frozen: list[str] = field(default_factory=list)

    def renamed(self, names: Mapping[str, str]) -> "State":
        """For a module whose tensors have other names. What has no new name is dropped."""
        return replace(
            self,
            moments={names[name]: x for name, x in self.moments.items() if name in names},
            lead={names[name]: x for name, x in self.lead.items() if name in names},
            frozen=[names[name] for name in self.frozen if name in names],
        )

    def moments_for(self, optimizer: str) -> Moments:
        return self.moments if optimizer == self.optimizer else {}


@dataclass(frozen=True)
class Trained:
    module: nn.Module
    history: list[dict[str, Any]]  # a row an epoch
    best_epoch: int
    state: State


def export_moments(optimizer: Optimizer, parameters: Iterable[tuple[str, Tensor]]) -> Moments:
    return {
        name: convert_leaves(
            optimizer.state[weight], Tensor, lambda x: x.to("cpu", copy=True).numpy(force=True)
        )
        for name, weight in parameters
        if weight in optimizer.state
    }


def import_moments(
    optimizer: Optimizer, parameters: Iterable[tuple[str, Tensor]], moments: Moments
) -> None:
    for name, weight in parameters:

        def to_tensor(array: NDArray[Any], weight: Tensor = weight) -> Tensor:
            tensor = torch.tensor(array, device=weight.device)
            # Fused optimisers need a moment laid out in memory as its weight is.
            return torch.empty_like(weight).copy_(tensor) if array.shape == weight.shape else tensor

        if name in moments:
            optimizer.state[weight] = convert_leaves(moments[name], np.ndarray, to_tensor)


def frozen_names(module: nn.Module) -> list[str]:
    return [name for name, weight in module.named_parameters() if not weight.requires_grad]


def freeze(module: nn.Module, names: list[str]) -> None:
    """Freeze these weights, and no others."""
    for name, weight in module.named_parameters():
        weight.requires_grad_(name not in names)


def convert_leaves(value: Any, kind: type, function: Callable[[Any], Any]) -> Any:
    """Apply `function` to each instance of `kind` within nested dicts and lists."""
    if isinstance(value, dict):
        return {key: convert_leaves(item, kind, function) for key, item in value.items()}
    if isinstance(value, list):
        return [convert_leaves(item, kind, function) for item in value]
    return function(value) if isinstance(value, kind) else value
