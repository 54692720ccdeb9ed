"""How a network is to be trained."""

import math
from dataclasses import dataclass

import torch

from ._devices import is_cuda
from ._hardware import has_bfloat16
from .optimizers import OptimizerSettings

_WARM_UP = 0.1  # of a fit's steps
_STREAM_WARM_UP = 20  # steps
_STREAM_PLATEAU = 1000  # steps


@dataclass(frozen=True)
class Plan:
    max_epochs: int
    batch_size: int
    optimizer: OptimizerSettings
    patience: int | None  # None trains for max_epochs, and keeps the last weights.
    seed: int
    device: str = "cpu"  # "auto" is a GPU if the machine that trains has one.
    precision: str = "float32"  # "auto" is bfloat16 if the device that trains has it.
    verbose: bool = False
    averages_weights: bool = False
    # For `partial_fit`, which cannot know when its rows will end: the steps made so far.
    stream_step: int | None = None
    # The share of what the network knows that rests on these rows. Below 1 for a small update.
    share: float = 1.0

    @property
    def bfloat16(self) -> bool:
        if self.precision == "auto":
            if is_cuda(self.device):
                return torch.cuda.is_bf16_supported(including_emulation=False)
            return self.device == "cpu" and has_bfloat16()
        return self.precision == "bfloat16"

    def batches(self, n_rows: int) -> tuple[int, int]:
        """The batches in an epoch, and the rows to which a stack pads each.

        Batches differ in size by one row at most, so none is too small to learn from or to
        normalise. Folds that differ by a few rows are padded alike, so that they can stack.
        """
        n_batches = math.ceil(n_rows / self.batch_size)
        if self.batch_size > 1:
            n_batches = min(n_batches, max(1, n_rows // 2))
        largest = math.ceil(n_rows / n_batches)
        return n_batches, max(largest, min(self.batch_size, 8 * math.ceil(largest / 8)))

    def rate_factor(self, step: int, n_batches: int) -> float:
        """The share of the learning rate to use at a step of this fit, counted from zero.

        It warms up, and then falls: to zero at the end of a fit, and slowly in a stream.
        """
        if self.stream_step is not None:
            made = self.stream_step + step + 1
            return min(made / _STREAM_WARM_UP, 1, math.sqrt(_STREAM_PLATEAU / made))
        n_steps = self.max_epochs * n_batches
        warm_up = math.ceil(_WARM_UP * n_steps)
        return min((step + 1) / warm_up, (n_steps - step) / (n_steps - warm_up + 1))
