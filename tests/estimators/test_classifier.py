import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit

import feat
from feat import FeatClassifier
from feat.errors import InputError


@pytest.mark.parametrize("scorer", [None, "neg_log_loss"])
def test_a_rare_class_keeps_its_column(problem, quick, scorer):
    X, y = problem[0].sort_values("a"), np.repeat(["oak", "elm", "yew"], [300, 198, 2])
    model = FeatClassifier(**quick, scorer=scorer).fit(X, y)
    probabilities = model.predict_proba(X)
    assert model.classes_.tolist() == ["elm", "oak", "yew"]
    assert_allclose(probabilities.sum(axis=1), 1)
    assert_array_equal(model.predict(X), model.classes_[probabilities.argmax(axis=1)])
    assert model.score(X, y) > 0.9


@pytest.mark.parametrize("labels", [(False, True), (-1, 7), ("no", "yes"), (1.0, 2.0)])
def test_labels_come_back_as_given_after_saving(problem, quick, tmp_path, labels):
    X = problem[0]
    y = [labels[int(high)] for high in X.a + X.d > 0]
    model = FeatClassifier(**quick, class_weight={labels[0]: 2}).fit(X, y)
    model.save(tmp_path / "model.json")
    loaded = feat.load(tmp_path / "model.json")
    assert_array_equal(loaded.predict(X), model.predict(X), strict=True)
    assert type(loaded.predict(X).tolist()[0]) is type(labels[0])
    assert loaded.class_weight == {labels[0]: 2}
    assert_allclose(expit(loaded.decision_function(X)), loaded.predict_proba(X)[:, 1])
    assert_allclose(loaded.ml_.predict_proba(loaded.transform(X)), loaded.predict_proba(X), atol=1e-12)


def test_balanced_classes_move_the_probabilities(problem, quick):
    X, y = problem[0], np.arange(500) % 10 == 0
    plain, balanced = (FeatClassifier(**quick, class_weight=each).fit(X, y) for each in (None, "balanced"))
    assert plain.select(0).predict_proba(X)[:, 1].mean() == pytest.approx(0.1, abs=0.02)
    assert balanced.select(0).predict_proba(X)[:, 1].mean() == pytest.approx(0.5, abs=0.02)


def test_a_failed_fit_keeps_the_earlier_model(problem, quick):
    X = problem[0]
    model = FeatClassifier(**quick).fit(X, X.a > 0)
    before = model.predict(X)
    with pytest.raises(InputError, match="only one class with any weight, 'oak'"):
        model.fit(X[["b"]], ["oak"] * 500)
    assert_array_equal(model.predict(X), before)
