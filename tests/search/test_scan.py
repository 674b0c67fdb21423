import numpy as np
import pytest

from feat.data.inputs import Input, View
from feat.evolution.grammar import allowed_functions
from feat.program.evaluate import evaluate
from feat.program.expression import column
from feat.program.nodes import Op
from feat.search.scan import Scan
from tests.problems import make_problem

RNG = np.random.default_rng(0)
ROWS = 600
# The first column has few values, so that the scan's quantiles offer every threshold.
COLUMNS = np.array([RNG.integers(0, 10, ROWS), RNG.normal(1, 1, ROWS), RNG.integers(-1, 5, ROWS)], float)
INPUTS = (Input("x"), Input("z"), Input("town", View.CATEGORY, levels=tuple("abcde")))
WEIGHTS, NOISE = RNG.uniform(0.2, 2, ROWS), RNG.normal(size=ROWS)
x, z, town = COLUMNS
CUTS = np.arange(9) + 0.5


def scanned(y, parent, functions, count):
    problem = make_problem(COLUMNS, y, weights=WEIGHTS, inputs=INPUTS, functions=functions)
    return Scan(problem, [parent] if parent else [], problem.rows.upload(y), problem.weights).candidates(
        count
    )


def values_of(features):
    return [evaluate(feature, COLUMNS, ROWS) for feature in features]


def squares_left(y, *terms):
    design = np.column_stack(terms) * np.sqrt(WEIGHTS)[:, None]
    return np.sum((y * np.sqrt(WEIGHTS) - design @ np.linalg.lstsq(design, y * np.sqrt(WEIGHTS))[0]) ** 2)


@pytest.mark.parametrize("parent", [None, column(1)], ids=["alone", "times a parent"])
@pytest.mark.parametrize(
    ("shape", "places", "truth"),
    [
        (lambda at: np.maximum(x - at, 0), CUTS, 5.2),
        (lambda at: np.maximum(at - x, 0), CUTS, 3.9),
        (lambda at: x < at, CUTS, 6.5),
        (lambda at: town == at, range(-1, 5), 3),
    ],
    ids=["rising", "falling", "step", "level"],
)
def test_the_best_candidate_is_that_of_brute_force(parent, shape, places, truth):
    p = np.ones(ROWS) if parent is None else z
    y = p * (2 + 3 * shape(truth)) + NOISE
    found = scanned(y, parent, None, 12)  # the terms without a parent are among them
    least = min(squares_left(y, p, p * shape(at)) for at in places)
    assert min(squares_left(y, p, values) for values in values_of(found)) == pytest.approx(least)


def test_a_kink_gives_both_of_its_sides():
    y = abs(x - 4.5)
    found = scanned(y, None, None, 8)
    assert squares_left(y, *values_of(found)) == pytest.approx(0, abs=1e-12)


@pytest.mark.parametrize("functions", [(Op.SIN,), (Op.MUL,), (Op.RELU,), (Op.IF, Op.SPLIT)])
@pytest.mark.parametrize("parent", [None, column(1)])
def test_candidates_use_only_allowed_functions(functions, parent):
    found = scanned(z * (x + (town == 1)), parent, functions, 50)
    used = {node.op for feature in found for node in feature.walk() if node.children}
    assert used <= allowed_functions(functions)


def test_a_gap_is_not_offered_as_a_level():
    """A formula has no way to name the level -1."""
    found = scanned(5.0 * (town == -1), None, None, 50)
    assert all(node.w1 >= 0 for feature in found for node in feature.walk() if node.op == Op.SPLIT_C)
