"""Functions of the target in which a law may be a plain sum.

A sum under a root, in a denominator or in an exponent gives a search no gradual path. The square, the
reciprocal or the logarithm of the target is that same sum, which a linear model finds term by term.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from feat.program.expression import Expr, apply, constant
from feat.program.nodes import Op


class Warp(NamedTuple):
    power: float  # of the target; 0 stands for its logarithm, and NaN for a function of an angle
    needs: frozenset[Op]
    of: Callable[[Any], Any]
    undo: Callable[[Expr, float], Expr]  # the feature for `factor * total`, up to a coefficient
    angles: tuple[float, float] = (-math.inf, math.inf)  # where it can be undone


def _inverse(total: Expr) -> Expr:
    return apply(Op.DIV, constant(1.0), total)


def _arc(op: Op) -> Callable[[Expr, float], Expr]:
    return lambda total, factor: apply(op, total, w0=factor)


def _arccos(total: Expr, factor: float) -> Expr:
    return apply(Op.ADD, apply(Op.ARCSIN, total, w0=factor), constant(1.0), w1=-math.pi / 2)


PLAIN = Warp(1, frozenset(), lambda y: y, lambda total, factor: total)
SQUARE = Warp(2, frozenset({Op.ADD, Op.SQRT}), np.square, lambda total, factor: apply(Op.SQRT, total))
RECIPROCAL = Warp(-1, frozenset({Op.ADD, Op.DIV}), lambda y: 1 / y, lambda total, factor: _inverse(total))
INVERSE_SQUARE = Warp(
    -2,
    SQUARE.needs | {Op.DIV},
    lambda y: 1 / np.square(y),
    lambda total, factor: _inverse(apply(Op.SQRT, total)),
)
LOGARITHM = Warp(0, frozenset({Op.ADD, Op.EXP}), lambda y: np.log(abs(y)), _arc(Op.EXP))
_RIGHT = math.pi / 2
ARCS = (
    Warp(math.nan, frozenset({Op.ADD, Op.ARCSIN}), np.sin, _arc(Op.ARCSIN), (-_RIGHT, _RIGHT)),
    Warp(math.nan, frozenset({Op.ADD, Op.ARCSIN}), np.cos, _arccos, (0, math.pi)),
    Warp(math.nan, frozenset({Op.ADD, Op.ARCTAN}), np.tan, _arc(Op.ARCTAN), (-_RIGHT, _RIGHT)),
)
WARPS = SQUARE, INVERSE_SQUARE, PLAIN, RECIPROCAL, LOGARITHM, PLAIN
