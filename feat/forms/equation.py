"""A formula with constants to fit.

It is an ordinary `Expr` in which the column `~k` stands for constant k. Unlike a feature, it is undefined
where a logarithm, a root or a fractional power meets a negative number.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from feat.program import terms
from feat.program.derive import free_places
from feat.program.expression import Expr, apply, column, constant
from feat.program.nodes import COLUMN_OPS, NODES, Op
from feat.program.terms import Term


class Constant(NamedTuple):
    name: str = ""  # none for a number that the user did not name
    start: float = math.nan
    low: float = -math.inf
    high: float = math.inf
    by: int | None = None  # the input for each of whose levels it has a number
    levels: int = 1


class Equation(NamedTuple):
    """Its numbers are one vector: each constant in turn, with an entry for each of its levels."""

    expression: Expr
    constants: tuple[Constant, ...]

    @property
    def owners(self) -> np.ndarray:
        """The constant that each number belongs to."""
        return np.repeat(np.arange(len(self.constants)), [each.levels for each in self.constants])

    def vector(self, field: str) -> np.ndarray:
        """Each number's `start`, `low` or `high`."""
        return np.array([getattr(each, field) for each in self.constants], float)[self.owners]


def named(place: int) -> Expr:
    return column(~place)


@lru_cache(4096)
def constants_in(node: Expr) -> frozenset[int]:
    return frozenset(~number for number in node.columns if number < 0)


def substituted(node: Expr, leaves: Mapping[int, Expr]) -> Expr:
    """With a formula in place of each of these columns."""
    if node.op not in COLUMN_OPS or node.column not in leaves:
        return node._replace(children=tuple(substituted(child, leaves) for child in node.children))
    own = Term(leaves[node.column])
    return (terms.add(own, terms.literal(node.w1)) if node.op == Op.COLUMN and node.w1 else own).expression


def total(terms: Sequence[Expr]) -> Expr:
    """In halves, to keep the formula shallow."""
    if len(terms) < 2:
        return terms[0] if terms else constant(0.0)
    middle = (len(terms) + 1) // 2
    return apply(Op.ADD, total(terms[:middle]), total(terms[middle:]))


def lifted(feature: Expr, new_constant: Callable[[float], Expr]) -> Expr:
    """The feature as part of an equation. `new_constant` gives a leaf for each of its `free_weights`."""
    if NODES[feature.op].slopes is None:
        return _taking_sizes(feature)
    first, second = free_places(feature)
    if feature.op == Op.COLUMN:
        return apply(Op.ADD, column(feature.column), new_constant(feature.w1)) if second else feature
    children = [lifted(child, new_constant) for child in feature.children]
    w0 = feature.w0
    w1 = feature.w1
    if first:
        children[0] = apply(Op.MUL, new_constant(w0), children[0])
        w0 = 1.0
    if feature.op == Op.GAUSS:
        distance = apply(Op.SUB, children[0], new_constant(w1), w0=w0)
        return apply(Op.EXP, apply(Op.SQUARE, distance), w0=-1.0)
    if second:
        children[-1] = apply(Op.MUL, new_constant(w1), children[-1])
        w1 = 1.0
    return _taking_size(Expr(feature.op, tuple(children), w0, w1))


def refuses_negatives(node: Expr) -> bool:
    if node.op == Op.POW and node.children[1].op == Op.CONSTANT:
        return bool(node.w1 * node.children[1].w1 % 1)
    return node.op in (Op.LOG, Op.SQRT, Op.POW)


def _taking_size(node: Expr) -> Expr:
    if not refuses_negatives(node):
        return node
    size = apply(Op.POW, node.children[0], constant(1.0))
    return node._replace(children=(size, *node.children[1:]), w0=abs(node.w0))


def _taking_sizes(node: Expr) -> Expr:
    return _taking_size(node._replace(children=tuple(map(_taking_sizes, node.children))))
