"""Prediction intervals from the training rows, allowing for the fit and the search having seen them.

Each residual is enlarged to what it would have been on a new row. The residuals' size is modelled on the
prediction and the inputs, and the quantiles of what is left are those of split conformal prediction. Beyond
the data, the doubt in the formula itself is added.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

import numpy as np
from scipy.special import ndtr, ndtri, stdtrit

from feat.data.inputs import Kind
from feat.data.training import Training
from feat.inference.families import Family, Job, objective
from feat.inference.newton import minimise
from feat.inference.selection import forward
from feat.model.errors import NORMAL_SCORES, Curve, Errors
from feat.model.fitted import Link, Model
from feat.program.evaluate import Columns, evaluate
from feat.program.nodes import Op
from feat.program.tables import blank, table_of

MOST_ROWS = 5000
MOST_CELLS = 2**21  # rows times inputs
EDGE = 0.2  # the share of a column's range that gives the slope at its end
KNOTS = 17
MOST_LEVELS = 12  # of a category, the commonest, that may have a noise of their own
MOST_CURVES = 4
MOST_LEVERAGE = 0.9
SEARCHED = 1.0  # the degrees of freedom that choosing one node of a formula uses up
HIDDEN = 0.1  # a bend of this share of the noise can hide in the data
DRIFT_FREEDOM = 3  # about so many of the forward folds are independent
LEAST_NEW = 0.01  # of a curve, beside those that are chosen


def with_errors(models: Sequence[Model], training: Training) -> list[Model]:
    rows = min(len(training), MOST_ROWS, max(MOST_CELLS // len(training.inputs), MOST_ROWS // 5))
    rows = min(rows, max(4 * MOST_ROWS // len(training.targets), MOST_ROWS // 10))
    columns, y = np.asarray(training.columns[:, :rows], float), training.y[:rows]
    weights = training.weights[:rows] / training.weights[:rows].mean()
    shapes = _Shapes(
        [
            (curve, columns[number])
            for number, item in enumerate(training.inputs)
            for curve in _shapes(number, columns[number], item.kind)
        ]
    )

    def errors(model: Model) -> tuple[Errors, ...]:
        # What a new period adds to the errors is in the drift, by its distance.
        optimism = 1.0 if model.drift and training.groups is None else model.optimism
        return tuple(_errors(model, columns, y, weights, len(training), shapes, optimism))

    return [replace(model, errors=errors(model)) for model in models]


def intervals(model: Model, columns: Columns, rows: int, coverage: float) -> np.ndarray:
    """(rows, targets, 2). Under a log link they end at 0 or above, and at whole numbers for counts."""
    linear = model.linear(columns, rows)
    reaches = [
        errors.reach(columns, own, coverage) for errors, own in zip(model.errors, linear.T, strict=True)
    ]
    predicted, noise = model.respond(linear)[:, :, None], np.stack(reaches, axis=1)
    doubt = _doubt_beyond_the_data(model, columns, linear, coverage)
    if model.drift:
        doubt = np.hypot(doubt, stdtrit(DRIFT_FREEDOM, (1 + coverage) / 2) * model.drift.spread(columns))
    if doubt.any():
        form = np.stack([model.respond(linear - doubt), model.respond(linear + doubt)], axis=2) - predicted
        noise = noise + np.sign(form) * (np.hypot(noise, form) - abs(noise))
    ends = predicted + noise
    ends = np.where([[errors.counts] for errors in model.errors], ends.round(), ends)
    return np.maximum(ends, 0) + 0.0 if model.link is Link.LOG else ends


def _doubt_beyond_the_data(model: Model, columns: Columns, linear: np.ndarray, coverage: float) -> np.ndarray:
    """How far the linear predictor may be off, where an input is outside the range that it had in training.

    A cubic that the noise hides inside the range grows outside it like Chebyshev's. At worst the trend stops
    at the edge of the data, or goes on, at its mean slope or its last, where the model has stopped it.
    """
    rows, inside = len(linear), {number: columns[number] for number in model.used}
    nearer = dict(inside)
    farthest, trend = np.zeros(rows), np.zeros_like(linear)
    for number in model.searched:
        item = model.inputs[number]
        if item.kind is Kind.FLOAT and item.span and (width := item.span[1] - item.span[0]):
            inside[number] = np.clip(columns[number], *item.span)
            distance = np.minimum(abs(columns[number] - inside[number]) / width, 1e30)
            nearer[number] = inside[number] - np.sign(columns[number] - inside[number]) * EDGE * width
            reading = [i for i in model.terms if number in model.features[i].expression.columns]
            ranges = [model.features[i].high - model.features[i].low for i in reading]
            farthest = np.maximum(farthest, distance)
            trend += distance[:, None] * (abs(model.coef[:, reading]) @ ranges)
    if not farthest.any():
        return trend
    at_edge = model.linear(inside, rows) + (model.offset(columns, rows) - model.offset(inside, rows))[:, None]
    last_stretch = (
        at_edge
        - model.linear(nearer, rows)
        - (model.offset(columns, rows) - model.offset(nearer, rows))[:, None]
    )
    trend = np.maximum(trend, abs(last_stretch) * farthest[:, None] / EDGE)
    growth = ndtri((1 + coverage) / 2) * (np.cosh(3 * np.arccosh(1 + 2 * farthest)) - 1)
    share = np.minimum(growth[:, None] * [errors.hidden for errors in model.errors], 1)
    return share * np.maximum(abs(linear - at_edge), trend)


class _Shapes:
    """Curves that the errors' size might follow, with their standardised values on the rows."""

    def __init__(self, drivers: Sequence[tuple[Curve, np.ndarray]]) -> None:
        self.curves = [curve for curve, _ in drivers]
        values = [np.interp(driver, curve.knots, curve.values) for curve, driver in drivers]
        self.scales = [each.std() or np.inf for each in values]
        self.values = np.array(
            [(each - each.mean()) / scale for each, scale in zip(values, self.scales, strict=True)]
        )


def _shapes(number: int | None, values: np.ndarray, kind: Kind) -> Iterator[Curve]:
    if kind is Kind.CATEGORY:
        levels, counts = np.unique(values, return_counts=True)
        for level in levels[np.argsort(-counts, kind="stable")[:MOST_LEVELS]].tolist():
            yield Curve(number, (level - 1, level, level + 1), (0.0, 1.0, 0.0))
        return
    knots = np.unique(np.quantile(values, (1 - np.cos(np.linspace(0, np.pi, KNOTS))) / 2, method="nearest"))
    if len(knots) < 2:
        return
    rank, size = np.searchsorted(np.sort(values), knots) / len(values), abs(knots)
    floor = size[size > 0].min() if knots[0] * knots[-1] >= 0 else 0.1 * np.median(size[size > 0])
    forms = [
        rank,
        (knots - knots[0]) / np.ptp(knots),
        np.log(size + floor * (knots[0] * knots[-1] <= 0)),
        abs(rank - 0.5),
    ]
    for form in forms[: 1 if len(knots) == 2 else None]:
        yield Curve(number, tuple(knots.tolist()), tuple(form.tolist()))


def _errors(
    model: Model,
    columns: np.ndarray,
    y: np.ndarray,
    weights: np.ndarray,
    fitted_rows: int,
    shapes: _Shapes,
    optimism: float,
) -> Iterator[Errors]:
    rows = len(y)
    linear = model.linear(columns, rows)
    leverage = _leverage(model, columns) * rows / fitted_rows
    searched = SEARCHED * sum(blank(model.features[number].expression).size for number in model.terms)
    share = min(searched / fitted_rows, MOST_LEVERAGE)
    predicted = model.respond(linear)
    unseen = (y - predicted) / (1 - np.minimum(leverage, MOST_LEVERAGE))[:, None]
    sizes = abs(y - predicted).mean(axis=0) / (abs(unseen).mean(axis=0) + 1e-300)
    unseen *= np.maximum(optimism * sizes, 1) * np.sqrt((1 + share) / (1 - share))
    with np.errstate(all="ignore"):
        unit = abs(y).max(axis=0)
        noise_to_signal = np.nan_to_num((unseen / unit).std(axis=0) / (predicted / unit).std(axis=0)).clip(
            max=10
        )
    for own, residuals, target, noise in zip(linear.T, unseen.T, y.T, noise_to_signal, strict=True):
        by_prediction = _Shapes([(curve, own) for curve in _shapes(None, own, Kind.FLOAT)])
        errors = Errors(
            (),
            _size_curves(residuals, [by_prediction, shapes]),
            model.link is Link.LOG and not (target % 1).any(),
            float(HIDDEN * noise),
        )
        # Each curve was fitted to these residuals too.
        scaled = residuals / errors.size(columns, own) * (1 + len(errors.curves) / rows)
        yield replace(errors, quantiles=tuple(_quantiles(scaled, weights).tolist()))


def _leverage(model: Model, columns: np.ndarray) -> np.ndarray:
    """How far each row pulls its own prediction, as in least squares."""
    rows, values = columns.shape[1], []
    leverage = np.full(rows, 1 / rows)
    for feature in (model.features[number] for number in model.terms):
        if feature.expression.op == Op.CURVE:
            leverage += (len(feature.expression.knots) - 1) / rows / len(model.intercept)
        elif feature.expression.is_table:
            axes = [evaluate(axis, columns, rows) for axis in table_of(feature.expression).children]
            _, level, count = np.unique(axes, False, True, True, axis=1)
            leverage += 1 / (count[level] + 1) / len(model.intercept)
        elif np.ptp(own := feature.values(columns, rows)):
            values.append((own - own.mean()) / own.std())
    return leverage + (np.linalg.qr(np.array(values).T)[0] ** 2).sum(axis=1) if values else leverage


def _size_curves(residuals: np.ndarray, offered: Sequence[_Shapes]) -> tuple[Curve, ...]:
    """A gamma regression of the residuals' roots, which few wild rows cannot sway. Curves are tried in the
    order that forward selection on the roots' logarithms gives."""
    roots, rows = np.sqrt(abs(residuals)), len(residuals)
    places = [(shapes, index) for shapes in offered for index in range(len(shapes.curves))]
    if not places or not roots.any():
        return ()
    roots = roots / roots.mean() + 1e-9
    start = np.zeros((1, rows))
    goal = objective(Family(Job.AMOUNT, 2), roots, np.ones(rows), start)
    price = np.log(rows) / 2 + 2 * np.log(len(places))
    values = np.vstack([shapes.values for shapes in offered if shapes.curves])
    design, coef, chosen = np.ones((1, rows)), np.zeros(1), []
    logs = np.log(roots + 0.1)
    for selection in islice(forward(values, logs - logs.mean(), LEAST_NEW), min(MOST_CURVES, rows // 10)):
        surprise = roots * np.exp(-coef @ design) - 1
        shapes, index = places[selection.chosen[-1]]
        wider = np.vstack([design, shapes.values[index]])
        trial = minimise(goal, wider, start, ridge=1e-3).coef[0]
        saved = goal.value(coef[None] @ design) - goal.value(trial[None] @ wider)
        if 2 * saved <= price * np.mean(surprise**2):
            break
        design, coef = wider, trial
        chosen.append((shapes.curves[index], shapes.scales[index]))
    return tuple(
        replace(
            curve,
            values=tuple(
                (2 * weight / scale * (np.array(curve.values) - np.mean(curve.values))).round(4).tolist()
            ),
        )
        for (curve, scale), weight in zip(chosen, coef[1:], strict=True)
    )


def _quantiles(errors: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Beyond the least and the greatest error, the tails are Student's. `weights` have a mean of 1."""
    order, rows, chances = np.argsort(errors), len(errors), ndtr(NORMAL_SCORES)
    ranks = (np.cumsum(weights[order]) - weights[order] / 2 + 0.5) / (rows + 1)
    seen = np.clip(chances, 1 / (rows + 1), rows / (rows + 1))
    found, middle = np.interp(seen, ranks, errors[order]), np.interp(0.5, ranks, errors[order])
    beyond = seen != chances
    stretch = stdtrit(rows - 1, chances[beyond]) / stdtrit(rows - 1, seen[beyond])
    found[beyond] = middle + (found[beyond] - middle) * stretch
    return found
