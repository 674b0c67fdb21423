import numpy as np
import pytest

from feat.data.inputs import Input
from feat.program.evaluate import evaluate
from feat.program.parse import parse
from feat.program.ranges import Span, admissible, ranges, spans_of
from feat.program.text import formula
from tests.programs import every_node, random_columns

INPUTS = (Input("p", span=(0.5, 4)), Input("z", span=(0, 9)), Input("s", span=(-3, 3)), Input("old"))


@pytest.mark.parametrize("seed", range(20))
def test_no_value_leaves_its_range(seed):
    rng = np.random.default_rng(seed)
    columns = random_columns(rng, 300)
    columns[:3] = columns[:3] * rng.uniform(0.01, 1, (3, 1)) + rng.normal(0, 2, (3, 1))
    spans = [Span.of(values) for values in columns]
    for expression in every_node(rng, depth=3):
        values, (low, high, count) = evaluate(expression, columns, 300), ranges(expression, spans)
        values = values[np.isfinite(values)]
        slack = 1e-9 * (1 + abs(values))
        assert (values >= low - slack).all() and (values <= high + slack).all(), expression
        assert len(np.unique(values)) <= count


@pytest.mark.parametrize(
    ("text", "low", "high"),
    [("p*s", -12, 12), ("s**2", 0, 9), ("z/p", 0, 18), ("cos(s)", np.cos(3), 1), ("z < 10", 1, 1)],
)
def test_a_range_is_tight_where_each_column_appears_once(text, low, high):
    assert ranges(parse(text, INPUTS), spans_of(INPUTS))[:2] == pytest.approx((low, high))


@pytest.mark.parametrize("text", ["1/p", "log(z + 1)", "sqrt(z)", "s**4", "sin(z)", "tanh(s)", "tanh(9*z)"])
def test_sound_formulas_are_admissible(text):
    assert admissible(parse(text, INPUTS), spans_of(INPUTS))


@pytest.mark.parametrize(
    "text",
    [
        "1/(p - 2)",
        "log(z)",
        "z**-0.5",
        "sqrt(s)",
        "abs(s)",
        "sin(0.1*z)",
        "tanh(50*s)",
        "p*exp(1/s)",
        "exp(0.001*z)",
    ],
)
def test_poles_kinks_and_disguises_are_not(text):
    assert not admissible(parse(text, INPUTS), spans_of(INPUTS))


def test_a_sine_needs_several_values_in_each_period():
    counts = [Span(), Span(0, 9, 10)]
    assert admissible(parse("sin(z)", INPUTS), counts) and not admissible(parse("sin(3*z)", INPUTS), counts)


@pytest.mark.parametrize(
    "text", ["log(p)", "sqrt(z)", "p**1.5", "s**4", "log(abs(s))", "abs(s)**1.5", "sqrt(abs(old))", "abs(s)"]
)
def test_abs_is_written_only_where_a_negative_number_can_arrive(text):
    assert formula(parse(text, INPUTS), INPUTS) == text
