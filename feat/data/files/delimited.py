"""CSV, TSV and their kin, plain or gzipped."""

import csv
import gzip
import io
import zlib
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import TextIO

import pandas as pd

from feat.data.files.header import SAMPLE_ROWS, find_header
from feat.data.files.options import ReadOptions
from feat.errors import InputError

SEPARATORS = ("\t", ";", ",", "|")  # the earlier wins a tie, as in "1,5;2,5"


class Delimited:
    """pandas parses the cells. The csv module goes first, since pandas pads short rows and loses lines."""

    unit = "line"

    def __init__(self, path: Path, options: ReadOptions) -> None:
        self.path, self.options, self.share_read = path, options, 0.0
        with self._open() as stream:
            head = [line for n, line in enumerate(islice(stream, SAMPLE_ROWS), 1) if not options.skips(n)]
        if any("\0" in line for line in head[:1]):
            raise InputError(self._not_text())
        self.separator: str | None = options.separator or max(SEPARATORS, key=lambda s: _regularity(head, s))
        with self._open() as stream:
            sample = [(line, cells) for line, cells, _ in islice(self._records(stream), SAMPLE_ROWS)]
        self.header = find_header([row for row in sample if _is_filled(row[1])], path.name, self.unit)
        self.sample = [row for row in sample if row[0] > self.header.line]

    def pieces(
        self, names: Sequence[str], rows: int, as_text: Collection[str], decimal: str
    ) -> Iterator[pd.DataFrame]:
        positions = [self.header.positions[name] for name in names]
        with self._open() as stream:
            body = self._body(stream)
            while piece := list(islice(body, rows)):
                lines, texts = zip(*piece, strict=True)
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
                yield cells[positions].set_axis(list(names), axis=1).set_axis(pd.Index(lines))

    def _body(self, stream: TextIO) -> Iterator[tuple[int, str]]:
        """The number and text of each row under the header, all checked to be as wide as it."""
        width = max(self.header.positions.values()) + 1
        for line, cells, text in self._records(stream):
            if line <= self.header.line:
                continue
            if not _is_filled(cells):
                if width == 1 and cells == [""]:  # how a file of one column writes a gap
                    yield line, text
                continue
            if len(cells) != width and (len(cells) < width or _is_filled(cells[width:])):
                raise InputError(
                    f"Line {line} of {self.path.name} has {len(cells)} cell{'s' * (len(cells) > 1)}, but the "
                    f"header has {width}. Mend the line, list it in read.skip_rows, or check read.separator."
                )
            yield line, text

    def _records(self, stream: TextIO) -> Iterator[tuple[int, list[str], str]]:
        """Each row's first line number, cells and text. A quoted cell can span lines."""
        texts: list[str] = []
        start = 0

        def lines() -> Iterator[str]:
            nonlocal start
            for number, text in enumerate(stream, 1):
                if not (self.options.skip_rows and self.options.skips(number)):
                    start = start if texts else number
                    texts.append(text)
                    yield text
            if texts:
                raise csv.Error("the file ends inside a quoted cell")

        try:
            for cells in csv.reader(lines(), delimiter=self.separator or ",", skipinitialspace=True):
                yield start, cells, "".join(texts)
                texts.clear()
        except csv.Error as error:
            raise InputError(
                f"Line {start} of {self.path.name} cannot be read: {error}. Is a quote left open?"
            ) from None

    @contextmanager
    def _open(self) -> Iterator[TextIO]:
        try:
            with self.path.open("rb") as self._file:
                packed = self.path.suffix.lower() == ".gz"
                data = gzip.GzipFile(fileobj=self._file) if packed else self._file
                yield io.TextIOWrapper(data, encoding=self.options.encoding)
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
