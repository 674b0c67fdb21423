"""An input is one typed view of one column of a table. Formulas read inputs, never columns."""

from dataclasses import dataclass
from enum import IntEnum, StrEnum


class Kind(IntEnum):
    """The type of a value in a formula. At run time all three are floats."""

    FLOAT = 0
    BOOL = 1
    CATEGORY = 2


class View(StrEnum):
    """How a column's cell becomes a float."""

    NUMBER = "number"
    BOOL = "bool"  # 0 or 1
    CATEGORY = "category"  # the position in `levels`, or -1 for any other value and for a gap
    MISSING = "missing"  # 1 where the cell is a gap
    DAYS = "days"  # since 1970-01-01, with the time of day as a fraction
    MONTH = "month"  # 1 to 12
    WEEKDAY = "weekday"  # Monday is 0
    HOUR = "hour"  # 0 to 23


@dataclass(frozen=True)
class Input:
    column: str
    view: View = View.NUMBER
    fill: float = 0.0  # stands in for a gap; unused by CATEGORY and MISSING
    levels: tuple[str | float, ...] = ()  # all text or all numbers

    @property
    def kind(self) -> Kind:
        if self.view is View.CATEGORY:
            return Kind.CATEGORY
        return Kind.BOOL if self.view in (View.BOOL, View.MISSING) else Kind.FLOAT
