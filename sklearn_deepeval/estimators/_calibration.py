"""Widening a quantile range, which is too narrow for rows that the network did not train on."""

from dataclasses import replace
from typing import Any

import numpy as np
from torch import nn

from .. import training
from ..inputs import Floats, LazyData
from ..training import Job, Trained
from ..training.objectives import Quantile
from ._family import Fitted

_MAX_ROWS = 2000  # of each network


def calibrate_quantiles(fitted: Fitted, jobs: list[Job], results: list[Trained]) -> Fitted:
    """Return `fitted` with the margins that the validation rows of `jobs` choose, if any."""
    objective = fitted.description.objective
    if not isinstance(objective, Quantile) or np.size(objective.quantile) < 2:
        return fitted
    pairs = zip(jobs, results, strict=True)
    residuals = [_compute_residuals(job, own.module) for job, own in pairs if job.valid is not None]
    if residuals:
        objective = replace(objective, margins=objective.compute_margins(np.concatenate(residuals)))
    return replace(fitted, description=replace(fitted.description, objective=objective))


def _compute_residuals(job: Any, module: nn.Module) -> Floats:
    """Return them in the units of y, for validation rows drawn in proportion to their weights."""
    valid, objective = job.valid, job.objective
    totals = np.cumsum(valid.weights[valid.rows], dtype=np.float64)
    count = min(len(totals), _MAX_ROWS)
    rows = valid.rows[np.searchsorted(totals, (np.arange(count) + 0.5) * totals[-1] / count)]
    shape = count, *valid.inputs.shape[1:]
    inputs = LazyData(valid.inputs, lambda source, indices: source[rows[indices]], shape)
    outputs = training.predict(module, inputs, job.row_cost, objective.n_outputs, lambda x: x)
    return (valid.targets[rows] - outputs) * objective.scale.ravel()
