"""A source for each format. It gives a file's cells in pieces, indexed by their line, before any typing."""

import warnings
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Protocol

import pandas as pd

from feat.data.files.delimited import Delimited
from feat.data.files.header import MAX_COLUMNS, SAMPLE_ROWS, Header, Record, find_header, is_footnote
from feat.data.files.options import ReadOptions
from feat.errors import InputError, did_you_mean
from feat.extras import require

PARQUET_SUFFIXES = (".parquet", ".pq")
EXCEL_SUFFIXES = (".xlsx", ".xlsm")
UNREAD_SUFFIXES = (".xls", ".xlsb", ".ods", ".numbers", ".zip", ".bz2", ".xz", ".zst", ".feather", ".json")


class Source(Protocol):
    unit: str  # its word for a line
    header: Header
    sample: list[Record]  # the first rows under the header; of their cells, those that are text
    separator: str
    share_read: float
    footnotes: list[int]  # the lines of remarks under the table, once it has been read

    def pieces(
        self, names: Sequence[str], rows: int, as_text: Collection[str], decimal: str, keep_empty: bool
    ) -> Iterator[pd.DataFrame]: ...


def open_source(path: Path, options: ReadOptions) -> Source:
    if not path.is_file():
        if path.exists():
            raise InputError(f"{path} is not a file. Give a CSV, TSV, Parquet or Excel file.")
        neighbours = (other.name for other in path.parent.glob("*"))
        raise InputError(f"{path} does not exist.{did_you_mean(path.name, neighbours)}")
    if path.stat().st_size == 0:
        raise InputError(f"{path.name} is empty.")
    suffix = path.suffix.lower()
    if suffix in UNREAD_SUFFIXES:
        raise InputError(f"{path.name}: {suffix} files are not read. Save it as CSV, Parquet or .xlsx.")
    if suffix in PARQUET_SUFFIXES:
        return Parquet(path)
    return Excel(path, options) if suffix in EXCEL_SUFFIXES else Delimited(path, options)


class Excel:
    unit = "row"
    separator = ""

    def __init__(self, path: Path, options: ReadOptions) -> None:
        self.share_read = 0.0
        # openpyxl warns of styles and extensions that it skips, none of which hold values.
        with _readable(path, "an Excel workbook"), warnings.catch_warnings(action="ignore"):
            cells, advice = _read_sheet(path, options.sheet)
        cells.index += 1
        cells = cells[[not options.skips(row) for row in cells.index]]
        self.cells = cells.mask(cells.map(lambda cell: isinstance(cell, str) and not cell.strip()))
        self.filled = self.cells.notna().any(axis=1)
        head = self.cells[self.filled].head(SAMPLE_ROWS).map(lambda cell: "" if pd.isna(cell) else cell)
        try:
            rows = [(row, list(map(str, values))) for row, *values in head.itertuples()]
            self.header = find_header(rows, path.name, self.unit)
            if advice and len(self.header.positions) == 1:
                raise InputError(f"The first sheet of {path.name} has only one column.")
        except InputError as error:
            raise InputError(f"{error}{advice}") from None
        self.sample = _text_cells(head[head.index > self.header.line])
        self.footnotes: list[int] = []
        while len(self.cells) and (last := self.cells.index[-1]) > self.header.line:
            row = self.cells.loc[last].iloc[min(self.header.positions.values()) :]
            texts = ["" if pd.isna(cell) else str(cell) for cell in row]
            if self.filled[last] and not is_footnote(texts, len(self.header.positions)):
                break
            self.footnotes.insert(0, last)
            self.cells, self.filled = self.cells.iloc[:-1], self.filled.iloc[:-1]

    def pieces(
        self, names: Sequence[str], rows: int, as_text: Collection[str], decimal: str, keep_empty: bool
    ) -> Iterator[pd.DataFrame]:
        wanted = (self.cells.index > self.header.line) & (self.filled | keep_empty)
        body = self.cells.loc[wanted, [self.header.positions[name] for name in names]]
        for start in range(0, len(body), rows):
            self.share_read = min(1.0, (start + rows) / len(body))
            piece = body.iloc[start : start + rows].set_axis(list(names), axis=1)
            yield pd.DataFrame(
                {name: c if name in as_text else c.infer_objects() for name, c in piece.items()}
            )


def _read_sheet(path: Path, sheet: str | int | None) -> tuple[pd.DataFrame, str]:
    """A sheet's cells, and advice to give should the first sheet turn out not to be the table."""
    with pd.ExcelFile(path, engine="openpyxl") as book:
        names = book.sheet_names
        listed = f"The sheets are {', '.join(map(repr, names))}"
        by_position = {str(position): name for position, name in enumerate(names, 1)}
        name = names[0] if sheet is None else str(sheet)
        if name not in names and name not in by_position:
            raise InputError(f"read.sheet: {path.name} has no sheet {sheet!r}. {listed}.")
        name = name if name in names else by_position[name]
        cells = book.parse(name, header=None, dtype=object, keep_default_na=False)
    return cells, f" {listed}: choose one with read.sheet." if sheet is None and len(names) > 1 else ""


class Parquet:
    unit = "row"
    separator = ""

    def __init__(self, path: Path) -> None:
        require("pyarrow", "parquet")
        self.path, self.share_read = path, 0.0
        with self._open() as file:
            # pandas stores an index that has no name under one of these.
            names = [name for name in file.schema_arrow.names if not name.startswith("__index_level_")]
        if len(names) > MAX_COLUMNS:
            raise InputError(f"{path.name} has {len(names):,} columns, and the limit is {MAX_COLUMNS:,}.")
        if repeated := [name for name, count in Counter(names).items() if count > 1]:
            raise InputError(f"{path.name} names {repeated[0]!r} twice. Give each column its own name.")
        self.header = Header(0, {name: i for i, name in enumerate(names)})
        self.sample: list[Record] = []
        self.footnotes: list[int] = []

    def pieces(
        self, names: Sequence[str], rows: int, as_text: Collection[str], decimal: str, keep_empty: bool
    ) -> Iterator[pd.DataFrame]:
        done = 0
        with self._open() as file:
            for batch in file.iter_batches(rows, columns=list(names), use_threads=False):
                cells = batch.to_pandas(ignore_metadata=True, date_as_object=False, types_mapper=_whole)
                cells.index += done + 1
                done += len(cells)
                self.share_read = done / file.metadata.num_rows
                yield cells

    @contextmanager
    def _open(self) -> Iterator[Any]:
        from pyarrow.parquet import ParquetFile

        # With a buffer, a row group need not fit in memory.
        with (
            _readable(self.path, "Parquet"),
            ParquetFile(self.path, buffer_size=1 << 20, pre_buffer=False) as file,
        ):
            yield file


def _whole(kind: Any) -> Any:
    """Floats could not hold a long key exactly."""
    return pd.Int64Dtype() if str(kind) == "int64" else None


def _text_cells(cells: pd.DataFrame) -> list[Record]:
    return [(row, [v if isinstance(v, str) else "" for v in values]) for row, *values in cells.itertuples()]


@contextmanager
def _readable(path: Path, kind: str) -> Iterator[None]:
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:  # a damaged file can fail anywhere in the zip, XML or Thrift readers
        raise InputError(f"{path.name} cannot be read as {kind}: {error}") from None
