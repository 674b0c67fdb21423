import numpy as np
import pytest

from feat.program.parse import parse
from feat.scoring.structure import Margins, structure_nats
from tests.problems import make_problem, uniform_columns

COLUMNS = uniform_columns(20, 40, low=1, high=3)
PROBLEM = make_problem(COLUMNS, COLUMNS[0])


def terms(texts):
    return [PROBLEM.term(parse(text, PROBLEM.space.inputs)) for text in texts]


def nats(*texts, inputs=40):
    return structure_nats(terms(texts), inputs)


def test_a_constant_is_free_and_a_column_is_cheaper_than_a_formula():
    assert 0 == nats() < nats("x0") < nats("log(x0)") < nats("x0*log(x1)")


@pytest.mark.parametrize("text", ["x0", "x0*x1"])
def test_a_term_is_dearer_in_a_wider_table(text):
    assert nats(text, inputs=500) > nats(text, inputs=5) + np.log(10)


def test_the_more_columns_are_in_the_less_the_next_one_costs():
    steps = np.diff([nats(*(f"x{index}" for index in range(count))) for count in range(41)])
    assert steps[0] > 0 and (np.diff(steps) < 0).all()


def test_a_formula_is_cheaper_on_columns_that_other_formulas_read():
    assert nats("x0*x1", "x0/x1") < nats("x0*x1", "x0/x2") < nats("x0*x1", "x2/x3")


def test_the_order_of_formulas_is_not_paid_for():
    assert nats("log(x0)", "exp(x1)") == nats("exp(x1)", "log(x0)")
    assert nats("log(x0)", "log(x1)") - nats("log(x0)") < nats("log(x1)") - nats("x1") + np.log(40)


@pytest.mark.parametrize("seed", range(5))
def test_a_margin_is_what_the_whole_price_changes_by(seed):
    pool = ["x0", "x1", "x2", "x3", "x0*x1", "x0*x0*x5", "log(x1)", "x6/x7", "sin(x6)"]
    inside = np.random.default_rng(seed).permutation(len(pool)) < 4
    held = {text for text, flag in zip(pool, inside, strict=True) if flag}
    expected = [nats(*held | {text}) - nats(*held - {text}) for text in pool]
    np.testing.assert_allclose(Margins(terms(pool), 40).given(inside), expected)
