"""feat and its peers behind one call: fit a case within some seconds, on some threads."""

import math
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import sympy
from sklearn import config_context
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.protocol import Case
from feat import FeatClassifier, FeatRegressor


class Budget(NamedTuple):
    seconds: float
    threads: int
    device: str = "cpu"


class Fitted(NamedTuple):
    predict: Callable[[Any], np.ndarray]
    formula: Callable[[], Any] = lambda: None  # in SymPy, made after the clock has stopped
    size: float = math.nan  # of a model that has no such formula


def feat(case: Case, budget: Budget) -> Fitted:
    kind = FeatClassifier if case.group == "classification" else FeatRegressor
    model = kind(max_time=budget.seconds, n_jobs=budget.threads, device=budget.device, random_state=0)
    model.fit(case.X, case.y)
    return Fitted(model.predict, model.to_sympy)


def growth(case: Case, budget: Budget) -> Fitted:
    """feat with next to no evolution."""
    kind = FeatClassifier if case.group == "classification" else FeatRegressor
    model = kind(gens=1, n_jobs=budget.threads, device=budget.device, random_state=0).fit(case.X, case.y)
    return Fitted(model.predict, model.to_sympy)


def ridge(case: Case, budget: Budget) -> Fitted:
    linear = LogisticRegression(max_iter=1000) if case.group == "classification" else RidgeCV()
    model = make_pipeline(StandardScaler(), linear).fit(case.X, case.y)
    return Fitted(model.predict, size=3 * linear.coef_.size + 2 * np.size(linear.intercept_))


def boosting(case: Case, budget: Budget) -> Fitted:
    kind = HistGradientBoostingClassifier if case.group == "classification" else HistGradientBoostingRegressor
    return Fitted(kind(random_state=0).fit(case.X, case.y).predict)


def operon(case: Case, budget: Budget) -> Fitted:
    """With the smooth functions that feat has by default; otherwise as it comes."""
    from pyoperon.sklearn import SymbolicRegressor

    model = SymbolicRegressor(
        allowed_symbols="add,sub,mul,div,exp,log,sin,cos,tanh,sqrt,square,constant,variable",
        optimizer_iterations=5,
        generations=10**6,
        max_evaluations=10**12,
        max_time=math.ceil(budget.seconds),
        n_threads=budget.threads,
        random_state=0,
    )
    with config_context(assume_finite=True):  # it works in float32, and its own statistics can overflow
        model.fit(np.asfortranarray(case.X, float), case.y.astype(float))

    def formula() -> Any:
        return sympy.sympify(model.get_model_string(model.model_, 12).replace("^", "**"))

    return Fitted(lambda X: model.predict(np.asfortranarray(X, float)), formula)


def gplearn(case: Case, budget: Budget) -> Fitted:
    """It has no time limit, so generations are added until the time is used. Its size is its own count."""
    from gplearn.genetic import SymbolicRegressor

    functions = ("add", "sub", "mul", "div", "sqrt", "log", "sin", "cos")
    model = SymbolicRegressor(
        function_set=functions, metric="mse", n_jobs=budget.threads, warm_start=True, random_state=0
    )
    deadline = time.perf_counter() + budget.seconds
    for generations in range(1, 10**6):
        model.set_params(generations=generations).fit(case.X.to_numpy(float), case.y)
        if time.perf_counter() > deadline or model._program.raw_fitness_ == 0:
            break
    return Fitted(lambda X: model.predict(X.to_numpy(float)), size=model._program.length_)


TOOLS = {tool.__name__: tool for tool in (feat, growth, ridge, boosting, operon, gplearn)}
REGRESSION_ONLY = ("operon", "gplearn")
