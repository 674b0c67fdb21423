"""Which inputs each column offers. The choice is made once, at fit, and frozen with the model."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from feat.data import cells
from feat.data.encode import date_part
from feat.data.inputs import DATE_VIEWS, SERIES_VIEWS, Input, View
from feat.data.series import holds_series, summaries
from feat.data.table import NUMERIC, Column
from feat.errors import InputError

MAX_LEVELS = 250
MIN_LEVEL_ROWS = 5  # fewer in a table of under 100 rows
FEW_VALUES = 20  # text such as 0, 1, 2, 3+ with no more values than this is a set of levels

_ID_NAME = re.compile(r"(?i:(^|[\W_])id|^rownames|^unnamed: 0)$|[a-z]I[dD]$")
_DRESSED_NUMBER = re.compile(r"[\s$€£¥+(-]*\d[\d.,'\s]*[%$€£¥)]?\s*")
_LOCAL_DATE = re.compile(r"(\d\d?[./-]\d\d?[./-](\d\d){1,2}|\d{4}[./]\d\d?[./]\d\d?)(\s|$)")


@dataclass(frozen=True)
class Offer:
    """What one column gives to the search."""

    inputs: tuple[Input, ...] = ()
    note: str = ""  # a sentence on anything surprising in how it was read
    left_out: str = ""  # why it has no inputs, as a heading that columns can share
    lenient: bool = False  # text that cannot be read is a gap


CONSTANT = Offer(left_out="constant or empty")
IDENTIFIER = Offer(left_out="identifiers or free text")
LOCAL_DATES = Offer(left_out="dates not written as 2024-03-31 (convert them with pandas.to_datetime)")


def choose_inputs(column: Column, name: str, categorical: bool = False) -> Offer:
    kind = column.dtype.kind
    if kind == "c":
        raise InputError(f"Complex data not supported: split column {name!r} into real and imaginary parts.")
    if holds_series(column):
        views = [view for view in View if view in SERIES_VIEWS]
        return _offer(name, ((view, summaries(column, name, view)) for view in views))
    if kind == "b":
        return _bools(column, name)
    if categorical or isinstance(column.dtype, pd.CategoricalDtype):
        return _levels(column, name)
    if kind in NUMERIC or kind == "m":
        return _numbers(column, name)
    return _dates(column, name) if kind == "M" else _by_content(column, name)


def _offer(name: str, views: Iterable[tuple[View, np.ndarray]], gaps: np.ndarray | None = None) -> Offer:
    """The views that vary, each with its median as the fill, and the gaps if there are some."""
    inputs = []
    for view, values in views:
        known = np.asarray(values, dtype=np.float64)[np.isfinite(values)]
        if len(known) and known.min() < known.max():
            median = float(np.median(known, overwrite_input=True))
            inputs.append(Input(name, view, float(median > 0.5) if view is View.BOOL else median))
    if gaps is not None and gaps.any() and not gaps.all():
        inputs.append(Input(name, View.MISSING))
    return Offer(tuple(inputs)) if inputs else CONSTANT


def _bools(column: Column, name: str) -> Offer:
    values = cells.truths(column, name)
    return _offer(name, [(View.BOOL, values)], ~np.isfinite(values))


def _numbers(column: Column, name: str, lenient: bool = False) -> Offer:
    values = np.ascontiguousarray(cells.numbers(column, name, lenient), dtype=np.float64)
    gaps = ~np.isfinite(values)
    # Distinct whole numbers may as well be years or prices, so the name has to agree.
    if _ID_NAME.search(name) and not gaps.any() and not (values % 1).any() and pd.Index(values).is_unique:
        return IDENTIFIER
    offer = _offer(name, [(View.NUMBER, values)], gaps)
    if np.isinf(values).any():
        return replace(offer, note=f"Column {name!r} has infinite values, which count as gaps.")
    return offer


def _dates(column: Column, name: str, lenient: bool = False) -> Offer:
    times = cells.times(column, name, lenient)
    return _offer(
        name, ((view, date_part(times, view)) for view in View if view in DATE_VIEWS), np.isnat(times)
    )


def _by_content(column: Column, name: str) -> Offer:
    """A column of text or of Python objects is what most of its cells are."""
    codes, values = cells.distinct(column)
    if all(isinstance(value, bool | np.bool_) for value in values):
        return _bools(column, name)
    counts = np.bincount(codes[codes >= 0])

    def mostly(flags: Any) -> bool:
        # By values too: a column of numbers may say "unknown" on most of its rows.
        return 2 * counts[flags].sum() > counts.sum() or 2 * np.sum(flags) > max(len(values), FEW_VALUES)

    is_number = np.array([cells.as_number(value) is not None for value in values])
    is_dressed = ~is_number & [_DRESSED_NUMBER.fullmatch(str(value)) is not None for value in values]
    if mostly([_LOCAL_DATE.match(str(value)) is not None for value in values]):
        return LOCAL_DATES
    if mostly(is_number | is_dressed):
        return _mostly_numbers(column, name, values, is_number, is_dressed)
    is_date = ~np.isnat(cells.as_times(values))
    if is_date.all():
        return _dates(column, name)
    if mostly(is_date):
        return _with_gaps(_dates(column, name, lenient=True), name, "dates", values[is_date.argmin()])
    return _levels(column, name)


def _mostly_numbers(
    column: Column, name: str, values: list[Any], is_number: np.ndarray, is_dressed: np.ndarray
) -> Offer:
    if is_number.all():
        offer = _numbers(column, name)
        if offer.inputs and any(isinstance(value, str) for value in values):
            return replace(
                offer, note=f"Column {name!r} is text that holds numbers, and was read as numbers."
            )
        return offer
    odd = [value for value, number in zip(values, is_number, strict=True) if not number]
    with_digits = [value for value in odd if re.search(r"\d", str(value))]
    if with_digits and len(values) <= FEW_VALUES:
        note = (
            f"Column {name!r} looks like numbers, but was read as levels because of {with_digits[0]!r:.40}."
        )
        return replace(_levels(column, name), note=note)
    if is_dressed.any():  # making gaps of 1,200 and $5 would lose real values
        raise InputError(
            f"Column {name!r} holds numbers written as text, such as {values[is_dressed.argmax()]!r:.40}. "
            "Convert it to plain numbers, drop it, or name it in categorical_features."
        )
    return _with_gaps(_numbers(column, name, lenient=True), name, "numbers", odd[0])


def _with_gaps(offer: Offer, name: str, what: str, example: Any) -> Offer:
    note = f"Column {name!r} was read as {what}; its other text, such as {example!r:.40}, counts as gaps."
    return replace(offer, note=note, lenient=True) if offer.inputs else offer


def _levels(column: Column, name: str) -> Offer:
    codes, values = cells.distinct(column)
    if all(isinstance(value, bool | np.bool_) for value in values):
        return _bools(column, name)
    has_gaps = bool((codes < 0).any())
    if len(values) == 1 and not has_gaps:
        return CONSTANT
    note = ""
    if (
        getattr(column.dtype, "ordered", False)
        and len(declared := pd.Series(column).cat.categories) <= MAX_LEVELS
    ):
        # Even a rare level keeps its place, or it would rank below all the others.
        levels = list(dict.fromkeys(_plain([level for level in declared.tolist() if level != ""])))
    else:
        counts = pd.Series(np.bincount(codes[codes >= 0])).groupby(_plain(values)).sum()
        common = counts[counts >= np.clip(len(codes) // 20, 2, MIN_LEVEL_ROWS)].nlargest(MAX_LEVELS)
        if common.empty or (2 * len(counts) > counts.sum() > 2 * common.sum()):
            return IDENTIFIER
        levels = sorted(common.index.tolist())
        if len(common) == MAX_LEVELS < len(counts):
            note = (
                f"Column {name!r} has {len(counts):,} levels; formulas can name the {MAX_LEVELS} most common."
            )
    missing = (Input(name, View.MISSING),) if has_gaps and len(values) > 1 else ()
    return Offer((Input(name, View.CATEGORY, levels=tuple(levels)), *missing), note)


def _plain(values: list[Any]) -> list[Any]:
    """Levels as floats if a float holds each exactly, and otherwise as text."""
    if all(isinstance(value, cells.NUMBER_TYPES) and abs(float(value)) < 2**53 for value in values):
        return [float(value) for value in values]
    return [cells.as_text(value) for value in values]
