"""The recurrent networks, for sequences."""

import math
import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.utils import Tags
from torch import nn

from ..inputs import EncodedData, Indices, SequenceEncoder, Sequences, convert_to_sequences
from ..nn import CELLS, RNN
from ._family import Blueprint, Built, Description, Recipe
from ._network import Network
from ._parameters import AUTO, BOOLEAN, NONE, RATE, declared, one_of, parameter, whole
from ._tasks import NetworkClassifier, NetworkRegressor

_BATCH_STEPS = 128 * 256


@declared
class _RNN(Network):
    cell: str = parameter(
        default="gru", rule=one_of(*CELLS), doc="The recurrent unit.", kw_only=False
    )
    hidden_size: int = parameter(
        default=64, rule=whole(1), doc="The size of the state, in each layer and direction."
    )
    num_layers: int = parameter(default=2, rule=whole(1), doc="Recurrent layers, one on another.")
    bidirectional: bool = parameter(
        default=False, rule=BOOLEAN, doc="Whether each layer also reads from the last step back."
    )
    dropout: float = parameter(
        default=0.0,
        rule=RATE,
        doc="The share of values between layers that a training step drops. It needs two layers.",
    )
    channels_last: bool | None = parameter(
        default=None,
        rule=BOOLEAN | NONE,
        doc="""False reads X as (rows, channels, steps), as aeon and sktime lay it out. None reads
        (rows, steps, channels), and warns if that gives more channels than steps.""",
    )
    validation_shuffle: bool | str = parameter(
        default="auto",
        rule=BOOLEAN | AUTO,
        doc="""False sets aside the last rows for early stopping, as rows in time order need. "auto"
        does so where the rows are overlapping windows of one series.""",
    )

    _architecture = RNN

    def _read(self, X: Any, encoder: Any) -> Sequences:
        return convert_to_sequences(
            X, encoder.channels_last if encoder else self.channels_last is not False
        )

    def _compares_columns(self, X: Any, read: Any, encoder: Any, features: dict[str, Any]) -> bool:
        # Only between tables: other forms of X may have any length.
        has_names = hasattr(X, "columns") and "feature_names_in_" in features
        return has_names or (len(getattr(X, "shape", ())) == 2 and encoder.is_table)

    def _fit_encoder(self, X: Sequences, rows: Indices) -> SequenceEncoder:
        if self.channels_last is None and X.names is None and X.shape[2] > X.shape[1]:
            warnings.warn(
                f"X is read as {X.shape[1]} steps of {X.shape[2]} channels. If it is (rows, "
                "channels, steps), pass channels_last=False; if it is as read, channels_last=True.",
                stacklevel=1,
            )
        return replace(SequenceEncoder.fit(X, rows), channels_last=self.channels_last is not False)

    def _shuffles_validation(self, X: Sequences, y: NDArray[Any]) -> bool:
        if self.validation_shuffle != "auto":
            return bool(self.validation_shuffle)
        # Recordings laid end to end, one class after another, have no future to validate on.
        is_sorted = self._strata(y) is not None and (y[1:] != y[:-1]).sum() < len(pd.unique(y))
        return is_sorted or not X.are_windows()

    def _layout(self, encoder: Any, n_outputs: int, n_rows: int, seed: int) -> Blueprint:
        return {"n_channels": len(encoder.mean), "n_outputs": n_outputs}

    def _layers(self) -> Blueprint:
        if self.dropout and self.num_layers == 1:
            raise ValueError(
                f"dropout={self.dropout} acts between layers, so with num_layers=1 it would do "
                "nothing. Pass num_layers=2 or more, or dropout=0."
            )
        return {
            "cell": self.cell,
            "hidden_size": int(self.hidden_size),
            "num_layers": int(self.num_layers),
            "bidirectional": bool(self.bidirectional),
            "dropout": float(self.dropout),
        }

    def _build(self, description: Description, seed: int) -> Built:
        module, step_cost, _ = super()._build(description, seed)
        return Built(module, step_cost * description.encoder.mean_length)

    def _recipe(self, description: Description, n_rows: int) -> Recipe:
        in_memory = _BATCH_STEPS / description.encoder.mean_length
        batch_size = int(np.clip(2 ** round(math.log2(min(n_rows / 32, in_memory))), 32, 128))
        max_epochs = int(np.clip(1000 * batch_size / n_rows, 10, 100))
        learning_rate = 0.01 * min(1, 64 / int(self.hidden_size))
        return Recipe(max_epochs, batch_size, learning_rate, 0.05, max(5, max_epochs // 3))

    def _predictor(self, inputs: EncodedData) -> tuple[nn.Module, EncodedData, float]:
        # The sequences may be far longer than those trained on.
        return self.module_, inputs, self.n_parameters_ * inputs.shape[1]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.three_d_array = True
        return tags


@declared
class RNNClassifier(_RNN, NetworkClassifier):
    """A GRU or an LSTM that gives each sequence a class.

    X is (rows, steps, channels), (rows, steps), or a list of sequences of any lengths. Channels are
    standardised in `fit`. Steps of NaN after a sequence's end are padding, and change nothing.

    {parameters}

    {attributes}

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_deepeval import RNNClassifier
    >>> rising = [np.linspace(0, 1, n) for n in range(3, 9)]
    >>> X, y = rising + [x[::-1] for x in rising], ["up"] * 6 + ["down"] * 6
    >>> RNNClassifier(hidden_size=16).fit(X, y).predict([[0, 0.6, 1], [1, 0.7, 0.2, 0]]).tolist()
    ['up', 'down']
    """


@declared
class RNNRegressor(_RNN, NetworkRegressor):
    """A GRU or an LSTM that gives each sequence one or several numbers, such as a forecast.

    It reads X as `RNNClassifier` does. y is in any units.

    {parameters}

    {attributes}

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_deepeval import RNNRegressor
    >>> windows = np.lib.stride_tricks.sliding_window_view(np.sin(np.arange(400) / 3), 9)
    >>> X, y = windows[:, :-1], windows[:, -1]
    >>> model = RNNRegressor(hidden_size=16, max_epochs=10, validation_shuffle=False)
    >>> model.fit(X[:300], y[:300]).score(X[300:], y[300:]) > 0.95
    True
    """
