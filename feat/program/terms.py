"""Arithmetic on formulas that turns numbers into weights and shifts, rather than nodes, where it can."""

import math
from collections.abc import Callable
from typing import NamedTuple

from feat.data.inputs import Kind
from feat.program.evaluate import evaluate
from feat.program.expression import Expr, constant
from feat.program.nodes import NODES, Op


class Term(NamedTuple):
    """A formula times a weight, which the node above it will take over."""

    expression: Expr
    weight: float = 1.0

    @property
    def kind(self) -> Kind:
        return self.expression.kind

    @property
    def number(self) -> float | None:
        """Its value, if it is a plain number."""
        return self.weight * self.expression.w1 if self.expression.op == Op.CONSTANT else None


def literal(value: float) -> Term:
    return Term(constant(value))


def as_float(term: Term) -> Term:
    return Term(Expr(Op.B2F, (term.expression,))) if term.kind is Kind.BOOL else term


def node(op: Op, *operands: Term, w1: float = 1.0) -> Term:
    """`op` of the operands, or its value if they are all numbers. `w1` is for a node with one operand."""
    kinds = NODES[op].inputs
    typed = [as_float(t) if kind is Kind.FLOAT else t for t, kind in zip(operands, kinds, strict=True)]
    weights = [*(operand.weight for operand in typed[-2:]), w1]
    expression = Expr(op, tuple(operand.expression for operand in typed), weights[0], weights[1])
    is_fixed = all(operand.number is not None for operand in typed) and not expression.is_table
    if expression.kind is Kind.FLOAT and is_fixed:
        value = float(evaluate(expression, {}, 1)[0])
        if math.isfinite(value):
            return literal(value)
    return Term(expression)


def settle(term: Term) -> Expr:
    """The term as a float formula of its own, with nothing above to take its weight."""
    expression, weight = as_float(term)
    if weight == 1 or expression.is_table:  # a table's numbers take over any factor
        return expression
    if expression.op in (Op.MUL, Op.DIV):
        return expression._replace(w0=expression.w0 * weight)
    if expression.op == Op.IF:
        return expression._replace(w1=expression.w1 * weight)
    return Expr(Op.MUL, (constant(weight), expression))


def scale(term: Term, factor: float) -> Term:
    if term.number is not None:
        return literal(term.number * factor)
    return Term(as_float(term).expression, term.weight * factor)


def add(a: Term, b: Term, shifts: bool = True) -> Term:
    for term, offset in ((a, b.number), (b, a.number)):
        leaf = term.expression
        if shifts and offset is not None and leaf.op == Op.COLUMN and term.weight != 0:
            return Term(leaf._replace(w1=leaf.w1 + offset / term.weight), term.weight)
    if b.weight < 0:
        return node(Op.SUB, a, scale(b, -1))
    return node(Op.ADD, a, b)


def multiply(a: Term, b: Term) -> Term:
    for term, factor in ((a, b.number), (b, a.number)):
        if factor is not None:
            return scale(term, factor)
    for term, other in ((a, b), (b, a)):
        if _is_slope(term):
            return _within_slope(term, multiply, other)
        if (condition := _condition(term)) is not None and other.expression.op != Op.EFFECT:
            return scale(node(Op.IF, Term(condition), Term(other.expression)), a.weight * b.weight)
    if b.expression.op == Op.EFFECT:  # a slope for each level has its table first
        a, b = b, a
    return scale(node(Op.MUL, Term(a.expression), Term(b.expression)), a.weight * b.weight)


def _is_slope(term: Term) -> bool:
    return term.expression.op == Op.MUL and term.expression.is_table


def _within_slope(slope: Term, operation: Callable[[Term, Term], Term], other: Term) -> Term:
    """`effect(town)*a*b` is a slope in `a*b`."""
    table, factor = slope.expression.children
    return multiply(Term(table), operation(Term(factor), other))


def product_of(factors: list[Term]) -> Term:
    """In halves, to keep the formula shallow."""
    if len(factors) < 2:
        return factors[0] if factors else literal(1)
    middle = (len(factors) + 1) // 2
    return multiply(product_of(factors[:middle]), product_of(factors[middle:]))


def _condition(term: Term) -> Expr | None:
    if term.expression.op == Op.B2F:
        return term.expression.children[0]
    return term.expression if term.kind is Kind.BOOL else None


def divide(a: Term, b: Term) -> Term:
    if b.number and a.number is None:
        return Term(as_float(a).expression, a.weight / b.number)
    if _is_slope(a):
        return _within_slope(a, divide, b)
    if a.expression.op == Op.EFFECT:
        return multiply(a, divide(literal(1), b))
    return scale(node(Op.DIV, Term(a.expression), b), a.weight)


def absolute(term: Term) -> Term:
    """There is no node for it, but `pow` takes the size of its base."""
    return node(Op.POW, without_abs(term), literal(1))


def without_abs(term: Term) -> Term:
    """The operand of `abs`, for a function that ignores the sign anyway."""
    expression = term.expression
    if expression.op == Op.POW and Term(expression.children[1], expression.w1).number == 1:
        return Term(expression.children[0], term.weight * expression.w0)
    return term


def power(base: Term, exponent: Term) -> Term:
    """A whole exponent keeps the base's sign, as in mathematics. Any other takes its size."""
    size, k = without_abs(base), exponent.number
    if k in (2, 0.5):
        return node(Op.SQUARE if k == 2 else Op.SQRT, size)
    if k is None or k % 2 != 1 or (size is not base and base.weight > 0):
        return node(Op.POW, size, exponent)
    if k < 0:
        return divide(literal(1), power(base, literal(-k)))
    if k in (1, 3):
        return base if k == 1 else node(Op.CUBE, base)
    return multiply(base, power(base, literal(k - 1)))


def maximum(a: Term, b: Term) -> Term:
    if 0 in (a.number, b.number):
        return node(Op.RELU, b if a.number == 0 else a)
    return node(Op.ITE, node(Op.GT, a, b), a, b)


def minimum(a: Term, b: Term) -> Term:
    return scale(maximum(scale(a, -1), scale(b, -1)), -1)


def compare(sign: str, a: Term, b: Term) -> Term:
    if sign == "!=":
        return node(Op.NOT, compare("==", a, b))
    if sign == "<" and b.number is not None:
        return node(Op.SPLIT, a, w1=b.number)
    return node({"<": Op.LT, "<=": Op.LE, ">": Op.GT, ">=": Op.GE, "==": Op.EQ}[sign], a, b)
