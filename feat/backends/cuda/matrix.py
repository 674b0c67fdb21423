"""A design matrix on a GPU."""

import numpy as np

from feat.backends.cuda.card import Address
from feat.backends.cuda.segments import Segment, Segments
from feat.backends.cuda.sources import COMBINED, CROSS_BLOCK, LINE
from feat.backends.lines import Line, Program
from feat.backends.sums import Terms
from feat.program.expression import column


class CudaMatrix:
    def __init__(self, terms: Terms, segments: Segments) -> None:
        self._terms, self._segments = terms, segments
        self._lines, self._effects = len(terms.lines), len(terms.effects)
        self._program = Program.of([*terms.lines, *(Line.of(column(each.column)) for each in terms.effects)])

    def gram(self, weights: np.ndarray) -> np.ndarray:
        lines, width = self._lines, self._terms.width
        gram = np.zeros((width, width))
        with self._segments(self._terms.rows) as segments:
            for segment in segments:
                terms, weight = self._table(segment), segment.vectors("weights", weights[None])
                gram[:lines, :lines] += _cross(segment, terms, lines, terms, lines, weight, symmetric=True)
                gram[lines:] += self._level_sums(segment, terms, terms, lines, self._effects, width, weight)
        return np.tril(gram) + np.tril(gram, -1).T

    def products(self, vectors: np.ndarray, weights: np.ndarray) -> np.ndarray:
        lines, count = self._lines, len(vectors)
        sums = np.zeros((self._terms.width, count))
        with self._segments(self._terms.rows if count else 0) as segments:
            for segment in segments:
                terms, weight = self._table(segment), segment.vectors("weights", weights[None])
                others = segment.vectors("vectors", vectors)
                sums[:lines] += _cross(segment, terms, lines, others, count, weight)
                sums[lines:] += self._level_sums(segment, terms, others, count, 0, count, weight)
        return sums.T

    def combine(self, coef: np.ndarray) -> np.ndarray:
        total = np.empty((len(coef), self._terms.rows))
        with self._segments(self._terms.rows if len(coef) else 0) as segments:
            for segment in segments:
                segment.card.download(
                    self._combine(segment, self._table(segment), coef), total[:, segment.rows]
                )
        return total

    def ranges(self) -> np.ndarray:
        found = []
        with self._segments(self._terms.rows) as segments:
            for segment in segments:
                terms, parts = self._table(segment), segment.parts((2, self._lines))
                rows = segment.count, parts.chunk_rows, np.float64(np.inf)
                segment.card.launch_warps(
                    "extremes", parts.chunks * self._lines, terms, self._lines, *rows, parts.address
                )
                segment.card.download(parts.address, ends := np.empty((parts.chunks, *parts.shape)))
                found.append(ends)
        ends = np.concatenate(found)
        return np.array([ends[:, 0].min(axis=0), ends[:, 1].max(axis=0)])

    def spreads(
        self, inverse: np.ndarray, curvature: np.ndarray, squares: np.ndarray, most_leverage: float
    ) -> np.ndarray:
        lines, sums = self._lines, np.zeros((3, self._lines))
        with self._segments(self._terms.rows) as segments:
            for segment in segments:
                terms, count = self._table(segment), segment.count
                pulls = self._combine(segment, terms, inverse[:lines], spare=lines)
                errors = segment.put("vectors", (squares, curvature))
                arguments = terms, lines, errors + 8 * count, np.float64(most_leverage), count, pulls, errors
                segment.card.launch_threads("leverage", count, *arguments)
                left, right = (
                    segment.table_at("errors", errors, 2),
                    segment.table_at("pulls", pulls, 2 * lines),
                )
                ones = segment.table("weights", Address(0), [1])
                sums += _cross(segment, left, 2, right, 2 * lines, ones).reshape(4, lines)[[0, 2, 3]]
        return sums

    def _table(self, segment: Segment) -> Address:
        shifts = [0] * self._lines + [each.start for each in self._terms.effects]
        return segment.table("terms", segment.written(self._program, self._terms.columns), shifts)

    def _combine(self, segment: Segment, terms: Address, coef: np.ndarray, spare: int = 0) -> Address:
        """The combinations, with room for `spare` more lines after them."""
        out = segment.shelf.scratch("combined", 8 * (len(coef) + spare) * segment.count)
        given = segment.shelf.put("coef", np.asarray(coef, float)), *coef.shape
        threads = -(-len(coef) // COMBINED) * segment.count
        segment.card.launch_threads(
            "combine", threads, terms, self._lines, self._effects, *given, segment.count, out
        )
        return out

    def _level_sums(
        self,
        segment: Segment,
        terms: Address,
        others: Address,
        lines: int,
        paired: int,
        width: int,
        weight: Address,
    ) -> np.ndarray:
        """(levels, width), with `others` as so many lines and then so many effects."""
        shape = self._terms.width - self._lines, width
        if not self._effects:
            return np.zeros(shape)
        parts = segment.parts(shape)
        segment.card.launch_threads(
            "level_sums",
            parts.chunks * self._effects * (lines + paired),
            *(terms + self._lines * LINE.itemsize, self._effects, self._lines, shape[0]),
            *(others, lines + paired, paired, width),
            *(weight, segment.count, parts.chunk_rows, parts.address),
        )
        return segment.total(parts)


def _cross(
    segment: Segment,
    left: Address,
    lefts: int,
    right: Address,
    rights: int,
    weight: Address,
    symmetric: bool = False,
) -> np.ndarray:
    parts = segment.parts((lefts, rights))
    warps = parts.chunks * -(-lefts // CROSS_BLOCK) * -(-rights // CROSS_BLOCK)
    rows = weight, segment.count, parts.chunk_rows
    segment.card.launch_warps("cross", warps, left, lefts, right, rights, *rows, symmetric, parts.address)
    return segment.total(parts)
