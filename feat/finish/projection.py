"""Projects a linear predictor on a few terms (Piironen, Paasiniemi and Vehtari 2020).

Which terms a search keeps is partly chance. The mean of the folds' models has each doubtful term at a part of
its size, and so predicts better than any one of them. Its projection keeps much of that, and can be read.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from feat.backends.values import Values
from feat.inference.selection import sweep
from feat.program.expression import Expr, shape
from feat.scoring.candidate import Candidate, WorkingResponse
from feat.scoring.design import Design
from feat.scoring.problem import Problem
from feat.scoring.score import judge_as_written
from feat.scoring.terms import Term

# There is no noise to fit, so a term pays only for its reader. In deviance: for being there, for each nat of
# its formula, and for each column. The less a model leaves to explain, the dearer a formula is.
TERM, NAT, COLUMN = 0.3, 0.07, 0.04
SHARE, EFFORT = 1.5e-4, 0.5  # and a share of the loss, with this part of its effort
WEAK = 0.1  # a model that explains less than this share of the loss pays that much less of it
LEAST_NEW = 0.02  # of a term, beside the others
MOST_TERMS = 28  # none is added beyond these


def projected(problem: Problem, model: Candidate, shift: Values, offered: Sequence[Expr]) -> Candidate:
    """The model nearest to this one's linear predictor plus `shift`, by stepwise weighted least squares from
    its own terms. Its wide tables stay as they are, and it keeps its score."""
    return _projected(problem, model, shift, offered, partial(_selected, problem, model))


def rewritten(problem: Problem, model: Candidate, old: Collection[Expr], new: Sequence[Expr]) -> Candidate:
    """The model nearest to this one that has the `new` features in the place of the `old`."""

    def exchanged(pool: Design, matrix: np.ndarray) -> list[Term]:
        leaving = [term for term in pool.terms if term.feature in old and term.feature not in new]
        sweep(matrix, pool.columns(leaving)[1:], -1)
        sweep(matrix, pool.columns([term for term in pool.terms if term.feature not in model.features])[1:])
        return [term for term in pool.terms if term not in leaving]

    return _projected(problem, model, WorkingResponse.of(problem, model).linear * 0.0, new, exchanged)


def _projected(
    problem: Problem,
    model: Candidate,
    shift: Values,
    offered: Sequence[Expr],
    select: Callable[[Design, np.ndarray], list[Term]],
) -> Candidate:
    local, own = WorkingResponse.of(problem, model), problem.design(model.features)
    pool = Design.of(
        term for term in problem.terms(dict.fromkeys([*model.features, *offered])) if term.scale
    ).narrow
    count, held = pool.count, pool.columns(own.narrow.terms)
    gram = local.sums.of(pool)[:count, :count]
    toward = pool.products(problem.rows, local.roots, shift) + model.coef[:, : len(held)] @ gram[held]
    if not np.isfinite(toward).all():
        return model
    ridge = 1e-3 * np.diag(np.arange(count) > 0)  # the intercept is free, so a table's numbers centre on 0
    matrix = np.block([[gram + ridge, toward.T], [toward, np.zeros((len(toward), len(toward)))]])
    sweep(matrix, held)
    inside = select(pool, matrix)
    features = tuple(term.feature for term in (*inside, *own.wide))
    if not (found := judge_as_written(problem, features, model, True)):
        return model
    coef = np.hstack([matrix[count:, pool.columns(inside)], model.coef[:, len(held) :]])
    return replace(found, coef=coef, score=model.score, steadied_on=problem.length)


def _selected(problem: Problem, model: Candidate, pool: Design, matrix: np.ndarray) -> list[Term]:
    """Sweeps terms into and out of `matrix`, which has the model's own inside, and returns those left in."""
    own, precision = problem.design(model.features), WorkingResponse.of(problem, model).precision
    per_share = problem.per_share(model.losses) * float(np.clip((1 - model.loss) / WEAK, 0, 1))
    required = set(map(shape, problem.required))
    places = {term: pool.columns([term])[1:] for term in pool.terms}
    inside, free = set(own.narrow.terms), [term for term in pool.terms if shape(term.feature) not in required]

    def worth(term: Term) -> float:
        block, pull = matrix[np.ix_(places[term], places[term])], matrix[pool.count :, places[term]]
        if term not in inside and block.trace() < LEAST_NEW * problem.length:
            return 0.0
        saved = abs(precision @ (pull * np.linalg.solve(block, pull.T).T).sum(axis=1))
        price = (TERM + NAT * term.cost.nats + COLUMN * term.width) / (1 if term.is_plain else model.loss)
        return float(saved / (price + per_share * (SHARE + EFFORT * term.cost.effort)))

    def fits(term: Term) -> bool:
        features = [each.feature for each in (*inside, term, *own.wide)]
        is_twin = any(
            shape(term.feature) == shape(each.feature) for each in (*inside, *own.wide) if each.levels
        )
        return not is_twin and len(features) <= MOST_TERMS and problem.space.limits.allow(features)

    while free:
        worths = {term: worth(term) for term in free}
        losing = [term for term in free if term in inside and worths[term] < problem.parsimony]
        paying = [
            term for term in free if term not in inside and worths[term] > problem.parsimony and fits(term)
        ]
        if not (losing or paying):
            break
        term = min(losing, key=worths.__getitem__) if losing else max(paying, key=worths.__getitem__)
        sweep(matrix, places[term], -1 if losing else 1)
        inside ^= {term}
        if losing:  # for good, so that the moves end
            free.remove(term)
    return [term for term in pool.terms if term in inside]
