"""Time zones. A formula's hours and weekdays are those on the clock, and not in UTC."""

import re
from functools import lru_cache
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np
import pandas as pd

from feat.data.spelling import UTC, Spelling

TIME = np.dtype("datetime64[us]")
FIRST_DAY, LAST_DAY = "1900-01-01", "2100-01-01"  # between which `clock_changes` are listed

_SUFFIX = re.compile(r"(?<=\d) ?(?:Z|([+-])([01]?\d|2[0-3])(?::?([0-5]\d))?(?::([0-5]\d))?)$")


def zone_of(spelling: Spelling | None) -> str:
    return UTC if spelling is None else spelling.zone


def zone_name(time: Any) -> str:
    """Empty for a time with no zone, or with only an offset, which says nothing of the other season."""
    zone = getattr(time, "tzinfo", None)
    if str(zone) in (UTC, "tzutc()") or (isinstance(time, str) and time.endswith(("Z", UTC))):
        return UTC
    return getattr(zone, "key", None) or getattr(zone, "zone", None) or ""


def is_zone(name: str) -> bool:
    try:
        return name in ("", UTC) or bool(ZoneInfo(name))
    except (ValueError, OSError, ZoneInfoNotFoundError):
        return False


def split_offset(text: str) -> tuple[str, float]:
    """ISO 8601 text without its zone, and the seconds by which that is ahead of UTC; NaN if it has none."""
    if not (match := _SUFFIX.search(text, len("2024-03-31T1"))):
        return text, np.nan
    sign, hours, minutes, seconds = match.groups("0")
    ahead = 3600 * int(hours) + 60 * int(minutes) + int(seconds)
    return text[: match.start()], -ahead if sign == "-" else ahead


def from_utc(times: np.ndarray, zone: str) -> np.ndarray:
    """What the zone's clocks show at these times."""
    if zone == UTC:
        return times
    return pd.DatetimeIndex(times, tz=UTC).tz_convert(zone).tz_localize(None).to_numpy(dtype=TIME)


@lru_cache
def clock_changes(zone: str) -> tuple[list[float], list[float]]:
    """When the zone's clocks change, and how far they are ahead of UTC before and after each; in seconds."""

    def ahead(seconds: np.ndarray) -> np.ndarray:
        times = seconds.astype("datetime64[s]").astype(TIME)
        return (from_utc(times, zone) - times) / np.timedelta64(1, "s")

    days = np.arange(FIRST_DAY, LAST_DAY, dtype="datetime64[D]").astype("datetime64[s]").astype(np.int64)
    changes = np.flatnonzero(np.diff(offsets := ahead(days)))
    before, after = days[changes], days[changes + 1]
    while (after - before > 1).any():  # bisection
        middle = (before + after) // 2
        is_before = ahead(middle) == offsets[changes]
        before, after = np.where(is_before, middle, before), np.where(is_before, after, middle)
    return after.astype(float).tolist(), offsets[np.r_[0, changes + 1]].tolist()
