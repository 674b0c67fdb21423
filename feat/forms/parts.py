"""A form with a formula in place of each of its unknown parts."""

import itertools
from collections.abc import Iterator, Sequence
from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from feat.data.inputs import Input, Kind
from feat.forms.equation import Constant, Equation, lifted, named, substituted, total
from feat.forms.least_squares import LeastSquares, Rows
from feat.forms.parse import UNKNOWN, Form, Unknown
from feat.model.form import Part
from feat.program import terms
from feat.program.derive import with_weights
from feat.program.evaluate import evaluate
from feat.program.expression import Expr, apply, constant
from feat.program.nodes import Op
from feat.program.terms import Term
from feat.program.text import Binding, operand_text

ONE = constant(1.0)
FLAT = Part((ONE,), (1.0,))
SKEWED = 10  # a series is in the logarithm of a positive column whose ends are this many times apart


class Guess(NamedTuple):
    form: Form
    named: np.ndarray  # the numbers of the named constants
    parts: tuple[Part, ...]

    def assembled(self) -> tuple[Equation, np.ndarray]:
        """After the named constants come, for each part, its coefficients and the numbers in its features."""
        constants = list(self.form.named)
        leaves = {}

        def new_constant(value: float) -> Expr:
            constants.append(Constant(start=value))
            return named(len(constants) - 1)

        for place, part in enumerate(self.parts, len(constants)):
            factors = list(map(new_constant, part.coef))
            features = [lifted(each, new_constant) for each in part.features]
            leaves[~place] = total(list(map(partial(apply, Op.MUL), factors, features)))
        equation = Equation(substituted(self.form.equation.expression, leaves), tuple(constants))
        return equation, np.r_[self.named, equation.vector("start")[len(self.named) :]]

    def at(self, numbers: np.ndarray) -> "Guess":
        """The inverse of `assembled`. A feature whose coefficient is 0 is left out."""
        rest = iter(numbers[len(self.named) :].tolist())
        parts = []
        for part in self.parts:
            coef = [next(rest) for _ in part.coef]
            pairs = zip([_pruned(with_weights(each, rest)) for each in part.features], coef, strict=True)
            parts.append(Part(*zip(*[pair for pair in pairs if pair[1]] or [(ONE, 0.0)], strict=True)))
        return Guess(self.form, numbers[: len(self.named)], tuple(parts))

    def with_part(self, place: int, part: Part) -> "Guess":
        return self._replace(parts=(*self.parts[:place], part, *self.parts[place + 1 :]))

    def linearised(self, place: int, rows: Rows) -> Rows:
        """What one part should be on each row, and how much that matters: Gauss-Newton's working response."""
        part = self.parts[place]
        equation, numbers = self.with_part(place, Part((ONE, *part.features), (0.0, *part.coef))).assembled()
        earlier = self._replace(parts=self.parts[:place]).assembled()[0]
        values, slopes = LeastSquares(equation, rows).slopes(numbers)
        slope = np.nan_to_num(
            np.broadcast_to(slopes[len(earlier.constants)], len(values)), posinf=0, neginf=0
        )
        present = evaluate(expression_of(part), rows.columns, len(values))
        return Rows(rows.columns, present + (rows.y - values) / slope, rows.weights * np.square(slope))

    def written(self, inputs: Sequence[Input]) -> str:
        text = self.form.text
        for unknown, part in reversed(list(zip(self.form.unknowns, self.parts, strict=True))):
            before = text[: unknown.start]
            after = text[unknown.stop :]
            own = operand_text(expression_of(part), inputs, _binding(before.rstrip(), after.lstrip()))
            if own.startswith("-") and before.rstrip().endswith("+"):
                before = before.rstrip()[:-1] + "- "
                own = own[1:]
            elif own.startswith("-") and before.rstrip().endswith(("*", "-")):
                own = f"({own})"
            text = before + own + after
        return " ".join(text.strip().splitlines())


def _pruned(node: Expr) -> Expr:
    """Without the terms of its sums whose weight is 0."""
    node = node._replace(children=tuple(map(_pruned, node.children)))
    if node.op == Op.ADD and node.w0 and not node.w1:
        return terms.settle(Term(node.children[0], node.w0))
    if node.op == Op.ADD and node.w1 and not node.w0:
        return terms.settle(Term(node.children[1], node.w1))
    return node


def bare(part: Part) -> Guess:
    """For a form that is nothing but this part."""
    return Guess(Form(UNKNOWN, Equation(named(0), (Constant(UNKNOWN),)), (), ()), np.empty(0), (part,))


def _binding(before: str, after: str) -> Binding:
    if before.endswith(("**", "^")) or after.startswith(("**", "^")):
        return Binding.ATOM
    if before.endswith("/"):
        return Binding.POWER
    return Binding.PRODUCT if before.endswith(("*", "-")) or after.startswith(("*", "/")) else Binding.SUM


def expression_of(part: Part) -> Expr:
    each = map(terms.scale, map(Term, part.features), part.coef)
    return terms.settle(reduce(partial(terms.add, shifts=False), each))


def operands(unknown: Unknown, inputs: Sequence[Input]) -> list[Expr]:
    """The numbers and conditions that the part may read. A category gives a test for each level."""
    return [
        each
        for argument in unknown.arguments
        for each in (
            [apply(Op.SPLIT_C, argument, w1=float(k)) for k in range(len(inputs[argument.column].levels))]
            if argument.kind is Kind.CATEGORY
            else [argument]
        )
    ]


def powers(given: Sequence[Expr], columns: np.ndarray, degree: int, in_logs: bool) -> Iterator[Expr]:
    """The terms of a polynomial in these operands, each scaled to run from -1 to 1, lowest degree first."""
    axes = []
    most = []
    for operand in (terms.as_float(Term(each)).expression for each in given):
        values = np.unique(evaluate(operand, columns, columns.shape[1]))
        if values[0] > 0 and (in_logs or values[-1] > SKEWED * values[0]):
            operand = apply(Op.LOG, operand)
            values = np.log(values)
        if len(values) > 1:
            centred = apply(Op.ADD, constant(float(-values[[0, -1]].mean())), operand)
            axes.append(apply(Op.MUL, constant(float(2 / np.ptp(values))), centred))
            most.append(len(values) - 1)
    for order in range(1, degree + 1):
        for chosen in itertools.combinations_with_replacement(range(len(axes)), order):
            if all(chosen.count(each) <= most[each] for each in chosen):
                yield reduce(partial(apply, Op.MUL), (axes[each] for each in chosen))


def series(features: Sequence[Expr], values: Rows, in_logs: bool) -> Part:
    """The sum of the features that is nearest to these values, or the exponential of such a sum."""
    lines = np.array([evaluate(each, values.columns, len(values.y)) for each in (ONE, *features)])
    roots = np.sqrt(values.weights)
    target = values.y
    if in_logs:
        roots = 1.0 * (roots > 0)
        target = np.log(abs(target) + 1e-300)
    coef = np.linalg.lstsq((lines * roots).T, target * roots, rcond=1e-10)[0].tolist()
    if not in_logs:
        return Part((ONE, *features), tuple(each or 1e-300 for each in coef))
    exponent = total([apply(Op.ADD, constant(0.0), f, w1=c) for f, c in zip(features, coef[1:], strict=True)])
    return Part((apply(Op.EXP, exponent),), (float(np.sign(values.y.sum()) * np.exp(coef[0])),))
