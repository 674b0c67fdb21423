"""Columns are brought near 1 for the search, and formulas are converted between the two sets of units."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from feat.data.inputs import Kind
from feat.program.expression import Expr
from feat.program.nodes import CONSTANT_OPS, Op

FAR = 32  # a column this many standard deviations from zero is centred, as float32 would blur it
NEAR_ONE = 16  # a column whose size is within this factor of 1 keeps its own unit
FARTHEST = 1e110  # a factor stays inside a formula rather than pass this, so that values can be squared


@dataclass(frozen=True)
class Scaling:
    """scaled = (raw - origin) / scale. Scales are powers of two and most origins are 0, so zeros, signs,
    ratios and ties survive exactly, and a plain leaf is the raw column that laws are made of."""

    origin: np.ndarray
    scale: np.ndarray

    @classmethod
    def of(cls, columns: np.ndarray, kinds: Sequence[Kind]) -> "Scaling":
        origin, scale = np.zeros(len(columns)), np.ones(len(columns))
        for index, values in enumerate(columns):
            if kinds[index] != Kind.FLOAT or not (largest := abs(values).max()):
                continue
            mean, spread = (values / largest).mean() * largest, (values / largest).std() * largest
            if abs(mean) > FAR * spread > 0:
                origin[index] = round(float(mean), -int(np.floor(np.log10(spread))))
            size = np.hypot(mean - origin[index], spread)
            if not 1 / NEAR_ONE <= size <= NEAR_ONE:
                scale[index] = 2.0 ** min(np.round(np.log2(size)), 1023)
        return cls(origin, scale)

    def scaled_columns(self, columns: np.ndarray) -> np.ndarray:
        return (columns - self.origin[:, None]) / self.scale[:, None]

    def to_raw(self, feature: Expr) -> tuple[Expr, float]:
        """The feature over raw columns, and the factor that makes it equal to the one given."""
        return convert(feature, 1 / self.scale, -self.origin / self.scale)

    def to_scaled(self, feature: Expr) -> tuple[Expr, float]:
        return convert(feature, self.scale, self.origin)


def convert(node: Expr, slope: np.ndarray, offset: np.ndarray) -> tuple[Expr, float]:
    """Substitutes `slope * column + offset` for each column, and moves every factor as far out as it goes."""
    with np.errstate(all="ignore"):
        return _converted(node, slope, offset)


def _converted(node: Expr, slope: np.ndarray, offset: np.ndarray) -> tuple[Expr, float]:
    if node.op == Op.COLUMN:
        shift = (node.w1 + offset[node.column]) / slope[node.column]
        return node._replace(w1=float(shift)), slope[node.column]
    if not node.children or node.is_table:
        return node, np.float64(1)
    children, factors = zip(*(_converted(child, slope, offset) for child in node.children), strict=True)
    a, b = node.w0 * factors[-2:][0], node.w1 * (factors[-1] if len(factors) > 1 else 1)
    w0, w1, factor = _move_out(node.op, children[-1], a, b) if a and b else (a, b, 1)
    if not (1 / FARTHEST < abs(factor) < FARTHEST and 1 / FARTHEST < abs(w1 or 1) < FARTHEST):
        w0, w1, factor = a, b, 1
    if node.op == Op.SPLIT and children[0].op == Op.COLUMN:
        children, w1 = (children[0]._replace(w1=0.0),), w1 - w0 * children[0].w1
    return Expr(node.op, children, float(w0), float(w1)), np.float64(factor)


def _move_out(op: Op, last: Expr, a: float, b: float) -> tuple[float, float, float]:
    """W0, W1 and an outer factor that stand for the operands' weights `a` and `b`."""
    match op:
        case Op.ADD | Op.SUB | Op.ITE:
            return 1, b / a, a
        case Op.MUL | Op.IF:
            return 1, 1, a * b
        case Op.DIV:
            return 1, 1, a / b
        case Op.SQUARE | Op.CUBE:
            return 1, 1, a ** (2 if op == Op.SQUARE else 3)
        case Op.SQRT:
            return 1, 1, abs(a) ** 0.5
        case Op.POW if last.op in CONSTANT_OPS:
            return 1, b, abs(a) ** (b * last.w1)
        case Op.RELU:
            return np.sign(a), 1, abs(a)
        case Op.STEP | Op.SIGN:
            return np.sign(a), 1, 1
        case Op.SIN | Op.TANH | Op.ARCTAN | Op.ARCSIN:
            return abs(a), 1, np.sign(a)
        case Op.COS | Op.LOG:
            return abs(a), 1, 1
        case Op.LT | Op.LE | Op.GT | Op.GE | Op.EQ | Op.SPLIT:
            return np.sign(a), b / abs(a), 1
    return a, b, 1
