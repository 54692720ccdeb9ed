"""Deciding what each column of a frame is. Where it could be two things, nothing is guessed."""

import re
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import stats

from .._rows import Indices, sample_indices
from ._categories import find_categories
from ._cells import Cells, normalize_text
from ._numbers import DURATION, infer_number_notation, parse_numbers
from ._text import find_words, is_text
from ._times import find_times

# A column's `name`, its `kind` and a `note`, with plain values that depend on the kind:
# "number": unit, decimal, prefix, max_ambiguous; "time": dayfirst, zone, span; "text": words, idf,
# pattern; "category": names, spellings, unknown_share; "ignored": is_serial.
ColumnSchema = dict[str, Any]

_IDENTIFIER = re.compile(r"(?i:unnamed: \d+|index|row_?(names?|number)|(.*[ _.])?id)|.*[a-z]I[dD]")
_MAX_LISTED = 30  # columns in one error


def infer_column_schema(
    cells: Cells, rows: Indices, *, is_category: bool, max_categories: int | None, max_words: int
) -> ColumnSchema:
    """How a column is written shows in all its cells. All else is learned from `rows` alone."""
    column = ColumnSchema(name=str(cells.series.name), kind="ignored", note="")
    if not is_category:
        if cells.is_numeric:
            return _create_number_schema(column, cells, rows, {"unit": ""})
        if cells.codes[rows].max() < 0:
            return column | {"note": "empty in the training rows"}
        try:
            times = find_times(cells)
        except ValueError:
            if (infer_number_notation(cells) or {}).get("unit") != DURATION:
                raise
            times = None
        if times is not None:
            span = compute_time_span(times.seconds[rows])
            order = {True: "day first; ", False: "month first; ", None: ""}[times.dayfirst]
            found = {"dayfirst": times.dayfirst, "zone": times.zone, "span": span, "note": order}
            return column | found | {"kind": "time"}
        if (notation := infer_number_notation(cells)) is not None:
            return _create_number_schema(column, cells, rows, notation)
    categories = find_categories(cells, rows, max_categories)
    rare_share = categories.pop("rare_share")
    may_be_text = not is_category and max_words and is_text(cells, rows, rare_share)
    if may_be_text and (words := find_words(cells, rows, max_words)):
        return column | words | {"kind": "text"}
    if not any(categories["names"]):
        return column | {"note": "no value recurs, as in an identifier"}
    return column | categories | {"kind": "category"}


def parse_column(series: pd.Series) -> pd.Series:
    """Return a column as a person reads it: floats, times without a zone, or else categories."""
    cells = Cells(series)
    if cells.dtype.kind in "iuf":
        return pd.Series(cells.numbers)
    if cells.dtype.kind != "b" and not isinstance(cells.dtype, pd.CategoricalDtype):
        if (times := find_times(cells)) is not None:
            return pd.Series(pd.to_datetime((1e6 * times.seconds).round(), unit="us"))
        if (notation := infer_number_notation(cells)) is not None:
            return pd.Series(parse_numbers(cells, notation))
    return parse_categories(series)


def parse_categories(series: pd.Series) -> pd.Series:
    """Return a column as categories, each under the first of its spellings."""
    cells = Cells(series)
    names = pd.Series([str(value).strip() for value in cells.values], dtype=object)
    first = names.groupby([normalize_text(name) for name in names]).transform("first")
    return pd.Series(np.append(first.to_numpy(), np.nan)[cells.codes], dtype="category")


def compute_time_span(seconds: Any) -> list[float]:
    return [float(np.fmin.reduce(seconds)), float(np.fmax.reduce(seconds))]


def _create_number_schema(
    column: ColumnSchema, cells: Cells, rows: Indices, notation: dict[str, Any]
) -> ColumnSchema:
    if _IDENTIFIER.fullmatch(column["name"].strip()):
        numbers = parse_numbers(cells, notation)[rows]
        if pd.Index(numbers).is_unique and np.array_equal(numbers, numbers.round()):
            return column | {"note": "an identifier, unique in each row", "is_serial": True}
    notes = [f"in {notation['unit']}"] if notation.get("unit") else []
    notes += ["decimal comma"] * (notation.get("decimal") == ",")
    return column | notation | {"kind": "number", "note": "; ".join(notes)}


def split_columns(X: Any) -> list[Cells]:
    frame = X if isinstance(X, pd.DataFrame) else pd.DataFrame(X)
    return [Cells(series) for _, series in frame.items()]


def map_columns[T](
    function: Callable[[int, Cells], T], table: list[Cells], names: Sequence[Any], hint: str
) -> list[T]:
    """Call `function` with each column's index and cells. One error lists all that it refuses."""
    results, problems = [], []
    for i, (name, cells) in enumerate(zip(names, table, strict=True)):
        try:
            results.append(function(i, cells))
        except ValueError as error:
            problems.append(f"Column {str(name)!r} {error}")
    if problems:
        more = [f"And so do {len(problems) - _MAX_LISTED} more columns."] * (
            len(problems) > _MAX_LISTED
        )
        raise ValueError("\n".join([*problems[:_MAX_LISTED], *more, hint]).strip())
    return results


def report_identifier_leakage(
    columns: list[ColumnSchema],
    frame: pd.DataFrame,
    rows: Indices,
    y: NDArray[Any],
    *,
    classes: bool,
) -> None:
    """Serial numbers are left out. If they predict y, only the user knows whether that is right."""
    for i, column in enumerate(columns):
        if not column.get("is_serial") or len(rows) < 20:
            continue
        some = sample_indices(rows, 5000)
        targets = y[some].reshape(len(some), -1)[:, 0]
        levels = pd.factorize(targets)[0] if classes else _bin_by_quantiles(targets)
        table = stats.contingency.crosstab(
            _bin_by_quantiles(
                parse_numbers(Cells(pd.DataFrame(frame).iloc[some, i]), {}, strict=False)
            ),
            levels,
        )
        test = stats.chi2_contingency(table.count)
        if test.pvalue < 1e-5 and test.statistic > 0.05 * len(some):
            warnings.warn(
                f"Column {column['name']!r} is ignored as an identifier, but it predicts y. If "
                "that comes from how the rows were numbered, it is a leak: drop the column. If it "
                "is a feature, such as a time, give it another name.",
                stacklevel=1,
            )


def _bin_by_quantiles(values: NDArray[Any]) -> NDArray[np.intp]:
    n_bins = int(np.clip(np.sqrt(len(values) / 10), 2, 8))
    return np.searchsorted(np.quantile(values, np.arange(1, n_bins) / n_bins), values)
