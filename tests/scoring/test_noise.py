import numpy as np
import pytest

from feat.program.expression import column
from feat.scoring.noise import Noise, likeliest_noise
from feat.scoring.unscaled import Unscaled
from tests.problems import make_problem

RNG = np.random.default_rng(0)
COLUMNS, NOISE = 10 ** RNG.uniform(0, 3, (1, 300)), RNG.normal(size=300)
x = COLUMNS[0]
TRUTH = Unscaled((column(0),), np.array([[2.0]]), np.zeros(1))
EVEN, RELATIVE = 2 * x + NOISE, 2 * x * (1 + 0.05 * NOISE)


def found(y, kind="auto", models=(TRUTH,), present=None, **options):
    return likeliest_noise(make_problem(COLUMNS, y, **options), models, present, kind)


def test_the_data_says_whether_errors_are_even_or_relative():
    assert found(EVEN) is None
    spreads = found(RELATIVE).precisions(COLUMNS) ** -0.5 / x
    assert spreads.max() < 2 * spreads.min()


def test_errors_that_stop_falling_have_a_floor():
    assert 50 < found(2 * x + 0.05 * np.hypot(2 * x, 200) * NOISE).floor < 800


def test_the_user_s_word_holds_against_the_data():
    assert found(RELATIVE, "even") is None
    assert found(EVEN, "relative").floor < np.quantile(2 * x, 0.1)


def test_weights_that_already_allow_for_the_noise_leave_it_even():
    assert found(RELATIVE, weights=1 / x**2) is None


def test_the_noise_follows_the_model_that_is_right_on_small_values():
    off = TRUTH._replace(intercept=np.array([5.0]))
    assert found(RELATIVE, models=[off, TRUTH]).coef == (0, 2)


def test_a_slight_gain_does_not_change_the_weights():
    """Every change makes the search judge its whole archive again."""
    present = Noise((column(0),), (0.0, 2.0), 3.0)
    problem = make_problem(COLUMNS, RELATIVE).reweighted(present.precisions(COLUMNS))
    assert likeliest_noise(problem, [TRUTH], present, "auto") is present
    problem = make_problem(COLUMNS, EVEN).reweighted(present.precisions(COLUMNS))
    assert likeliest_noise(problem, [TRUTH], present, "auto") is None


@pytest.mark.parametrize(("y", "loss"), [(RELATIVE, "huber"), (np.c_[RELATIVE, RELATIVE], "squared_error")])
def test_only_one_target_under_squared_error_is_reweighted(y, loss):
    assert found(y, loss=loss) is None


def test_a_row_where_the_model_is_not_finite_keeps_a_weight():
    noise = Noise((column(0),), (0.0, 1.0), 1.0)
    assert (noise.precisions(np.array([[0, 1e300, np.inf, np.nan]])) > 0).all()
