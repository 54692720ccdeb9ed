"""Each kind of layer, run for all members at once on tensors of (members, rows, features).

Every call into torch, even for a view or to free a tensor, hands over Python's lock, and on small
networks that costs more than the arithmetic. So a layer is laid out once, as two lists of calls on
fixed tensors, which each step replays. The textbook layers have their gradients written out, and
the others get theirs from autograd.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ...nn import DropoutMask, bit_patterns
from ._parameters import Stacked

Calls = list[Callable[[], object]]


@dataclass(frozen=True)
class Mode:
    training: bool
    bfloat16: bool
    counts: list[int]  # of the members that read each entry of the stack's input
    offsets: Tensor  # (members, rows, outputs): what a linear path adds
    real: Tensor  # (members, rows): 1, or 0 for padding
    sparse_rows: list[Any]  # each entry's rows in CSR, if they are not in the stack's input

    def source_of_member(self) -> Tensor:
        counts = torch.tensor(self.counts)
        return torch.repeat_interleave(counts)


class Layer:
    """Reads `x` and writes `output`, which may be the same tensor."""

    def __init__(self, stacked: Stacked, x: Tensor, mode: Mode) -> None:
        self.layers: Any = stacked.layers
        self.values, self.gradients = stacked.values, stacked.gradients
        self.x, self.output, self.mode = x, x, mode
        self._leaves: dict[str, Tensor] | None = None

    def forward(self) -> Calls:
        """Allocate what is needed, and return the calls that compute `output`."""
        with torch.no_grad():  # A trial run gives the shape.
            trial = self.compute(self.x.zero_(), {k: v.clone() for k, v in self.values.items()})
        self.output = self.x.new_empty(trial.shape)
        return [self._run]

    def backward(self, gradient: Tensor, *, first: bool) -> tuple[Calls, Tensor]:
        """Calls that take the output's gradient to the parameters', and to x's unless `first`."""
        self._leaves = {name: self.values[name].detach() for name in self.gradients}
        self._x = self.x.detach()
        wanted = [leaf.requires_grad_() for leaf in self._leaves.values()]
        wanted += [] if first else [self._x.requires_grad_()]
        by_x = torch.empty_like(self.x)
        stores = [*self.gradients.values(), by_x]

        def differentiate() -> None:
            computed = torch.autograd.grad(self._traced, wanted, gradient)
            for store, value in zip(stores, computed, strict=False):
                store.copy_(value)

        return [differentiate], by_x

    def compute(self, x: Tensor, values: dict[str, Tensor]) -> Tensor:
        return self.layers[0](x)

    def _run(self) -> None:
        if self._leaves is not None:
            self._traced = self.compute(self._x, self.values | self._leaves)
            self.output.copy_(self._traced.detach())
        else:
            self.output.copy_(self.compute(self.x, self.values))


class BatchNorm(Layer):
    """Each member has its own statistics, and padding is left out of them."""

    def compute(self, x: Tensor, values: dict[str, Tensor]) -> Tensor:
        mean, variance = values["running_mean"][:, None], values["running_var"][:, None]
        if self.mode.training:
            momentum = self.layers[0].momentum
            n_rows = self.mode.real.sum(1)[:, None, None]
            shares = self.mode.real[:, None] / n_rows  # (members, 1, rows)
            batch_mean = shares @ x.float()
            centred = x - batch_mean
            batch_variance = shares @ centred.square()
            mean.lerp_(batch_mean.detach(), momentum)
            variance.lerp_(batch_variance.detach() * n_rows / (n_rows - 1), momentum)
            values["num_batches_tracked"] += 1
            variance = batch_variance
        else:
            centred = x - mean
        scale = values["weight"][:, None] * (variance + self.layers[0].eps).rsqrt()
        return torch.addcmul(values["bias"][:, None], centred, scale)


class Linear(Layer):
    """As the first layer, it may have one x for several members."""

    def forward(self) -> Calls:
        calls: Calls = []
        weight = self.values["weight"].mT  # (members, inputs, outputs)
        # A narrow layer costs little, so raw inputs and final outputs mostly keep their digits.
        wide = min(weight.shape[1:]) >= 32
        dtype = torch.bfloat16 if self.mode.bfloat16 and wide else torch.float32
        x, self._w = cast(self.x, dtype, calls), cast(weight, dtype, calls)
        self.output = x.new_empty(len(weight), x.shape[1], weight.shape[2])
        self._counts = [len(x)] if len(x) == len(weight) else self.mode.counts
        self._xs = [x]
        if len(x) < len(weight):
            self._xs = [own.expand(n, -1, -1) for own, n in zip(x, self._counts, strict=True)]
        bias = self.values["bias"][:, None] if "bias" in self.values else None
        if bias is not None and dtype is torch.bfloat16:  # Adding is slow, unless the product does.
            runs = self._by_run(cast(bias, dtype, calls), self._w, self.output)
            return calls + [partial(torch.baddbmm, b, x, w, out=out) for x, b, w, out in runs]
        calls += [call for run in self._by_run(self._w, self.output) for call in product(*run)]
        return calls + ([] if bias is None else [partial(self.output.add_, bias)])

    def backward(self, gradient: Tensor, *, first: bool) -> tuple[Calls, Tensor]:
        runs = self._by_run(gradient, self.gradients["weight"].mT)
        calls = [call for x, own, out in runs for call in product(x.mT, own, out)]
        if "bias" in self.values:
            ones = gradient.new_ones(len(gradient), 1, gradient.shape[1])
            calls += product(ones, gradient, self.gradients["bias"][:, None])
        if first:
            return calls, gradient
        by_x = torch.empty_like(self.x)
        return calls + product(gradient, self._w.mT, by_x), by_x

    def _by_run(self, *tensors: Tensor) -> Any:
        return zip(self._xs, *(tensor.split(self._counts) for tensor in tensors), strict=True)


class ReLU(Layer):
    """Works on bit patterns, which have the floats' signs and spare converting from bfloat16."""

    def forward(self) -> Calls:
        return [partial(bit_patterns(self.x).clamp_min_, 0)]

    def backward(self, gradient: Tensor, *, first: bool) -> tuple[Calls, Tensor]:
        gate = bit_patterns(self.output)  # The layers after this one have finished with it.
        return [partial(gate.clamp_max_, 1), partial(bit_patterns(gradient).mul_, gate)], gradient


class StackedDropout(Layer):
    """Members with one seed share one draw, each at its own rate."""

    positive: Tensor | None = None

    def forward(self) -> Calls:
        self._drawers = {layer.seed: layer for layer in self.layers if layer.p > 0}
        for layer in self.layers:
            layer.share_stream(self._drawers.get(layer.seed, layer))
        self._shape = tuple(self.x.shape[1:])
        n_draws = 1 if len(self._drawers) == 1 else len(self.layers)
        rates = [layer.p for layer in self.layers]
        self._mask = DropoutMask((n_draws, *self._shape), rates, self.x.dtype, self.x.device)
        return [self._draw, partial(self.x.mul_, self._mask.values)]

    def backward(self, gradient: Tensor, *, first: bool) -> tuple[Calls, Tensor]:
        return [partial(gradient.mul_, self._mask.values)], gradient

    def _draw(self) -> None:
        draws = {seed: layer.bits(self._shape) for seed, layer in self._drawers.items()}
        bits = next(iter(draws.values()))  # Any draw serves a rate of zero.
        if len(draws) > 1:
            bits = np.stack([draws.get(layer.seed, bits) for layer in self.layers])
        self._mask.fill(bits, positive=self.positive)


class ReLUDropout(StackedDropout):
    """A ReLU and the dropout after it, as one mask."""

    def forward(self) -> Calls:
        self.positive = bit_patterns(self.x)
        return super().forward()


def cast(x: Tensor, dtype: torch.dtype, calls: Calls) -> Tensor:
    """x, or a copy of it in another format that `calls` will keep up to date."""
    if x.dtype is dtype:
        return x
    copy = x.new_empty(x.shape, dtype=dtype)
    calls.append(partial(copy.copy_, x))
    return copy


def _into(out: Tensor, dtype: torch.dtype, function: Callable[..., Any], *arguments: Any) -> Calls:
    """Calls that put a result of format `dtype` into `out`."""
    if out.dtype is dtype:
        return [partial(function, *arguments, out=out)]
    result = out.new_empty(out.shape, dtype=dtype)
    return [partial(function, *arguments, out=result), partial(out.copy_, result)]


def product(a: Tensor, b: Tensor, out: Tensor) -> Calls:
    """(members, i, j) @ (members, j, k)."""
    if a.shape[2] == 1:  # An outer product, for which NumPy does not call BLAS.
        return _into(out, a.dtype, torch.mul, a, b)
    if a.dtype is not torch.float32 or not a.is_cpu:
        return _into(out, a.dtype, torch.bmm, a, b)
    # NumPy's BLAS is twice as fast as torch's on AMD's processors.
    result = out if out.dtype is a.dtype else a.new_empty(out.shape)
    calls: Calls = [partial(np.matmul, a.numpy(), b.numpy(), out=result.numpy())]
    return calls if result is out else [*calls, partial(out.copy_, result)]
