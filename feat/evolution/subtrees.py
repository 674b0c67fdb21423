"""Random subtrees, well typed, with weights that suit the scale of their operands."""

from typing import Any

import numpy as np

from feat.backends.jit import inner
from feat.data.inputs import Kind
from feat.evolution.chance import below, draw, either_sign, normal, uniform
from feat.evolution.draft import copy, move_to_end, probe, put, subtree_start
from feat.evolution.grammar import NOTHING, TEMPLATE
from feat.program.genome import ARITY, MAX_GENES, OUTPUT
from feat.program.nodes import Op

REUSED_COLUMN = 0.5  # the chance that a new leaf reads a column that the parent reads
SHIFTED_COLUMN = 0.15
UNIT_WEIGHT = 0.25  # laws are written with weights of 1
SHIFT_AS_WRAPPER = 0.13
OFF_TIES = 1e-4  # a threshold on a value would split its rows one way in float32, another in float64
FLOAT, BOOL = int(Kind.FLOAT), int(Kind.BOOL)

# As plain integers, which spare Numba compiling `put` again for each node.
COLUMN, CONSTANT, ADD, B2F, C2F = (np.int64(op) for op in (Op.COLUMN, Op.CONSTANT, Op.ADD, Op.B2F, Op.C2F))
SPLIT_C = np.int64(Op.SPLIT_C)


@inner
def any_input(draft: Any, grammar: Any) -> Any:
    if uniform(draft) < REUSED_COLUMN:
        for _ in range(3):
            gene = draft.parent[below(draft, draft.parent_length)]
            if gene.op <= Op.CATEGORY_COLUMN.value:
                return np.int64(gene.column)
    return below(draft, grammar.inputs)


@inner
def put_input(draft: Any, grammar: Any, index: int) -> None:
    put(draft, np.int64(grammar.leaf[index]), 1.0, 0.0)
    draft.genes[draft.length - 1].column = index


@inner
def put_flag(draft: Any, grammar: Any, index: int) -> None:
    """A bool column, or a test for one level of a category."""
    put_input(draft, grammar, index)
    if grammar.leaf[index] == Op.CATEGORY_COLUMN:
        common = max(grammar.probe[index, below(draft, grammar.probe.shape[1])], 0.0)
        put(
            draft,
            SPLIT_C,
            1.0,
            common if uniform(draft) < 0.5 else float(below(draft, grammar.levels[index])),
        )


@inner
def put_leaf(draft: Any, grammar: Any) -> None:
    """A float that reads one input."""
    start, index = draft.length, any_input(draft, grammar)
    if grammar.leaf[index] == Op.COLUMN:
        put_input(draft, grammar, index)
        if uniform(draft) < SHIFTED_COLUMN:
            shift(draft, grammar, start)
    elif grammar.leaf[index] == Op.CATEGORY_COLUMN and grammar.allowed[C2F] and uniform(draft) < 0.5:
        put_input(draft, grammar, index)
        put(draft, C2F, 1.0, 1.0)
    else:
        put_flag(draft, grammar, index)
        put(draft, B2F, 1.0, 1.0)


@inner
def put_test(draft: Any, grammar: Any) -> bool:
    """A bool that reads one or two inputs. False if the grammar offers none for the input drawn."""
    start, index, op = draft.length, any_input(draft, grammar), draw(draft, grammar.tests)
    if grammar.leaf[index] != Op.COLUMN:
        put_flag(draft, grammar, index)
        return True
    if op == NOTHING:
        return False
    put_input(draft, grammar, index)
    if op == Op.SPLIT:
        spread, sample = probe(draft, grammar, start)
        put(draft, op, 1.0, sample + OFF_TIES * spread * either_sign(draft))
    else:
        put_input(draft, grammar, grammar.float_inputs[below(draft, grammar.floats)])
        put(draft, op, 1.0, 1.0)
    return True


@inner
def wrap_bool(draft: Any, grammar: Any) -> None:
    op = draw(draft, grammar.logic)
    if op == Op.NOT or (op != NOTHING and put_test(draft, grammar)):
        put(draft, op, 1.0, 1.0)


@inner
def shift(draft: Any, grammar: Any, start: int) -> None:
    """Adds a constant to the tail: mostly one that puts its zero among its values."""
    spread, sample = probe(draft, grammar, start)
    amount = (
        -sample if uniform(draft) < 0.6 else normal(draft) * spread * (0.1 if uniform(draft) < 0.5 else 3)
    )
    if draft.genes[draft.length - 1].op == Op.COLUMN:
        draft.genes[start].w1 += amount
    elif grammar.allowed[ADD]:
        put(draft, CONSTANT, 1.0, 1.0)
        put(draft, ADD, 1.0, amount)


@inner
def put_unary(draft: Any, grammar: Any, start: int, op: int) -> None:
    """Applies a function of one float to the tail."""
    kinked = op == Op.RELU or op == Op.STEP or op == Op.SIGN
    if op != Op.GAUSS and uniform(draft) < (
        0.85 if kinked else 0.5 if op == Op.TANH or op == Op.LOGIT or op == Op.ARCTAN else 0.2
    ):
        shift(draft, grammar, start)
    spread, sample = probe(draft, grammar, start)
    weight = either_sign(draft) if uniform(draft) < UNIT_WEIGHT else normal(draft) / spread
    if op == Op.GAUSS:
        put(draft, op, abs(weight), abs(weight) * sample)
    elif op == Op.SIN or op == Op.COS or op == Op.TANH or op == Op.ARCTAN:
        put(draft, op, abs(weight), 1.0)
    elif op == Op.ARCSIN:  # its operand must stay within 1
        put(draft, op, 1.0 if abs(weight) == 1 else uniform(draft) / (abs(sample) + 2 * spread), 1.0)
    elif op == Op.EXP or op == Op.LOGIT:
        put(draft, op, weight, 1.0)
    else:
        put(draft, op, either_sign(draft) if kinked and op != Op.SIGN else 1.0, 1.0)


@inner
def put_binary(draft: Any, grammar: Any, op: int, first_spread: float, middle: int) -> None:
    """Joins two floats, of which the second begins at `middle`."""
    if op == Op.MUL or op == Op.DIV:
        put(draft, op, 1.0, 1.0)
        return
    spread = probe(draft, grammar, middle)[0]
    if op == Op.GAUSS2D:
        put(draft, op, 1 / first_spread, 1 / spread)
    elif op == Op.POW:
        put(draft, op, 1.0, normal(draft) / spread)
    elif uniform(draft) < UNIT_WEIGHT:
        put(draft, op, 1.0, either_sign(draft))
    else:  # a small weight keeps what the parent had, and lets tuning find the rest
        put(draft, op, 1.0, normal(draft) * first_spread / spread * (0.05 if uniform(draft) < 0.6 else 1))


@inner
def put_operand(draft: Any, grammar: Any) -> None:
    """A second operand: a leaf, now and then a function of one, or a part of the parent."""
    start, chance = draft.length, uniform(draft)
    if chance < 0.12:
        end = 1 + below(draft, draft.parent_length)
        if OUTPUT[draft.parent[end - 1].op] == FLOAT:
            copy(draft, draft.parent[:], subtree_start(draft.parent[:], end), end)
            return
    put_leaf(draft, grammar)
    if chance > 0.9 and grammar.unary[0] != NOTHING:
        put_unary(draft, grammar, start, draw(draft, grammar.unary))
    elif chance > 0.8 and grammar.binary[0] != NOTHING:
        spread, middle = probe(draft, grammar, start)[0], draft.length
        put_leaf(draft, grammar)
        put_binary(draft, grammar, draw(draft, grammar.binary), spread, middle)


@inner
def wrap(draft: Any, grammar: Any, start: int) -> None:
    """Makes the tail, a float, the operand of a new node."""
    op, middle = draw(draft, grammar.wrappers), draft.length
    if op == NOTHING or uniform(draft) < SHIFT_AS_WRAPPER:
        shift(draft, grammar, start)
    elif op >= TEMPLATE:
        _expand_template(draft, grammar, start, op - TEMPLATE)
    elif ARITY[op] == 1:
        put_unary(draft, grammar, start, op)
    elif op == Op.IF or op == Op.ITE:
        if put_test(draft, grammar):
            move_to_end(draft, start, middle)
            if op == Op.ITE:
                put_leaf(draft, grammar)
            put(draft, op, 1.0, 1.0)
    else:
        spread = probe(draft, grammar, start)[0]
        inverted = op == Op.DIV and uniform(draft) < 0.3
        if (op == Op.POW and uniform(draft) < 0.85) or (inverted and uniform(draft) < 0.5):
            put(draft, CONSTANT, 1.0, 1.0)
        else:
            put_operand(draft, grammar)
        if inverted:
            move_to_end(draft, start, middle)
        put_binary(draft, grammar, op, spread, middle)


@inner
def grow(draft: Any, grammar: Any) -> None:
    """A new float of a few nodes."""
    start = draft.length
    if uniform(draft) < 0.08 and put_test(draft, grammar):
        if uniform(draft) < 0.5:
            wrap_bool(draft, grammar)
        put(draft, B2F, 1.0, 1.0)
        return
    put_leaf(draft, grammar)
    for _ in range(4):
        if uniform(draft) < 0.35 or draft.length - start > MAX_GENES:
            break
        wrap(draft, grammar, start)


@inner
def _expand_template(draft: Any, grammar: Any, start: int, number: int) -> None:
    """Writes out a composed function, with the tail as its first argument and new leaves as the rest."""
    template, length = grammar.templates[number], grammar.template_length[number]
    ends = draft.stack
    ends[0], ends[1], arguments = start, draft.length, 1
    for i in range(length):
        while template[i].op == Op.COLUMN and template[i].column >= arguments:
            put_leaf(draft, grammar)
            arguments += 1
            ends[arguments] = draft.length
    body = draft.length
    for i in range(length):
        if draft.length - start > 2 * MAX_GENES:
            draft.length = ends[1]
            return
        if template[i].op != Op.COLUMN:
            copy(draft, template, i, i + 1)
            continue
        copy(draft, draft.genes[:], ends[template[i].column], ends[template[i].column + 1])
        if template[i].w1 != 0:
            put(draft, CONSTANT, 1.0, 1.0)
            put(draft, ADD, 1.0, np.float64(template[i].w1))
    end, draft.length = draft.length, start
    copy(draft, draft.genes[:], body, end)
