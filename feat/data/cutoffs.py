"""The times of events and the rows' cutoffs, read so that the two compare."""

import warnings
from collections.abc import Hashable
from typing import NamedTuple

import numpy as np
import pandas as pd

from feat.data import cells
from feat.data.meaning import Hints, decide
from feat.data.spelling import UTC, Holds
from feat.data.zones import split_offset
from feat.errors import InputError

NUMBERS, DURATIONS = "numbers", "durations"
PLAIN, ZONED, MIXED = (
    "dates with no time zone",
    "dates with a time zone",
    "dates with and without a time zone",
)
GLANCE = 50  # rows that tell whether a column of text holds dates


class MissedCutoffError(InputError):
    """Events lie on both sides of a row's date, and nothing says to cut them there."""


class Moments(NamedTuple):
    values: np.ndarray  # dates are days since 1970 in UTC, and durations are days
    kind: str  # empty if there are none

    @property
    def is_dated(self) -> bool:
        return self.kind in (PLAIN, ZONED, MIXED)


def read_moments(column: pd.Series, title: str) -> Moments:
    moments = _read(column)
    if untimed := np.count_nonzero(~np.isfinite(moments.values)):
        raise InputError(f"{title} has no time in {untimed:,} rows. Fill or drop them.")
    return moments


def read_cutoffs(column: pd.Series, before: Hashable, times: Moments, time: Hashable) -> Moments:
    cutoffs = read_moments(column, f"The cutoff {before!r} of X")
    if MIXED in (cutoffs.kind, times.kind) or len({cutoffs.kind, times.kind} - {""}) > 1:
        cure = "Give both the same kind of time."
        if cutoffs.is_dated and times.is_dated:
            cure = "Give every time its zone, as .dt.tz_localize('Europe/Berlin') does, or give none."
        raise InputError(
            f"The cutoff {before!r} holds {cutoffs.kind}, and the events' {time!r} holds {times.kind}, "
            f"so they cannot be compared. {cure}"
        )
    return cutoffs


def check_no_cutoff_is_missed(X: pd.DataFrame, time: Hashable, times: Moments, runs: np.ndarray) -> None:
    """Refuses events on both sides of a time in `X`. `runs` has each row's start and stop among `times`.

    A date with no event before it may as well be a birth or a first visit, so that only warns.
    """
    rows = np.flatnonzero(runs[1] > runs[0])
    first, last = times.values[runs[0, rows]], times.values[runs[1, rows] - 1]
    passed = []
    levels = [name for name in X.index.names if name is not None or isinstance(X.index, pd.DatetimeIndex)]
    for name, column in [*((name, pd.Series(X.index.get_level_values(name))) for name in levels), *X.items()]:
        if (dates := _comparable(column, times, name == time)) is None:
            continue
        is_passed = last > dates[rows]
        cure = f"If it is the moment of prediction, set before to {name!r}."
        if name is None:
            name, cure = "index", "If it is the moment of prediction, name it, and set before to that name."
        if inside := np.count_nonzero(is_passed & (first < dates[rows])):
            raise MissedCutoffError(
                f"In {inside:,} rows the events run past their {name!r}, so they would see their future. "
                f"{cure} If not, add a column with that moment, and set before to it."
            )
        if is_passed.any():
            passed.append(f"The rows see events after {name!r} of X. {cure}")
    if passed:
        warnings.warn(passed[-1], stacklevel=3)


def _comparable(column: pd.Series, times: Moments, has_their_name: bool) -> np.ndarray | None:
    """The column's values, if it holds times like these."""
    name = str(column.name)
    if times.is_dated:
        if isinstance(column.dtype, pd.CategoricalDtype):
            column = column.astype(object)
        if decide(column.dropna()[:GLANCE], name).spelling.holds is not Holds.DATES:
            return None
        return _days(cells.times(column, name, True, decide(column, name, Hints(zone=UTC)).spelling))
    if has_their_name or (times.kind == DURATIONS and column.dtype.kind == "m"):
        return cells.numbers(column, name, lenient=True)
    return None


def _read(column: pd.Series) -> Moments:
    name = str(column.name)
    first = column.iloc[[column.notna().argmax()]].dropna().tolist() if len(column) else []
    if not first:
        return Moments(np.full(len(column), np.nan), "")
    if cells.as_number(first[0]) is not None:
        is_duration = pd.api.types.infer_dtype(first).startswith("timedelta")
        return Moments(cells.numbers(column, name), DURATIONS if is_duration else NUMBERS)
    some = first if column.dtype.kind == "M" else cells.distinct(column)[1]
    kinds = {ZONED if has_zone(value) else PLAIN for value in some}
    return Moments(_days(cells.times(column, name)), kinds.pop() if len(kinds) == 1 else MIXED)


def has_zone(time: object) -> bool:
    return bool(np.isfinite(split_offset(cells.time_text(time))[1]))


def _days(times: np.ndarray) -> np.ndarray:
    return (times - np.datetime64(0, "us")) / cells.DAY
