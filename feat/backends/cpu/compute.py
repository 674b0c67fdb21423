"""Runs the program of some `Values`, a few hundred rows at a time so that the stack stays in the cache."""

import math
from typing import Any

import numpy as np
from numba import types

from feat.backends.cpu.lanes import DOUBLES, filled, load_doubles, store, total
from feat.backends.cpu.nodes import value
from feat.backends.jit import entry, inner, instruction
from feat.backends.values import BELOW_TOP, BIN, LOAD, LOOKUP, ONE_TOP, STEP_WORDS, TOP_BELOW, TOP_ONE
from feat.program.nodes import Op

BLOCK_ROWS = 512
FEW_CUTS = 200  # comparing vectors of rows with each of so many is quicker than a bisection for each row
SUM, GREATEST = -1, -2  # in place of an item's size: the output has one number for each block of rows


@entry
def compute(
    words: Any, lines: int, start: int, stop: int, out: int, pitch: int, size: int, stack: Any
) -> None:
    """Writes rows `start` to `stop` of each line to the address `out`, as items of `size` bytes."""
    numbers = _pointer(words.ctypes.data, 0.0)
    for first in range(start, stop, BLOCK_ROWS):
        rows = min(BLOCK_ROWS, stop - first)
        for line in range(lines):
            _run(words, numbers, line, first, rows, stack)
            factor, at = numbers[4 * line + 3], line * pitch + first - start
            if size == 8:
                _write(_pointer(out + 8 * at, 0.0), stack, rows, factor)
            elif size == 4:
                _write(_pointer(out + 4 * at, np.float32(0)), stack, rows, factor)
            elif size == 1:
                _write(_pointer(out + at, np.uint8(0)), stack, rows, factor)
            else:
                block = line * pitch + (first - start) // BLOCK_ROWS
                _pointer(out, 0.0)[block] = _reduced(stack, rows, factor, size)


@inner
def _run(words: Any, numbers: Any, line: int, first: int, rows: int, stack: Any) -> None:
    """Leaves the line's values in `stack[0]`."""
    at, place, top = words[4 * line], words[4 * line + 2], -1
    while at < words[4 * line + 1]:
        op, form, size = np.int16(words[at]), np.int16(words[at] >> 16), words[at] >> 32
        if op == LOAD:
            top += 1
            address = words[at + 1] + place * words[at + 2] + first * size
            if size == 8:
                _read(_pointer(address, 0.0), stack[top], rows)
            elif size == 4:
                _read(_pointer(address, np.float32(0)), stack[top], rows)
            else:
                _read(_pointer(address, np.uint8(0)), stack[top], rows)
        elif op == Op.CONSTANT:
            top += 1
            for r in range(0, rows, DOUBLES):
                store(stack, top, r, filled(load_doubles(stack, top, r), numbers[at + 2]))
        elif op in (LOOKUP, BIN):
            table = _pointer(words.ctypes.data + 8 * (at + STEP_WORDS + place * words[at + 1]), 0.0)
            if op == BIN and words[at + 2] <= FEW_CUTS:
                _count_cuts(table, words[at + 2], stack, top, rows)
            else:
                _search(op, table, words[at + 2], stack[top], rows)
            at += size
        else:
            top = _apply(op, form, numbers[at + 1], numbers[at + 2], stack, top, rows)
        at += STEP_WORDS


@inner
def _apply(op: int, form: int, w0: float, w1: float, stack: Any, top: int, rows: int) -> int:
    """Replaces a node's operands by its value, and returns the new top. The stack's last line holds ones."""
    ones, out = len(stack) - 1, top - (form >= BELOW_TOP)
    first = ones if form == ONE_TOP else top - (form == BELOW_TOP)
    second = ones if form == TOP_ONE else top - (form == TOP_BELOW)
    if op == Op.ADD:  # this and the next are the commonest, and can hide no invalid operand
        for r in range(0, rows, DOUBLES):
            store(stack, out, r, w0 * load_doubles(stack, first, r) + w1 * load_doubles(stack, second, r))
    elif op == Op.MUL:
        for r in range(0, rows, DOUBLES):
            store(stack, out, r, w0 * load_doubles(stack, first, r) * (w1 * load_doubles(stack, second, r)))
    else:
        for r in range(0, rows, DOUBLES):
            a, b = w0 * load_doubles(stack, first, r), w1 * load_doubles(stack, second, r)
            # Zero times an operand that is not finite is NaN, which every later node passes on.
            store(stack, out, r, value(op, a, b, a) + (a + b) * 0)
    return out


@inner
def _count_cuts(cuts: Any, length: int, stack: Any, top: int, rows: int) -> None:
    for r in range(0, rows, DOUBLES):
        values = load_doubles(stack, top, r)
        reached = filled(values, 0.0)
        for each in range(length):
            reached = reached + (values >= cuts[each])
        store(stack, top, r, reached)


@inner
def _search(op: int, table: Any, length: int, values: Any, rows: int) -> None:
    for row in range(rows):
        x = values[row]
        if op == LOOKUP:
            values[row] = table[int(x)] if 0 <= x < length else 0.0
            continue
        below, left = 0, length
        while left:  # a bisection whose number of steps does not depend on the value
            below += (left + 1) // 2 * (table[below + (left - 1) // 2] <= x)
            left //= 2
        values[row] = below


@inner
def _read(source: Any, target: Any, rows: int) -> None:
    for row in range(rows):
        target[row] = source[row]


@inner
def _write(target: Any, stack: Any, rows: int, factor: float) -> None:
    for row in range(rows):
        target[row] = stack[0, row] * factor


@inner
def _reduced(stack: Any, rows: int, factor: float, how: int) -> float:
    if how == GREATEST:
        greatest = -math.inf
        for row in range(rows):
            if greatest < stack[0, row] * factor < math.inf:
                greatest = stack[0, row] * factor
        return greatest
    for row in range(rows, rows + -rows % DOUBLES):
        stack[0, row] = 0
    lanes = load_doubles(stack, 0, 0)
    for r in range(DOUBLES, rows, DOUBLES):
        lanes = lanes + load_doubles(stack, 0, r)
    return total(lanes) * factor


@entry
def add_to_bins(keys: Any, layout: Any, values: Any, histogram: Any) -> None:
    """`keys` is (keys, rows) and `values` is (rows, lines), so that a row's lines are added as vectors."""
    lines, sums = values.shape[1], _pointer(histogram.ctypes.data, 0.0)
    for each in range(len(layout)):
        down, across, start = layout[each, 2], layout[each, 3], layout[each, 4]
        first, second, is_pair = keys[layout[each, 0]], keys[max(layout[each, 1], 0)], layout[each, 1] >= 0
        for row in range(len(values)):
            a, b = first[row], second[row] if is_pair else 0.0
            if 0 <= a < down and 0 <= b < across:
                at = start + int(a) * across + int(b)
                if lines == 1:
                    sums[at] += values[row, 0]
                else:
                    cell, source = histogram[at], values[row]
                    for line in range(lines):
                        cell[line] += source[line]


@instruction
def _pointer(context: Any, address: Any, like: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.inttoptr(values[0], context.get_value_type(signature.return_type))

    return types.CPointer(like)(address, like), generate
