"""Columns of any dtype as numbers, times or levels. Each cell is read without regard to the others."""

import datetime as dt
import math
import re
from collections.abc import Sequence
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from feat.data.table import NUMERIC, Column
from feat.errors import InputError

DAY = np.timedelta64(1, "D")
TIME = np.dtype("datetime64[us]")
NUMBER_TYPES = (float, int, np.bool_, Real, Decimal)

_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([ T]\d|$)")
_TRUTH = {"true": 1.0, "false": 0.0}


def distinct(column: Column) -> tuple[np.ndarray, list[Any]]:
    """Each cell's position among the column's distinct values, or -1 for a gap; and those values."""
    try:
        codes, uniques = pd.factorize(column)
    except (TypeError, NotImplementedError):  # lists and the like cannot be hashed, but their text can
        codes, uniques = pd.factorize(pd.Series(column).astype(object).map(str, na_action="ignore"))
    values = uniques.tolist()
    real = np.array([not _is_gap(value) for value in values], dtype=bool)
    if real.all():
        return codes, values
    kept = [value for value, is_real in zip(values, real, strict=True) if is_real]
    return _spread(np.where(real, np.cumsum(real) - 1, -1), codes, -1), kept


def gaps(column: Column) -> np.ndarray:
    if column.dtype.kind in NUMERIC:
        return ~np.isfinite(numbers(column, ""))
    return distinct(column)[0] < 0


def numbers(column: Column, name: str, lenient: bool = False) -> np.ndarray:
    """Not finite at a gap. An array of numbers comes back as it is, whatever its dtype."""
    if isinstance(column, np.ndarray):
        return column
    if column.dtype.kind in NUMERIC:
        return column.to_numpy(dtype=np.float64, na_value=np.nan)
    if column.dtype.kind == "m":
        return column.astype("timedelta64[us]").to_numpy() / DAY
    codes, values = distinct(column)
    parsed = [as_number(value) for value in values]
    if not lenient and None in parsed:
        raise _unreadable(name, values[parsed.index(None)], "a number")
    return _spread(np.array(parsed, dtype=np.float64), codes, np.nan)


def truths(column: Column, name: str) -> np.ndarray:
    """1 for true and for any number but 0, and NaN at a gap."""
    if column.dtype.kind == "b":
        return numbers(column, name)
    codes, values = distinct(column)
    parsed = [_TRUTH.get(str(value).lower(), as_number(value)) for value in values]
    if None in parsed:
        raise _unreadable(name, values[parsed.index(None)], "true or false")
    return _spread(np.abs(np.sign(np.array(parsed, dtype=np.float64))), codes, np.nan)


def times(column: Column, name: str, lenient: bool = False) -> np.ndarray:
    """In UTC, and NaT at a gap."""
    if (
        isinstance(column, pd.Series)
        and column.dtype.kind == "M"
        and not isinstance(column.dtype, pd.ArrowDtype)
    ):
        return column.to_numpy(dtype=TIME)
    codes, values = distinct(column)
    parsed = as_times(values)
    if not lenient and (unread := np.isnat(parsed)).any():
        raise _unreadable(name, values[unread.argmax()], "a date such as 2024-03-31")
    return _spread(parsed, codes, np.datetime64("NaT", "us"))


def level_numbers(column: Column, levels: Sequence[str | float]) -> np.ndarray:
    """Each cell's position in `levels`, or -1. The cells 1, 1.0 and "1" are the same level."""
    codes, values = distinct(column)
    by_text = {as_text(level): position for position, level in enumerate(levels)}
    by_number = {as_number(level): position for position, level in enumerate(levels)}
    by_number.pop(None, None)
    text_levels = bool(levels) and isinstance(levels[0], str)

    def find(value: Any) -> int:
        if text_levels and (isinstance(value, str) or as_text(value) in by_text):
            return by_text.get(as_text(value), -1)
        return by_number.get(as_number(value), -1)

    return _spread(np.array([find(value) for value in values], dtype=np.float64), codes, -1.0)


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


def as_times(values: Sequence[Any]) -> np.ndarray:
    """NaT for each value that is neither a date nor ISO 8601 text."""
    texts = [str(value.start_time if isinstance(value, pd.Period) else value).strip() for value in values]
    dates = pd.Series([text if _ISO_DATE.match(text) else None for text in texts], dtype=object)
    return pd.to_datetime(dates, format="ISO8601", utc=True, errors="coerce").to_numpy(dtype=TIME)


def _is_gap(value: Any) -> bool:
    return value == "" if isinstance(value, str) else isinstance(value, float) and not math.isfinite(value)


def _spread(values: np.ndarray, codes: np.ndarray, gap: Any) -> np.ndarray:
    """A value for each cell. Code -1 picks the last entry, which is the gap."""
    return np.append(values, gap)[codes]


def _unreadable(name: str, value: Any, expected: str) -> InputError:
    return InputError(
        f"Column {name!r} holds {value!r:.60}, which is not {expected}. Correct that cell, or leave it empty."
    )
