"""Tables out, whole or not at all. Text in a CSV file stays text in a spreadsheet."""

import gzip
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from feat.atomic import replacing
from feat.data.files.numbers import parse_number
from feat.data.files.sources import EXCEL_SUFFIXES, PARQUET_SUFFIXES, UNREAD_SUFFIXES
from feat.errors import InputError
from feat.extras import require

Write = Callable[[pd.DataFrame], None]
FORMULA_STARTS = ("=", "+", "-", "@")


def write_table(table: pd.DataFrame, path: Path) -> None:
    with table_writer(path) as write:
        write(table)


@contextmanager
def table_writer(path: Path | None) -> Iterator[Write]:
    """Yields a function that appends rows to a file, which appears at the end, or to standard output."""
    if path is None:
        yield _csv_writer(sys.stdout, ",")
        return
    name = path.name.lower()
    if name.endswith(EXCEL_SUFFIXES + UNREAD_SUFFIXES):
        raise InputError(f"{path.name}: tables are written as .csv, .tsv, .csv.gz or .parquet.")
    with replacing(path) as draft, ExitStack() as files:
        if name.endswith(PARQUET_SUFFIXES):
            yield _parquet_writer(draft, files)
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
    is_formula = value.lstrip().startswith(FORMULA_STARTS) and not np.isfinite(parse_number(value, None))
    return f"'{value}" if is_formula else value


def _parquet_writer(path: Path, files: ExitStack) -> Write:
    arrow = require("pyarrow", "parquet")
    from pyarrow.parquet import ParquetWriter

    writer = None

    def write(table: pd.DataFrame) -> None:
        nonlocal writer
        piece = arrow.Table.from_pandas(table, preserve_index=False)
        writer = writer or files.enter_context(ParquetWriter(path, piece.schema))
        writer.write_table(piece)

    return write
