"""Levels off a feature's long tail, where the rows out there do not follow it."""

import numpy as np

from feat.program.expression import Expr, apply, constant
from feat.program.nodes import Op
from feat.scoring.candidate import Candidate
from feat.scoring.problem import Problem

LONG_TAIL = 4.5  # standard deviations from the mean to the furthest row
TAIL_SHARES = (0.002, 0.005, 0.01, 0.02)  # of the rows, beyond the caps that are tried
LEAST_TAIL_ROWS = 3


def capped(problem: Problem, model: Candidate) -> list[Expr]:
    """The model's features, with a cap on each that pays for its nodes at the present coefficients."""
    local = problem.linearise(model.linear(problem))
    residual, features = local.residual.copy(), list(model.features)
    counts = np.unique(np.maximum(np.array(TAIL_SHARES) * problem.rows, LEAST_TAIL_ROWS).astype(int))
    for index, feature in enumerate(model.features):
        values = problem.feature(feature)
        furthest = values[abs(values - values.mean()).argmax()] - values.mean()
        if abs(furthest) < LONG_TAIL * values.std() or counts[-1] >= problem.rows:
            continue
        side = float(np.sign(furthest))
        tail = np.argpartition(-side * values, counts[-1])[: counts[-1] + 1]
        tail = tail[np.argsort(-side * values[tail], kind="stable")]
        removed = side * np.maximum(side * (values[tail] - values[tail[counts], None]), 0)  # (caps, tail)
        moved = (
            residual[:, None, tail]
            + (model.coef[:, 1 + index] * local.stretch[:, 0])[:, None, None] * removed
        )
        savings = (residual[:, None, tail] ** 2 - moved**2).sum(axis=0) @ local.weights[tail] / local.noise
        cap = _cap(feature, side, float(values[tail[counts[savings.argmax()]]]))
        if savings.max() > problem.price * (cap.size - feature.size):
            features[index], residual[:, tail] = cap, moved[:, savings.argmax()]
    return features


def _cap(feature: Expr, side: float, at: float) -> Expr:
    """How far the feature falls short of `at`: the same up to sign and shift, but flat beyond."""
    if feature.op == Op.COLUMN:
        return apply(Op.RELU, feature._replace(w1=-at), w0=-side)
    return apply(Op.RELU, apply(Op.ADD, feature, constant(1.0), w1=-at), w0=-side)
