"""Calibration: rows grouped by their predictions, beside what happened to them."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from feat.model.fitted import Model
from feat.report.canvas import Plot, diagonal, finish, label, new_axes
from feat.report.numbers import readable
from feat.report.rows import Rows

MOST_BINS = 10
BIN_ROWS = 20
Z = 1.96
BARS = "Each point is a group of rows with like predictions, and its bar a 95% interval."


def probability_calibration(
    model: Model, rows: Rows, probabilities: np.ndarray, classes: Sequence[int]
) -> Plot:
    axes = new_axes("predicted probability", "observed share")
    curves = []
    for number in classes:
        bins = equal_bins(probabilities[:, number], rows.weights)
        expected, observed = (
            _means(bins, rows.weights, each) for each in (probabilities[:, number], rows.y == number)
        )
        # Wilson's interval, which is right for a group with no case too.
        pull = Z**2 * np.bincount(bins, rows.weights**2) / np.bincount(bins, rows.weights) ** 2
        middle = (observed + pull / 2) / (1 + pull)
        reach = np.sqrt(pull * (observed * (1 - observed)).clip(0) + pull**2 / 4) / (1 + pull)
        curves.append(_points(axes, expected, observed, middle - reach, middle + reach))
    diagonal(axes, 0, min(1, max(axes.dataLim.x1, axes.dataLim.y1)))
    axes.legend(curves, [label(model.classes[number]) for number in classes], loc="best")
    return finish(axes, "Calibration", f"On the line, a probability of 0.8 comes true 8 times in 10. {BARS}")


def amount_calibration(name: str, actual: np.ndarray, predicted: np.ndarray, rows: Rows) -> Plot:
    """With an offset, rates are compared, or the plot would show little but the exposure."""
    exposure = np.exp(rows.offset)
    weights, actual, predicted = rows.weights * exposure, actual / exposure, predicted / exposure
    bins = equal_bins(predicted, weights)
    expected, observed = _means(bins, weights, predicted), _means(bins, weights, actual)
    reach = Z * np.sqrt(np.bincount(bins, (weights * (actual - predicted)) ** 2)) / np.bincount(bins, weights)
    axes = new_axes(f"predicted {name}" + (" per exposure" if rows.offset.any() else ""), "observed")
    _points(axes, expected, observed, (observed - reach).clip(0), observed + reach)
    diagonal(axes, expected.min(), expected.max())
    ratio = readable(100 * (weights @ actual) / (weights @ predicted))
    return finish(axes, "Calibration", f"{BARS} In total, the actual is {ratio}% of the predicted.")


def equal_bins(predicted: np.ndarray, weights: np.ndarray, most: int = MOST_BINS) -> np.ndarray:
    """Each row's group, from 0 for the lowest predictions. Equal predictions stay together."""
    count = int(np.clip(len(predicted) // BIN_ROWS, 1, most))
    level = np.unique(predicted, return_inverse=True)[1]
    weight = np.bincount(level, weights)
    middle = (np.cumsum(weight) - weight / 2) / weight.sum()
    return np.unique((middle * count).astype(int).clip(max=count - 1), return_inverse=True)[1][level]


def _means(bins: np.ndarray, weights: np.ndarray, values: np.ndarray) -> np.ndarray:
    return np.bincount(bins, weights * values) / np.bincount(bins, weights)


def _points(axes: Axes, x: np.ndarray, y: np.ndarray, low: np.ndarray, high: np.ndarray) -> Line2D:
    (curve,) = axes.plot(x, y, "o", markersize=4)
    axes.vlines(x, low, high, color=curve.get_color(), linewidth=1, alpha=0.6)
    return curve
