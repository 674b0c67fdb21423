"""What the score needs to know of one feature, worked out once."""

import math
from collections.abc import Sequence
from copy import copy
from functools import cached_property

import numpy as np

from feat.backends.cpu.lines import written
from feat.backends.cpu.sums import CpuSums
from feat.backends.lines import ONES, ZEROS, Line, Program
from feat.backends.sums import RowSums, Terms
from feat.data.inputs import Input
from feat.program.cost import cost_of
from feat.program.derive import derivatives, free_weights
from feat.program.evaluate import evaluate
from feat.program.expression import Expr, Limits, apply, shape
from feat.program.nodes import Op
from feat.program.numbers import SIMPLE, shortest_between
from feat.program.ranges import Span, ranges
from feat.program.simplify import simplify
from feat.program.slopes import slope_formulas

ANY_NUMBER = 8  # even a number that changes nothing costs the log of this, for being there
FLAT = 1e-9  # a feature that varies by less than this share of its size is a constant
SAMPLE_ROWS = 32_768
TAME = 30  # standard deviations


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
        self.sums, self.sample = sums or CpuSums(), _sample(columns)
        self.inputs, self.spans = inputs, [Span.of(values) for values in columns]
        for index, item in enumerate(inputs):  # there may be more rows than these
            self.spans[index] = Span(*item.span, self.spans[index].values) if item.span else self.spans[index]
        self.given: frozenset[object] = frozenset()  # the shapes of the user's own formulas
        self.spreads = self.sample.std(axis=1)
        ends = self.sample.mean(axis=1) + np.outer([-0.1, 0.1], self.spreads)
        self.centres = [shortest_between(*pair) for pair in ends.T]  # short numbers near the means

    def on(self, columns: np.ndarray) -> "Survey":
        """For more rows of the same table."""
        twin = copy(self)
        twin.columns, twin.rows, twin.sample = columns, columns.shape[1], _sample(columns)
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
        return (
            opposite
            if opposite and evaluate(feature, self.sample, self.sample.shape[1]).mean() > 0.5
            else feature
        )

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
    """It holds nothing that grows with the rows. `scale` is 0 for a feature that is constant, or not finite
    on some row. `mean` and `scale` are those of the first rows where the rest cannot differ much."""

    def __init__(self, survey: Survey, weights: np.ndarray, feature: Expr) -> None:
        self._survey, self._weights, self.feature = survey, weights, feature
        self.is_plain, self.cost = survey.is_plain(feature), cost_of(feature, survey.spans)
        if survey.given and shape(feature) in survey.given:  # nobody has to guess it, or to be won over
            self.cost = self.cost._replace(nats=0.0, effort=0.0)
        if feature.op == Op.EFFECT:
            self.levels = len(survey.inputs[feature.children[0].column].levels)
            self.mean, self.scale, self.line = 0.0, float(self.levels > 0), ZEROS
            return
        self.levels, line = 0, Line.of(feature)
        self.mean, self.scale = _moments(self._on_sample(line), self._sample_weights())
        if survey.rows > SAMPLE_ROWS and not self._is_tame():
            self.mean, self.scale = self._moments_on_all(line)
        self.line = Line(line.code, self.mean, 1 / self.scale) if self.scale else ZEROS

    @property
    def values(self) -> np.ndarray:
        """Standardised, or an effect's level numbers. They are worked out afresh each time."""
        if self.feature.op == Op.EFFECT:
            return self._survey.columns[self.feature.children[0].column]
        return written(Program.of([self.line]), self._survey.columns)[0]

    def _on_sample(self, line: Line) -> np.ndarray:
        return written(Program.of([line]), self._survey.sample)[0]

    def _sample_weights(self) -> np.ndarray:
        first = self._weights[:SAMPLE_ROWS]
        return first if len(first) == len(self._weights) else first / first.mean()

    def _is_tame(self) -> bool:
        """Whether the inputs' ranges prove that no later row is invalid, or far from those of the sample."""
        survey, reach = self._survey, TAME * self.scale
        if not reach or not all(survey.inputs[index].span for index in self.feature.columns):
            return False
        spans = [ranges(part, survey.spans) for part in self.feature.walk()]
        is_finite = all(math.isfinite(span.high - span.low) for span in spans)
        return is_finite and self.mean - reach < spans[-1].low and spans[-1].high < self.mean + reach

    def _moments_on_all(self, line: Line) -> tuple[float, float]:
        if not math.isfinite(self.mean):
            return self.mean, 0.0
        terms = Terms([ONES, line._replace(centre=self.mean)], [], self._survey.columns, 2)
        with np.errstate(all="ignore"):
            gram = self._survey.sums.matrix(terms).gram(self._weights)
            shift, square = gram[1] / gram[0, 0]
            return _unless_flat(float(self.mean + shift), float(np.sqrt(square - shift**2)))

    @cached_property
    def numbers(self) -> tuple[np.ndarray, np.ndarray]:
        """For each number inside: how much of the feature changes if it moves over its natural range, and the
        nats that it takes to guess it outright, which are infinite unless it is a simple one."""
        survey, free = self._survey, free_weights(self.feature)
        if not free:
            return np.empty(0), np.empty(0)
        nats = np.array([self._nats(each.value, each.shifts) for each in free])
        values, weights = self._on_sample(self.line), self._sample_weights()
        if not (scale := self.scale * _moments(values, weights)[1]):  # it varies only on later rows
            return np.ones(len(free)), nats
        slopes = np.empty((len(free), len(weights)))
        for row, slope in zip(slopes, derivatives(self.feature, survey.sample), strict=True):
            row[:] = slope
        reach = [survey.reach(each.value, each.shifts) for each in free]
        moved = standardise(slopes, weights)[1] * reach / scale
        along = slopes @ (weights * values) * (self.scale / scale / len(weights))
        return moved**2 * np.maximum(1 - along**2, 0), nats

    @cached_property
    def slopes(self) -> list[Line]:
        """Of the standardised feature, by each number inside."""
        return [Line.of(each, factor=1 / self.scale) for each in slope_formulas(self.feature)]

    def _nats(self, value: float, shifts: int | None) -> float:
        if shifts is not None and -value == self._survey.centres[shifts]:
            return SIMPLE[1].nats / 2
        return SIMPLE[abs(value)].nats if abs(value) in SIMPLE else math.inf

    def number_price(self, strength: float) -> float:
        """The deviance that its numbers cost, where the whole feature is worth `strength`: each is paid
        to the digits at which the data can still tell it."""
        sharpness, nats = self.numbers
        return (
            float(np.minimum(np.log(ANY_NUMBER + strength * sharpness), 2 * nats).sum()) if len(nats) else 0.0
        )


def _sample(columns: np.ndarray) -> np.ndarray:
    return np.asarray(columns[:, :SAMPLE_ROWS], float)


def _moments(values: np.ndarray, weights: np.ndarray) -> tuple[float, float]:
    """The mean and the scale, as `standardise` has them. Centres the values."""
    with np.errstate(all="ignore"):
        values -= (mean := float(values @ weights) / len(weights))
        return _unless_flat(mean, math.sqrt(np.square(values) @ weights / len(weights)))


def _unless_flat(mean: float, scale: float) -> tuple[float, float]:
    return mean, scale if FLAT * abs(mean) < scale < math.inf else 0.0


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
