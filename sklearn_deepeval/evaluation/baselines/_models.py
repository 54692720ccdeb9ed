"""Simple models, fitted on the same splits as the user's."""

import math
import time
from collections.abc import Sequence
from typing import Any

from scipy import sparse
from sklearn import ensemble
from sklearn.linear_model import LogisticRegression, PoissonRegressor, Ridge
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, MaxAbsScaler

from ...inputs import TableEncoder, sample_indices
from ...runtime import quiet
from ...splitting import Split
from .._fitting import OUT_OF_TIME, first_line, fit
from .._tables import table_of
from ..dataset import Dataset
from ..scoring import Metric, Predictions, checked_score, parts_to_score
from ._constant import Aim, aim_of, dummy_predictions
from .linear import QuantileRidge, Standardize, flatten

# The linear baseline is fitted on at most so many rows, and so many rows × columns × classes.
MAX_ROWS = 50_000
MAX_WORK = 50_000_000
MAX_CATEGORIES = 50

BASELINE_NAMES = {
    "dummy": "a constant guess",
    "linear": "a linear model",
    "forest": "a small forest",
    "last_value": "repeating the last value",
}


def baseline_names(data: Dataset, *, with_forest: bool = False) -> list[str]:
    """Those that suit the task. A forest can show signal that a line misses."""
    if data.task not in ("classifier", "regressor"):
        return []
    is_series = data.task == "regressor" and not data.shuffle
    return ["dummy", "linear", *["forest"] * with_forest, *["last_value"] * is_series]


def predict_baselines(
    names: Sequence[str],
    metric: Metric,
    data: Dataset,
    splits: list[Split],
    pool: bool,
    deadline: float = math.inf,
) -> tuple[dict[str, list[Predictions]], list[str]]:
    """Each baseline's predictions for the splits, and notes on what had to be left out."""
    found, notes = {}, []
    for name in names:
        try:
            with quiet():
                if name == "dummy":
                    folds = dummy_predictions(metric, data, splits, pool)
                elif name == "last_value":
                    folds = [_last_values(data, test) for _, test in splits]
                else:
                    model, max_rows = _model(name, data, aim_of(metric, data))
                    folds = [_predict(model, data, split, max_rows, deadline) for split in splits]
                    if any(len(train) > max_rows for train, _ in splits):
                        notes.append(
                            f"To save time, the {name} baseline was fitted on {max_rows:,} rows."
                        )
                for fold in folds:
                    metric.score(fold)
                    fold.X = None
                checked_score(metric, parts_to_score(metric, folds, pool), "it")
            found[name] = folds
        except Exception as error:  # A user's scorer may work on the user's model alone.
            notes.append(f"There is no {name} baseline. {first_line(error)}")
    return found, notes


def _predict(
    model: Any, data: Dataset, split: Split, max_rows: int, deadline: float
) -> Predictions:
    if time.time() > deadline:
        raise TimeoutError(OUT_OF_TIME)
    return Predictions.of(
        fit(model, data, sample_indices(split[0], max_rows), "it"), data, split[1]
    )


def _last_values(data: Dataset, rows: Any) -> Predictions:
    """Each row is predicted by the target of the row before it."""
    if data.stamps is not None:
        raise ValueError("Several rows share a time, so they are not one series.")
    return Predictions(data, rows, responses={"predict": data.target[rows - 1].astype(float)})


def linear_model(aim: Aim) -> Any:
    """A regressor that predicts what the metric rewards."""
    if aim.quantiles:
        return QuantileRidge(aim.quantiles if aim.quantiles[1:] else aim.quantiles[0])
    return PoissonRegressor(alpha=1e-3) if aim.is_positive else Ridge()


def _model(name: str, data: Dataset, aim: Aim) -> tuple[Any, int]:
    """The model after steps that read X, and the most rows that it can be fitted on quickly."""
    table = None if data.pairwise else table_of(data.X)
    if table is None:
        raise ValueError("X is not a table of features.")
    encoder = TableEncoder(max_categories=MAX_CATEGORIES)
    if name == "linear":
        model = LogisticRegression() if data.classification else linear_model(aim)
        steps = [encoder, MaxAbsScaler() if sparse.issparse(table) else Standardize()]
        max_rows = _max_rows(table, data, MAX_WORK)
    else:
        model, steps = _forest(data, aim), [encoder.set_params(max_words=100)]
        max_rows = min(_max_rows(table, data, MAX_WORK // 50), MAX_ROWS // 5)
    if data.target.ndim > 1 and name == "linear" and not isinstance(model, Ridge):
        model = OneVsRestClassifier(model) if data.classification else MultiOutputRegressor(model)
    reshaping = [FunctionTransformer(flatten)] * (table.ndim > 2)
    pipeline = make_pipeline(*reshaping, *steps, model).set_output(transform="default")
    return pipeline, max_rows


def _forest(data: Dataset, aim: Aim) -> Any:
    if aim == Aim():
        kind = (
            ensemble.ExtraTreesClassifier if data.classification else ensemble.ExtraTreesRegressor
        )
        return kind(25, min_samples_leaf=3, max_features=0.5, random_state=0)
    if aim.quantiles[1:]:
        raise ValueError("It cannot predict several quantiles.")
    loss = (
        {"loss": "quantile", "quantile": aim.quantiles[0]} if aim.quantiles else {"loss": "poisson"}
    )
    sizes = {
        "max_iter": 25,
        "learning_rate": 0.2,
        "max_leaf_nodes": 8,
    }  # Only boosting takes such a loss.
    return ensemble.HistGradientBoostingRegressor(
        **loss, **sizes, early_stopping=False, random_state=0
    )


def _max_rows(table: Any, data: Dataset, max_work: int) -> int:
    width = table.nnz / len(data) if sparse.issparse(table) else math.prod(table.shape[1:])
    n_classes = 1 if data.strata is None else len(data.classes)
    max_rows = min(MAX_ROWS, int(max_work / max(width * n_classes, 1)))
    if max_rows < min(len(data), 50 * n_classes):
        raise ValueError("X is too wide, or y has too many classes, to fit one quickly.")
    return max_rows
