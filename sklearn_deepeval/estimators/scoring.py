"""A regressor's `score` as a metric of any predictions, so that baselines can be scored alike."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..inputs import read_values, read_weights
from ..training.objectives import LOSSES


class D2Score:
    """The share of the best constant's loss that the predictions remove."""

    def __init__(self, loss: str, parameters: dict[str, Any]) -> None:
        self.loss, self.parameters, self.__name__ = loss, parameters, f"d2_{loss}_score"

    def __call__(
        self, y_true: ArrayLike, y_pred: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> float:
        y, predicted = read_values(y_true), np.asarray(y_pred, dtype=float)
        weights = read_weights(sample_weight, len(y), "sample_weight")
        objective = LOSSES[self.loss].fit(y, weights, **self.parameters)
        if predicted.size == y.size:  # One prediction stands for every quantile.
            predicted = objective.as_predicted(predicted.reshape(y.shape))
        return objective.score(y, predicted, None if sample_weight is None else weights)
