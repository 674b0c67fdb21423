import io
import pickle

import numpy as np
import pandas as pd

from feat import FeatClassifier, FeatRegressor, Function

X = pd.DataFrame(np.random.default_rng(0).uniform(1, 3, (80, 2)), columns=["a", "b"])
SMALL = {"gens": 2, "pop_size": 16, "n_jobs": 1, "random_state": 0, "device": "cpu"}


def unpickled(estimator):
    """A copy by way of a pickle, and the classes of feat's that the pickle names."""
    names = set()

    class Noting(pickle.Unpickler):
        def find_class(self, module, name):
            if module.startswith("feat"):
                names.add(name)
            return super().find_class(module, name)

    return Noting(io.BytesIO(pickle.dumps(estimator))).load(), names


def test_a_pickle_names_only_the_estimator_and_the_users_objects():
    model = FeatRegressor(functions=["mul", Function("hypot", "sqrt(a**2 + b**2)")], **SMALL).fit(
        X, X.a * X.b
    )
    copy, names = unpickled(model)
    assert names == {"FeatRegressor", "Function"}
    assert copy.get_params() == model.get_params()
    assert copy.get_model() == model.get_model()
    assert copy.archive_.equals(model.archive_) and copy.history_.equals(model.history_)
    assert np.array_equal(copy.predict(X), model.predict(X))


def test_labels_that_json_cannot_hold_survive_a_pickle():
    bands = pd.cut(X.a + X.b, 3)
    model = FeatClassifier(**SMALL).fit(X, bands)
    copy, names = unpickled(model)
    assert names == {"FeatClassifier"}
    assert list(copy.predict(X)) == list(model.predict(X))
    assert copy._fit.model.classes == tuple(bands.cat.categories)


def test_an_estimator_that_is_not_fitted_stays_so():
    copy, _ = unpickled(FeatRegressor(gens=7))
    assert copy.gens == 7 and not copy.__sklearn_is_fitted__()
