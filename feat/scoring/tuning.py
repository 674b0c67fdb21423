"""Tunes the numbers inside a whole model's features: Levenberg-Marquardt, and a sweep for thresholds."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from feat.backends.values import ZERO
from feat.program.derive import free_weights, with_weights
from feat.program.evaluate import evaluate
from feat.program.expression import Expr
from feat.program.nodes import Op
from feat.program.numbers import SIMPLE
from feat.scoring.candidate import Candidate, WorkingResponse, best
from feat.scoring.design import Block, products
from feat.scoring.linear_fit import JITTER, SETTLED, uncentring
from feat.scoring.problem import PRECISE, Problem
from feat.scoring.score import judge, judge_as_written
from feat.scoring.table import SAMPLE

STEPS_TO_EXACT = 12
SAMPLE_PLACES, PLACES = 2048, 31  # that a threshold may move to on each side, on the sample and on more rows
ZOOMS = 4  # times that it may move on more rows


class QuadraticModel(NamedTuple):
    """The deviance near the present numbers, with the coefficients refitted. It is in `(numbers - present) *
    scale`, so that half its Hessian has a diagonal of 1, or 0 for a number that is to stay."""

    present: np.ndarray
    scale: np.ndarray
    hessian: np.ndarray
    gradient: np.ndarray

    def covariance(self) -> np.ndarray:
        """Of the numbers; 0 for those that are not to move."""
        return (
            np.linalg.inv(self.hessian + 1e-9 * np.eye(len(self.hessian))) / self.scale / self.scale[:, None]
        )


def renumbered(features: Iterable[Expr], numbers: np.ndarray) -> tuple[Expr, ...]:
    values = iter(numbers.tolist())
    return tuple(with_weights(feature, values) for feature in features)


def quadratic_model(problem: Problem, model: Candidate, keep_simple: bool = False) -> QuadraticModel:
    """Gauss-Newton's, by variable projection. A sample tells the Hessian well enough."""
    local, design, outputs = (
        WorkingResponse.of(problem, model),
        problem.design(model.features).narrow,
        problem.outputs,
    )
    present = np.array([weight.value for feature in model.features for weight in free_weights(feature)])
    owners = [1 + index for index, term in enumerate(design.terms) for _ in term.slopes]
    slopes = [Block(slope) for term in design.terms for slope in term.slopes]
    blocks, sample = [Block(local.residual), *slopes, *design.blocks], problem.rows.first(SAMPLE)
    sums = products(sample, local.roots, blocks, len(blocks)) * (problem.length / sample.length)
    toward = sums[:outputs] if sample == problem.rows else products(problem.rows, local.roots, blocks, 1)
    own, rest = slice(outputs, outputs + len(slopes)), slice(outputs + len(slopes), None)
    valid = np.isfinite(sums.diagonal()[own]) & np.isfinite(toward[:, own]).all(axis=0)
    gram, crossed = np.where(np.outer(valid, valid), sums[own, own], 0), np.where(valid, sums[rest, own], 0)
    basis = np.eye(design.count) if model.intercept else uncentring(design)
    terms, crossed = basis.T @ sums[rest, rest] @ basis, basis.T @ crossed
    explained = np.linalg.solve(terms + np.diag(JITTER * len(terms) * terms.diagonal() + 1e-300), crossed)
    toward = np.where(valid, toward[:, own], 0) - toward[:, rest] @ basis @ explained
    root = np.sqrt(local.precision)[:, None]
    coef = model.coef[:, owners] * root / [reach for term in design.terms for reach in term.reaches]
    size = abs(coef).max(axis=0) + 1e-300  # taken out, so that no square overflows
    coef /= size
    hessian = (gram - crossed.T @ explained) * (coef.T @ coef)
    moves = hessian.diagonal() > 1e-11 * gram.diagonal() * (coef**2).sum(axis=0)
    if keep_simple:
        moves &= [abs(value) not in SIMPLE for value in present]
    scale = np.sqrt(np.where(moves, hessian.diagonal(), np.inf))
    gradient = -(toward * coef * root).sum(axis=0) / scale
    return QuadraticModel(present, scale * size, hessian / scale / scale[:, None], gradient)


def polish(
    problem: Problem, model: Candidate, steps: int, damping: float = 1e-3, keep_simple: bool = False
) -> Candidate:
    """The model after up to `steps` trial steps; each is kept only if it improves the score.

    While steps promise most of what is left of the loss, the model is on its way to exact and gets more.
    """
    near = None
    for number in range(steps + STEPS_TO_EXACT):
        is_done = number >= steps and model.loss > PRECISE**2
        if is_done or not any(map(free_weights, model.features)) or not problem.in_time():
            break
        near = near or quadratic_model(problem, model, keep_simple)
        step = -np.linalg.solve(near.hessian + damping * np.eye(len(near.hessian)), near.gradient)
        if not -step @ near.gradient > SETTLED * (3 if steps < 4 else 0.1):
            break
        moved = renumbered(model.features, near.present + step / near.scale)
        trial = judge_as_written(problem, moved, model, model.intercept)
        if trial and trial.score < model.score:
            model, near, damping = trial, None, max(damping * 0.1, 1e-11)
        else:
            damping = damping * 20 + 1e-3
    return model


def move_thresholds(problem: Problem, model: Candidate) -> Candidate:
    """A threshold has no gradient. Each goes to where the loss is least at the present coefficients."""
    features = model.features
    for test in dict.fromkeys(
        part for each in features if not each.is_table for part in each.walk() if part.op == Op.SPLIT
    ):
        if problem.in_time():
            moved = test._replace(w1=_best_threshold(problem, model, test))
            features = tuple(replaced(feature, test, moved) for feature in features)
    trial = judge(problem, features, model, model.intercept) if features != model.features else None
    return best([model, trial])


def _best_threshold(problem: Problem, model: Candidate, test: Expr) -> float:
    local, table, sample = WorkingResponse.of(problem, model), problem.table, problem.space.sample
    jump = ZERO  # how far the linear predictor moves where the test holds
    for index, feature in enumerate(model.features):
        if not feature.is_table and test in feature.walk():
            on, off = (
                table.values(replaced(feature, test, Expr(Op.BOOL_CONSTANT, w1=w))) for w in (1.0, 0.0)
            )
            jump += (on - off) * (model.coef[:, 1 + index, None] / problem.term(feature).scale)
    jump = problem.rows.store(jump) if problem.length <= SAMPLE else jump
    rise = jump * (jump * (1 - 2 * table.values(test)) - 2 * local.residual) * local.weights

    distinct = np.unique(test.w0 * evaluate(test.children[0], sample, sample.shape[1]))
    operand, threshold, is_sample = (
        table.values(test.children[0]) * test.w0,
        test.w1,
        problem.length <= len(table.sample),
    )
    # By rank in the sample, the places to try are dense near the present one and then ever further apart.
    away = np.geomspace(
        len(table.sample) / problem.length, len(distinct), SAMPLE_PLACES if is_sample else PLACES
    )
    away = np.floor(away) - 1 if is_sample else away
    for _ in range(1 if is_sample else ZOOMS):
        ranks = np.arange(len(distinct))
        here = (
            np.searchsorted(distinct, threshold) - 0.5 if is_sample else np.interp(threshold, distinct, ranks)
        )
        tried = np.interp((here + np.r_[-away, away]).clip(0.5, len(distinct) - 1.5), ranks, distinct)
        cuts = np.unique(np.r_[tried, threshold])
        rises = np.cumsum(problem.rows.histograms(operand.bin(cuts), [len(cuts)], rise) @ local.precision)
        place = int(np.nan_to_num(rises, nan=np.inf).argmin())
        if not rises[place] < rises[np.searchsorted(cuts, threshold)] - 3 * SETTLED:
            break
        threshold = float(cuts[place])
    return threshold


def retuned(problem: Problem, model: Candidate, steps: int) -> Candidate:
    """With all its numbers tuned; and if it is a law, with or without its intercept."""
    model = polish(problem, move_thresholds(problem, model), steps, 1e-2 if steps < 3 else 1e-3)
    if not (model.is_law and may_lack_intercept(problem)):
        return model
    other = judge_as_written(problem, model.features, None, not model.intercept)
    return best([model, other and polish(problem, other, steps)])


def may_lack_intercept(problem: Problem) -> bool:
    """Under a link, an intercept of 0 would mean nothing special, and a quantile needs one to be right."""
    return problem.likelihood.is_quadratic and problem.outputs == 1


def replaced(node: Expr, old: Expr, new: Expr) -> Expr:
    if node == old:
        return new
    if node.is_table:
        return node
    return node._replace(children=tuple(replaced(each, old, new) for each in node.children))
