"""Cells as times, whether they have a time's dtype or are text."""

import re
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from .._rows import Floats
from ._cells import MAJORITY_SHARE, MAX_FEW_VALUES, Cells, is_missing_value_token

_EPOCH = pd.Timestamp(0, tz="UTC", unit="s")
_CENTURY = 36_525 * 86_400
_YEAR_2040 = 0.7 * _CENTURY
_MAX_FORMATS = 8  # in one column
_DECORATION = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\W+|(?<=\d)(st|nd|rd|th)\b", re.I)
_TIME_LIKE = re.compile(
    r".{0,24}(\d:\d\d|\d\W+\w+\W+(19|20)\d\d\b|\b\d{4}[-/. ]?[qw]\d"
    r"|\b\d{4}\W\d\d\W\d\d\D\d\d\W\d\d).{0,16}",
    re.I,
)
_PROBE_SIZE = 200  # distinct values
_MAX_DATE_WORDS = 24  # months, weekdays and a few particles
_EXTRA_FORMATS = (
    "%b-%Y",
    "%b %Y",
    "%B %Y",
    "%m/%Y",
    "%d%b%Y",
    "%Y年%m月%d日",
    "%H:%M",
    "%H:%M:%S",
    "%I:%M %p",
)
_PARSE_ERROR_HINT = "Convert it with pandas.to_datetime, giving its format."


class Times(NamedTuple):
    seconds: Floats  # since 1970, in UTC if there is a zone
    zone: bool | None  # whether they have one; None without a time to tell by
    dayfirst: bool | None  # None where the order is not in doubt


class _AmbiguousTimeError(ValueError):
    """Every cell is a date, in more than one way."""


def find_times(cells: Cells) -> Times | None:
    """Return the cells as times, or None if they are not. Raise if they are ambiguous."""
    try:
        times = parse_times(cells)
    except _AmbiguousTimeError:
        raise
    except ValueError:
        texts = [str(value) for value in cells.values[:: 1 + len(cells.values) // _PROBE_SIZE]]
        if len(texts) > MAX_FEW_VALUES and (_resemble_times(texts) or _are_worded_dates(texts)):
            raise
        return None
    return None if times.zone is None else times


def _resemble_times(texts: list[str]) -> bool:
    texts = texts[: 2 * MAX_FEW_VALUES]
    count = sum(bool(_TIME_LIKE.fullmatch(text) or _infer_format(text)) for text in texts)
    return count > MAJORITY_SHARE * len(texts)


def _are_worded_dates(texts: list[str]) -> bool:
    """In any language, dates have few words, and two of: days of a month, a year, month names."""
    words = [set(re.findall(r"[^\s\d.,/-]+", text.casefold())) for text in texts]
    name_count = len(set.union(*words) - set.intersection(*words))
    if name_count > _MAX_DATE_WORDS or not any(words):
        return False
    rows = ([*re.findall(r"\d+", text), *["nan"] * 3][:3] for text in texts)
    columns = [x[x == x] for x in np.array([[*map(float, row)] for row in rows]).T]
    columns = [x for x in columns if len(x) > MAJORITY_SHARE * len(texts)]
    has_year = any(x.min() >= 1300 and x.max() <= 2700 for x in columns)
    has_day = any(x.min() > 0 and 28 <= x.max() <= 31 for x in columns)
    has_months = name_count == 12 or (has_day and name_count > 1 and len(columns) > 1)
    return has_year + has_day + has_months > 1


def parse_times(cells: Cells, dayfirst: bool | None = None, span: Any = None) -> Times:
    """`dayfirst` and the training rows' `span`, in seconds, settle what the text leaves open."""
    series = cells.series
    if isinstance(cells.dtype, np.dtype) and cells.dtype.kind == "M":
        seconds = (series.to_numpy() - np.datetime64(0, "s")) / np.timedelta64(1, "s")
        return Times(seconds, None if np.isnan(seconds).all() else False, None)
    is_period = isinstance(cells.dtype, pd.PeriodDtype)
    if (is_period or cells.dtype.kind == "M") and series.notna().any():
        times = series.dt.to_timestamp() if is_period else series
        has_zone = getattr(times.dropna().iloc[0], "tzinfo", None) is not None
        return Times(_convert_to_seconds(pd.to_datetime(times, utc=True)), has_zone, None)
    texts = np.array([str(getattr(x, "start_time", x)) for x in cells.values], dtype=object)
    seconds, forms, unread = _parse_values(texts, bool(dayfirst), span)
    if dayfirst is None and any(map(_has_two_orders, forms)):
        other = _parse_values(texts, True, span)
        if not len(unread) and not len(other[2]) and (differ := abs(seconds - other[0]) > 0).any():
            cell = cells.describe_value(differ.argmax())
            raise _AmbiguousTimeError(
                f"could have either the day or the month first: {cell}. {_PARSE_ERROR_HINT}"
            )
        if dayfirst := len(other[2]) < len(unread):
            seconds, forms, unread = other
    if len(unread):
        cell = cells.describe_value(unread[0])
        raise ValueError(f"should hold times, but {cell}. {_PARSE_ERROR_HINT}")
    if span is None and any("%y" in form for form in forms):
        _check_short_years(cells, texts, seconds)
    if len(zones := {"%z" in form.lower() for form in forms}) > 1:
        raise ValueError(f"mixes times with and without a zone. {_PARSE_ERROR_HINT}")
    return Times(np.append(seconds, np.nan)[cells.codes], next(iter(zones), None), dayfirst)


def _check_short_years(cells: Cells, texts: Any, seconds: Floats) -> None:
    # If the first number takes fewer values than the last, it may be the year.
    ends = pd.Series(texts).str.extract(r"^(\d\d)\D\d\d?\D(\d\d)\b").dropna().astype(int)
    may_be_days = len(ends) > MAX_FEW_VALUES and ends[1].between(1, 31).all()
    if np.nanmax(seconds) > _YEAR_2040:
        doubt = "has years of two digits that could be in either century"
    elif may_be_days and 2 * np.ptp(ends[0]) < np.ptp(ends[1]):
        doubt = "could have either the year or the day first"
    else:
        return
    cell = cells.describe_value(np.nanargmax(seconds))
    raise _AmbiguousTimeError(f"{doubt}: {cell}. {_PARSE_ERROR_HINT}")


def _move_to_nearest_century(times: pd.DatetimeIndex, center: float) -> pd.DatetimeIndex:
    shifts = np.nan_to_num((center - _convert_to_seconds(times)) / _CENTURY).round()
    for shift in set(shifts) - {0}:
        times = times.where(shifts != shift, times + pd.DateOffset(years=100 * int(shift)))
    return times


def _parse_values(texts: Any, dayfirst: bool, span: Any) -> tuple[Floats, list[str], Any]:
    """Seconds, the formats that were tried, and the positions of the texts that none fits."""
    seconds, left = np.full(len(texts), np.nan), np.arange(len(texts))
    forms: list[str] = []
    while len(forms) < _MAX_FORMATS:
        form = next(
            (_infer_format(text) for text in texts[left] if not is_missing_value_token(text)), None
        )
        if form is None or forms.count(form) == 2:
            break
        if form in forms:
            texts = np.array([_DECORATION.sub("", text.strip()) for text in texts], dtype=object)
        forms.append(form)
        if dayfirst and _has_two_orders(form):
            form = re.sub("%m(.+?)%d", r"%d\1%m", form)
        times = pd.to_datetime(texts[left], format=form, errors="coerce", utc=True)
        if span is not None and "%y" in form:
            times = _move_to_nearest_century(times, np.mean(span))
        seconds[left] = _convert_to_seconds(times)
        left = left[np.isnan(seconds[left])]
    return seconds, forms, [i for i in left if not is_missing_value_token(texts[i])]


def _infer_format(text: str) -> str | None:
    """With the month first where either could be. pandas guesses well only from a plain example."""
    if len(text) > 60 or sum(map(str.isdigit, text)) < 3:
        return None
    example = re.sub(
        r"^\d\d?([-/. ]+)\d\d?(?=[-/. ]+\d)", r"01\g<1>02", _DECORATION.sub("", text.strip())
    )
    example, is_short = re.subn(
        r"^((\d\d?|[a-z]+)[-/. ]+\w+[-/., ]+)\d\d(?=$|[, ])", r"\g<1>2003", example, flags=re.I
    )
    example = re.sub(r"\d\d?(:[\d:.]+ ?)[ap]m", r"04\1AM", example, flags=re.I)
    example = re.sub(r"(?!utc|gmt)\b[a-z]{3,}", lambda word: word[0].title(), example, flags=re.I)
    form = guess_datetime_format(example) or ""
    if re.search("%Y", form) and re.search("%[mbB]", form) and (len(form) > 6 or "-" in form):
        return form.replace("%Y", "%y") if is_short else form
    is_short_or_clock = re.fullmatch(r"\w+\W?\d{4}|\d+:.*|.*年.*", example)
    fits = (
        x for x in _EXTRA_FORMATS if pd.notna(pd.to_datetime(example, format=x, errors="coerce"))
    )
    return next(fits, None) if is_short_or_clock else None


def _has_two_orders(form: str) -> bool:
    return form.startswith("%m") and "%d" in form


def _convert_to_seconds(times: Any) -> Floats:
    return pd.Series(times - _EPOCH).dt.total_seconds().to_numpy(dtype=np.float64, na_value=np.nan)
