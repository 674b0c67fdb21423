"""The day of the year, and a forecast, in every export."""

import numpy as np
import pandas as pd
import pytest

from tests.fits import noise, regress

ENDS = [f"{year}-{day}" for year in (1900, 1969, 2000, 2023, 2024, 2100) for day in ("03-01", "12-31 23:59")]


@pytest.fixture(scope="module")
def by_day():
    X = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=60, freq="11D")})
    return regress(X, X.day.dt.dayofyear, required_features=["dayofyear(day)"], gens=0, order=None)


def test_the_day_of_the_year_allows_for_leap_years(run, by_day):
    X = pd.DataFrame({"day": pd.to_datetime([*ENDS, "2001-01-01", "1968-02-29"], format="ISO8601")})
    np.testing.assert_allclose(by_day.predict(X), X.day.dt.dayofyear, atol=1e-6)
    np.testing.assert_allclose(run(by_day._fit.model, X)["prediction"], X.day.dt.dayofyear, atol=1e-6)


@pytest.fixture(scope="module")
def forecast():
    X = pd.DataFrame({"day": pd.date_range("2000-01-01", periods=180, freq="MS")})
    level = 40 + np.minimum(np.arange(180), 140) + np.cumsum(noise(180))
    y = level * (1 + (X.day.dt.month * 5 % 12) / 20)
    return regress(
        X, y, required_features=["effect(month(day))*(days(day) - 9700)", "curve(days(day))"], gens=0
    )


def test_an_export_forecasts_as_predict_does(run, forecast):
    X = pd.DataFrame({"day": pd.date_range("1995-01-01", periods=100, freq="5MS")})
    assert "is a forecast after 2014-12-01" in forecast.get_model()
    np.testing.assert_allclose(run(forecast._fit.model, X)["prediction"], forecast.predict(X), rtol=1e-10)
