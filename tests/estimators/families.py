"""A small network of each family that reads plain tables, for the tests that all must pass."""

import math
import sys

import cloudpickle
import pytest
from torch import nn

import sklearn_deepeval as de

cloudpickle.register_pickle_by_value(sys.modules[__name__])  # Workers cannot import the tests.


class Perceptron(nn.Sequential):
    """A user's own module, which draws from torch's global generator."""

    def __init__(self, input_shape, n_outputs, width=32, dropout=0.1):
        hidden, output = nn.Linear(math.prod(input_shape), width), nn.Linear(width, n_outputs)
        super().__init__(nn.Flatten(), hidden, nn.ReLU(), nn.Dropout(dropout), output)


LINE = {"input_shape": (1, 1, -1)}
FAMILIES = {
    "DropoutMLP": {"hidden_layer_sizes": (32,)},
    "CNN": {"channels": (8,), "convs_per_stage": 1, "hidden_layer_sizes": (16,), **LINE},
    "ResNet": {"depth": 8, "width": 4, **LINE},
    "DenseNet": {"depth": 7, "growth_rate": 8, "bottleneck": False, "compression": 1.0, **LINE},
    "RNN": {"hidden_size": 16, "num_layers": 1, "bidirectional": True},
    "Torch": {"module": Perceptron},
}


def network(family, task="Classifier", **params):
    """Trained briefly, unless `params` says otherwise."""
    return getattr(de, family + task)(**{"max_epochs": 3, **FAMILIES[family], **params})


every_family = pytest.mark.parametrize("family", FAMILIES)
