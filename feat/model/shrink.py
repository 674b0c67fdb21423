"""Shrinks the chosen model toward ridge regression, where the rows are too few to tell them apart.

On a small table the average of the best few models and ridge predicts better than any one of them. That
average is no short formula, so the chosen features and the plain columns are fitted to its predictions, and
those terms are dropped that hardly change them.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from feat.model.fit import MOST_LEVERAGE, Fit, standardise
from feat.model.problem import Problem
from feat.model.stepwise import Limits
from feat.program.expression import Expr

MOST_ROWS = 5000
AVERAGED = 6  # models; each one's weight falls by a factor e for this much more description length:
TEMPERATURE = 8.0
RIDGE_PENALTIES = np.logspace(-3, 3, 19)
LEAST_SHARE, MOST_SHARE = 0.06, 0.5  # of ridge in the average; below the least, nothing is shrunk
NODE_WORTH = 0.25  # a term stays if it moves the predictions by this many noise variances for each node


class Shrunk(NamedTuple):
    features: list[Expr]
    predictions: np.ndarray  # (outputs, rows): what the features are to be fitted to


def shrink(
    problem: Problem,
    chosen: Fit,
    averaged: Sequence[Fit],
    predictions: Sequence[np.ndarray],
    columns: Sequence[Expr],
    limits: Limits,
) -> Shrunk | None:
    """`averaged` are the best models, best first, and `predictions` their linear predictors."""
    ridge_loss, ridge = _ridge(problem, columns)
    # Two estimates with independent errors: ridge's bias, and the variance that the search adds.
    variance = chosen.unseen_loss * np.expm1(
        problem.penalty(problem.cost(chosen.features)) / problem.effective_rows / problem.outputs
    )
    bias = ridge_loss - chosen.unseen_loss
    share = MOST_SHARE if bias < 0 else min(variance / (variance + bias + 1e-300), MOST_SHARE)
    if share < LEAST_SHARE:
        return None
    weights = np.exp([(averaged[0].score - fit.score) / TEMPERATURE for fit in averaged])
    target = share * ridge + (1 - share) * np.average(predictions, axis=0, weights=weights)
    pool = list(dict.fromkeys([*chosen.features, *columns]))
    return Shrunk(
        _needed(problem, pool, target, NODE_WORTH * problem.parsimony * chosen.unseen_loss, limits), target
    )


def _design(problem: Problem, features: Sequence[Expr]) -> np.ndarray:
    values = problem.values(features)
    standardise(values, problem.weights)
    return values * np.sqrt(problem.weights)


def _ridge(problem: Problem, columns: Sequence[Expr]) -> tuple[float, np.ndarray]:
    """The least leave-one-out loss over the penalties, and the predictions that go with it."""
    design, roots = _design(problem, columns), np.sqrt(problem.weights)
    variances, directions = np.linalg.eigh(design @ design.T)
    components, y = directions.T @ design, problem.loss.y * roots
    best = np.inf, y
    for penalty in RIDGE_PENALTIES:
        damped = components / (np.maximum(variances, 0) + penalty)[:, None]
        fitted = y @ components.T @ damped
        leverage = np.einsum("cr,cr->r", components, damped) + problem.weights / problem.rows
        loss = float(np.mean(((y - fitted) / (1 - np.minimum(leverage, MOST_LEVERAGE))) ** 2))
        best = min(best, (loss, fitted / roots), key=lambda option: option[0])
    return best


def _needed(
    problem: Problem, pool: list[Expr], target: np.ndarray, price: float, limits: Limits
) -> list[Expr]:
    """Backward elimination, by the change in the fit to `target` for each node."""
    design = _design(problem, pool)
    inverse = np.linalg.inv(design @ design.T + 1e-6 * problem.rows * np.eye(len(pool)))
    products, cost = (
        design @ (target * np.sqrt(problem.weights)).T,
        np.array([problem.cost([f]) for f in pool]),
    )
    kept = list(range(len(pool)))
    while kept:
        worth = ((inverse[kept] @ products) ** 2).sum(axis=1) / inverse.diagonal()[kept] / cost[kept]
        if worth.min() > price and limits.allow([pool[index] for index in kept]):
            break
        weakest = kept.pop(worth.argmin())
        inverse = inverse - np.outer(inverse[weakest], inverse[weakest] / inverse[weakest, weakest])
    return [pool[index] for index in kept]
