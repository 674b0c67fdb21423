"""The rows that whole models are judged on, in float64, and how much evidence a loss on them is."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from feat.backends.evaluator import ArrayKernels
from feat.data.training import Training
from feat.program.expression import Expr
from feat.scoring.constraints import Constraints
from feat.scoring.design import Design
from feat.scoring.losses import Loss, make_loss
from feat.scoring.profiles import Profile, Survey
from feat.settings import Settings

MOST_CACHED = 4000
EXACT = 1e-22  # a relative squared error that only rounding leaves
# Without noise any clutter would pay for itself, so below this relative error only a few rows count.
PRECISE, FEW_ROWS = 1e-4, 30
SAMPLE = 32_768  # rows that tell all but weak effects; a search begins on these


class Linearised(NamedTuple):
    """Weighted least squares that stand for the loss near one model. All outputs share the row weights."""

    predicted: np.ndarray  # (outputs, rows)
    residual: np.ndarray  # likewise
    weights: np.ndarray  # (rows,), with mean 1
    stiffness: np.ndarray  # (outputs,): the curvature that the weights leave out
    precision: np.ndarray  # (outputs,): the deviance of one unit of the weighted sum of squares


class Problem:
    def __init__(
        self,
        survey: Survey,
        loss: Loss,
        weights: np.ndarray,
        parsimony: float,
        required: Sequence[Expr] = (),
        shown_weights: np.ndarray | None = None,
        monotone: Sequence[tuple[int, int]] = (),
    ) -> None:
        """`shown_weights` are the user's, where `weights` also allow for uneven noise."""
        self.survey, self.loss, self.parsimony, self.required = survey, loss, parsimony, tuple(required)
        self.columns, self.rows, self.outputs = survey.columns, survey.rows, len(loss.y)
        self.weights, self.constraints = weights / weights.mean(), Constraints(survey.inputs, monotone)
        self.shown_weights = self.weights if shown_weights is None else shown_weights
        self.profile = lru_cache(MOST_CACHED)(partial(Profile, survey, self.weights))
        self.written = lru_cache(MOST_CACHED)(survey.written)
        unexplained = self.mean_losses(np.zeros_like(loss.y))
        self._unit = np.where(unexplained > 0, unexplained, 1.0)

    def reweighted(self, weights: np.ndarray) -> "Problem":
        """The same features, standardised as they were, so that models carry over."""
        twin = copy(self)
        twin.weights = weights
        return twin

    def design(self, features: Sequence[Expr], intercept: bool = True) -> Design:
        return Design([self.profile(feature) for feature in features], self.survey, intercept)

    def mean_losses(self, linear: np.ndarray) -> np.ndarray:
        """The weighted mean loss of each output."""
        return self.loss.rows(self.loss.forgiven(linear)) @ self.weights / self.rows

    def relative(self, losses: np.ndarray) -> np.ndarray:
        """As a squared error, over that of a constant."""
        return (losses / self._unit) ** (2 / self.loss.power) + EXACT

    def deviance(self, losses: np.ndarray, fitted: np.ndarray | float = 1.0) -> float:
        """Minus twice the log likelihood, up to a constant, of a model with this many `fitted` numbers."""
        if self.loss.known_dispersion:
            return 2 * self.rows * float(losses.mean())
        error, free = self.relative(losses), self._free(fitted)
        crowding = self.rows * np.log(self.rows / free) - fitted  # the noise is larger than the residuals
        finer = np.minimum(FEW_ROWS, free - 1) * np.log(error / (error + PRECISE))
        return float(((self.rows - 1) * np.log(error + PRECISE) + crowding + finer).sum())

    def dispersion(self, losses: np.ndarray, fitted: np.ndarray | float = 1.0) -> np.ndarray:
        """The noise's variance, in the units of the loss's curvature: one for each output, or for all."""
        if self.loss.known_dispersion:
            return np.ones(1)
        mean = self._unit * self.relative(losses) ** (self.loss.power / 2)
        return self.loss.power / self.loss.steepness * mean * self.rows / self._free(fitted)

    def coarseness(self, losses: np.ndarray) -> np.ndarray:
        """How many times the dispersion a number's digits are paid to: those past PRECISE are free."""
        return np.ones(1) if self.loss.known_dispersion else 1 + PRECISE / self.relative(losses)

    def counted_share(self, losses: np.ndarray) -> np.ndarray:
        """Of the rows, those that count at this loss."""
        return np.maximum(1 / self.coarseness(losses), min(FEW_ROWS / self.rows, 1))

    def per_share(self, losses: np.ndarray) -> float:
        """The deviance that a reader asks for a small share of the loss. Who brings far more rows than a
        sample wants the weak effects too."""
        rows = min(self.rows, SAMPLE)
        if self.loss.known_dispersion:
            return self.deviance(self.loss.at_stake(losses)) * rows / self.rows
        return rows * float(self.counted_share(losses).mean())

    def linearise(self, linear: np.ndarray, fitted: float = 1.0) -> Linearised:
        """Takes the curvature as a factor for each row times a factor for each output."""
        slope, curvature = self.loss.newton(self.loss.forgiven(linear))
        by_output = (curvature @ self.weights / self.rows)[:, None]
        by_row, losses = (curvature / by_output).mean(axis=0), self.mean_losses(linear)
        stiffness = np.broadcast_to(by_output[:, 0], self.outputs)
        precision = stiffness / self.dispersion(losses, fitted) * self.counted_share(losses)
        return Linearised(linear, slope / (by_output * by_row), self.weights * by_row, stiffness, precision)

    def _free(self, fitted: np.ndarray | float) -> np.ndarray:
        return np.maximum(self.rows - np.asarray(fitted), 1)


def make_problem(
    survey: Survey,
    training: Training,
    settings: Settings,
    arrays: ArrayKernels,
    precisions: np.ndarray | None = None,
) -> Problem:
    """`precisions` are the row weights that uneven noise calls for."""
    weighted = training
    if precisions is not None:
        weighted = replace(
            training, weights=training.weights * precisions / np.mean(training.weights * precisions)
        )
    loss, shown = make_loss(weighted, settings, arrays), None if precisions is None else training.weights
    return Problem(
        survey,
        loss,
        weighted.weights,
        settings.parsimony,
        settings.required_features,
        shown,
        settings.monotone,
    )
