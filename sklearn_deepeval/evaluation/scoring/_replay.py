"""Showing a scorer predictions that no one model made: pooled, resampled or made up."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

from .predictions import RESPONSES, Predictions

RAREST_CLASSES = 3  # Each of these gets rows made up.


class Replay(BaseEstimator):
    """Stands in for a model, and answers for the one X that it is to be asked about."""

    def __init__(self, predictions: Predictions, X: Any) -> None:
        self.predictions, self.X = predictions, X

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name not in RESPONSES or not self.predictions.has(name):
            raise AttributeError(f"the model has no {name}")

        def respond(X: Any) -> Any:
            if X is not self.X:
                raise ValueError("the scorer asks about other rows")
            return self.predictions.response(name)

        respond.__name__ = name
        return respond


class _ClassifierReplay(ClassifierMixin, Replay):
    @property
    def classes_(self) -> Any:
        classes, target = self.predictions.classes, self.predictions.data.target
        return np.tile([0, 1], (target.shape[1], 1)) if classes is None else classes


class _RegressorReplay(RegressorMixin, Replay):
    pass


def replay_of(predictions: Predictions, X: Any) -> Replay:
    kind = _ClassifierReplay if predictions.data.classification else _RegressorReplay
    return kind(predictions, X)


def perfect(predictions: Predictions, *, opposite: bool = False) -> Predictions:
    """Predictions that are all right or, for classes, all wrong."""
    target, classes = predictions.target, predictions.classes
    if classes is not None:
        codes = (predictions.class_codes(target) + opposite) % len(classes)
        target, sure = classes[codes], np.equal.outer(codes, range(len(classes))).astype(float)
    elif predictions.data.classification:
        target = sure = 1 - target if opposite else target
    else:
        return replace(
            predictions.without_model(),
            responses={"predict": _like(predictions, target)},
            scores={},
        )
    margins = 2.0 * (sure[:, 1] if classes is not None and len(classes) == 2 else sure) - 1
    made = {"predict": target, "predict_proba": sure, "decision_function": margins}
    responses = {method: made[method] for method in made if method in predictions.responses}
    return replace(predictions.without_model(), responses=responses, scores={})


def with_one_more_row(predictions: Predictions) -> Iterator[Predictions]:
    """The predictions with one row added, for each of the best and worst rows that might come."""
    target = predictions.target
    if predictions.classes is not None:
        codes = predictions.class_codes(target)
        by_count = np.argsort(np.bincount(codes + 1, minlength=len(predictions.classes) + 1)[1:])
        common, pairs = by_count[-1], [(by_count[-1], by_count[-1])]
        for rare in by_count[:-1][:RAREST_CLASSES]:
            pairs += [(rare, rare), (rare, common), (common, rare)]
        for true, said in pairs:
            if (codes == true).any():
                yield _said(predictions, _typical(predictions, codes == true), int(said))
    elif predictions.data.classification:  # It has several labels a row.
        for opposite in False, True:
            for row in {
                target.sum(axis=1).argmax(),
                (target / (1 + target.sum(0))).sum(1).argmax(),
            }:
                made = perfect(predictions.take(np.array([row])), opposite=opposite)
                yield Predictions.pooled([predictions, made])
    else:
        target = _like(predictions, target)
        errors = (predictions.response() - target).reshape(len(target), -1).mean(axis=1)
        for row in errors.argmin(), errors.argmax():  # Twice, as a worse one may lie unseen.
            yield predictions.take(np.r_[np.arange(len(target)), row, row])
        distances = np.abs(target - target.mean(axis=0)).reshape(len(target), -1).sum(axis=1)
        far = np.argsort(distances)[[len(target) * 9 // 10]]
        yield Predictions.pooled([predictions, perfect(predictions.take(far))])


def _like(predictions: Predictions, target: Any) -> Any:
    """The targets in the shape of the predictions, which may have a last axis of quantiles."""
    predicted = predictions.response()
    return np.broadcast_to(target.T, predicted.shape[::-1]).T.astype(float)


def _typical(predictions: Predictions, is_wanted: Any) -> int:
    """One of those rows, of about their mean weight."""
    rows, weights = np.flatnonzero(is_wanted), predictions.weights
    index = 0 if weights is None else np.abs(weights[rows] - weights[rows].mean()).argmin()
    return int(rows[index])


def _said(predictions: Predictions, row: int, code: int) -> Predictions:
    """With that row again, answered as the surest row of that class, or if wrongly a usual one."""
    codes, donor = predictions.class_codes(predictions.target), row
    if predictions.ranking_method and len(own := np.flatnonzero(codes == code)):
        own = own[np.argsort(predictions.ranking()[own, code])]
        donor = int(own[-1 if codes[row] == code else len(own) // 2])
    longer = predictions.take(np.r_[np.arange(len(predictions)), donor])
    longer.rows[-1] = predictions.rows[row]
    if "predict" in longer.responses and predictions.classes is not None:
        labels = longer.responses["predict"][:-1], predictions.classes[[code]]
        longer.responses["predict"] = np.concatenate(labels)
    return longer
