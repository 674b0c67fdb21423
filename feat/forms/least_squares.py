"""An equation on some rows: its values, its Jacobian, and the way down to the nearest optimum.

Constants that enter linearly follow from the others (variable projection; Golub and Pereyra 1973), so they
need no start. Numbers come as (numbers,), or as (starts, numbers) for a whole population at once.
"""

from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import least_squares, leastsq

from feat.forms.equation import Equation, constants_in, refuses_negatives
from feat.program.expression import Expr
from feat.program.nodes import COLUMN_OPS, NODES, Op

ROUNDING = 1e-15  # the relative error of an equation's values
INVALID = 1e20  # a residual that makes a solver step back
ROUGH, FULL = (1e-6, 60), (1e-15, 3000)  # a descent's tolerance, and the most evaluations
_PARTIAL = frozenset({Op.DIV, Op.EXP, Op.POW, Op.LOG, Op.SQRT, Op.ARCSIN})


class Rows(NamedTuple):
    columns: np.ndarray  # (inputs, rows)
    y: np.ndarray
    weights: np.ndarray

    def take(self, rows: np.ndarray | slice) -> "Rows":
        return Rows(self.columns[:, rows], self.y[rows], self.weights[rows])


class LeastSquares:
    """Only the `free` numbers move. Residuals are weighted, and scaled to a target of length 1.

    Call it with NumPy's warnings off: a value that is not finite is an ordinary outcome here.
    """

    def __init__(self, equation: Equation, rows: Rows, free: np.ndarray | None = None) -> None:
        self.equation = equation
        self.rows = rows
        self.length = len(rows.y)
        self.owners = equation.owners
        self.low = equation.vector("low")
        self.high = equation.vector("high")
        self.free = self.low < self.high if free is None else free & (self.low < self.high)
        roots = np.sqrt(rows.weights / rows.weights.max(initial=0))
        size = abs(rows.y * roots).max(initial=0)
        self.roots = roots / (size * np.linalg.norm(rows.y * roots / size) if size else 1.0)
        self.target = rows.y * self.roots
        firsts = np.searchsorted(self.owners, np.arange(len(equation.constants)))
        self.places = [  # of each constant's number, on each row
            np.array([first]) if each.by is None else first + rows.columns[each.by].astype(np.intp)
            for first, each in zip(firsts, equation.constants, strict=True)
        ]
        self._steps: list[tuple[Expr, list[int]]] = []
        self._known: dict[int, Any] = {}  # the values of the steps that hold no constant
        self._add_steps(equation.expression)

    def on(self, rows: np.ndarray | slice, free: np.ndarray | None = None) -> "LeastSquares":
        return LeastSquares(self.equation, self.rows.take(rows), self.free if free is None else free)

    def first(self, rows: int) -> "LeastSquares":
        return self if rows >= self.length else self.on(slice(rows))

    def _add_steps(self, node: Expr) -> int:
        operands = [self._add_steps(child) for child in node.children]
        if all(each in self._known for each in operands) and (node.children or node.column >= 0):
            own = self.rows.columns[node.column] if node.op in COLUMN_OPS and not operands else 1.0
            given = _arguments(node, [self._known[each] for each in operands] or [own])
            self._known[len(self._steps)] = _value(node, given)
        self._steps.append((node, operands))
        return len(self._steps) - 1

    @cached_property
    def linear(self) -> np.ndarray:
        """The free numbers in which the equation is linear, all at once."""
        moving = list(dict.fromkeys(self.owners[self.free].tolist()))
        options = [_linear_among(self.equation.expression, order) for order in (moving, moving[::-1])]
        return max((self.free & np.isin(self.owners, list(each)) for each in options), key=np.count_nonzero)

    def _forward(self, numbers: np.ndarray) -> tuple[Any, list[Any], dict[int, tuple[Any, ...]]]:
        values: list[Any] = []
        arguments = {}
        spoilt = 0.0
        for step, (node, operands) in enumerate(self._steps):
            if step in self._known:
                values.append(self._known[step])
            elif not operands:
                values.append(numbers[..., self.places[~node.column]])
            else:
                arguments[step] = _arguments(node, [values[each] for each in operands])
                values.append(_value(node, arguments[step]))
                if node.op in _PARTIAL:  # as in a model, no later node may hide what is not finite
                    spoilt = spoilt + 0 * values[-1]
        shape = (*numbers.shape[:-1], self.length)
        return np.broadcast_to(values[-1] + spoilt, shape), values, arguments

    def values(self, numbers: np.ndarray) -> np.ndarray:
        return self._forward(numbers)[0]

    def slopes(self, numbers: np.ndarray) -> tuple[np.ndarray, dict[int, Any]]:
        """The values, and each row's derivative by each constant, in reverse mode."""
        result, values, arguments = self._forward(numbers)
        adjoints: dict[int, Any] = {len(values) - 1: 1.0}
        found: dict[int, Any] = dict.fromkeys(range(len(self.places)), 0.0)
        for step in reversed(range(len(values))):
            node, operands = self._steps[step]
            if step in self._known or (outer := adjoints.pop(step, None)) is None:
                continue
            if not operands:
                found[~node.column] = found[~node.column] + outer
            elif derive := NODES[node.op].slopes:
                inner = derive(*arguments[step], values[step])
                for operand, slope, weight in zip(operands[-2:], inner, (node.w0, node.w1), strict=False):
                    if operand not in self._known:
                        adjoints[operand] = outer * slope if weight == 1 else outer * (slope * weight)
        return result, found

    def linearised(self, numbers: np.ndarray, which: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The residuals, and their Jacobian by `which` of the numbers: (..., those numbers, rows)."""
        values, slopes = self.slopes(numbers)
        chosen = np.flatnonzero(which)
        jacobian = np.empty((*numbers.shape[:-1], len(chosen), self.length))
        for line, (number, owner) in enumerate(zip(chosen, self.owners[chosen].tolist(), strict=True)):
            places = self.places[owner]
            jacobian[..., line, :] = slopes[owner] if len(places) == 1 else slopes[owner] * (places == number)
        jacobian *= self.roots
        jacobian[~np.isfinite(jacobian)] = 0
        return values * self.roots - self.target, jacobian

    def loss(self, numbers: np.ndarray) -> Any:
        """The sum of squares; infinite where the equation is undefined on some row."""
        losses = np.square(self.values(numbers) * self.roots - self.target).sum(axis=-1)
        return np.where(np.isnan(losses), np.inf, losses)[()]

    def projected(self, population: np.ndarray) -> np.ndarray:
        """With the linear numbers at about their best."""
        if not self.linear.any():
            return population
        population = np.where(self.linear, 0.0, population)
        residuals, basis = self.linearised(population, self.linear)
        basis, lengths = unit_lines(basis)
        gram = basis @ basis.swapaxes(-1, -2) + 1e-12 * np.eye(basis.shape[-2])
        solved = np.linalg.solve(gram, basis @ np.nan_to_num(-residuals)[..., None])[..., 0]
        population[..., self.linear] = solved / lengths
        return population.clip(self.low, self.high)

    def descend(self, numbers: np.ndarray, effort: tuple[float, int] = ROUGH) -> np.ndarray:
        """By MINPACK's Levenberg-Marquardt; or by a trust region, if that way leaves the bounds."""
        found = self._without_bounds(numbers, *effort)
        if not ((self.low <= found) & (found <= self.high)).all():
            start = min([self.projected(numbers), found.clip(self.low, self.high)], key=self.loss)
            found = self._within_bounds(start, *effort)
        return found if self.loss(found) <= self.loss(numbers) else numbers

    def _without_bounds(self, numbers: np.ndarray, tolerance: float, evaluations: int) -> np.ndarray:
        linear = self.linear
        moving = self.free & ~self.linear
        last: dict[bytes, tuple[np.ndarray, np.ndarray, np.ndarray]] = {}

        def solved(own: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
            """All the numbers, the residuals, and an orthonormal basis of what the linear numbers can do."""
            if own.tobytes() not in last:
                trial = np.where(linear, 0.0, numbers)
                trial[moving] = own
                residuals, basis = self.linearised(trial, linear)
                if not abs(residuals).max() < INVALID * 1e100:
                    residuals = np.full(self.length, INVALID)
                    basis = 0 * basis
                basis, lengths = unit_lines(basis)
                mix, sizes, span = np.linalg.svd(basis, full_matrices=False)
                rank = np.count_nonzero(sizes > 1e-14)
                along = span[:rank] @ residuals
                trial[linear] = -(mix[:, :rank] @ (along / sizes[:rank])) / lengths
                last.clear()
                last[own.tobytes()] = trial, residuals - along @ span[:rank], span[:rank]
            return last[own.tobytes()]

        def jacobian(own: np.ndarray) -> np.ndarray:
            trial, _, span = solved(own)
            lines = self.linearised(trial, moving)[1]
            left = lines - lines @ span.T @ span
            # What rounding leaves of a number that the linear ones make up for is no direction to move in.
            return left * (abs(left).max(axis=1) > 1e-12 * abs(lines).max(axis=1))[:, None]

        own = numbers[moving]
        if 0 < len(own) <= self.length:
            own = _minimised(lambda own: solved(own)[1], jacobian, own, tolerance, evaluations)
        return solved(own)[0]

    def _within_bounds(self, numbers: np.ndarray, tolerance: float, evaluations: int) -> np.ndarray:
        if not self.loss(numbers) < INVALID:
            return numbers
        free = self.free
        units = unit_lines(self.linearised(numbers, free)[1])[1]

        def whole(own: np.ndarray) -> np.ndarray:
            trial = numbers.copy()
            trial[free] = own / units
            return trial.clip(self.low, self.high)

        found = least_squares(
            lambda own: np.nan_to_num(self.values(whole(own)) * self.roots - self.target, nan=INVALID),
            numbers[free] * units,
            lambda own: (self.linearised(whole(own), free)[1] / units[:, None]).T,
            (self.low[free] * units, self.high[free] * units),
            x_scale="jac",
            ftol=tolerance,
            xtol=ROUNDING,
            gtol=None,
            max_nfev=min(evaluations, 500),
        )
        result = whole(found.x)
        for bound in (self.low, self.high):  # the solver itself stays strictly inside
            is_at = abs(result - bound)[free] * units < 1e-7 * np.sqrt(2 * found.cost)
            at_bounds = result.copy()
            at_bounds[free] = np.where(is_at, bound[free], result[free])
            result = at_bounds if self.loss(at_bounds) < np.inf else result
        return result


def _minimised(
    residuals: Callable[[np.ndarray], np.ndarray],
    jacobian: Callable[[np.ndarray], np.ndarray],
    start: np.ndarray,
    tolerance: float,
    evaluations: int,
) -> np.ndarray:
    """On a singular Jacobian, SciPy 1.17's MINPACK takes different steps from the same numbers. With one more
    unknown that moves no residual, and a residual to match, it repeats itself."""

    def padded(own: np.ndarray) -> np.ndarray:
        lines = jacobian(own[:-1])
        found = np.zeros(np.add(lines.shape, 1))
        found[:-1, :-1] = lines
        return found

    return leastsq(
        lambda own: np.append(residuals(own[:-1]), 0.0),
        np.append(start, 0.0),
        Dfun=padded,
        col_deriv=True,
        full_output=True,
        ftol=tolerance,
        xtol=tolerance**2,
        maxfev=evaluations,
    )[0][:-1]


def is_better(loss: float, other: float, share: float = 1e-7) -> bool:
    """By more than this share of the loss, and more than rounding could make it."""
    return bool(loss * (1 + share) + ROUNDING * (2 * np.sqrt(loss) + 10 * ROUNDING) < other)


def unit_lines(lines: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """And their lengths, which are taken as 1 for a line of zeros."""
    largest = abs(lines).max(axis=-1, initial=0)
    largest[largest < 1e-300] = 1
    lines = lines / largest[..., None]
    lengths = np.maximum(np.sqrt(np.einsum("...i,...i", lines, lines)), 1)
    return lines / lengths[..., None], lengths * largest


def _arguments(node: Expr, operands: list[Any]) -> tuple[Any, ...]:
    first, second = (operands[0], 1.0) if len(operands) == 1 else operands[-2:]
    a = first if node.w0 == 1 else node.w0 * first
    return *operands[:-2], a, second if node.w1 == 1 else node.w1 * second


def _value(node: Expr, given: tuple[Any, ...]) -> Any:
    value = NODES[node.op].value(*map(np.asarray, given))
    return np.where(given[0] < 0, np.nan, value) if refuses_negatives(node) else value


def _linear_among(expression: Expr, order: Iterable[int]) -> frozenset[int]:
    found = frozenset[int]()
    for place in order:
        if _is_linear(expression, found | {place}):
            found |= {place}
    return found


def _is_linear(node: Expr, constants: frozenset[int]) -> bool:
    holding = [child for child in node.children if not constants.isdisjoint(constants_in(child))]
    match node.op:
        case Op.MUL if len(holding) > 1:
            return False
        case Op.DIV if node.children[1] in holding:
            return False
        case Op.ADD | Op.SUB | Op.MUL | Op.DIV | Op.IF | Op.ITE:
            return all(_is_linear(child, constants) for child in holding)
    return not holding
