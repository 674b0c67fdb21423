"""A model's coefficients estimated afresh on some rows, with robust standard errors.

The formulas are taken as given, so the intervals hold only on rows that had no part in choosing them.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from feat.inference.families import Family, Objective, objectives
from feat.inference.newton import minimise
from feat.model.fitted import Link, Model
from feat.model.text import output_names
from feat.program.evaluate import Columns
from feat.program.text import formula

VALIDITY = "The intervals are valid only on rows that the search did not see."
CONFIDENCE = 0.95
ALIASED = 1e-12  # a variance, among standardised terms, that rounding could leave
RUNNING = 0.002  # a last step in a standardised coefficient that shows there is no finite estimate
COLUMNS = ["coefficient", "std_error", "low", "high"]


def term_table(
    model: Model,
    family: Family,
    columns: Columns,
    y: np.ndarray,
    weights: np.ndarray,
    groups: np.ndarray | None = None,
) -> pd.DataFrame:
    """A row for each output and term, indexed by the term's name. A coefficient that these rows cannot tell,
    such as that of a level which none of them has, is NaN. Rows of one group need not be independent."""
    terms, has_intercept = model.terms, model.link is not Link.HAZARD
    names = [f"feat{number}" for number in terms] + ["intercept"] * has_intercept
    texts = [formula(model.features[number].expression, model.inputs) for number in terms]
    values = model.transform(columns, len(y)).T[terms]
    shipped = np.column_stack([model.coef[:, terms], *[model.intercept] * has_intercept])
    free = np.column_stack([model.coef[:, terms] != 0, *[np.ones(len(shipped), bool)] * has_intercept])
    linear, weights = model.linear(columns, len(y)).T, weights / weights.mean()

    goals = objectives(family, y, weights, linear)
    parts = [_estimate(goal, values, linear[own], free[own], model.link, groups) for own, goal in goals]
    change, error = np.concatenate(parts, axis=1)
    coef = shipped + change
    units = len(y) if groups is None else len(np.unique(groups))
    reach = error * stdtrit(units - free.sum(axis=1, keepdims=True) * (groups is None), (1 + CONFIDENCE) / 2)
    numbers = np.stack([coef, error, coef - reach, coef + reach], axis=2)
    return _frame(numbers, names, texts + ["1"] * has_intercept, output_names(model))[free.ravel()]


def _estimate(
    goal: Objective,
    values: np.ndarray,
    linear: np.ndarray,
    free: np.ndarray,
    link: Link,
    groups: np.ndarray | None,
) -> np.ndarray:
    """How far each coefficient moves from the model's own, and its standard error: (2, outputs, terms)."""
    rows, count, has_intercept = linear.shape[1], free.shape[1], link is not Link.HAZARD
    centre = values.mean(axis=1)
    scale = np.where(np.ptp(values, axis=1) > 0, values.std(axis=1), np.inf)
    design = np.vstack([(values - centre[:, None]) / scale[:, None], np.ones((int(has_intercept), rows))])
    to_units = np.eye(count)
    to_units[: len(values), : len(values)] /= scale
    to_units[len(values) :, : len(values)] = -centre / scale
    if not count:
        return np.zeros((2, len(linear), 0))

    found = minimise(goal, design, linear, free)
    influence = to_units @ found.influence.reshape(len(linear), count, rows)
    if groups is not None:
        influence = np.apply_along_axis(lambda each: np.bincount(groups, each), 2, influence)
    result = np.array([found.coef @ to_units.T, np.sqrt((influence**2).sum(axis=2))])
    unknown = np.array([_aliased(design, own) for own in free]) | (rows <= free.sum(axis=1, keepdims=True))
    if link is not Link.IDENTITY:
        running = abs(found.last_step @ to_units.T) * np.r_[values.std(axis=1), [1] * has_intercept]
        unknown |= running > RUNNING
    result[:, unknown] = np.nan
    return result


def _aliased(design: np.ndarray, free: np.ndarray) -> np.ndarray:
    """The terms that are constant on these rows, or a mix of the others."""
    variances, directions = np.linalg.eigh(design[free] @ design[free].T / design.shape[1])
    aliased = np.zeros(len(free), bool)
    aliased[free] = (directions[:, variances < ALIASED] ** 2).sum(axis=1) > np.sqrt(ALIASED)
    return aliased


def _frame(numbers: np.ndarray, names: list[str], texts: list[str], outputs: Sequence[str]) -> pd.DataFrame:
    table = pd.DataFrame(numbers.reshape(-1, len(COLUMNS)), names * len(outputs), COLUMNS)
    table.insert(0, "formula", texts * len(outputs))
    if len(outputs) > 1:
        table.insert(0, "output", np.repeat(outputs, len(names)))
    return table
