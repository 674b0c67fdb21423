"""The chosen model's coefficients and ranges from all the rows, a slab at a time, so that memory is bounded.

The search has come close, so one Newton step reaches the least squares, and a few reach any other minimum.
Each slab has a loss of its own: for Cox's model, that makes the slabs strata.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from feat.backends.evaluator import ArrayKernels
from feat.data.prepare import subset
from feat.data.training import Training
from feat.finish.assembly import ML_ROWS, clips, guarded_model
from feat.finish.rounding import rounded_coefficients
from feat.model.fitted import Link, Model
from feat.scoring.design import Design, raw_ranges
from feat.scoring.linear_fit import JITTER, Posterior, origin
from feat.scoring.losses import make_loss
from feat.scoring.noise import Noise
from feat.scoring.problem import Problem
from feat.scoring.score import Candidate
from feat.scoring.shrinkage import Prior
from feat.scoring.unscaled import unscaled
from feat.settings import Settings

FRONT_ROWS, FRONT_CELLS = (
    200_000,
    400_000,
)  # the rows that the whole front is fitted to; and times the classes
FEWER = "The coefficients are from a random {:,} of the {:,} rows."
SLAB_CELLS = 2**20  # rows times outputs
PASSES = 4
SETTLED = 0.1  # a step that promises less deviance than this for each coefficient is the last
SECONDS_A_ROW, MOST_SHARE = 4e-7, 0.1


def front_rows(searched: Problem) -> int:
    classes = searched.outputs if searched.loss.link is Link.SOFTMAX else 1
    return max(min(FRONT_ROWS, FRONT_CELLS // classes), searched.rows)


def seconds_for(rows: int, max_time: float | None) -> float:
    """The part of `max_time` to keep for this."""
    return min(SECONDS_A_ROW * rows, MOST_SHARE * (max_time or 0))


class _Sums(NamedTuple):
    """Over the first `rows`, in the units of the search's problem."""

    rows: int
    losses: np.ndarray
    downhill: np.ndarray
    hessian: np.ndarray


class EveryRow(NamedTuple):
    searched: Problem
    noise: Noise | None
    training: Training
    settings: Settings
    arrays: ArrayKernels
    in_time: Callable[[], bool]

    def completed(
        self, front: Sequence[Model], candidates: Sequence[Candidate], chosen: int
    ) -> tuple[list[Model], list[str]]:
        """The front with its chosen model from all the rows, and a note if it could not be."""
        models, every, rows = list(front), len(self.training), front_rows(self.searched)
        if self.settings.ml is not None:
            rows = min(rows, ML_ROWS)
        elif rows < every:
            models[chosen], rows = self._refitted(candidates[chosen], front[chosen], rows)
        return models, [FEWER.format(rows, every)] * (rows < every)

    def _refitted(self, candidate: Candidate, model: Model, least_rows: int) -> tuple[Model, int]:
        """The model again, and the rows that it is from. It keeps the loss that compares with the front's."""
        with np.errstate(all="ignore"):
            posterior, rows = self._solved(candidate)
            if rows <= least_rows or not np.isfinite(posterior.coef).all():
                return model, least_rows
            fitted = replace(candidate, coef=posterior.coef)
            terms = unscaled(self.searched, fitted, rounded_coefficients(self.searched, fitted, posterior))
        ranges = raw_ranges(terms.features, self.training.columns[:, :rows], self.searched.survey.sums)
        clip = clips(candidate, self.settings)
        again = guarded_model(terms, self.training, self.searched.loss, self.settings, clip, ranges)
        return replace(again, loss=model.loss, spread=model.spread), rows

    def _solved(self, model: Candidate) -> tuple[Posterior, int]:
        problem, coef = self.searched, model.coef
        design, rows = problem.design(model.features, model.intercept), len(self.training)
        precision = np.pad(np.repeat(1 / model.variances, design.widths, axis=1), ((0, 0), (1, 0)))
        least, change, sums = np.inf, np.zeros_like(coef), self._sums(design, model, coef, rows)
        if not np.isfinite(sums.hessian).all():  # a feature fails on some row
            sums = sums._replace(rows=0, hessian=np.zeros_like(sums.hessian))
        dispersion = problem.dispersion(sums.losses)
        for left in range(PASSES - 1, -1, -1):
            if (deviance := problem.deviance(sums.losses)) > least:  # the step went too far
                coef, change = coef - (change if not left else change / 2), change / 2
            else:
                least, ridge = deviance, precision * dispersion[:, None]
                diagonal = ridge + JITTER * sums.hessian.trace(axis1=1, axis2=2)[:, None] + 1e-300
                inverse = np.linalg.inv(sums.hessian + diagonal[..., None] * np.eye(design.count))
                change = (inverse @ (downhill := sums.downhill - ridge * coef)[..., None])[..., 0]
                coef, promised = coef + change, (change * downhill / dispersion[:, None]).mean()
                if problem.loss.quadratic or not promised > SETTLED:
                    break
            if not left or (after := self._sums(design, model, coef, sums.rows)).rows < sums.rows:
                break
            sums = after
        stiffness, prior = np.ones(len(coef)), Prior.vague(problem.loss, len(design.widths))
        return Posterior(
            coef, prior, dispersion, stiffness, inverse, np.ones_like(model.variances), 0.0
        ), sums.rows

    def _sums(self, design: Design, model: Candidate, coef: np.ndarray, rows: int) -> _Sums:
        """At least one slab's, and as many more as there is time for."""
        own, parts = self.searched.loss, list[_Sums]()
        for slab in self._slabs(rows):
            training = subset(self.training, slab)
            weights = self._weights(slab)
            loss, part = make_loss(training, self.settings, self.arrays), design.on(training.columns)
            linear = origin(self.searched, model.intercept) + part.combine(coef)
            linear, unit = (
                (linear * own.scale + own.centre - loss.centre) / loss.scale,
                loss.scale / own.scale,
            )
            slope, curvature = loss.newton(linear)
            losses = loss.rows(loss.forgiven(linear)) @ weights * unit[:, 0] ** loss.power
            hessian = np.array([part.gram(weights * each) for each in curvature])
            parts.append(_Sums(len(training), losses, part.products(slope * unit, weights), hessian))
            parts[:] = [_Sums._make(map(sum, zip(*parts, strict=True)))]
            if not self.in_time():
                break
        return parts[0]._replace(losses=parts[0].losses / parts[0].rows)

    def _slabs(self, rows: int) -> Sequence[slice]:
        total = len(self.training)
        step = max(SLAB_CELLS // self.searched.outputs, 1)
        ends = [0, *range(step, total - step // 2, step), total]  # whole steps are what a card holds already
        return [slice(*pair) for pair in pairwise(ends) if pair[0] < rows]

    def _weights(self, rows: slice) -> np.ndarray:
        """With any uneven noise, and a mean of 1."""
        weights = self.training.weights[rows]
        if self.noise:
            weights = weights * self.noise.precisions(self.training.columns[:, rows])
        return weights / weights.mean()
