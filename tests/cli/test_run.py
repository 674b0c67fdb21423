import json
import shutil
import time
from io import StringIO
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.model_selection import train_test_split

import feat
from feat.backends import jit
from feat.cli.outputs import FILES, claiming
from feat.errors import InputError


def metrics_of(folder):
    return json.loads(Path(folder, "metrics.json").read_text())


def test_a_run_prints_its_formula_and_writes_scores_that_can_be_recomputed(house_run, houses):
    folder, outcome = house_run
    model, metrics = feat.load(folder / "model.json"), metrics_of(folder)
    assert sorted(path.name for path in folder.iterdir()) == sorted([*FILES, "checkpoint"])
    assert model.get_model() in outcome.out and "[bold]area" in outcome.out
    assert "generation" in outcome.err and "\x1b" not in outcome.out + outcome.err
    for name, rows in zip(["train", "test"], train_test_split(houses, random_state=0), strict=True):
        assert metrics[name]["r2"] == pytest.approx(model.score(rows, rows.price))
    assert min(metrics["baselines"][name]["r2"] for name in ["ridge", "boosting"]) > 0.8
    assert pd.read_csv(folder / "archive.csv").nodes.tolist() == model.archive_.nodes.tolist()
    assert "50 test rows" in (folder / "report.html").read_text()


def test_the_resolved_config_repeats_the_run_from_anywhere(house_run, command):
    folder, _ = house_run
    shutil.copy(folder / "config.yaml", "copy.yaml")
    assert command("run", "copy.yaml", "--output", "again").status == 0
    assert Path("again/archive.csv").read_text() == (folder / "archive.csv").read_text()


def test_the_concrete_config_stands_beside_scikit_learns_own_boosting(command, configs):
    assert command("run", configs / "concrete.yaml").status == 0
    train, test = train_test_split(pd.read_csv(configs.parent / "examples/data/concrete.csv"), random_state=0)
    y_train, y_test = train.pop("compressive_strength"), test.pop("compressive_strength")
    expected = HistGradientBoostingRegressor(random_state=0).fit(train, y_train).score(test, y_test)
    baselines = metrics_of("runs/concrete")["baselines"]
    assert baselines["boosting"]["r2"] == pytest.approx(expected, abs=0.005)
    assert baselines["ridge"]["r2"] == pytest.approx(0.62, abs=0.01)


def test_the_classification_config(penguin_run):
    metrics = metrics_of(penguin_run)
    assert metrics["rows"] == {"train": 258, "test": 86}
    assert min(each["accuracy"] for each in [metrics["test"], *metrics["baselines"].values()]) > 0.85


def test_a_late_failure_leaves_the_earlier_outputs_whole(house_run, refused, monkeypatch):
    def fail(*_):
        raise InputError("no room")

    folder = Path(shutil.copytree(house_run[0], "run"))
    before = {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}
    monkeypatch.setattr("feat.report.page.write_report", fail)
    assert "no room" in refused("run", folder / "config.yaml", "-o", folder, "--set", "model.random_state=1")
    assert {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()} == before


def test_a_run_never_replaces_the_users_own_files(refused):
    Path("history.csv").write_text("x,y\n1,2\n")
    assert "also an input" in refused("run", "history.csv", "--target", "y", "-o", ".")
    assert "not a folder" in refused("run", "history.csv", "--target", "y", "-o", "history.csv/run")
    Path("config.yaml").write_text("data: t.csv\ntarget: y\noutput: .\n")
    assert "which no run wrote" in refused("run", "config.yaml")


def test_events_gap_codes_and_several_targets_go_from_a_run_to_predict(command, refused):
    rng = np.random.default_rng(0)
    visits = pd.DataFrame(
        {
            "patient": np.repeat(np.arange(60.0), 4),
            "day": np.tile(range(4), 60),
            "glucose": rng.normal(size=240),
        }
    )
    mean, dose = visits.groupby("patient").glucose.mean().to_numpy(), rng.normal(size=60)
    table = pd.DataFrame({"patient": range(60), "dose": dose, "a": mean + dose, "b": 2 * mean - dose})
    table.loc[0, "dose"] = np.nan
    visits.to_csv("visits.csv", index=False)
    table.fillna(-999).to_csv("t.csv", index=False)
    Path("c.yaml").write_text(
        "data: t.csv\ntarget: [a, b]\ntest_size: 0\nread: {missing: [-999]}\n"
        "events: {data: visits.csv, id: patient, time: day}\n"
    )
    outcome = command("run", "c.yaml")
    assert "mean(glucose)" in outcome.out and metrics_of("runs/c")["test"] is None

    expected = feat.load("runs/c/model.json").predict(feat.attach_series(table, visits, on="patient"))
    shutil.copy("t.csv", "new.csv")
    assert "--events FILE" in refused("predict", "runs/c", "new.csv")
    for arguments in (["t.csv"], ["new.csv", "--events", "visits.csv"]):
        predicted = pd.read_csv(StringIO(command("predict", "runs/c", *arguments).out))
        assert list(predicted) == ["prediction_a", "prediction_b"]
        np.testing.assert_allclose(predicted, expected)


def test_a_second_run_into_a_folder_is_refused_and_a_refused_run_leaves_nothing(house_run, refused):
    config = house_run[0] / "config.yaml"
    with claiming(Path("busy")):
        assert "Another run is writing to busy" in refused("run", config, "-o", "busy")
    assert "not in houses.csv" in refused("run", config, "-o", "a/b", "--target", "nothing")
    assert not list(Path().iterdir())


def test_compilation_is_not_counted_as_search(house_run, command, monkeypatch):
    def slow_to_compile(self, *arguments, **named):
        monkeypatch.setattr("time.perf_counter", lambda: now() + 1000)
        monkeypatch.setattr(jit, "_seconds_compiling", jit.seconds_compiling() + 1000)
        return fit(self, *arguments, **named)

    now, fit = time.perf_counter, feat.FeatRegressor.fit
    monkeypatch.setattr(feat.FeatRegressor, "fit", slow_to_compile)
    assert "after 1000 s of compiling" in command("run", house_run[0] / "config.yaml", "-o", "run").out
    assert metrics_of("run")["seconds"] < 1000


def test_a_form_is_fitted_to_every_row_and_its_run_repeats(command):
    Path("decay.csv").write_text("t,n\n0,100\n1,61\n2,37\n3,22\n4,14\n5,8\n")
    model = "model:\n  form: N*exp(-t/life)\n  constants: {N: [90, 0, .inf], life: 1e0}\n"
    Path("decay.yaml").write_text(f"data: decay.csv\ntarget: n\n{model}")
    for config in ("decay.yaml", "runs/decay/config.yaml"):
        assert "n = N*exp(-t/life)\n" in command("run", config).out
        assert json.loads(Path("runs/decay/metrics.json").read_text())["rows"] == {"train": 6, "test": 0}
        constants = feat.load("runs/decay/model.json").constants_
        assert constants.value.tolist() == pytest.approx([100, 2], rel=0.01)
        pd.testing.assert_frame_equal(pd.read_csv("runs/decay/constants.csv"), constants, check_dtype=False)


def test_a_form_belongs_to_the_model(refused):
    Path("decay.yaml").write_text("data: decay.csv\ntarget: n\nform: N*exp(-t)\n")
    assert "Put it under 'model:'" in refused("run", "decay.yaml")
