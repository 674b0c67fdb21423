"""Writes hinges and thresholds on whole numbers as a person would."""

import math

import numpy as np

from feat.program.expression import Expr, apply, column, constant
from feat.program.nodes import Op
from feat.scoring.space import SearchSpace


def in_whole_numbers(feature: Expr, space: SearchSpace) -> Expr:
    """The same on every whole number in the columns' ranges, up to a factor: `x < 4` for `x < 3.5`, and
    `x == 0` for a threshold or a hinge that reaches one value only."""
    if feature.is_table or not feature.children:
        return feature
    if feature.op == Op.RELU and (test := _condition(feature, space)) and test.op == Op.EQ:
        return apply(Op.B2F, test)
    if feature.op == Op.MUL:
        first, second = (in_whole_numbers(each, space) for each in feature.children)
        for test, other in ((first, second), (second, first)):
            if test.op == Op.B2F and test not in feature.children and Op.IF in space.functions:
                return apply(Op.IF, test.children[0], other)
    if feature.op == Op.IF and feature.children[1].op == Op.RELU and Op.AND in space.functions:
        both = _thresholds(feature.children[0], space), _condition(feature.children[1], space)
        if both[1] and both[1].op == Op.EQ:
            return apply(Op.B2F, apply(Op.AND, both[0], both[1]))
    return _thresholds(feature, space)


def _thresholds(node: Expr, space: SearchSpace) -> Expr:
    if node.op == Op.SPLIT and (test := _condition(node, space)):
        return test
    return node._replace(children=tuple(_thresholds(each, space) for each in node.children))


def _condition(node: Expr, space: SearchSpace) -> Expr | None:
    """Where a threshold holds or a hinge is positive, if it is on a column of whole numbers."""
    leaf = node.children[0]
    if leaf.op != Op.COLUMN or np.any(space.sample[leaf.column] % 1):
        return None
    (low, high, _), plain = space.spans[leaf.column], column(leaf.column)
    at = (node.w1 / node.w0 if node.op == Op.SPLIT else 0.0) - leaf.w1
    is_below = (node.w0 > 0) == (node.op == Op.SPLIT)
    edge = math.ceil(at) if is_below else math.floor(at)
    if Op.EQ in space.functions and edge == (low + 1 if is_below else high - 1):
        return apply(Op.EQ, plain, constant(low if is_below else high))
    sign = 1.0 if is_below else -1.0
    return apply(Op.SPLIT, plain, w0=sign, w1=sign * edge + 0.0)
