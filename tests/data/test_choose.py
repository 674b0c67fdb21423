import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from feat.data.choose import choose_inputs
from feat.data.encode import encode
from feat.data.inputs import Input, View
from feat.data.table import as_table
from feat.errors import InputError


def offer(values, name="c", categorical=False):
    return choose_inputs(as_table(pd.DataFrame({name: values})).column(name), name, categorical)


def views(values):
    return [source.view for source in offer(values).inputs]


@pytest.mark.parametrize(
    "values",
    [
        [1.0, np.nan, 2.0, 9.0],
        [1.0, np.inf, 2.0, 9.0],
        pd.array([1, None, 2, 9], dtype="Int64"),
        pd.array([1, None, 2, 9], dtype="Float32"),
        pd.arrays.SparseArray([1, np.nan, 2, 9]),
        pd.Series([1, pd.NA, 2.0, Decimal(9)], dtype=object),
        ["1", "", " 2", "9.0"],
        pd.to_timedelta([1, None, 2, 9], unit="D"),
    ],
)
def test_numbers_in_any_dtype_get_the_median_and_their_gaps(values):
    assert offer(values).inputs == (Input("c", fill=2.0), Input("c", View.MISSING))


@pytest.mark.parametrize("dtype", [object, "boolean", "category"])
def test_bools_with_gaps_are_filled_with_the_majority(dtype):
    values = pd.Series([True, True, None, False], dtype=dtype)
    assert offer(values).inputs == (Input("c", View.BOOL, 1.0), Input("c", View.MISSING))


def test_levels_are_sorted_and_rare_ones_are_not_offered():
    assert offer(["oak"] * 60 + ["elm"] * 60 + ["yew"] * 4).inputs == (
        Input("c", View.CATEGORY, levels=("elm", "oak")),
    )


def test_an_ordered_category_keeps_its_order_and_its_rare_levels():
    values = pd.Categorical(["mid"] * 60 + ["low"] * 60 + ["high"], ["low", "mid", "high"], ordered=True)
    assert offer(values).inputs[0].levels == ("low", "mid", "high")


def test_numbers_named_as_categories_are_levels():
    assert offer([10, 2] * 5, categorical=True).inputs[0].levels == (2.0, 10.0)
    assert offer([2**60, 2**60 + 1] * 5, categorical=True).inputs[0].levels == (str(2**60), str(2**60 + 1))


def test_past_the_limit_the_most_common_levels_are_offered(monkeypatch):
    monkeypatch.setattr("feat.data.choose.MAX_LEVELS", 250)
    given = offer([f"v{i}" for i in range(400) for _ in range(6 if i < 150 else 9)])
    assert set(given.inputs[0].levels) == {f"v{i}" for i in range(150, 400)}
    assert "400 levels, and the limit is 250" in given.note


def test_a_long_tail_of_rare_levels_is_offered_whole():
    assert len(offer([f"v{i}" for i in range(1000) for _ in range(1 + i % 4)]).inputs[0].levels) == 1000


@pytest.mark.parametrize(
    ("name", "values", "reason"),
    [
        ("c", [f"remark {i}" for i in range(190)] + ["none"] * 10, "free text"),
        ("c", [[i] for i in range(50)], "free text"),
        ("patient_id", range(50), "identifiers"),
        ("PassengerId", range(50), "identifiers"),
        ("order_id", [*range(200), *range(200)], "identifiers"),
        ("c", [3.0] * 9, "constant"),
        ("c", ["a"] * 9, "constant"),
        ("c", [None] * 9, "empty"),
        ("c", ["03/04/2020", "04/04/2020"] * 9, "to_datetime"),
    ],
)
def test_useless_columns_are_left_out_with_a_reason(name, values, reason):
    given = offer(values, name)
    assert not given.inputs
    assert reason in given.left_out


@pytest.mark.parametrize("name", ["year", "acid", "PAID"])
def test_distinct_whole_numbers_are_not_an_identifier_without_the_name(name):
    assert offer(range(50), name).inputs == (Input(name, fill=24.5),)


def test_a_column_that_is_only_present_or_absent_offers_its_gaps():
    assert views([5.0, np.nan, 5.0]) == [View.MISSING]


TIMES = ["2024-01-01 00:00", "2024-02-06 12:00", "2024-03-31 18:00"]


@pytest.mark.parametrize(
    "values",
    [
        TIMES,
        pd.to_datetime(TIMES),
        pd.to_datetime(TIMES).tz_localize("Asia/Tokyo"),
        pd.Series([dt.datetime.fromisoformat(text) for text in TIMES], dtype=object),
        ["2024-01-01T00:00+01:00", "2024-02-06T12:00Z", "2024-03-31T18:00:00+02:00"],
    ],
)
def test_times_in_any_form_give_the_same_parts(values):
    table = as_table(pd.DataFrame({"c": values}))
    assert {source.view: encode(table, source).tolist() for source in offer(values).inputs} == {
        View.DAYS: [19723, 19759.5, 19813.75],
        View.MONTH: [1, 2, 3],
        View.WEEKDAY: [0, 1, 6],
        View.HOUR: [0, 12, 18],
        View.DAYOFYEAR: [1, 37, 91],
    }


def test_only_the_parts_of_a_date_that_vary_are_offered():
    assert views([dt.date(1500, 5, 1), dt.date(1500, 5, 8), None]) == [
        View.DAYS,
        View.DAYOFYEAR,
        View.MISSING,
    ]


@pytest.mark.parametrize("values", [[*map(str, range(30)), "n/a"], [*map(str, range(30)), *["n/a"] * 90]])
def test_stray_words_among_numbers_are_gaps_and_said_to_be(values):
    given = offer(values)
    assert given.inputs == (Input("c", fill=14.5), Input("c", View.MISSING))
    assert given.lenient
    assert "'n/a'" in given.note


def test_a_few_bands_are_levels_and_said_to_be():
    given = offer(["0", "1", "2", "3+"] * 10)
    assert given.inputs[0].levels == ("0", "1", "2", "3+")
    assert "'3+'" in given.note


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([f"1,{i:03}" for i in range(40)], "'1,000' needs the decimal mark"),
        (["$5", "$6", "€7"], "'€7' is in €, where the column's other numbers are in \\$"),
    ],
)
def test_numbers_that_could_be_misread_are_refused(values, message):
    with pytest.raises(InputError, match=f"Column 'c' holds numbers written as text, and {message}"):
        offer(values)


@pytest.mark.parametrize(
    "name", ["patient_id", "PatientID", "patientid", "id_site", "Subject", "Customer No."]
)
@pytest.mark.parametrize("gaps", [[], [None]])
def test_a_repeated_id_is_a_category(name, gaps):
    inputs = offer([101, 205, 999] * 6 + gaps, name).inputs
    assert inputs[0] == Input(name, View.CATEGORY, levels=(101.0, 205.0, 999.0))


@pytest.mark.parametrize("name", ["patients", "number_of_customers", "school", "valid", "household"])
def test_a_repeated_count_is_a_number(name):
    assert offer([1, 2, 9] * 6, name).inputs == (Input(name, fill=2.0),)
