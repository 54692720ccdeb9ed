"""A job as fusion sees it: what it costs, whom it can stack with, and how it is run."""

import math
from collections.abc import Hashable, Sequence
from contextlib import ExitStack, nullcontext
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import torch

from ..fusion import Control
from ._device_data import upload_examples
from ._devices import check_device_present, is_cuda, move_module, use_device
from ._global_generator import borrow_global_generator
from ._hardware import own_modes, torch_threads, usual_threads
from ._spec import JobSpec
from ._state import Trained
from .net import ClassifierNet, RegressorNet
from .objectives import Classification, batch_loss
from .stack import StackTrainer, has_written_gradient

# Stacking spreads Python's cost a step over the members. Past this many multiplications a step
# there is little left to spread, and the stack falls out of the cache.
_STACK_COST = 4e7
# Below this many, a second thread costs more than it brings.
_THREADED_COST = 5e7


class Job(JobSpec):
    @property
    def stacks(self) -> bool:
        is_ours = self.criterion is None and self.plan.optimizer.stacks and not self.callbacks
        is_ours = is_ours and self.plan.device == "cpu"
        return self.architecture is not None and is_ours and not self._has_frozen_weights

    @property
    def _has_frozen_weights(self) -> bool:
        return self.plan.stream_step is not None and bool(self.state.frozen)

    @property
    def key(self) -> Hashable:
        if not self.stacks:
            return id(self)
        plan, data = self.plan, (self.batches, self.objective.key, self.valid is None)
        steps = plan.optimizer.name, plan.averages_weights, plan.stream_step, plan.share
        return (
            self.architecture,
            data,
            steps,
            plan.device,
            plan.precision,
            self.multiplies_sparse_rows,
        )

    @property
    def kin(self) -> tuple[Hashable, ...]:
        return repr((self.plan.optimizer, self.plan.max_epochs)), id(self.train)

    @property
    def max_stack(self) -> int:
        return min(64, math.ceil(_STACK_COST / self.step_cost)) if self.stacks else 1

    @cached_property
    def step_overhead(self) -> float:
        layers = [layer for layer in self.module.modules() if not any(layer.children())]
        by_hand = sum(map(has_written_gradient, layers)) if self.stacks else 0
        return 5e5 * by_hand + 2e6 * (len(layers) - by_hand)

    @cached_property
    def working_bytes(self) -> int:
        n_parameters = sum(parameter.numel() for parameter in self.module.parameters())
        batch_values = self.batches[1] * (
            math.prod(self.train.inputs.shape[1:]) + self.objective.n_outputs
        )
        # Weights with their gradients, moments and best copy; activations; row numbers and shares.
        return int(
            28 * n_parameters + 16 * batch_values + self.step_cost / 8 + 40 * len(self.train)
        )

    @property
    def may_travel(self) -> bool:
        is_watched = self.after_epoch is not None or self.plan.verbose
        is_held = isinstance(self.train.inputs, np.ndarray)
        return self.stacks and is_held and not is_watched and self.plan.device == "cpu"

    @property
    def runs_user_code(self) -> bool:
        return bool(self.callbacks)

    @property
    def uses_gpu(self) -> bool:
        return is_cuda(self.plan.device)

    def cores(self) -> int:
        return usual_threads()

    def blas_threads(self, available: int) -> int:
        return self._threads(available, in_blas=True)

    def _threads(self, available: int, *, in_blas: bool) -> int:
        """Idle pools spin, so only the one that does the products gets several threads."""
        uses_blas = self.stacks and not self.plan.bfloat16 and not self.multiplies_sparse_rows
        does_products = in_blas == uses_blas
        return available if does_products and self.step_cost > _THREADED_COST else 1

    def with_criterion_tried(self) -> "Job":
        """A user's criterion that cannot work fails here, and one that samples is found out."""
        if self.criterion is None:
            return self
        batch = self.train.batch(self.train.rows[:8])
        outputs = torch.zeros(len(batch[1]), self.objective.n_outputs)
        with borrow_global_generator(0):
            before = torch.get_rng_state()
            batch_loss(self.criterion, self.objective, outputs, batch[1], batch.weights)
            samples = not torch.equal(before, torch.get_rng_state())
        return replace(self, uses_global_generator=self.uses_global_generator or samples)

    def without_data(self) -> tuple["Job", Any]:
        data = self.train, self.valid
        return replace(self, train=None, valid=None, after_epoch=None), data  # type: ignore[arg-type]

    def with_data(self, data: Any) -> "Job":
        return replace(self, train=data[0], valid=data[1])

    @classmethod
    def train_stack(cls, jobs: Sequence["Job"], control: Control) -> list[Trained | Exception]:
        first = jobs[0]
        check_device_present(device := first.plan.device)
        with (
            borrow_global_generator(first.plan.seed, device)
            if first.uses_global_generator
            else nullcontext(),
            torch_threads(first._threads(control.threads, in_blas=False)),
            np.errstate(all="ignore"),  # Divergence is reported when the epoch ends.
            own_modes(),
            use_device(device),
        ):
            if first.stacks:
                return StackTrainer(jobs, control).train()
            return [job._train_network(control) for job in jobs]

    def _train_network(self, control: Control) -> Trained | Exception:
        job, device = self, self.plan.device
        trainer = ClassifierNet if isinstance(self.objective, Classification) else RegressorNet
        with ExitStack() as stack:
            for module in self.module, self.criterion, self.fallback:
                if module is not None and device != "cpu":
                    stack.callback(move_module, module, "cpu")
                    move_module(module, device)
            if is_cuda(device):
                train, valid = stack.enter_context(upload_examples(self.train, self.valid, device))
                job = replace(self, train=train, valid=valid)
            return trainer([job], control).train()[0]
