"""The prior on the coefficients, whose strength the data sets.

A term's standardised coefficient, or each level's number in an effect, is normal about 0 with a variance
of the term's own. Those variances scatter about one that the model shares, so many weak terms are shrunk
together as in ridge regression, and a strong one is left alone.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from feat.scoring.likelihood import Likelihood

TAILS = 2.0  # the degrees of freedom of that scatter: fewer let the terms differ more
LEAST_VARIANCE = 1e-40
FLAT = 100.0  # times the variance before the data has a say, for a term that is not shrunk


class Prior(NamedTuple):
    variances: np.ndarray  # (targets or 1, terms): classes share them
    scale: np.ndarray  # (targets or 1, 1): the shared variance
    tails: float
    is_flat: np.ndarray  # (terms,): whether the term keeps a variance so large that it is not shrunk

    @classmethod
    def vague(cls, likelihood: Likelihood, is_flat: Sequence[bool]) -> "Prior":
        """Several targets share their formulas, but a term may be nothing to one: they share no variance."""
        targets, flat = len(likelihood.units), np.array(is_flat, bool)
        variances = np.tile(np.where(flat, FLAT, 1.0) * likelihood.prior_variance, (targets, 1))
        return cls(variances, np.ones((targets, 1)), TAILS if targets == 1 else 0.0, flat)

    def given(self, squares: np.ndarray, fitted: np.ndarray) -> "Prior":
        """MacKay's update, from each term's squared coefficients and how many of them the data determines."""
        variances = (squares + self.tails * self.scale + LEAST_VARIANCE) / (fitted + self.tails + 1e-9)
        return self._replace(variances=np.where(self.is_flat, self.variances, variances))

    def rescaled(self, squares: np.ndarray, fitted: np.ndarray) -> "Prior":
        """`given`, with the shared variance estimated too."""
        prior = self
        for _ in range(3 if self.tails and not self.is_flat.all() else 0):
            share = ~self.is_flat / (squares + self.tails * prior.scale)
            scale = ((share * squares).sum() + LEAST_VARIANCE) / ((share * fitted).sum() + 1e-9)
            prior = prior._replace(scale=np.full((1, 1), max(scale, LEAST_VARIANCE)))
        return prior.given(squares, fitted)

    def price(self, fitted: np.ndarray) -> np.ndarray:
        """The deviance that each term's variance costs, by how far it is from the shared one."""
        if not self.tails:
            return 2 * np.clip(fitted, 1 / len(fitted), 1)  # a term that no target uses is not free
        ratio = np.where(self.is_flat, 1.0, self.scale / self.variances)
        return self.tails * (ratio - 1 - np.log(ratio))
