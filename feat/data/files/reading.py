"""A table file, read whole to learn from or in pieces to predict on."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from feat.data.files.columns import DECIMAL_ADVICE, ColumnReader
from feat.data.files.dates import proven_day_first
from feat.data.files.header import find_column
from feat.data.files.numbers import AMBIGUOUS, proven_decimal
from feat.data.files.options import ReadOptions
from feat.data.files.sources import open_source
from feat.data.inputs import DATE_VIEWS, Input, View
from feat.errors import InputError

PIECE_CELLS = 1_000_000
SAMPLE_CELLS = 50_000  # that decide the spelling of numbers and dates


class TableFile:
    """Opening reads only the first rows, so that a wrong column name is an immediate error."""

    def __init__(self, path: str | Path, options: ReadOptions | None = None) -> None:
        self.name = Path(path).name
        self._options = options = options or ReadOptions()
        self._source = open_source(Path(path), options)
        self.columns = list(self._source.header.positions)
        sample = [*islice((cell.strip() for _, cells in self._source.sample for cell in cells), SAMPLE_CELLS)]
        day_first = proven_day_first(sample) if options.day_first is None else options.day_first
        decimal = options.decimal or proven_decimal(sample)
        if decimal == "," == self._source.separator and not options.decimal:
            decimal = None  # a quoted "1,2" in a file of commas may as well be a list
        self.reader = ColumnReader(self.name, self._source.unit, decimal, day_first, options.missing)

    @property
    def notes(self) -> list[str]:
        """Sentences on how the file was read."""
        return [*self._source.header.notes, *self.reader.notes]

    @property
    def share_read(self) -> float:
        return self._source.share_read

    def find(self, name: str, taken: Sequence[str] = ()) -> str:
        return find_column(name, self.columns, self.name, taken)

    def place(self, line: int) -> str:
        return f"{self._source.unit} {line} of {self.name}"

    def read(
        self, names: Sequence[str] | None = None, text: Collection[str] = (), labels: Collection[str] = ()
    ) -> pd.DataFrame:
        """Columns typed by their cells, indexed by line. `labels` may mix numbers and text."""
        names = self.columns if names is None else names
        text = {*text, *map(self.find, self._options.text)} & set(names)
        cells = self._whole(self._pieces(names, text, len(self.columns)))
        typed = {
            name: self.reader.text(column) if name in text else self.reader.infer(column, name in labels)
            for name, column in cells.items()
        }
        table = pd.DataFrame(typed)
        self._refuse_totals(table)
        return table

    def read_as(self, inputs: Sequence[Input], lenient: Collection[str] = ()) -> pd.DataFrame:
        """The whole of `stream`."""
        return self._whole(self.stream(inputs, lenient))

    def stream(
        self, inputs: Sequence[Input], lenient: Collection[str] = (), width: int = 0
    ) -> Iterator[pd.DataFrame]:
        """The columns that these inputs read, typed as they expect, so that no piece depends on another.

        In `lenient` columns, text among numbers is a gap. `width` is the cells a row will grow to.
        """
        views: dict[str, list[Input]] = {}
        for item in inputs:
            views.setdefault(item.column, []).append(item)
        names = {column: self.find(column, taken=list(views)) for column in views}
        text = {names[column] for column in views if _text_levels(views[column]) is not None}
        for cells in self._pieces(list(names.values()), text, len(self.columns) + width):
            yield pd.DataFrame(
                {
                    column: self._conform(cells[name], views[column], column in lenient)
                    for column, name in names.items()
                }
            )

    def _conform(self, column: pd.Series, inputs: list[Input], lenient: bool) -> pd.Series:
        if (levels := _text_levels(inputs)) is not None:
            return self.reader.text(column, levels)
        if any(item.view in DATE_VIEWS for item in inputs):
            return self.reader.dates(column, lenient)
        # Among levels that are numbers, a word is just a new level.
        return self.reader.numbers(column, lenient or any(item.levels for item in inputs))

    def _pieces(self, names: Sequence[str], text: Collection[str], width: int) -> Iterator[pd.DataFrame]:
        self._refuse_ambiguous(
            {name: self._source.header.positions[name] for name in names if name not in text}
        )
        rows = max(1, PIECE_CELLS // max(width, 10))
        return self._source.pieces(names, rows, text, self.reader.decimal or ".")

    def _whole(self, pieces: Iterator[pd.DataFrame]) -> pd.DataFrame:
        if not (read := list(pieces)):
            raise InputError(f"{self.name} has no rows under its header.")
        return pd.concat(read)

    def _refuse_ambiguous(self, positions: Mapping[str, int]) -> None:
        """Where semicolons separate, 1.234 is as likely to be a thousand as it is to be a fraction."""
        if self.reader.decimal is not None or self._source.separator != ";":
            return
        for line, cells in self._source.sample:
            for name, position in positions.items():
                if position < len(cells) and AMBIGUOUS.fullmatch(cell := cells[position].strip()):
                    raise InputError(
                        f"Line {line} of {self.name}: {cell!r} in column {name!r} may be a fraction "
                        f"or thousands. {DECIMAL_ADVICE}"
                    )

    def _refuse_totals(self, table: pd.DataFrame) -> None:
        """A last row that adds up the others would be learned from as one huge case."""
        numbers = table.select_dtypes(["integer", "floating"]).astype(float)
        above, last = numbers.iloc[:-1], numbers.iloc[-1]
        telling = last.notna() & (last != 0) & (above.fillna(0).ne(0).sum() >= 5)
        with np.errstate(all="ignore"):
            sums = telling & (last.abs() > above.abs().max()) & np.isclose(last, above.sum(), 1e-4, 0)
        if sums.any() and 2 * sums.sum() >= telling.sum():
            line = table.index[-1]
            raise InputError(
                f"The last row, {self.place(line)}, holds the totals of the rows above it. "
                f"Delete it, or set read.skip_rows to [{line}]."
            )


def _text_levels(inputs: list[Input]) -> list[str] | None:
    """The levels of a column that is read as text; None for any other column."""
    levels = [level for item in inputs for level in item.levels if isinstance(level, str)]
    return levels if levels or all(item.view is View.MISSING for item in inputs) else None
