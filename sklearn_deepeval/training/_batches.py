"""Rows, and their division into batches. Slicing arrays costs a fraction of a DataLoader."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import skorch.dataset
import torch
from numpy.typing import NDArray
from torch import Tensor

from ..inputs import EncodedData, Indices


@dataclass(frozen=True, eq=False)
class Examples(skorch.dataset.Dataset):
    """Some rows of a data set. Training and validation rows share the data set's arrays."""

    inputs: EncodedData
    targets: NDArray[Any]  # of all rows, as the objective encodes them
    weights: NDArray[np.float32]  # (all rows,)
    rows: Indices
    unit_weight: float | None = None  # the weight that counts as one, if it is not these rows' mean

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def derived(self) -> dict[Any, Any]:
        """What a trainer has worked out from these inputs."""
        return {}

    def __getitem__(self, position: Any) -> tuple[NDArray[Any], NDArray[Any]]:
        rows = self.rows[position]
        inputs = self.inputs[np.atleast_1d(rows)]
        return inputs if np.ndim(rows) else inputs[0], self.targets[rows]

    @property
    def X(self) -> NDArray[Any]:
        return self.inputs[self.rows]

    @property
    def y(self) -> NDArray[Any]:
        return self.targets[self.rows]

    @cached_property
    def mean_weight(self) -> float:
        return self.unit_weight or float(self.weights[self.rows].mean(dtype=np.float64))

    @cached_property
    def is_weighted(self) -> bool:
        return self.unit_weight is not None or bool(np.ptp(self.weights[self.rows]))

    def batch(self, rows: Indices, device: str = "cpu") -> "Batch":
        X, y = (torch.from_numpy(part[rows]).to(device) for part in (self.inputs, self.targets))
        batch = Batch((X, y))
        if self.is_weighted:
            batch.weights = torch.from_numpy(self.weights[rows] / self.mean_weight).to(device)
        return batch

    @property
    def nbytes(self) -> int:
        """Roughly."""
        return 4 * int(np.prod(self.inputs.shape)) + self.targets.nbytes


class Batch(tuple[Tensor, Tensor]):
    """(X, y), as skorch expects. `weights` average one over all the rows, or are None if equal."""

    weights: Tensor | None = None


class BatchSampler:
    """One network's rows for each epoch, laid out as (batches, width).

    The order depends only on the seed and the epoch, so a fit can resume at any epoch.
    """

    def __init__(self, examples: Examples, n_batches: int, width: int, seed: int | None) -> None:
        self.examples = examples
        self._shuffler = None if seed is None else np.random.default_rng(seed)
        self._epoch, self._order = 0, examples.rows
        size, longer = divmod(len(examples), n_batches)
        self.sizes = size + (np.arange(n_batches) < longer)
        self.real = np.arange(width) < self.sizes[:, None]
        # A training batch is averaged over its own rows; validation rows all count alike.
        divisor = len(examples) / n_batches if seed is None else self.sizes[:, None]
        self._unit_shares = (self.real / (divisor * examples.mean_weight)).astype(np.float32)

    def rows(self, epoch: int) -> Indices:
        """Epochs count from one, and never go back. Padding repeats a real row."""
        while self._shuffler is not None and self._epoch < epoch:
            self._epoch += 1
            self._order = self._shuffler.permutation(self.examples.rows)
        rows = np.full(self.real.shape, self._order[0])
        rows[self.real] = self._order
        return rows

    def shares(self, rows: Indices) -> NDArray[np.float32]:
        """Each row's part in its batch's loss, which is zero for padding."""
        return self.examples.weights[rows] * self._unit_shares

    def batches(self, epoch: int, device: str) -> Iterator[Batch]:
        """Without padding."""
        for rows, size in zip(self.rows(epoch), self.sizes, strict=True):
            yield self.examples.batch(rows[:size], device)


class Loader:
    """Starts a new pass each time that it is iterated, as a DataLoader does."""

    def __init__(self, start: Callable[[], Iterator[Any]], n_batches: int) -> None:
        self._start, self._n_batches = start, n_batches

    def __iter__(self) -> Iterator[Any]:
        return self._start()

    def __len__(self) -> int:
        return self._n_batches
