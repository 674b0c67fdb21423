"""A formula in the form that it is returned in, and whether trees could have any use for it."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from feat.program.expression import Expr
from feat.program.nodes import CONSTANT_OPS, Op
from feat.program.ranges import Span, operand_ranges
from feat.program.simplify import simplify

ALIKE = 0.998  # the rank correlation from which trees make the same splits of two columns


def bare(feature: Expr, spans: Sequence[Span]) -> Expr:
    """Simplified, without outer functions that keep the rows' order, and with terms in the table's order."""
    feature = simplify(feature, spans)
    if feature.op in (Op.EXP, Op.TANH, Op.LOGIT, Op.CUBE) or (
        feature.op in (Op.LOG, Op.SQRT, Op.SQUARE) and not operand_ranges(feature, spans)[0].has_both_signs
    ):
        return bare(feature.children[0], spans)
    if feature.op == Op.DIV and feature.children[0].op in CONSTANT_OPS:
        return bare(feature.children[1], spans)
    return summed(sorted(terms_of(feature), key=lambda term: max(term[1].columns, default=0)))


def terms_of(node: Expr, weight: float = 1.0) -> list[tuple[float, Expr]]:
    if node.op != Op.ADD:
        return [(weight, node)]
    return terms_of(node.children[0], weight * node.w0) + terms_of(node.children[1], weight * node.w1)


def summed(terms: Iterable[tuple[float, Expr]]) -> Expr:
    """Up to a factor, which makes the first weight 1."""
    (unit, total), *rest = terms
    for weight, term in rest:
        total = Expr(Op.ADD, (total, term), 1.0, float(weight / unit))
    return total


def roundings(feature: Expr) -> Iterator[Expr]:
    """From the fewest digits up."""
    return (_with_digits(feature, digits) for digits in range(1, 8))


def _with_digits(node: Expr, digits: int) -> Expr:
    children = tuple(_with_digits(child, digits) for child in node.children)
    w0, w1 = (float(f"{each:.{digits}g}") for each in (node.w0, node.w1))
    return node._replace(children=children, w0=w0, w1=node.w1 if node.op == Op.SPLIT_C else w1)


def unshifted(node: Expr) -> Iterator[Expr]:
    """The formula with one column's shift taken out."""
    if node.op == Op.COLUMN and node.w1:
        yield node._replace(w1=0.0)
    for place, child in enumerate(node.children):
        for other in unshifted(child):
            yield node._replace(children=(*node.children[:place], other, *node.children[place + 1 :]))


def ranks(values: np.ndarray) -> np.ndarray:
    """Centred and of length 1, so that the product of two is their rank correlation."""
    _, place, counts = np.unique(values, return_inverse=True, return_counts=True)
    middle = (np.cumsum(counts) - counts / 2 - len(values) / 2)[place]
    return middle / (np.linalg.norm(middle) or 1.0)


def is_monotone_in(values: np.ndarray, column: np.ndarray) -> bool:
    """Whether the values are a function of the column that never turns, as a threshold or a hinge is."""
    order = np.argsort(column)
    rises, tolerance = np.diff(values[order]), 1e-9 * np.ptp(values)
    is_function = (abs(rises[np.diff(column[order]) == 0]) <= tolerance).all()
    return bool(is_function and (rises.min() >= -tolerance or rises.max() <= tolerance))
