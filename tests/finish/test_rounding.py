import numpy as np
import pytest

from feat.finish.edits import tidied
from feat.finish.rounding import round_inside
from feat.program.evaluate import evaluate
from feat.program.expression import apply, column
from feat.program.nodes import Op
from feat.scoring.score import judge
from feat.scoring.tuning import polish
from tests.problems import make_problem, uniform_columns

COLUMNS = uniform_columns()
NOISE = np.random.default_rng(1).normal(size=COLUMNS.shape[1])


def wave(weight, shift=0.0):
    return apply(Op.SIN, column(0, shift=shift), w0=weight)


def fitted(y, *features, **options):
    problem = make_problem(COLUMNS, y, **options)
    return problem, judge(problem, features)


def finished(problem, model):
    return round_inside(problem, tidied(problem, model))


def test_polishing_takes_a_law_to_its_exact_weights():
    y = np.column_stack([np.sin(1.7 * (COLUMNS[0] + 0.4)) + k * np.exp(0.6 * COLUMNS[1]) for k in (1, -2)])
    problem, fit = fitted(y, wave(1.6, 0.3), apply(Op.EXP, column(1), w0=0.5))
    first, second = polish(problem, fit, 6).features
    assert (first.w0, first.children[0].w1, second.w0) == pytest.approx((1.7, 0.4, 0.6), abs=1e-8)


@pytest.mark.parametrize(("weight", "spread", "expected"), [(2, 0.1, 2), (2.0003, 0, 2.0003)])
def test_a_weight_is_snapped_only_as_far_as_the_data_allow(weight, spread, expected):
    problem, fit = fitted(np.sin(weight * COLUMNS[0]) + spread * NOISE, wave(2.0003))
    assert finished(problem, fit).features == (wave(expected),)


@pytest.mark.parametrize(("weight", "shift"), [(1, 0), (1.5, 0), (1, 0.5)])
def test_only_numbers_that_do_not_pay_are_removed(weight, shift):
    problem, fit = fitted(
        np.sin(weight * (COLUMNS[0] + shift)) + 0.1 * NOISE, wave(weight + 0.01, shift + 0.01)
    )
    (feature,) = finished(problem, fit).features
    assert (feature.w0 == 1, feature.children[0].w1 == 0) == (weight == 1, shift == 0)


@pytest.mark.parametrize("sign", [1.0, -1.0])
def test_a_rounded_threshold_splits_the_rows_alike(sign):
    step = apply(Op.B2F, apply(Op.SPLIT, column(0), w0=sign, w1=0.123456789))
    problem, fit = fitted((sign * COLUMNS[0] < 0.123456789) + 0.1 * NOISE, step)
    (rounded,) = round_inside(problem, fit).features
    assert len(repr(rounded.children[0].w1)) <= 6
    np.testing.assert_array_equal(*(evaluate(each, COLUMNS, len(NOISE)) for each in (rounded, step)))
