"""What a user does with a model of curves, cross tables and slopes, in every kind of fit."""

import pickle

import numpy as np
import pandas as pd
import pytest

import feat
from feat.cli import main
from feat.errors import InputError
from tests.fits import regress

ROWS, RNG = 900, np.random.default_rng(0)
X = pd.DataFrame(
    {
        "age": RNG.integers(18, 90, ROWS).astype(float),
        "area": RNG.uniform(30, 200, ROWS).round(1),
        "income": RNG.uniform(1, 9, ROWS).round(2),
        "town": RNG.choice(list("ABCD"), ROWS),
        "shift": RNG.choice(["day", "late", "night"], ROWS),
    }
)
TOWN, SHIFT = (X[name].astype("category").cat.codes.to_numpy() for name in ("town", "shift"))
SIGNAL = np.interp(X.age, [18, 40, 70, 90], [2, -1, 1.5, -1]) + (TOWN + SHIFT) % 3
SIGNAL = SIGNAL + (TOWN - 1.5) * X.area / 150 + (X.income > 4) * (SHIFT - 1) - 1.3
Y = SIGNAL + 0.2 * RNG.normal(size=ROWS)
TERMS = ["curve(age)", "effect(town, shift)", "effect(town)*area", "effect(shift, income)"]
FITS = {
    "regression": (feat.FeatRegressor(), Y),
    "targets": (feat.FeatRegressor(), pd.DataFrame({"u": Y, "v": X.age / 9 - 2 * Y})),
    "classes": (feat.FeatClassifier(), np.digitize(2 * SIGNAL + RNG.logistic(size=ROWS), [-1, 1])),
    "counts": (feat.FeatRegressor(loss="poisson"), RNG.poisson(np.exp(1 + SIGNAL / 2))),
    "survival": (
        feat.FeatSurvival(),
        pd.DataFrame({"time": RNG.exponential(np.exp(-SIGNAL)), "event": True}),
    ),
}
NEW = X[:6].assign(age=[np.nan, -5, 500, 40, 41, 42], town=["A", "B", "C", "new", None, "D"])


@pytest.fixture(scope="module", params=FITS)
def fit(request):
    model, y = FITS[request.param]
    return model.set_params(required_features=TERMS, gens=0, n_jobs=1, random_state=0).fit(X, y), y


@pytest.fixture(scope="module")
def model():
    return regress(X, Y, required_features=TERMS, gens=0)


def linear(model, rows):
    """(rows, outputs)"""
    values = getattr(model, "decision_function", model.predict)(rows).reshape(len(rows), -1)
    return np.log(values) if model.get_params().get("loss") == "poisson" else values


def test_a_stored_model_and_its_export_are_the_same_model(fit, tmp_path):
    model, _ = fit
    assert set(TERMS) <= set(model.features_.formula)
    model.save(tmp_path / "model.json")
    for twin in feat.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(model)):
        assert np.array_equal(linear(twin, NEW), linear(model, NEW)) and twin.get_model() == model.get_model()
        pd.testing.assert_frame_equal(twin.effects(), model.effects())
    exec(model.to_python(), exported := {})
    np.testing.assert_allclose(exported["predict"](NEW), model.predict(NEW), rtol=1e-12, atol=1e-12)


def test_reasons_add_up_and_effects_are_the_mean_change(fit):
    model, _ = fit
    expected = linear(model, NEW)
    reasons = model.explain(NEW).to_numpy().reshape(len(NEW), -1, expected.shape[1])
    np.testing.assert_allclose(reasons.sum(axis=1), expected, atol=1e-12)
    for name, own in model.effects().groupby("column"):
        means = np.array(
            [linear(model, X.assign(**{name: value})).mean(0) for value in own.value.unique()[::3]]
        )
        effects = own.effect.to_numpy().reshape(means.shape[1], -1).T[::3]
        np.testing.assert_allclose(effects - effects[0], means - means[0], atol=1e-9)


def test_a_table_is_confirmed_knot_by_knot_and_refitted(fit):
    model, y = fit
    terms = model.summary(X, y).query("formula == 'curve(age)'")
    terms = terms[terms.output == terms.output.iloc[0]] if "output" in terms else terms
    at_knots = X.iloc[[0] * len(terms)].assign(age=terms.level.to_numpy(float))
    shipped = np.reshape(linear(model, at_knots), (len(terms), -1))[:, 0]
    assert 0.7 < np.polyfit(shipped, terms.coefficient, 1)[0] < 1.5
    again = model.refit(X, y, drop=["effect(town)*area"], add=["effect(shift)*area/income"])
    assert set(again.features_.formula) - set(model.features_.formula) == {"effect(shift)*area/income"}
    assert "effect(town)*area" not in set(again.features_.formula)
    assert model.refit(X, y).score(X, y) == pytest.approx(model.score(X, y), abs=0.02)


def test_a_refit_keeps_a_cross_table_s_bands(model):
    def bands(fitted):
        return fitted.get_model().partition("effect(shift, income):\n")[2].splitlines()[0].split()

    rows = X.income > 2.5
    assert bands(model.refit(X[rows], Y[rows])) == bands(model)


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        (X.town == "A", ["curve(age)", "effect(shift)", "area", "effect(shift, income)"]),
        (X["shift"] == "day", ["curve(age)", "effect(town)", "effect(town)*area", "curve(income)"]),
        (X.town != "A", TERMS),
    ],
)
def test_a_refit_on_some_rows_keeps_what_they_can_tell(model, rows, expected):
    again = model.refit(X[rows], Y[rows], drop=set(model.features_.formula) - {*TERMS})
    assert sorted(again.features_.formula) == sorted(expected) and again.score(X[rows], Y[rows]) > 0.9


def test_a_warm_start_and_a_printed_model_carry_their_tables_on(model):
    warm = regress(X, Y, required_features=TERMS, gens=0, warm_start=True)
    assert warm.set_params(required_features=None).fit(X[:700], Y[:700]).score(X, Y) > 0.95
    assert (
        regress(X, Y, starting_features=[model.archive_.query("chosen").formula.item()], gens=0).score(X, Y)
        > 0.95
    )


def test_functions_without_curve_give_none():
    y = np.interp(X.age, [18, 30, 40, 55, 70, 90], [2, -1, 1, -2, 1.5, -1]) + 0.2 * RNG.normal(size=ROWS)
    assert "curve(age)" in regress(X[["age"]], y, gens=1, functions=["add", "curve"]).get_model()
    assert "curve" not in " ".join(regress(X[["age"]], y, gens=1, functions=["add", "mul"]).archive_.formula)


@pytest.mark.parametrize(
    ("text", "term"),
    [
        ("-2*curve(age)", "curve(age)"),
        ("3*area*effect(town)", "effect(town)*area"),
        ("effect(town)*area*income", "effect(town)*area*income"),
        ("effect( age )", "effect(age)"),
        ("effect(town)/income", "effect(town)*(1/income)"),
    ],
)
def test_a_table_may_be_written_in_other_ways(text, term):
    assert term in regress(X, Y, required_features=[text], gens=0).features_.formula.tolist()


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"required_features": ["curve(town)"]}, "not a category"),
        ({"required_features": ["curve(2)"]}, "needs a column of its own"),
        ({"starting_features": ["effect(town, town)"]}, "needs a column of its own"),
        ({"required_features": ["curve(age)*area"]}, "as a term of its own"),
        ({"offset": "curve(age)"}, "is not fitted"),
        ({"functions": ["zigzag"]}, "split_c, .*curve"),
    ],
)
def test_a_table_in_the_wrong_place_is_refused(params, message):
    with pytest.raises(InputError, match=message):
        regress(X, Y, gens=0, **params)


def test_a_function_holds_no_table_and_a_transformer_starts_from_what_is_inside_one():
    with pytest.raises(InputError, match="can only be a whole term"):
        feat.Function("bent", "curve(a)*b")
    starts = ["curve(area/income)", "effect(town, age)"]
    given = feat.FeatTransformer(starting_features=starts, gens=1, pop_size=32, n_jobs=1, random_state=0)
    assert given.fit(X[:300], np.log(X.area / X.income)[:300]).features_.formula.tolist() == ["area/income"]


def test_the_commands_show_and_apply_it(model, tmp_path, capsys):
    model.save(tmp_path / "model.json")
    NEW.to_csv(tmp_path / "new.csv", index=False)
    assert main(["show", str(tmp_path)]) == 0 and "curve(age):\n    at " in capsys.readouterr().out
    assert main(["predict", str(tmp_path), f"{tmp_path}/new.csv", "--explain", f"-o{tmp_path}/out.csv"]) == 0
    found = pd.read_csv(tmp_path / "out.csv")
    assert found.prediction.to_numpy() == pytest.approx(model.predict(NEW)) and "from curve(age)" in found


@pytest.mark.parametrize("copies", [1, 3])
def test_effects_follow_the_sample_weights(copies):
    rows = pd.DataFrame({"dose": RNG.uniform(0, 1, 500 * copies), "smoker": np.arange(500 * copies) % 2 == 0})
    weights = np.where(rows.smoker, 4.5, 0.5)
    fitted = regress(rows, 10 * rows.dose * rows.smoker, weights, required_features=["dose*smoker"], gens=0)

    def slope(effects):
        own = effects[effects.column == "dose"]
        return np.ptp(own.effect) / np.ptp(own.value)

    assert slope(fitted.effects()) == slope(pickle.loads(pickle.dumps(fitted)).effects())
    assert [slope(fitted.effects()), slope(fitted.effects(rows, weights))] == pytest.approx([9, 9], abs=0.2)
    assert slope(fitted.effects(rows)) == pytest.approx(5, abs=0.3)
