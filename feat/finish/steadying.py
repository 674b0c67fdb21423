"""Projects the mean of the folds' models on a few terms (Piironen, Paasiniemi and Vehtari 2020).

Which terms a search keeps is partly chance. The mean has each doubtful term at a part of its size, and so
predicts better than any one model; the projection keeps most of that in one model that can be read.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from feat.backends.values import Values
from feat.inference.selection import sweep
from feat.program.expression import Expr, shape
from feat.program.tables import blank
from feat.program.variants import to_digits
from feat.scoring.candidate import Candidate, WorkingResponse
from feat.scoring.design import Design
from feat.scoring.problem import Problem
from feat.scoring.score import judge
from feat.scoring.unscaled import Unscaled
from feat.search.folds import FoldFit

OWN_SHARE = 0.25
PRICE = 0.4
SHARE = 1.5e-4
EFFORT = 0.5
WIDTH = 0.05
NEW_SHARE = 0.02
LINEAR = 0.0
HELD = 2
EXACT = 2
NATS = 0.1


def steadied(problem: Problem, model: Candidate, folds: Sequence[FoldFit]) -> Candidate:
    rows, local = problem.rows, WorkingResponse.of(problem, model)
    likelihood = problem.likelihood

    def standard(each: Unscaled) -> Values:
        return (problem.table.total(rows, *each) - likelihood.centre) / likelihood.scale

    mean = rows.store(
        sum(standard(each.model) * (1 - LINEAR) + standard(each.linear) * LINEAR for each in folds)
        / len(folds)
    )
    shift = rows.store((mean - local.linear) * (1 - OWN_SHARE))
    offered = [
        problem.space.written(blank(f) if f.is_table else to_digits(f, 3))
        for each in folds
        for f in (*each.model.features, *each.linear.features)
    ]
    held = Counter(own for each in folds for own in {frozenset(f.columns) for f in each.model.features})
    exact = Counter(own for each in folds for own in {shape(f) for f in each.model.features})
    offered = [f for f in offered if problem.space.is_plain(f) or (held[frozenset(f.columns)] >= HELD and (len(f.columns) == 1 or exact[shape(f)] >= EXACT))]
    features, coef = projected(problem, model, shift, offered)
    found = judge(problem, features, model)
    if not found or found.features != features:
        return model
    return replace(found, coef=coef, score=model.score, is_steadied=True)


def projected(
    problem: Problem, model: Candidate, shift: Values, offered: Sequence[Expr]
) -> tuple[tuple[Expr, ...], np.ndarray]:
    local, own, limits = (
        WorkingResponse.of(problem, model),
        problem.design(model.features),
        problem.space.limits,
    )
    pool = Design.of(t for t in problem.terms(dict.fromkeys([*model.features, *offered])) if t.scale).narrow
    count, places = (
        pool.count,
        {term: start + np.arange(term.width) for term, start in zip(pool.terms, pool.starts, strict=True)},
    )
    gram = local.sums.of(pool)[:count, :count]
    held = np.concatenate([[0], *(places[term] for term in own.narrow.terms)]).astype(int)
    toward = pool.products(problem.rows, local.roots, shift) + model.coef[:, : len(held)] @ gram[held]
    if not np.isfinite(toward).all():
        return model.features, model.coef
    matrix = np.block([[gram + 1e-3 * np.eye(count), toward.T], [toward, np.zeros((len(toward),) * 2)]])
    sweep(matrix, np.zeros(1, int))
    per_share = problem.per_share(model.losses)
    prices = {
        t: problem.parsimony * (PRICE + NATS * t.cost.nats + WIDTH * t.width + per_share * (SHARE + EFFORT * t.cost.effort))
        for t in pool.terms
    }
    inside = list(own.narrow.terms)
    for term in inside:
        sweep(matrix, places[term])

    def worth(term) -> float:
        columns = places[term]
        block, pull = matrix[np.ix_(columns, columns)], matrix[count:, columns]
        if term not in inside and block.trace() < NEW_SHARE * problem.length:
            return 0.0
        return (
            abs(float(local.precision @ (pull * np.linalg.solve(block, pull.T).T).sum(axis=1))) / prices[term]
        )

    barred = set()
    for _ in range(60):
        worths = {t: worth(t) for t in pool.terms if t not in barred}
        losing = [t for t in inside if worths[t] < 1 and t.feature not in problem.required]
        paying = [
            t
            for t in worths
            if t not in inside
            and worths[t] > 1
            and limits.allow([x.feature for x in (*inside, t, *own.wide)])
        ]
        if losing:
            inside.remove(term := min(losing, key=worths.__getitem__))
            barred.add(term)
            sweep(matrix, places[term], -1)
        elif paying:
            inside.append(term := max(paying, key=worths.__getitem__))
            sweep(matrix, places[term])
        else:
            break
    inside = [t for t in pool.terms if t in inside]
    columns = np.concatenate([[0], *(places[term] for term in inside)]).astype(int)
    return tuple(t.feature for t in (*inside, *own.wide)), np.hstack(
        [matrix[count:, columns], model.coef[:, len(held) :]]
    )
