"""exp, log, sin and tanh on lanes, as polynomials good to a few units in float32's last place."""

import math
from typing import Any

from feat.backends.cpu.lanes import binary_exponent, equal, maximum, minimum, nearest, power_of_two, where
from feat.backends.jit import inlined

# Each constant is split so that a whole number times its head is exact.
LN2_HEAD, LN2_TAIL = 0.693359375, math.log(2) - 0.693359375
PI_HEAD, PI_TAIL = 3.140625, math.pi - 3.140625
SMALLEST_NORMAL = 2.0**-126


@inlined
def exp(x: Any) -> Any:
    """0 below -87.7 and infinite above 88.4."""
    x = maximum(minimum(x, 88.9), -88.0)
    k = nearest(x * (1 / math.log(2)))
    r = x - k * LN2_HEAD - k * LN2_TAIL
    series = 1 + r * (1 + r * (1 / 2 + r * (1 / 6 + r * (1 / 24 + r * (1 / 120 + r * (1 / 720))))))
    return series * power_of_two(k)


@inlined
def log_abs(x: Any) -> Any:
    """Minus infinity at 0, and at numbers too small to be normal."""
    x = abs(x)
    k = minimum(binary_exponent(x), 126)
    mantissa = x * power_of_two(-k)
    s = (mantissa - 1) / (mantissa + 1)
    q = s * s
    series = s * (2 + q * (2 / 3 + q * (2 / 5 + q * (2 / 7 + q * (2 / 9)))))
    return where(x < SMALLEST_NORMAL, -math.inf, k * math.log(2) + series)


@inlined
def sine(x: Any, half_turns: float) -> Any:
    """sin(x + half_turns * pi). The absolute error grows as |x| * 1e-7 beyond a few thousand."""
    k = nearest(x * (1 / math.pi) + half_turns)
    r = x - (k - half_turns) * PI_HEAD - (k - half_turns) * PI_TAIL
    r = maximum(minimum(r, 1.6), -1.6)
    r = where(equal(k * 0.5, nearest(k * 0.5)), r, -r)
    q = r * r
    return r + r * q * (-1 / 6 + q * (1 / 120 + q * (-1 / 5040 + q * (1 / 362880 - q * (1 / 39916800)))))


@inlined
def tanh(x: Any) -> Any:
    q = x * x
    near_zero = x + x * q * (-1 / 3 + q * (2 / 15 - q * (17 / 315)))  # where the other form cancels
    return where(q < 0.04, near_zero, 1 - 2 / (exp(2 * x) + 1))
