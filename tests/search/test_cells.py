import numpy as np

from feat.program.expression import column
from feat.program.nodes import Op
from feat.search.cells import strongest_cells
from tests.problems import make_problem, texts

RANDOM = np.random.default_rng(0)
COLUMNS = month, day, hour = np.array(
    [RANDOM.integers(1, 13, 20_000), RANDOM.integers(1, 29, 20_000), RANDOM.uniform(0, 24, 20_000)]
)
STORM, NOISE = (month == 3) & (day == 8), RANDOM.normal(size=20_000)


def strongest(y, **settings):
    problem = make_problem(COLUMNS, y, **settings)
    return texts(
        problem, strongest_cells(problem, problem.rows.upload(y), problem.weights, [0, 1, 2], [column(2)], 1)
    )


def test_one_day_of_one_month_stands_out():
    assert strongest(3 * STORM + NOISE) == ["x0 == 3 and x1 == 8"]


def test_a_cell_may_be_a_factor():
    assert strongest(STORM * hour + NOISE) == ["(x0 == 3 and x1 == 8)*x2"]


def test_cells_need_their_functions():
    assert strongest(3 * STORM + NOISE, functions=(Op.ADD, Op.MUL)) == []
