import numpy as np
import pytest

from feat.program.nodes import Op
from feat.scoring.candidate import best
from feat.scoring.score import judge
from feat.scoring.tuning import retuned
from feat.search.powers import sums_of_products
from feat.search.warps import WARPS
from tests.problems import linear, make_problem, uniform_columns

COLUMNS = a, b, c, d = uniform_columns(rows=1000, low=1, high=5)
LAWS = {
    "a sum": a * b**2 + 3 * c / d,
    "under a root": a * np.sqrt(b**2 + 2 * c**2),
    "in a denominator": a * b / (c + 2 * d),
    "a bend": a * np.exp(-0.7 * b / c),
}


def models(y, **settings):
    problem = make_problem(COLUMNS, y, **settings)
    return problem, [features for warp in WARPS for features in sums_of_products(warp, problem)]


@pytest.mark.parametrize("name", LAWS)
def test_least_squares_on_the_exponents_finds_a_law_under_noise(name):
    law = LAWS[name]
    problem, found = models(law * (1 + 0.002 * np.random.default_rng(1).normal(size=len(law))))
    model = retuned(problem, best(judge(problem, features) for features in found), 3)
    predicted = linear(problem, model)
    assert np.median(abs(predicted / law - 1)) < 5e-4 and model.size < 25


def test_nothing_is_built_of_functions_that_are_not_allowed():
    assert models(LAWS["a sum"], functions=(Op.ADD, Op.MUL))[1] == []
