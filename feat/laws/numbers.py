"""The numbers in a law: at the least squares, and simple where their errors allow."""

import numpy as np

from feat.forms.estimates import doubt_of
from feat.forms.least_squares import LeastSquares, Rows
from feat.forms.noise import Solution
from feat.forms.parts import Guess, bare
from feat.laws.compact import compact
from feat.model.form import Part
from feat.program.derive import free_weights, with_weights
from feat.program.expression import Expr
from feat.program.numbers import SIMPLE, nearest_simple

ROUNDED = 1e-24  # the least loss that errors are worked out for
NEAR_ONE = 0.03
IDLE = 6.0  # the deviance that it is worth to be rid of a number


def _guess(law: Expr) -> Guess:
    return bare(Part((law,), (1.0,)))


def tuned(law: Expr, rows: Rows) -> tuple[Expr, Solution]:
    """Numbers that are simple already stay so. The solution's first number is the law's factor."""
    equation, numbers = _guess(law).assembled()
    free = np.array([place == 0 or abs(each) not in SIMPLE for place, each in enumerate(numbers)])
    problem = LeastSquares(equation, rows, free)
    solution = Solution(problem, problem.descend(problem.projected(numbers)))
    return _guess(law).at(np.r_[1, solution.numbers[1:]]).parts[0].features[0], solution


def with_near_ones(law: Expr) -> Expr:
    """With 1 for each number near it. At the edge of a function's domain, a standard error is no guide."""
    values = (each.value for each in free_weights(law))
    return with_weights(
        law, (float(np.sign(each)) if abs(abs(each) - 1) < NEAR_ONE else each for each in values)
    )


def plainest(law: Expr, rows: Rows) -> Expr:
    """In its shortest form. Its numbers go, or become simple, one at a time, the surest first."""
    law = compact(law, rows.columns)
    for _ in range(law.size):
        law, solution = tuned(law, rows)
        if not solution.loss < np.inf:
            break
        numbers = np.r_[1, solution.numbers[1:]]
        errors = doubt_of(solution, ROUNDED).errors
        options = [(0.0, 0, 0.0)]
        for place in np.flatnonzero(errors > 0).tolist():
            strength = np.square(solution.numbers[place] / errors[place])
            simple, cost = nearest_simple(numbers[place], errors[place] ** 2)
            options += (
                [(cost - np.log1p(strength), place, simple), (strength - IDLE, place, 0.0)] if place else []
            )
        _, place, numbers[place] = min(options)
        if not place:
            break
        law = compact(_guess(law).at(numbers).parts[0].features[0], rows.columns)
    return law
