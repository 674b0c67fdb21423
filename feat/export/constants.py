"""Numbers as a textbook prints them: 2 for 2.0, 4*pi/3 for 4.18879..., and x**(3/2)."""

import math
from fractions import Fraction

import sympy as sp

CLOSE = 1e-13  # an exact law's constant is fitted this closely, and a chance number never is
LARGEST_INTEGER = 1e6
LARGEST_NUMERATOR, LARGEST_DENOMINATOR = 64, 12
_UNITS = (
    sp.S.One,
    sp.pi,
    1 / sp.pi,
    sp.pi**2,
    sp.sqrt(2),
    sp.sqrt(3),
    sp.sqrt(sp.pi),
    1 / sp.sqrt(2 * sp.pi),
)
_SIZES = [float(unit) for unit in _UNITS]
_COMPARING = sp.Heaviside, sp.sign, sp.Rel


def named(value: float, is_exponent: bool = False) -> sp.Expr | None:
    """The simple number that `value` is. A short decimal such as 2.4 is left as it is."""
    if value.is_integer():
        return sp.Integer(int(value)) if abs(value) <= LARGEST_INTEGER else None
    if not 0.01 < abs(value) < 1000:
        return None
    for unit, size in zip(_UNITS, _SIZES, strict=True):
        share = Fraction(value / size).limit_denominator(LARGEST_DENOMINATOR)
        if abs(share.numerator) <= LARGEST_NUMERATOR and math.isclose(share * size, value, rel_tol=CLOSE):
            is_decimal = unit == 1 and share.denominator > 1 and 1000 % share.denominator == 0
            is_customary = share.denominator <= 4 if is_exponent else abs(share) == 0.5
            return None if is_decimal and not is_customary else sp.Rational(share) * unit
    return None


def tidy(expression: sp.Basic, is_exponent: bool = False, halves: bool = True) -> sp.Basic:
    """With every simple number named. A threshold keeps its very digits, so that a tie stays a tie.

    Without `halves`, 0.5 is named only in an exponent.
    """
    if expression.is_Float and (halves or is_exponent or abs(float(expression)) != 0.5):
        simple = named(float(expression), is_exponent) if abs(expression) <= LARGEST_INTEGER else None
        return expression if simple is None else simple
    if isinstance(expression, _COMPARING):
        return expression
    parts = tuple(tidy(part, expression.is_Pow and k == 1, halves) for k, part in enumerate(expression.args))
    if parts == expression.args:
        return expression
    if isinstance(
        expression, sp.Function | sp.Max | sp.Min
    ):  # evaluating would write Abs(exp(x)) as exp(re(x))
        return expression.func(*parts, evaluate=False)
    return expression.func(*parts)
