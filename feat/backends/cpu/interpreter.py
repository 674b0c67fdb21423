"""Runs one program over a tile of rows, and gives its features, residuals and derivatives."""

from typing import Any

import numpy as np

from feat.backends.cpu.lanes import WIDE, load, store, total
from feat.backends.cpu.nodes import run_node, slopes
from feat.backends.jit import inner
from feat.program.genome import (
    ARITY,
    MAX_FEATURE_GENES,
    MAX_FEATURES,
    MAX_GENES,
    MAX_OUTPUTS,
    MAX_TERMS,
    TUNES_W0,
    TUNES_W1,
)
from feat.program.nodes import Op

TILE = 256

# The rows of the tape. Those of the design matrix, which the Gram matrix is made of, come in the order
# intercept, features, residuals, derivatives; two spare ones round them up to whole blocks.
DESIGN = 0
SIDE = MAX_TERMS + MAX_OUTPUTS
ONES = SIDE + 2
VALUES = ONES + 1
ADJOINTS = VALUES + MAX_FEATURE_GENES
TAPE_ROWS = ADJOINTS + MAX_FEATURE_GENES

PLAN = np.dtype(
    [
        ("features", "i8"),
        ("outputs", "i8"),
        ("weights", "i8"),  # how many are tuned
        ("end", "i8", MAX_GENES),  # one past each feature's last gene
        ("first", "i8", MAX_GENES),  # the tape rows of each gene's operands
        ("second", "i8", MAX_GENES),
        ("condition", "i8", MAX_GENES),
        ("slot", "i8", MAX_GENES),  # the number of each gene's first tuned weight
        ("live", "u1", MAX_GENES),  # whether a tuned weight lies at or below each gene
        ("owner", "i8", MAX_TERMS),  # the feature that each tuned weight belongs to
        ("centre", "f4", MAX_FEATURES),
        ("coef", "f8", (MAX_OUTPUTS, MAX_FEATURES + 1)),  # the intercept, then the centred features
    ],
    align=True,
)


@inner
def make_plan(genes: Any, length: int, outputs: int, plan: Any) -> None:
    """Finds each gene's operands, and each tuned weight's row of the design matrix."""
    depth = 0
    for i in range(length):
        arity = ARITY[genes[i].op]
        depth -= arity
        plan.first[i] = plan.end[depth + max(arity - 2, 0)] - 1 if arity > 0 else -1
        plan.second[i] = i - 1 if arity > 1 else -1
        plan.condition[i] = plan.end[depth] - 1 if arity > 2 else -1
        plan.end[depth] = i + 1
        depth += 1
    plan.features, plan.outputs, plan.weights = depth, outputs, 0
    start = 0
    for feature in range(depth):
        for i in range(start, plan.end[feature]):
            first, second, condition = plan.first[i], plan.second[i], plan.condition[i]
            below = (first >= 0 and plan.live[first]) or (second >= 0 and plan.live[second])
            plan.live[i] = below or genes[i].tuned != 0
            plan.first[i] = VALUES + first - start if first >= 0 else ONES
            plan.second[i] = VALUES + second - start if second >= 0 else ONES
            plan.condition[i] = VALUES + condition - start if condition >= 0 else ONES
            plan.slot[i] = plan.weights
            for flag in (TUNES_W0, TUNES_W1):
                if genes[i].tuned & flag:
                    plan.owner[plan.weights] = feature
                    plan.weights += 1
        start = plan.end[feature]


@inner
def run_tile(
    genes: Any, plan: Any, data: Any, offset: int, rows: int, tape: Any, centre: bool, derive: bool
) -> None:
    """Fills the design matrix for `rows` rows from `offset` on, each row times the root of its weight."""
    residuals = 1 + plan.features
    for r in range(0, rows, WIDE):
        store(tape, DESIGN, r, load(data.roots, 0, offset + r))
    start = 0
    for feature in range(plan.features):
        end = plan.end[feature]
        for i in range(start, end):
            out = VALUES + i - start
            if genes[i].op <= Op.CATEGORY_COLUMN.value:
                run_node(
                    genes[i],
                    data.columns,
                    np.int64(genes[i].column),
                    offset,
                    tape,
                    plan.second[i],
                    plan.condition[i],
                    out,
                    rows,
                )
            else:
                run_node(
                    genes[i],
                    tape,
                    plan.first[i],
                    np.int64(0),
                    tape,
                    plan.second[i],
                    plan.condition[i],
                    out,
                    rows,
                )
        root = VALUES + end - 1 - start
        if centre:  # near-centring keeps the float32 Gram matrix well conditioned
            plan.centre[feature] = total(load(tape, root, 0)) / WIDE
        shift = plan.centre[feature]
        for r in range(0, rows, WIDE):
            store(tape, 1 + feature, r, (load(tape, root, r) - shift) * load(tape, DESIGN, r))
        if derive and plan.live[end - 1]:
            _backward(genes, plan, start, end, rows, tape)
        start = end
    for output in range(plan.outputs):
        fitted = False
        for term in range(residuals):
            fitted |= plan.coef[output, term] != 0
        for r in range(0, rows, WIDE):
            residual = load(data.targets, output, offset + r)
            if fitted:
                for term in range(residuals):
                    residual = residual - plan.coef[output, term] * load(tape, term, r)
            store(tape, residuals + output, r, residual)


@inner
def _backward(genes: Any, plan: Any, start: int, end: int, rows: int, tape: Any) -> None:
    """The derivative of one feature by each of its tuned weights, in reverse mode."""
    derivatives = 1 + plan.features + plan.outputs
    for i in range(end - 1, start - 1, -1):
        if not plan.live[i]:
            continue
        op, w0, w1, tuned = genes[i].op, genes[i].w0, genes[i].w1, genes[i].tuned
        first, second, condition = plan.first[i], plan.second[i], plan.condition[i]
        adjoint = DESIGN if i == end - 1 else ADJOINTS + i - start
        slot0 = derivatives + plan.slot[i]
        slot1 = slot0 + (tuned & TUNES_W0)
        if op == Op.COLUMN:
            for r in range(0, rows, WIDE):
                store(tape, slot1, r, load(tape, adjoint, r))
            continue
        first_is_live = plan.live[start + first - VALUES]
        second_is_live = second != ONES and plan.live[start + second - VALUES]
        for r in range(0, rows, WIDE):
            x, y, outer = load(tape, first, r), load(tape, second, r), load(tape, adjoint, r)
            by_a, by_b = slopes(
                op, w0 * x, w1 * y, load(tape, condition, r), load(tape, VALUES + i - start, r)
            )
            by_a, by_b = by_a * outer, by_b * outer
            if tuned & TUNES_W0:
                store(tape, slot0, r, by_a * x)
            if tuned & TUNES_W1:
                store(tape, slot1, r, by_b * y)
            if first_is_live:
                store(tape, first - VALUES + ADJOINTS, r, by_a * w0)
            if second_is_live:
                store(tape, second - VALUES + ADJOINTS, r, by_b * w1)
