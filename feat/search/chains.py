"""Tries one table in the place of the several terms that stand for it. Stepwise moves cannot get there, as
the table adds little beside them, and none of them can go before it comes."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from feat.data.inputs import Kind
from feat.program.expression import Expr, apply, column, effect
from feat.program.nodes import Op
from feat.program.tables import cross_table, curve, has_table
from feat.program.variants import to_digits
from feat.scoring.candidate import Candidate, best
from feat.scoring.constraints import merges
from feat.scoring.problem import Problem
from feat.scoring.score import judge
from feat.scoring.space import SearchSpace
from feat.scoring.terms import WIDE
from feat.search.whole import in_whole_numbers

MOST_FACTORS = 3

Exchange = tuple[Expr, Sequence[Expr]]  # a table, and the terms that it would replace


def with_tables(problem: Problem, model: Candidate, before: Candidate) -> list[Candidate]:
    """Wherever a chain has gained a term since `before`."""
    found, new = [model], [each for each in model.features if each not in before.features]
    for exchanges in (_curves, _effects, _covered):
        for table, chain in exchanges(problem, best(found).features, new):
            leader = best(found)
            trial = [*(each for each in leader.features if each not in chain and each != table), table]
            is_allowed = problem.space.allows(table) and problem.constraints.admits(table)
            if is_allowed and {*leader.features} - {*trial} and problem.in_time():
                found += filter(None, [judge(problem, trial, leader)])
    return found[1:]


def _curves(problem: Problem, features: Sequence[Expr], new: Sequence[Expr]) -> Iterator[Exchange]:
    """A column's curve, for its steps and hinges."""
    for number in sorted({min(each.columns) for each in new if len(each.columns) == 1}):
        line, own = column(number), curve(column(number))
        chain = [f for f in features if f != line and not f.is_table and merges(f, number, problem.required)]
        if problem.space.kinds[number] is Kind.FLOAT and len(chain) + (own in features) > 1:
            yield own, chain


def _effects(problem: Problem, features: Sequence[Expr], new: Sequence[Expr]) -> Iterator[Exchange]:
    """An effect, a cross table or a slope for each level, for terms that single out levels of its axes."""
    space, chains = problem.space, defaultdict[tuple[int, ...], dict[Expr, Expr | None]](dict)
    for feature in features:
        axes, factor = _parted(space, feature)
        if 0 < len(axes) <= 2 and feature not in problem.required:
            chains[axes][feature] = factor
    for axes, chain in chains.items():
        first, *rest = (column(each, Kind.CATEGORY) for each in axes)
        table = cross_table(first, rest[0], space.inputs) if rest else effect(axes[0])
        if set(chain).isdisjoint(new) or problem.term(table).levels > WIDE:
            continue
        factors = list(chain.values())
        for factor in sorted(dict.fromkeys(factors), key=factors.count, reverse=True)[:MOST_FACTORS]:
            read = factor.columns if factor else set()
            alike = [each for each, own in chain.items() if (own.columns if own else set()) == read]
            whole = apply(Op.MUL, table, factor) if factor else table
            if len({*alike, whole}) + (whole in features) > 2:
                yield whole, alike


def _covered(problem: Problem, features: Sequence[Expr], new: Sequence[Expr]) -> Iterator[Exchange]:
    """Each of the model's effects, for the formulas on its columns, which it has the cells to draw."""
    formulas = [each for each in features if not each.is_table and each not in problem.required]
    for table in (each for each in features if each.is_table and each.op != Op.CURVE):
        chain = [each for each in formulas if each.op != Op.COLUMN and each.columns <= table.columns]
        if chain and not {table, *chain}.isdisjoint(new):
            yield table, chain


def as_factor(space: SearchSpace, formula: Expr) -> Expr | None:
    """What a table can be multiplied by: one factor, in short numbers, since nothing tunes or rounds them."""
    is_one = formula.op not in (Op.MUL, Op.DIV, Op.IF) and len(formula.columns) == 1
    if not is_one or has_table(formula) or _categories(space, formula):
        return None
    return in_whole_numbers(to_digits(formula, 3), space)


def _parted(space: SearchSpace, feature: Expr) -> tuple[tuple[int, ...], Expr | None]:
    """The categories whose levels a product singles out, and its other factor, if any."""
    axes = _categories(space, feature)
    if feature.is_table:  # only another slope can replace one
        is_slope = feature.op == Op.MUL and feature.children[0].columns == axes
        return (tuple(sorted(axes)), feature.children[1]) if is_slope else ((), None)
    rest = [as_factor(space, each) for each in _factors(feature) if axes and not each.columns <= axes]
    if len(rest) > 1 or None in rest:
        return (), None
    return tuple(sorted(axes)), rest[0] if rest else None


def _categories(space: SearchSpace, node: Expr) -> set[int]:
    return set(filter(space.has_effect, node.columns))


def _factors(node: Expr) -> list[Expr]:
    if node.op in (Op.MUL, Op.IF, Op.AND, Op.B2F):
        return [part for child in node.children for part in _factors(child)]
    return [apply(Op.B2F, node) if node.kind is Kind.BOOL else node]
