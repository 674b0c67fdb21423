"""`order="auto"` takes a date along which errors are alike, and no other."""

import numpy as np
import pandas as pd
import pytest

from feat import FeatClassifier, FeatRegressor, FeatSurvival, FeatTransformer
from feat.errors import InputError

ROWS = 600
QUICK = {"gens": 0, "pop_size": 16, "n_jobs": 1, "random_state": 0}
rng = np.random.default_rng(0)
NOISE, STEPS, OTHER = rng.normal(size=(3, ROWS))
DAY, STORE = np.divmod(np.arange(ROWS), 10)
AGE = rng.random(ROWS)


def dated(days, **more):
    return pd.DataFrame({"when": pd.Timestamp("1990-01-01") + pd.to_timedelta(days, "D"), "x": OTHER, **more})


DAILY, PANEL = dated(np.arange(ROWS)), dated(DAY, store=[f"s{k}" for k in STORE])
SCATTERED = dated((9000 * AGE).round())


def is_ordered(X, y, kind=FeatRegressor, groups=None, **params):
    model = kind(**QUICK, **params).fit(X, y, groups=groups)
    return "by 'when'" in model.get_model()


@pytest.mark.parametrize(
    ("X", "y"),
    [
        (DAILY, STEPS.cumsum() + NOISE),
        (DAILY.assign(when=DAILY.when.dt.strftime("%d/%m/%Y")), STEPS.cumsum()),
        (SCATTERED, STEPS.cumsum()[AGE.argsort().argsort()] + NOISE),
        (PANEL, STEPS.cumsum()[DAY] + 5 * OTHER[STORE] + NOISE),
        (PANEL, STEPS.reshape(-1, 10).cumsum(axis=0).ravel()),
        (dated(365 * STORE), 2 * STEPS[STORE] + NOISE),
    ],
    ids=["walk", "text", "irregular", "panel", "a walk for each store", "yearly waves"],
)
def test_a_date_along_which_errors_are_alike_is_the_order(X, y):
    shuffled = np.random.default_rng(1).permutation(ROWS)
    assert is_ordered(X.iloc[shuffled], y[shuffled])


@pytest.mark.parametrize(
    ("X", "y"),
    [
        (SCATTERED, 30 * AGE + NOISE),
        (SCATTERED, 30 * AGE + OTHER),
        (SCATTERED, 100 * (AGE - 0.4) ** 2 + NOISE),
        (SCATTERED, 10 * (AGE > 0.3) + NOISE),
        (SCATTERED, 3 * (SCATTERED.when.dt.month < 4) + NOISE),
        (pd.concat([SCATTERED] * 2), np.tile(NOISE, 2)),
        (PANEL, 5 * OTHER[STORE] + NOISE),
        (dated(DAY), np.sort(NOISE.reshape(-1, 10)).ravel()),
    ],
    ids=["line", "exact", "curve", "jump", "month", "copies", "panel", "sorted within a day"],
)
def test_a_date_that_is_an_attribute_is_not(X, y):
    assert not is_ordered(X, y)


def test_every_estimator_takes_an_order():
    walk = STEPS.cumsum() - STEPS.cumsum().mean()
    study = pd.DataFrame({"time": np.exp(walk / 4 + NOISE), "event": OTHER < 1})
    for kind, y in (FeatClassifier, walk > 0), (FeatSurvival, study), (FeatTransformer, walk):
        assert is_ordered(DAILY, y, kind) and not is_ordered(DAILY, y, kind, order=None)


def test_a_late_entrys_short_follow_up_is_no_order():
    lives = np.random.default_rng(2).exponential(0.5, ROWS)
    study = pd.DataFrame({"time": np.minimum(lives, 1 - AGE), "event": lives < 1 - AGE})
    assert not is_ordered(SCATTERED, study, FeatSurvival)


def test_in_a_panel_groups_come_before_an_order_that_was_not_named():
    y = STEPS.cumsum()[DAY] + NOISE
    assert not is_ordered(PANEL, y, groups=STORE) and is_ordered(PANEL, y, groups=STORE, order="when")


def test_the_pick_is_on_the_latest_rows():
    seen = []

    def scorer(model, X, y):
        seen.append(set(X.week))
        return model.score(X, y)

    X = pd.DataFrame({"week": DAY[::-1], "x": OTHER})
    FeatRegressor(**QUICK, order="week", scorer=scorer).fit(X, OTHER + NOISE)
    assert seen[-1] == set(range(48, 60))


@pytest.mark.parametrize(
    ("order", "message"),
    [("wen", "Did you mean 'when'"), ("store", "dates or numbers"), ("one", "same on every row")],
)
def test_a_bad_order_is_named(order, message):
    with pytest.raises(InputError, match=message):
        FeatRegressor(order=order).fit(PANEL.assign(one=1), NOISE)
