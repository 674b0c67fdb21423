"""The least squares from a poor start or from none.

Each round draws a population of starts: for all the constants, or for those of one part of the best fit so
far. The few that fit best go down to their optima.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from feat.forms.equation import constants_in
from feat.forms.labels import relabelled
from feat.forms.least_squares import FULL, ROUNDING, LeastSquares, is_better
from feat.program.evaluate import evaluate
from feat.program.expression import Expr
from feat.program.nodes import Op
from feat.program.text import weighted_children

RANKING_ROWS, DESCENT_ROWS, ROWS_A_NUMBER = 256, 2000, 8
MOST_STARTS, FEWEST_STARTS, CELLS = 512, 16, 600_000  # cells are starts times rows times linear numbers
DESCENTS = 3  # in each round
PATIENCE = 4  # rounds without a gain, for each non-linear constant and one more
MOST_ROUNDS, MOST_LEVELS = 200, 40
PROBES = 16  # rows on which each start sees what a part of the formula comes to

InTime = Callable[[], bool]


def optimum(
    problem: LeastSquares,
    start: np.ndarray,
    random: np.random.Generator,
    in_time: InTime = lambda: True,
    patience: float = PATIENCE,
) -> np.ndarray:
    """`start` has NaN where there is none. The result has too, if the equation was undefined wherever it was
    tried. Of fits that are equally good, it is the one that is labelled like the start."""
    found = np.where(problem.linear & np.isnan(start), 0.0, start).clip(problem.low, problem.high)
    if not np.isnan(found).any():
        found = problem.descend(found, FULL)
    sample = problem.first(max(DESCENT_ROWS, ROWS_A_NUMBER * len(start)))
    rival = problem.descend(_hopped(sample, found, random, in_time, patience), FULL)
    if is_better(problem.loss(rival), problem.loss(found)):
        found = rival
    if np.isnan(found).any():
        return found
    if sample is not problem and not problem.linearised(found, problem.free)[1].any(axis=1).all():
        found = _hopped(problem, found, random, in_time, patience)  # a threshold moves only by trial
    return relabelled(problem, _level_by_level(problem, found, start, random, in_time), start)


def _level_by_level(
    problem: LeastSquares, found: np.ndarray, start: np.ndarray, random: np.random.Generator, in_time: InTime
) -> np.ndarray:
    """Given the other constants, each level's rows are a small problem of their own. The worst come first."""
    constants = problem.equation.constants
    for by in dict.fromkeys(each.by for each in constants if each.by is not None):
        codes = problem.rows.columns[by].astype(np.intp)
        is_own = np.array([each.by == by for each in constants])[problem.owners] & problem.free
        level_of = np.concatenate([np.arange(each.levels) for each in constants])
        errors = np.bincount(codes, np.square(problem.values(found) * problem.roots - problem.target))
        ranked = np.argsort(-errors / np.bincount(codes))
        for rank, level in enumerate(ranked if (is_own & ~problem.linear).any() else ()):
            own = problem.on(np.flatnonzero(codes == level), is_own & (level_of == level))
            if rank < MOST_LEVELS:
                found = _hopped(own, found, random, in_time, PATIENCE / 2)
            found = relabelled(own, found, start)
        found = problem.descend(found, FULL)
    return found


def _hopped(
    problem: LeastSquares, best: np.ndarray, random: np.random.Generator, in_time: InTime, patience: float
) -> np.ndarray:
    moving = frozenset(problem.owners[problem.free & ~problem.linear].tolist())
    parts = [constants_in(node) & moving for node in problem.equation.expression.walk()]
    choices = list(dict.fromkeys(filter(None, parts)))
    is_smooth = np.isnan(best).any() or problem.linearised(best, problem.free)[1].any(axis=1).all()
    ranking = problem.first(max(RANKING_ROWS, ROWS_A_NUMBER * len(best))) if is_smooth else problem
    count = CELLS // (ranking.length * (1 + int(problem.linear.sum())))
    count = min(max(count, FEWEST_STARTS), MOST_STARTS)
    least = problem.loss(best)
    idle = 0
    for number in range(MOST_ROUNDS if moving else 0):
        is_done = least < (10 * ROUNDING) ** 2 or idle >= patience * (len(moving) + 1) or not in_time()
        if is_done and least < np.inf:
            break
        if least == np.inf:  # at first, whatever starts were given stay
            lacking = frozenset(problem.owners[np.isnan(best)].tolist())
            drawn = lacking if number == 0 else moving | lacking
        else:
            drawn = moving if number % 3 == 0 else choices[random.integers(len(choices))]
        population = ranking.projected(_Draws(ranking, best, drawn, count, random).population)
        losses = ranking.loss(population)
        ranked = np.argsort(losses)
        idle += 1
        # The leaders are often of one basin, so the last descent is from further down.
        for each in (*ranked[: DESCENTS - 1], ranked[random.integers(count // 4)]):
            if (
                losses[each] < np.inf
                and (loss := problem.loss(trial := problem.descend(population[each]))) < least
            ):
                if is_better(loss, least, 1e-4):
                    idle = 0
                if is_better(loss, least):
                    best, least = trial, loss
    return best


class _Draws:
    """Starts in the right units, whatever those are. Each constant is drawn so that its part of the formula
    matters: a term is of the size of the one beside it, or cancels it on some row, and the operand of a
    function is neither tiny nor huge."""

    def __init__(
        self,
        problem: LeastSquares,
        numbers: np.ndarray,
        drawn: frozenset[int],
        count: int,
        random: np.random.Generator,
    ) -> None:
        self._problem = problem
        self._random = random
        self._shape = (count, 1)
        self.population = np.tile(numbers, (count, 1))
        self._left = set(drawn)
        self._rows = random.integers(problem.length, size=(count, PROBES))
        misfit = np.square(problem.values(numbers) * problem.roots - problem.target)
        if 0 < misfit.sum() < np.inf:  # a peak belongs where the fit is worst
            self._rows[::2, 0] = random.choice(problem.length, len(self._rows[::2]), p=misfit / misfit.sum())
        self._aim(problem.equation.expression, problem.rows.y[self._rows[:, :1]])
        near = numbers * (1 + self._size(1.0, -3.0)[: count // 8])
        self.population[: len(near)] = np.where(
            np.isin(problem.owners, list(drawn)) & problem.free & np.isfinite(near),
            near.clip(problem.low, problem.high),
            self.population[: len(near)],
        )

    def _size(self, decades: float, centre: float = 0.0) -> np.ndarray:
        """Of either sign."""
        return self._either(1.0, -1.0) * 10 ** self._random.normal(centre, decades, self._shape)

    def _either(self, first: Any, second: Any) -> np.ndarray:
        return np.where(self._random.random(self._shape) < 0.5, first, second)

    def _values(self, node: Expr) -> np.ndarray:
        """(starts, PROBES)."""
        problem = self._problem
        rows = self._rows
        columns = {}
        for number in node.columns:
            if number >= 0:
                columns[number] = problem.rows.columns[number][rows]
            else:
                places = np.broadcast_to(problem.places[~number], problem.length)[rows]
                columns[number] = np.take_along_axis(self.population, places, axis=1)
        return np.broadcast_to(evaluate(node, columns, PROBES), rows.shape)

    def _aim(self, node: Expr, wanted: np.ndarray, is_angle: bool = False) -> None:
        """Draws the node's constants to make it `wanted`: on the first probe, or as an angle's range."""
        if self._left.isdisjoint(constants_in(node)):
            return
        if not node.children:
            return self._set(~node.column, wanted)
        operands = weighted_children(node)
        if node.op == Op.ITE:
            self._aim(operands.pop(0)[1], wanted)
        first, second = operands if len(operands) == 2 else (operands[0], (node.w1, Expr(Op.CONSTANT)))
        if len(node.children) == 1 and node.op != Op.SPLIT:
            inner = self._operand(node, wanted)
            return self._aim(first[1], inner / first[0], node.op in (Op.SIN, Op.COS))
        if node.op == Op.POW:
            self._aim(second[1], self._random.normal(0, 2, self._shape))
            base = abs(wanted) ** (1 / (second[0] * self._values(second[1])[:, :1]))
            return self._aim(first[1], self._either(base, abs(self._size(0.5))) / first[0])
        is_turned = self._rank(second[1]) < self._rank(first[1])
        (weight, lead), (other_weight, other) = (second, first) if is_turned else (first, second)
        is_below = is_turned and node.op == Op.DIV
        self._aim(lead, (1 / wanted if is_below else wanted) / weight, is_angle)
        known = weight * self._values(lead)
        self._aim(other, self._beside(node.op, known, wanted, is_turned, is_angle) / other_weight, is_angle)

    def _rank(self, node: Expr) -> tuple[bool, bool]:
        """An operand with nothing left to draw goes first, and then one that reads a column."""
        return not self._left.isdisjoint(constants_in(node)), max(node.columns, default=-1) < 0

    def _operand(self, node: Expr, wanted: np.ndarray) -> np.ndarray:
        match node.op:
            case Op.SQUARE | Op.CUBE | Op.SQRT:
                return abs(wanted) ** {Op.SQUARE: 1 / 2, Op.CUBE: 1 / 3, Op.SQRT: 2}[node.op]
            case Op.SIN | Op.COS:  # up to half a turn from one value to the next
                read = [self._problem.rows.columns[number] for number in node.columns if number >= 0]
                most = 2.5 * max((len(np.unique(each)) for each in read), default=1)
                share = self._random.random(self._shape)
                return self._either(most**share, most * share**2)
            case Op.ARCSIN:
                return self._random.uniform(-1, 1, self._shape)
            case Op.EXP:
                return self._either(self._size(1.2, 0.3), np.log(abs(wanted)) + self._size(0.7))
        return self._size(1.0)

    def _beside(
        self, op: Op, known: np.ndarray, wanted: np.ndarray, is_first: bool, is_angle: bool
    ) -> np.ndarray:
        """What the other operand should come to."""
        here = known[:, :1]
        gap = known[:, 1:2] - known[:, :1]
        if op in (Op.MUL, Op.DIV):
            spread = np.ptp(known, axis=1, keepdims=True)
            size = spread if is_angle else self._either(here, gap)
            size = np.where(size == 0, np.where(here == 0, spread, here), size)
            return wanted / size if op == Op.MUL else wanted * size if is_first else size / wanted
        if op in (Op.IF, Op.ITE):
            return wanted
        tie = here + gap * self._size(1.0, -1.0)
        other = self._either(self._either(here * self._size(1.0), here + wanted * self._size(0.3)), tie)
        if op == Op.ADD:
            return -other
        return other

    def _set(self, place: int, wanted: np.ndarray) -> None:
        self._left.remove(place)
        _, _, low, high, *_ = self._problem.equation.constants[place]
        wanted = np.where(np.isfinite(wanted), wanted, self._size(2.0))
        wanted = np.where(wanted < low, 2 * low - wanted, np.where(wanted > high, 2 * high - wanted, wanted))
        if np.isfinite(high - low):
            anywhere = self._random.uniform(low, high, self._shape)
            wanted = np.where((low <= wanted) & (wanted <= high), self._either(wanted, anywhere), anywhere)
        self.population[:, (self._problem.owners == place) & self._problem.free] = wanted
