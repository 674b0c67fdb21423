"""The ways a parent becomes an offspring. Each writes one draft from `draft.parent`."""

from typing import Any

import numpy as np

from feat.backends.jit import inner
from feat.evolution.chance import below, draw, normal, uniform
from feat.evolution.draft import copy, find_features, probe, put, subtree_start
from feat.evolution.grammar import NOTHING
from feat.evolution.subtrees import (
    ADD,
    BOOL,
    FLOAT,
    grow,
    put_binary,
    put_leaf,
    put_test,
    put_unary,
    wrap,
    wrap_bool,
)
from feat.program.genome import ARITY, OUTPUT, TUNES_W0, TUNES_W1
from feat.program.nodes import Op


@inner
def weak_feature(draft: Any, importance: Any, count: int) -> int:
    one, other = below(draft, count), below(draft, count)
    return one if importance[one] < importance[other] else other


@inner
def keep_features(draft: Any, importance: Any, drop_chance: float) -> None:
    """Copies the parent's features; by chance, without a weak one."""
    count = find_features(draft.parent[:], draft.parent_length, draft.ends)
    dropped = weak_feature(draft, importance, count) if uniform(draft) < drop_chance else -1
    for feature in range(count):
        if feature != dropped and importance[feature] > 0:
            copy(draft, draft.parent[:], draft.ends[feature], draft.ends[feature + 1])


@inner
def copy_subtree(draft: Any, genes: Any, length: int, kind: int) -> bool:
    """Copies a random subtree of this type. False if none was found."""
    for _ in range(4):
        end = 1 + below(draft, length)
        if OUTPUT[genes[end - 1].op] == kind:
            copy(draft, genes, subtree_start(genes, end), end)
            return True
    return False


@inner
def copy_strong_feature(draft: Any, genes: Any, length: int, importance: Any) -> None:
    count = find_features(genes, length, draft.ends)
    one, other = below(draft, count), below(draft, count)
    feature = one if importance[one] > importance[other] else other
    copy(draft, genes, draft.ends[feature], draft.ends[feature + 1])


@inner
def add_variant(draft: Any, grammar: Any) -> None:
    """A new feature made from a part of the parent."""
    start = draft.length
    if copy_subtree(draft, draft.parent[:], draft.parent_length, np.int64(FLOAT)) and uniform(draft) < 0.9:
        wrap(draft, grammar, start)


@inner
def merge_features(draft: Any, grammar: Any, coef: Any) -> None:
    """Adds up some features in the proportion the model has them, and wraps the sum."""
    count = find_features(draft.parent[:], draft.parent_length, draft.ends)
    share = 1.0 if uniform(draft) < 0.4 else 2.5 / count
    for feature in range(count):
        draft.pool[feature] = coef[feature] != 0 and grammar.allowed[ADD] and uniform(draft) < share
        if not draft.pool[feature]:
            copy(draft, draft.parent[:], draft.ends[feature], draft.ends[feature + 1])
    start, unit = draft.length, 0.0
    for feature in range(count):
        if draft.pool[feature]:
            copy(draft, draft.parent[:], draft.ends[feature], draft.ends[feature + 1])
            if unit:
                put(draft, ADD, 1.0, coef[feature] / unit)
            else:
                unit = coef[feature]
    if unit:
        wrap(draft, grammar, start)


@inner
def wrap_subtree(draft: Any, grammar: Any, start: int, end: int) -> None:
    copy(draft, draft.parent[:], start, end)
    if OUTPUT[draft.parent[end - 1].op] == BOOL:
        wrap_bool(draft, grammar)
        return
    wrap(draft, grammar, start)
    if uniform(draft) < 0.2:
        wrap(draft, grammar, start)


@inner
def regrow_subtree(draft: Any, grammar: Any, kind: int) -> bool:
    if kind == BOOL:
        return put_test(draft, grammar)
    grow(draft, grammar)
    return True


@inner
def change_node(draft: Any, grammar: Any, start: int, end: int) -> bool:
    """Swaps a subtree's root for another node of the same type."""
    parent = draft.parent[:]
    op = parent[end - 1].op
    if op == Op.COLUMN and parent[start].w1 != 0 and uniform(draft) < 0.6:
        copy(draft, parent, start, end)
        draft.genes[start].w1 = 0
    elif OUTPUT[op] == BOOL:
        return put_test(draft, grammar)
    elif ARITY[op] == 0 or OUTPUT[parent[end - 2].op] != FLOAT:
        put_leaf(draft, grammar)
    elif ARITY[op] == 1 and grammar.unary[0] != NOTHING:
        copy(draft, parent, start, end - 1)
        put_unary(draft, grammar, start, draw(draft, grammar.unary))
    elif ARITY[op] == 2 and op != Op.IF and grammar.binary[0] != NOTHING:
        middle = subtree_start(parent, end - 1)
        copy(draft, parent, start, middle)
        spread = probe(draft, grammar, start)[0]
        copy(draft, parent, middle, end - 1)
        put_binary(draft, grammar, draw(draft, grammar.binary), spread, middle)
    else:
        return False
    return True


@inner
def change_weight(draft: Any, grammar: Any, start: int, end: int) -> bool:
    """Moves a threshold, which has no gradient, or a weight, out of its local optimum."""
    copy(draft, draft.parent[:], start, end - 1)
    old = draft.parent[end - 1]
    w0, w1 = np.float64(old.w0), np.float64(old.w1)
    if old.op == Op.SPLIT:
        w1 += normal(draft) * probe(draft, grammar, start)[0] * (0.05 if uniform(draft) < 0.5 else 0.3)
    elif old.tuned & TUNES_W0:
        w0 *= 2 ** normal(draft)
    elif old.tuned & TUNES_W1:
        w1 *= 2 * normal(draft)
    else:
        return False
    put(draft, np.int64(old.op), w0, w1)
    draft.genes[end - 1].column = old.column
    return True
