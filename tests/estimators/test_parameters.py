import joblib
import numpy as np
import pytest
from sklearn.tree import DecisionTreeRegressor

from feat import FeatRegressor, Function
from feat.data.table import as_table
from feat.errors import InputError
from feat.estimators.parameters import categorical_columns, check_settings
from feat.program.nodes import Op


def settings(**params):
    return check_settings(FeatRegressor(**params).get_params())


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"functions": "add,sinn"}, "'sinn' is not known. Did you mean 'sin'"),
        ({"functions": []}, "functions is empty"),
        ({"loss": "hubber"}, "Did you mean 'huber'"),
        ({"loss": "poisson"}, "never negative"),
        ({"sel": "lexicas"}, "Did you mean 'lexicase'"),
        ({"scorer": "r22"}, "Did you mean 'r2'"),
        ({"scorer": "accuracy"}, "cannot score this task"),
        ({"categorical_features": ["aa"]}, "Did you mean 'a'"),
        ({"categorical_features": [True]}, "mask of 1, but X has 4"),
        ({"starting_features": ["a * bb"]}, "'bb'"),
        ({"starting_features": [3]}, "formulas as text"),
        ({"gens": 2.5}, "gens must be a whole number"),
        ({"max_dim": 0}, "max_dim must be a whole number of at least 1"),
        ({"pop_size": "many"}, "pop_size"),
        ({"max_time": 0}, "max_time must be a number above 0"),
        ({"parsimony": np.nan}, "parsimony"),
        ({"quantile": 1}, "strictly between 0 and 1"),
        ({"cross_rate": 2}, "from 0 to 1"),
        ({"clip": "yes"}, "clip must be"),
        ({"device": "gpu"}, "device must be"),
        ({"n_jobs": 0}, "n_jobs"),
        ({"random_state": -1}, "random_state"),
        ({"callback": 1}, "callback"),
        ({"ml": DecisionTreeRegressor()}, "DecisionTreeRegressor"),
    ],
)
def test_a_bad_parameter_is_refused_before_any_search(problem, searches, params, message):
    with pytest.raises(InputError, match=message):
        FeatRegressor(**params).fit(*problem)
    assert not searches


def test_functions_come_as_names_aliases_or_compositions():
    hypot = Function("hypot", "sqrt(a**2 + b**2)")
    assert settings(functions="*, +,add").functions == (Op.ADD, Op.MUL)
    given = settings(functions=["sin", hypot])
    assert (given.functions, given.templates) == ((Op.SIN,), (hypot.template,))


def test_threads_keep_within_the_share_that_joblib_gives_a_worker(monkeypatch):
    monkeypatch.setattr(joblib, "cpu_count", lambda: 8)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    assert [settings(n_jobs=n_jobs).threads for n_jobs in (None, -1, -2, 3)] == [8, 8, 7, 3]
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    assert settings().threads == 2


@pytest.mark.parametrize("given", ["b", ["b"], [1], np.array([False, True, False, False])])
def test_categorical_columns_come_as_names_positions_or_a_mask(problem, given):
    assert categorical_columns(given, as_table(problem[0])) == {"b"}
