"""What users stored with a released feat opens whole, and predicts as it did."""

import json
import shutil
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest

import feat
from feat.cli import main
from tests.released.make import CASES, CHECKPOINTS, SMALL, answers, other_answers
from tests.released.table import X, y, zoned

# scikit-learn warns of any pickle from another version of itself.
pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
HERE = Path(__file__).parent
RELEASES = ("061ee49", "52a6133")
LOADERS = [("json", feat.load), ("joblib", joblib.load)]


def held(names, suffix=""):
    """Each release, with each of these names that it has a file or a folder for."""
    return [(each, name) for each in RELEASES for name in names if (HERE / each / f"{name}{suffix}").exists()]


@pytest.fixture
def stored(release, tmp_path):
    return Path(shutil.copytree(HERE / release, tmp_path / "stored"))


def assert_answers(model, stored, name):
    rows, expected = CASES[name][1], json.loads((stored / "expected.json").read_text())[name]
    np.testing.assert_allclose(answers(model, rows), expected, rtol=1e-12, atol=1e-12)
    if (stored / "others.json").exists():
        found = other_answers(model, rows)
        for what, values in json.loads((stored / "others.json").read_text())[name].items():
            np.testing.assert_allclose(found[what], values, rtol=1e-12, atol=1e-12, err_msg=what)


@pytest.mark.parametrize(("release", "name"), held(CASES, ".json"))
@pytest.mark.parametrize(("suffix", "load"), LOADERS)
def test_a_stored_model_predicts_the_same_and_can_be_stored_again(stored, name, suffix, load):
    model = load(stored / f"{name}.{suffix}")
    assert type(model) is type(CASES[name][0])
    assert_answers(model, stored, name)
    assert len(model.history_) and model.get_model()
    if not isinstance(model, feat.FeatTransformer):
        assert model.to_sympy() is not None
        assert ("unfairness" in model.archive_) == (name == "fairness")
    model.save(stored / "again.json")
    joblib.dump(model, stored / "again.joblib")
    assert_answers(feat.load(stored / "again.json"), stored, name)
    assert_answers(joblib.load(stored / "again.joblib"), stored, name)


@pytest.mark.parametrize(("release", "name"), held([name for name in CASES if "zoned" in name], ".json"))
def test_a_stored_model_of_zoned_times_keeps_its_clock_in_an_export_too(stored, name):
    model = feat.load(stored / f"{name}.json")
    formulas = " ".join(model.features_.formula)
    assert "hour(seen)" in formulas and "weekday(seen)" in formulas
    exported = {}
    exec(model.to_python(), exported)
    features = exported["transform"](zoned[::20])
    if isinstance(model, feat.FeatTransformer):
        expected = json.loads((stored / "expected.json").read_text())[name]
    else:
        expected = json.loads((stored / "others.json").read_text())[name]["features"]
    np.testing.assert_allclose(features, expected, rtol=1e-12, atol=1e-12)


@pytest.mark.parametrize(("release", "name"), held(CASES, ".joblib"))
def test_a_pickled_estimator_can_be_fitted_further(stored, name):
    model, (fresh, table, target) = joblib.load(stored / f"{name}.joblib"), CASES[name]
    assert model.get_params() == fresh.get_params()
    if isinstance(model, feat.FeatTransformer):
        in_utc = table.assign(seen=table.seen.dt.tz_convert("UTC"))  # whose hours this target follows
        assert model.set_params(gens=2).fit(in_utc, target).gain_ > 0.5
    else:
        before = model.score(table, target)
        model.set_params(warm_start=True, gens=20).fit(table, target)
        assert model.score(table, target) > before - 0.05


def assert_went_on(model, seen, target):
    """From generation 14: exactly, or from its formulas where the search's method has changed since."""
    assert [row["generation"] for row in seen] == list(range(15, 21))
    assert model.history_.generation.tolist() == list(range(1, 21))
    assert model.score(X, target) > (0.97 if target is y else 0.85)


@pytest.mark.parametrize("release", ["52a6133"])
def test_a_pickled_warm_start_goes_on(stored):
    model, seen = joblib.load(stored / "warm.joblib"), []
    before = model.history_
    assert_went_on(model.set_params(gens=20, callback=seen.append).fit(X, y), seen, y)
    assert model.history_.loss[:14].tolist() == before.loss.tolist()


@pytest.mark.parametrize(("release", "folder"), held(CHECKPOINTS))
def test_a_checkpoint_is_resumed(stored, release, folder):
    (kind, target, weights), seen = CHECKPOINTS[folder], []
    model = kind(checkpoint=stored / folder, callback=seen.append, **SMALL | {"gens": 20})
    assert_went_on(model.fit(X, target, sample_weight=weights), seen, target)
    if release == "061ee49":
        assert "a checkpoint of an older feat" in model.get_model()


@pytest.mark.parametrize("release", RELEASES)
def test_an_older_checkpoint_s_formulas_are_what_the_search_goes_on_from(stored):
    resumed = feat.FeatRegressor(checkpoint=stored / "checkpoint", **SMALL | {"gens": 14}).fit(X, y)
    unsearched = feat.FeatRegressor(**SMALL | {"gens": 0}).fit(X, y)
    assert 1 - resumed.score(X, y) < 0.5 * (1 - unsearched.score(X, y))
    assert "older feat" not in unsearched.get_model()


@pytest.mark.parametrize(("release", "config"), held(["config.yaml", "run-config.yaml"]))
def test_a_config_runs_and_resumes(stored, release, config, monkeypatch, capsys):
    """`run-config.yaml` is the one that the run itself wrote, with every setting."""
    monkeypatch.chdir(stored)
    if release == "061ee49" and not pd.__version__.startswith("2."):  # pandas 2 misread its last digits
        shutil.copy(HERE / "table-as-pandas-2-read-it.csv", "table.csv")
    shutil.copytree("run-checkpoint", "run/checkpoint")
    assert main(["run", config, "--resume", "--set", "model.gens=10"]) == 0
    assert "generation 6" in capsys.readouterr().err
    assert feat.load("run/model.json").score(X, y) > 0.97
