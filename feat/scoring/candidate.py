"""A whole model during the search, and the weighted least squares that stand for the loss near it."""

import weakref
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from feat.backends.values import Values, as_values
from feat.program.expression import Expr
from feat.program.nodes import Op
from feat.scoring.design import KeptSums
from feat.scoring.problem import Problem

LAW = 0.1  # the loss times the square of the number of terms
LAWLIKE = 0.015  # with so little left to explain, there is probably one short law to find
RECENT = 2  # working responses that are kept


@dataclass(frozen=True, eq=False)
class Candidate:
    """It has no guards yet, and the target and the features are standardised."""

    features: tuple[Expr, ...]  # the tables last, without their numbers
    coef: (
        np.ndarray
    )  # (outputs, the design's columns). Without an `intercept`, the first only undoes the centring
    variances: np.ndarray  # the prior's: (targets or 1, terms)
    scale: np.ndarray  # and (targets or 1, 1)
    inflation: np.ndarray  # (terms,): each coefficient's robust variance over its plain one
    fitted: float  # the numbers that the data determines
    losses: np.ndarray
    loss: float  # as a squared error, over that of a constant
    shown_loss: float  # in the target's units
    score: float
    size: int
    intercept: bool = True
    steadied_on: int = 0  # the rows on which its coefficients are a projection of the folds' mean, if any

    @property
    def is_law(self) -> bool:
        """Whether a few terms leave so little unexplained that they are probably the truth."""
        is_short = bool(self.features) and self.loss * len(self.features) ** 2 < LAW
        return is_short and not any(
            each.knots or each.op == Op.CURVE for f in self.features for each in f.walk()
        )

    @property
    def is_lawlike(self) -> bool:
        return is_lawlike(self.loss, len(self.features))


def is_lawlike(loss: float, terms: int) -> bool:
    return loss < max(LAW / max(terms, 1) ** 2, LAWLIKE)


def best(candidates: Iterable[Candidate | None]) -> Candidate:
    return min(filter(None, candidates), key=lambda candidate: candidate.score)


class WorkingResponse:
    """Iteratively reweighted least squares, about a model or about the constant.

    The curvature is taken as a weight for each row times a factor for each output, so that all the outputs
    share one Gram matrix. Under squared error it is exact, and all models share its sums.
    """

    def __init__(self, problem: Problem, model: Candidate | None) -> None:
        self._problem, self._model = (
            weakref.proxy(problem),
            model,
        )  # the problem keeps it, so no cycle keeps rows
        self.losses = problem.null_losses if model is None else model.losses
        self.weights, self.roots, self.sums = problem.weights, problem.roots, problem.sums
        self.target, self.curvature = problem.likelihood.y, np.ones(problem.outputs)
        if not problem.likelihood.is_quadratic:
            self._linearise()
        dispersion = problem.dispersion(self.losses, 1.0 if model is None else model.fitted)
        # The deviance of one unit of each output's weighted sum of squares.
        self.precision = self.curvature / dispersion * problem.counted_share(self.losses)

    @classmethod
    def of(cls, problem: Problem, model: Candidate | None) -> "WorkingResponse":
        found = problem.recent.pop(model, None) or cls(problem, model)
        problem.recent = {**dict(list(problem.recent.items())[1 - RECENT :]), model: found}
        return found

    @cached_property
    def linear(self) -> Values:
        problem, model = self._problem, self._model
        if model is None:
            return as_values(np.zeros((problem.outputs, 1)))
        return problem.design(model.features).combine(problem.rows, model.coef)

    @cached_property
    def residual(self) -> Values:
        return self._problem.likelihood.y - self.linear

    def _linearise(self) -> None:
        problem, rows = self._problem, self._problem.rows
        gradient, curvature = problem.likelihood.derivatives(problem.likelihood.forgiven(self.linear))
        curvature = rows.store(curvature)
        by_output = rows.sums(curvature * problem.weights) / rows.length
        by_row = rows.mean_line(curvature / by_output[:, None])
        self.curvature = np.broadcast_to(by_output, problem.outputs)
        self.residual = rows.store(-gradient / by_row / by_output[:, None])
        self.roots = rows.store(np.sqrt(problem.weights * by_row))
        self.weights = np.square(self.roots)
        self.target = self.linear + self.residual
        self.sums = KeptSums(rows, self.roots, self.target)

    @cached_property
    def errors(self) -> np.ndarray:
        """Each output's weighted sum of squared residuals, in deviance."""
        return self.precision * self._problem.rows.sums(np.square(self.residual) * self.weights)
