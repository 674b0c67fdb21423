"""A design matrix on the CPU. It is written out for BLAS a tile of rows at a time, on all the threads."""

import math
from collections.abc import Callable
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from feat.backends.cpu.lines import written
from feat.backends.jit import entry
from feat.backends.lines import Program
from feat.backends.sums import Terms
from feat.backends.threads import Threads

TILE_ROWS, TILE_CELLS = 2048, 2**17  # a tile has so many rows, or a multiple where the lines are few
KEPT_CELLS = 2**20  # up to this many are one tile, which is written out only once
MOST_PARTS, PARTS_CELLS = 64, 2**22  # partial sums that wait to be added, and their cells in all


class Tile:
    """Its methods are those of `Matrix`."""

    def __init__(self, terms: Terms, program: Program, rows: slice) -> None:
        self.rows, self._dense = rows, written(program, terms.columns[:, rows])
        self._places = np.empty((len(terms.effects), rows.stop - rows.start), np.int32)
        for row, (column, start) in zip(self._places, terms.effects, strict=True):
            row[:] = terms.columns[column, rows]
            _place_levels(row, int(start), terms.width)

    def add_gram(self, weights: np.ndarray, gram: np.ndarray, last_use: bool) -> None:
        """Leaves out the products of the levels with the lines, which mirror others."""
        dense = len(self._dense)
        if len(self._places):
            _add_by_level(self._dense, weights, self._places, gram)
            _add_level_pairs(weights, self._places, gram)
        rooted = np.multiply(self._dense, np.sqrt(weights), out=self._dense if last_use else None)
        gram[:dense, :dense] += rooted @ rooted.T

    def add_products(self, vectors: np.ndarray, weights: np.ndarray, sums: np.ndarray) -> None:
        sums[:, : len(self._dense)] += (vectors * weights) @ self._dense.T
        if len(self._places):
            _add_by_level(np.ascontiguousarray(vectors), weights, self._places, sums)

    def combine(self, coef: np.ndarray) -> np.ndarray:
        total = coef[:, : len(self._dense)] @ self._dense
        if len(self._places):
            _add_levels(np.ascontiguousarray(coef), self._places, total)
        return total

    def ranges(self) -> np.ndarray:
        ends = np.array([self._dense.min(axis=1), self._dense.max(axis=1)])
        for line in np.flatnonzero(~np.isfinite(ends).all(axis=0)):
            valid = self._dense[line][np.isfinite(self._dense[line])]
            ends[:, line] = valid.min(initial=np.inf), valid.max(initial=-np.inf)
        return ends

    def add_spreads(
        self, inverse: np.ndarray, curvature: np.ndarray, squares: np.ndarray, most: float, sums: np.ndarray
    ) -> None:
        pull = self.combine(inverse[: len(self._dense)])
        leverage = np.einsum("fr,fr->r", pull, self._dense) * curvature
        np.square(pull, out=pull)
        sums[:2] += np.array([squares / (1 - np.clip(leverage, 0, most)) ** 2, curvature]) @ pull.T
        sums[2] += np.square(pull, out=pull) @ curvature**2


class CpuMatrix:
    def __init__(self, terms: Terms, threads: Threads) -> None:
        self._terms, self._threads = terms, threads
        self._program = Program.of(terms.lines)
        self._breadth = len(terms.lines) + len(terms.effects) + 2  # with the weights and a vector

    @cached_property
    def _kept(self) -> Tile | None:
        rows = self._terms.rows
        return (
            Tile(self._terms, self._program, slice(0, rows)) if rows * self._breadth <= KEPT_CELLS else None
        )

    def gram(self, weights: np.ndarray) -> np.ndarray:
        side, dense = self._terms.width, len(self._terms.lines)
        gram = self._sum(
            (side + 1, side + 1), lambda tile, sums: tile.add_gram(weights[tile.rows], sums, not self._kept)
        )
        gram[dense:, :dense] = gram[:dense, dense:].T
        return gram[:side, :side]

    def products(self, vectors: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return self._sum(
            (len(vectors), self._terms.width + 1),
            lambda tile, sums: tile.add_products(vectors[:, tile.rows], weights[tile.rows], sums),
        )[:, :-1]

    def combine(self, coef: np.ndarray) -> np.ndarray:
        if self._kept:
            return self._kept.combine(coef)
        total = np.empty((len(coef), self._terms.rows))
        self._sum((), lambda tile, _: np.copyto(total[:, tile.rows], tile.combine(coef)))
        return total

    def ranges(self) -> np.ndarray:
        found: list[np.ndarray] = []
        self._sum((), lambda tile, _: found.append(tile.ranges()))
        return np.array([np.min(found, axis=0)[0], np.max(found, axis=0)[1]])

    def spreads(
        self, inverse: np.ndarray, curvature: np.ndarray, squares: np.ndarray, most_leverage: float
    ) -> np.ndarray:
        return self._sum(
            (3, len(self._terms.lines)),
            lambda tile, sums: tile.add_spreads(
                inverse, curvature[tile.rows], squares[tile.rows], most_leverage, sums
            ),
        )

    def _sum(self, shape: tuple[int, ...], add: Callable[[Tile, np.ndarray], None]) -> np.ndarray:
        """`add` for every tile."""
        if self._kept:
            add(self._kept, sums := np.zeros(shape))
            return sums
        errors, step = np.geterr(), TILE_ROWS * max(TILE_CELLS // (TILE_ROWS * self._breadth), 1)

        def part(rows: slice) -> np.ndarray:
            sums = np.zeros(shape)
            with np.errstate(**errors):  # each thread has its own
                for first in range(rows.start, rows.stop, step):
                    add(Tile(self._terms, self._program, slice(first, min(first + step, rows.stop))), sums)
            return sums

        parts = self._threads.map(part, parts_of(self._terms.rows, step, math.prod(shape)))
        return sum(parts[1:], parts[0])


def parts_of(rows: int, unit: int, cells: int) -> list[slice]:
    """Runs of whole units of rows, for sums of so many cells. Threads have no say, so results repeat."""
    units = -(-rows // unit)
    count = max(min(units, MOST_PARTS, PARTS_CELLS // max(cells, 1)), 1)
    return [
        slice(*ends)
        for ends in pairwise(min(units * part // count * unit, rows) for part in range(count + 1))
    ]


@entry
def _place_levels(levels: Any, start: int, spare: int) -> None:
    """Turns levels into their columns. There is a spare one, for no level."""
    for row in range(len(levels)):
        levels[row] = spare if levels[row] < 0 else start + levels[row]


@entry
def _add_by_level(vectors: Any, weights: Any, places: Any, sums: Any) -> None:
    for index in range(len(vectors)):
        for effect in range(len(places)):
            for row in range(len(weights)):
                sums[index, np.uint32(places[effect, row])] += vectors[index, row] * weights[row]


@entry
def _add_level_pairs(weights: Any, places: Any, gram: Any) -> None:
    for one in range(len(places)):
        for other in range(len(places)):
            for row in range(len(weights)):
                gram[np.uint32(places[one, row]), np.uint32(places[other, row])] += weights[row]


@entry
def _add_levels(coef: Any, places: Any, total: Any) -> None:
    for index in range(len(coef)):
        for effect in range(len(places)):
            for row in range(places.shape[1]):
                if places[effect, row] < coef.shape[1]:
                    total[index, row] += coef[index, np.uint32(places[effect, row])]
