"""A running average of the weights, which is validated and kept in their place.

A network that stops early, or learns from a stream, never sees the small steps that end a schedule.
Averaging removes the noise of large steps instead, and makes the validation curve smooth.
"""

import torch
from torch import Tensor, nn
from torch.optim.swa_utils import get_ema_multi_avg_fn

_EVERY = 4  # steps
RECENCY = 10  # The average spans about the latest tenth of the steps.


class WeightAverage:
    """`live` are the tensors that the network reads. They start out showing the average."""

    def __init__(self, live: list[Tensor], step: int) -> None:
        self.live = [tensor.detach() for tensor in live]
        self.average = [tensor.clone() for tensor in self.live]
        self.latest: list[Tensor] = []  # The weights in training, while the average is shown.
        self.step = step  # those that have been averaged

    def update(self, step: int, *, ends_epoch: bool) -> None:
        """After that many steps in all."""
        if self.live and ((step - 1) % _EVERY == 0 or ends_epoch):
            elapsed, self.step = step - self.step, step
            decay = max(0.0, 1 - RECENCY * elapsed / step)
            get_ema_multi_avg_fn(decay)(self.average, self.live, None)

    def show(self) -> None:
        """Put the average in the live tensors."""
        if not self.latest:
            self.latest = [tensor.clone() for tensor in self.live]
            for live, average in zip(self.live, self.average, strict=True):
                live.copy_(average)

    def hide(self, *, keep_edits: bool = False) -> None:
        """Put the latest weights back, except for any that were edited while it was shown."""
        for live, average, latest in zip(self.live, self.average, self.latest, strict=False):
            if keep_edits:
                latest = torch.where(live == average, latest, live)
                average.copy_(live)
            live.copy_(latest)
        self.latest = []

    def follow(self, members: list[int], live: list[Tensor]) -> None:
        """Go on with a stack that has shrunk to these members."""
        if self.live:
            self.live, self.average = live, [average[members] for average in self.average]


def averaged_tensors(module: nn.Module) -> dict[str, Tensor]:
    """The weights, and the statistics of batch normalisation."""
    statistics = {name: x for name, x in module.named_buffers() if "running_" in name}
    return {name: x.detach() for name, x in module.named_parameters()} | statistics
