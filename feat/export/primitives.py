"""The few operations that a model comes down to, which each executable export spells in its own way.

Numbers follow IEEE 754, so an invalid value is infinite or NaN (in SQL it may also be NULL).

    leaves       constant; and, of a column: number, truth (0 or not), seconds (since 1970), code,
                 effect (its level's number in a table), blank (a gap in text),
                 absent (a gap in a column of unknown type)
    numbers      add sub mul div pow neg abs sign floor exp log sqrt sin cos tanh where
                 term (a coefficient times a feature); sum, max and min (of any number of operands)
    conditions   lt le eq and or xor not finite
"""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain
from typing import Any

from feat.errors import InputError
from feat.model.fitted import Link, Model


@dataclass(frozen=True, eq=False, repr=False)
class Value:
    """One primitive applied to earlier values. Equal values are one object."""

    op: str
    operands: tuple["Value", ...] = ()
    data: Any = None  # a constant's number, or a leaf's input
    table: tuple[float, ...] = ()  # an effect's number for each level


@dataclass(frozen=True)
class Lowered:
    values: list[Value]  # each after its operands
    predictions: dict[str, Value]  # by output name; a classifier's one prediction is its class number
    probabilities: dict[str, Value]
    features: dict[str, Value]
    labels: tuple[Any, ...]  # by class number: all bools, all numbers or all text

    @property
    def outputs(self) -> dict[str, Value]:
        return self.predictions | self.probabilities | self.features

    def inlined(self, repeated: Iterable[Value] = (), deepest: int = 8) -> set[Value]:
        """The values that can be written where they are used, with no name of their own."""
        uses = dict.fromkeys(self.values, 0)
        for operand in chain(self.outputs.values(), *(value.operands for value in self.values)):
            uses[operand] += 1
        named = set(repeated)
        depths = {value: 0 for value in self.values if value.op == "constant"}
        for value in self.values:
            depth = 1 + max((depths.get(operand, 0) for operand in value.operands), default=deepest)
            if uses[value] == 1 and value not in named and depth <= deepest:
                depths[value] = depth
        return set(depths)


def prediction_names(model: Model) -> list[str]:
    """The columns of an export's result, which are also those of `feat predict`."""
    if model.link is Link.NONE:
        return []
    return [f"prediction_{name}" for name in model.targets] if len(model.targets) > 1 else ["prediction"]


def probability_names(model: Model) -> list[str]:
    return [f"probability_{label}" for label in model.classes if model.link is not Link.NONE]


def is_harmless(value: Value) -> bool:
    """Whether a constant operand rules out overflow."""
    sizes = [abs(operand.data) for operand in value.operands if operand.op == "constant"]
    if value.op in ("add", "sub"):
        return any(size < 1e290 for size in sizes)  # under half the gap between the largest doubles
    return value.op == "mul" and any(size <= 1 for size in sizes)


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
