import json
import sqlite3
from contextlib import closing
from io import StringIO
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import feat


def read(outcome):
    assert outcome.status == 0, outcome.err
    return pd.read_csv(StringIO(outcome.out))


@pytest.fixture(scope="module")
def shops():
    """Each shop's sales follow those of a week before."""
    sales = 100 + 20 * np.random.default_rng(0).normal(size=(207, 3))
    for day in range(7, len(sales)):
        sales[day] = 0.9 * sales[day - 7] + 0.1 * sales[day]
    days = pd.date_range("2024-01-01", periods=len(sales)).strftime("%Y-%m-%d")
    table = pd.DataFrame(sales * [1, 2, 3], days, ["a", "b", "c"]).rename_axis(index="date", columns="shop")
    return table.stack().rename("sales").reset_index().sample(frac=1, random_state=0)


@pytest.fixture(scope="module")
def run(shops, command, tmp_path_factory):
    """It knows nothing of the last week."""
    folder = tmp_path_factory.mktemp("shops")
    shops[shops.date <= "2024-07-18"].to_csv(folder / "shops.csv", index=False)
    (folder / "shops.yaml").write_text("data: shops.csv\ntarget: sales\ngroup: shop\nhorizon: 7\n")
    outcome = command("run", folder / "shops.yaml", "--output", folder / "run")
    assert outcome.status == 0, outcome.err
    return folder / "run"


def test_a_run_finds_the_lag_and_shows_the_test_period_beside_last_season(run):
    model, metrics = feat.load(run / "model.json"), json.loads((run / "metrics.json").read_text())
    assert "lag(sales, 7)" in model.get_model() and "days(date)" not in model.get_model()
    assert metrics["order"] == "date" and metrics["test"]["r2"] > 0.99
    assert metrics["last_season"]["mae"] == pytest.approx(metrics["test"]["mae"], rel=0.5)
    page = (run / "report.html").read_text()
    assert "The test period of c" in page and "value (7 days before)" in page


def test_predict_gives_the_coming_rows_of_each_series(run, shops, command):
    coming = read(command("predict", run)).merge(shops)
    assert len(coming) == 21 and (coming.date.min(), coming.date.max()) == ("2024-07-19", "2024-07-25")
    assert coming.prediction.to_numpy() == pytest.approx(coming.sales, rel=0.1)


def test_no_value_within_the_horizon_changes_a_forecast(run, shops, command):
    shops[shops.date == "2024-07-20"].drop(columns="sales").to_csv("rows.csv", index=False)
    forecasts = []
    for first_changed in "2025-01-01", "2024-07-14", "2024-07-13":
        shops.assign(sales=shops.sales.mask(shops.date >= first_changed, 0)).to_csv("past.csv", index=False)
        forecasts.append(
            read(command("predict", run, "rows.csv", "--events", "past.csv")).prediction.tolist()
        )
    assert forecasts[0] == forecasts[1] != forecasts[2]


def test_a_loaded_forecast_keeps_its_horizon_in_python(run, shops, command):
    shops.to_csv("all.csv", index=False)
    X = feat.attach_series(shops[["shop", "date"]], shops, "shop", "date", before="date")
    model = feat.load(run / "model.json")
    np.testing.assert_allclose(model.predict(X), read(command("predict", run, "all.csv")).prediction)
    again = model.refit(X, shops.sales, add=["recent(sales)"])
    latest = again.transform(X)[:, again.features_.formula.tolist().index("recent(sales)")]
    wanted = shops.sort_values("date").groupby("shop").sales.shift(7)[shops.index]
    np.testing.assert_allclose(latest[wanted.notna()], wanted.dropna())


def test_rows_that_the_past_does_not_reach_are_counted(run, command):
    Path("rows.csv").write_text("shop,date\na,2024-07-25\na,2024-07-26\nz,2024-07-20\n")
    said = command("predict", run, "rows.csv").err
    assert "average series: 1 of 3" in said and "older values: 1 of 3" in said


@pytest.mark.parametrize(
    ("times", "horizon", "coming"),
    [
        (pd.date_range("2000-01-31", periods=60, freq="ME"), "2 months", ["2005-01-31", "2005-02-28"]),
        (pd.date_range("2000-01-01", periods=60, freq="MS"), "31", ["2005-01-01"]),
        (pd.bdate_range(end="2024-05-03", periods=60), "4", ["2024-05-06", "2024-05-07"]),
        (pd.date_range(end="2024-05-03 05:00", periods=60, freq="h"), "1 hour", ["2024-05-03 06:00:00"]),
        (range(1950, 2010), "2", [2010, 2011]),
    ],
)
def test_the_coming_rows_keep_the_pace_of_the_table(times, horizon, coming, command):
    walk = np.random.default_rng(0).normal(size=60).cumsum()
    pd.DataFrame({"when": times, "y": walk}).to_csv("t.csv", index=False)
    Path("t.yaml").write_text(f"{{data: t.csv, target: y, order: when, horizon: {horizon}, test_size: 0}}")
    assert command("run", "t.yaml", "--set=model.gens=1").status == 0
    assert read(command("predict", "runs/t")).when.tolist() == coming


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("order=null", "horizon needs order"),
        ("drop=date", "horizon needs order"),
        ("group=null", "Many rows share their 'date'"),
        ("horizon=0", "horizon must say how far"),
        ("horizon=soon", "horizon must say how far"),
        ("horizon=2 years", "span only 149 days"),
    ],
)
def test_a_bad_forecast_names_its_cause(change, message, run, refused):
    assert message in refused("run", run.parent / "shops.yaml", "--set", change)


def test_only_a_forecast_predicts_with_no_table(house_run, refused):
    assert "Name the TABLE" in refused("predict", house_run[0])


def test_a_config_cuts_events_at_the_same_instant_whatever_the_zones(command, refused):
    generator, noon = np.random.default_rng(0), pd.Timestamp("2024-06-01 12:00", tz="Asia/Tokyo")
    past = generator.uniform(1, 9, 80).round(2)
    pd.DataFrame({"id": range(80), "asked": noon, "y": past}).to_csv("rows.csv", index=False)
    times = (noon + pd.to_timedelta([-1] * 80 + [0] * 80, "h")).tz_convert("America/New_York")
    events = pd.DataFrame(
        {"id": [*range(80)] * 2, "day": times, "spend": [*past, *generator.normal(size=80)]}
    )
    events.to_csv("events.csv", index=False)
    Path("c.yaml").write_text("{data: rows.csv, target: y, events: {data: events.csv, before: asked}}")
    assert command("run", "c.yaml").status == 0
    Path("runs/c/config.yaml").unlink()
    found = read(command("predict", "runs/c", "rows.csv", "--events", "events.csv"))
    np.testing.assert_allclose(found.prediction, past)
    assert "would see their future" not in command("run", "c.yaml", "--set=drop=asked").err
    events.assign(day=times + pd.Timedelta("1min")).to_csv("events.csv", index=False)
    assert "would see their future" in refused("run", "c.yaml", "--set=events.before=null")
    assert (
        "would see their future"
        in command("run", "c.yaml", "--set=events.before=null", "--set=drop=asked").err
    )
    events.assign(day=times.tz_localize(None)).to_csv("events.csv", index=False)
    assert "Give every time its zone" in refused("run", "c.yaml")


def test_a_day_ago_is_the_same_hour_when_the_clocks_change_in_exports_too(command):
    days = pd.date_range("2024-02-01", periods=100, tz="Europe/Berlin")
    table = pd.DataFrame({"date": days.astype(str), "y": np.random.default_rng(0).normal(size=100).cumsum()})
    table.to_csv("t.csv", index=False)
    model = "{gens: 0, clip: false, required_features: ['lag(y, 1)']}"
    assert command("run", "t.csv", "--target=y", "--set=horizon=1", f"--set=model={model}").status == 0
    exec(command("export", "runs/t", "--to=python").out, module := {})
    with closing(sqlite3.connect(":memory:")) as connection:
        table.to_sql("data", connection)
        queried = pd.read_sql(command("export", "runs/t", "--to=sql", "--events=data").out, connection)
    for found in (
        read(command("transform", "runs/t", "t.csv")).feat0,
        queried.feat0,
        module["transform"](table, table)[:, 0],
    ):
        np.testing.assert_allclose(found[1:], table.y[:-1])
