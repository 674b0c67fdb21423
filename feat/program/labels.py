"""What people call the levels and bands along a table's axis."""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np

from feat.data.inputs import Input, View
from feat.program.expression import Expr
from feat.program.nodes import Op
from feat.program.text import level_name

MISSING = "missing"
_ENDS = {View.MONTH: (1, 12), View.WEEKDAY: (0, 6), View.HOUR: (0, 23)}

LevelText = Callable[[str | float], str]


def axis_labels(axis: Expr, inputs: Sequence[Input], level: LevelText = level_name) -> list[str]:
    if axis.op != Op.BAND:
        return list(map(level, inputs[axis.column].levels))
    labels = _band_labels(axis.children[0], axis.knots, inputs)
    return [*labels, MISSING] if len(axis.children) == 2 else labels


def _band_labels(operand: Expr, knots: Sequence[float], inputs: Sequence[Input]) -> list[str]:
    """A band holds its lower edge, and not its upper one."""
    if operand.op == Op.B2F and len(knots) == 1 and 0 < knots[0] <= 1:
        return ["False", "True"]
    if operand.op == Op.COLUMN and not operand.w1 and inputs[operand.column].view is View.DAYS:
        edges = [_date(edge) for edge in knots]
    elif _is_whole(operand, knots, inputs):
        firsts = list(map(math.ceil, knots))
        inner = (str(low) if low + 1 == high else f"{low} to {high - 1}" for low, high in pairwise(firsts))
        if operand.op == Op.COLUMN and _ENDS.get(inputs[operand.column].view) == (firsts[0] - 1, firsts[-1]):
            return [str(firsts[0] - 1), *inner, str(firsts[-1])]
        return [f"<= {firsts[0] - 1}", *inner, f">= {firsts[-1]}"]
    else:
        edges = list(map(level_name, knots))
    return [f"< {edges[0]}", *(f"[{low}, {high})" for low, high in pairwise(edges)), f">= {edges[-1]}"]


def _is_whole(operand: Expr, knots: Sequence[float], inputs: Sequence[Input]) -> bool:
    """Whether the bands are of whole numbers. A formula of those has its edges halfway between them."""
    is_whole = inputs[operand.column].is_whole if operand.op == Op.COLUMN and not operand.w1 else None
    if is_whole is None:
        return all(edge % 1 == 0.5 for edge in knots)
    return (
        is_whole and all(abs(edge) < 1e15 for edge in knots) and len({*map(math.ceil, knots)}) == len(knots)
    )


def _date(days: float) -> str:
    return str(np.datetime64(round(days * 86_400), "s")).replace("T", " ").removesuffix(" 00:00:00")
