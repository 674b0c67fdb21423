import json
from itertools import permutations
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Lars
from sklearn.metrics import log_loss, mean_pinball_loss, mean_poisson_deviance, mean_squared_error

import feat
from feat import FeatClassifier, FeatRegressor
from feat.cli import main
from feat.errors import InputError
from feat.fairness.front import Audited, pick
from feat.fairness.reweighting import Reweighting
from feat.model.file import checksum

QUICK = {"gens": 3, "pop_size": 32, "n_jobs": 1, "device": "cpu", "random_state": 0}
GROUP = "<b>group"


@pytest.fixture(scope="module")
def people():
    """One group is positive far more often, so an accurate model errs on the two in opposite ways."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(3000, 2)), columns=["score", "noise"])
    X[GROUP], X["old"] = rng.choice(["<i>a", "b"], 3000, p=[0.3, 0.7]), rng.random(3000) < 0.5
    latent = 2 * X["score"] + 2 * (X[GROUP] == "b") - 1 + rng.logistic(size=3000)
    return SimpleNamespace(X=X, latent=latent, y=latent > 0)


@pytest.fixture(scope="module")
def fair(people):
    return FeatClassifier(protected_groups=GROUP, **QUICK).fit(people.X, people.y)


def measures(errors, y, X, columns, weights=None):
    """Unfairness and gap, straight from their definitions."""
    frame = X.assign(error=errors, y=y, w=1.0 if weights is None else weights).eval("we = w * error")

    def rate(*keys):
        sums = frame.groupby(["y", *keys])[["we", "w"]].transform("sum")
        return sums["we"] / sums["w"]

    divisions = [[name] for name in columns] + [columns] * (len(columns) > 1)
    squares = np.mean([(rate(*keys) - rate()) ** 2 for keys in divisions], axis=0) * frame["w"]
    variances = squares.groupby(frame["y"]).sum() / frame.groupby("y")["w"].sum()
    return variances.mean() ** 0.5, max(rate(name).groupby(frame["y"]).agg(np.ptp).max() for name in columns)


def assert_undominated(archive):
    rows = archive[["nodes", "loss", "unfairness"]].to_numpy()
    assert not any((a <= b).all() for a, b in permutations(rows, 2))
    assert archive["nodes"].is_monotonic_increasing and archive["chosen"].sum() == 1


def test_the_front_halves_the_gap_and_the_pick_is_fairer(people, fair):
    plain = FeatClassifier(**QUICK).fit(people.X, people.y)
    assert list(plain.archive_) == ["nodes", "loss", "formula", "chosen"]
    unfairness, gap = measures(plain.predict(people.X) != people.y, people.y, people.X, [GROUP])
    archive = fair.archive_
    halved = archive.index[archive["gap"] < gap / 2]
    best = max(fair.select(row).score(people.X, people.y) for row in halved)
    assert best > plain.score(people.X, people.y) - 0.02
    assert archive.query("chosen")["unfairness"].item() < 0.6 * unfairness
    assert "picked for fairness" in fair.get_model()


@pytest.mark.parametrize("classes", [2, 3])
def test_a_classifiers_archive_can_be_recomputed(people, classes):
    X, y = people.X, np.digitize(people.latent, [0, 2][: classes - 1])
    weights = np.random.default_rng(1).uniform(0.5, 2, len(X))
    model = FeatClassifier(protected_groups=["old", 2], **QUICK).fit(X, y, weights)
    assert_undominated(model.archive_)
    for row in model.archive_.itertuples():
        each = model.select(row.Index)
        assert row.loss == pytest.approx(log_loss(y, each.predict_proba(X), sample_weight=weights))
        expected = measures(each.predict(X) != y, y, X, [GROUP, "old"], weights)
        assert (row.unfairness, row.gap) == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize(
    ("loss", "metric"),
    [
        ("squared_error", mean_squared_error),
        ("poisson", mean_poisson_deviance),
        ("quantile", mean_pinball_loss),
    ],
)
def test_a_regressor_evens_the_mean_loss(loss, metric):
    rng = np.random.default_rng(0)
    x, few = rng.uniform(-1, 1, 500), rng.random(500) < 0.25
    X, y = np.c_[x, few], 50 + 10 * np.where(few, 1, 3) * x + rng.normal(0, 2, 500)
    limits = {"max_dim": 1, "max_depth": 0}  # one slope has to serve both groups
    model = FeatRegressor(loss=loss, protected_groups=[1], **limits, **QUICK).fit(X, y)
    archive = model.archive_
    assert_undominated(archive)
    share = 0.75 if loss == "quantile" else 0.5  # a median follows the weights in jumps
    assert archive["gap"].min() < share * archive["gap"][archive["loss"].idxmin()]
    for row in archive.itertuples():
        predicted = model.select(row.Index).predict(X)
        assert len(model.select(row.Index).features_) == 1
        assert row.loss == pytest.approx(metric(y, predicted))
        assert row.gap == pytest.approx(
            abs(metric(y[few], predicted[few]) - metric(y[~few], predicted[~few]))
        )


def test_threads_and_the_order_of_rows_change_nothing(people, fair):
    again = FeatClassifier(protected_groups=[GROUP], **QUICK | {"n_jobs": 2})
    assert again.fit(people.X[::-1], people.y[::-1]).archive_.equals(fair.archive_)


def test_it_works_with_a_scorer_and_groups(people):
    model = FeatClassifier(protected_groups=GROUP, scorer="balanced_accuracy", **QUICK)
    model.fit(people.X, people.y, groups=np.arange(3000) // 10)
    assert_undominated(model.archive_)
    assert "picked by the scorer" in model.get_model() and "picked for fairness" in model.get_model()


@pytest.mark.parametrize("y", [np.ones(12), np.arange(12.0)], ids=["constant", "exact"])
def test_a_tiny_table_with_no_errors_has_no_gap(y, tmp_path):
    model = FeatRegressor(protected_groups=1, **QUICK).fit(np.c_[np.arange(12), np.arange(12) % 2], y)
    assert model.archive_.query("chosen")["unfairness"].item() == pytest.approx(0)
    model.save(tmp_path / "model.json")
    assert feat.load(tmp_path / "model.json").archive_["gap"].isna().all()


def test_an_interrupt_keeps_the_models_so_far(people, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(Reweighting, "regrow", interrupt)
    with pytest.warns(UserWarning, match="interrupted"):
        model = FeatClassifier(protected_groups=GROUP, **QUICK).fit(people.X, people.y)
    assert model.stop_reason_ == "interrupted"
    assert_undominated(model.archive_)


def test_with_no_time_left_the_front_is_only_measured(people, monkeypatch):
    monkeypatch.delattr(Reweighting, "push")
    model = FeatClassifier(protected_groups=GROUP, max_time=1e-6, **QUICK).fit(people.X, people.y)
    assert model.stop_reason_ == "max_time"
    assert_undominated(model.archive_)


def test_the_pick_is_the_fairest_that_costs_little():
    def row(loss, unfairness):
        return Audited(SimpleNamespace(loss=loss), SimpleNamespace(unfairness=unfairness))

    plain, barely, cheap, dear = row(1, 1), row(1, 0.95), row(1.09, 0.5), row(1.11, 0.1)
    assert pick(plain, [barely, cheap, dear], constant_loss=9) is cheap
    assert pick(plain, [barely, cheap, dear], constant_loss=1.5) is plain


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"protected_groups": "olde"}, "protected_groups names 'olde'.*Did you mean 'old'"),
        ({"protected_groups": [9]}, "positions from 0 to 4"),
        ({"protected_groups": [True]}, "a mask of 1"),
        ({"protected_groups": range(5)}, "the limit is 4"),
        ({"protected_groups": "old", "ml": Lars()}, "row weights"),
    ],
)
def test_bad_input_is_refused_before_the_search(people, params, message):
    with pytest.raises(InputError, match=message):
        FeatRegressor(callback=pytest.fail, **params, **QUICK).fit(people.X.assign(more=1), people.latent)


def test_a_loaded_model_keeps_the_archive_and_reports_each_group(people, fair, tmp_path):
    fair.save(tmp_path / "model.json")
    loaded = feat.load(tmp_path / "model.json")
    assert loaded.archive_.equals(fair.archive_) and loaded.protected_groups == GROUP
    X, y = people.X[:500], people.y[:500]
    loaded.report(tmp_path / "report.html", X, y)
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "&lt;b&gt;group = &lt;i&gt;a" in page and "<i>" not in page and "Accuracy against fairness" in page
    for rows, answers in ((X, y), (people.X, people.y)):
        false_positives = fair.predict(rows[(rows[GROUP] == "b") & ~answers])
        assert f'= b</td><td class="number">{false_positives.mean():.1%}' in page


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("audits", []),
        ("rows", [[1, 2]]),
        ("rows", [[1, None], [1, 1]]),
        ("subgroups", [[1], [9]]),
        ("attributes", [{"input": 99, "cuts": [], "gaps": None, "labels": ["a"]}]),
    ],
)
def test_a_damaged_field_is_refused(fair, tmp_path, key, value):
    fair.save(path := tmp_path / "model.json")
    document = json.loads(path.read_text())
    document["content"]["fairness"][key] = value
    path.write_text(json.dumps(document | {"checksum": checksum(document["content"])}))
    with pytest.raises(InputError, match="is damaged"):
        feat.load(path)


def test_a_run_writes_the_measures_and_show_lists_them(people, tmp_path, capsys):
    people.X.assign(y=people.latent)[:400].to_csv(tmp_path / "people.csv", index=False)
    model = QUICK | {"protected_groups": [GROUP, "old"]}
    config = {"data": "people.csv", "target": "y", "output": str(tmp_path / "run"), "model": model}
    (tmp_path / "config.yaml").write_text(json.dumps(config))
    assert main(["run", str(tmp_path / "config.yaml")]) == main(["show", str(tmp_path / "run")]) == 0
    archive, shown = pd.read_csv(tmp_path / "run" / "archive.csv"), capsys.readouterr().out
    assert all(f"{value:.5g}" in shown for value in (*archive["unfairness"], *archive["gap"]))
    assert "errors on the test rows" in (tmp_path / "run" / "report.html").read_text(encoding="utf-8")
