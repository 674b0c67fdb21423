"""A run tests on rows like those that the model will meet."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import r2_score

import feat

rng = np.random.default_rng(0)
NOISE, STEPS, X = rng.normal(size=(3, 400))
DAYS = pd.date_range("2020-01-01", periods=400)
WALK = pd.DataFrame({"day": DAYS, "x": X, "y": STEPS.cumsum() + X})
WEEK, STORE = np.divmod(np.arange(400), 8)
PANEL = pd.DataFrame({"day": DAYS[WEEK], "shop": STORE, "x": X, "y": 2 * STEPS.cumsum()[WEEK] + X + NOISE})


@pytest.fixture
def run(command):
    def on(table, *changes, flags=()):
        table.to_csv("t.csv", index=False)
        outcome = command(
            "run", "t.csv", "--target=y", "-o", "run", *flags, *(f"--set={each}" for each in changes)
        )
        assert outcome.status == 0, outcome.err
        return json.loads(Path("run/metrics.json").read_text()), outcome.out + outcome.err

    return on


def score_on(rows):
    return pytest.approx(r2_score(rows.y, feat.load("run/model.json").predict(rows)))


def test_dated_rows_are_tested_on_the_latest(run):
    metrics, printed = run(WALK.sample(frac=1, random_state=0))
    assert metrics["order"] == "day" and metrics["test"]["r2"] == score_on(WALK[300:])
    assert "The test rows are the latest by 'day'." in printed
    assert "The test rows are the latest by" in Path("run/report.html").read_text()


@pytest.mark.parametrize("change", ["order=null", "model.order=null", "order=None"])
def test_the_order_can_be_turned_off(run, change):
    metrics, printed = run(WALK, change)
    assert metrics["order"] is None and "latest" not in printed
    assert "order: null" in Path("run/config.yaml").read_text()


@pytest.mark.parametrize("changes", [["order=WEEK"], ["model.order=week"], ["order=week", "drop=[week]"]])
def test_a_column_of_numbers_can_be_the_order(run, changes):
    table = pd.DataFrame({"week": np.arange(400)[::-1] // 4, "x": X, "y": X + NOISE})
    assert run(table, *changes)[0]["test"]["r2"] == score_on(table[:100])


def test_a_panel_with_a_group_is_scored_both_ways(run):
    metrics, printed = run(PANEL, "group=shop")
    assert "whole groups of 'shop'" in printed and metrics["latest_rows"]["r2"] < metrics["test"]["r2"] - 0.3
    metrics, _ = run(PANEL, "group=shop", "order=day", "test_size=0.2")
    assert metrics["test"]["r2"] == score_on(PANEL[320:]) and metrics["new_subjects"]["r2"] > 0.5


@pytest.mark.parametrize("newest_first", [False, True])
def test_features_for_a_time_series_are_tested_on_the_latest_rows(run, newest_first):
    ratio = np.exp(NOISE) / np.exp(X)
    table = pd.DataFrame({"day": DAYS, "a": np.exp(NOISE), "b": np.exp(X), "y": np.tanh(np.log(ratio))})
    table.loc[300:, "y"] += 100 * (-1) ** np.arange(100)
    metrics, _ = run(
        table[::-1] if newest_first else table, "task=features", "model.cv=TimeSeriesSplit", "model.max_dim=1"
    )
    assert metrics["test"]["without"] == pytest.approx(100**2, rel=0.02)


@pytest.mark.parametrize("changes", [[], ["drop=[patient_id]"]])
def test_a_run_with_an_id_also_scores_new_subjects(run, changes):
    patient = np.arange(400) // 10
    table = pd.DataFrame({"patient_id": 1000 + patient, "x": X, "y": 3 * STEPS[patient] + X + 0.3 * NOISE})
    metrics, printed = run(table, *changes)
    assert -0.5 < metrics["new_subjects"]["r2"] < 0.3 and "second fit, new subjects" in printed
    if not changes:
        assert sorted(feat.load("run/model.json").features_.formula) == ["effect(patient_id)", "x"]
        assert metrics["test"]["r2"] > 0.95


def test_a_stored_run_without_an_order_resumes_on_its_own_rows(run):
    run(WALK, "order=null")
    stored = Path("run/config.yaml")
    stored.write_text(stored.read_text().replace("order: null\n", ""))
    assert "Resuming at generation 3" in run(WALK, "model.gens=4", flags=["--resume"])[1]


def test_an_order_that_cannot_be_one_is_refused(refused):
    WALK.to_csv("t.csv", index=False)
    assert "names the target" in refused("run", "t.csv", "--target=y", "--set=order=y")
    assert "differ" in refused("run", "t.csv", "--target=y", "--set=order=x", "--set=model.order=day")
