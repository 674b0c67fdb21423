"""Tables out, whole or not at all. Text in a CSV file stays text in a spreadsheet."""

import gzip
import math
import re
import sys
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager
from datetime import UTC, date, datetime
from functools import partial
from pathlib import Path
from typing import Any, TextIO

import pandas as pd
from pandas.api.types import infer_dtype, is_numeric_dtype

from feat.atomic import replacing
from feat.data.files.sources import PARQUET_SUFFIXES, UNREAD_SUFFIXES
from feat.data.written import read_number, split_unit
from feat.errors import InputError
from feat.extras import require

Write = Callable[[pd.DataFrame], None]
FORMULA_STARTS = ("=", "+", "-", "@")
_PLAIN_NUMBER = re.compile(r"(?!.{16})-?(0|[1-9][0-9]*)(\.[0-9]+)?")  # not 007, nor too long for a sheet


def write_table(table: pd.DataFrame, path: Path) -> None:
    with table_writer(path) as write:
        write(table)


@contextmanager
def table_writer(path: Path | None, untyped: Collection[str] = ()) -> Iterator[Write]:
    """Yields a function that appends rows to a file, which appears at the end, or to standard output.

    The `untyped` columns hold a text file's cells as they were written.
    """
    if path is None:
        yield _csv_writer(sys.stdout, ",")
        return
    name = path.name.lower()
    if name.endswith((".xlsm", *UNREAD_SUFFIXES)):
        raise InputError(f"{path.name}: tables are written as .csv, .tsv, .csv.gz, .parquet or .xlsx.")
    with replacing(path) as draft, ExitStack() as files:
        if name.endswith(PARQUET_SUFFIXES):
            yield _parquet_writer(draft, files)
        elif name.endswith(".xlsx"):
            yield _sheet_writer(draft, files, untyped)
        else:
            opener: Any = partial(gzip.open, compresslevel=3) if name.endswith(".gz") else open
            stream = files.enter_context(opener(draft, "wt", encoding="utf-8", newline=""))
            yield _csv_writer(stream, "\t" if name.removesuffix(".gz").endswith(".tsv") else ",")


def _csv_writer(stream: TextIO, separator: str) -> Write:
    is_first = True

    def write(table: pd.DataFrame) -> None:
        nonlocal is_first
        safe = {
            _inert(name): column if is_numeric_dtype(column) else column.map(_inert)
            for name, column in table.items()
        }
        pd.DataFrame(safe).to_csv(stream, sep=separator, index=False, header=is_first, lineterminator="\n")
        is_first = False

    return write


def _inert(value: Any) -> Any:
    """A spreadsheet runs text that starts like a formula, unless an apostrophe comes first."""
    if not isinstance(value, str):
        return value
    value = value.replace("\r\n", "\n").replace("\r", "\n")  # a bare return would start a new row, unquoted
    is_formula = value.lstrip().startswith(FORMULA_STARTS) and not _is_number(value)
    return f"'{value}" if is_formula else value


def _is_number(text: str) -> bool:
    numbers = (read_number(split_unit(text)[0], mark) for mark in ".,")
    return any(number is not None and math.isfinite(number) for number in numbers)


def _sheet_writer(path: Path, files: ExitStack, untyped: Collection[str]) -> Write:
    from feat.data.files.workbook import check_size, text_cell, workbook

    sheet, rows = files.enter_context(workbook(path)).create_sheet("Sheet1"), 0
    sheet.freeze_panes = "A2"

    def cell(value: Any) -> Any:
        if pd.isna(value) is True:
            return None
        if isinstance(value, datetime):
            return (value.astimezone(UTC) if value.tzinfo else value).replace(tzinfo=None)
        is_exact = not isinstance(value, int) or abs(value) < 10**15
        return value if isinstance(value, int | float | date) and is_exact else text_cell(sheet, str(value))

    def write(table: pd.DataFrame) -> None:
        nonlocal rows
        check_size(rows + len(table) + 1, table.shape[1], "Write .csv or .parquet instead.")
        if rows == 0:
            sheet.append([text_cell(sheet, name, bold=True) for name in table])
        rows += len(table)
        for row in zip(*(_as_saved(column, untyped) for _, column in table.items()), strict=True):
            sheet.append(list(map(cell, row)))

    return write


def _as_saved(column: pd.Series, untyped: Collection[str]) -> list[Any]:
    """A kept column of a text file comes as text. If all of it is plain numbers, a lookup needs numbers."""
    values = column.tolist()
    texts = [value for value in values if isinstance(value, str)]
    if column.name in untyped and all(map(_PLAIN_NUMBER.fullmatch, texts)):
        return [float(value) if isinstance(value, str) else value for value in values]
    return values


def _parquet_writer(path: Path, files: ExitStack) -> Write:
    arrow = require("pyarrow", "parquet")
    from pyarrow.parquet import ParquetWriter

    writer = None

    def write(table: pd.DataFrame) -> None:
        nonlocal writer
        # A column's type must not depend on the piece, which may hold only gaps.
        mixed = [name for name in table if table[name].dtype == object and _is_text(table[name])]
        piece = arrow.Table.from_pandas(table.astype(dict.fromkeys(mixed, "string")), preserve_index=False)
        writer = writer or files.enter_context(ParquetWriter(path, piece.schema))
        writer.write_table(piece)

    return write


def _is_text(column: pd.Series) -> bool:
    return infer_dtype(column).startswith(("mixed", "string")) or bool(column.isna().all())
