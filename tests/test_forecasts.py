"""Dated rows: what the formula says of later ones, and how sure it is."""

import re

import numpy as np
import pandas as pd
import pytest

import feat
from tests.fits import QUICK, classify, noise, regress

DAYS = pd.DataFrame({"day": pd.date_range("2018-01-01", periods=1500)})
MONTHS = pd.DataFrame({"day": pd.date_range("1960-01-01", periods=200, freq="MS")})  # across 1970
STEPS = np.arange(len(DAYS))


def forecast(X, y, **params):
    """The model of the first four fifths, and the last fifth."""
    cut = 4 * len(X) // 5
    return regress(X[:cut], np.asarray(y)[:cut], **{"gens": 4} | params), X[cut:], np.asarray(y)[cut:]


def walk(rows, seed):
    return np.cumsum(noise(rows, seed))


@pytest.fixture(scope="module")
def growing():
    season = np.array([-2, -3, 0, 1, -1, 2, 4, 3, 0, -1, -4, 1])[MONTHS.day.dt.month - 1] / 15
    return forecast(MONTHS, (40 + 2 * np.arange(200) + walk(200, 0)) * (1 + season) + noise(200))


def test_a_season_grows_with_the_level(growing):
    model, X, y = growing
    assert any(
        re.match(r"effect\(month\(day\)\)\*\(days\(day\) \+", each) for each in model.features_.formula
    )
    assert abs(model.predict(X) / y - 1).max() < 0.05


def test_a_season_has_its_effect_at_whole_months(growing):
    effects = growing[0].effects().set_index("column")
    assert effects.value["month(day)"].tolist() == list(range(1, 13))


def test_a_forecast_is_saved_and_refitted(growing, tmp_path):
    model, X, y = growing
    model.save(tmp_path / "model.json")
    loaded = feat.load(tmp_path / "model.json")
    np.testing.assert_array_equal(loaded.predict_interval(X), model.predict_interval(X))
    again = loaded.refit(X[:30], y[:30])
    assert set(again.features_.formula) == set(model.features_.formula)
    assert abs(again.predict(X[30:]) / y[30:] - 1).max() < 0.05
    model.report(tmp_path / "report.html")


@pytest.fixture(scope="module")
def walks():
    return [forecast(DAYS, walk(len(DAYS), seed), gens=1) for seed in range(6)]


def test_intervals_cover_the_future_of_random_walks(walks):
    ends = [(*model.predict_interval(X).T, y) for model, X, y in walks]
    assert np.mean([(low < y) & (y < high) for low, high, y in ends]) > 0.85


@pytest.mark.parametrize("seed", range(6))
def test_a_random_walk_is_one_curve_that_goes_on_from_its_last_value(walks, seed):
    (model, X, _), level = walks[seed], walk(len(DAYS), seed)
    assert list(model.features_.formula) == ["curve(days(day))"]
    assert model.predict(X[:1]) == pytest.approx(level[-len(X) - 1], abs=4)
    low, high = model.predict_interval(X).T
    assert (np.diff((high - low)[::70]) > 0).all() and (high - low)[-1] > 2 * (high - low)[0]
    assert "a forecast after 2021-04-14" in model.get_model() and " 2021-04-1" in model.get_model()


def test_a_steady_trend_stays_a_line_and_goes_on():
    model, X, _ = forecast(DAYS, 0.01 * STEPS + noise(len(DAYS)), order="day")
    assert list(model.features_.formula) == ["days(day)"]
    assert model.predict(X[-1:]) == pytest.approx(15, abs=0.3)


@pytest.mark.parametrize("times", [DAYS, pd.DataFrame({"day": STEPS})], ids=["dates", "numbers"])
def test_a_trend_that_began_late_goes_on_at_its_latest_slope(times):
    model, X, _ = forecast(times, 0.02 * np.maximum(STEPS - 400, 0) + noise(len(DAYS)), order="day")
    assert model.predict(X[-1:]) == pytest.approx(22, abs=2)


def test_a_wave_prints_its_period_and_the_formula_reads_back():
    wave = 3 * np.cos(2 * np.pi * (STEPS - 5) / 29.5)
    model, X, _ = forecast(DAYS, wave + 0.1 * walk(len(DAYS), 0) + noise(len(DAYS)), order="day")
    (text,) = (each for each in model.features_.formula if "pi" in each)
    assert float(re.fullmatch(r"(cos|sin)\(2\*pi\*.*/([\d.]{2,6})\)", text)[2]) == pytest.approx(
        29.5, abs=0.05
    )
    assert r"\frac{2 \pi" in model.to_latex()
    assert np.corrcoef(model.predict(X), wave[-len(X) :])[0, 1] > 0.98
    assert regress(DAYS, wave, required_features=[text], gens=0, order=None).score(DAYS, wave) > 0.9999


def test_the_years_wave_has_the_calendars_period():
    y = 10 * np.cos(2 * np.pi * (DAYS.day.dt.dayofyear - 200) / 365.25) + noise(len(DAYS))
    (text,) = forecast(DAYS, y)[0].features_.formula
    assert re.fullmatch(r"(cos|sin)\(2\*pi\*\(dayofyear\(day\) [-+] [\d.]+\)/365.25\)", text)


def test_the_years_curve_meets_itself():
    day = DAYS.day.dt.dayofyear
    y = np.interp(day, [1, 40, 70, 200, 320, 366], [4, 8, 0, 2, 0, 4]) + noise(len(DAYS))
    model = regress(DAYS, y, required_features=["curve(dayofyear(day))"], gens=0, order=None)
    last, first = model.predict(pd.DataFrame({"day": pd.to_datetime(["2024-12-31", "2025-01-01"])}))
    assert last == first == pytest.approx(4, abs=0.5)


def test_part_of_a_year_has_its_wave_where_that_forecasts_best():
    X, y = DAYS[:365], -10 * np.cos(2 * np.pi * (STEPS[:365] - 20) / 365.25) + noise(365)
    model, X, y = forecast(X, y, order="day")
    assert abs(model.predict(X) - y).mean() < 1.3


def test_no_formula_counts_from_1970():
    y = np.log((MONTHS.day[:100] - pd.Timestamp("1970-01-01")).dt.days.abs()) + 0.1 * noise(100)
    model = regress(MONTHS[:100], y, order=None)
    assert not re.search(r"(log\(|sqrt\(|/)-?days\(day\)(?! [-+])", model.get_model())
    assert abs(np.diff(model.predict(MONTHS), 2)).max() < 0.2


def test_the_held_out_latest_rows_count_for_the_forecast():
    level = 0.1 * walk(len(DAYS), 0) + 0.01 * STEPS + 0.03 * np.maximum(STEPS - 1250, 0)
    model = regress(DAYS, level + 0.3 * noise(len(DAYS)), order="day", scorer="r2", gens=2)
    assert model.predict(DAYS[-1:] + pd.Timedelta(days=1)) == pytest.approx(level[-1], abs=1.5)


@pytest.mark.parametrize("loss", ["poisson", "huber", "quantile"])
def test_other_losses_carry_the_trend_on(loss):
    mean = np.exp(3 + 0.001 * np.maximum(STEPS - 400, 0))
    model, X, _ = forecast(DAYS, np.random.default_rng(0).poisson(mean), loss=loss, order="day")
    assert model.predict(X[-1:]) == pytest.approx(mean[-1], rel=0.17)


def test_classes_follow_the_latest_level():
    labels = np.digitize(np.abs(STEPS - 500) / 300 + noise(len(DAYS)), [1, 2])
    model = classify(DAYS, labels, order="day", gens=2)
    assert model.predict_proba(DAYS[-1:] + pd.Timedelta(days=30))[0, 2] > 0.75


@pytest.mark.parametrize("limit", [{"max_size": 8}, {"functions": ["+", "*"]}, {"monotonic_cst": {"day": 1}}])
def test_a_forecast_keeps_to_the_users_limits(limit):
    y = 0.02 * np.minimum(STEPS, 900) + 0.1 * walk(len(DAYS), 0)
    model = feat.FeatRegressor(**QUICK | limit | {"gens": 2}).fit(DAYS, y)
    assert model.archive_.nodes.max() <= limit.get("max_size", np.inf)
    assert "functions" not in limit or "curve" not in model.get_model()
    assert "monotonic_cst" not in limit or np.diff(model.predict(DAYS + pd.Timedelta(days=900))).min() >= 0
