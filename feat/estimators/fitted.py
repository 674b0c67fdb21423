"""What every fitted estimator has: its state, its file and pickle, and the exports that run."""

import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from feat.data.encode import runs
from feat.data.schema import Schema
from feat.data.table import as_table, match
from feat.errors import InputError
from feat.inference.effects import averages_over
from feat.inference.offsets import check_offset
from feat.model.encoding import estimator_name
from feat.model.file import Stored, dumps, loads, write
from feat.model.fitted import Model, Result
from feat.program.evaluate import Columns
from feat.report.rows import Rows
from feat.settings import Memory

_UNPICKLED = frozenset({"_schema", "_result", "_sample", "_memory"})


class StoredEstimator(TransformerMixin, BaseEstimator):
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
        defaults = type(self)().get_params(deep=False)  # an older pickle lacks newer parameters
        super().__setstate__(defaults | state)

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

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The names of the columns of `transform`: `feat0`, `feat1`..."""
        names = self._fit.model.names
        if input_features is not None:
            if self._schema.named and tuple(map(str, input_features)) != self._schema.columns:
                raise InputError("input_features is not equal to feature_names_in_. Leave it out.")
            if len(input_features) != self.n_features_in_:
                raise InputError(f"input_features should have length equal to {self.n_features_in_}.")
        return np.array(names, dtype=object)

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

    def to_python(self, times: Any = ()) -> str:
        """Source that defines `transform(table)` and any `predict(table)`, and imports only NumPy.

        With `times`, a survival model's also defines `predict_survival(table)`.
        """
        from feat.export.python import to_python

        return to_python(self._fit.model, self._schema.columns, self._schema.lenient, times)

    def to_sql(
        self,
        table: str = "data",
        dialect: str = "sqlite",
        keep: Sequence[str] = (),
        times: Any = (),
        *,
        events: str | Mapping[str, str] = "events",
    ) -> str:
        """A `SELECT` of the columns in `keep`, any prediction, and the features from `table`.

        A survival model adds the probability of no event by each of `times`.
        Series are joined from the table `events`, which may be a dict with a table for each.
        """
        from feat.export.sql import to_sql

        return to_sql(self._fit.model, table, dialect, keep, self._schema.lenient, times, events)

    def to_onnx(self) -> Any:
        """An ONNX model that takes an `[N, 1]` input for each column that is used, by name."""
        from feat.export.onnx import to_onnx

        return to_onnx(self._fit.model)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model and its archive as JSON, for `feat.load`. No rows and no code are saved."""
        write(self._stored(self.get_params(deep=False)), path)

    def _stored(self, params: dict[str, Any]) -> Stored:
        """The rows are never stored, so each model takes with it what its effects need of them."""
        result = self._fit
        if (sample := self._sample) is not None:
            front = (
                replace(each, averages=averages_over(each, sample.columns, sample.weights))
                for each in result.front
            )
            result = replace(result, front=tuple(front))
        return Stored(estimator_name(result.model), params, self._schema, result)
