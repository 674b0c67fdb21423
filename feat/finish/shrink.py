"""Shrinks the chosen model toward ridge regression, where the rows are too few to tell them apart.

On a small table the average of the best few models and ridge predicts better than any one of them. That
average is no short formula, so the chosen features and the plain columns are fitted to its predictions, and
those terms are dropped that hardly change them.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from feat.model.fitted import Link
from feat.program.expression import Expr, Limits
from feat.scoring.candidate import Candidate, design_matrix, near_copies, standardise
from feat.scoring.newton import solve
from feat.scoring.problem import NOISELESS, Problem

MOST_ROWS = 5000
MOST_WORK = 4e8  # rows times squared columns, for each output: what one ridge fit costs
AVERAGED = 6  # models, each with a weight that falls by a factor e for each TEMPERATURE of its score
TEMPERATURE = 8.0
RIDGE_PENALTIES = np.logspace(3, -2, 11)
LEAST_SHARE, MOST_SHARE = 0.06, 0.5  # of ridge in the average; below the least, nothing is shrunk
NODE_WORTH = 0.33  # a term stays if it moves the predictions by this share of its nodes' price


class Shrunk(NamedTuple):
    features: Sequence[Expr]
    linear: np.ndarray  # (outputs, rows): the linear predictor that the features are to be fitted to


def applies(problem: Problem, chosen: Candidate) -> bool:
    affordable = problem.rows * len(problem.columns) ** 2 * problem.outputs <= MOST_WORK
    suited = problem.loss.link in (Link.LOGIT, Link.SOFTMAX) or (
        problem.loss.quadratic and chosen.loss > NOISELESS
    )
    return problem.rows <= MOST_ROWS and affordable and suited


def shrink(
    problem: Problem,
    chosen: Candidate,
    leaders: Sequence[tuple[float, np.ndarray]],
    columns: Sequence[Expr],
    limits: Limits,
) -> Shrunk | None:
    """`leaders` are the scores and linear predictors of the best models."""
    ridge_loss, ridge = _ridge(problem, columns)
    # Two estimates with independent errors: the variance that the search adds, and ridge's bias.
    rows = problem.effective_rows * problem.outputs
    variance = np.expm1(problem.penalty(problem.cost(chosen.features)) / rows)
    bias = np.expm1((problem.deviance(ridge_loss) - problem.deviance(chosen.unseen_loss)) / rows)
    share = MOST_SHARE if bias < 0 else min(variance / (variance + bias + 1e-300), MOST_SHARE)
    if share < LEAST_SHARE:
        return None
    scores, predictors = zip(*leaders, strict=True)
    weights = np.exp((min(scores) - np.array(scores)) / TEMPERATURE)
    average = share * ridge + (1 - share) * np.average(predictors, axis=0, weights=weights)
    pool = [*chosen.features, *columns]
    repeats = set(near_copies(problem, pool)[:, 1])
    pool = [feature for index, feature in enumerate(pool) if index not in repeats]
    return Shrunk(_needed(problem, pool, average, limits), average)


def _ridge(problem: Problem, columns: Sequence[Expr]) -> tuple[float, np.ndarray]:
    """The least leave-one-out loss along a path of falling penalties, and its linear predictor."""
    design, path, linear = design_matrix(problem, columns)[0], [], None
    for penalty in RIDGE_PENALTIES:
        _, linear, left_out, _ = solve(problem, design, penalty, linear)
        path.append((problem.mean_losses(left_out).mean(), linear))
    return min(path, key=lambda point: point[0])


def _needed(problem: Problem, pool: list[Expr], average: np.ndarray, limits: Limits) -> list[Expr]:
    """Backward elimination, by the change in the fit to `average` for each node."""
    local, design = problem.linearise(average), problem.values(pool)
    standardise(design, local.weights)
    weighted = design * local.weights
    inverse = np.linalg.inv(weighted @ design.T + 1e-6 * problem.rows * np.eye(len(pool)))
    products = weighted @ local.predicted.T
    price = NODE_WORTH * problem.price * local.noise * np.array([problem.cost([each]) for each in pool])
    kept = list(range(len(pool)))
    while kept:
        worth = ((inverse[kept] @ products) ** 2).sum(axis=1) / inverse.diagonal()[kept] / price[kept]
        if worth.min() > 1 and limits.allow([pool[index] for index in kept]):
            break
        weakest = kept.pop(worth.argmin())
        inverse = inverse - np.outer(inverse[weakest], inverse[weakest] / inverse[weakest, weakest])
    return [pool[index] for index in kept]
