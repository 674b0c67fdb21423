from dataclasses import replace

import numpy as np
import pytest

from feat import FeatClassifier, FeatRegressor
from feat.finish.pick import near_tie, pick
from feat.program.expression import column
from tests.programs import model_of


def test_the_scorer_picks_on_rows_that_the_search_never_saw(problem, quick, searches):
    X, y = problem
    scored = []

    def fewest_nodes(model, X_held, y_held):
        scored.append(X_held)
        assert y_held.tolist() == y[X_held.index].tolist()
        return -model.archive_.query("chosen").nodes.item()

    model = FeatRegressor(**quick, scorer=fewest_nodes).fit(X, y)
    searched = searches[0][0].columns[0]
    assert (len(searched), len(scored[-1])) == (400, 100)
    assert not set(searched) & set(scored[-1].a)
    assert model.archive_.chosen.tolist()[:2] == [True, False]


def test_the_archive_is_refitted_on_all_rows(problem, quick):
    X, y = problem
    model = FeatRegressor(**quick, scorer="r2").fit(X, y)
    losses = [np.mean((model.select(row).predict(X) - y) ** 2) for row in model.archive_.index]
    assert model.archive_.loss.tolist() == pytest.approx(losses, abs=1e-9)
    assert (np.diff(losses) < 0).all()
    assert "100 held-out rows" in model.get_model()


def test_a_patient_stays_on_one_side(problem, quick, searches):
    patients = np.arange(500) // 5
    X = problem[0].assign(a=patients)
    FeatClassifier(**quick, scorer="accuracy").fit(X, patients % 2, groups=[f"p{each}" for each in patients])
    visits = np.unique(searches[0][0].columns[0], return_counts=True)[1]
    assert visits.tolist() == [5] * 80


@pytest.mark.parametrize("loss", ["squared_error", "huber", "poisson", "quantile"])
def test_groups_pick_by_each_loss(problem, quick, loss):
    X = problem[0]
    y = np.random.default_rng(0).poisson(20 + 5 * X.a)
    assert FeatRegressor(**quick, loss=loss).fit(X, y, groups=np.arange(500) // 5).score(X, y) > 0.65


def test_one_group_cannot_be_split_and_the_model_says_so(problem, quick):
    for scorer in (None, "r2"):
        model = FeatRegressor(**quick, scorer=scorer).fit(*problem, groups=np.ones(500))
        assert "too few rows or groups" in model.get_model()


@pytest.mark.parametrize(
    ("scores", "expected"),
    [
        ([0.0, 0.8, 0.801], 1),
        ([0.0, 0.999, 1.0], 2),
        ([-9.0, -1.005, -1.0], 1),
        ([1e-5, 2e-5, 3e-5], 2),
        ([np.nan, 0.5, 0.2], 1),
    ],
)
def test_a_near_tie_goes_to_the_smaller_model(scores, expected):
    models = [replace(model_of([column(0)]), nodes=1 + 3 * size, loss=1 / (1 + size)) for size in range(3)]
    assert pick(models, scores, near_tie(np.array(scores), 1.0)) == (tuple(models), expected)
