"""A table as the rows that an MLP reads."""

import itertools
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from .._arrays import standardize_tensor, take_rows
from .._drift import Drift, Summary, find_drift, merge_summaries, select_drift_rows
from .._rows import Encoded, EncodedData, Floats, Indices, LazyData, update_zero_scale_factors
from .._scaling import Compression, fit_scaling, scale_numbers
from ._categories import count_categories
from ._cells import Cells
from ._frames import check_no_total_row, resolve_categorical_features
from ._numbers import infer_number_notation
from ._parser import ParsedTable, TableParser
from ._schema import (
    ColumnSchema,
    compute_time_span,
    infer_column_schema,
    map_columns,
    split_columns,
)
from ._text import MAX_WORDS
from ._times import parse_times

_DAY = 86_400.0
_CYCLES = {"year": 365.2425 * _DAY, "week": 7 * _DAY, "day": _DAY}
_MAX_DENSIFIED_COLUMNS = 500  # of sparse rows, for the drift check
_TIME_MARGIN = 2  # training spans, beyond which a time counts as drift


@dataclass(frozen=True)
class TableEncoding:
    """A row is scaled numbers, flags for missing ones, words, one-hot categories, and codes."""

    kind: ClassVar[str] = "table"

    columns: list[ColumnSchema] | None  # None for an array of numbers
    medians: Floats
    factor: Floats
    missing_indicator_indices: Indices
    n_levels: NDArray[np.intp]  # distinct values in a sample of each column of numbers
    extremes: Floats  # (2, numbers): the lowest and highest, scaled but not compressed
    summary: Summary | None = None  # of the numbers; None in a model of format 1 or 2
    clip: float = 3.0  # where the compression of tails starts
    softness: float = 0.5
    max_one_hot: int = 32  # A column with more categories gets a learned embedding.
    cycles: Sequence[float] = tuple(_CYCLES.values())
    # Categories that came after the first fit: a column's position, and some names. They are the
    # last one-hot inputs.
    added: Sequence[tuple[int, list[str]]] = ()

    _max_added_inputs: ClassVar[int] = 500  # inputs

    @classmethod
    def fit(
        cls,
        X: Any,
        rows: Indices,
        categorical_features: Any,
        max_categories: int | None = None,
        max_words: int = MAX_WORDS,
    ) -> Self:
        """Learn from the given rows of a table that `as_table` has passed."""
        columns, table = None, None
        names_some = not isinstance(categorical_features, str | None)
        if names_some and sparse.issparse(X):
            raise ValueError("categorical_features needs a dense X. Pass X.toarray(), or omit it.")
        if isinstance(X, pd.DataFrame) or names_some:
            frame = X if isinstance(X, pd.DataFrame) else pd.DataFrame(X)
            check_no_total_row(table := split_columns(frame))
            chosen = resolve_categorical_features(frame, categorical_features)
            limits: dict[str, Any] = {"max_categories": max_categories, "max_words": max_words}
            columns = map_columns(
                lambda i, cells: infer_column_schema(cells, rows, is_category=chosen[i], **limits),
                table,
                frame.columns,
                "To read a column as categories, name it in categorical_features.",
            )
            if all(column["kind"] == "ignored" for column in columns):
                raise ValueError(
                    f"X has no usable column: {columns[0]['name']!r} is ignored "
                    f"({columns[0]['note']}). Pass numbers, times, categories or text."
                )
        unscaled = cls(columns, *np.empty((5, 0)))
        return replace(unscaled, **unscaled._fit_scaling(X, rows, table))

    def _fit_scaling(self, X: Any, rows: Indices, table: list[Cells] | None) -> dict[str, Any]:
        numbers = self._parse_table(X, table, only_numbers=True).numbers
        scaling = fit_scaling(numbers, rows, self._describe_number)
        summary = scaling["summary"]
        for index, column in enumerate(self.columns or ()):
            if column["kind"] == "time":  # New rows are usually later, in phases not yet seen.
                start = self._parser.starts[index]
                others = slice(start + 1, start + 1 + 2 * len(self.cycles))
                summary["low"][others], summary["high"][others] = -np.inf, np.inf
                summary["missing_share"][others] = 1
                margin = _TIME_MARGIN * (summary["high"][start] - summary["low"][start])
                summary["low"][start] -= margin
                summary["high"][start] += margin
                summary["magnitude"][start : others.stop] = 0
        return scaling

    def extend(self, X: Any, rows: Indices) -> Self:
        if self.columns is None or sparse.issparse(X):
            return self._extend_numbers(X, rows, None)
        table = split_columns(X)
        extended = self._add_new_categories(table, rows)._extend_time_spans(table, rows)
        return extended._extend_numbers(X, rows, table)

    def _extend_time_spans(self, table: list[Cells], rows: Indices) -> Self:
        def extend_span(i: int, cells: Cells) -> ColumnSchema:
            if "span" not in (column := self._parser.columns[i]):
                return column
            seconds = parse_times(cells, column["dayfirst"], column["span"]).seconds[rows]
            return column | {"span": compute_time_span(np.r_[column["span"], seconds])}

        names = [column["name"] for column in self._parser.columns]
        return replace(self, columns=map_columns(extend_span, table, names, ""))

    def _extend_numbers(self, X: Any, rows: Indices, table: list[Cells] | None) -> Self:
        """Scale the columns that were constant, and add an indicator at a first missing value."""
        new, indices = self._fit_scaling(X, rows, table), np.arange(len(self.factor))
        had_missing, has_missing = (
            np.isin(indices, self.missing_indicator_indices),
            np.isin(indices, new["missing_indicator_indices"]),
        )
        was_empty, is_empty = had_missing & (self.factor == 0), has_missing & (new["factor"] == 0)
        medians = np.where(was_empty & ~is_empty, new["medians"], self.medians)
        new_medians = np.where(is_empty, medians, new["medians"])
        factor = update_zero_scale_factors(medians, self.factor, new_medians, new["factor"])
        needs_indicator, added = has_missing & ~had_missing & (factor > 0), list(self.added)
        if needs_indicator.any() and not sparse.issparse(X):
            for i, (start, stop) in enumerate(itertools.pairwise(self._parser.starts)):
                has_room = sum(len(names) for _, names in added) < self._max_added_inputs
                if stop > start and needs_indicator[start] and has_room and (i, [""]) not in added:
                    added.append((i, [""]))
        summary = merge_summaries(self.summary, new["summary"])
        return replace(self, medians=medians, factor=factor, added=added, summary=summary)

    def _add_new_categories(self, table: list[Cells], rows: Indices) -> Self:
        added, left_out, parser = list(self.added), {}, self._parser
        for i, (column, cells) in enumerate(zip(parser.columns, table, strict=True)):
            if column["kind"] == "number" and not self.factor[parser.starts[i]]:
                if cells.is_numeric or infer_number_notation(cells) is not None:
                    continue
            elif column["kind"] not in ("category", "ignored"):
                continue
            known = [vocabulary for j, vocabulary in parser.vocabularies if j == i]
            counts = count_categories(cells, rows)
            new = sorted(x for x in counts if not any(own.get_code(x) for own in known))
            # Among few categories one row is enough, as a small chunk may never hold two.
            name_count = len(new) + sum(len(own.names) for own in known)
            is_few = column["kind"] == "category" and name_count <= self.max_one_hot
            new = [x for x in new if counts[x] > 1 or (is_few and self._max_added_inputs)]
            if sum(len(own) for _, own in added) + len(new) <= self._max_added_inputs:
                starts = range(0, len(new), self.max_one_hot)
                added += [(i, new[start : start + self.max_one_hot]) for start in starts]
            elif new:
                left_out[column["name"]] = new[:5]
        if left_out:
            warnings.warn(
                f"The network has no room for categories that its first rows lacked, such as "
                f"{left_out}, and reads them as rare. Start from rows that hold them.",
                stacklevel=1,
            )
        return replace(self, added=added) if len(added) > len(self.added) else self

    @cached_property
    def _parser(self) -> TableParser:
        columns = self.columns or [
            ColumnSchema(name=f"x{i}", kind="number", note="") for i in range(len(self.medians))
        ]
        return TableParser(
            columns, self.cycles, self.added, np.flatnonzero(self.factor == 0).tolist()
        )

    @cached_property
    def _sizes(self) -> NDArray[np.intp]:
        vocabularies = self._parser.vocabularies if self.columns or self.added else []
        return np.array([len(vocabulary.names) for _, vocabulary in vocabularies], np.intp)

    @property
    def embedded_sizes(self) -> list[int]:
        """How many codes each of the last columns can hold."""
        return (self._sizes[self._sizes > self.max_one_hot] + 1).tolist()

    @property
    def word_slice(self) -> slice:
        start = len(self.medians) + len(self.missing_indicator_indices)
        return slice(start, start + sum(len(x.get("words", ())) for x in self.columns or ()))

    @cached_property
    def width(self) -> int:
        category_widths = np.where(self._sizes > self.max_one_hot, 1, self._sizes)
        return self.word_slice.stop + int(category_widths.sum())

    def encode(self, X: Any) -> LazyData:
        compact = sparse.issparse(X) or isinstance(X, np.memmap)
        shape, parsed = (X.shape[0], self.width), self._parse_table(X)
        is_sparse = parsed.words is not None or sparse.issparse(parsed.numbers)
        find = partial(self._find_drift, parsed)
        return LazyData(parsed, self._encode_rows, shape, not compact, is_sparse, find_drift=find)

    def _find_drift(self, parsed: ParsedTable) -> list[Drift]:
        if sparse.issparse(parsed.numbers) and len(self.medians) > _MAX_DENSIFIED_COLUMNS:
            return []
        rows = select_drift_rows(parsed.numbers.shape[0])
        drifts = find_drift(
            self.summary, take_rows(parsed.numbers, rows), len(rows), self._describe_number
        )
        if parsed.codes.shape[1]:
            drifts += self._parser.find_category_drift(parsed, rows)
        return drifts

    def _parse_table(
        self, X: Any, table: list[Cells] | None = None, **options: bool
    ) -> ParsedTable:
        """`table` holds the columns of X, if they have been split already."""
        is_plain = (self.columns is None and not self.added) or self._parser.is_all_numbers
        if is_plain and isinstance(X, pd.DataFrame):
            is_numpy = all(isinstance(x, np.dtype) and x.kind in "iuf" for x in X.dtypes)
            X = X.to_numpy() if is_numpy else X
        if is_plain and not isinstance(X, pd.DataFrame):
            return ParsedTable(X, np.empty((X.shape[0], 0), dtype=np.int32))
        table = table or split_columns(X.toarray() if sparse.issparse(X) else X)
        return self._parser.parse_columns(table, **options)

    def _encode_rows(self, parsed: ParsedTable, rows: Indices, is_sparse: bool = False) -> Any:
        """Sparse if X is, or has text, or if `is_sparse` and there are more than numbers."""
        numbers, compression = parsed.numbers[rows], Compression(self.clip, self.softness)
        scaled = scale_numbers(
            numbers, self.medians, self.factor, compression, self._describe_number
        )
        if self.width == len(self.medians):
            return scaled
        flags = numbers[:, self.missing_indicator_indices]
        flags = np.isnan(flags.toarray() if sparse.issparse(flags) else flags)
        flags |= self._always_missing
        codes, few = parsed.codes[rows], self._sizes <= self.max_one_hot
        # A rare or unseen category sets no column, so it leans to none of the known ones.
        row, column = np.nonzero(known := codes[:, few])
        starts = np.cumsum(self._sizes[few]) - self._sizes[few]
        ones = np.int32(row), np.int32(starts[column] + known[row, column] - 1)
        shape = len(rows), self._sizes[few].sum()
        if parsed.words is not None or sparse.issparse(scaled) or is_sparse:
            words = [] if parsed.words is None else [parsed.words[rows]]
            one_hot = sparse.csr_array((np.ones(len(row)), ones), shape)
            parts = [scaled, flags, *words, one_hot, codes[:, ~few]]
            return sparse.hstack([sparse.csr_array(x, dtype=np.float32) for x in parts], "csr")
        one_hot = np.zeros(shape, dtype=np.float32)
        one_hot[ones] = 1
        return np.concatenate([scaled, flags, one_hot, codes[:, ~few]], axis=1, dtype=np.float32)

    @property
    def _always_missing(self) -> NDArray[np.bool_]:
        """Flagged columns that were empty in fit. They count as missing, whatever they now hold."""
        return (
            self.n_levels[self.missing_indicator_indices]
            + self.factor[self.missing_indicator_indices]
            == 0
        )

    @property
    def reads_numbers(self) -> bool:
        """Whether every column came as numbers, and is read as such or else ignored."""
        return not self.added and all(
            x.get("is_serial") or (x["kind"] == "number" and not (x.get("unit") or "decimal" in x))
            for x in self.columns or ()
        )

    def encode_tensor(self, x: Any, torch: Any) -> Any:
        """As `encode`, for a table that `reads_numbers`."""
        if len(self.columns or ()) > len(self.medians):
            x = x[
                :, [i for i, column in enumerate(self.columns or ()) if column["kind"] == "number"]
            ]
        z = standardize_tensor(x, self.medians, self.factor, torch)
        scaled = Compression(self.clip, self.softness).apply_to_tensor(z, torch)
        if not len(self.missing_indicator_indices):
            return scaled
        flags = z[:, self.missing_indicator_indices.tolist()].isnan() | torch.tensor(
            self._always_missing
        )
        return torch.cat([scaled, flags.float()], 1)

    def describe(self) -> pd.DataFrame:
        """How each column is read, and why."""
        rows, parser, flagged = [], self._parser, set(self.missing_indicator_indices.tolist())
        for column, position in zip(parser.columns, parser.starts, strict=False):
            kind, note = column["kind"], column["note"]
            if kind == "time" and "span" in column:
                factors = self.factor[position + 1 :][: 2 * len(_CYCLES)].reshape(2, -1).T
                cycles = [name for name, own in zip(_CYCLES, factors, strict=True) if own.any()]
                note += "a trend" + f", and the phase of the {', '.join(cycles)}" * bool(cycles)
            if kind == "number" and self.factor[position] == 0 and position not in flagged:
                kind, note = "ignored", "constant in the training rows"
            elif kind == "number" and self.n_levels[position] + self.factor[position] == 0:
                kind, note = "ignored", "empty in the training rows"
            elif kind == "number" and position in flagged:
                note = f"{note}; missing values are flagged".removeprefix("; ")
            rows.append((column["name"], kind, note))
        return pd.DataFrame(rows, columns=["column", "read_as", "note"]).set_index("column")

    def get_input_names(self, names: Sequence[str]) -> list[str]:
        """One for each encoded column, given those of X. It is for an encoding without codes."""
        numbers, words = self._get_number_names(names), []
        for name, column in zip(names, self._parser.columns, strict=True):
            words += [f"{name}_{word}" for word in column.get("words", ())]
        categories = [
            f"{names[i]}_{name or 'missing'}" if own.normalizes else f"{names[i]}_spelled_{name}"
            for i, own in self._parser.vocabularies
            for name in own.names
        ]
        return [
            *numbers,
            *(f"{numbers[i]}_missing" for i in self.missing_indicator_indices),
            *words,
            *categories,
        ]

    def _get_number_names(self, names: Sequence[str]) -> list[str]:
        phases = [f"_{cycle}_{wave}" for wave in ("sin", "cos") for cycle in _CYCLES]
        endings = {"number": [""], "time": ["", *phases]}
        pairs = zip(names, self._parser.columns, strict=True)
        return [name + end for name, column in pairs for end in endings.get(column["kind"], ())]

    def _describe_number(self, position: int) -> str:
        if self.columns is None:
            return f"column {position}"
        return f"column {self._get_number_names([x['name'] for x in self.columns])[position]!r}"


class OneHotTableEncoding(TableEncoding):
    """With every category one-hot, where an MLP would look some up in an embedding."""

    kind = "one_hot_table"
    _max_added_inputs = 0  # A user's module cannot be widened.

    @property
    def shape(self) -> list[int]:
        return [self.width + sum(size - 2 for size in self.embedded_sizes)]

    def encode(self, X: Any) -> LazyData:
        coded = super().encode(X)
        if not self.embedded_sizes:
            return coded
        shape, find = (len(coded), *self.shape), coded.find_drift
        return LazyData(coded, self._expand_codes, shape, find_drift=find)

    def _expand_codes(self, coded: EncodedData, rows: Indices) -> Encoded:
        numbers, codes = np.split(coded[rows], [-len(self.embedded_sizes)], axis=1)
        one_hot = [
            column[:, None] == np.arange(1, size)  # Code 0 is a rare or unseen category.
            for column, size in zip(codes.T, self.embedded_sizes, strict=True)
        ]
        return np.concatenate([numbers, *one_hot], axis=1, dtype=np.float32)
