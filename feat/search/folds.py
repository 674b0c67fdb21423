"""Fits models again on each fold's training rows. A fold holds whole groups, or is one period of time."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from feat.data.prepare import subset
from feat.data.splits import fold_numbers
from feat.inference.families import Job
from feat.scoring.candidate import Candidate, WorkingResponse, best
from feat.scoring.problem import Problem
from feat.scoring.score import judge
from feat.scoring.table import SAMPLE, DeviceTable
from feat.scoring.unscaled import Unscaled, unscaled
from feat.search.chains import with_tables
from feat.search.growth import grown
from feat.search.offers import offers, strongest_plain

FOLDS = 5
FEWEST_ROWS = 25
LEAST_LOSS = 0.05  # with less left to explain, the choice of terms owes little to chance
LENIENCE = 0.25  # of the prices. The folds' mean cancels most of what each takes in by chance
MOST_ADDED = 20


class FoldFit(NamedTuple):
    test: np.ndarray  # whether each row of the sample was left out
    kept: Unscaled  # the search's own terms
    linear: Unscaled
    grown: Unscaled


def is_regrown(problem: Problem, model: Candidate) -> bool:
    """Whether the folds grow models of their own. On more rows than a sample, chance matters little."""
    is_noisy = problem.relative(model.losses).min() > LEAST_LOSS and not model.is_law
    is_mean = problem.task.family.job is not Job.QUANTILE and not problem.noise.features
    is_short = problem.table.rows.length <= max(len(problem.table.sample), SAMPLE)
    is_free = problem.task.is_searched and not problem.constraints
    return is_noisy and is_mean and is_free and problem.length >= FEWEST_ROWS and is_short


def fold_fits(problem: Problem, model: Candidate, seed: int) -> Iterator[FoldFit]:
    """As many as there is time for. Unless the model `is_regrown`, all three of a fold's fits are `kept`."""
    for number, test, own, least in _folds(problem, seed):
        kept = linear = regrown = _fitted_again(own, model) or least
        valid = kept.features
        if is_regrown(problem, model):
            plain = strongest_plain(
                own, WorkingResponse.of(own, least), min(len(own.space.kinds), own.length - 1)
            )
            linear = judge(own, plain) or least
            start = best([least, linear])
            offered = [*valid, *plain, *offers(own, start, np.random.default_rng(number), ())]
            regrown = best([start, *grown(own, start, offered, MOST_ADDED + len(valid))])
            regrown = best([kept, regrown, *with_tables(own, regrown, start)])
        if problem.in_time():
            yield FoldFit(test, *(unscaled(own, each) for each in (kept, linear, regrown)))


def fold_refits(
    problem: Problem, models: Sequence[Candidate], seed: int
) -> Iterator[tuple[np.ndarray, list[Unscaled]]]:
    """For each fold, the rows that it leaves out, and the models' own terms fitted to the rest."""
    for _, test, own, least in _folds(problem, seed):
        fits = [unscaled(own, _fitted_again(own, each) or least) for each in models if problem.in_time()]
        if len(fits) == len(models):
            yield test, fits


def _folds(problem: Problem, seed: int) -> Iterator[tuple[int, np.ndarray, Problem, Candidate]]:
    """Each fold's number, the rows that it leaves out, the problem of the rest, and its least model."""
    sample, task = problem.table.sample, problem.task
    numbers = fold_numbers(sample.structure, FOLDS, seed)
    for number in np.unique(numbers).tolist():
        if (test := numbers == number).all() or not problem.in_time():
            return
        table = DeviceTable(subset(sample, np.flatnonzero(~test)), problem.rows.device)
        own = Problem(
            replace(task, table=table, parsimony=LENIENCE * task.parsimony), len(sample), problem.noise
        )
        if least := judge(own, ()):
            yield number, test, own, least


def _fitted_again(fold: Problem, model: Candidate) -> Candidate | None:
    return judge(
        fold, [term.feature for term in fold.terms(model.features) if term.scale], None, model.intercept
    )
