"""Grows a model again on each fold's training rows. The folds keep a group together, and are periods where
rows have an order."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from feat.data.prepare import subset
from feat.data.splits import fold_numbers
from feat.program.expression import Expr
from feat.scoring.candidate import Candidate, best
from feat.scoring.problem import Problem
from feat.scoring.score import judge
from feat.scoring.table import DeviceTable
from feat.scoring.tuning import retuned
from feat.scoring.unscaled import Unscaled, unscaled
from feat.search.beginning import linear_models
from feat.search.growth import grown, with_curves
from feat.search.offers import offers

FOLDS = 5
LENIENCE = 0.25  # of the prices. The folds' mean cancels what each takes in by chance
ROUNDS = 1
MOST_ADDED = 20
FROM_MODEL = False
TUNE = 0


class FoldFit(NamedTuple):
    test: np.ndarray  # whether each row of the sample was left out
    linear: Unscaled
    kept: Unscaled
    blind: Unscaled  # grown with no knowledge of the rows that were left out
    model: Unscaled  # that, once it has been offered the terms that the search found on all the rows


def fold_fits(problem: Problem, found: Sequence[Expr], seed: int) -> Iterator[FoldFit]:
    sample, task = problem.table.sample, problem.task
    numbers = fold_numbers(sample.structure, FOLDS, seed)
    for number in np.unique(numbers).tolist():
        test = numbers == number
        table = DeviceTable(subset(sample, np.flatnonzero(~test)), problem.rows.device)
        own = Problem(
            replace(task, table=table, parsimony=LENIENCE * task.parsimony), len(table.sample), problem.noise
        )
        if not (least := judge(own, ())):
            return
        lines = [least, *linear_models(own, least, ())]
        model, linear = best(lines), max(lines, key=lambda each: len(each.features))
        if FROM_MODEL:
            model = judge(own, found) or model
        for round in range(ROUNDS):
            model = _regrown(own, model, offers(own, model, np.random.default_rng([number, round]), ()))
        blind = model
        if not FROM_MODEL:
            model = _regrown(own, best([model, kept := judge(own, found, model) or model]), [*found, *model.features], 0)
        if not problem.in_time():
            return
        yield FoldFit(test, *(unscaled(own, each) for each in (linear, kept, blind, model)))


def _regrown(problem: Problem, base: Candidate, offered: Sequence[Expr], tune: int = 1) -> Candidate:
    model = best([base, *grown(problem, base, offered, MOST_ADDED)])
    model = best([model, *with_curves(problem, model, base)])
    return retuned(problem, model, 1) if TUNE and tune else model
