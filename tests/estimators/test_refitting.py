import numpy as np
import pytest

from feat.errors import InputError
from tests.fits import classify, noise, regress, table

X = table().assign(town=np.array(list("abcdefgh"))[np.arange(500) % 8])
TOWNS = np.array([3, -2, 1, 0, -4, 2, 5, -1])[np.arange(500) % 8]
Y = 4 * np.exp(0.5 * X.x0) + 2 * X.x1 + TOWNS + 0.1 * noise()


@pytest.fixture(scope="module")
def model():
    return regress(X, Y, required_features=["exp(0.4*x0)", "x1", "effect(town)"], gens=0)


def test_all_the_numbers_are_tuned_on_the_new_rows(model):
    before, y = model.get_model(), np.exp(0.8 * X.x0) - X.x1 - TOWNS + 0.1 * noise()
    again = model.refit(X.iloc[:, ::-1], y)
    assert again.score(X, y) > 0.999 and len(again.features_) == 3 and len(again.archive_) == 1
    assert np.diff(again.predict_interval(X)).mean() == pytest.approx(0.33, rel=0.15)
    assert model.get_model() == before and again.get_params() == model.get_params()


def test_terms_are_struck_and_added(model):
    name = model.features_.set_index("formula").name["x1"]
    edited = model.refit(X, Y, drop=[name, "effect(town)"], add="x3")
    assert sorted(text[:3] for text in edited.features_.formula) == ["exp", "x3"]
    constant = model.refit(X, Y, drop=model.features_.name)
    assert constant.predict(X) == pytest.approx(Y.mean(), abs=0.1)
    with pytest.raises(InputError, match="'feat9', which is not a fitted feature"):
        model.refit(X, Y, drop="feat9")


def test_several_classes_and_an_offset():
    y = np.digitize(X.x0 + TOWNS + noise(), [-1, 2])
    model = classify(X, y, gens=1)
    assert model.coef_.any(axis=0).all()
    assert sorted(model.refit(X, y).features_.formula) == sorted(model.features_.formula)
    with_offset = regress(X, Y, offset="2*x1", gens=1).refit(X, Y, add=["x2"])
    assert with_offset.features_.formula.tolist()[-2:] == ["x2", "2*x1"]


def test_the_rows_of_one_town(model):
    rows = X.town == "a"
    again = model.refit(X[rows], Y[rows])
    assert again.score(X[rows], Y[rows]) > 0.999 and len(again.features_) == 2
    assert "cannot give them a coefficient: effect(town)." in again.get_model()


def test_rows_that_lack_a_level_a_gap_or_any_spread():
    gappy = X.assign(x2=X.x2.mask(X.x3 > 2))
    terms = ['x0*(town == "b")', 'x1*(town == "c")', "missing(x2)", "x3 > 2.5", 'town == "h"']
    model = regress(gappy, Y, required_features=terms, gens=0)
    rows = (X.x3 < 2) & X.town.isin(["c", "h"])
    y = 3 * X.x1 * (X.town == "c") + 2 * (X.town == "h")
    assert model.refit(gappy[rows], y[rows]).predict(gappy[rows]) == pytest.approx(
        y[rows].to_numpy(), abs=1e-6
    )
    only_c = model.refit(gappy, y, sample_weight=1.0 * (rows & (X.town == "c")))
    assert only_c.predict(gappy) == pytest.approx(3 * X.x1.to_numpy(), abs=1e-6)
