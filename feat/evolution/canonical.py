"""Brings a draft to the form that the evaluators take, and holds it to the limits."""

from typing import Any

import numpy as np

from feat.backends.jit import entry, inner
from feat.evolution.draft import find_features
from feat.evolution.grammar import SET_WORDS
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
    """Returns the draft's description length, or REJECTED."""
    if draft.length == 0 or draft.length > MAX_GENES + 2:
        return REJECTED
    count = _trim_roots(draft, grammar.max_features)
    if not 0 < count <= grammar.max_features or draft.length > MAX_GENES:
        return REJECTED
    for feature in range(count):
        if draft.ends[feature + 1] - draft.ends[feature] > MAX_FEATURE_GENES:
            return REJECTED
        if grammar.most_joined and not _may_join(draft, grammar, feature):
            return REJECTED
    if 1 + count + _mark_tuned(draft) > MAX_TERMS:
        return REJECTED
    if _measure(draft, grammar.max_depth) > grammar.max_size:
        return REJECTED
    length = _length(draft.genes[:], draft.length, grammar, draft.stack[:])
    return length if length <= grammar.max_length else REJECTED


@inner
def _may_join(draft: Any, grammar: Any, feature: int) -> bool:
    """As `Interactions.allow`. The stack holds one input of each column that the feature reads."""
    count = 0
    for i in range(draft.ends[feature], draft.ends[feature + 1]):
        gene = draft.genes[i]
        is_new = gene.op <= Op.CATEGORY_COLUMN.value
        for earlier in range(count):
            is_new = is_new and grammar.owner[draft.stack[earlier]] != grammar.owner[gene.column]
        if is_new:
            draft.stack[count] = gene.column
            count += 1
    if count <= 1 or count > grammar.most_joined:
        return count <= 1
    for word in range(SET_WORDS):
        shared = grammar.sets[draft.stack[0], word]
        for other in range(1, count):
            shared &= grammar.sets[draft.stack[other], word]
        if shared:
            return True
    return False


@entry
def find_lengths(genomes: Any, grammars: Any, stack: Any, lengths: Any) -> None:
    for i in range(len(lengths)):
        lengths[i] = _length(genomes.genes[i], np.int64(genomes.length[i]), grammars[0], stack)


@inner
def _length(genes: Any, count: int, grammar: Any, stack: Any) -> int:
    """By the grammar's tariff. `stack` holds twice each subtree's columns, plus 1 if it bends."""
    length, top = 1.0, 0
    for i in range(count):
        gene = genes[i]
        op, columns, bent = gene.op, 0, 0
        top -= ARITY[op]
        for child in range(top, top + ARITY[op]):
            columns, bent = columns + (stack[child] >> 1), bent | (stack[child] & 1)
        length += grammar.node_prices[op] + grammar.number_price * ((gene.tuned & 1) + (gene.tuned >> 1))
        length += grammar.nested_price * (bent & grammar.bends[op])
        length += grammar.odd_power_price * (op == Op.POW and stack[top + 1] > 1)
        if op <= Op.CATEGORY_COLUMN.value:
            columns, seen = 1, 0
            for earlier in range(i):
                seen |= genes[earlier].op == op and genes[earlier].column == gene.column
            length += grammar.column_prices[seen]
        stack[top] = 2 * columns + (bent | grammar.bends[op])
        top += 1
    for feature in range(top):
        length += grammar.feature_price + grammar.wide_price * max((stack[feature] >> 1) - 2, 0) ** 2
    return int(length)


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
