"""A candidate in the units of the table and the target."""

from typing import NamedTuple

import numpy as np

from feat.program.expression import Expr
from feat.program.tables import curve, with_table
from feat.scoring.candidate import Candidate
from feat.scoring.design import Design
from feat.scoring.problem import Problem


class Unscaled(NamedTuple):
    features: tuple[Expr, ...]  # a table has its numbers, and a feature of its own for each output
    coef: np.ndarray  # (outputs, features)
    intercept: np.ndarray

    def with_tables(self, tables: list[Expr]) -> "Unscaled":
        """`tables` has one for each output in turn."""
        coef = np.tile(np.eye(len(self.intercept)), len(tables) // len(self.intercept))
        return Unscaled((*self.features, *tables), np.hstack([self.coef, coef]), self.intercept)


def to_own_units(design: Design, intercept: bool) -> tuple[np.ndarray, np.ndarray]:
    """What each standardised coefficient is multiplied by, and its weight in the intercept."""
    factors = 1 / np.r_[1, np.repeat([term.scale for term in design.terms], design.widths)]
    means = np.r_[-1, np.repeat([term.mean for term in design.terms], design.widths)]
    return factors, -means * factors * intercept


def own_coefficients(problem: Problem, model: Candidate) -> np.ndarray:
    """The intercept, and then the coefficients of the raw features' columns."""
    factors, shifts = to_own_units(problem.design(model.features), model.intercept)
    coef = model.coef * factors
    coef[:, 0] = model.coef @ shifts
    coef *= problem.likelihood.scale
    coef[:, :1] += problem.likelihood.centre * model.intercept
    return coef


def unscaled(problem: Problem, model: Candidate, coef: np.ndarray | None = None) -> Unscaled:
    """`coef` stands in for `own_coefficients`. A curve has a knot in each of its bins."""
    coef = own_coefficients(problem, model) if coef is None else coef
    design = problem.design(model.features)
    tables = [
        curve(term.feature.children[0], term.smoother.centres.tolist(), table)
        if term.smoother
        else with_table(term.feature, table)
        for term, by_output in design.tables(coef)
        for table in by_output.tolist()
    ]
    formulas = model.features[: design.dense_count - 1]
    return Unscaled(formulas, coef[:, 1 : design.dense_count], coef[:, 0]).with_tables(tables)
