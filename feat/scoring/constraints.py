"""Monotony as a rule of the search: which terms can take part, and which breaks a model's proof.

A term that reads a constrained input is taken with its numbers held in their training ranges, as it can ship.
"""

from collections.abc import Iterable, Sequence

import numpy as np

from feat.data.inputs import Input
from feat.errors import InputError
from feat.program.expression import Expr, shape
from feat.program.monotony import ANY_NUMBER, HeldTerm, held_in_training, never_falls, term_slope
from feat.program.text import formula
from feat.scoring.terms import Term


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

    def wrong_way(self, terms: Iterable[Term], coef: np.ndarray, required: Sequence[Expr]) -> Expr | None:
        """The `culprit` in a model under search. `coef` is standardised, and has the formulas first."""
        if not self:
            return None
        formulas, kept = [each for each in terms if not each.levels], set(map(shape, required))
        index = self.culprit(
            [self.term(each.feature) for each in formulas],
            coef[:, : len(formulas)] / [each.scale for each in formulas],
            [shape(each.feature) in kept for each in formulas],
        )
        return None if index is None else formulas[index].feature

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
