"""A formula as text. It is exact but for rounding errors, and `feat.program.parse` reads it back."""

import json
import re
from collections.abc import Iterable, Sequence
from enum import IntEnum
from typing import NamedTuple

from feat.data.inputs import Input, View
from feat.program.expression import Expr, constant
from feat.program.nodes import COLUMN_OPS, NODES, Op
from feat.program.numbers import SIMPLE, as_meant
from feat.program.ranges import shows_abs, spans_of
from feat.program.waves import shown_period

IDENTIFIER = r"[^\W\d]\w*"
KEYWORDS = frozenset({"and", "or", "not", "True", "False"})
PLAIN_VIEWS = (View.NUMBER, View.BOOL, View.CATEGORY)  # written as the column's name alone
COMPARISONS = {Op.LT: "<", Op.LE: "<=", Op.GT: ">", Op.GE: ">=", Op.EQ: "=="}
OPPOSITE = {"<": ">=", "<=": ">", ">": "<=", ">=": "<", "==": "!="}


class Binding(IntEnum):
    """How tightly an operator holds its operands, as in Python."""

    OR = 1
    AND = 2
    NOT = 3
    COMPARISON = 4
    SUM = 5
    PRODUCT = 6
    POWER = 7
    ATOM = 8


class _Text(NamedTuple):
    text: str
    binding: Binding = Binding.ATOM

    def within(self, binding: Binding) -> str:
        return self.text if self.binding >= binding else f"({self.text})"


def formula(expression: Expr, inputs: Sequence[Input]) -> str:
    """The formula over the inputs' names."""
    return _write(expression, inputs).text


def operand_text(expression: Expr, inputs: Sequence[Input], binding: Binding) -> str:
    """The formula, in brackets if an operator that binds so tightly would take it apart."""
    return _write(expression, inputs).within(binding)


def term(weight: float, expression: Expr, inputs: Sequence[Input]) -> str:
    """`weight` times the formula, ready to be an operand of `added`."""
    return _weighted(weight, expression, inputs).within(Binding.SUM)


def added(terms: Iterable[str]) -> str:
    """The sum of the terms, with `a - b` for `a + -b`."""
    first, *rest = terms
    return first + "".join(f" - {text[1:]}" if text.startswith("-") else f" + {text}" for text in rest)


def number(value: float) -> str:
    """The shortest text that reads back as the same float."""
    return repr(float(value) + 0.0).removesuffix(".0")


def column_name(name: str) -> str:
    """A name as formulas write it: in backticks, unless it is one plain word."""
    if re.fullmatch(IDENTIFIER, name) and name not in KEYWORDS:
        return name
    return "`" + _printable(name.replace("\\", "\\\\").replace("`", "``")) + "`"


def without_backticks(text: str) -> str:
    """A formula for reading only: its odd names are bare, so it may not parse."""
    quoted = r""""(?:[^"\\\n]|\\.)*"|`((?:[^`\n]|``)*)`"""  # a level's text is left as it is
    return re.sub(quoted, lambda found: found[0] if found[1] is None else found[1].replace("``", "`"), text)


def input_name(item: Input) -> str:
    name = column_name(item.column)
    if item.view is View.GROUP:
        return f"mean({item.mean_of}, {name})" if item.mean_of else f"count({name})"
    if item.level is not None:
        name += f" == {level_name(item.level)}"
    if item.window:
        name += f", {length_text(item.window)}"
    return name if item.view in PLAIN_VIEWS else f"{item.view.value}({name})"


def length_text(length: float) -> str:
    """Hours, minutes and seconds that are no short decimal of a day are fractions, such as 5/24."""
    if round(length, 3) != length:
        for parts in (24, 1440, 86_400):
            if round(length * parts) / parts == length:
                return f"{round(length * parts)}/{parts}"
    return number(length)


def level_name(level: str | float) -> str:
    return (
        _printable(json.dumps(level, ensure_ascii=False))
        if isinstance(level, str)
        else number(as_meant(level))
    )


def _printable(text: str) -> str:
    """Line breaks and terminal codes would break a formula's one line, so they are escaped as in JSON."""
    return "".join(letter if letter.isprintable() else json.dumps(letter)[1:-1] for letter in text)


def _write(node: Expr, inputs: Sequence[Input]) -> _Text:
    op = node.op
    if not node.children:
        return _leaf(node, inputs)
    if op in (Op.MUL, Op.DIV, Op.IF):
        return _product(1.0, node, inputs)
    if op in (Op.ADD, Op.SUB):
        return _sum(node, inputs)
    if op == Op.NOT:
        return _negation(node.children[0], inputs)
    if _compares(node):
        return _Text(" ".join(_comparison(node, inputs)), Binding.COMPARISON)
    if op == Op.GAUSS:
        distance = _sum(Expr(Op.SUB, (node.children[0], constant(node.w1)), node.w0), inputs)
        return _Text(f"exp(-{distance.within(Binding.ATOM)}**2)")
    if (period := shown_period(node, inputs)) and all(item.column != "pi" for item in inputs):
        angle = f"2*pi*{_write(node.children[0], inputs).within(Binding.ATOM)}/{number(period)}"
        return _function(op, [_Text(angle)])
    operands = _operands(node, inputs)
    if op in (Op.RELU, Op.LOG, Op.SQRT, Op.POW) and node.w0 == -1:
        operands[0] = _shortfall(node.children[0], inputs) or operands[0]
    if op == Op.POW and operands[1].text == "1":
        return _Text(f"abs({operands[0].text})")
    if op in (Op.LOG, Op.SQRT, Op.POW) and shows_abs(node, spans_of(inputs)):
        operands[0] = _Text(f"abs({operands[0].text})")
    return _function(op, operands)


def _shortfall(node: Expr, inputs: Sequence[Input]) -> _Text | None:
    """Minus a difference, as `40 - x` for `-(x - 40)`."""
    if _is_shifted(node):
        first, rest = _number(-node.w1, inputs), _write(node._replace(w1=0.0), inputs)
    elif node.op == Op.ADD:
        first, rest = (
            _weighted(-node.w1, node.children[1], inputs),
            _weighted(node.w0, node.children[0], inputs),
        )
    else:
        return None
    if rest.text.startswith("-"):
        return None
    return _Text(f"{first.text} - {rest.within(Binding.PRODUCT)}", Binding.SUM)


def _function(op: Op, operands: list[_Text]) -> _Text:
    a, b = operands[0], operands[-1]
    match op:
        case Op.B2F | Op.BAND:
            return a
        case Op.RELU:
            return _Text(f"max(0, {a.text})")
        case Op.SQUARE | Op.CUBE:
            return _Text(f"{a.within(Binding.ATOM)}**{2 if op == Op.SQUARE else 3}", Binding.POWER)
        case Op.POW:
            return _Text(f"{a.within(Binding.ATOM)}**{b.within(Binding.ATOM)}", Binding.POWER)
        case Op.GAUSS2D:
            return _Text(f"exp(-({a.within(Binding.ATOM)}**2 + {b.within(Binding.ATOM)}**2)/2)")
        case Op.AND | Op.OR:
            binding = Binding[op.name]
            return _Text(f"{a.within(binding)} {op.name.lower()} {b.within(binding)}", binding)
    if NODES[op].call is None:
        raise NotImplementedError(f"Node {NODES[op].name} has no written form.")
    return _Text(f"{NODES[op].call}({', '.join(operand.text for operand in operands)})")


def _leaf(node: Expr, inputs: Sequence[Input]) -> _Text:
    if node.op not in COLUMN_OPS:
        return _Text(str(bool(node.w1))) if node.op == Op.BOOL_CONSTANT else _number(node.w1, inputs)
    name = input_name(inputs[node.column])
    return (
        _Text(added([name, _number(node.w1, inputs).text]), Binding.SUM) if _is_shifted(node) else _Text(name)
    )


def _is_shifted(node: Expr) -> bool:
    return node.op == Op.COLUMN and node.w1 != 0


def _number(value: float, inputs: Sequence[Input]) -> _Text:
    """A third or a multiple of pi is written so, unless a column has that name."""
    simple = SIMPLE.get(abs(value))
    if simple and simple.text != number(abs(value)) and all(item.column != "pi" for item in inputs):
        return _Text(f"-{simple.text}" if value < 0 else simple.text, Binding.PRODUCT)
    return _Text(number(as_meant(value)), Binding.PRODUCT if value < 0 else Binding.ATOM)


def _operands(node: Expr, inputs: Sequence[Input]) -> list[_Text]:
    return [_weighted(weight, child, inputs) for weight, child in weighted_children(node)]


def weighted_children(node: Expr) -> list[tuple[float, Expr]]:
    """Each child with the weight on it."""
    weights = (1.0, node.w0, node.w1) if node.op == Op.ITE else (node.w0, node.w1)
    return list(zip(weights, node.children, strict=False))


def _weighted(weight: float, node: Expr, inputs: Sequence[Input]) -> _Text:
    if node.op == Op.CONSTANT:
        return _number(weight * node.w1, inputs)
    if node.op in (Op.MUL, Op.DIV, Op.IF):
        return _product(weight, node, inputs)
    written = _write(node, inputs)
    if weight == 1:
        return written
    factor = "-" if weight == -1 else f"{_number(weight, inputs).text}*"
    return _Text(factor + written.within(Binding.POWER), Binding.PRODUCT)


def _sum(node: Expr, inputs: Sequence[Input]) -> _Text:
    first, second = node.children
    weight = node.w1 if node.op == Op.ADD else -node.w1
    left, right = _weighted(node.w0, first, inputs), _weighted(weight, second, inputs)
    if right.text == "0":
        return left
    # A shift stays with its column: `x + (year - 2010)` keeps the digits of a small x.
    last = right.within(Binding.PRODUCT if _is_shifted(second) else Binding.SUM)
    return _Text(added([left.within(Binding.SUM), last]), Binding.SUM)


def _product(weight: float, node: Expr, inputs: Sequence[Input]) -> _Text:
    """A product or quotient, with one factor in front for all its weights."""
    first, second = node.children
    if node.op == Op.DIV:
        left = _weighted(weight * node.w0, first, inputs).within(Binding.PRODUCT)
        return _Text(f"{left}/{_weighted(node.w1, second, inputs).within(Binding.POWER)}", Binding.PRODUCT)
    weight *= node.w0 * node.w1
    if second.op == Op.CONSTANT:
        first, second = second, first
    if first.op == Op.CONSTANT:
        return _weighted(weight * first.w1, second, inputs)
    left, right = _weighted(weight, first, inputs).within(Binding.PRODUCT), _write(second, inputs)
    has_factor = right.text[0] in "-0123456789"
    return _Text(f"{left}*{right.within(Binding.POWER if has_factor else Binding.PRODUCT)}", Binding.PRODUCT)


def _compares(node: Expr) -> bool:
    return node.op in COMPARISONS or node.op in (Op.SPLIT, Op.SPLIT_C)


def _comparison(node: Expr, inputs: Sequence[Input]) -> tuple[str, str, str]:
    sign = "<"
    if node.op == Op.SPLIT and node.w0 < 0:
        node, sign = node._replace(w0=-node.w0, w1=0.0 - node.w1), ">"
    left, *right = (operand.within(Binding.SUM) for operand in _operands(node, inputs))
    if node.op == Op.SPLIT and not node.w1 and (inner := node.children[0]).op == Op.ADD and inner.w1 < 0:
        left, other = (each.within(Binding.SUM) for each in _operands(inner._replace(w1=-inner.w1), inputs))
        return left, sign, other
    if node.op == Op.SPLIT:
        return left, sign, number(node.w1)
    if node.op != Op.SPLIT_C:
        threshold = node.w1 * node.children[1].w1
        if node.children[1].op == Op.CONSTANT and as_meant(threshold) != threshold:  # a tie must stay a tie
            right = [number(threshold)]
        return left, COMPARISONS[node.op], right[0]
    levels = inputs[node.children[0].column].levels
    if node.w1 % 1 == 0 and 0 <= node.w1 < len(levels):
        return left, "==", level_name(levels[int(node.w1)])
    return f"code({left})", "==", number(node.w1)


def _negation(node: Expr, inputs: Sequence[Input]) -> _Text:
    if not _compares(node):
        return _Text(f"not {_write(node, inputs).within(Binding.ATOM)}", Binding.NOT)
    left, sign, right = _comparison(node, inputs)
    return _Text(f"{left} {OPPOSITE[sign]} {right}", Binding.COMPARISON)
