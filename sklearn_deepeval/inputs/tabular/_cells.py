"""The cells of one column: their distinct values, and what stands for a missing one."""

import re
import unicodedata
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from .._rows import Floats, Indices

MAX_FEW_VALUES = 20  # Up to this many distinct values, any column makes sense as categories.
MAJORITY_SHARE = 0.8

_MISSING_VALUE_TOKEN = re.compile(
    r"[\W_]*|#.*[!?]|#?n\W?[ad]\W?|na[nt]|null|none|nil|missing|unknown|0000-00-00.*"
)


def normalize_text(text: str) -> str:
    """Return the form that all spellings of `text` share."""
    return " ".join(unicodedata.normalize("NFKC", text).split()).casefold()


def is_missing_value_token(text: str) -> bool:
    """Whether, among numbers or dates, `text` says that the value is missing."""
    return _MISSING_VALUE_TOKEN.fullmatch(normalize_text(text)) is not None


class Cells:
    """A column that is converted or factorized once, however many parsers read it."""

    def __init__(self, series: pd.Series) -> None:
        self.series, self.dtype = series, series.dtype
        self.is_numeric = self.dtype.kind in "biuf"

    @cached_property
    def numbers(self) -> Floats:
        """The values of a column that `is_numeric`."""
        if isinstance(self.dtype, np.dtype):
            return self.series.values.astype(np.float64, copy=False)
        return self.series.to_numpy(dtype=np.float64, na_value=np.nan)

    @cached_property
    def _factorized(self) -> tuple[Indices, list[Any]]:
        series = self.series
        is_plain = isinstance(self.dtype, np.dtype) and self.dtype.kind not in "mM"
        try:
            codes, values = pd.factorize(series.values if is_plain else series.array)
        except (TypeError, NotImplementedError) as error:
            raise TypeError(
                f"Column {series.name!r} holds containers ({error}). Each cell of the argument "
                "must be a string, a number or a time: spread them over several columns."
            ) from error
        return codes, values.tolist()

    @property
    def codes(self) -> Indices:
        """Each cell's index in `values`, or -1 if it is missing."""
        return self._factorized[0]

    @property
    def values(self) -> list[Any]:
        """The distinct values, in order of appearance."""
        return self._factorized[1]

    def count_values(self, rows: Indices) -> Indices:
        """Return the count in `rows` of missing cells, and then that of each of `values`."""
        return np.bincount(self.codes[rows] + 1, minlength=len(self.values) + 1)

    def describe_value(self, index: Any) -> str:
        """Return the first row that has `values[index]`, for a message."""
        (label,) = self.series.index[[np.argmax(self.codes == index)]].tolist()
        return f"row {label!r} has {str(self.values[index])!r}"
