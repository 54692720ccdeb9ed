"""Cells as categories, matched by value whatever their spelling or dtype."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from decimal import Decimal, InvalidOperation
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._rows import Indices
from ._cells import Cells, normalize_text

MAX_CATEGORIES = 100_000
_MIN_COUNT = 3  # A category seen less often teaches nothing that holds.


def find_categories(cells: Cells, rows: Indices, limit: int | None) -> dict[str, Any]:
    """Return the frequent `names`, normalized; and exact `spellings`, where a name has several.

    The name "" stands for a missing cell. Past `limit`, the less frequent names count as rare.
    """
    min_count = _MIN_COUNT if len(rows) >= 100 else 2
    counts, variants = Counter[str](), defaultdict(list)
    for spelling, count in _count_spellings(cells, rows).items():
        counts[name := normalize_text(spelling)] += count
        if count >= 2 * min_count:
            variants[name].append(spelling)
    names = sorted(name for name, count in counts.most_common(limit) if count >= min_count)
    if len(names) > MAX_CATEGORIES:
        raise ValueError(
            f"has {len(names):,} recurring categories, and the limit is {MAX_CATEGORIES:,}. Drop "
            "it, or encode it first, for instance with TargetEncoder."
        )
    rare_count = len(counts) - len(names)
    # Left out, a row of a name with `min_count` rows would be rare, as a fresh one may be.
    known_count = sum(counts[name] for name in names if counts[name] > min_count)
    unknown_share = 1 - known_count / (len(rows) + 1)
    return {
        "names": names,
        "spellings": sorted(x for name in names if len(variants[name]) > 1 for x in variants[name]),
        "unknown_share": unknown_share + math.sqrt(unknown_share / len(rows)),  # an upper bound
        "rare_share": 1 - sum(counts[x] for x in names if x) / max(1, len(rows) - counts[""]),
        "note": f"categories: {len(names)}" + (f", and {rare_count} rare" if rare_count else ""),
    }


def count_categories(cells: Cells, rows: Indices) -> Counter[str]:
    """Return the count in `rows` of each normalized name."""
    counts: Counter[str] = Counter()
    for spelling, count in _count_spellings(cells, rows).items():
        counts[normalize_text(spelling)] += count
    return counts


def _count_spellings(cells: Cells, rows: Indices) -> Counter[str]:
    counts: Counter[str] = Counter()
    for value, count in zip(["", *cells.values], cells.count_values(rows).tolist(), strict=True):
        if count:
            counts[_format_category(value)] += count
    return counts


class Vocabulary:
    """Codes from 1 for some names. Any other cell has 0."""

    def __init__(self, names: Sequence[str], *, normalizes: bool = True) -> None:
        self.names, self.normalizes = names, normalizes
        self._codes = {name: code for code, name in enumerate(names, start=1)}

    def encode(self, cells: Cells) -> NDArray[np.int32]:
        codes = [*map(self.get_code, cells.values), self._codes.get("", 0)]
        return np.array(codes, dtype=np.int32)[cells.codes]

    def get_code(self, value: Any) -> int:
        spelling = _format_category(value)
        code = self._codes.get(normalize_text(spelling) if self.normalizes else spelling, 0)
        if (code and isinstance(value, str)) or not self.normalizes or not self._by_number:
            return code
        # In a file that has only codes of digits, pandas reads "01" as 1.
        alike = self._by_number.get(_parse_category_number(spelling), [])
        if len(alike) > 1 and not isinstance(value, str):
            raise ValueError(
                f"has the number {value}, which could be any of the categories {alike}. Read it "
                "as text, with pandas.read_csv's dtype."
            )
        return self._codes[alike[0]] if len(alike) == 1 else code

    @property
    def has_numbers(self) -> bool:
        return bool(self._by_number)

    @cached_property
    def _by_number(self) -> dict[Decimal | None, list[str]]:
        names = defaultdict(list)
        for name in self.names:
            names[_parse_category_number(name)].append(name)
        names.pop(None, None)
        return dict(names)


def _format_category(cell: Any) -> str:
    """A category's name, the same whether a whole number came as 3, 3.0 or "3"."""
    if isinstance(cell, str):
        text = " ".join(cell.split())
        return text[:-2] if text.endswith(".0") and re.fullmatch(r"-?\d+\.0", text) else text
    return str(int(cell)) if isinstance(cell, float) and cell.is_integer() else str(cell)


def _parse_category_number(name: str) -> Decimal | None:
    try:
        number = Decimal({"true": 1, "false": 0}.get(name.lower(), name))
    except InvalidOperation:
        return None
    return number if number.is_finite() else None
