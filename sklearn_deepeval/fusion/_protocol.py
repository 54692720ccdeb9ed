"""All that fusion knows of estimators and of their work."""

import threading
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, Self


class Fusible:
    """One of our networks, as the packages that do without torch know it. Its fits can fuse."""

    def default_scoring(self) -> Any:
        """The `scoring` that its loss calls for, or None for accuracy or R²."""

    def _parse_targets(self, y: Any) -> Any:
        """Return `y` in the column order of this fitted network, with its text parsed as in fit."""

    def _settings_for_equal_updates(self, n_rows: int, all_rows: int) -> dict[str, Any]:
        """Parameters for as many updates on `n_rows` as this fitted network made on `all_rows`."""
        return {}


class Cancelled(BaseException):
    """Unwinds work whose result is no longer wanted. `except Exception` does not stop it."""


@dataclass
class Control:
    """What a stack of jobs may use, and how it keeps in touch while it trains."""

    threads: int = 1
    advance: Callable[[int], object] = int  # Takes the count of steps made since the last call.
    stop: threading.Event = field(default_factory=threading.Event)


class Job(Protocol):
    """One network to train."""

    @property
    def key(self) -> Hashable:
        """Jobs with equal keys can share a stack."""

    @property
    def kin(self) -> tuple[Hashable, ...]:
        """Neighbours in a stack share work where these are equal. The first matters most."""

    @property
    def max_stack(self) -> int:
        """The most such jobs that a stack should hold."""

    @property
    def n_steps(self) -> int:
        """The most steps that it will take."""

    @property
    def step_cost(self) -> float:
        """Multiplications a step, roughly."""

    @property
    def step_overhead(self) -> float:
        """Python's cost a step, which a stack pays once, in multiplications that take as long."""

    @property
    def working_bytes(self) -> int:
        """Memory that training will need, beyond what the job already holds."""

    @property
    def stacks(self) -> bool:
        """Whether it can share a stack. Such a job touches nothing that other code uses."""

    @property
    def may_travel(self) -> bool:
        """Whether nobody could tell if it trained in another process."""

    @property
    def runs_user_code(self) -> bool:
        """Whether a KeyboardInterrupt from within may be a callback's request to stop."""

    @property
    def uses_gpu(self) -> bool:
        """Such jobs train one at a time."""

    def cores(self) -> int:
        """How many cores the calling thread may keep busy."""

    def blas_threads(self, available: int) -> int:
        """How many of the threads that its stack may use it wants in NumPy's BLAS."""

    def without_data(self) -> tuple[Self, Any]:
        """The job as it can travel, and its data."""

    def with_data(self, data: Any) -> Self:
        """The two together again."""

    @classmethod
    def train_stack(cls, jobs: Sequence[Self], control: Control) -> list[Any]:
        """A result for each job, or the exception that ended it."""


def train_stack(jobs: Sequence[Job], control: Control) -> list[Any]:
    try:
        return jobs[0].train_stack(jobs, control)
    except Exception as error:
        return [error] * len(jobs)
