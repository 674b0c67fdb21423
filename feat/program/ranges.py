"""The values that a formula can take, by interval arithmetic, and whether a reader would accept it there."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from feat.data.inputs import Input, Kind
from feat.program.expression import Expr
from feat.program.nodes import CONSTANT_OPS, NODES, Op

SATURATED = 10.0  # tanh or a sigmoid that runs this far to both sides is a condition in disguise
STRAIGHT = 0.2  # exp or an arc over no more than this is a line in disguise
LEAST_POWER = 0.05  # a term with a smaller one is a logarithm in disguise
POINTS_PER_WAVE = 4  # with fewer values in a period, a sine is only a table of numbers
NEVER_NEGATIVE = 0.0  # as the unused `w1` of a logarithm or a root: no training row gave it a negative
_MARKED = frozenset({Op.LOG, Op.SQRT})


class Span(NamedTuple):
    """Every value lies from `low` to `high`, and there are at most `values` different ones."""

    low: float = -math.inf
    high: float = math.inf
    values: float = math.inf

    @classmethod
    def of(cls, values: np.ndarray) -> "Span":
        distinct = np.unique(values)
        return cls(float(distinct[0]), float(distinct[-1]), len(distinct))

    @property
    def has_both_signs(self) -> bool:
        return self.low < 0 < self.high

    @property
    def holds_zero(self) -> bool:
        return self.low <= 0 <= self.high

    @property
    def size(self) -> "Span":
        """Of the absolute value."""
        ends = abs(self.low), abs(self.high)
        return Span(0.0 if self.holds_zero else min(ends), max(ends), self.values)

    def times(self, weight: float) -> "Span":
        if weight == 1:
            return self
        low, high = (weight * self.low, weight * self.high) if weight else (0.0, 0.0)
        return Span(min(low, high), max(high, low), self.values) if low <= high or high <= low else Span()


def spans_of(inputs: Sequence[Input]) -> list[Span]:
    """What the inputs held in training; anything, in a model that did not record it."""
    return [Span(*item.span) if item.span else Span() for item in inputs]


def ranges(node: Expr, spans: Sequence[Span]) -> Span:
    """Bounds that hold wherever each input is within its span. A column that appears twice may widen them."""
    if node.op in CONSTANT_OPS:
        return Span(node.w1, node.w1, 1)
    if node.op == Op.BOOL_COLUMN:
        return Span(0.0, 1.0, 2)
    if not node.children:
        low, high, count = spans[node.column]
        return Span(low + node.w1, high + node.w1, count)
    if node.op == Op.EFFECT:
        return _hull([0.0, *node.table], len(node.table) + 1)
    if node.op == Op.CURVE:
        inner = ranges(node.children[0], spans)
        places = [inner.low, inner.high, *(at for at in node.knots if inner.low < at < inner.high)]
        return _hull(np.interp(places, node.knots or [0], node.table or [0]).tolist(), inner.values)
    if node.op == Op.BAND:
        return Span(0.0, (count := len(node.knots) + len(node.children)) - 1, count)
    a, b = operand_ranges(node, spans)
    if node.op == Op.ADD and math.isfinite(
        a.low + b.low + a.high + b.high
    ):  # most nodes, so spare them NumPy
        return Span(a.low + b.low, a.high + b.high, a.values * b.values)
    if node.op in (Op.MUL, Op.IF):
        return _hull([x * y if x and y else 0.0 for x in a[:2] for y in b[:2]], a.values * b.values)
    with np.errstate(all="ignore"):
        return _apply(node.op, a, b)


def operand_ranges(node: Expr, spans: Sequence[Span]) -> tuple[Span, Span]:
    """Of a node's two weighted operands."""
    if len(node.children) == 1:
        return ranges(node.children[0], spans).times(node.w0), Span(node.w1, node.w1, 1)
    return ranges(node.children[-2], spans).times(node.w0), ranges(node.children[-1], spans).times(node.w1)


def needs_abs(node: Expr, spans: Sequence[Span]) -> bool:
    """Whether a logarithm, a root or a power can meet a negative number."""
    a, b = operand_ranges(node, spans)
    is_even = node.op == Op.POW and b.low == b.high and b.low % 2 == 0
    return a.low < 0 and not is_even


def shows_abs(node: Expr, spans: Sequence[Span]) -> bool:
    """Whether a logarithm, a root or a power is written with `abs`."""
    return needs_abs(node, spans) and not (node.op in _MARKED and node.w1 == NEVER_NEGATIVE)


def without_idle_abs(node: Expr, spans: Sequence[Span], ends: Callable[[Expr], Sequence[float]]) -> Expr:
    """Marks each logarithm and root whose operand keeps one sign on the rows, although intervals cannot prove
    it, as in `sqrt(a**2 - 2*a*b*cos(t) + b**2)`. `ends` gives a formula's least and greatest value there."""
    if not any(part.op in _MARKED for part in node.walk()):
        return node
    node = node._replace(children=tuple(without_idle_abs(child, spans, ends) for child in node.children))
    if node.op not in _MARKED or not needs_abs(node, spans):
        return node
    low, high = ends(node.children[0])
    if low >= 0 or high <= 0:
        return node._replace(w0=math.copysign(node.w0, low + high), w1=NEVER_NEGATIVE)
    return node._replace(w1=1.0)


def admissible(feature: Expr, spans: Sequence[Span]) -> bool:
    """False for a pole or a kink of `abs` inside the data, a sine that never turns or that only labels a few
    values, an exponential that hardly bends, a power that is really a logarithm, and a smooth step that is
    really a condition."""
    if feature.op == Op.POW and operand_ranges(feature, spans)[1].size.high < LEAST_POWER:
        return False
    return not any(_is_flawed(node, spans) for node in feature.walk() if node.op in _WATCHED)


_WATCHED = frozenset({Op.DIV, Op.LOG, Op.SQRT, Op.POW, Op.EXP, Op.SIN, Op.COS, Op.TANH, Op.LOGIT})
_WATCHED |= {Op.ARCTAN, Op.ARCSIN}


def _is_flawed(node: Expr, spans: Sequence[Span]) -> bool:
    a, b = operand_ranges(node, spans)
    match node.op:
        case Op.DIV:
            return b.holds_zero
        case Op.LOG:
            return a.holds_zero
        case Op.SQRT | Op.POW:
            return (a.has_both_signs and shows_abs(node, spans)) or (a.holds_zero and b.low < 0)
        case Op.EXP:
            return a.high - a.low < STRAIGHT
        case Op.ARCTAN | Op.ARCSIN:
            return a.size.high < STRAIGHT
        case Op.SIN | Op.COS:
            return not _turns(node.op, a) or POINTS_PER_WAVE * (a.high - a.low) > math.tau * a.values
    return min(-a.low, a.high) > SATURATED


def _turns(op: Op, a: Span, every: float = math.pi, first: float = 0.0) -> bool:
    """Whether a wave passes a turning point: those from `first` on, `every` apart, as a cosine has them."""
    low, high = ((end - first - (op == Op.SIN) * math.pi / 2) / every for end in a[:2])
    return not high - low < 1 or math.floor(high) > math.floor(low)


def _hull(values: Sequence[float], count: float) -> Span:
    if any(map(math.isnan, values)):
        return Span(values=count)
    return Span(float(min(values)), float(max(values)), count)


def _apply(op: Op, a: Span, b: Span) -> Span:
    value, count = NODES[op].value, a.values * b.values

    def corners(a: Span, b: Span = b) -> Span:
        """For a function that is monotone in each operand."""
        return _hull([value(np.float64(x), np.float64(y)) for x in a[:2] for y in b[:2]], count)

    match op:
        case Op.DIV if b.holds_zero:
            return Span(values=count)
        case Op.LOG | Op.SQRT | Op.SQUARE | Op.POW:
            return corners(a.size)
        case Op.SIN | Op.COS:
            ends = corners(a) if a.high - a.low < math.tau else a
            low, high = _turns(op, a, math.tau, math.pi), _turns(op, a, math.tau)
            return Span(-1.0 if low else ends.low, 1.0 if high else ends.high, count)
        case Op.GAUSS:
            return corners(_apply(Op.SUB, a, b).size, Span(0.0, 0.0))
        case Op.GAUSS2D:
            return corners(a.size, b.size)
        case Op.ITE:
            return _hull([*a[:2], *b[:2]], a.values + b.values)
        case Op.EQ | Op.SPLIT_C:
            return Span(0.0, 1.0, 2)
    whole = corners(a)
    return whole._replace(values=2) if NODES[op].output is Kind.BOOL else whole
