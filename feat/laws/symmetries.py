"""Makes a law's problem smaller, after AI Feynman (Udrescu and Tegmark 2020).

Where columns act only through a product, a sum or a difference, or where a factor separates, the surface's
gradient obeys a linear equation on every row. The equation that holds best takes one variable away, and it
stands if a surface over what is left fits as well.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import combinations, permutations, product
from operator import itemgetter
from typing import NamedTuple

import numpy as np
from scipy.stats import kurtosis

from feat.forms.least_squares import Rows
from feat.laws.products import Product, as_formula, times
from feat.laws.surface import Surface
from feat.program import terms
from feat.program.evaluate import evaluate
from feat.program.expression import apply
from feat.program.nodes import NODES, Op
from feat.program.numbers import SIMPLE
from feat.program.ranges import STRAIGHT
from feat.program.terms import Term

STEPS, TRIES = 8, 3
MOST_MOVED = 4  # variables in one scaling
WIDER = np.array([0, 1, 10, 20, 40])  # how much better an equation must hold, by the variables that it moves
CHANCE, NEAR = 12.0, 1.5  # deviance: in all, and for each row of a surface that more steps may yet save
SKEWED = 1e4  # a term that is so many times smaller than another is no part of their sum
ODD = 10.0  # how much better an equation must hold with a fitted number than with a simple one
TEST_ROWS = 500
FACTORS = Op.SIN, Op.COS, Op.LOG
RATIOS = np.array([each for each, own in SIMPLE.items() if "pi" not in own.text and own.nats < 3])


class Reduction(NamedTuple):
    """The target is `factor` times a function of the `variables`."""

    variables: tuple[Product, ...]
    factor: Product

    @property
    def has_fitted_power(self) -> bool:
        return any(power % 0.5 for each in (self.factor, *self.variables) for power in each.values())

    def without(self, *places: int) -> tuple[Product, ...]:
        return tuple(each for place, each in enumerate(self.variables) if place not in places)

    def surface(self, rows: Rows, earlier: Surface | None = None) -> Surface | None:
        """None where a variable is not finite, or the factor is 0."""
        factor, *variables = (
            evaluate(as_formula(each), rows.columns, len(rows.y)) for each in (self.factor, *self.variables)
        )
        if not (np.isfinite([rows.y / factor, factor, *variables]).all() and all(map(np.ptp, variables))):
            return None
        return Surface(
            np.reshape(variables, (-1, len(factor))), rows.y, factor, np.sqrt(rows.weights), earlier
        )


def reductions(
    whole: Reduction, surface: Surface, rows: Rows, functions: frozenset[Op], in_time: Callable[[], bool]
) -> Iterator[tuple[Reduction, Surface]]:
    """Ever smaller problems."""
    while whole.variables and in_time():
        tests = _Tests(whole, surface, functions)
        ranked = sorted([*tests.scalings(), *tests.sums(), *tests.factors()], key=itemgetter(0))
        for smaller in _first_of_each_kind([each for misfit, each in ranked if misfit < np.inf], whole):
            if in_time() and (found := _as_good(smaller := _plainest(smaller), surface, rows)):
                whole, surface = smaller, found
                yield whole, surface
                break
        else:
            return


def _first_of_each_kind(ranked: Sequence[Reduction], whole: Reduction) -> Iterator[Reduction]:
    """Those that take a variable out, and those that join some. Either kind could crowd out the other."""
    tried = Counter[bool]()
    for each in ranked:
        tried[joins := any(own not in whole.variables for own in each.variables)] += 1
        if tried[joins] <= TRIES:
            yield each


def _as_good(smaller: Reduction, surface: Surface, rows: Rows) -> Surface | None:
    if (found := smaller.surface(rows, surface)) is None:
        return None
    behind = np.inf
    for _ in range(4):
        before = behind
        behind = found.train(STEPS).score - surface.score
        if behind < CHANCE + min(2 * surface.progress, 0.5 * len(rows.y)):
            return found
        if behind > NEAR * len(rows.y) * 3 or behind > 0.8 * before:
            break
    return None


def _plainest(reduction: Reduction) -> Reduction:
    """The same problem with the lowest powers: any product of the variables is as good a variable."""
    products = [*reduction.variables, reduction.factor]

    def length(own: Product) -> float:
        return sum(abs(each) + 0.5 for each in own.values())

    for _ in products:
        for a, b in permutations(range(len(products)), 2):
            if b < len(reduction.variables):
                products[a] = min((times(products[a], products[b], k) for k in (0, 1, -1)), key=length)
    return Reduction(tuple(products[:-1]), products[-1])


@cache
def _directions(count: int) -> np.ndarray:
    """Short vectors of whole numbers, of which one is 1."""
    found = []
    for moved in (some for size in range(1, MOST_MOVED + 1) for some in combinations(range(count), size)):
        steps = np.array(
            list(product((1, -1, 2, -2, 3, -3)[: 6 if len(moved) < 4 else 4], repeat=len(moved)))
        )
        found.append(steps[(steps[:, 0] > 0) & (abs(steps) == 1).any(axis=1)] @ np.eye(count)[list(moved)])
    return np.vstack(found)


Proposal = tuple[float, Reduction]  # with how badly its equation holds


class _Tests:
    """A symmetry moves each variable at some rate, and the target in proportion to itself. Its misfit is the
    typical row's, in units of the gradient's error there."""

    def __init__(self, whole: Reduction, surface: Surface, functions: frozenset[Op]) -> None:
        self._whole = whole
        self._functions = functions
        at = surface.variables
        # A variable moves across its range evenly, or else in proportion to itself.
        logs = np.log(abs(at) + 1e-300)
        is_even = (kurtosis(at, axis=1) < kurtosis(logs, axis=1))[:, None]
        speeds = np.where(
            is_even, 1 / at.std(axis=1, keepdims=True), 1 / (abs(at) * logs.std(axis=1, keepdims=True))
        )
        gradient = surface.gradient() / surface.errors
        values = surface.values / surface.errors
        doubts = [abs(surface.y - surface.values) / surface.errors, *abs(gradient / speeds)]
        sure = np.flatnonzero(np.all([each <= np.quantile(each, 0.97) for each in doubts], axis=0))[
            :TEST_ROWS
        ]
        self._at = at[:, sure]
        self._gradient = gradient[:, sure]
        self._speeds = speeds[:, sure]
        self._values = values[sure]

    def _misfit(self, rates: dict[int, np.ndarray], growth: np.ndarray | float = 0.0) -> float:
        left = sum(rate * self._gradient[i] for i, rate in rates.items()) - growth * self._values
        scale = sum(np.square(rate * self._speeds[i]) for i, rate in rates.items())
        sizes = np.nan_to_num(abs(left) / np.sqrt(scale))
        return float(np.sqrt(sizes).mean() ** 4 * WIDER[len(rates)])

    def scalings(self) -> Iterator[Proposal]:
        """Some variables grow by whole powers of one factor, and the target by a whole or a half power."""
        lines = self._at * self._gradient
        directions = _directions(len(self._at))
        along = lines @ self._values / (self._values @ self._values)
        across = lines - np.outer(along, self._values)
        powers = directions @ along
        moved = np.count_nonzero(directions, axis=1)
        left = (directions @ (across @ across.T) * directions).sum(axis=1)
        left += np.square(powers - np.round(2 * powers) / 2) * (self._values @ self._values)
        left *= WIDER[moved] / (np.square(directions) @ np.square(self._at * self._speeds).sum(axis=1))
        for at in np.union1d(np.argsort(left)[: 4 * TRIES], np.flatnonzero(moved == 1)):
            rates = {int(i): directions[at, i] * self._at[i] for i in np.flatnonzero(directions[at])}
            power = float(np.nanmedian(directions[at] @ lines / self._values))
            options = {round(2 * each) / 2: 1.0 for each in (power, powers[at]) if np.isfinite(each)}
            for each, handicap in (({power: ODD} if moved[at] == 1 and options else {}) | options).items():
                misfit = handicap * self._misfit(rates, each)
                yield from ((misfit, smaller) for smaller in self._scaled(directions[at], each))

    def _scaled(self, direction: np.ndarray, power: float) -> Iterator[Reduction]:
        variables = self._whole.variables
        is_signed = self._at.min(axis=1) < 0
        pivot = int(min(np.flatnonzero(abs(direction) == 1), key=lambda each: is_signed[each]))
        own = variables[pivot]
        sign = float(direction[pivot])
        rest = tuple(
            times(each, own, -sign * float(direction[i])) for i, each in enumerate(variables) if i != pivot
        )
        size = {terms.absolute(Term(as_formula(own))).expression: 1.0}
        if power % 1 and len(own) > 1 and is_signed[pivot]:
            own = size
        yield Reduction(rest, times(self._whole.factor, own, sign * power))
        if is_signed[pivot] and power % 2 == 1:
            yield Reduction(rest, times(self._whole.factor, size, sign * power))

    def sums(self) -> Iterator[Proposal]:
        """Two variables, their squares or their reciprocals act through a weighted sum."""
        pairs = combinations(range(len(self._at)), 2) if Op.ADD in self._functions else ()
        for (i, j), power in product(pairs, (1, 2, -1)):
            first, second = (self._at[each] ** (1 - power) for each in (i, j))
            a = first * self._gradient[i]
            b = second * self._gradient[j]
            ratio = float(np.nanmedian(b / a))
            sizes = [np.median(abs(self._at[each])) ** power for each in (i, j)]
            if not 1 / SKEWED < abs(ratio) * sizes[1] / sizes[0] < SKEWED:
                continue
            simple = float(np.sign(ratio) * RATIOS[abs(np.log(RATIOS / abs(ratio))).argmin()])
            for weight, handicap in {ratio: ODD, simple: ODD / 4, float(np.sign(ratio)): 1.0}.items():
                if not 1 / 2 < weight / ratio < 2:
                    continue
                parts = (as_formula(times({}, self._whole.variables[each], power)) for each in (i, j))
                merged = (*self._whole.without(i, j), {apply(Op.ADD, *parts, w1=weight): 1.0})
                misfit = self._misfit({i: weight * first, j: -second})
                yield handicap * misfit, self._whole._replace(variables=merged)

    def factors(self) -> Iterator[Proposal]:
        """A function of one variable is a factor of the target, or of another variable."""
        whole = self._whole
        for i, op in product(range(len(self._at)), (each for each in FACTORS if each in self._functions)):
            node = NODES[op]
            at = self._at[i]
            own = {apply(op, as_formula(whole.variables[i])): 1.0}
            if node.slopes is None or (op != Op.LOG and not STRAIGHT < np.ptp(at) < len(at)):
                continue
            slope = node.slopes(at, 1.0, value := node.value(at, 1.0))[0]
            for power in (1, 2, -1):
                yield (
                    2 * self._misfit({i: value}, power * slope),
                    Reduction(whole.without(i), times(whole.factor, own, power)),
                )
            for j, power in product(range(len(self._at)), (1, -1)):
                if j != i:
                    merged = (*whole.without(i, j), times(own, whole.variables[j], power))
                    misfit = self._misfit({i: value, j: -power * slope * self._at[j]})
                    yield 2 * misfit, whole._replace(variables=merged)
