"""A wave that trains while the tasks of the next are being prepared.

With large folds, copying and transforming them takes as long as training does, and only one task
may run at a time. Without this, all cores but one would idle meanwhile.
"""

import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack
from typing import Any

from ..runtime import blas_threads
from ._protocol import Job
from ._wave import train_wave


class WaveAhead:
    def __init__(self, jobs: Sequence[Job]) -> None:
        self.jobs = jobs
        stop = threading.Event()
        with ExitStack() as stack:
            stack.enter_context(blas_threads(1))  # Set and put back between tasks, never during.
            pool = stack.enter_context(ThreadPoolExecutor(1, thread_name_prefix="deepeval-ahead"))
            stack.callback(stop.set)
            self._future = pool.submit(train_wave, jobs, None, stop)
            self.close = stack.pop_all().close

    def results(self) -> list[Any]:
        while wait([self._future], 0.2).not_done:
            pass
        self.close()
        return self._future.result()
