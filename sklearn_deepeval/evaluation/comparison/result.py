"""The result of comparing models."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import pandas as pd

from ... import reporting
from ...inputs import Floats
from ...reporting import Page, Report, Section, listed, number
from ._pairs import pair_table
from ._ties import may_be_best

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MODELS_SHOWN = 15
FEWEST_SPLITS = 5


@dataclass(frozen=True, repr=False, eq=False)
class Comparison(Report):
    """The result of `compare`.

    Attributes
    ----------
    best : name
        The model with the highest mean score.
    tied : list of names
        The models that may be the best, leader first. They hold the truly best one with at least
        the `confidence`.
    pairs : DataFrame
        A row for each pair, `first` having the higher mean. `difference` lies between `low` and
        `high`; `t` is corrected for overlapping splits; `p` is two-sided, and `p_adjusted` allows
        for the number of pairs (Holm). `prob_better` is the probability that `first` is better at
        all, and `prob_equivalent` that the difference is within `rope`.
    scores : DataFrame
        A row for each model, best first, and a column for each split.
    failed : list of names
        A search's candidates that have no score on some split, and are left out.
    scoring : str
    confidence : float
    rope : float or None
    leaks, notes : list of str
    """

    best: Hashable
    tied: list[Hashable]
    pairs: pd.DataFrame
    scores: pd.DataFrame
    failed: list[Hashable]
    scoring: str
    confidence: float
    rope: float | None
    _summary: pd.DataFrame
    leaks: Sequence[str] = ()
    notes: Sequence[str] = ()

    @classmethod
    def of(
        cls,
        scores: pd.DataFrame,
        summary: pd.DataFrame,
        evidence: Floats,
        *,
        overlap: float,
        confidence: float,
        rope: float | None,
        **others: Any,
    ) -> Self:
        """Rank and test models, given tables that have a row for each.

        The tests use `evidence`, which is `scores` unless the folds were too small for those.
        """
        order = (-summary["mean"].to_numpy()).argsort(kind="stable")
        scores, summary, evidence = scores.iloc[order], summary.iloc[order], evidence[order]
        pairs = pair_table(
            pd.DataFrame(evidence, scores.index), overlap, rope=rope, confidence=confidence
        )
        tied = scores.index[may_be_best(evidence, overlap, confidence)].tolist()
        return cls(
            tied[0],
            tied,
            pairs,
            scores,
            confidence=confidence,
            rope=rope,
            _summary=summary,
            **others,
        )

    def summary(self) -> pd.DataFrame:
        """A row for each model, best first: `mean`, `low`, `high` and `fit_time` in seconds.

        With `n_seeds`, `seed_std` and `split_std` are the spread of one score due to each.
        """
        return self._summary.copy()

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the leading models' scores with their intervals, marking those that tie."""
        return reporting.draw_intervals(
            self._summary.head(MODELS_SHOWN),
            "mean",
            label=f"validation {self.scoring}",
            chosen=self.tied,
            legend=("best, or tied with it", "worse"),
            ax=ax,
        )

    def _page(self, *, whole: bool) -> Page:
        lead = f"{self.best} has the best {self.scoring}, {number(self._summary['mean'].iloc[0])}"
        if self.tied[1:]:
            answer = f"{lead}, but its lead over {listed(self.tied[1:])} may be noise."
        else:
            answer = f"{lead}, and is clearly better than every other model."
        evidence = [
            f"All were scored on the same {self.scores.shape[1]} splits. Intervals are at "
            f"{100 * self.confidence:g}%. Models are compared split by split, so two can differ "
            "clearly though their intervals overlap."
        ]
        if self.tied[1:] and self.scores.shape[1] < FEWEST_SPLITS:
            evidence.append(
                f"{self.scores.shape[1]} splits are too few to tell close models apart. Use more "
                "folds, or repeat them, as RepeatedKFold does."
            )
        hidden = ["first", "t", "p"] + ["prob_equivalent"] * (self.rope is None)
        against_best = self.pairs[: min(len(self.scores), MODELS_SHOWN) - 1].drop(columns=hidden)
        shown = self._summary.head(MODELS_SHOWN).drop(columns="fit_time", errors="ignore")
        sections = [
            Section(
                f"Validation {self.scoring}",
                shown,
                self.plot,
                inches=reporting.interval_inches(len(shown)),
            ),
            Section(
                f"The lead of {self.best}",
                against_best.set_index("second").rename_axis("over"),
                printed_rows=0,
            ),
        ]
        notes = list(self.notes)
        if len(self.scores) > MODELS_SHOWN:
            notes.append(f"These are the best {MODELS_SHOWN} of {len(self.scores):,} models.")
        if self.failed:
            notes.append(f"Left out, having no score on some split: {listed(self.failed)}.")
        return Page("Comparison", answer, evidence, self.leaks, sections, notes)
