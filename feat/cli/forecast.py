"""`horizon`: the target's own past as a series, in a run and in `feat predict`."""

import warnings
from collections.abc import Sequence

import numpy as np
import pandas as pd

from feat.cli.parts import Part
from feat.data.attach import attach_series
from feat.data.inputs import Input, Join, View
from feat.data.lengths import Pace, usual_step
from feat.data.series import summaries, with_horizon
from feat.errors import InputError
from feat.program.text import length_text

WARM_UP_SHARE = 0.3  # of the training period, at most, whose rows serve only as the past of later ones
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


def in_words(length: float, pace: Pace) -> str:
    if not pace.is_dated:
        return length_text(length)
    count, unit = length, "day"
    if pace.months and length == pace.steps(pace.steps_in(length)):
        count, unit = pace.steps_in(length) * pace.months, "month"
    elif length % 1:
        count, unit = 24 * length, "hour"
    return f"{count:.6g} {unit}{'' if count == 1 else 's'}"


def last_season(train: Part, test: Part, pace: Pace, horizon: float) -> tuple[str, np.ndarray]:
    """What to call it, and its value on the test rows. The season is the one that does best in training."""
    name, first = str(train.y.name), pace.steps_in(horizon)
    counts = [-(-first // season) * season for season in pace.seasons] if pace.is_regular else []
    lags = [lag for lag in map(pace.steps, counts) if lag < pace.span / 2]

    def values(part: Part, lag: float) -> np.ndarray:
        return summaries(part.X[name], Input(name, View.LAG, window=lag))

    lag = min(lags, key=lambda each: (train.y - values(train, each)).abs().mean(), default=horizon)
    what = "last season's value" if lags else "the latest known value"
    return f"{what} ({in_words(lag, pace)} before)", values(test, lag)


def horizon_note(pace: Pace, join: Join, targets: Sequence[str]) -> str:
    length = in_words(join.horizon, pace)
    steps = pace.steps_in(join.horizon)
    return (
        f"A row sees {' and '.join(map(repr, targets))} up to {length} before its {join.time!r}"
        + ("" if join.on is None else f", within its {join.on!r}")
        + (
            f", so it is forecast {steps:,} step{'' if steps == 1 else 's'} ahead."
            if pace.is_regular
            else "."
        )
    )


def has_enough_past(times: pd.Series, pace: Pace, horizon: float) -> np.ndarray:
    """The training rows to learn from. The first have no last season, and would teach that it is no guide."""
    ages = (times - times.min()).to_numpy()
    seasons = [pace.steps(count) for count in pace.seasons] if pace.is_regular else []
    fitting = [each for each in seasons if horizon + each <= WARM_UP_SHARE * ages.max()]
    is_kept = ages >= (horizon + max(fitting, default=0)) * (1 - 1e-9)
    if is_kept.sum() < 2:
        raise InputError(
            f"horizon is {horizon:g}, but the training rows span only {ages.max():g} in {times.name!r}, so "
            "none has a past. Lower horizon, which is in days for dates."
        )
    return is_kept


def coming_rows(past: pd.DataFrame, join: Join) -> pd.DataFrame:
    """Each step after the end of the past, as far as the horizon, for each group."""
    pace, last = pace_of_table(past, join), past[join.time].max()
    if not pace.is_regular:
        raise InputError(
            f"The past has no regular step in {join.time!r}, so the coming rows are unknown. Give them as TABLE."
        )
    groups = pd.DataFrame(index=[0]) if join.on is None else past[[join.on]].drop_duplicates()
    if len(groups) * pace.steps_in(join.horizon) > MOST_COMING_ROWS:
        raise InputError(f"There are over {MOST_COMING_ROWS:,} coming rows. Give those you need as TABLE.")
    counts = np.arange(1, pace.steps_in(join.horizon) + 1)
    if pace.months:
        months = pd.offsets.MonthEnd if last.is_month_end else lambda count: pd.DateOffset(months=count)
        times = [last + months(int(count) * pace.months) for count in counts]
    elif past[join.time].dtype.kind in "mM":
        times = last + pd.to_timedelta(counts * round(pace.step * 86_400_000), "ms")
    else:
        times = (last + counts * pace.steps(1)).round(12).astype(past[join.time].dtype)
    return groups.merge(pd.DataFrame({join.time: times}), how="cross")


def stale_note(rows: pd.DataFrame, past: pd.DataFrame, join: Join) -> str:
    """On rows so far ahead that their lags fall back on older values."""
    known = as_numbers(past[join.time])
    last = known.max() if join.on is None else rows[join.on].map(known.groupby(past[join.on]).max())
    pace = pace_of_table(past, join)
    reach = (pace.steps_in(join.horizon) + 0.5) * pace.step
    if count := int((as_numbers(rows[join.time]) - last > reach).sum()):
        return (
            f"Rows further beyond the last known value than the horizon, whose forecasts rest on older values "
            f"than the model expects: {count:,} of {len(rows):,}. Give a later past, or fit a longer horizon."
        )
    return ""
