"""`summary` with groups, and with a row for each level or knot, against statsmodels."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

from feat.errors import InputError
from tests.fits import classify, regress

RNG = np.random.default_rng(0)
SUBJECT = np.arange(600) // 5
X = pd.DataFrame(
    {"x": RNG.uniform(0, 4, 600), "town": RNG.choice(["a", "b", "c"], 120, p=[0.2, 0.5, 0.3])[SUBJECT]}
)
TRUTH = abs(X.x - 2) + X.town.map({"a": 0.0, "b": 0.5, "c": -0.7}) + 0.5 * RNG.normal(size=120)[SUBJECT]
Y = TRUTH + 0.3 * RNG.normal(size=600)
CLUSTERED = {"cov_type": "cluster", "cov_kwds": {"groups": SUBJECT, "use_correction": False}, "use_t": True}
DESIGN = pd.DataFrame({"x": X.x, "a": X.town == "a", "c": X.town == "c", "1": 1}).astype(float)


def by_level(table):
    return table.set_index(table.level.mask(table.level == "", table.formula))


@pytest.mark.parametrize("kind", ["number", "count", "class"])
def test_each_level_against_the_commonest_with_errors_by_group(kind):
    terms = {"required_features": ["x", "effect(town)"], "gens": 0}
    if kind == "number":
        y, model, theirs = Y, regress(X, Y, **terms), sm.OLS(Y, DESIGN)
    elif kind == "count":
        y = np.random.default_rng(1).poisson(np.exp(TRUTH))
        model, theirs = regress(X, y, loss="poisson", **terms), sm.GLM(y, DESIGN, sm.families.Poisson())
    else:
        y = Y > 1
        model, theirs = classify(X, y, **terms), sm.GLM(1.0 * y, DESIGN, sm.families.Binomial())
    expected = theirs.fit(**CLUSTERED)
    table = by_level(model.summary(X, y, groups=[f"s{each}" for each in SUBJECT]))
    assert table.loc["b", ["coefficient", "std_error"]].tolist() == [0, 0]
    np.testing.assert_allclose(table.coefficient[DESIGN.columns], expected.params, rtol=1e-5)
    np.testing.assert_allclose(table.std_error[DESIGN.columns], expected.bse, rtol=1e-4)
    np.testing.assert_allclose(table.loc[DESIGN.columns, ["low", "high"]], expected.conf_int(), atol=1e-4)


def test_each_knot_of_a_curve():
    model = regress(X, Y, required_features=["curve(x)"], gens=0)
    table = model.summary(X, Y)
    own = table[table.formula == "curve(x)"]
    knots = own.level.astype(float).to_numpy()
    hats = np.column_stack([np.interp(X.x, knots, unit) for unit in np.eye(len(knots))])
    is_free = own.std_error.to_numpy() > 0
    expected = sm.OLS(Y, sm.add_constant(hats[:, is_free], prepend=False)).fit(cov_type="HC0")
    assert len(knots) > 2 and (~is_free).sum() == 1
    np.testing.assert_allclose(table[table.std_error > 0].coefficient, expected.params, atol=1e-8)
    np.testing.assert_allclose(table[table.std_error > 0].std_error, expected.bse, rtol=1e-6)


def test_slopes_need_no_base_and_a_cross_table_needs_more():
    terms = ["effect(town)*x", "effect(town)", "effect(town, x)"]
    table = regress(X, Y + X.x * (X.town == "a"), required_features=terms, gens=0).summary(X, Y)
    assert table.std_error.notna().all()
    assert (table.std_error == 0).groupby(table.formula).sum()[terms].tolist() == [0, 1, 3]


def test_absent_and_new_levels_leave_the_others_as_they_are():
    model = regress(X, Y, required_features=["effect(town)"], gens=0)
    table = by_level(model.summary(X.assign(town=X.town.replace("a", "new")), Y))
    assert table.coefficient.isna().tolist() == [True, False, False, False]
    assert table.coefficient["c"] == pytest.approx(Y[X.town == "c"].mean() - Y[X.town == "b"].mean())


def test_several_classes_have_rows_for_each_level():
    y = np.digitize(Y, [0.5, 1.5])
    table = classify(X, y, required_features=["effect(town)"], gens=0).summary(X, y)
    coef = table[table.level == "c"].set_index("output").sort_index().coefficient.to_numpy()
    expected = sm.MNLogit(y, DESIGN.drop(columns="x")).fit(disp=0).params.loc["c"]
    np.testing.assert_allclose(coef[1:] - coef[0], expected, rtol=1e-4)


def test_a_very_long_table_keeps_one_row():
    X = pd.DataFrame({"shop": [f"s{each // 5}" for each in range(3000)]})
    y = np.repeat(np.random.default_rng(0).normal(size=600), 5) + np.sin(np.arange(3000))
    table = regress(X, y, required_features=["effect(shop)"], gens=0).summary(X, y)
    assert table.formula.tolist() == ["effect(shop)", "1"]


def test_the_report_lists_the_levels(tmp_path):
    regress(X, Y, required_features=["effect(town)"], gens=0).report(tmp_path / "report.html", X, Y)
    page = (tmp_path / "report.html").read_text()
    assert "<td>c</td>" in page and ">base</td>" in page


@pytest.mark.parametrize(
    ("groups", "message"),
    [([1] * 600, "one group"), ([1, 2], "must match"), ([None, *SUBJECT[1:]], "missing")],
)
def test_bad_groups_are_refused(groups, message):
    with pytest.raises(InputError, match=message):
        regress(X, Y, gens=0).summary(X, Y, groups=groups)
