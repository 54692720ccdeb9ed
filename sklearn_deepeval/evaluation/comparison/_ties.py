"""Which models may be the best: multiple comparisons with the best, after Hsu (1984).

A few splits give only a rough standard error for one pair of models, and a correction for many
pairs would then rule out nothing. So each model borrows the noise of those that are ahead of it.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from ...inputs import Floats
from ._pairs import RELATIVE_ROUNDING

FAR = 2.5  # standard deviations of a leading model's score on one split, if that is well known
LEADERS = 5


def may_be_best(scores: Floats, overlap: float, confidence: float) -> NDArray[np.bool_]:
    """For scores of shape (models, splits), with the highest mean first."""
    n_splits, tail = scores.shape[1], (1 - confidence) / 2
    behind, ahead = scores[0] - scores[1:], np.arange(1, len(scores))
    rounding = RELATIVE_ROUNDING * np.abs(scores[0]).mean()
    gap, factor = behind.mean(axis=1) - rounding, np.sqrt(1 / n_splits + overlap)
    own = stdtrit(n_splits - 1, 1 - tail) * behind.std(axis=1, ddof=1)

    # The spread of a difference between any two of the models so far, by analysis of variance.
    centred = behind - behind.mean(axis=1, keepdims=True)
    squares = np.square(centred).sum(axis=1).cumsum() - np.square(centred.cumsum(axis=0)).sum(
        axis=1
    ) / (ahead + 1)
    degrees = ahead * (n_splits - 1)
    shared = stdtrit(degrees, 1 - tail / ahead) * np.sqrt(2 * squares.clip(min=0) / degrees)
    is_worse = gap > factor * np.maximum(own, shared)

    # However much its shortfall varies, a model is worse if that is far on every split.
    spreads = scores[:LEADERS].std(axis=1, ddof=1)
    usual = np.array([np.quantile(spreads[: k + 1], 0.5, method="lower") for k in range(LEADERS)])
    far = np.maximum(FAR, stdtrit(degrees, 1 - tail)) * usual[ahead.clip(max=LEADERS) - 1]
    return np.r_[True, ~(is_worse | (behind.min(axis=1) > far + rounding))]
