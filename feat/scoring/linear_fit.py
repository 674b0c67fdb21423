"""The shrunk coefficients of a design under any loss, and the evidence for them."""

from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from feat.backends.values import ZERO, Values
from feat.inference.newton import Point, descend, quasi_newton
from feat.model.fitted import Link
from feat.scoring.candidate import WorkingResponse
from feat.scoring.design import Design
from feat.scoring.problem import Problem
from feat.scoring.shrinkage import Prior

JITTER = 1e-13
STEPS = 15
SETTLED = 0.1  # steps end when one saves less deviance than this
STALE = 0.01  # the deviance for each row over which the Hessian changes enough to be summed again
SUMS_RESOLVE = 1e-8  # a smaller relative loss is lost in the rounding of a Gram matrix
MOST_SEPARATE_OUTPUTS = 12  # beyond this many classes, all share one Hessian


class Posterior(NamedTuple):
    """Leading axes are for each output, or of length 1 where the outputs share the value."""

    coef: np.ndarray  # (outputs, columns)
    prior: Prior
    dispersion: np.ndarray
    curvature: np.ndarray  # (outputs,): the loss's mean
    inverse: np.ndarray  # of the Hessian with the prior's. Times the dispersion, the coefficients' covariance
    fitted: np.ndarray  # (targets or 1, terms): how many numbers the data determines
    volume: float  # twice the log of how far the data narrows the prior: what the coefficients' digits cost


class LinearFit:
    """The first step comes from kept sums. Under squared error that is the answer, unless it is nearly exact.

    Without an intercept, the terms keep their means and the model starts from 0 in the target's own units.
    `coef` has it as the model with an intercept that predicts the same.
    """

    def __init__(
        self, problem: Problem, design: Design, near: WorkingResponse, intercept: bool = True
    ) -> None:
        self._problem, self._design, self._near = problem, design, near
        likelihood, count = problem.likelihood, design.count
        self._origin, self._basis = np.zeros((problem.outputs, count)), None
        sums = near.sums.of(design)
        gram, toward, squares = sums[:count, :count], sums[count:, :count], sums.diagonal()[count:]
        self.is_valid = bool(np.isfinite(sums.diagonal()).all())
        if not self.is_valid:
            return
        if not intercept:
            self._origin[:, :1], self._basis = -likelihood.centre / likelihood.scale, uncentring(design)
            squares = squares + self._origin[:, 0] * (self._origin[:, 0] * gram[0, 0] - 2 * toward[:, 0])
            gram, toward = self._basis.T @ gram @ self._basis, (toward - self._origin @ gram) @ self._basis
        shared = near.curvature if np.ptp(near.curvature) else near.curvature[:1]
        self._hessian, self._gradient = shared[:, None, None] * gram, -near.curvature[:, None] * toward
        coef, prior = np.zeros_like(toward), Prior.vague(likelihood, len(design.terms))
        self.losses = squares / (2 * problem.length) if likelihood.is_quadratic else near.losses
        self.posterior = self._minimum(coef, prior, self.losses)
        if likelihood.is_quadratic:
            coef = self.posterior.coef
            floor = SUMS_RESOLVE * (self.losses + np.square(coef).sum(axis=1))
            self.losses = self.losses - (coef * (toward - coef @ gram / 2)).sum(axis=1) / problem.length
            if (self.losses > floor).all():
                return
        self._descend()

    @property
    def coef(self) -> np.ndarray:
        return self._origin + self._centred(self.posterior.coef)

    @property
    def covariance(self) -> np.ndarray:
        """Of `coef`, over the dispersion, as a mean over the outputs."""
        return self._centred(self._centred(self.posterior.inverse.mean(axis=0)).T)

    @cached_property
    def linear(self) -> Values:
        return self._design.combine(self._problem.rows, self.coef)

    def penalty(self, coef: np.ndarray) -> float:
        return float((self._design.by_term(coef**2) / self.posterior.prior.variances).sum())

    def _centred(self, coef: np.ndarray) -> np.ndarray:
        return coef if self._basis is None else coef @ self._basis.T

    def _descend(self) -> None:
        """Newton's method on the true loss, from the first step, or from no terms if that was no gain."""
        problem, design, rows = self._problem, self._design, self._problem.rows
        likelihood, path = problem.likelihood, list[tuple[np.ndarray, np.ndarray]]()
        known: dict[bytes, np.ndarray] = {}

        def losses(point: Point) -> np.ndarray:
            if (key := point.coef.tobytes()) not in known:
                known[key] = problem.losses(point.linear)
            return known[key]

        def gain(old: Point, new: Point) -> float:
            saved = self.penalty(old.coef) - self.penalty(new.coef)
            if likelihood.forgives:  # the forgiven loss is flat on the way to a far row
                before, after = (likelihood.mean(each.linear, problem.weights) for each in (old, new))
                return saved + 2 * rows.length * float((before - after) @ self._precisions(losses(old)))
            return saved + problem.deviance(losses(old)) - problem.deviance(losses(new))

        def step(point: Point, gained: float) -> tuple[Point, float] | None:
            if not problem.in_time():
                return None
            gradient, curvature = likelihood.derivatives(point.linear)
            if not likelihood.is_quadratic and self._is_stale(losses(point), gained):
                self._hessian = self._hessians(curvature)
            self._gradient = design.products(rows, problem.roots, gradient)
            if self._basis is not None:
                self._gradient = self._gradient @ self._basis
            path.append((point.coef, self._gradient))
            self.posterior = self._minimum(point.coef, self.posterior.prior, losses(point))
            change, predicted = self._direction(path, self._precisions(losses(point))[:, None])
            if not predicted > SETTLED / 3:
                return None
            return Point(change, design.combine(rows, self._centred(change))), predicted

        point, start = Point(self.posterior.coef, self.linear), Point(np.zeros_like(self._origin), ZERO)
        known[start.coef.tobytes()] = problem.null_losses
        if not likelihood.is_quadratic and not gain(start, point) >= 0:
            point = Point(start.coef, rows.store([start.coef[:, :1]]))
        point = descend(point, step, gain, STEPS, rows.store)
        self.posterior, self.linear = self.posterior._replace(coef=point.coef), point.linear
        self.losses = losses(point)

    def _direction(
        self, path: Sequence[tuple[np.ndarray, np.ndarray]], precisions: np.ndarray
    ) -> tuple[np.ndarray, float]:
        """From the coefficients and the loss's gradients so far: a step, and the deviance it may save."""
        ridge = self._ridge(self.posterior.prior, self.posterior.dispersion)
        slopes = [(coef, precisions * (gradient + ridge * coef)) for coef, gradient in path]
        secants = [(new[0] - old[0], new[1] - old[1]) for old, new in pairwise(slopes)]
        inverse = self.posterior.inverse / precisions[..., None]
        change = quasi_newton(
            slopes[-1][1], () if self._problem.likelihood.is_quadratic else secants, inverse
        )
        return change, -float(np.vdot(change, slopes[-1][1]))

    def _ridge(self, prior: Prior, dispersion: np.ndarray) -> np.ndarray:
        """The prior's curvature for each column. The intercept has none."""
        ridge = np.zeros((len(prior.scale), self._design.count))
        ridge[:, 1:] = np.repeat(dispersion[:, None] / prior.variances, self._design.widths, axis=1)
        return ridge

    def _precisions(self, losses: np.ndarray) -> np.ndarray:
        return self._problem.counted_share(losses) / self.posterior.dispersion

    def _is_stale(self, losses: np.ndarray, gained: float) -> bool:
        problem = self._problem
        if gained == np.inf:  # the Hessian is still the one that all the outputs share, at another model
            gained = abs(problem.deviance(losses) - problem.deviance(self._near.losses))
            if problem.likelihood.forgives or 1 < problem.outputs <= MOST_SEPARATE_OUTPUTS:
                return True
        return gained > STALE * problem.length

    def _hessians(self, curvature: Values) -> np.ndarray:
        problem, rows = self._problem, self._problem.rows
        weights = rows.store(curvature * problem.weights)
        if weights.lines <= MOST_SEPARATE_OUTPUTS:
            return np.array(
                [self._design.gram(rows, np.sqrt(weights[each])) for each in range(weights.lines)]
            )
        by_output = rows.sums(weights) / rows.length
        by_row = rows.mean_line(weights / by_output[:, None])
        return by_output[:, None, None] * self._design.gram(rows, np.sqrt(by_row))

    def _minimum(self, coef: np.ndarray, prior: Prior, losses: np.ndarray) -> Posterior:
        """Of the loss's quadratic model about `coef`, estimating the prior and the dispersion as it goes."""
        problem, design, hessian, gradient = self._problem, self._design, self._hessian, self._gradient
        likelihood, count = problem.likelihood, max(len(hessian), len(prior.scale))
        # Each solve stands for this many outputs. One of a softmax's follows from the others.
        stands_for = (len(coef) - (likelihood.link is Link.SOFTMAX)) / count
        dispersion = problem.dispersion(losses, 1 if likelihood.is_quadratic else 1 + len(design.terms))
        curvature = np.ones(len(coef)) * (hessian[:, 0, 0] / problem.length if self._basis is None else 1)
        inverse, volumes = np.empty((count, design.count, design.count)), np.empty(count)
        for _ in range(STEPS):
            ridge = self._ridge(prior, dispersion)
            for index in range(count):
                inverse[index], volumes[index] = _inverse(
                    hessian[index % len(hessian)], ridge[index % len(ridge)]
                )
            change = -(inverse @ (gradient + ridge * coef)[..., None])[..., 0]
            fitted = (
                design.by_term(np.maximum(1 - inverse.diagonal(axis1=1, axis2=2) * ridge, 0)) * stands_for
            )
            squares = design.by_term((coef + change) ** 2)
            if len(prior.scale) == 1 and len(coef) > 1:
                fitted, squares = fitted.sum(axis=0, keepdims=True), squares.sum(axis=0, keepdims=True)
            volume = stands_for * volumes.sum()
            posterior = Posterior(coef + change, prior, dispersion, curvature, inverse, fitted, volume)
            prior = prior.rescaled(squares, fitted)
            unsettled = (fitted * np.log(prior.variances / posterior.prior.variances) ** 2).sum()
            if likelihood.is_quadratic:
                saved = -(change * (gradient + change @ hessian[0] / 2)).sum(axis=1) / problem.length
                numbers = fitted.sum(axis=1)
                dispersion = problem.dispersion(np.maximum(losses - saved, JITTER * losses), 1 + numbers)
                unsettled += numbers @ abs(np.log(dispersion / posterior.dispersion))
            if unsettled < SETTLED:
                break
        return posterior


def uncentring(design: Design) -> np.ndarray:
    """Takes the coefficients of uncentred terms, with no intercept, to those of the design."""
    basis = np.eye(design.count)
    basis[0, : design.dense_count] = [
        0,
        *(term.mean / term.scale for term in design.terms if not term.levels),
    ]
    return basis


def _inverse(hessian: np.ndarray, ridge: np.ndarray) -> tuple[np.ndarray, float]:
    """The inverse of their sum, and the log of its determinant over the ridge's, the first column aside."""
    matrix = hessian.copy()
    matrix.flat[:: len(matrix) + 1] += ridge + JITTER * len(matrix) * hessian.diagonal() + 1e-300
    factor = lapack.dpotrf(matrix.T, lower=True, overwrite_a=True)[0]
    volume = np.log(factor.diagonal()[1:] ** 2 / ridge[1:]).sum()
    root = lapack.dtrtri(factor, lower=True, overwrite_c=True)[0]
    return root.T @ root, float(volume)
