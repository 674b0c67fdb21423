"""Every node's value and derivative on lanes. `feat.program.nodes` defines them."""

import math
from typing import Any

from feat.backends.cpu.elementary import arctan, exp, log_abs, sine, tanh
from feat.backends.cpu.lanes import WIDE, equal, filled, load, maximum, sqrt, store, where
from feat.backends.jit import inlined, inner
from feat.program.nodes import Op


@inlined
def value(op: int, a: Any, b: Any, condition: Any) -> Any:
    if op == Op.COLUMN or op == Op.ADD:
        return a + b
    if op == Op.MUL or op == Op.AND or op == Op.IF:
        return a * b
    if op == Op.BOOL_COLUMN or op == Op.CATEGORY_COLUMN or op == Op.B2F or op == Op.C2F:
        return a
    if op == Op.CONSTANT or op == Op.BOOL_CONSTANT:
        return b
    if op == Op.SUB:
        return a - b
    if op == Op.DIV:
        return a / b
    if op == Op.EXP:
        return exp(a)
    if op == Op.SIN or op == Op.COS:
        return sine(a, 0.5 if op == Op.COS else 0.0)
    if op == Op.TANH:
        return tanh(a)
    if op == Op.RELU:
        return maximum(a, 0)
    if op == Op.LOG:
        return log_abs(a)
    if op == Op.SQRT:
        return sqrt(abs(a))
    if op == Op.SQUARE:
        return a * a
    if op == Op.CUBE:
        return a * a * a
    if op == Op.POW:
        return where(equal(b, 0), 1, exp(b * log_abs(a)))
    if op == Op.LOGIT:
        return 1 / (1 + exp(-a))
    if op == Op.GAUSS:
        return exp((a - b) * (b - a))
    if op == Op.GAUSS2D:
        return exp((a * a + b * b) * -0.5)
    if op == Op.STEP:
        return a > 0
    if op == Op.SIGN:
        return (a > 0) - (a < 0)
    if op == Op.OR:
        return maximum(a, b)
    if op == Op.XOR:
        return abs(a - b)
    if op == Op.NOT:
        return 1 - a
    if op == Op.LT or op == Op.SPLIT:
        return a < b
    if op == Op.LE:
        return a <= b
    if op == Op.GT:
        return a > b
    if op == Op.GE:
        return a >= b
    if op == Op.EQ or op == Op.SPLIT_C:
        return equal(a, b)
    if op == Op.ITE:
        return where(condition, a, b)
    if op == Op.ARCTAN or op == Op.ARCSIN:
        return arctan(a if op == Op.ARCTAN else a / sqrt((1 - a) * (1 + a)))
    return filled(a, math.nan)


@inlined
def slopes(op: int, a: Any, b: Any, condition: Any, v: Any) -> tuple[Any, Any]:
    """dv/da and dv/db."""
    zero, one = filled(a, 0), filled(a, 1)
    if op == Op.COLUMN or op == Op.ADD:
        return one, one
    if op == Op.SUB:
        return one, -one
    if op == Op.MUL or op == Op.IF:
        return b, a
    if op == Op.DIV:
        inverse = 1 / b
        return inverse, -v * inverse
    if op == Op.EXP:
        return v, zero
    if op == Op.SIN or op == Op.COS:
        return sine(a, 1.0 if op == Op.COS else 0.5), zero
    if op == Op.TANH:
        return 1 - v * v, zero
    if op == Op.RELU:
        return a > 0, zero
    if op == Op.LOG:
        return 1 / a, zero
    if op == Op.SQRT:
        return v / (2 * a + equal(a, 0)), zero
    if op == Op.SQUARE:
        return 2 * a, zero
    if op == Op.CUBE:
        return 3 * a * a, zero
    if op == Op.POW:
        base = a + equal(a, 0)
        return b * v / base, v * log_abs(base)
    if op == Op.LOGIT:
        return v * (1 - v), zero
    if op == Op.GAUSS:
        return 2 * (b - a) * v, 2 * (a - b) * v
    if op == Op.GAUSS2D:
        return -a * v, -b * v
    if op == Op.ITE:
        return condition, 1 - condition
    if op == Op.ARCTAN:
        return 1 / (1 + a * a), zero
    if op == Op.ARCSIN:
        squared_cosine = (1 - a) * (1 + a)
        return where(squared_cosine, 1 / sqrt(squared_cosine), 0), zero
    return zero, zero


@inner
def run_node(
    gene: Any,
    source: Any,
    first: int,
    offset: int,
    tape: Any,
    second: int,
    condition: int,
    out: int,
    rows: int,
) -> None:
    """Writes a node's values to `tape[out]`. Its first operand is `source[first, offset:]`."""
    op, w0, w1 = gene.op, gene.w0, gene.w1
    if op == Op.COLUMN:  # most nodes are columns or products, which can hide no invalid operand
        for r in range(0, rows, WIDE):
            store(tape, out, r, load(source, first, offset + r) + w1)
    elif op == Op.MUL:
        for r in range(0, rows, WIDE):
            store(tape, out, r, load(source, first, offset + r) * load(tape, second, r) * (w0 * w1))
    else:
        for r in range(0, rows, WIDE):
            a, b, c = (
                w0 * load(source, first, offset + r),
                w1 * load(tape, second, r),
                load(tape, condition, r),
            )
            # Zero times an operand that is not finite is NaN, which every later node passes on.
            store(tape, out, r, value(op, a, b, c) + (a + b + c) * 0)
