"""Stages of convolutions and max pooling, with batch normalisation (Ioffe and Szegedy, 2015)."""

import math
from collections.abc import Sequence

import torch
from torch import nn

from ._activations import ACTIVATIONS
from ._convolutional import ConvNet, halving, shrunk, stem
from ._output import Output
from ._random import Dropout


class CNN(ConvNet):
    def __init__(
        self,
        input_shape: Sequence[int],
        n_outputs: int,
        augment: Sequence[str],
        largest_map: int,
        channels: Sequence[int],
        convs_per_stage: int,
        kernel_size: int,
        padding: str | int,
        activation: str,
        hidden_layer_sizes: Sequence[int],
        batch_norm: bool,
        dropout: float,
        resized: Sequence[int] | None = None,
    ) -> None:
        super().__init__(input_shape, augment, resized)
        bias = not batch_norm  # Batch normalisation would cancel a bias, and brings its own.

        def activate(layer: nn.Module, norm: nn.Module) -> None:
            function = nn.ReLU(inplace=True) if activation == "relu" else ACTIVATIONS[activation]()
            self.extend([layer, norm, function] if batch_norm else [layer, function])

        width, *sides = self.shape
        strided = stem(self.shape, largest_map, channels[0], kernel_size, bias=bias)
        for stage, size in enumerate(channels, 1):
            for _ in range(convs_per_stage):
                layer = strided or nn.Conv2d(width, size, kernel_size, padding=padding, bias=bias)
                activate(layer, nn.BatchNorm2d(size))
                width, sides, strided = size, _sides_after(layer, sides, stage), None
            if max(sides) > 1:
                self.append(nn.MaxPool2d(halving(sides), ceil_mode=True))
                sides = shrunk(sides, (2, 2))

        width *= math.prod(sides)
        self.append(nn.Flatten())
        for size in hidden_layer_sizes:
            self.extend([Dropout(dropout)] if dropout else [])
            activate(nn.Linear(width, size, bias=bias), nn.BatchNorm1d(size))
            width = size
        self.extend([Dropout(dropout)] if dropout else [])
        self.append(Output(width, n_outputs))
        self.normalized = batch_norm

    def draw_weights(self, generator: torch.Generator) -> None:
        super().draw_weights(generator)
        if not self.normalized:  # He's variance keeps the signal from fading with depth.
            for layer in self:
                if isinstance(layer, nn.Conv2d | nn.Linear) and not isinstance(layer, Output):
                    layer.weight.mul_(math.sqrt(6))


def _sides_after(layer: nn.Conv2d, sides: list[int], stage: int) -> list[int]:
    if layer.padding == "same":
        return sides
    padding = (0, 0) if isinstance(layer.padding, str) else layer.padding
    after = [
        (side + 2 * pad - kernel) // stride + 1
        for side, pad, kernel, stride in zip(
            sides, padding, layer.kernel_size, layer.stride, strict=True
        )
    ]
    if min(after) < 1:
        raise ValueError(
            f"In stage {stage} the image is down to {sides[0]}×{sides[1]}, too small for "
            f"kernel_size={layer.kernel_size[0]} with padding={padding[0]}. Pass padding='same', "
            "a smaller kernel_size, or fewer channels (one entry is one stage)."
        )
    return after
