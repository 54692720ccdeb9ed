"""The multi-layer perceptron with dropout (Srivastava et al., 2014)."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from ._activations import ACTIVATIONS
from ._random import Dropout
from ._table_layers import CategoryEmbedding, ClippedLinearPath, ColumnScale, LinearPath, Ramps

WIDE_INPUTS = 4096


class MLP(nn.Sequential):
    """(rows, n_inputs) -> (rows, n_outputs). Without the keyword arguments, the textbook one."""

    def __init__(
        self,
        n_inputs: int,
        n_outputs: int,
        hidden_layer_sizes: Sequence[int],
        dropout: Sequence[float],
        activation: str,
        batch_norm: bool | str,
        *,
        embedded_sizes: Sequence[int] = (),
        ramped_columns: Sequence[int] = (),
        n_ramps: int = 0,
        column_scale: bool = False,
        linear_path: bool = False,
        tail_columns: Sequence[int] = (),
        clip: float = 0.0,
        softness: float = 0.0,
        embedding_size: int = 0,
        ramp_reach: float = 0.0,
        scale_speed: float = 0.0,
        least_room: float = 0.0,
        input_norm_eps: float = 1e-5,
    ) -> None:
        super().__init__()
        n_plain = n_inputs - len(embedded_sizes)
        sources = [  # The encoded column behind each input of the first linear layer.
            *list(ramped_columns) * n_ramps,
            *range(n_plain),
            *sorted([*range(n_plain, n_inputs)] * embedding_size),
        ]
        if ramped_columns:
            self.append(Ramps(ramped_columns, n_ramps, ramp_reach))
        if embedded_sizes:
            self.append(CategoryEmbedding(embedded_sizes, embedding_size))
        if column_scale:
            self.append(ColumnScale(sources, scale_speed))

        width, eps = len(sources), input_norm_eps
        for size, rate in zip(hidden_layer_sizes, dropout, strict=True):
            if batch_norm == "input":
                self.append(nn.BatchNorm1d(width, eps))
            self.append(nn.Linear(width, size, bias=batch_norm is not True))
            if batch_norm is True:
                self.append(nn.BatchNorm1d(size))  # It would cancel a bias, and brings its own.
            self.extend([ACTIVATIONS[activation](), Dropout(rate)])
            width, eps = size, 1e-5
        if batch_norm == "input":
            self.append(nn.BatchNorm1d(width, eps))
        self.append(nn.Linear(width, n_outputs))
        if len(sources) >= WIDE_INPUTS:  # For sparse rows, each input's weights must be adjacent.
            first = next(layer for layer in self if isinstance(layer, nn.Linear))
            first.weight = nn.Parameter(first.weight.new_empty(first.weight.shape[::-1]).T)
        if linear_path and softness:
            self.append(LinearPath(n_plain, n_outputs, tail_columns, clip, softness))
        elif linear_path:
            self.append(ClippedLinearPath(n_plain, n_outputs, least_room))

    def draw_weights(self, generator: torch.Generator) -> None:
        if isinstance(self[-1], LinearPath):  # Training starts from the linear model.
            for parameter in self[-2].parameters():
                parameter.zero_()

    def forward(self, input: Tensor) -> Tensor:
        x = input
        for layer in self:
            x = layer(x, input) if isinstance(layer, LinearPath) else layer(x)
        return x

    def __getitem__(self, index: int | slice) -> nn.Module:  # type: ignore[override]
        layers = list(self)[index]
        return nn.Sequential(*layers) if isinstance(layers, list) else layers
