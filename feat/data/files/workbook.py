"""Writing .xlsx. A user's text goes into a cell as text, even if it starts with =."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from openpyxl import Workbook
from openpyxl.cell import WriteOnlyCell
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE
from openpyxl.styles import Font

from feat.errors import InputError

MAX_ROWS, MAX_COLUMNS, MAX_TEXT = 1_048_576, 16_384, 32_767  # of a sheet, and of a cell
_BOLD = Font(bold=True)


@contextmanager
def workbook(path: Path) -> Iterator[Any]:
    """One whose rows are appended, and not held in memory."""
    book = Workbook(write_only=True)
    try:
        yield book
    finally:  # also after an error, as only saving removes openpyxl's temporary files
        if book.worksheets:
            book.save(path)


def check_size(rows: int, columns: int, advice: str) -> None:
    if rows > MAX_ROWS or columns > MAX_COLUMNS:
        raise InputError(f"A sheet holds at most {MAX_ROWS:,} rows and {MAX_COLUMNS:,} columns. {advice}")


def text_cell(sheet: Any, text: str, bold: bool = False) -> Any:
    if len(text) > MAX_TEXT:
        raise InputError(f"The text {text[:40]!r}... is longer than a cell's {MAX_TEXT:,} characters.")
    cell = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub(lambda match: f"_x{ord(match[0]):04X}_", text))
    cell.data_type = "s"
    if bold:
        cell.font = _BOLD
    return cell
