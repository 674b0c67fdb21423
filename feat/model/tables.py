"""The numbers of an effect or a curve, as text under the formula."""

from collections.abc import Sequence
from itertools import pairwise, product

import numpy as np

from feat.data.inputs import Input
from feat.program.expression import Expr
from feat.program.nodes import Op
from feat.program.tables import table_of
from feat.program.text import formula, level_name, number

WIDTH, SHORT_LIST = 100, 8
LONG, ENDS = 100, 8  # of a table with more numbers, only so many of the lowest and of the highest are shown
REST = "get_model(guards=True) and feat show --guards list them all."


def axis_labels(axis: Expr, inputs: Sequence[Input]) -> list[str]:
    """A band holds its lower edge, and not its upper one."""
    if axis.op != Op.BAND:
        return list(map(level_name, inputs[axis.column].levels))
    if axis.children[0].op == Op.B2F:
        return ["False", "True"]
    edges = list(map(number, axis.knots))
    return [f"< {edges[0]}", *(f"[{low}, {high})" for low, high in pairwise(edges)), f">= {edges[-1]}"]


def table_text(feature: Expr, inputs: Sequence[Input], whole: bool = False) -> str:
    node, title = table_of(feature), f"{formula(feature, inputs)}:"
    values = list(map(number, node.table))
    if node.op == Op.CURVE:
        lines = _grid([["at", *map(number, node.knots)], ["is", *values]])
        return "\n".join([title, *(lines or _list(list(map(number, node.knots)), values))])
    labels = [axis_labels(axis, inputs) for axis in node.children]
    names = list(map(", ".join, product(*labels)))
    if len(values) > LONG and not whole:
        order = np.argsort(np.negative(node.table), kind="stable")
        shown = [*order[:ENDS], *order[-ENDS:]]
        rest = f"    These are the ends of {len(values):,}. {REST}"
        return "\n".join([title, *_list([names[i] for i in shown], [values[i] for i in shown]), rest])
    if len(labels) == 2:
        rows = [
            ["", *labels[1]],
            *([name, *values[k * node.column :][: node.column]] for k, name in enumerate(labels[0])),
        ]
        if lines := _grid(rows) or _grid(list(zip(*rows, strict=True))):
            return "\n".join([title, *lines])
    return "\n".join([title, *_list(names, values)])


def _grid(rows: Sequence[Sequence[str]]) -> list[str]:
    """Empty if it is too wide."""
    first, *widths = (max(map(len, cells)) for cells in zip(*rows, strict=True))
    lines = ["  ".join(["  ", name.ljust(first), *map(str.rjust, cells, widths)]) for name, *cells in rows]
    return lines if len(lines[0]) <= WIDTH else []


def _list(names: Sequence[str], values: Sequence[str]) -> list[str]:
    """Down and then across, in as many columns as fit."""
    left, right = max(map(len, names)), max(map(len, values))
    cells = [f"    {name:{left}}  {value:>{right}}" for name, value in zip(names, values, strict=True)]
    height = max(-(-len(cells) // max(WIDTH // (len(cells[0]) + 2), 1)), min(len(cells), SHORT_LIST))
    return ["  ".join(cells[row::height]) for row in range(height)]
