"""A fitted selector as the plain tables from which it is drawn."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from numpy.typing import ArrayLike
from sklearn.base import is_classifier

from ..reporting.degrees import plot_degrees
from ._data import named, read_features


def plot_selector(selector: Any, X: ArrayLike | None, y: ArrayLike | None, ax: Any) -> Axes:
    if (X is None) != (y is None):
        raise ValueError("To show rows behind the fitted curve, pass both X and y.")
    table = selector.summary()
    if selector.best_alpha_ is not None and table["degree"].nunique() > 1:
        table = table[table["alpha"] == selector.best_alpha_]
    measure = "share misclassified" if is_classifier(selector) else "half the mean squared error"
    if selector.n_features_in_ > 1:
        return plot_degrees(table, measure, ax=ax)

    names = getattr(selector, "feature_names_in_", None)
    grid = np.linspace(selector.data_range_[0], selector.data_range_[1], 300)
    x = pd.Index(grid[:, 0], name="x" if names is None else names[0])
    points = None if X is None else pd.DataFrame(np.asarray(y), read_features(selector, X)[:, 0])
    if hasattr(selector, "predict_proba") and np.ndim(selector.classes_[0]) == 0:
        curve = pd.DataFrame(selector.predict_proba(named(grid, names)), x, selector.classes_)
        curve.columns.name = "probability"
        if points is not None:  # Each row stands at 1 for its class, and at 0 for the others.
            points = pd.DataFrame(points.to_numpy() == selector.classes_, points.index, dtype=float)
    else:
        curve = pd.DataFrame(selector.predict(named(grid, names)), x)
        curve.columns.name = getattr(y, "name", None) or "prediction"
    return plot_degrees(table, measure, curve=curve, points=points, ax=ax)
