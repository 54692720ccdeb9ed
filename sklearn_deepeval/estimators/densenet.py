"""The densely connected network."""

from typing import Any

from ..nn import DenseNet
from ._family import Blueprint, Description
from ._images import count_repeats
from ._parameters import AUTO, BOOLEAN, RATE, declared, fitted, parameter, real, whole
from ._tasks import NetworkClassifier, NetworkRegressor
from .pretrained import PublishedNetwork


@declared
class _DenseNet(PublishedNetwork):
    depth: int = parameter(
        default=40,
        rule=whole(1),
        doc="""Layers with weights. CIFAR's design has 6n + 4 with bottlenecks, and 3n + 4 without.
        ImageNet's has 121, 169 or 201.""",
        kw_only=False,
    )
    growth_rate: int | str = parameter(
        default="auto",
        rule=whole(1) | AUTO,
        doc="""Channels that each layer adds. "auto" is 12 in CIFAR's design, and 32 in
        ImageNet's.""",
    )
    bottleneck: bool = parameter(
        default=True,
        rule=BOOLEAN,
        doc="Whether each layer first narrows its input to 4 · growth_rate channels.",
    )
    compression: float = parameter(
        default=0.5,
        rule=real(0, 1, "(]"),
        doc="The share of channels that is kept from one dense block to the next.",
    )
    dropout: float = parameter(
        default=0.0,
        rule=RATE,
        doc="""The share of each layer's and transition's outputs that a training step drops. With
        `pretrained`, it is the share of the head's inputs instead.""",
    )
    memory_efficient: bool = parameter(
        default=False,
        rule=BOOLEAN,
        doc="""Whether to recompute each layer in the backward pass instead of keeping its
        activations. That gives the same model, in less memory and more time.""",
    )

    growth_rate_: int = fitted(kind="int", doc="The value of `growth_rate` that was used.")

    _architecture = DenseNet
    _family_name = "densenet"

    def _family_attributes(self, description: Description) -> dict[str, Any]:
        own = {"growth_rate_": description.blueprint["growth_rate"]}
        return super()._family_attributes(description) | own

    def _layers(self) -> Blueprint:
        return super()._layers() | {
            "dropout": float(self.dropout),
            "memory_efficient": bool(self.memory_efficient),
        }

    def _cifar_layers(self) -> Blueprint:
        step, design = 6 if self.bottleneck else 3, f"bottleneck={self.bottleneck}"
        repeats = count_repeats(self.depth, fixed=4, step=step, design=design)
        return {"layers_per_block": repeats, "growth_rate": 12}

    def _chosen_layers(self) -> Blueprint:
        growth = {} if self.growth_rate == "auto" else {"growth_rate": int(self.growth_rate)}
        return {
            "bottleneck": bool(self.bottleneck),
            "compression": float(self.compression),
            **growth,
        }


@declared
class DenseNetClassifier(_DenseNet, NetworkClassifier):
    """A densely connected network (Huang et al., 2017), for classes of images.

    Each layer reuses all earlier maps, so parameters are few. It reads X as `CNNClassifier` does.

    {parameters}

    {attributes}

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from sklearn_deepeval import DenseNetClassifier
    >>> X, y = load_digits(n_class=4, return_X_y=True)
    >>> model = DenseNetClassifier(depth=16, max_epochs=6, memory_efficient=True)
    >>> model.fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.9
    True
    """


@declared
class DenseNetRegressor(_DenseNet, NetworkRegressor):
    """A densely connected network (Huang et al., 2017), for numbers that images show.

    y is one or several targets, in any units. It reads X as `CNNClassifier` does.

    {parameters}

    {attributes}

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_deepeval import DenseNetRegressor
    >>> images = np.random.default_rng(0).integers(256, size=(64, 8, 8, 3), dtype=np.uint8)
    >>> model = DenseNetRegressor(depth=10, max_epochs=2).fit(images, images.mean(axis=(1, 2)))
    >>> model.input_shape_, model.predict(images[:5]).shape
    ((3, 8, 8), (5, 3))
    """
