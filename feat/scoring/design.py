"""A model's terms as a design matrix, and the sums over the rows that the linear fit needs of them."""

from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from feat.backends.rows import DeviceRows
from feat.backends.values import ONE, Stored, Values
from feat.scoring.terms import Term

MOST_KEPT = 1500  # columns


class Block(NamedTuple):
    """Neighbouring columns of a design: some lines, or an indicator for each of so many levels."""

    values: Values
    levels: int = 0

    @property
    def width(self) -> int:
        return self.levels or self.values.lines


def products(rows: DeviceRows, roots: Values, blocks: Sequence[Block], first: int) -> np.ndarray:
    """The weighted products of the first blocks' columns with all the columns.

    Indicators are never written out: their products are histograms.
    """
    starts = list(accumulate((block.width for block in blocks), initial=0))
    dense = [index for index, block in enumerate(blocks) if not block.levels]
    if len(dense) == len(blocks):
        return rows.products([block.values for block in blocks], roots, starts[first])

    def columns(indices: Sequence[int]) -> np.ndarray:
        return np.concatenate([np.arange(starts[index], starts[index + 1]) for index in indices])

    def by_level(effects: list[int], lines: list[int]) -> np.ndarray:
        keys, sizes = zip(*(blocks[index] for index in effects), strict=True)
        return rows.histograms(keys, sizes, [blocks[index].values * weights for index in lines])

    found, weights = np.zeros((starts[first], starts[-1])), np.square(roots)
    sparse = [index for index, block in enumerate(blocks) if block.levels]
    if leading := [index for index in dense if index < first]:
        own = columns(leading)
        found[np.ix_(own, columns(dense))] = rows.products([blocks[i].values for i in dense], roots, len(own))
        found[np.ix_(own, columns(sparse))] = by_level(sparse, leading).T
    if leading := [index for index in sparse if index < first]:
        if dense:
            found[np.ix_(columns(leading), columns(dense))] = by_level(leading, dense)
        pairs = [(a, b) for a in leading for b in sparse if b >= a]
        tables = _cross_tables(rows, weights, [(blocks[a], blocks[b] if b > a else None) for a, b in pairs])
        for (a, b), table in zip(pairs, tables, strict=True):
            found[starts[a] : starts[a + 1], starts[b] : starts[b + 1]] = table
            if b < first:
                found[starts[b] : starts[b + 1], starts[a] : starts[a + 1]] = table.T
    return found


def _cross_tables(
    rows: DeviceRows, weights: Values, pairs: Sequence[tuple[Block, Block | None]]
) -> list[np.ndarray]:
    """The weight in each cell of two effects, or of one with itself. A row of no level is in no cell."""
    keys = [a.values if b is None else a.values * (b.levels + 1) + (b.values + 1) for a, b in pairs]
    sizes = [a.levels * (1 if b is None else b.levels + 1) for a, b in pairs]
    tables = np.split(rows.histograms(keys, sizes, weights)[:, 0], np.cumsum(sizes)[:-1])
    return [
        np.diag(table) if b is None else table.reshape(a.levels, -1)[:, 1:]
        for (a, b), table in zip(pairs, tables, strict=True)
    ]


class Design:
    """Its columns are the intercept, each standardised formula, and then each level of each effect."""

    def __init__(self, terms: Sequence[Term]) -> None:
        """`terms` has the effects last."""
        self.terms = terms
        self.blocks = [Block(ONE), *(Block(term.values, term.levels) for term in terms)]
        self.widths = np.array([term.width for term in terms], np.intp)
        self.starts = 1 + np.cumsum(self.widths) - self.widths  # each term's first column
        self.count = 1 + int(self.widths.sum())
        self.dense_count = 1 + sum(not term.levels for term in terms)

    @property
    def lines(self) -> list[Values]:
        return [block.values for block in self.blocks[: self.dense_count]]

    def combine(self, rows: DeviceRows, coef: np.ndarray) -> Stored:
        """(combinations, rows), from a coefficient for each column."""
        used = [0, *(1 + np.flatnonzero(coef[:, 1 : self.dense_count].any(axis=0))).tolist()]
        dense = rows.combine(coef[:, used], [self.blocks[index].values for index in used])
        total: Values = dense
        for term, start in zip(self.terms, self.starts, strict=True):
            if term.levels and (table := coef[:, start : start + term.levels]).any():
                total = total + term.values.lookup(table)
        return dense if total is dense else rows.store(total)

    def gram(self, rows: DeviceRows, roots: Values) -> np.ndarray:
        return products(rows, roots, self.blocks, len(self.blocks))

    def products(self, rows: DeviceRows, roots: Values, vectors: Values) -> np.ndarray:
        """(vectors, columns)."""
        return products(rows, roots, [Block(vectors), *self.blocks], 1)[:, vectors.lines :]

    def by_term(self, values: np.ndarray) -> np.ndarray:
        """Adds up, along the last axis, what the columns of each term hold."""
        if self.dense_count == self.count:
            return values[..., 1:]
        return np.add.reduceat(values, self.starts, axis=-1)


class KeptSums:
    """The products of terms with each other and with one target, under one set of weights. Each is summed
    over the rows once, so a model of terms that have met before is judged without a pass."""

    def __init__(self, rows: DeviceRows, roots: Values, target: Values) -> None:
        self._rows = rows
        self._roots = roots
        self._target = Block(target)
        self._clear()

    def _clear(self) -> None:
        self._places: dict[object, np.ndarray] = {}
        self._matrix, self._known, self._used = np.empty((0, 0)), np.empty((0, 0), bool), 0

    def of(self, design: Design) -> np.ndarray:
        """The Gram matrix of the design's columns and then the target's lines."""
        if self._used + design.count > max(MOST_KEPT, 2 * design.count):
            self._clear()
        blocks = [*design.blocks, self._target]
        names = [None, *(term.feature for term in design.terms), ()]
        places = [self._place(name, block.width) for name, block in zip(names, blocks, strict=True)]
        firsts = np.array([each[0] for each in places])
        unknown = ~self._known[firsts[:, None], firsts]
        if unknown.any():
            # Those with most unknown products go first, and then a block is needed only for later ones.
            order = np.argsort(-unknown.sum(axis=1), kind="stable")
            is_needed = np.triu(unknown[order[:, None], order]).any(axis=1)
            order, count = np.r_[order[is_needed], order[~is_needed]], int(is_needed.sum())
            found = products(self._rows, self._roots, [blocks[index] for index in order], count)
            every = np.concatenate([places[index] for index in order])
            self._keep(every[: len(found), None], every, found)
        every = np.concatenate(places)
        return self._matrix[every[:, None], every]

    def _keep(self, down: np.ndarray, across: np.ndarray, found: np.ndarray) -> None:
        self._matrix[down, across] = self._matrix[across, down] = found
        self._known[down, across] = self._known[across, down] = True

    def _place(self, name: object, width: int) -> np.ndarray:
        if (place := self._places.get(name)) is None:
            place = self._places[name] = np.arange(self._used, self._used + width)
            self._used += width
            if (room := len(self._matrix)) < self._used:
                size = max(2 * self._used, 256)
                matrix, known = np.empty((size, size)), np.zeros((size, size), bool)
                matrix[:room, :room], known[:room, :room] = self._matrix, self._known
                self._matrix, self._known = matrix, known
        return place
