"""Cells to typed columns. A column of numbers or dates never becomes text without a word."""

import unicodedata
from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal
from typing import Any, NoReturn

import numpy as np
import pandas as pd
from pandas.api.types import is_bool_dtype, is_datetime64_any_dtype, is_float_dtype, is_numeric_dtype

from feat.data.files.dates import DATE, YEAR_LAST, parse_dates, proven_day_first
from feat.data.files.header import tidy
from feat.data.files.numbers import dressed_numbers, parse_number
from feat.errors import InputError

GAPS = frozenset({"", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NaT", "NULL", "null"})
# Among text these can be real answers. Among numbers and dates they cannot, in any letter case.
NUMBER_GAPS = frozenset(
    {"none", "?", "-", "--", ".", "\\n", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"}
    | {gap.lower() for gap in GAPS}
)
TRUTHS = {"true": 1.0, "false": 0.0}
FEW_VALUES = 20  # up to so many repeated values such as "3+" or "36 months" are categories


@dataclass
class Cells:
    """A column as its distinct values, so that each is parsed once."""

    column: pd.Series  # indexed by line
    codes: np.ndarray  # for each cell, its position in `texts`; -1 for a gap
    texts: pd.Series  # tidied; a value that the file stored as a number or a date is written out
    stored: pd.Series  # the values that the file stored as numbers, else NaN

    @classmethod
    def of(cls, column: pd.Series) -> "Cells":
        codes, distinct = pd.factorize(column)
        values = distinct.tolist()
        texts = pd.Series([_as_text(value) for value in values], dtype=object)
        stored = [float(value) if isinstance(value, int | float | Decimal) else np.nan for value in values]
        return cls(column, codes, texts, pd.Series(stored, dtype=float))

    @property
    def counts(self) -> pd.Series:
        return pd.Series(np.bincount(self.codes + 1, minlength=len(self.texts) + 1)[1:])

    def spread(self, values: pd.Series) -> pd.Series:
        """A column again, from a value for each distinct text."""
        return values.reindex(self.codes).set_axis(self.column.index)

    def mostly(self, chosen: pd.Series, among: pd.Series) -> bool:
        """Whether most of the cells are chosen, or most of the distinct values."""
        counts, chosen = self.counts, chosen & among
        return bool(2 * counts[chosen].sum() > counts[among].sum() or 2 * chosen.sum() > among.sum())


def _as_text(value: Any) -> str:
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return value.isoformat() if isinstance(value, date) else tidy(str(value))


def _fold(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold().removesuffix(".")


@dataclass
class ColumnReader:
    """Types the columns of one file, which shares one decimal mark and one order of day and month."""

    file: str
    unit: str
    decimal: str | None
    day_first: bool | None
    missing: tuple[str, ...]
    notes: list[str] = field(default_factory=list)

    def infer(self, column: pd.Series, may_be_text: bool = False) -> pd.Series:
        """The column as what most of it is. With `may_be_text`, a mixed column is text and no error."""
        if is_bool_dtype(column) or is_datetime64_any_dtype(column):
            return column
        if is_numeric_dtype(column) or column.dtype.kind == "m":
            return whole_if_possible(self.numbers(column))
        if isinstance(column.dtype, pd.CategoricalDtype):
            return column
        cells = self._cells(column)
        filled = ~self._gaps(cells)
        if filled.any() and cells.texts[filled].str.lower().isin(list(TRUTHS)).all():
            truths = self.numbers(column)
            return truths.astype("boolean" if truths.hasnans else bool)
        is_number = self._parse_numbers(cells).notna()
        if is_number[filled].all():
            return whole_if_possible(self.numbers(column))
        if may_be_text:
            return self._categories(cells)
        if cells.mostly(cells.texts.map(DATE.fullmatch).notna(), filled):
            return self.dates(column)
        numeric = is_number | dressed_numbers(cells.texts)
        if cells.mostly(numeric, filled):
            odd = filled & ~is_number
            if not _are_labels(cells, odd, numeric):
                self._refuse_number(cells, odd)
            self.notes.append(
                f"Column {column.name!r} was read as text, since it has values such as "
                f"{cells.texts[odd].iloc[0]!r}. If that is a gap among numbers, list it in read.missing."
            )
        return self._categories(cells)

    def numbers(self, column: pd.Series, lenient: bool = False) -> pd.Series:
        """Floats, with true and false as 1 and 0. If `lenient`, any other text is a gap and no error."""
        if column.dtype.kind == "m":  # a duration is in days, as for the estimators
            return column / pd.Timedelta(days=1)
        if is_numeric_dtype(column):
            return self._without_gap_codes(column.astype(float))
        cells = self._cells(column)
        values = self._parse_numbers(cells).fillna(cells.texts.str.lower().map(TRUTHS).astype(float))
        odd = values.isna() & ~self._gaps(cells)
        if odd.any() and not lenient:
            self._refuse_number(cells, odd)
        return self._without_gap_codes(cells.spread(values))

    def dates(self, column: pd.Series, lenient: bool = False) -> pd.Series:
        if is_datetime64_any_dtype(column):
            return column
        cells = self._cells(column)
        if self.day_first is None:
            self.day_first = proven_day_first(cells.texts)
        if self.day_first is None:
            matches = cells.texts.map(YEAR_LAST.match)
            ambiguous = matches.map(lambda match: bool(match) and int(match[1]) != int(match[2]))
            if ambiguous.any():
                self._refuse(cells, ambiguous, "may start with the day or the month. Set read.day_first.")
        gaps = self._gaps(cells)
        values = parse_dates(cells.texts, bool(self.day_first)).mask(gaps)
        if (odd := values.isna() & ~gaps).any() and not lenient:
            order = " in the order of the others (read.day_first)" * (self.day_first is not None)
            self._refuse(cells, odd, f"is not a date{order}. {_WAYS_OUT}")
        return cells.spread(values)

    def text(self, column: pd.Series, levels: Collection[str] = ()) -> pd.Series:
        """Text, in which another spelling of a known level counts as that level."""
        cells = self._cells(column)
        exact = {tidy(level): level for level in levels} | {level: level for level in levels}
        alike = {_fold(tidy(level)): level for level in levels}

        def level_of(text: str) -> str | None:
            if text in exact:
                return exact[text]
            return None if text in GAPS or text in self.missing else alike.get(_fold(text), text)

        return cells.spread(pd.Series([level_of(text) for text in cells.texts], dtype=object))

    def _categories(self, cells: Cells) -> pd.Series:
        """Text, in which spellings that differ only in letter case or a full stop become the commonest."""
        counts = (
            cells.counts.groupby(cells.texts).sum().iloc[::-1].sort_values(ascending=False, kind="stable")
        )
        commonest: dict[str, str] = {}
        merged = {}
        for text, count in counts.drop([*GAPS, *self.missing], errors="ignore").items():
            usual = commonest.setdefault(key := _fold(text), text)
            # Short codes differ by case on purpose, as genotypes do, unless one is a rare slip.
            if usual != text and (len(key) > 2 or key == "no" or 20 * count < counts[usual]):
                merged[text] = usual
        if merged:
            text, usual = next(iter(merged.items()))
            self.notes.append(
                f"In column {cells.column.name!r}, spellings such as {text!r} and {usual!r} were read as one "
                "value. To keep them apart, list the column in read.text."
            )
        texts = self.text(cells.column)
        return texts.mask(texts.isin(list(merged)), texts.map(merged)) if merged else texts

    def _cells(self, column: pd.Series) -> Cells:
        try:
            return Cells.of(column)
        except TypeError:
            raise InputError(
                f"Column {column.name!r} of {self.file} holds lists or records. Flatten it, or drop it."
            ) from None

    def _gaps(self, cells: Cells) -> pd.Series:
        return cells.texts.str.lower().isin(NUMBER_GAPS) | cells.texts.isin(self.missing)

    def _parse_numbers(self, cells: Cells) -> pd.Series:
        written = cells.texts[cells.stored.isna()].map(lambda text: parse_number(text, self.decimal))
        return cells.stored.fillna(written.astype(float))

    def _without_gap_codes(self, values: pd.Series) -> pd.Series:
        """`read.missing` can name numbers, such as -999."""
        codes = [parse_number(word, ".") for word in self.missing]
        return values.mask(values.isin(codes)) if codes else values

    def _refuse_number(self, cells: Cells, odd: pd.Series) -> NoReturn:
        text = cells.texts[odd].iloc[0]
        if all(np.isnan(parse_number(text, mark)) for mark in ".,"):
            self._refuse(cells, odd, f"is not a number. {_WAYS_OUT}")
        if self.decimal is None:
            self._refuse(cells, odd, f"needs the decimal mark to be known. {DECIMAL_ADVICE}")
        self._refuse(cells, odd, f"is not a number with {self.decimal!r} as decimal mark (read.decimal).")

    def _refuse(self, cells: Cells, odd: pd.Series, problem: str) -> NoReturn:
        first = int(np.argmax(odd))
        line = cells.column.index[np.argmax(cells.codes == first)]
        raise InputError(
            f"{self.unit.capitalize()} {line} of {self.file}: {cells.texts[first][:80]!r} "
            f"in column {cells.column.name!r} {problem}"
        )


DECIMAL_ADVICE = "Set read.decimal to '.' or ','."
_WAYS_OUT = (
    "Correct the cell, or list the value in read.missing, its line in read.skip_rows, "
    "or the column in read.text."
)


def _are_labels(cells: Cells, odd: pd.Series, numeric: pd.Series) -> bool:
    """Whether a column that is mostly digits holds labels all the same: a few grades, or codes."""
    counts = cells.counts
    if (odd & cells.texts.str.fullmatch(r"[+-]?[\d.,]*\d")).any():
        return False
    grades = len(counts) <= min(FEW_VALUES, counts.sum() / 5) and counts[odd].min() > 1
    codes = (odd & ~numeric).sum() > max(FEW_VALUES, len(counts) / 10)
    return bool(grades or codes)


def whole_if_possible(values: pd.Series) -> pd.Series:
    """So that 12.0 is the label 12, however the file wrote it."""
    is_whole = is_float_dtype(values) and (values.abs() < 2**53).all() and (values == values.round()).all()
    return values.astype(np.int64) if is_whole else values
