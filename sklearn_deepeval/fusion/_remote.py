"""Sending whole stacks to another joblib backend, such as a Dask cluster."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import joblib

from ..runtime import blas_threads
from ._protocol import Control, Job, train_stack

_ATTEMPTS = 3


@dataclass(frozen=True)
class Workers:
    backend: str
    n_jobs: int = -1

    def count(self) -> int:
        with joblib.parallel_config(backend=self.backend):
            return max(1, joblib.effective_n_jobs(self.n_jobs))


def train_remotely(
    stacks: list[list[Job]], workers: Workers, advance: Callable[[int], object]
) -> list[list[Any]]:
    """Each stack's results. Stacks that were lost with a worker are sent again."""
    # Candidates have their own copies of a fold. A backend sends an argument once if it is one
    # object, so equal data are made one object, and travel beside the jobs instead of inside them.
    distinct: dict[str, Any] = {}
    tasks = {}
    for i, stack in enumerate(stacks):
        bare, data = zip(*(job.without_data() for job in stack), strict=True)
        shared = [distinct.setdefault(joblib.hash(own), Payload(own)) for own in data]
        tasks[i] = joblib.delayed(_train)(i, bare, *shared)

    results: dict[int, list[Any]] = {}
    for attempt in range(1, _ATTEMPTS + 1):
        try:
            with joblib.parallel_config(backend=workers.backend) as config:
                _keep_remote(config["backend"])
                parallel = joblib.Parallel(
                    workers.n_jobs, batch_size=1, return_as="generator_unordered"
                )
                for i, results[i] in parallel([t for i, t in tasks.items() if i not in results]):
                    advance(sum(job.n_steps for job in stacks[i]))
            break
        except Exception:  # A fit's own error comes back as its result, so this is the backend's.
            if attempt == _ATTEMPTS:
                raise
    return [results[i] for i in range(len(stacks))]


def _keep_remote(backend: Any) -> None:
    """Told of one worker, joblib would run the stacks here, even one that kills its process."""
    if not getattr(backend, "supports_sharedmem", False):
        count = backend.effective_n_jobs
        backend.effective_n_jobs = lambda n_jobs: max(2, count(n_jobs))


class Payload:
    """Data that tells Dask its size, and is therefore sent ahead of the tasks that share it."""

    def __init__(self, data: Any) -> None:
        self.data = data

    def __sizeof__(self) -> int:
        return sum(part.nbytes for part in self.data if part is not None)


def _train(position: int, bare: Sequence[Job], *payloads: Payload) -> tuple[int, list[Any]]:
    jobs = [job.with_data(payload.data) for job, payload in zip(bare, payloads, strict=True)]
    with blas_threads(1):
        return position, train_stack(jobs, Control())
