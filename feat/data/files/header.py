"""Column names: finding them in a file's first rows, and finding a name among them."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median_high

from feat.data.spelling import tidy
from feat.errors import InputError, did_you_mean

MAX_COLUMNS = 50_000
SAMPLE_ROWS = 1000  # the first rows, which decide the separator, the header and the spelling of numbers

_YEAR = re.compile(r"(19|20)\d\d")
_REMARK = re.compile(r"^([*#©†]|(sources?|notes?)\b)|^[^\W\d][^:]*: |([^\W\d]{2,}\S* ){3}", re.IGNORECASE)

Record = tuple[int, list[str]]  # a line number and the cells of a row that is not empty


@dataclass(frozen=True)
class Header:
    line: int
    positions: dict[str, int]  # of the named columns
    notes: tuple[str, ...] = ()


def find_header(sample: list[Record], file: str, unit: str) -> Header:
    """The first row under any title, if it names the columns. `unit` is the file's word for a line."""
    if not sample:
        raise InputError(f"{file} is empty, or read.skip_rows skips all of it.")
    notes = []
    if title := _title_rows(sample):
        sample = sample[title:]
        notes.append(f"The header of {file} is on {unit} {sample[0][0]}. The title above it was left out.")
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
    if first not in named:
        notes.append(f"The first column of {file} has no name and was left out.")
    return Header(line, {name: i for i, name in named.items()}, tuple(notes))


def _title_rows(sample: list[Record]) -> int:
    """How many sparse rows lie above an obvious header: one with a different word for every column."""
    filled = [[cell.strip() for cell in row if cell.strip()] for _, row in sample]
    width = median_high(len(row) for _, row in sample)
    used = len({i for _, row in sample for i, cell in enumerate(row[:width]) if cell.strip()})
    for position, names in enumerate(filled[:-1]):
        is_short = len(sample[position][1]) < width - 1  # a sentence with a comma in it
        names_all_but_first = len(names) == used - 1 and not sample[position][1][0].strip()
        if len(names) < used and (2 * len(names) <= used or is_short) and not names_all_but_first:
            continue
        are_words = all(any(map(str.isalpha, name)) or _YEAR.fullmatch(name) for name in names)
        is_obvious = (
            len(set(names)) == len(names) >= used - 1
            and are_words
            and not set(names) & set(filled[position + 1])
        )
        return position if is_obvious else 0
    return 0


def is_footnote(cells: Sequence[str], width: int) -> bool:
    """Whether a row reads as a remark under a table of this width, and not as one of its rows."""
    texts = [cell.strip() for cell in cells if cell.strip()]
    is_sparse = len(texts) == 1 or len(cells) < width
    return width > 1 and is_sparse and bool(cells[0].strip() and _REMARK.search(" ".join(texts)))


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
