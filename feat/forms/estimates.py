"""The standard errors of a fit's constants, as least squares has them, and what its reader should be told."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from feat.forms.equation import constants_in
from feat.forms.least_squares import ROUNDING, unit_lines
from feat.forms.noise import Solution
from feat.inference.estimates import CONFIDENCE
from feat.model.form import Estimate
from feat.program.nodes import NODES

ALIASED = 1e-11  # a singular value of the Jacobian, with unit columns, that stands for 0
ENTANGLED = 0.99  # the correlation from which two doubtful constants are one to the data
UNSETTLED = 0.1  # of one row's variance: what a further step may still promise
MOST_NAMED = 6


class Doubt(NamedTuple):
    root: np.ndarray  # (numbers, rank): times its transpose, the covariance
    freedom: int
    variance: float  # of a residual, in the problem's units
    aliased: np.ndarray  # the numbers that others can make up for
    idle: np.ndarray  # those whose derivative is 0 on every row

    @property
    def errors(self) -> np.ndarray:
        """NaN where the data says nothing."""
        errors = np.linalg.norm(self.root, axis=1)
        return np.where(self.aliased | self.idle | (self.freedom < 1), np.nan, errors)


def doubt_of(solution: Solution, least_loss: float = (ROUNDING / 10) ** 2) -> Doubt:
    problem = solution.problem
    numbers = solution.numbers
    residuals, jacobian = problem.linearised(numbers, problem.free)
    lines, lengths = unit_lines(jacobian)
    mix, sizes, _ = np.linalg.svd(np.transpose(np.linalg.qr(lines.T, mode="r")))
    rank = int(np.count_nonzero(sizes > ALIASED))
    aliased, idle = np.zeros((2, len(numbers)), bool)
    root = np.zeros((len(numbers), rank))
    idle[problem.free] = ~jacobian.any(axis=1)
    aliased[problem.free] = np.linalg.norm(mix[:, rank:], axis=1) > 1e-5
    freedom = problem.length - rank - int(idle.sum())
    variance = max(float(residuals @ residuals), least_loss) / max(freedom, 1)
    root[problem.free] = mix[:, :rank] / sizes[:rank] / lengths[:, None] * np.sqrt(variance)
    return Doubt(root, freedom, variance, aliased & ~idle, idle)


def estimates(solution: Solution, doubt: Doubt, names: Sequence[str]) -> tuple[Estimate, ...]:
    """Of the first numbers, which have these names. An interval ends at a bound."""
    problem = solution.problem
    values = solution.numbers
    errors = doubt.errors
    reach = errors * stdtrit(max(doubt.freedom, 1), (1 + CONFIDENCE) / 2)
    ends = np.maximum(values - reach, problem.low), np.minimum(values + reach, problem.high)
    doubts = np.column_stack([errors, *ends]).tolist()
    return tuple(
        Estimate(name, value, *(each if np.isfinite(own).all() else None for each in own))
        for name, value, own in zip(names, values.tolist(), doubts, strict=False)
    )


def objections(solution: Solution, doubt: Doubt, names: Sequence[str]) -> Iterator[str]:
    """Why the constants or their errors cannot be taken as they stand."""
    if not _has_converged(solution, doubt):
        yield (
            "The fit did not converge, so its constants and their errors cannot be trusted. The best fit may "
            "lie where a constant is infinite, or where the form is undefined. Give bounds, or change "
            "the form."
        )
    if (lost := (doubt.idle & ~_thresholds(solution))[: len(names)]).any():
        yield f"The data says nothing of {_listed(names, lost)}: at this fit, a change there moves no row."
    if doubt.freedom < 1:
        yield "There are only as many rows as constants, so no error can be given. Add rows."
    elif (aliased := doubt.aliased[: len(names)]).any():
        others = "" if aliased.sum() > 1 else " from the unknown part"
        yield (
            f"The data cannot tell {_listed(names, aliased)} apart{others}: other values give the same "
            "curve, so there is no standard error. Write a number for one, or measure where they differ."
        )
    elif (entangled := _entangled(solution, doubt)[: len(names)]).sum() > 1:
        yield (
            f"The data can hardly tell {_listed(names, entangled)} apart: each could be several times as "
            "large, with the others making up for it. Measure over a wider range, or write a number for one."
        )


def remarks(solution: Solution, doubt: Doubt, names: Sequence[str]) -> Iterator[str]:
    if (jumps := (doubt.idle & _thresholds(solution))[: len(names)]).any():
        yield f"There is no standard error for {_listed(names, jumps)}, as the form jumps at a threshold."
    if (bounded := _at_bounds(solution)[: len(names)]).any():
        yield f"The fit ends at a bound for {_listed(names, bounded)}, so the errors are only a guide."


def _thresholds(solution: Solution) -> np.ndarray:
    steps = (
        node
        for node in solution.problem.equation.expression.walk()
        if node.children and not NODES[node.op].slopes
    )
    return np.isin(solution.problem.owners, [each for node in steps for each in constants_in(node)])


def _at_bounds(solution: Solution) -> np.ndarray:
    problem = solution.problem
    numbers = solution.numbers
    return problem.free & ((numbers == problem.low) | (numbers == problem.high))


def _has_converged(solution: Solution, doubt: Doubt) -> bool:
    """By the relative offset (Bates and Watts 1981): the residuals must be at right angles to the surface."""
    problem = solution.problem
    residuals, jacobian = problem.linearised(solution.numbers, problem.free & ~_at_bounds(solution))
    _, sizes, span = np.linalg.svd(unit_lines(jacobian)[0], full_matrices=False)
    promised = np.square(span[sizes > ALIASED] @ residuals).sum()
    return bool(promised <= UNSETTLED * doubt.variance + (1000 * ROUNDING) ** 2)


def _entangled(solution: Solution, doubt: Doubt) -> np.ndarray:
    """The numbers that are mostly error, and that move with another such."""
    vague = np.flatnonzero(doubt.errors > abs(solution.numbers))
    directions = unit_lines(doubt.root[vague])[0]
    is_close = abs(directions @ directions.T) - np.eye(len(vague)) > ENTANGLED
    return np.isin(np.arange(len(solution.numbers)), vague[is_close.any(axis=1)])


def _listed(names: Sequence[str], chosen: np.ndarray) -> str:
    shown = [repr(names[each]) for each in np.flatnonzero(chosen).tolist()]
    if len(shown) > MOST_NAMED:
        shown[MOST_NAMED - 1 :] = [f"{len(shown) - MOST_NAMED + 1} more"]
    return " and ".join(filter(None, [", ".join(shown[:-1]), shown[-1]]))
