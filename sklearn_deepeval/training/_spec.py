"""One network's training as plain data: all that either trainer is told."""

import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from torch import nn

from ..inputs import estimate_row_size
from ..nn import WIDE_INPUTS, ColumnScale
from ._batches import BatchSampler, Examples
from ._plan import Plan
from ._state import State, Trained
from .objectives import Objective

_MAX_DENSITY = 0.03


@dataclass(frozen=True, eq=False)
class JobSpec:
    """Train `module`, in place."""

    module: nn.Module
    objective: Objective
    train: Examples
    valid: Examples | None
    plan: Plan
    row_cost: float  # multiplications in one row's forward pass, roughly
    architecture: Hashable | None = None  # Equal in modules that can stack; None if it cannot.
    criterion: nn.Module | None = None  # the user's, in place of the objective's loss
    state: State = field(default_factory=State)
    callbacks: Sequence[Any] = ()
    earlier_epochs: Sequence[dict[str, Any]] = ()  # of a stream, for callbacks to read
    uses_global_generator: bool = False
    has_user_module: bool = False
    fallback: nn.Module | None = None  # Early stopping keeps its weights if no epoch beats them.
    # Is given a function that copies the fit so far, and returns whether to stop.
    after_epoch: Callable[[Callable[[], Trained]], bool] | None = None

    @cached_property
    def batches(self) -> tuple[int, int]:
        return self.plan.batches(len(self.train))

    @cached_property
    def multiplies_sparse_rows(self) -> bool:
        """Whether a stack should. Below these sizes, dense products are faster."""
        inputs = self.train.inputs
        first = next((x for x in self.module.children() if not isinstance(x, ColumnScale)), None)
        is_wide = isinstance(first, nn.Linear) and inputs.shape[1] >= WIDE_INPUTS
        is_sparse = is_wide and estimate_row_size(inputs) < _MAX_DENSITY * inputs.shape[1]
        return is_sparse and self.plan.device == "cpu"

    @property
    def is_capturable(self) -> bool:
        """Whether the module, the loss and the optimiser are known to suit a CUDA graph."""
        return not self.has_user_module and self.criterion is None and self.plan.optimizer.stacks

    @property
    def step_cost(self) -> float:
        return self.row_cost * self.batches[1]

    @property
    def n_steps(self) -> int:
        return self.plan.max_epochs * self.batches[0]

    def train_sampler(self) -> BatchSampler:
        return BatchSampler(self.train, *self.batches, self.plan.seed)

    def valid_sampler(self, n_rows: int) -> BatchSampler:
        """With room for `n_rows`: a stack's members all take as much as its largest."""
        assert self.valid is not None
        n_batches = math.ceil(n_rows / (2 * self.batches[1]))
        return BatchSampler(self.valid, n_batches, math.ceil(n_rows / n_batches), None)
