"""The shrunk coefficients of a design under any loss, by Newton's method, and the evidence for them."""

from collections import deque
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from feat.model.fitted import Link
from feat.scoring.design import Design
from feat.scoring.problem import Problem
from feat.scoring.shrinkage import Prior

JITTER = 1e-13
STEPS = 15
SETTLED = 0.1  # steps end when one saves less deviance than this


class Posterior(NamedTuple):
    """Leading axes are for each output, or of length 1 where the outputs share the value."""

    coef: np.ndarray  # (outputs, columns)
    prior: Prior
    dispersion: np.ndarray
    stiffness: np.ndarray  # (outputs,): the loss's mean curvature
    inverse: (
        np.ndarray
    )  # of the curvature and the prior's; times the dispersion, the coefficients' covariance
    fitted: np.ndarray  # (targets or 1, terms): how many numbers the data determines
    volume: float  # twice the log of how far the data narrows the prior: what the coefficients' digits cost

    def penalty(self, design: Design, coef: np.ndarray) -> float:
        return float((design.by_term(coef**2) / self.prior.variances).sum())


def solve(problem: Problem, design: Design, near: np.ndarray | None = None) -> tuple[Posterior, np.ndarray]:
    """The fit, and its linear predictor. `near` is a linear predictor to start from."""
    loss, weights, coef = problem.loss, problem.weights, np.zeros((problem.outputs, design.count))
    linear = origin(problem, design.centred) + np.zeros_like(loss.y)
    about = linear if near is None or loss.quadratic else near
    prior, losses, saved = Prior.vague(loss, len(design.widths)), problem.mean_losses(linear), np.inf
    trail = deque[tuple[np.ndarray, np.ndarray]](maxlen=3)
    for step in range(STEPS):
        slope, curvature = loss.newton(about)
        if step == 0 or (not loss.quadratic and saved > 0.01 * problem.rows):
            hessian = np.array([design.gram(weights * each) for each in curvature])
        # From `near`, the first step lands on the fit to its working response.
        downhill = design.products(
            slope if about is linear else slope + curvature * (about - linear), weights
        )
        at = losses if about is linear else problem.mean_losses(about)
        posterior = _posterior(problem, design, hessian, downhill, coef, prior, at)
        prior, change = posterior.prior, posterior.coef - coef
        moved, least, saved = (
            design.combine(change),
            problem.deviance(losses) + posterior.penalty(design, coef),
            0.0,
        )
        for share in (1, 0.5, 0.2, 0.05):
            trial, reached = coef + share * change, problem.mean_losses(shifted := linear + share * moved)
            if (
                gain := least - problem.deviance(reached) - posterior.penalty(design, trial)
            ) > 0 or loss.quadratic:
                coef, linear, losses, saved = trial, shifted, reached, gain
                break
        # The classes step each alone, and so zigzag. Going on as the last two steps went cuts across that.
        trail.append((coef, linear))
        while len(trail) > 2:
            trial, shifted = 2 * coef - trail[0][0], 2 * linear - trail[0][1]
            reached = problem.mean_losses(shifted)
            if not (gain := least - problem.deviance(reached) - posterior.penalty(design, trial)) > max(
                saved, SETTLED
            ):
                break
            coef, linear, losses, saved = trial, shifted, reached, gain
            trail[-1] = coef, linear
        is_rough = problem.relative(losses).min() > 1e-8  # or the fit is refined until only rounding is left
        if (step and saved < SETTLED) or (loss.quadratic and is_rough):
            break
        saved, about = saved if step or near is None or not saved else 0.0, linear
    return posterior._replace(coef=coef), linear


def origin(problem: Problem, intercept: bool) -> np.ndarray:
    """The linear predictor of no terms: without an intercept, it is 0 in the target's own units."""
    return -problem.loss.centre / problem.loss.scale * (not intercept)


def _posterior(
    problem: Problem,
    design: Design,
    hessian: np.ndarray,
    downhill: np.ndarray,
    coef: np.ndarray,
    prior: Prior,
    losses: np.ndarray,
) -> Posterior:
    """Minimises a quadratic model of the loss, estimating the prior and the dispersion as it goes."""
    outputs, count, terms = len(coef), max(len(hessian), len(prior.scale)), len(design.widths)
    # Each solve stands for this many outputs. One of a softmax's follows from the others.
    stands_for = (outputs - (problem.loss.link is Link.SOFTMAX)) / count
    dispersion = problem.dispersion(losses, 1 + terms * (not problem.loss.quadratic))
    stiffness = np.broadcast_to(hessian[:, 0, 0] / problem.rows if design.centred else 1.0, outputs)
    inverse, volumes = np.empty((count, design.count, design.count)), np.empty(count)
    for _ in range(STEPS):
        ridge = _precision(design, prior) * dispersion[:, None]
        for index in range(count):
            inverse[index], volumes[index] = _inverse(
                hessian[index % len(hessian)], ridge[index % len(ridge)]
            )
        change = (inverse @ (downhill - ridge * coef)[..., None])[..., 0]
        fitted = design.by_term(np.maximum(1 - inverse.diagonal(axis1=1, axis2=2) * ridge, 0)) * stands_for
        squares = design.by_term((coef + change) ** 2)
        if len(prior.scale) == 1:
            fitted, squares = fitted.sum(axis=0, keepdims=True), squares.sum(axis=0, keepdims=True)
        posterior = Posterior(
            coef + change, prior, dispersion, stiffness, inverse, fitted, stands_for * volumes.sum()
        )
        prior = prior.rescaled(squares, fitted)
        unsettled = (fitted * np.log(prior.variances / posterior.prior.variances) ** 2).sum()
        if problem.loss.quadratic:
            saved = (change * (2 * downhill - change @ hessian[0])).sum(axis=1) / problem.rows
            dispersion = problem.dispersion(
                np.maximum(losses - saved, JITTER * losses), 1 + fitted.sum(axis=1)
            )
            unsettled += fitted.sum(axis=1) @ abs(np.log(dispersion / posterior.dispersion))
        if unsettled < SETTLED:
            break
    return posterior


def _precision(design: Design, prior: Prior) -> np.ndarray:
    """Of each column's coefficient. The intercept has no prior."""
    precision = np.zeros((len(prior.variances), design.count))
    precision[:, 1:] = np.repeat(1 / prior.variances, design.widths, axis=1)
    return precision


def _inverse(hessian: np.ndarray, ridge: np.ndarray) -> tuple[np.ndarray, float]:
    """The inverse of their sum, and the log of its determinant over the ridge's, the first column aside."""
    matrix = hessian.copy()
    matrix.flat[:: len(matrix) + 1] += ridge + (JITTER * hessian.trace() or 1)
    factor = lapack.dpotrf(matrix, lower=True, overwrite_a=True)[0]
    held = ridge > 0
    volume = np.log(factor.diagonal()[held] ** 2 / ridge[held]).sum()
    root = lapack.dtrtri(factor, lower=True, overwrite_c=True)[0]
    return root.T @ root, float(volume)
