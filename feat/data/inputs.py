"""An input is one typed view of one column of a table. Formulas read inputs, never columns."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum, StrEnum

from feat.data.spelling import Spelling


class Kind(IntEnum):
    """The type of a value in a formula. At run time all three are floats."""

    FLOAT = 0
    BOOL = 1
    CATEGORY = 2


class View(StrEnum):
    """How a column's cell becomes a float.

    A gap is a null, NaN, an infinity or the empty text. A time is read by the clock that `spelling` names.
    """

    NUMBER = "number"  # a duration is in days
    BOOL = "bool"  # 0 or 1
    CATEGORY = "category"  # the position in `levels`, or -1 for any other value and for a gap
    MISSING = "missing"  # 1 where the cell is a gap
    DAYS = "days"  # since 1970-01-01, with the time of day as a fraction
    MONTH = "month"  # 1 to 12
    WEEKDAY = "weekday"  # Monday is 0
    HOUR = "hour"  # 0 to 23
    DAYOFYEAR = "dayofyear"  # 1 to 366
    GROUP = "group"  # the level's number in `table`, with any other value as a gap
    # Summaries of a cell that holds a series. An empty series has count and sum 0, and its others are gaps.
    MEAN = "mean"
    MEDIAN = "median"
    MIN = "min"
    MAX = "max"
    VARIANCE = "variance"
    SKEW = "skew"
    KURTOSIS = "kurtosis"
    SLOPE = "slope"
    COUNT = "count"
    RECENT = "recent"
    SUM = "sum"
    SINCE = "since"  # the time from the latest event to the cutoff
    LAG = "lag"  # the latest value that is at least `window` older than the cutoff


YEAR = 365.25  # days
CYCLES = {View.MONTH: 12.0, View.WEEKDAY: 7.0, View.HOUR: 24.0, View.DAYOFYEAR: YEAR}  # each one's period
DATE_VIEWS = frozenset({View.DAYS, *CYCLES})
SERIES_VIEWS = (
    frozenset(View) - DATE_VIEWS - {View.NUMBER, View.BOOL, View.CATEGORY, View.MISSING, View.GROUP}
)


@dataclass(frozen=True)
class Join:
    """How a series was attached, by the columns' names, so that an export can do the same."""

    on: str | None
    time: str
    before: str | None
    is_dated: bool  # or else its times are numbers or durations
    is_text: bool = False  # or else its values are numbers
    horizon: float = 0.0  # if above 0, a row sees only the events that are at least so much older than it

    @property
    def is_local(self) -> bool:
        """A forecast goes by its table's own clock, on which a day ago is always the same hour."""
        return self.horizon > 0


@dataclass(frozen=True)
class Input:
    column: str
    view: View = View.NUMBER
    fill: float = 0.0  # stands in for a gap; unused by CATEGORY and MISSING
    levels: tuple[str | float, ...] = ()  # all text or all numbers
    span: tuple[float, float] | None = field(default=None, compare=False)  # least and greatest in training
    spelling: Spelling | None = field(default=None, compare=False)  # None in a model of version 1
    table: tuple[float, ...] = ()  # a statistic of each level's rows in training
    mean_of: str = ""  # what `table` is the mean of, as formulas write it; it is a count if this is empty
    window: float = 0.0  # a summary is of this much time, up to the last moment that a row sees; 0 for all
    level: str | None = None  # of a series of text: `count`, `since` and `mean`, its share, are of this level
    join: Join | None = field(default=None, compare=False)  # of a series
    is_whole: bool | None = field(default=None, compare=False, repr=False)  # in training, if that is known

    def spelled(self, spelling: Spelling) -> "Input":
        """With its column's spelling, less the aliases of values that no formula can name."""
        levels = set(self.levels)
        aliases = tuple(pair for pair in spelling.aliases if pair[1] in levels)
        return replace(self, spelling=replace(spelling, aliases=aliases))

    @property
    def kind(self) -> Kind:
        if self.view is View.CATEGORY:
            return Kind.CATEGORY
        return Kind.BOOL if self.view in (View.BOOL, View.MISSING) else Kind.FLOAT


def month_and_day(inputs: Sequence[Input]) -> tuple[int, ...]:
    """The two columns that spell a date in numbers, or none. One alone may be a time that has passed."""
    named = {
        item.column.lower(): number
        for number, item in enumerate(inputs)
        if item.view is View.NUMBER and item.span and item.span[0] >= 1 and item.span[1] <= 31
    }
    return (named["month"], named["day"]) if {"month", "day"} <= named.keys() else ()
