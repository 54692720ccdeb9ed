"""All the parameters of a stack in a few matrices, a row a member."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from ...nn import fixed_layers

_ALIGNMENT = 16  # floats in a cache line


@dataclass
class Stacked:
    """The layers at one position in every member, and their tensors with a leading member axis."""

    layers: Sequence[nn.Module]
    values: dict[str, Tensor] = field(default_factory=dict)
    gradients: dict[str, Tensor] = field(default_factory=dict)


class Slot(NamedTuple):
    """Where one parameter of every member lies."""

    block: int
    start: int
    shape: torch.Size
    transposed: bool

    def view(self, block: Tensor) -> Tensor:
        """(members, *shape), from a tensor that is laid out as the block is."""
        columns = block.flatten(1)[:, self.start : self.start + self.shape.numel()]
        if self.transposed:
            return columns.unflatten(1, self.shape[::-1]).mT
        return columns.unflatten(1, self.shape)


class StackedParameters:
    """Takes over the members' tensors: until `release`, each module shows its current values.

    The first block holds all parameters but those named `apart`, so one optimiser call updates
    every layer of every member. Each of the others has a block of (members, inputs, outputs).
    A member with fewer inputs than the others is padded with zeros, which stay zero.
    """

    def __init__(
        self,
        modules: Sequence[nn.Module],
        padded: dict[str, torch.Size],
        apart: set[str],
    ) -> None:
        self.slots: dict[str, Slot] = {}
        size, shapes = 0, []
        for name, shape in padded.items():
            # BLAS multiplies small matrices fastest with the weights as (inputs, outputs).
            transposed = name.endswith(".weight") and len(shape) == 2
            if name in apart:
                shapes.append(shape[::-1])
                self.slots[name] = Slot(len(shapes), 0, shape, transposed)
            else:
                self.slots[name] = Slot(0, size, shape, transposed)
                size += _ALIGNMENT * math.ceil(shape.numel() / _ALIGNMENT)
        self.weights = [
            torch.zeros(len(modules), *shape, dtype=torch.float32) for shape in [(size,), *shapes]
        ]
        self.gradients = [torch.zeros_like(block) for block in self.weights]

        self.positions = []
        by_position = zip(*(module.children() for module in modules), strict=True)
        for (prefix, first), layers in zip(modules[0].named_children(), by_position, strict=True):
            position = Stacked(layers)
            for name, _ in first.named_parameters():
                slot = self.slots[f"{prefix}.{name}"]
                position.values[name] = slot.view(self.weights[slot.block])
                position.gradients[name] = slot.view(self.gradients[slot.block])
            # Layers that never change stay with their member, and may differ in shape.
            is_fixed = first in fixed_layers(modules[0])
            for name, buffer in () if is_fixed else first.named_buffers():
                position.values[name] = buffer.new_empty(len(modules), *buffer.shape)
            for name, values in position.values.items():
                for layer, row in zip(layers, values, strict=True):
                    tensor = getattr(layer, name)
                    tensor.data = row[corner(tensor.shape)].copy_(tensor.data)
            self.positions.append(position)

    def averaged(self) -> list[Tensor]:
        tensors = (item for position in self.positions for item in position.values.items())
        return [*self.weights, *(x for name, x in tensors if "running_" in name)]


def padded_shapes(modules: Sequence[nn.Module]) -> dict[str, torch.Size]:
    """Each parameter's largest shape."""
    named = zip(*(module.named_parameters() for module in modules), strict=True)
    return {own[0][0]: max((x.shape for _, x in own), key=torch.Size.numel) for own in named}


def corner(shape: Sequence[int]) -> Any:
    """The index of a member's own values among its padded ones."""
    return *map(slice, shape), ...


def release(module: nn.Module, strides: dict[Tensor, tuple[int, ...]]) -> None:
    """Give a module tensors of its own again, laid out as they were."""
    for tensor in (*module.parameters(), *module.buffers()):
        own = tensor.new_empty_strided(tensor.shape, strides[tensor])
        tensor.data = own.copy_(tensor.data)
