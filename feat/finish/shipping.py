"""Gives the finalists their coefficients from more rows than the search saw, as far as time allows."""

import sys
import time
from collections.abc import Callable, Sequence

from feat.finish.assembly import ML_ROWS, assemble
from feat.finish.bands.assembly import assemble_bands
from feat.finish.bands.selection import Banding
from feat.model.fitted import Model
from feat.scoring.candidate import Candidate
from feat.scoring.problem import Problem
from feat.scoring.table import SAMPLE
from feat.settings import Settings

FRONT_ROWS, FRONT_CELLS = (
    200_000,
    400_000,
)  # the whole front is fitted to so many rows, and rows times outputs
STEP = (
    8  # the chosen model goes on to this many times the rows, so that the last fit tells what the next takes
)
SECONDS_A_ROW, MOST_SHARE = 4e-7, 0.1
SECONDS_A_PAIR = 5e-8  # for each row, and each pair of a scorecard's tables
CARDS = 8  # that a front of bands should have time for

Finalist = Candidate | Banding


def seconds_for(rows: int, max_time: float | None) -> float:
    """The part of `max_time` to keep for the chosen model's fit to all the rows."""
    return min(SECONDS_A_ROW * rows, MOST_SHARE * (max_time or 0)) if rows > FRONT_ROWS else 0.0


def front_problem(searched: Problem, rows: int) -> Problem:
    """On as many of `rows` as every model of the front is fitted to."""
    return searched.on(max(min(rows, FRONT_ROWS, FRONT_CELLS // searched.outputs), searched.length))


def rows_for_bands(model: Candidate, seconds: float | None) -> int:
    """The most rows on which this model can be turned into a front of scorecards in that time."""
    if seconds is None:
        return sys.maxsize
    tables = len({number for feature in model.features for number in feature.columns})
    return max(int(seconds / CARDS / _seconds_a_row(tables) / len(model.coef)), SAMPLE)


def _seconds_a_row(tables: int) -> float:
    return SECONDS_A_ROW + SECONDS_A_PAIR * (tables + 2) ** 2


def _assembled(candidate: Finalist, problem: Problem, settings: Settings) -> Model | None:
    if isinstance(candidate, Banding):
        return assemble_bands(candidate, problem, settings)
    return assemble(candidate, problem, settings)


def shipped(candidate: Finalist, problems: Sequence[Problem], settings: Settings) -> Model:
    """From the first of the problems on whose rows its features are finite. The last is the search's."""
    return next(filter(None, (_assembled(candidate, problem, settings) for problem in problems)))


def from_every_row(
    candidate: Finalist, problem: Problem, settings: Settings, seconds_left: Callable[[], float]
) -> tuple[Model | None, int]:
    """The model from more rows than the problem's if there is time, and the number that it is from."""
    every, model = problem.table.rows.length, None
    if settings.ml is not None:
        return None, min(problem.length, ML_ROWS)
    a_row = _seconds_a_row(len(candidate.layouts)) if isinstance(candidate, Banding) else SECONDS_A_ROW
    affordable = seconds_left() / a_row / problem.outputs
    while problem.length < every and seconds_left() > 0:
        rows = every if settings.max_time is None else int(min(STEP * problem.length, every, affordable))
        began = time.perf_counter()
        if rows <= problem.length or not (
            further := _assembled(candidate, larger := problem.on(rows), settings)
        ):
            break
        model, problem = further, larger
        affordable = rows * seconds_left() / (time.perf_counter() - began)
    return model, problem.length
