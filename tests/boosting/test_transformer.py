"""What `FeatTransformer` finds, and what it refuses to claim."""

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from feat import FeatTransformer
from feat.errors import InputError

LIGHT = {"n_estimators": 30, "learning_rate": 0.2, "n_jobs": 1, "verbose": -1}


@pytest.fixture(scope="module")
def ratio():
    rng = np.random.default_rng(0)
    X = rng.lognormal(0, 1, (600, 3))
    return X, np.sin(2 * np.log(X[:, 0] / X[:, 1])) + rng.normal(0, 0.1, 600)


@pytest.fixture
def one(quick):
    return lambda base=None, **more: FeatTransformer(base or LGBMRegressor(**LIGHT), 1, **quick | more)


@parametrize_with_checks([FeatTransformer(gens=2, pop_size=16, n_jobs=1)])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_it_finds_a_ratio_and_a_gap_to_the_groups_mean(fitted, loans):
    gap, ratio = sorted(fitted.features_.formula)
    assert gap == "`<b>spent` - mean(`<b>spent`, branch)" and ratio in ("debt/income", "income/debt")
    assert (fitted.features_.gain > 0).all() and fitted.stop_reason_ == "max_dim"
    (X, y), (new, truth) = loans(1500), loans(3000, seed=1)
    alone = LGBMRegressor(**LIGHT).fit(X, y).predict(new)
    helped = LGBMRegressor(**LIGHT).fit(fitted.transform(X), y).predict(fitted.transform(new))
    gain = 1 - np.mean((helped - truth) ** 2) / np.mean((alone - truth) ** 2)
    assert gain > 0.5 and fitted.gain_ == pytest.approx(gain, abs=0.15)


def test_group_means_are_frozen_and_a_new_level_gets_the_overall_mean(fitted, loans):
    X = loans(1500)[0]
    name = fitted.features_.query("formula.str.contains('mean')").name.item()
    spent = X["<b>spent"]
    expected = spent - spent.groupby(X.branch, observed=True).transform("mean")
    assert np.allclose(fitted.transform(X[:7])[name], expected[:7])
    new = X[:2].assign(branch=["nowhere", None])
    assert np.allclose(fitted.transform(new)[name], spent[:2] - spent.mean())


def test_it_counts_the_rows_of_more_levels_than_a_formula_can_name(one):
    rng = np.random.default_rng(0)
    sizes = rng.integers(6, 20, 400)
    shop = rng.permutation(np.repeat(np.arange(400), sizes))
    X = pd.DataFrame({"shop": [f"s{k}" for k in shop], "idle": rng.normal(size=len(shop))})
    model = FeatTransformer(**one().get_params(deep=False) | {"estimator": None})
    model.fit(X, sizes[shop] + rng.normal(size=len(shop)))
    assert model.features_.formula.tolist() == ["count(shop)"]
    assert np.array_equal(model.transform(X).feat0, sizes[shop])
    assert model.transform(X[:1].assign(shop="new")).feat0.item() == 0


def test_a_statistic_of_the_groups_that_folds_keep_apart_earns_nothing(loans, quick):
    X, y = loans(900)
    y = X["<b>spent"] - X["<b>spent"].groupby(X.branch, observed=True).transform("mean")
    model = FeatTransformer(LGBMRegressor(**LIGHT), **quick)
    assert model.fit(X, y).gain_ > 0.5
    assert model.fit(X, y, groups=X.branch).gain_ < 0.1


@pytest.mark.parametrize("seed", range(4))
def test_noise_gives_no_features_and_says_so(seed, quick):
    rng = np.random.default_rng(seed)
    X, y = pd.DataFrame(rng.normal(size=(400, 8))).add_prefix("c"), rng.normal(size=400)
    model = FeatTransformer(**quick | {"gens": 20}).fit(X, y > 0 if seed % 2 else y)
    assert model.gain_ == 0 and model.features_.empty and "No feature" in model.get_model()
    assert model.transform(X).equals(X) and list(model.get_feature_names_out()) == list(X)


def test_a_monotone_function_of_one_column_is_not_returned_even_where_it_would_help(ratio, quick):
    X = ratio[0]
    starts = ["log(x0)", "x0", "max(0, x0 - 1)", "x0 > 1", "x0*x1/x1"]
    model = FeatTransformer(Ridge(), starting_features=starts, **quick | {"gens": 0}).fit(
        X[:, :2], np.log(X[:, 0])
    )
    assert all("x0" in each and "x1" in each and each != "x0*x1/x1" for each in model.features_.formula)


@pytest.mark.parametrize(
    "base",
    [LGBMClassifier(**LIGHT), HistGradientBoostingClassifier(max_iter=15), None],
    ids=["lightgbm", "histogram", "default"],
)
def test_classes(base, ratio, quick):
    X, y = ratio
    labels = np.array(["low", "middle", "high"])[np.digitize(y, [-0.5, 0.5])]
    model = FeatTransformer(base, 1, cv=3, **quick).fit(X, labels)
    assert model.features_.formula.item() in ("x0/x1", "x1/x0") and model.gain_ > 0.2
    assert "log loss" in model.get_model()


def test_a_classifier_without_probabilities(ratio, one):
    X = np.log(ratio[0])
    model = one(RidgeClassifier()).fit(X, X[:, 0] * X[:, 1] > 0)
    assert model.features_.formula.item() == "x0*x1"


def test_a_pipeline_as_the_base_gets_the_raw_table_and_the_weights(loans, one):
    X, y = loans(600)
    X = X.astype({"branch": object})
    encoder = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), ["branch"]), remainder=SimpleImputer()
    )
    model = one(make_pipeline(encoder, LGBMRegressor(**LIGHT))).fit(
        X, y, sample_weight=1 + np.arange(600) % 3
    )
    assert model.gain_ > 0.1


def test_in_a_pipeline_twice(ratio, one):
    X, y = pd.DataFrame(ratio[0], columns=list("abc")), ratio[1]
    y = y + np.sin(2 * np.log(X.b * X.c))
    pipeline = make_pipeline(one(), one(), LGBMRegressor(**LIGHT)).set_output(transform="pandas").fit(X, y)
    assert list(pipeline[-1].feature_name_) == ["a", "b", "c", "feat0", "feat1"]
    assert pipeline[0].transform(X[["c", "b", "a"]]).equals(pipeline[0].transform(X))


def test_a_table_comes_back_as_it_came(fitted, loans, ratio, one):
    X = loans(5)[0].set_axis([7, 7, 3, 2, 1]).assign(note="kept").iloc[:, ::-1]
    out = fitted.transform(X)
    assert out.iloc[:, :-2].equals(X) and list(out.columns[-2:]) == ["feat0", "feat1"]
    with pytest.raises(InputError, match="has a column 'feat0' already"):
        fitted.transform(out)
    X, y = ratio
    dense, thin = one().fit_transform(X, y), one().fit_transform(sparse.csr_array(X), y)
    assert dense.shape == (600, 4) and np.array_equal(dense[:, :3], X)
    assert isinstance(thin, sparse.csr_array) and np.array_equal(thin.toarray(), dense)


def test_rows_without_weight_have_no_effect(ratio, one):
    X, y = ratio
    spoiled = one().fit(np.r_[X, 50 * X], np.r_[y, -y], sample_weight=np.repeat([1, 0], 600))
    assert spoiled.get_model() == one().fit(X, y).get_model()


def test_the_search_stops_when_told(ratio, one):
    stops = {"callback": {"callback": lambda row: row["generation"] == 2}, "max_time": {"max_time": 1e-9}}
    for reason, given in stops.items():
        model = one(**given).fit(*ratio)
        assert model.stop_reason_ == reason and len(model.history_) <= 2
    noise = np.random.default_rng(0).normal(size=600)
    assert len(one(gens=None, max_stall=3).fit(ratio[0], noise).history_) == 3


def test_a_start_is_tried_before_any_search(ratio, one):
    model = one(starting_features=["x2*x1", "log(x0) - log(x1)"]).fit(*ratio)
    assert model.features_.formula.item() == "log(x0) - log(x1)" and model.history_.empty


def test_a_few_rows_are_not_judged(ratio, one):
    assert "at least 50 rows" in one().fit(ratio[0][:30], ratio[1][:30]).get_model()


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"estimator": StandardScaler()}, "regressor or classifier"),
        ({"estimator": LGBMRegressor}, "regressor or classifier"),
        ({"estimator": LGBMClassifier()}, "is continuous.*a regressor as estimator"),
        ({"estimator": KNeighborsRegressor()}, "takes no sample_weight"),
        ({"cv": 1}, "cv must be"),
        ({"cv": [([0, 1], [900])]}, "positions among the 600 rows"),
        ({"max_dim": 0}, "max_dim must be"),
    ],
)
def test_bad_parameters(given, message, ratio):
    with pytest.raises(InputError, match=message):
        FeatTransformer(**given).fit(*ratio, sample_weight=1 + np.arange(600))


def test_a_base_that_cannot_read_the_table_is_named(loans, one):
    with pytest.raises(InputError, match=r"Ridge failed on a fold.*pipeline"):
        one(Ridge()).fit(*loans(100))


def test_a_month_and_a_day_make_only_the_date(one):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"Month": rng.integers(1, 13, 4000), "Day": rng.integers(1, 32, 4000)})
    date = X.Month + X.Day / 31
    y = np.floor(date + 0.5) % 2 + rng.normal(0, 0.3, 4000)
    stumps = LGBMRegressor(**LIGHT | {"max_depth": 1, "n_estimators": 100})
    assert one(stumps).fit(X, y).features_.formula.tolist() == ["Month + 0.01*Day"]
