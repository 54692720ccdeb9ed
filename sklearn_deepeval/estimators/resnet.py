"""The residual network."""

from typing import Any

from ..nn import BLOCKS, ResNet
from ._family import Blueprint, Description
from ._images import count_repeats
from ._parameters import AUTO, BOOLEAN, RATE, declared, fitted, one_of, parameter, whole
from ._tasks import NetworkClassifier, NetworkRegressor
from .pretrained import PublishedNetwork


@declared
class _ResNet(PublishedNetwork):
    depth: int = parameter(
        default=20,
        rule=whole(1),
        doc="""Layers with weights. CIFAR's design has 6n + 2 with basic blocks, and 9n + 2 with
        bottlenecks. ImageNet's has 18, 34, 50, 101 or 152. CIFAR's has 50 and 152 too, so for those
        pass `design` or `pretrained`.""",
        kw_only=False,
    )
    width: int | str = parameter(
        default="auto",
        rule=whole(1) | AUTO,
        doc="""Channels in the first stage. Each stage doubles them. "auto" is 16 in CIFAR's design,
        and 64 in ImageNet's.""",
    )
    block: str = parameter(
        default="basic",
        rule=one_of(*BLOCKS),
        doc="""Two 3×3 convolutions, or a pre-activation bottleneck of 1×1, 3×3 and 1×1. In
        ImageNet's design the depth decides.""",
    )
    stochastic_depth: float = parameter(
        default=0.0,
        rule=RATE,
        doc="""A training step keeps block l of L with probability 1 - (l / L) · stochastic_depth.
        Prediction uses every block.""",
    )
    residual: bool = parameter(
        default=True,
        rule=BOOLEAN,
        doc="False removes the shortcuts, which leaves the plain network to compare with.",
    )

    dropout: float = parameter(
        default=0.0, rule=RATE, doc="The share of the head's inputs that a training step drops."
    )
    width_: int = fitted(kind="int", doc="The value of `width` that was used.")

    _architecture = ResNet
    _family_name = "resnet"

    def _family_attributes(self, description: Description) -> dict[str, Any]:
        return super()._family_attributes(description) | {"width_": description.blueprint["width"]}

    def _layers(self) -> Blueprint:
        if self.stochastic_depth and not self.residual:
            raise ValueError(
                f"stochastic_depth={self.stochastic_depth} skips blocks by their shortcuts, and "
                "residual=False has none. Pass stochastic_depth=0, or residual=True."
            )
        rates = {"stochastic_depth": float(self.stochastic_depth), "dropout": float(self.dropout)}
        return super()._layers() | rates

    def _cifar_layers(self) -> Blueprint:
        step, design = 3 * BLOCKS[self.block].n_layers, f"block={self.block!r}"
        repeats = count_repeats(self.depth, fixed=2, step=step, design=design)
        return {"blocks_per_stage": repeats, "block": self.block, "width": 16}

    def _chosen_layers(self) -> Blueprint:
        return {"residual": bool(self.residual)} | (
            {} if self.width == "auto" else {"width": int(self.width)}
        )


@declared
class ResNetClassifier(_ResNet, NetworkClassifier):
    """A residual network (He et al., 2016), for classes of images.

    Shortcuts around each block let a deep network train. It reads X as `CNNClassifier` does.

    {parameters}

    {attributes}

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from sklearn_deepeval import ResNetClassifier
    >>> digits = load_digits()
    >>> model = ResNetClassifier(depth=8, max_epochs=6).fit(digits.images[::2], digits.target[::2])
    >>> model.n_parameters_, model.score(digits.images[1::2], digits.target[1::2]) > 0.9
    (77754, True)
    """


@declared
class ResNetRegressor(_ResNet, NetworkRegressor):
    """A residual network (He et al., 2016), for numbers that images show.

    It averages over positions, which suits amounts and counts. It reads X as `CNNClassifier` does.

    {parameters}

    {attributes}

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_deepeval import ResNetRegressor
    >>> rng = np.random.default_rng(0)
    >>> specks = rng.random((400, 6, 10)) < rng.random((400, 1, 1))
    >>> counts = specks.sum(axis=(1, 2))
    >>> model = ResNetRegressor(depth=8, width=8, max_epochs=6).fit(specks[:300], counts[:300])
    >>> model.score(specks[300:], counts[300:]) > 0.9
    True
    """
