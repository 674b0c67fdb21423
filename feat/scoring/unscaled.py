"""A candidate in the units of the table and the target."""

from typing import NamedTuple

import numpy as np

from feat.program.expression import Expr, effect
from feat.scoring.design import raw_sum
from feat.scoring.problem import Problem
from feat.scoring.score import Candidate


class Unscaled(NamedTuple):
    features: tuple[Expr, ...]  # an effect has a table, and a feature of its own for each output
    coef: np.ndarray  # (outputs, features)
    intercept: np.ndarray


def to_own_units(problem: Problem, model: Candidate) -> np.ndarray:
    """The matrix that takes a row of `model.coef` to the intercept and those of the raw features."""
    matrix = np.eye(model.coef.shape[1])
    for index, feature in enumerate(model.features, 1):
        if not (profile := problem.profile(feature)).levels:
            matrix[index, index], matrix[0, index] = 1 / profile.scale, -profile.mean / profile.scale
    matrix[0] *= model.intercept
    return matrix


def own_coefficients(problem: Problem, model: Candidate) -> np.ndarray:
    coef = model.coef @ to_own_units(problem, model).T * problem.loss.scale
    coef[:, :1] += problem.loss.centre * model.intercept
    return coef


def unscaled(problem: Problem, model: Candidate, coef: np.ndarray | None = None) -> Unscaled:
    """`coef` stands in for `own_coefficients`."""
    coef = own_coefficients(problem, model) if coef is None else coef
    features, columns, start = list[Expr](), list[np.ndarray](), 1
    for feature in model.features:
        if levels := problem.profile(feature).levels:
            features += [
                effect(min(feature.columns), table) for table in coef[:, start : start + levels].tolist()
            ]
            columns += list(np.eye(len(coef)))
        else:
            features.append(feature)
            columns.append(coef[:, start])
        start += levels or 1
    return Unscaled(tuple(features), np.array(columns).reshape(-1, len(coef)).T, coef[:, 0])


def predicted(problem: Problem, model: Candidate, other: Problem) -> np.ndarray:
    """The model's linear predictor on another problem's rows, standardised as that one is."""
    if other is problem:
        return model.linear(problem)
    features, coef, intercept = unscaled(problem, model)
    total = raw_sum(features, coef, other.columns, other.survey.sums)
    return (intercept[:, None] + total - other.loss.centre) / other.loss.scale
