"""A fit under even or relative noise. Relative errors are weighted by the fitted values, in turn (IRLS),
since weights from the measured ones would favour the rows that came out low."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from feat.forms.equation import Equation
from feat.forms.least_squares import FULL, ROUNDING, LeastSquares, Rows

# "auto" keeps to plain least squares, which a reader can check against any other tool, unless that takes the
# typical row's error for five times what it is. The fit then rests on the few largest rows.
DECISIVE = 2 * np.log(5)
NOTICEABLE = 0.1  # the deviance for each row, and for a hundred more, from which a note is due
FLOORS = np.array([0, 0.1, 0.25, 0.5])  # as quantiles of the sizes
FLOOR_PRICE = 6.0
REWEIGHTING = FULL[0], 100
SETTLED = 1e-10


class Solution(NamedTuple):
    problem: LeastSquares  # its rows have the weights that the fit ended with
    numbers: np.ndarray
    floor: float | None = None  # under relative noise, the least that a size counts as

    @property
    def values(self) -> np.ndarray:
        return self.problem.values(self.numbers)

    @property
    def loss(self) -> float:
        return float(self.problem.loss(self.numbers))


Fit = Callable[[Rows], tuple[Equation, np.ndarray]]


def under_noise(rows: Rows, kind: str, fit: Fit) -> Solution:
    """`kind` is the user's `noise`."""

    def solved(rows: Rows) -> Solution:
        equation, numbers = fit(rows)
        return Solution(LeastSquares(equation, rows), numbers)

    least = _least_floor(rows.y, rows.y)
    if kind == "relative":
        found = solved(_weighted(rows, rows.y, least))
        return reweighted(found._replace(floor=_least_floor(rows.y, found.values)), rows)
    even = solved(rows)
    if kind == "even" or not min(map(_unevenness, (rows.y, _errors(rows, even.values)))) > DECISIVE:
        return even
    found = solved(_weighted(rows, rows.y, least))
    floor = _likeliest_floor(rows, found.values)
    gain = _deviance(rows, even.values, None) - _deviance(rows, found.values, floor)
    return reweighted(found._replace(floor=floor), rows) if gain > DECISIVE * len(rows.y) else even


def reweighted(solution: Solution, rows: Rows) -> Solution:
    """At the nearest optimum on these rows, whose weights are the user's."""
    problem, numbers, floor = solution
    if floor is None:
        problem = LeastSquares(problem.equation, rows, problem.free)
        return Solution(problem, problem.descend(numbers, FULL))
    plain = LeastSquares(problem.equation, rows, problem.free)
    moves = [np.inf, np.inf]
    # It ends when the values have settled, or when they swing to and fro.
    while np.isfinite(values := plain.values(numbers)).all():
        problem = LeastSquares(plain.equation, _weighted(rows, values, floor), plain.free)
        numbers = problem.descend(numbers, REWEIGHTING)
        moves.append(float((abs(plain.values(numbers) - values) / sizes_of(values, floor)).max()))
        if not SETTLED < moves[-1] < moves[-3] / 2:
            return Solution(problem, numbers, floor)
    return Solution(plain, numbers, floor)


def errors_grow(solution: Solution) -> bool:
    """Whether the errors of a fit under even noise clearly grow with the value."""
    rows = solution.problem.rows
    values = solution.values
    gain = _deviance(rows, values, None) - _deviance(rows, values, _likeliest_floor(rows, values))
    return gain > NOTICEABLE * (len(values) + 100)


def sizes_of(values: np.ndarray, floor: float | None) -> np.ndarray:
    """What the errors are in proportion to."""
    return np.ones(len(values)) if floor is None else np.maximum(abs(values), max(floor, 1e-150))


def _weighted(rows: Rows, values: np.ndarray, floor: float) -> Rows:
    sizes = sizes_of(values, floor)
    return rows._replace(weights=rows.weights * np.square(sizes.min() / sizes))


def _least_floor(y: np.ndarray, values: np.ndarray) -> float:
    """Where the values reach 0, that is no reason for the errors to vanish."""
    if (np.sign(y) * np.sign(values) > 0).all() and np.ptp(np.sign(y)) == 0:
        return 0.0
    return float(np.quantile(abs(y[y != 0]), 0.02)) if y.any() else 1.0


def _likeliest_floor(rows: Rows, values: np.ndarray) -> float:
    floors = np.maximum([0, *np.quantile(abs(values), FLOORS)], _least_floor(rows.y, values)).tolist()
    return min(floors, key=lambda floor: _deviance(rows, values, floor) + FLOOR_PRICE * (floor > floors[0]))


def _errors(rows: Rows, values: np.ndarray) -> np.ndarray:
    return np.hypot(rows.y - values, ROUNDING * rows.y)


def _unevenness(values: np.ndarray) -> float:
    """Twice the log of their root mean square over their typical size."""
    sizes = abs(values[values != 0])
    return float(np.log(np.mean(np.square(sizes))) - 2 * np.log(sizes).mean()) if len(sizes) else 0.0


def _deviance(rows: Rows, values: np.ndarray, floor: float | None) -> float:
    sizes = sizes_of(values, floor)
    errors = _errors(rows, values) / sizes
    return float(len(sizes) * np.log(np.square(errors) @ rows.weights + 1e-300) + 2 * np.log(sizes).sum())
