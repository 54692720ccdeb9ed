"""The held-out rows with their predictions, as one table."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..scoring import Predictions


def prediction_table(folds: Sequence[Predictions]) -> pd.DataFrame:
    """Indexed by each row's position in the user's X."""
    whole, data = Predictions.pooled(folds), folds[0].data
    targets = [] if data.target.ndim == 1 else [target_names(data.y)]
    levels = [list(data.quantiles)] * (len(data.quantiles) > 1)
    columns = _columns("y", whole.target, targets)
    if whole.has("predict"):
        columns |= _columns("prediction", whole.response(), targets + levels)
    if data.classification and whole.has("predict_proba"):
        names = targets or [np.asarray(whole.classes).tolist()]
        columns |= _columns("probability", whole.response("predict_proba"), names)
    if len(folds) > 1:
        columns["split"] = np.repeat(np.arange(len(folds)), [len(fold) for fold in folds])
    index = pd.Index(data.position_of(whole.rows), name="row")
    return pd.DataFrame(columns, index).sort_index(kind="stable")


def target_names(y: Any) -> list[Any]:
    return list(getattr(y, "columns", range(y.shape[1])))


def _columns(prefix: str, values: NDArray[Any], axes: list[list[Any]]) -> dict[str, NDArray[Any]]:
    names = [prefix]
    for axis in axes:
        names = [f"{name}_{label}" for name in names for label in axis]
    return dict(zip(names, values.reshape(len(values), -1).T, strict=True))
