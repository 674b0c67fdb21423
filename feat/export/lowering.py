"""A model, with its guards and its link, as a list of primitives."""

from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np

from feat.data.cells import gap_codes
from feat.data.inputs import DATE_VIEWS, SERIES_VIEWS, Input, Kind, View
from feat.data.spelling import Holds
from feat.errors import InputError
from feat.export.columns import holds_text
from feat.export.primitives import (
    Lowered,
    Value,
    is_harmless,
    prediction_names,
    probability_names,
)
from feat.model.fitted import MAX_EXPONENT, Feature, Link, Model
from feat.program.evaluate import TRANSPARENT, evaluate
from feat.program.expression import Expr
from feat.program.nodes import Op
from feat.program.text import input_name, weighted_children

DAY = 86_400
_FAR = 40.0  # from a bell's centre, where it is 0
_VIEW_OF = {Holds.NUMBERS: View.NUMBER, Holds.BOOLS: View.BOOL, Holds.DATES: View.DAYS}
_SAME_NAME = frozenset({Op.ADD, Op.SUB, Op.MUL, Op.DIV, Op.EXP, Op.SIN, Op.COS, Op.TANH, Op.SIGN})
_SAME_NAME |= {Op.AND, Op.OR, Op.XOR, Op.NOT, Op.LT, Op.LE, Op.EQ}
_OVERFLOWING = frozenset({"add", "sub", "mul", "div", "pow", "exp", "log"})
# Invalid in, invalid out.
_PASSING = frozenset({"add", "sub", "mul", "neg", "abs", "log", "sqrt", "sin", "cos"})


def lower(model: Model, export: str, has_infinity: bool = True) -> Lowered:
    """The primitives behind `predict` and `transform`. `export` is the format's name, for errors.

    An engine without infinity makes any overflow invalid, so it must meet none on the way to a valid value.
    """
    series = {item.column for item in model.inputs if item.view in SERIES_VIEWS}
    for item in (model.inputs[i] for i in model.used):
        if item.column in series:
            raise InputError(
                f"The model uses {input_name(item)}, a summary of a series, which the {export} export cannot "
                "compute. Use save() and feat.load(), or add the summary as a plain column and fit again."
            )
    build = _Builder(model.inputs, has_infinity)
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
        predictions = [build("exp", build("min", value, MAX_EXPONENT)) for value in linear]
    else:
        predictions = linear
    return Lowered(
        _needed(list(build.values.values()), [*predictions, *probabilities, *features]),
        dict(zip(prediction_names(model), predictions, strict=True)),
        dict(zip(probability_names(model), probabilities, strict=True)),
        dict(zip(model.names, features, strict=True)),
        _labels(model.classes if predictions else ()),
    )


def _labels(classes: tuple[Any, ...]) -> tuple[Any, ...]:
    """Labels of other types, such as the intervals of `pandas.cut`, are given as their text."""
    types = set(map(type, classes))
    return classes if types <= {bool} or types <= {int, float} else tuple(map(str, classes))


def _needed(values: list[Value], outputs: list[Value]) -> list[Value]:
    needed = set(outputs)
    for value in reversed(values):
        if value in needed:
            needed.update(value.operands)
    return [value for value in values if value in needed]


class _Builder:
    def __init__(self, inputs: tuple[Input, ...], has_infinity: bool) -> None:
        self.inputs, self.has_infinity = inputs, has_infinity
        self.values: dict[tuple[Any, ...], Value] = {}
        self.suspects: set[Value] = set()  # these may be invalid even if all that was checked is valid
        self.checks: list[Value] = []  # the current feature is valid where all of these are finite

    def __call__(
        self, op: str, *operands: Value | float, data: Any = None, table: tuple[float, ...] = ()
    ) -> Value:
        given = tuple(o if isinstance(o, Value) else self("constant", data=float(o)) for o in operands)
        value = self.values.setdefault((op, given, data, table), Value(op, given, data, table))
        if _can_fail(value) or (op in _PASSING and not self.suspects.isdisjoint(given)):
            self.suspects.add(value)
        return value

    def feature(self, feature: Feature) -> Value:
        self.checks = []
        value = self.node(feature.computed)
        self.check(value)
        if self.checks:
            finite = [self("finite", checked) for checked in dict.fromkeys(self.checks)]
            value = self("where", reduce(lambda a, b: self("and", a, b), finite), value, feature.fill)
        if feature.bounds is not None:
            value = self("min", self("max", value, feature.bounds[0]), feature.bounds[1])
        return value

    def check(self, *values: Value) -> None:
        self.checks += [value for value in values if value in self.suspects]

    def node(self, node: Expr, weight: float = 1.0) -> Value:
        if not node.columns:
            return self.fixed(node, weight)
        if weight != 1:
            return self("neg", self.node(node)) if weight == -1 else self("mul", weight, self.node(node))
        if node.op == Op.EFFECT:
            return self(
                "effect", data=self.inputs[node.children[0].column], table=tuple(map(float, node.table))
            )
        if not node.children:
            value = self.read(self.inputs[node.column])
            if node.op != Op.COLUMN or node.w1 == 0:
                return value
            return self("add" if node.w1 > 0 else "sub", value, abs(node.w1))
        operands = [self.node(child, w) for w, child in weighted_children(node)]
        if node.op not in TRANSPARENT:
            self.check(*operands)
        if node.op in _SAME_NAME:
            return self(node.op.name.lower(), *operands)
        return self.composite(node, operands)

    def fixed(self, node: Expr, weight: float) -> Value:
        """A part that reads no column is worked out here."""
        value = weight * float(evaluate(node, {}, 1)[0])
        if not np.isfinite(value):
            self.check(self("exp", 1000))  # never finite
            value = 1.0
        return self("lt", 0, value) if node.kind is Kind.BOOL else self("constant", data=value)

    def composite(self, node: Expr, operands: list[Value]) -> Value:
        a, b = operands[0], operands[-1]
        match node.op:
            case Op.RELU:
                return self("max", a, 0)
            case Op.LOG | Op.SQRT:
                return self(node.op.name.lower(), self("abs", a))
            case Op.SQUARE:
                return self("mul", a, a)
            case Op.CUBE:
                return self("mul", self("mul", a, a), a)
            case Op.POW:
                return self("pow", self("abs", a), b)
            case Op.LOGIT:
                return self.sigmoid(a)
            case Op.GAUSS:
                distance = self.near(self("sub", node.w1, a))
                return self("exp", self("neg", self("mul", distance, distance)))
            case Op.GAUSS2D:
                a, b = self.near(a), self.near(b)
                return self("exp", self("mul", -0.5, self("add", self("mul", a, a), self("mul", b, b))))
            case Op.STEP:
                return self("where", self("lt", 0, a), 1, 0)
            case Op.B2F:
                return self("where", a, 1, 0)
            case Op.C2F:
                return a
            case Op.GT | Op.GE:
                return self("lt" if node.op == Op.GT else "le", b, a)
            case Op.IF:
                return self("where", a, b, 0)
            case Op.ITE:
                return self("where", *operands)
            case Op.SPLIT | Op.SPLIT_C:
                return self("lt" if node.op == Op.SPLIT else "eq", a, node.w1)
        raise NotImplementedError(f"Node {node.op.name.lower()} has no lowering.")

    def read(self, item: Input) -> Value:
        if item.view is View.CATEGORY:
            return self("code", data=item)
        if item.view is View.GROUP:  # an effect is 0 for a new level
            excess = self("effect", data=item, table=tuple(each - item.fill for each in item.table))
            return self("add", excess, item.fill) if item.fill else excess
        if item.view is View.MISSING:
            return self.missing(item)
        cell = value = self.cell(item)
        if item.view in DATE_VIEWS:
            value = self.calendar(item.view, cell)
        value = self("where", self.known(cell), value, item.fill)
        return self("not", self("eq", value, 0)) if item.view is View.BOOL else value

    def cell(self, item: Input) -> Value:
        op = "seconds" if item.view in DATE_VIEWS else "truth" if item.view is View.BOOL else "number"
        return self(op, data=Input(item.column, spelling=item.spelling))

    def known(self, cell: Value) -> Value:
        tests = (self("not", self("eq", cell, code)) for code in gap_codes(cell.data.spelling))
        return reduce(lambda a, b: self("and", a, b), tests, self("finite", cell))

    def missing(self, item: Input) -> Value:
        """What a gap looks like depends on the column's type, which its other inputs tell."""
        others = (other for other in self.inputs if other.column == item.column and other != item)
        typed = next(others, None)
        if typed is None and item.spelling and item.spelling.holds in _VIEW_OF:
            typed = replace(item, view=_VIEW_OF[item.spelling.holds])
        if typed is None or holds_text(typed):
            return self("blank" if typed else "absent", data=item)
        return self("not", self.known(self.cell(typed)))

    def calendar(self, view: View, seconds: Value) -> Value:
        """By arithmetic, so that no engine's time zone or day numbering has a say."""

        def whole(value: Value, divisor: float) -> Value:
            return self("floor", self("div", value, divisor))

        def rest(value: Value, divisor: float) -> Value:
            return self("sub", value, self("mul", divisor, whole(value, divisor)))

        if view is View.DAYS:
            return self("div", seconds, DAY)
        if view is View.HOUR:
            return rest(whole(seconds, 3600), 24)
        if view is View.WEEKDAY:
            return rest(self("add", whole(seconds, DAY), 3), 7)  # 1970 began on a Thursday
        # Count from 1 March of year 0, so that a leap day ends its year. 400 years have 146,097 days,
        # 4 years have 1,461, and from March on 5 months have 153.
        day = self("add", whole(seconds, DAY), 719_468)
        for period in (146_097, 1_461):  # to the day of the century, then of the year
            day = whole(rest(self("add", self("mul", 4, day), 3), period), 4)
        since_march = whole(self("add", self("mul", 5, day), 2), 153)
        return self("add", rest(self("add", since_march, 2), 12), 1)

    def linear(self, intercept: float, coef: np.ndarray, features: list[Value]) -> Value:
        terms = [self("term", weight, value) for weight, value in zip(coef, features, strict=True) if weight]
        return self("sum", intercept, *terms) if terms else self("constant", data=float(intercept))

    def sigmoid(self, value: Value) -> Value:
        odds = self("exp", self("neg", value))
        share = self("div", 1, self("add", 1, odds))
        return share if self.has_infinity else self("where", self("finite", odds), share, 0)

    def near(self, distance: Value) -> Value:
        """A distance from a bell's centre, whose square cannot overflow."""
        return distance if self.has_infinity else self("min", self("abs", distance), _FAR)

    def logit(self, odds: Value) -> tuple[Value, list[Value]]:
        return self("where", self("lt", 0, odds), 1, 0), [self.sigmoid(self("neg", odds)), self.sigmoid(odds)]

    def softmax(self, scores: list[Value]) -> tuple[Value, list[Value]]:
        top = self("max", *scores)
        firsts = [self("where", self("eq", score, top), k, len(scores) - 1) for k, score in enumerate(scores)]
        powers = [self("exp", self("sub", score, top)) for score in scores]
        total = self("sum", *powers)
        return self("min", *firsts), [self("div", power, total) for power in powers]


def _can_fail(value: Value) -> bool:
    """Whether finite operands can give a result that is not finite."""
    return value.op in _OVERFLOWING and not is_harmless(value)
