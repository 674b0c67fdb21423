"""A plot for each feature: what it adds to the prediction, against the input that drives it most."""

import numpy as np
from matplotlib.axes import Axes

from feat.data.inputs import Input, Kind, View
from feat.model.fitted import Model
from feat.model.text import output_names
from feat.program.text import PLAIN_VIEWS
from feat.report.canvas import Plot, dots, finish, label, new_axes
from feat.report.rows import Rows

FULL_PLOTS = 12  # axes cost most of a plot's time, so lesser features get a sketch without them
FULL_ROWS, SKETCH_ROWS = 1500, 300
MOST_LEVELS = 5
BINS = 10
DAYS_IN_A_YEAR = 365.2425


def effect_plots(model: Model, rows: Rows, order: list[int]) -> list[Plot]:
    """For the features in this order."""
    rows = rows.sample(FULL_ROWS)
    sketch = new_axes(size=(2.2, 0.8), box=(0.02, 0.05, 0.96, 0.9))
    sketch.set_axis_off()
    return [
        _effect(model, number, rows, sketch if rank >= FULL_PLOTS else None)
        for rank, number in enumerate(order)
    ]


def _effect(model: Model, number: int, rows: Rows, sketch: Axes | None) -> Plot:
    feature = model.features[number]
    output = int(abs(model.coef[:, number]).argmax())
    effect = model.coef[output, number] * feature.values(rows.columns, len(rows))
    effect -= effect.mean()
    read = sorted(feature.expression.columns) or [0]
    driver = max(read, key=lambda i: _explained(rows.columns[i], effect))
    item, values = model.inputs[driver], rows.columns[driver]
    name = item.column if item.view in PLAIN_VIEWS else f"{item.view.value}({item.column})"
    ticks: list[str] = []
    if item.view is View.DAYS:
        name, values = f"{item.column}, in years", 1970 + values / DAYS_IN_A_YEAR
    if item.kind is not Kind.FLOAT:
        values, ticks = _by_level(item, values, effect)

    caption = f"Moves {output_names(model)[output]} by {effect.min():+.3g} to {effect.max():+.3g}"
    caption += f", here against {name}." if sketch else "."
    if len(read) > 1 and not sketch:
        caption += " The scatter comes from its other columns."
    if sketch is not None:
        for line in sketch.lines:
            line.remove()
        sketch.relim()
        dots(sketch, values[:SKETCH_ROWS], effect[:SKETCH_ROWS])
        return finish(sketch, "", caption)
    axes = new_axes(name, "effect", size=(3.6, 2.2), box=(0.21, 0.23, 0.74, 0.68))
    if ticks:
        axes.set_xticks(range(len(ticks)), [label(tick, 32 // len(ticks)) for tick in ticks], fontsize=9)
        axes.set_xlim(-0.5, len(ticks) - 0.5)
    dots(axes, values, effect)
    return finish(axes, f"Effect against {name}", caption)


def _explained(values: np.ndarray, effect: np.ndarray) -> float:
    """How much of a centred effect's variation follows from bins of one input."""
    edges = np.unique(values)
    if len(edges) > BINS:
        edges = np.quantile(values, np.linspace(0, 1, BINS + 1))
    bins = np.searchsorted(edges, values)
    return float((np.bincount(bins, effect) ** 2 / np.maximum(np.bincount(bins), 1)).sum())


def _by_level(item: Input, values: np.ndarray, effect: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """Positions on an axis, jittered, and its labels: the levels with the most effect, then all others."""
    names = [f"{level:g}" if isinstance(level, float) else level for level in item.levels] or [
        "false",
        "true",
    ]
    present = [level for level in np.unique(values).astype(int) if level >= 0]
    shown = sorted(sorted(present, key=lambda level: -abs(effect[values == level].mean()))[:MOST_LEVELS])
    positions = np.full(len(values), len(shown))
    for position, level in enumerate(shown):
        positions[values == level] = position
    ticks = [names[level] for level in shown] + ["other"] * int(positions.max() == len(shown))
    return positions + np.random.default_rng(0).uniform(-0.25, 0.25, len(values)), ticks
