"""What a network costs to run, and a cheaper copy of it for prediction."""

import copy
from collections.abc import Sequence
from contextlib import ExitStack
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_eval

from ._modes import evaluating


def trial_run(network: nn.Module, shape: Sequence[int]) -> tuple[Any, float]:
    """The output for a batch of zeros, and roughly the multiplications that each row took."""
    products = []

    def count(layer: Any, inputs: tuple[Tensor, ...], output: Any) -> None:
        if not isinstance(layer, nn.RNNBase):
            products.append(output.numel() * layer.weight[0].numel())
        elif inputs and isinstance(inputs[0], Tensor):
            n_steps = inputs[0].numel() // layer.input_size
            products.append(n_steps * sum(weight.numel() for weight in layer.parameters()))

    with ExitStack() as hooks:
        for layer in network.modules():
            if isinstance(layer, nn.Linear | nn.Conv1d | nn.Conv2d | nn.Conv3d | nn.RNNBase):
                hooks.enter_context(layer.register_forward_hook(count))
        with evaluating(network):
            output = network(torch.zeros(*shape, dtype=torch.float32))
    return output, max(1.0, sum(products) / shape[0])


def fold_batch_norm(network: nn.Module) -> nn.Module:
    """A copy in which each convolution also does the work of a batch normalisation after it."""
    folded = copy.deepcopy(network).eval()
    for chain in [layer for layer in folded.modules() if isinstance(layer, nn.Sequential)]:
        for i, (first, second) in enumerate(pairwise(list(chain))):
            if isinstance(first, nn.Conv2d) and isinstance(second, nn.BatchNorm2d):
                chain[i], chain[i + 1] = fuse_conv_bn_eval(first, second), nn.Identity()
    return folded
