"""What each row adds to the usual scores."""

import numpy as np
from scipy.special import xlogy

from ...inputs import Floats
from .predictions import Predictions


def hits(predictions: Predictions) -> Floats:
    """1 for each row whose label, or every label, is right."""
    target = predictions.target
    same = predictions.response().reshape(target.shape) == target
    return same.reshape(len(same), -1).all(axis=1).astype(float)


def log_losses(predictions: Predictions) -> Floats:
    """Clipped as scikit-learn clips them."""
    probabilities = predictions.response("predict_proba")
    column = predictions.class_codes(predictions.target)
    given = np.where(column < 0, 0, probabilities[np.arange(len(column)), column])
    floor = np.finfo(np.result_type(probabilities, np.float32)).eps
    return -np.log(np.clip(given.astype(float), floor, 1 - floor))


def brier_losses(predictions: Predictions) -> Floats:
    """Halved for two classes, as scikit-learn's are."""
    probabilities = predictions.response("predict_proba")
    n_classes = probabilities.shape[1]
    truth = predictions.class_codes(predictions.target)[:, None] == np.arange(n_classes)
    return np.square(probabilities - truth).sum(axis=1) / (2 if n_classes == 2 else 1)


def auc_influences(predictions: Predictions) -> Floats:
    """Values whose mean is the AUC and whose spread gives DeLong's variance for it."""
    levels = np.unique(predictions.ranking()[:, -1], return_inverse=True)[1]
    positive = predictions.class_codes(predictions.target) == 1
    weights = np.ones(len(positive)) if predictions.weights is None else predictions.weights
    if not (weights[positive].any() and weights[~positive].any()):
        raise ValueError("they hold only one class")
    influences = np.empty(len(levels))
    for side, sign in (positive, 1), (~positive, -1):
        others = np.bincount(levels, weights * ~side)
        outranked = ((others.cumsum() - others / 2) / others.sum())[levels[side]]
        mean, share = np.average(outranked, weights=weights[side]), weights @ side / weights.sum()
        influences[side] = 0.5 + sign * (mean - 0.5 + (outranked - mean) / share)
    return influences


def _values(predictions: Predictions) -> tuple[Floats, Floats]:
    """Targets and predictions, as (rows, targets)."""
    y = predictions.target.astype(float).reshape(len(predictions), -1)
    predicted = predictions.response().reshape(len(y), -1)
    if predicted.shape != y.shape:
        raise ValueError("the model predicts several quantiles, so use 'neg_mean_pinball_loss'")
    return y, predicted


def squared_errors(predictions: Predictions) -> Floats:
    return np.square(np.subtract(*_values(predictions))).mean(axis=1)


def absolute_errors(predictions: Predictions) -> Floats:
    return np.abs(np.subtract(*_values(predictions))).mean(axis=1)


def poisson_deviances(predictions: Predictions) -> Floats:
    y, predicted = _values(predictions)
    if y.min() < 0 or predicted.min() <= 0:
        raise ValueError("it needs targets of 0 or more, and predictions above 0")
    return 2 * (xlogy(y, y / predicted) - y + predicted).mean(axis=1)


def gamma_deviances(predictions: Predictions) -> Floats:
    y, predicted = _values(predictions)
    if min(y.min(), predicted.min()) <= 0:
        raise ValueError("it needs targets and predictions above 0")
    return 2 * (np.log(predicted / y) + y / predicted - 1).mean(axis=1)


def _shortfalls(predictions: Predictions) -> Floats:
    """(rows, targets, quantiles): how far each target is above each prediction."""
    y = predictions.target.astype(float).reshape(len(predictions), -1, 1)
    return y - predictions.response().reshape(*y.shape[:2], -1)


def pinball_losses(predictions: Predictions) -> Floats:
    shortfalls = _shortfalls(predictions)
    return (shortfalls * predictions.data.quantiles - shortfalls.clip(max=0)).mean(axis=(1, 2))


def covered(predictions: Predictions) -> Floats:
    """Whether each target is between the outer quantiles, or at most the only one."""
    shortfalls = _shortfalls(predictions)
    is_inside = shortfalls.min(axis=2) <= 0
    return (
        is_inside & (shortfalls.max(axis=2) >= 0) if shortfalls.shape[2] > 1 else is_inside
    ).mean(1)


def signed_errors(predictions: Predictions) -> Floats:
    """Errors of any model, as they are needed to tell whether neighbours err together."""
    if predictions.data.task == "regressor":
        return _shortfalls(predictions).mean(axis=(1, 2))
    return hits(predictions) if predictions.has("predict") else np.zeros(len(predictions))
