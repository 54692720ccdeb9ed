"""Choosing among candidates from their validation scores."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

RELATIVE_ROUNDING = 1e-11


def choose(scores: ArrayLike, *, rule: str) -> int:
    """The index of the candidate that a rule picks.

    Parameters
    ----------
    scores : array-like of shape (n_candidates, n_folds)
        Validation scores, higher being better, with the simplest candidate first. A candidate
        with any NaN or infinite score is never picked.
    rule : {"best", "one_standard_error"}
        Pick the highest mean score, or the simplest candidate within one standard error of it.
        One fold has no standard error, so the rules then agree. Means that are equal to eleven
        digits tie, and a tie goes to the simplest candidate.

    Examples
    --------
    >>> scores = [[0.70, 0.72], [0.88, 0.90], [0.86, 0.94]]
    >>> choose(scores, rule="best"), choose(scores, rule="one_standard_error")
    (2, 1)
    """
    check_rule(rule)
    scores = np.asarray(scores, dtype=np.float64)
    defined = np.flatnonzero(np.isfinite(scores).all(axis=1))
    if not len(defined):
        raise ValueError(
            "No candidate has a finite score on every fold, so none can be chosen. "
            "Check that the fits succeed and that the score is defined on each fold."
        )

    means = scores[defined].mean(axis=1)
    bar = means.max() - RELATIVE_ROUNDING * abs(means.max())
    best = defined[np.argmax(means >= bar)]
    if rule == "one_standard_error" and scores.shape[1] > 1:
        bar -= standard_error(scores[best])
    return int(defined[np.argmax(means >= bar)])


def check_rule(rule: str) -> None:
    if rule not in ("best", "one_standard_error"):
        raise ValueError(f"rule must be 'best' or 'one_standard_error', got {rule!r}.")


def standard_error(scores: NDArray[np.float64]) -> NDArray[np.float64]:
    """The textbook s/√K over the last axis; NaN for a single fold."""
    if scores.shape[-1] == 1:
        return np.full(scores.shape[:-1], np.nan)
    return scores.std(axis=-1, ddof=1) / np.sqrt(scores.shape[-1])
