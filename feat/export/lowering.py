"""A model, with its guards and its link, as a list of primitives.

An export gives `predict`'s value, or none: on a row that `predict` refuses, every output is invalid.
"""

import math
from collections.abc import Collection
from functools import lru_cache
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from feat.data.inputs import SERIES_VIEWS, Kind, View
from feat.errors import InputError
from feat.export.cells import Cells
from feat.export.primitives import Graph, Lowered, Value, prediction_names, probability_names
from feat.inference.offsets import ROOTS_AND_LOGS
from feat.model.fitted import MAX_EXPONENT, Feature, Link, Model
from feat.model.hazard import Hazard, checked_times
from feat.program.evaluate import TRANSPARENT, evaluate
from feat.program.expression import Expr
from feat.program.nodes import NODES, Op
from feat.program.tables import sides
from feat.program.text import input_name, weighted_children
from feat.program.text import number as digits

_NO_HAZARD = -1e30  # the log of the hazard before the first event
_LOG_HAZARDS = -50.0, 6.5  # beyond these, survival is 1 or 0 to the last digit
_FAR = 40.0  # from a bell's centre, where it is 0
_SAME_NAME = frozenset({Op.ADD, Op.SUB, Op.MUL, Op.DIV, Op.AND, Op.OR, Op.XOR, Op.NOT, Op.LT, Op.LE, Op.EQ})
# These are invalid wherever an operand is.
_PASSING = frozenset({"add", "sub", "mul", "neg", "abs", "log", "sqrt", "sin", "cos"})


class Engine(NamedTuple):
    """What runs an export."""

    name: str  # for errors
    cells: type[Cells]
    has_infinity: bool = True  # without one any overflow is invalid, so none may lead to a valid value
    names_unread: bool = False  # whether it needs `Lowered.recognised`
    reads_series: bool = False


def lower(model: Model, engine: Engine, lenient: Collection[str] = (), times: Any = ()) -> Lowered:
    """The primitives behind `predict`, `transform`, and `predict_survival` at `times`. In the `lenient`
    columns, stray text is a gap."""
    series = {item.column for item in model.inputs if item.view in SERIES_VIEWS}
    for item in (model.inputs[i] for i in model.used):
        if item.column in series and not engine.reads_series:
            raise InputError(
                f"The model uses {input_name(item)}, a summary of a series, which the {engine.name} export "
                "cannot compute. Export it as Python or SQL, or use save() and feat.load()."
            )
    g = Graph()
    cells = engine.cells(g, model.inputs, lenient)
    build = _Builder(g, cells, engine.has_infinity)
    features = [build.feature(feature) for feature in model.features]
    linear = [build.linear(c, coef, features) for c, coef in zip(model.intercept, model.coef, strict=True)]
    probabilities: list[Value] = []
    predictions: list[Value]
    if model.link is Link.NONE:
        predictions = []
    elif model.classes:
        chosen, probabilities = build.logit(*linear) if model.link is Link.LOGIT else build.softmax(linear)
        predictions = [chosen]
    elif model.link is Link.LOG:
        predictions = [g("exp", g("min", value, MAX_EXPONENT)) for value in linear]
    else:
        predictions = linear
    names, given = probability_names(model), list(dict.fromkeys(checked_times(times).tolist()))
    if model.hazard:
        probabilities = build.survival(model.hazard, linear[0], given)
        names = [f"survival_{digits(time)}" for time in given]
    elif given:
        raise InputError("times is for a survival model, and this is not one. Leave it out.")
    if cells.checks:
        accepted = g.all(list(dict.fromkeys(cells.checks)))
        for group in predictions, probabilities, features:
            group[:] = [g("given", accepted, value) for value in group]
    recognised = cells.recognised if engine.names_unread else {}
    return Lowered(
        g.needed([*predictions, *probabilities, *features, *recognised.values()]),
        dict(zip(prediction_names(model), predictions, strict=True)),
        dict(zip(names, probabilities, strict=True)),
        dict(zip(model.names, features, strict=True)),
        _labels(model.classes if predictions else ()),
        recognised,
    )


def _labels(classes: tuple[Any, ...]) -> tuple[Any, ...]:
    """Labels of other types, such as the intervals of `pandas.cut`, are given as their text."""
    types = set(map(type, classes))
    return classes if types <= {bool} or types <= {int, float} else tuple(map(str, classes))


@lru_cache(4096)
def _may_be_invalid(value: Value) -> bool:
    """Given that the operands of every node that could hide an invalid value were checked."""
    passes_one_on = value.op in _PASSING and any(map(_may_be_invalid, set(value.operands)))
    return passes_one_on or value.bound == math.inf


class _Builder:
    def __init__(self, graph: Graph, cells: Cells, has_infinity: bool) -> None:
        self.g, self.cells, self.has_infinity = graph, cells, has_infinity
        self.checks: list[Value] = []  # the current feature is valid where all of these hold

    def feature(self, feature: Feature) -> Value:
        self.checks = []
        value = self.node(feature.computed)
        self.check(value)
        if feature.is_offset:
            self.require_offset(feature.expression)
        if self.checks:
            value = self.g("where", self.g.all(list(dict.fromkeys(self.checks))), value, feature.fill)
        return value if feature.bounds is None else self.g("clip", value, *feature.bounds)

    def survival(self, hazard: Hazard, linear: Value, times: list[float]) -> list[Value]:
        """The chance of no event by each time. A row of a new stratum is refused, as by `predict`."""
        g, cells = self.g, self.cells
        logs = np.maximum(hazard.log_baseline(np.array(times)), _NO_HAZARD).T.tolist()
        if hazard.strata is None:
            baselines: list[Value | float] = [each for (each,) in logs]
        else:
            item = cells.inputs[hazard.strata]
            cells.checks.append(g("le", 0, cells.code(item)))
            baselines = [cells.effect(item, each) for each in logs]
        return [
            g("exp", g("neg", g("exp", g("clip", g("add", linear, each), *_LOG_HAZARDS))))
            for each in baselines
        ]

    def require_offset(self, offset: Expr) -> None:
        """No guard stands in for an offset, as in `feat.inference.offsets`."""
        for item in (self.cells.inputs[number] for number in sorted(offset.columns)):
            if item.view not in (View.CATEGORY, View.MISSING):
                self.cells.checks.append(self.cells.known(item))
        self.cells.checks += self.checks
        for node in offset.walk():
            if node.op in ROOTS_AND_LOGS:
                self.cells.checks.append(self.g("le", 0, self.node(node.children[0], node.w0)))

    def check(self, *values: Value) -> None:
        self.checks += [self.g("finite", value) for value in values if _may_be_invalid(value)]

    def node(self, node: Expr, weight: float = 1.0) -> Value:
        g, cells = self.g, self.cells
        if not node.columns:
            return self.fixed(node, weight)
        if weight != 1:
            return g("neg", self.node(node)) if weight == -1 else g("mul", weight, self.node(node))
        if node.op == Op.EFFECT:
            return self.effect(node)
        if node.op == Op.SPLIT_C:
            return cells.is_level(cells.inputs[node.children[0].column], node.w1)
        if not node.children:
            value = cells.read(cells.inputs[node.column])
            if node.op != Op.COLUMN or node.w1 == 0:
                return value
            return g("add" if node.w1 > 0 else "sub", value, abs(node.w1))
        operands = [self.node(child, w) for w, child in weighted_children(node)]
        if node.op not in TRANSPARENT:
            self.check(*operands)
        if name := NODES[node.op].name if node.op in _SAME_NAME else NODES[node.op].standard:
            return g(name, *operands)
        return self.composite(node, operands)

    def fixed(self, node: Expr, weight: float) -> Value:
        """A part that reads no column is worked out here."""
        value = weight * float(evaluate(node, {}, 1)[0])
        if not np.isfinite(value):
            self.check(self.g("exp", 1000))  # never finite
            value = 1.0
        return self.g("lt", 0, value) if node.kind is Kind.BOOL else self.g("constant", data=value)

    def composite(self, node: Expr, operands: list[Value]) -> Value:
        g, a, b = self.g, operands[0], operands[-1]
        match node.op:
            case Op.RELU:
                return g("max", a, 0)
            case Op.LOG | Op.SQRT:
                return g(NODES[node.op].name, g("abs", a))
            case Op.SQUARE:
                return g("mul", a, a)
            case Op.CUBE:
                return g("mul", g("mul", a, a), a)
            case Op.POW:
                return g("pow", g("abs", a), b)
            case Op.LOGIT:
                return self.sigmoid(a)
            case Op.GAUSS:
                distance = self.near(g("sub", node.w1, a))
                return g("exp", g("neg", g("mul", distance, distance)), bound=1)
            case Op.GAUSS2D:
                a, b = self.near(a), self.near(b)
                return g("exp", g("mul", -0.5, g("add", g("mul", a, a), g("mul", b, b))), bound=1)
            case Op.STEP:
                return g("where", g("lt", 0, a), 1, 0)
            case Op.B2F:
                return g("where", a, 1, 0)
            case Op.C2F:
                return a
            case Op.GT | Op.GE:
                return g("lt" if node.op == Op.GT else "le", b, a)
            case Op.IF:
                return g("where", a, b, 0)
            case Op.ITE:
                return g("where", *operands)
            case Op.SPLIT:
                return g("lt", a, node.w1)
            case Op.BAND:
                band = g("band", a, data=node.knots)
                return band if len(operands) == 1 else g("where", b, len(node.knots) + 1, band)
            case Op.CURVE:
                return self.curve(node, a)
        raise NotImplementedError(f"Node {NODES[node.op].name} has no lowering.")

    def effect(self, node: Expr) -> Value:
        g, first = self.g, node.children[0]
        if len(node.children) == 1 and first.op != Op.BAND:
            return self.cells.effect(self.cells.inputs[first.column], node.table)
        # A new level is at -1, so each axis gets zeros in front.
        table = np.pad(np.reshape(node.table, sides(node, self.cells.inputs)), (1, 0))
        place, *rest = (g("add", self.node(axis), 1) for axis in node.children)
        if rest:
            place = g("add", g("mul", table.shape[1], place), *rest)
        return self.cells.entry(place, table.ravel().tolist())

    def curve(self, node: Expr, x: Value) -> Value:
        """The first knot's number, plus as much of each piece as lies below `x`."""
        g = self.g
        pieces = [
            g("mul", (last - first) / (high - low), g("sub", g("clip", x, low, high), low))
            for (low, high), (first, last) in zip(pairwise(node.knots), pairwise(node.table), strict=True)
            if last != first
        ]
        return g("sum", node.table[0], *pieces) if pieces else g("constant", data=float(node.table[0]))

    def linear(self, intercept: float, coef: np.ndarray, features: list[Value]) -> Value:
        terms = [
            self.g("term", weight, value) for weight, value in zip(coef, features, strict=True) if weight
        ]
        return self.g("sum", intercept, *terms) if terms else self.g("constant", data=float(intercept))

    def sigmoid(self, value: Value) -> Value:
        g = self.g
        odds = g("exp", g("neg", value))
        share = g("div", 1, g("add", 1, odds), bound=1)
        return share if self.has_infinity else g("where", g("finite", odds), share, 0)

    def near(self, distance: Value) -> Value:
        """A distance from a bell's centre, whose square cannot overflow."""
        return distance if self.has_infinity else self.g("clip", distance, -_FAR, _FAR)

    def logit(self, odds: Value) -> tuple[Value, list[Value]]:
        g = self.g
        return g("where", g("lt", 0, odds), 1, 0), [self.sigmoid(g("neg", odds)), self.sigmoid(odds)]

    def softmax(self, scores: list[Value]) -> tuple[Value, list[Value]]:
        g = self.g
        top = g("max", *scores)
        firsts = [g("where", g("eq", score, top), k, len(scores) - 1) for k, score in enumerate(scores)]
        powers = [g("exp", g("sub", score, top), bound=1) for score in scores]
        total = g("sum", *powers)
        return g("min", *firsts), [g("div", power, total, bound=1) for power in powers]
