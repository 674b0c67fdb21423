from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import ttest_rel
from sklearn import linear_model, metrics

from feat.data.inputs import Input, View
from feat.inference.families import Family, Job
from feat.model.fitted import Link
from feat.program.expression import column, effect
from feat.report.baselines import baseline_predictions, held_out_predictions
from feat.report.rows import Rows
from feat.report.scores import score
from feat.report.verdict import paired_lead, verdict
from tests.programs import model_of, random_columns

MEAN, CLASSES = Family(Job.MEAN), Family(Job.CLASSES)
RNG = np.random.default_rng(0)
COLUMNS = random_columns(RNG, 300)


def test_class_scores_are_scikit_learns():
    y, weights, p = RNG.integers(3, size=300), RNG.random(300), RNG.dirichlet([1, 1, 1], 300)
    assert score(CLASSES, Rows(COLUMNS, y, weights), p) == pytest.approx(
        {
            "accuracy": metrics.accuracy_score(y, p.argmax(axis=1), sample_weight=weights),
            "balanced_accuracy": metrics.balanced_accuracy_score(y, p.argmax(axis=1), sample_weight=weights),
            "auc": metrics.roc_auc_score(y, p, sample_weight=weights, multi_class="ovr"),
            "log_loss": metrics.log_loss(y, p, sample_weight=weights),
        }
    )


def test_a_class_that_the_model_never_saw_counts_as_wrong_and_one_class_has_no_auc():
    p = np.array([[0.1, 0.9], [0.1, 0.9]])
    assert score(CLASSES, Rows(COLUMNS, np.array([1, -1]), np.ones(2)), p)["accuracy"] == 0.5
    assert score(CLASSES, Rows(COLUMNS, np.array([1, 1]), np.ones(2)), p)["auc"] is None


def test_a_model_beats_another_only_by_a_paired_interval():
    rng = np.random.default_rng(1)
    rows = Rows(COLUMNS, 3 * COLUMNS[:1].T + rng.normal(size=(300, 1)), np.ones(300))
    ours, poor = (3 * COLUMNS[:1].T + size * rng.normal(size=(300, 1)) for size in (0.2, 1))
    close = rows.y + rng.permutation(ours - rows.y) * 1.01
    lead = paired_lead(MEAN, rows, ours, poor)
    expected = ttest_rel((rows.y - poor) ** 2, (rows.y - ours) ** 2).confidence_interval()
    assert lead[1:] == pytest.approx(np.ravel(expected) / rows.y.var())
    leads = {
        "ridge": lead,
        "glm": paired_lead(MEAN, rows, ours, close),
        "boosting": paired_lead(MEAN, rows, poor, ours),
    }
    won, level, lost = verdict({"r2": 0.9}, leads)
    assert won.startswith("The formula beats ridge: R² better by") and lost.startswith("Boosting beats the")
    assert level.startswith("No clear difference from the GLM")
    assert "beats" not in verdict({"r2": 0.9}, leads, seen=True)[0]
    assert paired_lead(MEAN, replace(rows, groups=np.arange(300) // 50), ours, poor) is None
    assert verdict({"r2": -0.0001}, {}) == ["The formula does no better than a constant."]


@pytest.mark.parametrize("power", [1, 1.5, 2])
def test_amounts_are_judged_by_deviance_against_a_glm(power):
    y, weights = RNG.gamma(3, np.exp(0.4 * COLUMNS[0]))[:, None], RNG.uniform(0.5, 1.5, 300)
    family, rows = Family(Job.AMOUNT, power), Rows(COLUMNS, y, weights)
    predicted = baseline_predictions(model_of([column(0)], link=Link.LOG), family, rows, rows)["glm"]
    design = np.column_stack([*COLUMNS[:4], COLUMNS[4][:, None] == [0, 1, 2]])
    glm = linear_model.TweedieRegressor(power=power, alpha=0).fit(design, y[:, 0], weights)
    np.testing.assert_allclose(predicted[:, 0], glm.predict(design), 0.02)
    scores, given = score(family, rows, predicted), {"sample_weight": weights, "power": power}
    assert scores["deviance"] == pytest.approx(metrics.mean_tweedie_deviance(y, predicted, **given))
    assert scores["d2"] == pytest.approx(metrics.d2_tweedie_score(y, predicted, **given))


def test_a_quantiles_baselines_predict_that_quantile():
    family = Family(Job.QUANTILE, quantile=0.9)
    rows = Rows(COLUMNS, (COLUMNS[0] + RNG.normal(size=300))[:, None], np.ones(300))
    predicted = baseline_predictions(model_of([column(0)]), family, rows, rows)["linear"]
    scores = score(family, rows, predicted)
    assert scores["share_below"] == pytest.approx(0.9, abs=0.03)
    assert scores["pinball"] == pytest.approx(metrics.mean_pinball_loss(rows.y, predicted, alpha=0.9))


def test_baselines_use_categories_and_any_scale():
    rows = Rows(COLUMNS, 1e30 * (COLUMNS[0] + 5 * (COLUMNS[4] == 1))[:, None], np.ones(300))
    predicted = baseline_predictions(
        model_of([column(0)]), MEAN, rows.take(np.r_[:200]), rows.take(np.r_[200:300])
    )
    assert min(score(MEAN, rows.take(np.r_[200:300]), each)["r2"] for each in predicted.values()) > 0.95


def test_cross_validated_baselines_claim_no_skill_on_noise_and_bear_a_class_of_one_row():
    model = model_of([column(0)], np.ones((3, 1)), link=Link.SOFTMAX, classes=("a", "b", "c"))
    rows = Rows(COLUMNS, np.append(RNG.integers(2, size=299), 2), np.ones(300))
    tested, predictions = held_out_predictions(model, CLASSES, rows)
    assert len(tested) == 300
    assert max(score(CLASSES, tested, each)["accuracy"] for each in predictions.values()) < 0.62


@pytest.mark.parametrize("structure", ["groups", "order"])
def test_cross_validated_baselines_cannot_copy_a_row_s_neighbours(structure):
    columns, runs = COLUMNS.copy(), np.arange(300) // 10
    columns[0] = runs
    y = np.random.default_rng(0).normal(size=30)[runs, None]
    shuffled = Rows(columns, y, np.ones(300))
    found = [
        held_out_predictions(model_of([column(0)]), MEAN, each)
        for each in (shuffled, replace(shuffled, **{structure: runs}))
    ]
    copied, honest = (score(MEAN, tested, predictions["boosting"])["r2"] for tested, predictions in found)
    assert copied > 0.3 and honest < 0.1


def test_baselines_read_a_category_of_many_levels():
    rng = np.random.default_rng(0)
    shops = rng.integers(500, size=4000)
    y = rng.normal(size=500)[shops] + 0.5 * rng.normal(size=4000)
    rows = Rows(1.0 * shops[None], y[:, None], np.ones(4000))
    model = model_of([effect(0, [0] * 500)], inputs=[Input("shop", View.CATEGORY, levels=tuple(range(500)))])
    test = rows.take(np.r_[3000:4000])
    predicted = baseline_predictions(model, MEAN, rows.take(np.r_[:3000]), test)
    assert min(score(MEAN, test, each)["r2"] for each in predicted.values()) > 0.7


def test_boosting_does_not_diverge_on_a_rare_class():
    columns = random_columns(np.random.default_rng(1), 3000)
    y = np.digitize(columns[0], [-1, 1])
    y[:4] = 3
    rows = Rows(columns, y, np.ones(3000))
    model = model_of([column(0)], np.ones((4, 1)), link=Link.SOFTMAX, classes=tuple("abcd"))
    test = rows.take(np.r_[2000:3000])
    assert (
        score(CLASSES, test, baseline_predictions(model, CLASSES, rows.take(np.r_[:2000]), test)["boosting"])[
            "log_loss"
        ]
        < 0.1
    )
