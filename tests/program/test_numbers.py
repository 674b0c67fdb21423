import math

import pytest

from feat.program.numbers import SIMPLE, nearest_simple, shortest_between


@pytest.mark.parametrize(
    ("low", "high", "expected"),
    [
        (1.99, 2.004, 2),
        (-0.3, 0.1, 0),
        (-1260, -1240, -1250),
        (0.1234, 0.1234, 0.1234),
        (9.6e99, 2e100, 1e100),
    ],
)
def test_shortest_between(low, high, expected):
    assert shortest_between(low, high) == expected


@pytest.mark.parametrize(
    ("estimate", "error", "expected"),
    [
        (1.98, 0.02, 2),
        (-1.49, 0.02, -1.5),
        (0.335, 0.005, 1 / 3),
        (6.281, 0.002, 2 * math.pi),
        (0.0796, 0.0001, 1 / (4 * math.pi)),
        (3.13, 0.2, 3),  # pi is nearer, but so rough an estimate does not call for it
        (3.13, 0.01, math.pi),
    ],
)
def test_an_estimate_becomes_the_plainest_number_that_its_error_allows(estimate, error, expected):
    assert nearest_simple(estimate, error**2)[0] == pytest.approx(expected)


def test_a_number_that_is_known_not_to_be_simple_loses_much_by_it():
    assert nearest_simple(9.81, 0.001**2)[1] > 100 * nearest_simple(9.81, 0.3**2)[1]


def test_each_simple_number_reads_back_from_its_text():
    assert [eval(each.text, {"pi": math.pi}) for each in SIMPLE.values()] == pytest.approx(list(SIMPLE))
