"""Closes a round: the model takes in what the populations and the scan found, and all of it is retuned."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from feat.evolution import cycle
from feat.evolution.cycle import Brief
from feat.program.expression import Expr, model_size
from feat.scoring.candidate import Candidate, best
from feat.scoring.noise import estimated_noise, is_as_likely, misses_the_mean
from feat.scoring.problem import Noise, Problem
from feat.scoring.score import judge, judge_in_time
from feat.scoring.table import SAMPLE
from feat.scoring.tuning import retuned
from feat.search.chains import with_tables
from feat.search.context import Context, Purpose
from feat.search.laws import smaller_round
from feat.search.offers import branches, offers, terms_per_round
from feat.search.opening import reopened, round_warp
from feat.search.seasons import seasonal_models
from feat.search.state import SearchState, Work, archived
from feat.search.stepwise import Stepwise
from feat.search.warps import unwarped

LEADERS = 6  # individuals whose features are offered to the model
MOST_ADDED = 10
ROUNDING = 1e-15  # a relative loss that is left by numbers not quite tuned, and by no term
NOTICEABLE = 2.0  # the deviance from which an improvement counts against `max_stall`
NOTICEABLE_PER_ROW = 1e-3


def close_round(state: SearchState, brief: Brief | None, context: Context) -> SearchState:
    problem, model, work = context.of(state), state.model, state.round.work
    problem.forget()
    smaller = brief and smaller_round(state, context)
    populations = state.populations if brief and not smaller else ()
    leaders = [
        context.raw(each)
        for population in populations
        if brief
        for each in cycle.best(population, brief, LEADERS)
    ]
    proposals = (
        smaller.models(state, brief, problem) if brief and smaller else _proposals(state, leaders, context)
    )
    rivals = judge_in_time(problem, proposals, model)
    if rivals and work is not Work.BLOCK:
        ranked = sorted(rivals, key=lambda each: each.score)
        rivals += [retuned(problem, each, 3) for each in ranked[: 3 if ranked[0].is_law else 1]]
    found = [model, *rivals] if work is Work.GROWTH else [model, *rivals, best(state.archive)]
    grows = work in (Work.GROWTH, Work.BLOCK) or (work is Work.WHOLE and state.round.number % 3 == 0)
    if grows and best(found).loss > ROUNDING and problem.in_time():
        # The first steps do not depend on the seed, so that all searches set out from one model.
        random = (
            np.random.default_rng(state.round.number)
            if work is Work.GROWTH
            else context.random(state.round.number, Purpose.SCAN)
        )
        base, evolved = (
            best(found),
            [problem.space.written(each) for features in leaders for each in features],
        )
        waits_for_rows = work is Work.WHOLE and state.rows < context.rows
        is_thorough = work is Work.GROWTH or (state.rows == context.rules.first_rows and not waits_for_rows)
        offered = [
            *model.features,
            *evolved,
            *(offers(problem, base, random, context.rules.templates, evolved) if is_thorough else ()),
        ]
        found += grown(problem, base, offered, MOST_ADDED * terms_per_round(problem))
        if best(found) is not model:
            found += with_tables(problem, best(found), model)
        if is_thorough:
            found += judge_in_time(problem, seasonal_models(problem, best(found)), best(found))
        if is_thorough or best(found) is not model:
            found.append(retuned(problem, best(found), 1 if best(found) is model else 2))
    elif work is Work.FRESH and (base := best(found)).loss > ROUNDING and problem.in_time():
        parts = branches(problem, base, context.random(state.round.number, Purpose.SCAN))
        evolved = [problem.space.written(each) for features in leaders for each in features]
        found += _exchanged(problem, base, [*evolved, *filter(problem.space.allows, parts)])
    leader = best(found)
    noticeable = model.score - leader.score > max(
        NOTICEABLE, NOTICEABLE_PER_ROW * min(problem.length, SAMPLE)
    )
    state = replace(
        state,
        model=leader,
        improved_at=state.generation if noticeable else state.improved_at,
        growing=noticeable,
        archive=archived(state.archive, *found),
        lineage=state.lineage.after(
            work, min((each.score for each in rivals), default=np.inf), bool(round_warp(state, context))
        ),
        others=(),
    )
    return under_estimated_noise(state, context) if noticeable and problem.in_time() else state


def grown(problem: Problem, base: Candidate, offered: Iterable[Expr], most: int) -> list[Candidate]:
    """Models along the path of stepwise moves from `base`: its end, and earlier ones until one is better."""
    offered = list(dict.fromkeys(offered))
    wide = [term for term in problem.terms(each for each in offered if each.is_table) if term.is_wide]
    found = _with_each(problem, base, [term.feature for term in wide if term.is_plain])
    base = best([base, *found])
    path = list(Stepwise(problem, base, offered).moves(most))
    while path and best([base, *found]) is base:
        found += filter(None, [judge(problem, path[-1], base)])
        path = path[: len(path) // 2] if problem.in_time() else []
    # Stepwise moves leave wide tables alone, so the score tries each new one, and each weak one's loss.
    design = problem.design((model := best([base, *found])).features)
    fitted = (design.by_term(model.coef**2) / model.variances).sum(axis=0)  # about so many of its numbers
    weak = [t.feature for t, own in zip(design.terms, fitted, strict=True) if t.is_wide and own < t.width / 3]
    new = [term.feature for term in wide if not term.is_plain and term.feature not in model.features]
    return found + _with_each(problem, model, new, without=weak if model is not base else ())


def _with_each(
    problem: Problem, base: Candidate, new: Sequence[Expr], without: Sequence[Expr] = ()
) -> list[Candidate]:
    """The best model so far with each new feature in turn, and then without each of the others."""
    found = [base]
    for feature in (*(each for each in new if each not in base.features), *without):
        if problem.in_time():
            leader = best(found)
            rest = [each for each in leader.features if each != feature]
            found += filter(None, [judge(problem, rest if feature in without else [*rest, feature], leader)])
    return found[1:]


def _exchanged(problem: Problem, base: Candidate, offered: list[Expr]) -> list[Candidate]:
    """Shorter models only, as a law's approximation needs no more patches. Stepwise moves cannot get from
    several patches to the one term that they stand for, so each term is also tried for all on its columns."""
    rests = {new: [each for each in base.features if not each.columns <= new.columns] for new in offered}
    trials = [[*rest, new] for new, rest in rests.items() if 0 < len(rest) < len(base.features) - 1]
    swaps = judge_in_time(problem, trials, base)
    found = [*grown(problem, base, offered, MOST_ADDED), *sorted(swaps, key=lambda each: each.score)[:1]]
    return [retuned(problem, each, 3) for each in found if each.size < base.size]


def under_estimated_noise(state: SearchState, context: Context) -> SearchState:
    problem = context.of(state)
    noise = estimated_noise(problem, state.model, context.rules.noise)
    if noise == state.noise:
        return state
    other = judged_again(state, context, state.rows, noise)
    if noise.features and not is_as_likely(context.of(other), other.model, problem, state.model):
        return state  # extreme weights can defeat the arithmetic
    return other


def unbiased(state: SearchState, context: Context) -> SearchState:
    """As the search ends. Relative noise that the user did not ask for stays only if the fit is the mean."""
    if state.noise.features and context.rules.noise == "auto":
        model = state.model
        if not model.is_lawlike or misses_the_mean(context.of(state), model):
            return judged_again(state, context, state.rows, Noise())
    return state


def judged_again(state: SearchState, context: Context, rows: int, noise: Noise) -> SearchState:
    """Scores on other rows or under other noise do not compare, so the whole archive is judged again."""
    problem = context.problem(rows, noise)
    problem.forget()

    def again(model: Candidate) -> Candidate | None:
        if found := judge(problem, model.features, model, model.intercept):
            return found
        sums = problem.rows.sums([0, *(term.values for term in problem.terms(model.features))])
        valid = [each for each, total in zip(model.features, sums[1:], strict=True) if np.isfinite(total)]
        return judge(problem, valid, None, model.intercept)

    # On more rows the smaller models are only there for the front, which needs fewer of them.
    kept = state.archive if rows == state.rows else archived((), *state.archive, step=2)
    models = list(dict.fromkeys((state.model, state.archive[0], *kept)))
    found = [
        new for rank, old in enumerate(models) if (rank < 2 or problem.in_time()) and (new := again(old))
    ]
    if not found:  # a required feature is not finite on the further rows
        return state
    if rows == state.rows:
        found.append(retuned(problem, best(found), 3))
    lineage = state.lineage._replace(score=np.inf, gain=0.0)
    return replace(
        state, rows=rows, noise=noise, model=best(found), archive=archived((), *found), lineage=lineage
    )


def _proposals(
    state: SearchState, leaders: list[tuple[Expr, ...]], context: Context
) -> Sequence[Sequence[Expr]]:
    """The whole models that the best individuals stand for."""
    if state.round.work is Work.BLOCK:
        opened = reopened(state, context)
        kept = [feature for index, feature in enumerate(state.model.features) if index not in opened]
        return [[*kept, *features] for features in leaders[::LEADERS]]
    chosen = leaders[:: LEADERS // 2]
    if state.model.is_law:  # the truth may be far shorter than the leaders, and fit no worse on all the rows
        shorter = (
            [each for each in cycle.front(state.populations[0]) if model_size(each) < model_size(chosen[0])]
            if chosen
            else []
        )
        chosen += map(context.raw, shorter[-LEADERS:])
    if warp := round_warp(state, context):
        problem = context.of(state)
        return [model for features in chosen for model in unwarped(warp, problem, features)]
    return chosen
