"""The numbers of a model's effects and curves, laid out for people."""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from feat.data.inputs import Input, View
from feat.model.fitted import Model
from feat.program.expression import Expr
from feat.program.nodes import Op
from feat.program.tables import table_of, with_table
from feat.program.text import formula, level_name, number

WIDTH, SHORT_LIST = 100, 8
LONG, ENDS = 100, 8  # of a table with more numbers, only so many of the lowest and of the highest are shown
REST = "get_model(guards=True) and feat show --guards list them all."

_ENDS = {View.MONTH: (1, 12), View.WEEKDAY: (0, 6), View.HOUR: (0, 23)}

LevelText = Callable[[str | float], str]


class Table(NamedTuple):
    """One term's numbers, for every output that has it."""

    term: Expr  # without them
    outputs: list[str]  # the class or target of each row of `values`; none in a model of one output
    values: np.ndarray  # (outputs, cells or knots)

    @property
    def axes(self) -> tuple[Expr, ...]:
        return table_of(self.term).children

    def labels(self, inputs: Sequence[Input], level: LevelText = level_name) -> list[list[str]]:
        """Along each axis. A curve's are its knots."""
        if self.term.op == Op.CURVE:
            operand = self.axes[0]
            if operand.op == Op.COLUMN and inputs[operand.column].view is View.DAYS:
                return [as_dates(np.subtract(self.term.knots, operand.w1))]
            return [list(map(level_name, self.term.knots))]
        return [axis_labels(axis, inputs, level) for axis in self.axes]


def as_dates(days: np.ndarray) -> list[str]:
    """With the time of day, if any has one."""
    seconds = np.clip(days * 86_400, -1e15, 1e15).round().astype(np.int64)
    unit: Any = "s" if (seconds % 60).any() else "m" if (seconds % 86_400).any() else "D"
    return [text.replace("T", " ") for text in np.datetime_as_string(seconds.astype("datetime64[s]"), unit)]


def model_tables(model: Model, order: Sequence[int], label: Callable[[Any], str] = str) -> list[Table]:
    """Those of the features in `order`. Under a user's `ml` several outputs may share one, which then goes by
    the feature's name."""
    alike: dict[Expr, list[tuple[int, str, tuple[float, ...]]]] = {}
    for position in order:
        feature, users = model.features[position].expression, np.flatnonzero(model.coef[:, position])
        if feature.is_table and len(users):
            owner = (model.classes or model.targets)[users[0]]
            name = label(owner) if len(users) == 1 else model.names[position]
            alike.setdefault(with_table(feature, ()), []).append((users[0], name, table_of(feature).table))
    tables = []
    for term, own in alike.items():
        _, names, values = zip(*sorted(own, key=lambda each: each[0]), strict=True)
        tables.append(Table(term, list(names) if len(model.coef) > 1 else [], np.array(values)))
    return tables


def axis_labels(axis: Expr, inputs: Sequence[Input], level: LevelText = level_name) -> list[str]:
    """A band holds its lower edge, and not its upper one."""
    if axis.op != Op.BAND:
        return list(map(level, inputs[axis.column].levels))
    if axis.children[0].op == Op.B2F and len(axis.knots) == 1 and 0 < axis.knots[0] <= 1:
        return ["False", "True"]
    if all(edge % 1 == 0.5 for edge in axis.knots):  # between whole numbers
        ends = [(math.ceil(low), math.floor(high)) for low, high in pairwise(axis.knots)]
        inner = (str(low) if low == high else f"{low} to {high}" for low, high in ends)
        first, last = math.floor(axis.knots[0]), math.ceil(axis.knots[-1])
        if (leaf := axis.children[0]).op == Op.COLUMN and _ENDS.get(inputs[leaf.column].view) == (
            first,
            last,
        ):
            return [str(first), *inner, str(last)]
        return [f"<= {first}", *inner, f">= {last}"]
    edges = list(map(level_name, axis.knots))
    return [f"< {edges[0]}", *(f"[{low}, {high})" for low, high in pairwise(edges)), f">= {edges[-1]}"]


def shown_cells(values: Sequence[float] | np.ndarray, most: float = LONG) -> list[int]:
    """All their positions; or if there are over `most`, those of the highest and of the lowest."""
    if len(values) <= most:
        return list(range(len(values)))
    order = np.argsort(np.negative(values), kind="stable").tolist()
    return order[:ENDS] + order[-ENDS:]


def cell_label(labels: Sequence[Sequence[str]], cell: int) -> str:
    places = divmod(cell, len(labels[1])) if len(labels) == 2 else (cell,)
    return ", ".join(names[place] for names, place in zip(labels, places, strict=True))


def table_text(table: Table, inputs: Sequence[Input], whole: bool = False) -> str:
    """The outputs stand side by side where they fit, and otherwise each has a table of its own."""
    title, labels = formula(table.term, inputs), table.labels(inputs)
    most = np.inf if whole else LONG
    if len(labels) == 1 and len(labels[0]) <= most and (table.outputs or table.term.op == Op.CURVE):
        rows = [["at" if table.term.op == Op.CURVE else "", *labels[0]]]
        rows += [
            [name, *map(number, own)] for name, own in zip(table.outputs or ["is"], table.values, strict=True)
        ]
        turned = list(zip(*rows, strict=True))
        if lines := (_grid(rows) if table.term.op == Op.CURVE else []) or _grid(turned):
            return "\n".join([f"{title}:", *lines])
    titles = [f"{title} for {name}:" for name in table.outputs] or [f"{title}:"]
    return "\n\n".join(
        "\n".join([each, *_lines(labels, own, most)]) for each, own in zip(titles, table.values, strict=True)
    )


def _lines(labels: list[list[str]], values: np.ndarray, most: float) -> list[str]:
    if len(labels) == 2 and len(values) <= most:
        by_row = zip(labels[0], values.reshape(len(labels[0]), -1), strict=True)
        rows = [["", *labels[1]], *([name, *map(number, own)] for name, own in by_row)]
        if lines := _grid(rows) or _grid(list(zip(*rows, strict=True))):
            return lines
    cells = shown_cells(values, most)
    lines = _list([cell_label(labels, cell) for cell in cells], list(map(number, values[cells])))
    if len(cells) < len(values):
        lines.append(f"    These are the ends of {len(values):,}. {REST}")
    return lines


def _grid(rows: Sequence[Sequence[str]]) -> list[str]:
    """Empty if it is too wide."""
    first, *widths = (max(map(len, cells)) for cells in zip(*rows, strict=True))
    if 4 + first + sum(widths) + 2 * len(widths) > WIDTH:
        return []
    return ["  ".join(["  ", name.ljust(first), *map(str.rjust, cells, widths)]) for name, *cells in rows]


def _list(names: Sequence[str], values: Sequence[str]) -> list[str]:
    """Down and then across, in as many columns as fit."""
    left, right = max(map(len, names)), max(map(len, values))
    cells = [f"    {name:{left}}  {value:>{right}}" for name, value in zip(names, values, strict=True)]
    height = max(-(-len(cells) // max(WIDTH // (len(cells[0]) + 2), 1)), min(len(cells), SHORT_LIST))
    return ["  ".join(cells[row::height]) for row in range(height)]
