"""The shrunk coefficients of a design under any loss, and the evidence for them.

The Hessian is taken as diagonal in the columns of wide tables, and as block diagonal across classes.
L-BFGS makes up for that in the coefficients; the evidence is a little cautious.
"""

from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from feat.backends.values import ZERO, Values
from feat.inference.newton import Point, descend, quasi_newton
from feat.model.fitted import Link
from feat.scoring.candidate import Candidate, WorkingResponse
from feat.scoring.design import Design
from feat.scoring.problem import Problem
from feat.scoring.shrinkage import Prior

JITTER = 1e-13
STEPS = 15
SETTLED = 0.1  # steps end when one saves less deviance than this
STALE = 0.02  # the deviance for each row over which the Hessian changes enough to be summed again
SUMS_RESOLVE = 1e-8  # a smaller relative loss is lost in the rounding of a Gram matrix
MOST_SEPARATE_OUTPUTS = 12  # beyond this many classes, all share one Hessian


class Posterior(NamedTuple):
    """Leading axes are for each output, or of length 1 where the outputs share the value."""

    coef: np.ndarray  # (outputs, columns)
    prior: Prior
    dispersion: np.ndarray
    curvature: np.ndarray  # (outputs,): the loss's mean
    # Of the Hessian with the prior's, for the narrow columns. Times the dispersion, it is their covariance.
    inverse: np.ndarray
    diagonal: np.ndarray  # that inverse's, for all the columns
    fitted: np.ndarray  # (targets or 1, terms): how many numbers the data determines
    volume: float  # twice the log of how far the data narrows the prior: what the coefficients' digits cost


class LinearFit:
    """The first step comes from kept sums. Under squared error that is the answer, unless it is nearly exact.

    Without an intercept, the terms keep their means and the model starts from 0 in the target's own units.
    `coef` has it as the model with an intercept that predicts the same.
    """

    def __init__(
        self,
        problem: Problem,
        design: Design,
        near: Candidate | None,
        intercept: bool = True,
    ) -> None:
        likelihood, rows, narrow = problem.likelihood, problem.rows, design.narrow
        local = WorkingResponse.of(problem, None if likelihood.is_quadratic else near)
        self._problem, self._design, self._narrow, self._local = problem, design, narrow, local
        self._origin, self._basis, count = np.zeros((problem.outputs, design.count)), None, narrow.count
        sums = local.sums.of(narrow)
        gram, toward, squares = sums[:count, :count], sums[count:, :count], sums.diagonal()[count:]
        self.is_valid = bool(np.isfinite(sums.diagonal()).all())
        if not self.is_valid:
            return
        if not intercept:
            self._origin[:, :1], self._basis = -likelihood.centre / likelihood.scale, uncentring(design)
            squares = squares + self._origin[:, 0] * (self._origin[:, 0] * gram[0, 0] - 2 * toward[:, 0])
            gram, toward = self._basis.T @ gram @ self._basis, (toward - self._origin @ gram) @ self._basis
        coef, prior = self._warm_start(near)
        shared = local.curvature if np.ptp(local.curvature) else local.curvature[:1]
        self._hessian = shared[:, None, None] * gram
        self._wide = shared[:, None] * design.wide_diagonal(rows, local.weights)
        if design.wide:  # the narrow columns go first, beside the rest as it stands
            toward = toward - narrow.products(rows, local.roots, design.combine(rows, coef))
            losses = local.losses if near is None else near.losses
            self._gradient = np.pad(-local.curvature[:, None] * toward, ((0, 0), (0, design.count - count)))
            self.posterior = self._minimum(coef, prior, losses, steps=1)
            self.posterior.coef[:, count:] = coef[:, count:]
        else:
            self._gradient = -local.curvature[:, None] * toward
            self.losses = squares / (2 * problem.length) if likelihood.is_quadratic else local.losses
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
        """Of the narrow columns of `coef`, over the dispersion, as a mean over the outputs."""
        return self._centred(self._centred(self.posterior.inverse.mean(axis=0)).T)

    @cached_property
    def linear(self) -> Values:
        return self._design.combine(self._problem.rows, self.coef)

    def penalty(self, coef: np.ndarray) -> float:
        return float((self._design.by_term(coef**2) / self.posterior.prior.variances).sum())

    def _centred(self, coef: np.ndarray) -> np.ndarray:
        return coef if self._basis is None else coef @ self._basis.T

    def _warm_start(self, near: Candidate | None) -> tuple[np.ndarray, Prior]:
        """A table that `near` has too starts with its prior from there, and a wide one with its numbers."""
        design, coef = self._design, np.zeros_like(self._origin)
        prior = Prior.vague(self._problem.likelihood, len(design.terms))
        if near is not None and design.count > design.dense_count:
            known = self._problem.design(near.features)
            places = {feature: index for index, feature in enumerate(near.features)}
            for index, (term, start) in enumerate(zip(design.terms, design.starts, strict=True)):
                if term.levels and (place := places.get(term.feature)) is not None:
                    prior.variances[:, index] = near.variances[:, place]
                    if term.is_wide:
                        coef[:, start : start + term.width] = near.coef[:, known.starts[place] :][
                            :, : term.width
                        ]
        return coef, prior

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
                self._sum_hessians(curvature)
            self._gradient = design.products(rows, problem.roots, gradient)
            if self._basis is not None:
                self._gradient = self._gradient @ self._basis
            path.append((point.coef, self._gradient))
            self.posterior = self._minimum(point.coef, self.posterior.prior, losses(point))
            change, predicted = self._direction(path, self._precisions(losses(point))[:, None])
            if not predicted > SETTLED / 3 + 1e-4 * (design.count - self._narrow.count):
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
        posterior, is_exact = self.posterior, self._problem.likelihood.is_quadratic and not self._design.wide
        ridge = self._ridge(posterior.prior, posterior.dispersion)
        slopes = [(coef, precisions * (gradient + ridge * coef)) for coef, gradient in path]
        secants = [] if is_exact else [(new[0] - old[0], new[1] - old[1]) for old, new in pairwise(slopes)]
        change = quasi_newton(
            slopes[-1][1],
            secants,
            lambda each: _solved(posterior.inverse, posterior.diagonal, each) / precisions,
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
            gained = abs(problem.deviance(losses) - problem.deviance(self._local.losses))
            if problem.likelihood.forgives or 1 < problem.outputs <= MOST_SEPARATE_OUTPUTS:
                return True
        return gained > STALE * problem.length

    def _sum_hessians(self, curvature: Values) -> None:
        rows, narrow = self._problem.rows, self._narrow
        weights = rows.store(curvature * self._problem.weights)
        self._wide = self._design.wide_diagonal(rows, weights)
        if weights.lines <= MOST_SEPARATE_OUTPUTS:
            self._hessian = np.array([narrow.gram(rows, np.sqrt(weights[k])) for k in range(weights.lines)])
        else:
            by_output = rows.sums(weights) / rows.length
            by_row = rows.mean_line(weights / by_output[:, None])
            self._hessian = by_output[:, None, None] * narrow.gram(rows, np.sqrt(by_row))

    def _minimum(self, coef: np.ndarray, prior: Prior, losses: np.ndarray, steps: int = STEPS) -> Posterior:
        """Of the loss's quadratic model about `coef`, estimating the prior and the dispersion as it goes."""
        problem, design, hessian, gradient = self._problem, self._design, self._hessian, self._gradient
        likelihood, count, narrow = (
            problem.likelihood,
            max(len(hessian), len(prior.scale)),
            self._narrow.count,
        )
        # Each solve stands for this many outputs. One of a softmax's follows from the others.
        stands_for = (len(coef) - (likelihood.link is Link.SOFTMAX)) / count
        dispersion = problem.dispersion(losses, 1 if likelihood.is_quadratic else 1 + len(design.terms))
        curvature = np.ones(len(coef)) * (hessian[:, 0, 0] / problem.length if self._basis is None else 1)
        inverse, volumes = np.empty((count, narrow, narrow)), np.empty(count)
        for _ in range(steps):
            ridge = self._ridge(prior, dispersion)
            for index in range(count):
                own = ridge[index % len(ridge), :narrow]
                inverse[index], volumes[index] = _inverse(hessian[index % len(hessian)], own)
            wide = np.broadcast_to(self._wide + ridge[:, narrow:], (count, design.count - narrow))
            diagonal = np.hstack([inverse.diagonal(axis1=1, axis2=2), 1 / wide])
            change = -_solved(inverse, diagonal, gradient + ridge * coef)
            numbers = design.by_term(np.maximum(1 - diagonal * ridge, 0)) * stands_for
            squares = design.by_term((coef + change) ** 2)
            if len(prior.scale) == 1 and len(coef) > 1:
                numbers, squares = numbers.sum(axis=0, keepdims=True), squares.sum(axis=0, keepdims=True)
            volume = stands_for * (volumes.sum() + np.log(wide / ridge[:, narrow:]).sum())
            posterior = Posterior(
                coef + change, prior, dispersion, curvature, inverse, diagonal, numbers, volume
            )
            prior = prior.rescaled(squares, numbers)
            unsettled = (numbers * np.log(prior.variances / posterior.prior.variances) ** 2).sum()
            if likelihood.is_quadratic:
                bent = np.hstack([change[:, :narrow] @ hessian[0], change[:, narrow:] * self._wide])
                saved, total = (
                    -(change * (gradient + bent / 2)).sum(axis=1) / problem.length,
                    numbers.sum(axis=1),
                )
                dispersion = problem.dispersion(np.maximum(losses - saved, JITTER * losses), 1 + total)
                unsettled += total @ abs(np.log(dispersion / posterior.dispersion))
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


def _solved(inverse: np.ndarray, diagonal: np.ndarray, gradient: np.ndarray) -> np.ndarray:
    narrow = inverse.shape[1]
    return np.hstack([(inverse @ gradient[:, :narrow, None])[..., 0], (diagonal * gradient)[:, narrow:]])


def _inverse(hessian: np.ndarray, ridge: np.ndarray) -> tuple[np.ndarray, float]:
    """The inverse of their sum, and the log of its determinant over the ridge's, the first column aside."""
    matrix = hessian.copy()
    matrix.flat[:: len(matrix) + 1] += ridge + JITTER * len(matrix) * hessian.diagonal() + 1e-300
    factor = lapack.dpotrf(matrix.T, lower=True, overwrite_a=True)[0]
    volume = np.log(factor.diagonal()[1:] ** 2 / ridge[1:]).sum()
    root = lapack.dtrtri(factor, lower=True, overwrite_c=True)[0]
    return root.T @ root, float(volume)
