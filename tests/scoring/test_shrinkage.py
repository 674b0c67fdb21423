import numpy as np
import pytest

from feat.program.expression import column
from feat.scoring.score import judge
from feat.scoring.shrinkage import Prior
from feat.scoring.unscaled import own_coefficients
from tests.problems import make_problem

RNG = np.random.default_rng(0)
ROWS, COUNT = 200, 30
COLUMNS, NOISE = RNG.normal(size=(COUNT, ROWS)), RNG.normal(size=ROWS)
WEAK = 0.07 * RNG.normal(size=COUNT)


def coefficients(y):
    """Those of the fit on every column, and those of least squares."""
    problem = make_problem(COLUMNS, y)
    model = judge(problem, map(column, range(COUNT)))
    plain = np.linalg.lstsq(np.column_stack([np.ones(ROWS), COLUMNS.T]), y.reshape(ROWS, -1))[0].T
    return own_coefficients(problem, model)[:, 1:], plain[:, 1:]


def test_many_weak_terms_are_shrunk_nearer_to_the_truth():
    (shrunk,), (plain,) = coefficients(WEAK @ COLUMNS + NOISE)
    assert np.sum((shrunk - WEAK) ** 2) < 0.7 * np.sum((plain - WEAK) ** 2)


def test_a_strong_term_among_weak_ones_is_left_alone_and_does_not_free_them():
    (shrunk,), (plain,) = coefficients(WEAK @ COLUMNS + 5 * COLUMNS[0] + NOISE)
    assert shrunk[0] == pytest.approx(plain[0], rel=0.02)
    assert np.linalg.norm(shrunk[1:]) < 0.8 * np.linalg.norm(plain[1:])


def test_an_exact_fit_is_not_shrunk():
    np.testing.assert_allclose(coefficients(WEAK @ COLUMNS)[0][0], WEAK, atol=1e-9)


def test_a_term_can_be_strong_for_one_target_and_nothing_to_another():
    shrunk, plain = coefficients(np.column_stack([COLUMNS.sum(axis=0) + 0.1 * NOISE, COLUMNS[0] + NOISE]))
    np.testing.assert_allclose(shrunk[0], plain[0], rtol=0.01)
    assert np.linalg.norm(shrunk[1, 1:]) < 0.8 * np.linalg.norm(plain[1, 1:])


def test_a_variance_costs_more_the_further_it_is_from_the_shared_one():
    prior = Prior.vague(make_problem(COLUMNS, NOISE).likelihood, [False] * 5)
    prices = prior._replace(variances=prior.scale * [0.01, 0.1, 1, 10, 100]).price(np.ones((1, 5)))[0]
    assert prices[0] > prices[1] > prices[2] == 0 < prices[3] < prices[4]
