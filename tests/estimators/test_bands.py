"""Models of bands, and their scorecards."""

import math
import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.special import expit
from sklearn.linear_model import Ridge

import feat
from feat.errors import InputError
from tests.fits import QUICK, classify, every_row, noise, regress

ROWS = 4000
random = np.random.default_rng(0)
X = pd.DataFrame(
    {
        "age": random.integers(18, 80, ROWS),
        "income": np.where(random.random(ROWS) < 0.1, np.nan, random.uniform(0, 10, ROWS)),
        "town": random.choice(np.array(["a", "b", "c", "d", None]), ROWS),
        "owner": random.random(ROWS) < 0.4,
        "idle": random.normal(size=ROWS),
    }
)
TRUTH = (
    1.5 * (X.age < 25)
    - 1.0 * (X.income >= 2.5)
    + 1.0 * X.income.isna()
    + 1.0 * X.town.isin(["a", "c"])
    - 1.0 * X.town.isna()
    + 0.8 * X.owner
)
Y, EVENT = TRUTH + random.normal(0, 0.5, ROWS), pd.Series(random.random(ROWS) < expit(TRUTH - 1), name="bad")
BANDS = {"terms": "bands", "gens": 1}


@pytest.fixture(scope="module")
def amounts():
    return regress(X, Y, **BANDS)


@pytest.fixture(scope="module")
def risks():
    return classify(X, EVENT, **BANDS)


def holds(band, values):
    """Reads a label as a person would."""
    if band == "all rows":
        return np.ones(len(values), bool)
    if band == "missing":
        return values.isna()
    if values.dtype.kind not in "if":
        return values.astype(str).isin(band.split(", ")) & values.notna()
    if band.startswith("["):
        return values.between(*map(float, band[1:-1].split(",")), inclusive="left")
    if band[0] in "<>":
        return pd.eval(f"values {band}")
    return values.between(float(band.split()[0]), float(band.split()[-1]))


def members(card, rows=X):
    """(bands, rows)."""

    def cell(columns, band):
        sides = zip(columns.split(" x "), band.split(" x "), strict=True)
        return np.all([holds(own, rows.get(name, rows.iloc[:, 0])) for name, own in sides], axis=0)

    pairs = zip(card.column, card.band, strict=True)
    return np.array([np.zeros(len(rows), bool) if b == "any other" else cell(c, b) for c, b in pairs])


def bands_of(card, column):
    return card.band[card.column == column].tolist()


def test_true_steps_get_their_round_edges_like_levels_merge_and_gaps_are_a_band(amounts):
    card = amounts.scorecard()
    assert list(card) == ["column", "band", "rows", "effect", "low", "high", "points"]
    assert bands_of(card, "age") == ["<= 24", ">= 25"]
    assert bands_of(card, "income") == ["< 2.5", ">= 2.5", "missing"]
    assert [each.removesuffix(", any other") for each in bands_of(card, "town")] == [
        "b, d",
        "a, c",
        "missing",
    ]
    assert set(card.column) == {"(base)", "age", "income", "town", "owner"}
    assert abs(amounts.predict(X) - TRUTH).max() < 0.12


def test_the_table_is_the_model(amounts):
    for model in every_row(amounts):
        card = model.scorecard()
        assert members(card).sum(axis=1).tolist() == card.rows.tolist()
        np.testing.assert_allclose(card.effect @ members(card), model.predict(X), atol=1e-9)
    assert amounts.archive_.bands.tolist() == [len(each.scorecard()) - 1 for each in every_row(amounts)]


def test_the_whole_points_are_the_model_on_any_scale(risks):
    card = risks.scorecard()
    assert card.points.dtype.kind == "i"
    np.testing.assert_allclose(
        card.points @ members(card) * math.log(2) / 20, risks.decision_function(X), atol=1e-5
    )
    assert risks.predict_proba(X)[:, 1].sum() == pytest.approx(EVENT.sum(), rel=0.01)
    assert risks.scorecard(40).points.tolist() == (2 * card.points).tolist()
    coarse = risks.scorecard(2).points @ members(card) * math.log(2) / 2 - risks.decision_function(X)
    assert abs(coarse.mean()) < 0.18 and coarse.std() < 0.2


def test_the_intervals_are_those_of_a_logistic_regression_on_the_bands(risks):
    card = risks.scorecard()
    free = (card.low < card.high).to_numpy()
    reference = sm.Logit(EVENT.to_numpy(float), members(card)[free].T * 1.0).fit(disp=False)
    np.testing.assert_allclose((card.high - card.low)[free] / 3.92, reference.bse, rtol=0.08)
    assert (abs(card.effect[free] - reference.params) < 1.5 * reference.bse).all()


def test_rows_of_one_group_widen_the_intervals():
    subject = np.arange(ROWS) % 80
    rows = pd.DataFrame({"arm": subject % 2 == 0})
    y = 3 * rows.arm + random.normal(size=80)[subject] + random.normal(size=ROWS)
    card = feat.FeatRegressor(**QUICK | BANDS).fit(rows, y, groups=subject).scorecard()
    reference = sm.OLS(y, sm.add_constant(rows * 1.0)).fit(cov_type="cluster", cov_kwds={"groups": subject})
    assert (card.high - card.low)[1:].max() / 3.92 == pytest.approx(reference.bse["arm"], rel=0.02)


def test_a_smooth_effect_gets_few_bands_with_enough_rows_and_keeps_its_direction():
    y = X.age / 20 + np.sin(X.age / 4) - X.income.fillna(9) / 4 + random.normal(0, 0.3, ROWS)
    model = regress(X, y, monotonic_cst={"age": 1, "income": -1}, **BANDS)
    assert 4 <= len(bands_of(model.scorecard(), "age")) <= 12 and model.scorecard().rows.min() >= 40
    for card in (each.scorecard().query("band != 'missing'") for each in every_row(model)):
        assert (np.diff(card.effect[card.column == "age"]) > 0).all()
        assert (np.diff(card.effect[card.column == "income"]) < 0).all()
    against = model.refit(X, -y + 3 * (X.age > 50)).scorecard()
    assert (np.diff(against.effect[against.column == "age"]) > 0).all() and not bands_of(against, "income")[
        2:
    ]


def test_a_cross_table_comes_only_where_it_pays_and_is_allowed():
    y = Y + 2.0 * (X.age >= 50) * X.town.isin(["a", "b"])
    model = regress(X, y, **BANDS)
    card = model.scorecard()
    assert [name for name in card.column.unique() if " x " in name] == ["age x town"]
    assert model.score(X, y - Y + TRUTH) > 0.99
    np.testing.assert_allclose(card.effect @ members(card), model.predict(X), atol=1e-9)
    assert model.refit(X, y).scorecard().band.sort_values().tolist() == card.band.sort_values().tolist()
    apart = regress(X, y, interaction_cst=[["age", "income"]], **BANDS)
    assert not any("age x town" in set(each.scorecard().column) for each in every_row(apart))


@pytest.mark.parametrize("loss", ["poisson", "tweedie"])
def test_a_rating_table_balances(loss):
    rows = X.assign(years=random.uniform(0.2, 1, ROWS), size=random.integers(1, 5, ROWS))
    y = random.poisson(np.exp(TRUTH / 2) * rows.years)
    required = ["effect(town)", "effect(size)"]
    model = regress(rows, y, loss=loss, offset="log(years)", required_features=required, **BANDS)
    card, expected = model.scorecard(), model.predict(rows)
    factors = np.where(members(card, rows), card.factor.to_numpy()[:, None], 1).prod(axis=0)
    np.testing.assert_allclose(factors * rows.years, expected, rtol=1e-4)
    own = members(card[card.column.isin(["(base)", "town", "size"])], rows)
    assert len(own) == 1 + 5 + 4
    np.testing.assert_allclose(own @ expected, own @ y, rtol=1e-3)


def test_a_refit_keeps_the_bands(amounts):
    rows = X[X.town != "a"].fillna({"income": 5})
    again = amounts.refit(rows, 2 * Y[rows.index], drop=["effect(owner)"]).scorecard()
    assert bands_of(again, "income") == ["< 2.5", ">= 2.5"] and "owner" not in set(again.column)
    assert {each.removesuffix(", any other") for each in bands_of(again, "town")} - {"any other"} == {
        "b, d",
        "c",
        "missing",
    }
    assert again.effect[again.band == "<= 24"].item() == pytest.approx(3, abs=0.2)


def test_copies_of_a_row_are_all_counted():
    card = regress(pd.concat([X[:300]] * 3), pd.concat([Y[:300]] * 3), **BANDS).scorecard()
    assert card.rows.tolist() == (3 * members(card, X[:300]).sum(axis=1)).tolist()


def test_dates_are_cut_at_the_start_of_a_month():
    rows = pd.DataFrame({"sold": pd.Timestamp("2020-01-01") + pd.to_timedelta(X.idle.rank() // 4, "D")})
    y = 3.0 * (rows.sold >= "2021-03-01") + random.normal(0, 0.5, ROWS)
    assert bands_of(regress(rows, y, order=None, **BANDS).scorecard(), "sold") == [
        "< 2021-03-01",
        ">= 2021-03-01",
    ]


def test_survival_classes_and_quantiles_have_bands_too():
    y = pd.DataFrame({"time": random.exponential(np.exp(-TRUTH)), "event": random.random(ROWS) < 0.8})
    card = (cox := feat.FeatSurvival(**QUICK | BANDS).fit(X, y)).scorecard()
    np.testing.assert_allclose(card.points @ members(card) * math.log(2) / 20, cox.predict(X), atol=1e-5)
    assert np.std(cox.predict(X) - TRUTH) < 0.15

    model = classify(X[:1000], pd.qcut(Y[:1000], 3, labels=list("pqr")).astype(str), **BANDS)
    scores = [own.effect @ members(own) for _, own in model.scorecard().groupby("output")]
    np.testing.assert_allclose(np.transpose(scores), model.decision_function(X), atol=1e-9)
    assert model.score(X[:1000], pd.qcut(Y[:1000], 3, labels=list("pqr")).astype(str)) > 0.7

    upper = regress(X, Y, loss="quantile", quantile=0.9, **BANDS)
    assert np.mean(upper.predict(X) >= Y) == pytest.approx(0.9, abs=0.015)


@pytest.mark.parametrize(("limit", "most"), [("max_dim", 2), ("max_size", 15)])
def test_the_limits_hold_for_the_bands(limit, most):
    model = regress(X, Y, **BANDS, **{limit: most})
    assert 0 < (len(model.features_) if limit == "max_dim" else model.archive_.nodes.max()) <= most
    assert model.score(X, Y) > 0.2


def test_noise_and_tiny_tables_give_the_base_alone():
    assert regress(X, noise(ROWS, 100), **BANDS).scorecard().column.tolist() == ["(base)"]
    assert regress(X[:3], [2.0, 2.0, 2.0], **BANDS).scorecard().effect.tolist() == [2.0]


def test_a_stored_model_keeps_its_scorecard(risks, tmp_path):
    risks.save(tmp_path / "model.json")
    for twin in feat.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(risks)):
        pd.testing.assert_frame_equal(twin.scorecard(), risks.scorecard())
        np.testing.assert_array_equal(twin.predict_proba(X), risks.predict_proba(X))


def test_the_report_has_the_scorecard_its_cost_and_the_balance(risks, tmp_path):
    risks.report(tmp_path / "report.html", X, EVENT)
    page = (tmp_path / "report.html").read_text()
    assert "The scorecard" in page and "&lt;= 24" in page and "Rounding to whole points takes" in page
    balance = page[page.index('id="balance"') : page.index('id="search"')]
    gaps = X.income.isna()
    cells = (gaps.sum(), EVENT[gaps].sum(), f"{risks.predict_proba(X)[gaps, 1].sum():.4g}")
    assert "<td>missing</td>" + "".join(f'<td class="number">{each}</td>' for each in cells) in balance
    assert "<h3>idle</h3>" in balance


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"terms": "band"}, "Did you mean 'bands'"),
        ({"ml": Ridge()}, "cannot go with ml"),
        ({"protected_groups": ["owner"]}, "cannot go with protected_groups"),
        ({"required_features": ["log(age)"]}, r"no table of columns.*effect\(age\)"),
        ({"required_features": ["effect(age, town)"], "interaction_cst": "no_interactions"}, "keeps apart"),
        ({"required_features": ["effect(age, town)"], "monotonic_cst": {"age": 1}}, "breaks monotonic_cst"),
    ],
)
def test_settings_that_bands_cannot_keep_are_refused(given, message):
    with pytest.raises(InputError, match=message):
        regress(X, Y, **BANDS | given)


def test_a_scorecard_needs_bands_and_a_scale(risks):
    with pytest.raises(InputError, match=r"has formulas and no bands.*terms='bands'"):
        regress(X[:100], Y[:100], gens=0).scorecard()
    with pytest.raises(InputError, match="points_to_double must be a number above 0"):
        risks.scorecard(0)


def test_classes_that_one_edge_separates_get_that_edge():
    model = classify(X[:800], X.age[:800] >= 50, **BANDS)
    assert model.score(X, X.age >= 50) == 1 and len(model.scorecard()) <= 6


def test_an_exact_line_gets_few_bands():
    model = regress(X[:800], 2.0 * X.age[:800], **BANDS)
    assert model.score(X, 2.0 * X.age) > 0.99 and len(model.scorecard()) <= 13


def test_a_column_of_which_only_the_gaps_matter():
    model = regress(X[:800], 3 * X.income[:800].isna() + noise(800) / 10, **BANDS)
    for each in model, model.refit(X, Y):
        assert each.scorecard().band.tolist() == ["all rows", "present", "missing"]
