"""Tunes the numbers inside a whole model's features: Levenberg-Marquardt, and a sweep for thresholds."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from feat.backends.lines import ONES
from feat.backends.sums import Terms
from feat.program.derive import derivatives, free_weights, with_weights
from feat.program.evaluate import evaluate
from feat.program.expression import Expr
from feat.program.nodes import Op
from feat.program.numbers import SIMPLE
from feat.scoring.linear_fit import JITTER, SETTLED
from feat.scoring.problem import PRECISE, SAMPLE, Linearised, Problem
from feat.scoring.profiles import standardise
from feat.scoring.score import Candidate, best, judge, judge_as_written

STEPS_TO_EXACT = 12
NEAR = 1 / 24  # of many rows, the share on each side of a threshold among which it may move


class Bowl(NamedTuple):
    """The deviance near the present numbers, with the coefficients refitted: a quadratic in
    `(numbers - present) * scale`, whose Hessian has a diagonal of 2, or 0 for a number that is to stay."""

    present: np.ndarray
    scale: np.ndarray
    gram: np.ndarray
    downhill: np.ndarray

    def covariance(self) -> np.ndarray:
        """Of the numbers; 0 for those that are not to move."""
        return np.linalg.inv(self.gram + 1e-9 * np.eye(len(self.gram))) / self.scale / self.scale[:, None]


def renumbered(features: Iterable[Expr], numbers: np.ndarray) -> tuple[Expr, ...]:
    values = iter(numbers.tolist())
    return tuple(with_weights(feature, values) for feature in features)


def bowl(problem: Problem, model: Candidate, linear: np.ndarray, keep_simple: bool = False) -> Bowl:
    local, design = problem.linearise(linear, model.fitted), problem.design(model.features, model.intercept)
    present = np.array([weight.value for feature in model.features for weight in free_weights(feature)])
    sample = problem.survey.sample  # it tells the curvature well enough. The slope is that of all the rows
    weights, more = local.weights[: sample.shape[1]], problem.rows / sample.shape[1]
    weights = weights if more == 1 else weights / weights.mean()
    slopes, owners = np.empty((len(present), len(weights))), list[int]()
    for index, feature in enumerate(model.features):
        for slope in derivatives(feature, sample) if free_weights(feature) else ():
            slopes[len(owners)] = slope / problem.profile(feature).scale
            owners.append(1 + index)
    mean, size = standardise(slopes, weights)
    if not model.intercept:
        slopes += (mean / np.where(size > 0, size, np.inf))[:, None]
    if more == 1:
        first, toward = design, (slopes * weights) @ local.residual.T
    else:
        first, pulls = design.on(sample), _pulls(problem, model, local)
        toward = (pulls[1:] - model.intercept * mean[:, None] * pulls[0]) / size[:, None].clip(1e-300)
        size[~np.isfinite(toward).all(axis=1)] = 0
        toward[size == 0] = 0
    crossed, terms = first.products(slopes, weights), first.gram(weights)
    explained = np.linalg.solve(terms + JITTER * terms.trace() * np.eye(len(terms)), crossed.T)
    toward -= explained.T @ design.products(local.residual, local.weights).T
    slopes *= np.sqrt(weights)
    gram, root = more * (slopes @ slopes.T), np.sqrt(local.precision)[:, None]
    coef = model.coef[:, owners] * size * root
    hessian = (gram - more * crossed @ explained) * (coef.T @ coef)
    moves = hessian.diagonal() > 1e-10 * gram.diagonal() * (coef**2).sum(axis=0)
    moves &= [not (keep_simple and abs(value) in SIMPLE) for value in present]
    scale = np.sqrt(np.where(moves, hessian.diagonal(), np.inf))
    return Bowl(
        present, scale, hessian / scale / scale[:, None], (toward * (coef * root).T).sum(axis=1) / scale
    )


def _pulls(problem: Problem, model: Candidate, local: Linearised) -> np.ndarray:
    """(1 + numbers, outputs): the residual's product with 1, and with the derivative by each number."""
    lines = [
        ONES,
        *(line for each in model.features if free_weights(each) for line in problem.profile(each).slopes),
    ]
    with np.errstate(all="ignore"):
        matrix = problem.survey.sums.matrix(Terms(lines, [], problem.columns, len(lines)))
        return matrix.products(local.residual, local.weights).T


def polish(
    problem: Problem, model: Candidate, steps: int, damping: float = 1e-3, keep_simple: bool = False
) -> Candidate:
    """The model after up to `steps` trial steps; each is kept only if it improves the score.

    While steps promise most of what is left of the loss, the model is on its way to exact and gets more.
    """
    if not any(map(free_weights, model.features)):
        return model
    near = None
    for number in range(steps + STEPS_TO_EXACT):
        if near is None:
            if (number >= steps and model.loss > PRECISE**2) or not any(map(free_weights, model.features)):
                break
            linear = model.linear(problem)
            near = bowl(problem, model, linear, keep_simple)
        elif number >= steps and model.loss > PRECISE**2:
            break
        step = np.linalg.solve(near.gram + damping * np.eye(len(near.gram)), near.downhill)
        if not step @ near.downhill > SETTLED * (3 if steps < 4 else 0.1):
            break
        moved = renumbered(model.features, near.present + step / near.scale)
        trial = judge_as_written(problem, moved, linear, model.intercept)
        if trial and trial.score < model.score:
            model, near, damping = trial, None, max(damping * 0.1, 1e-11)
        else:
            damping = damping * 20 + 1e-3
    return model


def move_thresholds(problem: Problem, model: Candidate) -> Candidate:
    """A threshold has no gradient. Each goes to where the loss is least at the present coefficients."""
    tests = dict.fromkeys(part for each in model.features for part in each.walk() if part.op == Op.SPLIT)
    if not tests:
        return model
    linear, features = model.linear(problem), list(model.features)
    local, scales = problem.linearise(linear), [problem.profile(feature).scale for feature in features]
    for test in tests:
        operand = test.w0 * evaluate(test.children[0], problem.columns, problem.rows)
        rows = _around(operand, test.w1)
        operand, residual = operand[rows], local.residual[:, rows]
        read = {index for feature in features if test in feature.walk() for index in feature.columns}
        columns, jump = {index: problem.columns[index, rows] for index in read}, np.zeros_like(residual)
        for index, feature in enumerate(features):
            if test in feature.walk():
                on, off = (
                    evaluate(replaced(feature, test, Expr(Op.BOOL_CONSTANT, w1=w)), columns, len(operand))
                    for w in (1.0, 0.0)
                )
                jump += (
                    model.coef[:, 1 + index, None]
                    * np.nan_to_num(on - off, posinf=0, neginf=0)
                    / scales[index]
                )
        holds, order = operand < test.w1, np.argsort(operand, kind="stable")
        with np.errstate(all="ignore"):  # what each row's loss rises by if the test holds there
            rise = local.precision @ (jump * (jump - 2 * (residual + holds * jump))) * local.weights[rows]
            total, ordered = np.cumsum(rise[order])[:-1], operand[order]
        place = (total := np.where(ordered[1:] > ordered[:-1], total, np.inf)).argmin()
        if total[place] < rise @ holds - 3 * SETTLED:
            moved = test._replace(w1=float(ordered[place] + ordered[place + 1]) / 2)
            features = [replaced(feature, test, moved) for feature in features]
    trial = judge(problem, features, linear, model.intercept) if tuple(features) != model.features else None
    return trial if trial and trial.score < model.score else model


def _around(values: np.ndarray, threshold: float) -> np.ndarray | slice:
    """The rows that a threshold may move across."""
    if len(values) <= SAMPLE:
        return slice(None)
    ordered, reach = np.sort(values[:SAMPLE]), int(SAMPLE * max(NEAR, SAMPLE / len(values) / 2))
    at = int(np.searchsorted(ordered, threshold))
    low, high = ordered[max(at - reach, 0)], ordered[min(at + reach, SAMPLE - 1)]
    return np.flatnonzero((min(low, threshold) <= values) & (values <= max(high, threshold)))


def retuned(problem: Problem, model: Candidate, steps: int) -> Candidate:
    """With all its numbers tuned; and if it is a law, with or without its intercept."""
    model = polish(problem, move_thresholds(problem, model), steps, 1e-2 if steps < 3 else 1e-3)
    if not (model.is_law and may_lack_intercept(problem)):
        return model
    other = judge_as_written(problem, model.features, None, not model.intercept)
    return best([model, other and polish(problem, other, steps)])


def may_lack_intercept(problem: Problem) -> bool:
    """Under a link, an intercept of 0 would mean nothing special, and a quantile needs one to be right."""
    return problem.loss.quadratic and problem.outputs == 1


def replaced(node: Expr, old: Expr, new: Expr) -> Expr:
    return (
        new
        if node == old
        else node._replace(children=tuple(replaced(each, old, new) for each in node.children))
    )
