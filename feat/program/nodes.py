"""The node table: each node's name, types, value and derivative, in NumPy float64.

Every node is a function of two weighted operands, `a = W0 * first` and `b = W1 * second`. A node with
one child has 1 as its second operand, so `b` is simply W1: a column's shift, a split's threshold, a
bell's centre. A column's first operand is its input. `ite` has a condition in front of its two operands.
"""

from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np
from scipy.special import expit

from feat.data.inputs import Kind


class Op(IntEnum):
    """Node numbers. `kernels/nodes.cuh` gives those of `EVOLVED` the same names and numbers."""

    COLUMN = 0
    BOOL_COLUMN = 1
    CATEGORY_COLUMN = 2
    CONSTANT = 3
    BOOL_CONSTANT = 4
    ADD = 5
    SUB = 6
    MUL = 7
    DIV = 8
    EXP = 9
    SIN = 10
    COS = 11
    TANH = 12
    RELU = 13
    LOG = 14
    SQRT = 15
    SQUARE = 16
    CUBE = 17
    POW = 18
    LOGIT = 19
    GAUSS = 20
    GAUSS2D = 21
    STEP = 22
    SIGN = 23
    B2F = 24
    C2F = 25
    AND = 26
    OR = 27
    XOR = 28
    NOT = 29
    LT = 30
    LE = 31
    GT = 32
    GE = 33
    EQ = 34
    IF = 35
    ITE = 36
    SPLIT = 37
    SPLIT_C = 38
    EFFECT = 39
    CURVE = 40
    BAND = 41
    ARCTAN = 42
    ARCSIN = 43


@dataclass(frozen=True)
class Node:
    op: Op
    inputs: tuple[Kind, ...]
    output: Kind
    value: Callable[..., Any]  # of (a, b); of (condition, a, b) for ite
    slopes: Callable[..., tuple[Any, Any]] | None = None  # (dv/da, dv/db) of the same arguments and v
    # Which of W0 and W1 are tuned. The rest would be absorbed by the weight or the coefficient that
    # multiplies this node's value, or have no gradient.
    tuned: tuple[bool, bool] = (False, False)
    alias: str | None = None
    call: str | None = None  # it is printed and parsed as a call of this name
    # For a function of one operand: its name in SymPy, SQL, Excel and ONNX. Its name in NumPy is `call`.
    standard: str | None = None

    @property
    def name(self) -> str:
        return self.op.name.lower()


def _pow_slopes(a: Any, b: Any, v: Any) -> tuple[Any, Any]:
    base = np.where(a == 0, 1.0, a)
    return b * v / base, v * np.log(abs(base))


def _arcsin_slopes(a: Any, b: Any, v: Any) -> tuple[Any, Any]:
    """0 at the two ends, as a root's is at 0."""
    squared_cosine = (1 - a) * (1 + a)
    return np.sqrt(squared_cosine) / (squared_cosine + (squared_cosine == 0)), 0


F, B, C = Kind.FLOAT, Kind.BOOL, Kind.CATEGORY
W0, W1, BOTH = (True, False), (False, True), (True, True)

NODES: tuple[Node, ...] = (
    Node(Op.COLUMN, (), F, lambda a, b: a + b, lambda a, b, v: (1, 1), W1),
    Node(Op.BOOL_COLUMN, (), B, lambda a, b: a),
    Node(Op.CATEGORY_COLUMN, (), C, lambda a, b: a),
    Node(Op.CONSTANT, (), F, lambda a, b: b),
    Node(Op.BOOL_CONSTANT, (), B, lambda a, b: b),
    Node(Op.ADD, (F, F), F, lambda a, b: a + b, lambda a, b, v: (1, 1), W1, "+"),
    Node(Op.SUB, (F, F), F, lambda a, b: a - b, lambda a, b, v: (1, -1), W1, "-"),
    Node(Op.MUL, (F, F), F, lambda a, b: a * b, lambda a, b, v: (b, a), alias="*"),
    Node(Op.DIV, (F, F), F, lambda a, b: a / b, lambda a, b, v: (1 / b, -v / b), alias="/"),
    Node(Op.EXP, (F,), F, lambda a, b: np.exp(a), lambda a, b, v: (v, 0), W0, call="exp", standard="exp"),
    Node(
        Op.SIN,
        (F,),
        F,
        lambda a, b: np.sin(a),
        lambda a, b, v: (np.cos(a), 0),
        W0,
        call="sin",
        standard="sin",
    ),
    Node(
        Op.COS,
        (F,),
        F,
        lambda a, b: np.cos(a),
        lambda a, b, v: (-np.sin(a), 0),
        W0,
        call="cos",
        standard="cos",
    ),
    Node(
        Op.TANH,
        (F,),
        F,
        lambda a, b: np.tanh(a),
        lambda a, b, v: (1 - v * v, 0),
        W0,
        call="tanh",
        standard="tanh",
    ),
    Node(Op.RELU, (F,), F, lambda a, b: np.maximum(a, 0.0), lambda a, b, v: (a > 0, 0)),
    Node(Op.LOG, (F,), F, lambda a, b: np.log(abs(a)), lambda a, b, v: (1 / a, 0), call="log"),
    Node(
        Op.SQRT,
        (F,),
        F,
        lambda a, b: np.sqrt(abs(a)),
        lambda a, b, v: (v / (2 * a + (a == 0)), 0),
        call="sqrt",
    ),
    Node(Op.SQUARE, (F,), F, lambda a, b: a * a, lambda a, b, v: (2 * a, 0), alias="^2"),
    Node(Op.CUBE, (F,), F, lambda a, b: a * a * a, lambda a, b, v: (3 * a * a, 0), alias="^3"),
    Node(Op.POW, (F, F), F, lambda a, b: abs(a) ** b, _pow_slopes, BOTH, "^"),
    Node(Op.LOGIT, (F,), F, lambda a, b: expit(a), lambda a, b, v: (v * (1 - v), 0), W0, call="sigmoid"),
    Node(
        Op.GAUSS,
        (F,),
        F,
        lambda a, b: np.exp(-((b - a) ** 2)),
        lambda a, b, v: (2 * (b - a) * v, 2 * (a - b) * v),
        BOTH,
    ),
    Node(
        Op.GAUSS2D,
        (F, F),
        F,
        lambda a, b: np.exp(-(a * a + b * b) / 2),
        lambda a, b, v: (-a * v, -b * v),
        BOTH,
    ),
    Node(Op.STEP, (F,), F, lambda a, b: 1.0 * (a > 0), call="step"),
    Node(Op.SIGN, (F,), F, lambda a, b: np.sign(a), call="sign", standard="sign"),
    Node(Op.B2F, (B,), F, lambda a, b: a),
    Node(Op.C2F, (C,), F, lambda a, b: a, call="code"),
    Node(Op.AND, (B, B), B, lambda a, b: a * b),
    Node(Op.OR, (B, B), B, lambda a, b: a + b - a * b),
    Node(Op.XOR, (B, B), B, lambda a, b: abs(a - b), call="xor"),
    Node(Op.NOT, (B,), B, lambda a, b: 1 - a),
    Node(Op.LT, (F, F), B, lambda a, b: 1.0 * (a < b), alias="<"),
    Node(Op.LE, (F, F), B, lambda a, b: 1.0 * (a <= b), alias="<="),
    Node(Op.GT, (F, F), B, lambda a, b: 1.0 * (a > b), alias=">"),
    Node(Op.GE, (F, F), B, lambda a, b: 1.0 * (a >= b), alias=">="),
    Node(Op.EQ, (F, F), B, lambda a, b: 1.0 * (a == b), alias="="),
    Node(Op.IF, (B, F), F, lambda a, b: a * b, lambda a, b, v: (0, a)),
    Node(
        Op.ITE,
        (B, F, F),
        F,
        lambda c, a, b: np.where(c > 0, a, b),
        lambda c, a, b, v: (c, 1 - c),
        W1,
        call="where",
    ),
    Node(Op.SPLIT, (F,), B, lambda a, b: 1.0 * (a < b)),
    Node(Op.SPLIT_C, (C,), B, lambda a, b: 1.0 * (a == b)),
    # These read their `table` and `knots`, as `feat.program.tables` says. An effect may have two operands.
    Node(Op.EFFECT, (C,), F, lambda a, b: a, call="effect"),
    Node(Op.CURVE, (F,), F, lambda a, b: a, call="curve"),
    Node(Op.BAND, (F,), C, lambda a, b: a),
    Node(
        Op.ARCTAN,
        (F,),
        F,
        lambda a, b: np.arctan(a),
        lambda a, b, v: (1 / (1 + a * a), 0),
        W0,
        call="arctan",
        standard="atan",
    ),
    Node(Op.ARCSIN, (F,), F, lambda a, b: np.arcsin(a), _arcsin_slopes, W0, call="arcsin", standard="asin"),
)
TABLE_OPS = frozenset({Op.EFFECT, Op.CURVE})
LOOKUP_OPS = TABLE_OPS | {Op.BAND}
EVOLVED = tuple(node for node in NODES if node.op not in LOOKUP_OPS)  # a table is never in a genome

LEAF_OF_KIND = {F: Op.COLUMN, B: Op.BOOL_COLUMN, C: Op.CATEGORY_COLUMN}
COLUMN_OPS = frozenset(LEAF_OF_KIND.values())
CONSTANT_OPS = frozenset({Op.CONSTANT, Op.BOOL_CONSTANT})
FUNCTIONS = {name: node.op for node in EVOLVED if node.inputs for name in (node.name, node.alias) if name}
FUNCTIONS["curve"] = Op.CURVE
