"""From a saved model back to an estimator."""

import os

from feat.estimators.classifier import FeatClassifier
from feat.estimators.regressor import FeatRegressor
from feat.estimators.survival import FeatSurvival
from feat.model.file import read


def load(path: str | os.PathLike[str]) -> FeatRegressor | FeatClassifier | FeatSurvival:
    """Read a model that `save` wrote. No code in the file is run.

    Parameters
    ----------
    path : str or path-like

    Returns
    -------
    FeatRegressor, FeatClassifier or FeatSurvival
        Fitted, with its archive. Parameters that were Python objects are back at their defaults.
    """
    stored = read(path)
    estimator = {kind.__name__: kind for kind in (FeatRegressor, FeatClassifier, FeatSurvival)}[
        stored.estimator
    ]()
    known = estimator.get_params()
    estimator.set_params(**{name: value for name, value in stored.params.items() if name in known})
    return estimator._adopt(stored.schema, stored.result)
