from itertools import pairwise

import pytest

from feat.data.inputs import Input, View
from feat.program.cost import cost_of
from feat.program.parse import parse
from feat.program.ranges import Span

INPUTS = (
    *map(Input, "abcd"),
    Input("day"),
    Input("size", View.CATEGORY, levels=("S", "M", "L")),
    Input("town", View.CATEGORY, levels=tuple(map(str, range(100)))),
)
SPANS = [*[Span(1, 5, 1000)] * 4, Span(0, 1500, 1500), Span(0, 2, 3), Span(0, 99, 100)]


def cost(text):
    return cost_of(parse(text, INPUTS), SPANS)


@pytest.mark.parametrize("text", ["a", "effect(town)"])
def test_a_plain_column_is_free(text):
    assert cost(text)[:2] == (0, 0)


@pytest.mark.parametrize("text", ["a*b", "a/b", "log(a)", "max(0, a - 2)", "a**2", 'size == "S"'])
def test_an_everyday_term_takes_less_guessing_and_reading_than_a_wave(text):
    assert 0 < cost(text).nats < cost("sin(a)").nats
    assert cost(text).effort < cost("sin(a)").effort


@pytest.mark.parametrize(
    "texts",
    [
        ("exp(a)*sqrt(b)", "exp(a*sqrt(b))"),  # the same nodes, nested
        ("a**1.7", "a**b"),
        ("a**1.7", "a**16.2"),
    ],
    ids=" < ".join,
)
def test_a_stranger_form_is_dearer_in_both_ways(texts):
    plain, strange = map(cost, texts)
    assert plain.nats < strange.nats and plain.effort < strange.effort


def test_each_further_column_takes_more_effort_than_the_last():
    efforts = [cost(text).effort for text in ("a*b", "a*b*c", "a*b*c*d", "a*b*c*d*day")]
    steps = [after - before for before, after in pairwise(efforts)]
    assert 0 <= steps[0] < steps[1] < steps[2]


def test_one_level_of_many_is_harder_to_guess():
    assert cost('size == "S"').nats < cost('town == "7"').nats


def test_a_sine_is_easy_to_read_only_where_it_repeats():
    assert cost("sin(0.0172*day)").effort < cost("sin(0.002*day)").effort


@pytest.mark.parametrize(
    ("sound", "flawed"),
    [("1/(a - 0.5)", "1/(a - 3)"), ("sin(a)", "sin(0.1*a)"), ("tanh(a - 3)", "tanh(1000*(a - 3))")],
)
def test_a_pole_or_a_disguise_has_to_save_much_of_the_loss(sound, flawed):
    assert cost(flawed).effort > cost(sound).effort + 0.1


def test_the_leaves_are_each_use_of_a_column():
    assert sorted(cost("a*log(c)/(a + 1)").leaves) == [0, 0, 2]
