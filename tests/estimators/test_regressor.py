import multiprocessing
import os
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import feat
from feat import FeatRegressor
from feat.errors import InputError


def test_the_prediction_is_the_linear_model_over_the_features(regressor, problem):
    X, _ = problem
    features = regressor.transform(X)
    assert_allclose(features @ regressor.coef_ + regressor.intercept_, regressor.predict(X), atol=1e-9)
    assert_allclose(regressor.ml_.predict(features), regressor.predict(X), atol=1e-9)
    assert regressor.features_.name.tolist() == [f"feat{i}" for i in range(features.shape[1])]


def test_select_gives_a_copy_for_each_row_of_the_archive(regressor, problem):
    X, y = problem
    archive = regressor.archive_
    for row, loss in archive.loss.items():
        other = regressor.select(row)
        assert other.archive_.chosen.idxmax() == row
        assert np.mean((other.predict(X) - y) ** 2) == pytest.approx(loss, abs=1e-9)
    assert regressor.archive_.equals(archive)
    with pytest.raises(InputError, match="no row 999"):
        regressor.select(999)


def test_saving_and_pickling_keep_the_model(regressor, problem, tmp_path):
    X, _ = problem
    regressor.save(tmp_path / "model.json")
    for restored in feat.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(regressor)):
        assert_array_equal(restored.predict(X), regressor.predict(X))
        assert restored.archive_.equals(regressor.archive_)
        assert restored.get_params() == regressor.get_params()
        assert restored.feature_names_in_.tolist() == list("abcd")


def test_loading_and_predicting_import_no_engine(regressor, tmp_path):
    regressor.save(tmp_path / "model.json")
    code = (
        "import sys, feat; feat.load(sys.argv[1]).predict(dict.fromkeys('abcd', [1.0]));"
        "print(sorted({'numba', 'cupy', 'sympy'} & set(sys.modules)))"
    )
    command = [sys.executable, "-c", code, tmp_path / "model.json"]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stdout == "[]\n"


def test_columns_are_matched_by_name(regressor, problem):
    X, _ = problem
    assert_array_equal(regressor.predict(X[list("dcba")].assign(extra="?")), regressor.predict(X))
    with pytest.raises(InputError, match="lacks columns that the model reads: 'a'"):
        regressor.predict(X.drop(columns="a"))
    with pytest.warns(UserWarning, match="in the order of the fit"):
        assert_array_equal(regressor.predict(X.to_numpy()), regressor.predict(X))


def test_a_row_does_not_depend_on_its_batch(regressor, problem):
    X = problem[0][:20]
    together = regressor.transform(X)
    assert_array_equal(np.vstack([regressor.transform(X[i : i + 1]) for i in range(20)]), together)
    beside_outliers = regressor.transform(pd.concat([X, X * 1e6, X * np.nan]))
    assert_array_equal(beside_outliers[:20], together)
    assert np.isfinite(beside_outliers).all()
    assert regressor.predict(X[:0]).shape == (0,)


def test_gaps_and_new_levels_follow_the_rule(problem, quick):
    X = problem[0].assign(tree=np.resize(["oak", "elm", "yew"], 500), who=[f"p{i}" for i in range(500)])
    y = X.a + 5 * (X.tree == "oak")
    model = FeatRegressor(**quick).fit(X.assign(b=X.b.mask(X.c > 2)), y)
    assert model.score(X, y) > 0.99
    assert "Left out as identifiers or free text: 'who'." in model.get_model()
    with pytest.warns(UserWarning, match="No value of column 'tree'"):
        filled = model.predict(X.assign(a=X.a.median(), tree="ash"))
    assert_array_equal(model.predict(X.assign(a=None, tree=None).drop(columns="who")), filled)
    assert np.isfinite(filled).all()


def test_rows_without_weight_change_nothing(regressor, problem, quick):
    X, y = problem
    model = FeatRegressor(**quick).fit(pd.concat([X, X]), pd.concat([y, -50 * y]), np.repeat([1, 0], 500))
    assert_array_equal(model.predict(X), regressor.predict(X))


@pytest.mark.parametrize("rows", [2, 3, 50])
def test_one_read_only_column(quick, rows):
    X = np.arange(float(rows))[:, None]
    y = 3 * X[:, 0] + 1
    X.flags.writeable = y.flags.writeable = False
    assert np.isfinite(predicted := FeatRegressor(**quick).fit(X, y).predict(X)).all()
    assert predicted.mean() == pytest.approx(y.mean())
    assert rows < 50 or predicted == pytest.approx(y)


@pytest.mark.parametrize("X", [np.ones((30, 2)), [[f"p{i}"] for i in range(30)]])
def test_a_table_with_nothing_to_use_gives_a_constant(quick, X):
    model = FeatRegressor(**quick).fit(X, np.arange(30))
    assert model.predict(X) == pytest.approx(np.full(30, 14.5))
    assert model.coef_.tolist() == [0]


@pytest.mark.parametrize("values", [[True, False], ["oak", "elm"]])
def test_a_table_without_numbers(quick, values):
    X, y = pd.DataFrame({"c": values * 30}), [1.0, 3.0] * 30
    assert FeatRegressor(**quick).fit(X, y).predict(X) == pytest.approx(y)


def test_sparse_and_dense_give_the_same_model(problem, quick):
    X, y = problem[0].clip(lower=0).to_numpy(), problem[1]
    dense, thin = (FeatRegressor(**quick).fit(form, y) for form in (X, sparse.csr_array(X)))
    assert_array_equal(thin.predict(sparse.csr_array(X)), dense.predict(X))


def test_several_targets_share_the_features(problem, quick):
    X = problem[0]
    Y = pd.DataFrame({"up": X.a + X.b, "down": X.a - X.b})
    model = FeatRegressor(**quick).fit(X, Y)
    assert model.coef_.shape == (2, len(model.features_))
    assert_allclose(model.predict(X), Y, atol=1e-6)


def test_formulas_use_the_summaries_of_a_series(quick):
    trend, level = np.random.default_rng(0).normal(size=(2, 100))
    events = pd.DataFrame({"id": np.arange(400) // 4, "day": np.arange(400) % 4})
    events["glucose"] = level[events.id] + trend[events.id] * events.day
    X = feat.attach_series(pd.DataFrame({"id": range(100)}), events)
    model = FeatRegressor(**quick).fit(X[:70], trend[:70])
    assert model.features_.formula.tolist() == ["slope(glucose)"]
    assert model.predict(X[70:]) == pytest.approx(trend[70:])


def test_a_fit_is_silent_and_leaves_no_files(problem, quick, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    FeatRegressor(**quick).fit(*problem)
    assert not list(tmp_path.iterdir())
    assert capsys.readouterr().out == ""


def test_progress_goes_to_standard_error_beside_the_callback(problem, quick, capsys):
    model = FeatRegressor(**quick, verbosity=1, callback=lambda row: True).fit(*problem)
    assert model.stop_reason_ == "callback"
    assert "generation" in capsys.readouterr().err


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_predicts(regressor, problem):
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_array_equal(pool.apply(regressor.predict, (problem[0],)), regressor.predict(problem[0]))
