"""Noticing a fit that has ended far worse than a constant, and than it began."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from ..inputs import Indices, sample_indices
from ..nn import evaluating
from ._spec import JobSpec
from .objectives import Criterion, batch_loss

_SAMPLE_ROWS = 64
_FAR, _WILD = 3, 25  # times the reference: for the final weights, and for an epoch's batches
_NEGLIGIBLE = 0.1  # A loss this small is no sign, whatever a constant does on a few easy rows.


def sample_loss(job: JobSpec) -> float:
    return _mean_loss(
        job, sample_indices(job.train.rows, min(_SAMPLE_ROWS, job.batches[1])), job.module
    )


def validation_loss(job: JobSpec, module: torch.nn.Module) -> float:
    assert job.valid is not None
    return _mean_loss(replace(job, train=job.valid, module=module), job.valid.rows, module)


def check_not_diverged(job: JobSpec, start: float, train_loss: float) -> None:
    """`start` is the loss before training, and `train_loss` that of the epoch that is kept.

    The last steps come after the epoch's loss, so the final weights are measured too: on a sample,
    and on all the rows if that is suspect.
    """
    loss = sample_loss(job)
    if loss <= start and train_loss <= start:
        return
    rows, train = job.train.rows, job.train
    outputs = torch.tensor(job.objective.best_constant(train.y, train.weights[rows]))
    outputs = outputs.to(job.plan.device, torch.float32)
    constant = _mean_loss(job, rows, lambda X: outputs.expand(len(X), -1))
    reference = max(constant, start, _NEGLIGIBLE)
    if not train_loss <= _WILD * reference:
        loss = train_loss
    elif loss <= _FAR * reference or _mean_loss(job, rows, job.module) <= _FAR * reference:
        return
    optimizer = job.plan.optimizer
    raise ValueError(
        f"Training diverged: the loss reached {loss:.3g}, where a constant has {constant:.3g}, "
        f"with learning_rate={optimizer.learning_rate:g} and weight_decay="
        f"{optimizer.weight_decay:g}. Pass smaller ones."
    )


@torch.no_grad()
def _mean_loss(job: JobSpec, rows: Indices, predict: Callable[[Tensor], Tensor]) -> float:
    criterion = Criterion(job.objective) if job.criterion is None else job.criterion
    losses = []
    with evaluating(job.module):
        # In batches of the usual size, for the sake of a criterion that sums.
        for part in np.array_split(rows, math.ceil(len(rows) / job.batches[1])):
            X, y = batch = job.train.batch(part, job.plan.device)
            losses.append(batch_loss(criterion, job.objective, predict(X), y, batch.weights))
    return sum(torch.stack(losses).tolist()) / len(losses)
