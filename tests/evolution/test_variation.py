from collections import Counter

import numpy as np
import pytest

from feat import Function
from feat.backends.evaluator import CASES
from feat.data.inputs import Kind
from feat.evolution.chance import make_key
from feat.evolution.grammar import allowed_functions, make_grammar
from feat.evolution.population import Population
from feat.evolution.tariff import tariff
from feat.evolution.variation import breed
from feat.program.cost import RARE, STEEPEST, cost_of
from feat.program.expression import Limits, column, model_size, plain_feature
from feat.program.genome import (
    MAX_FEATURES,
    SMOOTH,
    TUNES_W0,
    TUNES_W1,
    decode,
    fits,
    to_genes,
    tuned_weights,
)
from feat.program.nodes import COLUMN_OPS, LEAF_OF_KIND, NODES, Op
from feat.program.ranges import Span
from feat.threads import Threads
from tests.problems import make_population
from tests.programs import FUNCTION_OPS, INPUTS, random_columns

KINDS = [each.kind for each in INPUTS]
COLUMNS = random_columns(np.random.default_rng(0), 200)
PLAIN = [(plain_feature(index, kind),) for index, kind in enumerate(KINDS)]
ROOMY = Limits(MAX_FEATURES, 30, 500)
TEMPLATES = [
    Function("hypot", "sqrt(a**2 + b**2)").template,
    Function("power", "*".join("a" * 16)).template,
    Function("total", "+".join("abcdefghijklmnop")).template,
    Function("choose", "where(a < 1, b, c + 2)").template,
]


def grammar_for(functions=None, limits=ROOMY, templates=(), cross_rate=0.25, columns=COLUMNS, kinds=KINDS):
    grammar = make_grammar(columns, kinds, allowed_functions(functions) - {Op.EFFECT}, templates)
    grammar["max_features"], grammar["max_depth"], grammar["max_size"] = limits[:3]
    for name, price in tariff(len(kinds), 0)._asdict().items():
        grammar[name] = price
    grammar["max_length"] = 10_000
    grammar["cross_rate"] = cross_rate
    return grammar


def bred(parents, merit, grammar, key, count, threads):
    young = Population.blank(count, 0)
    breed(parents, merit, grammar, key, young, threads)
    young = young.take(np.arange(count))  # which clears the genes that are not in use
    return young.genomes, young.size


def descendants(grammar, generations=20, count=100):
    """Each offspring's features, genes and size, from a lineage that favours the large."""
    parents = make_population(PLAIN)
    for generation in range(generations):
        young, sizes = bred(parents, -1.0 * parents.size, grammar, make_key(generation), count, Threads(1))
        individuals = [decode(young, index) for index in range(count)]
        for index, features in enumerate(individuals):
            yield features, young.genes[index, : young.length[index]].tolist(), sizes[index]
        parents = make_population(individuals)._replace(size=sizes)


def tuned(node, smooth=True):
    """The formula once tuning has moved its weights off 1, which an offspring's size allows for."""
    flags = tuned_weights(node) if smooth else 0
    children = tuple(tuned(child, smooth and SMOOTH[node.op]) for child in node.children)
    w0, w1 = (0.5 if flags & flag else w for flag, w in ((TUNES_W0, node.w0), (TUNES_W1, node.w1)))
    return node._replace(children=children, w0=w0, w1=w1)


def length_by_the_score(features, genes):
    """Breeding leaves out how many levels a category has, and how large an exponent is."""
    prices, spans = tariff(len(KINDS), 0), [Span(values=1)] * len(KINDS)
    costs = [cost_of(feature, spans) for feature in features]
    leaves = [leaf for cost in costs for leaf in cost.leaves]
    exponents = [(p.children[1], p.w1) for feature in features for p in feature.walk() if p.op == Op.POW]
    steep = sum(not each.columns and abs(weight * each.w1) > STEEPEST for each, weight in exponents)
    new, old = prices.column_prices
    length = 1 + 2 * (sum(cost.nats for cost in costs) - RARE * steep) + prices.feature_price * len(features)
    length += prices.number_price * sum(gene[1].bit_count() for gene in genes)
    return length + new * len(set(leaves)) + old * (len(leaves) - len(set(leaves)))


def assert_well_typed(feature):
    assert feature.kind == Kind.FLOAT
    for node in feature.walk():
        assert tuple(child.kind for child in node.children) == NODES[node.op].inputs
        assert node.op not in COLUMN_OPS or node.op == LEAF_OF_KIND[KINDS[node.column]]
        for weight, operand in zip((node.w0, node.w1), node.children[-2:], strict=False):
            assert weight == 1 or operand.kind == Kind.FLOAT


@pytest.mark.parametrize(
    ("functions", "limits", "templates"),
    [
        (None, ROOMY, ()),
        (FUNCTION_OPS, ROOMY, ()),
        (FUNCTION_OPS, Limits(2, 2, 20), ()),
        ((Op.MUL, Op.ITE), ROOMY, TEMPLATES),
        ((Op.SIN,), Limits(1, 4, 30), ()),
    ],
    ids=["default", "every function", "tight", "composed", "one function"],
)
def test_offspring_are_well_formed(functions, limits, templates):
    used = set()
    for features, genes, size in descendants(grammar_for(functions, limits, templates)):
        assert fits(features) and limits.allow(features)
        assert model_size(map(tuned, features)) <= limits.size
        assert size == pytest.approx(length_by_the_score(features, genes), abs=1)
        assert genes == [gene for feature in features for gene in to_genes(feature)]
        for feature in features:
            assert_well_typed(feature)
        used |= {op for op, *_ in genes if NODES[op].inputs}
    composed = {node.op for template in templates for node in template.walk() if node.children}
    assert used == allowed_functions(functions) - {Op.EFFECT} | composed


def test_an_offspring_depends_only_on_its_key_and_slot():
    parents, grammar = make_population(PLAIN), grammar_for()

    def first(key, count, threads):
        young, _ = bred(parents, np.zeros(len(PLAIN)), grammar, make_key(key), count, Threads(threads))
        return [decode(young, index) for index in range(200)]

    assert first(0, 200, 1) == first(0, 900, 3) != first(1, 200, 1)


def parents_chosen(merit, errors=None, count=4000):
    """Each parent's share. No draft keeps a size limit of 0, so every offspring is its parent's copy."""
    parents = make_population([(column(0, shift=1.0 + index),) for index in range(len(merit))], 0)
    if errors is not None:
        parents = parents._replace(scores=parents.scores._replace(errors=errors.astype(np.float32)))
    young, _ = bred(parents, merit, grammar_for(limits=Limits(1, 0, 0)), make_key(0), count, Threads(1))
    chosen = Counter(young.genes["w1"][:, 0].astype(int) - 1)
    return np.array([chosen[index] for index in range(len(merit))]) / count


def test_tournaments_favour_rank_and_merit_alike():
    best_of_three = -np.diff((1 - np.arange(6) / 5) ** 3)
    np.testing.assert_allclose(parents_chosen(np.arange(5.0)), best_of_three, atol=0.03)
    against = (best_of_three + best_of_three[::-1]) / 2
    np.testing.assert_allclose(parents_chosen(-np.arange(5.0)), against, atol=0.03)


def test_lexicase_favours_specialists_by_their_cases():
    errors = np.ones((5, CASES))
    errors[3:] = 9
    errors[3, : CASES // 4] = errors[4, CASES // 4 :] = -9  # each is far the best on its own cases
    np.testing.assert_allclose(parents_chosen(np.zeros(5), errors, 1000), [0, 0, 0, 0.25, 0.75], atol=0.05)
