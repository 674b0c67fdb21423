"""The plots of a search, and of how well its model fits."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from sklearn.metrics import roc_curve

from feat.model.fitted import Link, Model, Result
from feat.report.calibration import amount_calibration, probability_calibration
from feat.report.canvas import BLUE, GREY, ORANGE, Plot, diagonal, dots, finish, label, new_axes
from feat.report.rows import Rows
from feat.report.survival import survival_plot

MOST_TARGETS = 4
MOST_CURVES = 6
MOST_DOTS = 5000


def search_plots(result: Result) -> list[Plot]:
    return [_front(result), *([_course(result)] if result.history else [])]


def fit_plots(model: Model, rows: Rows, predicted: np.ndarray) -> list[Plot]:
    if model.link is Link.HAZARD:
        # A new stratum has no baseline hazard to predict from.
        known = (
            np.arange(len(rows)) if model.strata is None else np.flatnonzero(rows.columns[model.strata] >= 0)
        )
        return [survival_plot(model, rows.take(known), predicted[known, 0])] if len(known) else []
    if model.classes:
        return [
            _roc(model, rows, predicted),
            probability_calibration(model, rows, predicted, _classes_to_draw(model, rows)),
        ]
    shown = np.random.default_rng(0).permutation(len(rows))[:MOST_DOTS]
    plots = []
    for name, actual, own in zip(model.targets[:MOST_TARGETS], rows.y.T, predicted.T, strict=False):
        against = _against_actual(name, actual[shown], own[shown])
        if model.link is Link.LOG:
            plots += [amount_calibration(name, actual, own, rows), against]
        else:
            plots += [against, _residuals(name, actual[shown], own[shown])]
    return plots


def _front(result: Result) -> Plot:
    axes = new_axes("size in nodes", "training loss")
    nodes, losses = [each.nodes for each in result.front], [each.loss for each in result.front]
    axes.plot(nodes, np.minimum.accumulate(losses), color=BLUE, drawstyle="steps-post")
    axes.plot(nodes, losses, "o", color=BLUE, markersize=4)  # one above the line is there for its fairness
    axes.plot(result.model.nodes, result.model.loss, "*", color=ORANGE, markersize=16, label="chosen")
    axes.legend(loc="upper right")
    _whole_ticks(axes)
    return finish(
        axes,
        "Accuracy against size",
        "The best formula found at each size; lower is more accurate. The star is the one on this page.",
    )


def _course(result: Result) -> Plot:
    history = pd.DataFrame(list(result.history))
    losses = history.groupby("generation")["loss"].min()
    axes = new_axes("generation", "training loss")
    axes.plot(losses.index, losses, color=BLUE, marker="o" if len(losses) < 20 else "", markersize=4)
    _whole_ticks(axes)
    return finish(axes, "The course of the search", "A curve that is still falling may gain from more time.")


def _whole_ticks(axes: Axes) -> None:
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))


def _against_actual(name: str, actual: np.ndarray, predicted: np.ndarray) -> Plot:
    axes = new_axes(f"actual {name}", "predicted")
    dots(axes, actual, predicted)
    diagonal(axes, actual.min(), actual.max())
    return finish(
        axes, "Predicted against actual", "A dot for each row. Perfect predictions lie on the line."
    )


def _residuals(name: str, actual: np.ndarray, predicted: np.ndarray) -> Plot:
    axes = new_axes(f"predicted {name}", "actual minus predicted")
    dots(axes, predicted, actual - predicted)
    axes.axhline(0, color=GREY, linestyle="--", linewidth=1)
    return finish(axes, "Residuals", "A bend or a funnel is a pattern that the formula misses.")


def _roc(model: Model, rows: Rows, probabilities: np.ndarray) -> Plot:
    axes = new_axes("false positive rate", "true positive rate")
    curves, names = [], []
    for number in _classes_to_draw(model, rows):
        if (actual := rows.y == number).any() and not actual.all():
            false, true, _ = roc_curve(actual, probabilities[:, number], sample_weight=rows.weights)
            curves += axes.plot(false, true)
            names.append(label(model.classes[number]))
    diagonal(axes, 0, 1)
    axes.legend(curves, names, loc="lower right")
    return finish(axes, "ROC curve", "A class against the rest. The top left is best; the line is guessing.")


def _classes_to_draw(model: Model, rows: Rows) -> Sequence[int]:
    return [1] if len(model.classes) == 2 else commonest_classes(rows, MOST_CURVES)


def commonest_classes(rows: Rows, count: int) -> list[int]:
    sizes = np.bincount(rows.y[rows.y >= 0])
    return sorted(int(number) for number in np.argsort(-sizes, kind="stable")[:count] if sizes[number])
