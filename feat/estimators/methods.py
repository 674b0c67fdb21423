"""What the estimators that predict offer once they are fitted: transforming, inspecting and exporting."""

import copy
import os
from dataclasses import replace
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd

from feat.errors import InputError
from feat.estimators import reviewing
from feat.estimators.fitted import StoredEstimator
from feat.model.fitted import Model
from feat.model.params import is_unsaved
from feat.model.text import describe, equation
from feat.program.text import formula


class Fitted(StoredEstimator):
    """A linear model over features, with its archive."""

    def transform(self, X: Any) -> np.ndarray:
        """Compute the engineered features.

        Parameters
        ----------
        X : DataFrame, array-like or sparse matrix of shape (n_samples, n_columns)

        Returns
        -------
        ndarray of shape (n_samples, n_features)
            Finite on every row.
        """
        return self._by_runs(X, Model.transform)

    @property
    def features_(self) -> pd.DataFrame:
        model = self._fit.model
        return pd.DataFrame(
            {
                "name": self.get_feature_names_out(),
                "formula": [formula(feature.expression, model.inputs) for feature in model.features],
                "importance": [feature.importance for feature in model.features],
                "stability": np.array([feature.stability for feature in model.features], float),
            }
        )

    @property
    def ml_(self) -> Any:
        from feat.finish.ml import linear_estimator

        model, params = self._fit.model, self.get_params(deep=False)
        return linear_estimator(
            model,
            None if is_unsaved(params["ml"]) else params["ml"],
            params.get("loss", "log_loss"),
            params.get("quantile", 0.5),
            params.get("power", 1.5),
        )

    @property
    def archive_(self) -> pd.DataFrame:
        front, fairness = self._fit.front, self._fit.fairness
        return pd.DataFrame(
            {
                "nodes": [model.nodes for model in front],
                "loss": [model.loss for model in front],
                **({} if fairness is None else fairness.measures),
                "formula": [equation(model) for model in front],
                "chosen": np.arange(len(front)) == self._fit.chosen,
            }
        )

    def select(self, i: int) -> Self:
        """A fitted copy that uses row `i` of `archive_`. Negative rows count from the end."""
        size = len(self._fit.front)
        if not isinstance(i, Integral) or not -size <= i < size:
            raise InputError(f"The archive has rows 0 to {size - 1}, so there is no row {i!r} to select.")
        twin = copy.copy(self)
        for name, value in self.__dict__.items():
            if isinstance(value, dict):  # such as the one that `set_output` changes in place
                setattr(twin, name, dict(value))
        return twin._adopt(self._schema, replace(self._result, chosen=int(i) % size))

    def get_model(self, guards: bool = False) -> str:
        """The formula, a line on its guards, and any notes on the data. `guards=True` lists the guards."""
        return describe(self._fit.model, self._schema.notes, guards)

    def explain(self, X: Any) -> pd.DataFrame:
        """Split each row's linear predictor into `baseline` and a contribution from each feature.

        The baseline has every feature at its median in training. Several outputs add a level to the columns.
        """
        return reviewing.explain(self, X)

    def effects(self, X: Any = None, sample_weight: Any = None) -> pd.DataFrame:
        """How the linear predictor moves with each column: `column`, `value` and `effect`.

        The effect is averaged over the rows of `X`, or else over some training rows, by their weights. It is
        0 at a number's median, at false, and at a base level. A log link adds `factor`, and several outputs
        add `output`.
        """
        return reviewing.effects(self, X, sample_weight)

    def summary(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> pd.DataFrame:
        """Estimate each term's coefficient on these rows, with a robust standard error and 95% interval.

        They are valid only on rows that the search did not see. What these rows cannot tell is NaN.
        A table has a row for each `level` or knot, against its commonest, which is 0. Rows that share one of
        `groups`, such as a patient's, need not be independent.
        """
        return reviewing.summary(self, X, y, sample_weight, groups)

    def to_sympy(self) -> Any:
        """The linear predictor over the raw columns, without guards; a list where there are several."""
        from feat.export.symbolic import to_sympy

        return to_sympy(self._fit.model)

    def to_latex(self) -> Any:
        """The linear predictor as LaTeX, without guards; a list where there are several."""
        from feat.export.latex import to_latex

        return to_latex(self._fit.model)

    def to_excel(self, path: str | os.PathLike[str], times: Any = ()) -> None:
        """Write a workbook whose cells compute the model from its input columns, guards included.

        A survival model adds the probability of no event by each of `times`.
        """
        from feat.export.excel import to_excel

        to_excel(self._fit.model, path, self.get_model(), self._schema.lenient, times)

    def report(self, path: str | os.PathLike[str], X: Any = None, y: Any = None) -> None:
        """Write one self-contained HTML page: on `X` and `y` if given, else on a sample of training rows."""
        from feat.estimators.reporting import report

        report(self, path, X, y)

    def _repr_html_inner(self) -> str:
        """In a notebook, the formula stands above scikit-learn's diagram."""
        from feat.estimators.reporting import formula_html

        formulas = formula_html(self._result.model) if self.__sklearn_is_fitted__() else ""
        return formulas + super()._repr_html_inner()

    def _repr_mimebundle_(self, **kwargs: Any) -> dict[str, str]:
        bundle = super()._repr_mimebundle_(**kwargs)
        return bundle | ({"text/html": self._repr_html_inner()} if "text/html" in bundle else {})
