"""The user's own columns, for the views that go through them one by one."""

from typing import Any

import pandas as pd
from scipy import sparse

from ...inputs import Indices
from .._tables import table_of
from ..dataset import Dataset

MAX_COLUMNS = 2000


def frame_of(data: Dataset, rows: Indices, view: str) -> pd.DataFrame:
    """Those rows of X, or an error that says why the view cannot be had."""
    table: Any = None if data.pairwise else table_of(data.features(rows))
    if table is None or table.ndim != 2:
        raise ValueError(
            f"{view} need a table with a column for each feature. Try plot_mistakes()."
        )
    if table.shape[1] > MAX_COLUMNS:
        raise ValueError(
            f"{view} are for at most {MAX_COLUMNS:,} columns, and X has {table.shape[1]:,}. Pass "
            "the raw columns as X, and expand them in a Pipeline."
        )
    return pd.DataFrame(table.toarray() if sparse.issparse(table) else table)
