"""A candidate in the units of the table and the target."""

from typing import NamedTuple

import numpy as np

from feat.program.expression import Expr, effect
from feat.scoring.candidate import Candidate
from feat.scoring.problem import Problem


class Unscaled(NamedTuple):
    features: tuple[Expr, ...]  # an effect has a table, and a feature of its own for each output
    coef: np.ndarray  # (outputs, features)
    intercept: np.ndarray


def to_own_units(problem: Problem, model: Candidate) -> np.ndarray:
    """The matrix that takes a row of `model.coef` to the intercept and those of the raw features."""
    matrix = np.eye(model.coef.shape[1])
    for index, term in enumerate(problem.terms(model.features), 1):
        if not term.levels:
            matrix[index, index], matrix[0, index] = 1 / term.scale, -term.mean / term.scale
    matrix[0] *= model.intercept
    return matrix


def own_coefficients(problem: Problem, model: Candidate) -> np.ndarray:
    coef = model.coef @ to_own_units(problem, model).T * problem.likelihood.scale
    coef[:, :1] += problem.likelihood.centre * model.intercept
    return coef


def unscaled(problem: Problem, model: Candidate, coef: np.ndarray | None = None) -> Unscaled:
    """`coef` stands in for `own_coefficients`."""
    coef = own_coefficients(problem, model) if coef is None else coef
    features, columns, start = list[Expr](), list[np.ndarray](), 1
    for term in problem.terms(model.features):
        if term.levels:
            tables = coef[:, start : start + term.levels].tolist()
            features += [effect(min(term.feature.columns), table) for table in tables]
            columns += list(np.eye(len(coef)))
        else:
            features.append(term.feature)
            columns.append(coef[:, start])
        start += term.width
    return Unscaled(tuple(features), np.array(columns).reshape(-1, len(coef)).T, coef[:, 0])
