import numpy as np
import pytest

import feat
from feat.errors import InputError
from feat.evolution import cycle
from tests.fits import classify, every_row, noise, regress, table

X = table(600, 4).assign(town=np.arange(600) % 4).astype({"town": "category"})
Y = X.x0 * X.x1 + X.x1 * X.x2 + X.x2 * X.x3 + X.x0 * X.town.cat.codes + X.x0 * X.x1 * X.x2 / 2 + noise(600)


def joined(model):
    """The sets of columns that the terms of the whole archive read."""
    texts = (text for row in every_row(model) for text in row.features_.formula)
    return {frozenset(name for name in X if name in text) for text in texts}


def test_terms_join_only_columns_of_one_set_and_unnamed_columns_make_a_set():
    found = joined(regress(X, Y, interaction_cst=[["x0", "x1"], {1, "town"}], gens=6))
    allowed = [{"x0", "x1"}, {"x1", "town"}, {"x2", "x3"}]
    assert all(any(each <= own for own in allowed) for each in found)
    assert {frozenset(allowed[0]), frozenset(allowed[2])} <= found


@pytest.mark.parametrize(("name", "most"), [("no_interactions", 1), ("pairwise", 2), (None, 3)])
def test_the_named_constraints(name, most):
    assert max(map(len, joined(regress(X, Y, interaction_cst=name, gens=6)))) == most


def test_a_law_is_held_to_it_too():
    positive = X[["x0", "x1", "x2"]] + 4
    y = positive.x0 * positive.x1 / positive.x2
    assert max(map(len, joined(regress(positive, y, interaction_cst="pairwise", gens=6)))) == 2
    assert regress(positive, y, interaction_cst=[["x0", "x1", "x2"]], gens=6).score(positive, y) > 1 - 1e-9


def test_no_individual_is_bred_against_it(monkeypatch):
    bred, step = set(), cycle.step

    def watched(*arguments):
        population = step(*arguments)
        bred.update(frozenset(each.columns) for own in cycle.front(population) for each in own)
        return population

    monkeypatch.setattr(cycle, "step", watched)
    regress(X, Y, interaction_cst=[["x0", "x1"], ["x2"], ["x3"]], gens=12)
    assert {each for each in bred if len(each) > 1} == {frozenset({0, 1})}


def test_it_is_saved(tmp_path):
    classify(X, Y > 0, interaction_cst=[("x0", "x1")], gens=1).save(tmp_path / "model.json")
    assert feat.load(tmp_path / "model.json").interaction_cst == [["x0", "x1"]]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (
            {"interaction_cst": [["x0", "twon"]]},
            "names 'twon', which is not a column of X. Did you mean 'town'",
        ),
        ({"interaction_cst": ["x0", "x1"]}, "a list of sets of columns"),
        ({"interaction_cst": "pairs"}, "'pairwise'"),
        ({"interaction_cst": [["x0", "x1"]] * 1100}, "the limit is 1,024"),
        ({"interaction_cst": [["x0"]], "required_features": ["x0*x1"]}, "interaction_cst keeps apart"),
    ],
)
def test_a_bad_constraint_is_refused(given, message):
    with pytest.raises(InputError, match=message):
        regress(X, Y, **given)
