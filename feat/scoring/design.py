"""A model's terms on the rows, and every sum over the rows that the linear fit needs of them."""

from collections.abc import Sequence
from copy import copy

import numpy as np

from feat.backends.lines import ONES, ZEROS, Line
from feat.backends.sums import Effect, RowSums, Terms
from feat.program.expression import Expr
from feat.program.nodes import Op
from feat.scoring.profiles import Profile, Survey


class Design:
    """Its columns are the intercept, each standardised formula, and then an indicator for each level of each
    effect. `profiles` has the effects last. The work on the rows is the device's."""

    def __init__(self, profiles: Sequence[Profile], survey: Survey, centred: bool = True) -> None:
        """Without `centred`, the intercept's column is all zeros and the formulas keep their means."""
        formulas = [each for each in profiles if not each.levels]
        self.widths = np.array([each.levels or 1 for each in profiles], np.intp)
        self.starts = 1 + np.cumsum(self.widths) - self.widths  # each term's first column
        self.count, self.dense_count, self.centred = 1 + int(self.widths.sum()), 1 + len(formulas), centred
        lines = [each.line if centred else each.line._replace(centre=0.0) for each in formulas]
        effects = [
            Effect(profiles[at].feature.children[0].column, self.starts[at])
            for at in range(len(formulas), len(profiles))
        ]
        self._sums = survey.sums
        self._open(Terms([ONES if centred else ZEROS, *lines], effects, survey.columns, self.count))

    def _open(self, terms: Terms) -> None:
        self._terms = terms
        self._matrix = matrix = self._sums.matrix(terms)
        self.gram, self.products, self.combine = matrix.gram, matrix.products, matrix.combine

    def on(self, columns: np.ndarray) -> "Design":
        """The same terms, standardised as they are here, on other rows."""
        twin = copy(self)
        twin._open(self._terms._replace(columns=columns))
        return twin

    def noisiness(
        self, inverse: np.ndarray, curvature: np.ndarray, squares: np.ndarray, most_leverage: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """For each formula: its robust variance over the plain one (HC3), and how many rows it rests on.

        `inverse` is that of `gram(curvature)`, and `squares` what `curvature` should equal on average.
        """
        robust, plain, lumped = self._matrix.spreads(inverse, curvature, squares, most_leverage)[:, 1:]
        return robust / (plain + 1e-300), plain**2 / (lumped + 1e-300)

    def by_term(self, values: np.ndarray) -> np.ndarray:
        """Adds up, along the last axis, what the columns of each term hold."""
        return np.add.reduceat(values, self.starts, axis=-1) if len(self.starts) else values[..., :0]


def raw_sum(features: Sequence[Expr], coef: np.ndarray, columns: np.ndarray, sums: RowSums) -> np.ndarray:
    """(outputs, rows): `coef` times the features' own values. An effect has its table."""
    formulas = [at for at, each in enumerate(features) if each.op != Op.EFFECT]
    blocks, effects = [np.zeros((len(coef), 1)), coef[:, formulas]], []
    for own, each in zip(coef.T, features, strict=True):
        if each.op == Op.EFFECT:
            effects.append(Effect(each.children[0].column, sum(block.shape[1] for block in blocks)))
            blocks.append(np.outer(own, each.table))
    lines, coef = [ZEROS, *(Line.of(features[at]) for at in formulas)], np.hstack(blocks)
    with np.errstate(all="ignore"):
        return sums.matrix(Terms(lines, effects, columns, coef.shape[1])).combine(coef)


def raw_ranges(features: Sequence[Expr], columns: np.ndarray, sums: RowSums) -> np.ndarray:
    """(features, 2): the least and the greatest finite value of each. For an effect, those of its table."""
    lines = [ZEROS, *(ZEROS if each.op == Op.EFFECT else Line.of(each) for each in features)]
    ranges = sums.matrix(Terms(lines, [], columns, len(lines))).ranges().T[1:]
    for ends, each in zip(ranges, features, strict=True):
        if each.op == Op.EFFECT:
            ends[:] = min(each.table), max(each.table)
    return ranges
