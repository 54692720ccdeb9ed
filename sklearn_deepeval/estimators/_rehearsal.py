"""Choosing `max_epochs` for a fit that has no early stopping to end it."""

from dataclasses import replace
from typing import Any

import numpy as np

from .. import fusion
from ..training import Job, Trained
from ._calibration import calibrate_quantiles
from ._family import Family
from ._fold import Request
from ._holdout import HoldoutSplitter
from ._preparation import Prepared, prepare

_CAUTIOUS_EPOCHS = 30


def rehearsed(network: Family, request: Request, prepared: Prepared) -> Prepared:
    """The same jobs, for as many epochs as a rehearsal finds best, if they need one."""
    is_new = request.earlier is None and not request.streams
    is_open = network.max_epochs == "auto" and prepared.jobs[0].plan.patience is None
    if not (network._rehearses and is_new and is_open):
        return prepared
    n_epochs, jobs, results = _rehearse(network, request, prepared.splitter)
    fitted = calibrate_quantiles(prepared.fitted, jobs, results)
    recipe = prepared.fitted.recipe._replace(max_epochs=n_epochs)
    return prepared._replace(
        fitted=replace(fitted, recipe=recipe),
        jobs=[replace(job, plan=replace(job.plan, max_epochs=n_epochs)) for job in prepared.jobs],
    )


def _rehearse(
    network: Family, request: Request, splitter: HoldoutSplitter
) -> tuple[int, list[Job], list[Trained]]:
    """Stop early on part of the same rows, and return the epoch count that would go as far,
    with the jobs and their results.

    No fixed number serves: a few too many, and a small table's noise is learned by heart.
    """
    rows = np.flatnonzero(request.data.weights)
    if len(rows) < 10 or splitter.count_units(rows) < 2:
        return _CAUTIOUS_EPOCHS, [], []
    settings: dict[str, Any] = {
        "early_stopping": True,
        "validation_fraction": "auto",
        "n_networks": 5 if len(rows) < 500 else 1,  # Few validation rows need a second opinion.
        "random_state": splitter.seed,
        "skorch_callbacks": None,
        "verbose": 0,
    }
    stopping = type(network)(**network.get_params(deep=False) | settings)
    fitted, jobs, *_ = prepare(stopping, replace(request, validation=None))
    if jobs[0].valid is None:
        return _CAUTIOUS_EPOCHS, [], []
    results = fusion.train(jobs)
    histories = [result.history for result in results]
    epochs = list(zip(*histories, strict=False))  # as far as every network went
    best = np.nanargmin([np.mean([row["valid_loss"] for row in epoch]) for epoch in epochs])
    # A whole schedule averages half of its peak rate.
    rates = [epoch[0]["learning_rate"] for epoch in epochs[: best + 1]]
    distance = sum(rates) / fitted.recipe.learning_rate
    return int(np.clip(round(2 * distance), 1, fitted.recipe.max_epochs)), jobs, results
