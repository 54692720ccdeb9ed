"""The first layer of a stack whose rows are sparse."""

from functools import partial
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from ...inputs import Indices
from .._numpy_forward import product_of_rows
from ._layers import Calls, Layer, product
from ._table_layers import Factors


class SparseLinear(Layer):
    """Touches only the weights of the columns that a batch uses. Any column scale is part of it.

    The rows are in the mode's `sparse_rows`, and x has no columns.
    """

    def forward(self) -> Calls:
        weight, n_members = self.values["weight"].mT, sum(self.mode.counts)
        self._weight, self._sources = weight.numpy(), self.mode.source_of_member().tolist()
        self.output = weight.new_empty(n_members, self.x.shape[1], weight.shape[2])
        self._factors, calls = None, []
        if "change" in self.values:
            scales = [own[0] for own in self.layers]
            self._factors = Factors(scales, self.values["change"], weight.shape[1])
            calls += self._factors.forward
        calls.append(self._multiply)
        if "bias" in self.values:
            calls.append(partial(self.output.add_, self.values["bias"][:, None]))
        return calls

    def backward(self, gradient: Tensor, *, first: bool) -> tuple[Calls, Tensor]:
        calls: Calls = [
            self.gradients["weight"].zero_,
            partial(self._differentiate, gradient.numpy()),
        ]
        if "bias" in self.values:
            ones = gradient.new_ones(len(gradient), 1, gradient.shape[1])
            calls += product(ones, gradient, self.gradients["bias"][:, None])
        if self._factors is not None:
            calls.insert(0, self._factors.gradient.zero_)
            calls += self._factors.backward(self.gradients["change"])
        return calls, gradient

    def _multiply(self) -> None:
        for i, source in enumerate(self._sources):
            x = self.mode.sparse_rows[source]
            if self._factors is not None:
                scaled = x.data * self._factors.values[i].numpy()[x.indices]
                x = sparse.csr_array((scaled, x.indices, x.indptr), x.shape)
            self.output[i] = torch.from_numpy(product_of_rows(x, self._weight[i]))

    def _differentiate(self, gradient: Any) -> None:
        by_weight = self.gradients["weight"].mT.numpy()
        used_columns = [_used_columns(x) for x in self.mode.sparse_rows]
        for i, source in enumerate(self._sources):
            used, columns = used_columns[source]
            own = product_of_rows(columns, gradient[i])
            if self._factors is not None:
                by_factor = np.einsum("ij,ij->i", own, self._weight[i, used])
                self._factors.gradient[i].numpy()[used] = by_factor
                own *= self._factors.values[i].numpy()[used, None]
            by_weight[i, used] = own


def _used_columns(x: Any) -> tuple[Indices, Any]:
    """Their positions, and a CSR array that has a row for each."""
    used, places = np.unique(x.indices, return_inverse=True)
    return used, sparse.csc_array((x.data, places, x.indptr), (len(used), x.shape[0])).tocsr()
