"""Awkward tables of events, and the slow, plain reading of each summary."""

import numpy as np
import pandas as pd
from scipy import stats

from feat.data.inputs import Input, View

STATISTICS = {
    View.SUM: np.sum,
    View.MEAN: np.mean,
    View.MEDIAN: np.median,
    View.MIN: np.min,
    View.MAX: np.max,
    View.VARIANCE: np.var,
    View.SKEW: stats.skew,
    View.KURTOSIS: stats.kurtosis,
}
SUMMARIES = [
    *(
        Input("spend", view, window=window)
        for view in (*STATISTICS, View.COUNT, View.RECENT, View.SLOPE, View.SINCE)
        for window in (0, 5 / 24, 2)
    ),
    *(Input("spend", View.LAG, window=window) for window in (1 / 24, 1)),
    *(
        Input("kind", view, window=window, level="refund")
        for view in (View.COUNT, View.MEAN, View.SINCE)
        for window in (0, 1)
    ),
    Input("kind", View.COUNT, window=1),
]
# Both spans of dates hold a change of Berlin's clocks.
CLOCKS = {
    "numbers": lambda hours: hours / 24,
    "durations": lambda hours: pd.to_timedelta(hours, "h"),
    "plain": lambda hours: pd.Timestamp("2024-03-28") + pd.to_timedelta(hours, "h"),
    "spring": lambda hours: pd.Timestamp("2024-03-28", tz="Europe/Berlin") + pd.to_timedelta(hours, "h"),
    "autumn": lambda hours: pd.Timestamp("2024-10-24", tz="Europe/Berlin") + pd.to_timedelta(hours, "h"),
}


def hourly(seed):
    """Rows and unsorted events on whole hours, so that many tie. Subject 0 has a long series, and 4 none."""
    generator = np.random.default_rng(seed)
    rows = pd.DataFrame({"id": np.arange(30) % 5, "now": generator.integers(0, 150, 30)})
    events = pd.DataFrame(
        {
            "id": generator.choice(4, 500, p=[0.7, 0.2, 0.09, 0.01]),
            "day": generator.integers(0, 150, 500),
            "spend": np.where(generator.random(500) < 0.1, np.nan, generator.lognormal(size=500)),
            "kind": generator.choice(np.array(["sale", "refund", " Refund", None]), 500),
        }
    )
    return rows, events


def on_clock(rows, events, clock):
    """Zoned events are in another zone than the rows."""
    times = pd.Series(CLOCKS[clock](events.day))
    if getattr(times.dtype, "tz", None):
        times = times.dt.tz_convert("America/New_York")
    return rows.assign(now=CLOCKS[clock](rows.now)), events.assign(day=times)


def with_another_future(events, subject, hour, seed):
    """The subject's events from that hour on are changed, some are dropped, and one is added at the hour."""
    generator = np.random.default_rng(seed)
    is_future = (events.id == subject) & (events.day >= hour)
    future = events[is_future].sample(frac=0.7, random_state=seed)
    future = future.assign(spend=1e12 * generator.normal(size=len(future)), kind="refund")
    future["day"] += generator.integers(0, 3, len(future))
    tie = pd.DataFrame({"id": [subject], "day": hour, "spend": 1e15, "kind": "refund"})
    return pd.concat([events[~is_future], future, tie]).sample(frac=1, random_state=seed)


def expected(item, rows, events, horizon=0):
    """From the tables in whole hours."""
    events = events.dropna(subset=item.column).sort_values(["day", "spend"])
    if item.level:
        events = events.assign(kind=1.0 * (events.kind.str.strip().str.lower() == item.level))
        events = events if item.view is View.MEAN else events[events.kind > 0]
    ids, days, values = (events[name].to_numpy() for name in ("id", "day", item.column))
    length, newest, results = round(24 * item.window), max(horizon, 1), []
    for row in rows.itertuples():
        ages = row.now - days
        is_seen = (ids == row.id) & (ages >= newest)
        if length:
            is_seen &= ages >= length if item.view is View.LAG else ages < newest + length
        results.append(_summary(item.view, ages[is_seen] / 24, values[is_seen]))
    return results


def _summary(view, ages, values):
    if view is View.COUNT:
        return len(values)
    if not len(values):
        return 0 if view is View.SUM else np.nan
    if view in (View.RECENT, View.LAG, View.SINCE):
        return ages[-1] if view is View.SINCE else values[-1]
    if view is View.SLOPE:
        return np.polyfit(-ages, values, 1)[0] if np.ptp(ages) else 0
    return 0 if view in (View.SKEW, View.KURTOSIS) and len(values) == 1 else STATISTICS[view](values)
