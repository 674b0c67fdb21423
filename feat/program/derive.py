"""A formula's free weights, and its derivatives by them, in NumPy float64.

A tuned weight that is exactly 1 or -1 is not free: it is not written, so moving it would cost nodes.
Weights are listed in postfix order, W0 before W1.
"""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from feat.program.evaluate import Columns, arguments, operands
from feat.program.expression import Expr
from feat.program.genome import TUNES_W0, TUNES_W1, tuned_weights
from feat.program.nodes import CONSTANT_OPS, NODES, Op
from feat.program.waves import is_season


class Weight(NamedTuple):
    value: float
    unwritten: float | None  # the nearest value at which it would vanish from the formula
    shifts: int | None = None  # the input that it is added to


def free_places(node: Expr) -> tuple[bool, bool]:
    """Whether the node's own W0 and W1 are free."""
    tuned = tuned_weights(node)
    return bool(tuned & TUNES_W0) and abs(node.w0) != 1 and not is_season(node), bool(tuned & TUNES_W1) and (
        abs(node.w1) != 1 or not _scales_second(node)
    )


def _scales_second(node: Expr) -> bool:
    """Whether W1 multiplies a subtree; if not, it is a number in its own right."""
    return len(node.children) > 1 and node.children[-1].op not in CONSTANT_OPS


def free_weights(node: Expr) -> list[Weight]:
    return list(_remembered(node))


@lru_cache(1024)  # the score, the tuning and the tidying each ask for them, over and over
def _remembered(node: Expr) -> list[Weight]:
    return _weights(node)


def _weights(node: Expr) -> list[Weight]:
    if NODES[node.op].slopes is None or node.is_table:
        return []
    weights = [weight for child in node.children for weight in _weights(child)]
    first, second = free_places(node)
    if first:
        weights.append(Weight(node.w0, 1.0 if node.w0 > 0 else -1.0))
    if second:
        unwritten = (1.0 if node.w1 > 0 else -1.0) if _scales_second(node) else None
        unwritten = 0.0 if unwritten is None and node.op in (Op.ADD, Op.SUB) else unwritten
        weights.append(
            Weight(node.w1, 0.0, node.column) if node.op == Op.COLUMN else Weight(node.w1, unwritten)
        )
    return weights


def with_weights(node: Expr, values: Iterator[float]) -> Expr:
    """The formula with its free weights taken from `values`."""
    if NODES[node.op].slopes is None or node.is_table:
        return node
    children = tuple(with_weights(child, values) for child in node.children)
    first, second = free_places(node)
    w0 = next(values) if first else node.w0
    return Expr(node.op, children, w0, next(values) if second else node.w1, node.column)


def derivatives(node: Expr, columns: Columns) -> list[Any]:
    """The derivative by each free weight: an array over the rows, or a number."""
    with np.errstate(all="ignore"):
        return _forward(node, columns)[1]


def _forward(node: Expr, columns: Columns) -> tuple[Any, list[Any]]:
    below = [_forward(child, columns) for child in node.children]
    children = [value for value, _ in below]
    given = arguments(node, children, columns)
    value, slopes, free = NODES[node.op].value(*given), NODES[node.op].slopes, free_places(node)
    if slopes is None or not (any(free) or any(inner for _, inner in below)):
        return value, []
    by_operand = slopes(*given, value)
    result = []
    for (_, inner), slope, weight in zip(below[-2:], by_operand, (node.w0, node.w1), strict=False):
        factor = slope * weight if inner else None
        result += [factor * each for each in inner]
    for is_free, slope, operand in zip(free, by_operand, operands(node, children, columns), strict=True):
        if is_free:
            result.append(slope * operand)
    return value, result
