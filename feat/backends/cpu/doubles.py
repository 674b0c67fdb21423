"""Every node's value on lanes of float64, good to a few units in the last place."""

import math
from typing import Any

from feat.backends.cpu import nodes
from feat.backends.cpu.lanes import binary_exponent, equal, maximum, minimum, nearest, power_of_two, where
from feat.backends.jit import inlined
from feat.program.nodes import Op

# Each constant is split so that a whole number times each of its heads is exact.
LN2_HEAD, LN2_TAIL = 0.6931471803691238, 1.9082149292705877e-10
PI_HEAD, PI_MIDDLE, PI_TAIL = 3.1415926218032837, 3.1786509424591713e-08, 1.2246467991473532e-16
SMALLEST_NORMAL = 2.0**-1022

# Taylor series from their second terms, the highest power first.
EXP = tuple(1 / math.factorial(n) for n in range(13, 1, -1))
LOG = tuple(2 / n for n in range(21, 1, -2))
SINE = tuple((-1) ** (n // 2) / math.factorial(n) for n in range(21, 1, -2))


@inlined
def value(op: int, a: Any, b: Any, condition: Any) -> Any:
    if op == Op.EXP:
        return _exp(a)
    if op == Op.SIN or op == Op.COS:
        return _sine(a, 0.5 if op == Op.COS else 0.0)
    if op == Op.TANH:
        rise, scale = _exp_parts(2 * maximum(minimum(a, 20.0), -20.0))
        less_one = rise * scale + (scale - 1)
        return less_one / (less_one + 2)
    if op == Op.LOG:
        return _log_abs(a)
    if op == Op.POW:
        return where(equal(b, 0), 1, _exp(b * _log_abs(a)))
    if op == Op.LOGIT:
        return 1 / (1 + _exp(-a))
    if op == Op.GAUSS or op == Op.GAUSS2D:
        return _exp((a - b) * (b - a) if op == Op.GAUSS else (a * a + b * b) * -0.5)
    return nodes.value(op, a, b, condition)


@inlined
def _series(x: Any, terms: tuple[float, ...]) -> Any:
    total = x * terms[0] + terms[1]
    for term in terms[2:]:
        total = total * x + term
    return total


@inlined
def _exp_parts(x: Any) -> tuple[Any, Any]:
    """r and s such that exp(x) = (1 + r) * s."""
    k = nearest(x * (1 / math.log(2)))
    r = x - k * LN2_HEAD - k * LN2_TAIL
    return r + r * r * _series(r, EXP), power_of_two(k)


@inlined
def _exp(x: Any) -> Any:
    """0 below -708.8 and infinite above 709.5."""
    rise, scale = _exp_parts(maximum(minimum(x, 709.8), -709.0))
    return (1 + rise) * scale


@inlined
def _log_abs(x: Any) -> Any:
    """Minus infinity at 0, and at numbers too small to be normal."""
    x = abs(x)
    k = minimum(binary_exponent(x), 1022)
    mantissa = x * power_of_two(-k)
    s = (mantissa - 1) / (mantissa + 1)
    q = s * s
    return where(x < SMALLEST_NORMAL, -math.inf, k * math.log(2) + s * (2 + q * _series(q, LOG)))


@inlined
def _sine(x: Any, half_turns: float) -> Any:
    """sin(x + half_turns * pi). Beyond 1e8, the error is what the rounding of x makes."""
    k = nearest(x * (1 / math.pi) + half_turns)
    turns = k - half_turns
    r = maximum(minimum(x - turns * PI_HEAD - turns * PI_MIDDLE - turns * PI_TAIL, 1.6), -1.6)
    r = where(equal(k * 0.5, nearest(k * 0.5)), r, -r)
    q = r * r
    return r + r * q * _series(q, SINE)
