"""The one simplifier: a formula as it is priced and printed, equal to it within the inputs' spans."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache

import numpy as np

from feat.data.inputs import Kind
from feat.program import terms
from feat.program.expression import Expr, constant
from feat.program.nodes import Op
from feat.program.numbers import shortest_between
from feat.program.ranges import Span, operand_ranges, ranges
from feat.program.scaling import FARTHEST, convert
from feat.program.terms import Term
from feat.program.text import weighted_children

FAR_SHIFT = 30.0  # a larger constant stays inside exp or sin: it is what keeps `year - 2010` small
REMOTE = math.log(1e4)  # an exponential that is never nearer to 1 asks for an absurd coefficient
_ONE = constant(1.0)
_POWERS = {Op.SQUARE: 2.0, Op.CUBE: 3.0, Op.SQRT: 0.5}

Sum = dict[Expr, float]  # each term's weight; that of `_ONE` is the constant


def simplify(feature: Expr, spans: Sequence[Span]) -> Expr:
    """A feature that is the same up to a factor and a constant, which the linear model supplies."""
    try:
        with np.errstate(all="ignore"):
            parts = _sum_of(_Simplifier(spans).term(feature))
            parts.pop(_ONE, None)
            return _anchored(_upright(_moved_out(_add_up(parts), spans), spans), spans)
    except (ArithmeticError, ValueError):  # a part of it is never finite
        return feature


class _Simplifier:
    def __init__(self, spans: Sequence[Span]) -> None:
        self.spans, self._known = spans, dict[Expr, Span]()

    def span(self, term: Term) -> Span:
        if term.expression not in self._known:
            self._known[term.expression] = ranges(term.expression, self.spans)
        return self._known[term.expression].times(term.weight)

    def term(self, node: Expr) -> Term:
        if not node.children or node.is_table:
            return Term(node)
        operands = [_times(self.term(child), weight) for weight, child in weighted_children(node)]
        plain = terms.node(node.op, *operands, w1=node.w1)
        span = self.span(plain)
        if span.low == span.high:
            is_bool = plain.kind is Kind.BOOL
            return Term(Expr(Op.BOOL_CONSTANT, w1=span.low)) if is_bool else terms.literal(span.low)
        return self._rewritten(plain, *operands)

    def _rewritten(self, plain: Term, first: Term, *rest: Term) -> Term:
        match plain.expression.op:
            case Op.ADD | Op.SUB:
                tidy = _add_up(_sum_of(plain))
                return tidy if tidy.expression.size < plain.expression.size else plain
            case Op.IF | Op.ITE if first.expression.op == Op.BOOL_CONSTANT:
                return rest[0] if first.expression.w1 else rest[-1]
            case Op.MUL | Op.DIV | Op.IF | Op.SQUARE | Op.CUBE | Op.SQRT | Op.POW | Op.EXP:
                tidy = _Product(self).of(plain)
                if tidy.expression == plain.expression:
                    return tidy
                is_shorter = _moved_out(tidy, self.spans).size <= _moved_out(plain, self.spans).size
                is_shorter |= plain.expression.op in _POWERS and first.expression.op == Op.EXP
                if plain.expression.op == Op.EXP:  # nobody leaves a logarithm in an exponent
                    is_shorter |= any(part.op == Op.LOG for part in _sum_of(first))
                return tidy if is_shorter and self.span(Term(tidy.expression)).size.high else plain
            case Op.GAUSS if first.expression.op == Op.COLUMN and first.expression.w1:  # two centres are one
                distance = terms.add(first, terms.literal(-plain.expression.w1))
                square = terms.node(Op.SQUARE, Term(distance.expression))
                return terms.node(Op.EXP, terms.scale(square, -(distance.weight**2)))
            case Op.LOG:
                return self._logarithm(first)
            case Op.SIN | Op.COS:
                return _wave(plain, first)
            case Op.RELU if self.span(first).low >= 0:
                return first
            case Op.RELU if first.expression.op in (Op.MUL, Op.DIV):
                return self._hinge(plain, first)
            case Op.NOT if first.expression.op == Op.NOT:
                return Term(first.expression.children[0])
            case Op.AND | Op.OR if first == rest[0] or rest[0].expression.op == Op.BOOL_CONSTANT:
                return first
            case Op.AND | Op.OR if first.expression.op == Op.BOOL_CONSTANT:
                return rest[0]
        return plain

    def _hinge(self, plain: Term, operand: Term) -> Term:
        """A factor that is never negative stands outside."""
        node = operand.expression
        a, b = (_times(Term(child), weight) for weight, child in weighted_children(node))
        if self.span(b).low >= 0:
            return terms.node(node.op, terms.node(Op.RELU, _times(a, operand.weight)), b)
        if self.span(a).low >= 0 and node.op == Op.MUL:
            return terms.node(node.op, a, terms.node(Op.RELU, _times(b, operand.weight)))
        return plain

    def _logarithm(self, operand: Term) -> Term:
        """A factor, a power and an exponential all come out of it."""
        product = _Product(self)
        product.take(operand, 1.0)
        if len(product.powers) > 1:
            product = _Product(self)
            product.factor, product.powers[operand.expression] = operand.weight, 1.0
        parts = product.exponent | {Expr(Op.LOG, (base,)): k for base, k in product.powers.items()}
        parts[_ONE] = parts.get(_ONE, 0.0) + math.log(abs(product.factor))
        return _add_up(parts)


class _Product:
    """A factor, times a power of each base, times the exponential of a sum."""

    def __init__(self, simplifier: _Simplifier) -> None:
        self.span, self.factor = simplifier.span, 1.0
        self.powers: Sum = defaultdict(float)
        self.exponent: Sum = defaultdict(float)

    def of(self, term: Term) -> Term:
        self.take(term, 1.0)
        self._complete_squares()
        if abs(self.exponent[_ONE]) < FAR_SHIFT:
            self.factor *= math.exp(self.exponent.pop(_ONE))
        ordered = sorted(self.powers.items(), key=lambda pair: _order(pair[0]))
        above = [self._power(base, k) for base, k in ordered if k > 0]
        if (exponent := _add_up(self.exponent)).number != 0:
            above.append(terms.node(Op.EXP, exponent))
        below = [self._power(base, -k) for base, k in ordered if k < 0]
        whole = (
            terms.divide(terms.product_of(above), terms.product_of(below))
            if below
            else terms.product_of(above)
        )
        is_moderate = all(1 / FARTHEST < abs(each) < FARTHEST for each in (self.factor, whole.weight))
        return terms.scale(whole, self.factor) if is_moderate else term

    def _complete_squares(self) -> None:
        """A peak shows its centre: `exp(-(x - 4)**2)` for `exp(-x*(x - 8))` or `exp(8*x - x**2)`."""
        for part, weight in list(self.exponent.items()):
            leaves = (part.children[0], part.children[-1]) if part.op in (Op.MUL, Op.SQUARE) else ()
            if not leaves or any(each.op != Op.COLUMN or each.column != leaves[0].column for each in leaves):
                continue
            plain, (a, b) = leaves[0]._replace(w1=0.0), (each.w1 for each in leaves)
            k = weight * part.w0 * (part.w1 if part.op == Op.MUL else part.w0)
            slope = self.exponent.get(plain, 0.0)
            if not k or (a == b and not slope):
                continue
            shift, span = (a + b + slope / k) / 2, self.span(Term(plain))
            if span.low < -shift < span.high:
                self.exponent[part] = self.exponent[plain] = 0.0
                self.exponent[Expr(Op.SQUARE, (plain._replace(w1=shift),))] += k
                self.exponent[_ONE] += k * (a * b - shift**2)

    def take(self, term: Term, k: float) -> None:
        """Multiplies by `term**k`. Unless k is whole, the term is never negative."""
        node, weight = terms.as_float(term)
        self.factor *= (weight if k % 1 == 0 else abs(weight)) ** k
        if k % 1 and weight < 0:  # the size of a negative value, which no other power of it can join
            self.powers[terms.absolute(Term(node)).expression] += k
            return
        operands = [_times(Term(child), each) for each, child in weighted_children(node)]
        own = _POWERS.get(node.op) or (operands[1].number if node.op == Op.POW else None)
        signs_allow = k % 1 == 0 or all(self.span(each).low >= 0 for each in operands)
        if node.op == Op.CONSTANT:
            self.factor *= node.w1**k
        elif node.op in (Op.MUL, Op.IF, Op.DIV) and signs_allow:
            self.take(operands[0], k)
            self.take(operands[1], -k if node.op == Op.DIV else k)
        elif own is not None and self._drops_abs(node.op, operands[0], own * k):
            sign = -1 if node.op != Op.CUBE and self.span(operands[0]).high <= 0 else 1
            self.take(_times(operands[0], sign), own * k)
        elif node.op == Op.EXP:
            for part, each in _sum_of(operands[0]).items():
                if part.op == Op.LOG and self.span(Term(part.children[0], part.w0)).low > 0:
                    self.take(Term(part.children[0], part.w0), each * k)
                else:
                    self.exponent[part] += each * k
        else:
            self.powers[node] += k

    def _drops_abs(self, op: Op, base: Term, k: float) -> bool:
        """Whether this power of the base's size can be taken of the base itself."""
        span = self.span(base)
        return span.low >= 0 or k % (1 if op == Op.CUBE else 2) == 0 or (span.high <= 0 and k % 1 == 0)

    def _power(self, base: Expr, k: float) -> Term:
        if k == 1 or base.op == Op.B2F:
            return Term(base)
        if k not in _POWERS.values() and self.span(Term(base)).low >= 0:
            return terms.node(Op.POW, Term(base), Term(_ONE, k))
        return terms.power(Term(base), Term(_ONE, k))


def _order(base: Expr) -> tuple[bool, bool, list[int]]:
    """Conditions come first, then plain columns, each in the table's order."""
    return base.op != Op.B2F, bool(base.children or base.w1), sorted(base.columns)


def _times(term: Term, weight: float) -> Term:
    return term if weight == 1 else Term(term.expression, term.weight * weight)


def _moved_out(term: Term, spans: Sequence[Span]) -> Expr:
    return convert(term.expression, *_unchanged(len(spans)))[0]


@cache
def _unchanged(inputs: int) -> tuple[np.ndarray, np.ndarray]:
    return np.ones(inputs), np.zeros(inputs)


def _upright(node: Expr, spans: Sequence[Span]) -> Expr:
    """`sqrt(1 - u)` for `sqrt(abs(u - 1))`, where `u` is under 1."""
    node = node._replace(children=tuple(_upright(child, spans) for child in node.children))
    is_negative = node.op in (Op.LOG, Op.SQRT, Op.POW) and operand_ranges(node, spans)[0].high <= 0
    return node._replace(w0=-node.w0) if is_negative else node


def _anchored(node: Expr, spans: Sequence[Span]) -> Expr:
    """A factor `exp(k*x)` of a column far from zero is counted from the end at which it is largest."""
    if node.op in (Op.MUL, Op.IF, Op.DIV):
        return node._replace(children=tuple(_anchored(child, spans) for child in node.children))
    if node.op != Op.EXP or (leaf := node.children[0]).op != Op.COLUMN:
        return node
    span = spans[leaf.column]
    if span.times(node.w0).size.low < REMOTE or not math.isfinite(slack := (span.high - span.low) / 20):
        return node
    end = span.high if node.w0 > 0 else span.low
    return node._replace(children=(leaf._replace(w1=-shortest_between(end - slack, end + slack)),))


def _parts(term: Term) -> Iterator[Term]:
    node, weight = term
    if node.op in (Op.ADD, Op.SUB):
        yield from _parts(Term(node.children[0], weight * node.w0))
        yield from _parts(Term(node.children[1], weight * node.w1 * (1 if node.op == Op.ADD else -1)))
    elif node.op in (Op.COLUMN, Op.CONSTANT):
        yield Term(node._replace(w1=0.0), weight * (node.op == Op.COLUMN))
        yield Term(_ONE, weight * node.w1)
    else:
        yield term


def _sum_of(term: Term) -> Sum:
    total: Sum = defaultdict(float)
    for node, weight in _parts(term):
        if weight:
            total[node] += weight
    return total


def _add_up(parts: Sum) -> Term:
    """With the first term's weight outside, and the constant as a column's shift where there is a column."""
    listed = [Term(node, weight) for node, weight in parts.items() if weight and node != _ONE]
    offset = parts.get(_ONE, 0.0)
    if offset:
        place = next((i for i, each in enumerate(listed) if each.expression.op == Op.COLUMN), None)
        if place is None:
            listed.append(Term(_ONE, offset))
        else:
            listed[place] = terms.add(listed[place], terms.literal(offset))
    if not listed:
        return terms.literal(0)
    total, weight = listed[0]
    for node, each in listed[1:]:
        total = Expr(Op.ADD, (total, node), 1.0, each / weight)
    return Term(total, weight)


def _wave(plain: Term, angle: Term) -> Term:
    """The sine or cosine whose phase is least."""
    parts = _sum_of(angle)
    quarters = round(parts[_ONE] / (math.pi / 2)) if abs(parts[_ONE]) < FAR_SHIFT else 0
    if not quarters:
        return plain
    parts[_ONE] -= quarters * math.pi / 2
    quarters = (quarters + (plain.expression.op == Op.COS)) % 4
    wave = terms.node(Op.COS if quarters % 2 else Op.SIN, _add_up(parts))
    return terms.scale(wave, -1 if quarters > 1 else 1)
