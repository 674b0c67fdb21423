"""Fits a warped target by products of whole or half powers: a short sum, or one times a function of another.

Under noise, evolution meets many look-alikes before it meets such a sum. Least squares on the exponents goes
straight to it.
"""

import itertools
from collections.abc import Iterator
from functools import partial, reduce
from typing import NamedTuple

import numpy as np
from scipy.optimize import leastsq

from feat.program.expression import Expr, apply, column, constant
from feat.program.nodes import NODES, Op
from feat.scoring.problem import ROUNDED, Problem
from feat.search.warps import LOGARITHM, Warp, positive_columns, target_of, warped

MOST_PRODUCTS, MOST_COLUMNS, MOST_ROWS = 3, 10, 2000
SPLITTINGS = 1.0, -1.0, 2.5, -2.5  # how far from its parent's exponents a new product sets out
VAGUE = 3.0  # the spread of exponents that is expected before any data
SURE = 0.08  # the standard error from which an exponent is rounded without waiting for the others
HALF = 4.0  # the deviance by which a half must beat a whole number
BENDS = Op.EXP, Op.TANH, Op.SIN, Op.COS
FACTORS, FEW = np.geomspace(0.05, 12, 32), 200  # tried inside a bend, on so many rows
NEEDS = frozenset({Op.ADD, Op.MUL, Op.DIV, Op.POW})


class Fit(NamedTuple):
    exponents: np.ndarray  # (products, columns)
    coef: np.ndarray
    variance: float  # of the weighted residual
    errors: np.ndarray  # of the exponents


def sums_of_products(warp: Warp, problem: Problem) -> Iterator[tuple[Expr, ...]]:
    """Whole models of the target itself."""
    indices, allowed = positive_columns(problem), problem.space.functions
    if not (warp.power and 0 < len(indices) <= MOST_COLUMNS and allowed >= NEEDS):
        return
    rows = _Rows(warp, problem, indices)
    with np.errstate(all="ignore"):
        fit = rows.fit(rows.start[None], rows.variance)
        for bend, outside, inside, factor, shift in rows.bent(fit, [op for op in BENDS if op in allowed]):
            total = apply(Op.ADD, apply(bend, _product(indices, inside), w0=factor), constant(1.0), w1=shift)
            for each in (total, total.children[0]):
                yield (apply(Op.MUL, _product(indices, outside / warp.power), warp.undo(each, 1.0)),)
        for count in range(2, min(MOST_PRODUCTS, len(rows.target) // (2 + 2 * len(indices))) + 1):
            more = min(
                (rows.fit(each, fit.variance) for each in rows.splittings(fit)), key=lambda f: f.variance
            )
            if not len(rows.target) * np.log(fit.variance / more.variance) > HALF * (1 + len(indices)):
                return
            fit, rounded = more, rows.rounded(more)
            coef = rounded.coef * np.exp(-rounded.exponents @ rows.centres)
            if np.isfinite(coef).all() and coef.all() and len(np.unique(rounded.exponents, axis=0)) == count:
                yield from _written(warp, indices, rounded.exponents, coef)


class _Rows:
    def __init__(self, warp: Warp, problem: Problem, indices: list[int]) -> None:
        """The weights are those under which an error in the warped target stands for one in the target."""
        y, (z, relative) = (
            target_of(problem)[:MOST_ROWS],
            (each[:MOST_ROWS] for each in warped(warp, problem)),
        )
        size = abs(y) / (np.median(abs(y)) or 1) + 1e-300
        weights = problem.sample_weights[:MOST_ROWS] * (
            size ** (2 - 2 * warp.power) * (relative > 0) if warp.power != 1 else 1
        )
        logs = np.log(problem.space.sample[indices, :MOST_ROWS])
        self.centres, self.root = logs.mean(axis=1), np.sqrt(weights / (weights @ z**2))
        self.logs, self.target = logs - self.centres[:, None], z * self.root
        self.variance = float(np.mean(self.target**2))
        trust = np.sqrt(warped(LOGARITHM, problem)[1][:MOST_ROWS])
        terms = np.vstack([np.ones(len(y)), self.logs]) * trust
        self.start = warp.power * np.linalg.lstsq(terms.T, np.log(size) * trust)[0][1:]

    def products(self, exponents: np.ndarray) -> np.ndarray:
        return np.exp(np.clip(exponents @ self.logs, -200, 200)) * self.root

    def fit(self, start: np.ndarray, variance: float, free: np.ndarray | None = None) -> Fit:
        """Variable projection: the coefficients follow from the exponents. `variance` is the noise's."""
        free = np.ones(start.shape, bool) if free is None else free
        exponents, prior, known = (
            start.copy(),
            np.sqrt(variance) / VAGUE,
            dict[bytes, tuple[np.ndarray, ...]](),
        )

        def solved(numbers: np.ndarray) -> tuple[np.ndarray, ...]:
            if numbers.tobytes() not in known:
                exponents[free] = numbers
                values = self.products(exponents)
                values /= (lengths := np.linalg.norm(values, axis=1))[:, None]
                inverse = np.linalg.inv(np.nan_to_num(values @ values.T) + 1e-14 * np.eye(len(values)))
                coef = inverse @ (values @ self.target)
                known.clear()
                known[numbers.tobytes()] = values, inverse, coef, lengths
            return known[numbers.tobytes()]

        def residual(numbers: np.ndarray) -> np.ndarray:
            values, _, coef, _ = solved(numbers)
            return np.nan_to_num(np.r_[coef @ values - self.target, prior * numbers], nan=1.0)

        def slopes(numbers: np.ndarray) -> np.ndarray:
            values, inverse, coef, _ = solved(numbers)
            moved = ((coef[:, None] * values)[:, None] * self.logs)[free]
            return np.nan_to_num(
                np.hstack([moved - moved @ values.T @ inverse @ values, prior * np.eye(len(moved))])
            )

        found, errors = start[free], np.zeros(start.shape)
        if free.any():
            found = leastsq(
                residual, found, Dfun=slopes, col_deriv=True, full_output=True, ftol=1e-4, maxfev=25
            )[0]
        variance = float(np.mean(residual(found)[: len(self.target)] ** 2)) + ROUNDED * self.variance
        if free.any():
            errors[free] = np.sqrt(variance * np.linalg.pinv(slopes(found) @ slopes(found).T).diagonal())
        exponents[free], (_, _, coef, lengths) = found, solved(found)
        return Fit(exponents, coef / lengths, variance, errors)

    def splittings(self, fit: Fit) -> Iterator[np.ndarray]:
        index, direction = self.curving(fit)
        return (np.vstack([fit.exponents, fit.exponents[index] + each * direction]) for each in SPLITTINGS)

    def curving(self, fit: Fit) -> tuple[int, np.ndarray]:
        """A product that stands for two misses them by a parabola along their exponents' difference.
        This gives the product that misses most, and that direction."""
        values, pairs = fit.coef[:, None] * self.products(fit.exponents), np.triu_indices(len(self.logs))
        lines = np.vstack([values, (values[:, None] * self.logs).reshape(-1, len(self.target))])
        options = []
        for index, value in enumerate(values):
            terms = np.nan_to_num(np.vstack([value * self.logs[pairs[0]] * self.logs[pairs[1]], lines]))
            pull = terms @ np.nan_to_num(self.target - values.sum(axis=0))
            coef, curvature = np.linalg.lstsq(terms @ terms.T, pull)[0], np.zeros((len(self.logs),) * 2)
            curvature[pairs] = coef[: len(pairs[0])]
            bends, directions = np.linalg.eigh(curvature + curvature.T)
            options.append((coef @ pull, index, directions[:, abs(bends).argmax()]))
        _, index, direction = max(options, key=lambda option: option[0])
        return index, direction / abs(direction).max()

    def bent(self, fit: Fit, bends: list[Op]) -> Iterator[tuple[Op, np.ndarray, np.ndarray, float, float]]:
        """The best `outside * (bend(factor * inside) + shift)`, if it is far better than one product."""
        inside = np.round(2 * self.curving(fit)[1])
        inside /= 1 + (not (inside % 2).any())
        pivot, options = abs(inside).argmax(), []
        for sign, whole in itertools.product((1, -1), range(-1, 3)):
            along = (np.floor(fit.exponents[0, pivot]) + whole - fit.exponents[0, pivot]) / inside[pivot]
            outside = np.round(2 * (fit.exponents[0] + along * inside)) / 2
            base, operand = self.products(outside), np.exp(sign * inside @ self.logs)
            for bend in bends:
                factors = np.r_[FACTORS, -FACTORS] if bend == Op.EXP else FACTORS
                errors, shifts = _beside(
                    NODES[bend].value(np.outer(factors, operand[:FEW]), 0) * base[:FEW],
                    base[:FEW],
                    self.target[:FEW],
                )
                at = errors.argmin()
                factor = factors[at] * np.exp(-sign * inside @ self.centres)
                options.append((errors[at], (bend, outside, sign * inside, float(factor), float(shifts[at]))))
        options.sort(key=lambda option: option[0])
        yield from (
            form for error, form in options[:2] if error < fit.variance / 2 and np.isfinite(form[3:]).all()
        )

    def rounded(self, fit: Fit) -> Fit:
        """The surest exponents first, and the others make up for them."""
        free = np.ones(fit.exponents.shape, bool)
        while free.any():
            exact, errors = fit.exponents, np.nan_to_num(fit.errors, nan=VAGUE)
            whole, half = np.round(exact), np.floor(exact) + 0.5
            is_half = (exact - whole) ** 2 - (exact - half) ** 2 > HALF * errors**2
            nearest = np.where(is_half, half, whole)
            doubt = errors + abs(exact - nearest)
            now = free & (doubt <= max(SURE, doubt[free].min()))
            free &= ~now
            fit = self.fit(np.where(now, nearest, exact), fit.variance, free)
        return fit


def _beside(values: np.ndarray, base: np.ndarray, target: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each row of `values`, fitted with `base`: the mean squared error, and base's relative weight."""
    unit = base / (base @ base)
    shared, alone = values @ unit, target - base * (target @ unit)
    left = values - np.outer(shared, base)
    coef = left @ alone / np.square(left).sum(axis=1)
    errors = np.square(alone - coef[:, None] * left).mean(axis=1)
    return np.nan_to_num(errors, nan=np.inf), target @ unit / coef - shared


def _written(
    warp: Warp, indices: list[int], exponents: np.ndarray, coef: np.ndarray
) -> Iterator[tuple[Expr, ...]]:
    """With each product in turn taken out of the sum, and with what they all share."""

    product = partial(_product, indices)
    if warp.power == 1:
        yield tuple(product(each) for each in exponents if each.any())
    order = np.argsort(-np.sign(coef), kind="stable")
    for outside in np.unique([*exponents, np.clip(0, exponents.min(axis=0), exponents.max(axis=0))], axis=0):
        first, *rest = sorted(order, key=lambda at: (exponents[at] != outside).any())
        total = product(exponents[first] - outside)
        for at in rest:
            total = apply(Op.ADD, total, product(exponents[at] - outside), w1=float(coef[at] / coef[first]))
        yield (apply(Op.MUL, product(outside / warp.power), warp.undo(total, 1.0)),)


def _product(indices: list[int], powers: np.ndarray) -> Expr:
    def above(powers: np.ndarray) -> Expr:
        factors = [
            apply(Op.POW, column(i), constant(float(k)))
            for i, k in zip(indices, powers, strict=True)
            if k > 0
        ]
        return reduce(lambda a, b: apply(Op.MUL, a, b), factors) if factors else constant(1.0)

    return apply(Op.DIV, above(powers), above(-powers))
