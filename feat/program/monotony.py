"""Proof that a sum of formulas never falls, or never rises, with one input.

Interval arithmetic bounds each formula's slope: the change in its value over the change in the input, between
any two rows that differ in that input alone. A jump is an unbounded slope of its sign.
"""

import math
import sys
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from feat.data.inputs import Input, Kind
from feat.program.expression import Expr, apply, column, constant
from feat.program.guards import Held
from feat.program.nodes import Op
from feat.program.ranges import Span, operand_ranges, ranges

HALVINGS = 5  # of the input's range, where the whole of it gives no proof
FLAT, UNKNOWN = Span(0.0, 0.0), Span()
ANY_NUMBER = Span(-sys.float_info.max, sys.float_info.max)


class HeldTerm(NamedTuple):
    """A formula with the guards that bear on its slope."""

    expression: Expr
    held: Held = ()
    bounds: tuple[float, float] | None = None  # its value is clipped to these


@np.errstate(all="ignore")
def never_falls(terms: Sequence[HeldTerm], coef: Sequence[float], number: int, item: Input) -> bool:
    """Whether the weighted sum is proved not to fall as input `number` rises, on any row at all."""
    pairs = zip(terms, coef, strict=True)
    moved = [(term, float(weight)) for term, weight in pairs if weight and number in term.expression.columns]

    def holds(low: float, high: float, halvings: int = 0) -> bool:
        if sum(term_slope(term, number, low, high).times(weight).low for term, weight in moved) >= 0:
            return True
        middle = low / 2 + high / 2
        return halvings > 0 and holds(low, middle, halvings - 1) and holds(middle, high, halvings - 1)

    if item.kind is not Kind.FLOAT or item.span is None:
        return holds(*ANY_NUMBER[:2])
    low, high = item.span
    return holds(low, high, HALVINGS) and holds(ANY_NUMBER.low, low) and holds(high, ANY_NUMBER.high)


@lru_cache(2**14)  # a search asks about the same terms again and again
@np.errstate(all="ignore")
def term_slope(term: HeldTerm, number: int, low: float, high: float) -> Span:
    """Between any two values of the input from `low` to `high`. Unknown if the formula may be invalid there,
    as it then jumps to its fill."""
    limits = {i: Span(least, greatest) for i, least, greatest in term.held}
    spans = [limits.get(i, ANY_NUMBER) for i in range(max(term.expression.columns | {number}) + 1)]
    own = spans[number]
    if high <= own.low or low >= own.high:
        return FLAT
    spans[number] = Span(max(low, own.low), min(high, own.high))
    if not all(_is_finite(node, spans) for node in term.expression.walk()):
        return UNKNOWN
    found, values = _slope(term.expression, number, spans), ranges(term.expression, spans)
    is_clipped = term.bounds is not None and (values.low < term.bounds[0] or values.high > term.bounds[1])
    return _either(found, FLAT) if is_clipped or low < own.low or high > own.high else found


def _is_finite(node: Expr, spans: Sequence[Span]) -> bool:
    parts = [ranges(node, spans), *(operand_ranges(node, spans) if node.children else ())]
    return all(math.isfinite(end) for part in parts for end in part[:2])


def _product(*factors: Expr, by: float = 1.0) -> Expr:
    return apply(Op.MUL, _product(*factors[:-1], by=by) if factors[1:] else constant(by), factors[-1])


def _one_less(node: Expr, by: float = 1.0) -> Expr:
    return apply(Op.SUB, _ONE, node, w1=by)


def _inverse(node: Expr) -> Expr:
    return apply(Op.DIV, _ONE, node)


# Each node's derivatives by its operands, as formulas of those, of its value, and of a jump's slope.
_A, _B, _V, _JUMP = map(column, range(4))
_ZERO, _ONE, _MINUS_ONE = map(constant, (0.0, 1.0, -1.0))
_SIGN, _DROP = apply(Op.SIGN, _A), _product(_JUMP, by=-1)
_DERIVATIVES = {
    Op.ADD: (_ONE, _ONE),
    Op.SUB: (_ONE, _MINUS_ONE),
    **dict.fromkeys((Op.MUL, Op.IF, Op.AND), (_B, _A)),
    Op.DIV: (_inverse(_B), _product(_V, _inverse(_B), by=-1)),
    Op.EXP: (_V, _ZERO),
    Op.SIN: (apply(Op.COS, _A), _ZERO),
    Op.COS: (apply(Op.SIN, _A, w0=-1), _ZERO),
    Op.TANH: (_one_less(apply(Op.SQUARE, _V)), _ZERO),
    Op.ARCTAN: (_inverse(_one_less(apply(Op.SQUARE, _A), -1)), _ZERO),
    Op.ARCSIN: (apply(Op.POW, _one_less(apply(Op.SQUARE, _A)), constant(-0.5)), _ZERO),
    Op.RELU: (apply(Op.STEP, _A), _ZERO),
    Op.LOG: (_inverse(_A), _ZERO),
    Op.SQRT: (_product(_SIGN, apply(Op.POW, _V, _MINUS_ONE), by=0.5), _ZERO),
    Op.SQUARE: (_product(_A, by=2), _ZERO),
    Op.CUBE: (_product(apply(Op.SQUARE, _A), by=3), _ZERO),
    Op.POW: (_product(_B, _SIGN, apply(Op.POW, _A, column(1, shift=-1))), _product(_V, apply(Op.LOG, _A))),
    Op.LOGIT: (_product(_V, _one_less(_V)), _ZERO),
    Op.GAUSS: (_product(apply(Op.SUB, _B, _A), _V, by=2), _ZERO),
    Op.GAUSS2D: (_product(_A, _V, by=-1), _product(_B, _V, by=-1)),
    Op.B2F: (_ONE, _ZERO),
    Op.NOT: (_MINUS_ONE, _ZERO),
    Op.OR: (_one_less(_B), _one_less(_A)),
    Op.XOR: (_one_less(_B, 2), _one_less(_A, 2)),
    **dict.fromkeys((Op.STEP, Op.SIGN, Op.GT, Op.GE), (_JUMP, _DROP)),
    **dict.fromkeys((Op.SPLIT, Op.LT, Op.LE), (_DROP, _JUMP)),
}


def _slope(node: Expr, number: int, spans: Sequence[Span]) -> Span:
    if number not in node.columns:
        return FLAT
    if not node.children:
        return Span(1.0, 1.0)
    if node.op == Op.CURVE:
        rises = np.r_[0, np.diff(node.table) / np.diff(node.knots)]
        return _times(Span(float(rises.min()), float(rises.max())), _slope(node.children[0], number, spans))
    if node.op == Op.EFFECT:
        return UNKNOWN
    below = [_slope(child, number, spans) for child in node.children]
    first, second = [*below[-2:], FLAT][:2]
    inner, (a, b) = (first.times(node.w0), second.times(node.w1)), operand_ranges(node, spans)
    if node.op == Op.ITE:
        return _sum(_either(*inner), _times(below[0], _sum(a, b.times(-1))))
    if node.op not in _DERIVATIVES:
        return UNKNOWN
    value = ranges(node, spans)
    known = [a, b, value, FLAT if value.low == value.high else Span(0.0, math.inf)]
    outer = (ranges(derivative, known) for derivative in _DERIVATIVES[node.op])
    return _sum(*map(_times, outer, inner))


def _sum(a: Span, b: Span) -> Span:
    return ranges(apply(Op.ADD, _A, _B), [a, b])


def _times(a: Span, b: Span) -> Span:
    return ranges(apply(Op.MUL, _A, _B), [a, b])


def _either(a: Span, b: Span) -> Span:
    return Span(min(a.low, b.low), max(a.high, b.high))
