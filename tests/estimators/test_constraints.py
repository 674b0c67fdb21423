import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Lasso

import feat
from feat.errors import InputError
from tests.fits import classify, every_row, noise, regress, table

X = table(800).assign(x0=lambda X: X.x0 + 3.5, x1=lambda X: X.x1 + 4, town=np.arange(800) % 3)
X = X.astype({"town": "category"}).assign(x3=X.x3.mask(X.index % 9 == 0))
STEPS = np.r_[-1e300, -1e6, np.linspace(-9, 12, 120), 1e3, 1e200]


def assert_monotone(predict, signs):
    rng = np.random.default_rng(0)
    rows = X.sample(25, random_state=0)
    rows.iloc[:15, :4] = rng.choice([*STEPS[:40:3], 0, 50, 1e3, np.nan], (15, 4))
    for name, sign in signs.items():
        values = predict(rows.loc[rows.index.repeat(len(STEPS))].assign(**{name: np.tile(STEPS, 25)}))
        values = np.reshape(values, (25, len(STEPS), -1))
        assert (sign * np.diff(values, axis=1) >= -1e-12 * abs(values[:, 1:])).all()


@pytest.mark.parametrize(
    "more", [{}, {"clip": False, "random_state": 1}, {"ml": Lasso(0.01)}, {"loss": "huber"}]
)
def test_every_model_of_the_archive_is_monotone_on_any_row_even_against_the_data(more):
    y = (
        3 * np.log(X.x0)
        + 2 * np.sin(2 * X.x0)
        + X.x0 * X.x2
        - X.x1**2 / 4
        + X.x3.fillna(3)
        + 0.3 * noise(800)
    )
    signs = {"x0": 1, "x1": -1, "x3": -1}
    model = regress(X, y, monotonic_cst=signs, **more)
    assert model.score(X, y) > 0.75
    for row in every_row(model):
        assert_monotone(row.predict, signs)


def test_a_true_constraint_costs_nothing_and_holds_once_saved_and_exported(tmp_path):
    y = 4 * np.log(X.x0) + X.x0 * X.x1 / 2 + X.x2**2 + 0.3 * noise(800)
    model = regress(X, y, monotonic_cst=[1, 1, 0, 0, 0])
    assert model.score(X, y) > regress(X, y).score(X, y) - 0.005
    assert "x0 to [" in model.get_model(guards=True)
    model.save(tmp_path / "model.json")
    exported = {}
    exec(model.to_python(), exported)
    for predict in feat.load(tmp_path / "model.json").predict, exported["predict"]:
        np.testing.assert_allclose(predict(X), model.predict(X))
        assert_monotone(predict, {"x0": 1, "x1": 1})
    model.report(tmp_path / "report.html")
    assert "never falls as x0 rises" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_a_line_goes_on_beyond_the_data_and_a_date_has_no_season():
    line = regress(X, 2 * X.x0 + noise(800), monotonic_cst={"x0": 1}, gens=1)
    assert line.predict(X.assign(x0=100)).min() > 190
    days = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=800)})
    y = np.arange(800) / 200 + (days.day.dt.month == 7) + 0.1 * noise(800)
    assert (np.diff(regress(days, y, monotonic_cst={"day": 1}).predict(days)) >= -1e-12).all()


def test_two_classes():
    model = classify(X, np.sin(X.x0) + X.x2 + noise(800) > 0, monotonic_cst={"x0": -1})
    assert_monotone(model.decision_function, {"x0": -1})
    with pytest.raises(InputError, match="two classes"):
        classify(X, np.arange(800) % 3, monotonic_cst={"x0": 1})


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"monotonic_cst": {"town": 1}}, "'town', which is a category"),
        ({"monotonic_cst": {"twon": 1}}, "'twon', which is not a column.*town"),
        ({"monotonic_cst": {"x0": 2}}, "must be 1, -1 or 0"),
        ({"monotonic_cst": [1]}, "1 entries, but X has 5"),
        ({"monotonic_cst": {"x0": 1}, "offset": "x0"}, "the offset sets"),
        ({"monotonic_cst": {"x0": 1}, "required_features": ["sin(2*x0)"]}, r"sin\(2\*x0\).*monotone in 'x0'"),
        ({"monotonic_cst": {"x0": -1}, "required_features": ["log(x0)"]}, r"log\(x0\).*the other way"),
    ],
)
def test_bad_constraints(params, message):
    with pytest.raises(InputError, match=message):
        regress(X, X.x0 + noise(800), **params)
