"""The formulas that a search may write over a table's inputs, and what it knows of those inputs."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from feat.data.binning import quantile_cuts
from feat.data.inputs import Input, Kind
from feat.program.evaluate import evaluate
from feat.program.expression import Expr, Limits, apply
from feat.program.nodes import Op
from feat.program.numbers import shortest_between
from feat.program.ranges import Span
from feat.program.simplify import simplify
from feat.program.tables import bands, blank, cross_table, table_of
from feat.scoring.timeline import Timeline, repeated_seasons

MOST_CACHED = 4000
USUAL_BANDS, FEW_VALUES = 5, 31


class SearchSpace:
    """Its statistics are those of `sample`, (inputs, rows), and do not depend on the rows' weights."""

    def __init__(
        self, sample: np.ndarray, inputs: Sequence[Input], functions: frozenset[Op], limits: Limits
    ) -> None:
        self.sample = sample
        self.inputs = inputs
        self.kinds = tuple(item.kind for item in inputs)
        self.functions = functions
        self.limits = limits
        self.given: frozenset[object] = frozenset()  # the shapes of the user's own formulas
        self.timeline = Timeline()
        self.spans = [Span.of(values) for values in sample]
        for index, item in enumerate(inputs):
            if item.span:  # there may be more rows than the sample
                self.spans[index] = Span(*item.span, self.spans[index].values)
        self.repeats = _repeats(sample, self.kinds) | repeated_seasons(sample, inputs)
        self.spreads = sample.std(axis=1)
        ends = sample.mean(axis=1) + np.outer([-0.1, 0.1], self.spreads)
        self.centres = [shortest_between(*pair) for pair in ends.T]  # short numbers near the means
        self._written: dict[Expr, Expr] = {}
        self._bands: dict[tuple[Expr, int, int], Expr] = {}

    def written(self, feature: Expr) -> Expr:
        """The feature as it is priced and printed, where the user's limits allow that form."""
        if len(self._written) > MOST_CACHED:
            self._written.clear()
        if (found := self._written.get(feature)) is None:
            found = self._written[feature] = self._simplified(feature)
        return found

    def _simplified(self, feature: Expr) -> Expr:
        if feature.is_table:
            return self.completed(feature)
        tidy = self._by_rarer_value(simplify(feature, self.spans))
        needed = {part.op for part in tidy.walk() if part.children} - {part.op for part in feature.walk()}
        return tidy if needed <= self.functions and tidy.depth <= self.limits.depth else feature

    def completed(self, feature: Expr) -> Expr:
        """A table without its numbers, and with bands for each number that has none yet."""
        if not feature.is_table or (table := table_of(feature := blank(feature))).op == Op.CURVE:
            return feature
        axes = tuple(
            self.bands(each.children[0], USUAL_BANDS, FEW_VALUES)
            if each.children and not each.knots
            else each
            for each in table.children
        )
        table = cross_table(axes[0], axes[1], self.inputs) if axes[1:] else table._replace(children=axes)
        return feature._replace(children=(table, feature.children[1])) if feature.op == Op.MUL else table

    def bands(self, operand: Expr, count: int, few: int = 0) -> Expr:
        """With about equal counts, and short numbers as their edges. So `few` values get a band each."""
        if (found := self._bands.get((operand, count, few))) is None:
            values = np.sort(np.nan_to_num(evaluate(operand, self.sample, self.sample.shape[1])))
            cuts = quantile_cuts(values, count, spare=max(few / count, 1))
            if (values % 1).any():
                places, slack = (
                    np.searchsorted(values, cuts),
                    len(values) // (5 * count) * (len(cuts) < len(np.unique(values)) - 1),
                )
                ends = values[np.clip([places - 1 - slack, places + slack], 0, len(values) - 1)]
                edges = list(map(shortest_between, np.nextafter(*ends), ends[1]))
            else:  # halves, which are printed as ranges of whole numbers
                edges = (np.floor(cuts) + 0.5).tolist()
            found = self._bands[operand, count, few] = bands(
                operand, sorted(set(edges)) or [float(values[0])]
            )
        return found

    def ends(self, formula: Expr) -> tuple[float, float]:
        """Its least and its greatest value on the sample."""
        values = evaluate(formula, self.sample, self.sample.shape[1])
        return float(values.min()), float(values.max())

    def reach(self, value: float, shifts: int | None) -> float:
        """The range that a number is guessed from. A shift is likeliest among its column's values."""
        if shifts is None:
            return abs(value)
        spread = self.spreads[shifts] or abs(value)
        return spread + min(abs(value), abs(value + self.centres[shifts])) ** 2 / spread

    def allows(self, feature: Expr) -> bool:
        if self.limits.interactions and not self.limits.may_join(feature.columns):
            return False
        is_new = self.repeats.isdisjoint(feature.columns) if self.repeats else True
        return is_new and all(part.op in self.functions for part in feature.walk() if part.children)

    def has_effect(self, index: int) -> bool:
        """Whether an input is a category of more than two levels, and so enters as a table."""
        return self.kinds[index] is Kind.CATEGORY and self.spans[index].values > 2

    def is_plain(self, feature: Expr) -> bool:
        """Whether it is an input as a linear model has it."""
        is_effect = feature.op == Op.EFFECT and len(feature.children) == 1
        return feature.op == Op.COLUMN or is_effect or self._opposite(feature) is not None

    def _by_rarer_value(self, feature: Expr) -> Expr:
        opposite = self._opposite(feature)
        if opposite and evaluate(feature, self.sample, self.sample.shape[1]).mean() > 0.5:
            return opposite
        return feature

    def _opposite(self, feature: Expr) -> Expr | None:
        """If the feature names one value of a yes/no column, the one that names the other."""
        if feature.op != Op.B2F:
            return None
        test = feature.children[0]
        if test.op == Op.NOT and self._opposite(plain := apply(Op.B2F, *test.children)):
            return plain
        if test.op == Op.SPLIT_C and self.spans[test.children[0].column] == (0, 1, 2):
            return apply(Op.B2F, test._replace(w1=1 - test.w1))
        return apply(Op.B2F, apply(Op.NOT, test)) if test.op == Op.BOOL_COLUMN else None


def _repeats(sample: np.ndarray, kinds: Sequence[Kind]) -> frozenset[int]:
    """The categories and flags that group the rows as an earlier one does, under other names."""
    firsts: dict[bytes, int] = {}
    groupings = {
        i: pd.factorize(sample[i])[0].tobytes() for i, kind in enumerate(kinds) if kind is not Kind.FLOAT
    }
    return frozenset(
        i for i, own in groupings.items() if firsts.setdefault(own, i) != i and np.ptp(sample[i])
    )
