"""What a formula costs: the nats that it would take to guess its nodes, and the effort of reading it.

Nats are paid once, so enough rows can afford any formula. A reader's patience does not grow with the rows,
so the effort is a share of the loss, which the formula has to save on top.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from feat.program.expression import Expr
from feat.program.nodes import COLUMN_OPS, Op
from feat.program.ranges import Span, admissible, operand_ranges, ranges
from feat.program.tables import table_of
from feat.program.waves import is_season

# Minus the logarithm of how often each function is met in formulas that people write. Others cost RARE.
RARE = 5.5
_NATS = {
    Op.B2F: 0.0, Op.SPLIT_C: 0.5, Op.CONSTANT: 0.5, Op.NOT: 0.5, Op.MUL: 1.5, Op.IF: 1.5, Op.RELU: 2.0,
    Op.LOG: 2.0, Op.DIV: 2.2, Op.ADD: 2.2, Op.SUB: 2.2, Op.AND: 2.2, Op.SQRT: 2.5, Op.SQUARE: 2.0, Op.OR: 3.0,
    Op.EXP: 3.0, Op.CUBE: 3.5, Op.SIN: 4.0, Op.COS: 4.0,
    Op.POW: 3.0, Op.SPLIT: 3.5,  # with its threshold, which has no gradient to price it by
    Op.CURVE: 1.5, Op.BAND: 1.0, Op.EFFECT: 0.0, Op.COLUMN: 0.0, Op.BOOL_COLUMN: 0.0, Op.CATEGORY_COLUMN: 0.0,
}  # fmt: skip
NATS = np.array([_NATS.get(op, RARE) for op in Op])
NESTED = 1.5  # for a function of anything that holds another function
BENDS = np.array([Op.EXP <= op <= Op.SIGN or op in (Op.SPLIT, Op.ARCTAN, Op.ARCSIN) for op in Op])

EFFORT = 0.002  # the share of the loss that one unit of effort must save
PLAIN_COLUMNS = 2  # the square of any further ones in a feature is effort, and so is each nested function
ODD_POWER, STEEPEST = 10, 6  # the effort of an exponent that varies, or that is past this one
_EFFORT = {Op.SIN: 20, Op.COS: 20, Op.TANH: 5, Op.LOGIT: 5, Op.GAUSS: 5, Op.GAUSS2D: 5, Op.XOR: 2, Op.ADD: 1}
_EFFORT |= {Op.ARCTAN: 5, Op.ARCSIN: 5}
EFFORTS = np.array([_EFFORT.get(op, 0) for op in Op])
CURVE, CELLS = 0.3, 0.5  # the effort of a curve, and that of a cross table over the root of its cells
WAVE = 1  # the effort of a sine of one column that repeats, which is what a sine is for
SEASON = 1.5  # the nats of a wave with the calendar's period
INADMISSIBLE = math.log(2)  # a pole or a disguise has to halve the loss


class Cost(NamedTuple):
    nats: float  # of the functions; the choice of columns is priced over the whole model
    effort: float  # in log(loss)
    leaves: tuple[int, ...]  # the input of each column leaf


def cost_of(feature: Expr, spans: Sequence[Span]) -> Cost:
    parts = list(feature.walk())
    leaves = tuple(part.column for part in parts if part.op in COLUMN_OPS)
    bends = [part for part in parts if BENDS[part.op]]
    nested = sum(any(BENDS[each.op] for each in list(part.walk())[:-1]) for part in bends[1:])
    levels = [spans[part.children[0].column].values for part in parts if part.op == Op.SPLIT_C]
    ops, odd = [int(part.op) for part in parts], sum(map(_is_odd_power, bends))
    effort = EFFORTS[ops].sum() - sum(EFFORTS[part.op] - WAVE for part in bends if _repeats(part, spans))
    effort += nested + max(len(leaves) - PLAIN_COLUMNS, 0) ** 2 + ODD_POWER * odd
    effort += CELLS * sum(each > 2 for each in levels) ** 2 * (len(leaves) > 1)  # a table reads better
    effort += _table_effort(feature, spans) if feature.is_table else 0
    nats = NATS[ops].sum() - sum(NATS[part.op] - SEASON for part in bends if is_season(part))
    nats += RARE * odd + NESTED * nested + sum(map(math.log, levels))
    return Cost(
        float(nats),
        float(EFFORT * effort + INADMISSIBLE * (not admissible(feature, spans))),
        leaves,
    )


def _table_effort(feature: Expr, spans: Sequence[Span]) -> float:
    """A category's own effect takes none, as a linear model has it too."""
    if feature.op == Op.CURVE or len(feature.columns) == 1:
        return CURVE * (feature.op == Op.CURVE)
    axes = table_of(feature).children
    ways = len(axes) + (feature.op == Op.MUL)
    return CELLS * math.prod(ranges(axis, spans).values for axis in axes) ** 0.5 * max(ways - 1, 1) ** 2


def _is_odd_power(node: Expr) -> bool:
    return node.op == Op.POW and (
        bool(node.children[1].columns) or abs(node.w1 * node.children[1].w1) > STEEPEST
    )


def _repeats(node: Expr, spans: Sequence[Span]) -> bool:
    if node.op not in (Op.SIN, Op.COS) or node.children[0].op != Op.COLUMN:
        return False
    angle = operand_ranges(node, spans)[0]
    return is_season(node) or angle.high - angle.low > 2 * math.tau
