"""What the score needs to know of one feature, worked out once."""

import math
from collections.abc import Sequence
from copy import copy
from functools import cached_property

import numpy as np

from feat.backends.cpu.sums import CpuSums
from feat.backends.sums import RowSums
from feat.data.inputs import Input
from feat.program.cost import cost_of
from feat.program.derive import derivatives, free_weights
from feat.program.evaluate import evaluate
from feat.program.expression import Expr, Limits, apply, shape
from feat.program.nodes import Op
from feat.program.numbers import SIMPLE, shortest_between
from feat.program.ranges import Span
from feat.program.simplify import simplify

FLAT = 1e-9  # a feature that varies by less than this share of its size is a constant


class Survey:
    """The columns, and what formulas may be written over them. It does not depend on the rows' weights."""

    def __init__(
        self,
        columns: np.ndarray,
        inputs: Sequence[Input],
        functions: frozenset[Op],
        limits: Limits,
        sums: RowSums | None = None,
    ) -> None:
        self.columns, self.rows, self.functions, self.limits = columns, columns.shape[1], functions, limits
        self.sums = sums or CpuSums()
        self.inputs, self.spans = inputs, [Span.of(values) for values in columns]
        for index, item in enumerate(inputs):  # there may be more rows than these
            self.spans[index] = Span(*item.span, self.spans[index].values) if item.span else self.spans[index]
        self.given: frozenset[object] = frozenset()  # the shapes of the user's own formulas
        self.spreads = columns.std(axis=1)
        ends = columns.mean(axis=1) + np.outer([-0.1, 0.1], self.spreads)
        self.centres = [shortest_between(*pair) for pair in ends.T]  # short numbers near the means

    def on(self, columns: np.ndarray) -> "Survey":
        """For more rows of the same table."""
        twin = copy(self)
        twin.columns, twin.rows = columns, columns.shape[1]
        return twin

    def written(self, feature: Expr) -> Expr:
        """The feature as it is priced and printed, where the user's limits allow that form."""
        tidy = self._by_rarer_value(simplify(feature, self.spans))
        needed = {part.op for part in tidy.walk() if part.children} - {part.op for part in feature.walk()}
        return tidy if needed <= self.functions and tidy.depth <= self.limits.depth else feature

    def reach(self, value: float, shifts: int | None) -> float:
        """The range that a number is guessed from. A shift is likeliest among its column's values."""
        if shifts is None:
            return abs(value)
        spread = self.spreads[shifts]
        return spread + min(abs(value), abs(value + self.centres[shifts])) ** 2 / spread

    def allows(self, feature: Expr) -> bool:
        return all(part.op in self.functions for part in feature.walk() if part.children)

    def is_plain(self, feature: Expr) -> bool:
        """Whether it is an input as a linear model has it."""
        return feature.op in (Op.COLUMN, Op.EFFECT) or self._opposite(feature) is not None

    def _by_rarer_value(self, feature: Expr) -> Expr:
        opposite = self._opposite(feature)
        return opposite if opposite and evaluate(feature, self.columns, self.rows).mean() > 0.5 else feature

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


class Profile:
    """`values` are standardised, or an effect's level numbers. `scale` is 0 for a feature that is constant or
    not finite everywhere."""

    def __init__(self, survey: Survey, weights: np.ndarray, feature: Expr) -> None:
        self._survey, self._weights, self.feature = survey, weights, feature
        self.is_plain, self.cost = survey.is_plain(feature), cost_of(feature, survey.spans)
        if survey.given and shape(feature) in survey.given:  # nobody has to guess it, or to be won over
            self.cost = self.cost._replace(nats=0.0, effort=0.0)
        if feature.op == Op.EFFECT:
            index = feature.children[0].column
            self.levels, self.values = len(survey.inputs[index].levels), survey.columns[index]
            self.mean, self.scale = 0.0, float(self.levels > 0)
            return
        self.levels, self.values = 0, np.array(evaluate(feature, survey.columns, survey.rows), float)
        self.mean, self.scale = (float(each[0]) for each in standardise(self.values[None], weights))

    @cached_property
    def numbers(self) -> tuple[np.ndarray, np.ndarray]:
        """For each number inside: how much of the feature changes if it moves over its natural range, and the
        nats that it takes to guess it outright, which are infinite unless it is a simple one."""
        survey, weights, free = self._survey, self._weights, free_weights(self.feature)
        if not free:
            return np.empty(0), np.empty(0)
        slopes = np.empty((len(free), survey.rows))
        for row, slope in zip(slopes, derivatives(self.feature, survey.columns), strict=True):
            row[:] = slope
        reach = [survey.reach(each.value, each.shifts) for each in free]
        moved = standardise(slopes, weights)[1] * reach / self.scale
        beside = np.maximum(1 - (slopes @ (weights * self.values) / survey.rows) ** 2, 0)
        return moved**2 * beside, np.array([self._nats(each.value, each.shifts) for each in free])

    def _nats(self, value: float, shifts: int | None) -> float:
        if shifts is not None and -value == self._survey.centres[shifts]:
            return SIMPLE[1].nats / 2
        return SIMPLE[abs(value)].nats if abs(value) in SIMPLE else math.inf

    def number_price(self, strength: float) -> float:
        """The deviance that its numbers cost, where the whole feature is worth `strength`: each is paid
        to the digits at which the data can still tell it."""
        sharpness, nats = self.numbers
        return float(np.minimum(np.log1p(strength * sharpness), 2 * nats).sum()) if len(nats) else 0.0


def standardise(values: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Centres and scales each row of `values` in place. Returns the means, and the scales: 0 for a row
    that is constant or not finite, which becomes all zeros."""
    with np.errstate(all="ignore"):
        mean = values @ weights / len(weights)
        values -= mean[:, None]
        scale = np.sqrt(np.square(values) @ weights / len(weights))
        scale[~(np.isfinite(scale) & (scale > FLAT * abs(mean)))] = 0
        values *= 1 / scale[:, None]
    values[scale == 0] = 0
    return mean, scale
