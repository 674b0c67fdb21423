"""The prior on the coefficients, whose strength the data sets.

A term's standardised coefficient, or each level's number in an effect, is normal about 0 with a variance
of the term's own. Those variances scatter about one that the model shares, so many weak terms are shrunk
together as in ridge regression, and a strong one is left alone.
"""

from typing import NamedTuple

import numpy as np

from feat.scoring.likelihood import Likelihood

TAILS = 2.0  # the degrees of freedom of that scatter: fewer let the terms differ more
LEAST_VARIANCE = 1e-40


class Prior(NamedTuple):
    variances: np.ndarray  # (targets or 1, terms): classes share them
    scale: np.ndarray  # (targets or 1, 1): the shared variance
    tails: float

    @classmethod
    def vague(cls, likelihood: Likelihood, terms: int) -> "Prior":
        """Several targets share their formulas, but a term may be nothing to one: they share no variance."""
        targets = len(likelihood.units)
        variances = np.full((targets, terms), likelihood.prior_variance)
        return cls(variances, np.ones((targets, 1)), TAILS if targets == 1 else 0.0)

    def given(self, squares: np.ndarray, fitted: np.ndarray) -> "Prior":
        """MacKay's update, from each term's squared coefficients and how many of them the data determines."""
        variances = (squares + self.tails * self.scale + LEAST_VARIANCE) / (fitted + self.tails + 1e-9)
        return self._replace(variances=variances)

    def rescaled(self, squares: np.ndarray, fitted: np.ndarray) -> "Prior":
        """`given`, with the shared variance estimated too."""
        prior = self
        for _ in range(3 if self.tails and squares.size else 0):
            share = 1 / (squares + self.tails * prior.scale)
            scale = ((share * squares).sum() + LEAST_VARIANCE) / ((share * fitted).sum() + 1e-9)
            prior = prior._replace(scale=np.full((1, 1), max(scale, LEAST_VARIANCE)))
        return prior.given(squares, fitted)

    def price(self, fitted: np.ndarray) -> np.ndarray:
        """The deviance that each term's variance costs, by how far it is from the shared one."""
        if not self.tails:
            return 2 * np.clip(fitted, 1 / len(fitted), 1)  # a term that no target uses is not free
        ratio = self.scale / self.variances
        return self.tails * (ratio - 1 - np.log(ratio))
