"""The parameters that steer the search, end to end."""

import numpy as np
import pandas as pd
import pytest

import feat
from feat.errors import InputError
from feat.program.nodes import FUNCTIONS, Op
from feat.runs.checkpoint_file import load
from tests.fits import (
    assert_formula_is_model,
    assert_front,
    classify,
    every_row,
    expressions,
    law,
    noise,
    operations,
    regress,
    table,
)

pytestmark = pytest.mark.filterwarnings("error")
X = table()
Y = law(X)
NOISY = Y + X.x3 + 0.3 * noise()
MIXED = X.assign(flag=X.x3 > 0, town=np.array(list("abcde"))[np.arange(500) % 5])
UNINVITED = {Op.B2F, Op.SPLIT_C, Op.EFFECT, Op.BAND}
a, b, p, q = X.x0, X.x1, X.x2 > 0, X.x3 > 0

# For each function, a target that it explains and the plain columns do not.
TARGETS = {
    "mul": a * b, "div": a / (b + 4), "exp": np.exp(a), "sin": np.sin(a), "cos": np.cos(a),
    "tanh": np.tanh(2 * a), "relu": np.maximum(a, 0), "log": np.log(abs(a)), "sqrt": np.sqrt(abs(a)),
    "square": a**2, "cube": a**3, "pow": abs(a) ** 1.5, "logit": 1 / (1 + np.exp(-3 * a)),
    "gauss": np.exp(-((a - 1) ** 2)), "gauss2d": np.exp(-(a**2 + b**2) / 2), "step": a > 0,
    "sign": np.sign(a), "c2f": np.arange(500) % 5, "and": p & q, "or": p | q, "xor": p ^ q, "lt": a < b,
    "le": a <= b, "gt": a > b, "ge": a >= b, "eq": a.round() == b.round(), "if": p * a,
    "ite": np.where(p, a, b), "split": a < 1, "arctan": np.arctan(2 * a), "arcsin": np.arcsin(a / 3),
}  # fmt: skip


@pytest.mark.parametrize("name", TARGETS)
def test_each_function_works_on_its_own(name):
    data, y = MIXED[["x0", "x1", "town"]].assign(p=p, q=q), np.asarray(TARGETS[name], float)
    data = data.round() if name == "eq" else data
    model = regress(data, y, functions=[name], gens=30)
    assert operations(model) - UNINVITED == {FUNCTIONS[name]}
    assert model.score(data, y) > 0.95


@pytest.mark.parametrize("functions", ["add", "sub", "not", "mul,sin", "sub,exp", "split,and", "relu,if"])
def test_only_the_named_functions_appear(functions):
    data = MIXED.assign(nearly=X.x1 + 0.01 * noise(seed=5))
    y = NOISY + MIXED.flag * X.x0 + 2 * (MIXED.town == "b") + 100 * (data.nearly - X.x1)
    model = regress(data, y, functions=functions, gens=100, pop_size=16)
    assert operations(model) <= {FUNCTIONS[name] for name in functions.split(",")} | UNINVITED


@pytest.mark.parametrize(
    "limits",
    [{"max_depth": 2, "max_dim": 3}, {"max_depth": 0}, {"max_depth": 1}, {"max_dim": 1}]
    + [{"max_size": size} for size in (4, 5, 12, 25)],
    ids=str,
)
@pytest.mark.parametrize("y", [noise(), NOISY + np.exp(X.x0)], ids=["noise", "signal"])
def test_every_archived_model_keeps_the_limits(limits, y):
    data = MIXED.assign(x0=X.x0 + 2000, x1=X.x1 * 1000)  # raw units add shifts and weights
    model = regress(data, y, gens=100, pop_size=16, parsimony=0.3, **limits)
    assert model.archive_.nodes.max() <= limits.get("max_size", np.inf)
    for row in every_row(model):
        assert len(expressions(row)) <= limits.get("max_dim", np.inf)
        assert all(each.depth <= limits.get("max_depth", np.inf) for each in expressions(row))


def test_a_bool_is_a_plain_column_at_depth_0():
    y = 2 * MIXED.flag + X.x0
    assert regress(MIXED, y, max_depth=0).score(MIXED, y) > 0.999


@pytest.mark.parametrize("params", [{"pop_size": 1}, {"max_size": 1}, {"max_size": 3}, {"max_dim": 0}])
def test_a_limit_that_leaves_no_search_is_refused(params):
    with pytest.raises(InputError, match=next(iter(params))):
        regress(X, Y, **params)


@pytest.mark.parametrize(
    "params",
    [{"sel": "lexicase"}, {"cross_rate": 0}, {"batch_size": 64}, {"batch_size": 2}, {"islands": 3}],
    ids=str,
)
def test_each_way_to_search_finds_the_law(params):
    model = regress(X, Y, gens=30, **params)
    assert model.score(X, Y) > 0.999
    assert_front(model)


def test_each_way_to_search_is_another_search():
    """The law above is found whether or not a setting is heeded."""
    ways = [{}, {"sel": "lexicase"}, {"cross_rate": 0}, {"batch_size": 64}, {"islands": 3}, {"pop_size": 32}]
    states = [load(regress(X, Y + noise(), gens=3, **way)._memory.state, "").state for way in ways]
    losses = {np.concatenate([each.scores.loss for each in state.wholes]).tobytes() for state in states}
    assert len(losses) == len(ways)


@pytest.mark.parametrize(
    "params", [{"cross_rate": 1}, {"pop_size": 2}, {"pop_size": 2, "sel": "lexicase"}, {"gens": 0}], ids=str
)
def test_the_weakest_search_is_no_worse_than_the_linear_model(params):
    y = X.x0 - 2 * X.x3 + 0.1 * noise()
    assert regress(X, y, **params).score(X, y) > 0.999


def test_parsimony_orders_the_sizes():
    models = [regress(X, Y + noise(), parsimony=each, gens=14) for each in (0, 1, 100, 1e6)]
    sizes = [model.archive_.query("chosen").nodes.item() for model in models]
    assert sizes[0] > sizes[1] > sizes[2] >= sizes[3] == 1
    assert classify(X[:80], Y[:80] > 0, parsimony=0).score(X[:80], Y[:80] > 0) > 0.9


def test_the_reasons_to_stop():
    assert regress(X, X.x0 * X.x1, gens=500).stop_reason_ == "exact"
    assert regress(X, noise(), gens=None, max_stall=5).stop_reason_ == "max_stall"
    assert regress(X, NOISY).history_.generation.tolist() == list(range(1, 9))
    stopped = regress(X, NOISY, callback=lambda row: row["generation"] == 2)
    assert (stopped.stop_reason_, len(stopped.history_)) == ("callback", 2)


@pytest.mark.parametrize(
    ("clip", "spread", "clipped"),
    [(True, 0, True), (False, 2, False), ("auto", 0, False), ("auto", 0.1, False), ("auto", 2, True)],
)
def test_clipping(clip, spread, clipped):
    """A formula that leaves little unexplained is a law, which "auto" lets extrapolate."""
    model = regress(X, X.x0 * X.x1 + spread * noise(), clip=clip, functions="mul")
    far = model.predict(X[:1].assign(x0=30, x1=30))[0]
    assert 8 < far < 15 if clipped else far == pytest.approx(900, rel=0.02 + 0.02 * spread)


def test_a_composed_function_is_searched():
    y = np.hypot(X.x0, X.x1)
    model = regress(X, y, functions=[feat.Function("hypot", "sqrt(a**2 + b**2)")])
    assert model.score(X, y) > 1 - 1e-9
    assert_formula_is_model(model, X)


SHAPES = {
    "a*a*a*a*a*a*b": a**6 * b, "where(a < 1, b, c + 2)": np.where(a < 1, b, X.x2 + 2), "a < b": 1.0 * (a < b),
    "2*a": a, "-a": a, "a + 1": a, "sin(2*a + 1)/3": np.sin(2 * a + 1),
}  # fmt: skip


@pytest.mark.parametrize("formula", SHAPES)
def test_a_composed_function_of_any_shape_gives_a_true_formula(formula):
    y = SHAPES[formula] / SHAPES[formula].std() + 0.1 * noise()
    model = regress(X, y, functions=[feat.Function("mine", formula)], gens=14)
    assert model.score(X, y) > 0.95
    assert_formula_is_model(model, X)


BODIES = pd.DataFrame({"weight": 80 + 10 * X.x0, "height (m)": 1.75 + X.x1 / 12, "year": 2010 + X.x2})
STARTS = {
    "weight / `height (m)`**2": BODIES.weight / BODIES["height (m)"] ** 2,
    "exp(0.5*(year - 2010))*sin(weight/7)": np.exp(0.5 * X.x2) * np.sin(BODIES.weight / 7),
    "(weight > 90)*log(year - 2000)": (BODIES.weight > 90) * np.log(X.x2 + 10),
    "year < 2011": 1.0 * (BODIES.year < 2011),
}


@pytest.mark.parametrize("gens", [0, 2])
@pytest.mark.parametrize("start", STARTS)
def test_an_exact_start_is_returned(start, gens):
    y = 0.3 * STARTS[start] + 2
    model = regress(BODIES, y, starting_features=start, gens=gens, functions="add")
    np.testing.assert_allclose(model.predict(BODIES), y, atol=1e-9)
    assert len(model.features_) == 1


def test_a_start_s_numbers_are_tuned():
    y = np.sin(3.1 * X.x0 * X.x1)
    assert regress(X, y, starting_features="sin(3*x0*x1)", gens=2).score(X, y) > 1 - 1e-9


def test_a_start_can_call_a_composed_function():
    hypot, y = feat.Function("hypot", "sqrt(a**2 + b**2)"), np.hypot(X.x0 * X.x1, X.x2)
    model = regress(X, y, functions=[hypot], starting_features="hypot(x0*x1, x2)", gens=0)
    assert model.score(X, y) > 1 - 1e-9


@pytest.mark.parametrize("as_one", [False, True])
def test_starts_longer_than_an_individual(as_one):
    terms = [f"sin({k}*x{k % 4})*x{(k + 1) % 4}" for k in range(2, 20 if as_one else 32)]
    y = sum(X.eval(term) for term in terms)
    starts = " + ".join(terms) if as_one else terms
    assert regress(X, y, starting_features=starts, gens=2).score(X, y) > 1 - 1e-9


def test_a_printed_model_can_be_given_back():
    y = NOISY + MIXED.flag * X.x0 + 2 * (MIXED.town == "b")
    first = regress(MIXED, y, gens=30)
    second = regress(MIXED, y, starting_features=list(first.features_.formula), gens=0)
    assert second.score(MIXED, y) == pytest.approx(first.score(MIXED, y), abs=2e-3)


def test_a_whole_printed_equation_can_be_given_back():
    data = table(columns=14)
    y = data @ np.arange(1, 15) + 5 * np.sin(3 * data.x0) + 7
    equation = regress(data, y, starting_features="sin(3*x0)", gens=0).archive_.formula.iloc[-1]
    assert regress(data, y, starting_features=equation, gens=0).score(data, y) > 1 - 1e-9


def test_useless_starts_are_dropped():
    model = regress(X, X.x0 + 0.1 * noise(), starting_features=["x1 - x1", "3", "cos(x2)", "x0", "x0"])
    assert model.features_.formula.tolist() == ["x0"]


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"starting_features": "1/(x0 - x0)"}, "not finite on 500"),
        ({"starting_features": "sin(cos(x0))", "max_depth": 1}, "max_depth=1"),
    ],
)
def test_a_start_that_cannot_be_used_is_refused(params, message):
    with pytest.raises(InputError, match=message):
        regress(X, Y, **params)
