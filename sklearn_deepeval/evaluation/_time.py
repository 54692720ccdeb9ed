"""The order of rows in time."""

from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from ..inputs import Indices, parse_column
from ..splitting import count_rows
from ._tables import table_of

ROWS_CHECKED = 2000


def time_stamps(time: Any, X: Any) -> Indices:
    """Each row's place among the distinct times, from an array or the name of a column."""
    cells = pd.Series(time) if np.ndim(time) == 1 else _named_column(time, X)
    if len(cells) != count_rows(X):
        raise ValueError(f"time has {len(cells)} values, but X has {count_rows(X)} rows.")
    if isinstance(cells.dtype, pd.CategoricalDtype):
        cells = cells.cat.codes.where(cells.notna()) if cells.cat.ordered else cells.astype(object)
    try:
        values = cells if cells.dtype.kind in "iumM" else parse_column(cells)
    except ValueError as error:
        raise ValueError(f"time {error}") from None
    if isinstance(values.dtype, pd.CategoricalDtype):
        raise ValueError(
            f"time holds values such as {cells.iloc[0]!r}, which have no known order. Pass numbers "
            "or times, such as pandas.to_datetime makes."
        )
    if values.isna().any():
        rows = np.flatnonzero(values.isna())[:5].tolist()
        raise ValueError(f"time is missing in rows {rows}. Fill those in, or drop them.")
    return pd.factorize(values, sort=True)[0]


def _named_column(name: Any, X: Any) -> pd.Series:
    table = table_of(X) if np.ndim(name) == 0 else None
    if isinstance(table, pd.DataFrame):
        if name in table.columns:
            return table[name]
        if name in table.index.names:
            return table.index.get_level_values(name).to_series()
    columns = f", one of {list(table.columns)[:20]}" if isinstance(table, pd.DataFrame) else ""
    raise ValueError(
        f"time={name!r:.60} is not a column of X. Pass one time a row, or the name of a "
        f"DataFrame's column{columns}."
    )


def disorder(table: Any) -> str | None:
    """A sentence, if the table has times and none of them follow the order of its rows."""
    if not isinstance(table, pd.DataFrame):
        return None
    step = -(-len(table) // ROWS_CHECKED)
    levels = table.index.to_frame().rename(columns=lambda name: name or "index")
    names = []
    for name, cells in (*table.items(), *levels.items()):
        with suppress(ValueError, TypeError):  # The estimator may have its own way to read it.
            if cells.dtype.kind in "OM":
                times = cells if cells.dtype.kind == "M" else parse_column(cells.iloc[::step])
                if times.dtype.kind == "M":
                    if times.dropna().is_monotonic_increasing:
                        return None
                    names.append(name)
    if not names:
        return None
    return (
        f"The rows are taken to be in time order, but the times in {names[0]!r} are out of order. "
        f"If they say when a row was known, the model has seen the future: pass time={names[0]!r}."
    )
