"""Numbers as people write them: 350,000 and 0.00035, never 3.5e+05."""

import math
from collections.abc import Sequence
from decimal import Decimal

LARGEST, SMALLEST = 1e13, 1e-6  # beyond these, the zeros cannot be counted by eye
_RAISED = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def readable(value: float, digits: int = 3) -> str:
    """To this many significant digits. Four digits before the point stay whole and unbroken, as years do."""
    if not math.isfinite(value):
        return "n/a"
    rounded = f"{value + 0.0:.{max(digits, 4) if 1e3 <= abs(value) < 1e4 else digits}g}"
    if value and not SMALLEST <= abs(value) < LARGEST:
        mantissa, exponent = f"{Decimal(rounded).normalize():e}".split("e")
        return f"{mantissa}\u00d710{str(int(exponent)).translate(_RAISED)}"
    return f"{Decimal(rounded):{',' if abs(float(rounded)) >= 1e4 else ''}f}"


def distinct(values: Sequence[float], digits: int = 3) -> list[str]:
    """With more digits where that is what tells them apart."""
    reach = max(values) - min(values)
    if not 0 < reach < math.inf:
        return [readable(value, digits) for value in values]
    return [readable(value, max(digits, 2 + int(math.log10(abs(value) / reach or 1)))) for value in values]
