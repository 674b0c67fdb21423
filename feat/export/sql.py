"""A model as one SQL query, which gives the predictions and the features for each row of a table."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache, partial, reduce
from typing import Any

import sqlglot
from sqlglot import exp

from feat.data.inputs import SERIES_VIEWS, Input
from feat.data.spelling import UTC
from feat.data.zones import zone_of
from feat.errors import InputError, did_you_mean
from feat.export.cells import RawCells
from feat.export.columns import conversions
from feat.export.lowering import Engine, lower
from feat.export.primitives import Lowered, Value, kept_columns
from feat.export.sql_dialects import DIALECTS, FENCES, FILTERS, template_for
from feat.export.sql_events import EventSteps
from feat.model.fitted import Model
from feat.program.text import number

_ALIASES = {"postgresql": "postgres", "mssql": "tsql", "sqlserver": "tsql"}
# Engines limit an expression's depth, a function's arguments and a SELECT's columns.
_MOST_OPERANDS = 50
_NAMES_IN_A_BATCH = 1_000
_MOST_CASES = 500  # a CASE tries each in turn, so a longer table is joined
_MOST_VALUES = 10_000  # in one list. From 32,768, SQLite miscounts them and makes no index
_MOST_IDENTIFIERS = 65_535  # and constants, in one of SQL Server's expressions


def to_sql(
    model: Model,
    table: str = "data",
    dialect: str = "sqlite",
    keep: Sequence[str] = (),
    lenient: Collection[str] = (),
    times: Any = (),
    events: str | Mapping[str, str] = "events",
) -> str:
    """A SELECT over `table`, which may be `schema.table`. The columns in `keep` come first, as they are.

    `events` is the table that the model's series come from, or one for each series.
    """
    name = _ALIASES.get(str(dialect).lower(), str(dialect).lower())
    if name not in DIALECTS:
        hint = did_you_mean(dialect, DIALECTS) or f" Choose from {', '.join(DIALECTS)}."
        raise InputError(f"There is no SQL dialect {dialect!r}.{hint}")
    source = _table_name(table, name)
    cells = _TsqlCells if name == "tsql" else RawCells
    engine = Engine("SQL", cells, has_infinity=name != "tsql", reads_series=True)
    lowered = lower(model, engine, lenient, times)
    if not lowered.outputs and not keep:
        raise InputError(
            "No feature was found that helps, so there is nothing to select. Name columns to keep."
        )
    joins = EventSteps(name, partial(_spelled, name), source, partial(_events_table, events, name))
    if summaries := [model.inputs[i] for i in model.used if model.inputs[i].view in SERIES_VIEWS]:
        source = joins.joined(model.inputs, summaries)
    prefix = "stage" if table.rpartition(".")[2].lower().startswith("step") else "step"
    query = _Query(lowered, name, kept_columns(keep, lowered.outputs)).text(source, prefix, joins.steps)
    text = "".join(f"-- {sentence}\n" for sentence in conversions(model, "SQL")) + query
    if "\0" in text:
        raise InputError(
            "A name or a level has a NUL character, which SQL cannot hold. Remove it and fit again."
        )
    return text


def _table_name(table: Any, dialect: str) -> str:
    parts = table.split(".") if isinstance(table, str) else []
    if not (0 < len(parts) <= 3 and all(parts)):
        raise InputError(f"{table!r} is not a table's name. Give it unquoted, as 'houses' or 'sales.houses'.")
    return ".".join(exp.to_identifier(part, quoted=True).sql(dialect) for part in parts)


def _events_table(events: str | Mapping[str, str], dialect: str, series: str) -> str:
    if isinstance(events, Mapping) and series not in events:
        raise InputError(f"events names no table for the series {series!r}. Add it.")
    return _table_name(events[series] if isinstance(events, Mapping) else events, dialect)


def _spelled(dialect: str, op: str, operand: str) -> str:
    """A primitive over an operand that is SQL already."""
    return _filled(_parsed(DIALECTS[dialect][op], dialect), [exp.Var(this=operand)]).sql(dialect)


class _TsqlCells(RawCells):
    def time(self, item: Input) -> Value:
        """A zone's changes would be expanded into every use, so they only check that the clock is its own."""
        g, converted = self.g, super().time(item)
        if zone_of(item.spelling) in ("", UTC):
            return converted
        clock = self.of_time("clock", item)
        self.checks.append(g("not", g("le", 1, g("abs", g("sub", clock, converted)))))
        return clock


class _Query:
    """A chain of common table expressions. Each step names the values that later ones read more than once."""

    def __init__(self, lowered: Lowered, dialect: str, keep: list[str]) -> None:
        self.keep = {f"k{i}": name for i, name in enumerate(keep)}
        self.lowered, self.dialect, self.classes = lowered, dialect, lowered.labels
        self.templates = {value: template_for(value, dialect) for value in lowered.values if value.operands}
        self.joined = {
            value: ""  # its column, once its table is written
            for value in lowered.values
            if value.op == "lookup" and len(value.data) > _MOST_CASES and dialect != "tsql"
        }
        self.writer = sqlglot.Dialect.get_or_raise(dialect).generator()
        inlined = lowered.inlined(self._repeated(), deepest=5)
        named = [value for value in lowered.values if value not in inlined]
        self.names = {value: f"v{i}" for i, value in enumerate(named)}
        self.sizes: dict[str, int] = {}

    def text(self, source: str, prefix: str, earlier: list[str]) -> str:
        """sqlglot writes each column on a line; its own layout would break a formula at every bracket."""
        source += " AS source" + FILTERS.get(self.dialect, "")
        kept = {alias: _cell(name) for alias, name in self.keep.items()}
        if self.joined:  # a join may shuffle the rows
            kept["place"] = sqlglot.parse_one("ROW_NUMBER() OVER ()")
        steps = list(earlier)
        for count, (made, passed) in enumerate(self._steps(), start=1):
            name = f"{prefix}{count}"
            source += self._joins(made, name, steps)
            columns = [exp.alias_(value, alias) if count == 1 else value for alias, value in kept.items()]
            columns += [exp.column(self.names[value]) for value in passed]
            columns += [exp.alias_(self._define(value), self.names[value], copy=False) for value in made]
            steps.append(f"{name} AS (\n{self._select(columns, source)}{FENCES[self.dialect]}\n)")
            source, kept = name, {alias: exp.column(alias) for alias in kept}
        outputs = [exp.alias_(kept[alias], name, quoted=True) for alias, name in self.keep.items()]
        outputs += [self._output(name, value) for name, value in self.lowered.outputs.items()]
        if self.joined:
            source += f"\nORDER BY {source}.place"
        return (f"WITH {', '.join(steps)}\n" if steps else "") + self._select(outputs, source)

    def _joins(self, values: list[Value], step: str, steps: list[str]) -> str:
        """Adds to `steps` the long tables that these values look up. Those with the same keys are one."""
        alike = defaultdict(list)
        for value in filter(self.joined.__contains__, values):
            alike[value.operands[0], value.data].append(value)
        joins = ""
        for count, ((subject, keys), own) in enumerate(alike.items(), start=1):
            name, columns = f"{step}_table{count}", [f"{self.names[value]}_number" for value in own]
            self.joined |= dict(zip(own, columns, strict=True))
            rows = zip(map(self._key, keys), *(map(_literal, value.table) for value in own), strict=True)
            lines = [f"  ({', '.join(map(self.writer.sql, row))})" for row in rows]
            parts = (",\n".join(lines[k : k + _MOST_VALUES]) for k in range(0, len(lines), _MOST_VALUES))
            listed = " UNION ALL ".join(f"SELECT * FROM (VALUES\n{part}\n) AS part" for part in parts)
            steps.append(f"{name}(entry, {', '.join(columns)}) AS ({listed})")
            joins += f"\nLEFT JOIN {name} ON {name}.entry = {self.names[subject]}"
        return joins

    def _select(self, columns: list[Any], source: str) -> str:
        if self.dialect == "tsql":
            self._check_expansion(columns)
        lines = ",\n".join(f"  {column.sql(self.dialect, copy=False)}" for column in columns)
        return f"SELECT\n{lines}\nFROM {source}"

    def _check_expansion(self, columns: list[Any]) -> None:
        """SQL Server counts an expression's parts after it has replaced each name by its formula."""
        for column in columns:
            parts = column.find_all(exp.Column, exp.Literal, exp.National, exp.HexString)
            size = sum(
                self.sizes.get(p.name, 1) if isinstance(p, exp.Column) and not p.table else 1 for p in parts
            )
            self.sizes[column.alias_or_name] = size
            if size > _MOST_IDENTIFIERS:
                raise InputError(
                    f"This model is too large for SQL Server, which allows {_MOST_IDENTIFIERS:,} names and "
                    "numbers in an expression, those of its tables included. Export a smaller row of its "
                    "archive, or use another dialect, ONNX or Python."
                )

    def _steps(self) -> list[tuple[list[Value], list[Value]]]:
        """The values that each step makes, and those that it passes on."""
        made: dict[Value, int] = {}
        last_read: dict[Value, int] = defaultdict(int)
        earliest = 0
        for count, value in enumerate(self.names, start=1):
            reads = self._named(value.operands)
            made[value] = max([earliest, *(made[read] + 1 for read in reads)]) if reads else 0
            for read in reads:
                last_read[read] = max(last_read[read], made[value])
            if count % _NAMES_IN_A_BATCH == 0:
                earliest = max(made.values())
        steps: list[tuple[list[Value], list[Value]]] = [
            ([], []) for _ in range(max(made.values(), default=-1) + 1)
        ]
        last_read |= dict.fromkeys(self._named(self.lowered.outputs.values()), len(steps))
        for value, step in made.items():
            steps[step][0].append(value)
            for _, passed in steps[step + 1 : last_read[value]]:
                passed.append(value)
        return steps

    def _named(self, values: Iterable[Value]) -> list[Value]:
        """The named values that writing these refers to."""
        return [read for v in values for read in ([v] if v in self.names else self._named(v.operands))]

    def _repeated(self) -> Iterator[Value]:
        for value, template in self.templates.items():
            if value in self.joined:
                yield from (value, *value.operands)
            elif value.op == "band":
                yield from value.operands
            elif template:
                uses = Counter(slot.name for slot in _parsed(template, self.dialect).find_all(exp.Column))
                yield from (
                    operand for slot, operand in zip("abc", value.operands, strict=False) if uses[slot] > 1
                )

    def _output(self, name: str, value: Value) -> Any:
        written = self._write(value)
        labelled = self.classes and name in self.lowered.predictions
        if labelled:
            written = _case(written, [(exp.convert(k), self._label(c)) for k, c in enumerate(self.classes)])
        if not labelled or isinstance(self.classes[0], float):
            written = self._fill("double", written)
        return exp.alias_(written, name, quoted=True, copy=False)

    def _write(self, value: Value) -> Any:
        return exp.column(self.names[value]) if value in self.names else self._define(value)

    def _define(self, value: Value) -> Any:
        if value.op == "constant":
            return _literal(value.data)
        if value.op == "cell":
            return _cell(value.data.column)
        if value in self.joined:
            return self._fill("double", exp.func("COALESCE", exp.column(self.joined[value]), _literal(0)))
        operands = [self._write(operand) for operand in value.operands]
        if value.op == "band":
            below = [exp.LT(this=operands[0].copy(), expression=_literal(edge)) for edge in value.data]
            counts = list(map(_literal, range(len(below) + 1)))
            return self._fill("double", _case(None, list(zip(below, counts, strict=False)), counts[-1]))
        if template := self.templates[value]:
            return _filled(_parsed(template, self.dialect), operands)
        if value.op == "replace":
            return exp.Anonymous(this="REPLACE", expressions=[*operands, *map(self._text, value.data)])
        if value.op in ("among", "lookup"):
            return self._matched(value, operands[0])
        return _gathered(value.op, operands, self.dialect)

    def _matched(self, value: Value, subject: Any) -> Any:
        """One flat IN or CASE, as engines limit how deeply they nest."""
        keys = value.data
        if self.dialect == "tsql" and keys and isinstance(keys[0], str):  # its = ignores trailing spaces
            subject = exp.Anonymous(this="CONCAT", expressions=[subject, self._text("|")])
            keys = [f"{key}|" for key in keys]
        keys = list(map(self._key, keys))
        if value.op == "among":
            return self._fill("condition", exp.In(this=subject, expressions=keys))
        cases = [(key, _literal(number)) for key, number in zip(keys, value.table, strict=True) if number]
        return self._fill("double", _case(subject, cases, _literal(0)) if cases else _literal(0))

    def _key(self, key: str | float) -> Any:
        return self._text(key) if isinstance(key, str) else _literal(key)

    def _text(self, text: str) -> Any:
        return exp.National(this=text) if self.dialect == "tsql" else exp.Literal.string(text)

    def _label(self, label: Any) -> Any:
        if isinstance(label, int):
            return exp.convert(int(label) if self.dialect == "tsql" else label)
        return self._key(label)

    def _fill(self, op: str, operand: Any) -> Any:
        return _filled(_parsed(DIALECTS[self.dialect][op], self.dialect), [operand])


def _cell(name: str) -> Any:
    """Qualified, as SQLite would read the quoted name of a missing column as a text."""
    return exp.column(exp.to_identifier(name, quoted=True), table="source")


@lru_cache(maxsize=1024)
def _parsed(template: str, dialect: str) -> Any:
    return sqlglot.parse_one(template, read=dialect)


def _filled(template: Any, operands: list[Any]) -> Any:
    root = exp.Paren(this=template.copy())
    for slot in list(root.find_all(exp.Column)):
        operand = operands["abc".index(slot.name)]
        operand = operand if operand.parent is None else operand.copy()
        slot.replace(
            _grouped(operand) if isinstance(slot.parent, exp.Binary | exp.Neg | exp.Not) else operand
        )
    return root.this.pop()


def _grouped(operand: Any) -> Any:
    return exp.Paren(this=operand) if isinstance(operand, exp.Binary | exp.Not) else operand


def _gathered(op: str, operands: list[Any], dialect: str) -> Any:
    """A sum, maximum or minimum."""
    if len(operands) > _MOST_OPERANDS:
        half = len(operands) // 2
        operands = [_gathered(op, part, dialect) for part in (operands[:half], operands[half:])]
    if op == "sum":
        terms = (term if isinstance(term, exp.Mul) else _grouped(term) for term in operands)
        return reduce(lambda a, b: exp.Add(this=a, expression=b), terms)
    if dialect == "tsql":  # GREATEST came only in 2022
        rows = exp.values([(operand,) for operand in operands], alias="every", columns=["v"])
        return exp.select(exp.func(op, exp.column("v"))).from_(rows).subquery()
    name = op.upper() if dialect == "sqlite" else {"max": "GREATEST", "min": "LEAST"}[op]
    return exp.Anonymous(this=name, expressions=operands)


def _case(subject: Any, branches: list[tuple[Any, Any]], default: Any = None) -> Any:
    return exp.Case(
        this=subject, ifs=[exp.If(this=key, true=result) for key, result in branches], default=default
    )


def _literal(value: float) -> Any:
    """A number has an exponent, which makes it a double rather than a decimal in DuckDB."""
    digits = number(abs(value))
    size = exp.Literal(this=digits if "e" in digits else f"{digits}e0", is_string=False)
    return exp.Neg(this=size) if value < 0 else size
