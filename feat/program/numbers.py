"""Numbers as a reader likes them: simple ones such as 2, 3/2 and 4*pi, and otherwise few digits."""

import math
from typing import NamedTuple

import numpy as np


class Simple(NamedTuple):
    text: str
    nats: float  # what it takes to guess it


def _simple_numbers() -> dict[float, Simple]:
    found = {}
    for p, q in ((p, q) for p in range(1, 13) for q in (1, 2, 3, 4, 5, 6, 8) if math.gcd(p, q) == 1):
        nats, over = 1 + math.log(p * q), f"/{q}" * (q > 1)
        found[p / q] = Simple(f"{p}/{q}" if q % 3 == 0 else f"{p / q:g}", nats)
        found[p * math.pi / q] = Simple(f"{p}*pi{over}".removeprefix("1*"), nats + 4)
        found[p / (q * math.pi)] = Simple(f"{p}/({q}*pi)" if q > 1 else f"{p}/pi", nats + 4)
    return found


SIMPLE = _simple_numbers()  # by size
_VALUES, _NATS = np.array([(value, each.nats) for value, each in SIMPLE.items()]).T


def nearest_simple(value: float, variance: float) -> tuple[float, float]:
    """The simple number that best stands for an estimate, and the deviance of its misfit and its nats."""
    with np.errstate(all="ignore"):
        costs = np.nan_to_num((_VALUES - abs(value)) ** 2 / variance, nan=np.inf) + 2 * _NATS
    return math.copysign(_VALUES[costs.argmin()], value), float(costs.min())


def as_meant(value: float) -> float:
    """17.9 for float32's 17.899999618530273, and 0.1221 for a product's 0.12210000000000001."""
    value = float(value)
    if abs(value) in SIMPLE or value.is_integer() or not 1e-37 < abs(value) < 1e15:
        return value
    if abs((nearby := float(f"{value:.12g}")) - value) <= 2 * math.ulp(value):
        return nearby
    return float(str(single)) if float(single := np.float32(value)) == value else value


def shortest_between(low: float, high: float) -> float:
    """The number with the fewest significant digits from `low` to `high`."""
    middle = float(low / 2 + high / 2)
    if low <= 0 <= high:
        return 0.0
    return next((x for digits in range(1, 17) if low <= (x := float(f"{middle:.{digits}g}")) <= high), middle)
