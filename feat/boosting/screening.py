"""Formulas that might help, tidied, priced and ranked by the step function."""

import math
from collections.abc import Iterable, Sequence
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from feat.boosting import forms
from feat.boosting.residuals import OutOfFold, binned
from feat.data.inputs import SERIES_VIEWS, Input, Kind, View, month_and_day
from feat.program.evaluate import evaluate
from feat.program.expression import Expr, Limits, apply, column, shape
from feat.program.nodes import COLUMN_OPS, Op
from feat.program.ranges import admissible, spans_of
from feat.program.variants import shortened

COMPARED_ROWS = 2048  # enough to tell whether two columns have the same order
NUMBER = 2.0  # the deviance that a number seems to save on the rows that it was tuned on
TIDIED = 5  # of each source's formulas
EFFORT = 0.015  # the share of its gain that each node of a formula costs its reader
SLACK = 0.05  # the share of its promise that a formula may lose by being made shorter


class Proposal(NamedTuple):
    expression: Expr
    price: float  # the deviance that it would seem to save on noise
    ranks: np.ndarray
    beside: tuple[Expr, ...] = ()  # what it leaves to the trees, and is judged next to


class Screening:
    """On the rows that have an out-of-fold prediction, in a shuffled order."""

    def __init__(
        self,
        inputs: Sequence[Input],
        columns: np.ndarray,
        allowed: frozenset[Op],
        limits: Limits,
        parsimony: float,
    ) -> None:
        self.inputs, self.columns, self.allowed = inputs, columns, allowed
        self.limits, self.parsimony, self.spans = limits, parsimony, spans_of(inputs)
        self.own = sum(item.view is not View.GROUP for item in inputs)  # group statistics come last
        # The trees have these inputs already. They cannot read a series.
        self.given = [number for number in range(self.own) if inputs[number].view not in SERIES_VIEWS]
        self.choice = math.log(len(inputs) + 1)  # the nats in choosing a column
        # A month and a day are no amounts. All that they make together is the date, as in 12.31.
        parts = [column(number) for number in month_and_day(inputs)]
        self.dates = [apply(Op.ADD, *parts, w1=0.01)] if parts and Op.ADD in allowed else []
        self._steps: dict[Expr, np.ndarray] = {}

    @cached_property
    def _own_ranks(self) -> np.ndarray:
        compared = self.columns[self.given, :COMPARED_ROWS]
        return np.reshape(list(map(forms.ranks, compared)), compared.shape)

    def values(self, feature: Expr) -> np.ndarray:
        return evaluate(feature, self.columns, self.columns.shape[1])

    def steps(self, feature: Expr) -> np.ndarray:
        if feature not in self._steps:
            self._steps[feature] = binned(self.values(feature))
        return self._steps[feature]

    def beside(self, out_of_fold: OutOfFold, known: tuple[Expr, ...]) -> OutOfFold:
        if known and (key := ("beside", known)) not in out_of_fold.memory:
            out_of_fold.memory[key] = out_of_fold.less([self.steps(each) for each in known])
        return out_of_fold.memory[key] if known else out_of_fold

    def promise(self, candidate: Proposal, out_of_fold: OutOfFold) -> float:
        return self._promise(
            candidate.expression, candidate.price, self.beside(out_of_fold, candidate.beside)
        )

    def _promise(self, feature: Expr, price: float, out_of_fold: OutOfFold) -> float:
        """The step function's gain beyond what any of its columns has alone, less its costs."""
        if feature.size > self.limits.size or feature.depth > self.limits.depth:
            return -math.inf
        if not admissible(feature, self.spans) or self._is_numerology(feature):
            return -math.inf
        alone = [
            self._gain(column(number), out_of_fold) for number in feature.columns if number in self.given
        ]
        return (self._gain(feature, out_of_fold) - max([0, *alone])) * (1 - EFFORT) ** feature.size - price

    def _is_numerology(self, feature: Expr) -> bool:
        return any(feature != date and date.columns <= feature.columns for date in self.dates)

    def _gain(self, feature: Expr, out_of_fold: OutOfFold) -> float:
        if feature not in out_of_fold.memory:
            out_of_fold.memory[feature] = out_of_fold.gain(self.steps(feature))
        return out_of_fold.memory[feature]

    def _price(self, feature: Expr, by_chance: bool) -> float:
        parts = list(feature.walk())
        leaves = sum(part.op in COLUMN_OPS for part in parts)
        numbers = sum(abs(w) not in (0, 1) for part in parts for w in (part.w0, part.w1))
        functions = len(parts) - 2 * leaves + 1
        return self.parsimony * (
            NUMBER * numbers + by_chance * (leaves * self.choice + NUMBER * (numbers + functions))
        )

    def shortlist(
        self,
        features: Iterable[Expr],
        out_of_fold: OutOfFold,
        beside: tuple[Expr, ...] = (),
        by_chance: bool = True,
    ) -> list[Proposal]:
        """The most promising, in their shortest forms.

        Without `by_chance`, each of their parts has already shown an effect that luck would not give.
        """
        price = partial(self._price, by_chance=by_chance)

        def promise(feature: Expr) -> float:
            return self._promise(feature, price(feature), self.beside(out_of_fold, beside))

        scores = {feature: promise(feature) for feature in features}
        found: dict[object, Proposal] = {}
        for feature in sorted(scores, key=scores.__getitem__, reverse=True):
            if len(found) == TIDIED or scores[feature] < -2 * self.choice:  # what tidying could make up
                break
            if not self._is_useful(feature):
                continue
            feature = forms.bare(feature, self.spans)
            least = promise(feature) - SLACK * abs(promise(feature))
            while (shorter := self._shorter(feature)) and promise(best := max(shorter, key=promise)) >= least:
                feature = best
            feature = next((each for each in forms.roundings(feature) if promise(each) >= least - 1), feature)
            if made := self.candidate(feature, price(feature)):
                found.setdefault(shape(feature), made._replace(beside=beside))
        return list(found.values())

    def candidate(self, feature: Expr, price: float) -> Proposal | None:
        if not self._is_useful(feature):
            return None
        return Proposal(feature, price, forms.ranks(self.values(feature)[:COMPARED_ROWS]))

    def _shorter(self, feature: Expr) -> list[Expr]:
        variants = [*shortened(feature, self.columns), *forms.unshifted(feature)]
        bare = (forms.bare(each, self.spans) for each in variants)
        return [each for each in bare if each.size < feature.size]

    def _is_useful(self, feature: Expr) -> bool:
        """Trees already have each column's order, and any set of a category's levels."""
        read = [self.inputs[number] for number in feature.columns]
        if not read or (len(read) == 1 and read[0].kind is not Kind.FLOAT):
            return False
        values = self.values(feature)
        likeness = abs(self._own_ranks @ forms.ranks(values[:COMPARED_ROWS]))
        if not np.isfinite(values).all() or not np.ptp(values) or likeness.max(initial=0) > forms.ALIKE:
            return False
        suspects = {self.given[likeness.argmax()], *feature.columns} & {*self.given} if self.given else ()
        return not any(forms.is_monotone_in(values, self.columns[number]) for number in suspects)
