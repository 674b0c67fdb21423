"""The terms that a step of growth chooses among: what a statistician would try next."""

from collections.abc import Iterator
from itertools import islice, permutations

import numpy as np

from feat.data.inputs import Kind
from feat.program.expression import Expr, apply, column, constant, effect, plain_feature
from feat.program.nodes import Op
from feat.program.variants import shortened
from feat.scoring.problem import SAMPLE, Linearised, Problem
from feat.scoring.score import Candidate
from feat.search.cells import MOST_VALUES, strongest_cells
from feat.search.context import Context
from feat.search.waves import strongest_waves

PARENTS = 20  # of the model's terms and their factors, which the scan multiplies with every column
OTHER_COLUMNS = 4
LARGEST_PARENT = 20
PRODUCTS = 50
CELLS, FACTORS = 12, 3
BENT_COLUMNS = 8  # those that get every kind of curve
MOST_LEVELS = 400  # of the effects on offer at once
MOST_PLAIN = 40


def plain_terms(problem: Problem, kinds: tuple[Kind, ...]) -> list[Expr]:
    """Each input as a linear model has it."""
    many = [
        kind == Kind.CATEGORY and span.values > 2
        for kind, span in zip(kinds, problem.survey.spans, strict=True)
    ]
    return [
        effect(index) if many[index] else problem.written(plain_feature(index, kind))
        for index, kind in enumerate(kinds)
    ]


def offers(problem: Problem, model: Candidate, random: np.random.Generator, context: Context) -> list[Expr]:
    local = problem.linearise(model.linear(problem), model.fitted)
    errors = local.precision * (local.residual**2 @ local.weights)
    residual = local.residual[random.choice(len(errors), p=errors / errors.sum()) if errors.any() else 0]
    scan, more = context.scan(problem.survey), appetite(problem)
    alone = scan.by_column(residual, local.weights, BENT_COLUMNS * min(more, 2))
    read = [index for feature in model.features for index in feature.columns]
    bent = dict.fromkeys([*alone, *random.permutation(read)[: BENT_COLUMNS // 2].tolist()])
    parents = _parents(problem, model, random, context.kinds)
    found = [
        *strongest_plain(problem, local, context.kinds, MOST_PLAIN),
        *(feature for features in alone.values() for feature in features),
        *(curve for index in bent if context.kinds[index] == Kind.FLOAT for curve in curves(problem, index)),
        *strongest_waves(problem, residual, local.weights, context.kinds, parents),
        *scan.candidates([None, *parents], residual, local.weights, PRODUCTS * min(more, 2), context.threads),
        *parents,
        *branches(problem, model, random, context.kinds),
    ]
    if more > 1:
        strongest = _strongest_first(problem, model)
        smooth = [
            each
            for each in strongest
            if len(each.columns) == 1
            and problem.survey.spans[min(each.columns)].values > MOST_VALUES
            and each.op != Op.EFFECT
        ]
        columns = list(
            dict.fromkeys([*alone, *(index for each in strongest for index in sorted(each.columns))])
        )
        found += strongest_cells(problem, residual, local.weights, columns, smooth[:FACTORS], CELLS * more)
    awkward = [feature for feature in model.features if problem.profile(feature).cost.effort]
    found += [
        each
        for index in random.permutation(len(awkward))[:3]
        for each in shortened(awkward[index], problem.columns)
    ]
    floats = [index for index in bent if context.kinds[index] == Kind.FLOAT]
    own = (
        problem.written(_called(template, columns))
        for template in context.rules.templates
        for columns in islice(permutations(floats, max(template.columns) + 1), BENT_COLUMNS)
    )
    return [*filter(problem.survey.allows, found), *own]


def _called(template: Expr, columns: tuple[int, ...]) -> Expr:
    """A user's function of raw columns. The populations see scaled ones, which its numbers do not suit."""
    if template.op == Op.COLUMN:
        return template._replace(column=columns[template.column])
    return template._replace(children=tuple(_called(child, columns) for child in template.children))


def appetite(problem: Problem) -> int:
    """How many times the usual number of terms a step takes: on many rows steps are few, and terms many."""
    return round(max(4 * problem.rows / SAMPLE, 1) ** 0.5)


def strongest_plain(problem: Problem, local: Linearised, kinds: tuple[Kind, ...], most: int) -> list[Expr]:
    """The plain terms that explain most of the residual beyond chance, as many as can be afforded."""
    terms = [each for each in plain_terms(problem, kinds) if problem.profile(each).scale]
    if len(terms) <= most and sum(problem.profile(each).levels for each in terms) <= MOST_LEVELS:
        return terms

    def explained(feature: Expr) -> float:
        design = problem.design([feature])
        toward = design.products(np.vstack([local.residual, np.ones(problem.rows)]), local.weights)[:, 1:]
        weight = toward[-1] + 1 if feature.op == Op.EFFECT else problem.rows
        return float(
            (local.precision @ toward[:-1] ** 2 / weight - problem.outputs).sum() / np.sqrt(design.count - 1)
        )

    ranked = sorted(terms, key=explained, reverse=True)[:most]
    levels = np.cumsum([problem.profile(each).levels for each in ranked])
    return [
        each
        for each, total in zip(ranked, levels, strict=True)
        if each.op != Op.EFFECT or total <= MOST_LEVELS
    ]


def curves(problem: Problem, index: int) -> Iterator[Expr]:
    """The smooth shapes that suit a column's signs."""
    survey, plain = problem.survey, column(index)
    if survey.spans[index].values <= 2:
        return
    yield apply(Op.SQUARE, column(index, shift=-survey.centres[index]))
    if survey.spans[index].low >= 0:
        yield from (apply(Op.SQRT, plain), apply(Op.SQUARE, plain))
    if survey.spans[index].low > 0:
        yield from (apply(Op.LOG, plain), apply(Op.DIV, constant(1.0), plain))
    elif survey.spans[index].low == 0:
        values = problem.columns[index]
        yield from (
            apply(Op.LOG, column(index, shift=float(at)))
            for at in np.quantile(values[values > 0], [0.02, 0.5])
        )


def branches(
    problem: Problem, model: Candidate, random: np.random.Generator, kinds: tuple[Kind, ...]
) -> Iterator[Expr]:
    """Where the model has a condition, any of its smooth parts may hold on one side of it only. Or the jump
    stands for a smooth step."""
    for test, factor in (each.children for each in model.features if each.op == Op.IF):
        if test.op == Op.SPLIT and (leaf := test.children[0]).op == Op.COLUMN:
            gap, spread = leaf._replace(w1=leaf.w1 - test.w1 / test.w0), problem.survey.spreads[leaf.column]
            yield apply(Op.MUL, factor, apply(Op.TANH, gap, w0=2 / spread))
    parts = dict.fromkeys(part for feature in model.features for part in _factors(feature))
    tests = [part.children[0] for part in parts if part.op == Op.B2F and part.children[0].op == Op.SPLIT]
    read = sorted({index for part in parts for index in part.columns if kinds[index] == Kind.FLOAT})
    for test in tests[:1]:
        for index in random.permutation(read)[:OTHER_COLUMNS].tolist():
            for side in (test, test._replace(w0=-test.w0, w1=-test.w1)):
                yield from (
                    apply(Op.IF, side, each) for each in (column(index), apply(Op.SQUARE, column(index)))
                )


def _strongest_first(problem: Problem, model: Candidate, luck: np.ndarray | float = 0.0) -> list[Expr]:
    strengths = problem.design(model.features).by_term(model.coef**2).sum(axis=0)
    return [model.features[index] for index in np.argsort(-(np.log(strengths + 1e-300) / 2 + luck))]


def _parents(
    problem: Problem, model: Candidate, random: np.random.Generator, kinds: tuple[Kind, ...]
) -> list[Expr]:
    """Mostly the strong terms and their factors. A plain column is centred, so that its products add nothing
    that the columns have alone."""
    ranked = _strongest_first(problem, model, random.gumbel(size=len(model.features)))
    parts = dict.fromkeys(part for feature in ranked for part in _factors(feature))
    chosen = [part for part in parts if part.size <= LARGEST_PARENT and part.op != Op.EFFECT][:PARENTS]
    chosen += [
        plain_feature(index, kinds[index])
        for index in random.permutation(len(kinds))[: OTHER_COLUMNS * appetite(problem)].tolist()
    ]
    for each in model.features:
        if each.op == Op.EFFECT:  # the level of a random row, so mostly a common one
            level = max(problem.columns[each.children[0].column, random.integers(problem.rows)], 0.0)
            chosen.append(apply(Op.B2F, apply(Op.SPLIT_C, *each.children, w1=float(level))))
    centres = problem.survey.centres
    return list(
        dict.fromkeys(
            each._replace(w1=-centres[each.column]) if each.op == Op.COLUMN else each for each in chosen
        )
    )


def _factors(feature: Expr) -> list[Expr]:
    if feature.op == Op.MUL:
        return [feature, *(part for child in feature.children for part in _factors(child))]
    if feature.op == Op.IF:
        return [feature, apply(Op.B2F, feature.children[0]), *_factors(feature.children[1])]
    return [feature]
