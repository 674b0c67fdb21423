"""The NumPy float64 evaluation of a formula: what a fitted model runs, and the backends' reference."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from feat.program.expression import Expr
from feat.program.nodes import COLUMN_OPS, LOOKUP_OPS, NODES, Op
from feat.program.tables import looked_up

Columns = np.ndarray | Mapping[int, np.ndarray]  # values by input number

# These pass on any operand that is not finite. The others can hide one, as tanh(inf) does.
TRANSPARENT = frozenset({Op.ADD, Op.SUB, Op.MUL, Op.SIN, Op.COS, Op.LOG, Op.SQRT, Op.SQUARE, Op.CUBE})
_ONE = np.float64(1)


def evaluate(expression: Expr, columns: Columns, rows: int) -> np.ndarray:
    """The formula on each row. It is not finite where any node's value or weighted operand is not."""
    with np.errstate(all="ignore"):
        values = _value(expression, columns)
    return values if np.ndim(values) else np.full(rows, values)


def operands(expression: Expr, children: list[Any], columns: Columns) -> tuple[Any, Any]:
    """A node's first and second operand before they are weighted, given its children's values."""
    if len(children) >= 2:
        return children[-2], children[-1]
    if children:
        return children[0], _ONE
    return (_column(columns, expression.column) if expression.op in COLUMN_OPS else _ONE), _ONE


def _column(columns: Columns, index: int) -> Any:
    """A long table is kept in float32."""
    values = columns[index]
    return values.astype(float) if isinstance(values, np.ndarray) and values.itemsize == 4 else values


def arguments(expression: Expr, children: list[Any], columns: Columns) -> tuple[Any, ...]:
    """What the node's `value` takes: any condition, then the two weighted operands."""
    first, second = operands(expression, children, columns)
    w0, w1 = expression.w0, expression.w1
    return *children[:-2], first if w0 == 1 else w0 * first, second if w1 == 1 else w1 * second


def _value(expression: Expr, columns: Columns) -> Any:
    if expression.op == Op.COLUMN and expression.w1 == 0:
        return _column(columns, expression.column)
    if expression.op in LOOKUP_OPS:
        return looked_up(expression, [_value(child, columns) for child in expression.children])
    given = arguments(expression, [_value(child, columns) for child in expression.children], columns)
    value = NODES[expression.op].value(*given)
    if expression.children and expression.op not in TRANSPARENT:
        for argument in given:
            if not (finite := np.isfinite(argument)).all():
                value = np.where(finite, value, np.nan)
    return value
