"""Cells as numbers, however they are written."""

import re
from typing import Any

import numpy as np
import pandas as pd

from .._rows import Floats
from ._cells import MAJORITY_SHARE, MAX_FEW_VALUES, Cells, is_missing_value_token, normalize_text

_CURRENCY = r"[a-z]{0,3}[$€£¥₹₩₽]|usd|eur|gbp|chf|rs\.?|kr\.?"
# With a decimal point. A sign or bracket, a currency, digits in groups or not, and a unit.
_AMOUNT = re.compile(
    rf"(?P<sign>[-+(]?) ?(?P<currency>{_CURRENCY})? ?(?P<sign2>[-(]?)"
    r"(?P<digits>(?=\.?\d)([1-9]\d{0,2}([, ']\d{2,3})*[, ']\d{3}|\d*)(\.\d*)?(e[-+]?\d+)?)"
    r" ?(?P<unit>[^-–\d\s.,:'()][^()]{0,11})?(\)|(?P<sign3>-))?"
)
DURATION = "seconds"
_DURATION = re.compile(r"(-?\d+ days?,? \+?)?\d+:\d\d:\d\d([.,]\d+)?")
_TO_POINT = {".": str.maketrans("−’", "-'"), ",": str.maketrans("−’,.", "-'.,")}
_BOOLEAN_WORDS = {"true": 1.0, "false": 0.0}
_MAY_BE_NUMBER = re.compile(r"\d|true|false|^\W*(inf|$)", re.I)
_CASED_PREFIX = re.compile(r"\d\s*(m(?=[A-ZΩ])|M(?=[^\W\d]))")
_PROBE_SIZE = 300  # distinct values, which are enough to rule numbers out
_MAX_UNITS = 8  # More endings than this are parts of names, as in "12 High St".
_PARSE_ERROR_HINT = "Correct it, or pass it to pandas.read_csv's na_values."


def infer_number_notation(cells: Cells) -> dict[str, Any] | None:
    """Return the notation by which every cell is a number, or None if they are not numbers.

    Raises where they are mostly numbers, but no one notation fits.
    """
    codes, values = cells.codes, cells.values
    if values and not any(map(_MAY_BE_NUMBER.search, map(str, values))):
        return None
    shares_unread = (
        np.isnan(_parse_values(values[:_PROBE_SIZE], decimal)[0]).mean() for decimal in ".,"
    )
    if len(values) > _PROBE_SIZE and min(shares_unread) > MAJORITY_SHARE:
        return None
    decimal, (numbers, units) = ".", _parse_values(values, ".")
    # Many cells such as "1.200", beside "950" and with no "1.25", have a point for thousands.
    n_points = sum("." in str(value) for value in values)
    has_thousands = MAX_FEW_VALUES < n_points < int(np.count_nonzero(abs(numbers) > 0))
    if None in units or has_thousands:
        other = _parse_values(values, ",")
        if other[1].count(None) < units.count(None) + has_thousands:
            decimal, (numbers, units) = ",", other
    found = ~np.isnan(numbers)
    # A zero needs no unit, and beside amounts of money a bare number is one too.
    unit_indices = {unit: i for i, unit in enumerate(units) if abs(numbers[i]) > 0}
    if len(unit_indices) == 2 and any(re.fullmatch(_CURRENCY, str(x)) for x in unit_indices):
        unit_indices.pop("", None)
    marks = [x for x, ok in zip(values, found, strict=True) if not ok and normalize_text(str(x))]
    is_code = any(re.fullmatch(r"0\d+", str(value)) for value in values)  # as "02134" shows
    unit = next(iter(unit_indices), "")
    prefixes = _find_prefixes(values, unit)
    if None not in units and len(unit_indices) <= 1 and len(prefixes) <= 1:
        is_signs = len(marks) >= max(int(found.sum()), 1)  # "+", "-" and "0"
        if is_signs or (is_code and 5 * len(values) < len(codes)):
            return None
        # What a bare number may have lost: the factor of a percent sign, or points for thousands.
        lost_factor = 100 if unit == "%" else 1000 if decimal == "," and n_points else 0
        notation = {"decimal": decimal, "unit": unit, "prefix": next(iter(prefixes), None)}
        largest = float(np.fmax.reduce(np.abs(numbers), initial=0))
        return notation | {"max_ambiguous": lost_factor and 1.5 * largest / lost_factor}
    # Whole numbers among other names may be codes, but fractions are measurements.
    enough = MAJORITY_SHARE / 4 if (numbers[found] % 1).any() else MAJORITY_SHARE
    is_mostly = max(found.mean(), found[codes[codes >= 0]].mean()) > enough
    if len(values) <= MAX_FEW_VALUES or len(unit_indices) > _MAX_UNITS or is_code or not is_mostly:
        return None
    if len(mixed := max(unit_indices.values(), prefixes.values(), key=len)) > 1:
        first, second, *_ = map(cells.describe_value, mixed)
        raise ValueError(f"mixes units: {first}, and {second}. Convert them to one unit.")
    cell = cells.describe_value(units.index(None))
    raise ValueError(f"should hold numbers, but {cell}. {_PARSE_ERROR_HINT}")


def parse_numbers(cells: Cells, notation: dict[str, Any], *, strict: bool = True) -> Floats:
    """Missing cells and tokens are NaN, and unless `strict` so is all that is not a number."""
    decimal, unit = notation.get("decimal", "."), notation.get("unit")
    if cells.is_numeric:
        if strict and (unit or decimal == ","):
            _check_bare_numbers(cells.numbers, notation, is_float=cells.dtype.kind == "f")
        return cells.numbers
    numbers, units = _parse_values(cells.values, decimal)
    if strict:
        # Format 1 did not say which columns held durations.
        allowed = "", "+", DURATION if unit is None else unit
        wrong = [
            units.index(own)
            for own in dict.fromkeys(units)
            if own not in allowed and (unit or not re.fullmatch(_CURRENCY, str(own)))
        ]
        if prefix := notation.get("prefix"):
            wrong += [i for own, i in _find_prefixes(cells.values, unit).items() if own != prefix]
        if wrong:
            form = f" in {(prefix or unit[0]) + unit[1:]!r}" if unit else ""
            form += " with a decimal comma" * (decimal == ",")
            cell = cells.describe_value(wrong[0])
            raise ValueError(f"should hold numbers{form}, but {cell}. {_PARSE_ERROR_HINT}")
        if unit == "%" or (unit == DURATION and not any(units)):
            _check_bare_numbers(numbers[[not own for own in units]], notation, is_float=False)
    return np.append(numbers, np.nan)[cells.codes]


def _check_bare_numbers(numbers: Floats, notation: dict[str, Any], *, is_float: bool) -> None:
    """Raise if numbers without the notation of `fit` could be on another scale, and still fit."""
    sizes, unit = np.abs(numbers[np.abs(numbers) > 0]), notation.get("unit")
    limit = notation.get("max_ambiguous", 0)
    if len(sizes) and (unit == DURATION or (unit == "%" and sizes.max() <= limit)):
        form = "percentages such as '64%'" if unit == "%" else "durations"
        raise ValueError(f"held {form} in fit, and now has numbers of unknown unit. Pass {form}.")
    if len(sizes) and unit != "%" and is_float and sizes.min() <= limit and sizes.max() < 1000:
        raise ValueError(
            f"had points for thousands in fit, and now has floats such as {sizes.min():g}. Read it "
            'with pandas.read_csv(path, thousands=".", decimal=","), or as text.'
        )


def _find_prefixes(values: list[Any], unit: str | None) -> dict[str, int]:
    """Return a value's index for milli and for mega, the prefixes whose letter case matters."""
    matches = map(_CASED_PREFIX.search, map(str, values)) if (unit or "")[:1] == "m" else ()
    return {match[1]: index for index, match in enumerate(matches) if match}


def _parse_values(values: list[Any], decimal: str) -> tuple[Floats, list[str | None]]:
    """Each value's number and unit. The unit is None where it is neither a number nor a mark."""
    texts = np.array([_format_value(value, decimal) for value in values], dtype=object)
    numbers = pd.to_numeric(texts if decimal == "." else texts + "?", errors="coerce").astype(float)
    units: list[str | None] = [""] * len(values)
    for i in np.flatnonzero(np.isnan(numbers)):
        text = normalize_text(texts[i]).translate(_TO_POINT[decimal])
        if _DURATION.fullmatch(texts[i]):
            duration = pd.Timedelta(re.sub(r",(?=\d)", ".", texts[i]))
            numbers[i], units[i] = duration.total_seconds(), DURATION
        elif match := _AMOUNT.fullmatch(text):
            sign = (
                -1 if match["sign"] + match["sign2"] + (match["sign3"] or "") in ("-", "(") else 1
            )
            numbers[i] = sign * float(re.sub("[, ']", "", match["digits"]))
            units[i] = (match["currency"] or "") + re.sub("(?<=..)s$", "", match["unit"] or "")
        elif text in _BOOLEAN_WORDS:
            numbers[i] = _BOOLEAN_WORDS[text]
        elif not is_missing_value_token(text):
            units[i] = None
    return numbers, units


def _format_value(value: Any, decimal: str) -> str:
    return value if isinstance(value, str) else str(value).replace(".", decimal)
