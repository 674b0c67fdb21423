"""The terms that a step of growth chooses among: what a statistician would try next."""

from collections.abc import Iterator, Sequence
from itertools import islice, permutations

import numpy as np

from feat.backends.values import ONE
from feat.data.inputs import Kind
from feat.program.expression import Expr, apply, column, constant, effect, plain_feature
from feat.program.nodes import Op
from feat.program.variants import shortened
from feat.scoring.candidate import Candidate, WorkingResponse
from feat.scoring.design import Design
from feat.scoring.problem import Problem
from feat.scoring.table import SAMPLE
from feat.search.cells import MOST_VALUES, strongest_cells
from feat.search.scan import Scan
from feat.search.waves import strongest_waves

PARENTS = 20  # of the model's terms and their factors, which the scan multiplies with every column
OTHER_COLUMNS = 4
LARGEST_PARENT = 20
PRODUCTS = 50
CELLS, FACTORS = 12, 3
BENT_COLUMNS = 8  # those that get every kind of curve
MOST_LEVELS = 400  # of the effects on offer at once
MOST_PLAIN = 40


def plain_terms(problem: Problem) -> list[Expr]:
    """Each input as a linear model has it."""
    space = problem.space
    return [
        effect(index)
        if item.kind == Kind.CATEGORY and span.values > 2
        else space.written(plain_feature(index, item.kind))
        for index, (item, span) in enumerate(zip(space.inputs, space.spans, strict=True))
    ]


def offers(
    problem: Problem, model: Candidate, random: np.random.Generator, templates: Sequence[Expr]
) -> list[Expr]:
    local, kinds, more = WorkingResponse.of(problem, model), problem.space.kinds, terms_per_round(problem)
    residual = problem.rows.store(local.residual)
    has_choice = problem.outputs > 1 and local.errors.any()
    residual = residual[
        int(random.choice(problem.outputs, p=local.errors / local.errors.sum())) if has_choice else 0
    ]
    parents = _parents(problem, model, random)
    scan = Scan(problem, parents, residual, local.weights)
    alone = scan.by_column(BENT_COLUMNS * min(more, 2))
    read = [index for feature in model.features for index in feature.columns]
    bent = dict.fromkeys([*alone, *random.permutation(read)[: BENT_COLUMNS // 2].tolist()])
    floats = [index for index in bent if kinds[index] == Kind.FLOAT]
    found = [
        *strongest_plain(problem, local, MOST_PLAIN),
        *(feature for features in alone.values() for feature in features),
        *(curve for index in floats for curve in curves(problem, index)),
        *strongest_waves(problem, residual * local.weights),
        *scan.candidates(PRODUCTS * min(more, 2)),
        *parents,
        *branches(problem, model, random),
    ]
    if more > 1:
        strongest = _strongest_first(problem, model)
        smooth = [
            each
            for each in strongest
            if len(each.columns) == 1
            and problem.space.spans[min(each.columns)].values > MOST_VALUES
            and each.op != Op.EFFECT
        ]
        columns = list(
            dict.fromkeys([*alone, *(index for each in strongest for index in sorted(each.columns))])
        )
        found += strongest_cells(problem, residual, local.weights, columns, smooth[:FACTORS], CELLS * more)
    awkward = [feature for feature in model.features if problem.term(feature).cost.effort]
    found += [
        each
        for index in random.permutation(len(awkward))[:3]
        for each in shortened(awkward[index], problem.space.sample)
    ]
    own = (
        problem.space.written(_called(template, columns))
        for template in templates
        for columns in islice(permutations(floats, max(template.columns) + 1), BENT_COLUMNS)
    )
    return [*filter(problem.space.allows, found), *own]


def _called(template: Expr, columns: tuple[int, ...]) -> Expr:
    """A user's function of raw columns. The populations see scaled ones, which its numbers do not suit."""
    if template.op == Op.COLUMN:
        return template._replace(column=columns[template.column])
    return template._replace(children=tuple(_called(child, columns) for child in template.children))


def terms_per_round(problem: Problem) -> int:
    """How many times the usual number of terms a step takes: on many rows steps are few, and terms many."""
    return round(max(4 * problem.length / SAMPLE, 1) ** 0.5)


def strongest_plain(problem: Problem, local: WorkingResponse, most: int) -> list[Expr]:
    """The plain terms that explain most of the residual beyond chance, as many as can be afforded."""
    terms = [term for term in problem.terms(plain_terms(problem)) if term.scale]
    if len(terms) <= most and sum(term.levels for term in terms) <= MOST_LEVELS:
        return [term.feature for term in terms]
    design = Design(sorted(terms, key=lambda term: bool(term.levels)))
    sums = design.products(problem.rows, local.roots, problem.rows.store([local.residual, ONE]))
    weights = np.where(np.arange(design.count) < design.dense_count, problem.length, sums[-1] + 1)
    explained = design.by_term(local.precision @ sums[:-1] ** 2 / weights - problem.outputs) / np.sqrt(
        design.widths
    )
    ranked = [design.terms[index] for index in np.argsort(-explained, kind="stable")[:most]]
    levels = np.cumsum([term.levels for term in ranked])
    return [
        term.feature
        for term, total in zip(ranked, levels, strict=True)
        if not term.levels or total <= MOST_LEVELS
    ]


def curves(problem: Problem, index: int) -> Iterator[Expr]:
    """The smooth shapes that suit a column's signs."""
    space, plain = problem.space, column(index)
    if space.spans[index].values <= 2:
        return
    yield apply(Op.SQUARE, column(index, shift=-space.centres[index]))
    if space.spans[index].low >= 0:
        yield from (apply(Op.SQRT, plain), apply(Op.SQUARE, plain))
    if space.spans[index].low > 0:
        yield from (apply(Op.LOG, plain), apply(Op.DIV, constant(1.0), plain))
    elif space.spans[index].low == 0:
        values = space.sample[index]
        yield from (
            apply(Op.LOG, column(index, shift=float(at)))
            for at in np.quantile(values[values > 0], [0.02, 0.5])
        )


def branches(problem: Problem, model: Candidate, random: np.random.Generator) -> Iterator[Expr]:
    """Where the model has a condition, any of its smooth parts may hold on one side of it only. Or the jump
    stands for a smooth step."""
    for test, factor in (each.children for each in model.features if each.op == Op.IF):
        if test.op == Op.SPLIT and (leaf := test.children[0]).op == Op.COLUMN:
            gap, spread = leaf._replace(w1=leaf.w1 - test.w1 / test.w0), problem.space.spreads[leaf.column]
            yield apply(Op.MUL, factor, apply(Op.TANH, gap, w0=2 / spread))
    parts = dict.fromkeys(part for feature in model.features for part in _factors(feature))
    tests = [part.children[0] for part in parts if part.op == Op.B2F and part.children[0].op == Op.SPLIT]
    read = sorted(
        {index for part in parts for index in part.columns if problem.space.kinds[index] == Kind.FLOAT}
    )
    for test in tests[:1]:
        for index in random.permutation(read)[:OTHER_COLUMNS].tolist():
            for side in (test, test._replace(w0=-test.w0, w1=-test.w1)):
                yield from (
                    apply(Op.IF, side, each) for each in (column(index), apply(Op.SQUARE, column(index)))
                )


def _strongest_first(problem: Problem, model: Candidate, luck: np.ndarray | float = 0.0) -> list[Expr]:
    strengths = problem.design(model.features).by_term(model.coef**2).sum(axis=0)
    return [model.features[index] for index in np.argsort(-(np.log(strengths + 1e-300) / 2 + luck))]


def _parents(problem: Problem, model: Candidate, random: np.random.Generator) -> list[Expr]:
    """Mostly the strong terms and their factors. A plain column is centred, so that its products add nothing
    that the columns have alone."""
    kinds, sample = problem.space.kinds, problem.space.sample
    ranked = _strongest_first(problem, model, random.gumbel(size=len(model.features)))
    parts = dict.fromkeys(part for feature in ranked for part in _factors(feature))
    chosen = [part for part in parts if part.size <= LARGEST_PARENT and part.op != Op.EFFECT][:PARENTS]
    chosen += [
        plain_feature(index, kinds[index])
        for index in random.permutation(len(kinds))[: OTHER_COLUMNS * terms_per_round(problem)].tolist()
    ]
    for each in model.features:
        if each.op == Op.EFFECT:  # the level of a random row, so mostly a common one
            level = max(sample[each.children[0].column, random.integers(sample.shape[1])], 0.0)
            chosen.append(apply(Op.B2F, apply(Op.SPLIT_C, *each.children, w1=float(level))))
    centres = problem.space.centres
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
