"""Writes out lines on the CPU, a few hundred rows at a time so that the stack stays in the first cache."""

from typing import Any

import numpy as np
from numba import types

from feat.backends.cpu.doubles import value
from feat.backends.cpu.lanes import DOUBLES, filled, load_doubles, store
from feat.backends.jit import entry, inner, instruction
from feat.backends.lines import WRITE, Program
from feat.program.nodes import Op

BLOCK_ROWS = 512


def written(program: Program, columns: np.ndarray) -> np.ndarray:
    """(lines, rows)."""
    out, stack = np.empty((program.lines, columns.shape[1])), np.zeros((program.slots, BLOCK_ROWS))
    _write(program.steps, place_of(columns), stack, out)
    return out


def place_of(columns: np.ndarray) -> tuple[int, ...]:
    """For `read_column`, so that one compiled loop reads float32 and float64 in place, with any strides."""
    if columns.dtype.char not in "fd":
        raise TypeError(f"The columns must be of float32 or float64, not {columns.dtype}.")
    return columns.ctypes.data, *columns.strides, columns.itemsize


@entry
def _write(steps: Any, place: Any, stack: Any, out: Any) -> None:
    for first in range(0, out.shape[1], BLOCK_ROWS):
        rows, line = min(BLOCK_ROWS, out.shape[1] - first), 0
        for step in steps:
            if step.op == WRITE:
                target, source, centre, factor = out[line][first:], stack[0], step.w1, step.w0
                for row in range(rows):
                    target[row] = (source[row] - centre) * factor
                line += 1
            elif step.children:
                _apply(step, stack, rows)
            elif step.op == Op.CONSTANT or step.op == Op.BOOL_CONSTANT:
                target, number = stack[step.slot], step.w1
                for row in range(rows):
                    target[row] = number
            else:
                shift = step.w1 if step.op == Op.COLUMN else 0.0
                read_column(place, step.column, first, rows, shift, stack[step.slot])


@inner
def read_column(place: Any, column: int, first: int, rows: int, shift: float, target: Any) -> None:
    address, down, across, size = place
    start = address + column * down + first * across
    if size == 8:
        _read(_pointer(start, np.float64(0)), across // 8, rows, shift, target)
    else:
        _read(_pointer(start, np.float32(0)), across // 4, rows, shift, target)


@inner
def _read(source: Any, stride: int, rows: int, shift: float, target: Any) -> None:
    if stride == 1:
        for row in range(rows):
            target[row] = source[row] + shift
    else:
        for row in range(rows):
            target[row] = source[row * stride] + shift


@inner
def _apply(step: Any, stack: Any, rows: int) -> None:
    op, slot, w0, w1, is_unary = step.op, step.slot, step.w0, step.w1, step.children == 1
    first = slot + (step.children == 3)
    if op == Op.MUL:  # the commonest, which can hide no invalid operand
        for r in range(0, rows, DOUBLES):
            store(stack, slot, r, w0 * load_doubles(stack, slot, r) * (w1 * load_doubles(stack, slot + 1, r)))
        return
    for r in range(0, rows, DOUBLES):
        a, c = w0 * load_doubles(stack, first, r), load_doubles(stack, slot, r)
        b = filled(a, w1) if is_unary else w1 * load_doubles(stack, first + 1, r)
        # Zero times an operand that is not finite is NaN, which every later node passes on.
        store(stack, slot, r, value(op, a, b, c) + (a + b + c) * 0)


@instruction
def _pointer(context: Any, address: Any, like: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.inttoptr(values[0], context.get_value_type(signature.return_type))

    return types.CPointer(like)(types.int64, like), generate
