"""What the networks for images share: their stem, their head and their layout in memory."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from ._augment import Augment, Resize
from ._output import Output, Standardize
from ._random import Dropout

Pair = tuple[int, int]


class ConvNet(nn.Sequential):
    """(rows, channels, height, width) -> (rows, outputs)."""

    def __init__(
        self, input_shape: Sequence[int], augment: Sequence[str], resized: Sequence[int] | None
    ) -> None:
        """`shape` is what the first convolution gets: the input's, unless that is `resized`."""
        super().__init__(*[Augment(augment)] if augment else [])
        self.shape = list(resized or input_shape)
        if self.shape != list(input_shape):
            self.append(Resize(self.shape))

    def add_head(self, width: int, n_outputs: int, dropout: float, *, standardizes: bool) -> None:
        self.extend([GlobalAverage(), *[Standardize(width)] * standardizes])
        self.extend([*[Dropout(dropout)] * (dropout > 0), Output(width, n_outputs)])

    def split(self) -> tuple[nn.Sequential, nn.Sequential]:
        """The layers up to the average over positions, without any augmentation; and the rest."""
        end = 1 + next(i for i, layer in enumerate(self) if isinstance(layer, GlobalAverage))
        body = [layer for layer in list(self)[:end] if not isinstance(layer, Augment)]
        return nn.Sequential(*body), nn.Sequential(*list(self)[end:])

    def __getitem__(self, index: int | slice) -> nn.Module:  # type: ignore[override]
        # nn.Sequential would make a slice by calling the subclass, which takes other arguments.
        return nn.Sequential(*self)[index]

    def draw_weights(self, generator: torch.Generator) -> None:
        for layer in self.modules():
            if isinstance(layer, nn.Conv2d):  # Kernels are fastest with channels last.
                layer.weight.data = layer.weight.data.to(memory_format=torch.channels_last)


def stem(
    input_shape: Sequence[int], largest_map: int, width: int, size: int = 3, *, bias: bool = False
) -> nn.Conv2d | None:
    """A convolution that strides over a large image to shrink it to `largest_map`, or None."""
    channels, *sides = input_shape
    down, across = (math.ceil(side / largest_map) for side in sides)
    if down == across == 1:
        return None
    reach = max(size // 2, down - 1), max(size // 2, across - 1)  # No pixel is stepped over.
    kernel = 2 * reach[0] + 1, 2 * reach[1] + 1
    return nn.Conv2d(channels, width, kernel, (down, across), reach, bias=bias)


def imagenet_stem(shape: Sequence[int], width: int) -> tuple[list[nn.Module], list[int]]:
    """A 7×7 convolution and a pooling that each halve the sides; and the sides after them."""
    first, sides = convolution(shape[0], width, 7, halving(shape[1:])), shrunk(shape[1:], (2, 2))
    return [first, *norm_relu(width), nn.MaxPool2d(3, 2, 1)], shrunk(sides, (2, 2))


def convolution(n_in: int, n_out: int, size: int, stride: Pair = (1, 1)) -> nn.Conv2d:
    """Padded, and without the bias that batch normalisation would cancel."""
    return nn.Conv2d(n_in, n_out, size, stride, padding=size // 2, bias=False)


def norm_relu(channels: int) -> tuple[nn.Module, nn.Module]:
    return nn.BatchNorm2d(channels), nn.ReLU(inplace=True)


def halving(sides: Sequence[int]) -> Pair:
    """A stride of two, along each side that has two pixels.

    Striding over a single pixel would mean the same, but oneDNN gets its gradient wrong.
    """
    return min(2, sides[0]), min(2, sides[1])


def shrunk(sides: Sequence[int], stride: Sequence[int]) -> list[int]:
    return [math.ceil(side / step) for side, step in zip(sides, stride, strict=True)]


class GlobalAverage(nn.Module):
    """(rows, channels, height, width) -> (rows, channels)."""

    def forward(self, x: Tensor) -> Tensor:
        # Through a view with channels last, the gradient comes back in that layout too.
        return x.movedim(1, -1).mean((1, 2), dtype=torch.promote_types(x.dtype, torch.float32))
