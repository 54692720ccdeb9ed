"""What makes a network a classifier or a regressor."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.metrics import accuracy_score, make_scorer
from sklearn.utils import Tags, check_consistent_length
from sklearn.utils.class_weight import compute_class_weight
from torch import nn

from ..inputs import Indices, TargetSchema, find_classes, read_labels, read_values, read_weights
from ..training.objectives import (
    LOSSES,
    Classification,
    CrossEntropy,
    CustomRegression,
    Multilabel,
    Regression,
    SquaredError,
    make_criterion,
)
from ._network import Network
from ._parameters import (
    NONE,
    RATE,
    Rule,
    declared,
    fitted,
    instance,
    one_of,
    parameter,
    real,
    sequence,
    subclass,
)
from .scoring import D2Score

_WEIGHTS = Rule(
    "dict of weights >= 0", lambda x: isinstance(x, dict) and all(map(real(0).allows, x.values()))
)
_CRITERION = subclass(nn.Module, "a torch criterion's class") | instance(nn.Module, "instance")
_LEVEL = real(0, 1, "()")
_LEVELS = Rule(
    "several different ones", lambda x: sequence(_LEVEL).allows(x) and 0 < len(x) == len(set(x))
)


@declared
class NetworkClassifier(ClassifierMixin, Network):
    loss: Any = parameter(
        default="log_loss",
        rule=one_of("log_loss") | _CRITERION,
        doc="""What training minimises. "log_loss" is cross-entropy. A criterion is given logits of
        shape (rows, n_classes) and class numbers of shape (rows,), or for multilabel y a float32
        matrix of 0 and 1. It must have a `reduction` if there are weights.""",
    )
    label_smoothing: float = parameter(
        default=0.0,
        rule=RATE,
        doc="""The share of each target that is spread evenly over all classes, or for multilabel y
        over 0 and 1. It makes the probabilities less sure.""",
    )
    class_weight: dict[Any, float] | str | None = parameter(
        default=None,
        rule=_WEIGHTS | one_of("balanced") | NONE,
        doc="""A factor on the weights of each class's rows. "balanced" gives all classes the same
        total. Probabilities then follow the weighted classes.""",
    )
    classes_: NDArray[Any] = fitted(
        kind="ndarray of shape (n_classes,)",
        doc="""The labels, sorted. For multilabel y, the indices of its columns; but for exactly
        two columns, [[0, 1], [0, 1]].""",
    )

    def _read_targets(self, y: Any, name: str, schema: TargetSchema) -> NDArray[Any]:
        return read_labels(y, name)

    def _fit_objective(
        self, y: NDArray[Any], weights: NDArray[Any], rows: Indices, classes: Any
    ) -> Classification:
        smoothing = float(self.label_smoothing)
        if y.ndim == 2:
            is_one_hot = bool((y[rows].sum(axis=1) == 1).all())
            labels = np.arange(y.shape[1])
            return Multilabel(classes=labels, label_smoothing=smoothing, is_one_hot=is_one_hot)
        # As in scikit-learn, every label given is a class, whichever rows are trained on.
        found = find_classes(y) if classes is None else _read_classes(classes)
        return CrossEntropy(classes=found, label_smoothing=smoothing)

    def _continued_objective(self, objective: Classification, classes: Any) -> Classification:
        compares = classes is not None and isinstance(objective, CrossEntropy)
        if compares and not np.array_equal(_read_classes(classes), objective.classes):
            raise ValueError(
                f"classes={classes!r} is not the same as on the last call to partial_fit, which "
                f"was {objective.classes.tolist()}. Pass those, or leave classes out."
            )
        return replace(objective, label_smoothing=float(self.label_smoothing))

    def _criterion(self) -> nn.Module | None:
        if isinstance(self.loss, str):
            return None
        if self.label_smoothing:
            raise ValueError(
                f"label_smoothing={self.label_smoothing} applies to loss='log_loss'. Leave it at "
                "0, and give your criterion its own, as nn.CrossEntropyLoss(label_smoothing=0.1)."
            )
        return make_criterion(self.loss)

    def _check_stream(self, y: Any, classes: Any) -> None:
        if classes is None and not self.__sklearn_is_fitted__() and read_labels(y).ndim == 1:
            raise ValueError(
                "classes must be passed on the first call to partial_fit, as these rows may lack "
                "some. Pass classes=numpy.unique(y) of all your rows."
            )
        if self.class_weight == "balanced":
            raise ValueError(
                "class_weight='balanced' needs all the rows, and partial_fit sees only some. Pass "
                "a dict, which sklearn.utils.compute_class_weight can make from a large sample."
            )

    def _strata(self, y: NDArray[Any]) -> NDArray[Any] | None:
        return y if y.ndim == 1 else None

    def _class_weights(
        self, objective: Classification, y: NDArray[Any], weights: NDArray[Any]
    ) -> Callable[[Any], Any]:
        if self.class_weight is None:
            return super()._class_weights(objective, y, weights)
        if isinstance(objective, Multilabel):
            raise ValueError(
                "class_weight needs one class a row, and y is multilabel. Pass sample_weight, or "
                "loss=torch.nn.BCEWithLogitsLoss(pos_weight=...)."
            )
        if isinstance(self.class_weight, dict):
            factors = compute_class_weight(self.class_weight, classes=objective.classes, y=y)
        else:
            totals = np.bincount(objective.encode(y), weights, objective.n_outputs)
            factors = totals.max() / np.where(totals > 0, totals, totals.max())
        if not factors[objective.encode(pd.unique(y))].any():
            raise ValueError("class_weight is zero for every class. Give one a positive weight.")
        return lambda y: factors[objective.encode(y)] / factors.max()

    def predict(self, X: Any) -> NDArray[Any]:
        """The most probable label for each row of X or, if y was multilabel, a row of 0 and 1."""
        decided = self._predict(X, lambda own, x: torch.from_numpy(own.decide(x.numpy())))
        return self._objective.labels(decided)

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """Probabilities of shape (n_samples, n_classes), in the order of `classes_`."""
        return self._predict(X, lambda objective, outputs: objective.predict(outputs))

    def predict_log_proba(self, X: Any) -> NDArray[np.float64]:
        """The logarithms of `predict_proba`, which stay finite where it rounds to zero."""
        return self._predict(X, lambda objective, outputs: objective.log_probabilities(outputs))

    def score(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Accuracy. It warns where most labels are not among `classes_`, and so cannot be right."""
        predicted, labels = self.predict(X), pd.Series(np.asarray(y).ravel())
        if predicted.ndim == 1 and (unknown := ~labels.isin(self.classes_)).mean() >= 0.5:
            warnings.warn(
                f"y has the labels {labels[unknown].unique()[:5].tolist()}, which are not among "
                f"the classes {self.classes_[:10].tolist()}. Check that they are spelled alike.",
                stacklevel=2,
            )
        return accuracy_score(self._parse_targets(y), predicted, sample_weight=sample_weight)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags


def _read_classes(classes: Any) -> NDArray[Any]:
    return find_classes(read_labels(classes, "classes"), "classes")


@declared
class NetworkRegressor(RegressorMixin, Network):
    loss: Any = parameter(
        default="squared_error",
        rule=Rule(one_of(*LOSSES).words, lambda x: one_of(*LOSSES).allows(x)) | _CRITERION,
        doc="""What training minimises, and `score` measures. "poisson" is for y >= 0 and "gamma"
        for y > 0, and neither predicts below zero. A criterion is given predictions and targets in
        the units of y, as float32 of shape (rows, n_targets). It must have a `reduction` if there
        are weights.""",
    )
    quantile: float | Sequence[float] = parameter(
        default=0.5,
        rule=_LEVEL | _LEVELS,
        doc="""The level that loss="quantile" predicts. Several give the predictions a last axis, in
        the same order, and never cross.""",
    )

    def _read_targets(self, y: Any, name: str, schema: TargetSchema) -> NDArray[Any]:
        return read_values(y, name, schema)

    def _loss_and_parameters(self) -> tuple[type[Regression], dict[str, Any]]:
        if self.loss != "quantile" and np.any(np.not_equal(self.quantile, 0.5)):
            raise ValueError(
                f"quantile={self.quantile!r} has no effect with loss={self.loss!r}. Pass "
                "loss='quantile', or leave quantile at its default."
            )
        loss = LOSSES[self.loss] if isinstance(self.loss, str) else CustomRegression
        return loss, {name: np.asarray(getattr(self, name)).tolist() for name in loss.parameters}

    def _fit_objective(
        self, y: NDArray[Any], weights: NDArray[Any], rows: Indices, classes: Any
    ) -> Regression:
        (loss, parameters), scales = self._loss_and_parameters(), self._scales_targets()
        objective = loss.fit(y[rows], weights[rows], scales=scales, **parameters)
        if isinstance(objective, CustomRegression) and scales:
            return objective.calibrated(make_criterion(self.loss), y[rows])
        return objective

    def _continued_objective(self, objective: Regression, classes: Any) -> Regression:
        fitted = {name: getattr(objective, name) for name in objective.parameters}
        if self._loss_and_parameters() != (type(objective), fitted):
            raise ValueError(
                f"Training goes on from weights that were fitted with {objective.name} loss"
                f"{f' and {fitted}' if fitted else ''}. Set that back, or fit afresh."
            )
        return objective

    def _criterion(self) -> nn.Module | None:
        return None if isinstance(self.loss, str) else make_criterion(self.loss)

    def predict(self, X: Any) -> NDArray[np.float64]:
        """Values in the units and the shape of y, with a last axis for several quantiles."""
        return self._predict(X, lambda objective, outputs: objective.predict(outputs))

    def score(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """D²: the share of a constant's loss that the network removes. The best is 1.

        For squared error that is R², which a custom criterion gets too. Several targets or
        quantiles get their mean. Scores under different losses cannot be compared.
        """
        predicted, values = self.predict(X), read_values(self._parse_targets(y))
        check_consistent_length(predicted, values)
        weights = read_weights(sample_weight, len(values), "sample_weight")
        return self._objective.score(values, predicted, None if sample_weight is None else weights)

    def default_scoring(self) -> Any:
        """`score` as a `scoring`, which `evaluate`, `compare` and `diagnose` use by default."""
        loss, parameters = self._loss_and_parameters()
        return (
            None if issubclass(loss, SquaredError) else make_scorer(D2Score(loss.name, parameters))
        )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        tags.target_tags.positive_only = self.loss in ("poisson", "gamma")
        return tags
