"""Targets and sample weights."""

from collections import defaultdict
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import issparse
from sklearn.utils import check_array, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from .tabular._cells import normalize_text
from .tabular._frames import convert_to_table
from .tabular._numbers import infer_number_notation, parse_numbers
from .tabular._schema import split_columns

# The `names` of the target's columns, if it has several with names; and a regressor's `notations`,
# with None for each column that held numbers.
TargetSchema = dict[str, Any]


def infer_target_schema(y: Any) -> TargetSchema:
    names = [str(name) for name in getattr(y, "columns", ())]
    return {"names": names if len(set(names)) == len(names) > 1 else None}


def align_targets(y: Any, schema: TargetSchema, name: str = "y") -> Any:
    """Return `y` with its columns in the order that they had in `fit`."""
    expected, names = schema.get("names"), infer_target_schema(y)["names"]
    if expected is None or names is None or names == expected:
        return y
    if sorted(names) == sorted(expected):
        return convert_to_table(y).iloc[:, [names.index(column) for column in expected]]
    if [*map(str, range(len(names)))] in (names, expected):  # Default labels are no names.
        return y
    raise ValueError(f"{name} has the columns {names}, but fit had {expected}. Pass those.")


def read_labels(y: Any, name: str = "y") -> NDArray[Any]:
    """One label a row or, for several, an indicator matrix of shape (rows, labels)."""
    labels = check_complete(y.toarray() if issparse(y) else y, name)
    if labels.ndim == 2 and labels.shape[1] > 1:
        if not np.isin(labels, [0, 1]).all():
            raise ValueError(
                f"{name} has shape {labels.shape}, and holds values other than 0 and 1. Pass one "
                "label a row, or a column of 0 and 1 for each label, as MultiLabelBinarizer makes."
            )
        return labels.astype(np.int8)
    labels = column_or_1d(labels, warn=True)
    if labels.dtype == object:
        if len({isinstance(label, str) for label in pd.unique(labels)}) > 1:
            raise ValueError(f"{name} mixes text and numbers. Give all its labels one type.")
        labels = pd.Series(labels, dtype=object).infer_objects().to_numpy()
    check_classification_targets(labels)
    return labels


def find_classes(labels: NDArray[Any], name: str = "y") -> NDArray[Any]:
    classes = np.unique(labels)
    if len(classes) < 2:
        raise ValueError(f"{name} has only one class, {classes.tolist()[0]!r}. Pass two or more.")
    _check_spellings(classes)
    return classes


def read_values(y: Any, name: str = "y", schema: TargetSchema | None = None) -> NDArray[np.float64]:
    """Return one or several numbers a row. Notations that `schema` lacks are added to it."""
    values, schema = check_complete(y, name), {} if schema is None else schema
    if values.dtype.kind in "mM":
        raise ValueError(
            f"{name} holds times. Pass numbers in the unit that you want predicted, such as "
            "(y - start) / pandas.Timedelta(days=1)."
        )
    if values.dtype.kind in "OUS" or any(schema.get("notations", ())):
        index = y.index if isinstance(y, pd.Series | pd.DataFrame) else None
        table = split_columns(pd.DataFrame(values.reshape(len(values), -1), index).infer_objects())
        known = schema.get("notations", ())
        try:
            notations = [
                notation or (None if cells.is_numeric else infer_number_notation(cells))
                for cells, notation in zip(table, [*known, *[None] * len(table)], strict=False)
            ]
            columns = [parse_numbers(x, own or {}) for x, own in zip(table, notations, strict=True)]
        except ValueError as error:
            raise ValueError(f"{name} {error} For labels, use a classifier.") from None
        schema.setdefault("notations", notations)
        values = check_complete(np.column_stack(columns).reshape(values.shape), name)
    return check_array(values, ensure_2d=False, dtype=np.float64, input_name=name)


def check_weights(weights: ArrayLike, n_rows: int, name: str = "sample_weight") -> NDArray[Any]:
    """Floats of shape (n_rows,), none negative and not all zero."""
    given = np.asarray(weights)
    values = np.full(n_rows, given) if given.ndim == 0 else given
    values = check_array(values, ensure_2d=False, dtype=np.float64, input_name=name)
    if values.shape != (n_rows,):
        raise ValueError(f"{name} has shape {values.shape}. Pass one weight a row: ({n_rows},).")
    if values.min() < 0:
        raise ValueError(
            f"{name} is negative in row {values.argmin()}. Negative values cannot be weights."
        )
    if values.max() == 0:
        raise ValueError(f"{name} is zero in every row. Give at least one row a non-zero weight.")
    return values


def read_weights(weights: ArrayLike | None, n_rows: int, name: str) -> NDArray[np.float64]:
    """Weights of shape (n_rows,), the largest of which is one.

    The lightest rows get zero, as far as their sum is lost in rounding the total to float32.
    """
    values = check_weights(1.0 if weights is None else weights, n_rows, name)
    values = values / values.max()
    negligible = np.finfo(np.float32).eps * values.sum()
    light = np.sort(values[values < negligible])
    too_much = light[np.cumsum(light) >= negligible]
    return np.where(values < too_much.min(initial=min(negligible, 1)), 0, values)


def check_complete(y: ArrayLike | None, name: str) -> NDArray[Any]:
    """An array with a value in every row."""
    if y is None:
        raise ValueError(f"The estimator requires {name} to be passed, but the target y is None.")
    if issparse(y):
        raise TypeError(f"{name} is sparse. Pass {name}.toarray().")
    try:
        values = np.asarray(y)
    except ValueError:
        values = np.fromiter(y, dtype=object)  # type: ignore[arg-type]
    if values.dtype == object and values.size and np.ndim(values.flat[0]):
        raise ValueError(
            f"{name} holds sequences of unequal length. It needs one label or value per sequence "
            "or row of X, or the same number of targets for each."
        )
    if values.ndim == 0:
        raise ValueError(f"{name}={y!r} is a single value. Pass one target a row.")
    # In a list of text, NumPy would turn a NaN into the label "nan".
    missing = pd.isna(np.asarray(y, dtype=object) if values.dtype.kind == "U" else values)
    if isinstance(y, np.ma.MaskedArray):
        missing |= np.ma.getmaskarray(y)
    if missing.any():
        rows = np.unique(np.nonzero(missing)[0])
        raise ValueError(
            f"Input {name} contains NaN: {name} is missing in {len(rows)} of the rows, at "
            f"positions {rows[:10].tolist()}. Blank rows in a file do this. Drop them, for "
            "instance with frame.dropna(subset=[column])."
        )
    return values


def _check_spellings(classes: NDArray[Any]) -> None:
    """Refuse "Yes" beside "yes ". Case alone can matter in single letters, and in "Aa" and "aa"."""
    spellings = defaultdict(list)
    for label in classes.tolist():
        if isinstance(label, str):
            is_word = len(set(normalize_text(label))) > 1
            spellings[normalize_text(label) if is_word else label.strip()].append(label)
    if "" in spellings:
        raise ValueError("y has a blank label. Drop the rows whose target is missing.")
    for alike in spellings.values():
        if len(alike) > 1:
            raise ValueError(
                f"y has the labels {alike}, which differ only in spaces or letter case. If they "
                "are one class, pass y.str.strip().str.lower(); if not, rename them."
            )
