"""A form's fitted curve over the data, and its residuals, along each of its columns."""

import numpy as np
from matplotlib.axes import Axes

from feat.data.inputs import Input, Kind
from feat.forms.noise import sizes_of
from feat.model.fitted import Model
from feat.program.text import input_name, level_name, without_backticks
from feat.report.canvas import GREY, Plot, finish, label, new_axes
from feat.report.numbers import readable
from feat.report.plots import MOST_DOTS
from feat.report.rows import Rows

MOST_COLUMNS, MOST_CURVES, POINTS = 4, 8, 1000
WIDE = 300  # an axis is logarithmic if its ends are so many times apart


def form_plots(model: Model, rows: Rows | None) -> list[Plot]:
    if model.form is None or rows is None:
        return []
    rows = rows.sample(MOST_DOTS)
    counts = {
        i: len(np.unique(rows.columns[i])) for i, item in enumerate(model.inputs) if item.kind is Kind.FLOAT
    }
    varied = sorted((i for i, count in counts.items() if count > 1), key=lambda i: -counts[i])
    return [plot for number in varied[:MOST_COLUMNS] for plot in _along(model, rows, number)]


def _along(model: Model, rows: Rows, number: int) -> list[Plot]:
    """Each setting of the other columns has a curve. If there are many, all rows move to a typical one."""
    assert model.form is not None
    x = rows.columns[number]
    y = rows.y[:, 0]
    predicted = rows.predicted_by(model)[:, 0]
    name = without_backticks(input_name(model.inputs[number]))
    target = model.targets[0]
    floor = model.form.floor
    residuals = (y - predicted) / sizes_of(predicted, floor)
    others = [i for i in range(len(model.inputs)) if i != number]
    settings = np.where(np.isin(np.arange(len(model.inputs)), others)[:, None], rows.columns, 0)
    settings, groups = np.unique(settings, axis=1, return_inverse=True)
    caption = "A dot for each row."

    def curve(setting: np.ndarray, along: np.ndarray) -> np.ndarray:
        columns = np.repeat(setting[:, None], len(along), axis=1)
        columns[number] = along
        return model.linear(columns, len(along))[:, 0]

    if settings.shape[1] > MOST_CURVES:
        settings = np.quantile(rows.columns, [0.5], axis=1, method="lower").T
        groups = np.zeros(len(x), int)
        moved = curve(settings[:, 0], x)
        y = moved + residuals * sizes_of(moved, floor)
        held = ", ".join(_setting(model.inputs[i], settings[i, 0]) for i in others)
        caption = f"The curve is for {held}. Each row is moved there, and keeps its residual."
    fit = new_axes(name, target)
    left = new_axes(name, "actual minus predicted" if floor is None else "relative residual")
    grid = (np.geomspace if _is_wide(x) else np.linspace)(x.min(), x.max(), POINTS)
    for group, setting in enumerate(settings.T):
        own = groups.ravel() == group
        colour = f"C{group}"
        _dots(fit, x[own], y[own], colour)
        _dots(left, x[own], residuals[own], colour)
        fit.plot(grid, curve(setting, grid), color=colour, linewidth=1.3)
    if settings.shape[1] > 1:
        names = [", ".join(_setting(model.inputs[i], each[i]) for i in others) for each in settings.T]
        fit.legend(fit.lines[1::2], map(label, names))
    left.axhline(0, color=GREY, linestyle="--", linewidth=1)
    for axes in (fit, left) if _is_wide(x) else ():
        axes.set_xscale("log")
        axes.xaxis.set_major_formatter(lambda value, _: f"{value:g}")
    if floor is not None and _is_wide(y):
        fit.set_yscale("log")
        fit.yaxis.set_major_formatter(lambda value, _: f"{value:g}")
    return [
        finish(fit, f"The fitted curve along {name}", caption),
        finish(left, f"Residuals along {name}", "A bend or a funnel is a pattern that the form misses."),
    ]


def _dots(axes: Axes, x: np.ndarray, y: np.ndarray, colour: str) -> None:
    axes.plot(x, y, "o", color=colour, markersize=3.5, markeredgewidth=0, alpha=0.55, rasterized=True)


def _is_wide(values: np.ndarray) -> bool:
    return bool(0 < WIDE * values.min() < values.max() > 10 * np.median(values))


def _setting(item: Input, value: float) -> str:
    name = without_backticks(input_name(item))
    if item.kind is Kind.CATEGORY:
        return f"{name} = {level_name(item.levels[int(value)]) if value >= 0 else 'another'}"
    return f"{name} = {bool(value) if item.kind is Kind.BOOL else readable(value, 3)}"
