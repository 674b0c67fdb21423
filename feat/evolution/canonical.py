"""Brings a draft to the form that the evaluators take, and holds it to the limits."""

from typing import Any

import numpy as np

from feat.backends.jit import inner
from feat.evolution.draft import find_features
from feat.program.expression import NUMBER_SIZE
from feat.program.genome import (
    ARITY,
    MAX_FEATURE_GENES,
    MAX_GENES,
    MAX_TERMS,
    SMOOTH,
    TUNED,
    TUNES_W0,
    TUNES_W1,
)
from feat.program.nodes import Op

REJECTED = 0


@inner
def settle(draft: Any, grammar: Any) -> int:
    """Returns the draft's size, as `model_size` counts it, or REJECTED."""
    if draft.length == 0 or draft.length > MAX_GENES + 2:
        return REJECTED
    count = _trim_roots(draft, grammar.max_features)
    if not 0 < count <= grammar.max_features or draft.length > MAX_GENES:
        return REJECTED
    for feature in range(count):
        if draft.ends[feature + 1] - draft.ends[feature] > MAX_FEATURE_GENES:
            return REJECTED
    if 1 + count + _mark_tuned(draft) > MAX_TERMS:
        return REJECTED
    size = _measure(draft, grammar.max_depth)
    return size if size <= grammar.max_size else REJECTED


@inner
def _trim_roots(draft: Any, max_features: int) -> int:
    """Removes what the linear model does already: sums, constants and shifts at the top of a feature."""
    genes = draft.genes[:]
    count = find_features(genes, draft.length, draft.ends)
    feature = 1
    while feature <= count:
        root = draft.ends[feature] - 1
        op = genes[root].op
        is_sum = op == Op.ADD or op == Op.SUB
        if op == Op.CONSTANT or (is_sum and (count < max_features or genes[root - 1].op == Op.CONSTANT)):
            draft.length -= 1
            for i in range(root, draft.length):
                genes[i] = genes[i + 1]
            count = find_features(genes, draft.length, draft.ends)
            continue
        if op == Op.COLUMN:
            genes[root].w1 = 0
        feature += 1
    return count


@inner
def _mark_tuned(draft: Any) -> int:
    """Sets each gene's flags as `genome.to_genes` does, and counts the tuned weights."""
    count = top = 0
    for i in range(draft.length - 1, -1, -1):  # parents before children; the stack says who has a gradient
        gene = draft.genes[i]
        smooth = top == 0 or draft.stack[top - 1] != 0
        top = max(top - 1, 0)
        tuned = TUNED[gene.op] if smooth and (gene.op != Op.COLUMN or gene.w1 != 0) else 0
        if gene.op == Op.POW and draft.genes[i - 1].op == Op.CONSTANT:
            tuned &= TUNES_W1
        gene.tuned = tuned
        count += (tuned & 1) + (tuned >> 1)
        for _ in range(ARITY[gene.op]):
            draft.stack[top] = smooth and SMOOTH[gene.op]
            top += 1
    return count


@inner
def _measure(draft: Any, max_depth: int) -> int:
    """The size; or more than any limit, if the draft is too deep or computes on constants alone."""
    depths, constant = draft.stack, draft.ends
    size, top = 1, 0
    for i in range(draft.length):
        gene = draft.genes[i]
        op, arity = gene.op, ARITY[gene.op]
        top -= arity
        size += 1 + (op == Op.SPLIT or op == Op.SPLIT_C) + NUMBER_SIZE * (op == Op.GAUSS)
        size += NUMBER_SIZE * (op == Op.COLUMN and gene.w1 != 0)
        depth = constants = 0
        for child in range(top, top + arity):
            depth = max(depth, depths[child] + (op != Op.B2F))
            constants += constant[child]
        if arity > 0 and not constant[top + max(arity - 2, 0)]:
            size += NUMBER_SIZE * (gene.tuned & TUNES_W0 != 0 or abs(gene.w0) != 1)
        if arity > 1 and not constant[top + arity - 1]:
            size += NUMBER_SIZE * (gene.tuned & TUNES_W1 != 0 or abs(gene.w1) != 1)
        only_scales = constants > 0 and (op == Op.MUL or (op == Op.DIV and constant[top + 1] != 0))
        if depth > max_depth or 0 < arity == constants or only_scales:
            return np.iinfo(np.int64).max
        depths[top], constant[top] = depth, op == Op.CONSTANT
        top += 1
    return size + NUMBER_SIZE * top
