"""Judges the formulas that were found for a form's unknown parts, and makes their numbers plain."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from feat.finish.rounding import COARSEST, TOLERANCE
from feat.forms.equation import constants_in
from feat.forms.estimates import doubt_of
from feat.forms.least_squares import FULL, LeastSquares, Rows
from feat.forms.noise import Solution
from feat.forms.parts import Guess
from feat.program.cost import cost_of
from feat.program.derive import free_weights
from feat.program.nodes import Op
from feat.program.numbers import SIMPLE, nearest_simple, shortest_between
from feat.program.ranges import Span
from feat.scoring.problem import FEW_ROWS, PRECISE, ROUNDED
from feat.scoring.robust import CHANCE
from feat.scoring.terms import ANY_NUMBER


class Judge(NamedTuple):
    """The score of whole models, for a form: the deviance, and the price of its parts."""

    rows: Rows
    spans: Sequence[Span]
    parsimony: float
    alone: np.ndarray  # the named constants' numbers, where the parts are flat

    @property
    def spread(self) -> float:
        """The loss of a constant."""
        y = self.rows.y / (abs(self.rows.y).max() or 1)
        weights = self.rows.weights
        errors = y - np.average(y, weights=weights)
        return max(float(np.square(errors) @ weights / (np.square(y) @ weights + 1e-300)), ROUNDED)

    def score(self, guess: Guess) -> float:
        equation, numbers = guess.assembled()
        problem = LeastSquares(equation, self.rows)
        rows = len(self.rows.y)
        spread = self.spread
        share = problem.loss(numbers) / spread + ROUNDED
        is_named = np.arange(len(numbers)) < len(guess.named)
        nats = np.array([SIMPLE[each].nats if each in SIMPLE else np.inf for each in abs(numbers).tolist()])
        nats[np.isin(abs(numbers), (0, 1))], nats[is_named] = 0, np.inf
        if share == math.inf or (free := rows - int(np.isinf(nats[problem.free]).sum())) < 1:
            return math.inf
        deviance = rows * math.log((share + PRECISE) / free)
        deviance += min(FEW_ROWS, free) * math.log(share / (share + PRECISE))
        # A number pays for the digits that it must be set to, so two that nearly cancel are dear.
        strengths = np.square(problem.linearised(numbers, problem.free)[1] * numbers[problem.free, None])
        digits = np.log(ANY_NUMBER + rows * strengths.sum(axis=1) / spread / (share + PRECISE)) + CHANCE
        price = float(np.minimum(digits, 2 * nats[problem.free]).sum())
        counted = max(rows * share / (share + PRECISE), min(rows, FEW_ROWS))
        for cost in (cost_of(each, self.spans) for part in guess.parts for each in part.features):
            price += 2 * (cost.nats + len(cost.leaves)) + counted * cost.effort
        return deviance + self.parsimony * price

    def plainest(self, guess: Guess) -> Guess:
        """With all its numbers tuned together. Those of the parts then go, or become simple, one at a time,
        wherever the score gains. So what a named constant can stand for is left to it."""
        equation, numbers = guess.assembled()
        problem = LeastSquares(equation, self.rows)
        numbers = problem.descend(numbers)
        if (least := self.score(guess.at(numbers))) == math.inf:
            return guess
        refused = set[tuple[int, float]]()
        while edit := next((each for each in _edits(guess, problem, numbers) if each not in refused), None):
            refused.add(edit)
            held = problem.on(slice(None), problem.free & (np.arange(len(numbers)) != edit[0]))
            trial = held.descend(
                min(held.projected(_starts(guess, numbers, self.alone, *edit)), key=held.loss)
            )
            if (score := self.score(guess.at(trial))) <= least + 1e-6:
                problem, numbers, least = held, trial, score
        return guess.at(problem.descend(numbers, FULL))


def _coefficients(guess: Guess) -> Iterator[range]:
    """The places of each part's coefficients among the numbers."""
    first = len(guess.named)
    for part in guess.parts:
        yield range(first, first + len(part.coef))
        first += len(part.coef) + sum(len(free_weights(each)) for each in part.features)


def _edits(guess: Guess, problem: LeastSquares, numbers: np.ndarray) -> list[tuple[int, float]]:
    """Numbers with the values that they might take, the likeliest first; but terms go before all else."""
    errors = np.nan_to_num(doubt_of(Solution(problem, numbers), ROUNDED).errors, nan=np.inf) + 1e-7 * abs(
        numbers
    )
    powers = (node.children[1] for node in problem.equation.expression.walk() if node.op == Op.POW)
    is_exponent = np.isin(problem.owners, [each for power in powers for each in constants_in(power)])
    options = []
    for place in range(len(guess.named), len(numbers)):
        value = float(numbers[place])
        error = float(errors[place])
        targets = [0.0, 1.0, -1.0]
        if error < COARSEST * abs(value):
            simple = nearest_simple(value, error * error)[0]
            if not (is_exponent[place] and "pi" in SIMPLE[abs(simple)].text):
                targets.append(simple)
        for rank, target in enumerate(targets if problem.free[place] else ()):
            misfit = abs(value - target) / (error + 1e-300)
            # Without a term the named constants may find another optimum, which no error foretells.
            drops_term = target == 0 and any(place in each for each in _coefficients(guess))
            if drops_term or misfit < CHANCE:
                options.append((not drops_term, misfit, -place if drops_term else rank, place, target))
    return [(place, target) for *_, place, target in sorted(options)]


def _starts(guess: Guess, numbers: np.ndarray, alone: np.ndarray, place: int, target: float) -> np.ndarray:
    """With one number at its target; and with each named constant in turn making up for that."""
    named = np.eye(len(numbers))[: len(guess.named)]
    plain = numbers.copy()
    plain[place] = target
    starts = [
        plain,
        np.r_[alone, plain[len(alone) :]],
        *(plain + sign * named * (numbers[place] - target) for sign in (1, -1)),
    ]
    if (
        target
        and numbers[place]
        and (own := next((each for each in _coefficients(guess) if place in each), None))
    ):
        scaled = numbers.copy()
        factor = numbers[place] / target
        scaled[own] /= factor
        starts += [scaled, *(scaled * (1 + named * (each - 1)) for each in (factor, 1 / factor))]
    return np.vstack(starts)


def without_simple(guess: Guess, rows: Rows) -> Solution:
    """The guess as a solution in which the parts' simple numbers are exact, and not fitted."""
    equation, numbers = guess.assembled()
    free = [place < len(guess.named) or abs(each) not in (0, *SIMPLE) for place, each in enumerate(numbers)]
    return Solution(LeastSquares(equation, rows, np.array(free, bool)), numbers)


def rounded(solution: Solution, first: int) -> np.ndarray:
    """The numbers from `first` on get the digits that the data supports, and the others make up for each."""
    problem, numbers, _ = solution
    for place in first + np.flatnonzero(problem.free[first:]):
        value = numbers[place]
        error = np.nan_to_num(doubt_of(Solution(problem, numbers)).errors[place])
        slack = min(max(TOLERANCE * error, 1e-12 * abs(value)), COARSEST * abs(value))
        problem = problem.on(slice(None), problem.free & (np.arange(len(numbers)) != place))
        trial = numbers.copy()
        trial[place] = shortest_between(value - slack, value + slack)
        if problem.loss(trial) < np.inf:
            numbers = problem.descend(trial, FULL)
    return numbers
