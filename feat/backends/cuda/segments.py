"""Whole models' sums take the rows a segment at a time, and a segment's in chunks, side by side.

The shapes alone decide both, so free memory changes only what must go up again, never a result.
"""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from feat.backends.cuda.card import Address, Card
from feat.backends.cuda.shelf import Shelf
from feat.backends.cuda.sources import LINE
from feat.backends.lines import Program

SEGMENT_ROWS = 2**18
CHUNK_ROWS = 2048
PARTS_CELLS = 2**24  # in the partial sums of a segment's chunks; beyond that, the chunks are longer


class Parts(NamedTuple):
    """Zeros for the partial sum of each chunk, and then for their total."""

    address: Address
    chunks: int
    chunk_rows: int
    shape: tuple[int, ...]


class Segment:
    """A table is an array of the kernels' `Line` records."""

    def __init__(self, card: Card, shelf: Shelf, rows: slice) -> None:
        self.card, self.shelf, self.rows, self.count = card, shelf, rows, rows.stop - rows.start
        shelf.next_turn()

    def written(self, program: Program, columns: np.ndarray) -> Address:
        """The lines, one after another. The columns stay on the card."""
        out = self.shelf.scratch("lines", 8 * self.count * program.lines)
        self.card.launch_threads(
            "write_lines",
            self.count,
            *(self.shelf.put("steps", program.steps), len(program.steps)),
            *(self.shelf.copy_of(columns, self.rows), columns.itemsize, self.count),
            *(self.shelf.scratch("stack", 8 * self.count * program.slots), out),
        )
        return out

    def table(self, name: str, address: Address, shifts: Sequence[float]) -> Address:
        records = [(address and address + 8 * self.count * line, by) for line, by in enumerate(shifts)]
        return self.shelf.put(f"table of {name}", np.array(records, LINE))

    def table_at(self, name: str, address: Address, lines: int) -> Address:
        return self.table(name, address, [0] * lines)

    def put(self, name: str, vectors: Any) -> Address:
        """This segment of each vector, one after another, for one use."""
        address = self.shelf.scratch(name, 8 * self.count * len(vectors))
        for index, vector in enumerate(vectors):
            self.card.upload(address + 8 * self.count * index, np.asarray(vector[self.rows], float))
        return address

    def vectors(self, name: str, vectors: np.ndarray) -> Address:
        return self.table_at(name, self.put(name, vectors), len(vectors))

    def parts(self, shape: tuple[int, ...]) -> Parts:
        cells = math.prod(shape)
        chunk_rows = max(CHUNK_ROWS, -(-self.count // max(PARTS_CELLS // cells, 1)))
        chunks = -(-self.count // chunk_rows)
        address = self.shelf.scratch("parts", size := 8 * (chunks + 1) * cells)
        self.card.clear(address, size)
        return Parts(address, chunks, chunk_rows, shape)

    def total(self, parts: Parts) -> np.ndarray:
        total = np.empty(parts.shape)
        address = parts.address + parts.chunks * total.nbytes
        self.card.launch_threads("add_parts", total.size, parts.address, parts.chunks, total.size, address)
        self.card.download(address, total)
        return total


class Segments(NamedTuple):
    card: Card
    shelf: Shelf

    @contextmanager
    def __call__(self, rows: int) -> Iterator[Iterator[Segment]]:
        """Holds the card for one pass over the rows."""
        with self.card.current():
            starts = range(0, rows, SEGMENT_ROWS)
            yield (Segment(*self, slice(first, min(first + SEGMENT_ROWS, rows))) for first in starts)
