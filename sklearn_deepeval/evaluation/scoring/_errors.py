"""The textbook costs J, which never include a penalty."""

import numpy as np

from . import _losses as losses
from .predictions import Predictions


def plain_errors(predictions: Predictions) -> dict[str, float]:
    """Half the mean squared error and any pinball loss, or the share misclassified and log loss."""
    data, terms = predictions.data, {}
    if data.task == "regressor" and len(data.quantiles) <= 1:
        terms["half_squared_error"] = losses.squared_errors(predictions) / 2
    if data.quantiles:
        terms["pinball_loss"] = losses.pinball_losses(predictions)
    if data.classification:
        terms["misclassified"] = 1 - losses.hits(predictions)
    if data.strata is not None and predictions.has("predict_proba"):
        terms["log_loss"] = losses.log_losses(predictions)
    if predictions.weights is not None and not predictions.weights.any():
        return dict.fromkeys(terms, np.nan)
    return {x: float(np.average(own, weights=predictions.weights)) for x, own in terms.items()}
