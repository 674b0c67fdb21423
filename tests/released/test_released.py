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
from tests.released.make import CASES, SMALL, answers
from tests.released.table import X, y

# scikit-learn warns of any pickle from another version of itself.
pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/expected.json"))


@pytest.fixture(params=RELEASES, ids=lambda path: path.name)
def stored(request, tmp_path):
    return Path(shutil.copytree(request.param, tmp_path / "stored"))


def assert_answers(model, stored, name):
    expected = json.loads((stored / "expected.json").read_text())[name]
    np.testing.assert_allclose(answers(model, CASES[name][1]), expected, rtol=1e-12, atol=1e-12)


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize(("suffix", "load"), [("json", feat.load), ("joblib", joblib.load)])
def test_a_stored_model_predicts_the_same_and_can_be_stored_again(stored, name, suffix, load):
    model = load(stored / f"{name}.{suffix}")
    assert_answers(model, stored, name)
    assert len(model.history_) and model.get_model() and model.to_sympy() is not None
    assert ("unfairness" in model.archive_) == (name == "fairness")
    model.save(stored / "again.json")
    joblib.dump(model, stored / "again.joblib")
    assert_answers(feat.load(stored / "again.json"), stored, name)
    assert_answers(joblib.load(stored / "again.joblib"), stored, name)


@pytest.mark.parametrize("name", CASES)
def test_a_pickled_estimator_can_be_fitted_further(stored, name):
    model, (fresh, table, target) = joblib.load(stored / f"{name}.joblib"), CASES[name]
    assert model.get_params() == fresh.get_params()
    before = model.score(table, target)
    assert model.set_params(warm_start=True, gens=20).fit(table, target).score(table, target) > before - 0.05


@pytest.mark.parametrize(("folder", "weights"), [("checkpoint", None), ("weighted", 1 + X.index % 3)])
def test_a_checkpoint_is_resumed(stored, folder, weights):
    seen = []
    model = feat.FeatRegressor(checkpoint=stored / folder, callback=seen.append, **SMALL | {"gens": 20})
    model.fit(X, y, sample_weight=weights)
    assert [row["generation"] for row in seen] == list(range(15, 21))
    assert model.history_.generation.tolist() == list(range(1, 21))
    assert model.score(X, y) > 0.97
    assert "a checkpoint of an older feat" in model.get_model()


def test_an_older_checkpoint_s_formulas_are_what_the_search_goes_on_from(stored):
    resumed = feat.FeatRegressor(checkpoint=stored / "checkpoint", **SMALL | {"gens": 14}).fit(X, y)
    unsearched = feat.FeatRegressor(**SMALL | {"gens": 0}).fit(X, y)
    assert 1 - resumed.score(X, y) < 0.5 * (1 - unsearched.score(X, y))
    assert "older feat" not in unsearched.get_model()


def test_a_config_runs_and_resumes(stored, monkeypatch, capsys):
    monkeypatch.chdir(stored)
    if not pd.__version__.startswith("2."):  # the run was made with pandas 2, which misreads last digits
        shutil.copy(Path(__file__).with_name("table-as-pandas-2-read-it.csv"), "table.csv")
    shutil.copytree("run-checkpoint", "run/checkpoint")
    assert main(["run", "config.yaml", "--resume", "--set", "model.gens=10"]) == 0
    assert "generation 6" in capsys.readouterr().err
    assert feat.load("run/model.json").score(X, y) > 0.97
