"""What a frozen network makes of each image, computed once and kept."""

import math
import threading
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import cache, partial
from typing import Any

import numpy as np
import torch
from torch import nn
from xxhash import xxh3_128

from ... import training
from ...inputs import Encoded, ImageEncoder, Indices, LazyImageArray, take_rows
from ...nn import evaluating, fold_batch_norm
from ...runtime import RowCache, progress_bar

_CHUNK = 64  # images that are decoded together
_BATCH_PIXELS, _GPU_BATCH_PIXELS = 8 * 224 * 224, 64 * 224 * 224
_WORTH_FOLDING = 8  # images

_features = RowCache(2**29)


def features_of(body: nn.Module, encoder: ImageEncoder, X: Any, device: Any) -> Encoded:
    """(rows, features), for images that `read_images` has passed. `device` may be "auto"."""
    inputs, n_rows = encoder.encode(X), X.shape[0]
    sides = getattr(next(body.children()), "sides", encoder.shape[1:])
    device = training.select_inference_device(device)
    batch_pixels = _BATCH_PIXELS if device == "cpu" else _GPU_BATCH_PIXELS
    batch_size = max(1, batch_pixels // (sides[0] * sides[1]))
    network = (
        _fingerprint(body),
        encoder.mean.tobytes(),
        encoder.factor.tobytes(),
        encoder.channels_last,
        device,
    )

    def compute_features() -> Encoded:
        @cache
        def load_body() -> Callable[[Indices], torch.Tensor]:
            folded: Any = body
            if n_rows >= _WORTH_FOLDING:
                folded = fold_batch_norm(body).to(memory_format=torch.channels_last)
            stack.enter_context(evaluating(folded))
            return stack.enter_context(training.load_on_device(folded, inputs, device))

        def compute(rows: Indices, missing: list[int]) -> Any:
            run_body = load_body()
            batches = np.split(rows[missing], range(batch_size, len(missing), batch_size))
            with torch.inference_mode():
                return torch.cat([run_body(batch) for batch in batches]).numpy(force=True)

        found = []
        with training.torch_threads(training.usual_threads()), ExitStack() as stack:
            for rows in np.split(np.arange(n_rows), range(_CHUNK, n_rows, _CHUNK)):
                if is_cancelled.is_set():
                    break
                keys = [(network, key) for key in _keys(X, rows)]
                found.append(np.array(_features.rows(keys, partial(compute, rows))))
                bar.update(len(rows))
        return np.concatenate(found)

    is_cancelled = threading.Event()
    # On a thread of its own, the caller's torch modes do not apply, and torch's team ends with it.
    with progress_bar("Computing features", n_rows, "image") as bar, ThreadPoolExecutor(1) as pool:
        try:
            return pool.submit(compute_features).result()
        finally:
            is_cancelled.set()


def estimate_row_cost(body: nn.Module, sides: Sequence[int]) -> float:
    """Roughly: a published network's weights are each used at about one position per 300 pixels."""
    return sum(weight.numel() for weight in body.parameters()) * max(1, math.prod(sides) / 300)


def _keys(X: Any, rows: Indices) -> list[Hashable]:
    """A file is known without being opened. Any other image is known by its pixels."""
    if isinstance(X, LazyImageArray) and all(keys := [X.get_cache_key(row) for row in rows]):
        return keys
    block = np.ascontiguousarray(take_rows(X, rows))
    return [(block.shape[1:], block.dtype.str, xxh3_128(row).digest()) for row in block]


def _fingerprint(body: nn.Module) -> bytes:
    """It changes if a user edits a layer or a weight."""
    digest = xxh3_128(repr([x for x in body.modules() if not any(x.children())]).encode())
    for tensor in body.state_dict().values():
        if tensor.is_floating_point():
            digest.update(tensor.numpy(force=True).ravel("K"))
    return digest.digest()
