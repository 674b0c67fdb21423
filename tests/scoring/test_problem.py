import numpy as np
import pytest

from feat import FeatRegressor
from tests.problems import make_problem, uniform_columns


def test_a_number_s_price_soars_as_the_numbers_near_the_rows():
    """The same residuals are less of an achievement with more numbers fitted to them."""
    columns = uniform_columns(count=2)[:, :40]
    problem = make_problem(columns, columns[0])
    deviances = [problem.deviance(np.array([0.5]), fitted) for fitted in range(1, 40)]
    prices = np.diff(deviances)
    assert (prices > 0).all() and (np.diff(prices) > 0).all()
    assert prices[0] < 1 and prices[-1] > 20


def test_the_noise_is_estimated_from_the_rows_that_are_left_free():
    columns = uniform_columns(count=2)[:, :40]
    problem = make_problem(columns, columns[0])
    assert problem.dispersion(np.array([0.5]), 30) == pytest.approx(
        2 * 0.5 * 40 / 10
    )  # a loss is half a square


def test_a_law_still_pays_for_itself_on_a_handful_of_rows():
    distance = np.array([[0.39], [0.72], [1.0], [1.52], [5.2], [9.54], [19.2], [30.1]])
    model = FeatRegressor(gens=100, random_state=0).fit(distance, distance[:, 0] ** 1.5)
    assert model.predict([[2.77], [12.0]]) == pytest.approx([2.77**1.5, 12**1.5], rel=1e-6)
