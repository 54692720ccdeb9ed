"""Layers that suit an MLP to tables.

An encoded row holds plain values and then category codes. The methods that take `convert` serve
NumPy too: it is the function that turns the layer's tensors into arrays like x.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn

Convert = Callable[[Tensor], Any]


def _as_is(tensor: Tensor) -> Tensor:
    return tensor


class Ramps(nn.Module):
    """Puts ramps in front of the row, each rising between two quantiles of one column.

    They let the first layer bend a column anywhere (Gorishniy et al., 2022).
    """

    def __init__(self, columns: Sequence[int], n_ramps: int, reach: float) -> None:
        super().__init__()
        self.reach = reach  # either side of 0
        self.columns = torch.tensor(columns, device="cpu")
        self.slope = nn.Buffer(torch.empty(n_ramps, len(columns)))
        self.offset = nn.Buffer(torch.empty(n_ramps, len(columns)))

    def place(self, rows: Tensor) -> None:
        """Set the ramps from a sample of training rows. Between tied quantiles there is none."""
        ordered = rows[:, self.columns].sort(dim=0).values
        edges = ordered[torch.linspace(0, len(rows) - 1, len(self.slope) + 1).round().long()]
        widths = edges.diff(dim=0)
        self.slope.copy_(torch.where(widths > 1e-6, 2 * self.reach / widths, 0))
        self.offset.copy_(-self.slope * (edges[:-1] + widths / 2))

    def forward(self, x: Tensor) -> Tensor:
        ramps = torch.addcmul(self.offset, x[:, None, self.columns], self.slope)
        return torch.cat([ramps.clip(-self.reach, self.reach).flatten(1), x], 1)


class CategoryEmbedding(nn.Module):
    """Replaces each of the last columns, a code, by a learned vector. Code 0 stays at zero."""

    def __init__(self, sizes: Sequence[int], size: int) -> None:
        super().__init__()
        self.size = size
        self.starts = torch.tensor([0, *sizes[:-1]], device="cpu").cumsum(0)
        self.vectors = nn.Parameter(torch.empty(sum(sizes), self.size))

    def forward(self, x: Tensor) -> Tensor:
        return self.embed(x, self.vectors)

    def embed(self, x: Tensor, table: Tensor) -> Tensor:
        """Both tensors may have a leading axis of members."""
        plain, codes = x[..., : -len(self.starts)], x[..., -len(self.starts) :].long()
        positions = (codes + self.starts.to(x.device)).flatten(-2)[..., None]
        vectors = table.gather(-2, positions.expand(*positions.shape[:-1], self.size))
        vectors = vectors.unflatten(-2, codes.shape[-2:]) * (codes > 0)[..., None]
        return torch.cat([plain, vectors.flatten(-2)], -1)


class ColumnScale(nn.Module):
    """A learned factor on all that comes from one column, which lets the network ignore it."""

    def __init__(self, column_of_input: Sequence[int], speed: float) -> None:
        super().__init__()
        self.speed = speed  # Adam moves every parameter at one pace; this one is to move faster.
        self.column_of_input = torch.tensor(column_of_input, device="cpu")
        self.change = nn.Parameter(torch.empty(max(column_of_input) + 1))

    def forward(self, x: Tensor) -> Tensor:
        return x * self.factors()

    def factors(self, convert: Convert = _as_is) -> Any:
        return (1 + self.speed * convert(self.change))[convert(self.column_of_input)]


class LinearPath(nn.Module):
    """A fixed linear model of the plain values, which the rest of the network corrects.

    It undoes the encoder's compression, and follows each input between `low` and `high`. A long
    tail goes on in pieces that start at `knots`, each with a slope of its own, so that a few wild
    cells need not tilt the line for the rest. Those pieces come first in each tensor. With a
    `bend`, each input z counts as z / sqrt(1 + bend * z²), which levels off.
    """

    def __init__(
        self,
        n_plain: int,
        n_outputs: int,
        tail_columns: Sequence[int],
        clip: float,
        softness: float,
    ) -> None:
        super().__init__()
        self.n_plain, self.clip, self.softness = n_plain, clip, softness
        self.tail_columns = torch.tensor(tail_columns, dtype=torch.int64, device="cpu")
        n_pieces = len(tail_columns) + n_plain
        self.knots = nn.Buffer(torch.empty(len(tail_columns)))
        self.low = nn.Buffer(torch.empty(n_pieces))
        self.high = nn.Buffer(torch.empty(n_pieces))
        self.bend = nn.Buffer(torch.empty(()))
        self.weight = nn.Buffer(torch.empty(n_pieces, n_outputs))
        self.bias = nn.Buffer(torch.empty(n_outputs))
        self.ceiling = nn.Buffer(torch.empty(n_outputs))
        # The size of the corrections. It is small where the line leaves little to correct.
        self.gain = nn.Buffer(torch.empty(n_outputs))

    def draw_weights(self, generator: torch.Generator) -> None:
        self.gain.fill_(1)
        self.ceiling.fill_(torch.finfo(torch.float32).max)

    def forward(self, corrections: Tensor, inputs: Tensor) -> Tensor:
        z = self.expand(inputs[:, : self.n_plain])
        pieces = torch.cat([z[:, self.tail_columns] - self.knots, z], 1).clip(self.low, self.high)
        line = (self.bent(pieces) @ self.weight + self.bias).minimum(self.ceiling)
        return torch.addcmul(line, corrections, self.gain)

    def bent(self, z: Any, convert: Convert = _as_is) -> Any:
        return z / (1 + convert(self.bend) * z * z) ** 0.5

    def expand(self, x: Any) -> Any:
        """The values before compression, which are the same within ±clip."""
        up, down = (math.e ** ((side - self.clip).clip(min=0) / self.softness) for side in (x, -x))
        return x.clip(-self.clip, self.clip) + self.softness * (up - down)


class ClippedLinearPath(LinearPath):
    """For a model of format 1, whose encoder bent z to z / sqrt(1 + curvature * z²)."""

    def __init__(self, n_plain: int, n_outputs: int, least_room: float) -> None:
        super().__init__(n_plain, n_outputs, (), clip=0, softness=0)
        self.least_room = least_room
        self.curvature = nn.Buffer(torch.empty(()))

    def expand(self, x: Any) -> Any:
        curvature = self.curvature if isinstance(x, Tensor) else self.curvature.item()
        return x / (1 - curvature * x * x).clip(min=self.least_room) ** 0.5


def fixed_layers(module: nn.Module) -> list[Ramps | LinearPath]:
    """The layers that are set from the training rows, and then never change."""
    return [layer for layer in module.children() if isinstance(layer, Ramps | LinearPath)]
