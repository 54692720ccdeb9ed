"""How much the score falls when one of the user's columns is shuffled."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from scipy import sparse

from ...inputs import sample_indices
from ...runtime import kept_filters
from ..scoring import (
    Metric,
    Predictions,
    all_rows,
    must_pool,
    parts_to_score,
    t_quantile,
)
from ._columns import frame_of
from .held_out import HeldOut

ROWS_PREDICTED = 10_000  # for each column
MOST_SHUFFLES = 10


@kept_filters()
def importances(held_out: HeldOut, metric: Metric) -> pd.DataFrame:
    data, pool = held_out.data, must_pool(metric, held_out.folds)
    names = frame_of(data, held_out.folds[0].rows[:1], "Importances").columns
    folds, donors = _repeated(held_out.folds)
    before = held_out.estimate(metric, folds, pool)
    own = [data.features(fold.rows) for fold in folds]
    by_fold = np.split(all_rows(folds)[donors], np.cumsum([len(fold) for fold in folds])[:-1])
    given = [data.features(rows) for rows in by_fold]
    # A row adds to the fall twice: by the value that it gets, and by the one that it gives.
    sides = [before.units, replace(before.units, labels=before.units.labels[donors])]
    has_interval = not before.units.doubt and metric.replays(folds[0])
    start = sum(metric.deviations(before.parts, units) for units in sides) if has_interval else 0

    scale = sum(map(len, held_out.folds)) / len(donors) if metric.is_total(folds[0]) else 1
    degrees, rows = metric.degrees(before.units) if has_interval else 1, []
    t = t_quantile(degrees + 1, held_out.confidence) * np.sqrt(before.variance_factor)
    for column in range(len(names)):
        shuffled = [
            _predicted(fold, _with_column(X, column, source), metric)
            for fold, X, source in zip(folds, own, given, strict=True)
        ]
        parts = parts_to_score(metric, shuffled, pool)
        fall, ends = before.score - np.mean([metric.score(part) for part in parts]), [np.nan] * 2
        if has_interval:
            deviations = np.nan_to_num(start - sum(metric.deviations(parts, x) for x in sides))
            # A few units can make most of a fall, so each end supposes one more like them.
            ends = [
                fall + step + sign * t * np.sqrt(np.square(deviations).sum() + step**2)
                for sign, step in ((-1, deviations.min()), (1, deviations.max()))
            ]
        rows.append(scale * np.array([fall, *ends]))
    table = pd.DataFrame(rows, index=names, columns=["importance", "low", "high"])
    return table.sort_values("importance", ascending=False, kind="stable")


def _repeated(folds: Sequence[Predictions]) -> tuple[list[Predictions], Any]:
    """Rows that carry weight, repeated if they are few; and where each gets its values."""
    n_rows = sum(map(len, folds))
    n_shuffles, taken = int(np.clip(ROWS_PREDICTED // n_rows, 1, MOST_SHUFFLES)), []
    for fold in folds:
        places = np.arange(len(fold)) if fold.weights is None else np.flatnonzero(fold.weights)
        places = sample_indices(places, -(-2 * ROWS_PREDICTED * len(fold) // n_rows))
        taken += [fold.take(np.tile(places, n_shuffles))] * bool(len(places))
    return taken, np.random.default_rng(0).permutation(sum(map(len, taken)))


def _predicted(fold: Predictions, X: Any, metric: Metric) -> Predictions:
    shuffled = replace(fold, responses={}, scores={}, X=X)
    metric.score(shuffled)
    return shuffled.without_model()


def _with_column(X: Any, column: int, source: Any) -> Any:
    """X with one column taken from another table, in the container that the user gave."""
    if isinstance(X, pd.DataFrame):
        X = X.copy(deep=False)
        X.isetitem(column, source.iloc[:, column].set_axis(X.index))
        return X
    if nw.dependencies.is_into_dataframe(X):
        return nw.from_native(X).with_columns(nw.from_native(source)[:, column]).to_native()
    if sparse.issparse(X):
        return sparse.hstack(
            [X[:, :column], source[:, [column]], X[:, column + 1 :]], format=X.format
        )
    if isinstance(X, np.ndarray):
        X = X.copy()
        X[:, column] = source[:, column]
        return X
    return [
        [*row[:column], other[column], *row[column + 1 :]]
        for row, other in zip(X, source, strict=True)
    ]
