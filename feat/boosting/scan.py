"""The plainest formulas, which are listed and not left to chance. The best of them seed the populations."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations, islice

import numpy as np

from feat.boosting.candidates import Pool
from feat.boosting.forms import summed
from feat.boosting.steps import Lack
from feat.data.inputs import Kind
from feat.inference.selection import forward
from feat.program.expression import Expr, apply, column, plain_feature
from feat.program.nodes import Op
from feat.program.parse import parse
from feat.program.ranges import ranges
from feat.program.summaries import ratio_texts
from feat.program.text import input_name

PAIRED = 16  # columns, of which every pair is tried
MOST_TERMS = 7
SUMMED_ROWS = 8192
LEAST_NEW = 0.2  # of a term, beside the others. Terms that nearly cancel are hard to read
COMMON = 0.03  # the share of the rows from which a level can be a term


def leading_columns(pool: Pool, whole: Lack) -> list[Expr]:
    """The numbers that tell most about the target."""
    floats = [column(number) for number in range(pool.own) if pool.inputs[number].kind is Kind.FLOAT]
    return sorted(floats, key=lambda leaf: -whole.gain(pool.steps(leaf)))[:PAIRED]


def strongest_columns(pool: Pool, lack: Lack, kept: tuple[Expr, ...]) -> list[tuple[Expr, ...]]:
    """None, the strongest, and the three strongest. Trees do well by these, so a sum may leave them out."""
    strong: list[Expr] = []
    for _ in range(min(3, pool.own - 2)):
        rest, others = pool.beside(lack, (*kept, *strong)).whole(), map(column, range(pool.own))
        gains = {leaf: rest.gain(pool.steps(leaf)) for leaf in others if leaf not in strong}
        strong.append(max(gains, key=gains.__getitem__))
    return list(dict.fromkeys(tuple(strong[:count]) for count in (0, 1, 3)))


def statistics(pool: Pool) -> Iterator[Expr]:
    """Each alone, and against the column that it is the mean of."""
    numbers = {input_name(item): number for number, item in enumerate(pool.inputs)}
    for number in range(pool.own, len(pool.inputs)):
        yield column(number)
        if name := pool.inputs[number].mean_of:
            yield from _joined(pool, column(numbers[name]), column(number))


def summaries(pool: Pool) -> Iterator[Expr]:
    """Of series: each alone, and a window over a longer one of its kind."""
    own = [number for number in range(pool.own) if number not in pool.given]
    yield from map(column, own)
    if Op.DIV in pool.allowed:
        windows = sorted((pool.inputs[number] for number in own), key=lambda item: item.window)
        alike = [
            (a, b)
            for a, b in combinations(windows, 2)
            if a.window and (a.column, a.view, a.level) == (b.column, b.view, b.level)
        ]
        yield from (parse(text, pool.inputs) for text in ratio_texts(alike, pool.inputs, pool.columns))


def pairs(pool: Pool, leaves: Sequence[Expr]) -> Iterator[Expr]:
    for a, b in combinations(sorted(leaves), 2):
        yield from _joined(pool, a, b)


def extended(pool: Pool, features: Iterable[Expr], leaves: Sequence[Expr]) -> Iterator[Expr]:
    """Each with one more column, at its top or beside one of its operands: `(a + c)/b` for `a/b`."""
    for feature in features:
        for leaf in (each for each in leaves if each.column not in feature.columns):
            yield from _joined(pool, feature, leaf)
            if feature.op in (Op.MUL, Op.DIV):
                a, b = feature.children
                yield from (feature._replace(children=(each, b)) for each in _added(pool, a, leaf))
                yield from (feature._replace(children=(a, each)) for each in _added(pool, b, leaf))


def _added(pool: Pool, a: Expr, b: Expr) -> list[Expr]:
    return [apply(Op.ADD, a, b, w1=sign) for sign in (1.0, -1.0) if pool.allowed & {Op.ADD, Op.SUB}]


def _joined(pool: Pool, a: Expr, b: Expr) -> Iterator[Expr]:
    yield from _added(pool, a, b)
    if Op.MUL in pool.allowed:
        yield apply(Op.MUL, a, b)
    if Op.DIV in pool.allowed:
        yield apply(Op.DIV, *((b, a) if ranges(b, pool.spans).holds_zero else (a, b)))


def scores(
    pool: Pool, target: np.ndarray, weights: np.ndarray, more: Sequence[Expr], without: Sequence[Expr]
) -> Iterator[Expr]:
    """Weighted sums, each a term longer than the last, for as long as luck would not give that term.

    Where many columns each matter a little, trees cannot afford a split for each, but can use their sum.
    """
    left_out = {leaf.column for leaf in without}
    terms = [term for term in (*_plain_terms(pool), *more) if not term.columns & left_out]
    if not terms or not pool.allowed & {Op.ADD, Op.SUB}:
        return
    roots = np.sqrt(weights[:SUMMED_ROWS])
    values = np.array([pool.values(term)[:SUMMED_ROWS] for term in terms])
    values = (values - np.average(values, 1, roots**2)[:, None]) * roots
    for chosen, coef, saved in islice(forward(values, target[:SUMMED_ROWS] * roots, LEAST_NEW), MOST_TERMS):
        if saved < 2 * pool.choice:
            return
        yield summed(zip(coef, (terms[place] for place in chosen), strict=True))


def _plain_terms(pool: Pool) -> Iterator[Expr]:
    for number, item in enumerate(pool.inputs[: pool.own]):
        leaf, values = column(number, item.kind), pool.columns[number]
        if item.kind is Kind.CATEGORY:
            shares = np.bincount(values.astype(np.intp) + 1)[1:] / len(values)
            levels = np.flatnonzero(shares >= COMMON)[len(item.levels) == 2 :]  # "yes" reads better than "no"
            yield from (apply(Op.B2F, apply(Op.SPLIT_C, leaf, w1=float(level))) for level in levels)
            continue
        yield plain_feature(number, item.kind)
        bend = Op.LOG if pool.spans[number].low > 0 else Op.SQRT
        is_skewed = np.mean(values > values.mean()) < 0.4
        if item.kind is Kind.FLOAT and pool.spans[number].low >= 0 and is_skewed and bend in pool.allowed:
            yield apply(bend, leaf)
