"""The plainest formulas, which are listed and not left to chance. The best of them seed the populations."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations, islice

import numpy as np

from feat.boosting.forms import summed
from feat.boosting.residuals import OutOfFold
from feat.boosting.screening import Screening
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


def leading_columns(screening: Screening, whole: OutOfFold) -> list[Expr]:
    """The numbers that tell most about the target."""
    floats = [
        column(number) for number in range(screening.own) if screening.inputs[number].kind is Kind.FLOAT
    ]
    return sorted(floats, key=lambda leaf: -whole.gain(screening.steps(leaf)))[:PAIRED]


def strongest_columns(
    screening: Screening, out_of_fold: OutOfFold, kept: tuple[Expr, ...]
) -> list[tuple[Expr, ...]]:
    """None, the strongest, and the three strongest. Trees do well by these, so a sum may leave them out."""
    strong: list[Expr] = []
    for _ in range(min(3, screening.own - 2)):
        rest, others = (
            screening.beside(out_of_fold, (*kept, *strong)).whole(),
            map(column, range(screening.own)),
        )
        gains = {leaf: rest.gain(screening.steps(leaf)) for leaf in others if leaf not in strong}
        strong.append(max(gains, key=gains.__getitem__))
    return list(dict.fromkeys(tuple(strong[:count]) for count in (0, 1, 3)))


def statistics(screening: Screening) -> Iterator[Expr]:
    """Each alone, and against the column that it is the mean of."""
    numbers = {input_name(item): number for number, item in enumerate(screening.inputs)}
    for number in range(screening.own, len(screening.inputs)):
        yield column(number)
        if name := screening.inputs[number].mean_of:
            yield from _joined(screening, column(numbers[name]), column(number))


def summaries(screening: Screening) -> Iterator[Expr]:
    """Of series: each alone, and a window over a longer one of its kind."""
    own = [number for number in range(screening.own) if number not in screening.given]
    yield from map(column, own)
    if Op.DIV in screening.allowed:
        windows = sorted((screening.inputs[number] for number in own), key=lambda item: item.window)
        alike = [
            (a, b)
            for a, b in combinations(windows, 2)
            if a.window and (a.column, a.view, a.level) == (b.column, b.view, b.level)
        ]
        yield from (
            parse(text, screening.inputs) for text in ratio_texts(alike, screening.inputs, screening.columns)
        )


def pairs(screening: Screening, leaves: Sequence[Expr]) -> Iterator[Expr]:
    yield from screening.dates
    for a, b in combinations(sorted(leaves), 2):
        yield from _joined(screening, a, b)


def extended(screening: Screening, features: Iterable[Expr], leaves: Sequence[Expr]) -> Iterator[Expr]:
    """Each with one more column, at its top or beside one of its operands: `(a + c)/b` for `a/b`."""
    for feature in features:
        for leaf in (each for each in leaves if each.column not in feature.columns):
            yield from _joined(screening, feature, leaf)
            if feature.op in (Op.MUL, Op.DIV):
                a, b = feature.children
                yield from (feature._replace(children=(each, b)) for each in _added(screening, a, leaf))
                yield from (feature._replace(children=(a, each)) for each in _added(screening, b, leaf))


def _added(screening: Screening, a: Expr, b: Expr) -> list[Expr]:
    return [apply(Op.ADD, a, b, w1=sign) for sign in (1.0, -1.0) if screening.allowed & {Op.ADD, Op.SUB}]


def _joined(screening: Screening, a: Expr, b: Expr) -> Iterator[Expr]:
    yield from _added(screening, a, b)
    if Op.MUL in screening.allowed:
        yield apply(Op.MUL, a, b)
    if Op.DIV in screening.allowed:
        yield apply(Op.DIV, *((b, a) if ranges(b, screening.spans).holds_zero else (a, b)))


def scores(
    screening: Screening,
    target: np.ndarray,
    weights: np.ndarray,
    more: Sequence[Expr],
    without: Sequence[Expr],
) -> Iterator[Expr]:
    """Weighted sums, each a term longer than the last, for as long as luck would not give that term.

    Where many columns each matter a little, trees cannot afford a split for each, but can use their sum.
    """
    left_out = {leaf.column for leaf in without}
    terms = [term for term in (*_plain_terms(screening), *more) if not term.columns & left_out]
    if not terms or not screening.allowed & {Op.ADD, Op.SUB}:
        return
    roots = np.sqrt(weights[:SUMMED_ROWS])
    values = np.array([screening.values(term)[:SUMMED_ROWS] for term in terms])
    values = (values - np.average(values, 1, roots**2)[:, None]) * roots
    for chosen, coef, saved in islice(forward(values, target[:SUMMED_ROWS] * roots, LEAST_NEW), MOST_TERMS):
        if saved < 2 * screening.choice:
            return
        yield summed(zip(coef, (terms[place] for place in chosen), strict=True))


def _plain_terms(screening: Screening) -> Iterator[Expr]:
    for number, item in enumerate(screening.inputs[: screening.own]):
        leaf, values = column(number, item.kind), screening.columns[number]
        if item.kind is Kind.CATEGORY:
            shares = np.bincount(values.astype(np.intp) + 1)[1:] / len(values)
            levels = np.flatnonzero(shares >= COMMON)[len(item.levels) == 2 :]  # "yes" reads better than "no"
            yield from (apply(Op.B2F, apply(Op.SPLIT_C, leaf, w1=float(level))) for level in levels)
            continue
        yield plain_feature(number, item.kind)
        bend = Op.LOG if screening.spans[number].low > 0 else Op.SQRT
        is_skewed = np.mean(values > values.mean()) < 0.4
        if (
            item.kind is Kind.FLOAT
            and screening.spans[number].low >= 0
            and is_skewed
            and bend in screening.allowed
        ):
            yield apply(bend, leaf)
