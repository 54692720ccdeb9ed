"""Loading a stack's batches into the fixed arrays that its program reads."""

import math
from collections.abc import Iterator
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...inputs import Indices, fetch_compact_rows
from ._sources import Source

_BLOCK_VALUES = 2**16  # Each source's rows are fetched about this many values at a time.


class StackLoader:
    """`x` has an entry for each run of members with one source, padded with zeros to the widest.

    The other arrays have one for each member: `y`, each row's share of the loss, whether it is
    `real` or padding, and the `offsets` of a linear path. With `n_inputs=0` the entries are in
    `sparse_rows` instead.
    """

    def __init__(self, sources: list[Source], n_inputs: int, n_outputs: int) -> None:
        runs = [(source, len(list(members))) for source, members in groupby(sources)]
        self._sources, self.counts = [x for x, _ in runs], [n for _, n in runs]
        (n_batches, width), targets = (
            sources[0].sampler.real.shape,
            sources[0].sampler.examples.targets,
        )
        rows = len(sources), width
        n_offsets = 0 if sources[0].offsets is None else n_outputs
        size = min(n_batches, math.ceil(_BLOCK_VALUES / (width * max(1, n_inputs, n_offsets))))
        self._inputs = np.zeros((len(runs), size, width, n_inputs), np.float32)
        self._offsets = np.zeros((len(runs), size, width, n_offsets), np.float32)
        self.sparse_rows: list[Any] = [] if n_inputs else [None] * len(runs)
        self._real = np.stack([x.sampler.real for x in sources], dtype=np.float32)
        self.x = self._inputs[:, 0].copy() if size > 1 else self._inputs[:, 0]
        self.y = np.empty((*rows, *targets.shape[1:]), targets.dtype)
        self.shares, self.real = np.empty((2, *rows), np.float32)
        self.offsets = np.empty((*rows, n_offsets), np.float32)

    def load(self, epoch: int) -> Iterator[None]:
        """Each of the epoch's batches in turn."""
        samplers, size = [source.sampler for source in self._sources], self._inputs.shape[1]
        rows = [sampler.rows(epoch) for sampler in samplers]
        pairs = list(zip(samplers, rows, strict=True))
        shares = np.repeat([x.shares(own) for x, own in pairs], self.counts, axis=0)
        targets = np.repeat([x.examples.targets[own] for x, own in pairs], self.counts, axis=0)
        for step in range(len(rows[0])):
            if (place := step % size) == 0:
                for i, source in enumerate(self._sources):
                    some = rows[i][step : step + size].ravel()
                    if not self.sparse_rows:
                        _fetch(source.inputs, some, self._inputs[i])
                    if source.offsets is not None:
                        _fetch(source.offsets, some, self._offsets[i])
                offsets = self._offsets.repeat(self.counts, axis=0)
            for i in range(len(self.sparse_rows)):
                self.sparse_rows[i] = fetch_compact_rows(self._sources[i].inputs, rows[i][step])
            self.x[...], self.y[...] = self._inputs[:, place], targets[:, step]
            self.shares[...], self.real[...] = shares[:, step], self._real[:, step]
            self.offsets[...] = offsets[:, place]
            yield


def _fetch(inputs: Any, rows: Indices, block: NDArray[np.float32]) -> None:
    out = block.reshape(-1, block.shape[-1])[: len(rows), : inputs.shape[1]]
    if isinstance(inputs, np.ndarray) and out.flags.c_contiguous:
        inputs.take(rows, axis=0, out=out, mode="clip")  # Any other mode goes through a copy.
    else:
        out[...] = inputs[rows]
