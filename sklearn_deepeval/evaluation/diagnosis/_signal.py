"""Whether predictions go with the targets at all, however little they gain by the metric."""

from collections.abc import Sequence

import numpy as np
from scipy.stats import rankdata

from ...inputs import Floats
from ..scoring import Estimate, Predictions, t_quantile

FALSE_ALARMS = 0.02
FEWEST_ROWS = 10  # in a fold that is ranked by itself
# Without signal, what one row lends to the prediction of another is lent back.
VARIANCE = 2


def finds_signal(models: Sequence[Estimate]) -> bool:
    """By rank correlation, which a rare class or a skewed target hides from accuracy or R²."""
    for model in models:
        folds, units = model.parts, model.units
        bar = t_quantile(units.effective, 1 - 2 * FALSE_ALARMS / len(models))
        parts = folds if min(map(len, folds)) >= FEWEST_ROWS else [Predictions.pooled(folds)]
        terms = np.concatenate([_agreement(part) for part in parts])
        if units.mean(terms) > bar * np.sqrt(VARIANCE * np.square(units.deviations(terms)).sum()):
            return True
    return False


def _agreement(predictions: Predictions) -> Floats:
    target, n = predictions.target, len(predictions)
    said = predictions.ranking() if predictions.ranking_method else predictions.response()
    if (classes := predictions.classes) is not None:
        target = target[:, None] == classes
        said = said if predictions.ranking_method else said[:, None] == classes
    target = target.reshape(n, -1)
    if said.size % target.size:  # as with a decision function for each pair of classes
        return np.zeros(n)
    said = said.reshape(*target.shape, -1).mean(axis=2)
    first, second = ((rankdata(x.astype(float), axis=0) - (n + 1) / 2) / n for x in (target, said))
    return (first * second).sum(axis=1)
