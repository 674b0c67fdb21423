"""Whole fits through the CUDA backend."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeRegressor

from feat import FeatClassifier, FeatRegressor, FeatSurvival, FeatTransformer
from feat.backends.cuda.evaluator import CudaEvaluator
from feat.evolution import cycle
from tests.stand_in import stand_in

X = np.random.default_rng(0).uniform(-3, 3, (128, 3))
Y = X[:, 0] * X[:, 1] + np.sin(X[:, 2])
TINY = {"device": "cuda", "pop_size": 32, "gens": 4, "n_jobs": 1, "random_state": 0, "verbosity": 0}


def test_a_whole_fit_finds_the_product_and_holds_nothing_of_the_card(card):
    model = FeatRegressor(**TINY | {"gens": 8}).fit(X, Y)
    assert model.device_ == card and model.score(X, Y) > 0.85
    saved = pickle.dumps(model)
    assert b"backends" not in saved
    np.testing.assert_array_equal(pickle.loads(saved).predict(X), model.predict(X))


def test_a_whole_fit_of_several_classes(card):
    labels = np.digitize(X[:, 0] ** 2, [1, 4])  # no plain column tells these apart
    model = FeatClassifier(sel="lexicase", **TINY | {"gens": 8}).fit(X, labels)
    assert model.device_ == card and model.score(X, labels) > 0.7


def test_features_for_another_model_evolve_on_the_card(card):
    table = np.random.default_rng(0).normal(size=(256, 3))
    model = FeatTransformer(DecisionTreeRegressor(max_depth=3), 1, **TINY).fit(table, table @ [1, 1.3, -1.2])
    assert model.device_ == card and model.gain_ > 0.5
    assert all(name in model.features_.formula.item() for name in ("x0", "x1", "x2"))  # no pair is this


def test_a_whole_fit_with_protected_groups(card):
    model = FeatClassifier(protected_groups=[2], **TINY).fit(X, Y + X[::-1, 0] > 0)
    assert model.device_ == card and model.archive_["unfairness"].max() > 0


def test_whole_fits_of_costs_and_of_survival_with_an_offset_and_a_constraint(card):
    risk, rng = 0.4 * X[:, 0] * X[:, 1] + X[:, 2], np.random.default_rng(0)
    costs = FeatRegressor(loss="gamma", offset="x2", **TINY).fit(X, rng.gamma(20, np.exp(risk)))
    y = np.rec.fromarrays([rng.random(len(X)) < 0.9, rng.exponential(np.exp(-risk))])
    study = FeatSurvival(monotonic_cst=[0, 0, 1], **TINY).fit(X, y)
    assert costs.device_ == study.device_ == card
    assert np.corrcoef([risk, np.log(costs.predict(X)), study.predict(X)]).min() > 0.95


def test_bands_are_the_same_on_the_card(card):
    table = pd.DataFrame(X).add_prefix("x").assign(town=np.where(X[:, 1] > 0, "up", "down"))
    table.loc[:19, "x0"] = np.nan
    y = table.x0.fillna(4) + X[:, 1] + X[::-1, 2] > 0
    given = TINY | {"terms": "bands", "gens": 0}
    on_card, on_host = (
        FeatClassifier(**given | {"device": device}).fit(table, y).scorecard() for device in ("cuda", "cpu")
    )
    assert "missing" in set(on_card.band)
    pd.testing.assert_frame_equal(on_card, on_host)


def test_late_entry_and_strata_are_the_same_on_both_devices(card):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "centre": np.arange(len(X)) % 3})
    time = rng.exponential(np.exp(table.centre - 0.5 * table.a))
    y = pd.DataFrame(
        {"entry": time * rng.random(len(X)) / 2, "time": time, "event": rng.random(len(X)) < 0.8}
    )
    given = {"strata": "centre", "required_features": ["a", "b"], "gens": 0}
    on_card, on_cpu = (FeatSurvival(**TINY | given | {"device": d}).fit(table, y) for d in ("cuda", "cpu"))
    assert on_card.device_ == card and on_card.coef_[0] > 0.3
    np.testing.assert_allclose(on_card.predict_survival(table, [1]), on_cpu.predict_survival(table, [1]))


def test_a_forecast_is_the_same_on_both_devices(card):
    days = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=160)})
    y = np.cumsum(X[:, 0]) + 9 * (days.day[:128].dt.weekday > 4)
    given = {"required_features": ["curve(days(day))", "curve(weekday(day))"], "gens": 0, "order": "day"}
    on_card, on_cpu = (
        FeatRegressor(**TINY | given | {"device": d}).fit(days[:128], y) for d in ("cuda", "cpu")
    )
    assert on_card.device_ == card and "a forecast after" in on_card.get_model()
    np.testing.assert_allclose(on_card.predict_interval(days), on_cpu.predict_interval(days), atol=1e-6)


def test_free_memory_does_not_change_the_model_and_all_of_it_is_given_back():
    predictions = []
    for memory in (2**30, 6_000_000):
        with stand_in(memory=memory) as cupy:
            predictions.append(FeatRegressor(**TINY).fit(X, Y).predict(X))
            assert "tune" in cupy.launches and not cupy.cuda.runtime.held
    np.testing.assert_array_equal(*predictions)


def test_a_fit_that_fails_gives_its_memory_back(monkeypatch):
    monkeypatch.setattr(CudaEvaluator, "_launch_fused", lambda *arguments: 1 / 0)
    with stand_in() as cupy:
        with pytest.raises(ZeroDivisionError):
            FeatRegressor(**TINY).fit(X, Y)
        assert not cupy.cuda.runtime.held


def test_a_generation_is_bred_while_the_card_tunes_its_first_portion_to_the_same_result(monkeypatch):
    queued, breed = [], cycle.breed

    def spy(*arguments):
        queued.append(sum(len(stream.queue) for stream in cupy.cuda.runtime.streams.values()))
        breed(*arguments)

    with stand_in() as cupy:
        whole = FeatRegressor(**TINY).fit(X, Y).predict(X)
        monkeypatch.setattr(CudaEvaluator, "portion", 12)
        monkeypatch.setattr(cycle, "breed", spy)
        np.testing.assert_array_equal(FeatRegressor(**TINY).fit(X, Y).predict(X), whole)
    assert queued == [0, 5, 10] * TINY["gens"]  # a launch and four copies for each portion


@pytest.mark.parametrize("loss", ["squared_error", "huber", "quantile", "tweedie", "classes", "cox"])
def test_the_card_and_the_cpu_give_given_formulas_the_same_coefficients(card, loss):
    estimator, table, y = task(loss, len(X))
    estimator.set_params(gens=0, required_features=["a*b", "tanh(0.8*c)", "effect(town)", "a < 0.3"])
    on_cpu = estimator.set_params(device="cpu").fit(table, y).coef_
    np.testing.assert_allclose(estimator.set_params(device="cuda").fit(table, y).coef_, on_cpu, rtol=1e-6)
    assert estimator.device_ == card


def task(loss, copies):
    """Few distinct values, so that more rows bring no more bins, thresholds or event times."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.integers(-4, 5, (copies, 3)) / 2, columns=list("abc"))
    table["town"] = np.resize(list("pqrst"), copies)
    risk = 0.4 * table.a * table.b + np.tanh(table.c) + np.resize([0, 1, -1, 0.5, 0], copies)
    if loss == "cox":
        times = np.ceil(rng.exponential(np.exp(-risk))).clip(max=4)
        return FeatSurvival(**TINY), table, pd.DataFrame({"time": times, "event": times < 4})
    if loss == "classes":
        return FeatClassifier(**TINY), table, np.digitize(risk + rng.logistic(size=copies), [-1, 1])
    return FeatRegressor(loss=loss, **TINY), table, rng.gamma(8, np.exp(risk / 4))


def traffic(cupy):
    """So far: the launches, the waits for the card, and the bytes that went up and that came back."""
    runtime = cupy.cuda.runtime
    copied = [sum(size for is_up, size in runtime.copies if is_up == way) for way in (True, False)]
    return np.array([len(cupy.launches), runtime.waits, *copied])


def test_the_traffic_of_a_generation():
    counts, y = [], Y + np.random.default_rng(0).normal(0, 0.5, len(X))
    with stand_in() as cupy:
        FeatRegressor(**TINY | {"gens": 2}, callback=lambda row: counts.append(traffic(cupy))).fit(X, y)
    assert (counts[1] - counts[0]).tolist() == [1, 1, 784 * TINY["pop_size"], 1096 * TINY["pop_size"]]


@pytest.mark.parametrize("loss", ["squared_error", "quantile", "tweedie", "classes", "cox"])
def test_after_the_table_goes_up_no_copy_grows_with_the_rows(loss):
    """The limit keeps both fits to one model, so each kind of step is there with the same shapes."""
    largest = []
    for rows in (300, 1500):
        estimator, table, y = task(loss, rows)
        estimator.set_params(gens=1, pop_size=2, max_dim=2, required_features=["a*b", "tanh(0.8*c)"])
        with stand_in() as cupy:
            estimator.set_params(callback=lambda row, runtime=cupy.cuda.runtime: runtime.copies.clear())
            estimator.fit(table, y)
        largest.append(
            [max(size for is_up, size in cupy.cuda.runtime.copies if is_up == way) for way in (1, 0)]
        )
        assert traffic(cupy)[2:].sum() > 0
    assert (np.divide(*largest[::-1]) < 1.5).all(), largest


def test_each_of_the_array_kernels_does_work_in_a_fit():
    estimator, table, y = task("classes", len(X))
    with stand_in() as cupy:
        FeatRegressor(**TINY | {"gens": 0, "required_features": ["a"]}).fit(table, y)  # the probe has run
        cupy.launches.clear()
        estimator.fit(table, y)
    assert {"array_exp", "one_hot", "multiply", "gemm", "histogram"} <= set(cupy.launches)


def test_a_forms_unknown_part_is_searched_on_the_card(card):
    y = 3 * np.exp(-0.4 * X[:, 2]) + X[:, 0] * X[:, 1]
    model = FeatRegressor(form="A*exp(-k*x2) + ?(x0, x1)", constants=["A", "k"], **TINY).fit(X, y)
    assert model.device_ == card
    np.testing.assert_allclose(model.constants_.value, [3, 0.4], rtol=1e-9)
