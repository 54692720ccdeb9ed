"""The layers for tables, laid out for a stack."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from ._layers import Calls, Layer, Linear, cast, product
from ._parameters import Stacked


class StackedCategoryEmbedding(Layer):
    def compute(self, x: Tensor, values: dict[str, Tensor]) -> Tensor:
        return self.layers[0].embed(x, values["vectors"])


class Factors:
    """A column scale's factor on each input, as (members, inputs), and the way back from them."""

    def __init__(self, scales: Sequence[Any], change: Tensor, n_inputs: int) -> None:
        own = [F.pad(x.column_of_input, (0, n_inputs - len(x.column_of_input))) for x in scales]
        self._columns, self._speed = torch.stack(own), scales[0].speed
        self.values, self.gradient = change.new_empty(2, len(scales), n_inputs)
        one = change.new_ones(())
        self.forward: Calls = [
            partial(torch.gather, change, 1, self._columns, out=self.values),
            partial(torch.add, one, self.values, alpha=self._speed, out=self.values),
        ]

    def backward(self, by_change: Tensor) -> Calls:
        return [
            by_change.zero_,
            partial(by_change.scatter_add_, 1, self._columns, self.gradient),
            partial(by_change.mul_, by_change.new_tensor(self._speed)),
        ]


class StackedColumnScale(Layer):
    def forward(self) -> Calls:
        self._factors = Factors(self.layers, self.values["change"], self.x.shape[2])
        self.output = torch.empty_like(self.x)
        scale = partial(torch.mul, self.x, self._factors.values[:, None], out=self.output)
        return [*self._factors.forward, scale]

    def backward(self, gradient: Tensor, *, first: bool) -> tuple[Calls, Tensor]:
        calls: Calls = [
            partial(torch.mul, gradient, self.x, out=self.output),
            partial(torch.sum, self.output, 1, out=self._factors.gradient),
            *self._factors.backward(self.gradients["change"]),
        ]
        return calls + [partial(gradient.mul_, self._factors.values[:, None])] * (
            not first
        ), gradient


class TableLinear(Layer):
    """The column scale and the first linear layer as one, with any embedding before them.

    The scale is folded into the weights, so the rows that members share need no gradient. `layers`
    holds each member's scale, and then its embedding if it has one.
    """

    def forward(self) -> Calls:
        scales, *embeddings = zip(*self.layers, strict=True)
        weight, n_codes = (
            self.values["weight"].mT,
            len(embeddings[0][0].starts) if embeddings else 0,
        )
        n_plain = self.x.shape[2] - n_codes
        self._factors = Factors(scales, self.values["change"], weight.shape[1])
        self._scaled, factors = weight.new_empty(weight.shape), self._factors.values[:, :, None]
        calls: Calls = [
            *self._factors.forward,
            partial(torch.mul, weight, factors, out=self._scaled),
        ]
        self._plain = self._linear(self.x[:, :, :n_plain], slice(n_plain), "bias")
        calls += self._plain.forward()
        self.output, self._embedded = self._plain.output, None
        if embeddings:
            calls += self._look_up(embeddings[0], self.x[:, :, n_plain:])
            self._embedded = self._linear(self._vectors, slice(n_plain, None))
            calls += self._embedded.forward()
            calls.append(partial(self.output.add_, self._embedded.output))
        return calls

    def backward(self, gradient: Tensor, *, first: bool) -> tuple[Calls, Tensor]:
        calls = self._plain.backward(gradient, first=True)[0]
        if self._embedded is not None:
            own = cast(gradient, self._embedded.output.dtype, calls)
            more, by_vectors = self._embedded.backward(own, first=False)
            by_table = self.gradients["vectors"]
            calls += [
                *more,
                partial(by_vectors.view(self._picked.shape).mul_, self._known),
                by_table.zero_,
                partial(by_table.scatter_add_, 1, self._index, by_vectors.view(self._picked.shape)),
            ]
        weight, by_weight = self.values["weight"].mT, self.gradients["weight"].mT
        ones = weight.new_ones(len(weight), weight.shape[2], 1)
        return [
            *calls,
            partial(torch.mul, by_weight, weight, out=self._scaled),
            *product(self._scaled, ones, self._factors.gradient[:, :, None]),
            *self._factors.backward(self.gradients["change"]),
            partial(by_weight.mul_, self._factors.values[:, :, None]),
        ], gradient

    def _linear(self, x: Tensor, inputs: slice, *others: str) -> Linear:
        """The product of x with those rows of the scaled weights."""
        values = {name: self.values[name] for name in others if name in self.values}
        gradients = {name: self.gradients[name] for name in values}
        values["weight"] = self._scaled[:, inputs].mT
        gradients["weight"] = self.gradients["weight"][:, :, inputs]
        return Linear(Stacked((), values, gradients), x, self.mode)

    def _look_up(self, embeddings: Sequence[Any], codes: Tensor) -> Calls:
        table, (_, n_rows, n_codes) = self.values["vectors"], codes.shape
        starts = torch.stack([layer.starts for layer in embeddings])[:, None]
        own = codes.new_empty(len(table), n_rows, n_codes)
        positions = own.long()
        self._index = positions.view(len(table), -1, 1).expand(-1, -1, table.shape[2])
        self._known, self._picked = own.view(len(table), -1, 1), table.new_empty(self._index.shape)
        self._vectors = self._picked.view(len(table), n_rows, -1)
        return [
            partial(torch.index_select, codes, 0, self.mode.source_of_member(), out=own),
            partial(positions.copy_, own),
            partial(positions.add_, starts),
            partial(own.clamp_max_, 1),  # Code 0 stays at zero.
            partial(torch.gather, table, 1, self._index, out=self._picked),
            partial(self._picked.mul_, self._known),
        ]


class StackedLinearPath(Layer):
    """The path never changes, so its outputs come with the batch."""

    def forward(self) -> Calls:
        calls: Calls = []
        self.output = cast(self.x, torch.float32, calls)
        self._gain = torch.stack([layer.gain for layer in self.layers])[:, None]
        offsets = self.mode.offsets
        return [*calls, partial(torch.addcmul, offsets, self.output, self._gain, out=self.output)]

    def backward(self, gradient: Tensor, *, first: bool) -> tuple[Calls, Tensor]:
        calls: Calls = [] if (self._gain == 1).all() else [partial(gradient.mul_, self._gain)]
        return calls, cast(gradient, self.x.dtype, calls)
