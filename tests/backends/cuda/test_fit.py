"""Whole fits through the CUDA backend."""

import pickle

import numpy as np
import pytest

from feat import FeatClassifier, FeatRegressor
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


def test_a_whole_fit_with_protected_groups(card):
    model = FeatClassifier(protected_groups=[2], **TINY).fit(X, Y + X[::-1, 0] > 0)
    assert model.device_ == card and model.archive_["unfairness"].max() > 0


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
