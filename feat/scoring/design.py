"""A model's terms on the rows, and every sum over the rows that the linear fit needs of them."""

from collections.abc import Sequence

import numpy as np

from feat.backends.lines import ONES, ZEROS
from feat.backends.sums import Effect, Terms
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
        terms = Terms([ONES if centred else ZEROS, *lines], effects, survey.columns, self.count)
        self._matrix = survey.sums.matrix(terms)
        self.gram, self.products, self.combine = (
            self._matrix.gram,
            self._matrix.products,
            self._matrix.combine,
        )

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
