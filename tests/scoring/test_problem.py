import numpy as np
import pytest

from feat import FeatRegressor
from tests.problems import make_problem, uniform_columns


@pytest.mark.parametrize(("cost", "factor"), [(8, 10 / 9), (20, 4 / 3), (30, 8 / 3), (40, 20), (400, 20)])
def test_a_nodes_price_soars_as_the_nodes_near_the_rows(cost, factor):
    columns = uniform_columns(count=2)[:, :40]
    problem = make_problem(columns, columns[0])
    assert problem.penalty(cost) == pytest.approx(problem.price * cost * factor)


def test_a_law_still_pays_for_itself_on_a_handful_of_rows():
    distance = np.array([[0.39], [0.72], [1.0], [1.52], [5.2], [9.54], [19.2], [30.1]])
    model = FeatRegressor(gens=100, random_state=0).fit(distance, distance[:, 0] ** 1.5)
    assert model.predict([[2.77], [12.0]]) == pytest.approx([2.77**1.5, 12**1.5], rel=1e-6)
