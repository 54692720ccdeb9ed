"""The experiments behind a learning curve."""

from typing import Any

import numpy as np
from sklearn.base import clone

from ...inputs import Indices
from ...splitting import Split, partition
from ..dataset import Dataset
from ..scoring import Units
from ._cross_validator import Experiment
from ._steps import steps

SHARES = (1 / 2, 1 / 4, 1 / 8)
FEWEST_ROWS = 8


def curve_experiments(
    estimator: Any, fitted: Any, data: Dataset, splits: list[Split], seed: int
) -> list[Experiment]:
    """The estimator on each half of the training rows before, with the same validation rows."""
    rng, all_rows = np.random.RandomState(seed), len(splits[0][0])
    experiments = []
    for share in SHARES:
        if not all(_can_halve(train, data) for train, _ in splits):
            break
        splits = [(_half(train, data, rng), test) for train, test in splits]
        params = {
            name: value
            for step in steps(estimator, fitted)
            for name, value in step.equal_updates(len(splits[0][0]), all_rows).items()
        }
        name = f"learning curve at {share:.1%} of the rows".replace(".0%", "%")
        model = clone(estimator).set_params(**params)
        experiments.append(Experiment(name, model, splits, cost=1.0 if params else share))
    return experiments


def _can_halve(rows: Indices, data: Dataset) -> bool:
    return len(rows) >= 2 * FEWEST_ROWS and len(Units.of(data, rows)) > 1


def _half(rows: Indices, data: Dataset, rng: np.random.RandomState) -> Indices:
    """Half of the rows, in whole groups; the later half if they are in time order."""
    halves = partition(
        len(rows),
        [1, 1],
        strata=None if data.strata is None else data.strata[rows],
        groups=None if data.groups is None else data.groups[rows],
        shuffle=data.shuffle,
        random_state=rng,
    )
    return rows[halves[1]]
