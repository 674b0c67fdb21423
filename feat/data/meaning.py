"""The one place that decides what a column's cells mean, for files and DataFrames alike."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from feat.data import cells
from feat.data.spelling import FIRST_YEAR, GAPS, Holds, Mark, Order, Spelling, key, tidy
from feat.data.table import NUMERIC, Column
from feat.data.written import date_parts, read_number, split_unit
from feat.data.zones import zone_name

FEW_VALUES = 20  # up to so many repeated values such as "3+" or "36 months" are levels
GLANCE = 1000  # if none of a column's commonest values has the look of a number or a date, it is text

AMBIGUOUS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")  # 1,234: a thousand, or a little over one?
DIGITS = re.compile(r"[+-]?[\d.,]*\d")
_MEASURE = re.compile(r"[<>~≤≥]? ?[+-]?\d+(?:[.,' ]\d{2,3})*(?:[.,]\d+)? ?(?P<unit>[^\d\s]{1,8}|[ck]?m[23]|)")
_CODE = re.compile(r"0+[1-9][0-9]{2,}")
_SEASON = re.compile(r"\d\d(\d\d)[-/](\d\d)")

Counts = Counter[Any]  # the cells of each distinct value


@dataclass(frozen=True)
class Hints:
    """What is known from outside a column: a file's settings, and its other columns."""

    missing: tuple[str, ...] = ()  # further values that are gaps
    text_gaps: tuple[str, ...] = ()  # those that are gaps among text, even if the column has them
    decimal: Mark = ""
    order: Order = "ymd"
    given: tuple[str, ...] = ()  # which of "decimal" and "order" the user set, so that cells have no say
    commas_separate: bool = False  # then "1,2" may as well be a list
    zone: str = ""  # to read all times in, whatever their own

    def decimal_of(self, texts: Iterable[str]) -> Mark:
        proven = "decimal" not in self.given and proven_decimal(texts, self.commas_separate)
        return proven or self.decimal

    def order_of(self, texts: Iterable[str]) -> Order:
        return ("order" not in self.given and proven_order(texts)) or self.order


NO_HINTS = Hints()


@dataclass(frozen=True)
class Meaning:
    """A column is what most of it is. Its other cells are found when it is read, and refused or made gaps."""

    spelling: Spelling
    note: str = ""  # on anything surprising


def decide(column: Column, name: str, hints: Hints = NO_HINTS, labels: bool = False) -> Meaning:
    """With `labels`, the column is text unless all of it is numbers or truth values."""
    plain, kind = Spelling(missing=hints.missing), column.dtype.kind
    if kind == "b":
        return Meaning(replace(plain, holds=Holds.BOOLS))
    if kind == "M":
        return _dates(pd.Series(column).dropna()[:1].tolist(), name, hints)
    if kind in NUMERIC or kind == "m":
        return Meaning(plain)
    if isinstance(column.dtype, pd.CategoricalDtype):
        return as_levels(column, name, hints, merge=False)
    filled = Counter(
        {v: n for v, n in _counts(column).items() if not (isinstance(v, str) and plain.is_gap(v))}
    )
    glance = [value for value, _ in filled.most_common(GLANCE)]
    if filled and all(str(value).strip().lower() in ("true", "false") for value in filled):
        return Meaning(replace(plain, holds=Holds.BOOLS))
    if not labels and any(map(_looks_like_date, glance)) and _are_dates(filled):
        return _dates(filled, name, hints)
    if any(_is_number(value) or _measure(value) is not None for value in glance):
        return _numbers_or_levels(column, name, hints, filled, labels)
    return as_levels(column, name, hints)


def as_levels(column: Column, name: str, hints: Hints = NO_HINTS, merge: bool = True) -> Meaning:
    """Text. With `merge`, spellings that differ only in case, spaces or a full stop become the commonest."""
    counts = Counter({value: n for value, n in _counts(column).items() if isinstance(value, str)})
    seen = {text.strip() for text in counts}
    missing = tuple(dict.fromkeys([*hints.text_gaps, *(gap for gap in GAPS if gap not in seen)]))
    spelling = Spelling(Holds.TEXT, missing)
    counts = Counter({text: n for text, n in counts.items() if not spelling.is_gap(text)})
    usual = _usual_spellings(counts)
    note = ""
    if other := next((text for text in usual if usual[text] != tidy(text)), None):
        how = "were read as one value" if merge else "were kept apart"
        note = f"In column {name!r}, spellings such as {other!r:.40} and {usual[other]!r:.40} {how}."
        if merge:
            note += " To keep them apart, list the column in read.text, or give it pandas' category dtype."
    if not merge:
        usual = {
            text: tidy(text) if hints.text_gaps else text for text in counts
        }  # a file's cells are padded
    values = set(usual.values())
    keys = set(map(key, values)) - {"", *map(key, missing)}
    aliases = tuple(sorted((text, value) for text, value in usual.items() if text != value))
    return Meaning(replace(spelling, aliases=aliases, any_case=len(keys) == len(values)), note)


def proven_decimal(texts: Iterable[str], commas_separate: bool = False) -> Mark:
    """The decimal mark, if some texts make sense only with it and none only with the other."""
    proven: set[Mark] = set()
    for text in {text.strip() for text in texts if "." in text or "," in text}:
        bare, unit = split_unit(text)
        marks: tuple[Mark, ...] = (".", ",")
        fitting = [mark for mark in marks if read_number(bare, mark) is not None]
        is_amount = text.lstrip("+-")[0] not in "0123456789" or unit in ("$", "£")
        if len(fitting) == 2 and is_amount and unit != "%" and ("," in bare or unit in ("$", "£")):
            fitting = ["."]  # as in $541,000 and (1,200)
        if len(fitting) == 1 and not (commas_separate and re.fullmatch(r"[+-]?\d*,\d*", text)):
            proven.add(fitting[0])
    return proven.pop() if len(proven) == 1 else ""


def proven_order(texts: Iterable[str]) -> Order | None:
    """Going by the first date that has a number above 12."""
    for parts in map(date_parts, texts):
        if "a" in parts and (int(parts["a"]) > 12) != (int(parts["b"]) > 12):
            return "dmy" if int(parts["a"]) > 12 else "mdy"
    return None


def usual_unit(texts: Iterable[str]) -> str:
    """The commonest currency or per cent sign among numbers."""
    units = Counter(unit for bare, unit in map(split_unit, texts) if unit and _is_number(bare))
    return max(sorted(units), key=units.__getitem__, default="")


def why_not(text: str, spelling: Spelling) -> str:
    """Why a text that may well be a number was not read as one."""
    if (unit := split_unit(text)[1]) not in ("", spelling.unit):
        others = f"are in {spelling.unit}" if spelling.unit else "have no unit"
        return f"is in {unit}, where the column's other numbers {others}"
    if spelling.unit == "%" and not unit:
        return "has no %, where the column's other numbers have"
    return f"is not {cells.describe(spelling)}" if spelling.decimal else "needs the decimal mark to be known"


def short_year_note(texts: Iterable[str], name: str, first_year: int) -> str:
    if not any(len(date_parts(text).get("y", "")) == 2 for text in islice(texts, GLANCE)):
        return ""
    return (
        f"In column {name!r}, years of two digits were read as {first_year} to {first_year + 99}. "
        "Write any other in full."
    )


def _counts(column: Column) -> Counts:
    codes, values = cells.distinct(column)
    return Counter(dict(zip(values, np.bincount(codes[codes >= 0]).tolist(), strict=True)))


def _mostly(counts: Counts, chosen: Collection[Any]) -> bool:
    """By cells or by values: a column of numbers may say "unknown" on most of its rows."""
    return 2 * sum(counts[value] for value in chosen) > counts.total() or 2 * len(chosen) > len(counts)


def _where(test: Callable[[Any], object], values: Iterable[Any]) -> list[Any]:
    return list(filter(test, values))


def _is_number(value: Any) -> bool:
    """In any spelling."""
    if cells.as_number(value) is not None:
        return True
    bare = split_unit(value)[0] if isinstance(value, str) else ""
    return any(read_number(bare, mark) is not None for mark in ".,")


def _measure(value: Any) -> str | None:
    """The unit of a text such as "12 kg" or "<5"."""
    match = isinstance(value, str) and _MEASURE.fullmatch(split_unit(value)[0])
    return match["unit"] if match else None


def _looks_like_date(value: Any) -> bool:
    return bool(cells.ISO_DATE.match(cells.time_text(value)) or date_parts(str(value)))


def _are_dates(filled: Counts) -> bool:
    seasons = (_SEASON.fullmatch(str(value)) for value in filled)  # 2011-12 comes before 2012-13
    if all(match and (int(match[1]) + 1) % 100 == int(match[2]) for match in seasons):
        return False
    return _mostly(filled, _where(_looks_like_date, filled))


def _dates(values: Collection[Any], name: str, hints: Hints) -> Meaning:
    """If they share a zone, later times are converted to it. Otherwise each is read by its own clock."""
    zones = {zone_name(value) for value in filter(_looks_like_date, islice(values, GLANCE))}
    spelling = Spelling(
        Holds.DATES, hints.missing, zone=hints.zone or (zones.pop() if len(zones) == 1 else "")
    )
    texts = [value for value in values if isinstance(value, str)]
    unread = np.isnat(cells.as_times(texts))
    local = [text for text, is_odd in zip(texts, unread, strict=True) if is_odd and date_parts(text)]
    if not local:
        return Meaning(spelling)
    return Meaning(replace(spelling, order=hints.order_of(local)), short_year_note(local, name, FIRST_YEAR))


def _numbers_or_levels(column: Column, name: str, hints: Hints, filled: Counts, labels: bool) -> Meaning:
    texts = [value for value in filled if isinstance(value, str)]
    spelling = Spelling(missing=hints.missing)
    dressed = [text for text in texts if cells.as_number(text) is None and _is_number(text)]
    if not labels and (dressed or (hints.decimal == "," and any(map(AMBIGUOUS.fullmatch, texts)))):
        spelling = replace(spelling, decimal=hints.decimal_of(texts), unit=usual_unit(dressed))
    odd = [value for value in filled if cells.read_as_number(value, spelling) is None]
    if odd:
        units = Counter(unit for unit in map(_measure, odd) if unit)
        usual = ("", *(unit for unit, _ in units.most_common(1)))
        words = {value for value in odd if not _is_number(value) and _measure(value) not in usual}
        if labels or not _mostly(filled, filled.keys() - words):
            return as_levels(column, name, hints)
        if _are_labels(filled, odd, len(words)):
            return noted_levels(column, name, odd[0], hints)
    read = ((text, cells.read_as_number(text, spelling)) for text in sorted(dressed, key=len, reverse=True))
    example = next((f"{text!r:.40} as {value:.15g}" for text, value in read if value is not None), "")
    if example:
        return Meaning(spelling, f"Column {name!r} was read as numbers: {example}.")
    return Meaning(spelling, "" if labels else code_note(texts, name))


def code_note(texts: Iterable[str], name: str) -> str:
    """For a column of numbers: leading zeros suggest postcodes or the like."""
    code = next(filter(_CODE.fullmatch, map(str.strip, texts)), None)
    note = f"Column {name!r} was read as numbers. If {code!r:.40} is a code, see categorical_features."
    return note if code else ""


def noted_levels(column: Column, name: str, cause: Any, hints: Hints = NO_HINTS) -> Meaning:
    meaning = as_levels(column, name, hints)
    note = f"Column {name!r} looks like numbers, but was read as levels because of {cause!r:.40}."
    return replace(meaning, note=f"{note} {meaning.note}".strip())


def _are_labels(filled: Counts, odd: list[Any], words: int) -> bool:
    """Whether a column that is mostly digits holds labels all the same: a few grades, or codes."""
    if any(_is_number(value) or DIGITS.fullmatch(str(value)) for value in odd):
        return False
    grades = len(filled) <= min(FEW_VALUES, filled.total() / 5) and min(filled[value] for value in odd) > 1
    return grades or words > max(FEW_VALUES, len(filled) / 10)


def _usual_spellings(counts: Counts) -> dict[str, str]:
    """The value that each text stands for."""
    tidied: Counts = Counter()
    for text, count in counts.items():
        tidied[tidy(text)] += count
    commonest: dict[str, str] = {}
    keys = set(map(key, tidied))
    are_answers = keys <= cells.TRUTH.keys() and bool(keys & {"yes", "no"})
    value = {}
    for text, count in sorted(tidied.items(), key=lambda item: item[::-1], reverse=True):
        folded = unicodedata.normalize("NFKC", text).casefold().removesuffix(".")
        if are_answers:
            folded = "yes" if cells.TRUTH[key(text)] else "no"
        usual = commonest.setdefault(folded, text)
        # Short codes differ by case on purpose, as genotypes do, unless one is a rare slip.
        value[text] = usual if len(folded) > 2 or folded == "no" or 20 * count < tidied[usual] else text
    return {text: value[tidy(text)] for text in counts}
