"""Fits and tunes individuals: Levenberg-Marquardt on the weights, with the coefficients projected out."""

import math
from typing import Any

import numpy as np

from feat.backends.cpu.gram import add_tile, sweep
from feat.backends.cpu.interpreter import PLAN, SIDE, TILE, make_plan, run_tile
from feat.backends.evaluator import (
    ALIASED,
    CONVERGED,
    DAMPING_DOWN,
    DAMPING_UP,
    FIRST_DAMPING,
    FLAT,
    OPTIMISM,
    ROUNDING,
)
from feat.backends.jit import entry, inner, take_ticket
from feat.program.genome import MAX_TERMS, TUNES_W0, TUNES_W1

WORKSPACE = np.dtype(
    [
        ("plan", PLAN),
        ("gram", "f8", (SIDE + 2, SIDE + 2)),
        ("kept", "f8", (SIDE, SIDE)),  # the swept Gram matrix at the best weights so far
        ("system", "f8", (SIDE, SIDE)),
        ("diagonal", "f8", SIDE),
        ("column", "f8", SIDE),
        ("best", "f4", MAX_TERMS),
        ("trial", "f4", MAX_TERMS),
    ],
    align=True,
)


@entry
def tune_individuals(
    genomes: Any,
    data: Any,
    batch: Any,
    steps: int,
    bar: Any,
    scores: Any,
    workspace: Any,
    tape: Any,
    counter: Any,
) -> None:
    """Tunes individuals until none is left. Losses and bars are weighted sums here, not means."""
    work = workspace[0]
    for _ in range(len(bar)):
        who = take_ticket(counter)
        if who >= len(bar):
            break
        genes = genomes.genes[who]
        make_plan(genes, genomes.length[who], len(data.targets), work.plan)
        scores.loss[who] = _tune(genes, data, batch, steps, bar[who], work, tape)
        if scores.loss[who] < math.inf:
            _report(work, scores.coef[who], scores.importance[who])
            if scores.errors.shape[1]:
                _case_errors(genes, data, batch.start, work.plan, tape, scores.errors[who])


@inner
def _tune(genes: Any, data: Any, batch: Any, steps: int, bar: float, work: Any, tape: Any) -> float:
    plan = work.plan
    for output in range(plan.outputs):
        for term in range(1 + plan.features):
            plan.coef[output, term] = 0
    _read_weights(genes, plan, work.trial)
    best, damping, rounding = math.inf, FIRST_DAMPING / DAMPING_DOWN, 0.0
    for step in range(steps + 1):
        side = _accumulate(genes, data, batch, step == 0, step < steps, work, tape)
        loss, error = _fit_coefficients(work, side)
        if loss < best:
            best, damping, rounding = loss, damping * DAMPING_DOWN, error
            _accept(work, side)
        elif step == 0:
            return math.inf
        else:
            damping = damping * DAMPING_UP + FIRST_DAMPING
        if step == steps:
            break
        gain = _propose(work, damping) + rounding
        if gain < CONVERGED * best or best - OPTIMISM * gain > bar:
            break
        _write_weights(genes, plan, work.trial)
    _write_weights(genes, plan, work.best)
    return best


@inner
def _accumulate(genes: Any, data: Any, batch: Any, centre: bool, derive: bool, work: Any, tape: Any) -> int:
    """One pass over the batch into `work.gram`. Returns the matrix's side."""
    plan = work.plan
    side = 1 + plan.features + plan.outputs + (plan.weights if derive else 0)
    for i in range(side + 2):
        for j in range(side + 2):
            work.gram[i, j] = 0
    for offset in range(batch.start, batch.stop, TILE):
        rows = min(TILE, batch.stop - offset)
        run_tile(genes, plan, data, offset, rows, tape, centre and offset == batch.start, derive)
        add_tile(tape, side, rows, work.gram)
    return side


@inner
def _fit_coefficients(work: Any, side: int) -> tuple[float, float]:
    """Sweeps the intercept and the features. Returns the loss, and its allowance for rounding."""
    plan, gram = work.plan, work.gram
    terms = 1 + plan.features
    for term in range(terms):
        work.diagonal[term] = gram[term, term]
        if not gram[term, term] < math.inf:
            return math.inf, 0.0
    weight = gram[0, 0]
    sweep(gram, side, np.int64(0), 0.0, work.column)
    for feature in range(plan.features):
        floor = ALIASED * work.diagonal[1 + feature] + FLAT * weight * np.float64(plan.centre[feature]) ** 2
        sweep(gram, side, 1 + feature, floor, work.column)
    loss = error = 0.0
    for residual in range(terms, terms + plan.outputs):
        loss += max(gram[residual, residual], 0.0)
        for term in range(terms):
            error += ROUNDING * gram[residual, term] ** 2 * work.diagonal[term]
    return loss + error, error


@inner
def _accept(work: Any, side: int) -> None:
    plan = work.plan
    terms = 1 + plan.features
    for i in range(side):
        for j in range(i + 1):
            work.kept[i, j] = work.gram[i, j]
    for output in range(plan.outputs):
        for term in range(terms):
            plan.coef[output, term] += work.gram[terms + output, term]
    for p in range(plan.weights):
        work.best[p] = work.trial[p]


@inner
def _propose(work: Any, damping: float) -> float:
    """Sets `work.trial` to a damped Gauss-Newton step from the best weights. Returns its predicted gain."""
    plan, kept, system = work.plan, work.kept, work.system
    count, residuals = plan.weights, 1 + plan.features
    first = residuals + plan.outputs
    for p in range(count):
        system[count, p] = 0
        for q in range(p + 1):
            system[p, q] = 0
        for output in range(plan.outputs):
            coef = plan.coef[output, 1 + plan.owner[p]]
            system[count, p] += coef * kept[first + p, residuals + output]
            for q in range(p + 1):
                system[p, q] += coef * plan.coef[output, 1 + plan.owner[q]] * kept[first + p, first + q]
        work.diagonal[p] = system[p, p]
        system[p, p] *= 1 + damping
    system[count, count] = 0
    for p in range(count):
        sweep(system, count + 1, p, ROUNDING * abs(work.diagonal[p]), work.column)
    for p in range(count):
        work.trial[p] = work.best[p] + system[count, p]
    return -system[count, count]


@inner
def _read_weights(genes: Any, plan: Any, weights: Any) -> None:
    for i in range(plan.end[plan.features - 1]):
        if genes[i].tuned & TUNES_W0:
            weights[plan.slot[i]] = genes[i].w0
        if genes[i].tuned & TUNES_W1:
            weights[plan.slot[i] + (genes[i].tuned & TUNES_W0)] = genes[i].w1


@inner
def _write_weights(genes: Any, plan: Any, weights: Any) -> None:
    for i in range(plan.end[plan.features - 1]):
        if genes[i].tuned & TUNES_W0:
            genes[i].w0 = weights[plan.slot[i]]
        if genes[i].tuned & TUNES_W1:
            genes[i].w1 = weights[plan.slot[i] + (genes[i].tuned & TUNES_W0)]


@inner
def _report(work: Any, coef: Any, importance: Any) -> None:
    plan = work.plan
    for feature in range(plan.features):
        coef[feature] = plan.coef[0, 1 + feature]
        variance = -work.kept[1 + feature, 1 + feature]
        if variance > 0:
            for output in range(plan.outputs):
                importance[feature] += plan.coef[output, 1 + feature] ** 2 / variance


@inner
def _case_errors(genes: Any, data: Any, offset: int, plan: Any, tape: Any, errors: Any) -> None:
    run_tile(genes, plan, data, offset, len(errors), tape, np.bool_(False), np.bool_(False))
    for output in range(plan.outputs):
        for case in range(len(errors)):
            errors[case] += tape[1 + plan.features + output, case] ** 2
