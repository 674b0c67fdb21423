"""Formulas that are one step from a given one, and may be simpler."""

from collections.abc import Iterator

import numpy as np

from feat.data.inputs import Kind
from feat.program.evaluate import evaluate
from feat.program.expression import Expr, apply, constant
from feat.program.nodes import CONSTANT_OPS, NODES, Op
from feat.program.numbers import SIMPLE
from feat.program.waves import is_season


def shortened(feature: Expr, columns: np.ndarray) -> list[Expr]:
    """The formula with one node replaced by an operand, or a smooth step by a condition."""
    return [each for each, _ in _hoisted(feature, columns[:, :1024])]


def _hoisted(node: Expr, columns: np.ndarray) -> Iterator[tuple[Expr, float]]:
    """Each comes with a factor that brings it near the original."""
    if NODES[node.op].slopes is None or node.is_table:
        return
    if node.op in (Op.TANH, Op.LOGIT):
        yield apply(Op.B2F, apply(Op.SPLIT, *node.children, w0=-float(np.sign(node.w0)), w1=0.0)), 1.0
    for place, child in enumerate(node.children):
        if child.kind != Kind.FLOAT or child.op in CONSTANT_OPS:
            continue
        above, below = (evaluate(each, columns, columns.shape[1]) for each in (node, child))
        with np.errstate(all="ignore"):
            factor = above @ below / (below @ below)
        if np.isfinite(factor) and factor:
            yield child, float(factor)
        is_second = place == len(node.children) - 1 > 0
        for shorter, inner in _hoisted(child, columns):
            children = (*node.children[:place], shorter, *node.children[place + 1 :])
            w0, w1 = (node.w0, node.w1 * inner) if is_second else (node.w0 * inner, node.w1)
            yield Expr(node.op, children, w0, w1), 1.0


def rearranged(node: Expr) -> Iterator[Expr]:
    """The same function in other words: a factor taken out of a sum, or `tanh` as an exponential."""
    if node.op == Op.TANH:
        yield apply(
            Op.DIV,
            constant(1.0),
            apply(Op.ADD, apply(Op.EXP, *node.children, w0=-2 * node.w0), constant(1.0)),
        )
    if node.op == Op.ADD:
        a, b = node.children
        for factor in (a, b, apply(Op.MUL, a, b)):
            if factor.columns:
                yield apply(
                    Op.MUL,
                    factor,
                    node._replace(children=tuple(apply(Op.DIV, each, factor) for each in node.children)),
                )
    for place, child in enumerate(node.children):
        for other in rearranged(child) if NODES[node.op].slopes and not node.is_table else ():
            yield node._replace(children=(*node.children[:place], other, *node.children[place + 1 :]))


def to_digits(node: Expr, digits: int) -> Expr:
    """With its numbers rounded. A shift keeps its whole part."""
    w0, w1 = (w if w % 1 == 0 or abs(w) in SIMPLE else float(f"{w:.{digits}g}") for w in (node.w0, node.w1))
    if is_season(node):
        w0 = node.w0
    if node.op == Op.COLUMN and abs(node.w1) >= 10**digits:
        w1 = float(round(node.w1))
    return node._replace(children=tuple(to_digits(each, digits) for each in node.children), w0=w0, w1=w1)
