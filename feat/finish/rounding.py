"""Makes a model's numbers few and short where the loss allows: 2.0003 becomes 2, and a weight near 1 goes."""

import math
from collections.abc import Callable

import numpy as np

from feat.finish.prune import trials
from feat.program.derive import free_weights
from feat.program.expression import NUMBER_SIZE, Expr
from feat.program.nodes import Op
from feat.scoring.candidate import Candidate, fit_features, standardise
from feat.scoring.problem import Problem
from feat.scoring.tuning import bowl, polish, reweighted

ROUNDING_COST = 0.15  # the deviance that shortening one number may cost
DIGITS = (3, 4, 6, 9, 12)


def remove_numbers(problem: Problem, fit: Candidate, in_time: Callable[[], bool]) -> Candidate:
    """Sets weights to 1 and shifts to 0, one at a time, while the score gains."""
    fit = _without_log_weights(problem, fit)
    refused: set[float] = set()
    for _ in range(trials(fit)):
        weights = [weight for feature in fit.features for weight in free_weights(feature)]
        options = {i: to for i, (value, to) in enumerate(weights) if to is not None and value not in refused}
        if not options or not in_time():
            break
        linear = fit.linear(problem)
        near = bowl(problem, fit, linear)
        covariance = np.linalg.inv(near.gram + 1e-9 * np.eye(len(weights)))
        scale = np.where(np.isfinite(near.scale), near.scale, 0)
        moves = {i: (to - weights[i].value) * scale[i] for i, to in options.items()}
        index = min(moves, key=lambda i: moves[i] ** 2 / covariance[i, i])
        if moves[index] ** 2 / covariance[index, index] > NUMBER_SIZE * problem.price:
            break
        values = near.present + covariance[index] / covariance[index, index] * moves[index] / near.scale
        values[index] = options[index]
        trial = fit_features(problem, reweighted(fit.features, values), linear)
        if trial and (trial := polish(problem, trial, 3, 1e-6)).score < fit.score:
            fit = trial
        else:
            refused.add(weights[index].value)
    return fit


def _without_log_weights(problem: Problem, fit: Candidate) -> Candidate:
    """A logarithm's weight only shifts its value, which the intercept or another feature may absorb."""

    def bare(node: Expr) -> Expr:
        return node._replace(
            children=tuple(map(bare, node.children)), w0=1.0 if node.op == Op.LOG else node.w0
        )

    for index, feature in enumerate(fit.features):
        if bare(feature) != feature:
            features = [*fit.features[:index], bare(feature), *fit.features[index + 1 :]]
            trial = fit_features(problem, features, fit.linear(problem))
            fit = trial if trial and trial.score < fit.score else fit
    return fit


def snap_weights(problem: Problem, fit: Candidate) -> Candidate:
    """Gives each free weight the fewest digits that the data cannot tell from its value."""
    if not any(map(free_weights, fit.features)):
        return fit
    linear = fit.linear(problem)
    near = bowl(problem, fit, linear)
    values = near.present.copy()
    for index, (value, scale) in enumerate(zip(near.present, near.scale, strict=True)):
        tolerance = min(math.sqrt(ROUNDING_COST) / scale if scale < math.inf else math.inf, 0.02 * abs(value))
        values[index] = shortest_between(value - tolerance, value + tolerance)
    trial = fit_features(problem, reweighted(fit.features, values), linear)
    return trial if trial and trial.score < fit.score + 1 + 2 * ROUNDING_COST * len(values) else fit


def round_numbers(problem: Problem, fit: Candidate) -> Candidate:
    """Rounds each feature's numbers alike, to as few digits as leave the predictions as they are."""
    linear = fit.linear(problem)
    local = problem.linearise(linear)
    sensitivity = np.square(fit.coef[:, 1:] * local.stretch).sum(axis=0) / local.noise

    def shortened(feature: Expr, deviance_per_square: float) -> Expr:
        for digits in DIGITS:
            trial = _rounded(problem, feature, digits)
            if trial == feature:
                break
            values = problem.values([feature, trial])
            spread = standardise(values, local.weights)[1][0]  # the coefficients absorb a scale and a shift
            if deviance_per_square * spread**2 * (np.subtract(*values) ** 2 @ local.weights) < ROUNDING_COST:
                return trial
        return feature

    features = tuple(map(shortened, fit.features, sensitivity))
    return fit if features == fit.features else fit_features(problem, features, linear) or fit


def _rounded(problem: Problem, node: Expr, digits: int) -> Expr:
    children = tuple(_rounded(problem, child, digits) for child in node.children)
    w0, w1 = (float(f"{weight:.{digits}g}") for weight in (node.w0, node.w1))
    if node.op == Op.COLUMN and node.w1:
        tolerance = min(problem.columns[node.column, :256].std(), abs(node.w1)) * 10.0 ** (0.5 - digits)
        w1 = shortest_between(node.w1 - tolerance, node.w1 + tolerance)
    elif node.op == Op.SPLIT:  # any threshold between the neighbouring values splits the rows alike
        values = w0 * problem.feature(children[0])
        below, above = values[values < node.w1], values[values >= node.w1]
        if len(below) and len(above):
            margin = (above.min() - below.max()) / 4
            w1 = shortest_between(below.max() + margin, above.min() - margin)
    return Expr(node.op, children, w0, w1, node.column)


def shortest_between(low: float, high: float) -> float:
    """The number with the fewest significant digits from `low` to `high`."""
    middle = float(low / 2 + high / 2)
    if low <= 0 <= high:
        return 0.0
    return next((x for digits in range(1, 17) if low <= (x := float(f"{middle:.{digits}g}")) <= high), middle)
