"""Breeds a generation: each offspring selects its parents, and takes one crossover or mutation."""

from enum import IntEnum
from typing import Any

import numpy as np

from feat.backends.jit import copy_items, entry, inner, take_ticket
from feat.evolution import mutations
from feat.evolution.canonical import REJECTED, settle
from feat.evolution.chance import below, draw, start_stream, uniform
from feat.evolution.draft import blank_draft, copy, subtree_start
from feat.evolution.grammar import GRAMMAR, menu
from feat.evolution.population import Population
from feat.evolution.selection import select
from feat.evolution.subtrees import BOOL, FLOAT, grow
from feat.program.genome import OUTPUT
from feat.threads import ALONE, Threads


class Move(IntEnum):
    DROP_FEATURE = 0
    NEW_FEATURE = 1
    VARIANT_FEATURE = 2
    MATES_FEATURE = 3
    MERGE_FEATURES = 4
    WRAP = 5  # from here on, a move replaces one subtree
    REGROW = 6
    HOIST = 7
    CHANGE_NODE = 8
    CHANGE_WEIGHT = 9
    MATES_SUBTREE = 10


MUTATIONS = menu(
    {
        Move.DROP_FEATURE: 7,
        Move.NEW_FEATURE: 18,
        Move.VARIANT_FEATURE: 11,
        Move.MERGE_FEATURES: 4,
        Move.WRAP: 28,
        Move.REGROW: 7,
        Move.HOIST: 11,
        Move.CHANGE_NODE: 11,
        Move.CHANGE_WEIGHT: 5,
    }
)
CROSSOVERS = menu({Move.MATES_FEATURE: 55, Move.MATES_SUBTREE: 45})
REPLACES_FEATURE = 0.4  # the chance that an added feature takes the place of a weak one
ATTEMPTS = 50  # after this many drafts that break a limit, the offspring is a copy of its parent
LITTER = 16  # offspring that a thread claims at once, so that two seldom write to one cache line
THREAD_SHARE = 128  # fewer offspring take less time than waking a thread does
SPREAD_SAMPLE = 256


def breed(
    parents: Population,
    merit: np.ndarray,
    grammar: np.ndarray,
    key: np.uint64,
    young: Population,
    threads: Threads,
    first_slot: int = 0,
) -> None:
    """Fills in the genomes and sizes of `young`, which is blank. Lower `merit` is better."""
    epsilon = _spread(parents.scores.errors)
    arguments = (parents, merit, epsilon, grammar, key, young.genomes, young.size, first_slot)
    threads.share(
        lambda thread, counter: _breed(*arguments, blank_draft(), counter), len(young.size) // THREAD_SHARE
    )


def compile_breeding() -> None:
    """Breeds no offspring, which leaves the compiled code in the cache."""
    nobody = Population.blank(1, 0)
    breed(nobody, np.zeros(1), np.zeros(1, GRAMMAR), np.uint64(0), nobody.part(0, 0), ALONE)


def _spread(errors: np.ndarray) -> np.ndarray:
    """The median absolute deviation on each case, among a sample of the individuals."""
    if not errors.size:
        return errors[0]
    sample = np.sort(errors[:: -(-len(errors) // SPREAD_SAMPLE)].T)
    middle = sample.shape[1] // 2
    return np.sort(abs(sample - sample[:, middle, None]))[:, middle].copy()


@entry
def _breed(
    parents: Any,
    merit: Any,
    epsilon: Any,
    grammars: Any,
    key: Any,
    young: Any,
    sizes: Any,
    first_slot: int,
    drafts: Any,
    counter: Any,
) -> None:
    draft, grammar, scores = drafts[0], grammars[0], parents.scores
    genes, lengths = parents.genomes
    slot = 0
    for turn in range(len(sizes)):
        slot = slot + 1 if turn % LITTER else LITTER * take_ticket(counter)
        if slot >= len(sizes):
            break
        start_stream(draft, key, first_slot + slot)
        for _ in range(ATTEMPTS):
            me, mate = select(draft, merit, scores.errors, epsilon), np.int64(0)
            crossing = uniform(draft) < grammar.cross_rate
            if crossing:
                mate = select(draft, merit, scores.errors, epsilon)
            move = draw(draft, CROSSOVERS if crossing else MUTATIONS)
            draft.length, draft.parent_length = 0, lengths[me]
            copy_items(draft.parent[:], genes[me], lengths[me])
            if move < Move.WRAP.value:
                _vary_features(draft, grammar, move, scores, me, genes[mate], np.int64(lengths[mate]), mate)
            elif not _vary_subtree(draft, grammar, move, genes[mate], np.int64(lengths[mate])):
                continue
            sizes[slot] = settle(draft, grammar)
            if sizes[slot] != REJECTED:
                break
        if sizes[slot] == REJECTED:
            draft.length, sizes[slot] = 0, parents.size[me]
            copy(draft, genes[me], np.int64(0), draft.parent_length)
        young.length[slot] = draft.length
        copy_items(young.genes[slot], draft.genes[:], draft.length)


@inner
def _vary_features(
    draft: Any, grammar: Any, move: int, scores: Any, me: int, mates_genes: Any, mates_length: int, mate: int
) -> None:
    if move == Move.MERGE_FEATURES:
        mutations.merge_features(draft, grammar, scores.coef[me])
        return
    mutations.keep_features(
        draft, scores.importance[me], 1.0 if move == Move.DROP_FEATURE else REPLACES_FEATURE
    )
    if move == Move.NEW_FEATURE:
        grow(draft, grammar)
    elif move == Move.VARIANT_FEATURE:
        mutations.add_variant(draft, grammar)
    elif move == Move.MATES_FEATURE:
        mutations.copy_strong_feature(draft, mates_genes, mates_length, scores.importance[mate])


@inner
def _vary_subtree(draft: Any, grammar: Any, move: int, mates_genes: Any, mates_length: int) -> bool:
    """Replaces a random subtree by one of the same type. False if the move does not apply there."""
    parent = draft.parent[:]
    end = 1 + below(draft, draft.parent_length)
    start, kind = subtree_start(parent, end), OUTPUT[parent[end - 1].op]
    copy(draft, parent, np.int64(0), start)
    done = kind in (FLOAT, BOOL)
    if done and move == Move.WRAP:
        mutations.wrap_subtree(draft, grammar, start, end)
    elif done and move == Move.REGROW:
        done = mutations.regrow_subtree(draft, grammar, kind)
    elif done and move == Move.HOIST:
        done = end - start > 1 and mutations.copy_subtree(draft, parent[start:], end - 1 - start, kind)
    elif done and move == Move.CHANGE_NODE:
        done = mutations.change_node(draft, grammar, start, end)
    elif done and move == Move.CHANGE_WEIGHT:
        done = mutations.change_weight(draft, grammar, start, end)
    elif done:
        done = mutations.copy_subtree(draft, mates_genes, mates_length, kind)
    copy(draft, parent, end, draft.parent_length)
    return done
