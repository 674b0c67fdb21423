"""A model's summaries of series in SQL: steps that join the rows to their events, ahead of the formulas."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace

from sqlglot import exp

from feat.data.inputs import Input, Join, View
from feat.data.series import SLACK
from feat.errors import InputError
from feat.export.cells import DAY, summary_column
from feat.export.columns import capitals
from feat.export.primitives import LARGEST
from feat.export.sql_dialects import FENCES
from feat.program.text import input_name, number

Spell = Callable[..., str]  # a primitive of `sql_dialects`, over operands that are SQL already

_LATEST = (View.RECENT, View.LAG, View.SINCE)
_BY_ROW = "PARTITION BY subject, cutoff"
_SPREAD = "CASE WHEN MIN(amount) = MAX(amount) THEN 0e0 ELSE {} END"
_VARIANCE = "NULLIF(AVG(d * d), 0)"
_AGGREGATES = {
    View.COUNT: "COUNT(*) * 1e0",
    View.SUM: "SUM(amount)",
    View.MEAN: "AVG(amount)",
    View.MIN: "MIN(amount)",
    View.MAX: "MAX(amount)",
    View.MEDIAN: "AVG(CASE WHEN 2 * place BETWEEN total AND total + 2 THEN amount END)",
    View.VARIANCE: _SPREAD.format("AVG(d * d)"),
    View.SKEW: _SPREAD.format(f"AVG(d * d * d) / POWER({_VARIANCE}, 1.5e0)"),
    View.KURTOSIS: _SPREAD.format(f"AVG(d * d * d * d) / POWER({_VARIANCE}, 2) - 3"),
    View.SLOPE: "CASE WHEN MIN(moment) = MAX(moment) THEN 0e0 ELSE SUM(t * d) / NULLIF(SUM(t * t), 0) END",
}
_DEVIATION = f"amount - AVG(amount) OVER ({_BY_ROW}) AS d"
_FIRST_PASS = dict.fromkeys([View.VARIANCE, View.SKEW, View.KURTOSIS], (_DEVIATION,)) | {
    View.SLOPE: (_DEVIATION, f"moment - AVG(moment) OVER ({_BY_ROW}) AS t"),
    View.MEDIAN: (
        f"ROW_NUMBER() OVER ({_BY_ROW} ORDER BY amount) AS place",
        f"COUNT(*) OVER ({_BY_ROW}) AS total",
    ),
}


class EventSteps:
    """Common table expressions, of which the last has the table's rows and a column for each summary."""

    def __init__(self, dialect: str, spell: Spell, table: str, events: Callable[[str], str]) -> None:
        """`table` is quoted, and `events` gives the quoted table of a series."""
        self.dialect, self.spell, self.table, self.events = dialect, spell, table, events
        self.steps: list[str] = []
        self._names: dict[str, str] = {}

    def joined(self, inputs: Sequence[Input], summaries: Sequence[Input]) -> str:
        """The name of the last step. `summaries` are those of the `inputs` that the formulas read."""
        groups = defaultdict(list)
        for item in summaries:
            if item.join is None:
                raise InputError(
                    f"The model uses {input_name(item)}, but does not record how its events were attached. "
                    "Fit it again, or refit it, to export it as SQL."
                )
            is_share = item.level is not None and item.view is View.MEAN
            alone = item.view if item.view in _LATEST or is_share else None
            groups[item.join, item.column, item.window, item.level, alone].append(item)
        columns, joins = ["source.*"], []
        for (join, *_), items in groups.items():
            name = self._latest(join, items[0]) if items[0].view in _LATEST else self._aggregated(join, items)
            subject, cutoff = self._keys(join)
            joins.append(f"LEFT JOIN {name} ON {name}.subject = {subject} AND {name}.cutoff = {cutoff}")
            for item in items:
                value = f"{name}.{item.view}_value"
                if item.view in (View.COUNT, View.SUM):
                    value = f"COALESCE({value}, 0e0)"
                columns.append(f"{value} AS {self._quoted(summary_column(inputs, item))}")
        source, order = self.table, ""
        if self.dialect != "tsql":  # a join may shuffle the rows
            source = f"(SELECT *, ROW_NUMBER() OVER () AS feat_place FROM {self.table})"
            order = f"\nORDER BY source.feat_place{FENCES[self.dialect]}"
        lines = ",\n  ".join(columns)
        return self._step("rows", f"SELECT\n  {lines}\nFROM {source} AS source\n" + "\n".join(joins) + order)

    def _aggregated(self, join: Join, items: list[Input]) -> str:
        pairs = self._pairs(join, items[0])
        if first := dict.fromkeys(line for each in items for line in _FIRST_PASS.get(each.view, ())):
            pairs = f"SELECT pairs.*, {', '.join(first)}\nFROM ({pairs}) AS pairs"
        values = ", ".join(f"{_AGGREGATES[each.view]} AS {each.view}_value" for each in items)
        return self._step(
            "summary", f"SELECT subject, cutoff, {values}\nFROM ({pairs}) AS seen\nGROUP BY subject, cutoff"
        )

    def _latest(self, join: Join, item: Input) -> str:
        """An as-of join: rows and events are sorted together, and each row takes the last event above it."""
        events = self._step(
            "numbered",
            "SELECT subject, moment, amount, "
            "ROW_NUMBER() OVER (PARTITION BY subject ORDER BY moment, amount) AS place"
            f"\nFROM {self._series(join, item)}",
        )
        rows = self._step(
            "places",
            "SELECT subject, cutoff, MAX(place) OVER (PARTITION BY subject ORDER BY moment, place "
            "ROWS UNBOUNDED PRECEDING) AS place\n"
            f"FROM (SELECT subject, cutoff, {self._limit(join, item)} AS moment, 0 AS place "
            f"FROM {self._cutoffs(join)} AS r\n"
            f"UNION ALL SELECT subject, NULL, moment, place FROM {events}) AS merged",
        )
        value = "r.cutoff - e.moment" if item.view is View.SINCE else "e.amount"
        tests = ["e.subject = r.subject", "e.place = r.place", *self._bounds(join, item)]
        return self._step(
            "summary",
            f"SELECT r.subject, r.cutoff, {value} AS {item.view}_value\nFROM {rows} AS r\n"
            f"JOIN {events} AS e ON {' AND '.join(tests)}",
        )

    def _pairs(self, join: Join, item: Input) -> str:
        """Engines join quickly only on equal keys, so a window looks in the two periods that can hold it."""
        rows, events = self._cutoffs(join), self._series(join, item)
        tests = ["e.subject = r.subject", *self._bounds(join, item)]
        if item.window:
            length = _double(2 * item.window)
            rows = self._step(
                "periods",
                f"SELECT subject, cutoff, FLOOR(({_start(join, item)}) / {length}) + later AS slot\n"
                f"FROM {rows} AS r CROSS JOIN (SELECT 0 AS later UNION ALL SELECT 1) AS two"
                f"{FENCES[self.dialect]}",
            )
            events = self._step(
                "periods",
                f"SELECT subject, moment, amount, FLOOR(moment / {length}) AS slot "
                f"FROM {events}{FENCES[self.dialect]}",
            )
            tests.insert(1, "e.slot = r.slot")
        return (
            f"SELECT r.subject, r.cutoff, e.moment, e.amount\nFROM {rows} AS r\n"
            f"JOIN {events} AS e ON {' AND '.join(tests)}"
        )

    def _cutoffs(self, join: Join) -> str:
        subject, cutoff = self._keys(join)
        return self._step(
            "cutoffs",
            f"SELECT DISTINCT {subject} AS subject, {cutoff} AS cutoff\nFROM {self.table} AS source",
        )

    def _bounds(self, join: Join, item: Input) -> list[str]:
        """The same edges as in `feat.data.series`."""
        tests = [f"e.moment < {self._limit(join, item)}"]
        if item.window and item.view is not View.LAG:
            tests.append(f"e.moment >= {_start(join, item)}")
        return tests

    def _limit(self, join: Join, item: Input) -> str:
        age = max(join.horizon, item.window if item.view is View.LAG else 0)
        if not age:
            return "r.cutoff"
        return f"CASE WHEN {_edge(age, '+')} < r.cutoff THEN {_edge(age, '+')} ELSE r.cutoff END"

    def _series(self, join: Join, item: Input) -> str:
        """The events that count, each with its `subject`, `moment` and `amount`."""
        cell, spell = self._cell(item.column), self.spell
        text = spell("strip", spell("text", cell))
        if item.level is not None:
            subject = spell("unstop", text)
            for pair in capitals(replace(item, levels=(item.level,))).items():
                subject = f"REPLACE({subject}, {', '.join(map(self._text, pair))})"
            other = "0e0" if item.view is View.MEAN else "NULL"
            amount = (
                f"CASE WHEN {spell('lower', subject)} = {self._text(item.level)} THEN 1e0 ELSE {other} END"
            )
        elif join.is_text:
            amount = "1e0"
        else:
            source = (
                spell("text", cell) if self.dialect == "postgres" else cell
            )  # it casts no bool to a float
            truths = f"CASE {spell('lower', text)} WHEN 'true' THEN 1e0 WHEN 'false' THEN 0e0 END"
            amount = f"COALESCE({spell('number', source)}, {truths})"
        if join.is_text:
            amount = f"CASE WHEN {text} <> '' THEN {amount} END"
        subject = "0" if join.on is None else self._cell(join.on)
        return self._step(
            "events",
            f"SELECT * FROM (SELECT {subject} AS subject, {self._time(join, join.time)} AS moment, "
            f"{spell('double', amount)} AS amount\nFROM {self.events(item.column)} AS source) AS typed\n"
            f"WHERE ABS(amount) <= {LARGEST} AND moment IS NOT NULL{FENCES[self.dialect]}",
        )

    def _keys(self, join: Join) -> tuple[str, str]:
        subject = "0" if join.on is None else self._cell(join.on)
        return subject, self.spell("double", str(LARGEST)) if join.before is None else self._time(
            join, join.before
        )

    def _time(self, join: Join, name: str) -> str:
        if join.is_dated:
            return f"({self.spell('clock' if join.is_local else 'seconds', self._cell(name))}) / {DAY}e0"
        return self.spell("number", self._cell(name))

    def _step(self, kind: str, query: str) -> str:
        if query not in self._names:
            self._names[query] = name = f"feat_{kind}{len(self.steps) + 1}"
            self.steps.append(f"{name} AS (\n{query}\n)")
        return self._names[query]

    def _cell(self, name: str) -> str:
        return f"source.{self._quoted(name)}"

    def _quoted(self, name: str) -> str:
        return exp.to_identifier(name, quoted=True).sql(self.dialect)

    def _text(self, text: str) -> str:
        return (exp.National(this=text) if self.dialect == "tsql" else exp.Literal.string(text)).sql(
            self.dialect
        )


def _start(join: Join, item: Input) -> str:
    return _edge(join.horizon + item.window, "+" if join.horizon else "-")


def _edge(age: float, side: str) -> str:
    return f"r.cutoff - {_double(age)} {side} {SLACK} * (ABS(r.cutoff) + {_double(age)})"


def _double(value: float) -> str:
    """An exponent makes it a double rather than a decimal."""
    digits = number(value)
    return digits if "e" in digits else f"{digits}e0"
