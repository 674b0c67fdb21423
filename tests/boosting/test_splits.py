"""Every fit of the base model honours the groups and the splitter."""

from typing import ClassVar

import numpy as np
import pytest
from sklearn.model_selection import GroupKFold, KFold, LeaveOneGroupOut, ShuffleSplit, TimeSeriesSplit
from sklearn.tree import DecisionTreeRegressor

from feat import FeatTransformer
from feat.errors import InputError

ROWS = 420
GROUPS = np.arange(ROWS) // 30


class Spy(DecisionTreeRegressor):
    """The first column is the row's number."""

    seen: ClassVar = []

    def fit(self, X, y):
        self.rows_ = X[:, 0].astype(int)
        return super().fit(X[:, 1:], y)

    def predict(self, X):
        self.seen.append((self.rows_, X[:, 0].astype(int)))
        return super().predict(X[:, 1:])


@pytest.fixture
def table():
    X = np.c_[np.arange(ROWS), np.random.default_rng(0).lognormal(size=(ROWS, 2))]
    return X, np.tanh(np.log(X[:, 1] / X[:, 2]))


def folds(table, quick, cv, groups=None):
    Spy.seen.clear()
    model = FeatTransformer(Spy(max_depth=3), 1, cv, **quick).fit(*table, groups=groups)
    assert model.gain_ > 0
    held = Spy.seen[-1][1]
    assert not any(np.isin(held, np.r_[train, test]).any() for train, test in Spy.seen[:-2])
    return list(Spy.seen)


@pytest.mark.parametrize("cv", [2, 5, GroupKFold(3), LeaveOneGroupOut(), KFold(4)], ids=str)
def test_no_group_is_parted(table, quick, cv):
    assert not any(set(GROUPS[train]) & set(GROUPS[test]) for train, test in folds(table, quick, cv, GROUPS))


@pytest.mark.parametrize("cv", [TimeSeriesSplit(2, gap=5), list(TimeSeriesSplit(4, gap=5).split(GROUPS))])
def test_no_fit_sees_the_future(table, quick, cv):
    seen = folds(table, quick, cv)
    assert all(train.max() + 5 < test.min() and (np.diff(train) > 0).all() for train, test in seen)
    assert seen[-1][1].max() == ROWS - 1


def test_one_split_is_made_again_among_the_searchs_rows(table, quick):
    assert len(folds(table, quick, ShuffleSplit(1, test_size=0.3, random_state=0))[0][1]) == 89


def test_the_kept_rows_choose_nothing(table, quick):
    X, y = table
    model = FeatTransformer(DecisionTreeRegressor(max_depth=3), cv=KFold(5), **quick)
    first = model.fit(X, y).features_, model.gain_
    model.fit(X, np.r_[y[:336], y[336:] + np.random.default_rng(1).normal(0, 0.05, 84)])
    assert model.features_.equals(first[0]) and 0 < model.gain_ < first[1]


def test_features_that_fail_on_the_kept_rows_are_dropped(table, quick):
    X, y = table
    model = FeatTransformer(DecisionTreeRegressor(max_depth=3), 1, KFold(5), **quick)
    model.fit(X, np.r_[y[:336], -y[336:]])
    assert model.features_.empty and model.gain_ == 0 and "was dropped" in model.get_model()


def test_a_splitter_that_shuffles_groups_apart_is_refused(table):
    with pytest.raises(InputError, match="GroupKFold"):
        FeatTransformer(cv=KFold(5, shuffle=True)).fit(*table, groups=GROUPS)


def test_with_an_order_every_fold_tests_later_rows(table, quick):
    seen = folds(table, quick | {"order": "x0"}, 5)
    assert all(train.max() < test.min() for train, test in seen)
    assert seen[-1][1].tolist() == list(range(350, ROWS))


def test_the_model_says_that_the_rows_behind_its_gain_also_decided(fitted):
    assert fitted.gain_ > 0 and "also decided whether to keep" in fitted.get_model()
