"""Column names: finding them in a file's first rows, and finding a name among them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median_high

from feat.data.spelling import tidy
from feat.errors import InputError, did_you_mean

MAX_COLUMNS = 50_000
SAMPLE_ROWS = 1000  # the first rows, which decide the separator, the header and the spelling of numbers

Record = tuple[int, list[str]]  # a line number and the cells of a row that is not empty


@dataclass(frozen=True)
class Header:
    line: int
    positions: dict[str, int]  # of the named columns
    notes: tuple[str, ...] = ()


def find_header(sample: list[Record], file: str, unit: str) -> Header:
    """The first row, if it names the columns below it. `unit` is the file's word for a line."""
    if not sample:
        raise InputError(f"{file} is empty, or read.skip_rows skips all of it.")
    line, cells = sample[0]
    if len(cells) > MAX_COLUMNS:
        raise InputError(f"{file} has {len(cells):,} columns, and the limit is {MAX_COLUMNS:,}.")
    # A stray long row is its own fault, not the header's.
    width = max(len(cells), median_high(len(row) for _, row in sample))
    in_use = {i for _, row in sample for i, cell in enumerate(row[:width]) if cell.strip()}
    named = {i: name for i, cell in enumerate(cells) if (name := tidy(cell))}
    first = min(in_use)
    unnamed = sorted(in_use - named.keys() - {first})
    repeated = [name for name, count in Counter(named.values()).items() if count > 1]
    if unnamed or repeated:
        fault = f"has no name for column {unnamed[0] + 1}" if unnamed else f"names {repeated[0]!r} twice"
        raise InputError(
            f"{unit.capitalize()} {line} of {file} is read as the header, but {fault}. "
            + _header_advice(sample, in_use - {first}, unit)
        )
    # pandas and R write their row numbers in a first column without a name.
    notes = () if first in named else (f"The first column of {file} has no name and was left out.",)
    return Header(line, {name: i for i, name in named.items()}, notes)


def _header_advice(sample: list[Record], in_use: set[int], unit: str) -> str:
    for line, row in sample[1:]:
        names = {row[i].strip() for i in in_use if i < len(row)} - {""}
        if len(names) == len(in_use):
            if any(character.isalpha() for character in "".join(names)):
                return (
                    f"If the column names are on {unit} {line}, set read.skip_rows to {line - 1}. "
                    "Otherwise give each column its own name."
                )
            break
    return "Give each column its own name, or check read.separator."


def find_column(name: str, columns: Sequence[str], file: str, taken: Sequence[str] = ()) -> str:
    """The column of this name, or else the only one that differs in letter case and is not `taken`."""
    if name in columns:
        return name
    key = tidy(name).casefold()
    alike = [column for column in columns if tidy(column).casefold() == key and column not in taken]
    if len(alike) == 1:
        return alike[0]
    if len(columns) == 1:
        hint = f" Its only column is {columns[0][:80]!r}: if that should be several, set read.separator."
    else:
        shown = ", ".join(map(repr, columns[:8])) + ("..." if len(columns) > 8 else ".")
        hint = did_you_mean(name, set(columns) - set(taken)) or f" Its columns are {shown}"
    raise InputError(f"Column {name!r} is not in {file}.{hint}")
