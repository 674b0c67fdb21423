"""The exports of a real fit, against the estimator's own methods."""

import numpy as np
import pandas as pd
import pytest

import feat


@pytest.fixture(scope="module")
def fit():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "dose (mg/kg)": np.where(rng.random(200) < 0.1, np.nan, rng.uniform(1, 4, 200)),
            "lambda": rng.choice(["it's", "größe", None], 200),
            "day": pd.to_datetime(rng.integers(1.6e9, 1.7e9, 200), unit="s"),
        }
    )
    y = 3 / X["dose (mg/kg)"].fillna(0.5) + 2 * (X["lambda"] == "it's") + X["day"].dt.month / 4
    model = feat.FeatRegressor(gens=3, pop_size=32, n_jobs=1, random_state=0).fit(X, y)
    X.loc[:3, "dose (mg/kg)"] = [0.0, -2.0, 1e6, np.inf]
    X.loc[4, ["lambda", "day"]] = ["new", pd.NaT]
    return model, X, y.std()


def test_an_export_equals_predict_and_transform(run, fit):
    model, X, spread = fit
    found = run(model._fit.model, X)
    assert len(model.features_) >= 3
    np.testing.assert_allclose(found["prediction"], model.predict(X), rtol=0, atol=1e-9 * spread)
    features = np.column_stack([found[name] for name in model.get_feature_names_out()])
    np.testing.assert_allclose(features, model.transform(X), rtol=1e-10)


@pytest.fixture(scope="module")
def study():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.uniform(1, 4, (200, 3)), columns=["age", "dose", "known"])
    y = pd.DataFrame({"time": rng.exponential(1 / (X.age * X.known)), "event": rng.random(200) < 0.8})
    given = {"required_features": ["log(age)*dose"], "offset": "log(known)", "monotonic_cst": {"age": 1}}
    model = feat.FeatSurvival(gens=0, n_jobs=1, **given).fit(X, y)
    X.loc[:3, ["age", "dose"]] = [[-50, 2], [2, -3], [1e9, 1e9], [np.nan, 0]]
    return model, X


def test_an_export_has_the_offset_and_the_guards_of_a_monotone_cox_model(run, study):
    model, X = study
    assert model._fit.model.features[0].held
    np.testing.assert_allclose(run(model._fit.model, X)["prediction"], model.predict(X), rtol=1e-10)


@pytest.mark.parametrize("names", [None, ["flat", "a", "b"], ["x2", "x0", "x1"]])
def test_exported_python_finds_an_arrays_columns_after_one_was_left_out(names):
    X = np.column_stack([np.ones(50), np.random.default_rng(0).normal(size=(50, 2))])
    y = 2 * X[:, 1] - X[:, 2]
    model = feat.FeatRegressor(gens=1, pop_size=32, n_jobs=1, random_state=0)
    exported = {}
    exec(model.fit(pd.DataFrame(X, columns=names), y).to_python(), exported)
    np.testing.assert_allclose(exported["predict"](X), y, atol=1e-9)


@pytest.fixture(scope="module")
def banded():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "dose": np.where(rng.random(900) < 0.1, np.nan, rng.uniform(1, 4, 900)),
            "age": np.where(rng.random(900) < 0.1, np.nan, rng.integers(20, 60, 900)),
            "town": rng.choice(["it's", "größe", "=1", None], 900),
        }
    )
    y = X.dose.fillna(7) + 2 * X.town.isna() + 3 * (X.age >= 40) * (X.town == "=1") + X.age.isna()
    given = {"terms": "bands", "gens": 1, "pop_size": 32, "n_jobs": 1, "random_state": 0}
    model = feat.FeatRegressor(**given).fit(X, y + rng.normal(0, 0.3, 900))
    X.loc[:4, "dose"], X.loc[:4, "age"] = [1.5, 2.0, 2.5, -1e6, np.inf], [39, 39.5, 40, 1e6, np.nan]
    X.loc[:4, "town"] = ["=1", "=1", "=1", "new", "=1"]
    return model, X[:80]


def test_an_export_has_the_bands_and_their_gaps(run, banded):
    model, X = banded
    assert {"effect(dose)", "effect(age, town)", "missing(town)"} <= set(model.features_.formula)
    np.testing.assert_allclose(run(model._fit.model, X)["prediction"], model.predict(X), rtol=0, atol=1e-9)


def test_so_do_sympy_and_latex(banded):
    model, _ = banded
    expression = model.to_sympy()
    zeros = dict.fromkeys(expression.free_symbols, 0)
    rows = pd.DataFrame({"dose": [2.2, np.nan], "age": 30, "town": "it's"})
    for gap, expected in enumerate(model.predict(rows)):
        given = {"dose": 2.2, "age": 30, "missing(dose)": gap, 'town == "it\'s"': 1}
        values = zeros | {each: given[each.name] for each in zeros if each.name in given}
        assert float(expression.subs(values)) == pytest.approx(expected)
    assert r"\textit{missing}" in model.to_latex()


def test_an_export_of_a_form_has_its_levels(run):
    X = pd.DataFrame({"x": np.linspace(0.1, 1, 24), "run": np.resize([10, 20, 30], 24)})
    X["wet"] = X.index % 2 == 0
    y = X.run * np.arctan(3 * X.x) + np.arcsin(X.x / 2) * (1 + X.wet) + X.run / 7
    form = "a[run]*arctan(k*x) + b[wet]*arcsin(x/2) + run/7"
    model = feat.FeatRegressor(form=form, constants=["a", "k", "b"], random_state=0).fit(X, y)
    np.testing.assert_allclose(model.predict(X), y, rtol=1e-9)
    X.loc[:1, ["x", "run"]] = [[5, 10], [0.5, 40]]
    np.testing.assert_allclose(run(model._fit.model, X)["prediction"], model.predict(X), rtol=1e-10)
