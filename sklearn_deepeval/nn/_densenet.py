"""Densely connected networks (Huang et al., 2017)."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.utils.checkpoint import checkpoint

from ._convolutional import (
    ConvNet,
    convolution,
    halving,
    imagenet_stem,
    norm_relu,
    shrunk,
    stem,
)
from ._random import Dropout

_LANES = 8  # Batch normalisation trains five times as fast on a multiple of this many channels.


class DenseLayer(nn.Module):
    """Reads all the earlier maps of its block, and makes `growth_rate` new channels."""

    def __init__(self, n_in: int, growth_rate: int, bottleneck: bool, dropout: float) -> None:
        super().__init__()
        self.spare_lanes = -n_in % _LANES
        self.layers = nn.Sequential()
        if bottleneck:
            self.layers.extend([*norm_relu(n_in), convolution(n_in, 4 * growth_rate, 1)])
            n_in = 4 * growth_rate
        self.layers.extend([*norm_relu(n_in), convolution(n_in, growth_rate, 3)])
        self.dropout = Dropout(dropout)

    def forward(self, *maps: Tensor, recompute: bool = False) -> Tensor:
        if recompute:  # Dropout stays outside, where it is drawn once.
            new = checkpoint(self._grow, *maps, use_reentrant=False, preserve_rng_state=False)
            return self.dropout(new)
        return self.dropout(self._grow(*maps))

    def _grow(self, *maps: Tensor) -> Tensor:
        if not (self.training and self.spare_lanes):
            return self.layers(_join(maps))
        # Channels of zeros, with weights of zero, fill the lanes and change nothing.
        layers: list[Any] = list(self.layers)
        norm, relu, conv, *rest = layers
        rows, _, *sides = maps[0].shape
        zeros = maps[0].new_zeros(rows, *sides, self.spare_lanes).movedim(-1, 1)
        vectors = norm.running_mean, norm.running_var, norm.weight, norm.bias
        mean, var, weight, bias = (F.pad(vector, (0, self.spare_lanes)) for vector in vectors)
        x = _join([*maps, zeros])
        x = F.batch_norm(x, mean, var, weight, bias, True, norm.momentum, norm.eps)
        norm.running_mean.copy_(mean[: norm.num_features])
        norm.running_var.copy_(var[: norm.num_features])
        norm.num_batches_tracked += 1
        kernel = F.pad(conv.weight, (0, 0, 0, 0, 0, self.spare_lanes))
        return nn.Sequential(*rest)(F.conv2d(relu(x), kernel, padding=conv.padding))


class DenseBlock(nn.ModuleList):
    def __init__(self, layers: Sequence[DenseLayer], memory_efficient: bool = False) -> None:
        super().__init__(layers)
        self.memory_efficient = memory_efficient

    def forward(self, x: Tensor) -> Tensor:
        # To save memory only the separate maps are kept, so it grows with depth and not its square.
        recompute, maps = self.memory_efficient and self.training, [x]
        for layer in self:
            if not (recompute or (self.training and layer.spare_lanes)):
                maps = [_join(maps)]
            maps.append(layer(*maps, recompute=recompute))
        return _join(maps)


def _join(maps: Sequence[Tensor]) -> Tensor:
    return torch.cat(list(maps), 1) if len(maps) > 1 else maps[0]


class DenseNet(ConvNet):
    """Dense blocks, with a transition between each two that halves the map's sides.

    CIFAR's design has three blocks of `layers_per_block`. ImageNet's has a list of four counts.
    `dropout` acts within the layers or, in a pretrained network, before the head.
    """

    def __init__(
        self,
        input_shape: Sequence[int],
        n_outputs: int,
        augment: Sequence[str],
        largest_map: int,
        layers_per_block: int | Sequence[int],
        growth_rate: int,
        bottleneck: bool,
        compression: float,
        dropout: float,
        memory_efficient: bool,
        resized: Sequence[int] | None = None,
        pretrained: Mapping[str, float] | None = None,
    ) -> None:
        super().__init__(input_shape, augment, resized)
        width = 2 * growth_rate if bottleneck else 16
        dropout, before_head = (0.0, dropout) if pretrained else (dropout, 0.0)
        if isinstance(layers_per_block, int):
            first = stem(self.shape, largest_map, width) or convolution(self.shape[0], width, 3)
            self.append(first)
            counts, sides = [layers_per_block] * 3, shrunk(self.shape[1:], first.stride)
        else:
            counts, (start, sides) = list(layers_per_block), imagenet_stem(self.shape, width)
            self.extend(start)
        for block, count in enumerate(counts, 1):
            widths = range(width, width + count * growth_rate, growth_rate)
            layers = [DenseLayer(n_in, growth_rate, bottleneck, dropout) for n_in in widths]
            width = widths.stop
            self.extend([DenseBlock(layers, memory_efficient), *norm_relu(width)])
            if block < len(counts):
                kept = max(1, int(compression * width))
                # Averaging commutes with a 1×1 convolution, and leaves it a quarter of the work.
                self.append(nn.AvgPool2d(halving(sides), ceil_mode=True))
                self.extend([convolution(width, kept, 1), Dropout(dropout)])
                width, sides = kept, shrunk(sides, (2, 2))
        self.add_head(width, n_outputs, before_head, standardizes=bool(pretrained))
