import numpy as np
import pytest

from feat.program.expression import column
from feat.scoring.noise import estimated_noise, misses_the_mean
from feat.scoring.problem import Noise
from feat.scoring.unscaled import Unscaled
from tests.problems import judged, make_problem

RNG = np.random.default_rng(0)
COLUMNS, NOISE = 10 ** RNG.uniform(0, 3, (1, 300)), RNG.normal(size=300)
x = COLUMNS[0]
TRUTH = Unscaled((column(0),), np.array([[2.0]]), np.zeros(1))
EVEN, RELATIVE = 2 * x + NOISE, 2 * x * (1 + 0.05 * NOISE)


def found(y, kind="auto", models=(TRUTH,), **options):
    """Relative noise, or None."""
    problem = make_problem(COLUMNS, y, **options)
    noise = estimated_noise(problem, judged(problem), kind, models)
    return noise if noise.features else None


def test_the_data_says_whether_errors_are_even_or_relative():
    assert found(EVEN) is None
    spreads = found(RELATIVE).precisions(2 * x) ** -0.5 / x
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
    assert found(RELATIVE, noise=present) is present
    assert found(EVEN, noise=present) is None


@pytest.mark.parametrize(("y", "loss"), [(RELATIVE, "huber"), (np.c_[RELATIVE, RELATIVE], "squared_error")])
def test_only_one_target_under_squared_error_is_reweighted(y, loss):
    assert found(y, loss=loss) is None


def test_errors_that_are_large_beside_the_value_stay_even_unless_the_user_says():
    y = 2 * x * RNG.gamma(2, 0.5, len(x))
    assert found(y) is None and found(y, "relative")


@pytest.mark.parametrize(("y", "misses"), [(RELATIVE, False), (RELATIVE * (1 + 0.3 * (x > 500)), True)])
def test_a_relative_fit_that_is_wrong_on_the_largest_values_misses_the_mean(y, misses):
    problem = make_problem(COLUMNS, y, noise=found(RELATIVE))
    assert misses_the_mean(problem, judged(problem, "x0")) == misses


@pytest.mark.parametrize("mean", [0.02, 0.2, 5])
def test_the_dispersion_of_poisson_counts_is_one_however_rare_they_are(mean):
    y, columns = RNG.poisson(mean, 20_000) * 1.0, RNG.normal(size=(1, 20_000))
    plain = make_problem(columns, y, "poisson")
    problem = make_problem(columns, y, "poisson", noise=estimated_noise(plain, judged(plain), "auto"))
    assert problem.dispersion(judged(problem).losses) * y.mean() == pytest.approx(1, rel=0.15)
