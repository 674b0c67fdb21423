"""A small noisy problem, for the tests of stopping, resuming and clusters."""

import numpy as np
import pandas as pd

from feat import FeatRegressor

_random = np.random.default_rng(0)
X = pd.DataFrame(_random.uniform(-3, 3, (200, 4)), columns=list("abcd"))
y = X.a * X.b + np.sin(X.c) + abs(X.d) * (X.a > 1) + _random.normal(0, 0.5, 200)
SMALL = {"pop_size": 32, "n_jobs": 1, "random_state": 0, "device": "cpu"}


def fit(**params):
    return FeatRegressor(**SMALL | params).fit(X, y)


def outcome(model):
    """All that two equal searches share, to the last bit."""
    history = model.history_[["generation", "loss", "nodes"]]
    return model.archive_.to_dict("list"), history.to_dict("list"), model.predict(X).tolist()


def at(generation, action):
    """A callback that calls `action` at one generation."""
    return lambda row: row["generation"] == generation and action()
