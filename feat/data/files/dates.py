"""Dates as people write them. The order of day and month is proven or given, never guessed."""

import re
from collections.abc import Iterable

import pandas as pd

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_TIME = r"(?:[T ,]+\d{1,2}:\d\d.*)?"
_YEAR_FIRST = r"\d{4}[-/.]\d{1,2}[-/.]\d{1,2}"
_NAMED = rf"(?:\d{{1,2}}[ .-]*{_MONTH}[ ,-]*(?:\d{{4}}|\d\d)|{_MONTH} \d{{1,2}},? \d{{4}})"
# With dots and a short year, both numbers have two digits: 1.2.10 is a version.
_YEAR_LAST = r"(?!\d\.\d+\.\d\d$|\d+\.\d\.\d\d$)(\d{1,2})[-/.](\d{1,2})[-/.](\d{4}|\d\d)"

YEAR_LAST = re.compile(rf"^{_YEAR_LAST}({_TIME})$")
DATE = re.compile(rf"(?:{_YEAR_FIRST}|{_NAMED}|{_YEAR_LAST}){_TIME}", re.IGNORECASE)
CENTURY_PIVOT = 69  # as in POSIX: the year 68 is 2068, and 69 is 1969


def proven_day_first(texts: Iterable[str]) -> bool | None:
    """Whether the day comes first, going by the first date that has a number above 12."""
    for text in texts:
        if (match := YEAR_LAST.match(text)) and (int(match[1]) > 12) != (int(match[2]) > 12):
            return int(match[1]) > 12
    return None


def parse_dates(texts: pd.Series, day_first: bool) -> pd.Series:
    """NaT where a text is not a date. Times with an offset become UTC."""

    def year_first(match: re.Match[str]) -> str:
        day, month = (match[1], match[2]) if day_first else (match[2], match[1])
        century = "" if len(match[3]) == 4 else "20" if int(match[3]) < CENTURY_PIVOT else "19"
        return f"{century}{match[3]}-{month:0>2}-{day:0>2}{match[4]}"

    def parse(texts: pd.Series, form: str) -> pd.Series:
        dates = pd.to_datetime(texts, format=form, errors="coerce", utc=True)
        return dates.dt.tz_localize(None).dt.as_unit("us")

    texts = texts.map(lambda text: YEAR_LAST.sub(year_first, text) if DATE.fullmatch(text) else None)
    dates = parse(texts, "ISO8601")
    # The general parser is slow, and would take 2024-31-01 for January: it gets only what has letters.
    worded = dates.isna() & texts.map(lambda text: bool(re.search("[A-SU-Za-z]", str(text)))) & texts.notna()
    dates[worded] = parse(texts[worded], "mixed")
    return dates
