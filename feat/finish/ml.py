"""The scikit-learn linear model over the engineered features."""

import warnings
from typing import Any

import numpy as np
from scipy.linalg import LinAlgWarning
from sklearn import linear_model as lm
from sklearn.base import clone, is_classifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import LinearSVR
from sklearn.utils.validation import has_fit_parameter

from feat.errors import InputError
from feat.model.fitted import Link, Model
from feat.shared_state import own_warning_filters

# The linear models whose link is known.
_IDENTITY = (
    lm.LinearRegression, lm.Ridge, lm.RidgeCV, lm.Lasso, lm.LassoCV, lm.ElasticNet, lm.ElasticNetCV, lm.Lars,
    lm.LarsCV, lm.OrthogonalMatchingPursuit, lm.BayesianRidge, lm.ARDRegression, lm.HuberRegressor,
    lm.QuantileRegressor, lm.TheilSenRegressor, lm.SGDRegressor, LinearSVR,
)  # fmt: skip
_LOG = (lm.PoissonRegressor, lm.GammaRegressor)


def check_ml(ml: Any, loss: str) -> None:
    """Refuses a model whose predictions would not be those of the formula."""
    if ml is None:
        return
    if loss == "log_loss":
        fits, example = isinstance(ml, lm.LogisticRegression), "LogisticRegression()"
    elif loss in ("poisson", "gamma", "tweedie"):
        fits, example = _link(ml) is Link.LOG, f"{loss.title()}Regressor({'power=1.5' * (loss == 'tweedie')})"
    else:
        fits, example = _link(ml) is not None, "Ridge() or Lasso()"
    if not fits:
        raise InputError(
            f"ml={ml!r} is not a scikit-learn linear model whose link function is known to suit the loss "
            f"{loss!r}. Use one such as {example}, or leave ml at None."
        )


def _link(ml: Any) -> Link | None:
    if isinstance(ml, lm.TweedieRegressor):
        return Link.LOG if ml.link == "log" or (ml.link == "auto" and ml.power > 0) else Link.IDENTITY
    return Link.LOG if isinstance(ml, _LOG) else Link.IDENTITY if isinstance(ml, _IDENTITY) else None


def link_of(ml: Any, default: Link) -> Link:
    return _link(ml) or default


def default_ml(loss: str, quantile: float, power: float) -> Any:
    """The kind of model that matches the loss."""
    match loss:
        case "log_loss":
            return lm.LogisticRegression()
        case "poisson":
            return lm.PoissonRegressor(alpha=0)
        case "gamma":
            return lm.GammaRegressor(alpha=0)
        case "tweedie":
            return lm.TweedieRegressor(power=power, alpha=0)
        case "huber":
            return lm.HuberRegressor(alpha=0)
        case "quantile":
            return lm.QuantileRegressor(quantile=quantile, alpha=0)
    return lm.LinearRegression()


def fit_ml(ml: Any, X: np.ndarray, y: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The coefficients (outputs, features) and intercepts of `ml`, fitted to classes or to each target."""
    weighted = bool(np.ptp(weights))
    if weighted and not has_fit_parameter(ml, "sample_weight"):
        raise InputError(
            f"ml={ml!r} takes no sample weights. Use another, such as Ridge(), or give no weights."
        )
    arguments = {"sample_weight": weights} if weighted else {}
    with own_warning_filters(), np.errstate(all="ignore"):  # a solver's trial steps may overflow
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.simplefilter("ignore", LinAlgWarning)
        warnings.filterwarnings("ignore", "The number of unique classes")
        fitted = [clone(ml).fit(X, target, **arguments) for target in ([y] if is_classifier(ml) else y.T)]
    coef = np.vstack([each.coef_ for each in fitted]).astype(float)
    return coef, np.broadcast_to(np.hstack([each.intercept_ for each in fitted]), len(coef)).astype(float)


def linear_estimator(model: Model, ml: Any, loss: str, quantile: float, power: float = 1.5) -> Any:
    """A fitted scikit-learn estimator over `transform(X)` that holds the model's coefficients."""
    if ml is None:
        ml = default_ml(
            "poisson" if model.link is Link.LOG and loss not in ("gamma", "tweedie") else loss,
            quantile,
            power,
        )
    estimator = clone(ml)
    if model.link is Link.LOG:  # these make their link function as they fit
        estimator.fit(np.eye(2), np.ones(2))
    single = len(model.coef) == 1 and not model.classes
    estimator.coef_ = (model.coef[0] if single else model.coef).copy()
    estimator.intercept_ = float(model.intercept[0]) if single else model.intercept.copy()
    estimator.n_features_in_ = len(model.features)
    if model.classes:
        estimator.classes_ = np.array(model.classes)
    return estimator
