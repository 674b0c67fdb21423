"""CSV, TSV and their kin, plain or gzipped."""

import csv
import gzip
import io
import re
import zlib
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path

import pandas as pd

from feat.data.files.header import SAMPLE_ROWS, find_header, is_footnote
from feat.data.files.options import ReadOptions
from feat.errors import InputError

SEPARATORS = ("\t", ";", ",", "|")  # the earlier wins a tie, as in "1,5;2,5"
_DECLARED = re.compile(r'"?sep=(.)"?\s*', re.IGNORECASE)  # Excel's first line

Lines = Iterator[tuple[int, str]]  # with their numbers


class Delimited:
    """pandas parses the cells. It would pad a short row and lose line numbers, so it gets counted rows."""

    unit = "line"

    def __init__(self, path: Path, options: ReadOptions) -> None:
        self.path, self.options, self.share_read = path, options, 0.0
        self._declared: str | None = None
        self.footnotes: list[int] = []
        with self._lines() as lines:
            head = [text for _, text in islice(lines, SAMPLE_ROWS)]
        if any("\0" in line for line in head[:1]):
            raise InputError(self._not_text())
        given = options.separator or self._declared
        self.separator: str = given or max(SEPARATORS, key=lambda separator: _regularity(head, separator))
        with self._lines() as lines:
            sample = [(line, self._split(line, text, lines)[0]) for line, text in islice(lines, SAMPLE_ROWS)]
        self.header = find_header([row for row in sample if _is_filled(row[1])], path.name, self.unit)
        self.sample = [row for row in sample if row[0] > self.header.line]

    def pieces(
        self, names: Sequence[str], rows: int, as_text: Collection[str], decimal: str, keep_empty: bool
    ) -> Iterator[pd.DataFrame]:
        positions = [self.header.positions[name] for name in names]
        with self._lines() as lines:
            body = self._body(lines, keep_empty)
            while piece := list(islice(body, rows)):
                numbers, texts = zip(*piece, strict=True)
                cells = pd.read_csv(
                    io.BytesIO("".join(texts).encode()),
                    sep=self.separator,
                    header=None,
                    usecols=positions,
                    dtype={self.header.positions[name]: object for name in as_text},
                    decimal=decimal,
                    skipinitialspace=True,
                    skip_blank_lines=False,
                    keep_default_na=False,
                    na_values=[""],
                    low_memory=False,
                )
                self.share_read = self._file.tell() / self.path.stat().st_size
                yield cells[positions].set_axis(list(names), axis=1).set_axis(pd.Index(numbers))

    def _body(self, lines: Lines, keep_empty: bool) -> Lines:
        """Each row under the header, checked to be as wide as it. A blank line is a row only between the
        cells of a lone column, where it is how a spreadsheet writes a gap."""
        width, separator = max(self.header.positions.values()) + 1, self.separator
        empty_row, padding = '""' + separator * (width - 1) + "\n", f'{separator}" \t\n'
        ending: list[tuple[int, str, int]] = []  # remarks and empty rows, which count if a row follows
        for line, text in lines:
            count = text.count(separator) + 1
            cells: list[str] = []
            if '"' in text or count != width or text.endswith(empty_row[2:]):
                cells, text = self._split(line, text, lines)
                count = width if len(cells) > width and not _is_filled(cells[width:]) else len(cells)
            if line <= self.header.line:
                continue
            is_lone_gap = keep_empty and width == 1 and '"' in text  # as pandas writes one
            if (
                not is_lone_gap
                and not text.strip(padding)
                and not _is_filled(self._split(line, text, iter(()))[0])
            ):
                if keep_empty and (count > 1 or width == 1):
                    ending.append((line, empty_row, width))
            elif cells and is_footnote(cells, width):
                ending.append((line, text, count))
            elif ending or count != width:
                for row in (*ending, (line, text, count)):
                    yield self._checked(*row, width)
                ending.clear()
            else:
                yield line, text
        self.footnotes = [line for line, *_ in ending]

    def _checked(self, line: int, text: str, count: int, width: int) -> tuple[int, str]:
        if count != width:
            raise InputError(
                f"Line {line} of {self.path.name} has {count} cell{'s' * (count > 1)}, but the "
                f"header has {width}. Mend the line, list it in read.skip_rows, or check read.separator."
            )
        return line, text

    def _split(self, line: int, text: str, later: Lines) -> tuple[list[str], str]:
        """The cells and the text of the row that starts so. A quoted cell can run on into later lines."""
        texts = [text]

        def row() -> Iterator[str]:
            yield text
            for _, more in later:
                texts.append(more)
                yield more
            raise csv.Error("the file ends inside a quoted cell")

        try:
            return next(csv.reader(row(), delimiter=self.separator, skipinitialspace=True)), "".join(texts)
        except csv.Error as error:
            raise InputError(
                f"Line {line} of {self.path.name} cannot be read: {error}. Is a quote left open?"
            ) from None

    @contextmanager
    def _lines(self) -> Iterator[Lines]:
        try:
            with self.path.open("rb") as self._file:
                packed = self.path.suffix.lower() == ".gz"
                data = gzip.GzipFile(fileobj=self._file) if packed else self._file
                stream = io.TextIOWrapper(data, encoding=self.options.encoding)
                first = stream.readline()
                self._declared = (match := _DECLARED.fullmatch(first)) and match[1]
                lines = chain([] if match else [(1, first)], enumerate(stream, 2))
                yield (
                    (each for each in lines if not self.options.skips(each[0]))
                    if self.options.skip_rows
                    else lines
                )
        except UnicodeError:
            raise InputError(self._not_text()) from None
        except (OSError, EOFError, zlib.error) as error:
            raise InputError(f"{self.path.name} cannot be read: {error}.") from None

    def _not_text(self) -> str:
        return (
            f"{self.path.name} is not {self.options.encoding.removesuffix('-sig')} text. "
            "Set read.encoding to its encoding, such as cp1252 or utf-16, or save it as UTF-8."
        )


def _is_filled(cells: list[str]) -> bool:
    return any(map(str.strip, cells))


def _regularity(lines: list[str], separator: str) -> tuple[bool, int]:
    """Whether a separator splits most lines, and how many it splits alike."""
    try:
        widths = Counter(map(len, filter(_is_filled, csv.reader(lines, delimiter=separator))))
    except csv.Error:
        return False, 0
    width, count = max(widths.items(), key=lambda item: item[::-1], default=(0, 0))
    # Where nothing splits, the comma stays, so that a decimal comma in a lone column is noticed.
    return (True, count) if width > 1 else (False, separator == ",")
