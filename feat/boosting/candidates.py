"""Formulas that might help, tidied, priced and ranked by the cheap judge."""

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

import numpy as np

from feat.boosting import forms
from feat.boosting.steps import Lack, binned
from feat.data.inputs import Input, Kind, View
from feat.program.evaluate import evaluate
from feat.program.expression import Expr, Limits, apply, column, shape
from feat.program.nodes import COLUMN_OPS, Op
from feat.program.ranges import admissible, spans_of
from feat.program.variants import shortened

PAIRED = 16  # every pair of this many columns is tried, beside what evolves
COMPARED_ROWS = 2048  # enough to tell whether two columns have the same order
NUMBER = 2.0  # the deviance that a tuned number gains by chance, with a margin
TIDIED = 8
EFFORT = 0.02  # the share of its gain that each node of a formula costs its reader
SLACK = 0.05  # the share of its promise that a formula may lose by being made shorter


class Candidate(NamedTuple):
    expression: Expr
    promise: float  # the judge's gain beyond that of its columns alone, less its price
    ranks: np.ndarray
    origin: str = ""


class Pool:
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
        self._steps: dict[Expr, np.ndarray] = {}

    @cached_property
    def _own_ranks(self) -> np.ndarray:
        own = (
            row for item, row in zip(self.inputs, self.columns, strict=True) if item.view is not View.GROUP
        )
        return np.array([forms.ranks(values[:COMPARED_ROWS]) for values in own])

    def values(self, feature: Expr) -> np.ndarray:
        return evaluate(feature, self.columns, self.columns.shape[1])

    def steps(self, feature: Expr) -> np.ndarray:
        if feature not in self._steps:
            self._steps[feature] = binned(self.values(feature))
        return self._steps[feature]

    def price(self, feature: Expr) -> float:
        """The deviance that choosing its columns and its numbers would gain on noise."""
        parts = list(feature.walk())
        leaves = sum(part.op in COLUMN_OPS for part in parts)
        numbers = sum(abs(w) not in (0, 1) for part in parts for w in (part.w0, part.w1))
        others = len(parts) - 2 * leaves + 1
        return self.parsimony * (leaves * math.log(len(self.inputs) + 1) + NUMBER * (numbers + others))

    def pairs(self, whole: Lack) -> Iterator[Expr]:
        """Group statistics, and sums, differences, products and ratios of the columns that matter most."""
        floats = [column(number) for number, item in enumerate(self.inputs) if item.kind is Kind.FLOAT]
        own = [leaf for leaf in floats if self.inputs[leaf.column].view is not View.GROUP]
        named = {self._name(leaf.column): leaf for leaf in own}
        for leaf in floats[len(own) :]:
            yield leaf
            if averaged := named.get(self.inputs[leaf.column].mean_of):
                yield from self._joined(averaged, leaf)
        own.sort(key=lambda leaf: -whole.gain(self.steps(leaf)))
        for a, b in combinations(own[:PAIRED], 2):
            yield from self._joined(a, b)

    def _name(self, number: int) -> str:
        from feat.program.text import input_name

        return input_name(self.inputs[number])

    def _joined(self, a: Expr, b: Expr) -> Iterator[Expr]:
        if self.allowed & {Op.ADD, Op.SUB}:
            yield from (apply(Op.ADD, a, b, w1=sign) for sign in (1.0, -1.0))
        if Op.MUL in self.allowed:
            yield apply(Op.MUL, a, b)
        if Op.DIV in self.allowed:
            yield apply(Op.DIV, *((b, a) if self.spans[b.column].holds_zero else (a, b)))

    def ranked(self, features: Iterable[Expr], lack: Lack, origin: str = "") -> list[Candidate]:
        """The most promising, in their shortest forms."""
        alone: dict[int, float] = {}

        def promise(feature: Expr) -> float:
            fits = feature.size <= self.limits.size and feature.depth <= self.limits.depth
            if not fits or not admissible(feature, self.spans):
                return -math.inf
            for number in feature.columns - alone.keys():
                is_own = self.inputs[number].view is not View.GROUP
                alone[number] = max(lack.gain(binned(self.columns[number])), 0) if is_own else 0
            gain = lack.gain(self.steps(feature)) - max([0, *(alone[number] for number in feature.columns)])
            return gain * (1 - EFFORT) ** feature.size - self.price(feature)

        scores = {feature: promise(feature) for feature in features}
        found: dict[object, Candidate] = {}
        for feature in sorted(scores, key=scores.__getitem__, reverse=True):
            if len(found) == TIDIED or scores[feature] == -math.inf:
                break
            if not self._is_useful(feature):
                continue
            feature = forms.bare(feature, self.spans)
            least = promise(feature) - SLACK * abs(promise(feature))
            while (shorter := self._shorter(feature)) and promise(best := max(shorter, key=promise)) >= least:
                feature = best
            feature = next((each for each in forms.roundings(feature) if promise(each) >= least - 1), feature)
            if (score := promise(feature)) > -math.inf and (made := self.candidate(feature, score)):
                found.setdefault(shape(feature), made._replace(origin=origin))
        return sorted(found.values(), key=lambda each: -each.promise)

    def candidate(self, feature: Expr, promise: float) -> Candidate | None:
        if not self._is_useful(feature):
            return None
        return Candidate(feature, promise, forms.ranks(self.values(feature)[:COMPARED_ROWS]))

    def _shorter(self, feature: Expr) -> list[Expr]:
        variants = [*shortened(feature, self.columns), *forms.unshifted(feature)]
        return [
            each for each in (forms.bare(one, self.spans) for one in variants) if each.size < feature.size
        ]

    def _is_useful(self, feature: Expr) -> bool:
        """Trees already have each column's order, and any set of a category's levels."""
        read = [self.inputs[number] for number in feature.columns]
        if not read or (len(read) == 1 and read[0].kind is not Kind.FLOAT):
            return False
        values = self.values(feature)
        likeness = abs(self._own_ranks @ forms.ranks(values[:COMPARED_ROWS]))
        if not np.isfinite(values).all() or not np.ptp(values) or likeness.max() > forms.ALIKE:
            return False
        suspects = {int(likeness.argmax()), *(number for number in feature.columns if number < len(likeness))}
        return not any(forms.is_monotone_in(values, self.columns[number]) for number in suspects)
