"""Which stacked layer stands for which layer of a module."""

from typing import Any

from torch import nn

from ...nn import CategoryEmbedding, ClippedLinearPath, ColumnScale, Dropout, LinearPath, Ramps
from . import _layers as layers
from . import _table_layers as tables
from ._parameters import Stacked

_WRITTEN_OUT: dict[type[nn.Module], type[layers.Layer]] = {
    nn.Linear: layers.Linear,
    nn.ReLU: layers.ReLU,
    Dropout: layers.StackedDropout,
    ColumnScale: tables.StackedColumnScale,
    LinearPath: tables.StackedLinearPath,
    ClippedLinearPath: tables.StackedLinearPath,
}
_STACKED = _WRITTEN_OUT | {
    nn.BatchNorm1d: layers.BatchNorm,
    CategoryEmbedding: tables.StackedCategoryEmbedding,
}


def has_written_gradient(layer: nn.Module) -> bool:
    return type(layer) in _WRITTEN_OUT or isinstance(layer, Ramps | CategoryEmbedding)


def layer_kinds(
    positions: list[Stacked], *, training: bool
) -> list[tuple[type[layers.Layer], Stacked]]:
    """How to run each position that has anything to do."""
    kinds: list[tuple[type[layers.Layer], Stacked]] = []
    for position in positions:
        kind = _STACKED.get(type(position.layers[0]), layers.Layer)
        if isinstance(position.layers[0], Ramps):  # Their outputs come with the batch.
            continue
        if kind is layers.Linear and kinds and kinds[-1][0] is tables.StackedColumnScale:
            front = [own for _, own in reversed(kinds)]  # the scale, and any embedding
            values, gradients = dict(position.values), dict(position.gradients)
            for own in front:
                values, gradients = values | own.values, gradients | own.gradients
            by_member: list[Any] = list(zip(*(own.layers for own in front), strict=True))
            kind, position, kinds = tables.TableLinear, Stacked(by_member, values, gradients), []
        if kind is layers.StackedDropout:
            if not training or not any(layer.p for layer in position.layers):
                continue
            if kinds and kinds[-1][0] is layers.ReLU:
                kinds.pop()
                kind = layers.ReLUDropout
        kinds.append((kind, position))
    return kinds
