"""A stack's pass over one batch, laid out once and replayed."""

from collections.abc import Iterator
from functools import partial

import torch
from torch import Tensor

from ..objectives import BoundLoss, Objective
from ._kinds import layer_kinds
from ._layers import Calls, Linear, Mode, cast
from ._loader import StackLoader
from ._parameters import StackedParameters
from ._sparse import SparseLinear
from ._table_layers import TableLinear


class Program:
    """`batches` loads an epoch's batches in turn, and the other methods work on the latest."""

    def __init__(
        self,
        parameters: StackedParameters,
        loader: StackLoader,
        objective: Objective,
        *,
        training: bool,
        bfloat16: bool,
    ) -> None:
        self._loader = loader
        self._forward: Calls = []
        loaded = loader.x, loader.y, loader.shares, loader.real, loader.offsets
        x, y, shares, real, offsets = map(torch.from_numpy, loaded)
        self._batch = x, y, shares
        mode = Mode(training, bfloat16, loader.counts, offsets, real, loader.sparse_rows)
        kinds = layer_kinds(parameters.positions, training=training)
        if loader.sparse_rows:
            kinds[0] = SparseLinear, kinds[0][1]
        elif len(x) < len(y) and kinds[0][0] not in (Linear, TableLinear):  # They read shared rows.
            shared, x = x, x.new_empty(len(y), *x.shape[1:])
            self._forward.append(
                partial(torch.index_select, shared, 0, mode.source_of_member(), out=x)
            )
        layers = []
        for kind, position in kinds:
            layers.append(kind(position, x, mode))
            self._forward += layers[-1].forward()
            x = layers[-1].output
        self.outputs = cast(x, torch.float32, self._forward)
        self.loss: BoundLoss = objective.bind(self.outputs, y, shares)

        self._backward: Calls = []
        if training:
            gradient = cast(self.loss.gradient, x.dtype, self._backward)
            first = next(i for i, layer in enumerate(layers) if layer.gradients)
            for layer in reversed(layers[first:]):
                calls, gradient = layer.backward(gradient, first=layer is layers[first])
                self._backward += calls

    def batches(self, epoch: int) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
        """The same three tensors each time: inputs, targets, and each row's share of the loss."""
        return (self._batch for _ in self._loader.load(epoch))

    def forward(self) -> Tensor:
        for call in self._forward:
            call()
        return self.outputs

    def backward(self) -> None:
        """Take the gradient that `loss` has left to the parameters."""
        for call in self._backward:
            call()
