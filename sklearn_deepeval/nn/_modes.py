"""Training and eval modes, where parts of a network differ in them."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from torch import nn


@contextmanager
def evaluating(network: nn.Module) -> Iterator[None]:
    """Eval mode, and afterwards each layer's own mode again."""
    modes = {layer: layer.training for layer in network.modules()}
    if any(modes.values()):
        network.eval()
    try:
        yield
    finally:
        for layer, training in modes.items():
            if layer.training != training:
                layer.training = training


def frozen_parts(network: nn.Module) -> list[nn.Module]:
    """The parts in eval mode whose weights are all frozen. Training leaves them in eval mode."""
    weights = list(network.parameters())
    if weights and not network.training and not any(weight.requires_grad for weight in weights):
        return [network]
    return [part for child in network.children() for part in frozen_parts(child)]


def batch_norms(network: nn.Module) -> list[Any]:
    """The layers of batch normalisation that keep running statistics."""
    kinds = nn.BatchNorm1d | nn.BatchNorm2d | nn.BatchNorm3d
    return [x for x in network.modules() if isinstance(x, kinds) and x.track_running_stats]
