"""Reading any X as a table, for the checks and baselines that cannot leave it to the estimator."""

from typing import Any

import numpy as np
import pandas as pd

from ..inputs import convert_to_array, convert_to_table, count_axes, get_image_items


def table_of(X: Any) -> Any:
    """X as a DataFrame, CSR or a numeric array of two axes or more; None if it has no columns."""
    if get_image_items(X) is not None:
        return None
    if isinstance(X, pd.DataFrame):
        return X.infer_objects()
    try:
        table = convert_to_table(X) if count_axes(X) == 2 else convert_to_array(X)
    except (ValueError, TypeError):
        if hasattr(X, "columns"):
            raise
        return None
    return table.infer_objects() if isinstance(table, pd.DataFrame) else table


def is_number(column: pd.Series) -> bool:
    """Whether a column holds quantities (numbers, booleans or times) rather than categories."""
    return column.dtype.kind in "biufmM"


def numbers(column: pd.Series) -> np.ndarray:
    """A column as floats, with a code for each category and NaN for what is missing."""
    if column.dtype.kind in "mM":
        return ((column - column.min()) / pd.Timedelta(days=1)).to_numpy(float, na_value=np.nan)
    if is_number(column):
        return column.to_numpy(float, na_value=np.nan)
    codes = pd.factorize(column.astype(str))[0]
    return np.where(column.isna(), np.nan, codes)


def as_matrix(table: Any) -> Any:
    """A table as numbers with two axes."""
    if isinstance(table, pd.DataFrame):
        return np.array([numbers(column) for _, column in table.items()]).T
    return table.reshape(table.shape[0], -1)
