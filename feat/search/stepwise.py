"""Chooses features from a pool, adding and dropping one at a time by what each saves for its size."""

from collections.abc import Sequence

import numpy as np

from feat.program.expression import NUMBER_SIZE, Expr, Limits
from feat.scoring.candidate import standardise
from feat.scoring.problem import NOISE_FLOOR, Linearised, Problem

NEW_SHARE = 2.5e-3  # the least share of a feature that the others may leave unexplained: 1 - 0.999² and more
OVERSHOOT = 1.12  # a full model may grow by this much before it is cut back, so that features can be swapped
NOISY_ROWS = 0.7  # the power of a feature's `_noisiness` by which its price rises


class Stepwise:
    """Least squares on the linearised loss, kept up to date by the sweep operator."""

    def __init__(self, problem: Problem, local: Linearised, pool: Sequence[Expr]) -> None:
        self.problem, self.pool = problem, list(dict.fromkeys(pool))
        count, roots = len(self.pool), np.sqrt(local.weights / problem.rows)
        self._design = np.empty((count + problem.outputs, problem.rows))
        for row, feature in zip(self._design, self.pool, strict=False):
            row[:] = problem.feature(feature)
        standardise(self._design[:count], local.weights)
        target = local.predicted + local.residual
        self._design[count:] = target - (target @ local.weights / problem.rows)[:, None]
        self._design *= roots
        self._matrix = self._design @ self._design.T
        self._noise = local.noise / problem.rows
        self._at_start = (local.residual**2 @ local.weights).sum() / problem.rows + NOISE_FLOOR
        self._loss = self._at_start / problem.outputs
        self._cost = np.array([problem.cost([feature]) for feature in self.pool])
        self._size = np.array([feature.size + NUMBER_SIZE for feature in self.pool])
        self._inside = np.zeros(count, bool)

    @property
    def features(self) -> list[Expr]:
        return [feature for feature, inside in zip(self.pool, self._inside, strict=True) if inside]

    def start_from(self, features: Sequence[Expr]) -> None:
        wanted = set(features)
        for index, feature in enumerate(self.pool):
            if self._inside[index] and feature not in wanted:
                self._sweep(index)
        for index, feature in enumerate(self.pool):
            if feature in wanted and not self._inside[index] and self._matrix[index, index] > NEW_SHARE / 10:
                self._sweep(index)

    def improve(self, limits: Limits, most_added: int) -> list[Expr]:
        """Adds what pays, and drops what does not or what breaks a limit."""
        self._drop(limits)
        leverage = self._leverage()
        tried = np.zeros(len(self.pool), bool)
        for _ in range(most_added if self.pool else 0):
            if (
                self._size[self._inside].sum() > OVERSHOOT * limits.size
                or self._inside.sum() > limits.features
            ):
                break
            is_new = self._matrix.diagonal()[: len(self.pool)] > NEW_SHARE
            worth = np.where(is_new & ~self._inside & ~tried, self._worth(), 0)
            if worth[best := int(worth.argmax())] <= 1:
                break
            tried[best] = True
            new, residual = self._beyond_the_rest(best)
            before, after = (
                self.problem.fragility(each, self._loss) for each in (leverage, leverage + new**2)
            )
            risk = (after - before) / (self.problem.price * self._cost[best])
            if worth[best] > _noisiness(new, residual) ** NOISY_ROWS + risk:
                self._sweep(best)
                leverage += new**2
        self._drop(limits)
        return self.features

    def drop_weakest(self) -> list[Expr]:
        self._sweep(int(np.where(self._inside, self._worth(), np.inf).argmin()))
        return self.features

    def least_worth(self) -> float:
        return float(self._worth()[self._inside].min(initial=np.inf))

    def _drop(self, limits: Limits) -> None:
        while self._inside.any():
            within = (
                1 + self._size[self._inside].sum() <= limits.size and self._inside.sum() <= limits.features
            )
            if within and self.least_worth() >= 1:
                break
            self.drop_weakest()

    def _worth(self) -> np.ndarray:
        """The deviance that each feature saves, or would, over the price of its nodes."""
        count, problem = len(self.pool), self.problem
        diagonal = self._matrix.diagonal()
        saving = (self._matrix[:count, count:] ** 2).sum(axis=1) / np.maximum(abs(diagonal[:count]), 1e-12)
        if problem.loss.known_dispersion:
            deviance = saving / self._noise
        else:
            error = max(diagonal[count:].sum(), 0)
            with_it = np.where(self._inside, error, np.maximum(error - saving, 0)) + 1e-13
            deviance = self._at_start / self._noise * np.log1p(saving / with_it)
        without = self._cost[self._inside].sum() - self._cost * self._inside
        return deviance / (problem.penalty(without + self._cost) - problem.penalty(without))

    def _leverage(self) -> np.ndarray:
        inside = np.flatnonzero(self._inside)
        design = self._design[inside]
        return np.einsum("fr,fr->r", -self._matrix[np.ix_(inside, inside)] @ design, design)

    def _beyond_the_rest(self, index: int) -> tuple[np.ndarray, np.ndarray]:
        """What the features inside leave of this one, at unit length, and of the target."""
        inside, columns = np.flatnonzero(self._inside), np.r_[index, len(self.pool) : len(self._matrix)]
        left = self._design[columns] - self._matrix[np.ix_(columns, inside)] @ self._design[inside]
        return left[0] / np.linalg.norm(left[0]), left[1:]

    def _sweep(self, index: int) -> None:
        matrix = self._matrix
        pivot, column = matrix[index, index], matrix[index].copy()
        matrix -= np.outer(column, column / pivot)
        matrix[index] = matrix[:, index] = column / abs(pivot)
        matrix[index, index] = -1 / pivot
        self._inside[index] ^= True


def _noisiness(new: np.ndarray, residual: np.ndarray) -> float:
    """How much noisier than the average row those rows are that a new feature leans on.

    Chance gains are that much larger there, and a feature that fits one outlier has a huge figure.
    """
    left_out = (residual - np.outer(residual @ new, new)) / np.maximum(1 - new**2, 0.02)
    errors = np.square(left_out).sum(axis=0)
    return max(errors @ new**2 / (errors.mean() + 1e-300), 1.0)
