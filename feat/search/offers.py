"""The terms that a step of growth chooses among: what a statistician would try next."""

from collections.abc import Iterator, Sequence
from itertools import combinations, islice, permutations

import numpy as np

from feat.backends.values import ONE
from feat.data.inputs import CYCLES, Kind, View
from feat.program.expression import Expr, apply, column, constant, effect, plain_feature, shape
from feat.program.nodes import NODES, Op
from feat.program.tables import curve
from feat.program.variants import shortened, to_digits
from feat.program.waves import is_wave
from feat.scoring.candidate import Candidate, WorkingResponse
from feat.scoring.design import Design
from feat.scoring.problem import Problem
from feat.scoring.table import SAMPLE
from feat.search.chains import as_factor
from feat.search.scan import Scan
from feat.search.seasons import seasonal_terms
from feat.search.tables import TableScan, category_effects, strongest
from feat.search.waves import strongest_waves

PARENTS = 20  # of the model's terms and their factors, which the scan multiplies with every column
OTHER_COLUMNS = 4
LARGEST_PARENT = 20
PRODUCTS = 50
CROSSED, FACTORS, JOINED = 8, 6, 5  # the columns that are tried in cross tables, as slopes, and in ratios
TABLES = 3  # of each kind
BENT_COLUMNS = 8  # those that get every kind of curve
MOST_LEVELS = 400  # of the narrow effects on offer at once
MOST_PLAIN = 40
# Summing curves would take most of a round. So on a long table they come only in the place of several terms.
LONG_TABLE = 500_000


def plain_terms(problem: Problem) -> list[Expr]:
    """Each input as a linear model has it."""
    space = problem.space
    return [
        effect(index) if space.has_effect(index) else space.written(plain_feature(index, item.kind))
        for index, item in enumerate(space.inputs)
        if index not in space.repeats and item.view is not View.DAYOFYEAR
    ]


def offers(
    problem: Problem,
    model: Candidate,
    random: np.random.Generator,
    templates: Sequence[Expr],
    evolved: Sequence[Expr] = (),
) -> list[Expr]:
    local, kinds, more = WorkingResponse.of(problem, model), problem.space.kinds, terms_per_round(problem)
    residual = problem.rows.store(local.residual)
    has_choice = problem.outputs > 1 and local.errors.any()
    output = int(random.choice(problem.outputs, p=local.errors / local.errors.sum())) if has_choice else 0
    residual = residual[output]
    parents = _parents(problem, model, random)
    scan = Scan(problem, parents, residual, local.weights)
    alone = scan.by_column(BENT_COLUMNS * min(more, 2))
    read = [index for feature in model.features for index in feature.columns]
    bent = dict.fromkeys([*alone, *random.permutation(read)[: BENT_COLUMNS // 2].tolist()])
    floats = [index for index in bent if kinds[index] == Kind.FLOAT]
    curved = floats if problem.table.rows.length < LONG_TABLE else []
    found = [
        *strongest_plain(problem, local, MOST_PLAIN),
        *(feature for features in alone.values() for feature in features),
        *(each for index in floats for each in smooth_shapes(problem, index)),
        *(curve(column(index)) for index in curved if problem.space.spans[index].values > 3),
        *strongest_waves(problem, residual * local.weights),
        *scan.candidates(PRODUCTS * min(more, 2)),
        *parents,
        *branches(problem, model, random),
    ]
    seasonal = seasonal_terms(problem, model, output, [*alone, *read])
    waves = list(filter(is_wave, seasonal))
    found += _tables(problem, model, TableScan(problem, local, output), list(alone), evolved, waves, random)
    found += seasonal
    awkward = [
        feature for feature in model.features if problem.term(feature).cost.effort and not feature.is_table
    ]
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
    return [*filter(problem.constraints.admits, filter(problem.space.allows, found)), *own]


def _tables(
    problem: Problem,
    model: Candidate,
    scan: TableScan,
    lacking: list[int],
    evolved: Sequence[Expr],
    waves: Sequence[Expr],
    random: np.random.Generator,
) -> list[Expr]:
    """On the columns that matter most, or that leave most to gain."""
    space, more = problem.space, terms_per_round(problem)
    ranked = _strongest_first(problem, model, random.gumbel(size=len(model.features)) / 2)
    read = list(dict.fromkeys([*(index for each in ranked for index in sorted(each.columns)), *lacking]))
    read = [index for index in read if index not in space.timeline.young and index not in space.repeats]
    floats = [index for index in read if space.kinds[index] is Kind.FLOAT and space.spans[index].values > 2]
    categories = category_effects(problem, read)
    effects = [*(each for each in ranked if each.op == Op.EFFECT), *categories]
    factors = [column(index, shift=-space.centres[index]) for index in floats[:FACTORS]]
    if categories:
        factors += [*_scalable(problem, ranked)[:FACTORS], *_scalable(problem, waves)]
    numbers = [index for index in floats if space.inputs[index].view not in CYCLES]
    joined = [
        apply(op, column(a), column(b), w1=weight)
        for a, b in combinations(sorted(numbers[:JOINED]), 2)
        for op, weight in ((Op.DIV, 1.0), (Op.MUL, 1.0), (Op.ADD, 1.0), (Op.ADD, -1.0))
        if op != Op.ADD or 1 / 3 < space.spreads[a] / space.spreads[b] < 3
    ]
    operands = filter(
        None, (_operand(problem, each) for each in (*ranked, *evolved, _index(problem, model), *joined))
    )
    held = set(map(shape, model.features))
    crossed = (each for each in scan.cross_tables(read[:CROSSED]) if shape(each[1]) not in held)
    return [
        *strongest(crossed, TABLES * min(more, 2)),
        *strongest(scan.slopes(list(dict.fromkeys(effects))[:CROSSED], factors), TABLES),
        *strongest(scan.curves(operands), TABLES),
    ]


def _scalable(problem: Problem, ranked: Sequence[Expr]) -> list[Expr]:
    """The parts of these terms that may be larger in some levels than in others, as a price's rise with the
    weight is. A curve of an amount stands for the amount and its square."""
    found: list[Expr] = []
    for feature in ranked:
        if feature.op == Op.CURVE and (amount := feature.children[0]).op == Op.COLUMN:
            found += [amount, apply(Op.SQUARE, amount)] if problem.space.spans[amount.column].low >= 0 else []
        else:
            found += _factors(feature)
    return list(dict.fromkeys(filter(None, (as_factor(problem.space, each) for each in found))))


def _operand(problem: Problem, feature: Expr | None) -> Expr | None:
    """What a curve could take in this formula's place: it without any outer function, in short numbers."""
    while feature and not feature.is_table and len(feature.children) == 1:
        feature = feature.children[0]
    if not feature or feature.is_table or len(feature.columns) < 2 or feature.size > LARGEST_PARENT:
        return None
    is_smooth = all(NODES[part.op].slopes for part in feature.walk() if part.children)
    return to_digits(problem.space.written(feature), 2) if is_smooth else None


def _index(problem: Problem, model: Candidate) -> Expr | None:
    """The model's strongest plain numbers as one weighted sum, as a single-index model has it."""
    plain = [each for each in _strongest_first(problem, model) if each.op == Op.COLUMN][:4]
    if len(plain) < 2:
        return None
    coef = [model.coef[0, 1 + model.features.index(each)] / problem.term(each).scale for each in plain]
    total = plain[0]
    for each, weight in zip(plain[1:], coef[1:], strict=True):
        total = apply(Op.ADD, total, each, w1=float(weight / (coef[0] or 1)))
    return total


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
    if len(terms) <= most and sum(term.levels * (not term.is_wide) for term in terms) <= MOST_LEVELS:
        return [term.feature for term in terms]
    design = Design.of(terms)
    sums = design.products(problem.rows, local.roots, problem.rows.store([local.residual, ONE]))
    weights = np.where(np.arange(design.count) < design.dense_count, problem.length, sums[-1] + 1)
    explained = design.by_term(local.precision @ sums[:-1] ** 2 / weights - problem.outputs) / np.sqrt(
        design.widths
    )
    ranked = [design.terms[index] for index in np.argsort(-explained, kind="stable")[:most]]
    levels = np.cumsum([term.levels * (not term.is_wide) for term in ranked])
    return [
        term.feature
        for term, total in zip(ranked, levels, strict=True)
        if term.rank != 1 or total <= MOST_LEVELS
    ]


def smooth_shapes(problem: Problem, index: int) -> Iterator[Expr]:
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
    chosen = [part for part in parts if part.size <= LARGEST_PARENT and not part.is_table][:PARENTS]
    chosen += [
        plain_feature(index, kinds[index])
        for index in random.permutation(len(kinds))[: OTHER_COLUMNS * terms_per_round(problem)].tolist()
    ]
    for each in model.features:
        if (
            each.op == Op.EFFECT and len(each.children) == 1 and each.children[0].op != Op.BAND
        ):  # the level of a random row, so mostly a common one
            level = max(sample[each.children[0].column, random.integers(sample.shape[1])], 0.0)
            chosen.append(apply(Op.B2F, apply(Op.SPLIT_C, *each.children, w1=float(level))))
    centres = problem.space.centres
    return list(
        dict.fromkeys(
            each._replace(w1=-centres[each.column]) if each.op == Op.COLUMN else each for each in chosen
        )
    )


def _factors(feature: Expr) -> list[Expr]:
    if feature.op == Op.CURVE:
        return _factors(feature.children[0])
    if feature.op == Op.MUL:
        return [feature, *(part for child in feature.children for part in _factors(child))]
    if feature.op == Op.IF:
        return [feature, apply(Op.B2F, feature.children[0]), *_factors(feature.children[1])]
    return [feature]
