import pickle
import tracemalloc
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from feat import attach_series
from feat.data.inputs import Input, View
from feat.data.series import summaries, with_horizon
from feat.errors import InputError
from tests.data.events import CLOCKS, SUMMARIES, expected, hourly, on_clock, with_another_future


def every_summary(rows, events, clock):
    X = attach_series(*on_clock(rows, events, clock), before="now")
    return np.array([summaries(X[item.column], item) for item in SUMMARIES])


@pytest.fixture(scope="module")
def reference():
    return np.array([expected(item, *hourly(0)) for item in SUMMARIES])


@pytest.mark.parametrize("clock", CLOCKS)
def test_every_summary_matches_its_plain_reading(clock, reference):
    np.testing.assert_allclose(every_summary(*hourly(0), clock), reference, rtol=1e-6, atol=1e-8)


def test_a_horizon_hides_the_latest_events_and_moves_the_windows_back():
    X = attach_series(*on_clock(*hourly(0), "plain"), before="now")
    for item in SUMMARIES:
        column = with_horizon(X[item.column], 3 / 24)
        found = summaries(column, replace(item, join=column[0].measurements.join))
        np.testing.assert_allclose(found, expected(item, *hourly(0), horizon=3), rtol=1e-6, atol=1e-8)


@pytest.mark.parametrize("clock", CLOCKS)
@pytest.mark.parametrize("seed", range(3))
def test_no_event_at_or_after_a_cutoff_changes_a_bit_of_its_row(clock, seed):
    rows, events = hourly(seed)
    subject, hour = rows.id[5 + seed], rows.now[5 + seed]
    before = every_summary(rows, events, clock)
    after = every_summary(rows, with_another_future(events, subject, hour, seed), clock)
    is_shielded = (rows.id != subject) | (rows.now <= hour)
    np.testing.assert_array_equal(after[:, is_shielded], before[:, is_shielded])
    assert is_shielded.all() or not np.array_equal(after, before, equal_nan=True)


def test_a_cell_shows_only_its_past_and_keeps_its_cutoff_in_a_pickle():
    events = pd.DataFrame({"day": [3, 1, 2], "g": [30, 10, 20], "kind": ["c", "a", "b"]})
    X = pickle.loads(
        pickle.dumps(attach_series(pd.DataFrame({"now": [3, 1]}), events, on=None, before="now"))
    )
    assert [cell.values.tolist() for cell in X.g] == [[10, 20], []]
    assert X.kind[0].values.tolist() == ["a", "b"]


def test_the_hour_that_the_clocks_repeat_is_told_apart_in_text():
    events = pd.DataFrame({"day": ["2024-10-27T02:45+02:00", "2024-10-27T02:15+01:00"], "g": [1, 2]})
    X = pd.DataFrame({"now": ["2024-10-27T02:50+02:00", "2024-10-27T02:10+01:00", "2024-10-27T01:20Z"]})
    assert summaries(attach_series(X, events, None, before="now").g, Input("g", View.SUM)).tolist() == [
        1,
        1,
        3,
    ]


def test_memory_follows_the_rows_and_events_though_each_row_sees_most_of_them():
    days = np.arange(20_000.0)
    tracemalloc.start()
    X = attach_series(pd.DataFrame({"now": days}), pd.DataFrame({"day": days, "g": days}), None, before="now")
    found = [summaries(X.g, Input("g", view))[-1] for view in (View.MEDIAN, View.SLOPE, View.VARIANCE)]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found == pytest.approx([9999, 1, days[:-1].var()])
    assert peak < 800 * len(days)


DAYS = pd.to_datetime(["2024-01-01", "2024-03-01"])


@pytest.mark.parametrize(
    ("now", "days", "message"),
    [
        ([pd.NaT], DAYS, "cutoff 'now' of X has no time in 1 rows"),
        ([5], DAYS, "holds numbers, and the events' 'day' holds dates"),
        (DAYS[:1], [1, 2], "holds dates with no time zone, and the events' 'day' holds numbers"),
        (DAYS[:1].tz_localize("UTC"), DAYS, "Give every time its zone"),
        (DAYS[:1], ["2024-01-01T10:00Z", "2024-01-01T10:00"], "with and without a time zone"),
        (pd.to_timedelta([1], "D"), [1, 2], "holds durations"),
    ],
)
def test_a_bad_cutoff_names_its_cause(now, days, message):
    with pytest.raises(InputError, match=message):
        attach_series(pd.DataFrame({"now": now}), pd.DataFrame({"day": days, "g": 1}), None, before="now")


@pytest.mark.parametrize(
    ("X", "days"),
    [
        (pd.DataFrame({"id": [1], "asked": pd.Timestamp("2024-02-01")}), DAYS),
        (pd.DataFrame({"id": [1], "asked": "2024-02-01"}), DAYS),
        (pd.DataFrame({"id": [1]}, pd.DatetimeIndex(["2024-02-01"], name="asked")), DAYS),
        (pd.DataFrame({"id": [1], "day": 2}), [1, 3]),
    ],
)
def test_events_on_both_sides_of_a_date_need_before(X, days):
    with pytest.raises(InputError, match=r"would see their future.*set before to '(asked|day)'"):
        attach_series(X, pd.DataFrame({"id": 1, "day": days, "g": 1}))


def test_a_date_before_every_event_warns_and_one_after_them_is_silent(recwarn):
    events = pd.DataFrame({"id": 1, "day": DAYS, "g": 1})
    attach_series(pd.DataFrame({"id": [1], "asked": DAYS[1]}), events)
    assert not recwarn
    with pytest.warns(UserWarning, match="events after 'joined'"):
        attach_series(pd.DataFrame({"id": [1], "joined": DAYS[0]}), events)
