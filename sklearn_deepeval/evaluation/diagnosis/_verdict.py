"""From measured errors to a verdict, and the sentences that support it."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import pandas as pd

from ...reporting import listed, number, percent
from ..baselines import BASELINE_NAMES
from ..scoring import Gain
from ._forecast import MoreData
from ._gains import Errors, Scale
from ._remedies import Remedy

# Training time is named as the cause if it recovers this share of what the best remedy does.
TRAINING_SHARE = 0.6
SUSPICIOUS_GAP = 0.25  # Between training and validation error, as a share of the latter.


class Tried(NamedTuple):
    """A remedy, and what it did."""

    remedy: Remedy
    validation: Errors
    training_error: float
    gain: Gain  # With an interval that allows for all the remedies tried.


class Finding(NamedTuple):
    verdict: str
    reason: str


@dataclass(frozen=True)
class Evidence:
    """Everything that was measured."""

    scale: Scale
    validation: Errors
    training_error: float
    baselines: dict[str, Errors]
    has_signal: bool  # by rank correlation
    n_untried: int  # remedies for which there was no time
    tried: list[Tried]  # Best first.
    more_data: MoreData
    target: float | None  # As an error.
    min_gain: float
    averages: bool  # It is a forest or the like, whose members memorise their rows by design.

    def finding(self) -> Finding:
        """The first of these that the measurements support."""
        return (
            self._without_signal()
            or self._from_remedies()
            or self._from_baselines()
            or self._from_target()
            or self._nothing_wrong()
        )

    def headline(self, verdict: str, *, has_leaks: bool) -> str:
        """The verdict in words, where the usual ones would be surer than the evidence."""
        if verdict not in ("good", "no_signal"):
            return ""
        nothing = f"No {'fault' if verdict == 'good' else 'signal'} was found"
        if has_leaks and verdict == "good":
            return f"{nothing} in the model, but the data may leak."
        if self.n_untried:
            return f"{nothing} so far, but there was no time for {self.n_untried} of the remedies."
        is_open = (
            not self.tried
            or self.tried[0].gain.gain > 2 * self.min_gain
            or self._from_baselines()
            or (self._memorises() and not self.averages)
        )
        return "No clear fault was found." if verdict == "good" and is_open else ""

    def errors(self) -> pd.Series:
        """Every error that the verdict was measured against."""
        errors = {"training": self.training_error, "validation": self.validation.mean}
        errors |= {name: baseline.mean for name, baseline in self.baselines.items()}
        return pd.Series(errors if self.target is None else errors | {"target": self.target})

    def sentences(self, verdict: str) -> list[str]:
        """The errors, the worth of more rows, and what is left to try."""
        errors = (
            f"Error ({self.scale.name}) is {number(self.training_error)} in training and "
            f"{number(self.validation.mean)} in validation"
        )
        others = [
            f"{BASELINE_NAMES[name]} has {number(e.mean)}" for name, e in self.baselines.items()
        ]
        if self.target is not None:
            others.append(f"the target is {number(self.target)}")
        sentences = [
            f"{errors}; {listed(others)}." if others else f"{errors}.",
            self._on_more_data(),
        ]
        last = self.baselines.get("last_value")
        if last is not None and last.mean < (1 - self.min_gain) * self.validation.mean:
            sentences.append(
                "To match the last value, add recent targets to X, or predict the change."
            )
        if verdict == "no_signal" and not self.n_untried:
            sentences.append(
                "No setting can learn what X does not hold: new features are what is left."
            )
        elif self._only_features_are_left():
            sentences.append(
                "Errors stay high in training and validation whatever was tried, so new features "
                "are what is left."
            )
        return sentences

    @property
    def _gap(self) -> float:
        """The share of the validation error that the training rows do not show."""
        return 1 - self.training_error / self.validation.mean if self.validation.mean else 0.0

    def _is_clear(self, gain: Gain) -> bool:
        return gain.low > 0 and gain.gain >= self.min_gain

    def _without_signal(self) -> Finding | None:
        dummy = self.baselines.get("dummy")
        if dummy is None or self.has_signal:
            return None
        models = [
            self.validation,
            *(errors for name, errors in self.baselines.items() if name != "last_value"),
            *(one.validation for one in self.tried),
        ]
        if any(self.scale.gain(dummy, model, n_tried=len(models)).low > 0 for model in models):
            return None
        reason = "Nothing that was tried is clearly better than a constant guess."
        return Finding("no_signal", reason)

    def _from_remedies(self) -> Finding | None:
        working = [one for one in self.tried if self._is_clear(one.gain)]
        working = working or [one for one in self.tried if self._confirms_suspicion(one)]
        if not working:
            return None
        best = working[0]
        for one in working:
            if (
                one.remedy.cures == "undertrained"
                and one.gain.gain >= TRAINING_SHARE * best.gain.gain
            ):
                best = one
                break
        gain, low, high = map(percent, best.gain)
        kind, _, setting = best.remedy.name.partition(": ")
        change = f"{kind} ({setting})" if setting else kind
        reason = f"With {change}, validation error falls by {gain} ({low} to {high})."
        if best.gain.low <= 0:
            reason += " Among so many remedies that might be luck, but the training error agrees."
        return Finding(best.remedy.cures or self._fault_cured_by(best), reason)

    def _confirms_suspicion(self, one: Tried) -> bool:
        """Whether a remedy cures the fault that the training error points to, on weaker proof."""
        if self.averages:
            return False
        if self._memorises() and one.remedy.cures == "overfit":
            return one.gain.gain >= self.min_gain
        suspected = ("overfit",) if self._gap > SUSPICIOUS_GAP else ("underfit", "undertrained")
        alone = self.scale.gain(self.validation, one.validation)
        return one.remedy.cures in suspected and alone.low > 0 and alone.gain >= 2 * self.min_gain

    def _memorises(self) -> bool:
        """Whether the gap is most of the error, and large beside what there is to explain."""
        dummy = self.baselines.get("dummy")
        gap = self.validation.mean - self.training_error
        return dummy is not None and self._gap > 0.5 and gap > SUSPICIOUS_GAP * dummy.mean

    def _fault_cured_by(self, one: Tried) -> str:
        fall = self.validation.mean - one.validation.mean
        return "underfit" if self.training_error - one.training_error > fall / 2 else "overfit"

    def _from_baselines(self) -> Finding | None:
        """A fault that no remedy mended, shown by a simple model doing far better."""
        if not self.baselines:
            return None
        name, best = min(self.baselines.items(), key=lambda item: item[1].mean)
        gain = self.scale.gain(self.validation, best, n_tried=len(self.baselines))
        if gain.low < self.min_gain:
            return None
        beaten = (
            f"{BASELINE_NAMES[name].capitalize()} has {percent(gain.gain)} less validation error"
        )
        if self.training_error > best.mean:
            return Finding("underfit", f"{beaten}, and less than this model has in training.")
        restrained = any(one.remedy.cures == "overfit" for one in self.tried)
        suspect = self._gap > SUSPICIOUS_GAP and not self.averages
        if suspect and (not restrained or name == "dummy"):
            return Finding("overfit", f"{beaten}, though this model does better in training.")
        return Finding("good", f"No change to its settings clearly helps. {beaten}, though.")

    def _misses_target(self) -> bool:
        if self.target is None:
            return False
        margin = max(self.min_gain, 1.645 * self.scale.relative_noise(self.validation))
        return self.validation.mean * (1 - margin) > self.target

    def _from_target(self) -> Finding | None:
        if self.target is None or not self._misses_target():
            return None
        bias, variance = (
            self.training_error - self.target,
            self.validation.mean - self.training_error,
        )
        if (
            variance > bias
            and not self.averages
            and (self.more_data.verdict == "helps" or not self.tried)
        ):
            return Finding(
                "overfit", "It misses the target mainly by the gap from training to validation."
            )
        if bias > 0:
            return Finding("underfit", "It misses the target even on its own training rows.")
        return Finding("good", "It misses the target, but nothing that was tried clearly helps.")

    def _nothing_wrong(self) -> Finding:
        if not self.tried:
            return Finding("good", "Its errors alone show none, and no remedy was tried.")
        return Finding(
            "good",
            f"Of {len(self.tried)} remedies, none clearly lowers validation error by "
            f"{percent(self.min_gain)} or more.",
        )

    def _only_features_are_left(self) -> bool:
        if not self.tried or self.n_untried or self._from_remedies() or self._from_baselines():
            return False
        if self.target is not None:
            return self._misses_target() and self.training_error > self.target
        dummy = self.baselines.get("dummy")
        return dummy is not None and self.training_error > dummy.mean / 2

    def _on_more_data(self) -> str:
        more = self.more_data
        if math.isnan(more.gain):
            return "There is no learning curve, so the worth of more rows is unknown."
        opening = {
            "helps": "More data helps" if more.low > 0 else "More data probably helps",
            "does_not_help": "More data is unlikely to help",
            "unclear": "More data may or may not help",
        }[more.verdict]
        sentence = (
            f"{opening}: twice the rows should lower validation error by {percent(more.gain)} "
            f"({percent(more.low)} to {percent(more.high)})."
        )
        if self.target is None:
            return sentence
        if more.rows_needed is None:
            return f"{sentence} The curve gives no sign of reaching the target."
        if more.rows_needed <= len(self.scale.data):
            return f"{sentence} The rows that you have should reach the target."
        return f"{sentence} Reaching the target would take roughly {more.rows_needed:,} rows."
