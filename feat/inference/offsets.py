"""An offset's values. No guard stands in for one: a guessed exposure would be a wrong answer in silence."""

from collections.abc import Callable, Collection, Sequence

import numpy as np

from feat.data.encode import read
from feat.data.inputs import Input
from feat.data.table import Table
from feat.errors import InputError
from feat.model.fitted import Model
from feat.program.evaluate import Columns, evaluate
from feat.program.expression import Expr
from feat.program.nodes import Op
from feat.program.parse import parse
from feat.program.tables import has_table

ROOTS_AND_LOGS = Op.LOG, Op.SQRT  # these take the size of their operand, and would hide a minus


def read_with_gaps(table: Table, inputs: Sequence[Input], lenient: Collection[str]) -> np.ndarray:
    return np.array([read(table.column(each.column), each, each.column in lenient) for each in inputs], float)


def offset_values(
    expression: Expr,
    inputs: Sequence[Input],
    columns: Columns,
    weights: np.ndarray | None,
    place: Callable[[int], str] = "row {} (counting from 0)".format,
) -> np.ndarray:
    """Rows of weight 0 may have none."""
    used = sorted(expression.columns)
    rows = len(columns[used[0]])
    values = evaluate(expression, columns, rows)
    valid = np.isfinite(values) & np.isfinite([columns[number] for number in used]).all(axis=0)
    for node in expression.walk():
        if node.op in ROOTS_AND_LOGS:
            valid &= node.w0 * evaluate(node.children[0], columns, rows) >= 0
    if (bad := ~valid if weights is None else ~valid & (weights > 0)).any():
        row = int(bad.argmax())
        cells = " and ".join(
            f"{inputs[i].column!r} is "
            + (f"{columns[i][row]:g}" if np.isfinite(columns[i][row]) else "missing")
            for i in used
        )
        raise InputError(
            f"The offset is not finite in {bad.sum():,} of {rows:,} rows, first at "
            f"{place(row)}, where {cells}. Correct those rows, or leave them out."
        )
    return values


def check_offset(
    model: Model, table: Table, lenient: Collection[str], weights: np.ndarray | None = None
) -> None:
    for feature in model.features:
        if feature.is_offset:
            used = sorted(feature.expression.columns)
            columns = read_with_gaps(table, [model.inputs[number] for number in used], lenient)
            offset_values(feature.expression, model.inputs, dict(zip(used, columns, strict=True)), weights)


def check_offset_text(text: str, table: Table, place: Callable[[int], str]) -> None:
    """An offset over anything but plain numbers, or that cannot be read, is left for the fit to judge."""
    inputs = [Input(name) for name in table.numeric() if name in text]
    try:
        expression = parse(text, inputs)
    except InputError:
        return
    if expression.columns and not has_table(expression):
        offset_values(expression, inputs, read_with_gaps(table, inputs, ()), None, place)
