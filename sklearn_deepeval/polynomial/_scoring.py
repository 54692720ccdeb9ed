"""What is measured of each candidate on each split."""

import numpy as np
from sklearn.base import BaseEstimator, is_classifier
from sklearn.dummy import DummyRegressor

from .._scorer import Scorer
from ..runtime import quiet
from ._data import Data, Floats

# Measurements are arrays of shape (measure, side, ...).
ERROR, SCORE = range(2)  # The error is the mean squared error, or the share misclassified.
TRAINING, VALIDATION = range(2)


def unmeasured(*shape: int) -> Floats:
    return np.full((2, 2, *shape), np.nan)


def score(scorer: Scorer, model: BaseEstimator, data: Data) -> float:
    return scorer(model, data.table, data.y, data.weights)


def check_defined_on_one_row(scorer: Scorer, data: Data) -> None:
    """Raise if a regression metric, as R² does, needs more than one validation row."""
    if not scorer.reads_only_predictions:
        return
    with quiet():
        found = score(scorer, DummyRegressor().fit(data.X, data.y), data[:1])
    if np.isnan(found):
        raise ValueError(
            f"The score {scorer.label!r} is undefined on one row, and cv holds out single rows. "
            "Use larger folds, or the default squared error."
        )


def error(model: BaseEstimator, data: Data) -> float:
    """Mean squared error, or the share of rows misclassified."""
    predicted = np.reshape(model.predict(data.table), data.targets.shape)
    if is_classifier(model):
        losses = (predicted != data.targets).any(axis=1)
    else:
        losses = np.mean((predicted - data.targets) ** 2, axis=1)
    return float(np.average(losses, weights=data.weights))
