"""Which inputs each column offers. The choice is made once, at fit, and frozen with the model."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from feat.data import cells
from feat.data.encode import date_part
from feat.data.inputs import DATE_VIEWS, Input, View
from feat.data.meaning import DIGITS, FEW_VALUES, Meaning, as_levels, decide, noted_levels, why_not
from feat.data.series import Pasts, holds_series
from feat.data.spelling import Holds, Spelling
from feat.data.table import Column
from feat.data.written import date_parts, split_unit
from feat.errors import InputError

MAX_LEVELS = 100_000
MIN_LEVEL_ROWS = 5  # a level with fewer is rare; in a table of under 100 rows it needs fewer
# Rare levels are left out as slips, unless there are so many and they hold this share of the rows.
MANY_RARE, RARE_SHARE = 20, 0.02

_SUBJECTS = "patient|subject|subj|participant|respondent|customer|cust|client|user|store|firm"
_OWNERS = (
    "account|case|company|employee|hospital|household|member|pat|person|policy|product|school|site|student"
)
_ID_NAME = re.compile(
    rf"(?i:(^|[\W_])id|^id[\W_].*|^rownames|^unnamed: 0|^mrn|^({_SUBJECTS})"
    rf"|({_SUBJECTS}|{_OWNERS})[\W_]?(id|key|code|no\.?|nr|nbr|number|#))$|[a-z]I[dD]$"
)


@dataclass(frozen=True)
class Offer:
    """What one column gives to the search."""

    inputs: tuple[Input, ...] = ()
    note: str = ""  # a sentence on anything surprising in how it was read
    left_out: str = ""  # why it has no inputs, as a heading that columns can share
    lenient: bool = False  # text that cannot be read is a gap


CONSTANT = Offer(left_out="constant or empty")
IDENTIFIER = Offer(left_out="identifiers or free text")
LOCAL_DATES = Offer(
    left_out="dates whose day cannot be told from the month (convert them with pandas.to_datetime)"
)


def choose_inputs(column: Column, name: str, categorical: bool = False) -> Offer:
    kind = column.dtype.kind
    if kind == "c":
        raise InputError(f"Complex data not supported: split column {name!r} into real and imaginary parts.")
    if holds_series(column):
        pasts = Pasts(column, name)
        inputs = tuple(filter(None, map(pasts.offer, pasts.usual_inputs())))
        return Offer(inputs) if inputs else CONSTANT
    meaning = as_levels(column, name) if categorical and _is_text(column) else decide(column, name)
    try:
        offer = _read(column, name, meaning, categorical)
    except cells.UnreadableError as error:
        return _despite(error.value, column, name, meaning)
    if meaning.spelling.holds not in (Holds.NUMBERS, Holds.DATES) or not _is_text(column):
        return offer
    texts = [value for value in cells.distinct(column)[1] if isinstance(value, str) and value.strip()]
    if words := list(filter(meaning.spelling.is_gap, texts)):
        return _with_gaps(offer, name, meaning, words[0])
    if texts and meaning.spelling.holds is Holds.NUMBERS and not offer.note:
        return replace(offer, note=f"Column {name!r} is text that holds numbers, and was read as numbers.")
    return offer


def with_every_level(column: Column, name: str) -> Input:
    """The column as a category that keeps even its rarest levels."""
    spelling = (as_levels(column, name) if _is_text(column) else decide(column, name)).spelling
    values = cells.distinct(
        pd.Series(cells.texts(column, spelling)) if spelling.aliases else column, spelling
    )[1]
    return Input(name, View.CATEGORY, levels=tuple(sorted(set(_plain(values))))).spelled(spelling)


def is_id_name(name: str) -> bool:
    """Whole numbers may as well be years or counts, so only the name can tell an id."""
    return bool(_ID_NAME.search(name))


def _is_text(column: Column) -> bool:
    return column.dtype.kind in "OU" and not isinstance(column.dtype, pd.CategoricalDtype)


def _read(
    column: Column, name: str, meaning: Meaning, categorical: bool = False, lenient: bool = False
) -> Offer:
    spelling, note = meaning.spelling, meaning.note
    if spelling.holds is Holds.BOOLS:
        offer = _bools(column, name, spelling)
    elif spelling.holds is Holds.TEXT or categorical:
        offer = _levels(
            pd.Series(cells.texts(column, spelling)) if spelling.aliases else column, name, spelling
        )
    elif spelling.holds is Holds.DATES:
        offer = _dates(column, name, spelling, lenient)
    else:
        offer = _numbers(column, name, spelling, lenient)
    inputs = tuple(source.spelled(spelling) for source in offer.inputs)
    return replace(offer, inputs=inputs, note=f"{note} {offer.note}".strip())


def _despite(stray: Any, column: Column, name: str, meaning: Meaning) -> Offer:
    """A DataFrame has no `read` settings, so stray words are gaps. Anything that may be a value is not."""
    spelling = meaning.spelling
    codes, values = cells.distinct(column, spelling)
    gaps = cells.gaps(column, name, True, spelling)
    odd = [str(values[code]) for code in np.unique(codes[gaps & (codes >= 0)])]
    if spelling.holds is Holds.DATES:
        if any("a" in date_parts(text) for text in odd):
            return LOCAL_DATES
    elif with_digits := [text for text in odd if re.search(r"\d", text)]:
        amounts = [text for text in odd if DIGITS.fullmatch(split_unit(text)[0])]
        if amounts and (spelling.unit or len(values) > FEW_VALUES):
            raise InputError(
                f"Column {name!r} holds numbers written as text, and {amounts[0]!r:.40} "
                f"{why_not(amounts[0], spelling)}. Convert it to plain numbers, drop it, or name it in "
                "categorical_features."
            ) from None
        if len(values) <= FEW_VALUES or 2 * len(with_digits) > len(values):
            return _read(column, name, noted_levels(column, name, with_digits[0]))
    return _with_gaps(_read(column, name, meaning, lenient=True), name, meaning, stray)


def _with_gaps(offer: Offer, name: str, meaning: Meaning, example: Any) -> Offer:
    what = meaning.spelling.holds
    note = f"Column {name!r} was read as {what}; its other text, such as {example!r:.40}, counts as gaps."
    return replace(offer, note=f"{offer.note} {note}".strip(), lenient=True) if offer.inputs else offer


def _offer(name: str, views: Iterable[tuple[View, np.ndarray]], gaps: np.ndarray | None = None) -> Offer:
    """The views that vary, each with its median as the fill, and the gaps if there are some."""
    inputs = []
    for view, values in views:
        known = np.asarray(values, dtype=np.float64)[np.isfinite(values)]
        if len(known) and known.min() < known.max():
            median = _median(known)
            inputs.append(Input(name, view, float(median > 0.5) if view is View.BOOL else median))
    if gaps is not None and gaps.any() and not gaps.all():
        inputs.append(Input(name, View.MISSING))
    return Offer(tuple(inputs)) if inputs else CONSTANT


def _median(values: np.ndarray) -> float:
    """Reorders them. NumPy's own asks for several ranks at once, which is far slower than one."""
    values.partition(half := len(values) // 2)
    return float(values[half] if len(values) % 2 else np.mean([values[:half].max(), values[half]]))


def _bools(column: Column, name: str, spelling: Spelling) -> Offer:
    values = cells.truths(column, name, spelling)
    return _offer(name, [(View.BOOL, values)], ~np.isfinite(values))


def _numbers(column: Column, name: str, spelling: Spelling, lenient: bool) -> Offer:
    values = np.ascontiguousarray(cells.numbers(column, name, lenient, spelling), dtype=np.float64)
    gaps = ~np.isfinite(values)
    if is_id_name(name) and not (values[~gaps] % 1).any() and len(pd.unique(values[~gaps])) > 2:
        return _levels(column if column.dtype.kind in "iu" and not gaps.any() else values, name, spelling)
    offer = _offer(name, [(View.NUMBER, values)], gaps)
    if np.isinf(values).any():
        return replace(offer, note=f"Column {name!r} has infinite values, which count as gaps.")
    return offer


def _dates(column: Column, name: str, spelling: Spelling, lenient: bool) -> Offer:
    times = cells.times(column, name, lenient, spelling)
    return _offer(
        name, ((view, date_part(times, view)) for view in View if view in DATE_VIEWS), np.isnat(times)
    )


def _levels(column: Column, name: str, spelling: Spelling) -> Offer:
    codes, values = cells.distinct(column, spelling)
    if all(isinstance(value, bool | np.bool_) for value in values):
        return _bools(column, name, spelling)
    has_gaps = bool((codes < 0).any())
    if len(values) == 1 and not has_gaps:
        return CONSTANT
    note = ""
    if (
        getattr(column.dtype, "ordered", False)
        and len(declared := pd.Series(column).cat.categories) <= MAX_LEVELS
    ):
        # Even a rare level keeps its place, or it would rank below all the others.
        levels = list(dict.fromkeys(_plain([level for level in declared.tolist() if str(level).strip()])))
    else:
        counts = pd.Series(np.bincount(codes[codes >= 0])).groupby(_plain(values)).sum()
        rare, rows = counts[counts < np.clip(len(codes) // 20, 2, MIN_LEVEL_ROWS)], counts.sum()
        if rows <= 2 * len(counts) and 2 * rare.sum() > rows:
            return IDENTIFIER
        has_long_tail = len(rare) >= MANY_RARE and rare.sum() > RARE_SHARE * rows
        named = counts if has_long_tail else counts.drop(rare.index)
        if named.empty:
            return IDENTIFIER
        levels = sorted(named.nlargest(MAX_LEVELS).index.tolist())
        if len(named) > MAX_LEVELS:
            note = (
                f"Column {name!r} has {len(counts):,} levels, and the limit is {MAX_LEVELS:,}. "
                "The rarest count as new ones."
            )
    missing = (Input(name, View.MISSING),) if has_gaps and len(values) > 1 else ()
    return Offer((Input(name, View.CATEGORY, levels=tuple(levels)), *missing), note)


def _plain(values: list[Any]) -> list[Any]:
    """Levels as floats if a float holds each exactly, and otherwise as text."""
    if all(isinstance(value, cells.NUMBER_TYPES) and abs(float(value)) < 2**53 for value in values):
        return [float(value) for value in values]
    return [cells.as_text(value) for value in values]
