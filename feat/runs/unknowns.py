"""The search for a form's unknown parts.

A polynomial first stands in for each part, which brings the named constants near their values. The form is
then linearised in one part, as a loss is in IRLS, and an ordinary search fits that working response. Each
formula that it finds is tuned together with the named constants, on the form itself.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from operator import itemgetter
from typing import Any

import numpy as np

from feat.data.inputs import Input, Kind, View
from feat.data.prepare import Prepared
from feat.data.schema import Schema
from feat.data.training import Training
from feat.finish.parts import Judge
from feat.forms.equation import Equation, substituted
from feat.forms.least_squares import LeastSquares, Rows
from feat.forms.noise import Solution, under_noise
from feat.forms.parts import FLAT, ONE, Guess, expression_of, operands, powers, series
from feat.forms.starts import optimum
from feat.model.fitted import Model, Result
from feat.model.form import Part
from feat.program import terms
from feat.program.evaluate import evaluate
from feat.program.expression import Expr
from feat.program.ranges import Span
from feat.runs.clock import Clock
from feat.runs.loop import EXACT_FIT
from feat.runs.stages import fit_front
from feat.search.growth import NOTICEABLE
from feat.settings import Resume, Settings

DEGREES = 1, 2, 3, 5, 8, 12
MOST_TERMS, ROWS_A_TERM, SERIES_ROWS = 60, 4, 1000
SHARES = 0.6, 0.4, 0.0  # of the generations and the time, for each pass over the parts. The last only tidies
FINISH_SHARE = 0.15  # of `max_time`
LARGEST_PART = 80  # nodes
STOPS = ("interrupted", "callback")

Scored = tuple[float, Guess]


class PartSearch:
    def __init__(self, rows: Rows, inputs: tuple[Input, ...], settings: Settings, clock: Clock) -> None:
        self._rows, self._inputs, self._settings, self._clock = rows, inputs, settings, clock
        self._random = np.random.default_rng(settings.seed)
        self.history: list[dict[str, Any]] = []
        self.reason = "gens"
        self.device = "cpu"
        self._is_first = True

    def run(self, flat: Guess) -> tuple[list[Scored], float | None]:
        """From a guess with constant parts: all that were found, and the floor of relative noise."""
        guesses: dict[Expr, Guess] = {}

        def smooth(rows: Rows) -> tuple[Equation, np.ndarray]:
            equation, numbers = (guess := self._smooth(flat, rows)).assembled()
            guesses[equation.expression] = guess
            return equation, numbers

        solution = under_noise(self._rows, self._settings.noise, smooth)
        best = guesses[solution.problem.equation.expression].at(solution.numbers)
        judge = Judge(
            solution.problem.rows,
            list(map(Span.of, self._rows.columns)),
            self._settings.parsimony,
            flat.named,
        )
        # A polynomial in the known part's own columns can stand for that too, and so hide its constants.
        known = flat.form.equation.expression.columns
        is_shared = any(each.columns & known for own in flat.form.unknowns for each in own.arguments)
        bases = [flat, best] if is_shared and len(flat.named) else [best]
        scores: list[Scored] = []
        for base in bases:
            if not scores or self._goes_on(judge, scores):
                scores += self._pass(base, judge, SHARES[0] / len(bases), [])
        for share in SHARES[1:]:
            least, leader = min(scores, key=itemgetter(0))
            scores += self._pass(leader, judge, share, scores)
            if not min(scores, key=itemgetter(0))[0] < least - NOTICEABLE:
                break
        if not self._goes_on(judge, scores) and self.reason not in STOPS:
            self.reason = "exact" if self._clock.in_time() else "max_time"
        return scores, solution.floor

    def _goes_on(self, judge: Judge, scores: Sequence[Scored]) -> bool:
        equation, numbers = min(scores, key=itemgetter(0))[1].assembled()
        is_exact = LeastSquares(equation, judge.rows).loss(numbers) < EXACT_FIT * judge.spread
        return self.reason not in STOPS and self._clock.in_time() and not is_exact

    def _pass(self, best: Guess, judge: Judge, share: float, earlier: Sequence[Scored]) -> list[Scored]:
        """Searches for each part in turn. Until a pass has found them all, a guess is not whole."""
        count = len(best.parts)
        whole = list[Scored]()
        for place in range(count):
            if earlier and not self._goes_on(judge, [*earlier, *whole]):
                break
            is_whole = bool(earlier) or place == count - 1
            found = list[Scored]()
            for part in self._search(best, place, judge.rows, share / count):
                if self._clock.in_time() or not any(score < math.inf for score, _ in found):
                    guess = best.with_part(place, part)
                    guess = judge.plainest(guess) if is_whole else _tuned(guess, judge.rows)[0]
                    found.append((judge.score(guess), guess))
            whole += found if is_whole else []
            best = min([*earlier, *whole] or found, key=itemgetter(0))[1]
        return whole

    def _smooth(self, flat: Guess, rows: Rows) -> Guess:
        """With polynomials as its parts, or their exponentials, of the degree that BIC picks."""
        rows = rows.take(slice(SERIES_ROWS))
        count = len(flat.parts)
        most = min(MOST_TERMS, (len(rows.y) - len(flat.named)) // ROWS_A_TERM) // count
        found = [self._searched_again(flat, rows)]
        for in_logs in (False, True):
            guess = found[0][0]
            size = 0
            for degree in DEGREES:
                lists = [
                    list(
                        islice(
                            powers(operands(each, self._inputs), rows.columns, degree, in_logs), max(most, 1)
                        )
                    )
                    for each in flat.form.unknowns
                ]
                if (
                    sum(map(len, lists)) == size
                    or not all(lists)
                    or self._clock.left < self._clock.limit * 0.7
                ):
                    break
                size = sum(map(len, lists))
                for place, features in enumerate(lists):
                    values = evaluate(expression_of(guess.parts[place]), rows.columns, len(rows.y))
                    guess = guess.with_part(place, series(features, rows._replace(y=values), in_logs))
                guess, loss = _tuned(guess, rows)
                if loss == math.inf:
                    break
                found.append(self._searched_again(guess, rows) if degree == 2 else (guess, loss))
                guess = found[-1][0]

        def criterion(pair: tuple[Guess, float]) -> float:
            return len(rows.y) * np.log(pair[1] + 1e-28) + np.log(len(rows.y)) * len(pair[0].assembled()[1])

        return min(found, key=criterion)[0]

    def _searched_again(self, guess: Guess, rows: Rows) -> tuple[Guess, float]:
        """The named constants' optimum may have moved far with the parts."""
        equation, numbers = guess.assembled()
        problem = LeastSquares(equation, rows)
        free = (np.arange(len(numbers)) < len(guess.named)) | problem.linear
        numbers = optimum(
            problem.on(slice(None), free), numbers, self._random, self._clock.in_time, patience=1
        )
        return _tuned(guess.at(numbers), rows)

    def _search(self, guess: Guess, place: int, rows: Rows, share: float) -> list[Part]:
        """The front of an ordinary search for one part, the chosen formula first."""
        given = operands(guess.form.unknowns[place], self._inputs)
        working = _telling(guess, place, rows)
        columns = np.array([evaluate(each, working.columns, len(working.y)) for each in given], float)
        if len(working.y) < 2:
            return [FLAT]
        inputs = tuple(
            Input(f"x{k}", View.NUMBER if each.kind is Kind.FLOAT else View.BOOL, span=(own.min(), own.max()))
            for k, (each, own) in enumerate(zip(given, columns, strict=True))
        )
        weights = working.weights / working.weights.max()
        training = Training(inputs, columns, working.y[:, None], weights / weights.mean(), ("part",))
        prepared = Prepared(training, Schema((), False), None, np.arange(len(weights)), weights, None)
        unit = working.weights.mean() / rows.weights.mean()  # of the loss, in the target's
        result = self._evolved(prepared, share, float(unit))
        models = sorted(result.front, key=lambda each: (each is not result.model, each.nodes))
        line = series([terms.as_float(terms.Term(each)).expression for each in given], working, False)
        return [*(_part(each, given) for each in models if each.nodes <= LARGEST_PART), line, FLAT]

    def _evolved(self, prepared: Prepared, share: float, unit: float) -> Result:
        settings = self._settings
        clock = self._clock
        done = len(self.history)
        seconds = clock.elapsed

        def in_the_whole(row: dict[str, Any]) -> dict[str, Any]:
            moved = {"generation": row["generation"] + done, "seconds": row["seconds"] + seconds}
            return row | moved | {"loss": row["loss"] * unit}

        gens = settings.gens and min(math.ceil(share * settings.gens), settings.gens - done)
        if self.reason in STOPS or not share:
            gens = 0
        folder = settings.checkpoint
        if folder and not self._is_first:  # each search has a checkpoint of its own
            resume = Resume.NEVER if folder.resume is Resume.NEVER else Resume.IF_FOUND
            folder = replace(folder, resume=resume, announce=lambda generation: None)
        limit = settings.max_time and max(
            min(share * clock.limit, clock.left) * (1 - FINISH_SHARE), 0.05 * clock.limit
        )
        own = replace(
            settings,
            formulas_only=True,
            noise="auto" if settings.noise == "auto" else "even",
            gens=gens,
            max_time=limit,
            checkpoint=folder,
            callback=lambda row: settings.callback and settings.callback(in_the_whole(row)),
        )
        result, _ = fit_front(prepared, own)
        self.history += map(in_the_whole, result.history)
        self._is_first = False
        self.device = result.device
        if self.reason not in STOPS and (share or result.stop_reason in STOPS):
            self.reason = result.stop_reason
        return result


def _tuned(guess: Guess, rows: Rows) -> tuple[Guess, float]:
    equation, numbers = guess.assembled()
    problem = LeastSquares(equation, rows)
    solution = Solution(problem, problem.descend(numbers))
    return guess.at(solution.numbers), solution.loss


def _telling(guess: Guess, place: int, rows: Rows) -> Rows:
    """The working response, less the rows on which the part matters so little that they hold only noise."""
    working = guess.linearised(place, rows)
    working = working.take(
        np.flatnonzero(np.isfinite(working.y) & (working.weights > 1e-60 * working.weights.max()))
    )
    if not len(working.y):
        return working
    present = evaluate(expression_of(guess.parts[place]), working.columns, len(working.y))
    variance = np.mean(np.square(working.y - present) * working.weights)
    least = min(
        variance / np.average(np.square(present), weights=working.weights), np.median(working.weights)
    )
    return working.take(np.flatnonzero(~(working.weights < least)))


def _part(model: Model, given: Sequence[Expr]) -> Part:
    """Over the form's own inputs."""
    features = (substituted(model.features[each].expression, dict(enumerate(given))) for each in model.terms)
    return Part((ONE, *features), (float(model.intercept[0]), *model.coef[0, model.terms].tolist()))
