from itertools import pairwise

import numpy as np
import pytest

from feat.program.expression import apply, column
from feat.program.nodes import Op
from feat.scoring.score import judge
from feat.search.stepwise import Stepwise
from tests.problems import make_problem, uniform_columns

COLUMNS = uniform_columns(count=8)
NOISE = np.random.default_rng(3).normal(size=COLUMNS.shape[1])
POOL = [column(index) for index in range(8)]
Y = 3 * COLUMNS[5] - 2 * COLUMNS[1] + COLUMNS[6] + 0.3 * NOISE


def improved(problem, start=(), pool=POOL):
    *_, last = Stepwise(problem, judge(problem, start), pool).moves(20)
    return sorted(last)


@pytest.mark.parametrize(
    ("limits", "expected"), [({}, [1, 5, 6]), ({"max_dim": 2}, [1, 5]), ({"max_size": 6}, [5])]
)
def test_what_pays_most_is_kept_within_the_limits(limits, expected):
    assert improved(make_problem(COLUMNS, Y, **limits)) == [POOL[index] for index in expected]


@pytest.mark.parametrize("seed", range(3))
def test_the_weakest_feature_is_the_one_that_the_score_misses_least(seed):
    rng = np.random.default_rng(seed)
    columns = rng.normal(size=(8, 8)) @ COLUMNS + COLUMNS + rng.normal(size=COLUMNS.shape)
    y = columns.T @ rng.normal(size=(8, 2)) + NOISE[:, None]
    problem = make_problem(columns, y, weights=rng.uniform(0.1, 2, len(y)))
    path = [POOL, *Stepwise(problem, judge(problem, POOL)).shrinking()]
    assert len(path) == len(POOL) + 1
    for kept, found in pairwise(path):
        smaller = [[each for each in kept if each != dropped] for dropped in kept]
        assert found == min(smaller, key=lambda rest: judge(problem, rest).score)


def test_copies_constants_and_invalid_features_are_never_added():
    x = POOL[5]
    junk = [column(5, shift=1.0), apply(Op.SUB, x, x), apply(Op.EXP, x, w0=1e4)]
    problem = make_problem(COLUMNS, Y)
    assert improved(problem, [x], POOL + junk) == [POOL[1], x, POOL[6]]


def test_a_feature_that_no_longer_pays_is_dropped():
    assert improved(make_problem(COLUMNS, Y), POOL[:3]) == [POOL[1], POOL[5], POOL[6]]
