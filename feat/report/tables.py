"""The numbers that go with a formula's effects and curves: as lists, shaded grids and plots."""

from typing import Any

import numpy as np

from feat.model.fitted import Model
from feat.model.tables import Table, cell_label, model_tables, shown_cells
from feat.model.text import reading_order
from feat.program.nodes import Op
from feat.program.text import formula, level_name, without_backticks
from feat.report.canvas import Plot, finish, label, new_axes
from feat.report.numbers import readable

MOST_CELLS = 1000  # a longer table shows its ends
MOST_OUTPUTS = 12
MOST_LINES = 6
WIDEST = 6  # columns, of a grid that shares a line of the page


def table_cards(model: Model) -> list[dict[str, Any]]:
    return [_card(model, table) for table in model_tables(model, reading_order(model))]


def level_label(level: str | float) -> str:
    return level if isinstance(level, str) else level_name(level)


def _card(model: Model, table: Table) -> dict[str, Any]:
    name, labels = (
        without_backticks(formula(table.term, model.inputs)),
        table.labels(model.inputs, level_label),
    )
    axes = [without_backticks(formula(axis, model.inputs)) for axis in table.axes]
    values, outputs = table.values[:MOST_OUTPUTS], table.outputs[:MOST_OUTPUTS]
    largest = abs(values).max(
        axis=None if model.classes else 1, keepdims=True
    )  # each target has its own unit
    shades = values / np.where(largest > 0, largest, 1)
    if len(axes) == 2 and values.shape[1] <= MOST_CELLS:
        grids = [
            _grid(output, axes, labels, own.reshape(len(labels[0]), -1), tints.reshape(len(labels[0]), -1))
            for output, own, tints in zip(outputs or [""], values, shades, strict=True)
        ]
    else:
        cells = list(dict.fromkeys(cell for own in values for cell in shown_cells(own, MOST_CELLS)))
        rows = [cell_label(labels, cell) for cell in cells]
        grids = [
            _grid(
                "", [", ".join(axes)], [rows, outputs or ["number"]], values[:, cells].T, shades[:, cells].T
            )
        ]
    is_curve = table.term.op == Op.CURVE
    return {
        "name": name,
        "meaning": _meaning(table),
        "plots": _plots(model, table, name, axes[0]) if is_curve else [],
        "grids": grids,
        "is_wide": len(grids) > 1 or len(grids[0]["headings"]) > WIDEST,
    }


def _meaning(table: Table) -> str:
    count = table.values.shape[1]
    if table.term.op == Op.CURVE:
        return f"Straight between {count} knots, and level beyond them."
    what = "slope" if table.term.op == Op.MUL else "number"
    text = f"A {what} for each {'cell' if len(table.axes) == 2 else 'level'}"
    if any(axis.op != Op.BAND for axis in table.axes):
        text += ", and 0 for a new level or a gap"
    if count > MOST_CELLS:
        text += f". These are the ends of {count:,}, which get_model(guards=True) lists"
    return f"{text}."


def _grid(
    caption: str, axes: list[str], labels: list[list[str]], values: np.ndarray, shades: np.ndarray
) -> dict[str, Any]:
    """A cross table's longer side goes down the page."""
    if len(axes) == 2 and values.shape[1] > values.shape[0]:
        axes, labels, values, shades = axes[::-1], labels[::-1], values.T, shades.T
    return {
        "caption": caption,
        "corner": f"{axes[0]} ↓ {axes[1]} →" if len(axes) == 2 else axes[0],
        "headings": labels[1],
        "rows": [
            (name, [(readable(value, 12), shade) for value, shade in zip(own, tints, strict=True)])
            for name, own, tints in zip(labels[0], values.tolist(), shades.tolist(), strict=True)
        ],
    }


def _plots(model: Model, table: Table, name: str, operand: str) -> list[Plot]:
    """Classes share their axes. Targets do not, as each has its own unit."""
    lines = list(zip(table.outputs or [""], table.values, strict=True))[:MOST_LINES]
    if model.classes or not table.outputs:
        return [_plot(table.term.knots, lines, name, operand, "score" if table.outputs else "curve")]
    return [_plot(table.term.knots, [line], name, operand, line[0]) for line in lines]


def _plot(knots: tuple[float, ...], lines: list[tuple[str, np.ndarray]], name: str, x: str, y: str) -> Plot:
    axes, margin = new_axes(x, y, size=(3.6, 2.3)), (knots[-1] - knots[0]) / 15
    places = [knots[0] - margin, *knots, knots[-1] + margin]
    values = np.pad([own for _, own in lines], ((0, 0), (1, 1)), mode="edge")
    drawn = axes.plot(places, values.T, "o-", linewidth=2, markersize=4, markevery=slice(1, -1))
    if len(lines) > 1:
        axes.legend(drawn, [label(output, 16) for output, _ in lines])
    return finish(axes, name, "")
