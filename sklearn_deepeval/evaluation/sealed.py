"""Test rows for people who split by hand."""

import warnings
from typing import Any

import joblib
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils import check_consistent_length

from ..runtime import check_fraction, kept_filters
from ._searches import own_scoring
from .dataset import Dataset
from .scoring import Estimate, Predictions, Score, metric_for


class SealedTestSet:
    """Test rows that give a score with an interval, and warn when they are used to choose.

    Parameters
    ----------
    X_test : array-like, DataFrame, sparse matrix or list, of n_rows
    y_test : array-like of shape (n_rows,) or (n_rows, n_targets)
    scoring : str, callable or None, default=None
        None means a search's own `scoring`, or else accuracy or R².
    groups : array-like of shape (n_rows,), default=None
        Rows of one group are not independent, which widens the interval.
    shuffle : bool, default=True
        False means that rows are in time order, so that neighbours are not independent.
    sample_weight : array-like of shape (n_rows,), default=None
    pos_label : label or None, default=None
        The positive one of two classes. None means 1 if that is a label, or else the rarer
        among these rows.
    confidence : float, default=0.95

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from sklearn.neighbors import KNeighborsClassifier
    >>> X, y = load_digits(return_X_y=True)
    >>> test = SealedTestSet(X[1500:], y[1500:])
    >>> test.score(KNeighborsClassifier(1).fit(X[:1500], y[:1500]))
    accuracy 0.9461 (95% interval 0.914 to 0.9689)
    """

    sample_weight = pos_label = None  # Format 1 had neither.

    def __init__(
        self,
        X_test: Any,
        y_test: ArrayLike,
        *,
        scoring: Any = None,
        groups: ArrayLike | None = None,
        shuffle: bool = True,
        sample_weight: Any = None,
        pos_label: Any = None,
        confidence: float = 0.95,
    ) -> None:
        check_fraction(confidence, "confidence")
        check_consistent_length(X_test, y_test, groups)
        self._rows = X_test, y_test, groups, shuffle
        self._models: set[str] = set()
        self.scoring = scoring
        self.sample_weight, self.pos_label = sample_weight, pos_label
        self.confidence = confidence

    def score(self, model: Any) -> Score:
        """The `score` and `interval` of a fitted model, as `evaluate` computes them."""
        X, y, groups, shuffle = self._rows
        data = Dataset.read(
            model,
            X,
            y,
            groups=groups,
            shuffle=shuffle,
            sample_weight=self.sample_weight,
            pos_label=self.pos_label,
            is_fitted=True,
        )
        _check_labels(model, data)
        metric = metric_for(
            own_scoring(model) if self.scoring is None else self.scoring, model, data
        )
        predictions = Predictions.of(model, data, np.arange(len(data)))
        with kept_filters():
            score = Estimate.of(metric, [predictions], overlap=0).summary(self.confidence)

        # A model is known by its settings and results, since one object can be fitted again.
        predicted = predictions.response().tolist() if hasattr(model, "predict") else None
        identity = joblib.hash((str(model.get_params()), score.score, repr(predicted)))
        if self._models and identity not in self._models:
            warnings.warn(
                f"This is model number {len(self._models) + 1} to be scored on these test rows. "
                "Choosing between models by their test scores makes the winner's figure "
                "optimistic. Choose on validation rows or with compare(), then score one model.",
                stacklevel=2,
            )
        self._models.add(identity)
        return score


def _check_labels(model: Any, data: Dataset) -> None:
    if data.strata is None or not hasattr(model, "classes_"):
        return
    labels, known = pd.unique(data.target).tolist(), pd.Index(model.classes_).tolist()
    if set(labels).isdisjoint(known):
        raise ValueError(
            f"y_test holds labels such as {labels[:3]}, but the model was fitted on labels such as "
            f"{known[:3]}. Write them as they were written in training."
        )
