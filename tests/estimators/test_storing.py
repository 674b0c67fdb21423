"""A saved or pickled estimator is the one that was fitted."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Lasso, Ridge
from sklearn.pipeline import make_pipeline

import feat
from feat.errors import InputError
from tests.fits import regress

RELEASED = Path(__file__).parents[1] / "released"
_rng = np.random.default_rng(0)
X = pd.DataFrame(
    {"dose": _rng.uniform(0, 10, 300), "smoker": _rng.random(300) < 0.3, "age": _rng.normal(size=300)}
)
y = 3 * X.dose * X.smoker + X.age + _rng.normal(size=300)


def saved(model, folder):
    model.save(folder / "model.json")
    return feat.load(folder / "model.json")


@pytest.fixture(scope="module")
def model():
    return regress(X, y, gens=0, required_features=["dose*smoker"], starting_features=["age"])


@pytest.mark.parametrize("stored", [saved, lambda model, _: pickle.loads(pickle.dumps(model))])
def test_effects_are_those_of_the_fitted_model(model, stored, tmp_path):
    loaded = stored(stored(model, tmp_path), tmp_path)
    for row in range(len(model.archive_)):
        pd.testing.assert_frame_equal(loaded.select(row).effects(), model.select(row).effects())
    dose = loaded.effects().query("column == 'dose'")
    assert np.polyfit(dose.value.astype(float), dose.effect, 1)[0] == pytest.approx(
        3 * X.smoker.mean(), rel=0.03
    )


def test_the_report_has_them_and_the_file_has_no_rows(model, tmp_path):
    saved(model, tmp_path).report(tmp_path / "report.html")
    page, text = ((tmp_path / name).read_text() for name in ("report.html", "model.json"))
    assert "as dose goes from" in page and "no effect" not in page and "averaged over training rows" in page
    assert {value for value in X.dose if repr(value) in text} == {X.dose.min(), X.dose.max()}


def test_an_older_file_warns_that_it_has_no_averages():
    with pytest.warns(UserWarning, match=r"older feat.*effects\(X\)"):
        feat.load(RELEASED / "52a6133/regressor.json").effects()


def test_refit_keeps_the_linear_model_and_the_users_functions(tmp_path):
    functions = ["mul", feat.Function("hypot", "sqrt(a**2 + b**2)")]
    model = regress(X, y, gens=1, ml=Lasso(0.5), functions=functions)
    loaded, add = saved(model, tmp_path), ["hypot(dose, age)"]
    assert loaded.functions == functions and repr(loaded.ml_) == "Lasso(alpha=0.5)"
    assert loaded.refit(X, y, add=add).get_model() == model.refit(X, y, add=add).get_model()


class Own(Ridge):
    pass


def test_what_a_file_cannot_hold_is_an_error_when_it_is_needed(tmp_path):
    model = regress(X, y, gens=1, ml=Own(), callback=lambda row: False)
    loaded = saved(saved(model, tmp_path), tmp_path)
    np.testing.assert_allclose(loaded.ml_.predict(loaded.transform(X)), model.predict(X))
    for fit in loaded.refit, loaded.fit:
        with pytest.raises(InputError, match=r"could not hold its ml.*set_params\(ml="):
            fit(X, y)
    assert loaded.set_params(ml=Own()).refit(X, y).get_model() == model.refit(X, y).get_model()

    features = feat.FeatTransformer(make_pipeline(Ridge()), gens=1, pop_size=16, n_jobs=1).fit(X, y)
    with pytest.raises(InputError, match=r"estimator .*the model file could not hold"):
        saved(features, tmp_path).fit(X, y)


def test_an_older_file_that_left_out_its_functions_is_refitted_but_not_searched_without_them():
    loaded = feat.load(RELEASED / "52a6133/function.json")
    table = X.rename(columns={"dose": "a", "age": "b"})
    assert loaded.refit(table, np.hypot(X.dose, X.age)).score(table, np.hypot(X.dose, X.age)) > 0.999
    with pytest.raises(InputError, match="could not hold its functions"):
        loaded.fit(table, y)
