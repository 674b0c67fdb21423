"""Noise that grows with the value, as row weights: its variance is a constant times `floor**2 + value**2`.

The values are one model's predictions, and stay fixed while other models are compared under those weights. So
no model gains by explaining the noise rather than the target.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from feat.backends.cpu.sums import CpuSums
from feat.backends.sums import RowSums
from feat.program.expression import Expr
from feat.scoring.design import raw_sum
from feat.scoring.problem import PRECISE, Problem
from feat.scoring.score import Candidate
from feat.scoring.unscaled import Unscaled

WORTH_CHANGING = 0.1  # the deviance for each row, and for a hundred more, that other weights must save
FLOORS = np.array([0, 0.02, 0.1, 0.25, 0.5, 0.75, 0.95])  # as quantiles of the predictions' sizes


class Noise(NamedTuple):
    features: tuple[Expr, ...]
    coef: tuple[float, ...]  # the intercept first
    floor: float

    def values(self, columns: np.ndarray, sums: RowSums | None = None) -> np.ndarray:
        total = (
            self.coef[0] + raw_sum(self.features, np.array([self.coef[1:]]), columns, sums or CpuSums())[0]
        )
        return np.nan_to_num(total, nan=np.inf)

    def precisions(self, columns: np.ndarray) -> np.ndarray:
        return _precisions(self.values(columns), self.floor)


def likeliest_noise(
    problem: Problem, models: Sequence[Unscaled], present: Noise | None, kind: str
) -> Noise | None:
    """The noise under which one of the models is likeliest; None is even noise.

    `present` is the problem's own, and stays unless another is clearly better. `kind` is the user's `noise`.
    """
    if kind == "even" or not problem.loss.quadratic or problem.outputs > 1:
        return None
    y, shown, rows = problem.loss.target[0], problem.shown_weights, problem.rows
    options: list[tuple[float, Noise | None]] = []
    for features, coef, intercept in models:
        noise = Noise(features, (*intercept.tolist(), *coef[0].tolist()), np.inf)
        values = noise.values(problem.columns, problem.survey.sums)
        size = abs(y).max() or 1.0
        squares = shown * (((y - values) / size) ** 2 + (PRECISE**2 * y / size) ** 2) + 1e-300

        def deviance(precisions: np.ndarray, squares: np.ndarray = squares) -> float:
            return float(
                np.nan_to_num(rows * np.log(squares @ precisions) - np.log(precisions).sum(), nan=np.inf)
            )

        floors = np.quantile(abs(values), FLOORS[: 2 if kind == "relative" else None], method="lower")
        if kind == "auto":  # where the values cross 0, that is no reason for the errors to vanish
            floors = np.maximum(floors, min(values.max(), -values.min()))
        options += [
            (deviance(_precisions(values, floor)), noise._replace(floor=float(floor)))
            for floor in floors
            if floor and features
        ]
        margin = _margin(problem)
        if present:
            options.append((deviance(problem.weights / shown) - margin / 2, present))
        if kind == "auto":
            options.append((deviance(np.ones(rows)) - margin, None))
    return min(options, key=lambda option: option[0], default=(0, present))[1]


def is_as_likely(problem: Problem, model: Candidate, other_problem: Problem, other: Candidate) -> bool:
    """Compares models that were judged under different weights."""

    def absolute(problem: Problem, model: Candidate) -> float:
        spread = problem.mean_losses(np.zeros_like(problem.loss.y))[0]
        size = np.log(spread) + 2 * np.log(problem.loss.scale).sum()
        return model.score + problem.rows * size - np.log(problem.weights + 1e-300).sum()

    return absolute(problem, model) < absolute(other_problem, other) + 2 * _margin(problem)


def _margin(problem: Problem) -> float:
    return WORTH_CHANGING * (problem.rows + 100)


def _precisions(values: np.ndarray, floor: float) -> np.ndarray:
    with np.errstate(over="ignore"):
        return np.maximum(1 / (1 + (values / floor) ** 2), 1e-200)
