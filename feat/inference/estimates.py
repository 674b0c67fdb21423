"""A model's coefficients estimated afresh on some rows, with robust standard errors.

The formulas are taken as given, so the intervals hold only on rows that had no part in choosing them.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from feat.data.survival import FollowUp
from feat.inference.families import Family, Objective, objectives
from feat.inference.newton import minimise
from feat.inference.term_design import TermDesign, within
from feat.model.fitted import Link, Model
from feat.model.text import output_names
from feat.program.evaluate import Columns
from feat.program.text import formula

VALIDITY = "The intervals are valid only on rows that the search did not see."
CONFIDENCE = 0.95
ALIASED = 1e-12  # a variance, among standardised terms, that rounding could leave
RUNNING = 0.002  # a last step in a standardised coefficient that shows there is no finite estimate
COLUMNS = ["coefficient", "std_error", "low", "high", "fitted"]


def term_table(
    model: Model,
    family: Family,
    columns: Columns,
    y: np.ndarray,
    weights: np.ndarray,
    groups: np.ndarray | None = None,
) -> pd.DataFrame:
    """A row for each output and term, and for each level or knot of a table, indexed by the term's name.

    `fitted` is the model's own coefficient, against the same base level. One that these rows cannot tell,
    such as that of a level which none of them has, is NaN. Rows of one group need not be independent.
    """
    has_intercept = model.link is not Link.HAZARD
    strata = np.zeros(len(y)) if has_intercept else FollowUp.of(y).stratum
    design, bases, gains = TermDesign.of(model, columns, len(y)).with_bases(strata)
    names = [f"feat{number}" for number in design.terms]
    texts = [formula(model.features[number].expression, model.inputs) for number in design.terms]
    levels, shipped, listed = design.levels, design.coef, design.free
    is_empty = np.array([level != "" for level in levels], bool) & ~design.values.any(axis=1)
    free = listed & ~bases & ~is_empty
    groups = None if groups is None else np.unique(groups, return_inverse=True)[1]
    # A level of one row or group fits it exactly, and so shows no error.
    units = np.arange(len(y)) if groups is None else groups
    is_lone = np.array(
        [
            bool(level) and len(np.unique(units[own != 0])) < 2
            for level, own in zip(levels, design.values, strict=True)
        ],
        bool,
    )
    if has_intercept:
        names, texts, levels = [*names, "intercept"], [*texts, "1"], [*levels, ""]
        shipped = np.column_stack([shipped, model.intercept + gains])
        listed, free = (np.pad(each, ((0, 0), (0, 1)), constant_values=True) for each in (listed, free))
        bases, is_empty, is_lone = (
            np.pad(bases, ((0, 0), (0, 1))),
            np.r_[is_empty, False],
            np.r_[is_lone, False],
        )
    linear, weights = model.linear(columns, len(y)).T, weights / weights.mean()
    values = design.values if has_intercept else within(design.values, strata)

    goals = objectives(family, y, weights, linear)
    parts = [_estimate(goal, values, linear[own], free[own], model.link, groups) for own, goal in goals]
    change, error = np.concatenate(parts, axis=1)
    coef = np.where(bases, 0.0, np.where(is_empty, np.nan, shipped + change))
    error = np.where(bases, 0.0, np.where(is_lone, np.nan, error))
    freedom = len(y) - free.sum(axis=1, keepdims=True) if groups is None else groups.max()
    reach = error * stdtrit(freedom, (1 + CONFIDENCE) / 2)
    numbers = np.stack([coef, error, coef - reach, coef + reach, shipped], axis=2)
    is_shown = listed & np.array([level is not None for level in levels], bool)
    return _frame(numbers, names, texts, levels, output_names(model))[is_shown.ravel()]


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
        running = abs(found.last_step @ to_units.T) * np.r_[values.std(axis=1), [1] if has_intercept else []]
        unknown |= running > RUNNING
    result[:, unknown] = np.nan
    return result


def _aliased(design: np.ndarray, free: np.ndarray) -> np.ndarray:
    """The terms that are constant on these rows, or a mix of the others."""
    variances, directions = np.linalg.eigh(design[free] @ design[free].T / design.shape[1])
    aliased = np.zeros(len(free), bool)
    aliased[free] = (directions[:, variances < ALIASED] ** 2).sum(axis=1) > np.sqrt(ALIASED)
    return aliased


def _frame(
    numbers: np.ndarray, names: list[str], texts: list[str], levels: list[str | None], outputs: Sequence[str]
) -> pd.DataFrame:
    table = pd.DataFrame(numbers.reshape(-1, len(COLUMNS)), names * len(outputs), COLUMNS)
    if any(levels):
        table.insert(0, "level", levels * len(outputs))
    table.insert(0, "formula", texts * len(outputs))
    if len(outputs) > 1:
        table.insert(0, "output", np.repeat(outputs, len(names)))
    return table
