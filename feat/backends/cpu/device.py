"""The CPU as a device. Threads take runs of rows, and dense products go to BLAS a tile at a time."""

import math
import threading
from collections.abc import Callable
from itertools import pairwise

import numpy as np

from feat.backends.cpu.compute import BLOCK_ROWS, GREATEST, SUM, add_to_bins, compute
from feat.backends.cpu.evaluator import CpuEvaluator
from feat.backends.evaluator import Evaluator, aligned
from feat.backends.values import Program, Stored
from feat.threads import Threads

TILE_CELLS = 2**17  # a tile stays in a core's own caches
THREAD_WORK = 2**21  # words of a program times rows. Less is done before another thread would wake
MOST_PARTS, PARTS_CELLS = 64, 2**23  # partial sums that wait to be added, and their cells in all
DTYPES = {1: np.uint8, 4: np.float32, 8: np.float64}


class CpuDevice:
    name = "cpu"

    def __init__(self, threads: Threads) -> None:
        self._threads = threads
        self._scratch = threading.local()

    def upload(self, array: np.ndarray) -> Stored:
        return Stored(
            array, array.ctypes.data, len(array), array.strides[0] // array.itemsize, array.itemsize
        )

    def download(self, stored: Stored, rows: int) -> np.ndarray:
        return stored.memory[0][:, :rows]

    def store(self, program: Program, rows: int, pitch: int, itemsize: int) -> Stored:
        out = (
            aligned((program.lines, pitch))
            if itemsize == 4
            else np.empty((program.lines, pitch), DTYPES[itemsize])
        )
        out[:, rows:] = 0
        stored = self.upload(out)
        self._threads.map(
            lambda run: self._compute(program, run, stored.address + run.start * itemsize, pitch, itemsize),
            _runs(program, rows),
        )
        return stored

    def reduce(self, program: Program, rows: int, greatest: bool) -> np.ndarray:
        blocks = np.empty((program.lines, -(-rows // BLOCK_ROWS)))
        address, pitch, how = blocks.ctypes.data, blocks.shape[1], GREATEST if greatest else SUM
        self._threads.map(
            lambda run: self._compute(program, run, address + run.start // BLOCK_ROWS * 8, pitch, how),
            _runs(program, rows),
        )
        with np.errstate(all="ignore"):
            return blocks.max(axis=1) if greatest else blocks.sum(axis=1)

    def products(self, program: Program, rows: int, first: int) -> np.ndarray:
        def add(tile: np.ndarray, start: int, sums: np.ndarray) -> None:
            weighted = np.multiply(tile[:-1], tile[-1], out=tile[:-1])
            sums += weighted[:first] @ weighted.T

        return self._over_tiles(program, rows, (first, program.lines - 1), add)

    def combine(self, program: Program, rows: int, coef: np.ndarray) -> Stored:
        out = np.empty((len(coef), rows))

        def write(tile: np.ndarray, start: int, sums: np.ndarray) -> None:
            np.matmul(coef, tile, out=out[:, start : start + tile.shape[1]])

        self._over_tiles(program, rows, (), write)
        return self.upload(out)

    def histograms(self, program: Program, rows: int, keys: int, layout: np.ndarray, bins: int) -> np.ndarray:
        def add(tile: np.ndarray, start: int, sums: np.ndarray) -> None:
            add_to_bins(tile[:keys], layout, np.ascontiguousarray(tile[keys:].T), sums)

        return self._over_tiles(program, rows, (bins, program.lines - keys), add, len(layout))

    def exp(self, stored: Stored, rows: int) -> Stored:
        return self.store(Program.of([np.exp(stored)]), rows, stored.pitch, stored.itemsize)

    def one_hot(self, codes: Stored, rows: int, depth: int) -> Stored:
        return self.store(Program.of([codes == np.arange(depth)[:, None]]), rows, rows, 1)

    def arange(self, rows: int, period: int) -> Stored:
        return self.upload(np.resize(np.arange(period, dtype=np.float32), (1, rows)))

    def evaluator(self, columns: np.ndarray) -> Evaluator:
        return CpuEvaluator(columns, self._threads)

    def close(self) -> None:
        """NumPy frees its own arrays."""

    def _compute(self, program: Program, run: range, out: int, pitch: int, size: int) -> None:
        stack = getattr(self._scratch, "stack", ())
        if len(stack) <= program.depth:
            stack = self._scratch.stack = np.ones((program.depth + 1, BLOCK_ROWS + 8))
        compute(program.words, program.lines, run.start, run.stop, out, pitch, size, stack)

    def _over_tiles(
        self,
        program: Program,
        rows: int,
        shape: tuple[int, ...],
        add: Callable[[np.ndarray, int, np.ndarray], None],
        passes: int = 0,
    ) -> np.ndarray:
        """Calls `add` with each tile of (lines, rows), its first row, and the sums to add to. It goes
        over the tile's rows so many `passes`, beside its work on each line."""
        step = BLOCK_ROWS * max(TILE_CELLS // (BLOCK_ROWS * program.lines), 1)

        def part(run: range) -> np.ndarray:
            sums = np.zeros(shape)
            for start in run[::step]:
                stop = min(start + step, run.stop)
                tile = self._tile(program.lines, stop - start)
                self._compute(program, range(start, stop), tile.ctypes.data, stop - start, 8)
                with np.errstate(all="ignore"):
                    add(tile, start, sums)
            return sums

        parts = self._threads.map(part, _runs(program, rows, math.prod(shape), passes))
        with np.errstate(all="ignore"):
            return sum(parts[1:], parts[0])

    def _tile(self, lines: int, rows: int) -> np.ndarray:
        """Each thread keeps its memory, since fresh pages cost as much as filling them."""
        if len(getattr(self._scratch, "tile", ())) < lines * rows:
            self._scratch.tile = np.empty(max(lines * rows, TILE_CELLS))
        return self._scratch.tile[: lines * rows].reshape(lines, rows)


def _runs(program: Program, rows: int, cells: int = 1, passes: int = 0) -> list[range]:
    """Runs of whole blocks, for sums of so many cells. The threads have no say, so results repeat."""
    blocks, work = -(-rows // BLOCK_ROWS), rows * (min(len(program.words), 100 * program.lines) + 10 * passes)
    count = min(blocks, MOST_PARTS, PARTS_CELLS // max(cells, 1), work // THREAD_WORK)
    count = 1 << max(count.bit_length() - 1, 0)  # a power of two is shared out evenly
    ends = (min(blocks * part // count * BLOCK_ROWS, rows) for part in range(count + 1))
    return [range(*pair) for pair in pairwise(ends)]
