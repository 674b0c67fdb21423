"""Fits a problem of one variable by `u**k * (f(c * u**m) + shift)`, for each function f, on a grid."""

from collections.abc import Iterator

import numpy as np

from feat.laws.products import as_formula
from feat.laws.smaller import Smaller
from feat.laws.warps import Warp
from feat.program.evaluate import evaluate
from feat.program.expression import Expr, apply, column, constant
from feat.program.nodes import NODES, Op

INSIDE, OUTSIDE = (1, -1, 2, -2, 0.5, -0.5), (0, 1, -1, 2, -2, 3, -3, 0.5, -0.5)
# What the operand comes to where it is largest. A wave has to be met within a radian.
_SMOOTH = np.geomspace(0.02, 300, 48)
_WAVES = np.r_[_SMOOTH[:24], np.arange(2.5, 60, 0.5)]
REACH, KEPT = 0.12, 2
OPERANDS = {
    Op.EXP: np.r_[_SMOOTH, -_SMOOTH],
    Op.TANH: _SMOOTH,
    Op.ARCTAN: _SMOOTH,
    Op.ARCSIN: 1 - np.geomspace(1e-4, 0.95, 24),
    Op.SIN: _WAVES,
    Op.COS: _WAVES,
    Op.LOG: np.r_[_SMOOTH, np.geomspace(1e-3, 0.95, 16) - 1],  # of 1 plus it
}


def bends(smaller: Smaller, warps: list[Warp], functions: frozenset[Op]) -> Iterator[Expr]:
    """The best few for each function, with a shift and without."""
    (u,) = smaller.variables
    inside, outside = (
        [as_formula({column(0): k}) for k in own if k % 1 == 0 or u.min() >= 0] for own in (INSIDE, OUTSIDE)
    )
    factors = np.array([evaluate(each, smaller.variables, len(u)) for each in outside])
    targets = [smaller.warped(warp) for warp in warps]
    bases = np.nan_to_num(np.vstack([factors * roots for _, roots in targets]), posinf=0, neginf=0)
    bases /= abs(bases).max(axis=1, keepdims=True)
    aims = np.repeat([z * roots for z, roots in targets], len(factors), axis=0)
    operands = np.array([evaluate(each, smaller.variables, len(u)) for each in inside])
    largest = abs(operands).max(axis=1)
    for op in (each for each in OPERANDS if each in functions):
        node = NODES[op]
        scaled = ((operands / largest[:, None])[:, None] * OPERANDS[op][:, None]).reshape(-1, len(u))
        assert node.slopes is not None
        values = node.value(scaled + (op == Op.LOG), 1.0)
        slopes = scaled * node.slopes(scaled + (op == Op.LOG), 1.0, values)[0]
        for is_shifted in (False, True):
            errors, shifts = _fits(values, slopes, bases, aims, is_shifted)
            for place in np.argsort(errors.min(axis=0))[:KEPT].tolist():
                row = int(errors[:, place].argmin())
                warp, k = divmod(place, len(outside))
                m, step = divmod(row, len(OPERANDS[op]))
                weight = float(OPERANDS[op][step] / largest[m])
                bend = apply(op, inside[m], w0=weight)
                if op == Op.LOG:
                    bend = apply(op, apply(Op.ADD, constant(1.0), inside[m], w1=weight))
                if is_shifted:
                    bend = apply(Op.ADD, bend, constant(1.0), w1=float(shifts[row, place]))
                if errors[row, place] < np.inf:
                    yield warps[warp].undo(apply(Op.MUL, outside[k], bend), 1.0)


def _fits(
    values: np.ndarray, slopes: np.ndarray, bases: np.ndarray, aims: np.ndarray, is_shifted: bool
) -> tuple[np.ndarray, np.ndarray]:
    """For each line of `values` times each of the `bases`: the sum of squares that it leaves of that base's
    aim, after a Gauss-Newton step of up to half the grid's spacing; and the shift."""
    lines = [np.ones_like(values[:1]), values, slopes]
    gram = np.empty((4, 4, len(values), len(bases)))
    for i, line in enumerate(lines):
        gram[i, 3] = gram[3, i] = line @ (bases * aims).T
        for j in range(i + 1):
            gram[i, j] = gram[j, i] = line * lines[j] @ np.square(bases).T
    gram[3, 3] = np.square(aims).sum(axis=1)
    means = gram[0] / gram[0, 0]
    if is_shifted:
        gram -= gram[0] * means[:, None]
    coef = gram[1, 3] / gram[1, 1]
    gram -= gram[1] * (gram[1] / gram[1, 1])[:, None]
    step = np.clip(gram[2, 3] / gram[2, 2], -REACH * abs(coef), REACH * abs(coef))
    errors = gram[3, 3] - 2 * step * gram[2, 3] + step**2 * gram[2, 2]
    shifts = means[3] / coef - means[1]
    return np.where(np.isfinite(errors + shifts), abs(errors), np.inf), shifts
