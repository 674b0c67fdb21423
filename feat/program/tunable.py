"""A required feature in a form in which every number that was written is one that tuning moves."""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from feat.data.inputs import Input
from feat.program import terms
from feat.program.derive import free_weights
from feat.program.expression import Expr, apply, constant
from feat.program.nodes import Op
from feat.program.parse import Composed, F, Parser, Rule, parse
from feat.program.scaling import convert
from feat.program.terms import Term

NUDGE = 2.0**-20  # a weight of exactly 1 or a shift of 0 is taken as unwritten, and never moves
_AS_SPLIT = {Op.GT: (-1.0, False), Op.GE: (1.0, True), Op.LE: (-1.0, True)}  # the sign, and whether negated


def parse_tunable(text: str, inputs: Sequence[Input], functions: Iterable[Composed] = ()) -> Expr:
    """As it is written, unless that leaves a number where it cannot move."""
    plain = parse(text, inputs, functions)
    parser = Parser(text, inputs, functions)
    if any(part.is_table for part in plain.walk()):
        return plain
    parser.operators["*"] = Rule((F, F), lambda a, b: terms.multiply(_off_one(a), _off_one(b)))
    parser.operators["/"] = Rule((F, F), lambda a, b: terms.divide(_off_one(a), _off_one(b)))
    parser.operators["+"] = Rule((F, F), lambda a, b: terms.add(_off_zero(a), _off_zero(b)))
    parser.operators["-"] = Rule((F, F), lambda a, b: terms.add(_off_zero(a), terms.scale(_off_zero(b), -1)))
    loose = convert(_as_weights(parser.formula(), True), np.ones(len(inputs)), np.zeros(len(inputs)))[0]
    chosen = loose if len(free_weights(loose)) > len(free_weights(plain)) else plain
    return _with_thresholds(_with_exponents(chosen))


def _off_one(term: Term) -> Term:
    return terms.scale(term, 1 + NUDGE) if term.number in (1, -1) else term


def _off_zero(term: Term) -> Term:
    return terms.literal(NUDGE**2) if term.number == 0 else term


def _as_weights(node: Expr, is_root: bool = False) -> Expr:
    """With each number as a weight, which can then move out to a node that tunes it."""
    node = node._replace(children=tuple(map(_as_weights, node.children)))
    if node.op == Op.LOG and abs(node.w0) != 1 and not is_root:
        return apply(Op.ADD, node._replace(w0=1.0), constant(1.0), w1=math.log(abs(node.w0)))
    if node.op not in (Op.ADD, Op.SUB, Op.MUL, Op.DIV, Op.POW) or node.children[0].op != Op.CONSTANT:
        return node
    number = node.w0 * node.children[0].w1
    other = node.children[1]
    if node.op == Op.POW:
        return apply(Op.EXP, other, w0=node.w1 * math.log(abs(number))) if number else node
    if node.op in (Op.ADD, Op.SUB) and abs(number) != 1:
        return apply(Op.ADD, other, constant(1.0), w0=node.w1 if node.op == Op.ADD else -node.w1, w1=number)
    return node._replace(children=(constant(1.0), other), w0=number)


def _with_exponents(node: Expr) -> Expr:
    """An exponent is all in its weight, since that is the number that is rounded."""
    node = node._replace(children=tuple(map(_with_exponents, node.children)))
    if node.op != Op.POW or node.children[1].op != Op.CONSTANT:
        return node
    return node._replace(children=(node.children[0], constant(1.0)), w1=node.w1 * node.children[1].w1)


def _with_thresholds(node: Expr) -> Expr:
    """Only `split` has a threshold that moves. A test against 0 is one of the sign, and stays so."""
    node = node._replace(children=tuple(map(_with_thresholds, node.children)))
    if node.op not in _AS_SPLIT or not (number := Term(node.children[1], node.w1).number):
        return node
    sign, is_negated = _AS_SPLIT[node.op]
    test = apply(Op.SPLIT, node.children[0], w0=sign * node.w0, w1=sign * number)
    return apply(Op.NOT, test) if is_negated else test
