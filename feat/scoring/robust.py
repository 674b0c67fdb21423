"""How much more than its plain standard error a term can gain by chance, where rows are not alike or not
independent. The result, a ratio of variances, is its inflation."""

from typing import Any

import numpy as np

from feat.backends.values import Values
from feat.program.evaluate import evaluate
from feat.scoring.problem import Problem
from feat.scoring.table import SAMPLE
from feat.scoring.terms import Term

CHANCE = 4.0  # the deviance that chance gives a term that was picked for its gain, its own nats aside
MOST_LEVERAGE = 0.98
UNEVEN = 1.2  # even noise looks this uneven by chance
BORROWED_ROWS = 4  # what the other rows say of the noise on those that a term leans on
MOST_OUTPUTS = 4
FEWEST_ROWS = 6  # up to so many, every term rests on a row or two


def is_needed(problem: Problem) -> bool:
    """No few rows can sway a full sample, unless they come in clusters."""
    return problem.length < SAMPLE or bool(problem.table.clusters)


def inflation(
    problem: Problem, lines: Values, errors: Values, weights: Values, leverage: Values
) -> np.ndarray:
    """For the regressors `lines`. `errors` are the weighted residuals, whose variance should be `weights`.
    It is HC3's robust variance over the plain one."""
    rows, squared = problem.rows, np.square(lines)
    left_out = rows.mean_line(np.square(errors)) / np.square(1 - leverage.clip(0.0, MOST_LEVERAGE))
    sums = rows.sums([squared * rows.store(left_out), squared * weights, np.square(squared * weights)])
    robust, plain, lumped = sums.reshape(3, -1) + 1e-300
    # Noise that only a few rows vouch for may be far larger: Student's t against the normal.
    spread = 3 * CHANCE / (plain**2 / lumped + BORROWED_ROWS)
    return np.maximum(robust / plain / UNEVEN, 1) * np.expm1(spread) / spread


def clustering(
    problem: Problem, lines: Values, errors: Values, weights: Values, spent: Any = 0.0
) -> np.ndarray:
    """Moulton's excess over that, for each way that rows cluster. Each line has `spent` so many degrees of
    freedom, which have made the clusters' errors look smaller as far as the line is alike within them."""
    rows, found = problem.rows, np.zeros(lines.lines)
    if not problem.table.clusters:
        return found
    first = rows.store(errors)[:MOST_OUTPUTS]
    own_weights, *own_errors = rows.sums([np.square(weights), np.square(first)])
    plain, own_lines = (
        rows.sums([np.square(lines) * weights, np.square(lines * weights)]).reshape(2, -1) + 1e-300
    )
    for cluster, count in problem.table.clusters:
        sums = rows.histograms(cluster, [count], [weights, first, lines * weights])
        weight, error, line = np.split(np.square(sums).sum(axis=0), [1, 1 + first.lines])
        if (pairs := weight[0] - own_weights) > 1e-9 * own_weights:
            total, shared = sums[:, 0].sum(), np.maximum(line - own_lines, 0) / plain
            left = 1 - (1 + np.sum(spent * np.minimum(shared * total / pairs, 1))) * weight[0] / total**2
            found += max(float(np.mean(error / max(left, 0.05) - own_errors)), 0) / pairs * shared
    return found


def swallowed(problem: Problem, table: Term, fitted: Values, weights: Values) -> float:
    """The variance that a table's residuals hide: a cell takes in a wild row or group as far as it has no
    others."""
    rows, square = problem.rows, np.square(fitted) * weights
    own = weights if table.factor is None else weights * np.square(table.factor)
    lines = [1.0, own, own * square * square, square]
    count, weight, hidden, plain = rows.histograms(table.values, [table.levels], lines).T
    groups = 0 if problem.table.sample.groups is None else problem.table.clusters[0][1]
    together = np.minimum(problem.table.rows.length / groups, count) if groups else 1.0
    return float((together * hidden / (weight + 1e-300)).sum() / (plain.sum() + 1e-300))


def without_two_rows(problem: Problem, term: Term) -> float:
    """Half a formula's variance, over what is left of it without its two most extreme rows. The evidence
    for it has to outlast that, so that no term rests on a row or two."""
    if term.levels or term.is_plain or not FEWEST_ROWS < problem.length < SAMPLE:
        return 1.0
    if term.reliance is None:
        weights = problem.sample_weights
        values = (evaluate(term.feature, problem.table.sample.columns, len(weights)) - term.mean) / term.scale
        rest = np.argpartition(weights * np.square(values), -2)[:-2]
        values, weights = values[rest], weights[rest]
        left = np.square(values - values @ weights / weights.sum()) @ weights / len(weights)
        term.reliance = float(1 / (2 * left + 1e-40))
    return term.reliance
