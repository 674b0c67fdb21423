"""From a saved model back to an estimator."""

import os

from feat.estimators.classifier import FeatClassifier
from feat.estimators.regressor import FeatRegressor
from feat.estimators.survival import FeatSurvival
from feat.estimators.transformer import FeatTransformer
from feat.model.file import read
from feat.model.params import UNSAVED

# Every release has had these, so a file that lacks one left it out, as versions 1 and 2 did with objects.
_OBJECTS = ("ml", "functions", "scorer", "estimator", "cv")


def load(path: str | os.PathLike[str]) -> FeatRegressor | FeatClassifier | FeatSurvival | FeatTransformer:
    """Read a model that `save` wrote. No code in the file is run.

    Parameters
    ----------
    path : str or path-like

    Returns
    -------
    FeatRegressor, FeatClassifier, FeatSurvival or FeatTransformer
        Fitted, with its archive. A parameter that was code, such as a scorer, must be set again before
        another fit.
    """
    stored = read(path)
    kinds = FeatRegressor, FeatClassifier, FeatSurvival, FeatTransformer
    estimator = {kind.__name__: kind for kind in kinds}[stored.estimator]()
    known = estimator.get_params()
    params = dict.fromkeys(_OBJECTS, UNSAVED) | stored.params
    estimator.set_params(**{name: value for name, value in params.items() if name in known})
    return estimator._adopt(stored.schema, stored.result)
