"""A model's terms on the rows, and every sum over the rows that the linear fit needs of them."""

from collections.abc import Sequence

import numpy as np

from feat.scoring.level_sums import add_by_level, add_level_pairs, add_levels
from feat.scoring.profiles import Profile


class Design:
    """Its columns are the intercept, each standardised formula, and then an indicator for each level of each
    effect. Indicators are never written out. `profiles` has the effects last."""

    def __init__(self, profiles: Sequence[Profile], rows: int, centred: bool = True) -> None:
        """Without `centred`, the intercept's column is all zeros and the formulas keep their means."""
        formulas = [each for each in profiles if not each.levels]
        self.widths = np.array([each.levels or 1 for each in profiles], np.intp)
        self.starts = 1 + np.cumsum(self.widths) - self.widths  # each term's first column
        self.count, self.dense_count, self.centred = 1 + int(self.widths.sum()), 1 + len(formulas), centred
        self._dense = np.empty((self.dense_count, rows))
        self._dense[0] = centred
        for row, each in zip(self._dense[1:], formulas, strict=True):
            row[:] = each.values if centred else each.values + each.mean / each.scale
        self._places = np.empty((len(profiles) - len(formulas), rows), np.int32)
        for index, row in enumerate(self._places, len(formulas)):  # a row of no level goes to a spare column
            row[:] = np.where(
                profiles[index].values < 0, self.count, self.starts[index] + profiles[index].values
            )

    def gram(self, weights: np.ndarray) -> np.ndarray:
        """The weighted products of all pairs of columns."""
        rooted = self._dense * np.sqrt(weights)
        if not len(self._places):
            return rooted @ rooted.T
        gram, dense = np.zeros((self.count + 1, self.count + 1)), self.dense_count
        add_by_level(self._dense, weights, self._places, gram)
        gram[dense:, :dense] = gram[:dense, dense:].T
        gram[:dense, :dense] = rooted @ rooted.T
        add_level_pairs(weights, self._places, gram)
        return gram[:-1, :-1]

    def products(self, vectors: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """(vectors, columns): the weighted product of each vector over the rows with each column."""
        sums = np.zeros((len(vectors), self.count + 1))
        sums[:, : self.dense_count] = (vectors * weights) @ self._dense.T
        if len(self._places):
            add_by_level(np.ascontiguousarray(vectors), weights, self._places, sums)
        return sums[:, :-1]

    def combine(self, coef: np.ndarray) -> np.ndarray:
        """(combinations, rows), from a coefficient for each column."""
        total = coef[:, : self.dense_count] @ self._dense
        if len(self._places):
            add_levels(np.pad(coef, ((0, 0), (0, 1))), self._places, total)
        return total

    def noisiness(
        self, inverse: np.ndarray, curvature: np.ndarray, squares: np.ndarray, most_leverage: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """For each formula: its robust variance over the plain one (HC3), and how many rows it rests on.

        `inverse` is that of `gram(curvature)`, and `squares` what `curvature` should equal on average.
        """
        pull = self.combine(inverse[: self.dense_count])
        leverage = np.einsum("fr,fr->r", pull, self._dense) * curvature
        pull = np.square(pull[1:], out=pull[1:])
        plain, robust = (
            np.array([curvature, squares / (1 - np.clip(leverage, 0, most_leverage)) ** 2]) @ pull.T
        )
        return robust / (plain + 1e-300), plain**2 / (np.square(pull, out=pull) @ curvature**2 + 1e-300)

    def by_term(self, values: np.ndarray) -> np.ndarray:
        """Adds up, along the last axis, what the columns of each term hold."""
        return np.add.reduceat(values, self.starts, axis=-1) if len(self.starts) else values[..., :0]
