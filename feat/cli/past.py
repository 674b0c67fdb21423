"""The target's own past as a series, and the rows that come after it."""

import warnings
from typing import Any

import numpy as np
import pandas as pd

from feat.data.attach import attach_series
from feat.data.inputs import Join
from feat.data.lengths import Pace, usual_step
from feat.data.series import with_horizon
from feat.errors import InputError

MOST_COMING_ROWS = 10_000_000


def with_past(X: pd.DataFrame, rows: pd.DataFrame, past: pd.DataFrame, join: Join) -> pd.DataFrame:
    """`X` and a series for each target in `past`. Both it and `rows` have the order and any group."""
    keys = [name for name in (join.on, join.time) if name is not None]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".* events were left out")  # of groups that are not asked for
        attached = attach_series(rows[keys], past, join.on, join.time, join.time)
    series = {name: with_horizon(attached[name], join.horizon) for name in past if name not in keys}
    return X.assign(**series)


def as_numbers(times: pd.Series) -> pd.Series:
    """Dates are in days."""
    if times.dtype.kind == "M":
        times = times - np.datetime64(0, "s")
    return times / pd.Timedelta(days=1) if times.dtype.kind == "m" else times.astype(float)


def pace_of_table(table: pd.DataFrame, join: Join) -> Pace:
    times = as_numbers(table[join.time]).sort_values()
    steps = (times if join.on is None else times.groupby(table[join.on])).diff().dropna().to_numpy()
    step, is_regular = usual_step(steps)
    return Pace(join.is_dated, step, step, float(times.max() - times.min()), is_regular)


def coming_rows(past: pd.DataFrame, join: Join) -> pd.DataFrame:
    """Each step after the end of the past, as far as the horizon, for each group."""
    pace, last = pace_of_table(past, join), past[join.time].max()
    if not pace.is_regular:
        raise InputError(f"The past has no regular step in {join.time!r}, so give the coming rows as TABLE.")
    groups = pd.DataFrame(index=[0]) if join.on is None else past[[join.on]].drop_duplicates()
    if len(groups) * pace.steps_in(join.horizon) > MOST_COMING_ROWS:
        raise InputError(f"There are over {MOST_COMING_ROWS:,} coming rows. Give those you need as TABLE.")
    counts = np.arange(1, pace.steps_in(join.horizon) + 1)
    times: Any
    if pace.months:
        months = pd.offsets.MonthEnd if last.is_month_end else lambda count: pd.DateOffset(months=count)
        times = [last + months(int(count) * pace.months) for count in counts]
    elif past[join.time].dtype.kind in "mM":
        times = last + pd.to_timedelta(counts * round(pace.step * 86_400_000), "ms")
    else:
        times = (last + counts * pace.steps(1)).round(12).astype(past[join.time].dtype)
    if join.is_dated and pace.step <= 1 and pace.span >= 14:  # a table of working days goes on as one
        times = times[times.weekday.isin(past[join.time].dt.weekday.unique())]
    return groups.merge(pd.DataFrame({join.time: times}), how="cross")


def notes_on_reach(rows: pd.DataFrame, past: pd.DataFrame, join: Join) -> list[str]:
    """On the rows for which the past falls short."""
    known, times = as_numbers(past[join.time]), as_numbers(rows[join.time])
    first, last = (
        known.agg(end) if join.on is None else rows[join.on].map(known.groupby(past[join.on]).agg(end))
        for end in ("min", "max")
    )
    pace = pace_of_table(past, join)
    counts = {
        "with no past, whose forecasts are for an average series": ~(
            times - first >= join.horizon * (1 - 1e-9)
        ),
        "more than the horizon after the last known value, whose forecasts rest on older values": (
            times - last > (pace.steps_in(join.horizon) + 0.5) * pace.step
        ),
    }
    return [f"Rows {what}: {own.sum():,} of {len(rows):,}." for what, own in counts.items() if own.any()]
