"""A file's cells to typed columns. A cell that cannot be read is an error, with its line and the cure."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype, is_float_dtype

from feat.data import cells
from feat.data.encode import check_per_cents
from feat.data.inputs import DATE_VIEWS, Input, View
from feat.data.meaning import DIGITS, Hints, as_levels, decide, short_year_note, usual_unit, why_not
from feat.data.spelling import GAPS, Holds, Spelling
from feat.data.written import date_parts, split_unit
from feat.errors import InputError

DECIMAL_ADVICE = "Set read.decimal to '.' or ','."
WAYS_OUT = "Correct the cell, or list the value in read.missing, its line in read.skip_rows"
VERSION_1_FIRST_YEAR = 1969


@dataclass
class ColumnReader:
    """Types the columns of one file, and keeps how it read each."""

    file: str
    unit: str
    hints: Hints
    spellings: dict[str, Spelling] = field(default_factory=dict)
    notes: dict[str, str] = field(default_factory=dict)  # by column

    def infer(self, column: pd.Series, as_text: bool = False, labels: bool = False) -> pd.Series:
        """The column as what most of it is. With `labels`, a mixed column is text and no error."""
        name = column.name
        if column.dtype == object and any(
            isinstance(c, list | dict | np.ndarray) for c in column.dropna()[:1]
        ):
            raise InputError(
                f"Column {name!r} of {self.file} holds lists or records. Flatten it, or drop it."
            )
        meaning = (
            as_levels(column, name, self.hints, False)
            if as_text
            else decide(column, name, self.hints, labels)
        )
        spelling = meaning.spelling
        if self.hints.decimal == "," and is_float_dtype(column) and (column % 1).any():
            spelling = replace(spelling, decimal=",")  # pandas has read them already
        self.spellings[name] = spelling
        if meaning.note and not as_text:
            self.notes[name] = meaning.note
        if isinstance(column.dtype, pd.CategoricalDtype) and not as_text:
            return column.mask(cells.gaps(column, name, spelling=spelling))
        typed = self.convert(column, spelling, cure=f"{WAYS_OUT}, or the column in read.text.")
        if spelling.holds is Holds.BOOLS:
            return typed.astype("boolean" if typed.hasnans else bool)
        return whole_if_possible(typed)

    def numbers(self, column: pd.Series) -> pd.Series:
        """Floats, with true and false as 1 and 0."""
        return self.convert(column, self.adapted(column, Spelling()))

    def conform(self, column: pd.Series, inputs: Sequence[Input], lenient: bool) -> pd.Series:
        """The column as these inputs of a model expect it. Its first piece settles how it is written."""
        levels = [level for item in inputs for level in item.levels]
        if column.name not in self.spellings:
            self.spellings[column.name] = self.adapted(column, recorded(inputs), levels)
        # Among levels that are numbers, a word is just a new level.
        typed = self.convert(column, self.spellings[column.name], levels, lenient or bool(levels))
        for item in inputs:
            if item.view is View.NUMBER and not levels:
                check_per_cents(column, typed.to_numpy(), item)
        return typed

    def adapted(self, column: pd.Series, known: Spelling, levels: Sequence[str | float] = ()) -> Spelling:
        """Another file may have other conventions. Where it does not show them, the known ones hold."""
        hints, name = self.hints, column.name
        known = replace(
            known, missing=(*known.missing, *(word for word in hints.missing if word not in levels))
        )
        is_plain = known.holds is Holds.TEXT or column.dtype.kind != "O"
        texts = [] if is_plain else [value for value in cells.distinct(column)[1] if isinstance(value, str)]
        if known.holds is Holds.DATES:
            local = [text for text in texts if not cells.ISO_DATE.match(text)]
            if note := short_year_note(local, name, known.first_year):
                self.notes[name] = note
            order = hints.order_of(local)
            return replace(known, order=order if order != "ymd" else known.order or order)
        if known.holds is Holds.NUMBERS:
            if known.unit and known.decimal and "decimal" not in hints.given:
                hints = replace(hints, decimal=known.decimal)  # money need not follow the other columns
            unit = known.unit or usual_unit(texts).replace("%", "")  # 12% may have been 12 or 0.12
            return replace(known, decimal=hints.decimal_of(texts) or known.decimal or "", unit=unit)
        return known

    def convert(
        self,
        column: pd.Series,
        spelling: Spelling,
        levels: Sequence[str | float] = (),
        lenient: bool = False,
        cure: str = f"{WAYS_OUT}.",
    ) -> pd.Series:
        name = column.name
        try:
            if spelling.holds is Holds.TEXT:
                values = pd.Series(cells.texts(column, spelling, levels), column.index, object, name)
                is_text = infer_dtype(values) in ("string", "empty")  # a workbook mixes text and numbers
                return values if is_text else values.map(cells.as_text, na_action="ignore").astype(object)
            if spelling.holds is Holds.DATES:
                return pd.Series(cells.times(column, name, lenient, spelling), column.index, name=name)
            if spelling.holds is Holds.BOOLS:
                return pd.Series(cells.truths(column, name, spelling), column.index, name=name)
            return pd.Series(cells.numbers(column, name, lenient, spelling), column.index, name=name)
        except cells.UnreadableError as error:
            text = str(error.value).strip()
            line = (column == error.value).idxmax()
            raise InputError(
                f"{self.unit.capitalize()} {line} of {self.file}: {text[:80]!r} in "
                f"column {name!r} {_problem(text, spelling) or f'is not {error.expected}. {cure}'}"
            ) from None


def _problem(text: str, spelling: Spelling) -> str:
    """What is wrong with a cell that may be right, in another convention."""
    bare, unit = split_unit(text)
    if spelling.holds is Holds.NUMBERS and DIGITS.fullmatch(bare):
        is_mixed = unit != spelling.unit and (unit or spelling.unit == "%")
        return f"{why_not(text, spelling)}. {'Give them all one unit.' if is_mixed else DECIMAL_ADVICE}"
    if spelling.holds is Holds.DATES and "a" in date_parts(text):
        if spelling.order == "ymd":
            return "may start with the day or the month. Set read.day_first."
        return f"is not a date in the order of the others (read.day_first). {WAYS_OUT}."
    return ""


def recorded(inputs: Sequence[Input]) -> Spelling:
    """How a model reads one column. One of version 1 does not say, and reads files as it always did."""
    levels = [level for item in inputs for level in item.levels if isinstance(level, str)]
    known = max(inputs, key=lambda item: len(item.levels)).spelling
    if known and not (levels and known.holds is Holds.NUMBERS):  # a float cannot hold every code
        return known
    if levels or all(item.view is View.MISSING for item in inputs):
        return Spelling(Holds.TEXT, tuple(gap for gap in GAPS if gap not in levels), any_case=True)
    is_date = any(item.view in DATE_VIEWS for item in inputs)
    return Spelling(Holds.DATES if is_date else Holds.NUMBERS, first_year=VERSION_1_FIRST_YEAR)


def whole_if_possible(values: pd.Series) -> pd.Series:
    """So that 12.0 is the label 12, however the file wrote it."""
    is_whole = is_float_dtype(values) and (values.abs() < 2**53).all() and (values == values.round()).all()
    return values.astype(np.int64) if is_whole else values
