import numpy as np
import pytest

from feat.program.evaluate import evaluate
from feat.program.nodes import Op
from feat.program.parse import parse
from feat.program.text import formula
from feat.program.variants import rearranged, shortened
from tests.programs import INPUTS, random_columns

ROWS = 200
COLUMNS = random_columns(np.random.default_rng(0), ROWS)


def shorter(text):
    return shortened(parse(text, INPUTS), COLUMNS)


def test_each_node_can_give_way_to_an_operand():
    found = {frozenset(part.op for part in each.walk()) - {Op.COLUMN} for each in shorter("exp(x0)*sin(x1)")}
    assert found == set(map(frozenset, [{Op.EXP}, {Op.SIN}, {Op.MUL, Op.SIN}, {Op.MUL, Op.EXP}]))


def test_an_operand_takes_over_the_scale_of_the_node_that_it_replaces():
    """Near 0 a sine is its angle, so the cut should leave `exp(0.02*x0)`."""
    (cut,) = (each for each in shorter("exp(sin(0.02*x0))") if each.op == Op.EXP)
    np.testing.assert_allclose(evaluate(cut, COLUMNS, ROWS), np.exp(0.02 * COLUMNS[0]), rtol=1e-3)


@pytest.mark.parametrize(
    ("text", "condition"),
    [("tanh(900*(x0 - 1))", COLUMNS[0] > 1), ("sigmoid(-900*(x0 - 1))", COLUMNS[0] < 1)],
)
def test_a_steep_step_can_become_a_condition(text, condition):
    assert any(np.array_equal(evaluate(each, COLUMNS, ROWS), condition) for each in shorter(text))


def test_a_plain_column_has_no_variants():
    assert not shorter("x0") and not list(rearranged(parse("x0", INPUTS)))


@pytest.mark.parametrize(
    "text", ["tanh(0.7*x0)", "x0 + 3*x1", "sqrt(abs(x0**2 + 2*x1*x2))", "x2/(x0 + 1.5*x1)"]
)
def test_a_rearranged_formula_is_the_same_function(text):
    feature = parse(text, INPUTS)
    others = list(rearranged(feature))
    assert others and feature not in others
    for other in others:
        values = [evaluate(each, COLUMNS, ROWS) for each in (feature, other)]
        assert np.corrcoef(values)[0, 1] == pytest.approx(1, abs=1e-12), formula(other, INPUTS)
