"""Monotony as a rule of the search: which terms can take part, and which breaks a model's proof.

A term that reads a constrained input is taken with its numbers held in their training ranges, as it can ship.
"""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import isotonic_regression

from feat.data.inputs import Input
from feat.errors import InputError
from feat.program.evaluate import evaluate
from feat.program.expression import Expr, shape
from feat.program.guards import held_in_training
from feat.program.monotony import ANY_NUMBER, HeldTerm, never_falls, term_slope
from feat.program.nodes import Op
from feat.program.text import formula
from feat.scoring.design import Design

AGAINST = 0.15  # the share of a curve's variance that may go against its constraint, until it is drawn


class Constraints:
    """False if there are none."""

    def __init__(self, inputs: Sequence[Input], signs: Sequence[tuple[int, int]] = ()) -> None:
        self.inputs, self.signs, self._numbers = inputs, signs, {number for number, _ in signs}

    def __bool__(self) -> bool:
        return bool(self.signs)

    def touches(self, feature: Expr) -> bool:
        return not self._numbers.isdisjoint(feature.columns)

    def term(self, feature: Expr) -> HeldTerm:
        return HeldTerm(feature, held_in_training(feature, self.inputs) if self.touches(feature) else ())

    def broken(self, terms: Sequence[HeldTerm], coef: np.ndarray) -> tuple[int, int, np.ndarray] | None:
        """An input whose constraint is not proved, its sign, and the output's coefficients."""
        for number, sign in self.signs:
            for own in coef:
                if not never_falls(terms, sign * own, number, self.inputs[number]):
                    return number, sign, own
        return None

    def culprit(self, terms: Sequence[HeldTerm], coef: np.ndarray, spared: Sequence[bool] = ()) -> int | None:
        """None if every constraint is proved. Else the term that can go furthest the wrong way; one that
        is `spared` only if no other can. `coef` is (outputs, terms), in the terms' own units."""
        if (found := self.broken(terms, coef)) is None:
            return None
        number, sign, own = found
        worst = {
            index: term_slope(term, number, *ANY_NUMBER[:2]).times(sign * weight).low
            for index, (term, weight) in enumerate(zip(terms, own.tolist(), strict=True))
            if weight and number in term.expression.columns
        }
        return min(worst, key=lambda index: (worst[index] >= 0, any(spared[index : index + 1]), worst[index]))

    def admits(self, feature: Expr) -> bool:
        """Of the tables, only a constrained input's own curve can be made monotone in it."""
        is_own_curve = feature.op == Op.CURVE and feature.children[0].op == Op.COLUMN
        return not feature.is_table or is_own_curve or not self.touches(feature)

    def wrong_way(self, design: Design, coef: np.ndarray, required: Sequence[Expr]) -> Expr | None:
        """The `culprit` in a model under search. An input's curve and its other own terms will be made
        monotone together, so they need only mostly go the right way, and the rest is proved without them."""
        if not self:
            return None
        formulas = dict(enumerate(design.terms[: design.dense_count - 1], 1))
        for term, table in design.tables(coef):
            if not self.admits(term.feature):
                return term.feature
            if term.smoother and self.touches(term.feature):
                centres, number = term.smoother.centres, min(term.feature.columns)
                own = {i: each for i, each in formulas.items() if merges(each.feature, number, required)}
                for place, each in own.items():
                    values = evaluate(formulas.pop(place).feature, {number: centres}, len(centres))
                    table = table + np.outer(coef[:, place], np.nan_to_num(values) / each.scale)
                if not all(map(_mostly_rises, dict(self.signs)[number] * table)):
                    return term.feature
        terms, kept = list(formulas.values()), set(map(shape, required))
        index = self.culprit(
            [self.term(each.feature) for each in terms],
            coef[:, list(formulas)] / [each.scale for each in terms],
            [shape(each.feature) in kept for each in terms],
        )
        return None if index is None else terms[index].feature

    def refusal(self, required: Sequence[Expr]) -> InputError:
        """For required features that cannot be fitted within the constraints."""
        for feature in required:
            for number, _ in self.signs:
                own = Constraints(self.inputs, [pair for pair in self.signs if pair[0] == number])
                if all(own.broken([self.term(feature)], np.full((1, 1), sign)) for sign in (1, -1)):
                    return InputError(
                        f"The required feature {formula(feature, self.inputs)!r} breaks monotonic_cst: it "
                        f"cannot be proved monotone in {self.inputs[number].column!r}. Change one of them."
                    )
        names = " and ".join(repr(formula(each, self.inputs)) for each in required if self.touches(each))
        return InputError(
            f"The required feature {names} breaks monotonic_cst: on these rows, its fit goes the other way. "
            "Leave it out, or check the constraint's sign."
        )


def merges(feature: Expr, number: int, required: Sequence[Expr]) -> bool:
    """Whether a formula becomes part of this input's curve. A wave does not: it goes on past the data."""
    has_wave = any(part.op in (Op.SIN, Op.COS) for part in feature.walk())
    return feature.columns == {number} and not has_wave and shape(feature) not in map(shape, required)


def _mostly_rises(values: np.ndarray) -> bool:
    return bool(np.var(values - isotonic_regression(values).x) < AGAINST * np.var(values))
