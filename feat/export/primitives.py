"""The few operations that a model comes down to, which each executable export spells in its own way.

Numbers follow IEEE 754, so an invalid value is infinite or NaN (in SQL it may also be NULL).

    numbers      constant add sub mul div pow neg abs floor log sqrt where clip, and the nodes' STANDARD ones
                 term (a coefficient times a feature); sum, max and min (of any number of operands)
                 given (the second operand if the first holds, and otherwise no value at all)
                 band (how many of some edges it reaches; any count if it is invalid)
                 entry (the number at that position in a table)
    conditions   lt le eq and or xor not finite

`feat.export.cells` lists those that read a table.
"""

import math
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

from feat.errors import InputError
from feat.model.fitted import Link, Model
from feat.program.nodes import NODES

STANDARD = frozenset(node.standard for node in NODES if node.standard)
LARGEST = sys.float_info.max
LARGEST_TERM = 1e304  # so that thousands of terms add up without overflow


@dataclass(frozen=True, eq=False, repr=False)
class Value:
    """One primitive applied to earlier values. Equal values are one object."""

    op: str
    operands: tuple["Value", ...] = ()
    data: Any = None  # a constant's number, a leaf's input, the keys to look up, or a band's edges
    table: tuple[float, ...] = ()  # a number for each level or key
    bound: float = math.inf  # on its size, given finite operands; infinite if it may overflow or be undefined


class Graph:
    """Makes values, each after its operands."""

    def __init__(self) -> None:
        self.values: dict[tuple[Any, ...], Value] = {}

    def __call__(
        self,
        op: str,
        *operands: Value | float,
        data: Any = None,
        table: tuple[float, ...] = (),
        bound: float | None = None,
    ) -> Value:
        """`bound` is for a caller that knows more than the operands show."""
        given = tuple(o if isinstance(o, Value) else self("constant", data=float(o)) for o in operands)
        key = op, given, data, table, _bound(op, given, data, table) if bound is None else bound
        return self.values.setdefault(key, Value(*key))

    def all(self, conditions: Sequence[Value]) -> Value:
        """As a balanced tree, since engines limit the depth of an expression."""
        half = len(conditions) // 2
        return (
            self("and", self.all(conditions[:half]), self.all(conditions[half:])) if half else conditions[0]
        )

    def needed(self, outputs: Iterable[Value]) -> list[Value]:
        needed = set(outputs)
        for value in reversed(self.values.values()):
            if value in needed:
                needed.update(value.operands)
        return [value for value in self.values.values() if value in needed]


def _bound(op: str, operands: tuple[Value, ...], data: Any, table: tuple[float, ...]) -> float:
    """Rounding is monotone, so arithmetic on the operands' bounds overflows if the values' can."""
    sizes = [min(each.bound, LARGEST_TERM if each.op == "term" else LARGEST) for each in operands]
    match op:
        case "constant":
            return abs(data)
        case "add" | "sub" | "sum":
            return sum(sizes)
        case "mul" | "term":
            return math.prod(sizes)
        case "div" if operands[1].op == "constant" and sizes[1]:
            return sizes[0] / sizes[1]
        case "neg" | "abs" | "floor" | "sqrt" | "max" | "min":
            return max(sizes) + 1
        case "where" | "clip" | "given":
            return max(sizes[1:])
        case "sin" | "cos" | "tanh" | "sign" | "lt" | "le" | "eq" | "and" | "or" | "xor" | "not":
            return 1.0
        case "atan":
            return 2.0
        case "among" | "blank" | "absent" | "code" | "effect" | "lookup" | "band" | "entry":
            return max([2.0**32, *map(abs, table)])
    return math.inf


@dataclass(frozen=True)
class Lowered:
    values: list[Value]  # each after its operands
    predictions: dict[str, Value]  # by output name; a classifier's one prediction is its class number
    probabilities: dict[str, Value]
    features: dict[str, Value]
    labels: tuple[Any, ...]  # by class number: all bools, all numbers or all text
    recognised: dict[str, Value]  # if asked for: whether each column's cell is a value or a plain gap

    @property
    def outputs(self) -> dict[str, Value]:
        return self.predictions | self.probabilities | self.features

    def inlined(self, repeated: Iterable[Value] = (), deepest: int = 8) -> set[Value]:
        """The values that can be written where they are used, with no name of their own."""
        uses = dict.fromkeys(self.values, 0)
        read = (value.operands for value in self.values)
        for operand in chain(self.outputs.values(), self.recognised.values(), *read):
            uses[operand] += 1
        named = set(repeated)
        depths = {value: 0 for value in self.values if value.op == "constant"}
        for value in self.values:
            depth = 1 + max((depths.get(operand, 0) for operand in value.operands), default=deepest)
            if uses[value] == 1 and value not in named and depth <= deepest:
                depths[value] = depth
        return set(depths)


def unknown(op: str, export: str) -> NotImplementedError:
    return NotImplementedError(f"The {export} export has no spelling for the primitive {op!r}.")


def prediction_names(model: Model) -> list[str]:
    """The columns of an export's result, which are also those of `feat predict`."""
    if model.link is Link.NONE:
        return []
    return [f"prediction_{name}" for name in model.targets] if len(model.targets) > 1 else ["prediction"]


def probability_names(model: Model) -> list[str]:
    return [f"probability_{label}" for label in model.classes if model.link is not Link.NONE]


def kept_columns(keep: Any, outputs: Iterable[str]) -> list[str]:
    """The names of the columns to pass through, once each. None may hide a column of the result."""
    names = [keep] if isinstance(keep, str) else list(keep) if isinstance(keep, Iterable) else [keep]
    taken = {name.lower() for name in outputs}
    for name in names:
        if not isinstance(name, str) or not name:
            raise InputError(f"keep takes the names of columns, not {name!r}.")
        if name.lower() in taken:
            raise InputError(
                f"Column {name!r} cannot be kept, as the result has one of that name. Rename it."
            )
    return list(dict.fromkeys(names))
