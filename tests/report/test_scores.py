import numpy as np
import pytest
from sklearn import metrics

from feat.model.fitted import Link
from feat.program.expression import column
from feat.report.baselines import baseline_predictions, held_out_predictions
from feat.report.rows import Rows
from feat.report.scores import score, verdict
from tests.programs import model_of, random_columns

RNG = np.random.default_rng(0)
COLUMNS = random_columns(RNG, 300)


def test_class_scores_are_scikit_learns():
    y, weights, p = RNG.integers(3, size=300), RNG.random(300), RNG.dirichlet([1, 1, 1], 300)
    assert score(Rows(COLUMNS, y, weights), p) == pytest.approx(
        {
            "accuracy": metrics.accuracy_score(y, p.argmax(axis=1), sample_weight=weights),
            "balanced_accuracy": metrics.balanced_accuracy_score(y, p.argmax(axis=1), sample_weight=weights),
            "auc": metrics.roc_auc_score(y, p, sample_weight=weights, multi_class="ovr"),
            "log_loss": metrics.log_loss(y, p, sample_weight=weights),
        }
    )


def test_a_class_that_the_model_never_saw_counts_as_wrong_and_one_class_has_no_auc():
    p = np.array([[0.1, 0.9], [0.1, 0.9]])
    assert score(Rows(COLUMNS, np.array([1, -1]), np.ones(2)), p)["accuracy"] == 0.5
    assert score(Rows(COLUMNS, np.array([1, 1]), np.ones(2)), p)["auc"] is None


def test_the_verdict_says_plainly_who_wins():
    assert verdict({"r2": 0.8}, {"ridge": {"r2": 0.6}, "boosting": {"r2": 0.9}}) == (
        "The formula beats ridge: R² 0.800 against 0.600. Boosting beats the formula: R² 0.900 against 0.800."
    )
    assert verdict({"r2": -0.0001}, {"ridge": {"r2": 0.0}}) == (
        "The formula ties with ridge. The formula does no better than a constant."
    )


def test_baselines_use_categories_and_any_scale():
    rows = Rows(COLUMNS, 1e30 * (COLUMNS[0] + 5 * (COLUMNS[4] == 1))[:, None], np.ones(300))
    predicted = baseline_predictions(model_of([column(0)]), rows.take(np.r_[:200]), rows.take(np.r_[200:300]))
    assert min(score(rows.take(np.r_[200:300]), each)["r2"] for each in predicted.values()) > 0.95


def test_cross_validated_baselines_claim_no_skill_on_noise_and_bear_a_class_of_one_row():
    model = model_of([column(0)], np.ones((3, 1)), link=Link.SOFTMAX, classes=("a", "b", "c"))
    rows = Rows(COLUMNS, np.append(RNG.integers(2, size=299), 2), np.ones(300))
    assert max(score(rows, each)["accuracy"] for each in held_out_predictions(model, rows).values()) < 0.62


def test_boosting_does_not_diverge_on_a_rare_class():
    columns = random_columns(np.random.default_rng(1), 3000)
    y = np.digitize(columns[0], [-1, 1])
    y[:4] = 3
    rows = Rows(columns, y, np.ones(3000))
    model = model_of([column(0)], np.ones((4, 1)), link=Link.SOFTMAX, classes=tuple("abcd"))
    test = rows.take(np.r_[2000:3000])
    assert (
        score(test, baseline_predictions(model, rows.take(np.r_[:2000]), test)["boosting"])["log_loss"] < 0.1
    )
