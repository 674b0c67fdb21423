"""From a saved model back to an estimator."""

import os

from feat.estimators.classifier import FeatClassifier
from feat.estimators.regressor import FeatRegressor
from feat.estimators.survival import FeatSurvival
from feat.estimators.transformer import FeatTransformer
from feat.model.file import read


def load(path: str | os.PathLike[str]) -> FeatRegressor | FeatClassifier | FeatSurvival | FeatTransformer:
    """Read a model that `save` wrote. No code in the file is run.

    Parameters
    ----------
    path : str or path-like

    Returns
    -------
    FeatRegressor, FeatClassifier, FeatSurvival or FeatTransformer
        Fitted, with its archive. Parameters that were Python objects are back at their defaults.
    """
    stored = read(path)
    kinds = FeatRegressor, FeatClassifier, FeatSurvival, FeatTransformer
    estimator = {kind.__name__: kind for kind in kinds}[stored.estimator]()
    known = estimator.get_params()
    estimator.set_params(**{name: value for name, value in stored.params.items() if name in known})
    return estimator._adopt(stored.schema, stored.result)
