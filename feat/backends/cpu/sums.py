"""Sums over the rows on the CPU: design matrices, and the scan's histograms."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from feat.backends.cpu.lines import place_of, read_column, written
from feat.backends.cpu.matrix import CpuMatrix, parts_of
from feat.backends.jit import entry, instruction
from feat.backends.lines import Line, Program
from feat.backends.sums import MOMENTS, Binned, Matrix, Terms
from feat.backends.threads import Threads

TILE_ROWS = 1024  # a parent's products on these stay in the first cache, for every column to read
PART_ROWS = 2**16  # a thread takes one parent on at least this many rows at a time


class CpuSums:
    def __init__(self, threads: Threads | None = None) -> None:
        self._threads = threads or Threads(1)

    def matrix(self, terms: Terms) -> Matrix:
        return CpuMatrix(terms, self._threads)

    def histograms(
        self, binned: Binned, parents: Sequence[Line], residual: np.ndarray, weights: np.ndarray
    ) -> np.ndarray:
        shape = len(parents), int(binned.starts[-1]), MOMENTS
        parts = parts_of(len(weights), PART_ROWS, math.prod(shape))
        sums = np.zeros((len(parts), *shape))

        def add(task: tuple[int, int]) -> None:
            part, program = parts[task[0]], Program.of([parents[task[1]]])
            live, products = np.empty(TILE_ROWS, np.uint32), np.empty((3, TILE_ROWS))
            for first in range(part.start, part.stop, PART_ROWS):
                rows = slice(first, min(first + PART_ROWS, part.stop))
                columns = binned.columns[:, rows]
                vectors = (np.ascontiguousarray(each[rows], float) for each in (residual, weights))
                given = binned.centres, binned.bins, binned.starts, first, written(program, columns)[0]
                _add_rows(place_of(columns), *given, *vectors, live, products, sums[task])

        self._threads.map(add, np.ndindex(sums.shape[:2]))
        return sum(sums[1:], sums[0])

    def close(self) -> None:
        """NumPy frees its own arrays."""


@entry
def _add_rows(
    place: Any,
    centres: Any,
    bins: Any,
    starts: Any,
    offset: int,
    parent: Any,
    residual: Any,
    weights: Any,
    live: Any,
    products: Any,
    histogram: Any,
) -> None:
    """The columns at `place`, `parent`, `residual` and `weights` begin at row `offset` of the bins."""
    pp, pr, x = products[0], products[1], products[2]
    for first in range(0, len(parent), TILE_ROWS):
        count, rows = 0, min(TILE_ROWS, len(parent) - first)
        for row in range(first, first + rows):
            p = parent[row]
            live[count], pp[count], pr[count] = (
                row - first,
                weights[row] * p * p,
                weights[row] * p * residual[row],
            )
            count += p != 0
        for index in range(len(centres)):
            read_column(place, index, first, rows, -centres[index], x)
            places, sums = bins[index][offset + first :], histogram[starts[index] :]
            for i in range(count):
                _add_moments(sums, places[live[i]], pp[i], pr[i], x[live[i]])


@instruction
def _add_moments(context: Any, sums: Any, place: Any, pp: Any, pr: Any, x: Any) -> Any:
    """Adds one row's moments to `sums[place]`, as one vector."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        array = context.make_array(signature.args[0])(context, builder, values[0])
        place, (pp, pr, x) = context.cast(builder, values[1], signature.args[1], types.intp), values[2:]
        kind, ppx = ir.VectorType(ir.DoubleType(), MOMENTS), builder.fmul(pp, x)
        moments = kind(ir.Undefined)
        for lane, value in enumerate((x.type(1), pp, ppx, builder.fmul(ppx, x), pr, builder.fmul(pr, x))):
            moments = builder.insert_element(moments, value, ir.IntType(32)(lane))
        cell = builder.gep(array.data, [builder.mul(place, place.type(MOMENTS))])
        cell = builder.bitcast(cell, kind.as_pointer())
        builder.store(builder.fadd(builder.load(cell, align=8, typ=kind), moments), cell, align=8)
        return context.get_dummy_value()

    return types.none(sums, place, types.float64, types.float64, types.float64), generate
