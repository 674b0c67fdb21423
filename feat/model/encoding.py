"""A fitted estimator as JSON values, and back with every field checked."""

import math
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from feat.data.inputs import Input, View
from feat.data.schema import Schema
from feat.model.fairness_encoding import fairness_from_json, fairness_to_json
from feat.model.fitted import Feature, Link, Model, Result
from feat.program.encoding import check, expression_from_json, expression_to_json, finite, typed

ESTIMATORS = ("FeatRegressor", "FeatClassifier")
_SCALARS = (str, bool, int, float, type(None))


@dataclass(frozen=True)
class Stored:
    """Everything that a model file holds."""

    estimator: str  # the class's name
    params: dict[str, Any]
    schema: Schema
    result: Result


def stored_to_json(stored: Stored) -> dict[str, Any]:
    result, shared = stored.result, stored.result.model
    return {
        "estimator": stored.estimator,
        "params": _params_to_json(stored.params),
        "schema": _plain(asdict(stored.schema)),
        "inputs": [_plain(asdict(item) | {"view": item.view.value}) for item in shared.inputs],
        "targets": list(shared.targets),
        "classes": [_label_to_json(label) for label in shared.classes],
        "front": [model_to_json(model) for model in result.front],
        "chosen": int(result.chosen),
        "history": [{key: _measure_to_json(value) for key, value in row.items()} for row in result.history],
        "stop_reason": result.stop_reason,
        "device": result.device,
        **({} if result.fairness is None else {"fairness": fairness_to_json(result.fairness)}),
    }


def model_to_json(model: Model) -> dict[str, Any]:
    """What is particular to one model of a front."""
    features = [
        {
            "expression": expression_to_json(feature.expression),
            **{key: float(getattr(feature, key)) for key in ("fill", "low", "high", "importance")},
            "bounds": None if feature.bounds is None else [float(bound) for bound in feature.bounds],
        }
        for feature in model.features
    ]
    return {
        "features": features,
        "coef": model.coef.tolist(),
        "intercept": model.intercept.tolist(),
        "link": model.link.value,
        "nodes": int(model.nodes),
        "loss": _measure_to_json(model.loss),
        "spread": float(model.spread),
    }


def _plain(value: Any) -> Any:
    """The value in JSON's own types, or a TypeError."""
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, dict) and all(isinstance(key, str) for key in value):
        return {key: _plain(item) for key, item in value.items()}
    if not isinstance(value, _SCALARS) or (isinstance(value, float) and not math.isfinite(value)):
        raise TypeError(f"JSON cannot hold {value!r}")
    return value


def _params_to_json(params: dict[str, Any]) -> dict[str, Any]:
    kept = {}
    for name, value in params.items():
        try:
            # JSON's keys are text, but those of `class_weight` are labels of any type.
            kept[name] = {"pairs": _plain(list(value.items()))} if isinstance(value, dict) else _plain(value)
        except TypeError:
            continue
    return kept


def _label_to_json(label: Any) -> Any:
    if isinstance(label, bytes):
        return {"bytes": label.decode("latin-1")}
    return _plain(label) if isinstance(label, (*_SCALARS, np.number, np.bool_)) else str(label)


def _measure_to_json(value: Any) -> Any:
    return None if isinstance(value, float | np.floating) and not np.isfinite(value) else _plain(value)


def stored_from_json(data: Any) -> Stored:
    """The inverse of `stored_to_json`, or an `InputError` that says which field is wrong."""
    typed(data, dict, "the content")
    schema = _schema(_field(data, "schema", dict))
    inputs = tuple(_input(item, schema) for item in _items(data, "inputs", dict))
    targets = _items(data, "targets", str)
    classes = tuple(_label(label) for label in _field(data, "classes", list))
    check(len(set(classes)) == len(classes), "a class is repeated")
    check(data.get("estimator") == ESTIMATORS[bool(classes)], "'estimator' does not suit the classes")
    front = tuple(model_from_json(item, inputs, targets, classes) for item in _items(data, "front", dict))
    check(_field(data, "chosen", int) in range(len(front)), "'chosen' is not a row of the front")
    history = tuple(_history_row(row) for row in _items(data, "history", dict))
    fairness = fairness_from_json(data["fairness"], front) if "fairness" in data else None
    result = Result(
        front,
        data["chosen"],
        history,
        _field(data, "stop_reason", str),
        _field(data, "device", str),
        fairness,
    )
    params = {name: _param(value) for name, value in _field(data, "params", dict).items()}
    return Stored(data["estimator"], params, schema, result)


def model_from_json(
    data: dict[str, Any], inputs: tuple[Input, ...], targets: tuple[str, ...], classes: tuple[Any, ...]
) -> Model:
    features = tuple(_feature(item, inputs) for item in _items(data, "features", dict))
    check(features and targets, "a model needs a feature and a target")
    outputs = {Link.IDENTITY: len(targets), Link.LOG: len(targets)}
    if classes:
        outputs = {Link.SOFTMAX: len(classes)} | ({Link.LOGIT: 1} if len(classes) == 2 else {})
    check(_field(data, "link", str) in outputs, "'link' does not suit the targets and classes")
    link = Link(data["link"])
    coef = [_numbers(row, len(features), "coef") for row in _field(data, "coef", list)]
    check(len(coef) == outputs[link], "'coef' must have a row for each output")
    intercept = _numbers(data.get("intercept"), outputs[link], "intercept")
    loss = math.nan if data.get("loss", 0) is None else _number(data, "loss")
    nodes, spread = _field(data, "nodes", int), _number(data, "spread")
    return Model(
        inputs, features, np.array(coef), np.array(intercept), link, targets, classes, nodes, loss, spread
    )


def _field(data: dict[str, Any], key: str, kind: type) -> Any:
    return typed(data.get(key), kind, repr(key))


def _items(data: dict[str, Any], key: str, kind: type) -> tuple[Any, ...]:
    return tuple(typed(item, kind, f"each of {key!r}") for item in _field(data, key, list))


def _number(data: dict[str, Any], key: str) -> float:
    return finite(data.get(key), repr(key))


def _numbers(values: Any, count: int, key: str) -> list[float]:
    check(len(typed(values, list, repr(key))) == count, f"{key!r} must have {count} numbers")
    return [finite(value, f"each of {key!r}") for value in values]


def _schema(data: dict[str, Any]) -> Schema:
    texts = {key: _items(data, key, str) for key in ("columns", "notes", "lenient")}
    check(len(set(texts["columns"])) == len(texts["columns"]), "a column is repeated")
    return Schema(named=_field(data, "named", bool), **texts)


def _input(data: dict[str, Any], schema: Schema) -> Input:
    check(_field(data, "column", str) in schema.columns, "an input reads a column that the schema lacks")
    check(_field(data, "view", str) in list(View), "an input has an unknown view")
    levels = _field(data, "levels", list)
    if not all(isinstance(level, str) for level in levels):
        _numbers(levels, len(levels), "levels")
    check(len(set(levels)) == len(levels), "a level is repeated")
    span = None
    if data.get("span") is not None:
        low, high = _numbers(data["span"], 2, "span")
        span = low, high
    return Input(data["column"], View(data["view"]), _number(data, "fill"), tuple(levels), span)


def _feature(data: dict[str, Any], inputs: tuple[Input, ...]) -> Feature:
    bounds = None
    if data.get("bounds", 0) is not None:
        low, high = _numbers(data.get("bounds"), 2, "bounds")
        bounds = low, high
        check(low <= high, "'bounds' are in the wrong order")
    numbers = {key: _number(data, key) for key in ("fill", "low", "high", "importance")}
    return Feature(expression_from_json(data.get("expression"), inputs), bounds=bounds, **numbers)


def _label(data: Any) -> Any:
    if isinstance(data, dict):
        return _field(data, "bytes", str).encode("latin-1", "replace")
    check(isinstance(data, _SCALARS), "a class label must be text, a number or a bool")
    return data


def _history_row(row: dict[str, Any]) -> dict[str, Any]:
    check(all(isinstance(value, _SCALARS) for value in row.values()), "'history' must hold plain values")
    return {key: math.nan if value is None else value for key, value in row.items()}


def _param(data: Any) -> Any:
    if not isinstance(data, dict):
        return data
    pairs = _items(data, "pairs", list)
    check(all(len(pair) == 2 for pair in pairs), "'pairs' must each have a key and a value")
    return {_label(key): value for key, value in pairs}
