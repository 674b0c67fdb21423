"""What scikit-learn asks of an estimator."""

import inspect

import numpy as np
import pytest
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from feat import FeatClassifier, FeatRegressor

EFFORT = {"gens": 2, "pop_size": 16, "max_dim": 10, "n_jobs": 1}


@parametrize_with_checks([FeatRegressor(**EFFORT), FeatClassifier(**EFFORT)])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_a_pipeline_is_searched_in_worker_processes(problem, quick):
    X, y = problem
    pipeline = make_pipeline(FeatRegressor(**quick), Ridge()).set_output(transform="pandas")
    grid = {"featregressor__max_dim": [1, 3]}
    search = GridSearchCV(pipeline, grid, cv=2, n_jobs=2, error_score="raise").fit(X, y)
    assert search.best_estimator_[-1].feature_names_in_[0] == "feat0"
    alone = pipeline.set_params(**search.best_params_).fit(X[250:], y[250:]).score(X[:250], y[:250])
    assert np.isclose(search.cv_results_["split0_test_score"][search.best_index_], alone)


@pytest.mark.parametrize("kind", [FeatRegressor, FeatClassifier])
def test_every_parameter_is_documented(kind):
    assert all(f"\n{name} : " in inspect.getdoc(kind) for name in kind().get_params())


@pytest.mark.parametrize("name", ["features_", "archive_", "coef_", "ml_", "history_", "device_"])
def test_attributes_wait_for_a_fit(name):
    with pytest.raises(NotFittedError):
        getattr(FeatRegressor(), name)
