"""Bringing any table to one of three forms: a DataFrame, a numeric array or a CSR matrix."""

import math
from collections import Counter
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import check_array
from sklearn.utils.validation import validate_data

from ._cells import Cells


def convert_to_table(X: Any) -> Any:
    """Numeric arrays keep their dtype and their memory."""
    if type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype.kind in "biuf":
        return X  # The checks below would take longer than predicting a row.
    if isinstance(X, np.ma.MaskedArray):
        X = np.where(
            np.ma.getmaskarray(X), np.nan, X.data if X.dtype.kind in "biuf" else X.astype(object)
        )
    if not isinstance(X, pd.DataFrame) and isinstance(
        nw.from_native(X, pass_through=True), nw.LazyFrame
    ):
        raise TypeError(f"X is a lazy {type(X).__name__}. Pass the result of X.collect().")
    if nw.dependencies.is_into_dataframe(X) and not isinstance(X, pd.DataFrame):
        X = pd.DataFrame({s.name: _convert_column(s) for s in nw.from_native(X).iter_columns()})
    if isinstance(X, pd.DataFrame):
        if 0 in X.shape:
            raise ValueError(f"X has shape {X.shape}. Pass at least one row and one column.")
        if any(dtype.kind == "c" for dtype in X.dtypes):
            raise ValueError("Complex data not supported. Pass the two parts as two columns.")
        _check_header(X)
        return X
    if isinstance(X, list | tuple) and np.asarray(X).dtype.kind in "US":
        X = np.array(X, dtype=object)  # Or NumPy would turn its numbers and NaNs into text.
    checked = check_array(X, accept_sparse="csr", dtype=None, ensure_all_finite=False)
    if sparse.issparse(checked):
        if not checked.has_canonical_format:
            checked = checked.copy()
            checked.sum_duplicates()
        return sparse.csr_array(checked)
    if checked.dtype.kind not in "biuf":
        return pd.DataFrame(checked).infer_objects()
    return X if isinstance(X, np.memmap) else checked


def validate_columns(estimator: Any, X: Any, *, reset: bool) -> None:
    """Store or compare the count and the labels of the columns, also labels that are not text."""
    if isinstance(X, pd.DataFrame) and X.columns.inferred_type != "string":
        names, default = [str(name) for name in X.columns], [*map(str, range(X.shape[1]))]
        fitted = default if reset else list(getattr(estimator, "feature_names_in_", default))
        if not reset and names != fitted and sorted(names) == sorted(fitted):
            raise ValueError(
                f"X has the columns {names[:10]}, and fit had {fitted[:10]}. Feature names must be "
                "in the same order as they were in fit."
            )
        if names != default:
            X = X.iloc[:1].set_axis(names, axis=1)
    validate_data(estimator, X, reset=reset, skip_check_array=True)


def _convert_column(column: Any) -> Any:
    if column.dtype in (nw.Int128, nw.UInt128):
        return column.cast(nw.Float64).to_numpy()
    if zone := getattr(column.dtype, "time_zone", None):
        utc = column.dt.convert_time_zone("UTC").dt.replace_time_zone(None).to_numpy()
        return pd.DatetimeIndex(utc, tz="UTC").tz_convert(zone)
    values = column.to_numpy()
    return pd.Categorical(values) if column.dtype in (nw.Categorical, nw.Enum) else values


def _check_header(frame: pd.DataFrame) -> None:
    """Raise where the column names show that a file was read with the wrong options."""
    names = [str(name) for name in frame.columns]
    if len(names) == 1 and (
        frame.dtypes.iloc[0].kind not in "biuf" or frame.index.dtype.kind == "O"
    ):
        for separator in ";\t|":
            if separator in names[0]:
                raise ValueError(
                    f"X has the single column {names[0]!r}, so its file was not split into "
                    f"columns. Read it with pandas.read_csv(path, sep={separator!r})."
                )
    unnamed = [
        name
        for i, name in enumerate(names)
        if name.startswith("Unnamed: ") and name != "Unnamed: 0" and frame.iloc[:, i].notna().any()
    ]
    # Under a title of one cell, pandas takes all columns but the last for an index.
    swallowed = len(names) == 1 and frame.index.nlevels > 1 and not any(frame.index.names)
    if (unnamed and len(unnamed) >= len(names) - 1) or (
        swallowed and frame.dtypes.iloc[0].kind not in "biuf"
    ):
        raise ValueError(
            f"The columns of X are named {names[:3]}, as when a title stands above the header. "
            "Skip it with pandas.read_csv(path, skiprows=...), or name the columns."
        )


def check_no_total_row(table: list[Cells]) -> None:
    """Raise if one row is the sum of the others in several columns, as a spreadsheet's last is."""
    totals = Counter[int]()
    for cells in table:
        if cells.dtype.kind in "iuf":
            values = np.fmax(cells.numbers, 0)
            row = int(values.argmax())
            if math.isclose(values.sum(), 2 * values[row], rel_tol=1e-6) and values[row] < np.inf:
                totals[row] += bool((values > 0).sum() > 10 and not (cells.numbers < 0).any())
    for row, n_columns in totals.most_common(1):
        if n_columns >= max(2, len(table) / 5):
            (label,) = table[0].series.index[[row]].tolist()
            raise ValueError(
                f"Row {label!r} of X is the total of the other rows. Drop "
                "it, for instance with pandas.read_csv(path, skipfooter=1)."
            )


def resolve_categorical_features(frame: pd.DataFrame, categorical_features: Any) -> list[bool]:
    """Which columns `categorical_features` names, in the forms that HistGradientBoosting takes."""
    n_columns = frame.shape[1]
    if isinstance(categorical_features, str):  # "from_dtype"
        return [isinstance(dtype, pd.CategoricalDtype) for dtype in frame.dtypes]
    given = np.asarray([] if categorical_features is None else categorical_features)
    if given.dtype == bool:
        if given.shape != (n_columns,):
            raise ValueError(
                f"categorical_features is a mask of shape {given.shape}, but X has {n_columns} "
                "columns. Pass one value a column, or their names."
            )
        return given.tolist()
    known = list(range(n_columns)) if given.dtype.kind in "iu" else list(frame.columns)
    chosen = set(given.tolist())
    if unknown := chosen.difference(known):
        raise ValueError(
            f"categorical_features has {sorted(unknown, key=str)}, which X lacks. Choose among "
            f"{known[:20]}."
        )
    return [key in chosen for key in known]
