"""Which task runs next, and when the jobs that wait are trained."""

from collections import deque
from collections.abc import Callable, Sequence
from typing import Any

from ._ahead import WaveAhead
from ._memory import Budget
from ._protocol import Job
from ._remote import Workers
from ._shared_work import SharedWork
from ._task import Task, current_task
from ._wave import fill_the_cores, local_workers, train_wave

Parked = dict[Task, Sequence[Job]]


class Scheduler:
    """What an outermost `Parallel` call shares with all the calls nested in it."""

    def __init__(self, max_memory: float | None, backend: str | None) -> None:
        self.budget = Budget(max_memory)
        self.backend = backend
        self._may_start_workers = max_memory is None  # Their memory would go uncounted.
        self.parked: Parked = {}
        self.results: dict[Task, list[Any]] = {}
        self.waves = 0
        self.shared = SharedWork()
        self._ahead: WaveAhead | None = None
        self._ahead_of: Parked = {}

    def has_room(self) -> bool:
        jobs = _jobs(self.parked)
        held = [*jobs, *_jobs(self._ahead_of)]
        return self.budget.has_room([job.working_bytes for job in held]) and not self._enough(jobs)

    def advance(self) -> None:
        """No task can run, so end the wave that is ahead, and train the jobs that wait."""
        if self._ahead is not None:
            self._deliver(self._ahead_of, self._ahead.results())
            self._ahead, self._ahead_of = None, {}
        parked, self.parked = self.parked, {}
        jobs = _jobs(parked)
        if self._enough(jobs) and all(job.stacks for job in jobs):
            self._ahead, self._ahead_of = WaveAhead(jobs), parked
        elif jobs:
            self._deliver(parked, train_wave(jobs, self._workers(jobs)))
        self.waves += 1

    def close(self) -> None:
        if self._ahead is not None:
            self._ahead.close()

    def _workers(self, jobs: list[Job]) -> Workers | None:
        if self.backend is not None:
            return Workers(self.backend)
        return local_workers(jobs) if self._may_start_workers else None

    def _enough(self, jobs: list[Job]) -> bool:
        return self.backend is None and self.budget.is_ample(len(jobs)) and fill_the_cores(jobs)

    def _deliver(self, parked: Parked, results: list[Any]) -> None:
        remaining = iter(results)
        for task, jobs in parked.items():
            self.results[task] = [next(remaining) for _ in jobs]


def _jobs(parked: Parked) -> list[Job]:
    return [job for jobs in parked.values() for job in jobs]


class ScheduledTask(Task):
    def __init__(
        self, function: Callable[[], Any], dispatch_next: Callable[[], Any], scheduler: Scheduler
    ) -> None:
        super().__init__(function)
        self.dispatch_next = dispatch_next
        self.scheduler = scheduler
        self.suspended_in_wave = -1


class Call:
    """The tasks of one `Parallel` call, which the thread that made the call runs in turn."""

    def __init__(self, max_memory: float | None, backend: str | None) -> None:
        self._caller = caller = current_task()
        self._scheduler = (
            caller.scheduler
            if isinstance(caller, ScheduledTask)
            else Scheduler(max_memory, backend)
        )
        self._new: deque[ScheduledTask] = deque()
        self._suspended: deque[ScheduledTask] = deque()
        self._failed = False

    def add(self, function: Callable[[], Any], dispatch_next: Callable[[], Any]) -> ScheduledTask:
        self._new.append(ScheduledTask(function, dispatch_next, self._scheduler))
        return self._new[-1]

    def wait_for(self, task: ScheduledTask) -> Any:
        scheduler = self._scheduler
        while not task.done:
            if self._suspended and self._suspended[0].suspended_in_wave < scheduler.waves:
                self._suspended.rotate(-1)
                self._run_last()
            elif self._new and not self._failed and scheduler.has_room():
                self._suspended.append(self._new.popleft())
                # Told that a worker is free, joblib sends another task, whatever `pre_dispatch`.
                self._suspended[-1].dispatch_next()
                self._run_last()
            elif self._caller is None:
                scheduler.advance()
            else:
                self._caller.suspend()  # Other calls may have jobs to add to this wave.
        if task.error is not None:
            raise task.error
        return task.result

    def close(self) -> None:
        """End whatever an error or an interrupt has left unfinished."""
        self._new.clear()
        if self._caller is None:
            self._scheduler.close()
        while self._suspended:
            task = self._suspended.pop()
            task.cancel()
            self._scheduler.parked.pop(task, None)
            self._scheduler.results.pop(task, None)

    def _run_last(self) -> None:
        task = self._suspended[-1]
        task.resume()
        task.suspended_in_wave = self._scheduler.waves
        if task.done:
            self._suspended.pop()
        if task.error is not None:
            # An error waits for the tasks before it, so that it is the one a serial run raises.
            self._failed = True
            if not isinstance(task.error, Exception):
                raise task.error


def train(jobs: Sequence[Job]) -> list[Any]:
    """Train the jobs: at once, or inside a fused task together with those of the other tasks."""
    task = current_task()
    if isinstance(task, ScheduledTask):
        task.scheduler.parked[task] = jobs
        while task not in task.scheduler.results:
            task.suspend()
        results = task.scheduler.results.pop(task)
    else:
        results = train_wave(jobs)
    for result in results:
        if isinstance(result, Exception):
            raise result
    return results


def shared_work() -> SharedWork | None:
    """Inside a fused task, what it shares with the others."""
    task = current_task()
    return task.scheduler.shared if isinstance(task, ScheduledTask) else None
