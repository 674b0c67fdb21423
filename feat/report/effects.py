"""For each column: a sentence, and a curve or a table of its levels."""

from typing import Any

import numpy as np
import pandas as pd

from feat.data.inputs import Kind, View
from feat.inference.effects import Effect, column_effects, points
from feat.model.fitted import Model
from feat.model.tables import shown_cells
from feat.report.canvas import GREY, Plot, finish, label, new_axes
from feat.report.numbers import readable
from feat.report.rows import Rows
from feat.report.sentences import is_ratio, quantity, sentence
from feat.report.tables import MOST_CELLS, level_label

MOST_PLOTS = 24  # lesser columns keep their sentence and their table
MOST_OUTPUTS = 6
RUG_ROWS = 300
DAYS_IN_A_YEAR = 365.2425


def column_cards(model: Model, rows: Rows | None) -> list[dict[str, Any]]:
    """The strongest first. A model with neither rows nor ranges has none."""
    if rows is None and any(model.inputs[number].span is None for number in model.used):
        return []
    effects = (
        column_effects(model, None) if rows is None else column_effects(model, rows.columns, rows.weights)
    )
    return [_card(model, effect, rows, rank < MOST_PLOTS) for rank, effect in enumerate(effects)]


def _card(model: Model, effect: Effect, rows: Rows | None, plotted: bool) -> dict[str, Any]:
    item = model.inputs[effect.input]
    outputs = np.sort(np.argsort(-np.ptp(effect.change, axis=1), kind="stable")[:MOST_OUTPUTS]).tolist()
    names = [str((model.classes or model.targets)[i]) for i in outputs] if len(effect.change) > 1 else []
    shown = list(
        dict.fromkeys(k for output in outputs for k in shown_cells(effect.change[output], MOST_CELLS))
    )
    listed = effect._replace(values=effect.values[shown], change=effect.change[:, shown])
    columns = [list(points(model, listed, output)) for output in outputs]
    has_curve = plotted and item.kind is Kind.FLOAT and len(effect.values) > 2
    return {
        "name": effect.name,
        "sentence": sentence(model, effect),
        "plots": _curves(model, effect, rows, outputs, names) if has_curve else [],
        "headings": names or ["factor" if is_ratio(model) else "effect"],
        "hidden": len(effect.values) - len(shown),
        "table": [
            (_value(cells[0][0], item.kind), [readable(_shown(model, change), 3) for _, change in cells])
            for cells in zip(*columns, strict=True)
        ],
    }


def _shown(model: Model, change: Any) -> Any:
    return np.exp(np.minimum(change, 700)) if is_ratio(model) else change


def _value(value: Any, kind: Kind) -> str:
    if pd.isna(value):
        return "(a gap)"
    if kind is not Kind.FLOAT:
        return level_label(value) if kind is Kind.CATEGORY else str(value).lower()
    return (
        value.isoformat(" ").removesuffix(" 00:00:00")
        if isinstance(value, pd.Timestamp)
        else readable(value, 6)
    )


def _curves(
    model: Model, effect: Effect, rows: Rows | None, outputs: list[int], names: list[str]
) -> list[Plot]:
    """Classes share their axes. Targets do not, as each has its own unit."""
    if model.classes or not names:
        return [_curve(model, effect, rows, outputs, names)]
    return [_curve(model, effect, rows, [output], []) for output in outputs if effect.change[output].any()]


def _curve(model: Model, effect: Effect, rows: Rows | None, outputs: list[int], names: list[str]) -> Plot:
    is_date = model.inputs[effect.input].view is View.DAYS

    def along(values: np.ndarray) -> np.ndarray:
        return 1970 + values / DAYS_IN_A_YEAR if is_date else values

    what = "the scores" if names else quantity(model, outputs[0])
    up = (
        "factor"
        if is_ratio(model)
        else "effect"
        if len(effect.change) == 1 or names
        else model.targets[outputs[0]]
    )
    axes = new_axes(f"{effect.name}, in years" if is_date else effect.name, up, size=(3.6, 2.3))
    axes.axhline(_shown(model, 0.0), color=GREY, linestyle="--", linewidth=1)
    curves = axes.plot(along(effect.values), _shown(model, effect.change[outputs].T), linewidth=2)
    if names:
        axes.legend(curves, [label(name, 16) for name in names])
    if rows is not None:
        marks = along(rows.sample(RUG_ROWS).columns[effect.input])
        floor = axes.get_xaxis_transform()
        axes.plot(
            marks, np.full(len(marks), 0.02), "|", color=GREY, alpha=0.4, transform=floor, rasterized=True
        )
    return finish(axes, f"How {effect.name} moves {what}", "")
