"""Running the experiments of a diagnosis, with a progress bar and within a time budget."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

from ...runtime import progress_bar
from ...splitting import Split
from .._fitting import OUT_OF_TIME, Trial, first_line, run, run_trial
from ..dataset import Dataset
from ..scoring import Metric, checked_score, must_pool, parts_to_score

TRAINING_ROWS_SCORED = 1000
RESPONSES = "predict", "predict_proba", "decision_function"  # for the search for signal


class Experiment(NamedTuple):
    """One estimator, to be fitted and scored on every split."""

    name: str
    estimator: Any
    splits: list[Split]
    cost: float  # A guess at its time, in multiples of the original estimator's.


@dataclass
class CrossValidator:
    """Where experiments run. If `fusing`, as many as possible are submitted together."""

    data: Dataset
    metric: Metric
    deadline: float  # In seconds since the epoch, which other processes can check too.
    fusing: bool

    def __post_init__(self) -> None:
        self.progress = progress_bar("diagnose", 0, "fit")
        self.skipped: dict[str, str] = {}
        self.pool = False  # whether the folds are too small for the metric
        self._seconds = 0.0  # What the original estimator took.

    def run_original(self, estimator: Any, splits: list[Split]) -> tuple[list[Split], list[Trial]]:
        """The splits that there was time for, two at least, and the estimator's outcomes."""
        start = time.time()
        tasks = [
            self._task(estimator, split, keep_model=index == 0, responses=RESPONSES)
            for index, split in enumerate(splits)
        ]
        self.progress.total += len(tasks)
        # Fused fits all start at once, so under a deadline two go first to show what they cost.
        n_first = 2 if math.isfinite(self.deadline) else len(tasks)
        outcomes = self._run(tasks[:n_first])
        each = (time.time() - start) / n_first
        rest = [
            partial(_by, self.deadline, task)
            for place, task in enumerate(tasks[n_first:], start=1)
            if time.time() + place * each < self.deadline
        ]
        outcomes += self._run(rest) if rest else []
        self._seconds = time.time() - start
        done = [index for index, outcome in enumerate(outcomes) if outcome is not None]
        if len(done) < len(splits):
            self.skipped[f"{len(splits) - len(done)} of the {len(splits)} splits"] = OUT_OF_TIME
        trials = [outcomes[index].on(self.data) for index in done]
        folds = [trial.tested for trial in trials]
        self.pool = must_pool(self.metric, folds)
        checked_score(self.metric, parts_to_score(self.metric, folds, self.pool))
        return [splits[index] for index in done], trials

    def run_all(self, experiments: Sequence[Experiment]) -> dict[str, list[Trial]]:
        """The outcomes of the experiments that succeed in time. `skipped` explains the others."""
        self.progress.total += sum(len(experiment.splits) for experiment in experiments)
        waiting, finished = list(experiments), {}
        while wave := self._next_wave(waiting):
            tasks = [
                partial(_by, self.deadline, partial(_attempt, self._task(each.estimator, split)))
                for each in wave
                for split in each.splits
            ]
            results = iter(self._run(tasks))
            for each in wave:
                outcomes = [next(results) for _ in each.splits]
                failures = [
                    found or OUT_OF_TIME for found in outcomes if not isinstance(found, Trial)
                ]
                trials = [] if failures else [trial.on(self.data) for trial in outcomes]
                if reason := failures[0] if failures else self._why_unscored(trials):
                    self.skipped[each.name] = reason
                else:
                    finished[each.name] = trials
        self.skipped |= {experiment.name: OUT_OF_TIME for experiment in waiting}
        return finished

    def _task(self, estimator: Any, split: Split, **options: Any) -> Callable[[], Trial]:
        n_rows = max(TRAINING_ROWS_SCORED, len(split[1]))
        return partial(
            run_trial, estimator, self.data, split, [self.metric], n_training_rows=n_rows, **options
        )

    def _why_unscored(self, trials: list[Trial]) -> str:
        try:
            folds = [trial.tested for trial in trials]
            checked_score(self.metric, parts_to_score(self.metric, folds, self.pool), "it")
        except ValueError as error:
            return first_line(error)
        return ""

    def _next_wave(self, waiting: list[Experiment]) -> list[Experiment]:
        """Take the first experiment that should end in time or, if fusing, all that should."""
        wave, seconds_left = [], self.deadline - time.time()
        for experiment in list(waiting):
            if experiment.cost * self._seconds < seconds_left:
                seconds_left -= experiment.cost * self._seconds
                wave.append(experiment)
                if not self.fusing:
                    break
        waiting[:] = [each for each in waiting if each.name not in {taken.name for taken in wave}]
        return wave

    def _run(self, tasks: Sequence[Callable[[], Any]]) -> list[Any]:
        if self.fusing:  # Fused tasks stay in this process, so each can move the bar as it ends.
            return run([partial(self._counted, task) for task in tasks])
        results = run(tasks)
        self.progress.update(len(tasks))
        return results

    def _counted(self, task: Callable[[], Any]) -> Any:
        result = task()
        self.progress.update()
        return result


def _by(deadline: float, task: Callable[[], Any]) -> Any:
    return task() if time.time() < deadline else None


def _attempt(task: Callable[[], Trial]) -> Trial | str:
    try:
        return task()
    except Exception as error:  # A remedy that cannot be used must not end the diagnosis.
        return first_line(error.__cause__ or error)
