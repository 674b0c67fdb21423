"""Sums over the rows on the CPU: design matrices, and the scan's histograms."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from feat.backends.cpu.matrix import CpuMatrix, parts_of
from feat.backends.jit import entry, instruction
from feat.backends.sums import MOMENTS, Binned, Line, Matrix, Terms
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
            rows, (values, shift) = parts[task[0]], parents[task[1]]
            parent = np.zeros(rows.stop - rows.start) if values is None else values[rows]
            vectors = (np.ascontiguousarray(each, float) for each in (parent, residual[rows], weights[rows]))
            scratch = np.empty(TILE_ROWS, np.uint32), np.empty((2, TILE_ROWS))
            _add_rows(*binned, rows.start, float(shift), *vectors, *scratch, sums[task])

        self._threads.map(add, np.ndindex(sums.shape[:2]))
        return sum(sums[1:], sums[0])

    def close(self) -> None:
        """NumPy frees its own arrays."""


@entry
def _add_rows(
    columns: Any,
    centres: Any,
    bins: Any,
    starts: Any,
    offset: int,
    shift: float,
    parent: Any,
    residual: Any,
    weights: Any,
    live: Any,
    products: Any,
    histogram: Any,
) -> None:
    """`parent`, `residual` and `weights` begin at row `offset` of the columns."""
    pp, pr = products[0], products[1]
    for first in range(0, len(parent), TILE_ROWS):
        count = 0
        for row in range(first, min(first + TILE_ROWS, len(parent))):
            p = parent[row] + shift
            live[count], pp[count], pr[count] = row, weights[row] * p * p, weights[row] * p * residual[row]
            count += p != 0
        for index in range(len(columns)):
            x, places, centre = columns[index][offset:], bins[index][offset:], centres[index]
            sums = histogram[starts[index] :]
            for i in range(count):
                _add_moments(sums, places[live[i]], pp[i], pr[i], x[live[i]] - centre)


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
