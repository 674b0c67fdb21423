"""An offspring while it is being written, and the edits that mutations are made of.

A subtree is a run of genes. Most edits work on the tail: the subtree from some `start` to the end.
"""

import math
from typing import Any

import numpy as np

from feat.backends.cpu.lanes import WIDE, load, total
from feat.backends.cpu.nodes import run_node
from feat.backends.jit import copy_items, inner
from feat.evolution.chance import below
from feat.program.genome import ARITY, GENE, MAX_FEATURE_GENES, MAX_GENES
from feat.program.nodes import Op

CAPACITY = 8 * MAX_GENES  # more than any one mutation can write
POOL = 64

DRAFT = np.dtype(
    [
        ("state", "u8"),
        ("length", "i8"),
        ("genes", GENE, CAPACITY),
        ("parent", GENE, MAX_GENES),
        ("parent_length", "i8"),
        ("ends", "i8", CAPACITY),
        ("stack", "i8", CAPACITY),
        ("pool", "i8", POOL),
        ("tape", "f4", (MAX_FEATURE_GENES + 1, WIDE)),  # row 0 is all ones; a stack of probed values follows
    ],
    align=True,
)


def blank_draft() -> np.ndarray:
    drafts = np.zeros(1, DRAFT)
    drafts["tape"][0, 0] = 1
    return drafts


@inner
def subtree_start(genes: Any, end: int) -> int:
    """Where the subtree that ends before `end` begins."""
    needed = 1
    while needed:
        end -= 1
        needed += ARITY[genes[end].op] - 1
    return end


@inner
def find_features(genes: Any, length: int, ends: Any) -> int:
    """Counts the features, and notes that feature i is `genes[ends[i] : ends[i + 1]]`."""
    count = 0
    ends[0] = 0
    for i in range(length):
        count += 1 - ARITY[genes[i].op]
        ends[count] = i + 1
    return count


@inner
def put(draft: Any, op: int, w0: float, w1: float) -> None:
    gene = draft.genes[draft.length]
    gene.op, gene.tuned, gene.column, gene.w0, gene.w1 = op, 0, 0, w0, w1
    draft.length += 1


@inner
def copy(draft: Any, genes: Any, start: int, end: int) -> None:
    copy_items(draft.genes[:][draft.length :], genes[start:], end - start)
    draft.length += end - start


@inner
def move_to_end(draft: Any, start: int, end: int) -> None:
    """Moves `genes[start:end]` behind the genes that follow it."""
    length = draft.length
    copy(draft, draft.genes[:], start, end)
    draft.length = start
    copy(draft, draft.genes[:], end, length + end - start)


@inner
def probe(draft: Any, grammar: Any, start: int) -> tuple[float, float]:
    """The tail's standard deviation on the probe rows, and its value on a random one of them."""
    if draft.length - start > MAX_FEATURE_GENES:
        return 1.0, 0.0
    tape, top, zero = draft.tape[:], 0, np.int64(0)
    for i in range(start, draft.length):
        gene = draft.genes[i]
        arity = ARITY[gene.op]
        source, first = tape, top - (arity > 1) if arity else zero
        if gene.op <= Op.CATEGORY_COLUMN.value:
            source, first = grammar.probe[:], np.int64(gene.column)
        second, condition = top if arity > 1 else zero, top - 2 if arity > 2 else zero
        top += 1 - arity
        run_node(gene, source, first, zero, tape, second, condition, top, np.int64(WIDE))
    offsets = load(tape, top, 0) - tape[top, 0]  # exactly 0 for a constant
    offsets = offsets - total(offsets) / WIDE
    square = total(offsets * offsets) / WIDE
    if not 0 < square < math.inf:
        return 1.0, 0.0
    return math.sqrt(square), np.float64(tape[top, below(draft, np.int64(WIDE))])
