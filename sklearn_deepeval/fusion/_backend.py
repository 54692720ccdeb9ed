"""`fused`, and the joblib backend that it installs."""

import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import joblib

from ..runtime import SharedContext
from ._memory import MAX_WAVE, parse_size
from ._scheduler import Call, ScheduledTask

_settings: ContextVar[tuple[float | None, str | None]] = ContextVar("fused", default=(None, None))
_local = threading.local()


@contextmanager
def fused(*, max_memory: float | str | None = None, backend: str | None = None) -> Iterator[None]:
    """Let scikit-learn's tools train many of this library's networks at once.

    Searches, cross-validation, curves, calibration and bagging give the results that they give
    without it, within rounding. All code but our training runs one task at a time. A tool that is
    given ``n_jobs=1`` does not use joblib's backend, so it does not fuse.

    Parameters
    ----------
    max_memory : int, str or None, default=None
        Bytes, or text such as ``"6GB"``. Fits join a wave while the whole process stays under
        this; one that starts above half of it may still grow by half of it. A wave always holds
        at least one fit. By default the process may grow by 4 GB, or by half of the free memory
        if that is less.
    backend : str or None, default=None
        A joblib backend, such as ``"dask"``, to train the stacks. By default they train on this
        process's threads. Where those cannot keep the cores busy, and `max_memory` is not set, long
        waves of MLPs go to joblib's worker processes.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.model_selection import cross_val_score
    >>> from sklearn_deepeval import DropoutMLPClassifier, fused
    >>> with fused():
    ...     scores = cross_val_score(DropoutMLPClassifier(), *load_iris(return_X_y=True))
    >>> bool(scores.mean() > 0.9)
    True
    """
    if backend == "multiprocessing":
        raise ValueError(
            "backend='multiprocessing' cannot hand back results as they come, and its forked "
            "workers can hang in torch. Pass backend='loky'."
        )
    outer_limit, outer_backend = _settings.get()  # They hold wherever this block is silent.
    settings = parse_size(max_memory) or outer_limit, backend or outer_backend
    token = _settings.set(settings)
    try:
        with _warning_filters, _installed(FusedBackend(*settings)):
            yield
    finally:
        _settings.reset(token)


@contextmanager
def _installed(backend: "FusedBackend") -> Iterator[None]:
    """Coroutines share a thread's joblib settings, and may leave their blocks in any order."""
    blocks = vars(_local).setdefault("blocks", {})  # each configuration, and whether it is in use
    blocks[config := joblib.parallel_config(backend, n_jobs=None)] = True
    try:
        yield
    finally:
        blocks[config] = False
        while blocks and not next(reversed(blocks.values())):
            blocks.popitem()[0].unregister()


@contextmanager
def _keep_warning_filters() -> Iterator[None]:
    """Users' threads that swap the filters at the same time can leave each other's in place."""
    filters = warnings.filters
    try:
        yield
    finally:
        warnings.filters = filters


_warning_filters = SharedContext(_keep_warning_filters)


class FusedBackend(joblib.ParallelBackendBase):
    """Runs the tasks of one thread's `Parallel` calls as coroutines."""

    default_n_jobs = 2  # Any number but 1 has `Parallel` submit its tasks here.
    supports_sharedmem = True
    uses_threads = True

    def __init__(self, max_memory: float | None, backend: str | None) -> None:
        super().__init__(nesting_level=0)
        self.max_memory = max_memory
        self.backend = backend
        self._calls: list[Call] = []

    def effective_n_jobs(self, n_jobs: int | None) -> int:
        # Estimators split their own work by this, so it is as usual unless all cores are asked for.
        if n_jobs == 0:
            raise ValueError("n_jobs == 0 in Parallel has no meaning")
        return 1 if n_jobs is None else MAX_WAVE if n_jobs < 0 else n_jobs

    def get_nested_backend(self) -> tuple["FusedBackend", None]:
        return FusedBackend(self.max_memory, self.backend), None

    def start_call(self) -> None:
        self._calls.append(Call(self.max_memory, self.backend))

    def submit(self, func: Callable[[], Any], callback: Callable[[], Any]) -> ScheduledTask:
        return self._calls[-1].add(func, callback)

    def retrieve_result(self, out: ScheduledTask, timeout: float | None = None) -> Any:
        return self._calls[-1].wait_for(out)

    def stop_call(self) -> None:
        self._calls.pop().close()
