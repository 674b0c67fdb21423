"""exp, log, sin, tanh and arctan on lanes, as Taylor series good to a few units in the lanes' last place."""

import math
from typing import Any

from feat.backends.cpu.lanes import (
    binary_exponent,
    by_precision,
    equal,
    maximum,
    minimum,
    nearest,
    polynomial,
    power_of_two,
    where,
)
from feat.backends.jit import inlined

# Each constant is split so that a whole number times each of its heads is exact.
LN2_32, LN2_64 = (0.693359375, math.log(2) - 0.693359375), (0.6931471803691238, 1.9082149292705877e-10)
PI_32 = 3.140625, 9.67502593994140625e-4, 1.509957990978376e-7
PI_64 = 3.1415926218032837, 3.1786509424591713e-08, 1.2246467991473532e-16

# The series from their second terms, with as many terms as float32 needs, and as float64 does.
_exp_series = polynomial([1 / math.factorial(n) for n in range(2, 14)], 5)
_log_series = polynomial([2 / n for n in range(3, 22, 2)], 4)
_sine_series = polynomial([(-1) ** (n // 2) / math.factorial(n) for n in range(3, 22, 2)], 5)
_arctan_series = polynomial([(-1) ** (n // 2) / n for n in range(3, 42, 2)], 8)


@inlined
def _exp_parts(x: Any) -> tuple[Any, Any]:
    """r and s such that exp(x) = (1 + r) * s."""
    head, tail = by_precision(x, LN2_32, LN2_64)
    k = nearest(x * (1 / math.log(2)))
    r = x - k * head - k * tail
    return r + r * r * _exp_series(r), power_of_two(k)


@inlined
def exp(x: Any) -> Any:
    """0 just before the result would be too small to be normal, and infinite just before it overflows."""
    low, high = by_precision(x, (-88.0, 88.9), (-709.0, 709.8))
    rise, scale = _exp_parts(maximum(minimum(x, high), low))
    return (1 + rise) * scale


@inlined
def log_abs(x: Any) -> Any:
    """Minus infinity at 0, and at numbers too small to be normal."""
    x = abs(x)
    most, least = by_precision(x, (126.0, 2.0**-126), (1022.0, 2.0**-1022))
    k = minimum(binary_exponent(x), most)
    mantissa = x * power_of_two(-k)
    s = (mantissa - 1) / (mantissa + 1)
    q = s * s
    return where(x < least, -math.inf, k * math.log(2) + s * (2 + q * _log_series(q)))


@inlined
def sine(x: Any, half_turns: float) -> Any:
    """sin(x + half_turns * pi). On a large x, the error is what the rounding of x makes."""
    head, middle, tail = by_precision(x, PI_32, PI_64)
    k = nearest(x * (1 / math.pi) + half_turns)
    turns = k - half_turns
    r = maximum(minimum(x - turns * head - turns * middle - turns * tail, 1.6), -1.6)
    r = where(equal(k * 0.5, nearest(k * 0.5)), r, -r)
    q = r * r
    return r + r * q * _sine_series(q)


@inlined
def tanh(x: Any) -> Any:
    rise, scale = _exp_parts(2 * maximum(minimum(x, 20.0), -20.0))
    less_one = rise * scale + (scale - 1)
    return less_one / (less_one + 2)


@inlined
def arctan(x: Any) -> Any:
    """The series is about the nearest multiple of an eighth of a turn."""
    size = abs(x)
    is_steep, is_flat = size > math.sqrt(2) + 1, size < math.sqrt(2) - 1
    r = where(is_flat, size, where(is_steep, -1, size - 1) / where(is_steep, size, size + 1))
    q = r * r
    angle = (1 + is_steep - is_flat) * (math.pi / 4) + (r + r * q * _arctan_series(q))
    return where(x < 0, -angle, angle)
