"""The nats that it takes to say which terms a model has."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import gammaln

from feat.scoring.terms import Term

ANY_TERM = 2.0  # for having terms at all, and the variance that they share
CROWD = 1.3  # the power of their number by which formulas make one more likelier; 1 for a mere set
NOVELTY = 8.0  # a formula's leaf reads a new column as readily as one that this many leaves read already


def structure_nats(terms: Sequence[Term], inputs: int) -> float:
    """Plain inputs are a subset of the table's: the more are in, the less the next one costs. A formula is
    likelier among many others than alone, and its leaves come from an urn that favours earlier columns."""
    formulas = [each.cost for each in terms if not each.is_plain]
    plain = min(len(terms) - len(formulas), inputs)
    subset = math.lgamma(inputs + 1) - math.lgamma(plain + 1) - math.lgamma(inputs - plain + 1)
    uses, each = np.bincount([leaf for cost in formulas for leaf in cost.leaves]), _in_urn(inputs)
    urn = (
        gammaln(each * inputs + uses.sum())
        - gammaln(each * inputs)
        - (gammaln(each + uses) - gammaln(each)).sum()
    )
    functions = sum(cost.nats for cost in formulas) - CROWD * math.lgamma(len(formulas) + 1)
    return ANY_TERM * bool(terms) + subset + max(float(urn) + functions, 0)


class Margins:
    """What each of many terms adds to `structure_nats`, beside some of the others."""

    def __init__(self, terms: Sequence[Term], inputs: int) -> None:
        self._inputs, self._plain = inputs, np.array([each.is_plain for each in terms], bool)
        self._nats, self._uses = (
            np.array([each.cost.nats for each in terms]),
            np.zeros((len(terms), inputs)),
        )
        for uses, each in zip(self._uses, terms, strict=True):
            for leaf in () if each.is_plain else each.cost.leaves:
                uses[leaf] += 1
        self._term, self._column = np.nonzero(self._uses)

    def given(self, inside: np.ndarray) -> np.ndarray:
        inputs, own, each = self._inputs, self._uses[self._term, self._column], _in_urn(self._inputs)
        plain = (inside & self._plain).sum() - inside
        subset = np.log(np.maximum(inputs - plain, 1) / np.maximum(plain + 1, 1))
        uses, leaves = inside @ self._uses, np.bincount(self._term, own, len(inside))
        before, total = (
            each + uses[self._column] - own * inside[self._term],
            each * inputs + uses.sum() - leaves * inside,
        )
        urn = (
            gammaln(total + leaves)
            - gammaln(total)
            - np.bincount(self._term, gammaln(before + own) - gammaln(before), len(inside))
        )
        crowd = np.log(np.maximum((inside & ~self._plain).sum() - inside + 1, 1))
        return np.where(self._plain, subset, self._nats + urn - CROWD * crowd)


def _in_urn(inputs: int) -> float:
    return min(NOVELTY / inputs, 1)
