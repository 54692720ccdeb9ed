"""The course of one network's training: its history, its best epoch and its end."""

import copy
import math
from typing import Any

from torch import Tensor

from ._devices import move_module
from ._divergence import check_not_diverged, sample_loss, validation_loss
from ._spec import JobSpec
from ._state import State, Trained


class Run:
    def __init__(self, job: JobSpec) -> None:
        self.job, self.module, self.plan = job, job.module, job.plan
        self.history: list[dict[str, Any]] = []
        self.finished = False
        self.best_epoch = 0
        self.best_weights: dict[str, Tensor] | None = None
        self.first_loss = math.nan  # of the first batch
        self._fitted_loss = sample_loss(job) if job.state.step else -math.inf
        self._best_loss = math.inf
        self._error: Exception | None = None
        if job.fallback is not None and self.plan.patience is not None:
            self._best_loss = validation_loss(job, job.fallback)
            self.best_weights = job.fallback.state_dict()

    def record(self, measured: dict[str, float]) -> None:
        """Note an epoch's losses."""
        epoch = len(self.history) + 1
        self.history.append({"epoch": epoch, **measured})
        if self.plan.patience is None:
            self.best_epoch = epoch
        elif measured["valid_loss"] < self._best_loss:
            self.best_epoch, self._best_loss = epoch, measured["valid_loss"]
            self.best_weights = None
        self.finished = (
            not math.isfinite(measured["train_loss"])
            or epoch - self.best_epoch == self.plan.patience
            or epoch >= self.plan.max_epochs
        )

    def hold_best(self) -> None:
        """Copy the weights, if those of a new best epoch are still only in the module."""
        if self.plan.patience is not None and self.best_epoch and self.best_weights is None:
            self.best_weights = {name: x.clone() for name, x in self.module.state_dict().items()}

    def end_epoch(self) -> None:
        self.hold_best()
        if self.plan.verbose:
            print(*(f"{name} {x:.4g}" for name, x in self.history[-1].items()), sep="  ")
        try:
            self.finished |= self.job.after_epoch is not None and self.job.after_epoch(self._so_far)
        except Exception as error:  # It must not harm the rest of the stack.
            self.finished, self._error = True, error

    def restore_best(self) -> None:
        if self.best_weights is not None:
            self.module.load_state_dict(self.best_weights)

    def result(self, state: State) -> Trained | Exception:
        if self._error is not None:
            return self._error
        self.module.zero_grad()
        self.module.eval()
        if self.history and (self.best_epoch or self.best_weights is None):
            kept = self.history[self.best_epoch - 1]["train_loss"] if self.best_epoch else math.nan
            try:
                check_not_diverged(self.job, max(self._fitted_loss, self.first_loss), kept)
            except ValueError as error:
                return error.with_traceback(None)
        return Trained(self.module, self.history, self.best_epoch, state)

    def _so_far(self) -> Trained:
        module = move_module(copy.deepcopy(self.module), "cpu").eval()
        return Trained(module, list(self.history), len(self.history), State())
