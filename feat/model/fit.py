"""The coefficients of a list of features, for any loss, and the score of the model they make."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import cho_solve, solve_triangular

from feat.model.problem import Problem
from feat.program.expression import Expr, model_size

JITTER = 1e-13
NEWTON_STEPS = 12
SETTLED = 0.2  # Newton steps end when one saves less deviance than this
FLAT = 1e-9  # a feature that varies by less than this share of its size is a constant
MOST_LEVERAGE = 0.98
LONE_ROW = 0.7  # the leverage from which a row stands alone
NOISELESS = 3e-3  # at a relative loss this low the table is probably a law, which one short formula fits


@dataclass(frozen=True, eq=False)
class Fit:
    """A whole model during the search: no guards yet, and a standardised target."""

    features: tuple[Expr, ...]
    coef: np.ndarray  # (outputs, 1 + features): the intercept comes first
    loss: float
    unseen_loss: float  # leave-one-out
    reported_loss: float  # in the target's units
    score: float  # description length: leave-one-out deviance plus the price of the nodes; lower is better
    size: int

    def linear(self, problem: Problem) -> np.ndarray:
        return self.coef[:, :1] + self.coef[:, 1:] @ problem.values(self.features)


def standardise(values: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Centres and scales each row of `values` in place. Returns the means, and the scales: 0 for a row
    that is constant or not finite, which becomes all zeros."""
    with np.errstate(all="ignore"):
        mean = values @ weights / len(weights)
        values -= mean[:, None]
        scale = np.sqrt(np.einsum("fr,fr->f", values, values) / len(weights))
        scale[~(np.isfinite(scale) & (scale > FLAT * abs(mean)))] = 0
        values *= 1 / scale[:, None]
    values[scale == 0] = 0
    return mean, scale


def fit_features(problem: Problem, features: Sequence[Expr], near: np.ndarray | None = None) -> Fit | None:
    """None if a feature is constant or invalid. Newton's method starts from the linear predictor `near`."""
    design = np.ones((1 + len(features), problem.rows))
    for row, feature in zip(design[1:], features, strict=True):
        row[:] = problem.feature(feature)
    mean, scale = standardise(design[1:], problem.weights)
    if not scale.all():
        return None
    coef, linear, left_out = _newton(problem, design, near)
    losses = problem.mean_losses(linear)
    unseen = problem.mean_losses(left_out).mean()
    coef[:, 1:] /= scale
    coef[:, 0] -= coef[:, 1:] @ mean
    score = float(
        problem.loss.deviance(unseen, problem.effective_rows) + problem.penalty(problem.cost(features))
    )
    return Fit(
        tuple(features),
        coef,
        losses.mean(),
        unseen,
        problem.loss.in_target_units(losses),
        score,
        model_size(features),
    )


def _newton(
    problem: Problem, design: np.ndarray, near: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The coefficients, the linear predictor, and what it would be on each row if that row were left out."""
    loss, weights = problem.loss, problem.weights
    coef = np.zeros((problem.outputs, len(design)))
    ridge = np.r_[0, np.full(len(design) - 1, loss.ridge)]
    linear = start = np.zeros((problem.outputs, problem.rows))
    deviance = np.inf if loss.quadratic else _deviance(problem, linear)
    if near is not None and not loss.quadratic:
        start = near
    for step in range(NEWTON_STEPS):
        slope, curvature = loss.newton(start)
        if step < 1 or near is None or step % 4 == 3:  # a slightly stale Hessian serves as well
            factors = [_cholesky(design, weights * each, ridge) for each in curvature]
        gradient = (weights * (slope + curvature * (start - linear))) @ design.T - ridge * coef
        pairs = zip(factors * (problem.outputs // len(factors)), gradient, strict=True)
        change = np.array([cho_solve((factor, True), each, check_finite=False) for factor, each in pairs])
        before = deviance
        for share in (1, 0.5, 0.2, 0.05):
            trial = (coef + share * change) @ design
            if (reached := _deviance(problem, trial)) < deviance:
                coef, linear, deviance = coef + share * change, trial, reached
                break
        if (loss.quadratic and deviance > loss.deviance(1e-9, problem.effective_rows)) or (
            before - deviance < SETTLED and step
        ):
            break
        start = linear
    slope, curvature = loss.newton(linear)
    reach = np.array([_squared_lengths(factor, design) for factor in factors]) * weights
    leverage = np.minimum(reach * curvature, MOST_LEVERAGE)
    left_out = linear - slope * reach / (1 - leverage)
    if problem.mean_losses(linear).mean() > NOISELESS:
        # Tuned weights can thread a spike through a lone row, so such a row's fit earns no credit.
        left_out *= np.minimum((1 - leverage) / (1 - LONE_ROW), 1)
    return coef, linear, left_out


def _deviance(problem: Problem, linear: np.ndarray) -> float:
    return problem.loss.deviance(problem.mean_losses(linear).mean(), problem.effective_rows)


def _cholesky(design: np.ndarray, weights: np.ndarray, ridge: np.ndarray) -> np.ndarray:
    weighted = design * np.sqrt(weights)
    gram = weighted @ weighted.T
    gram[np.diag_indices_from(gram)] += ridge + JITTER * gram.trace()
    return np.linalg.cholesky(gram)


def _squared_lengths(factor: np.ndarray, design: np.ndarray) -> np.ndarray:
    whitened = solve_triangular(factor, np.eye(len(factor)), lower=True, check_finite=False) @ design
    return np.einsum("fr,fr->r", whitened, whitened)
