"""Waves of one input, and their periods."""

import math
from collections.abc import Sequence

from feat.data.inputs import CYCLES, DATE_VIEWS, Input
from feat.program.expression import Expr, apply, column
from feat.program.nodes import Op
from feat.program.numbers import SIMPLE

HARMONICS = 4
# The calendar sets these rates, so no fit tunes or rounds them.
CALENDAR_RATES = frozenset(
    math.tau / (cycle / k) for cycle in CYCLES.values() for k in range(1, HARMONICS + 1)
)


def wave(index: int, period: float, peak: float = 0.0) -> Expr:
    return apply(Op.COS, column(index, shift=-peak), w0=math.tau / period)


def is_wave(node: Expr) -> bool:
    return node.op in (Op.SIN, Op.COS) and node.children[0].op == Op.COLUMN


def is_season(node: Expr) -> bool:
    """Whether it is a wave with one of the calendar's periods."""
    return node.w0 in CALENDAR_RATES and is_wave(node)


def cycle_of(operand: Expr, inputs: Sequence[Input]) -> float | None:
    """The period after which it comes round, if it is a part of a date."""
    return CYCLES.get(inputs[operand.column].view) if operand.op == Op.COLUMN else None


def shown_period(node: Expr, inputs: Sequence[Input]) -> float | None:
    """The period to write a wave with. It must be short, or the calendar's. A simple rate, as pi/3, stays."""
    if not (is_wave(node) and node.w0 > 0):
        return None
    is_date = inputs[node.children[0].column].view in DATE_VIEWS
    if node.w0 in SIMPLE and not is_date:
        return None
    period = math.tau / node.w0
    if math.isclose(short := float(f"{period:.8g}"), period, rel_tol=1e-14):
        return short
    return period if is_date and is_season(node) else None
