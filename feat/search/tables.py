"""Finds the tables worth offering: cross tables, a slope for each level, and curves of formulas.

Each is scored from a histogram of the residual, by the evidence that its cells have effects.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations

import numpy as np

from feat.backends.values import Values
from feat.data.binning import quantile_cuts
from feat.data.inputs import DATE_VIEWS, Kind
from feat.program.cost import INADMISSIBLE, cost_of
from feat.program.evaluate import evaluate
from feat.program.expression import Expr, apply, column, effect, plain_feature
from feat.program.nodes import Op
from feat.program.ranges import admissible
from feat.program.tables import cross_table, curve, sides
from feat.scoring.candidate import WorkingResponse
from feat.scoring.problem import Problem

BANDS = 3, 6, 32  # of a number in a cross table. The last is only for one that has so few values
FEWEST_CELLS, MOST_CELLS, CELL_ROWS = 6, 4096, 8
CURVE_BINS, CUT_ROWS = 12, 1024
LEAST_EVIDENCE = 5.0
VARIANCES = np.geomspace(0.03, 100, 8)[:, None]  # of a cell's effect, over that of a typical cell's mean

Scored = Iterator[tuple[float, Expr]]


class TableScan:
    def __init__(self, problem: Problem, local: WorkingResponse, output: int) -> None:
        self._problem, self._space = problem, problem.space
        weights = local.weights * float(local.precision[output])  # so that sums of squares are deviances
        self._sums = problem.rows.store([problem.rows.store(local.residual)[output] * weights, weights])
        self._per_share = problem.parsimony * problem.per_share(local.losses)

    def cross_tables(self, read: Sequence[int]) -> Scored:
        """For each pair of these inputs, at its best number of bands."""
        space, table = self._space, self._problem.table
        axes = {number: [self._axis(number, count) for count in BANDS] for number in read}
        keys = {axis: place for place, axis in enumerate({axis: 0 for own in axes.values() for axis in own})}
        most = min(MOST_CELLS, self._problem.length / CELL_ROWS)
        options = [
            each
            for a, b in combinations(sorted(read), 2)
            if space.inputs[a].column != space.inputs[b].column or space.inputs[a].view in DATE_VIEWS
            if space.limits.may_join((a, b))
            for pair in dict.fromkeys(zip(axes[a], axes[b], strict=True))
            if FEWEST_CELLS <= np.prod(sides(each := cross_table(*pair, space.inputs), space.inputs)) <= most
        ]
        if not options:
            return
        sizes = sides(Expr(Op.EFFECT, tuple(keys)), space.inputs)
        pairs = [(keys[each.children[0]], keys[each.children[1]]) for each in options]
        sums = self._problem.rows.cross_tables(list(map(table.values, keys)), sizes, pairs, self._sums)
        best: dict[frozenset[int], tuple[float, Expr]] = {}
        for found in map(self._scored, options, (each.reshape(-1, 2).T for each in sums)):
            both = frozenset(found[1].columns)
            best[both] = max(best.get(both, found), found, key=lambda each: each[0])
        yield from best.values()

    def slopes(self, effects: Sequence[Expr], factors: Sequence[Expr]) -> Scored:
        """Each effect times each factor."""
        problem, (pull, weights) = self._problem, (self._sums[0], self._sums[1])
        if not (effects and factors and Op.MUL in self._space.functions):
            return
        terms, values = problem.terms(effects), list(map(problem.table.values, factors))
        lines = [line for each in values for line in (each * pull, np.square(each) * weights)]
        sizes = [term.levels for term in terms]
        sums = problem.rows.histograms([term.values for term in terms], sizes, lines)
        for each, by_level in zip(effects, np.split(sums, np.cumsum(sizes)[:-1]), strict=True):
            for factor, own in zip(factors, by_level.T.reshape(len(factors), 2, -1), strict=True):
                read = factor.columns | each.columns
                if not factor.columns & each.columns and self._space.limits.may_join(read):
                    yield self._scored(apply(Op.MUL, each, factor), own)

    def curves(self, operands: Iterable[Expr]) -> Scored:
        space, table = self._space, self._problem.table
        usable = [
            each
            for each in dict.fromkeys(operands)
            if admissible(each, space.spans) and space.limits.may_join(each.columns)
        ]
        if not usable or Op.CURVE not in space.functions:
            return
        first = space.sample[:, :CUT_ROWS]
        cuts = [quantile_cuts(np.nan_to_num(evaluate(f, first, first.shape[1])), CURVE_BINS) for f in usable]
        keys, sizes = list(map(Values.bin, map(table.values, usable), cuts)), [len(each) + 1 for each in cuts]
        sums = np.split(self._problem.rows.histograms(keys, sizes, self._sums), np.cumsum(sizes)[:-1])
        for operand, own in zip(usable, sums, strict=True):
            if len(own) > 3:
                yield self._scored(curve(operand), own.T)

    def _scored(self, feature: Expr, sums: np.ndarray) -> tuple[float, Expr]:
        if (evidence := _evidence(*sums)) > LEAST_EVIDENCE:
            flaws = self._space.timeline.flaws(feature)
            evidence -= self._per_share * (cost_of(feature, self._space.spans).effort + INADMISSIBLE * flaws)
        return evidence, feature

    def _axis(self, number: int, count: int) -> Expr:
        space, kind = self._space, self._space.kinds[number]
        if kind is Kind.CATEGORY:
            return column(number, kind)
        is_too_fine = count == BANDS[-1] < space.spans[number].values
        return space.bands(plain_feature(number, kind), 2 * BANDS[-2] if is_too_fine else count)


def strongest(scored: Scored, count: int) -> list[Expr]:
    ranked = sorted(scored, key=lambda each: -each[0])[:count]
    return [feature for evidence, feature in ranked if evidence > LEAST_EVIDENCE]


def category_effects(problem: Problem, read: Iterable[int]) -> list[Expr]:
    return [effect(i) for i in read if problem.space.has_effect(i)]


def _evidence(pull: np.ndarray, information: np.ndarray) -> float:
    """Twice the log of the Bayes factor for normal effects in the cells, at their likeliest variance."""
    if not information.sum() > 0:
        return 0.0
    variances = VARIANCES * (np.count_nonzero(information) / information.sum())
    ratios = information * variances
    return float(np.nan_to_num((pull**2 * variances / (1 + ratios) - np.log1p(ratios)).sum(axis=1)).max())
