"""One score from the predictions of many splits."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ...inputs import Floats
from ._known_metrics import AreaUnderCurve
from ._metric import Metric, Parts
from .predictions import Predictions

# With fewer in a fold, a score such as F1 or R² is biased there.
FEWEST_UNITS, FEWEST_OF_A_CLASS = 30, 5
UNEQUAL = 1.5  # the ratio of two folds' weights
MOST_BLOCKS = 50


def must_pool(metric: Metric, folds: Parts) -> bool:
    """Whether the score of all the rows is right, and the mean of the folds' scores is not."""
    if len(folds) == 1 or not metric.replays(folds[0]) or any(map(metric.is_total, folds[:5])):
        return False
    if not np.isfinite([metric.score(fold) for fold in folds]).all():
        return True
    if isinstance(metric, AreaUnderCurve) or not any(map(_is_small, folds)):
        return False
    totals = [len(fold) if fold.weights is None else fold.weights.sum() for fold in folds]
    return not metric.is_mean or bool(max(totals) > UNEQUAL * min(totals))


def _is_small(fold: Predictions) -> bool:
    data = fold.data
    n_units = len(fold) if data.groups is None else len(pd.unique(data.groups[fold.rows]))
    if data.strata is not None:
        counts = np.bincount(data.strata[fold.rows], minlength=len(data.classes))
    else:
        counts = fold.target.sum(axis=0) if data.classification else np.array([n_units])
    return n_units < FEWEST_UNITS or bool(counts.min() < FEWEST_OF_A_CLASS)


def parts_to_score(metric: Metric, folds: Parts, pool: bool | None = None) -> Parts:
    pool = must_pool(metric, folds) if pool is None else pool
    if pool:
        metric.score(folds[0])  # This shows which responses it needs.
    return [Predictions.pooled(folds)] if pool else folds


def checked_score(metric: Metric, parts: Parts, model_name: str = "the estimator") -> float:
    """The mean score of the parts, or an error that says why there is none."""
    for part in parts:
        if not np.isfinite(score := metric.score(part)):
            cause = f"It is {score}, so check that the predictions are finite"
            try:
                metric.compute(part)
            except (ValueError, ZeroDivisionError, AttributeError) as error:
                cause = f"The cause is: {str(error).rstrip('.')}"
            if part.classes is not None and len(absent := set(part.classes) - set(part.target)):
                cause = f"They lack the class {min(map(str, absent))!r}"
            raise ValueError(
                f"The {metric.name} of {model_name} is undefined on {len(part):,} held-out rows. "
                f"{cause}. Hold out more rows, pass cv, or change the scoring."
            )
    return float(np.mean([metric.score(part) for part in parts]))


def split_scores(metric: Metric, by_split: Sequence[Parts], pool: bool) -> Floats:
    """A value for each split, such that they vary as scores do and their mean is the score.

    A split may have been run with several seeds. If pooled, the values are a jackknife's.
    """
    if not pool:
        return np.array([np.mean([metric.score(fold) for fold in own]) for own in by_split])
    whole = Predictions.pooled([fold for own in by_split for fold in own])
    n_blocks = min(MOST_BLOCKS, len(by_split))
    block_of_split = np.arange(len(by_split)) % n_blocks
    blocks = np.repeat(block_of_split, [sum(map(len, own)) for own in by_split])
    without = np.array(
        [metric.score(whole.take(np.flatnonzero(blocks != k))) for k in range(n_blocks)]
    )
    without = np.where(np.isfinite(without), without, metric.score(whole))[block_of_split]
    stretch = (n_blocks - 1) * np.sqrt(len(by_split) / n_blocks)
    return metric.score(whole) + stretch * (without.mean() - without)
