"""What both estimators offer once they are fitted: transforming, inspecting, exporting and saving."""

import copy
import os
import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from feat.data.encode import runs
from feat.data.schema import Schema
from feat.data.table import as_table, match
from feat.errors import InputError
from feat.estimators import reviewing
from feat.inference.offsets import check_offset
from feat.model.encoding import estimator_name
from feat.model.file import Stored, dumps, loads, write
from feat.model.fitted import Model, Result
from feat.model.text import describe, equation
from feat.program.evaluate import Columns
from feat.program.text import formula
from feat.report.rows import Rows
from feat.settings import Memory

_UNPICKLED = frozenset({"_schema", "_result", "_sample", "_memory"})


class Fitted(TransformerMixin, BaseEstimator):
    """All the fitted state is a `Schema` and a `Result`. The public attributes are views of them."""

    _schema: Schema
    _result: Result
    _sample: Rows | None = None  # a few training rows for the report; never saved or pickled
    _memory: Memory | None = None  # for a warm start; pickled, but not saved

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds the model file's text, so that it names none of feat's inner classes."""
        state = {name: value for name, value in super().__getstate__().items() if name not in _UNPICKLED}
        if self.__sklearn_is_fitted__():
            state["_file"] = dumps(self._stored({}))
            state["_labels"] = self._result.model.classes  # the file has some only as their text
        if memory := self._memory:
            state["_search"] = {"seed": int(memory.seed), "name": memory.name, "state": memory.state}
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dict(state)
        if "_file" in state:
            stored, labels = loads(state.pop("_file"), "The pickled model"), state.pop("_labels")
            front = tuple(replace(model, classes=labels) for model in stored.result.front)
            state |= {"_schema": stored.schema, "_result": replace(stored.result, front=front)}
        if "_search" in state:
            state["_memory"] = Memory(**state.pop("_search"))
        super().__setstate__(
            type(self)().get_params(deep=False) | state
        )  # an older pickle lacks newer parameters

    def __copy__(self) -> Self:
        twin = object.__new__(type(self))
        twin.__dict__.update(self.__dict__)
        return twin

    def _adopt(self, schema: Schema, result: Result) -> Self:
        self._schema, self._result = schema, result
        self.n_features_in_ = len(schema.columns)
        if schema.named:
            self.feature_names_in_ = np.array(schema.columns, dtype=object)
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_result")

    @property
    def _fit(self) -> Result:
        check_is_fitted(self)
        return self._result

    def _by_runs(
        self, X: Any, compute: Callable[[Model, Columns, int], np.ndarray], used: list[int] | None = None
    ) -> np.ndarray:
        """`compute` on each run of rows of `X`, reading only the inputs that the model uses."""
        model, schema, given = self._fit.model, self._schema, as_table(X)
        inputs = {number: model.inputs[number] for number in used or model.used}
        needed = list(dict.fromkeys(source.column for source in inputs.values()))
        table = match(given, schema, needed, type(self).__name__)
        if schema.named and not given.is_frame:
            message = "X does not have valid feature names, so its columns are taken in the order of the fit."
            warnings.warn(message, stacklevel=3)
        check_offset(model, table, schema.lenient)
        result, start = np.empty(0), 0
        for columns, rows in runs(table, inputs, schema.lenient):
            part = compute(model, columns, rows)
            if start == 0:
                result = np.empty((len(table), *part.shape[1:]), dtype=part.dtype)
            result[start : start + rows] = part
            start += rows
        return result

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

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The names of the columns of `transform`: `feat0`, `feat1`..."""
        count = len(self._fit.model.features)
        if input_features is not None:
            if self._schema.named and tuple(map(str, input_features)) != self._schema.columns:
                raise InputError("input_features is not equal to feature_names_in_. Leave it out.")
            if len(input_features) != self.n_features_in_:
                raise InputError(f"input_features should have length equal to {self.n_features_in_}.")
        return np.array([f"feat{position}" for position in range(count)], dtype=object)

    @property
    def features_(self) -> pd.DataFrame:
        model = self._fit.model
        return pd.DataFrame(
            {
                "name": self.get_feature_names_out(),
                "formula": [formula(feature.expression, model.inputs) for feature in model.features],
                "importance": [feature.importance for feature in model.features],
            }
        )

    @property
    def ml_(self) -> Any:
        from feat.finish.ml import linear_estimator

        model, params = self._fit.model, self.get_params(deep=False)
        return linear_estimator(
            model,
            params["ml"],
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

    @property
    def history_(self) -> pd.DataFrame:
        history = list(self._fit.history)
        return pd.DataFrame(history, columns=None if history else ["generation", "seconds", "loss", "nodes"])

    @property
    def stop_reason_(self) -> str:
        return self._fit.stop_reason

    @property
    def device_(self) -> str:
        return self._fit.device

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

    def effects(self, X: Any = None) -> pd.DataFrame:
        """How the linear predictor moves with each column: `column`, `value` and `effect`.

        The effect is averaged over the rows of `X`, or else over some training rows. It is 0 at a number's
        median, at false, and at a base level. A log link adds `factor`, and several outputs add `output`.
        """
        return reviewing.effects(self, X)

    def summary(self, X: Any, y: Any, sample_weight: Any = None) -> pd.DataFrame:
        """Estimate each term's coefficient on these rows, with a robust standard error and 95% interval.

        They are valid only on rows that the search did not see. What these rows cannot tell is NaN.
        """
        return reviewing.summary(self, X, y, sample_weight)

    def to_sympy(self) -> Any:
        """The linear predictor over the raw columns, without guards; a list where there are several."""
        from feat.export.symbolic import to_sympy

        return to_sympy(self._fit.model)

    def to_latex(self) -> Any:
        """The linear predictor as LaTeX, without guards; a list where there are several."""
        from feat.export.latex import to_latex

        return to_latex(self._fit.model)

    def to_python(self) -> str:
        """Source that defines `predict(table)` and `transform(table)`, and imports only NumPy."""
        from feat.export.python import to_python

        return to_python(self._fit.model, self._schema.columns)

    def to_sql(self, table: str = "data", dialect: str = "sqlite", keep: Sequence[str] = ()) -> str:
        """A `SELECT` of the columns in `keep`, the prediction and the features from `table`."""
        from feat.export.sql import to_sql

        return to_sql(self._fit.model, table, dialect, keep)

    def to_excel(self, path: str | os.PathLike[str]) -> None:
        """Write a workbook whose cells compute the model from its input columns, guards included."""
        from feat.export.excel import to_excel

        to_excel(self._fit.model, path, self.get_model())

    def to_onnx(self) -> Any:
        """An ONNX model that takes an `[N, 1]` input for each column that is used, by name."""
        from feat.export.onnx import to_onnx

        return to_onnx(self._fit.model)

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

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model and its archive as JSON, for `feat.load`. Python objects are not saved."""
        write(self._stored(self.get_params(deep=False)), path)

    def _stored(self, params: dict[str, Any]) -> Stored:
        result = self._fit
        return Stored(estimator_name(result.model), params, self._schema, result)
