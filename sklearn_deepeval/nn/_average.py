"""Several networks as one."""

from collections.abc import Callable, Iterable

import torch
from torch import Tensor, nn


class Average(nn.ModuleList):
    """`combine` takes the members' outputs, as (members, rows, outputs), to (rows, outputs)."""

    def __init__(self, members: Iterable[nn.Module], combine: Callable[[Tensor], Tensor]) -> None:
        super().__init__(members)
        self.combine = combine

    def forward(self, x: Tensor) -> Tensor:
        return self.combine(torch.stack([member(x) for member in self]))

    def __getitem__(self, index: int | slice) -> nn.Module:  # type: ignore[override]
        members = list(self)[index]
        return Average(members, self.combine) if isinstance(members, list) else members
