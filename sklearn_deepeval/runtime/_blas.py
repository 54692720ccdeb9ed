"""The thread count of NumPy's BLAS, which is one for the whole process."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController

_in_charge = threading.Lock()


@cache
def _libraries() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def blas_threads(n_threads: int) -> Iterator[None]:
    """Set the count, unless another thread has: only the thread that set it can put it back.

    threadpoolctl applies the same rule to OpenBLAS, so a user's `threadpool_limits` on another
    thread also takes precedence.
    """
    if not _in_charge.acquire(blocking=False):
        yield
        return
    try:
        with _libraries().limit(limits=n_threads):
            yield
    finally:
        _in_charge.release()
