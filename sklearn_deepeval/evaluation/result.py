"""The result of an evaluation."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from .. import reporting
from ..reporting import Page, Report, Section, listed, number, percent
from ..runtime import check_count
from ..splitting import Split
from . import error_analysis
from .baselines import BASELINE_NAMES
from .error_analysis import HeldOut
from .scoring import Interval, Metric, Score, scoring_for_rare_class

if TYPE_CHECKING:
    from matplotlib.axes import Axes

J_DEFINED = (
    "J is the error without any penalty: J_train on training rows, J_cv on validation rows and "
    "J_test on test rows."
)
SPENT = (
    "If you change the model after looking at these rows, its next score on them will be too "
    "good. To look first, evaluate with cv on the training rows alone."
)


@dataclass(frozen=True, repr=False, eq=False)
class Evaluation(Report):
    """The result of `evaluate`. It keeps the held-out rows, and each split's model.

    Attributes
    ----------
    score : float
        The test score, or with `cv` its mean over the outer splits. Where those are too small
        for the metric, it is the score of all their rows together.
    interval : (low, high)
        Both are NaN where the rows cannot support an interval, and `notes` then says why.
    scoring : str
    confidence : float
    estimator : estimator
        Fitted on all rows but the test rows, or with `cv` on all rows.
    errors : DataFrame
        J_train, J_cv and J_test in columns, without any penalty. Its rows are half_squared_error,
        or misclassified and log_loss.
    baselines : DataFrame
        The `score`, `low` and `high` of simple models on the same rows; the share of each one's
        error that the model removes, as `gain`, `gain_low` and `gain_high`; and the `verdict` on
        the model: better, worse or unclear.
    search_score : float or None
        The validation score that a search gave its own winner, by the search's own metric.
    optimism : float or None
        How far `search_score` is above the test score by that metric.
    leaks : list of str
    notes : list of str
        What was left out, and why.
    splits : list of (training rows, test rows)
    """

    score: float
    interval: Interval
    scoring: str
    confidence: float
    estimator: Any
    errors: pd.DataFrame
    baselines: pd.DataFrame
    search_score: float | None
    optimism: float | None
    leaks: list[str]
    notes: list[str]
    splits: list[Split]
    _held_out: HeldOut | None = None  # Format 1 kept none.
    _search_scoring: str = ""

    @cached_property
    def predictions(self) -> pd.DataFrame:
        """The held-out rows by position in X, with `y`, `prediction` and any probabilities.

        Several classes, targets or quantiles get a column each, such as `probability_cat`.
        """
        return error_analysis.prediction_table(self._rows().folds)

    @cached_property
    def metrics(self) -> pd.DataFrame:
        """A row for each metric: `score`, `low` and `high`, and the same for each baseline.

        They are those of a list given as `scoring`, or else the usual ones for the task.
        """
        return self._rows().metric_table()

    def slices(self) -> pd.DataFrame:
        """The ranges and categories of single columns where the model does clearly worse.

        The columns are `feature`, the `slice` in words, the count of its `rows`, its `error` from
        `low` to `high`, the error `elsewhere`, and the `metric` of those errors. The worst comes
        first. Where errors have nothing to do with X, there is none in 97% of cases.
        """
        held_out = self._rows()
        return error_analysis.find_slices(held_out.folds, held_out.metric, self.confidence)

    def importances(self, scoring: Any = None) -> pd.DataFrame:
        """How far the score falls when each column of X is shuffled among the held-out rows.

        The table has `importance`, `low` and `high` for each column, largest first. `scoring` is
        by default the evaluation's, but never accuracy where a class is rare.
        """
        held_out = self._rows()
        metric = self._keen_metric() if scoring is None else held_out.metric_for(scoring)
        return error_analysis.importances(held_out, metric)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the model's score and the baselines', with their intervals."""
        return reporting.draw_intervals(
            self._scores(), "score", label=f"test {self.scoring}", chosen=["model"], ax=ax
        )

    def plot_mistakes(self, n: int = 12, ax: "Axes | None" = None) -> "Axes":
        """Draw the `n` surest or largest errors: as pictures if X holds images, or else as bars."""
        check_count(n, "n", least=1)
        return error_analysis.plot_mistakes(self._rows(), n, ax)

    def _rows(self) -> HeldOut:
        if self._held_out is None:
            raise ValueError(
                "This result was saved before results kept their rows. Run evaluate again."
            )
        return self._held_out

    def _keen_metric(self) -> Metric:
        held_out = self._rows()
        keener = scoring_for_rare_class([self.estimator], held_out.data)
        return (
            held_out.metric_for(keener)
            if keener and self.scoring == "accuracy"
            else held_out.metric
        )

    def _scores(self) -> pd.DataFrame:
        model = pd.DataFrame([(self.score, *self.interval)], ["model"], ["score", "low", "high"])
        return pd.concat([model, self.baselines[model.columns]]) if len(self.baselines) else model

    def _page(self, *, whole: bool) -> Page:
        scores = self._scores()
        inches = reporting.interval_inches(len(scores)) if whole else 0
        title, held_out = f"Test {self.scoring} beside baselines on the same rows", self._held_out
        sections = [
            Section(title, scores, self.plot, None if held_out is None else 0, inches=inches)
        ]
        if held_out is not None:
            caption = (
                f"Higher is better. Intervals are at {percent(self.confidence)}. "
                "The dummy is the best constant for each metric." * whole
            )
            table = self.metrics.filter(["score", "low", "high", *self.baselines.index])
            sections.append(Section("Metrics", table, caption=caption))
            if whole:
                views = self.slices, self.importances, self._keen_metric().name
                sections += error_analysis.error_sections(held_out, *views)
        sections.append(Section("Errors", self.errors, caption=J_DEFINED * (not self.errors.empty)))
        notes = [*self.notes, *[SPENT] * whole]
        return Page("Evaluation", self._answer(), self._evidence(), self.leaks, sections, notes)

    def _answer(self) -> str:
        n_tested = len(np.unique(np.concatenate([test for _, test in self.splits])))
        where = f"{n_tested:,} rows that no fit saw"
        if len(self.splits) > 1:
            where = f"{n_tested:,} rows, each held out in one of {len(self.splits)} splits"
        if np.isnan(self.interval.low):
            return f"Test {self.scoring} {number(self.score)} on {where}, with no interval."
        return f"Test {Score(self.score, self.interval, self.scoring, self.confidence)} on {where}."

    def _evidence(self) -> list[str]:
        evidence = [_versus(self.scoring, self.baselines)]
        if self._held_out is not None and self.scoring == "accuracy":
            evidence += self._on_rare_class(self._held_out)
        if self.search_score is not None and self.optimism is not None:
            tested, by = self.search_score - self.optimism, self._search_scoring or "its own metric"
            evidence.append(
                f"By {by}, the search's winner scored {number(self.search_score)} on validation "
                f"rows, and {number(tested)} on the test rows."
            )
        return list(filter(None, evidence))

    def _on_rare_class(self, held_out: HeldOut) -> list[str]:
        data, name = (
            held_out.data,
            "roc_auc" if "roc_auc" in self.metrics.index else "balanced_accuracy",
        )
        if not data.has_rare_class or name not in self.metrics.index:
            return []
        shares = np.bincount(np.asarray(data.strata), data.weights)
        share = percent(shares.min() / shares.sum())
        rare = f"The class {data.classes[shares.argmin()]} is only {share} of the data"
        baselines = held_out.versus_baselines(held_out.metric_for(name))[1]
        return [
            f"{rare}, so accuracy says little. {_versus(name, baselines.filter(['dummy'], axis=0))}"
        ]


def _versus(scoring: str, baselines: pd.DataFrame) -> str:
    """What the paired differences show."""
    if "verdict" not in baselines or baselines.empty:
        return ""
    clauses: list[str] = []
    for verdict, names in baselines.groupby("verdict", sort=False).groups.items():
        others = listed([BASELINE_NAMES[name] for name in names])
        if verdict == "unclear":
            clauses.append(f"it is unclear whether the model differs from {others}")
        else:
            clauses.append(f"the model is clearly {verdict} than {others}")
    return f"By {scoring}, {'; '.join(clauses)}."
