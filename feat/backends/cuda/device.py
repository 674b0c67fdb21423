"""A GPU as a device. A pass writes its lines out a segment of rows at a time, and sums chunks of the segment
side by side. The shapes alone decide both, and parts are added in order, so results repeat."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from feat.backends.cuda.card import PLAIN, TRANSPOSED, Card
from feat.backends.cuda.evaluator import CudaEvaluator
from feat.backends.cuda.memory import Address, Block
from feat.backends.cuda.sources import COMPUTE_THREADS, THREAD_ROWS
from feat.backends.evaluator import Evaluator
from feat.backends.values import Program, Stored

SEGMENT_CELLS = 2**25  # 256 MB, however many lines there are
SUM_ROWS = 4096  # a segment is a multiple of this, so a line's sum does not depend on the other lines
PARTS_CELLS = 2**22  # in the partial sums of a segment's chunks, which then stay in the card's cache
PRODUCT_CHUNKS, HISTOGRAM_CHUNKS = 256, 2048  # enough to fill a card
LEAST_CHUNK_ROWS = 128


class Segment(NamedTuple):
    """Some rows of a program's lines, padded with zeros to whole chunks."""

    address: Address
    first: int
    rows: int
    chunks: int
    chunk_rows: int

    @property
    def pitch(self) -> int:
        return self.chunks * self.chunk_rows


class CudaDevice:
    def __init__(self, index: int) -> None:
        self.name = f"cuda:{index}"
        self._card = Card(index)

    def upload(self, array: np.ndarray) -> Stored:
        with self._card.current():
            stored = self._empty(len(array), array.shape[1], array.itemsize)
            for line, values in enumerate(array):
                self._card.send(Address(stored[line].address), values)
            self._card.wait()
        return stored

    def download(self, stored: Stored, rows: int) -> np.ndarray:
        with self._card.current():
            return self._card.fetched(
                Address(stored.address), (stored.lines, stored.pitch), f"f{stored.itemsize}"
            )[:, :rows]

    def store(self, program: Program, rows: int, pitch: int, itemsize: int) -> Stored:
        with self._card.current():
            out = self._empty(program.lines, pitch, itemsize)
            self._compute(
                program, self._card.sent(program.words), 0, rows, Address(out.address), pitch, itemsize
            )
        return out

    def reduce(self, program: Program, rows: int, greatest: bool) -> np.ndarray:
        lines = program.lines

        def launch(segment: Segment, parts: Address) -> None:
            shape = lines, segment.pitch, segment.rows, segment.chunk_rows
            self._card.launch_warps(
                "reduce", segment.chunks * lines, segment.address, *shape, greatest, parts
            )

        return self._total(self._segments(program, rows, rows, SUM_ROWS), (lines,), launch, greatest)

    def products(self, program: Program, rows: int, first: int) -> np.ndarray:
        lines = program.lines - 1

        def launch(segment: Segment, parts: Address) -> None:
            address, pitch = segment.address, segment.pitch
            threads = -(-lines // THREAD_ROWS) * pitch
            self._card.launch_threads("multiply", threads, address, address + 8 * lines * pitch, lines, pitch)
            tile, out = (address, pitch, segment.chunk_rows), (parts, lines, first * lines)
            self._card.gemm(TRANSPOSED, (lines, first, segment.chunk_rows), tile, tile, out, segment.chunks)

        chunks = min(PRODUCT_CHUNKS, PARTS_CELLS // (first * lines))
        return self._total(self._segments(program, rows, chunks), (first, lines), launch)

    def combine(self, program: Program, rows: int, coef: np.ndarray) -> Stored:
        count, lines = coef.shape
        with self._card.current():
            out, given = self._empty(count, rows, 8), self._card.sent(coef)
            for segment in self._segments(program, rows, 1):
                tile, part = (segment.address, segment.pitch, 0), (out.address + 8 * segment.first, rows, 0)
                self._card.gemm(PLAIN, (segment.rows, count, lines), tile, (given.address, lines, 0), part, 1)
        return out

    def histograms(self, program: Program, rows: int, keys: int, layout: np.ndarray, bins: int) -> np.ndarray:
        lines = program.lines - keys
        with self._card.current():
            given = self._card.sent(layout.astype(np.int64).ravel())

        def launch(segment: Segment, parts: Address) -> None:
            self._card.clear(parts, 8 * segment.chunks * bins * lines)
            shape = keys, lines, segment.pitch, segment.rows, segment.chunk_rows, len(layout), bins
            threads = segment.chunks * len(layout) * lines
            self._card.launch_threads("histogram", threads, segment.address, *shape, given.address, parts)

        chunks = min(HISTOGRAM_CHUNKS, PARTS_CELLS // (bins * lines))
        return self._total(self._segments(program, rows, chunks), (bins, lines), launch)

    def exp(self, stored: Stored, rows: int) -> Stored:
        count = stored.lines * stored.pitch
        with self._card.current():
            self._card.launch_threads("array_exp", count, Address(stored.address), np.int64(count))
        return stored

    def one_hot(self, codes: Stored, rows: int, depth: int) -> Stored:
        with self._card.current():
            out, count = self._empty(depth, rows, 1), depth * rows
            arguments = Address(codes.address), np.int64(rows), Address(out.address), np.int64(count)
            self._card.launch_threads("one_hot", count, *arguments)
        return out

    def arange(self, rows: int, period: int) -> Stored:
        with self._card.current():
            out = self._empty(1, rows, 4)
            self._card.launch_threads("range", rows, Address(out.address), np.int64(rows), np.int64(period))
        return out

    def evaluator(self, columns: np.ndarray) -> Evaluator:
        return CudaEvaluator(self._card, self.upload, columns)

    def close(self) -> None:
        self._card.close()

    def _empty(self, lines: int, pitch: int, itemsize: int) -> Stored:
        block = self._card.pool.lasting(lines * pitch * itemsize)
        return Stored(block, block.address, lines, pitch, itemsize)

    def _compute(
        self, program: Program, words: Block, first: int, rows: int, out: Address, pitch: int, itemsize: int
    ) -> None:
        block_rows = COMPUTE_THREADS * THREAD_ROWS
        blocks, stack_bytes = program.lines * -(-pitch // block_rows), 8 * block_rows * (program.depth - 1)
        arguments = words.address, program.lines, np.int64(first), rows, out, np.int64(pitch), itemsize
        self._card.launch("compute", blocks, COMPUTE_THREADS, stack_bytes, *arguments)

    def _segments(
        self, program: Program, rows: int, most_chunks: int, unit: int = LEAST_CHUNK_ROWS
    ) -> Iterator[Segment]:
        """A chunk is a multiple of `unit` rows."""
        words, tile = self._card.sent(program.words), None
        step = SUM_ROWS * max(SEGMENT_CELLS // (SUM_ROWS * program.lines), 1)
        for first in range(0, rows, step):
            count = min(step, rows - first)
            chunk_rows = unit * -(-min(step, rows) // (unit * max(most_chunks, 1)))
            chunks = -(-count // chunk_rows)
            tile = tile or self._card.pool.scratch(8 * program.lines * chunks * chunk_rows)
            self._compute(program, words, first, count, tile.address, chunks * chunk_rows, 8)
            yield Segment(tile.address, first, count, chunks, chunk_rows)

    def _total(
        self,
        segments: Iterator[Segment],
        shape: tuple[int, ...],
        launch: Callable[[Segment, Address], None],
        greatest: bool = False,
    ) -> np.ndarray:
        """`launch` leaves an array of this shape for each of a segment's chunks."""
        card, cells, parts = self._card, int(np.prod(shape)), None
        with card.current():
            total = card.pool.scratch(8 * cells)
            for segment in segments:
                parts = parts or card.pool.scratch(8 * cells * segment.chunks)  # the first has the most
                launch(segment, parts.address)
                arguments = parts.address, segment.chunks, cells, greatest, not segment.first, total.address
                card.launch_threads("add_parts", cells, *arguments)
            return card.fetched(total.address, shape)
