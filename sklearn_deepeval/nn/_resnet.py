"""Residual networks (He et al., 2016), with stochastic depth (Huang et al., 2016)."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn

from ._convolutional import (
    ConvNet,
    Pair,
    convolution,
    halving,
    imagenet_stem,
    norm_relu,
    shrunk,
    stem,
)
from ._random import RandomLayer


def _projection(n_in: int, n_out: int, stride: Pair) -> tuple[nn.Module, nn.Module]:
    """A strided 1×1 convolution, in two steps: as one, oneDNN crashes on a few channels."""
    return nn.AvgPool2d(1, stride), convolution(n_in, n_out, 1)


class Block(RandomLayer):
    """A branch, added to a shortcut if there is one. A training step may skip the branch."""

    branch: nn.Sequential
    shortcut: nn.Module | None

    def __init__(self, survival: float) -> None:
        super().__init__()
        self.survival = survival

    def add_branch(self, x: Tensor, identity: Tensor) -> Tensor:
        if not self.training or self.survival == 1:
            return self.branch(x).add_(identity)
        if x.is_cuda:  # A CUDA graph cannot skip the branch, so it is multiplied by zero.
            is_kept = self.uniform((1,), x.device) < self.survival
            factor = (is_kept / self.survival).to(identity.dtype)
            return identity + self.branch(x) * factor
        if self.uniform((1,), torch.device("cpu")).item() >= self.survival:
            return identity.clone()
        return identity.add(self.branch(x), alpha=1 / self.survival)


class BasicBlock(Block):
    n_layers = 2
    expansion = 1

    def __init__(
        self, n_in: int, width: int, stride: Pair, survival: float, residual: bool
    ) -> None:
        super().__init__(survival)
        n_out = self.expansion * width
        self.branch = nn.Sequential(*self.convolutions(n_in, width, stride), nn.BatchNorm2d(n_out))
        self.shortcut = nn.Identity() if residual else None
        if residual and n_in != n_out:
            self.shortcut = nn.Sequential(*_projection(n_in, n_out, stride), nn.BatchNorm2d(n_out))

    @staticmethod
    def convolutions(n_in: int, width: int, stride: Pair) -> list[nn.Module]:
        return [
            convolution(n_in, width, 3, stride),
            *norm_relu(width),
            convolution(width, width, 3),
        ]

    def forward(self, x: Tensor) -> Tensor:
        if self.shortcut is None:
            return self.branch(x).relu_()
        return self.add_branch(x, self.shortcut(x)).relu_()


class ImageNetBottleneck(BasicBlock):
    n_layers = 3
    expansion = 4

    @staticmethod
    def convolutions(n_in: int, width: int, stride: Pair) -> list[nn.Module]:
        return [
            convolution(n_in, width, 1),
            *norm_relu(width),
            convolution(width, width, 3, stride),
            *norm_relu(width),
            convolution(width, 4 * width, 1),
        ]


class Bottleneck(Block):
    """With normalisation and activation before each convolution, so the shortcut is left clean."""

    n_layers = 3
    expansion = 4

    def __init__(
        self, n_in: int, width: int, stride: Pair, survival: float, residual: bool
    ) -> None:
        super().__init__(survival)
        n_out = self.expansion * width
        self.activate = nn.Sequential(*norm_relu(n_in))
        self.branch = nn.Sequential(*ImageNetBottleneck.convolutions(n_in, width, stride))
        self.shortcut = nn.Identity() if residual else None
        if residual and n_in != n_out:
            self.shortcut = nn.Sequential(*_projection(n_in, n_out, stride))

    def forward(self, x: Tensor) -> Tensor:
        active = self.activate(x)
        if self.shortcut is None:
            return self.branch(active)
        projects = isinstance(self.shortcut, nn.Sequential)
        return self.add_branch(active, self.shortcut(active) if projects else x)


BLOCKS: dict[str, type[BasicBlock] | type[Bottleneck]] = {
    "basic": BasicBlock,
    "bottleneck": Bottleneck,
}


class ResNet(ConvNet):
    """Each stage is twice as wide as the last, on a map of half the side.

    CIFAR's design has three stages of `blocks_per_stage`. ImageNet's has a list of four counts.
    """

    def __init__(
        self,
        input_shape: Sequence[int],
        n_outputs: int,
        augment: Sequence[str],
        largest_map: int,
        blocks_per_stage: int | Sequence[int],
        width: int,
        block: str,
        stochastic_depth: float,
        residual: bool,
        dropout: float = 0.0,
        resized: Sequence[int] | None = None,
        pretrained: Mapping[str, float] | None = None,
    ) -> None:
        super().__init__(input_shape, augment, resized)
        kind, n_in = BLOCKS[block], width
        if isinstance(blocks_per_stage, int):
            first = stem(self.shape, largest_map, width) or convolution(self.shape[0], width, 3)
            self.extend([first, *norm_relu(width)] if kind is BasicBlock else [first])
            counts, sides = [blocks_per_stage] * 3, shrunk(self.shape[1:], first.stride)
        else:
            layers, sides = imagenet_stem(self.shape, width)
            self.extend(layers)
            counts, kind = (
                list(blocks_per_stage),
                kind if kind is BasicBlock else ImageNetBottleneck,
            )
        places = [(stage, i) for stage, count in enumerate(counts) for i in range(count)]
        for position, (stage, in_stage) in enumerate(places, 1):
            stride = halving(sides) if stage > 0 and in_stage == 0 else (1, 1)
            survival = 1 - stochastic_depth * position / len(places)
            self.append(kind(n_in, width * 2**stage, stride, survival, residual))
            n_in, sides = kind.expansion * width * 2**stage, shrunk(sides, stride)
        if kind is Bottleneck:
            self.extend(norm_relu(n_in))
        self.add_head(n_in, n_outputs, dropout, standardizes=bool(pretrained))
