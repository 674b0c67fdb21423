"""From the search's archive to the front of candidates: one for each step in size, tidied and rounded."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from feat.finish.edits import tidied
from feat.finish.rounding import round_inside
from feat.finish.textbook import as_in_a_textbook
from feat.program.expression import Expr, apply, model_size, shape
from feat.program.nodes import Op
from feat.scoring.candidate import Candidate, best
from feat.scoring.problem import Problem
from feat.scoring.score import judge, judge_as_written, judge_in_time
from feat.scoring.unscaled import own_coefficients
from feat.search.folds import LEAST_LOSS
from feat.search.stepwise import Stepwise
from feat.search.whole import in_whole_numbers

FRONT_STEP = 1.25  # the front has a model for each step of this ratio in size
TIDIED = (
    0,
    1,
    3,
    10,
)  # a model may be the best once its clutter is gone: those that lead at these prices a node
NEAR_COPY = 0.9989  # the correlation from which two features count as one


def finalists(
    problem: Problem, archive: Sequence[Candidate], others: Iterable[Sequence[Expr]]
) -> Iterator[Candidate]:
    """The leader first. Once out of time, only the best and the smallest are finished."""

    def finished(model: Candidate) -> Candidate:
        return _with_whole_numbers(problem, round_inside(problem, _without_near_copies(problem, model)))

    leader, smallest = best(archive), archive[0]
    problem.forget()
    found = [as_in_a_textbook(problem, tidied(problem, leader)), *archive]
    yield finished(found[0])
    pruned = Stepwise(problem, found[0]).shrinking() if problem.in_time() else ()
    for family in (pruned, others):
        found += judge_in_time(problem, _one_per_step(family), leader)
    at_step: dict[int, Candidate] = {}
    for model in sorted(found, key=lambda model: model.score):
        at_step.setdefault(_step(model.size), model)
    ranked, prices = list(at_step.values()), TIDIED if leader.loss < LEAST_LOSS else TIDIED[:1]
    for rank in dict.fromkeys(
        int(np.argmin([each.score + price * each.size for each in ranked])) for price in prices
    ):
        if ranked[rank] is not found[0] and ranked[rank] is not leader:
            ranked[rank] = as_in_a_textbook(problem, tidied(problem, ranked[rank]))
    for model in sorted(ranked, key=lambda model: model.score):
        if model is not found[0] and (
            model.score < found[0].score or model.size <= smallest.size or problem.in_time()
        ):
            yield finished(model)


def _with_whole_numbers(problem: Problem, model: Candidate) -> Candidate:
    """It keeps its score. Given formulas stay as they are, and so do those that must be proved monotone."""
    spared = {*map(shape, problem.required)}
    features = tuple(
        each
        if shape(each) in spared or problem.constraints.touches(each)
        else in_whole_numbers(each, problem.space)
        for each in model.features
    )
    if features == model.features or len(set(features)) < len(features):
        return model
    found = judge_as_written(problem, features, model, model.intercept)
    return replace(found, score=model.score) if found else model


def _step(size: int) -> int:
    return int(math.log(size, FRONT_STEP))


def _one_per_step(family: Iterable[Sequence[Expr]]) -> Iterable[Sequence[Expr]]:
    return {_step(model_size(features)): features for features in sorted(family, key=model_size)}.values()


def _without_near_copies(problem: Problem, model: Candidate) -> Candidate:
    """Two features that are nearly the same become one: their sum, if their difference matters."""
    formulas = [each for each in model.features if not each.is_table]
    gram = problem.design(formulas).gram(problem.rows.first(len(problem.table.sample)), problem.roots)
    gram = gram[1:, 1:] - np.outer(gram[0, 1:], gram[0, 1:]) / gram[0, 0]
    sizes = np.sqrt(np.where(gram.diagonal() > 1e-6 * len(problem.space.sample.T), gram.diagonal(), np.inf))
    pairs = np.argwhere(np.triu(abs(gram), 1) > NEAR_COPY * np.outer(sizes, sizes))
    if not len(pairs):
        return model
    i, j = pairs[0]
    rest = [feature for index, feature in enumerate(model.features) if index not in (i, j)]
    coef, pair = own_coefficients(problem, model)[0, 1:], (formulas[i], formulas[j])
    merged = (
        [apply(Op.ADD, *pair, w1=float(coef[j] / (coef[i] or 1)))]
        if Op.ADD in problem.space.functions
        else []
    )
    options = [judge(problem, [*rest, one], model, model.intercept) for one in (*pair, *merged)]
    fewer = [each for each in options if each and len(each.features) < len(model.features)]
    return _without_near_copies(problem, best(fewer)) if fewer else model
