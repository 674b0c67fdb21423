"""A model's terms as a design matrix, and the sums over the rows that the linear fit needs of them."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import accumulate, chain
from typing import NamedTuple, TypeVar

import numpy as np

from feat.backends.rows import DeviceRows
from feat.backends.values import ONE, Stored, Values
from feat.scoring.terms import Term

MOST_KEPT = 1500  # columns
T = TypeVar("T")


class Block(NamedTuple):
    """Neighbouring columns of a design: some lines; or for each of so many levels, `factor` on its rows and 0
    on the others. A `basis` combines the levels' columns."""

    values: Values
    levels: int = 0
    factor: Values = ONE
    basis: np.ndarray | None = None

    @classmethod
    def of(cls, term: Term) -> "Block":
        return cls(term.values, term.levels, ONE if term.factor is None else term.factor, term.basis)

    @property
    def width(self) -> int:
        return (self.levels or self.values.lines) if self.basis is None else self.basis.shape[1]

    def combined(self, by_level: np.ndarray) -> np.ndarray:
        """From a row for each level to one for each column."""
        return by_level if self.basis is None else self.basis.T @ by_level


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

    def with_tables(tables: list[int], lines: list[int]) -> np.ndarray:
        return by_level(rows, [blocks[i] for i in tables], [blocks[i].values * weights for i in lines])

    found, weights = np.zeros((starts[first], starts[-1])), np.square(roots)
    sparse = [index for index, block in enumerate(blocks) if block.levels]
    if leading := [index for index in dense if index < first]:
        own = columns(leading)
        found[np.ix_(own, columns(dense))] = rows.products([blocks[i].values for i in dense], roots, len(own))
        found[np.ix_(own, columns(sparse))] = with_tables(sparse, leading).T
    if leading := [index for index in sparse if index < first]:
        if dense:
            found[np.ix_(columns(leading), columns(dense))] = with_tables(leading, dense)
        pairs = [(a, b) for a in leading for b in sparse if b >= a]
        for (a, b), table in _cross_tables(rows, weights, blocks, pairs):
            found[starts[a] : starts[a + 1], starts[b] : starts[b + 1]] = table
            if b < first:
                found[starts[b] : starts[b + 1], starts[a] : starts[a + 1]] = table.T
    return found


def by_level(rows: DeviceRows, tables: Sequence[Block], lines: Sequence[Values]) -> np.ndarray:
    """(the tables' columns, lines): their products, unweighted."""
    found: dict[int, np.ndarray] = {}
    for members in _grouped(range(len(tables)), lambda index: id(tables[index].factor)):
        own, factor = [tables[index] for index in members], tables[members[0]].factor
        sizes, times = (
            [each.levels for each in own],
            lines if factor is ONE else [factor * each for each in lines],
        )
        sums = np.split(rows.histograms([each.values for each in own], sizes, times), np.cumsum(sizes)[:-1])
        found |= {index: tables[index].combined(each) for index, each in zip(members, sums, strict=True)}
    return np.vstack([found[index] for index in range(len(tables))])


def _cross_tables(
    rows: DeviceRows, weights: Values, blocks: Sequence[Block], pairs: Sequence[tuple[int, int]]
) -> Iterator[tuple[tuple[int, int], np.ndarray]]:
    """The products of each pair of tables, from the weight in each pair of their levels."""
    for members in _grouped(pairs, lambda pair: tuple(id(blocks[index].factor) for index in pair)):
        used = {index: place for place, index in enumerate(sorted({*chain(*members)}))}
        sizes = [blocks[index].levels for index in used]
        left, right = (blocks[index].factor for index in members[0])
        keys, places = [blocks[index].values for index in used], [(used[a], used[b]) for a, b in members]
        tables = rows.cross_tables(
            keys, sizes, places, weights if left is right is ONE else weights * left * right
        )
        for (a, b), table in zip(members, tables, strict=True):
            yield (a, b), blocks[a].combined(blocks[b].combined(table[..., 0].T).T)


def _grouped(items: Iterable[T], key: Callable[[T], object]) -> Iterable[list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups.values()


class Design:
    """Its columns are the intercept, each standardised formula, and then those of each table."""

    def __init__(self, terms: Sequence[Term]) -> None:
        """`terms` are in the order of their `rank`."""
        self.terms = terms
        self.blocks = [Block(ONE), *map(Block.of, terms)]
        self.widths = np.array([term.width for term in terms], np.intp)
        self.starts = 1 + np.cumsum(self.widths) - self.widths  # each term's first column
        self.count = 1 + int(self.widths.sum())
        self.dense_count = 1 + sum(not term.levels for term in terms)
        self.wide = [term for term in terms if term.is_wide]

    @classmethod
    def of(cls, terms: Iterable[Term]) -> "Design":
        return cls(sorted(terms, key=lambda term: term.rank))

    @property
    def narrow(self) -> "Design":
        """Its first columns: all but those of the wide tables."""
        return Design(self.terms[: -len(self.wide)]) if self.wide else self

    @property
    def lines(self) -> list[Values]:
        return [block.values for block in self.blocks[: self.dense_count]]

    def columns(self, terms: Iterable[Term]) -> np.ndarray:
        """Those of the intercept and of some of its terms."""
        starts = dict(zip(self.terms, self.starts.tolist(), strict=True))
        return np.array([0, *(starts[term] + k for term in terms for k in range(term.width))])

    def tables(self, coef: np.ndarray, skips_zeros: bool = False) -> Iterator[tuple[Term, np.ndarray]]:
        """Each table's term, with (combinations, levels): its number for each level."""
        first = self.dense_count - 1
        for term, start in zip(self.terms[first:], self.starts[first:].tolist(), strict=True):
            if (own := coef[:, start : start + term.width]).any() or not skips_zeros:
                yield term, own if term.basis is None else own @ term.basis.T

    def combine(self, rows: DeviceRows, coef: np.ndarray) -> Stored:
        """(combinations, rows), from a coefficient for each column."""
        used = [0, *(1 + np.flatnonzero(coef[:, 1 : self.dense_count].any(axis=0))).tolist()]
        dense = rows.combine(coef[:, used], [self.blocks[index].values for index in used])
        total: Values = dense
        for term, table in self.tables(coef, skips_zeros=True):
            total = total + term.looked_up(table)
        return dense if total is dense else rows.store(total)

    def gram(self, rows: DeviceRows, roots: Values) -> np.ndarray:
        return products(rows, roots, self.blocks, len(self.blocks))

    def wide_diagonal(self, rows: DeviceRows, weights: Values) -> np.ndarray:
        """(the lines of `weights`, the wide tables' columns): each column's weighted sum of squares."""
        blocks = [Block.of(term) for term in self.wide]
        squared = [
            each if each.factor is ONE else each._replace(factor=np.square(each.factor)) for each in blocks
        ]
        return by_level(rows, squared, [weights]).T if blocks else np.empty((weights.lines, 0))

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
