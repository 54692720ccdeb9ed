"""A model's predictions for some rows, made once and scored in many ways."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from ...inputs import Floats, Indices
from .._estimators import predictor
from ..dataset import Dataset

RESPONSES = ("predict", "predict_proba", "predict_log_proba", "decision_function")


@dataclass(repr=False, eq=False)
class Predictions:
    """Asks the model at most once for each response. Without a model, it has those that it has."""

    data: Dataset
    rows: Indices
    model: Any = None
    fitted_on: Indices | None = None  # Only a kernel needs them.
    classes: NDArray[Any] | None = None  # the model's, where there is one class to a row
    responses: dict[str, NDArray[Any]] = field(default_factory=dict)
    scores: dict[str, float] = field(default_factory=dict)  # by the metric's key
    X: Any = None  # the rows, while they are at hand or if they differ from the data's

    @classmethod
    def of(cls, model: Any, data: Dataset, rows: Indices, fitted_on: Indices | None = None) -> Self:
        classes = None if data.strata is None else getattr(model, "classes_", data.classes)
        own = None if classes is None else np.asarray(classes)
        return cls(data, rows, model, fitted_on if data.pairwise else None, own)

    @classmethod
    def pooled(cls, folds: Sequence[Self]) -> Self:
        """Several models' predictions as those of one."""
        if len(folds) == 1:
            return folds[0]
        methods = {x for fold in folds for x in fold.responses if all(f.has(x) for f in folds)}
        responses = {x: np.concatenate([fold.response(x) for fold in folds]) for x in methods}
        rows = np.concatenate([fold.rows for fold in folds])
        return cls(folds[0].data, rows, classes=folds[0].classes, responses=responses)

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def target(self) -> NDArray[Any]:
        return self.data.target[self.rows]

    @property
    def weights(self) -> Floats | None:
        return self.data.weights_of(self.rows)

    def features(self) -> Any:
        if self.X is None:
            self.X = self.data.features(self.rows, self.fitted_on)
        return self.X

    def has(self, method: str) -> bool:
        if method in self.responses or self.model is None:
            return method in self.responses
        if method != "predict" and self.data.has_several_multiclass_targets:
            return False  # Their responses have no one shape.
        return hasattr(self.model, method) and hasattr(predictor(self.model), method)

    def response(self, method: str = "predict") -> NDArray[Any]:
        """The result of one of the model's methods, with an entry for each row."""
        if method not in self.responses:
            if not self.has(method):
                raise ValueError(f"the model has no {method}")
            found = _as_array(getattr(self.model, method)(self.features()))
            is_column = method == "predict" and found.shape[1:] == (1,)
            self.responses[method] = found.ravel() if is_column else found
        return self.responses[method]

    @property
    def ranking_method(self) -> str | None:
        """The response that best orders the rows, as scikit-learn's scorers choose it."""
        return next(filter(self.has, ["decision_function", "predict_proba"]), None)

    def ranking(self) -> Floats:
        """(rows, classes): the higher, the more the model leans to that class."""
        values = self.response(self.ranking_method or "predict_proba")
        return values if values.ndim > 1 else np.column_stack([-values, values])

    def class_codes(self, labels: NDArray[Any]) -> Indices:
        """Each label's place among the model's classes, or -1."""
        # By Python's equality, under which a model's 1.0 is the target's True.
        places = {label: i for i, label in enumerate(np.asarray(self.classes).tolist())}
        codes, distinct = pd.factorize(labels)
        return np.array([places.get(label, -1) for label in distinct.tolist()], np.intp)[codes]

    def take(self, places: Indices) -> Self:
        """Some of these rows."""
        responses = {method: values[places] for method, values in self.responses.items()}
        return replace(self, rows=self.rows[places], responses=responses, scores={}, X=None)

    def without_model(self) -> Self:
        return replace(self, model=None, scores=dict(self.scores), X=None)


def _as_array(response: Any) -> NDArray[Any]:
    """Several labels' probabilities may come as a list, with a column for each of 0 and 1."""
    if isinstance(response, list) and np.ndim(response[0]) == 2:
        return np.column_stack([part[:, -1] * (part.shape[1] > 1) for part in response])
    return response.toarray() if sparse.issparse(response) else np.asarray(response)
