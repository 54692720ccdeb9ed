"""What twice the rows would gain, read from a learning curve.

Each doubling of the rows lowers the log of the error by a `drop`. The next drop is what curves with
such a gap between training and validation usually gain, plus a share of the drops that were
measured. `benchmarks/fit_forecast.py` fits the constants, and `benchmarks/backtest.py` tests them
on other tables.
"""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit, stdtr, stdtrit

from ...inputs import Floats
from ..scoring import corrected_standard_error
from ._gains import CONFIDENCE
from .result import MoreData

DEGREES = 4  # of the t distribution by which the real drop strays from the forecast
# Probabilities of a gain worth having. Gathering rows costs more than doing without.
UNLIKELY, LIKELY = 0.2, 0.85
FURTHEST_DOUBLINGS = 7


class Constants(NamedTuple):
    usual: tuple[float, ...] = (-3.675, 0.378, 0.227, -4.158)  # on 1, gap, unexplained and rise
    lasting: tuple[float, ...] = (-0.541, 2.68, -0.904)  # on 1, gap and rise
    earlier: tuple[float, ...] = (0.232, -0.094)  # on the two drops before the last
    doubt: float = 1.14  # how far noise discounts a measured drop
    spread: tuple[float, ...] = (0.493, 0.434, 0.005)  # on the noise, the forecast and 1


class Signs(NamedTuple):
    """What a curve shows. For many curves at once, each field has a last axis more."""

    drops: Any  # the last three, latest first
    noise: Any  # their standard errors
    gap: Any  # the share of the validation error that training rows do not show
    unexplained: Any  # the error over a dummy's
    rise: Any  # of the training error. Where it rises to meet the other, gains soon fade.
    ahead: Any  # doublings from the last measured drop to the one that is forecast


class Curve(NamedTuple):
    """Errors at growing numbers of training rows."""

    rows: Floats  # (sizes,)
    training: Floats  # (sizes,)
    validation: Floats  # (sizes, splits)
    overlap: float

    def table(self) -> pd.DataFrame:
        errors = {"training": self.training, "validation": self.validation.mean(axis=1)}
        return pd.DataFrame(errors, index=pd.Index(self.rows.round().astype(int), name="rows"))


def forecast(
    curve: Curve, n_rows: int, *, dummy_error: float | None, target: float | None, min_gain: float
) -> tuple[MoreData, pd.DataFrame | None]:
    """The forecast, and its `error`, `low` and `high` by rows up to twice `n_rows`."""
    errors = curve.validation.mean(axis=1)
    reached = n_rows if target is not None and errors[-1] <= target else None
    if errors[-1] <= 1e-12 * (dummy_error or errors.max()):
        return MoreData(0.0, 0.0, 0.0, "does_not_help", reached), None
    if len(errors) < 2:
        return MoreData(rows_needed=reached), None

    signs = read_signs(curve, n_rows, dummy_error)
    middle, spread, lasting = next_drop(signs, Constants())
    drop = middle + spread * stdtrit(DEGREES, [0.5, (1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2])
    gain, low, high = (1 - np.exp(-drop)).tolist()
    chance = stdtr(DEGREES, (middle + np.log1p(-min_gain)) / spread)
    verdict = "does_not_help" if chance < UNLIKELY else "unclear"
    if chance > LIKELY and low > -min_gain:
        verdict = "helps"
    start, decay = 1 - signs.ahead, np.clip(1 / lasting, 1.02, 2.6)

    def path(ahead: Floats) -> Floats:
        """The middle, high and low error at so many doublings of `n_rows`."""
        fall = (decay**-start - decay**-ahead) / (1 - 1 / decay)
        return errors[-1] * np.exp(-fall[:, None] * drop)

    if target is not None and reached is None:
        ahead = np.linspace(0, FURTHEST_DOUBLINGS, 100)
        enough = ahead[path(ahead)[:, 0] <= target]
        reached = max(n_rows, int(float(f"{n_rows * 2 ** enough[0]:.2g}"))) if len(enough) else None
    ahead = np.linspace(start, 1, 12)
    band = pd.DataFrame(path(ahead), index=n_rows * 2**ahead, columns=["error", "high", "low"])
    return MoreData(gain, low, high, verdict, reached), band


def read_signs(curve: Curve, n_rows: int, dummy_error: float | None) -> Signs:
    errors = curve.validation.mean(axis=1)
    error = errors[-1]
    errors = np.maximum(errors, error / 4)  # A smaller sample can be faultless by luck.
    doublings = np.log2(curve.rows / n_rows)
    spans = np.diff(doublings)
    changes = np.diff(curve.validation / errors[:, None], axis=0)
    latest = np.arange(len(spans) - 1, len(spans) - 4, -1).clip(min=0)
    training = np.where(np.isfinite(curve.training), curve.training, errors)
    return Signs(
        drops=(-np.diff(np.log(errors)) / spans)[latest],
        noise=(corrected_standard_error(changes, curve.overlap) / spans)[latest],
        gap=np.clip(1 - training[-1] / error, 0, 1),
        unexplained=np.clip(error / dummy_error, 0.02, 1) if dummy_error else 0.5,
        rise=np.clip((training[-1] - training[-3:][0]) / error, -0.3, 0.3),
        ahead=1 - doublings[-1],
    )


def next_drop(signs: Signs, constants: Constants) -> tuple[Any, Any, Any]:
    """Its middle and spread, and the share of one drop that the next keeps."""
    one, (drops, noise, gap, unexplained, rise, ahead) = np.ones_like(signs.gap), signs
    usual = np.exp(np.dot(constants.usual, [one, np.log(gap + 0.05), np.log(unexplained), rise]))
    lasting = expit(np.dot(constants.lasting, [one, gap, rise]))
    believed = drops / np.sqrt(1 + (constants.doubt * noise) ** 2 / (drops**2 + usual**2))
    middle = usual + np.dot([1, *constants.earlier], believed) * lasting**ahead
    spread = np.sqrt(np.dot(np.square(constants.spread), np.square([noise[0], middle, one])))
    return middle, spread, lasting
