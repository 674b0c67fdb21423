"""Formulas that are one step simpler than a given one."""

from collections.abc import Iterator

import numpy as np

from feat.data.inputs import Kind
from feat.program.evaluate import evaluate
from feat.program.expression import Expr, apply
from feat.program.nodes import CONSTANT_OPS, NODES, Op


def shortened(feature: Expr, columns: np.ndarray) -> list[Expr]:
    """The formula with one node replaced by an operand, or a smooth step by a condition."""
    return [each for each, _ in _hoisted(feature, columns[:, :1024])]


def _hoisted(node: Expr, columns: np.ndarray) -> Iterator[tuple[Expr, float]]:
    """Each comes with a factor that brings it near the original."""
    if NODES[node.op].slopes is None:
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
