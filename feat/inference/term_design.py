"""A model's terms as the columns of a regression: one for a formula, and one for each number of a table."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from feat.model.fitted import Feature, Model
from feat.model.tables import Table, cell_label
from feat.program.evaluate import Columns, evaluate
from feat.program.nodes import Op
from feat.program.tables import table_of, with_table
from feat.program.text import number

MOST_COEFFICIENTS = 500  # over all the outputs. Past this, the largest tables get one each
MOST_CELLS = 2**26  # rows times those
SPANNED = 1e-9  # of a column's variance: with less left beside the others, it adds nothing


class TermDesign(NamedTuple):
    values: np.ndarray  # (columns, rows)
    terms: np.ndarray  # each column's feature
    levels: list[str | None]  # its level or knot; "" for a whole term, and None for the rows in no level
    coef: np.ndarray  # (outputs, columns): the model's own
    free: np.ndarray  # (outputs, columns): whether an output has the term

    @classmethod
    def of(cls, model: Model, columns: Columns, rows: int) -> "TermDesign":
        spread = _spread_out(model, rows)
        parts = [
            (term, *part)
            for term in model.terms
            for part in _columns(model, model.features[term], columns, rows, term in spread)
        ]
        terms, levels, sizes, values = (
            (list(each) for each in zip(*parts, strict=True)) if parts else [[]] * 4
        )
        coef = model.coef[:, terms]
        return cls(np.reshape(values, (-1, rows)), np.array(terms, np.intp), levels, coef * sizes, coef != 0)

    def with_bases(self, strata: np.ndarray) -> tuple["TermDesign", np.ndarray, np.ndarray]:
        """A table's columns add up to a constant, or to another term. So its commonest levels, as many as add
        nothing, are bases with a coefficient of 0, for which the rest make up.

        Also returns which columns those are, (outputs, columns), and what each intercept gains.
        """
        is_level = np.array([level != "" for level in self.levels], bool)
        bases, coef, gains = np.zeros_like(self.free), self.coef.copy(), np.zeros(len(self.coef))
        if not is_level.any():
            return self, bases, gains
        centred = within(self.values, strata)
        sizes, counts = np.linalg.norm(centred, axis=1), np.count_nonzero(self.values, axis=1)
        gram = centred @ centred.T / np.outer(*[np.where(sizes > 0, sizes, np.inf)] * 2)
        # Whole terms come first, then the tables from the smallest, each from its rarest level.
        is_shown = np.array([level is not None for level in self.levels])
        order = np.lexsort((counts, is_shown, self.terms, np.bincount(self.terms)[self.terms], is_level))
        for output, free in enumerate(self.free):
            left, kept = gram.copy(), []
            for column in order[(free & (counts > 0))[order]].tolist():
                if left[column, column] > SPANNED:
                    left -= np.outer(left[column], left[column]) / left[column, column]
                    kept.append(column)
                else:
                    bases[output, column] = is_level[column]
            own = bases[output]
            shares = np.linalg.solve(gram[np.ix_(kept, kept)], gram[np.ix_(kept, own)])
            coef[output, kept] += shares @ (coef[output] * sizes)[own] / sizes[kept]
            coef[output, own] = 0
            gains[output] = (self.coef[output] - coef[output]) @ self.values.mean(axis=1)
        return self._replace(coef=coef), bases, gains


def within(values: np.ndarray, strata: np.ndarray) -> np.ndarray:
    """Each line less its mean in each stratum. One that is the same throughout each becomes exactly 0."""
    _, first, strata, counts = np.unique(strata, True, True, True)
    values = values - values[:, first[strata]]
    means = np.reshape([np.bincount(strata, line) for line in values], (len(values), len(counts))) / counts
    return values - means[:, strata]


def _spread_out(model: Model, rows: int) -> set[int]:
    """The tables that there is room to estimate number by number."""
    expressions = {term: model.features[term].expression for term in model.terms}
    widths = {term: len(table_of(each).table) for term, each in expressions.items() if each.is_table}
    room = min(MOST_COEFFICIENTS, MOST_CELLS / rows) / len(model.coef) - len(expressions)
    smallest = sorted(widths, key=widths.__getitem__)
    totals = np.cumsum([widths[term] for term in smallest])
    return {term for term, total in zip(smallest, totals, strict=True) if total <= room}


def _columns(
    model: Model, feature: Feature, columns: Columns, rows: int, is_spread: bool
) -> Iterator[tuple[str | None, float, np.ndarray]]:
    """Each one's level, its number in the table, and its values."""
    if not is_spread:
        yield "", 1.0, feature.values(columns, rows)
        return
    expression, guarded = feature.expression, feature.computed
    table = table_of(expression).table
    labels = Table(with_table(expression, ()), [], np.array([table])).labels(model.inputs, _label)
    count = len(table)
    if expression.op == Op.CURVE:
        operand = evaluate(guarded.children[0], columns, rows)
        weights = np.array([np.interp(operand, expression.knots, unit) for unit in np.eye(count)])
        factor = np.ones(rows)
    else:
        cells = evaluate(with_table(table_of(guarded), range(1, count + 1)), columns, rows)
        weights = 1.0 * (cells == np.arange(1, count + 1)[:, None])
        factor = evaluate(guarded.children[1], columns, rows) if expression.op == Op.MUL else np.ones(rows)
    weights, factor = (np.nan_to_num(each, posinf=0, neginf=0) for each in (weights, factor))
    for cell, own in enumerate(weights):
        yield cell_label(labels, cell), table[cell], own * factor
    if (is_outside := ~weights.any(axis=0)).any():
        yield None, 0.0, is_outside * factor


def _label(level: str | float) -> str:
    return level if isinstance(level, str) else number(level)
