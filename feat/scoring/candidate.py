"""A list of features with its coefficients, and the description length that it is judged by."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from feat.program.expression import Expr, model_size
from feat.scoring.newton import solve
from feat.scoring.problem import Problem

FLAT = 1e-9  # a feature that varies by less than this share of its size is a constant
NEAR_COPY = 0.9989  # the correlation from which two features count as one


@dataclass(frozen=True, eq=False)
class Candidate:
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


def near_copies(problem: Problem, features: Sequence[Expr]) -> np.ndarray:
    """The pairs of indices, the lower first, whose features are nearly the same."""
    values = problem.values(features)
    standardise(values, np.ones(problem.rows))
    return np.argwhere(np.triu(abs(values @ values.T), 1) > NEAR_COPY * problem.rows)


def design_matrix(problem: Problem, features: Sequence[Expr]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A row of ones and the standardised features; and what `standardise` returns for them."""
    design = np.ones((1 + len(features), problem.rows))
    for row, feature in zip(design[1:], features, strict=True):
        row[:] = problem.feature(feature)
    return design, *standardise(design[1:], problem.weights)


def fit_features(
    problem: Problem, features: Sequence[Expr], near: np.ndarray | None = None
) -> Candidate | None:
    """None if a feature is constant or invalid. Newton's method starts from the linear predictor `near`."""
    design, mean, scale = design_matrix(problem, features)
    if not scale.all():
        return None
    coef, linear, left_out, leverage = solve(problem, design, problem.loss.ridge, near)
    coef[:, 1:] /= scale
    coef[:, 0] -= coef[:, 1:] @ mean
    losses, unseen = problem.mean_losses(linear), problem.mean_losses(left_out).mean()
    return Candidate(
        features=tuple(features),
        coef=coef,
        loss=losses.mean(),
        unseen_loss=unseen,
        reported_loss=problem.loss.in_target_units(losses),
        score=float(
            problem.deviance(unseen)
            + problem.penalty(problem.cost(features))
            + problem.fragility(leverage, losses.mean())
        ),
        size=model_size(features),
    )
