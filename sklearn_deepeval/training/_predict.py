"""Running a trained network."""

import copy
import math
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, nullcontext
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from ..inputs import EncodedData, Indices, estimate_row_size, fetch_compact_rows
from ..nn import MLP, Average
from ..runtime import blas_threads
from ._device_data import DeviceInputs
from ._devices import move_module, use_device
from ._hardware import on_the_cpu, torch_threads, usual_threads
from ._numpy_forward import FEW_ROWS, numpy_forward

_BATCH_COST = 5e8  # multiplications
_DEEP_BATCH_COST = 1.5e9  # Convolutions and recurrences do more work on each value that they hold.
_GPU_BATCH_COST = 2e11
_BATCH = 2048, 2**21  # rows, and input values
_MLP_BATCH = 5120, 2**19  # With fewer rows, its threads mostly wait for Python's lock.
_MAX_OUTPUTS = 2**19  # in a batch
_LATER_LAYERS = 200  # They cost about as much as this many inputs.
_MAX_THREADS = 8  # More would wait for Python's lock.
_BLOCK = 32  # rows
_CHEAP_BLOCK = 5e7  # multiplications


def predict(
    module: nn.Module,
    inputs: EncodedData,
    row_cost: float,
    n_outputs: int,
    finish: Callable[[Tensor], Tensor],
    device: str = "cpu",
) -> NDArray[Any]:
    """A batch at a time: the module's outputs in float32, and then `finish` on them in float64."""
    n_rows, is_mlp = len(inputs), isinstance(module, MLP | Average) and device == "cpu"
    n_values: float = math.prod(inputs.shape[1:])
    if is_mlp and n_rows > FEW_ROWS:  # Sparse rows cost what they hold.
        held = min(n_values, _LATER_LAYERS + estimate_row_size(inputs))
        row_cost, n_values = row_cost * held / n_values, held
    batch_cost = _DEEP_BATCH_COST if len(inputs.shape) > 2 else _BATCH_COST
    batch_cost = batch_cost if device == "cpu" else _GPU_BATCH_COST
    max_rows, max_values = _MLP_BATCH if is_mlp else _BATCH
    fitting = min(batch_cost / row_cost, max_values / n_values, _MAX_OUTPUTS / n_outputs, max_rows)
    batch_size = _BLOCK * math.ceil(fitting / _BLOCK)
    # BLAS rounds differently in a few leftover rows. Where padding to whole blocks is cheap, it
    # makes a row's prediction independent of the rows that it came with.
    block = _BLOCK if _BLOCK * row_cost < _CHEAP_BLOCK and not is_mlp else 1
    if module.training:
        module.eval()

    own_threads = 1 if is_mlp and n_rows > FEW_ROWS else None
    if not is_mlp and n_rows * row_cost > _CHEAP_BLOCK:
        own_threads = min(usual_threads(), torch.get_num_threads())

    def predict_from(start: int) -> NDArray[Any]:
        size = min(batch_size, n_rows - start)
        rows = start + np.arange(block * math.ceil(size / block)) % size
        with _modes(own_threads):
            if is_mlp:
                outputs = numpy_forward(module, fetch_compact_rows(inputs, rows))
            else:
                outputs = run_module(rows).numpy(force=True)
            outputs = outputs.reshape(len(rows), -1)[:size]
            if not np.isfinite(outputs).all():
                broken = start + np.flatnonzero(~np.isfinite(outputs).all(axis=1))
                raise ValueError(
                    f"The network's output is not finite for rows {broken[:5].tolist()}. Check "
                    "them for extreme values, or refit with a smaller learning_rate."
                )
            return finish(torch.from_numpy(outputs.astype(np.float64))).numpy()

    # An MLP calls both NumPy and torch. Threads of one that spin beside the other's can make that
    # take 20 times as long, so each has one, and the batches are shared among threads instead.
    with (
        blas_threads(1) if is_mlp and n_rows > FEW_ROWS else nullcontext(),
        load_on_device(module, inputs, device) as run_module,
    ):
        if n_rows <= batch_size:
            return predict_from(0)
        starts = range(0, n_rows, batch_size)
        n_threads = min(usual_threads(), len(starts), _MAX_THREADS) if is_mlp else 1
        with ThreadPoolExecutor(n_threads) as pool:
            batches = (pool.map if n_threads > 1 else map)(predict_from, starts)
            for start, batch in zip(starts, batches, strict=True):
                if not start:
                    results = np.empty((n_rows, *batch.shape[1:]), batch.dtype)
                results[start : start + batch_size] = batch
    return results


@contextmanager
def load_on_device(
    module: nn.Module, inputs: EncodedData, device: str
) -> Iterator[Callable[[Indices], Tensor]]:
    """Yield a function from row indices to the module's outputs. A GPU gets a copy of `module`."""
    if device == "cpu":
        yield lambda rows: module(torch.from_numpy(inputs[rows]))
        return
    with use_device(device):
        loaded: list[Any] = [
            move_module(copy.deepcopy(module), device),
            DeviceInputs(inputs, device),
        ]
        try:
            yield lambda rows: loaded[0](loaded[1].scale_rows(loaded[1].upload_rows(rows)))
        finally:
            loaded.clear()


def _modes(n_threads: int | None) -> ExitStack:
    """Only those that are needed, since each takes as long as a small layer does."""
    with ExitStack() as stack:
        stack.enter_context(torch.inference_mode())
        if torch.is_autocast_enabled("cpu"):
            stack.enter_context(torch.autocast("cpu", enabled=False))
        stack.enter_context(on_the_cpu())
        if n_threads:
            stack.enter_context(torch_threads(n_threads))
        return stack.pop_all()
