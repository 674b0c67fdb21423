import numpy as np
import pytest

from feat.program.expression import column
from feat.program.nodes import Op
from feat.scoring.score import judge
from feat.search.warps import PLAIN, WARPS, choose_warp, unwarped
from tests.problems import make_problem, uniform_columns

COLUMNS = uniform_columns(low=1, high=3)
TOTAL = 2 * COLUMNS[0] + 0.5 * COLUMNS[1] + 1


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("warp", [warp for warp in WARPS if warp is not PLAIN], ids=lambda warp: warp.power)
def test_a_sum_that_fits_the_warped_target_gives_the_law(warp, sign):
    problem = make_problem(COLUMNS, 7 * sign * (TOTAL ** (1 / warp.power) if warp.power else np.exp(TOTAL)))
    models = unwarped(warp, problem, [column(0), column(1)])
    assert min(judge(problem, features).loss for features in models) < 1e-20
    assert {node.op for node in models[-1][0].walk() if node.children} == warp.needs


@pytest.mark.parametrize(
    ("y", "functions", "powers"),
    [
        (TOTAL, None, {2, -2, 1, -1, 0}),
        (TOTAL - 6, None, {1, -1}),
        (TOTAL, (Op.ADD, Op.EXP), {1, 0}),
        (TOTAL, (Op.MUL,), {1}),
    ],
)
def test_only_warps_that_can_be_undone_are_tried(y, functions, powers):
    problem = make_problem(COLUMNS, y, functions=functions)
    assert {choose_warp(turn, problem).power for turn in range(6)} == powers
