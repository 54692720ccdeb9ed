"""The skorch net that trains a stack."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ...fusion import Control
from .._run import Run
from .._spec import JobSpec
from .._state import State, Trained
from .._trainer import Finished, Trainer
from ..objectives import Classification
from ..optimizers import hidden_matrices
from ._loader import StackLoader
from ._optimizer import BlockStates, StackOptimizer
from ._parameters import StackedParameters, padded_shapes, release
from ._program import Program
from ._sources import find_sources


class Stack(nn.Module):
    """All the members as one module, of (members, rows, features). Each mode has a program."""

    def __init__(self, parameters: StackedParameters, programs: dict[bool, Program]) -> None:
        super().__init__()
        self.stacked, self.programs = parameters, programs
        self.blocks = nn.ParameterList(nn.Parameter(x, False) for x in parameters.weights)

    def forward(self, x: Tensor) -> Tensor:
        """x is the tensor into which the program loads its batches."""
        return self.programs[self.training].forward()


class StackCriterion(nn.Module):
    """Each member's loss. Its arguments are the tensors to which the programs have bound it."""

    def __init__(self, programs: dict[bool, Program]) -> None:
        super().__init__()
        self.losses = {training: program.loss for training, program in programs.items()}

    def forward(self, outputs: Tensor, targets: Tensor, shares: Tensor) -> Tensor:
        return self.losses[self.training](training=self.training)


class StackTrainer(Trainer):
    """Members keep their own rows, weights, dropout, optimiser settings and number of epochs."""

    def __init__(self, jobs: Sequence[JobSpec], control: Control) -> None:
        super().__init__(
            jobs, control, module=Stack, criterion=StackCriterion, optimizer=StackOptimizer
        )
        self._states: dict[Run, State] = {}
        self._sources = find_sources(jobs, self.samplers)
        tensors = (x for job in jobs for x in (*job.module.parameters(), *job.module.buffers()))
        self._strides = {x: x.stride() for x in tensors}
        self._shapes = padded_shapes([job.module for job in jobs])
        self._n_inputs = max(source.inputs.shape[1] for source in self._sources[True])
        if jobs[0].multiplies_sparse_rows:
            self._n_inputs = 0
        self._measured: dict[str, list[Any]] = defaultdict(list)  # (members,) for each batch

    def get_default_callbacks(self) -> list[Any]:
        return []

    def initialize_module(self) -> "StackTrainer":
        job, modules = self.job, [run.module for run in self.runs]
        apart = hidden_matrices(modules[0]) if job.plan.optimizer.kind == "muon" else set()
        parameters = StackedParameters(modules, self._shapes, apart)
        programs = {
            training: Program(
                parameters,
                StackLoader(sources, self._n_inputs, job.objective.n_outputs),
                job.objective,
                training=training,
                bfloat16=job.plan.bfloat16,
            )
            for training, sources in self._sources.items()
        }
        self.module_ = Stack(parameters, programs)
        return self

    def initialize_criterion(self) -> "StackTrainer":
        self.criterion_ = StackCriterion(self.module_.programs)
        return self

    def initialize_optimizer(self, states: BlockStates | None = None) -> "StackTrainer":
        jobs = [run.job for run in self.runs]
        self.optimizer_ = StackOptimizer(self.module_.stacked, jobs, states)
        return self

    def batches(self, training: bool) -> Iterator[Any]:
        return self.module_.programs[training].batches(self.epoch)

    def averaged(self) -> list[Tensor]:
        return self.module_.stacked.averaged()

    def run_single_epoch(
        self, iterator: Any, training: bool, prefix: str, step_fn: Any, **fit_params: Any
    ) -> None:
        """Without skorch's record of each batch, which is for callbacks, and a stack has none."""
        self.module_.training = self.criterion_.training = training
        for batch in iterator or ():
            self.check_cancelled()
            self._measured[f"{prefix}_loss"].append(step_fn(batch)["loss"])
        if training:
            self.average.show()

    def train_step(self, batch: Any, **fit_params: Any) -> dict[str, Any]:
        X, y, shares = batch
        losses = self.criterion_(self.module_(X), y, shares)
        self.module_.programs[True].backward()
        self.optimizer_.update(self.step, self.n_batches)
        self.count_step()
        return {"loss": losses}

    def validation_step(self, batch: Any, **fit_params: Any) -> dict[str, Any]:
        X, y, shares = batch
        outputs = self.module_(X)
        if isinstance(objective := self.job.objective, Classification):
            hits = objective.hits(outputs.numpy(force=True), y.numpy(force=True))
            self._measured["valid_accuracy"].append((hits * shares.numpy(force=True)).sum(axis=1))
        return {"loss": self.criterion_(outputs, y, shares)}

    def on_epoch_begin(self, net: Any, **kwargs: Any) -> None:
        self.average.hide()
        super().on_epoch_begin(net, **kwargs)

    def on_epoch_end(self, net: Any, **kwargs: Any) -> None:
        measured, self._measured = self._measured, defaultdict(list)
        if len(self.history) == 1:
            for run, loss in zip(self.runs, measured["train_loss"][0].tolist(), strict=True):
                run.first_loss = loss
        columns: dict[str, list[float]] = {
            name: torch.stack(measured[name]).mean(0).tolist()
            for name in ("train_loss", "valid_loss")
            if name in measured
        }
        if "valid_accuracy" in measured:
            columns["valid_accuracy"] = np.mean(measured["valid_accuracy"], axis=0).tolist()
        columns["learning_rate"] = self.optimizer_.rates()
        for i, run in enumerate(self.runs):
            run.record({name: values[i] for name, values in columns.items()})
            run.end_epoch()
        if leaving := [i for i, run in enumerate(self.runs) if run.finished]:
            self._release(leaving)

    def _release(self, leaving: list[int]) -> None:
        """Hand these members their weights and state, and go on with the others."""
        leads, name = self.leads(), self.job.plan.optimizer.name
        for i, moments in zip(leaving, self.optimizer_.moments_of(leaving), strict=True):
            run = self.runs[i]
            self._states[run] = State(run.job.state.step + self.step, name, moments, leads[i])
            self.skip_remaining_steps(run)
            release(run.module, self._strides)
            run.restore_best()
        staying = [i for i in range(len(self.runs)) if i not in leaving]
        if not staying:
            raise Finished
        self.average.hide()
        states = self.optimizer_.states_of(staying)
        self.runs = [self.runs[i] for i in staying]
        self._sources = {mode: [own[i] for i in staying] for mode, own in self._sources.items()}
        self.initialize_module().initialize_criterion().initialize_optimizer(states)
        self.average.follow(staying, self.averaged())

    def result(self, run: Run) -> Trained | Exception:
        return run.result(self._states[run])
