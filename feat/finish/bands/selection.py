"""Chooses the bands that come nearest to the search's model.

Bands that are cut on the target itself follow its noise. The search's model is smooth and shrunk, so its
predictions stand in for most of the target. Each column in turn gets its best bands for what the others
leave (backfitting). A rising price for each band then gives ever shorter scorecards.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from feat.backends.values import ZERO, Values, cells
from feat.data.inputs import Kind
from feat.errors import InputError
from feat.finish.bands.bins import MOST_BINS, Bins, fine_bins, least_rows, row_counts, with_flags
from feat.finish.bands.layouts import base_bin, crossed_table, given_table, keys_of, own_table
from feat.finish.bands.merging import TINY, best_bands, best_cross, by_band, direction, interaction
from feat.model.scorecard import Layout
from feat.program.expression import Expr, model_size, plain_feature
from feat.scoring.candidate import Candidate, WorkingResponse
from feat.scoring.problem import Problem
from feat.scoring.table import SAMPLE
from feat.settings import Bands

OWN_SHARE = 0.1  # of the target; the rest is the search's model
# A band's price in deviance: for being there, as a share of the loss or of what the model explains if that is
# less, and in rows' worth of what the bands leave unexplained. An edge gains about that
# much by chance.
BAND, SHARE, CHANCE = 0.1, 3e-5, 1.5
CELL, CROSS_TABLE = 4.0, 20.0  # in bands' prices
LEAST_COLUMN = 0.5  # the deviance that a column must save beyond its bands
LEAST_CROSS = 4.0  # the deviance that a cross table must save beyond its cells, however cheap a band is
SURE = 5.0  # in log odds beyond the base rate: bands that are surer still would predict no better
MOST_CROSS_TABLES, PAIRS = 4, 10
FEWEST_GAPS = 10  # fewer make no band, and are filled as in any other model
FIRST_SWEEPS, SWEEPS = 8, 3
LEAST_PARSIMONY = 0.01
DEARER = 1.2  # each sweep's price over the last one's. Columns leave one at a time, so no length is skipped
SHORTER = 0.95  # the most that a scorecard has of the last one's rows


@dataclass(frozen=True, eq=False)
class Guide:
    """The search's model, on the rows that it was found on."""

    problem: Problem
    model: Candidate
    local: WorkingResponse
    target: Values  # for least squares under `local.weights`


@dataclass(frozen=True, eq=False)
class Banding:
    """A scorecard without its numbers. The given tables come first, and the cross tables last."""

    guide: Guide
    layouts: tuple[Layout, ...]
    given: tuple[Expr, ...]
    directions: dict[int, int]  # of the inputs whose numbers must not turn back
    score: float  # the lowest is the one to pick


@dataclass(eq=False)
class _Table:
    """A table during backfitting. `bands` has the band of each of its keys."""

    keys: Values
    weights: np.ndarray
    bands: np.ndarray
    fit: np.ndarray  # (outputs, keys)


def bandings(problem: Problem, model: Candidate, wanted: Bands) -> Iterator[Banding]:
    """From the scorecard to pick down to the least. Once out of time, only those two."""
    local = WorkingResponse.of(problem, model)
    linear, centre = local.linear, problem.likelihood.centre
    if problem.table.training.classes:
        linear = linear.clip(-SURE - np.maximum(centre, 0), SURE - np.minimum(centre, 0))
    guide = Guide(problem, model, local, problem.rows.store(linear + local.residual * OWN_SHARE))
    given = wanted.required
    fit = Backfit(guide, given, problem.task.is_searched or not given)
    fit.settle(FIRST_SWEEPS)
    while len(fit.crosses) < MOST_CROSS_TABLES and problem.in_time() and fit.add_cross():
        fit.settle(SWEEPS)
    last, rank, price = np.inf, 0, fit.price()
    while len(layouts := fit.layouts()) > len(given):
        length = sum(each.length for each in layouts)
        if length <= SHORTER * last and _is_within(layouts, wanted, problem.outputs):
            yield Banding(guide, layouts, given, fit.directions(), rank)
            last, rank = length, rank + 1
        if rank and not problem.in_time():
            break
        price *= DEARER**0.1 if fit.sweep(price, 1) else DEARER
    if not _is_within(layouts[: len(given)], wanted, problem.outputs):
        raise InputError(
            "The required effects are past max_dim or max_size. Raise the limit, or require fewer."
        )
    yield Banding(guide, layouts[: len(given)], given, fit.directions(), rank)


def _is_within(layouts: Sequence[Layout], wanted: Bands, outputs: int) -> bool:
    features = [each.cells for each in layouts] * outputs
    features += [plain_feature(each.flag, Kind.BOOL) for each in layouts if each.flag is not None]
    return len(features) <= (wanted.max_dim or np.inf) and model_size(features) <= (wanted.max_size or np.inf)


def _cross_base(bins: Bins, bands: np.ndarray) -> int:
    """The bin whose row of a cross table is 0. Gaps have 0 there, so it is the one that they go with."""
    return base_bin(bins, bands) if bins.flag is None else bins.known


class Backfit:
    def __init__(self, guide: Guide, given: tuple[Expr, ...], is_searched: bool) -> None:
        self._problem = problem = guide.problem
        self._local, self._inputs = guide.local, problem.space.inputs
        self._roots = np.sqrt(guide.local.precision)[:, None]
        self._weights, self._residual = problem.rows.store(guide.local.weights), guide.target
        self._counts = counts = row_counts(problem)
        self._least = least_rows(float(problem.rows.sums(counts)[0]))
        explained = np.clip((1 - guide.model.loss) / max(guide.model.loss, TINY), 0, 1)
        self._per_share = problem.per_share(guide.model.losses) * float(explained)
        self._noise = OWN_SHARE**2 * float(guide.local.errors.sum())

        design = problem.design(guide.model.features)
        order = np.argsort(-design.by_term(guide.model.coef**2).sum(axis=0), kind="stable")
        terms = [sorted(guide.model.features[place].columns) for place in order] if is_searched else []
        taken = [min(each.columns) for each in given if len(each.children) == 1]
        taken += [i for each in given for i in each.columns if self._inputs[i].kind is not Kind.FLOAT]
        read = [number for each in terms for number in each if number not in taken]
        flags = with_flags(self._inputs, read, taken)
        for number, flag in flags.items():
            if flag is not None and problem.rows.sums(problem.table.columns[flag] * counts)[0] < FEWEST_GAPS:
                flags[number] = None
        self._given = [given_table(problem, each, flags.get(min(each.columns)), counts) for each in given]
        self._fixed = [self._table(ZERO, 1)]
        self._fixed += [self._table(keys_of(problem, each), each.length) for each in self._given]
        self._bins = {i: fine_bins(problem, i, flag, counts) for i, flag in flags.items() if i not in taken}
        self._own = {number: self._table(bins.keys, len(bins.rows)) for number, bins in self._bins.items()}
        for table in self._own.values():
            table.bands[:] = 0
        self._signs = dict(problem.constraints.signs)
        free = self._bins.keys() - self._signs.keys()
        pairs = (pair for read in terms for pair in combinations(read, 2) if free.issuperset(pair))
        self._pairs = list(dict.fromkeys(pairs))[:PAIRS]
        self.crosses: dict[tuple[int, int], tuple[list[np.ndarray], _Table]] = {}

    def layouts(self) -> tuple[Layout, ...]:
        bins, own = self._bins, self._own
        tables = [own_table(bins[i], each.bands, self._inputs) for i, each in own.items() if each.bands.any()]
        for pair, (groups, _) in self.crosses.items():
            sides = [
                (bins[i], each, _cross_base(bins[i], own[i].bands))
                for i, each in zip(pair, groups, strict=True)
            ]
            tables.append(crossed_table(sides, self._inputs))
        return (*self._given, *tables)

    def directions(self) -> dict[int, int]:
        """Those that the user asked for, and those that the bands were chosen with."""
        found = {
            number: direction(table.fit[0, : self._bins[number].known])
            for number, table in self._own.items()
            if len(table.fit) == 1 and not any(number in pair for pair in self.crosses)
        }
        return found | self._signs

    def settle(self, sweeps: int) -> None:
        """Until a sweep changes no band. The first sweep is made whatever the time."""
        for _ in range(sweeps):
            before = [each.bands for each in self._own.values()]
            self.sweep(self.price(), len(before))
            after = (each.bands for each in self._own.values())
            if all(map(np.array_equal, before, after)) or not self._problem.in_time():
                return

    def sweep(self, price: float, most_dropped: int) -> bool:
        """Fits each table once. Returns whether a column that does not pay had to stay."""
        for table in self._fixed:
            self._refit(table, self._pull(table))
        for pair, (groups, table) in list(self.crosses.items()):
            pull, shape = self._pull(table), [each.max() + 1 for each in groups]
            gain = interaction((pull * self._roots).reshape(-1, *shape), table.weights.reshape(shape))
            if gain < price * (CROSS_TABLE + CELL * len(table.bands)):
                del self.crosses[pair]
                pull = np.zeros_like(pull)
            self._refit(table, pull)
        losing = []
        for number, table in self._own.items():
            bins, pull, sign = self._bins[number], self._pull(table), self._signs.get(number, 0)
            parts = self._parts(number)
            choice = best_bands(bins, pull * self._roots, table.weights, parts, price, self._least, sign)
            pays = choice.worth > LEAST_COLUMN or any(number in pair for pair in self.crosses)
            if pays or table.bands.any():
                if choice.bands.any():
                    table.bands = choice.bands
                self._refit(table, pull)
                if not pays:
                    losing.append((choice.worth, number))
        for _, number in sorted(losing)[:most_dropped]:
            table = self._own[number]
            pull, table.bands = self._pull(table), np.zeros_like(table.bands)
            self._refit(table, pull)
        return len(losing) > most_dropped

    def add_cross(self) -> bool:
        """The best one that pays, of two columns that a term of the search's model joins."""
        price, rows = self.price(), self._problem.rows
        lines, found = [self._residual * self._weights, self._weights, self._counts], []
        for pair in (each for each in self._pairs if each not in self.crosses):
            units = list(map(self._units, pair))
            sizes = [int(each.max()) + 1 for each in units]
            if min(sizes) >= 2:
                keys = [self._bins[i].keys.lookup(each) for i, each in zip(pair, units, strict=True)]
                sums = np.moveaxis(rows.cross_tables(keys, sizes, [(0, 1)], lines)[0], -1, 0)
                are_ordered = [self._bins[i].edges is not None for i in pair]
                pull = sums[:-2] * self._roots[..., None]
                worth, groups = best_cross(pull, sums[-2], sums[-1], are_ordered, CELL * price, self._least)
                of_bins = [each[own] for each, own in zip(groups, units, strict=True)]
                found.append((worth, pair, of_bins))
        worth, pair, groups = max(found, key=lambda each: each[0], default=(0.0, (0, 0), []))
        if not worth > max(CROSS_TABLE * price, LEAST_CROSS):
            return False
        down, across = (self._bins[i].keys.lookup(each) for i, each in zip(pair, groups, strict=True))
        height, width = (int(each.max()) + 1 for each in groups)
        in_cells = rows.store(cells([down, across], width), np.float32)
        self.crosses[pair] = groups, self._table(in_cells, height * width)
        return True

    def _units(self, number: int) -> np.ndarray:
        """What a cross table may group: a column's bands; or its levels, or its bins if it has few bands.
        A number's gaps go with its median. A category's go with its unknown levels, as no cell holds them."""
        bins: Bins = self._bins[number]
        units = self._own[number].bands.copy()
        is_coarse = units[: bins.known].max() < 2 or bins.edges is None
        if is_coarse and len(units) <= MOST_BINS + 1 and not any(number in pair for pair in self.crosses):
            units = np.arange(len(units))
        if bins.flag is not None and bins.edges is None:
            units[0] = units[-1]
        elif bins.flag is not None:
            units[-1] = units[bins.anchor]
        return units

    def _parts(self, number: int) -> np.ndarray:
        """A column's own bands have every edge that its cross tables have."""
        parts = np.zeros(len(self._own[number].bands), np.intp)
        for pair, (groups, _) in self.crosses.items():
            if number in pair:
                own = groups[pair.index(number)]
                parts = parts * (own.max() + 1) + own
        if self._bins[number].edges is None:
            parts[0] = parts[self._bins[number].anchor]
        return parts

    def price(self) -> float:
        rows = self._problem.rows
        left = float(self._local.precision @ rows.sums(np.square(self._residual) * self._weights))
        share = SHARE * (self._per_share + max(left - self._noise, 0) * min(SAMPLE / rows.length, 1))
        parsimony = max(self._problem.parsimony, LEAST_PARSIMONY)
        return parsimony * (BAND * self._problem.outputs**0.5 + share + CHANCE * left / rows.length)

    def _table(self, keys: Values, count: int) -> _Table:
        weights = self._problem.rows.histograms(keys, [count], self._weights)[:, 0]
        return _Table(keys, weights, np.arange(count), np.zeros((self._problem.outputs, count)))

    def _pull(self, table: _Table) -> np.ndarray:
        """Of what the other tables leave."""
        sums = self._problem.rows.histograms(table.keys, [len(table.bands)], self._residual * self._weights)
        return sums.T + table.fit * table.weights

    def _refit(self, table: _Table, pull: np.ndarray) -> None:
        means = by_band(pull, table.bands) / np.maximum(by_band(table.weights, table.bands), TINY)
        change, table.fit = means[:, table.bands] - table.fit, means[:, table.bands]
        self._residual = self._problem.rows.store(self._residual - table.keys.lookup(change))
