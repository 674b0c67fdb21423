"""Arrays with a value for each row, which live on a device and are computed only when something needs them.

Arithmetic and NumPy's functions on `Values` write a program for a stack machine, so a loss or a derivative
that is written for NumPy runs unchanged, and fused, on either device. Like a formula, a value is not finite
wherever any of its operands is not.
"""

import struct
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from feat.program.expression import Expr
from feat.program.nodes import COLUMN_OPS, CONSTANT_OPS, Op

# A step is three 8-byte words: its operation, form and size, then two numbers. Any table follows it.
# `kernels/compute.cu` has the same record.
STEP_WORDS = 3
LOAD, LOOKUP, BIN = -1, -2, -3  # the operations that are not nodes
# A node's form says where its operands are: on top of the stack, below that, or the number 1.
TOP_ONE, ONE_TOP, BELOW_TOP, TOP_BELOW = range(4)

_step, _load = struct.Struct("=hhidd").pack, struct.Struct("=hhiqq").pack
_line = struct.Struct("=qqqd").pack


class Values(NDArrayOperatorsMixin):
    """An array of shape (lines, rows): `factor` times what `code` leaves on the stack.

    One line broadcasts against several, and so does a NumPy array of shape (lines, 1).
    """

    __slots__ = ("code", "depth", "factor", "lines", "memory")

    def __init__(
        self, code: bytes, lines: int = 1, depth: int = 1, memory: tuple[Any, ...] = (), factor: float = 1.0
    ) -> None:
        self.code = code
        self.lines = lines
        self.depth = depth  # of the stack
        self.memory = memory  # what the code reads, which has to stay alive
        self.factor = factor

    def lookup(self, table: np.ndarray) -> "Values":
        """`table[..., self]`, and 0 where that is outside the table."""
        table = np.atleast_2d(np.asarray(table, float))
        lines, length = table.shape
        return self._with_table(LOOKUP, table, length if lines > 1 else 0, length, lines)

    def bin(self, cuts: np.ndarray) -> "Values":
        """How many of the ascending `cuts` each value reaches."""
        return self._with_table(BIN, np.asarray(cuts, float), 0, len(cuts), 1)

    def clip(self, low: Any, high: Any) -> "Values":
        return _minimum(node(Op.OR, self, low), high)

    def _with_table(self, op: int, table: np.ndarray, stride: int, length: int, lines: int) -> "Values":
        own = self if self.factor == 1 else node(Op.ADD, self, 0.0)
        code = own.code + _load(op, 0, table.size, stride, length) + table.tobytes()
        return Values(code, max(own.lines, lines), own.depth, own.memory)

    def __mul__(self, other: Any) -> "Values":
        if isinstance(other, float | int):
            return Values(self.code, self.lines, self.depth, self.memory, self.factor * other)
        return node(Op.MUL, self, other)

    def __truediv__(self, other: Any) -> "Values":
        return self * (1 / other) if isinstance(other, float | int) and other else node(Op.DIV, self, other)

    def __add__(self, other: Any) -> "Values":
        return self if isinstance(other, float | int) and not other else node(Op.ADD, self, other)

    def __sub__(self, other: Any) -> "Values":
        return self + -other

    def __neg__(self) -> "Values":
        return self * -1.0

    __rmul__, __radd__ = __mul__, __add__
    __iadd__, __isub__, __imul__, __itruediv__ = __add__, __sub__, __mul__, __truediv__

    def __array_ufunc__(self, ufunc: Any, method: Any, *inputs: Any, **kwargs: Any) -> Any:
        return _FUNCTIONS[ufunc.__name__](*inputs)

    def __array_function__(self, function: Any, types: Any, given: Any, options: Any) -> "Values":
        return _FUNCTIONS[function.__name__](*given)


class Stored(Values):
    """Values in the device's memory, each line `pitch` items after the one before."""

    __slots__ = ("address", "itemsize", "pitch")

    def __init__(self, memory: Any, address: int, lines: int, pitch: int, itemsize: int) -> None:
        stride = pitch * itemsize if lines > 1 else 0
        super().__init__(_load(LOAD, 0, itemsize, address, stride), lines, 1, (memory,))
        self.address = address
        self.pitch = pitch
        self.itemsize = itemsize

    def __getitem__(self, index: int | slice) -> "Stored":
        lines = range(self.lines)[index]
        first, count = (lines, 1) if isinstance(lines, int) else (lines.start, len(lines))
        address = self.address + first * self.pitch * self.itemsize
        return Stored(self.memory[0], address, count, self.pitch, self.itemsize)


def as_values(given: Any) -> Values:
    """Also for a number, or an array of shape (lines, 1)."""
    if isinstance(given, Values):
        return given
    if np.size(given) > 1:
        return ZERO.lookup(given)
    return Values(_step(Op.CONSTANT, 0, 0, 0.0, np.asarray(given, float).item()))


ZERO, ONE = as_values(0.0), as_values(1.0)


def node(op: Op, a: Any, b: Any = 1.0) -> Values:
    """A node's value, from its two weighted operands."""
    a, b = _operand(a), _operand(b)
    if isinstance(b, float):
        a = as_values(a)
        return Values(a.code + _step(op, TOP_ONE, 0, a.factor, b), a.lines, a.depth, a.memory)
    if isinstance(a, float):
        return Values(b.code + _step(op, ONE_TOP, 0, a, b.factor), b.lines, b.depth, b.memory)
    # The deeper operand goes first, so the stack grows only with the logarithm of the formula's size.
    code, form = (a.code + b.code, BELOW_TOP) if a.depth >= b.depth else (b.code + a.code, TOP_BELOW)
    depth = max(a.depth, b.depth) + (a.depth == b.depth)
    step = _step(op, form, 0, a.factor, b.factor)
    return Values(code + step, max(a.lines, b.lines), depth, a.memory + b.memory)


def _operand(given: Any) -> Any:
    if isinstance(given, Values | float):
        return given
    return as_values(given) if np.size(given) > 1 else np.asarray(given, float).item()


def formula(expression: Expr, columns: Sequence[Values]) -> Values:
    """What `evaluate` gives on the host."""
    return as_values(_formula(expression, columns))


def _formula(expression: Expr, columns: Sequence[Values]) -> Any:
    op, children, w0, w1, column, table, knots = expression
    if op in COLUMN_OPS:
        return columns[column] + w1 if op == Op.COLUMN else columns[column]
    if op in CONSTANT_OPS:
        return float(w1)
    operands = [_formula(child, columns) for child in children]
    if op == Op.EFFECT:
        return cells(operands, column).lookup(np.array(table))
    if op == Op.BAND:
        band = operands[0].bin(np.array(knots))
        return band if len(operands) == 1 else _where(operands[1], float(len(knots) + 1), band)
    if op == Op.CURVE:
        piece, slopes = operands[0].bin(np.array(knots)), np.r_[0, np.diff(table) / np.diff(knots), 0]
        start, value = (piece.lookup(np.r_[each[0], each]) for each in (knots, table))
        return (operands[0] - start) * piece.lookup(slopes) + value
    if len(operands) == 1:
        return operands[0] if op in (Op.B2F, Op.C2F) else node(op, operands[0] * w0, w1)
    a, b = operands[-2] * w0, operands[-1] * w1
    return _where(operands[0], a, b) if op == Op.ITE else node(op, a, b)


def cells(axes: Sequence[Values], width: int) -> Values:
    """Each row's cell in a table of one axis or two. It is negative where either has no level."""
    if len(axes) == 1:
        return axes[0]
    return axes[0] * width + axes[1] - (axes[1] < 0) * 1e9


def _where(condition: Any, a: Any, b: Any) -> Values:
    return node(Op.MUL, condition, a) + node(Op.MUL, node(Op.NOT, condition), b)


def _minimum(a: Any, b: Any) -> Values:
    return -node(Op.OR, -a, -b)


def _of(op: Op) -> Callable[..., Values]:
    return lambda *operands: node(op, *operands)


# As in a formula, a logarithm, a root or a power takes its operand's size.
_FUNCTIONS: dict[str, Callable[..., Values]] = {
    **{op.name.lower(): _of(op) for op in Op},
    "subtract": _of(Op.SUB),
    "multiply": lambda a, b: a * b if isinstance(a, Values) else b * _operand(a),
    "divide": _of(Op.DIV),
    "power": lambda a, b: node(Op.SQUARE, a) if isinstance(b, int) and b == 2 else node(Op.POW, a, b),
    "log1p": lambda a: node(Op.LOG, a + 1.0),
    "expit": _of(Op.LOGIT),
    "absolute": lambda a: node(Op.XOR, a, 0.0),
    "maximum": _of(Op.OR),
    "minimum": _minimum,
    "clip": Values.clip,
    "where": _where,
    "equal": _of(Op.EQ),
    "less": _of(Op.LT),
    "less_equal": _of(Op.LE),
    "greater": _of(Op.GT),
    "greater_equal": _of(Op.GE),
}


class Program(NamedTuple):
    """Four words for each line (where its steps start and stop, its place in its array, its factor), then
    the steps."""

    words: np.ndarray
    lines: int
    depth: int

    @classmethod
    def of(cls, arrays: Sequence[Values]) -> "Program":
        lines = sum(each.lines for each in arrays)
        start, table = 4 * lines, []
        for each in arrays:
            stop = start + len(each.code) // 8
            table += [_line(start, stop, place, each.factor) for place in range(each.lines)]
            start = stop
        words = np.frombuffer(b"".join([*table, *(each.code for each in arrays)]), np.int64)
        return cls(words, lines, max(each.depth for each in arrays))
