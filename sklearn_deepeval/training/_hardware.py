"""The CPU's number formats, torch's modes, and threads."""

import os
import re
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from typing import Any

import joblib
import torch

from ..runtime import SharedContext


@cache
def has_bfloat16() -> bool:
    """Whether this machine's processor has it, and oneDNN has not been told to leave it unused."""
    capabilities = torch.cpu.get_capabilities()
    newest = os.environ.get("ONEDNN_MAX_CPU_ISA") or os.environ.get("DNNL_MAX_CPU_ISA") or "ALL"
    is_allowed = re.search("ALL|DEFAULT|F16|FP16|AMX|AVX10", newest.upper())
    return bool(is_allowed and (capabilities.get("avx512_bf16") or capabilities.get("amx_bf16")))


def on_the_cpu() -> AbstractContextManager[Any]:
    """Set aside a default device. The context slows every call, so it is entered only if needed."""
    return nullcontext() if torch.empty(0).is_cpu else torch.device("cpu")


@contextmanager
def own_modes() -> Iterator[None]:
    """Set aside the caller's `no_grad`, `inference_mode`, `autocast` and default device."""
    # Autocast empties its cache of weights only when the outermost block ends, so inside this one
    # every step would see the first step's weights.
    no_casts = torch.autocast("cpu", enabled=False, cache_enabled=False)
    with torch.inference_mode(False), torch.enable_grad(), no_casts, on_the_cpu():
        yield


_local = threading.local()
_usual_torch_threads = SharedContext(lambda: nullcontext(torch.get_num_threads()))


def usual_threads() -> int:
    """torch's count as the user has it, even while another thread trains; within any CPU quota."""
    with _usual_torch_threads as usual:
        return min(usual, joblib.cpu_count())


@contextmanager
def torch_threads(n_threads: int) -> Iterator[None]:
    with _usual_torch_threads as usual:
        torch.get_num_threads()  # A new thread's first query would reset its count.
        outer, _local.n_threads = getattr(_local, "n_threads", None), n_threads
        torch.set_num_threads(n_threads)
        try:
            yield
        finally:
            _local.n_threads = outer
            torch.set_num_threads(outer or usual)
