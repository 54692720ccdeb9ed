"""Rows for a CUDA device: resident where they fit, and otherwise sent from pinned memory."""

import math
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ..inputs import EncodedData, Indices, LazyData
from ._batches import Batch, Examples

_MAX_MEMORY_SHARE = 0.4  # of the free device memory, for one resident data set
_UPLOAD_BYTES = 2**22  # at a time
_allocation_lock = threading.Lock()  # Concurrent fits must not count the same memory as free.


def upload_array(array: NDArray[Any], device: str) -> Tensor:
    """Copy `array` to a CUDA device through pinned memory, without waiting for the device."""
    return torch.from_numpy(array).pin_memory().to(device, non_blocking=True)


def get_free_memory() -> int:
    """Return the bytes that the current device has free, or that torch has cached."""
    cached = torch.cuda.memory_reserved() - torch.cuda.memory_allocated()
    return torch.cuda.mem_get_info()[0] + cached


class DeviceInputs:
    """Encoded inputs for a CUDA device. uint8 images are sent as bytes, and scaled there."""

    def __init__(self, inputs: EncodedData, device: str) -> None:
        self.inputs, self.device = inputs, device
        self.resident: Tensor | None = None
        self._pixels = inputs.byte_pixels if isinstance(inputs, LazyData) else None
        if self._pixels is not None:
            scaling = np.array([self._pixels.mean, self._pixels.factor], np.float32)
            self._mean, self._factor = upload_array(scaling, device)

    def make_resident(self) -> None:
        """Set `resident` to all the raw rows, unless they are too large or cannot be cached."""
        if isinstance(self.inputs, LazyData) and not self.inputs.is_cacheable:
            return
        (row_count, *shape), dtype = self.inputs.shape, torch.float32
        if self._pixels is not None:
            shape, dtype = [*shape[1:], shape[0]], torch.uint8
        row_bytes = math.prod(shape) * dtype.itemsize
        with _allocation_lock:
            if row_count * row_bytes > _MAX_MEMORY_SHARE * get_free_memory():
                return
            resident = torch.empty(row_count, *shape, dtype=dtype, device=self.device)
        chunk_size = math.ceil(_UPLOAD_BYTES / row_bytes)
        for start in range(0, row_count, chunk_size):
            rows = np.arange(start, min(start + chunk_size, row_count))
            resident[start : start + chunk_size] = self.upload_rows(rows, shape[0])
        self.resident = resident

    def upload_rows(self, rows: Indices, length: int | None = None) -> Tensor:
        """Return raw rows. Sequences are padded with NaN to `length` steps, or a power of two."""
        if self._pixels is not None:
            return upload_array(self._pixels.fetch(rows), self.device)
        array = self.inputs[rows]
        length = length or min(1 << (array.shape[1] - 1).bit_length(), self.inputs.shape[1])
        if padding := length - array.shape[1]:
            array = np.pad(array, [(0, 0), (0, padding), (0, 0)], constant_values=np.nan)
        return upload_array(array, self.device)

    def scale_rows(self, raw: Tensor) -> Tensor:
        """Return raw rows as the module reads them."""
        if self._pixels is None:
            return raw
        return (raw - self._mean).mul_(self._factor).permute(0, 3, 1, 2)


@dataclass(frozen=True, eq=False)
class DeviceExamples(Examples):
    """Examples whose targets and weights are on a CUDA device, and whose inputs may be."""

    tensors: dict[str, Any] = field(default_factory=dict)  # "inputs", "targets" and any "weights"

    def batch(self, rows: Indices, device: str = "cpu") -> Batch:
        return self.select_batch(upload_array(rows, device), self.stream_rows(rows))

    def stream_rows(self, rows: Indices) -> Tensor | None:
        """Upload the raw inputs of `rows`, or return None if they are resident."""
        inputs = self.tensors["inputs"]
        return inputs.upload_rows(rows) if inputs.resident is None else None

    def select_batch(self, rows: Tensor, streamed: Tensor | None) -> Batch:
        """Return a batch without a host transfer. `streamed` is the result of `stream_rows`."""
        inputs, targets = self.tensors["inputs"], self.tensors["targets"]
        raw = inputs.resident.index_select(0, rows) if streamed is None else streamed
        batch = Batch((inputs.scale_rows(raw), targets.index_select(0, rows)))
        if self.is_weighted:
            batch.weights = self.tensors["weights"].index_select(0, rows)
        return batch


@contextmanager
def upload_examples(
    train: Examples, valid: Examples | None, device: str
) -> Iterator[tuple[DeviceExamples, DeviceExamples | None]]:
    """Hold both on the device during the block. Inputs that they share are uploaded once."""
    shared: dict[int, DeviceInputs] = {}

    def upload_split(examples: Examples) -> DeviceExamples:
        inputs, targets, weights = examples.inputs, examples.targets, examples.weights
        if id(inputs) not in shared:
            shared[id(inputs)] = DeviceInputs(inputs, device)
            shared[id(inputs)].make_resident()
        tensors = {"inputs": shared[id(inputs)], "targets": upload_array(targets, device)}
        if examples.is_weighted:
            tensors["weights"] = upload_array(weights / examples.mean_weight, device)
        return DeviceExamples(
            inputs, targets, weights, examples.rows, examples.unit_weight, tensors
        )

    uploaded = upload_split(train), None if valid is None else upload_split(valid)
    try:
        yield uploaded
    finally:  # A callback or a traceback may still reference the examples.
        for examples in filter(None, uploaded):
            examples.tensors.clear()
