import numpy as np
import pytest

from feat.scoring.score import intercept_price
from feat.scoring.tuning import retuned
from tests.problems import judged, make_problem, uniform_columns

COLUMNS = uniform_columns(400, 3, low=1, high=3)
NOISE = np.random.default_rng(1).normal(size=400)
x0, x1, x2 = COLUMNS


def test_a_term_that_fits_one_wild_row_does_not_pay():
    problem = make_problem(COLUMNS, x0 + NOISE + 9 * (x1 == x1.max()))
    plain, chasing = judged(problem, "x0"), judged(problem, "x0", f"x1 > {np.sort(x1)[-2:].mean()}")
    assert plain.score < chasing.score
    assert chasing.inflation[1] > 5 * chasing.inflation[0]


def test_the_same_gain_pays_where_many_rows_agree_on_it():
    problem = make_problem(COLUMNS, x0 + NOISE + 0.9 * (x1 > 2))
    assert judged(problem, "x0", "x1 > 2").score < judged(problem, "x0").score


def test_a_term_on_the_noisiest_rows_needs_more_evidence_than_one_on_quiet_rows():
    problem = make_problem(COLUMNS, np.where(x1 > 2.8, 5, 1) * NOISE)
    noisy, quiet = (judged(problem, text).inflation[0] for text in ("x1 > 2.8", "x1 < 1.2"))
    assert noisy > 3 * quiet >= 3


def test_an_intercept_is_dearer_the_nearer_a_model_is_to_a_law():
    problem = make_problem(COLUMNS, x0)
    prices = [intercept_price(problem, np.array([loss])) for loss in (0.9, 0.1, 1e-3)]
    assert 0 < prices[0] < prices[1] < prices[2] <= intercept_price(problem, np.zeros(1)) < np.inf


@pytest.mark.parametrize(("intercept", "kept"), [(0, False), (0.01, False), (1, True)])
def test_a_law_keeps_only_an_intercept_that_pays(intercept, kept):
    problem = make_problem(COLUMNS, 2 * x0 * x1 + intercept + 0.1 * NOISE)
    assert retuned(problem, judged(problem, "x0*x1"), 2).intercept == kept


def test_a_fast_wave_pays_for_the_digits_of_its_frequency():
    def price(frequency):
        problem = make_problem(COLUMNS, np.sin(frequency * x0) + NOISE)
        return problem.term(*judged(problem, f"sin({frequency}*x0)").features).number_price(200)

    assert price(2.0) < price(2.13) < price(21.3) - 2


def test_a_model_is_judged_in_its_simplest_form():
    problem = make_problem(COLUMNS, np.log(x0) + 0.1 * NOISE)
    clumsy, plain = judged(problem, "log(3*x0**2)", "log(x0)"), judged(problem, "log(x0)")
    assert clumsy.features == plain.features and clumsy.score == plain.score


@pytest.mark.parametrize("text", ["x0 - x0", "1/(x0 - x0)", "sin(sin(x0))"])
def test_a_constant_an_invalid_or_too_deep_a_feature_makes_no_model(text):
    assert judged(make_problem(COLUMNS, x0, max_depth=1), text) is None
