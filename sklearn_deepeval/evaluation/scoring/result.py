"""A score and its interval."""

from dataclasses import dataclass
from typing import NamedTuple

from ...reporting import number


class Interval(NamedTuple):
    """The ends of a confidence interval."""

    low: float
    high: float


@dataclass(frozen=True, repr=False)
class Score:
    """A score on held-out rows.

    Attributes
    ----------
    score : float
    interval : (low, high)
        Both are NaN where the rows cannot support an interval.
    scoring : str
        The scorer's name. Higher is better.
    confidence : float
    note : str
        Why there is no interval, if there is none.
    """

    score: float
    interval: Interval
    scoring: str
    confidence: float
    note: str = ""

    def __float__(self) -> float:
        return self.score

    def __repr__(self) -> str:
        low, high = self.interval
        if self.note:
            return f"{self.scoring} {number(self.score)}, with no interval. {self.note}"
        return (
            f"{self.scoring} {number(self.score)} "
            f"({100 * self.confidence:g}% interval {number(low)} to {number(high)})"
        )
