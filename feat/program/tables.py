"""Terms that hold a table of fitted numbers.

- `effect(a)` and `effect(a, b)` have a number for each cell, row by row. An axis is a category, or the bands
  of a number: band k holds the values that reach k of its `knots`. A row with no level gets 0.
- `effect(a)*x` is such a table times a formula.
- `curve(x)` has a number at each of its `knots`. It is straight between them and level beyond the ends.
"""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from feat.data.inputs import Input, Kind
from feat.program.expression import Expr
from feat.program.nodes import Op


def bands(operand: Expr, edges: Iterable[float] = ()) -> Expr:
    return Expr(Op.BAND, (operand,), knots=tuple(edges))


def curve(operand: Expr, knots: Iterable[float] = (), table: Iterable[float] = ()) -> Expr:
    return Expr(Op.CURVE, (operand,), table=tuple(table), knots=tuple(knots))


def cross_table(first: Expr, second: Expr, inputs: Sequence[Input]) -> Expr:
    blank = Expr(Op.EFFECT, (first, second))
    return blank._replace(column=sides(blank, inputs)[1])


def table_of(feature: Expr) -> Expr:
    """The node of a table's term that holds its numbers."""
    return feature.children[0] if feature.op == Op.MUL else feature


def with_table(feature: Expr, table: Iterable[float]) -> Expr:
    filled = table_of(feature)._replace(table=tuple(table))
    return feature._replace(children=(filled, feature.children[1])) if feature.op == Op.MUL else filled


def blank(feature: Expr) -> Expr:
    """Without the numbers that a fit finds."""
    if feature.op == Op.CURVE:
        return curve(feature.children[0])
    return with_table(feature, ()) if feature.is_table else feature


def has_table(formula: Expr) -> bool:
    return any(part.is_table for part in formula.walk())


def without_tables(formula: Expr) -> list[Expr]:
    """Its largest parts that are numbers, read a column and hold no table."""
    if formula.kind is Kind.FLOAT and not has_table(formula):
        return [formula] if formula.columns else []
    return [part for child in formula.children for part in without_tables(child)]


def sides(effect: Expr, inputs: Sequence[Input]) -> list[int]:
    """The number of levels or bands along each axis."""
    return [
        len(axis.knots) + 1 if axis.op == Op.BAND else len(inputs[axis.column].levels)
        for axis in effect.children
    ]


def looked_up(node: Expr, operands: Sequence[Any]) -> Any:
    """The value of an effect, a curve or a band in NumPy. It is NaN wherever an operand is not finite."""
    first, last = operands[0], operands[-1]
    if node.op == Op.CURVE:
        found = np.interp(first, node.knots, node.table)
    elif node.op == Op.BAND:
        found = np.searchsorted(node.knots, first, side="right")
    else:
        cell = first * node.column + last if len(operands) == 2 else first
        is_known = (first >= 0) & (last >= 0) & (cell < len(node.table))
        found = np.array([*node.table, 0.0])[np.where(is_known, cell, -1).astype(np.intp)]
    return np.where(np.isfinite(first) & np.isfinite(last), found, np.nan)
