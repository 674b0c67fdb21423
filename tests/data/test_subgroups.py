import numpy as np
import pandas as pd
import pytest

from feat.data.prepare import Examples, prepare
from feat.data.subgroups import find_subgroups
from feat.data.table import as_table
from feat.data.targets import number_target
from feat.errors import InputError


def training_of(**columns):
    table = as_table(pd.DataFrame(columns))
    target = number_target(np.arange(len(table), dtype=float), None, len(table))
    return prepare(Examples(table, target)).training


def sizes(**columns):
    training = training_of(**columns)
    subgroups = find_subgroups(list(columns), training)
    return dict(zip(subgroups.names, np.bincount(subgroups.of_rows(training.columns).ravel()), strict=True))


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (["f"] * 30 + ["m"] * 69 + ["x"], {"a = (any other)": 1, "a = f": 30, "a = m": 69}),
        (["f", "m", "m", None] * 25, {"a = f": 25, "a = m": 50, "a is missing": 25}),
        ([True, False, False, False] * 25, {"a is false": 75, "a is true": 25}),
        ([0, 4, 4, 7.5, np.nan] * 20, {"a = 0": 20, "a = 4": 40, "a = 7.5": 20, "a is missing": 20}),
        ([1, np.nan] * 50, {"a is given": 50, "a is missing": 50}),
        (range(1, 101), {"a <= 25": 25, "25 < a <= 50": 25, "50 < a <= 75": 25, "a > 75": 25}),
        ([0] * 80 + list(range(1, 21)), {"a <= 0": 80, "a > 0": 20}),
        ([50] * 80 + list(range(1, 21)), {"a <= 20": 20, "a > 20": 80}),
    ],
)
def test_a_column_is_cut_by_the_documented_rule(values, expected):
    assert sizes(a=values) == expected


def test_intersections_that_occur_follow_the_single_columns():
    assert list(sizes(a=["p", "p", "q"] * 10, b=[0, 1, 1] * 10).items()) == [
        ("a = p", 20),
        ("a = q", 10),
        ("b = 0", 10),
        ("b = 1", 20),
        ("a = p and b = 0", 10),
        ("a = p and b = 1", 10),
        ("a = q and b = 1", 10),
    ]


def test_a_new_row_is_in_no_subgroup_that_training_lacked():
    subgroups = find_subgroups(["a", "b"], training_of(a=["p", "p", "q"] * 10, b=[0, 1, 1] * 10))
    q_and_0, new_level = [1.0, 0.0], [-1.0, 1.0]
    assert subgroups.of_rows(np.array([q_and_0, new_level]).T).T.tolist() == [[1, 2, 7], [7, 3, 7]]


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ([3] * 40, "no groups"),
        ([f"person {i}" for i in range(40)], "no groups"),
        (pd.date_range("2020-01-01", periods=40), "dates"),
    ],
)
def test_a_column_without_groups_is_refused(values, cause):
    with pytest.raises(InputError, match=f"'a'.*{cause}"):
        find_subgroups(["a"], training_of(a=values))


def test_too_many_intersections_are_refused():
    columns = dict(zip("abcd", np.random.default_rng(0).integers(8, size=(4, 2000)), strict=True))
    with pytest.raises(InputError, match="the limit is 1,000"):
        find_subgroups(list(columns), training_of(**columns))
