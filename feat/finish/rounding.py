"""Rounds a model's numbers to the digits that the data supports, so that the printed formula is the model.

Numbers are rounded one after another, and those that are left make up for each as far as they can.
"""

import math
from collections.abc import Callable

import numpy as np

from feat.model.fitted import Link
from feat.program.derive import free_weights
from feat.program.evaluate import evaluate
from feat.program.expression import Expr
from feat.program.nodes import Op
from feat.program.numbers import nearest_simple, shortest_between
from feat.program.variants import to_digits
from feat.program.waves import is_wave
from feat.scoring.candidate import Candidate
from feat.scoring.linear_fit import Posterior
from feat.scoring.problem import ROUNDED, Problem
from feat.scoring.score import judge
from feat.scoring.tuning import quadratic_model, renumbered, replaced
from feat.scoring.unscaled import Unscaled, own_coefficients, to_own_units

TOLERANCE = 0.25  # of a number's standard error
THRESHOLD_ROWS = 500  # a threshold is first rounded so as to split this many rows alike
COARSEST = 0.03  # of a number's size, however little the data says of it: two digits stay
IMBALANCE = 0.004  # the most that rounding the intercept moves the predictions' total
BALANCING_COST = 0.01  # of the mean deviance


def round_inside(problem: Problem, model: Candidate) -> Candidate:
    """The model with short numbers inside its features, if its score allows."""
    weights = [weight for feature in model.features for weight in free_weights(feature)]
    near = quadratic_model(problem, model, keep_simple=True) if weights else None
    reach = [
        abs(w.value) if w.shifts is None else min(problem.space.spreads[w.shifts], abs(w.value))
        for w in weights
    ]

    timeline = problem.space.timeline
    parts = (part for feature in model.features for part in feature.walk() if is_wave(part))
    rates = {part.w0 for part in parts if part.children[0].column in (timeline.time, *timeline.dates)}

    def by_errors(care: float) -> list[Expr]:
        def shorten(index: int, value: float, error: float) -> float:
            slack = care * min(TOLERANCE * error or np.inf, COARSEST * reach[index])
            if weights[index].value in rates and value > slack:  # a reader wants the period short
                return math.tau / shortest_between(math.tau / (value + slack), math.tau / (value - slack))
            return value if not error and _is_short(value) else shortest_between(value - slack, value + slack)

        features = list(
            renumbered(model.features, _in_turn(near.present, near.covariance(), shorten))
            if near
            else model.features
        )
        for test in dict.fromkeys(part for each in features for part in each.walk() if part.op == Op.SPLIT):
            short = _short_threshold(problem.space.sample[:, : int(THRESHOLD_ROWS / care**2)], test)
            features = [replaced(feature, test, short) for feature in features]
        return features

    def by_digits(digits: float) -> list[Expr]:
        """For numbers that the data cannot tell apart, whose errors say nothing."""
        return [each if each.is_table else to_digits(each, int(digits)) for each in model.features]

    for attempt, how in (
        (by_errors, 1),
        (by_errors, 0.1),
        (by_digits, 3),
        (by_errors, 0.01),
        (by_digits, 5),
        (by_digits, 9),
    ):
        if tuple(features := attempt(how)) == model.features:
            return model
        trial = judge(problem, features, model, model.intercept)
        if trial and trial.score < model.score + 2 + (len(weights) + len(features)) * TOLERANCE:
            return trial
    return model


def rounded_coefficients(problem: Problem, model: Candidate, posterior: Posterior) -> np.ndarray:
    """In their own units, the intercept first."""
    design, coef = problem.design(model.features), own_coefficients(problem, model)
    factors, shifts = to_own_units(design, model.intercept)
    formulas, narrow = design.dense_count, design.narrow.count
    matrix, order = (
        np.vstack([shifts[:narrow], np.diag(factors[:narrow])[1:]]),
        np.roll(np.arange(narrow), -1),
    )

    def shorten(index: int, value: float, error: float) -> float:
        if order[index] >= formulas or not order[index]:
            slack = min(TOLERANCE * error, np.inf if order[index] else IMBALANCE * level)
            return shortest_between(value - slack, value + slack)
        if problem.outputs > 1 and abs(value) < error:  # a shared term that is nothing to this output
            return 0.0
        simple, lost = nearest_simple(value, error * error)
        slack = min(TOLERANCE * error, COARSEST * abs(value))
        return (
            simple
            if model.is_law and lost < np.log1p(np.square(value / error))
            else shortest_between(value - slack, value + slack)
        )

    for output, unit in enumerate(problem.likelihood.scale[:, 0]):
        dispersion = posterior.dispersion[output % len(posterior.dispersion)] + ROUNDED * problem.length
        level = _level(problem, output)
        size = abs(matrix).max(axis=1) + (not model.intercept) * (order == 1)
        unit_free = matrix / np.where(size > 0, size, 1)[:, None]
        covariance = unit_free @ posterior.inverse[output % len(posterior.inverse)] @ unit_free.T * dispersion
        errors = np.sqrt(posterior.diagonal[output % len(posterior.diagonal)] * dispersion) * unit * factors
        units = 10 ** np.floor(np.log10(2 * TOLERANCE * errors[narrow:]))
        coef[output, narrow:] = [
            float(f"{each:.12g}") for each in (coef[output, narrow:] / units).round() * units
        ]
        coef[output, order] = _in_turn(
            coef[output, order], covariance[np.ix_(order, order)], shorten, unit * size[order]
        )
    return coef


def _level(problem: Problem, output: int) -> float:
    """The change in the intercept that would about double the predictions' total."""
    sample = problem.table.sample
    if problem.likelihood.link is not Link.IDENTITY:
        return 1.0
    return float(abs(sample.y[:, output]) @ (sample.weights / sample.weights.sum()))


def balanced(problem: Problem, terms: Unscaled, posterior: Posterior) -> np.ndarray:
    """The intercept at which predicted amounts add up to the actual ones, which a gamma or a Tweedie fit does
    not see to. It goes only as far as costs the fit little, since a few large rows may be most of a total."""
    likelihood, rows = problem.likelihood, problem.rows
    linear = problem.table.total(rows, terms.features, terms.coef, terms.intercept) - likelihood.centre
    totals = [np.exp(likelihood.predictor(linear)), likelihood.y]
    predicted, actual = rows.sums([each * problem.weights for each in totals]).reshape(2, -1)
    reach = np.sqrt(posterior.dispersion / posterior.curvature * (BALANCING_COST + 9 / rows.length))
    intercept = terms.intercept + np.nan_to_num(np.log(actual / predicted)).clip(-reach, reach)
    slacks = np.minimum(TOLERANCE * reach, IMBALANCE)
    return np.array(list(map(shortest_between, intercept - slacks, intercept + slacks)))


def _in_turn(
    values: np.ndarray,
    covariance: np.ndarray,
    shorten: Callable[[int, float, float], float],
    units: np.ndarray | float = 1.0,
) -> np.ndarray:
    """`shorten` gets each number's place, and its value and standard error given those before it."""
    values, errors = values.copy(), np.sqrt(np.maximum(covariance.diagonal(), 0))
    scale = np.where(errors > 0, errors, 1)
    correlation = covariance / scale / scale[:, None] + 1e-12 * np.eye(len(values))
    eigenvalues, vectors = np.linalg.eigh(correlation)
    halves = vectors * np.sqrt(np.maximum(eigenvalues, 1e-15))  # Cholesky's own method could break down
    root = np.linalg.qr(halves.T).R.T * (errors * units)[:, None]
    for index, error in enumerate(root.diagonal()):
        short = shorten(index, float(values[index]), abs(float(error)))
        if error:
            values[index + 1 :] += root[index + 1 :, index] * ((short - values[index]) / error)
        values[index] = short
    return values


def _is_short(value: float) -> bool:
    return float(f"{value:.4g}") == value or nearest_simple(value, 1e-30)[0] == value


def _short_threshold(columns: np.ndarray, test: Expr) -> Expr:
    """The test with the fewest digits that splits the rows alike."""
    holds = evaluate(test, columns, columns.shape[1]) > 0
    for digits in range(1, 17):
        operand = to_digits(test, digits)
        values = operand.w0 * evaluate(operand.children[0], columns, len(holds))
        below, above = values[holds].max(initial=-np.inf), values[~holds].min(initial=np.inf)
        if 0 < (margin := (above - below) / 50) < np.inf:
            return operand._replace(w1=shortest_between(below + margin, above - margin))
    return test
