"""The parts of a report that show what a model gets wrong."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import precision_recall_fscore_support

from ... import reporting
from ...inputs import sample_indices
from ...reporting import Section
from ...runtime import quiet
from .._fitting import first_line
from .._tables import table_of
from ..scoring import Predictions
from ._mistakes import pictures_of, worst_mistakes
from ._table import target_names
from .held_out import HeldOut

MOST_CLASSES = 20  # in a confusion matrix or a table
MOST_POINTS = 2000
MOST_COLUMNS = 200  # for which a report works out slices and importances
ROWS_SHOWN = 12
PRECISION = (
    "Precision is the share of a class's predictions that are right. Recall is the share of its "
    "rows that are found."
)
CALIBRATION = (
    "Rows are put in bins of equal size by their probability. On the diagonal, the probabilities "
    "can be taken at their word."
)
RESIDUALS = (
    "A residual is the target minus the prediction. A bend or a fan in the points is something "
    "that the model has missed."
)


def error_sections(
    held_out: HeldOut,
    slices: Callable[[], pd.DataFrame],
    importances: Callable[[], pd.DataFrame],
    importance_metric: str,
) -> list[Section]:
    """Those that suit the task."""
    whole, data = Predictions.pooled(held_out.folds), held_out.data
    if data.task not in ("classifier", "regressor"):
        return []
    with quiet():
        sections = list(_of_classes(whole) if data.classification else _of_values(whole))
    mistakes = worst_mistakes(held_out.folds, ROWS_SHOWN)
    pictures, table = pictures_of(held_out.folds[0], mistakes.index.to_numpy()), table_of(data.X)
    if pictures is None and not data.pairwise and table is not None and table.ndim == 2:
        sections += _of_columns(table.shape[1], slices, importances, importance_metric)
    shown = mistakes.set_axis(pd.Index(data.position_of(mistakes.index.to_numpy()), name="row"))
    return [
        *sections,
        Section(
            "The worst mistakes",
            shown.rename(columns={"size": mistakes.columns.name}),
            None if pictures is None else partial(plot_mistakes, held_out, ROWS_SHOWN),
            inches=4.6,
        ),
    ]


def plot_mistakes(held_out: HeldOut, n: int, ax: Any) -> Any:
    mistakes = worst_mistakes(held_out.folds, n)
    rows = mistakes.index.to_numpy()
    named = mistakes.set_axis(held_out.data.position_of(rows))
    return reporting.draw_mistakes(named, pictures_of(held_out.folds[0], rows), ax)


def _of_classes(whole: Predictions) -> Iterator[Section]:
    y, said, weights, data = whole.target, whole.response(), whole.weights, whole.data
    labels = None if whole.classes is None else whole.classes.tolist()
    if labels is not None and len(labels) <= MOST_CLASSES:
        codes = whole.class_codes(y), whole.class_codes(said)
        what = "held-out rows" if weights is None else "total weight"
        yield Section(
            "Confusion matrix",
            draw=partial(reporting.draw_confusion, *codes, weights, labels),
            caption=f"The {what} of each true class, by the class that was predicted.",
            inches=3.4 if len(labels) < 5 else 4.6,
        )
    *scores, _ = precision_recall_fscore_support(
        y, said, labels=labels, average=None, sample_weight=weights, zero_division=0
    )
    index = pd.Index(labels or target_names(data.y), name="class" if labels else "label")
    table = pd.DataFrame(np.transpose(scores), index, ["precision", "recall", "f1"])
    table["rows"] = (
        np.bincount(whole.class_codes(y), minlength=len(labels))
        if labels
        else y.sum(axis=0).astype(int)
    )
    caption = PRECISION
    if len(table) > MOST_CLASSES:
        table, caption = (
            table.nsmallest(MOST_CLASSES, "f1"),
            f"{caption} These are the {MOST_CLASSES} with the lowest f1.",
        )
    is_positive, curve = None if data.pos_label is None else y == data.pos_label, None
    column = -1 if labels is None or is_positive is None else labels.index(data.pos_label)
    if is_positive is not None and is_positive.any() and whole.ranking_method:
        curve = partial(
            reporting.draw_precision_recall,
            is_positive,
            whole.ranking()[:, column],
            weights,
            data.pos_label,
        )
    yield Section("Precision and recall", table, curve, caption=caption)
    if labels is not None and whole.has("predict_proba"):
        probabilities = whole.response("predict_proba")
        if is_positive is None:
            happened, what = (
                probabilities.argmax(axis=1) == whole.class_codes(y),
                "the likeliest class",
            )
            given = probabilities.max(axis=1)
        else:
            happened, given, what = (
                is_positive,
                probabilities[:, column],
                f"the class {data.pos_label}",
            )
        yield Section(
            "Calibration",
            draw=partial(reporting.draw_calibration, happened, given, what),
            caption=CALIBRATION,
        )


def _of_values(whole: Predictions) -> Iterator[Section]:
    some = whole.take(sample_indices(np.arange(len(whole)), MOST_POINTS))
    y, data = some.target.astype(float).reshape(len(some), -1), whole.data
    predicted = some.response().reshape(*y.shape, -1)  # (rows, targets, quantiles)
    names = [""] if data.target.ndim == 1 else [f" of {name}" for name in target_names(data.y)]
    for k, name in enumerate(names[:3]):
        if predicted.shape[2] > 1:
            draw = partial(reporting.draw_quantiles, y[:, k], predicted[:, k], data.quantiles)
            yield Section(
                f"Quantiles{name}", draw=draw, caption="Rows are in the order of their predictions."
            )
        else:
            draw = partial(reporting.draw_residuals, y[:, k], predicted[:, k, 0])
            yield Section(f"Residuals{name}", draw=draw, caption=RESIDUALS)


def _of_columns(
    n_columns: int,
    slices: Callable[[], pd.DataFrame],
    importances: Callable[[], pd.DataFrame],
    metric: str,
) -> list[Section]:
    if n_columns > MOST_COLUMNS:
        caption = f"X has over {MOST_COLUMNS} columns, so call slices() and importances() for them."
        return [Section("Slices and importances", caption=caption)]
    weak, caption = (
        slices(),
        "No range or category of one column has clearly larger errors than the rest.",
    )
    if len(weak):
        caption = (
            f"The {weak['metric'][0]} in each slice, with its interval, and on the other rows."
        )
    index = pd.Index(
        [f"{a}: {b}" for a, b in zip(weak["feature"], weak["slice"], strict=True)], name="slice"
    )
    shown = weak.set_axis(index).drop(columns=["feature", "slice", "metric"])[:ROWS_SHOWN]
    sections = [Section("Slices where the model does worse", shown, caption=caption)]
    try:
        table = importances()[:ROWS_SHOWN].rename_axis("column")
    except Exception as error:  # A pipeline may refuse a mixture of values that no real row has.
        return [
            *sections,
            Section("Importances", caption=f"They could not be measured. {first_line(error)}"),
        ]
    clear = table.index[table["low"] > 0]
    draw = partial(_draw_importances, table, clear, metric)
    caption = f"How far {metric} falls when a column is shuffled. Alike columns hide each other."
    return [
        *sections,
        Section(
            "Importances",
            table,
            draw,
            caption=caption,
            inches=reporting.interval_inches(len(table)),
        ),
    ]


def _draw_importances(table: pd.DataFrame, clear: Any, metric: str, ax: Any) -> Any:
    legend = "clearly above zero", "not clearly"
    return reporting.draw_intervals(
        table, "importance", label=f"fall in {metric}", chosen=clear, legend=legend, ax=ax
    )
