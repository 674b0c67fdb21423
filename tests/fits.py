"""Small repeatable fits through the public API, and what every fitted model must satisfy."""

import numpy as np
import pandas as pd
import sympy

from feat import FeatClassifier, FeatRegressor
from feat.program.evaluate import evaluate
from feat.program.nodes import Op
from feat.program.parse import parse

QUICK = {"gens": 8, "pop_size": 64, "n_jobs": 1, "random_state": 0, "device": "cpu"}


def table(rows=500, columns=4, seed=0):
    values = np.random.default_rng(seed).uniform(-3, 3, (rows, columns))
    return pd.DataFrame(values, columns=[f"x{index}" for index in range(columns)])


def law(X):
    return X.x0 * X.x1 + np.sin(X.x2)


def noise(rows=500, seed=1):
    return np.random.default_rng(seed).normal(size=rows)


def regress(X, y, sample_weight=None, **params):
    return FeatRegressor(**QUICK | params).fit(X, y, sample_weight)


def classify(X, y, sample_weight=None, **params):
    return FeatClassifier(**QUICK | params).fit(X, y, sample_weight)


def every_row(model):
    """The estimator at each row of its archive."""
    return [model.select(row) for row in range(len(model.archive_))]


def expressions(model):
    """The chosen model's formulas; none for a constant."""
    chosen = model._result.model
    return [feature.expression for feature in chosen.features] if chosen.nodes > 1 else []


def operations(model):
    """Every function that appears anywhere in the archive."""
    formulas = [formula for row in every_row(model) for formula in expressions(row)]
    return {part.op for formula in formulas for part in formula.walk() if part.children}


def by_sympy(model, X):
    return sympy.lambdify([sympy.Symbol(name) for name in X], model.to_sympy())(*X.to_numpy(float).T)


def by_text(model, X):
    """The printed features of a model over numeric columns, parsed back, times the coefficients."""
    inputs = model._result.model.inputs
    columns = X[[source.column for source in inputs]].to_numpy(float).T
    values = []
    for text, feature in zip(model.features_.formula, model._result.model.features, strict=True):
        parsed = parse(text, inputs)
        if parsed.op == Op.CURVE:  # its knots are printed apart from its formula
            parsed = feature.expression._replace(children=parsed.children)
        elif parsed.op == Op.EFFECT:  # and so are a cross table's bands and cells
            assert parsed.columns == feature.expression.columns
            parsed = feature.expression
        values.append(evaluate(parsed, columns, len(X)))
    return model.intercept_ + model.coef_ @ np.array(values)


def assert_formula_is_model(model, X):
    predicted = model.predict(X)
    tolerance = 1e-8 * predicted.std() + 1e-12 * abs(predicted).max()
    np.testing.assert_allclose(by_text(model, X), predicted, rtol=0, atol=tolerance)
    np.testing.assert_allclose(by_sympy(model, X), predicted, rtol=0, atol=tolerance)


def assert_front(model):
    archive = model.archive_
    assert archive.chosen.sum() == 1
    assert (np.diff(archive.nodes) > 0).all() and (np.diff(archive.loss) < 0).all()
