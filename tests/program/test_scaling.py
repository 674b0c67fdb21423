import numpy as np
import pytest

from feat.program.evaluate import evaluate
from feat.program.expression import apply, column
from feat.program.nodes import Op
from feat.program.scaling import Scaling
from tests.programs import INPUTS, every_node, random_columns

KINDS = [each.kind for each in INPUTS]
ROWS = 60


def raw_columns(rng, scales, origins=(0, 0, 0)):
    columns = random_columns(rng, ROWS)
    columns[:3] = columns[:3] * np.c_[list(scales)] + np.c_[list(origins)]
    return columns


def assert_same(formula, columns, converted, other_columns):
    expected = evaluate(formula, columns, ROWS)
    with np.errstate(all="ignore"):
        found = converted[1] * evaluate(converted[0], other_columns, ROWS)
        wrong = (abs(expected) < 1e6) & ~np.isclose(found, expected, rtol=1e-5, atol=1e-6)
    assert wrong.sum() <= 1, formula  # a row may lie beside a pole


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize(
    ("scales", "origins"),
    [((1000, 1e-4, 1), (0, 0, 2010)), ((1e90, 1e-90, 1e60), (0, 0, 0))],
    ids=["mild", "far"],
)
def test_a_formula_keeps_its_values_there_and_back(seed, scales, origins):
    rng = np.random.default_rng(seed)
    raw = raw_columns(rng, scales, origins)
    units = Scaling.of(raw, KINDS)
    scaled = units.scaled_columns(raw)
    for formula in every_node(rng, depth=3):
        there, factor = units.to_raw(formula)
        assert_same(formula, scaled, (there, factor), raw)
        back, inverse = units.to_scaled(there)
        assert_same(formula, scaled, (back, factor * inverse), scaled)


def test_only_far_columns_are_centred_and_scales_are_powers_of_two():
    raw = raw_columns(np.random.default_rng(0), (1, 1e5, 1), (0, 0, 1.7e9))
    units = Scaling.of(raw, KINDS)
    assert units.origin.tolist() == pytest.approx([0, 0, 1.7e9, 0, 0], abs=1)
    assert units.scale.tolist() == [1, 2**18, 1, 1, 1]


def test_a_law_gains_no_numbers():
    units = Scaling.of(raw_columns(np.random.default_rng(0), (1e3, 1e-5, 1e8)), KINDS)
    law = apply(Op.DIV, apply(Op.MUL, column(0), apply(Op.SQRT, column(1))), apply(Op.SQUARE, column(2)))
    assert units.to_raw(law)[0] == law
