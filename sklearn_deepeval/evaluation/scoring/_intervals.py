"""Confidence intervals, from a term for each scored row or a score for each split.

`benchmarks/intervals.py` measures their coverage.
"""

import numpy as np
from scipy.special import betaincinv, gammaincinv, ndtr, ndtri

from ...inputs import Floats, Indices
from ._units import Units, t_quantile
from .result import Interval

# The share of the allowed misses that the lower bound of a mean loss takes. The upper bound, which
# guards against errors too rare to have been seen, seldom uses its own.
LOWER_MISSES = 0.7
UNSEEN_LOSS = 40.0  # Scales the largest loss that a sample is taken to have missed.
AUC_PRIOR_UNITS = 6  # The weight of the textbook variance of an AUC against the measured one.


def corrected_standard_error(scores: Floats, overlap: float) -> Floats:
    """Standard error of a mean over the splits on the last axis (Nadeau and Bengio, 2003)."""
    # Splits share training rows, so more of them cannot remove the `overlap` part of the variance.
    return scores.std(axis=-1, ddof=1) * np.sqrt(1 / scores.shape[-1] + overlap)


def widened(confidence: float, variance_factor: float) -> float:
    """The confidence that widens an interval as a larger variance would."""
    return 2 * ndtr(ndtri((1 + confidence) / 2) * np.sqrt(variance_factor)) - 1


def variance_of_mean(values: Floats) -> float:
    """The squared standard error."""
    return values.var(ddof=1) / len(values)


def share_interval(share: float, n_trials: float, confidence: float) -> Interval:
    """Clopper and Pearson's exact interval for a proportion."""
    hits, misses, tail = share * n_trials, (1 - share) * n_trials, (1 - confidence) / 2
    return Interval(
        betaincinv(hits, misses + 1, tail) if hits > 0 else 0.0,
        betaincinv(hits + 1, misses, 1 - tail) if misses > 0 else 1.0,
    )


def resampled_interval(
    score: float,
    deviations: Floats,
    steps: Floats,
    degrees: float,
    bounds: tuple[float, float],
    confidence: float,
) -> Interval:
    """For any score, given how far one more row of each extreme kind would move it.

    As with Clopper and Pearson's, each end supposes one more row that goes its way. That keeps the
    interval honest where a class is rare, or no error was seen.
    """
    (floor, ceiling), variance = bounds, np.nansum(np.square(deviations))
    t, ends = t_quantile(degrees + 1, confidence), []
    for side, sign, bound in (0, -1, floor), (1, 1, ceiling):
        sizes, room = (sign * steps).clip(min=0), abs(bound - score)
        margin = min(sizes.max() + t * np.sqrt(variance + np.square(sizes).sum()), room)
        if np.isfinite(span := ceiling - floor) and sizes.any():
            # Near a bound that is far too wide. Read the score as a share of so many trials.
            share, n_trials = (score - floor) / span, max(room / sizes.max() - 1, 1e-3)
            if variance > 1e-20 and 0 < share < 1:
                by_variance = share * (1 - share) * span**2 / variance
                n_trials = min(n_trials, by_variance * (ndtri((1 + confidence) / 2) / t) ** 2)
            margin = min(
                margin, span * abs(share_interval(share, n_trials, confidence)[side] - share)
            )
        ends.append(score + sign * margin)
    return Interval(*ends)


def accuracy_interval(hits: Floats, units: Units, confidence: float) -> Interval:
    """The exact interval, on fewer trials where errors go together (Korn and Graubard, 1998)."""
    share, n_trials = float(np.clip(units.mean(hits), 0, 1)), units.effective
    if not units.are_plain_rows and 0 < share < 1 - 1e-12:
        # Errors often come from a few units, so it is as if one more were like the worst.
        values = units.values(hits, confidence)
        variance = variance_of_mean(values) + ((values.min() - share) / len(values)) ** 2 + 1e-300
        shrink = (ndtri((1 + confidence) / 2) / t_quantile(len(units), confidence)) ** 2
        n_trials = min(units.n_rows, shrink * share * (1 - share) / variance)
    return share_interval(round(share, 14), n_trials, confidence)


def auc_interval(influences: Floats, units: Units, labels: Indices, confidence: float) -> Interval:
    """Wilson's interval on DeLong's variance, leaning on Newcombe's where a class is scarce."""
    auc, values = np.clip(units.mean(influences), 0, 1), units.values(influences, confidence)
    by_class = (np.bincount(units.labels, units.weights * (labels == k)) for k in np.unique(labels))
    few, many = sorted(shares.sum() ** 2 / np.square(shares).sum() for shares in by_class)
    # Variances are in multiples of auc * (1 - auc), which makes them one over a number of trials.
    spread = (1 - auc) / (2 - auc) + auc / (1 + auc)
    textbook = (1 + ((few + many) / 2 - 1) * spread) / (few * many)
    measured = variance_of_mean(values) / (auc * (1 - auc)) if 1e-12 < auc < 1 - 1e-12 else textbook
    variance = np.average([measured, textbook], weights=[max(few - 1, 0), AUC_PRIOR_UNITS])
    pull = t_quantile(len(values) + AUC_PRIOR_UNITS, confidence) ** 2 * variance
    margin = np.sqrt(pull * auc * (1 - auc) + pull**2 / 4)
    return Interval((auc + pull / 2 - margin) / (1 + pull), (auc + pull / 2 + margin) / (1 + pull))


def loss_interval(losses: Floats, units: Units, confidence: float) -> Interval:
    """An interval for a mean loss, which is never negative and may have a long right tail."""
    mean, n = units.mean(losses), len(units)
    values = units.values(losses, confidence) / (mean or 1)
    deviations = values - values.mean()
    squares = np.square(deviations).sum()
    if squares < 1e-20:
        return Interval(mean, mean)

    # Below: Hall's (1992) transformation, which takes the skew out of a t statistic.
    skew = max(np.sum(deviations**3) / squares**1.5, 1e-6)
    z = t_quantile(n, 1 - 2 * LOWER_MISSES * (1 - confidence))
    low = 1 - 3 / skew * (np.cbrt(1 + skew * (z - skew / 6)) - 1) * np.sqrt(squares / (n * (n - 1)))

    # Above: a gamma bound, as if one more unit had a loss beyond any seen (after Fay and Feuer,
    # 1997). It lies further out when the sample is small or its worst unit stands alone.
    # Units that are much alike, as means of many rows are, give less cause for that.
    unlike = min(1, squares / n)
    unseen = values.max() * (1 + UNSEEN_LOSS * unlike * deviations.max() / np.sqrt(squares * n))
    padded = np.append(values, unseen)
    scale = padded.var() / (n + 2) / padded.mean()
    high = scale * gammaincinv(padded.mean() / scale, 1 - (1 - LOWER_MISSES) * (1 - confidence))
    high = max(high, np.exp(t_quantile(n, confidence) * np.sqrt(min(squares / (n * (n - 1)), 1))))
    return Interval(mean * max(low, 1 / high**2), mean * high)


def r2_interval(errors: Floats, spreads: Floats, units: Units, confidence: float) -> Interval:
    """An interval for R², from squared errors and the targets' squared deviations."""
    errors, spreads = errors / units.mean(spreads), spreads / units.mean(spreads)
    if not (error := units.mean(errors)):
        return Interval(1.0, 1.0)
    # Write spreads = slope * errors + rest, whose parts vary independently. Then
    # 1 / (1 - R²) = slope + rest / errors, and their margins add in squares on a log scale.
    by_unit = units.values(errors, confidence), units.values(spreads, confidence)
    covariance = np.cov(*by_unit)
    slope = np.clip(covariance[0, 1] / max(covariance[0, 0], 1e-300), 0, min(1, 1 / error))
    rest = by_unit[1] - slope * by_unit[0]
    from_rest = t_quantile(len(rest), confidence) * np.sqrt(variance_of_mean(rest))
    bounds = np.array(loss_interval(errors, units, confidence))
    up, down = np.hypot(np.log(error * (slope + rest.mean() / bounds)), from_rest)
    return Interval(1 - error * np.exp(down), 1 - error * np.exp(-up))
