"""What a model keeps of the user's own form: its text, its constants and their errors."""

import math
from dataclasses import dataclass

import numpy as np

from feat.program.expression import Expr

FEWEST_DIGITS, MOST_DIGITS = 6, 15


@dataclass(frozen=True)
class Part:
    """What stands for one `?(...)`: a weighted sum of features, of which one may be the number 1."""

    features: tuple[Expr, ...]
    coef: tuple[float, ...]


@dataclass(frozen=True)
class Estimate:
    """None for what the data cannot tell."""

    name: str  # such as K, or V[treated]
    value: float
    std_error: float | None
    low: float | None  # the ends of its 95% interval
    high: float | None

    @property
    def shown(self) -> float:
        return float(self.cells[1])

    @property
    def cells(self) -> tuple[str, str, str, str]:
        """The name, the value, the error and the interval, as text."""
        if not self.std_error or self.low is None or self.high is None:
            return self.name, f"{self.value:.{FEWEST_DIGITS}g}", "n/a" if self.std_error is None else "0", ""
        known = math.ceil(math.log10(abs(self.value) / self.std_error + 1)) + 2
        value, ends = (min(max(known, least), MOST_DIGITS) for least in (FEWEST_DIGITS, 4))
        interval = f"{self.low:.{ends}g} to {self.high:.{ends}g}"
        return self.name, f"{self.value:.{value}g}", f"{self.std_error:.3g}", interval


@dataclass(frozen=True, eq=False)
class FittedForm:
    """The model's one feature is this form, with numbers for its constants."""

    text: str  # as it was given
    written: str  # with the formula that was found in place of each `?(...)`
    constants: tuple[str, ...]
    functions: tuple[tuple[str, str], ...]  # the name and the formula of each `Function`
    parts: tuple[Part, ...]
    estimates: tuple[Estimate, ...]
    # Times its transpose, it is the covariance of the constants and then of the numbers in the parts.
    root: np.ndarray
    freedom: int  # the rows, less the numbers that were fitted
    noise: float  # the standard deviation of a typical row's error; under relative noise, over its size
    floor: float | None  # under relative noise, the least that a size counts as
    notes: tuple[str, ...] = ()

    def table(self) -> str:
        rows = [("constant", "value", "std error", "95% interval"), *(each.cells for each in self.estimates)]
        name, value, error, _ = (max(map(len, cells)) for cells in zip(*rows, strict=True))
        lines = (f"    {a:{name}}  {b:>{value}}  {c:>{error}}  {d}".rstrip() for a, b, c, d in rows)
        return "\n".join(lines) if self.estimates else ""
