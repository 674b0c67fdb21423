"""The coefficients of a design matrix under any loss, by Newton's method, and its leave-one-out fit."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag, cho_solve, solve_triangular

from feat.model.fitted import Link
from feat.scoring.problem import NOISELESS, Problem

JITTER = 1e-13
STEPS = 15
SETTLED = 0.2  # steps end when one saves less deviance than this
STALE = 3  # steps for which one Hessian serves, near the minimum
MOST_COUPLED = 320  # coefficients for which the classes are solved together; beyond, each steps alone
MOST_LEVERAGE = 0.98
LONE_ROW = 0.7  # the leverage from which a row stands alone


class Solution(NamedTuple):
    coef: np.ndarray  # (outputs, terms)
    linear: np.ndarray  # (outputs, rows)
    left_out: np.ndarray  # what `linear` would be on each row if that row were left out
    leverage: np.ndarray  # (rows,)


def solve(problem: Problem, design: np.ndarray, penalty: float, near: np.ndarray | None = None) -> Solution:
    """`design` is (terms, rows), the intercept first. `near` is a linear predictor to start from."""
    ridge = np.r_[0, np.full(len(design) - 1, penalty)]
    if problem.loss.quadratic:
        factors = [_cholesky(_gram(design, problem.weights), ridge)]
        coef = np.zeros((problem.outputs, len(design)))
        linear = np.zeros((problem.outputs, problem.rows))
        for _ in range(3):  # an exact fit is refined until only rounding is left
            coef += _apart(factors, (problem.weights * (problem.loss.y - linear)) @ design.T - ridge * coef)
            linear = coef @ design
            if problem.mean_losses(linear).mean() > 1e-8:
                break
    else:
        coef, linear, factors = _descend(problem, design, ridge, near)
    return Solution(coef, linear, *_left_out(problem, design, factors, linear))


def _descend(
    problem: Problem, design: np.ndarray, ridge: np.ndarray, near: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray, list[np.ndarray]]:
    def cost(coef: np.ndarray, linear: np.ndarray) -> float:
        mean = problem.mean_losses(linear).mean() + (ridge * coef**2).sum() / (2 * problem.rows)
        return problem.deviance(mean)

    coef, linear = np.zeros((problem.outputs, len(design))), np.zeros((problem.outputs, problem.rows))
    least, saved = cost(coef, linear), np.inf
    for step in range(STEPS):
        about = near if step == 0 and near is not None else linear
        slope, curvature = problem.loss.newton(about)
        if step % STALE == 0 or saved > 0.01 * problem.effective_rows:
            factors = [_cholesky(_gram(design, problem.weights * each), ridge) for each in curvature]
            together = _coupled(problem, design, ridge, slope)
        if about is not linear:  # the first step lands on the fit to `near`'s working response
            change = _apart(factors, (problem.weights * (slope + curvature * about)) @ design.T)
        else:
            downhill = (problem.weights * slope) @ design.T - ridge * coef
            change = together(downhill) if together else _apart(factors, downhill)
        saved = 0.0
        for share in (1, 0.5, 0.2, 0.05):
            trial = coef + share * change
            if (reached := cost(trial, moved := trial @ design)) < least:
                coef, linear, least, saved = trial, moved, reached, least - reached
                break
        if step == 0 and not saved:
            saved = np.inf
        if saved < SETTLED:
            break
    return coef, linear, factors


def _coupled(
    problem: Problem, design: np.ndarray, ridge: np.ndarray, slope: np.ndarray
) -> Callable[[np.ndarray], np.ndarray] | None:
    """A solver with the softmax's whole Hessian, where that is affordable."""
    if problem.loss.link is not Link.SOFTMAX or len(slope) * len(design) > MOST_COUPLED:
        return None
    p = np.maximum(problem.loss.y - slope, 0)
    apart = block_diag(*(_gram(design, problem.weights * (each + 1e-4)) for each in p))
    hessian = apart - _gram((p[:, None] * design).reshape(-1, problem.rows), problem.weights)
    factor = _cholesky(hessian, np.tile(ridge, len(p)))
    return lambda downhill: _apart([factor], downhill.reshape(1, -1)).reshape(downhill.shape)


def _apart(factors: list[np.ndarray], downhill: np.ndarray) -> np.ndarray:
    """Solves for each output with its own factor, or with the one that all share."""
    pairs = zip(factors * (len(downhill) // len(factors)), downhill, strict=True)
    return np.array([cho_solve((factor, True), each, check_finite=False) for factor, each in pairs])


def _left_out(
    problem: Problem, design: np.ndarray, factors: list[np.ndarray], linear: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    slope, curvature = problem.loss.newton(linear)
    inverses = (solve_triangular(each, np.eye(len(each)), lower=True, check_finite=False) for each in factors)
    reach = np.array([np.square(inverse @ design).sum(axis=0) for inverse in inverses]) * problem.weights
    leverage = np.minimum(reach * curvature, MOST_LEVERAGE)
    left_out = linear - slope * reach / (1 - leverage)
    if problem.mean_losses(linear).mean() > NOISELESS:
        # Tuned weights can thread a spike through a lone row, so such a row's fit earns no credit.
        left_out *= np.minimum((1 - leverage) / (1 - LONE_ROW), 1)
    return left_out, leverage.mean(axis=0)


def _gram(design: np.ndarray, weights: np.ndarray) -> np.ndarray:
    weighted = design * np.sqrt(weights)
    return weighted @ weighted.T


def _cholesky(gram: np.ndarray, ridge: np.ndarray) -> np.ndarray:
    return np.linalg.cholesky(gram + np.diag(ridge + JITTER * gram.trace()))
