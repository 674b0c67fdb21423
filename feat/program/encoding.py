"""Formulas as JSON, with nodes by name, and the checks that JSON from outside needs."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, TypeVar

from feat.data.inputs import Input, Kind
from feat.errors import InputError
from feat.program.expression import Expr
from feat.program.nodes import COLUMN_OPS, LOOKUP_OPS, NODES, TABLE_OPS, Op
from feat.program.tables import sides

MAX_DEPTH = 100
_NODES = {node.name: node for node in NODES}
_JSON_NAMES = {dict: "an object", list: "a list", str: "text", int: "a whole number", bool: "true or false"}
T = TypeVar("T")


def check(holds: object, otherwise: str) -> None:
    if not holds:
        raise InputError(otherwise)


def typed(value: Any, kind: type[T], what: str) -> T:
    check(type(value) is kind, f"{what} must be {_JSON_NAMES[kind]}")
    return value


def finite(value: Any, what: str) -> float:
    is_number = (type(value) is float and math.isfinite(value)) or (type(value) is int and abs(value) < 1e308)
    check(is_number, f"{what} must be a finite number")
    return float(value)


def expression_to_json(expression: Expr) -> dict[str, Any]:
    """A weight of 1 is left out."""
    data: dict[str, Any] = {"node": NODES[expression.op].name}
    if expression.op in COLUMN_OPS:
        data["input"] = int(expression.column)
    data |= {name: float(w) for name, w in (("w0", expression.w0), ("w1", expression.w1)) if w != 1}
    if expression.op in TABLE_OPS:
        data["table"] = list(expression.table)
    if expression.knots:
        data["knots"] = list(expression.knots)
    if expression.children:
        data["of"] = [expression_to_json(child) for child in expression.children]
    return data


def expression_from_json(data: Any, inputs: Sequence[Input]) -> Expr:
    """The float formula in `data`, or an `InputError` unless it is well typed over these inputs."""
    return _read(data, inputs, Kind.FLOAT, MAX_DEPTH)


def _read(data: Any, inputs: Sequence[Input], kind: Kind, depth_left: int) -> Expr:
    check(depth_left >= 0, f"a formula is too deep: over {MAX_DEPTH} levels")
    name = typed(typed(data, dict, "a node").get("node"), str, "a node's name")
    check(name in _NODES, f"there is no node {name[:40]!r}")
    node = _NODES[name]
    check(node.output is kind, f"node {name!r} stands where a {kind.name.lower()} is needed")
    operands = typed(data.get("of", []), list, "a node's operands")
    kinds = node.inputs * 2 if node.op == Op.EFFECT and len(operands) == 2 else node.inputs
    if node.op == Op.BAND and len(operands) == 2:
        kinds = (Kind.FLOAT, Kind.BOOL)
    check(len(operands) == len(kinds), f"node {name!r} takes {len(kinds)} operands")
    children = tuple(_read(o, inputs, k, depth_left - 1) for o, k in zip(operands, kinds, strict=True))
    if node.op in LOOKUP_OPS:
        return _with_numbers(Expr(node.op, children), data, inputs)
    check(all(each.op != Op.BAND for each in children), "only an effect takes bands")
    w0, w1 = (finite(data.get(key, 1.0), "a weight") for key in ("w0", "w1"))
    for weight, operand in zip((w0, w1), node.inputs[-2:], strict=False):
        check(
            weight == 1 or operand is Kind.FLOAT, f"node {name!r} has a weight on an operand that takes none"
        )
    check(node.op != Op.BOOL_CONSTANT or w1 in (0, 1), "a bool constant must be 0 or 1")
    if node.op not in COLUMN_OPS:
        return Expr(node.op, children, w0, w1)
    position = typed(data.get("input"), int, "a column's input")
    check(position in range(len(inputs)), f"there is no input {position}")
    check(inputs[position].kind is kind, f"input {position} is not a {kind.name.lower()}")
    check(w0 == 1, "a column takes no weight")
    return Expr(node.op, (), w0, w1, position)


def _with_numbers(node: Expr, data: Any, inputs: Sequence[Input]) -> Expr:
    table, knots = (
        tuple(finite(each, f"a number in {key!r}") for each in typed(data.get(key, []), list, repr(key)))
        for key in ("table", "knots")
    )
    if node.op == Op.EFFECT:
        shape = sides(node, inputs)
        check(len(table) == math.prod(shape), "a table needs a number for each level")
        return node._replace(table=table, column=shape[1] if len(shape) > 1 else 0)
    check(knots and all(a < b for a, b in pairwise(knots)), "'knots' must rise")
    check(len(table) == (len(knots) if node.op == Op.CURVE else 0), "a curve needs a number for each knot")
    return node._replace(table=table, knots=knots)
