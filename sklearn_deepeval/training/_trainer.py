"""What the two skorch nets share: the loop, the average of weights, and handing back results."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any, NoReturn

import skorch
import torch
from skorch.helper import predefined_split
from torch import Tensor

from ..fusion import Cancelled, Control
from ..nn import batch_norms, seed_layers
from ._batches import BatchSampler, Loader
from ._run import Run
from ._spec import JobSpec
from ._state import Trained
from ._weight_average import WeightAverage, averaged_tensors


class Finished(Exception):
    """Every network has had its last epoch."""


class Trainer(skorch.NeuralNet):
    """A subclass makes `module_`, `criterion_` and `optimizer_`, and supplies batches and steps.

    `runs` are the networks that are still in training, and `step` counts this fit's steps.
    """

    def __init__(self, jobs: Sequence[JobSpec], control: Control, **components: Any) -> None:
        job, plan = jobs[0], jobs[0].plan
        super().__init__(
            lr=plan.optimizer.learning_rate,
            max_epochs=max(own.plan.max_epochs for own in jobs),
            batch_size=plan.batch_size,
            train_split=predefined_split(job.valid),
            callbacks=list(job.callbacks),
            device=plan.device,
            verbose=int(plan.verbose),
            **components,
        )
        self.job, self.control = job, control
        self.n_batches, width = job.batches
        self.step = 0
        self.runs = [Run(own) for own in jobs]
        n_valid = max(len(own.valid or ()) for own in jobs)
        self.samplers: dict[bool, list[BatchSampler]] = {  # by `training`
            True: [own.train_sampler() for own in jobs],
            False: [own.valid_sampler(n_valid) for own in jobs if n_valid],
        }
        for own in jobs:
            seed_layers(own.module, own.plan.seed, width)

    def train(self) -> list[Trained | Exception]:
        """skorch's `fit`, except that Ctrl-C is not taken for a callback's request to stop."""
        runs = list(self.runs)
        # A small update moves the running statistics as little as it moves the weights.
        momenta = {layer: layer.momentum for run in runs for layer in batch_norms(run.module)}
        for layer, momentum in momenta.items():
            if momentum is not None and self.job.plan.stream_step is None:
                layer.momentum = momentum * self.job.plan.share
        self.initialize()
        self._start_average()
        with suppress(Finished, *[KeyboardInterrupt] * bool(self.job.callbacks)):
            self.notify("on_train_begin", X=self.job.train, y=None)
            self.fit_loop(self.job.train)
        self.notify("on_train_end", X=self.job.train, y=None)
        for layer, momentum in momenta.items():
            layer.momentum = momentum
        return [self.result(run) for run in runs]

    def get_iterator(self, dataset: Any, training: bool = False) -> Any:
        if dataset is not self.job.train and dataset is not self.job.valid:
            return super().get_iterator(dataset, training)  # A callback has brought its own.
        if dataset is self.job.train and not training:  # It predicts them, so they stay in order.
            sampler = BatchSampler(dataset, *self.job.batches, None)
            return Loader(lambda: sampler.batches(1, self.device), self.n_batches)
        own_rows = dataset is self.job.train
        return Loader(lambda: self.batches(own_rows), len(self.samplers[own_rows][0].sizes))

    @property
    def epoch(self) -> int:
        """The one that is being trained, or is next, counted from one."""
        return self.step // self.n_batches + 1

    def count_step(self) -> None:
        self.step += 1
        made = self.step + (self.job.plan.stream_step or 0)
        self.average.update(made, ends_epoch=self.step % self.n_batches == 0)
        self.control.advance(len(self.runs))

    def check_cancelled(self) -> None:
        if self.control.stop.is_set():
            raise Cancelled

    def skip_remaining_steps(self, run: Run) -> None:
        self.control.advance(run.job.n_steps - self.step)

    def leads(self) -> list[dict[str, Any]]:
        """In a stream, how far each network's latest weights are from the average on show."""
        if self.job.plan.stream_step is None:
            return [{} for _ in self.runs]
        tensors = [averaged_tensors(run.module) for run in self.runs]
        shown = [{name: x.clone() for name, x in own.items()} for own in tensors]
        self.average.hide(keep_edits=True)
        leads = [
            {name: (x - average[name]).numpy(force=True) for name, x in own.items()}
            for own, average in zip(tensors, shown, strict=True)
        ]
        self.average.show()
        return leads

    def _start_average(self) -> None:
        plan = self.job.plan
        live = self.averaged() if plan.averages_weights else []
        self.average = WeightAverage(live, plan.stream_step or 0)
        for run in self.runs if plan.stream_step else ():
            tensors = averaged_tensors(run.module)
            for name, lead in run.job.state.lead.items():
                tensors[name].add_(torch.tensor(lead, device=self.device))

    def __getstate__(self) -> NoReturn:
        raise TypeError(
            "The skorch net behind a fit cannot be pickled. Use Checkpoint's f_params rather than "
            "f_pickle, or pickle the fitted estimator."
        )

    # What a subclass supplies.
    batches: Callable[[bool], Iterator[Any]]  # an epoch of the training rows, or else of validation
    averaged: Callable[[], list[Tensor]]
    result: Callable[[Run], Trained | Exception]
