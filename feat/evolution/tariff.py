"""The score's prices, as a table that breeding can add up to an individual's description length."""

import math
from typing import NamedTuple

import numpy as np

from feat.program import cost

COEFFICIENT, NUMBER = 5, 4  # in deviance: about what the score finds that their digits cost
SAME_COLUMN = 3


class Tariff(NamedTuple):
    """In deviance. The fields are those of the grammar."""

    node_prices: np.ndarray
    bends: np.ndarray
    feature_price: float
    number_price: float
    column_prices: tuple[
        float, float
    ]  # of a column that the individual does not read yet, and of one it does
    nested_price: float
    wide_price: float  # times the square of the columns in one feature past the plain ones
    odd_power_price: float


def tariff(inputs: int, per_share: float) -> Tariff:
    """`per_share` is the deviance that a share of the loss is worth."""
    effort, column = cost.EFFORT * per_share, 2 * math.log(inputs + 1)
    return Tariff(
        2 * cost.NATS + effort * cost.EFFORTS,
        cost.BENDS,
        COEFFICIENT,
        NUMBER,
        (column, min(column, SAME_COLUMN)),
        2 * cost.NESTED + effort,
        effort,
        2 * cost.RARE + effort * cost.ODD_POWER,
    )
