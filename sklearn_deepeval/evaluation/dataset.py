"""Rows with their targets, and what must be respected in dividing and scoring them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from sklearn.model_selection import TimeSeriesSplit
from sklearn.utils import _safe_indexing, get_tags, indexable

from ..fusion import Fusible
from ..inputs import Floats, Indices, check_complete, check_weights, read_values
from ..splitting import count_rows
from ._estimators import predictor, quantile_levels, task_of
from ._time import time_stamps

RARE_SHARE = 0.15


@dataclass(frozen=True, repr=False, eq=False)
class Dataset:
    """X and y in the containers that the user gave. Without `shuffle`, rows are in time order."""

    X: Any
    y: Any
    groups: NDArray[Any] | None
    weights: Floats | None
    shuffle: bool
    task: str | None  # "classifier" or "regressor", as in scikit-learn's tags
    pairwise: bool = False  # X is a precomputed kernel, with a column for each row.
    quantiles: tuple[float, ...] = ()  # the levels that the estimator predicts
    pos_label: Any = None
    names_pos_label: bool = False  # whether the user gave one other than scikit-learn's
    known_classes: NDArray[Any] | None = None  # those of a model that was fitted on other rows
    stamps: Indices | None = None  # Where rows share a time, they share one of these.
    positions: Indices | None = None  # in the user's X, if the rows were sorted by time
    rows_in_X: Indices | None = None  # if X holds only some

    @classmethod
    def read(
        cls,
        estimator: Any,
        X: Any,
        y: Any,
        *,
        groups: ArrayLike | None = None,
        shuffle: bool = True,
        cv: Any = None,
        time: Any = None,
        sample_weight: ArrayLike | None = None,
        pos_label: Any = None,
        is_fitted: bool = False,
    ) -> Self:
        """Validate the input of a public function. A fitted model may know classes that y lacks."""
        if isinstance(estimator, type) or not hasattr(estimator, "fit"):
            raise TypeError(
                f"Expected a scikit-learn estimator, such as Ridge(); got {estimator!r:.80}."
            )
        if X is None or y is None:
            raise ValueError("Judging a model takes both X and y, but one of them is None.")
        y = y.toarray() if sparse.issparse(y) else y
        if is_fitted and isinstance(network := predictor(estimator), Fusible):
            y = network._parse_targets(y)
        values = check_complete(y, "y")
        if values.dtype.kind in "OUS" and task_of(estimator) == "regressor":
            y, values = _replace_values(y, numbers := read_values(y)), numbers
        if values.dtype.kind == "f" and np.isinf(values).any():
            raise ValueError(f"y is infinite in row {np.nonzero(np.isinf(values))[0][0]}. Drop it.")
        X, y, groups = indexable(X, y if hasattr(y, "shape") else values, groups)
        data = cls(
            X,
            y,
            groups=None if groups is None else check_complete(groups, "groups").ravel(),
            weights=None if sample_weight is None else check_weights(sample_weight, len(values)),
            shuffle=shuffle and time is None and not isinstance(cv, TimeSeriesSplit),
            task=task_of(estimator),
            pairwise=get_tags(estimator).input_tags.pairwise,
            quantiles=quantile_levels(estimator),
        )
        if is_fitted and data.strata is not None:
            data = replace(
                data, known_classes=np.asarray(getattr(estimator, "classes_", data.classes))
            )
        data = data._with_pos_label(pos_label)
        return data if time is None else data._in_order(time_stamps(time, X))

    def _with_pos_label(self, pos_label: Any) -> Self:
        if self.strata is None or len(self.classes) != 2:
            if pos_label is not None:
                raise ValueError("pos_label is for a classifier of two classes. Leave it out.")
            return self
        labels, is_named = self.classes.tolist(), pos_label not in (None, 1)
        if pos_label is None:  # scikit-learn's is 1, where there is such a label.
            pos_label = 1 if 1 in labels else labels[int(self.counts[1] <= self.counts[0])]
        if pos_label not in labels:
            raise ValueError(f"pos_label={pos_label!r} is not in y. Pass one of {labels}.")
        return replace(self, pos_label=labels[labels.index(pos_label)], names_pos_label=is_named)

    def _in_order(self, stamps: Indices) -> Self:
        data = self if stamps.max() + 1 == len(self) else replace(self, stamps=stamps)
        if (np.diff(stamps) >= 0).all():
            return data
        order = np.argsort(stamps, kind="stable")
        return replace(data.take(order), positions=order)

    def __len__(self) -> int:
        return count_rows(self.y)

    @property
    def classification(self) -> bool:
        return self.task == "classifier"

    @cached_property
    def target(self) -> NDArray[Any]:
        """y as an array, which is flat unless there are several targets."""
        y = np.asarray(self.y)
        if y.dtype == object and not isinstance(y.flat[0], str):  # as of pandas' nullable dtypes
            y = np.array(y.tolist())
        return y.ravel() if y.shape[1:] == (1,) else y

    @cached_property
    def _coded(self) -> tuple[Indices, NDArray[Any]]:
        known = self.known_classes
        if known is None or set(known.tolist()) <= set(pd.unique(self.target).tolist()):
            return pd.factorize(self.target, sort=True)
        codes, classes = pd.factorize(
            np.r_[self.target.astype(object), known.astype(object)], sort=True
        )
        return codes[: len(self)], classes

    @property
    def strata(self) -> Indices | None:
        """Each row's place among the sorted `classes`, where there is one class to a row."""
        return self._coded[0] if self.classification and self.target.ndim == 1 else None

    @property
    def classes(self) -> NDArray[Any]:
        return self._coded[1]

    @cached_property
    def counts(self) -> Indices:
        """The rows of each class."""
        return np.bincount(self._coded[0], minlength=len(self.classes))

    @cached_property
    def has_several_multiclass_targets(self) -> bool:
        return (
            self.classification and self.target.ndim > 1 and not np.isin(self.target, [0, 1]).all()
        )

    @property
    def has_rare_class(self) -> bool:
        """Whether a model could ignore a class, and accuracy hardly show it."""
        if self.strata is None:
            return False
        totals = np.bincount(self.strata, self.weights)
        return bool(totals.min() / totals.sum() < min(RARE_SHARE, 0.5 / len(totals)))

    def features(self, rows: Indices, fitted_on: Indices | None = None) -> Any:
        """Some rows of X. A kernel keeps the columns of the rows that its model is fitted on."""
        places = rows if self.rows_in_X is None else np.searchsorted(self.rows_in_X, rows)
        X = _safe_indexing(self.X, places)
        return (
            _safe_indexing(X, fitted_on, axis=1) if self.pairwise and fitted_on is not None else X
        )

    def weights_of(self, rows: Indices) -> Floats | None:
        return None if self.weights is None else self.weights[rows]

    def position_of(self, rows: Indices) -> Indices:
        """Where rows stand in the X that the user gave."""
        return rows if self.positions is None else self.positions[rows]

    def take(self, rows: Indices) -> Self:
        """Some of the rows, to fit on."""
        aligned: dict[str, Any] = {
            name: None if (values := getattr(self, name)) is None else values[rows]
            for name in ("groups", "weights", "stamps")
        }
        X, y = self.features(rows, rows), _safe_indexing(self.y, rows)
        return replace(self, X=X, y=y, positions=None, rows_in_X=None, **aligned)

    def without_features(self) -> Self:
        """All that a dummy needs, and nothing that is costly to copy."""
        return replace(self, X=np.empty((len(self), 0)), pairwise=False, rows_in_X=None)

    def with_features_of(self, rows: Indices) -> Self:
        """A copy that keeps nothing of the user's arrays, and of X only those sorted rows."""
        copied: dict[str, Any] = {
            x: np.array(v) for x in ("groups", "weights") if (v := getattr(self, x)) is not None
        }
        y = _safe_indexing(self.y, np.arange(len(self)))
        return replace(self, X=self.features(rows), y=y, rows_in_X=rows, **copied)


def _replace_values(y: Any, numbers: NDArray[Any]) -> Any:
    """Return `numbers` with the pandas labels of `y`, if it has any."""
    if isinstance(y, pd.DataFrame):
        return pd.DataFrame(numbers, y.index, y.columns)
    return pd.Series(numbers, y.index, name=y.name) if isinstance(y, pd.Series) else numbers
