"""The cells of a frame as numbers, codes and word weights, by the schemas that `fit` inferred."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from .._drift import Drift, is_significant
from .._rows import Floats, Indices
from ._categories import Vocabulary
from ._cells import Cells
from ._numbers import parse_numbers
from ._schema import ColumnSchema, map_columns
from ._text import WordWeights
from ._times import parse_times

_CATEGORY_HINT = "If a column is a category, name it in categorical_features when you fit."
# Format 2 read years of two digits as 1969 to 2068, which is the century around 2019.
_FIXED_CENTURY = [(np.datetime64("2019-01-01") - np.datetime64(0, "s")).astype(float) - 43_200]


class ParsedTable(NamedTuple):
    numbers: Any  # (rows, numbers), dense or CSR, NaN where missing
    codes: NDArray[np.int32]  # (rows, vocabularies); 0 is rare or unseen
    words: Any = None  # (rows, words) in CSR, if there is text
    is_numeric: Sequence[bool] = ()  # for each column, by its dtype


class TableParser:
    """`added` are further categories of some columns, and `unused` the numbers that nothing reads.

    For a number or a time, the one added category "" is an indicator of missing values.
    """

    def __init__(
        self,
        columns: list[ColumnSchema],
        cycles: Sequence[float],
        added: Sequence[tuple[int, list[str]]] = (),
        unused: Any = (),
    ) -> None:
        self.columns, self.cycles, self._unused = columns, np.array(cycles), set(unused)
        widths = {"number": 1, "time": 1 + 2 * len(cycles)}
        self.starts = np.cumsum([0, *(widths.get(x["kind"], 0) for x in columns)]).tolist()
        self.vocabularies = [  # each with the index of its column
            (i, Vocabulary(column[key], normalizes=key == "names"))
            for i, column in enumerate(columns)
            for key in ("names", "spellings")
            if column.get(key)
        ] + [(i, Vocabulary(names)) for i, names in added]
        self._vocabulary_indices: list[list[int]] = [[] for _ in columns]
        for index, (i, _) in enumerate(self.vocabularies):
            self._vocabulary_indices[i].append(index)
        self._words = {
            i: WordWeights(column["words"], column["idf"], column["pattern"])
            for i, column in enumerate(columns)
            if column["kind"] == "text"
        }
        self.is_all_numbers = not added and all(
            x["kind"] == "number" and not x.get("unit") and "decimal" not in x for x in columns
        )

    def parse_columns(self, table: list[Cells], *, only_numbers: bool = False) -> ParsedTable:
        row_count = len(table[0].series)
        numbers = np.empty((row_count, self.starts[-1]), order="F")
        codes = np.zeros((row_count, len(self.vocabularies)), dtype=np.int32, order="F")
        words = []

        def parse_column(i: int, cells: Cells) -> None:
            column, start = self.columns[i], self.starts[i]
            is_used = self.starts[i + 1] > start and start not in self._unused
            if column["kind"] == "number":
                numbers[:, start] = parse_numbers(cells, column, strict=is_used)
            elif column["kind"] == "time":
                numbers[:, start : self.starts[i + 1]] = self._expand_times(cells, column)
            elif column["kind"] == "text" and not only_numbers:
                words.append(self._words[i].encode(cells))
            for index in () if only_numbers else self._vocabulary_indices[i]:
                vocabulary = self.vocabularies[index][1]
                is_indicator = is_used and vocabulary.names == [""]
                codes[:, index] = (
                    np.isnan(numbers[:, start]) if is_indicator else vocabulary.encode(cells)
                )

        map_columns(parse_column, table, [x["name"] for x in self.columns], _CATEGORY_HINT)
        return ParsedTable(
            np.ascontiguousarray(numbers),
            np.ascontiguousarray(codes),
            sparse.hstack(words, format="csr") if words else None,
            [cells.is_numeric and not np.isnan(cells.numbers[0]) for cells in table],
        )

    def find_category_drift(self, parsed: ParsedTable, rows: Indices) -> list[Drift]:
        drifts, codes = [], parsed.codes[rows]
        for i, indices in enumerate(self._vocabulary_indices if not codes.all() else ()):
            if (column := self.columns[i])["kind"] != "category":
                continue
            share = 1 - np.count_nonzero(codes[:, indices].any(axis=1)) / len(rows)
            # Numbers in place of words are no chance event.
            is_retyped = parsed.is_numeric[i] and not self.vocabularies[indices[0]][1].has_numbers
            if share and (is_retyped or is_significant(share, column["unknown_share"], len(rows))):
                message = f"{share:.0%} of the values in column {column['name']!r} are not"
                drifts.append(Drift(f"{message} among the training categories"))
        return drifts

    def _expand_times(self, cells: Cells, column: ColumnSchema) -> Floats:
        """Return the time itself, and its phase in each cycle that the training rows span."""
        first, last = column.get("span", (0, np.inf))
        span = _FIXED_CENTURY if column.get("has_fixed_century") else column.get("span")
        seconds, zone, _ = parse_times(cells, column.get("dayfirst"), span)
        if zone is not None and column.get("zone", zone) != zone:
            raise ValueError(
                f"had {'no' if zone else 'a'} time zone in fit, and now has "
                f"{'one' if zone else 'none'}. Make them agree, with Series.dt.tz_localize."
            )
        # Part of a cycle looks like a trend, and would bend the forecast back.
        is_spanned = last - first >= self.cycles
        angles = 2 * np.pi * (seconds[:, None] % self.cycles) / self.cycles * is_spanned
        # Rounded, so that a phase that never changes is a constant, and not noise to be scaled up.
        return np.column_stack([seconds, np.sin(angles).round(6), np.cos(angles).round(6)])
