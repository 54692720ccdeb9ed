"""The results of `diagnose` and `bias_variance`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ... import reporting
from ...reporting import Page, Report, Section, listed, number, percent

if TYPE_CHECKING:
    from matplotlib.axes import Axes

HEADLINES = {
    "undertrained": "The model is undertrained.",
    "underfit": "The model is underfit.",
    "overfit": "The model is overfit.",
    "good": "The model is a good fit.",
    "no_signal": "No signal was found.",
}
REMEDIES_PRINTED = 5


@dataclass(frozen=True)
class MoreData:
    """What more rows would do.

    Attributes
    ----------
    gain, low, high : float
        The relative fall in validation error from twice the rows, with a 90% interval. They are
        NaN if no learning curve could be measured.
    verdict : {"helps", "does_not_help", "unclear"}
        Whether the gain is likely to be above `min_gain`, likely to be below it, or neither.
    rows_needed : int or None
        Roughly the rows at which `target_score` is reached. None if there is no target, or if the
        curve gives no sign of reaching it.
    """

    gain: float = np.nan
    low: float = np.nan
    high: float = np.nan
    verdict: str = "unclear"
    rows_needed: int | None = None


@dataclass(frozen=True, repr=False, eq=False)
class Diagnosis(Report):
    """The result of `diagnose`. Every interval is at 90%.

    Attributes
    ----------
    verdict : {"undertrained", "underfit", "overfit", "good", "no_signal"}
    evidence : list of str
        The reason for the verdict, then the errors and what else follows from them.
    more_data : MoreData
        `gain`, `low`, `high`, `verdict` and `rows_needed`.
    remedies : DataFrame
        A row for each remedy tried, best first: `remedy`, the relative fall in validation error
        `gain`, between `low` and `high`, and the unfitted `estimator`. The intervals hold together,
        so a `low` above zero is a clear gain even though many were tried.
    errors : Series
        The error in training and in validation, the baselines', and the target's if given.
    error_name : str
        What the errors measure: the distance from the score of a perfect model.
    curve : DataFrame
        Training and validation error by number of training rows.
    skipped : dict of str
        What was left out, and why.
    notes, leaks : list of str
    """

    verdict: str
    evidence: list[str]
    more_data: MoreData
    remedies: pd.DataFrame
    errors: pd.Series
    error_name: str
    curve: pd.DataFrame
    skipped: dict[str, str]
    notes: list[str]
    _band: pd.DataFrame | None
    leaks: Sequence[str] = ()
    _headline: str = ""  # in place of the usual one, where that would be too sure

    def plot(self) -> "list[Axes]":
        """Draw the learning curve and, under it, any remedies."""
        if self.remedies.empty:
            return [self.plot_curve()]
        above, below = reporting.stacked_axes(len(self.remedies))
        return [self.plot_curve(above), self.plot_remedies(below)]

    def plot_curve(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the learning curve with its forecast band."""
        return reporting.draw_learning_curve(
            self.curve, self._band, label=self.error_name, target=self.errors.get("target"), ax=ax
        )

    def plot_remedies(self, ax: "Axes | None" = None) -> "Axes":
        """Draw each remedy's gain with its interval."""
        gains = self._gains()
        return reporting.draw_intervals(
            gains,
            "gain",
            label="fall in validation error",
            chosen=gains.index[gains["low"] > 0],
            legend=("clear gain", "no clear gain"),
            gains=True,
            ax=ax,
        )

    def _gains(self) -> pd.DataFrame:
        return self.remedies.set_index("remedy")[["gain", "low", "high"]]

    def _page(self, *, whole: bool) -> Page:
        sections = [
            Section(
                "Remedies",
                self._gains().map(percent),
                self.plot_remedies,
                REMEDIES_PRINTED,
                f"A gain is the fall in validation error ({self.error_name})."
                * (whole and len(self.remedies) > 0),
                reporting.interval_inches(len(self.remedies)),
            ),
            Section(
                f"Learning curve: {self.error_name}", self.curve, self.plot_curve, printed_rows=0
            ),
        ]
        by_reason: dict[str, list[str]] = {}
        for name, reason in self.skipped.items():
            by_reason.setdefault(reason, []).append(name)
        notes = [f"Left out: {listed(names, limit=20)}. {why}" for why, names in by_reason.items()]
        answer = f"{self._headline or HEADLINES[self.verdict]} {self.evidence[0]}"
        return Page(
            "Diagnosis", answer, self.evidence[1:], self.leaks, sections, notes + self.notes
        )


@dataclass(frozen=True, repr=False)
class BiasVariance(Report):
    """The result of `bias_variance`, in which `error` = `bias` + `variance`.

    Attributes
    ----------
    loss : {"squared", "zero_one"}
    error : float
        The mean squared error, or the share misclassified, of the resampled models.
    bias : float
        The error of their mean, or of their vote. It includes the noise in the target, which one
        data set cannot separate from it.
    variance : float
        What their disagreement adds. For 0-1 loss this is Domingos's (2000) net variance, which is
        reduced by the rows where straying from a wrong vote gives the right class.
    spread : float
        Their disagreement itself: for 0-1 loss, how often a model differs from the vote.
    """

    loss: str
    error: float
    bias: float
    variance: float
    spread: float

    def _page(self, *, whole: bool) -> Page:
        name = "mean squared error" if self.loss == "squared" else "share misclassified"
        answer = (
            f"The {name} is {number(self.error)}: {number(self.bias)} from bias, and "
            f"{number(self.variance)} from variance."
        )
        caveat = (
            "Bias includes the noise in the target, which one data set cannot separate from it."
        )
        return Page("Bias and variance", answer, [caveat], [], [], [])
