"""The convolutional network with batch normalisation."""

from collections.abc import Sequence

import numpy as np

from ..nn import ACTIVATIONS, CNN
from ._family import Blueprint
from ._images import ImageNetwork
from ._parameters import BOOLEAN, RATE, declared, one_of, parameter, sequence, whole
from ._tasks import NetworkClassifier, NetworkRegressor


@declared
class _CNN(ImageNetwork):
    channels: Sequence[int] | int = parameter(
        default=(32, 64, 128),
        rule=sequence(whole(1)) | whole(1),
        doc="The width of each stage. A stage ends in 2×2 max pooling, while there is room.",
        kw_only=False,
    )
    convs_per_stage: int = parameter(default=2, rule=whole(1), doc="Convolutions in each stage.")
    kernel_size: int = parameter(default=3, rule=whole(1), doc="The side of each kernel.")
    padding: str | int = parameter(
        default="same",
        rule=one_of("same", "valid") | whole(0),
        doc="""Pixels added around each map. "same" keeps its size, and "valid" adds none.""",
    )
    activation: str = parameter(
        default="relu", rule=one_of(*ACTIVATIONS), doc="The activation of every hidden layer."
    )
    hidden_layer_sizes: Sequence[int] | int = parameter(
        default=(128,),
        rule=sequence(whole(1)) | whole(1),
        doc="The width of each dense layer between the last stage and the output.",
    )
    batch_norm: bool = parameter(
        default=True,
        rule=BOOLEAN,
        doc="Whether to normalise after each convolution and hidden layer, before its activation.",
    )
    dropout: float = parameter(
        default=0.0,
        rule=RATE,
        doc="The share of each dense layer's inputs that a training step drops.",
    )

    _architecture = CNN

    def _layers(self) -> Blueprint:
        if np.size(self.channels) == 0:
            raise ValueError(f"channels={self.channels!r} has no stage. Pass at least one width.")
        return super()._layers() | {
            "channels": np.atleast_1d(self.channels).tolist(),
            "convs_per_stage": int(self.convs_per_stage),
            "kernel_size": int(self.kernel_size),
            "padding": self.padding if isinstance(self.padding, str) else int(self.padding),
            "activation": self.activation,
            "hidden_layer_sizes": np.atleast_1d(self.hidden_layer_sizes).tolist(),
            "batch_norm": bool(self.batch_norm),
            "dropout": float(self.dropout),
        }


@declared
class CNNClassifier(_CNN, NetworkClassifier):
    """A convolutional network with batch normalisation, for classes of images.

    X is (rows, height, width), has channels first or last, or is flat. Channels are standardised
    in `fit`, a batch at a time, so uint8 images and memory maps stay as they are.

    {parameters}

    {attributes}

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from sklearn_deepeval import CNNClassifier
    >>> X, y = load_digits(return_X_y=True)
    >>> model = CNNClassifier((16, 32), max_epochs=4).fit(X[::2], y[::2])
    >>> model.input_shape_, model.score(X[1::2], y[1::2]) > 0.9
    ((1, 8, 8), True)
    """


@declared
class CNNRegressor(_CNN, NetworkRegressor):
    """A convolutional network with batch normalisation, for numbers that images show.

    It reads X as `CNNClassifier` does. y is one or several targets, in any units.

    {parameters}

    {attributes}

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from sklearn_deepeval import CNNRegressor
    >>> images = load_digits().images
    >>> ink = images.sum(axis=(1, 2))
    >>> model = CNNRegressor((16, 32), max_epochs=4).fit(images[::2], ink[::2])
    >>> model.score(images[1::2], ink[1::2]) > 0.7
    True
    """
