"""The numbers of given bands, and their standard errors, under the true loss.

The loss is tilted by the gradient at the search's model. For a canonical link that is the same as fitting a
blend of that model's predictions and the target. The intercept and the given tables see the target alone.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from feat.backends.rows import DeviceRows
from feat.backends.values import ONE, Values, as_values
from feat.finish.bands.layouts import keys_of
from feat.finish.bands.selection import OWN_SHARE, Guide
from feat.inference.newton import Point, descend
from feat.model.fitted import Link
from feat.model.scorecard import Layout
from feat.scoring.design import Block, by_level, products
from feat.scoring.problem import Problem

PRIOR_VARIANCE = 25.0  # of a standardised effect. It only keeps a band with no rows or no events finite
STEPS, SETTLED = 25, 1e-3
MOST_CLUSTER_CELLS = 20_000_000


class BandDesign:
    """Its columns are the intercept, and then each table's bands other than the base."""

    def __init__(self, problem: Problem, layouts: Sequence[Layout]) -> None:
        self.rows: DeviceRows = problem.rows
        self.tables = [
            Block(keys_of(problem, each), each.length, ONE, np.delete(np.eye(each.length), each.base, axis=1))
            for each in layouts
        ]
        self.bases = [each.basis for each in self.tables if each.basis is not None]
        self.starts = np.cumsum([1, *(each.width for each in self.tables)])

    def by_band(self, coef: np.ndarray) -> list[np.ndarray]:
        """For each table, (outputs, bands)."""
        parts = np.split(coef, self.starts, axis=1)[1:-1]
        return [own @ basis.T for own, basis in zip(parts, self.bases, strict=True)]

    def from_bands(self, intercept: np.ndarray, tables: Sequence[np.ndarray]) -> np.ndarray:
        """The inverse. What a table has in its base band moves to the intercept."""
        bases = [own @ (1 - basis.sum(axis=1)) for own, basis in zip(tables, self.bases, strict=True)]
        parts = zip(tables, bases, self.bases, strict=True)
        return np.column_stack([intercept + sum(bases), *((own - at[:, None]) @ b for own, at, b in parts)])

    def linear(self, coef: np.ndarray) -> Values:
        total: Values = self.rows.store([coef[:, :1]])
        for table, numbers in zip(self.tables, self.by_band(coef), strict=True):
            total = total + table.values.lookup(numbers)
        return self.rows.store(total)

    def sums(self, values: Values) -> np.ndarray:
        """(lines, columns)."""
        values = self.rows.store(values)
        tables = [by_level(self.rows, self.tables, [values]).T] if self.tables else []
        return np.column_stack([self.rows.sums(values), *tables])

    def by_cluster(self, clusters: Values, count: int, values: Values) -> np.ndarray:
        """(clusters, columns): the sums of one line."""
        found = [self.rows.histograms(clusters, [count], values)]
        for table, basis in zip(self.tables, self.bases, strict=True):
            sums = self.rows.cross_tables([clusters, table.values], [count, table.levels], [(0, 1)], values)
            found.append(sums[0][..., 0] @ basis)
        return np.hstack(found)

    def grams(self, weights: Values) -> np.ndarray:
        """(the lines of `weights`, columns, columns)."""
        roots, blocks = self.rows.store(np.sqrt(weights)), [Block(ONE), *self.tables]
        return np.array([products(self.rows, roots[k], blocks, len(blocks)) for k in range(roots.lines)])


class BandFit(NamedTuple):
    design: BandDesign
    coef: np.ndarray  # (outputs, columns), standardised
    linear: Values
    inverse: np.ndarray  # (outputs or 1, columns, columns): of the Hessian


def fit_bands(problem: Problem, guide: Guide, layouts: Sequence[Layout], given: int) -> BandFit:
    """On rows beyond the guide's, the target speaks for itself."""
    design, likelihood = BandDesign(problem, layouts), problem.likelihood
    seen = design if problem is guide.problem else BandDesign(guide.problem, layouts)
    gradient = guide.problem.likelihood.derivatives(guide.local.linear)[0]
    tilt = (1 - OWN_SHARE) * seen.sums(gradient * guide.problem.weights)
    tilt[:, : design.starts[given]] = 0
    unit = float(problem.dispersion(guide.model.losses).min())  # of the objective, for each 2 of deviance
    ridge = np.full(design.starts[-1], unit / PRIOR_VARIANCE + 1e-9)
    ridge[0] = 1e-9 if likelihood.link is not Link.HAZARD else 1e-6
    gram = seen.grams(guide.local.weights)[0] + np.diag(ridge)
    start = np.linalg.solve(gram, seen.sums(guide.target * guide.local.weights).T).T
    inverses: list[np.ndarray] = []

    def objective(point: Point) -> float:
        loss = problem.length * likelihood.mean(point.linear, problem.weights).sum()
        return float(loss - np.vdot(tilt, point.coef) + (ridge * point.coef**2).sum() / 2)

    def step(point: Point, gained: float) -> tuple[Point, float] | None:
        gradient, curvature = likelihood.derivatives(point.linear)
        if not inverses or (gained > unit and not likelihood.is_quadratic and problem.in_time()):
            inverses.append(np.linalg.inv(design.grams(curvature * problem.weights) + np.diag(ridge)))
        slope = design.sums(gradient * problem.weights) - tilt + ridge * point.coef
        change = -(inverses[-1] @ slope[..., None])[..., 0]
        predicted = -float(np.vdot(change, slope)) / 2
        return (Point(change, design.linear(change)), predicted) if predicted > SETTLED * unit else None

    def gain(old: Point, new: Point) -> float:
        return objective(old) - objective(new)

    point = descend(Point(start, design.linear(start)), step, gain, STEPS, problem.rows.store)
    return BandFit(design, point.coef, point.linear, inverses[-1])


def standard_errors(problem: Problem, fit: BandFit) -> np.ndarray:
    """(outputs, columns): the largest of the model's own, the sandwich's, and those that allow for rows in
    groups or periods. The bands are taken as given."""
    design, likelihood, inverse = fit.design, problem.likelihood, fit.inverse
    if (
        likelihood.link is Link.IDENTITY and not likelihood.is_quadratic
    ):  # its weights overstate the curvature
        curvature = as_values(likelihood.loss.curvature(likelihood.y, fit.linear)) * problem.weights
        inverse = np.linalg.inv(design.grams(curvature) + np.eye(design.starts[-1]) / PRIOR_VARIANCE)
    gradient = problem.rows.store(likelihood.derivatives(fit.linear)[0] * problem.weights)
    squares = design.grams(np.square(gradient))
    own = inverse.diagonal(axis1=1, axis2=2)
    dispersion = squares[:, :1, 0] / np.linalg.inv(inverse)[:, :1, 0]  # Pearson's
    variances = np.maximum(own * dispersion, (inverse @ squares @ inverse).diagonal(axis1=1, axis2=2))
    variances = variances * problem.length / max(problem.length - design.starts[-1], 1)
    for keys, count in problem.table.clusters:
        if 1 < count <= MOST_CLUSTER_CELLS / design.starts[-1]:
            for output in range(problem.outputs):
                influence = design.by_cluster(keys, count, gradient[output]) @ inverse[output % len(inverse)]
                clustered = np.square(influence).sum(axis=0) * count / (count - 1)
                variances[output] = np.maximum(variances[output], clustered)
    return np.sqrt(variances)
