"""An MLP's prediction in NumPy, on the module's own memory.

NumPy's calls cost a fraction of torch's, which counts for one row; and its BLAS is up to twice as
fast, which counts for many.
"""

from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import nn
from torch.nn import functional as F

from ..inputs import (
    Encoded,
    EncodedData,
    Indices,
    LazyData,
    fetch_compact_rows,
    materialize_if_small,
    split_compact_chunks,
)
from ..nn import Average, ColumnScale, Dropout, LinearPath, Ramps

FEW_ROWS = 32


def numpy_forward(module: nn.Module, inputs: Any) -> Encoded:
    """The inputs may be sparse."""
    if isinstance(module, Average):
        outputs = np.stack([numpy_forward(member, inputs) for member in module])
        return module.combine(torch.from_numpy(outputs)).numpy()
    x = inputs
    for layer in module.children():
        if sparse.issparse(x) and not isinstance(layer, nn.Linear | ColumnScale):
            x = x.toarray()
        if isinstance(layer, nn.Linear):
            x = product_of_rows(x, _array(layer.weight).T)
            if (bias := layer.bias) is not None:
                x += _array(bias)
        elif isinstance(layer, nn.ReLU):
            if len(x) <= FEW_ROWS:
                np.maximum(x, 0, out=x)
            else:  # It is eight times as fast.
                torch.from_numpy(x).relu_()
        elif isinstance(layer, Ramps):
            x = _ramped(layer, x)
        elif isinstance(layer, ColumnScale):
            x = _scaled(x, layer.factors(_array), in_place=x is not inputs)
        elif isinstance(layer, LinearPath):
            x = x * _array(layer.gain) + linear_outputs(layer, inputs)
        elif not isinstance(layer, Dropout):
            x = layer(torch.from_numpy(x)).numpy()
    return x


def _ramped(ramps: Ramps, x: Encoded) -> Encoded:
    """With the rows last in memory, since NumPy is slow along a short axis."""
    slope, offset = _array(ramps.slope)[..., None], _array(ramps.offset)[..., None]
    both = np.empty((slope.size + x.shape[1], len(x)), np.float32)
    heights, both[slope.size :] = both[: slope.size].reshape(*slope.shape[:2], -1), x.T
    np.multiply(both[slope.size + _array(ramps.columns)], slope, out=heights)
    heights += offset
    heights.clip(-ramps.reach, ramps.reach, out=heights)
    return both.T


def _scaled(x: Any, factors: Encoded, *, in_place: bool) -> Any:
    if sparse.issparse(x):
        return sparse.csr_array((x.data * factors[x.indices], x.indices, x.indptr), x.shape)
    return np.multiply(x, factors, out=x if in_place else None)


def with_ramps(ramps: Ramps, inputs: EncodedData) -> EncodedData:
    """The layer's outputs for every row of the inputs."""

    def fetch(data: EncodedData, rows: Indices) -> Encoded:
        return _ramped(ramps, data[rows])

    shape = len(inputs), ramps.slope.numel() + inputs.shape[1]
    is_held = isinstance(inputs, np.ndarray)
    return materialize_if_small(LazyData(inputs, fetch, shape, may_be_held=is_held))


def linear_offsets(path: LinearPath, inputs: EncodedData) -> EncodedData:
    """The path's outputs for every row of the inputs."""

    def fetch(data: EncodedData, rows: Indices) -> Encoded:
        parts = split_compact_chunks(data, rows)
        return np.concatenate(
            [linear_outputs(path, fetch_compact_rows(data, part)) for part in parts]
        )

    shape = len(inputs), len(path.bias)
    return materialize_if_small(LazyData(inputs, fetch, shape, may_be_held=True))


def linear_outputs(path: LinearPath, inputs: Any) -> Encoded:
    *tails, core = linear_pieces(path, inputs)
    weight = _array(path.weight)
    outputs = product_of_rows(core, weight[-path.n_plain :]) + _array(path.bias)
    if tails:
        outputs += product_of_rows(tails[0], weight[: -path.n_plain])
    return np.minimum(outputs, _array(path.ceiling))


def linear_pieces(path: LinearPath, inputs: Any) -> list[Any]:
    """What the path's weights multiply: the pieces of any tails, and then one for each input."""
    columns, low, high = _array(path.tail_columns), _array(path.low), _array(path.high)
    plain = inputs if inputs.shape[1] == path.n_plain else inputs[:, : path.n_plain]
    core = _pieces(path, plain, None, low[len(columns) :], high[len(columns) :])
    if not len(columns):
        return [core]
    bounds = low[: len(columns)], high[: len(columns)]
    return [_pieces(path, plain[:, columns], _array(path.knots), *bounds), core]


def _pieces(path: LinearPath, x: Any, knots: Any, low: Any, high: Any) -> Any:
    """As in the layer, but only values that were compressed are expanded."""
    if sparse.issparse(x):
        own = (None if part is None else part[x.indices] for part in (knots, low, high))
        return sparse.csr_array((_pieces(path, x.data, *own), x.indices, x.indptr), x.shape)
    # Expanding moves a value outwards, so bounds around zero may be applied before it too.
    z = np.array(x, order="C") if knots is not None else _clip(x, low, high)
    if max(z.max(initial=0), -z.min(initial=0)) > path.clip:
        far, values = np.flatnonzero(np.abs(z) > path.clip), z.reshape(-1)
        values[far] = path.expand(values[far])
        if knots is None:
            values[far] = values[far].clip(low[far % len(low)], high[far % len(low)])
    if knots is not None:
        z = _clip(z - knots, low, high)
    return path.bent(z, _array) if _array(path.bend) else z


def _clip(x: Encoded, low: Encoded, high: Encoded) -> Encoded:
    clipped = np.maximum(x, low, order="C")  # Faster than `clip`, where the bounds are arrays.
    return np.minimum(clipped, high, out=clipped)


def _array(tensor: torch.Tensor) -> Any:
    return tensor.numpy()


def product_of_rows(x: Any, weight: Encoded) -> Encoded:
    if sparse.issparse(x):  # A weighted sum of rows of the weights, which torch prefetches.
        rows, table, starts = (torch.from_numpy(a) for a in (x.indices, weight, x.indptr[:-1]))
        return F.embedding_bag(
            rows, table, starts, mode="sum", per_sample_weights=torch.from_numpy(x.data)
        ).numpy()
    # A few rows go one by one: no threads are woken, and each rounds as it would alone.
    return (x[:, None] @ weight)[:, 0] if len(x) <= FEW_ROWS else x @ weight
