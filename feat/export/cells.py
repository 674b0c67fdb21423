"""A model's inputs as primitives over a table's cells, and the checks that `predict` makes of those cells.

An engine with readers of its own has a leaf for each way to read a column:

    number, truth (0 or not), code (a level's position, or -1), effect (a level's number in a table),
    blank (a gap in text), absent (a gap in a column of unknown type), summary (of a series),
    seconds (since 1970, in UTC), clock (the same by its own clock), zoned (whether it has a zone)

One that sees raw cells has the one leaf `cell`, and these:

    number, seconds   of a cell or a text; invalid where it cannot be read
    clock, zoned      of a cell
    text              a cell as text, which is empty for a null
    unless            empty text if the first operand holds, and otherwise the second
    strip, unstop     without white space at both ends; without full stops at the end
    lower, replace, has_digit
    among, lookup     whether it is one of the keys; that key's number in a table, or 0
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from feat.data.cells import TRUTH, gap_codes
from feat.data.encode import largest_share
from feat.data.inputs import DATE_VIEWS, SERIES_VIEWS, Input, View
from feat.data.spelling import UTC, Holds
from feat.data.zones import clock_changes, zone_of
from feat.export.columns import (
    capitals,
    gap_words,
    holds_text,
    in_any_case,
    is_dressed,
    level_keys,
    number_gaps,
)
from feat.export.primitives import Graph, Value

DAY = 86_400
_VIEW_OF = {Holds.NUMBERS: View.NUMBER, Holds.BOOLS: View.BOOL, Holds.DATES: View.DAYS}


def summary_column(inputs: Sequence[Input], item: Input) -> str:
    """Where SQL finds a summary of a series, once the rows are joined to their events."""
    return f"feat_{item.view}{inputs.index(item)}"


class Cells:
    """For an engine whose own readers raise an error where `predict` does."""

    def __init__(self, graph: Graph, inputs: tuple[Input, ...], lenient: Collection[str]) -> None:
        self.g, self.inputs, self.lenient = graph, inputs, lenient
        self.checks: list[Value] = []  # `predict` refuses a row unless all of these hold
        self.recognised: dict[str, Value] = {}

    def read(self, item: Input) -> Value:
        g = self.g
        if item.view is View.CATEGORY:
            return self.code(item)
        if item.view is View.GROUP:  # an effect is 0 for a new level
            excess = self.effect(item, [each - item.fill for each in item.table])
            return g("add", excess, item.fill) if item.fill else excess
        if item.view is View.MISSING:
            return self.missing(item)
        value = self.calendar(item.view, self.cell(item)) if item.view in DATE_VIEWS else self.cell(item)
        value = g("where", self.known(item), value, item.fill)
        return g("not", g("eq", value, 0)) if item.view is View.BOOL else value

    def cell(self, item: Input) -> Value:
        if item.view in SERIES_VIEWS:
            return self.g("summary", data=item)
        if item.view in DATE_VIEWS:
            return self.time(item)
        op = "truth" if item.view is View.BOOL else "number"
        return self.g(op, data=Input(item.column, item.view, span=item.span, spelling=item.spelling))

    def time(self, item: Input) -> Value:
        """Seconds since 1970 on the model's clock. Few engines know the zones, so a table has its changes."""
        g, zone = self.g, zone_of(item.spelling)
        seconds = self.of_time("seconds" if zone else "clock", item)
        if zone in ("", UTC):
            return seconds
        changes, offsets = clock_changes(zone)
        ahead = self.entry(g("band", seconds, data=tuple(changes)), offsets) if changes else offsets[0]
        return g("add", seconds, g("where", self.of_time("zoned", item), ahead, 0))

    def of_time(self, op: str, item: Input) -> Value:
        return self.g(op, data=Input(item.column, View.DAYS, spelling=item.spelling))  # one for all its views

    def known(self, item: Input) -> Value:
        g, cell = self.g, self.cell(item)
        return g.all(
            [g("finite", cell), *(g("not", g("eq", cell, code)) for code in gap_codes(item.spelling))]
        )

    def code(self, item: Input) -> Value:
        return self.g("code", data=item)

    def is_level(self, item: Input, position: float) -> Value:
        return self.g("eq", self.code(item), position)

    def effect(self, item: Input, table: Iterable[float]) -> Value:
        return self.g("effect", data=item, table=tuple(map(float, table)))

    def entry(self, place: Value, table: Sequence[float]) -> Value:
        return self.g("entry", place, table=tuple(table))

    def blank(self, item: Input, is_text: bool) -> Value:
        return self.g("blank" if is_text else "absent", data=item)

    def missing(self, item: Input) -> Value:
        """What a gap looks like depends on the column's type, which its other inputs tell."""
        others = (other for other in self.inputs if other.column == item.column and other != item)
        typed = next(others, None)
        if typed is None and item.spelling and item.spelling.holds in _VIEW_OF:
            typed = replace(item, view=_VIEW_OF[item.spelling.holds])
        if typed is None or holds_text(typed):
            return self.blank(item, typed is not None)
        return self.g("not", self.known(typed))

    def calendar(self, view: View, seconds: Value) -> Value:
        """By arithmetic, so that no engine's time zone or day numbering has a say."""
        g = self.g

        def whole(value: Value, divisor: float) -> Value:
            return g("floor", g("div", value, divisor))

        def rest(value: Value, divisor: float) -> Value:
            return g("sub", value, g("mul", divisor, whole(value, divisor)))

        if view is View.DAYS:
            return g("div", seconds, DAY)
        if view is View.HOUR:
            return rest(whole(seconds, 3600), 24)
        if view is View.WEEKDAY:
            return rest(g("add", whole(seconds, DAY), 3), 7)  # 1970 began on a Thursday
        if view is View.DAYOFYEAR:  # as below, from 1 January 2001, when such a period of 400 years began
            day = g("sub", whole(seconds, DAY), 11_323)
            for period in (146_097, 1_461):
                day = whole(rest(g("add", g("mul", 4, day), 3), period), 4)
            return g("add", day, 1)
        if view is not View.MONTH:
            raise NotImplementedError(f"{view.value}() has no lowering.")
        # Count from 1 March of year 0, so that a leap day ends its year. 400 years have 146,097 days,
        # 4 years have 1,461, and from March on 5 months have 153.
        day = g("add", whole(seconds, DAY), 719_468)
        for period in (146_097, 1_461):  # to the day of the century, then of the year
            day = whole(rest(g("add", g("mul", 4, day), 3), period), 4)
        since_march = whole(g("add", g("mul", 5, day), 2), 153)
        return g("add", rest(g("add", since_march, 2), 12), 1)


class CheckedCells(Cells):
    """For an engine that cannot raise an error, so that what `predict` refuses must be tested for."""

    def read(self, item: Input) -> Value:
        value = super().read(item)
        if largest := largest_share(item):
            self.checks.append(self.g("le", self.g("abs", value), largest))
        return value


class RawCells(CheckedCells):
    """For SQL and spreadsheets, where any cell may hold text."""

    def raw(self, item: Input) -> Value:
        return self.g("cell", data=Input(item.column))

    def text(self, item: Input) -> Value:
        return self.g("text", self.raw(item))

    def of_time(self, op: str, item: Input) -> Value:
        return self.g(op, self.raw(item))

    def among(self, subject: Value, keys: Iterable[str | float]) -> Value:
        return self.g("among", subject, data=tuple(keys))

    def cell(self, item: Input) -> Value:
        g = self.g
        if item.view in SERIES_VIEWS:
            if (join := item.join) and join.before is not None:
                reading = "clock" if join.is_local else "seconds"
                cutoff = g(reading if join.is_dated else "number", self.raw(Input(join.before)))
                self.checks.append(g("finite", cutoff))
            return self.raw(Input(summary_column(self.inputs, item)))
        if item.view is View.BOOL:
            text = g("lower", g("strip", self.text(item)))
            word = g("lookup", text, data=tuple(TRUTH), table=tuple(TRUTH.values()))
            value = g("where", self.among(text, TRUTH), word, g("number", text))
        elif item.view in DATE_VIEWS:
            value = self.time(item)
        else:
            value = g("number", self.raw(item), data=item.spelling if is_dressed(item) else None)
        self._check(item, g("finite", value))
        return value

    def _check(self, item: Input, is_read: Value) -> None:
        """A cell of which the engine made no value must be one that `predict` takes for a gap."""
        g = self.g
        unread = g("strip", g("unless", is_read, self.text(item)))
        is_gap = self.among(g("lower", unread), number_gaps(item))
        if words := gap_words(item):
            is_gap = g("or", is_gap, self.among(unread, words))
        self.recognised.setdefault(item.column, is_gap)
        if item.view is not View.BOOL and (item.levels or item.column in self.lenient):
            if item.view in DATE_VIEWS or is_dressed(item):  # `predict` reads more forms than the engine
                is_gap = g("or", is_gap, g("not", g("has_digit", unread)))
            else:
                is_gap = g("not", g("finite", g("number", unread)))
        self.checks.append(g("or", is_read, is_gap))

    def code(self, item: Input) -> Value:
        return self.g("sub", self.effect(item, range(1, len(item.levels) + 1)), 1)

    def is_level(self, item: Input, position: float) -> Value:
        subject, keys = self._keyed(item)
        if own := [key for key, k in keys.items() if k == position]:
            return self.among(subject, own)
        return super().is_level(item, position)

    def effect(self, item: Input, table: Iterable[float]) -> Value:
        (subject, keys), numbers = self._keyed(item), list(map(float, table))
        return self.g("lookup", subject, data=tuple(keys), table=tuple(numbers[k] for k in keys.values()))

    def entry(self, place: Value, table: Sequence[float]) -> Value:
        numbers = {position: number for position, number in enumerate(table) if number}
        return self.g("lookup", place, data=tuple(numbers), table=tuple(numbers.values()))

    def _keyed(self, item: Input) -> tuple[Value, dict[str | float, int]]:
        """The cell in the form in which it is matched, and the level that each such form stands for."""
        g, keys = self.g, level_keys(item)
        if not holds_text(item):
            subject = self.cell(item)
            is_gap = g("not", self.known(item))
        else:
            subject, is_gap = self.text(item), self.blank(item, True)
        if in_any_case(item):
            subject = g("unstop", g("strip", subject))
            for pair in capitals(item).items():  # some engines lower only ASCII
                subject = g("replace", subject, data=pair)
            subject = g("lower", subject)
        self.recognised[item.column] = g("or", is_gap, self.among(subject, keys))
        return subject, keys

    def blank(self, item: Input, is_text: bool) -> Value:
        if item.spelling:
            return self.among(self.g("strip", self.text(item)), ["", *gap_words(item)])
        return self.among(self.g("lower", self.text(item)), [""] if is_text else number_gaps(item))
