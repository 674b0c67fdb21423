"""The guards that act inside a formula, written in ordinary nodes so that every export has them."""

from collections.abc import Sequence
from itertools import count

import numpy as np

from feat.data.inputs import Input, Kind
from feat.program.evaluate import evaluate
from feat.program.expression import Expr, apply, column, constant
from feat.program.nodes import Op
from feat.program.ranges import Span, needs_abs, shows_abs, spans_of

Held = tuple[tuple[int, float, float], ...]  # inputs, each with the least and the greatest value it may take
Edges = tuple[tuple[int, float], ...]  # nodes by their place in `walk`, each with what stands for a negative
STEEP = frozenset({Op.EXP, Op.POW, Op.SQUARE, Op.CUBE, Op.DIV})
SIZE_TAKING = frozenset({Op.LOG, Op.SQRT, Op.POW})


def held_in_training(expression: Expr, inputs: Sequence[Input]) -> Held:
    """Every number that the formula reads, within the range it had in training."""
    numbers = ((i, inputs[i].span) for i in sorted(expression.columns) if inputs[i].kind is Kind.FLOAT)
    return tuple((i, *span) for i, span in numbers if span)


def held_where_steep(expression: Expr, inputs: Sequence[Input]) -> Held:
    """Clipping its value is not enough for a formula of several inputs, since one of them can widen the
    range for all: it has those inputs held in which it grows faster than a line."""
    if len(expression.columns) < 2:
        return ()
    steep = [part.children[part.op == Op.DIV] for part in expression.walk() if part.op in STEEP]
    return tuple(sorted({each for part in steep for each in held_in_training(part, inputs)}))


def holding(node: Expr, held: Held) -> Expr:
    """The formula with those inputs clipped."""
    if node.children:
        return node._replace(children=tuple(holding(child, held) for child in node.children))
    for number, low, high in held:
        if node.op == Op.COLUMN and node.column == number:
            plain, first, last = column(number), constant(low + node.w1), constant(high + node.w1)
            inside = apply(Op.ITE, apply(Op.SPLIT, plain, w1=high), node, last)
            return apply(Op.ITE, apply(Op.SPLIT, plain, w1=low), first, inside)
    return node


def unguarded(expression: Expr, inputs: Sequence[Input], held: Held) -> dict[int, Expr]:
    """By its place, each logarithm, root and power that is printed without `abs`, and whose operand a new row
    could make negative."""
    trained, possible = spans_of(inputs), [Span()] * len(inputs)
    for number, low, high in held:
        possible[number] = Span(low, high)
    return {
        place: node
        for place, node in enumerate(expression.walk())
        if node.op in SIZE_TAKING and needs_abs(node, possible) and not shows_abs(node, trained)
    }


def edges_of(expression: Expr, inputs: Sequence[Input], columns: np.ndarray, held: Held) -> Edges:
    """The least operand in `columns` of each node that is `unguarded`."""
    return tuple(
        (place, float(np.nanmin(node.w0 * evaluate(node.children[0], columns, columns.shape[1]))))
        for place, node in unguarded(expression, inputs, held).items()
    )


def never_mirrored(expression: Expr, edges: Edges) -> Expr:
    """The formula with each edge in place of a negative operand, and of 0 too where that is a pole."""
    places, known = count(), dict(edges)

    def guarded(node: Expr) -> Expr:
        node = node._replace(children=tuple(map(guarded, node.children)))
        if (edge := known.get(next(places))) is None:
            return node
        operand, *exponent = node.children
        if node.op == Op.LOG or (exponent and node.w1 * exponent[0].w1 < 0):
            own = apply(
                Op.ITE, apply(Op.SPLIT, operand, w0=-node.w0, w1=0.0), operand, constant(edge / node.w0)
            )
        else:
            own = apply(
                Op.ITE, apply(Op.SPLIT, operand, w0=node.w0, w1=0.0), constant(edge / node.w0), operand
            )
        return node._replace(children=(own, *exponent))

    return guarded(expression)
