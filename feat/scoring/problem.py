"""The rows that whole models are judged on, and how much evidence a loss on them is."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from feat.backends.values import ONE, ZERO, Values
from feat.inference.families import Family
from feat.program.evaluate import evaluate
from feat.program.expression import Expr
from feat.scoring.constraints import Constraints
from feat.scoring.design import Design, KeptSums
from feat.scoring.likelihood import make_likelihood
from feat.scoring.space import SearchSpace
from feat.scoring.table import SAMPLE, DeviceTable
from feat.scoring.terms import Term, Terms

ROUNDED = 1e-22  # a relative squared error that only rounding leaves
# Without noise any clutter would pay for itself, so below this relative error only a few rows count.
PRECISE, FEW_ROWS = 1e-4, 30
LEAST_PART = 6e-4


class Noise(NamedTuple):
    """What one model's errors showed. It stays fixed while other models are compared, so that none gains by
    explaining the noise rather than the target."""

    # Relative noise has a variance in proportion to `floor**2 + value**2`, where the value is this model's.
    features: tuple[Expr, ...] = ()
    coef: tuple[float, ...] = ()  # the intercept first
    floor: float = 0.0
    spread: tuple[float, ...] = ()  # of each standardised target's errors, which scales a robust loss
    evidence: float = 1.0  # what a row is worth, where the dispersion is larger than the deviance suggests

    def precisions(self, values: Any) -> Any:
        return 1 / (1 + np.square(np.clip(values / self.floor, -1e100, 1e100)))


@dataclass(frozen=True, eq=False)
class Task:
    """What stays the same through a fit."""

    table: DeviceTable
    space: SearchSpace
    family: Family
    parsimony: float = 1.0
    required: tuple[Expr, ...] = ()
    monotone: tuple[tuple[int, int], ...] = ()
    # Every long step asks this between its passes over the rows, and then makes do with what it has.
    in_time: Callable[[], bool] = field(default=lambda: True)
    is_searched: bool = True  # false where the terms are given, and only their numbers are fitted
    balanced: tuple[Expr, ...] = ()  # required effects, in each of whose levels actual must equal expected


class Problem:
    """A task on the first `length` rows, under one noise. Weights have a mean of 1."""

    def __init__(self, task: Task, length: int, noise: Noise, terms: Terms | None = None) -> None:
        self.task, self.noise = task, noise
        self.table, self.space, self.in_time = task.table, task.space, task.in_time
        self.parsimony, self.required = task.parsimony, task.required
        self.constraints = Constraints(task.space.inputs, task.monotone)
        self.rows = rows = task.table.rows.first(length)
        self.length = rows.length
        table, sample = task.table, task.table.sample
        self.shown_weights = self._mean_one(table.weights)  # the user's
        self.weights, self.sample_weights = self.shown_weights, sample.weights
        if noise.features:
            coef = np.array([noise.coef])
            values = table.total(rows, noise.features, coef[:, 1:], coef[:, 0])
            self.weights = self._mean_one(rows.store(table.weights * noise.precisions(values)))
            values = coef[0] @ [
                np.ones(len(sample)),
                *(evaluate(f, sample.columns, len(sample)) for f in noise.features),
            ]
            self.sample_weights = sample.weights * noise.precisions(values)
        self.sample_weights = self.sample_weights / self.sample_weights.mean()
        self.likelihood = make_likelihood(
            rows, self.weights, table, self.sample_weights, task.family, noise.spread
        )
        self.outputs = len(self.likelihood.centre)
        self.known_terms = terms or Terms(table, task.space, self.weights)
        self.roots = ONE if self.weights is ONE else rows.store(np.sqrt(self.weights))
        self.forget()
        self.null_losses = self.losses(ZERO)
        self._unit = np.where(self.null_losses > 0, self.null_losses, 1.0)

    def on(self, length: int) -> "Problem":
        """On more rows, with the terms standardised as they were, so that models carry over."""
        return self if length == self.length else Problem(self.task, length, self.noise, self.known_terms)

    def _mean_one(self, weights: Values) -> Values:
        return weights if weights is ONE else weights * (self.length / float(self.rows.sums(weights)[0]))

    def forget(self) -> None:
        """Drops the kept sums. Their last digits depend on what was summed together, so each round starts
        without them, and a resumed search is exactly the one that was never stopped."""
        self.known_terms.release()
        self.sums = KeptSums(self.rows, self.roots, self.likelihood.y)
        self.recent: dict[Any, Any] = {}  # the working responses of the last few models

    def terms(self, features: Iterable[Expr]) -> list[Term]:
        return self.known_terms(self.rows, features)

    def term(self, feature: Expr) -> Term:
        return self.terms([feature])[0]

    def unshrunk(self, terms: Iterable[Term]) -> list[bool]:
        return [term.feature in self.task.balanced for term in terms]

    def design(self, features: Iterable[Expr]) -> Design:
        return Design(self.terms(features))

    def losses(self, linear: Values) -> np.ndarray:
        """The weighted mean loss of each target, or one for all the classes."""
        return self.likelihood.mean(self.likelihood.forgiven(linear), self.weights)

    def shown_loss(self, linear: Values) -> float:
        """As users see it: under their weights, and in the target's units."""
        return self.likelihood.in_target_units(self.likelihood.mean(linear, self.shown_weights))

    def relative(self, losses: np.ndarray) -> np.ndarray:
        """As a squared error, over that of a constant."""
        return (losses / self._unit) ** (2 / self.likelihood.degree) + ROUNDED

    def deviance(self, losses: np.ndarray, fitted: np.ndarray | float = 1.0) -> float:
        """Minus twice the log likelihood, up to a constant, of a model with this many `fitted` numbers."""
        rows = self.length
        if self.likelihood.known_dispersion:
            return 2 * rows * float(losses[0]) * self.noise.evidence
        error, free = self.relative(losses), np.maximum(rows - fitted, 1)
        crowding = rows * np.log(rows / free) - fitted  # the noise is larger than the residuals
        finer = np.minimum(FEW_ROWS, free - 1) * np.log(error / (error + PRECISE))
        return float((self.noise.evidence * (rows - 1) * np.log(error + PRECISE) + crowding + finer).sum())

    def dispersion(self, losses: np.ndarray, fitted: np.ndarray | float = 1.0) -> np.ndarray:
        """The noise's variance, in the units of the loss's curvature: one for each target, or for all."""
        if self.likelihood.known_dispersion:
            return np.full(1, 1 / self.noise.evidence)
        degree = self.likelihood.degree
        mean = self._unit * self.relative(losses) ** (degree / 2)
        return degree / self.noise.evidence * self.length * mean / np.maximum(self.length - fitted, 1)

    def coarseness(self, losses: np.ndarray) -> np.ndarray:
        """How many times the dispersion a number's digits are paid to: those past PRECISE are free."""
        return np.ones(1) if self.likelihood.known_dispersion else 1 + PRECISE / self.relative(losses)

    def counted_share(self, losses: np.ndarray) -> np.ndarray:
        """Of the rows, those that count at this loss."""
        return np.maximum(1 / self.coarseness(losses), min(FEW_ROWS / self.length, 1))

    def per_formula(self, losses: np.ndarray) -> float:
        """The deviance that a reader asks of any further formula: a small part of what the model explains, or
        of what it leaves if that is less."""
        loss = float(self.relative(losses).mean())
        deviance = self.per_share(losses) * max(self.length / SAMPLE, 1) ** 0.5
        return LEAST_PART * deviance * float(np.clip((1 - loss) / loss, 0, 1))

    def per_share(self, losses: np.ndarray) -> float:
        """The deviance that a reader asks for a small share of the loss. Who brings far more rows than a
        sample wants the weak effects too."""
        rows = min(self.length, SAMPLE)
        if self.likelihood.known_dispersion:
            return self.deviance(self.likelihood.at_stake(losses)) * rows / self.length
        return rows * self.noise.evidence * float(self.counted_share(losses).mean())
