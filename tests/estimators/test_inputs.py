"""Inputs that could be misread are read rightly, or refused."""

import numpy as np
import pandas as pd
import pytest

from feat import FeatSurvival
from tests.export import engines
from tests.fits import classify, noise, regress, table

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
X = table(100, 2)
YES = X.x1 > 0


def test_a_masked_cell_is_a_gap_and_never_its_fill():
    y = np.ma.masked_equal(np.r_[-999, 2 * X.x0[1:]], -999)
    labels = np.ma.masked_equal(np.r_[-999, YES[1:]], -999)
    for fit, target in (regress, y), (regress, y[:, None]), (classify, labels):
        with pytest.raises(ValueError, match="missing or infinite in 1 of 100 rows"):
            fit(X, target)
    with pytest.raises(ValueError, match="sample_weight is nan at row 0"):
        regress(X, X.x0, np.ma.array(np.ones(100), mask=y.mask))
    model = regress(X, y, 1 - y.mask, gens=0)
    assert model.predict(X) == pytest.approx(2 * X.x0)
    with pytest.raises(ValueError, match="NaN"):
        model.score(X, y)
    records = np.ma.array(X.to_records(index=False).view(np.ndarray), mask=[(True, False)] * 100)
    assert model.predict(records) == pytest.approx(2 * X.x0[1:].median())


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (pd.DataFrame({"start": 0.5, "time": 1 + X.x0**2, "event": YES}), "'start'.*late entry"),
        (pd.DataFrame({"time": 1 + X.x0**2, "censored": YES}), "'censored'.*no event"),
        (pd.DataFrame({"days": 1 + X.x0**2, "Alive": YES}), "'Alive'.*no event"),
        (np.rec.fromarrays([YES, 1 + X.x0**2], names="is_censored,time"), "'is_censored'.*no event"),
    ],
)
def test_a_survival_target_that_would_be_misread_is_refused(y, message):
    with pytest.raises(ValueError, match=message):
        FeatSurvival(gens=0).fit(X, y)


def test_a_labelled_series_is_read_by_label():
    rows = X.assign(town=np.where(YES, "Bath", "Hull"), code=np.arange(100) % 3)
    signs = pd.Series({"town": 0, "code": 0, "x1": -1, "x0": 1})
    mask = pd.Series({"code": True, "x0": False, "x1": False, "town": False})
    model = regress(
        rows, X.x0 - X.x1 + 5 * (rows.code == 1), monotonic_cst=signs, categorical_features=mask, gens=0
    )
    assert model.predict(rows) == pytest.approx(X.x0 - X.x1 + 5 * (rows.code == 1), abs=0.01)
    assert "effect(code)" in model.get_model() or "code == 1" in model.get_model()


WAYS = [("yes", "no"), ("Y", "N"), (True, False), ("TRUE", "FALSE"), (1, 0)]


@pytest.mark.parametrize("fitted", WAYS[:3])
def test_yes_and_no_are_read_alike_however_they_are_written(fitted):
    model = regress(X.assign(x1=np.where(YES, *fitted)), 3.0 * YES, gens=0)
    for way in WAYS:
        new = X.assign(x1=np.where(YES, *way))
        assert model.predict(new) == pytest.approx(3.0 * YES, abs=1e-6)
        if fitted[0] is not True:
            for run in engines.run_python, engines.run_sqlite:
                assert run(model._result.model, new)["prediction"] == pytest.approx(3.0 * YES, abs=1e-6)


def test_several_ways_to_say_yes_are_one_level():
    answers = np.where(YES, np.tile(["yes", "yes", "Y", "True"], 25), np.tile(["no", "N"], 50))
    model = regress(X.assign(x1=answers), 3.0 * YES + 0.1 * noise(100), gens=0)
    assert len(set(model.predict(X[:3].assign(x0=0, x1=["yes", "Y", "True"])))) == 1


def test_a_column_in_which_every_level_is_new_warns():
    model = regress(X.assign(x1=np.where(YES, "male", "female")), 3.0 * YES, gens=0)
    with pytest.warns(UserWarning, match="No value of column 'x1'.*'M'"):
        model.predict(X.assign(x1="M"))
    for quiet in None, np.where(YES, "male", "other"):
        model.predict(X.assign(x1=quiet))


def test_per_cents_without_their_sign_are_refused():
    rates = np.arange(100) / 4
    model = regress(pd.DataFrame({"rate": [f"{rate}%" for rate in rates]}), 2 * rates, gens=0)
    for cells in [12.5], [0, 0, 0, 3], rates:
        with pytest.raises(ValueError, match=r"'rate' ran from 0% to 24\.75%"):
            model.predict(pd.DataFrame({"rate": cells}))
    for cell, expected in (0.125, 25), (0.4, 80), ("150%", 300):
        assert model.predict(pd.DataFrame({"rate": [cell]})) == pytest.approx(expected)
