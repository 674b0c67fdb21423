import numpy as np
import pandas as pd
import pytest

import feat
from tests.fits import assert_formula_is_model, assert_front, noise, regress

pytestmark = pytest.mark.filterwarnings("error")
X = pd.DataFrame(np.random.default_rng(0).uniform(0.5, 3, (150, 4)), columns=["t", "a", "b", "idle"])
X["batch"] = np.resize(["u", "v", "w"], 150)
t, a, b = X.t, X.a, X.b
RATE = 7 * np.exp(-0.3 * a / b**2 * t) + 1


def written(model):
    return model.archive_.query("chosen").formula.item()


@pytest.mark.parametrize(
    ("form", "y", "expected", "constants"),
    [
        ("A*exp(-k*?(a, b)*t) + c", RATE, "A*exp(-k*a/b**2*t) + c", {"A": 7, "k": 0.3, "c": 1}),
        ("V*t/(?(a, b) + t)", 9 * t / (0.4 * a * b + t), "V*t/(0.4*a*b + t)", {"V": 9}),
        ("?(a)*t + ?(b)", t / a - 3 * b**2, "1/a*t - 3*b**2", {}),
        ("t**n/?(a/b)", t**1.7 / (1 + a / b), "t**n/(1 + a/b)", {"n": 1.7}),
        (
            "?(batch)*t/(K + t)",
            (2 + (X.batch == "v")) * t / (4 + t),
            '(2 + (batch == "v"))*t/(K + t)',
            {"K": 4},
        ),
    ],
)
def test_the_parts_are_found_with_the_constants(form, y, expected, constants):
    model = regress(X, y, form=form, constants=list(constants), gens=20)
    assert written(model) == expected and model.stop_reason_ == "exact"
    np.testing.assert_allclose(model.constants_.value, list(constants.values()), rtol=1e-9)
    np.testing.assert_allclose(model.predict(X), y, rtol=1e-9)


def test_under_noise_it_is_a_model_like_any_other(tmp_path):
    data, rows = X.drop(columns="batch"), []
    y = 50 * t / (0.8 + t) * np.exp(-1.3 / a) + 0.05 * noise(150)
    given = {
        "form": "V*t/(K + t)*?(a)",
        "constants": ["V", "K"],
        "gens": 20,
        "checkpoint": tmp_path / "state",
    }
    model = regress(data, y, callback=rows.append, **given)
    assert written(model).startswith("V*t/(K + t)*exp(-1.")
    assert (abs(model.constants_.value - [50, 0.8]) < 3 * model.constants_.std_error).all()
    assert [row["generation"] for row in rows] == model.history_.generation.tolist() == list(range(1, 21))
    assert_front(model)
    assert_formula_is_model(model, data)
    assert regress(data, y, **given).get_model() == model.get_model()

    model.save(tmp_path / "model.json")
    loaded = feat.load(tmp_path / "model.json")
    low, high = loaded.predict_interval(data).T
    assert 0.85 < np.mean((low < y) & (y < high)) < 0.98
    other = loaded.refit(data, 20 * t / (0.5 + t) * np.exp(-2.1 / a))
    assert written(other) == "V*t/(K + t)*exp(-2.1/a)" and not len(other.history_)


def test_a_callback_stops_it_with_a_whole_model():
    model = regress(
        X, RATE + 0.1 * noise(150), form="?(a)*?(b, t) + c", constants=["c"], callback=lambda row: True
    )
    assert model.stop_reason_ == "callback" and len(model.history_) == 1
    assert "?" not in written(model) and model.score(X, RATE) > 0.5
