"""Joining a table of events to the rows that they describe."""

import re
import warnings
from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from feat.data import cells
from feat.data.cutoffs import check_no_cutoff_is_missed, read_cutoffs, read_moments
from feat.data.inputs import Join
from feat.data.meaning import decide
from feat.data.measurements import Measurements
from feat.data.series import History
from feat.data.spelling import Holds, key, tidy
from feat.data.table import NUMERIC
from feat.errors import InputError, did_you_mean


def attach_series(
    X: Any, events: Any, on: Hashable | None = "id", time: Hashable = "day", before: Hashable | None = None
) -> pd.DataFrame:
    """Give each row of a table its series of events.

    Formulas can then use a series' `mean`, `median`, `min`, `max`, `variance`, `skew`, `kurtosis`,
    `slope`, `count`, `sum` and `recent` value. With `before` there are also `since(spend)`, windows such as
    `sum(spend, 30)` and lags such as `lag(load, 7)`, whose lengths a fit finds.

    Parameters
    ----------
    X : DataFrame of shape (n_samples, n_columns)
        A row for each subject, or for each subject and moment of prediction.
    events : DataFrame of shape (n_events, 2 + n_measurements)
        A row for each event, in any order: its id, its time, and a column for each measurement, with a gap
        where that was not taken. Text is counted by level. Events whose id is not in `X` are left out, with
        a warning.
    on : str or None, default="id"
        The column or index level, in both tables, that says whose row it is. None gives all rows one series.
    time : str, default="day"
        The column of `events` that says when: numbers, dates or durations.
    before : str, default=None
        The column or index level of `X` with the moment of prediction. A row sees only the events strictly
        before it. With None a row sees them all, which is an error if they run past a date in `X`.

    Returns
    -------
    DataFrame of shape (n_samples, n_columns + n_measurements)
        `X` and a column for each measurement. Each new cell holds that row's series, so the rows can be
        split and shuffled like any others.
    """
    X, events = _frame(X, "X"), _frame(events, "events")
    moments = _key(events, time, "events")
    names = _measurement_names(X, events, on, time)
    subject_of_row, subjects, count = _matched(X, events, on)
    known = np.flatnonzero(subjects >= 0)
    times = read_moments(moments.iloc[known], f"Column {time!r} of events")
    order = _by_subject_and_time(subjects[known], times.values)
    known = known[order]
    subjects, times = subjects[known], times._replace(values=times.values[order])
    del order
    if before is None:
        check_no_cutoff_is_missed(
            X, time, times, np.searchsorted(subjects, [subject_of_row, subject_of_row + 1])
        )
        cutoffs, is_dated = [np.inf] * len(X), times.is_dated
    else:
        found = read_cutoffs(_key(X, before, "X"), before, times, time)
        cutoffs, is_dated = found.values.tolist(), found.is_dated
    join = Join(None if on is None else str(on), str(time), None if before is None else str(before), is_dated)
    positions, attached = subject_of_row.tolist(), {}
    for name in names:
        values, levels = _measured(events[name], name)
        shared = Measurements(
            *_series(subjects, times.values, values[known], count),
            levels,
            replace(join, is_text=bool(levels)),
        )
        attached[name] = np.fromiter(map(History, [shared] * len(X), positions, cutoffs), object, len(X))
    return pd.concat([X, pd.DataFrame(attached, index=X.index)], axis=1)


def _matched(
    X: pd.DataFrame, events: pd.DataFrame, on: Hashable | None
) -> tuple[np.ndarray, np.ndarray, int]:
    """Each row's subject, each event's or -1, and their count. Rows with no id share a last subject."""
    if on is None:
        return np.zeros(len(X), np.intp), np.zeros(len(events), np.intp), 1
    subject_of_row, ids = pd.factorize(_key(X, on, "X"))
    subjects = _subjects(ids, _key(events, on, "events"), on)
    left = np.count_nonzero(subjects < 0)
    if left and left == len(subjects):
        warnings.warn(f"No event's {on!r} is in X, so every series is empty.", stacklevel=3)
    elif left:
        example = _key(events, on, "events").iloc[[subjects.argmin()]].tolist()[0]
        why = f"as their {on!r} is not in X, such as {example!r:.40}"
        warnings.warn(f"{left:,} of {len(subjects):,} events were left out, {why}.", stacklevel=3)
    return np.where(subject_of_row < 0, len(ids), subject_of_row), subjects, len(ids) + 1


def _by_subject_and_time(subjects: np.ndarray, times: np.ndarray) -> np.ndarray:
    """As `lexsort`, but several times faster: NumPy sorts numbers quicker than it finds a stable order."""
    order, bits = np.argsort(times), len(times).bit_length()
    packed = subjects[order].astype(np.int64) << bits
    packed |= np.arange(len(order))
    packed.sort()
    packed &= (1 << bits) - 1
    return order[packed]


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


def _measurement_names(X: pd.DataFrame, events: pd.DataFrame, on: Hashable, time: Hashable) -> list[Hashable]:
    names = [name for name in events.columns if name not in (on, time)]
    if not names:
        raise InputError(
            "events has no measurements. Give it a column for each, or a column of 1 to count them."
        )
    if clashes := [name for name in names if name in X.columns]:
        raise InputError(f"Column {clashes[0]!r} is in both X and events. Rename it, or drop it from one.")
    return names


def _measured(column: pd.Series, name: Hashable) -> tuple[np.ndarray, tuple[str, ...]]:
    """Numbers; or for text, positions among the levels that come with them. A gap is not finite."""
    try:
        return cells.numbers(column, str(name)), ()
    except InputError as error:
        spelling = decide(column, str(name)).spelling
        if spelling.holds is Holds.BOOLS:
            return cells.truths(column, str(name), spelling), ()
        if spelling.holds is not Holds.TEXT:
            raise InputError(
                f"{error} Every column of events but the id and the time is a measurement, of numbers or of "
                "text: drop the others."
            ) from None
    codes, texts = cells.distinct(column, spelling)
    merged, levels = pd.factorize(np.array([key(cells.as_text(text)) for text in texts], object), sort=True)
    return np.append(merged, np.nan).astype(np.float32)[codes], tuple(levels)


def _series(
    subjects: np.ndarray, times: np.ndarray, values: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The times, values and edges of the events that have a value. They come by subject and time."""
    if not (taken := np.isfinite(values)).all():
        subjects, times, values = subjects[taken], times[taken], values[taken]
    _sort_ties(subjects, times, values)
    return times, values, np.searchsorted(subjects, np.arange(count + 1))


def _sort_ties(subjects: np.ndarray, times: np.ndarray, values: np.ndarray) -> None:
    """Put values taken at the same moment in order, so that the order of the events changes nothing."""
    same = (subjects[1:] == subjects[:-1]) & (times[1:] == times[:-1])
    if same.any():
        tied = np.flatnonzero(np.append(same, False) | np.append(False, same))
        values[tied] = values[tied][np.lexsort((values[tied], times[tied], subjects[tied]))]
