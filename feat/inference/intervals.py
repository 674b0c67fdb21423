"""Prediction intervals from the training rows, allowing for the fit and the search having seen them.

Each residual is enlarged to what it would have been on a new row. The residuals' size is modelled on the
prediction and the inputs, and the quantiles of what is left are those of split conformal prediction.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from scipy.special import ndtr, stdtrit

from feat.data.inputs import Kind
from feat.data.training import Training
from feat.inference.families import Family, Job, objective
from feat.inference.newton import minimise
from feat.model.errors import NORMAL_SCORES, Curve, Errors
from feat.model.fitted import Link, Model
from feat.program.evaluate import Columns
from feat.program.nodes import Op

MOST_ROWS = 5000
MOST_CELLS = 2**21  # rows times inputs
KNOTS = 17
MOST_LEVELS = 12  # of a category, the commonest, that may have a noise of their own
MOST_CURVES = 4
MOST_LEVERAGE = 0.9
SEARCHED = 1.0  # the degrees of freedom that choosing one node of a formula uses up


def with_errors(models: Sequence[Model], training: Training) -> list[Model]:
    rows = min(len(training), MOST_ROWS, max(MOST_CELLS // len(training.inputs), MOST_ROWS // 5))
    columns, y = np.asarray(training.columns[:, :rows], float), training.y[:rows]
    shapes = _Shapes(
        [
            (curve, columns[number])
            for number, item in enumerate(training.inputs)
            for curve in _shapes(number, columns[number], item.kind)
        ]
    )
    return [
        replace(model, errors=tuple(_errors(model, columns, y, len(training), shapes))) for model in models
    ]


def intervals(model: Model, columns: Columns, rows: int, coverage: float) -> np.ndarray:
    """(rows, targets, 2). Under a log link they end at 0 or above, and at whole numbers for counts."""
    linear = model.linear(columns, rows)
    reaches = [
        errors.reach(columns, own, coverage) for errors, own in zip(model.errors, linear.T, strict=True)
    ]
    ends = model.respond(linear)[:, :, None] + np.stack(reaches, axis=1)
    ends = np.where([[errors.counts] for errors in model.errors], ends.round(), ends)
    return np.maximum(ends, 0) + 0.0 if model.link is Link.LOG else ends


class _Shapes:
    """Curves that the errors' size might follow, with their standardised values on the rows."""

    def __init__(self, drivers: Sequence[tuple[Curve, np.ndarray]]) -> None:
        self.curves = [curve for curve, _ in drivers]
        values = [np.interp(driver, curve.knots, curve.values) for curve, driver in drivers]
        self.scales = [each.std() or np.inf for each in values]
        self.values = np.array(
            [(each - each.mean()) / scale for each, scale in zip(values, self.scales, strict=True)]
        )

    def match(self, residual: np.ndarray) -> np.ndarray:
        return abs(self.values @ residual) if self.curves else np.zeros(0)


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
    model: Model, columns: np.ndarray, y: np.ndarray, fitted_rows: int, shapes: _Shapes
) -> Iterator[Errors]:
    rows = len(y)
    linear = model.linear(columns, rows)
    leverage = _leverage(model, columns) * rows / fitted_rows
    searched = SEARCHED * sum(model.features[number].expression.size for number in model.terms)
    share = min(searched / fitted_rows, MOST_LEVERAGE)
    unseen = (y - model.respond(linear)) / (1 - np.minimum(leverage, MOST_LEVERAGE))[:, None]
    unseen *= np.sqrt((1 + share) / (1 - share))
    for own, residuals, target in zip(linear.T, unseen.T, y.T, strict=True):
        by_prediction = _Shapes([(curve, own) for curve in _shapes(None, own, Kind.FLOAT)])
        errors = Errors(
            (),
            _size_curves(residuals, [by_prediction, shapes]),
            model.link is Link.LOG and not (target % 1).any(),
        )
        # Each curve was fitted to these residuals too.
        scaled = residuals / errors.size(columns, own) * (1 + len(errors.curves) / rows)
        yield replace(errors, quantiles=tuple(_quantiles(scaled).tolist()))


def _leverage(model: Model, columns: np.ndarray) -> np.ndarray:
    """How far each row pulls its own prediction, as in least squares."""
    rows, values = columns.shape[1], []
    leverage = np.full(rows, 1 / rows)
    for feature in (model.features[number] for number in model.terms):
        if feature.expression.op == Op.EFFECT:
            _, level, count = np.unique(columns[min(feature.expression.columns)], False, True, True)
            leverage += 1 / (count[level] + 1) / len(model.intercept)
        elif np.ptp(own := feature.values(columns, rows)):
            values.append((own - own.mean()) / own.std())
    return leverage + (np.linalg.qr(np.array(values).T)[0] ** 2).sum(axis=1) if values else leverage


def _size_curves(residuals: np.ndarray, offered: Sequence[_Shapes]) -> tuple[Curve, ...]:
    """Forward selection in a gamma regression of the residuals' roots, which few wild rows cannot sway."""
    roots, rows = np.sqrt(abs(residuals)), len(residuals)
    places = [(shapes, index) for shapes in offered for index in range(len(shapes.curves))]
    if not places or not roots.any():
        return ()
    roots = roots / roots.mean() + 1e-9
    goal, start = objective(Family(Job.AMOUNT, 2), roots, np.ones(rows), roots), np.zeros((1, rows))
    price = np.log(rows) / 2 + 2 * np.log(len(places))
    design, coef, chosen = np.ones((1, rows)), np.zeros(1), []
    for _ in range(min(MOST_CURVES, rows // 10)):
        surprise = roots * np.exp(-coef @ design) - 1
        matches = np.concatenate([shapes.match(surprise) for shapes in offered])
        shapes, index = places[int(matches.argmax())]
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


def _quantiles(errors: np.ndarray) -> np.ndarray:
    """Beyond the least and the greatest error, the tails are Student's."""
    rows, chances = len(errors), ndtr(NORMAL_SCORES)
    seen, middle = np.clip(chances, 1 / (rows + 1), rows / (rows + 1)), np.median(errors)
    found, beyond = np.quantile(errors, seen, method="weibull"), seen != chances
    found[beyond] = middle + (found - middle)[beyond] * stdtrit(rows - 1, chances[beyond]) / stdtrit(
        rows - 1, seen[beyond]
    )
    return found
