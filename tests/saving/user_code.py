"""User-defined objects that the fixtures reference by import path. Do not move or rename them."""

import math

from sklearn.model_selection import GroupKFold
from torch import nn


def build_perceptron(input_shape, n_outputs, width=4):
    hidden = nn.Linear(math.prod(input_shape), width)
    return nn.Sequential(
        nn.Flatten(), hidden, nn.BatchNorm1d(width), nn.ReLU(), nn.Linear(width, n_outputs)
    )


def score_two_metrics(model, X, y):
    return {"r2": model.score(X, y), "neg_max_error": -abs(model.predict(X) - y).max()}


class UnroutedGroupSplitter:
    """A splitter that reads `groups` but does not support metadata routing."""

    def get_n_splits(self, X=None, y=None, groups=None):
        return 2

    def split(self, X, y=None, groups=None):
        return GroupKFold(2).split(X, y, groups)
