"""A table file, read whole to learn from or in pieces to predict on."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TypeVar

import numpy as np
import pandas as pd

from feat.data.files.columns import DECIMAL_ADVICE, ColumnReader, recorded
from feat.data.files.header import find_column
from feat.data.files.options import ReadOptions
from feat.data.files.sources import open_source
from feat.data.files.totals import total_rows
from feat.data.inputs import Input
from feat.data.meaning import AMBIGUOUS, Hints, code_note, proven_decimal, proven_order
from feat.data.spelling import GAPS, Holds, Order
from feat.errors import InputError

PIECE_CELLS = 1_000_000
LINES_IN_A_NOTE = 10
SAMPLE_CELLS = 50_000  # that decide the spelling of numbers and dates

Piece = tuple[pd.DataFrame, pd.DataFrame]  # some rows of the columns that a model reads, and of those to keep
T = TypeVar("T")


class TableFile:
    """Opening reads only the first rows, so that a wrong column name is an immediate error."""

    def __init__(self, path: str | Path, options: ReadOptions | None = None) -> None:
        self.name = Path(path).name
        self._options = options = options or ReadOptions()
        self._source = open_source(Path(path), options)
        self._totals: list[int] = []
        self.columns = list(self._source.header.positions)
        self.reader = ColumnReader(self.name, self._source.unit, self._hints())

    def _hints(self) -> Hints:
        options, commas = self._options, self._source.separator == ","
        sample = [*islice((cell for _, cells in self._source.sample for cell in cells), SAMPLE_CELLS)]
        order: Order | None = None if options.day_first is None else "dmy" if options.day_first else "mdy"
        proven = proven_decimal(sample, commas)
        return Hints(
            missing=options.missing,
            text_gaps=(*GAPS, *options.missing),
            decimal=options.decimal or ("" if commas and proven == "," else proven),
            order=order or proven_order(sample) or "ymd",
            given=tuple(name for name, value in (("decimal", options.decimal), ("order", order)) if value),
            commas_separate=commas,
        )

    @property
    def notes(self) -> list[str]:
        """Sentences on how the file was read."""
        return [*self._source.header.notes, *self.left_out, *self.reader.notes.values()]

    @property
    def left_out(self) -> list[str]:
        """Sentences on the lines under the header that were not read as rows."""
        kinds = {
            "totals of other rows": self._totals,
            "remarks or empty rows under the table": self._source.footnotes,
        }
        return [
            f"Left out of {self.name} as {kind}: {self._source.unit}{'s' if len(lines) > 1 else ''} "
            f"{', '.join(map(str, lines[:LINES_IN_A_NOTE]))}{'...' if len(lines) > LINES_IN_A_NOTE else '.'}"
            for kind, lines in kinds.items()
            if lines
        ]

    @property
    def share_read(self) -> float:
        return self._source.share_read

    @property
    def is_text(self) -> bool:
        return bool(self._source.separator)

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
        cells = pd.concat(self._some(self._pieces(names, text, len(self.columns), keep_empty=False)))
        table = pd.DataFrame(
            {name: self.reader.infer(c, name in text, name in labels) for name, c in cells.items()}
        )
        for name in cells.select_dtypes("number").columns.difference(list(labels)):  # pandas has read them
            at = self._source.header.positions[name]
            if note := code_note((row[at] for _, row in self._source.sample if at < len(row)), name):
                self.reader.notes[name] = note
        return table

    def read_as(self, inputs: Sequence[Input], lenient: Collection[str] = ()) -> pd.DataFrame:
        """The whole of `stream`, less the rows of empty cells."""
        return self.whole(self.stream(inputs, lenient, keep_empty=False))[0]

    def whole(self, pieces: Iterator[Piece]) -> Piece:
        typed, kept = zip(*self._some(pieces), strict=True)
        return pd.concat(typed), pd.concat(kept)

    def stream(
        self,
        inputs: Sequence[Input],
        lenient: Collection[str] = (),
        keep: Sequence[str] = (),
        width: int = 0,
        keep_empty: bool = True,
    ) -> Iterator[Piece]:
        """Pieces of the columns that these inputs read, typed as they expect; and of `keep`, as they are.

        In `lenient` columns, text among numbers is a gap. `width` is the cells a row will grow to.
        """
        views: dict[str, list[Input]] = {}
        for item in inputs:
            views.setdefault(item.column, []).append(item)
        names = {column: self.find(column, taken=list(views)) for column in views}
        known = {name: recorded(views[column]) for column, name in names.items()}
        text = {*keep, *(name for name, spelling in known.items() if spelling.holds is Holds.TEXT)}
        if len(marks := {each.decimal for each in known.values() if each.decimal and not each.unit}) == 1:
            self.reader.hints = replace(self.reader.hints, decimal=self.reader.hints.decimal or marks.pop())
        wanted = list(dict.fromkeys([*names.values(), *keep]))
        for cells in self._pieces(wanted, text, len(self.columns) + width, keep_empty):
            typed = {c: self.reader.conform(cells[name], views[c], c in lenient) for c, name in names.items()}
            yield pd.DataFrame(typed), cells[list(keep)]

    def _pieces(
        self, names: Sequence[str], text: Collection[str], width: int, keep_empty: bool
    ) -> Iterator[pd.DataFrame]:
        self._refuse_ambiguous(
            {name: self._source.header.positions[name] for name in names if name not in text}
        )
        rows = max(1, PIECE_CELLS // max(width, 10))
        pieces = partial(
            self._source.pieces,
            rows=rows,
            as_text=text,
            decimal=self.reader.hints.decimal or ".",
            keep_empty=keep_empty,
        )
        # A total's label may be in any column, but those of a long file are too dear to read for it.
        if not (start := list(islice(pieces(self.columns), 1))):
            return
        if len(start[0]) < rows:
            yield self._without_totals(start[0], keep_empty)[list(names)]
        elif keep_empty:
            yield from pieces(names)
        else:
            yield self._without_totals(pd.concat(pieces(names)), keep_empty)

    def _without_totals(self, cells: pd.DataFrame, keep_places: bool) -> pd.DataFrame:
        """With `keep_places`, only those at the end go, so that every other row keeps its place."""
        is_total, is_empty = np.zeros(len(cells), dtype=bool), cells.isna().all(axis=1).to_numpy()
        is_total[~is_empty] = total_rows(cells[~is_empty], self.reader.hints)
        if keep_places:
            is_total &= np.logical_and.accumulate((is_total | is_empty)[::-1])[::-1]
        self._totals = cells.index[is_total].tolist()
        if not self._totals:
            return cells
        cells = cells[~is_total]
        return cells.loc[: cells.last_valid_index()].infer_objects()

    def _some(self, pieces: Iterator[T]) -> list[T]:
        if not (read := list(pieces)):
            raise InputError(f"{self.name} has no rows under its header.")
        return read

    def _refuse_ambiguous(self, positions: Mapping[str, int]) -> None:
        """Where semicolons separate, 1.234 is as likely to be a thousand as it is to be a fraction."""
        if self.reader.hints.decimal or self._source.separator != ";":
            return
        for line, cells in self._source.sample:
            for name, position in positions.items():
                if position < len(cells) and AMBIGUOUS.fullmatch(cell := cells[position].strip()):
                    raise InputError(
                        f"Line {line} of {self.name}: {cell!r} in column {name!r} may be a fraction "
                        f"or thousands. {DECIMAL_ADVICE}"
                    )
