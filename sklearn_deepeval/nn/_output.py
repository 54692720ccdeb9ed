"""The last layers of a network."""

import torch
from torch import Tensor, nn

from ._random import Dropout


class Output(nn.Linear):
    """A linear layer that stays in float32, since bfloat16 would round values to three digits."""

    def forward(self, x: Tensor) -> Tensor:
        if not torch.is_autocast_enabled(x.device.type):
            return super().forward(x)
        with torch.autocast(x.device.type, enabled=False):
            return super().forward(x.float())


class Standardize(nn.Module):
    """Centres and scales pretrained features, by values that are set before training."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.centre, self.factor = nn.Buffer(torch.empty(width)), nn.Buffer(torch.empty(width))

    def draw_weights(self, generator: torch.Generator) -> None:
        self.factor.fill_(1)

    def forward(self, x: Tensor) -> Tensor:
        return (x - self.centre) * self.factor


class Head(nn.Sequential):
    """Dropout and a linear layer, to be trained on features by itself. It starts at zero."""

    def __init__(self, n_inputs: int, n_outputs: int, dropout: float) -> None:
        super().__init__(Dropout(dropout), nn.Linear(n_inputs, n_outputs))

    def draw_weights(self, generator: torch.Generator) -> None:
        for parameter in self.parameters():
            parameter.zero_()
