"""An estimator's parameters as JSON values, and back. No code is stored, and none from a file is run."""

import math
from collections.abc import Mapping
from importlib import import_module
from typing import Any

import numpy as np
import pandas as pd

from feat.errors import InputError
from feat.program.function import Function

# A file can name scikit-learn's estimators in these modules. Their constructors only store their arguments.
_SKLEARN_MODULES = ("linear_model", "svm", "ensemble", "tree", "neighbors")
# These do not say what model to fit, so one that cannot be stored comes back as None.
_INCIDENTAL = ("callback", "checkpoint", "random_state")
UNSAVED = "<an object that the model file could not hold>"


def is_unsaved(value: Any) -> bool:
    return isinstance(value, str) and value == UNSAVED


def check_saved(params: Mapping[str, Any]) -> None:
    for name, value in params.items():
        if is_unsaved(value):
            raise InputError(
                f"This estimator was loaded from a model file, which could not hold its {name}. "
                f"Give it again with set_params({name}=...), or set it to None."
            )


def params_to_json(params: Mapping[str, Any]) -> dict[str, Any]:
    stored = {}
    for name, value in params.items():
        try:
            stored[name] = _to_json(value)
        except TypeError:
            stored[name] = None if name in _INCIDENTAL else UNSAVED
    return stored


def params_from_json(stored: Mapping[str, Any]) -> dict[str, Any]:
    """The model still loads if a parameter cannot be rebuilt, as under another version of scikit-learn."""
    params = {}
    for name, data in stored.items():
        try:
            params[name] = _from_json(data)
        except (TypeError, ValueError):
            params[name] = UNSAVED
    return params


def _to_json(value: Any) -> Any:
    if isinstance(value, np.generic | np.ndarray | pd.Index):
        value = value.tolist()
    if isinstance(value, str | int | None) or (isinstance(value, float) and math.isfinite(value)):
        return value
    if isinstance(value, float) and math.isinf(value):  # such as a bound
        return {"infinity": value > 0}
    if isinstance(value, list | tuple | set | frozenset | range):
        return list(map(_to_json, value))
    if isinstance(value, dict | pd.Series):  # JSON's keys are text, but labels are of any type
        return {"pairs" if isinstance(value, dict) else "series": _to_json(list(value.items()))}
    if isinstance(value, Function):
        return {"function": value.name, "formula": value.formula}
    name = ".".join([*type(value).__module__.split(".")[1:2], type(value).__name__])
    if (kind := _sklearn_class(name)) is not value.__class__:
        raise TypeError(f"JSON cannot hold {value!r}")
    defaults = kind().get_params(deep=False)
    changed = {
        key: given
        for key, given in value.get_params(deep=False).items()
        if repr(given) != repr(defaults[key])
    }
    return {"sklearn": name, "params": _to_json(changed)}


def _from_json(data: Any) -> Any:
    match data:
        case list():
            return list(map(_from_json, data))
        case {"pairs": list(pairs)}:
            return dict(_from_json(pairs))
        case {"series": list(pairs)}:
            return pd.Series([value for _, value in pairs], [key for key, _ in pairs])
        case {"infinity": bool(is_above)}:
            return math.inf if is_above else -math.inf
        case {"function": name, "formula": formula}:
            return Function(name, formula)
        case {"sklearn": str(name), "params": params}:
            return _sklearn_class(name)(**_from_json(params))
        case dict():
            raise TypeError(f"{data!r} is no parameter")
    return data


def _sklearn_class(name: str) -> Any:
    """From a name such as `linear_model.Lasso`."""
    from sklearn.base import BaseEstimator

    module, _, own = name.partition(".")
    found = vars(import_module(f"sklearn.{module}")).get(own) if module in _SKLEARN_MODULES else None
    if not (isinstance(found, type) and issubclass(found, BaseEstimator)):
        raise TypeError(f"{name} is not one of scikit-learn's estimators")
    return found
