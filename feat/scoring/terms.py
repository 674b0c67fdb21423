"""What the score needs to know of each feature, worked out once."""

import math
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from feat.backends.rows import DeviceRows
from feat.backends.values import ZERO, Stored, Values, as_values, cells
from feat.program.cost import INADMISSIBLE, Cost, cost_of
from feat.program.derive import derivatives, free_weights
from feat.program.evaluate import evaluate
from feat.program.expression import Expr, shape
from feat.program.nodes import Op
from feat.program.numbers import SIMPLE
from feat.program.ranges import without_idle_abs
from feat.program.tables import sides, table_of
from feat.program.waves import cycle_of
from feat.scoring.smoothing import Smoother, smoother
from feat.scoring.space import MOST_CACHED, SearchSpace
from feat.scoring.table import DeviceTable

ANY_NUMBER = 8  # even a number that changes nothing costs the log of this, for being there
FLAT = 1e-9  # a feature that varies by less than this share of its size is a constant
WIDE = 128  # a table of more numbers stays out of Gram matrices, so that time goes in proportion to them


class Term:
    """A feature as a column of the design, or a table as a block of columns.

    `scale` is 0 for a feature that is constant, or not finite on some row of the sample.
    """

    def __init__(self, feature: Expr, table: DeviceTable, space: SearchSpace) -> None:
        self.feature = feature
        self._columns, self._space = table.columns, space
        self.mean, self.scale, self.levels = 0.0, 0.0, 0
        self.factor: Values | None = None  # what a table is multiplied by, over `scale`
        self.smoother: Smoother | None = None
        self.values: Values
        self.reliance: float | None = None  # on its two most extreme rows, once that has been asked
        # For each number inside: how much of the feature changes if the number moves over its natural range.
        self.sharpness: np.ndarray | None = None if free_weights(feature) else np.empty(0)
        if feature.is_table:
            self._take_table(table)
            self._found_anew, self._kept_rows = self.values, 0
        else:
            self.values = table.values(feature)  # standardised, once the mean and the scale are known

    def _take_table(self, table: DeviceTable) -> None:
        """Its `values` are each row's level, cell or bin."""
        node, sample = table_of(self.feature), table.sample
        axes = list(map(table.values, node.children))
        if node.op == Op.EFFECT:
            self.values, self.scale = cells(axes, node.column), 1.0
            self.levels = math.prod(sides(node, sample.inputs))
            if node is not self.feature:
                factor = self.feature.children[1]
                size = float(np.sqrt(np.mean(np.square(evaluate(factor, sample.columns, len(sample))))))
                self.scale = size if size < math.inf else 0.0
                self.factor = table.values(factor) / (self.scale or 1.0)
        else:
            operand = evaluate(node.children[0], sample.columns, len(sample))
            period = cycle_of(node.children[0], sample.inputs)
            self.smoother = smoother(np.where(np.isfinite(operand), operand, 0), sample.weights, period)
            self.values, self.levels = axes[0].bin(self.smoother.cuts), len(self.smoother.centres)
            self.scale = float(self.levels > 1 and np.isfinite(operand).all())

    def keep_for(self, rows: DeviceRows | None) -> None:
        """Stores a table's bins or cells, which are slow to find; or with None lets them go."""
        if rows is None:
            self.values, self._kept_rows = self._found_anew, 0
        elif self._kept_rows < rows.length and not isinstance(self._found_anew, Stored):
            self.values = rows.store(self._found_anew, np.uint8 if self.smoother else np.float32)
            self._kept_rows = rows.length

    def looked_up(self, numbers: np.ndarray) -> Values:
        """A table's value on each row, from its number for each level."""
        found = self.values.lookup(numbers)
        return found if self.factor is None else found * self.factor

    @property
    def basis(self) -> np.ndarray | None:
        """From its columns' coefficients to a number for each level, unless they are the same."""
        return None if self.smoother is None else self.smoother.basis

    @cached_property
    def width(self) -> int:
        return (self.levels or 1) if self.smoother is None else self.smoother.basis.shape[1]

    @cached_property
    def is_wide(self) -> bool:
        return self.width > WIDE

    @property
    def rank(self) -> int:
        """A design has its formulas first, and its wide tables last."""
        return bool(self.levels) + self.is_wide

    @cached_property
    def is_plain(self) -> bool:
        return self._space.is_plain(self.feature)

    @property
    def has_small_cells(self) -> bool:
        """Whether it is a cross table or a slope for each level. A season has as many rows in every band."""
        if not self.levels or self.is_plain or self.smoother:
            return False
        first, *rest = table_of(self.feature).children
        is_season = not rest and first.op == Op.BAND and first.columns <= self._space.timeline.seasons
        return not is_season

    @cached_property
    def cost(self) -> Cost:
        space = self._space
        cost = cost_of(without_idle_abs(self.feature, space.spans, space.ends), space.spans)
        if space.given and shape(self.feature) in space.given:  # nobody has to guess it, or to be won over
            return cost._replace(nats=0.0, effort=0.0)
        return cost._replace(effort=cost.effort + INADMISSIBLE * space.timeline.flaws(self.feature))

    @cached_property
    def slopes(self) -> list[Values]:
        """Of the standardised feature, as each number inside moves over its natural range."""
        columns: Any = self._columns
        pairs = zip(derivatives(self.feature, columns) if self.reaches else (), self.reaches, strict=True)
        return [as_values(slope) * (reach / self.scale) for slope, reach in pairs]

    @cached_property
    def reaches(self) -> list[float]:
        return [self._space.reach(each.value, each.shifts) or 1.0 for each in free_weights(self.feature)]

    @cached_property
    def _nats(self) -> list[float]:
        """What it takes to guess each number outright, which is infinite unless it is a simple one."""
        centres = self._space.centres
        return [
            SIMPLE[1].nats / 2
            if shifts is not None and -value == centres[shifts]
            else SIMPLE[abs(value)].nats
            if abs(value) in SIMPLE
            else math.inf
            for value, _, shifts in free_weights(self.feature)
        ]

    def number_price(self, strength: float) -> float:
        """The deviance that its numbers cost, where the whole feature is worth `strength`: each is paid
        to the digits at which the data can still tell it."""
        assert self.sharpness is not None, "`Terms.find_sharpness` comes first"
        pairs = zip(self.sharpness.tolist(), self._nats, strict=True)
        return sum(min(math.log(ANY_NUMBER + strength * sharp), 2 * nats) for sharp, nats in pairs)


class Terms:
    """Makes the terms of a table under one set of weights, many in each pass over the sample."""

    def __init__(self, table: DeviceTable, space: SearchSpace, weights: Values) -> None:
        self.table = table
        self.space = space
        self._rows = table.rows.first(len(table.sample))
        self._weights = weights / float(self._rows.sums(weights)[0])
        self._known: dict[Expr, Term] = {}

    def __call__(self, rows: DeviceRows, features: Iterable[Expr]) -> list[Term]:
        """For use on these rows, or on the first of them."""
        if len(self._known) > MOST_CACHED:
            self._known.clear()
        terms, new = [], []
        for feature in features:
            if (term := self._known.get(feature)) is None:
                term = Term(feature, self.table, self.space)
                self._known[feature] = term
                if not feature.is_table:
                    new.append(term)
            if term.levels:
                term.keep_for(rows)
            terms.append(term)
        if new:
            self._standardise(new)
        return terms

    def release(self) -> None:
        for term in self._known.values():
            if term.levels:
                term.keep_for(None)

    def _standardise(self, terms: Sequence[Term]) -> None:
        _find_moments(terms, self._rows, self._weights)
        rare = [term for term in terms if not term.scale and math.isfinite(term.mean)]
        if rare and self.table.rows.length > self._rows.length:  # they may vary only on later rows
            _find_moments(rare, self.table.rows, as_values(1 / self.table.rows.length))
        for term in terms:
            term.values = (term.values - term.mean) / term.scale if term.scale else ZERO

    def find_sharpness(self, terms: Iterable[Term]) -> None:
        """What is left of each slope, once the feature itself and the intercept have made up for it."""
        if not (terms := [term for term in terms if term.sharpness is None]):
            return
        weights, pairs = self._weights, [(term, slope) for term in terms for slope in term.slopes]
        lines = [
            each * weights for term, slope in pairs for each in (slope, slope * term.values, np.square(slope))
        ]
        mean, along, square = self._rows.sums(lines).reshape(-1, 3).T
        with np.errstate(all="ignore"):
            left = iter(np.nan_to_num(square - mean**2 - along**2, posinf=0, neginf=0).clip(0))
        for term in terms:
            term.sharpness = np.fromiter(left, float, len(term.slopes))


def _find_moments(terms: Sequence[Term], rows: DeviceRows, weights: Values) -> None:
    """`weights` add up to 1."""
    means = rows.sums([term.values * weights for term in terms]).tolist()
    squares = rows.sums(
        [np.square(term.values - mean) * weights for term, mean in zip(terms, means, strict=True)]
    )
    for term, mean, scale in zip(terms, means, np.sqrt(squares).tolist(), strict=True):
        term.mean = mean
        term.scale = scale if FLAT * abs(mean) < scale < math.inf else 0.0
