"""The picture of a fitted search."""

from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ... import reporting
from .._estimators import final_step
from .._searches import candidate_params, get_all_results, get_best_index, score_key
from ..dataset import Dataset
from ._candidates import candidate_metric, compare_candidates, setting_text

MOST_LINES = 8

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def plot_search(
    search: Any,
    parameter: str | None = None,
    *,
    X: Any = None,
    y: Any = None,
    groups: Any = None,
    scoring: str | None = None,
    confidence: float = 0.95,
    ax: "Axes | None" = None,
) -> "Axes":
    """Draw a fitted search's error against a parameter, and mark the candidates that tie.

    Where other parameters were searched too, each of their settings gets a line. With more than
    eight of those, one line joins the best candidate at each value.

    Parameters
    ----------
    search : a fitted search, or a pipeline that ends in one
    parameter : str or None, default=None
        May be left out if only one parameter varies.
    X, y, groups : default=None
        Needed only if the search's `cv` does not tell the sizes of its folds.
    scoring : str or None, default=None
        The metric to draw, if the search has several.
    confidence : float, default=0.95
    ax : matplotlib Axes, default=None

    Returns
    -------
    Axes

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.model_selection import GridSearchCV
    >>> from sklearn.svm import SVC
    >>> search = GridSearchCV(SVC(), {"C": [0.01, 1, 100]}).fit(*load_iris(return_X_y=True))
    >>> plot_search(search).get_ylabel()
    'share misclassified'
    """
    search = final_step(search)
    if not hasattr(search, "cv_results_"):
        raise ValueError(f"This {type(search).__name__} has no cv_results_. Pass a fitted search.")
    data = None if X is None else Dataset.read(search, X, y, groups=groups)
    comparison, index_of = compare_candidates(search, data, scoring, None, confidence)
    results, summary = get_all_results(search), comparison.summary()
    params = candidate_params(search)
    parameter = _parameter(params, parameter)
    summary = summary[[parameter in params[index_of[name]] for name in summary.index]]
    indices = np.array([index_of[name] for name in summary.index])

    metric = candidate_metric(search, scoring)
    ceiling = metric.ceiling(comparison.scores.to_numpy())
    # A score with no known best value cannot be turned into an error, so it is drawn as it is.
    offset, sign = (ceiling, -1) if np.isfinite(ceiling) else (0, 1)
    table = offset + sign * summary[["mean", "low", "high"]].rename(columns={"mean": "error"})
    training = results.get(f"mean_train_{score_key(search, scoring)}")
    if training is not None:
        table["training"] = offset + sign * np.asarray(training)[indices]
    values = [params[index][parameter] for index in indices]
    numeric = all(isinstance(value, Real) and not isinstance(value, bool) for value in values)
    table["value"] = values if numeric else [setting_text(value) for value in values]
    varied = [name for name in _varied(params) if name != parameter]
    others = pd.Series(
        [
            ", ".join(f"{x}={setting_text(params[i][x])}" for x in varied if x in params[i])
            for i in indices
        ],
        table.index,
    )
    has_lines = others.nunique() <= MOST_LINES and others.duplicated().any()
    table["line"] = others if has_lines else ""
    table["leading"] = ~table.duplicated(["value", "line"])
    table["tied"] = table.index.isin(comparison.tied)
    table["chosen"] = indices == get_best_index(search)
    in_search_order = table.iloc[np.argsort(indices)]
    label = metric.error_name(ceiling)
    return reporting.draw_search(in_search_order, parameter=parameter, label=label, ax=ax)


def _varied(candidates: list[dict[str, Any]]) -> list[str]:
    settings = pd.DataFrame([{k: repr(v) for k, v in params.items()} for params in candidates])
    return settings.columns[settings.nunique() > 1].tolist()


def _parameter(candidates: list[dict[str, Any]], parameter: str | None) -> str:
    varied = _varied(candidates)
    if parameter is None and len(varied) == 1:
        return varied[0]
    if parameter is None or not any(parameter in params for params in candidates):
        raise ValueError(f"Name the parameter to draw, one of {varied}; got {parameter!r}.")
    return parameter
