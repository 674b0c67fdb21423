import numpy as np
import pytest
from feat.scoring.candidate import fit_features

from feat.program.expression import Limits, apply, column
from feat.program.nodes import Op
from feat.search.stepwise import Stepwise
from tests.problems import make_problem, uniform_columns

COLUMNS = uniform_columns(count=8)
NOISE = np.random.default_rng(3).normal(size=COLUMNS.shape[1])
POOL = [column(index) for index in range(8)]
ROOMY = Limits(20, 5, 200)
Y = 3 * COLUMNS[5] - 2 * COLUMNS[1] + COLUMNS[6] + 0.3 * NOISE


def stepwise_for(problem, pool=POOL):
    return Stepwise(problem, problem.linearise(fit_features(problem, ()).linear(problem)), pool)


@pytest.mark.parametrize(
    ("limits", "expected"), [(ROOMY, [1, 5, 6]), (Limits(2, 5, 200), [1, 5]), (Limits(20, 5, 6), [5])]
)
def test_what_pays_most_is_kept_within_the_limits(limits, expected):
    assert stepwise_for(make_problem(COLUMNS, Y)).improve(limits, 8) == [POOL[index] for index in expected]


@pytest.mark.parametrize("seed", range(3))
def test_the_weakest_feature_is_the_one_that_least_squares_misses_least(seed):
    rng = np.random.default_rng(seed)
    columns = rng.normal(size=(8, 8)) @ COLUMNS + COLUMNS + rng.normal(size=COLUMNS.shape)
    y = columns.T @ rng.normal(size=(8, 2)) + NOISE[:, None]
    problem = make_problem(columns, y, weights=rng.uniform(0.1, 2, len(y)))
    stepwise = stepwise_for(problem)
    stepwise.start_from(POOL)
    while len(kept := stepwise.features) > 1:
        smaller = [[each for each in kept if each != dropped] for dropped in kept]
        assert stepwise.drop_weakest() == min(smaller, key=lambda rest: fit_features(problem, rest).loss)


def test_copies_constants_and_invalid_features_are_never_added():
    x = POOL[5]
    junk = [column(5, shift=1.0), apply(Op.SUB, x, x), apply(Op.EXP, x, w0=1e4)]
    assert set(stepwise_for(make_problem(COLUMNS, Y), POOL + junk).improve(ROOMY, 20)) <= set(POOL)


def test_a_feature_that_no_longer_pays_is_dropped():
    stepwise = stepwise_for(make_problem(COLUMNS, Y))
    stepwise.start_from(POOL[:3])
    assert stepwise.improve(ROOMY, 8) == [POOL[1], POOL[5], POOL[6]]
