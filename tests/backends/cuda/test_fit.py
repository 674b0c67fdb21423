"""Whole fits through the CUDA backend."""

import pickle
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeRegressor

from feat import FeatClassifier, FeatRegressor, FeatSurvival, FeatTransformer
from feat.backends import open_sums
from feat.backends.cuda import segments, sums
from feat.backends.cuda.evaluator import CudaEvaluator
from feat.data import compact
from feat.evolution import cycle
from feat.finish import assembly, every_row
from feat.program.expression import column
from feat.scoring import profiles
from feat.scoring.score import judge
from feat.search import rules
from tests.problems import make_problem, uniform_columns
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


def test_free_memory_does_not_change_the_model_and_all_of_it_is_given_back():
    predictions = []
    for memory in (2**30, 60_000):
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


def test_whole_models_sums_on_the_card_give_the_hosts_model(card, monkeypatch):
    table = pd.DataFrame(X, columns=list("abc")).assign(town=np.resize(list("pqrst"), len(X)))
    y = Y + np.resize([0, 3, -2, 1, 5], len(X)) + np.random.default_rng(0).normal(0, 0.5, len(X))
    on_host = FeatRegressor(**TINY).fit(table, y)
    monkeypatch.setattr(sums, "LEAST_ROWS", 0)
    on_card = FeatRegressor(**TINY).fit(table, y)
    assert "effect(town)" in on_card.get_model()
    np.testing.assert_allclose(on_card.predict(table), on_host.predict(table), rtol=1e-6)


@pytest.mark.parametrize("loss", ["poisson", "log_loss"])
def test_no_step_of_a_loss_goes_to_the_card(loss):
    estimator = FeatClassifier(**TINY) if loss == "log_loss" else FeatRegressor(loss=loss, **TINY)
    with stand_in() as cupy:
        estimator.fit(X, np.digitize(X[:, 0] ** 2, [1, 4]))
    assert "tune" in cupy.launches and "array_exp" not in cupy.launches


def traffic(cupy):
    """So far: the launches, the waits for the card, and the bytes that went up and that came back."""
    runtime = cupy.cuda.runtime
    copied = [sum(size for kind, size in runtime.copies if kind == way) for way in (1, 2)]
    return np.array([len(cupy.launches), runtime.waits, *copied])


def test_the_traffic_of_a_fit_and_of_each_generation():
    counts = []
    for gens in (1, 2):
        with stand_in() as cupy:
            FeatRegressor(**TINY | {"gens": gens}).fit(X, Y + np.random.default_rng(0).normal(0, 0.5, len(X)))
        counts.append(traffic(cupy))
    assert (counts[1] - counts[0]).tolist() == [1, 1, 784 * TINY["pop_size"], 1096 * TINY["pop_size"]]
    assert (counts[0] <= [8, 8, 60_000, 80_000]).all(), counts[0]


def test_the_traffic_of_judging_a_model_does_not_grow_with_its_terms(monkeypatch):
    monkeypatch.setattr(sums, "LEAST_ROWS", 0)
    columns = uniform_columns(rows=4000, count=12)
    problem, counts = make_problem(columns, columns.sum(axis=0) + np.sin(100 * columns[0])), []
    with stand_in() as cupy, closing(open_sums("cuda:0", None)) as problem.survey.sums:
        for terms in (12, 12, 3):  # the first time, they go up
            before = traffic(cupy)
            assert judge(problem, [column(index) for index in range(terms)])
            counts.append((traffic(cupy) - before) // [1, 1, columns[0].nbytes, columns[0].nbytes])
    assert counts[1].tolist() == counts[2].tolist() and counts[0][2] == counts[1][2] + 12
    assert (counts[1] <= [13, 9, 5, 1]).all(), counts[1]


def test_the_traffic_of_fitting_a_long_table(monkeypatch):
    """A long table at a small scale: float32, the front on four segments, the chosen model on eight."""
    for module, name, value in (
        *((rules, "SAMPLE", 128), (profiles, "SAMPLE_ROWS", 128), (assembly, "SAMPLE_ROWS", 128)),
        *((every_row, "FRONT_ROWS", 512), (every_row, "SLAB_CELLS", 512), (segments, "SEGMENT_ROWS", 128)),
        *((compact, "COMPACT_CELLS", 0), (compact, "MAX_ROWS", 0), (sums, "LEAST_ROWS", 129)),
    ):
        monkeypatch.setattr(module, name, value)
    rng = np.random.default_rng(0)
    table = rng.uniform(-3, 3, (1024, 3))
    y = table[:, 0] * table[:, 1] + rng.normal(0, 2, len(table))
    with stand_in() as cupy:
        model = FeatRegressor(**TINY | {"gens": 0, "required_features": ["x0*x1"]}).fit(table, y)
    runtime, segment_bytes = cupy.cuda.runtime, 128 * 3 * 4
    assert model.score(table, y) > 0.6 and {"write_lines", "cross", "extremes"} <= {*cupy.launches}
    assert runtime.copies.count((runtime.memcpyHostToDevice, segment_bytes)) == 8  # the table went up once
    assert (traffic(cupy) <= [160, 120, 76_000, 22_000]).all(), traffic(cupy)
