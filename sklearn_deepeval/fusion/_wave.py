"""Training the jobs that wait at one time: grouped into stacks, one stack to a core."""

import math
import threading
from collections import defaultdict
from collections.abc import Hashable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextvars import copy_context
from typing import Any

import numpy as np

from ..runtime import available_memory, blas_threads, progress_bar
from ._protocol import Control, Job, train_stack
from ._remote import Workers, train_remotely

_MANY_CORES = 4
_WORKER_BYTES = 4e8
_MULTIPLICATIONS_A_SECOND = 2e10  # of the forward pass, while one core trains
_WORTH_STARTING = 1.0  # seconds saved. Workers take longer to start, but later waves reuse them.


def train_wave(
    jobs: Sequence[Job], workers: Workers | None = None, stop: threading.Event | None = None
) -> list[Any]:
    """A result or an exception for each job, in order."""
    cores = jobs[0].cores() if workers is None else workers.count()
    positions = group(jobs, cores, in_threads=workers is None)
    stacks = [[jobs[i] for i in stack] for stack in positions]
    title = "Training" if len(jobs) == 1 else f"Training {len(jobs)} networks"
    with progress_bar(title, sum(job.n_steps for job in jobs), "step") as bar:
        if workers is None:
            control = Control(threads=max(1, cores // len(stacks)), advance=bar.update)
            control.stop = stop or control.stop
            with blas_threads(min(job.blas_threads(control.threads) for job in jobs)):
                results = _train_on_threads(stacks, cores, control)
        else:
            results = train_remotely(stacks, workers, bar.update)
    flat = [result for of_stack in results for result in of_stack]
    return [flat[i] for i in np.argsort(np.concatenate(positions))]


def group(jobs: Sequence[Job], cores: int, *, in_threads: bool) -> list[list[int]]:
    """Positions of the jobs in each stack: costliest first, and enough to keep the cores busy."""
    alike = defaultdict(list)
    first_met: dict[Hashable, int] = {}
    ranks = [[first_met.setdefault(x, len(first_met)) for x in job.kin] for job in jobs]
    for i in sorted(range(len(jobs)), key=ranks.__getitem__):
        alike[jobs[i].key].append(i)

    def cost(members: Sequence[int]) -> float:
        return sum(jobs[i].n_steps * jobs[i].step_cost for i in members)

    cost_a_core = cost(range(len(jobs))) / cores
    stacks = []
    for members in alike.values():
        at_once = round(cost(members) / cost_a_core)
        if in_threads:  # k stacks each wait on Python k times as much as one would.
            at_once = min(at_once, int(_python_share([jobs[i] for i in members]) ** -0.5))
        at_once = max(1, at_once)
        rounds = math.ceil(len(members) / jobs[members[0]].max_stack / at_once)
        n_stacks = min(len(members), rounds * at_once)
        stacks += [stack.tolist() for stack in np.array_split(members, n_stacks)]
    return sorted(stacks, key=cost, reverse=True)


def local_workers(jobs: Sequence[Job]) -> Workers | None:
    """Processes, if there are more cores than threads can feed, and work enough to start them."""
    if jobs[0].cores() < _MANY_CORES or not all(job.may_travel for job in jobs):
        return None
    room = available_memory() / 2 // _WORKER_BYTES
    cores = int(min(jobs[0].cores(), len(jobs), room))
    stacks = group(jobs, max(1, cores), in_threads=True)
    fed = max(1, 1 / np.mean([_python_share([jobs[i] for i in stack]) for stack in stacks]))
    fed = min(fed, len(stacks))
    seconds = sum(job.n_steps * job.step_cost for job in jobs) / _MULTIPLICATIONS_A_SECOND
    if cores < max(2 * fed, _MANY_CORES) or seconds * (1 / fed - 1 / cores) < _WORTH_STARTING:
        return None
    return Workers("loky", cores)


def fill_the_cores(jobs: Sequence[Job]) -> bool:
    """Whether the jobs make a stack for each core, large enough to wait little on the others."""
    cores = jobs[0].cores()
    size, left_over = divmod(len(jobs), cores)
    return not left_over and (size >= jobs[0].max_stack or cores * _python_share(jobs[:size]) < 0.5)


def _python_share(stack: Sequence[Job]) -> float:
    """Stacks whose shares add up to more than one are slower side by side than in turn."""
    if stack[0].uses_gpu:
        return 1
    if stack[0].runs_user_code:
        return 1e-9  # Nothing is known of where its time goes.
    return min(0.8, stack[0].step_overhead / sum(job.step_cost for job in stack))


def _train_on_threads(stacks: list[list[Job]], cores: int, control: Control) -> list[list[Any]]:
    # skorch's callbacks stop a fit by raising KeyboardInterrupt. Ctrl-C reaches only the main
    # thread, so on any other the two cannot be confused.
    if len(stacks) == 1 and not stacks[0][0].runs_user_code:
        return [train_stack(stacks[0], control)]
    futures: dict[Future[list[Any]], float] = {}

    def wait_until(n_running: int, share: float) -> None:
        while running := [future for future in futures if not future.done()]:
            if len(running) <= n_running and sum(futures[f] for f in running) <= share:
                return
            wait(running, 0.2, FIRST_COMPLETED)  # Not every platform interrupts an endless wait.

    with ThreadPoolExecutor(cores, thread_name_prefix="deepeval-train") as pool:
        try:
            for stack in stacks:
                wait_until(cores - 1, 1 - _python_share(stack))
                # The context holds the caller's warning filters, if those are context-aware.
                future = pool.submit(copy_context().run, train_stack, stack, control)
                futures[future] = _python_share(stack)
            wait_until(0, 0)
            return [future.result() for future in futures]
        finally:
            control.stop.set()
