"""Takes out of a model the features and the nodes that hardly change its predictions."""

from collections.abc import Callable, Iterator
from functools import cache

import numpy as np

from feat.data.inputs import Kind
from feat.program.expression import NUMBER_SIZE, Expr
from feat.program.nodes import CONSTANT_OPS, NODES
from feat.program.scaling import convert
from feat.scoring.candidate import Candidate, fit_features, standardise
from feat.scoring.problem import Problem
from feat.scoring.tuning import polish

MOST_TRIALS = 12
EFFORT = 800  # trials times nodes: a large model's trials are slow, and gain little
PROMISING = 10  # a cut is tried if it would cost at most this many times its saving before any retuning


def trials(fit: Candidate) -> int:
    return min(MOST_TRIALS, EFFORT // fit.size)


def prune(problem: Problem, fit: Candidate, in_time: Callable[[], bool]) -> Candidate:
    """Tries the most promising cut, retunes, and keeps it if the score gains; and again."""

    @cache
    def cuts(feature: Expr) -> list[tuple[float, int, Expr | None]]:
        """The variance that each cut loses, the nodes that it saves, and what is left of the feature."""
        ones = np.ones(len(problem.columns))
        shorter = [convert(each, ones, 0 * ones)[0] for each, _ in _hoisted(problem, feature)]
        values = problem.values([feature, *shorter])
        variance = standardise(values, problem.weights)[1][0] ** 2
        kept = (values[1:] @ values[0] / problem.rows) ** 2
        options = zip(variance * np.maximum(1 - kept, 0), shorter, strict=True)
        whole = (variance, feature.size + NUMBER_SIZE, None)
        return [
            whole,
            *((lost, feature.size - each.size, each) for lost, each in options if each.size < feature.size),
        ]

    refused: set[tuple[Expr, Expr | None]] = set()
    for _ in range(trials(fit)):
        linear = fit.linear(problem)
        local = problem.linearise(linear)
        stakes = np.square(fit.coef[:, 1:] * local.stretch).sum(axis=0) * problem.rows / local.noise
        options = [
            (stake * lost / (saved * problem.price), feature, rest)
            for feature, stake in zip(fit.features, stakes, strict=True)
            for lost, saved, rest in cuts(feature)
            if (feature, rest) not in refused
        ]
        best = min(options, key=lambda option: option[0], default=None)
        if best is None or best[0] > PROMISING or not in_time():
            break
        features = [best[2] if each == best[1] else each for each in fit.features]
        trial = fit_features(problem, list(dict.fromkeys(filter(None, features))), linear)
        if trial and (trial := polish(problem, trial, 3, 1e-6)).score < fit.score:
            fit = trial
        else:
            refused.add(best[1:])
    return fit


def _hoisted(problem: Problem, node: Expr) -> Iterator[tuple[Expr, float]]:
    """The formula with one node replaced by an operand, and a factor that brings it near the original."""
    if NODES[node.op].slopes is None:
        return
    for place, child in enumerate(node.children):
        if child.kind != Kind.FLOAT or child.op in CONSTANT_OPS:
            continue
        below = problem.feature(child)
        with np.errstate(all="ignore"):
            factor = problem.feature(node) @ below / (below @ below)
        if np.isfinite(factor) and factor:
            yield child, float(factor)
        is_second = place == len(node.children) - 1 > 0
        for shorter, inner in _hoisted(problem, child):
            children = (*node.children[:place], shorter, *node.children[place + 1 :])
            w0, w1 = (node.w0, node.w1 * inner) if is_second else (node.w0 * inner, node.w1)
            yield Expr(node.op, children, w0, w1), 1.0
