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
    assert sorted(model.refit(X, y).features_.formula) == sorted(model.features_.formula)
    with_offset = regress(X, Y, offset="2*x1", gens=1).refit(X, Y, add=["x2"])
    assert with_offset.features_.formula.tolist()[-2:] == ["x2", "2*x1"]
