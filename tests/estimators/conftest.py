import numpy as np
import pandas as pd
import pytest

import feat.runs.stages
from feat import FeatRegressor


@pytest.fixture(scope="session")
def quick():
    """Parameters for a small, repeatable search."""
    return {"gens": 3, "pop_size": 32, "n_jobs": 1, "random_state": 0}


@pytest.fixture(scope="session")
def problem():
    X = pd.DataFrame(np.random.default_rng(0).uniform(-3, 3, (500, 4)), columns=list("abcd"))
    return X, X.a * X.b + np.sin(X.c) + X.a


@pytest.fixture(scope="session")
def regressor(problem, quick):
    return FeatRegressor(**quick).fit(*problem)


@pytest.fixture
def searches(monkeypatch):
    """The training rows and the settings of each search that runs."""
    seen, make_context = [], feat.runs.stages.make_context

    def spy(training, rows, settings, *rest):
        context = make_context(training, rows, settings, *rest)
        assert context.rules.first_rows <= context.rows == rows
        seen.append((training.first(rows), settings))
        return context

    monkeypatch.setattr(feat.runs.stages, "make_context", spy)
    return seen
