import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from feat import attach_series
from feat.data.inputs import Input, View
from feat.data.series import summaries
from feat.errors import InputError

pytestmark = pytest.mark.filterwarnings("ignore:.* events were left out")
REFERENCE = {
    View.MEAN: lambda t, v: v.mean(),
    View.MEDIAN: lambda t, v: np.median(v),
    View.MIN: lambda t, v: v.min(),
    View.MAX: lambda t, v: v.max(),
    View.VARIANCE: lambda t, v: v.var(),
    View.SKEW: lambda t, v: stats.skew(v),
    View.KURTOSIS: lambda t, v: stats.kurtosis(v),
    View.SLOPE: lambda t, v: np.polyfit(t, v, 1)[0],
    View.COUNT: lambda t, v: len(v),
    View.SUM: lambda t, v: v.sum(),
    View.RECENT: lambda t, v: v[t.argmax()],
}


def visits(count, people):
    generator = np.random.default_rng(0)
    ids, days = generator.integers(people, size=count), generator.uniform(0, 900, count)
    return pd.DataFrame({"id": ids, "day": days, "g": generator.lognormal(size=count)})


def summary(events, view, ids=(1,)):
    return summaries(
        attach_series(pd.DataFrame({"id": ids}), pd.DataFrame(events))["g"], Input("g", view)
    ).tolist()


@pytest.mark.parametrize("view", sorted(REFERENCE))
def test_each_summary_matches_its_reference_on_unsorted_events(view):
    events = visits(300, 20)
    expected = [REFERENCE[view](own.day.to_numpy(), own.g.to_numpy()) for _, own in events.groupby("id")]
    assert summary(events, view, range(20)) == pytest.approx(expected)


@pytest.mark.parametrize("view", sorted(REFERENCE))
def test_one_point_constant_and_empty_series(view):
    events = {"id": [1, 2, 2, 2, 3, 99], "day": [5, 1, 2, 3, 1, 1], "g": [0.1, 0.1, 0.1, 0.1, np.nan, 7]}
    level = 0 if view in (View.VARIANCE, View.SKEW, View.KURTOSIS, View.SLOPE) else 0.1
    totals = {View.COUNT: [1, 3, 0, 0, 0], View.SUM: [0.1, 0.3, 0, 0, 0]}
    expected = totals.get(view, [level, level, np.nan, np.nan, np.nan])
    assert summary(events, view, [1, 2, 3, 4, None]) == pytest.approx(expected, nan_ok=True)


def test_no_events_at_all_give_empty_series():
    assert summary(visits(0, 1), View.COUNT) == [0]


@pytest.mark.parametrize(
    "days",
    [
        ["2024-01-03", "2024-01-01"],
        pd.to_datetime(["2024-01-03", "2024-01-01"]),
        pd.to_timedelta([2, 0], "D"),
    ],
)
def test_the_slope_over_dates_is_per_day(days):
    assert summary({"id": [1, 1], "day": days, "g": [7, 1]}, View.SLOPE) == [3]


@pytest.mark.parametrize("values", [[1, 2], [2, 1]])
def test_the_largest_of_simultaneous_values_is_the_most_recent(values):
    assert summary({"id": [1, 1], "day": [4, 4], "g": values}, View.RECENT) == [2]


def test_ids_match_across_dtypes_and_may_repeat_or_be_the_index():
    events = pd.DataFrame({"id": ["1", "2"], "day": 0, "g": [5, 6]})
    X = pd.DataFrame({"age": [30, 40, 50]}, index=pd.Index([2.0, 1.0, 2.0], name="id"))
    attached = attach_series(X, events)
    assert [cell.values.tolist() for cell in attached["g"]] == [[6], [5], [6]]
    assert list(X) == ["age"]


def test_cells_survive_splitting_stacking_and_pickling():
    X, events = pd.DataFrame({"id": range(20)}), visits(300, 20)
    stacked = pd.concat([attach_series(X[10:], events), attach_series(X, events)[:10]]).sort_index()
    restored = pickle.loads(pickle.dumps(stacked))
    assert summaries(restored["g"], Input("g", View.SLOPE)).tolist() == summary(events, View.SLOPE, range(20))


def test_memory_follows_the_events_even_with_one_very_long_series():
    events = visits(100_000, 5000)
    events.loc[:50_000, "id"] = 0
    tracemalloc.start()
    column = attach_series(pd.DataFrame({"id": range(5000)}), events)["g"]
    for view in REFERENCE:
        summaries(column, Input("g", view))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 120 * len(events)


@pytest.mark.parametrize(
    ("events", "message"),
    [
        ({"id": [1], "days": [1], "g": [1]}, "'day' is not in events. Did you mean 'days'"),
        ({"id": [1], "day": [np.nan], "g": [1]}, "no time in 1 rows"),
        ({"id": [1], "day": ["soon"], "g": [1]}, "'soon'"),
        ({"id": 1, "day": [1, 2, 3], "g": [5, 7, "high"]}, "Column 'g' holds 'high'"),
        ({"id": [1], "day": [1]}, "no measurements"),
        ({"id": [1], "day": [1], "age": [1]}, "'age' is in both"),
    ],
)
def test_bad_events_name_their_cause(events, message):
    X = pd.DataFrame({"id": [1], "age": [30]})
    with pytest.raises(InputError, match=message):
        attach_series(X, pd.DataFrame(events))


def test_ids_that_never_match_give_a_warning():
    with pytest.warns(UserWarning, match="No event's 'id' is in X"):
        assert summary({"id": ["p1"], "day": [1], "g": [1]}, View.COUNT) == [0]


def test_ids_match_as_levels_do_and_events_left_over_are_counted():
    events = {"id": ["p1", "P1 ", "007", "aa", "Aa", "AA", "zz"], "day": 1, "g": 1}
    with pytest.warns(UserWarning, match="2 of 7 events were left out.*'AA'"):
        assert summary(events, View.COUNT, ["P1", 7, "Aa", "aa"]) == [2, 1, 1, 1]
