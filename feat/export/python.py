"""A model as the source of a Python module that imports only NumPy."""

import re
from collections.abc import Collection, Sequence
from importlib.resources import files
from itertools import islice
from typing import Any

from feat.data.cells import TRUTH
from feat.data.encode import largest_share
from feat.data.inputs import Input
from feat.data.spelling import spellings
from feat.export.cells import Cells
from feat.export.columns import gap_words, holds_text, is_dressed, number_gaps
from feat.export.lowering import Engine, lower
from feat.export.primitives import Lowered, Value, unknown
from feat.model.fitted import Model
from feat.model.hazard import checked_times
from feat.program.nodes import NODES
from feat.program.text import formula

_HEADER = '''"""A model fitted by feat, guards included. It needs only NumPy.

A table is a DataFrame, a dict of columns, or a 2-D array with all WIDTH columns of the fit, in order.
"""
'''
_OPERATORS = {"add": "+", "sub": "-", "mul": "*", "term": "*", "lt": "<", "le": "<=", "eq": "=="}
_NUMPY_NAMES = {"div": "divide", "pow": "power", "neg": "negative", "finite": "isfinite"}
_NUMPY_NAMES |= {op: op for op in ("abs", "floor", "log", "sqrt", "where", "clip")}
_NUMPY_NAMES |= {node.standard: str(node.call) for node in NODES if node.standard}
_NUMPY_NAMES |= {"max": "maximum", "min": "minimum"} | {
    op: f"logical_{op}" for op in ("and", "or", "xor", "not")
}

_BODY = '''

{constants}


def transform({tables}):
    """The features, (rows, features)."""
    return _evaluate({given})["features"]
{predictions}{probabilities}

@np.errstate(all="ignore")
def _evaluate({tables}):
{steps}
    rows = _rows(table)
    return {{
{outputs}
    }}
'''
_PREDICTIONS = '''

def predict({tables}):
    """{about}"""
    return {prediction}
'''
_PROBABILITIES = '''

def predict_proba({tables}):
    """The probability of each of CLASSES, (rows, classes)."""
    return _evaluate({given})["probabilities"]
'''
_SURVIVAL = '''

def predict_survival({tables}):
    """The probability of no event up to each of TIMES, (rows, times)."""
    return _evaluate({given})["probabilities"]
'''


def to_python(
    model: Model, columns: Sequence[str] = (), lenient: Collection[str] = (), times: Any = ()
) -> str:
    """Source that defines `predict(table)` and `transform(table)`, and `predict_proba(table)` for classes.

    `columns` are those of the fitted table, where it had more than the model's inputs read.
    """
    lowered = lower(model, Engine("Python", Cells, reads_series=True), times=times)
    series = list(dict.fromkeys(value.data.column for value in lowered.values if value.op == "summary"))
    tables, given = ("table, events=None", "table, events") if series else ("table", "table")
    writer = _Writer(
        lowered, {*lenient, *(item.column for item in model.inputs if item.levels)}, _refusal(model)
    )
    about, prediction = "The prediction for each row.", f'_evaluate({given})["predictions"][:, 0]'
    constants = [*_layout(model, columns), "FEATURES = {", *_formulas(model, lowered), "}"]
    steps = [f"    pasts = {{{', '.join(_pasts(model, name) for name in series)}}}"] if series else []
    steps += [f"    {name} = {writer.define(value)}" for value, name in writer.names.items()]
    constants += [f"{name} = {words!r}" for words, name in writer.gaps.items()]
    if lowered.labels:
        constants.append(f"CLASSES = np.array({list(lowered.labels)!r})")
        about, prediction = "The likeliest class of each row.", f"CLASSES[{prediction}.astype(int)]"
    elif len(model.targets) > 1:
        constants.append(f"TARGETS = {list(model.targets)!r}")
        about, prediction = (
            "The prediction of each of TARGETS, (rows, targets).",
            prediction.removesuffix("[:, 0]"),
        )
    probabilities = _PROBABILITIES if lowered.labels else ""
    if model.hazard and lowered.probabilities:
        constants.append(
            f"TIMES = {list(dict.fromkeys(checked_times(times).tolist()))!r}".replace("inf", "np.inf")
        )
        probabilities = _SURVIVAL
    groups = {
        "predictions": lowered.predictions,
        "probabilities": lowered.probabilities,
        "features": lowered.features,
    }
    body = _BODY.format(
        tables=tables,
        given=given,
        constants="\n".join(constants),
        predictions=_PREDICTIONS.format(tables=tables, about=about, prediction=prediction)
        if lowered.predictions
        else "",
        probabilities=probabilities.format(tables=tables, given=given),
        steps="\n".join(steps),
        outputs="\n".join(
            writer.stacked(name, group) for name, group in groups.items() if group or name == "features"
        ),
    )
    sources = [_source("feat.export", "standalone.py")]
    if any(isinstance(value.data, Input) and is_dressed(value.data) for value in lowered.values):
        sources.insert(0, _source("feat.data", "written.py"))
    if series:
        sources.append(("", _source("feat.export", "standalone_series.py")[1]))
    imports, readers = zip(*sources, strict=True)
    return "\n".join([_HEADER, *imports]) + body.removeprefix("\n") + "\n".join(readers)


def _pasts(model: Model, name: str) -> str:
    join = next(item.join for item in model.inputs if item.column == name)
    how = (
        (join.is_text, join.on, join.time, join.before, join.is_dated, join.is_local) if join else (None,) * 6
    )
    return f"{name!r}: _pasts(table, events, {', '.join(map(repr, (name, *how)))})"


def _refusal(model: Model) -> str:
    """Why `predict` may refuse a row whose cells it can read."""
    if model.strata is None:
        return "The offset is not finite"
    cause = f"Column {model.inputs[model.strata].column!r} has a new stratum or a gap"
    return (
        f"{cause}, or the offset is not finite," if any(each.is_offset for each in model.features) else cause
    )


def _layout(model: Model, columns: Sequence[str]) -> list[str]:
    """Where the columns that the model reads lie in an array."""
    columns = columns or list(dict.fromkeys(item.column for item in model.inputs))
    read = {model.inputs[number].column for number in model.used}
    places = {name: place for place, name in enumerate(columns) if name in read}
    return [f"COLUMNS = {places!r}", f"WIDTH = {len(columns)}"]


def _formulas(model: Model, lowered: Lowered) -> list[str]:
    pairs = zip(lowered.features, model.features, strict=True)
    return [f"    {name!r}: {formula(feature.expression, model.inputs)!r}," for name, feature in pairs]


def _source(package: str, name: str) -> tuple[str, str]:
    """A module's imports, and all below them."""
    source = files(package).joinpath(name).read_text(encoding="utf-8")
    imports = re.search(r"(^import .*\n)+", source, re.MULTILINE)
    assert imports
    return imports[0], re.sub(r"\A\nfrom feat\S* import (\([^)]*\)|.*)\n", "", source[imports.end() :])


class _Writer:
    def __init__(self, lowered: Lowered, lenient: Collection[str], refusal: str) -> None:
        self.lenient = lenient
        self.refusal = refusal
        self.gaps: dict[tuple[str, ...], str] = {}  # the name of each list of words that mean a gap
        features = {value: name for name, value in lowered.features.items()}
        inlined = lowered.inlined(features)
        named = [value for value in lowered.values if value not in inlined]
        self.names = {value: features.get(value, f"v{i}") for i, value in enumerate(named)}

    def stacked(self, name: str, group: dict[str, Value]) -> str:
        return f'        "{name}": _stack(rows, [{", ".join(map(self.write, group.values()))}]),'

    def write(self, value: Value) -> str:
        return self.names.get(value) or self.define(value)

    def define(self, value: Value) -> str:
        if value.op == "constant":
            return repr(value.data)
        if not value.operands:
            return self._read(value)
        if value.op in _OPERATORS:
            return f" {_OPERATORS[value.op]} ".join(map(self._operand, value.operands))
        operands = ", ".join(map(self.write, value.operands))
        if value.op == "sum":
            return f"sum([{operands}])"
        if value.op == "given":
            return f"_given({operands}, {self.refusal!r})"
        if value.op == "band":
            return f'np.searchsorted({list(value.data)!r}, {operands}, "right")'
        if value.op == "entry":
            return f"np.take({list(value.table)!r}, np.intp({operands}))"
        if value.op not in _NUMPY_NAMES:
            raise unknown(value.op, "Python")
        function = f"np.{_NUMPY_NAMES[value.op]}"
        if value.op in ("max", "min") and len(value.operands) > 2:
            return f"{function}.reduce(np.broadcast_arrays({operands}))"
        return f"{function}({operands})"

    def _operand(self, value: Value) -> str:
        needs_brackets = value not in self.names and value.op in _OPERATORS
        return f"({self.write(value)})" if needs_brackets else self.write(value)

    def _read(self, leaf: Value) -> str:
        item, spelling = leaf.data, leaf.data.spelling
        if leaf.op == "summary":
            which = (item.view.value, item.window, item.level, item.join.horizon if item.join else 0)
            return f"_summary(pasts[{item.column!r}], {', '.join(map(repr, which))})"
        cells = column = f"_column(table, {item.column!r}, COLUMNS, WIDTH)"
        if is_dressed(item):
            how = (
                (spelling.order, spelling.first_year) if spelling.order else (spelling.decimal, spelling.unit)
            )
            cells = f"_respelled({column}, {'iso_date' if spelling.order else 'read_number'}, *{how!r})"
        if leaf.op in ("blank", "absent"):
            return f"_blank({cells}{f', {gap_words(item)!r}' if spelling else ''})"
        if leaf.op == "zoned":
            return f"_zoned({cells})"
        if leaf.op in ("code", "effect"):
            return f"_{leaf.op}({cells}, {', '.join(map(repr, _levels(leaf)))})"
        values = f"_truth({column}, {TRUTH!r})" if leaf.op == "truth" else f"_{leaf.op}({cells})"
        if largest := largest_share(item):
            values = f"_shares({values}, {column}, {item.column!r}, {largest!r})"
        if item.column in self.lenient and leaf.op != "truth":
            return values
        gaps = self.gaps.setdefault(tuple(number_gaps(item)), f"GAPS{len(self.gaps) or ''}")
        return f"_checked({values}, {column}, {item.column!r}, {gaps}, {gap_words(item)!r})"


def _levels(leaf: Value) -> list[object]:
    """What `_code` and `_effect` take after the column."""
    item, spelling = leaf.data, leaf.data.spelling
    levels = list(item.levels) if leaf.op == "code" else dict(zip(item.levels, leaf.table, strict=True))
    if not (spelling and holds_text(item)):
        return [levels]
    others = dict(islice(spellings(item.levels, spelling).items(), len(item.levels), None))
    return [levels, others, spelling.any_case]
