"""Formulas typeset as MathML, which browsers draw with no script, font or network.

Everything here is `Markup`, whose `format` escapes whatever is not, so a user's text stays text.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from markupsafe import Markup

from feat.data.inputs import Input, View
from feat.model.fitted import Model
from feat.model.text import output_names, reading_order, short_coefficients
from feat.program.expression import Expr
from feat.program.nodes import COLUMN_OPS, CONSTANT_OPS, Op
from feat.program.numbers import SIMPLE
from feat.program.ranges import needs_abs, spans_of
from feat.program.text import PLAIN_VIEWS, Binding, level_name, weighted_children

DIGITS = 4
MINUS = "\u2212"
_CALLS = {
    Op.EXP: "exp",
    Op.SIN: "sin",
    Op.COS: "cos",
    Op.TANH: "tanh",
    Op.LOGIT: "sigmoid",
    Op.SIGN: "sign",
    Op.C2F: "code",
    Op.EFFECT: "effect",
}
_RELATIONS = {Op.LT: "<", Op.LE: "≤", Op.GT: ">", Op.GE: "≥", Op.EQ: "="}
_CONNECTIVES = {Op.AND: "and", Op.OR: "or", Op.XOR: "xor"}


class _Math(NamedTuple):
    markup: Markup  # without the sign
    binding: Binding = Binding.ATOM
    negative: bool = False

    @property
    def signed(self) -> Markup:
        return _row(_tag("mo", MINUS), self.factor) if self.negative else self.markup

    @property
    def factor(self) -> Markup:
        return self.markup if self.binding >= Binding.PRODUCT else _fenced(self.markup)

    @property
    def base(self) -> Markup:
        return self.markup if self.binding == Binding.ATOM and not self.negative else _fenced(self.signed)


def feature(expression: Expr, inputs: Sequence[Input]) -> Markup:
    return _block(_write(expression, inputs).signed)


def equation(model: Model, output: int) -> list[Markup]:
    """One output's name and terms. MathML does not break lines, so each is an element of its own."""
    coef, intercept = short_coefficients(model, output)
    terms = [
        _weighted(coef[i], model.features[i].expression, model.inputs)
        for i in reading_order(model)
        if coef[i]
    ]
    first, *rest = [*terms, _number(intercept)] if intercept or not terms else terms
    name = _name(output_names(model)[output], "output")
    return [*map(_block, [name + _infix("="), first.signed, *map(_added, rest)])]


def _write(node: Expr, inputs: Sequence[Input]) -> _Math:
    op = node.op
    if op in CONSTANT_OPS:
        return _number(node.w1)
    if op in COLUMN_OPS:
        item = inputs[node.column]
        name = _Math(_name(item.column, "column"))
        if item.view is View.GROUP:
            mean = _name(item.mean_of, "column") + _tag("mo", ",") + name.markup
            name = _call("mean", mean) if item.mean_of else _call("count", name.markup)
        elif item.view not in PLAIN_VIEWS:
            name = _call(item.view.value, name.markup)
        return _sum(name, _number(node.w1, 2)) if op == Op.COLUMN and node.w1 else name
    operands = [_weighted(weight, child, inputs) for weight, child in weighted_children(node)]
    a, b = operands[0], operands[-1]
    if op in _CALLS:
        return _call(_CALLS[op], a.signed)
    if op in _RELATIONS:
        return _bracket(a.signed, _infix(_RELATIONS[op]), b.signed)
    if op in _CONNECTIVES:
        return _bracket(a.signed, _infix(_CONNECTIVES[op]), b.signed)
    match op:
        case Op.ADD | Op.SUB:
            return _sum(a, b._replace(negative=b.negative != (op == Op.SUB)))
        case Op.MUL | Op.IF:
            return _product(a, b)
        case Op.DIV:
            return _Math(
                _tag("mfrac", _row(a.markup) + _row(b.markup)), Binding.POWER, a.negative != b.negative
            )
        case Op.RELU:
            return _call("max", _row(_tag("mn", "0"), _tag("mo", ","), a.signed))
        case Op.LOG:
            return _Math(_row(_tag("mi", "log"), _size(node, a, inputs) or _fenced(a.signed)), Binding.POWER)
        case Op.SQRT:
            return _Math(_tag("msqrt", _size(node, a, inputs) or a.signed), Binding.POWER)
        case Op.SQUARE | Op.CUBE:
            return _power(a.base, _number(2 if op == Op.SQUARE else 3))
        case Op.POW:
            return _power(_size(node, a, inputs) or a.base, b)
        case Op.GAUSS:
            square = _power(_sum(a, _number(-node.w1, 2)).base, _number(2))
            return _call("exp", square._replace(negative=True).signed)
        case Op.GAUSS2D:
            squares = _sum(_power(a.base, _number(2)), _power(b.base, _number(2)))
            return _call("exp", _row(_tag("mo", MINUS), _tag("mfrac", squares.markup + _tag("mn", "2"))))
        case Op.STEP:
            return _bracket(a.signed, _infix(">"), _tag("mn", "0"))
        case Op.SPLIT if a.negative:
            return _bracket(a.markup, _infix(">"), _number(-node.w1, 2).signed)
        case Op.SPLIT:
            return _bracket(a.signed, _infix("<"), _number(node.w1, 2).signed)
        case Op.SPLIT_C:
            levels = inputs[min(node.columns)].levels
            level = level_name(levels[int(node.w1)]) if 0 <= node.w1 < len(levels) else "any other"
            return _bracket(a.signed, _infix("="), _name(level, "level"))
        case Op.NOT:
            return _sum(_number(1), a._replace(negative=True))
        case Op.B2F:
            return a
    assert op == Op.ITE, op
    return _call("if", _row(a.signed, _infix("then"), operands[1].signed, _infix("else"), b.signed))


def _weighted(weight: float, node: Expr, inputs: Sequence[Input]) -> _Math:
    if node.op == Op.CONSTANT:
        return _number(weight * node.w1)
    if node.op in (Op.MUL, Op.DIV):  # so that a product shows one number
        outer = node.w0 * node.w1 if node.op == Op.MUL else node.w0 / node.w1 if node.w1 else None
        if outer is not None:
            weight, node = weight * outer, node._replace(w0=1.0, w1=1.0)
    if node.op == Op.DIV and node.children[0].op == Op.CONSTANT:
        return _write(node._replace(w0=weight * node.w0), inputs)
    factor = _number(weight)
    if factor.markup != _tag("mn", "1"):
        return _product(factor, _write(node, inputs))
    if factor.negative and node.op == Op.COLUMN and node.w1 < 0:
        return _sum(_number(-node.w1, 2), _weighted(-1.0, node._replace(w1=0.0), inputs))
    inner = _write(node, inputs)
    return inner._replace(negative=inner.negative != factor.negative)


def _number(value: float, more_digits: int = 0) -> _Math:
    """Shifts and thresholds get more digits, and no number loses those before its point: 2010.5 is a year."""
    size = abs(value)
    if size in SIMPLE and not SIMPLE[size].text.replace(".", "").isdecimal():
        return _Math(_simple(SIMPLE[size].text), Binding.PRODUCT, value < 0)
    before_point = int(math.log10(size)) + 1 if 1 <= size < 1e12 else 0
    mantissa, _, exponent = f"{size:.{max(DIGITS + more_digits, before_point)}g}".partition("e")
    if not exponent:
        return _Math(_tag("mn", mantissa), negative=value < 0)
    scale = _power(_tag("mn", "10"), _number(int(exponent))).markup
    return _Math(_row(_tag("mn", mantissa), _tag("mo", "\u00d7"), scale), Binding.PRODUCT, value < 0)


def _simple(text: str) -> Markup:
    """A third, or a multiple of pi, from its text in a formula."""
    above, _, below = text.partition("/")
    if below:
        return _tag("mfrac", _simple(above) + _simple(below.strip("()")))
    factors = (_tag("mi", "π") if each == "pi" else _tag("mn", each) for each in text.split("*"))
    return _row(_tag("mo", "⋅").join(factors))


def _sum(a: _Math, b: _Math) -> _Math:
    return _Math(_row(a.signed, _added(b)), Binding.SUM)


def _added(term: _Math) -> Markup:
    return _infix(MINUS) + term.factor if term.negative else _infix("+") + term.markup


def _product(a: _Math, b: _Math) -> _Math:
    return _Math(_row(a.factor, _tag("mo", "⋅"), b.factor), Binding.PRODUCT, a.negative != b.negative)


def _power(base: Markup, exponent: _Math) -> _Math:
    return _Math(_tag("msup", _row(base) + _row(exponent.signed)), Binding.POWER)


def _call(name: str, argument: Markup) -> _Math:
    return _Math(_row(_tag("mi", name), _fenced(argument)), Binding.POWER)


def _bracket(*parts: Markup) -> _Math:
    """Iverson's bracket: 1 where the condition holds, else 0."""
    return _Math(_fenced(_row(*parts), "[]"))


def _size(node: Expr, operand: _Math, inputs: Sequence[Input]) -> Markup | None:
    """The node's first operand between bars, if it needs them."""
    return _fenced(operand.markup, "||") if needs_abs(node, spans_of(inputs)) else None


def _fenced(inner: Markup, fences: str = "()") -> Markup:
    # Without a mathematical font, stretched fences are drawn badly.
    fence = Markup('<mo stretchy="false" lspace="0" rspace="0">{}</mo>')
    return _row(fence.format(fences[0]), inner, fence.format(fences[1]))


def _infix(sign: str) -> Markup:
    return Markup('<mo form="infix" lspace="0.25em" rspace="0.25em">{}</mo>').format(sign)


def _row(*parts: Markup) -> Markup:
    return _tag("mrow", Markup().join(parts))


def _tag(name: str, content: str) -> Markup:
    return Markup("<{0}>{1}</{0}>").format(name, content)


def _name(text: str, role: str) -> Markup:
    return Markup('<mi mathvariant="normal" class="{}">{}</mi>').format(role, text)


def _block(content: Markup) -> Markup:
    return Markup('<math displaystyle="true">{}</math>').format(content)
