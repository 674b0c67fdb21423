"""Longitudinal data: columns in which each cell holds a series of measurements."""

import re
import warnings
from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from feat.data import cells
from feat.data.inputs import View
from feat.data.spelling import key, tidy
from feat.data.summaries import Measurements
from feat.data.table import NUMERIC, Column
from feat.errors import InputError, did_you_mean


class History:
    """One row's series. It points into arrays that the whole column shares, so a cell costs little."""

    __slots__ = ("measurements", "position")

    def __init__(self, measurements: Measurements | None = None, position: int = 0) -> None:
        self.measurements = measurements  # None if the series is empty
        self.position = position

    @property
    def times(self) -> np.ndarray:
        """In order. Dates are days since 1970-01-01."""
        return self._part("times")

    @property
    def values(self) -> np.ndarray:
        return self._part("values")

    def _part(self, name: str) -> np.ndarray:
        if self.measurements is None:
            return np.empty(0)
        start, stop = self.measurements.edges[self.position : self.position + 2]
        return getattr(self.measurements, name)[start:stop]

    def __reduce__(self) -> tuple[Any, ...]:
        return History, (self.measurements, self.position)

    def __repr__(self) -> str:
        return f"<series of {len(self.values)}>"


def attach_series(X: Any, events: Any, on: Hashable = "id", time: Hashable = "day") -> pd.DataFrame:
    """Give each row of a table its series of measurements.

    Formulas can then use a series' `mean`, `median`, `min`, `max`, `variance`, `skew`, `kurtosis`,
    `slope`, `count` and `recent` value.

    Parameters
    ----------
    X : DataFrame of shape (n_samples, n_columns)
        A row for each subject.
    events : DataFrame of shape (n_events, 2 + n_measurements)
        A row for each visit, in any order: its id, its time, and a column of numbers for each measurement,
        with a gap where that was not taken. Events whose id is not in `X` are left out, with a warning.
        Leave out whatever was measured after the moment of prediction.
    on : str, default="id"
        The column or index level, in both tables, that says whose row it is.
    time : str, default="day"
        The column of `events` that says when: numbers, dates or durations.

    Returns
    -------
    DataFrame of shape (n_samples, n_columns + n_measurements)
        `X` and a column for each measurement. Each new cell holds that row's series, so the rows can be
        split and shuffled like any others.
    """
    X, events = _frame(X, "X"), _frame(events, "events")
    subject_of_row, ids = pd.factorize(_key(X, on, "X"))
    subjects = _subjects(ids, _key(events, on, "events"), on)
    known = np.flatnonzero(subjects >= 0)
    if len(subjects) and not len(known):
        warnings.warn(f"No event's {on!r} is in X, so every series is empty.", stacklevel=2)
    elif left := len(subjects) - len(known):
        example = _key(events, on, "events").iloc[[subjects.argmin()]].tolist()[0]
        why = f"as their {on!r} is not in X, such as {example!r:.40}"
        warnings.warn(f"{left:,} of {len(subjects):,} events were left out, {why}.", stacklevel=2)
    subjects, times = subjects[known], _event_times(_key(events, time, "events").iloc[known], time)
    order = np.lexsort((times, subjects))
    known, subjects, times = known[order], subjects[order], times[order]
    attached = {}
    for name in _measurement_names(X, events, on, time):
        histories = _histories(subjects, times, _measured(events[name], name)[known], len(ids))
        attached[name] = histories[subject_of_row]
    return pd.concat([X, pd.DataFrame(attached, index=X.index)], axis=1)


def holds_series(column: Column) -> bool:
    return column.dtype == object and any(isinstance(cell, History) for cell in np.asarray(column))


def summaries(column: Column, name: str, view: View) -> np.ndarray:
    """One summary of each cell's series. A gap counts as an empty series."""
    given = np.asarray(column, dtype=object)
    result = np.full(len(given), 0.0 if view is View.COUNT else np.nan)
    rows = np.flatnonzero(pd.notna(given))
    histories = given[rows].tolist()
    try:
        sources = np.array([cell.measurements for cell in histories], dtype=object)
        positions = np.array([cell.position for cell in histories], dtype=np.intp)
    except AttributeError:
        raise InputError(
            f"Column {name!r} must hold a series in every cell. Add it with feat.attach_series(X, events)."
        ) from None
    codes, shared = pd.factorize(sources)  # several, where attached tables were stacked
    for code, members in pd.Series(codes).groupby(codes).indices.items():
        if code >= 0:
            result[rows[members]] = shared[code].summary(view)[positions[members]]
    return result


def _frame(table: Any, role: str) -> pd.DataFrame:
    table = table.to_pandas() if hasattr(table, "to_pandas") else table
    if not isinstance(table, pd.DataFrame):
        raise InputError(f"attach_series needs {role} as a DataFrame, not {type(table).__name__}.")
    if len(repeated := table.columns[table.columns.duplicated()]):
        raise InputError(f"{role} has several columns named {repeated[0]!r}. Rename all but one.")
    return table


def _key(table: pd.DataFrame, name: Hashable, role: str) -> pd.Series:
    if name in table.columns:
        return table[name]
    if name is not None and name in table.index.names:
        return pd.Series(table.index.get_level_values(name))
    raise InputError(f"Column {name!r} is not in {role}.{did_you_mean(name, table.columns)}")


def _subjects(ids: pd.Index, event_ids: pd.Series, on: Hashable) -> np.ndarray:
    """Each event's position in `ids`, or -1. The ids 7, 7.0 and "7" are the same.

    As with levels, letter case and spaces around an id do not matter, unless they tell two of `ids` apart.
    """
    codes, uniques = pd.factorize(event_ids)
    if ids.dtype != uniques.dtype:
        ids, uniques = (pd.Index([cells.as_text(each) for each in side]) for side in (ids, uniques))
    if not ids.is_unique:
        raise InputError(f"Column {on!r} of X has the same id as text and as a number. Give it one type.")
    found = ids.get_indexer(uniques)
    if (found < 0).any() and ids.dtype.kind not in NUMERIC:
        keys = pd.Series(np.arange(len(ids)), ids.map(_loose))
        keys = keys[~keys.index.duplicated(keep=False)]
        found[found < 0] = keys.reindex(uniques[found < 0].map(_loose), fill_value=-1)
    return np.append(found, -1)[codes]


def _loose(value: Any) -> str:
    """Without what typing or a spreadsheet changes in an id: its case, and the zeros of 007 or 7.0."""
    return re.sub(r"^0*(\d+)(\.0+)?$", r"\1", key(tidy(cells.as_text(value))))


def _event_times(column: pd.Series, name: Hashable) -> np.ndarray:
    first = column.dropna().head(1).tolist()
    if first and cells.as_number(first[0]) is None:
        times = (cells.times(column, str(name)) - np.datetime64(0, "us")) / cells.DAY
    else:
        times = cells.numbers(column, str(name))
    if untimed := np.count_nonzero(~np.isfinite(times)):
        raise InputError(f"Column {name!r} of events has no time in {untimed:,} rows. Fill or drop them.")
    return times


def _measurement_names(X: pd.DataFrame, events: pd.DataFrame, on: Hashable, time: Hashable) -> list[Hashable]:
    names = [name for name in events.columns if name not in (on, time)]
    if not names:
        raise InputError(
            f"events has no measurements. Give it a column for each, beside {on!r} and {time!r}."
        )
    if clashes := [name for name in names if name in X.columns]:
        raise InputError(f"Column {clashes[0]!r} is in both X and events. Rename it, or drop it from one.")
    return names


def _measured(column: pd.Series, name: Hashable) -> np.ndarray:
    try:
        return cells.numbers(column, str(name))
    except InputError as error:
        raise InputError(
            f"{error} Every column of events but the id and the time is a measurement: drop the others, "
            "and pivot a table that names the measurement in a column."
        ) from None


def _histories(subjects: np.ndarray, times: np.ndarray, values: np.ndarray, count: int) -> np.ndarray:
    """A cell for each subject, then an empty one for rows with no id. Events come by subject and time."""
    if not (taken := np.isfinite(values)).all():
        subjects, times, values = subjects[taken], times[taken], values[taken]
    _sort_ties(subjects, times, values)
    starts = np.flatnonzero(np.diff(subjects, prepend=-1))
    measurements = Measurements(times, values, np.append(starts, len(values)))
    histories = np.full(count + 1, History(), dtype=object)
    made = (History(measurements, position) for position in range(len(starts)))
    histories[subjects[starts]] = np.fromiter(made, dtype=object, count=len(starts))
    return histories


def _sort_ties(subjects: np.ndarray, times: np.ndarray, values: np.ndarray) -> None:
    """Put values taken at the same moment in order, so that the order of the events changes nothing."""
    same = (subjects[1:] == subjects[:-1]) & (times[1:] == times[:-1])
    if same.any():
        tied = np.flatnonzero(np.append(same, False) | np.append(False, same))
        values[tied] = values[tied][np.lexsort((values[tied], times[tied], subjects[tied]))]
