"""Formulas as steps on a stack, which a device runs in float64 to write out the lines of a design."""

import struct
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from feat.program.expression import Expr, constant

# A step's value goes to `slot` of the stack. Its children's are there and in the slots above.
# `kernels/write_lines.cu` has the same record.
STEP = np.dtype(
    [("op", "i4"), ("children", "i4"), ("slot", "i4"), ("column", "i4"), ("w0", "f8"), ("w1", "f8")]
)
WRITE = -1  # the step that ends a line: (slot 0 - w1) * w0
_pack = struct.Struct("=4i2d").pack


class Line(NamedTuple):
    """A number for each row: `(formula - centre) * factor`, not finite where `evaluate` is not."""

    code: bytes
    centre: float = 0.0
    factor: float = 1.0

    @classmethod
    def of(cls, formula: Expr, centre: float = 0.0, factor: float = 1.0) -> "Line":
        """The formula may be anything but an effect."""
        return cls(_code(formula, 0), centre, factor)


def _code(node: Expr, slot: int) -> bytes:
    own = _pack(node.op, len(node.children), slot, node.column, node.w0, node.w1)
    return b"".join([*map(_code, node.children, range(slot, slot + 3)), own]) if node.children else own


ZEROS, ONES = Line.of(constant(0.0)), Line.of(constant(1.0))


class Program(NamedTuple):
    steps: np.ndarray
    slots: int
    lines: int

    @classmethod
    def of(cls, lines: Iterable[Line]) -> "Program":
        codes = [code + _pack(WRITE, 1, 0, 0, factor, centre) for code, centre, factor in lines]
        steps = np.frombuffer(b"".join(codes), STEP)
        return cls(steps, 1 + int(steps["slot"].max(initial=0)), len(codes))
