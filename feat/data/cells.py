"""Columns of any dtype as numbers, times or levels. Each cell is read without regard to the others.

With no spelling, as in a model of version 1, text is read only if it is plain.
"""

import datetime as dt
import math
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from decimal import Decimal
from functools import lru_cache
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from feat.data.spelling import ANSWERS, UTC, Holds, Spelling, key, spellings
from feat.data.table import NUMERIC, Column
from feat.data.written import iso_date, read_number
from feat.data.zones import TIME, from_utc, split_offset, zone_of
from feat.errors import InputError

DAY = np.timedelta64(1, "D")
NO_TIME = np.datetime64("NaT", "us")
NUMBER_TYPES = (float, int, np.bool_, Real, Decimal)

ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([ T]\d|$)")
TRUTH = {word: value for pair in ANSWERS for word, value in zip(pair, (1.0, 0.0), strict=True)}


class UnreadableError(InputError):
    """A cell is not what its column holds. A file's reader adds the line."""

    value: Any
    expected: str


def distinct(column: Column, spelling: Spelling | None = None) -> tuple[np.ndarray, list[Any]]:
    """Each cell's position among the column's distinct values, or -1 for a gap; and those values."""
    try:
        codes, uniques = pd.factorize(column)
    except (TypeError, NotImplementedError):  # lists and the like cannot be hashed, but their text can
        codes, uniques = pd.factorize(pd.Series(column).astype(object).map(str, na_action="ignore"))
    values = uniques.tolist()
    real = np.array([not _is_gap(value, spelling) for value in values], dtype=bool)
    if real.all():
        return codes, values
    kept = [value for value, is_real in zip(values, real, strict=True) if is_real]
    return _spread(np.where(real, np.cumsum(real) - 1, -1), codes, -1), kept


def gaps(column: Column, name: str, lenient: bool = False, spelling: Spelling | None = None) -> np.ndarray:
    holds = spelling and spelling.holds
    if holds is Holds.DATES:
        return np.isnat(times(column, name, lenient, spelling))
    if holds is Holds.BOOLS:
        return np.isnan(truths(column, name, spelling))
    if holds is Holds.NUMBERS or column.dtype.kind in NUMERIC:
        return ~np.isfinite(numbers(column, name, lenient, spelling))
    if lenient:
        return ~np.isfinite(numbers(column, name, True)) & np.isnat(times(column, name, True))
    return distinct(column, spelling)[0] < 0


def numbers(column: Column, name: str, lenient: bool = False, spelling: Spelling | None = None) -> np.ndarray:
    """Not finite at a gap. An array of numbers may come back as it is, whatever its dtype."""
    if isinstance(column, np.ndarray):
        found = column
    elif column.dtype.kind in NUMERIC:
        found = column.to_numpy(dtype=np.float64, na_value=np.nan)
    elif column.dtype.kind == "m":
        found = column.astype("timedelta64[us]").to_numpy() / DAY
    else:
        codes, values = distinct(column, spelling)
        parsed = [read_as_number(value, spelling) for value in values]
        if not lenient and None in parsed:
            raise _unreadable(name, values[parsed.index(None)], "a number", spelling)
        found = _spread(np.array(parsed, dtype=np.float64), codes, np.nan)
    return np.where(np.isin(found, marked), np.nan, found) if (marked := gap_codes(spelling)) else found


def gap_codes(spelling: Spelling | None) -> list[float]:
    """The numbers that are gaps, such as -999. For dates they are seconds since 1970."""
    if spelling is None or not spelling.missing:
        return []
    if spelling.holds is Holds.DATES:
        codes = _seconds(_local_times(spelling.missing, spelling)).tolist()
    else:
        codes = [as_number(word) for word in spelling.missing]
    return [code for code in codes if code is not None and math.isfinite(code)]


def truths(column: Column, name: str, spelling: Spelling | None = None) -> np.ndarray:
    """1 for true and for any number but 0, and NaN at a gap."""
    if column.dtype.kind == "b":
        return numbers(column, name)
    codes, values = distinct(column, spelling)
    parsed = [TRUTH.get(str(value).strip().lower(), as_number(value)) for value in values]
    if None in parsed:
        raise _unreadable(name, values[parsed.index(None)], "true or false", spelling)
    return _spread(np.abs(np.sign(np.array(parsed, dtype=np.float64))), codes, np.nan)


def times(column: Column, name: str, lenient: bool = False, spelling: Spelling | None = None) -> np.ndarray:
    """By the clock that the spelling names, and NaT at a gap. A time with no zone is taken as it is."""
    zone = zone_of(spelling)
    if (
        isinstance(column, pd.Series)
        and column.dtype.kind == "M"
        and not isinstance(column.dtype, pd.ArrowDtype)
    ):
        if column.dt.tz is not None:
            column = (column.dt.tz_convert(zone) if zone else column).dt.tz_localize(None)
        found = column.to_numpy(dtype=TIME)
    else:
        if not zone and infer_dtype(column) in (
            "datetime",
            "mixed",
        ):  # or two clocks at one instant are equal
            column = pd.Series(column).map(str, na_action="ignore")
        codes, values = distinct(column, spelling)
        parsed = _local_times(values, spelling)
        if not lenient and (unread := np.isnat(parsed)).any():
            raise _unreadable(name, values[unread.argmax()], "a date", spelling)
        found = _spread(parsed, codes, NO_TIME)
    return (
        np.where(np.isin(_seconds(found), marked), NO_TIME, found)
        if (marked := gap_codes(spelling))
        else found
    )


def _local_times(values: Sequence[Any], spelling: Spelling | None) -> np.ndarray:
    parsed = as_times(values, zone_of(spelling))
    if spelling and spelling.order and (local := np.flatnonzero(np.isnat(parsed)).tolist()):
        parsed[local] = as_times(
            [iso_date(str(values[k]), spelling.order, spelling.first_year) for k in local], spelling.zone
        )
    return parsed


def _seconds(times: np.ndarray) -> np.ndarray:
    return (times - np.datetime64(0, "us")) / np.timedelta64(1, "s")


def texts(column: Column, spelling: Spelling, levels: Sequence[str | float] = ()) -> np.ndarray:
    """Objects: None at a gap, and for another spelling of a level or of a value, that one."""
    codes, values = distinct(column, spelling)
    find, usual = _finder(tuple(levels), spelling), dict(spelling.aliases)
    found = (levels[k] if (k := find(value)) >= 0 else usual.get(value, value) for value in values)
    return np.fromiter([*found, None], dtype=object)[codes]


def level_numbers(
    column: Column, levels: Sequence[str | float], spelling: Spelling | None = None
) -> np.ndarray:
    """Each cell's position in `levels`, or -1. The cells 1, 1.0 and "1" are the same level."""
    if spelling and spelling.decimal is not None:
        column = numbers(column, "", True, spelling)
    codes, values = distinct(column)
    return _spread(
        np.array(list(map(_finder(tuple(levels), spelling), values)), dtype=np.float64), codes, -1.0
    )


@lru_cache(64)  # with many levels, making one takes far longer than predicting a few rows
def _finder(levels: tuple[str | float, ...], spelling: Spelling | None) -> Callable[[Any], int]:
    by_text = spellings(levels, spelling)
    by_key = {key(text): k for text, k in reversed(by_text.items())} if spelling and spelling.any_case else {}
    by_number = {as_number(level): position for position, level in enumerate(levels)}
    by_number.pop(None, None)

    def find(value: Any) -> int:
        text = as_text(value)
        found = by_text.get(text, by_key.get(key(text), -1))
        return (
            found
            if found >= 0 or (by_text and isinstance(value, str))
            else by_number.get(as_number(value), -1)
        )

    return find


def read_as_number(value: Any, spelling: Spelling | None) -> float | None:
    if spelling and spelling.decimal is not None and isinstance(value, str):
        return read_number(value, spelling.decimal, spelling.unit)
    return as_number(value)


def as_number(value: Any) -> float | None:
    """None if the value is not a number, the text of one, or a duration."""
    if isinstance(value, dt.timedelta | np.timedelta64):
        return pd.Timedelta(value) / pd.Timedelta(days=1)
    if not isinstance(value, (str, *NUMBER_TYPES)) or (isinstance(value, str) and "_" in value):
        return None  # Python would read the code 1_2 as twelve
    try:
        return float(value)
    except (ValueError, OverflowError):
        return None


def as_text(value: Any) -> str:
    whole = isinstance(value, float | np.floating) and float(value).is_integer()
    return str(int(value)) if whole else str(value)


def time_text(value: Any) -> str:
    return str(value.start_time if isinstance(value, pd.Period) else value).strip()


def as_times(values: Sequence[Any], zone: str = UTC) -> np.ndarray:
    """NaT for each value that is neither a date nor ISO 8601 text."""
    parts = [
        split_offset(text) if ISO_DATE.match(text) else (None, np.nan) for text in map(time_text, values)
    ]
    dates, ahead = pd.Series([text for text, _ in parts], dtype=object), np.array([each for _, each in parts])
    found = pd.to_datetime(dates, format="ISO8601", utc=True, errors="coerce").to_numpy(dtype=TIME, copy=True)
    for position in np.flatnonzero(np.isnat(found) & dates.notna()):  # pandas 2 reads only 1677 to 2262
        with suppress(ValueError, OverflowError):
            found[position] = pd.Timestamp(dt.datetime.fromisoformat(dates[position])).to_datetime64()
    if zone and (zoned := np.isfinite(ahead)).any():
        found[zoned] = from_utc(found[zoned] - ahead[zoned].astype("timedelta64[s]"), zone)
    return found


def _is_gap(value: Any, spelling: Spelling | None) -> bool:
    if isinstance(value, str):
        return spelling.is_gap(value) if spelling else value == ""
    if isinstance(value, float) and not math.isfinite(value):
        return True
    return spelling is not None and bool(spelling.missing) and as_text(value) in spelling.missing


def _spread(values: np.ndarray, codes: np.ndarray, gap: Any) -> np.ndarray:
    """A value for each cell. Code -1 picks the last entry, which is the gap."""
    return np.append(values, gap)[codes]


def describe(spelling: Spelling) -> str:
    """How a column's numbers or dates were written, if not plainly."""
    if spelling.order:
        orders = {
            "dmy": " with the day first",
            "mdy": " with the month first",
            "ymd": " that is not ISO 8601",
        }
        return f"a date{orders[spelling.order]}"
    unit = f" in {spelling.unit}" if spelling.unit else ""
    return f"a number{unit}" + (f" with {spelling.decimal!r} as its decimal mark" if spelling.decimal else "")


def _unreadable(name: str, value: Any, expected: str, spelling: Spelling | None) -> UnreadableError:
    expected = exactly = expected + " such as 2024-03-31" * (expected == "a date")
    if spelling and (spelling.unit or spelling.decimal or spelling.order in ("dmy", "mdy")):
        exactly = describe(spelling)
    error = UnreadableError(
        f"Column {name!r} holds {value!r:.60}, which is not {exactly}. Correct that cell, or leave it empty."
    )
    error.value, error.expected = value, expected
    return error
