"""The head of a pretrained network, as a network of its own that reads features."""

import math
from collections.abc import Hashable
from typing import Any

import numpy as np

from ...inputs import ArrayEncoder, Indices
from ...nn import Head
from .._family import Blueprint, Description, Recipe
from .._network import Network
from .._parameters import RATE, declared, parameter
from .._tasks import NetworkClassifier, NetworkRegressor


@declared
class _Head(Network):
    dropout: float = parameter(default=0.0, rule=RATE, doc="That of the whole network.")

    _architecture = Head

    def _read(self, X: Any, encoder: Any) -> Any:
        return X

    def _compares_columns(self, X: Any, read: Any, encoder: Any, features: dict[str, Any]) -> bool:
        return False

    def _fit_encoder(self, X: Any, rows: Indices) -> ArrayEncoder:
        """One scale for all, so that a feature that hardly varies is not blown up.

        Rows get a length of about 1. The bias, which a rare class needs far from zero, then moves
        the outputs as fast as all the weights do.
        """
        own = ArrayEncoder.fit(X, rows, 1)
        variances = np.divide(1, own.factor**2, out=np.zeros_like(own.factor), where=own.factor > 0)
        return ArrayEncoder(
            own.shape, 1, mean=own.mean, factor=np.full(X.shape[1], (variances.sum() or 1) ** -0.5)
        )

    def _layout(self, encoder: ArrayEncoder, n_outputs: int, n_rows: int, seed: int) -> Blueprint:
        return {"n_inputs": encoder.shape[0], "n_outputs": n_outputs}

    def _layers(self) -> Blueprint:
        return {"dropout": float(self.dropout)}

    def _get_min_holdout_rows(self, X: Any) -> int:
        return 1000  # With fewer, the rows are worth more in training. The decay holds it back.

    def _recipe(self, description: Description, n_rows: int) -> Recipe:
        batch_size = int(np.clip(2 ** round(math.log2(n_rows / 16)), 32, 256))
        max_epochs = int(np.clip(400 * batch_size / n_rows, 10, 100))
        width = description.blueprint["n_inputs"]
        rate, decay = width**-0.5, 0.25 * math.sqrt(width / n_rows)
        return Recipe(max_epochs, batch_size, rate, decay, max(5, max_epochs // 2))

    def _stack_key(self, blueprint: Blueprint) -> Hashable:
        return Head, blueprint["n_inputs"], blueprint["n_outputs"]


@declared
class HeadClassifier(_Head, NetworkClassifier):
    pass


@declared
class HeadRegressor(_Head, NetworkRegressor):
    pass
