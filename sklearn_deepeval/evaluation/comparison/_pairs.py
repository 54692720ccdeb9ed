"""Which differences between models are more than noise."""

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

from ...inputs import Floats
from ..scoring import corrected_standard_error

MAX_MODELS = 2000
RELATIVE_ROUNDING = 1e-9


def pair_table(
    scores: pd.DataFrame, overlap: float, *, rope: float | None, confidence: float
) -> pd.DataFrame:
    """The corrected t-test, and its Bayesian reading, for each pair of rows of (models, splits)."""
    if len(scores) > MAX_MODELS:
        raise ValueError(
            f"{len(scores):,} models make too many pairs; the limit is {MAX_MODELS:,} models. "
            "Compare the leading ones in a smaller search."
        )
    values, degrees = scores.to_numpy(), scores.shape[1] - 1
    first, second = np.triu_indices(len(values), 1)
    means = values.mean(axis=1)
    difference = means[first] - means[second]
    error = np.concatenate(
        [corrected_standard_error(row - values[k + 1 :], overlap) for k, row in enumerate(values)]
    )
    # Models that agree but for rounding must not be told apart by it.
    rounding = RELATIVE_ROUNDING * np.maximum(np.abs(means[first]), np.abs(means[second]))
    difference[np.abs(difference) <= rounding] = 0
    error = np.maximum(error, np.maximum(rounding / 100, 1e-150))

    t, width = difference / error, rope or 0.0
    p = 2 * stdtr(degrees, -np.abs(t))
    margin = stdtrit(degrees, (1 + confidence) / 2) * error
    within = stdtr(degrees, (width - difference) / error) - stdtr(
        degrees, (-width - difference) / error
    )
    return pd.DataFrame(
        {
            "first": scores.index[first],
            "second": scores.index[second],
            "difference": difference,
            "low": difference - margin,
            "high": difference + margin,
            "t": t,
            "p": p,
            "p_adjusted": holm(p),
            "prob_better": stdtr(degrees, t),
            "prob_equivalent": within,
        }
    )


def holm(p: Floats) -> Floats:
    """Holm's step-down adjustment of p-values for their number."""
    order = np.argsort(p)
    adjusted = np.empty_like(p)
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
    return np.minimum(adjusted, 1)
