"""Makes actual equal expected in each level of a table, by the method of marginal totals (Bailey 1963).

A Poisson, logistic or least-squares fit does so by itself, until it is rounded. A gamma or a Tweedie fit
does not. A quantile or a Huber fit is not of the mean, so there it is the loss's gradient that balances.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from feat.backends.values import ONE, Values
from feat.model.fitted import Link
from feat.program.expression import Expr
from feat.program.tables import blank, with_table
from feat.scoring.problem import Problem
from feat.scoring.unscaled import Unscaled

MOST_PASSES = 40
BALANCED = 1e-5  # a standardised step that ends the passes
DIGITS = 4  # of a standardised number in a balanced table
OWN_LEVEL_ROWS = 20

Levels = tuple[Values, int]  # each row's level, and how many there are


def balancing_shifts(problem: Problem, linear: Values, tables: Sequence[Levels]) -> list[np.ndarray]:
    """For each table, (outputs, levels): what to add to the standardised linear predictor."""
    shifts = [np.zeros((problem.outputs, count)) for _, count in tables]
    for _ in range(MOST_PASSES):
        largest = 0.0
        for (levels, count), shift in zip(tables, shifts, strict=True):
            step = _step(problem, linear, levels, count)
            linear = problem.rows.store(linear + levels.lookup(step))
            shift += step
            largest = max(largest, float(abs(step).max()))
        if largest < BALANCED:
            break
    return shifts


def _step(problem: Problem, linear: Values, levels: Values, count: int) -> np.ndarray:
    """No finite number balances a level that has no claims or only one class, so that stays as it is."""
    likelihood = problem.likelihood

    def totals(*lines: Values) -> np.ndarray:
        weighted = [each * problem.shown_weights for each in lines]
        return problem.rows.histograms(levels, [count], weighted).T.reshape(len(lines), -1, count)

    if likelihood.link is Link.LOG:
        actual, expected = totals(likelihood.y, np.exp(likelihood.predictor(linear)))
        return np.log(np.where((actual > 0) & (expected > 0), actual / np.maximum(expected, 1e-300), 1.0))
    gradient, curvature = likelihood.derivatives(linear)
    step = -totals(gradient)[0] / np.maximum(totals(curvature)[0], 1e-300)
    if likelihood.link is Link.IDENTITY:
        return step
    seen = totals(likelihood.y)[0]
    is_mixed = (seen > 0) & ((seen < totals(ONE)[0] * (1 - 1e-9)) | (likelihood.link is Link.HAZARD))
    return np.where(is_mixed, step.clip(-1, 1), 0.0)


def decimals(problem: Problem) -> list[int]:
    """For each output, the places to which a number must be kept for its level to stay in balance."""
    return [DIGITS - int(np.floor(np.log10(unit))) for unit in problem.likelihood.scale[:, 0]]


def with_balanced_effects(problem: Problem, terms: Unscaled) -> Unscaled:
    """A required effect has a feature for each output in turn. Rows of no known level have the intercept
    alone: it balances them if there are enough, and otherwise gives them the table's mean."""
    likelihood, rows, digits = problem.likelihood, problem.rows, decimals(problem)
    features, intercept = list(terms.features), terms.intercept.copy()
    effects = problem.terms(dict.fromkeys(problem.task.balanced))

    def linear() -> Values:
        total = problem.table.total(rows, features, terms.coef, intercept)
        return rows.store((total - likelihood.centre) / likelihood.scale)

    def places(effect: Expr) -> Iterator[tuple[int, int]]:
        return enumerate(place for place, each in enumerate(features) if blank(each) == effect)

    tables, weights = [], rows.mean_line(likelihood.derivatives(linear())[1] * problem.weights)
    for term in effects:
        counts, shares = rows.histograms(term.values, [term.levels], [ONE, weights]).T
        if rows.length - counts.sum() >= OWN_LEVEL_ROWS:
            last = (term.values < 0) * (term.levels - term.values)
            tables.append((term.values + last, term.levels + 1))
            continue
        tables.append((term.values, term.levels + 1))
        for output, place in places(term.feature):
            table = np.array(features[place].table)
            mean = round(float(np.average(table, weights=shares + 1e-300)), digits[output])
            features[place] = with_table(term.feature, np.where(counts > 0, table - mean, 0.0).tolist())
            intercept[output] += mean
    for term, shift in zip(effects, balancing_shifts(problem, linear(), tables), strict=True):
        for output, place in places(term.feature):
            own = shift[output] * likelihood.scale[output]
            unknown = round(float(own[-1]), digits[output])
            table = (features[place].table + own[:-1] - unknown).round(digits[output]) + 0.0
            features[place] = with_table(term.feature, table.tolist())
            intercept[output] = float(f"{intercept[output] + unknown:.13g}")
    return Unscaled(tuple(features), terms.coef, intercept)
