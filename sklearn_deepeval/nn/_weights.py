"""Making a network in two steps: an outline that takes no memory, and then seeded weights."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import nn
from torch.overrides import TorchFunctionMode


class _SkipInitialisers(TorchFunctionMode):
    """On meta tensors they do nothing, and take three times as long as the rest of a layer."""

    def __torch_function__(
        self, func: Any, types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        if getattr(func, "__module__", None) == nn.init.__name__ and kwargs:
            return kwargs["tensor"]
        return func(*args, **kwargs or {})


def outline(architecture: Callable[..., nn.Module], blueprint: Mapping[str, Any]) -> nn.Module:
    """The network with shapes and no values. It draws nothing from torch's global generator."""
    with torch.device("meta"), _SkipInitialisers():
        return architecture(**blueprint)


@torch.no_grad()
def initialize(network: nn.Module, seed: int) -> nn.Module:
    """Give an outline its first weights, as torch's layers would but from a private generator.

    A module with rules of its own has a method `draw_weights(generator)`, which is called after
    its children have theirs.
    """
    generator = torch.Generator().manual_seed(seed)

    def fill(layer: nn.Module) -> None:
        for name, parameter in list(layer.named_parameters(recurse=False)):
            setattr(layer, name, nn.Parameter(_zeros_like(parameter)))
        for name, buffer in list(layer.named_buffers(recurse=False)):
            setattr(layer, name, _zeros_like(buffer))
        if isinstance(layer, nn.Linear | nn.Conv2d | nn.RNNBase):
            fan_in = layer.hidden_size if isinstance(layer, nn.RNNBase) else layer.weight[0].numel()
            bound = 1 / math.sqrt(fan_in)
            for parameter in layer.parameters():
                parameter.uniform_(-bound, bound, generator=generator)
        elif isinstance(layer, nn.BatchNorm1d | nn.BatchNorm2d):
            layer.reset_parameters()
        if draw_weights := getattr(layer, "draw_weights", None):
            draw_weights(generator)

    return network.apply(fill)


def _zeros_like(shaped: torch.Tensor) -> torch.Tensor:
    # torch.zeros_like would import half a second of machinery for meta tensors.
    dtype = torch.float32 if shaped.is_floating_point() else shaped.dtype
    return torch.empty_strided(shaped.shape, shaped.stride(), dtype=dtype, device="cpu").zero_()
