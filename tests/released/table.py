"""The rows that the stored files were fitted on, made by arithmetic so that no library can change them."""

import numpy as np
import pandas as pd

from feat import attach_series

ROWS = np.arange(240)


def scattered(step):
    """Even on [0, 1)."""
    return (ROWS * ROWS * step + ROWS * 31) % 1009 / 1009


X = pd.DataFrame(
    {
        "a": 6 * scattered(7) - 3,
        "b": 4 * scattered(113) + 1,
        "gappy": np.where(ROWS % 9 == 0, np.nan, scattered(401)),
        "town": np.array(["Bath", "Hull", "York"])[ROWS % 3],
        "flag": scattered(59) > 0.7,
        "sold": pd.Timestamp("2024-01-01") + pd.to_timedelta(ROWS * 3, "D"),
    }
)
y = (X.a * X.b + 4 / X.b + 3 * (X.town == "Hull") + 2 * X.flag + 2 * scattered(733)).rename("y")
classes = pd.Series(np.array(["low", "mid", "high"])[np.digitize(y, [0, 7])], name="band")

_subjects = np.repeat(ROWS, 3)
_events = pd.DataFrame({"id": _subjects, "day": np.tile([0, 10, 20], len(ROWS))})
_events["level"] = _events.day * scattered(211)[_subjects] + _subjects % 5
with_series = attach_series(X.assign(id=ROWS), _events)
y_of_series = (y + 30 * scattered(211)).rename("y")

# Times with a zone, across a change of the clocks, and targets that follow the hour and the weekday.
_hours = pd.to_timedelta(np.floor(24 * 56 * scattered(307)), "h")
zoned = X[["a", "b", "town"]].assign(
    seen=(pd.Timestamp("2024-03-04", tz="UTC") + _hours).tz_convert("Europe/Berlin"),
    exposure=0.5 + 2 * scattered(871),
)
_hour, _is_weekend = zoned.seen.dt.hour, zoned.seen.dt.weekday >= 5
_risk = 0.3 * X.a + 0.1 * _hour + 1.5 * _is_weekend
claims = np.floor(zoned.exposure * np.exp(_risk) + scattered(733)).rename("claims")
load = (3 * _risk + 0.2 * X.b * (scattered(733) - 0.5)).rename("load")
lapsed = (_risk + 0.5 * scattered(733) > 1.8).rename("lapsed")
_life = -np.log(1 - scattered(733)) * np.exp(-2 * _risk) / zoned.exposure
lives = pd.DataFrame({"time": np.minimum(_life, 0.5) + 1e-4, "event": _life < 0.5})
_utc = zoned.seen.dt.tz_convert("UTC").dt
by_clock = (X.a * (_utc.hour - 12) + 4 * (X.b - 3) * (_utc.weekday - 3) + scattered(733)).rename("by_clock")
