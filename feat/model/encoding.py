"""A fitted estimator as JSON values, and back with every field checked.

The file follows the dataclasses, whose declared types msgspec checks. So a new field of `Model`, `Feature`,
`Result`, `Schema` or `Input` is stored as it stands; give it a default, for the files that lack it.
"""

import math
from dataclasses import dataclass, fields, replace
from enum import Enum
from typing import Any, TypeVar

import msgspec
import numpy as np

from feat.data.inputs import Input, View
from feat.data.schema import Schema
from feat.data.subgroups import ANY, MAX_PROTECTED
from feat.data.zones import is_zone, zone_of
from feat.errors import InputError
from feat.model.errors import NORMAL_SCORES
from feat.model.fairness import Fairness
from feat.model.fitted import Feature, Link, Model, Result
from feat.model.params import params_from_json, params_to_json
from feat.model.scorecard import Scorecard
from feat.program.encoding import check, expression_from_json, expression_to_json
from feat.program.expression import Expr
from feat.program.guards import SIZE_TAKING
from feat.program.nodes import Op

_SHARED = ("inputs", "targets", "classes")  # by all the models of a front, so they are written once
_MEASURES = frozenset({"loss", "unfairness", "gap"})  # null where they are not finite

Scalar = str | bool | int | float | None
T = TypeVar("T")


@dataclass(frozen=True)
class Stored:
    """Everything that a model file holds."""

    estimator: str  # the class's name
    params: dict[str, Any]
    schema: Schema
    result: Result


@dataclass(frozen=True)
class _Bytes:
    bytes: str  # as Latin-1


@dataclass(frozen=True)
class _Head:
    """The fields that are written in a form of their own, or that the rest cannot be read without."""

    estimator: str
    params: dict[str, Any]
    schema: Schema
    inputs: tuple[Input, ...]
    targets: tuple[str, ...]
    classes: tuple[_Bytes | Scalar, ...]
    front: list[dict[str, Any]]
    history: list[dict[str, Scalar]]
    fairness: dict[str, Any] | None = None


def estimator_name(model: Model) -> str:
    if model.link is Link.NONE:
        return "FeatTransformer"
    return (
        "FeatSurvival"
        if model.link is Link.HAZARD
        else "FeatClassifier"
        if model.classes
        else "FeatRegressor"
    )


def stored_to_json(stored: Stored) -> dict[str, Any]:
    result, model = stored.result, stored.result.model
    content = _fields(result) | {
        "estimator": stored.estimator,
        "params": params_to_json(stored.params),
        "schema": stored.schema,
        "inputs": model.inputs,
        "targets": model.targets,
        "classes": list(map(_label_to_json, model.classes)),
        "front": [{k: v for k, v in _fields(each).items() if k not in _SHARED} for each in result.front],
    }
    del content["fairness"]
    if fairness := result.fairness:
        groups = {"attributes": fairness.subgroups.attributes, "subgroups": fairness.subgroups.members}
        content["fairness"] = _fields(fairness) | groups
    return _plain(content)


def _fields(value: Any) -> dict[str, Any]:
    return {field.name: getattr(value, field.name) for field in fields(value)}


def _plain(value: Any) -> Any:
    """The value in JSON's own types, with null for a number that is not finite."""
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, Expr):
        return expression_to_json(value)
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, float) and not math.isfinite(value):
        return None
    if isinstance(value, Scalar):
        return value.value if isinstance(value, Enum) else value
    return _plain(_fields(value))


def _label_to_json(label: Any) -> Any:
    if isinstance(label, bytes):
        return _Bytes(label.decode("latin-1"))
    return label if isinstance(label, Scalar | np.number | np.bool_) else str(label)


def stored_from_json(data: Any) -> Stored:
    """The inverse of `stored_to_json`, or an `InputError` that says which field is wrong."""
    head = _convert(data, _Head)
    classes = tuple(
        c.bytes.encode("latin-1", "replace") if isinstance(c, _Bytes) else c for c in head.classes
    )
    _check_head(head, classes)
    shared = {"inputs": head.inputs, "targets": head.targets, "classes": classes}
    parts = _revived(data | {"params": {}}, head.inputs)
    parts["front"] = [model | shared for model in parts["front"]]
    parts["history"] = [{k: math.nan if v is None else v for k, v in row.items()} for row in head.history]
    if (fairness := parts.get("fairness")) is not None:
        fairness["subgroups"] = {
            "attributes": fairness.get("attributes"),
            "members": fairness.get("subgroups"),
        }
    result = _convert(parts, Result)
    check(result.chosen in range(len(result.front)), "'chosen' is not a row of the front")
    for model in result.front:
        _check_model(model)
        check(head.estimator == estimator_name(model), "'estimator' does not suit the classes and the link")
    if fair := result.fairness:
        _check_fairness(fair, result.front)
        result = replace(result, fairness=replace(fair, rows=fair.rows.astype(int)))
    return Stored(head.estimator, params_from_json(head.params), head.schema, result)


def _convert(data: Any, kind: type[T]) -> T:
    try:
        return msgspec.convert(data, kind, dec_hook=_array)
    except (msgspec.ValidationError, OverflowError) as error:
        raise InputError(str(error).replace("`$.", "`").replace("Expected", "expected")) from None


def _array(_: type, data: Any) -> np.ndarray:
    """Of floats, with NaN for null."""
    cells = np.array(data, dtype=object)
    if not set(map(type, cells.flat)) <= {int, float, type(None)}:
        raise TypeError("Expected an array of numbers")
    return cells.astype(float)


def _revived(data: Any, inputs: tuple[Input, ...], key: str = "") -> Any:
    """With formulas as trees, and NaN for a measure that is null."""
    if key == "expression" or (isinstance(data, dict) and "node" in data):
        return expression_from_json(data, inputs)
    if isinstance(data, dict):
        return {name: _revived(item, inputs, name) for name, item in data.items()}
    if isinstance(data, list):
        return [_revived(item, inputs) for item in data]
    return math.nan if data is None and key in _MEASURES else data


def _check_head(head: _Head, classes: tuple[Any, ...]) -> None:
    columns = set(head.schema.columns)
    check(len(columns) == len(head.schema.columns), "a column is repeated")
    check(len(set(classes)) == len(classes), "a class is repeated")
    for item in head.inputs:
        check(item.column in columns, "an input reads a column that the schema lacks")
        check(is_zone(zone := zone_of(item.spelling)), f"this computer knows no time zone {zone!r:.40}")
        check(len(set(map(type, item.levels))) <= 1, "levels must be all text or all numbers")
        check(item.window >= 0 and (item.join is None or item.join.horizon >= 0), "a length is negative")
        check(len(set(item.levels)) == len(item.levels), "a level is repeated")
        check(
            len(item.table) == (len(item.levels) if item.view is View.GROUP else 0),
            "a table needs a number for each level",
        )


def _check_model(model: Model) -> None:
    check(
        (model.features or model.link is Link.NONE) and model.targets, "a model needs a feature and a target"
    )
    outputs = dict.fromkeys([Link.IDENTITY, Link.LOG], len(model.targets)) | {Link.HAZARD: 1, Link.NONE: 1}
    if model.classes:
        outputs = {Link.SOFTMAX: len(model.classes)} | ({Link.LOGIT: 1} if len(model.classes) == 2 else {})
        outputs[Link.NONE] = 1
    check(model.link in outputs, "'link' does not suit the targets and classes")
    count = outputs[model.link]
    for name, shape in ("coef", (count, len(model.features))), ("intercept", (count,)):
        values = getattr(model, name)
        check(values.shape == shape and np.isfinite(values).all(), f"{name!r} must be {shape} finite numbers")
    bounds = (feature.bounds for feature in model.features if feature.bounds)
    check(all(low <= high for low, high in bounds), "'bounds' are in the wrong order")
    for feature in model.features:
        _check_guards(feature, model.inputs)
    check(
        (model.hazard is not None) == (model.link is Link.HAZARD), "only a Cox model has a 'hazard', and must"
    )
    if hazard := model.hazard:
        check(len(hazard.times) == len(hazard.cumulative), "'hazard' needs a value at each time")
        check(hazard.strata in (None, *range(len(model.inputs))), "'strata' names no known input")
        if hazard.strata is not None or hazard.counts:
            levels = () if hazard.strata is None else model.inputs[hazard.strata].levels
            is_whole = 0 < len(levels) == len(hazard.counts) and sum(hazard.counts) == len(hazard.times)
            check(is_whole and min(hazard.counts) >= 0, "'counts' must share out the times among the strata")
        steps = (each[own] for each in (hazard.times, hazard.cumulative) for own in hazard.parts)
        check(all(np.diff([0, *each]).min(initial=0) >= 0 for each in steps), "'hazard' must rise")
    check(all(i in range(len(model.inputs)) for i, _ in model.monotone), "'monotone' names no known input")
    for average in model.averages:
        check(average.input in range(len(model.inputs)), "an average is over no known input")
        check(
            all(i in range(len(model.features)) for i, _ in average.means),
            "an average is of no known feature",
        )
        lengths = {len(means) for _, means in average.means}
        points = len(average.values) or len(model.inputs[average.input].levels)
        check(points and lengths <= {points + 2}, "an average needs a mean at each value")
    if model.scorecard:
        _check_scorecard(model.scorecard, model.inputs, count)
    check(len(model.errors) in (0, count), "'errors' must have an entry for each target")
    if drift := model.drift:
        check(drift.input in range(len(model.inputs)), "'drift' reads no known input")
        check(len(drift.variances) == count, "'drift' needs variances for each output")
        check(np.min(drift.variances) >= 0, "a variance must not be negative")
    for errors in model.errors:
        check(len(errors.quantiles) == len(NORMAL_SCORES), f"there must be {len(NORMAL_SCORES)} 'quantiles'")
        for curve in errors.curves:
            check(curve.input in (None, *range(len(model.inputs))), "a curve reads no known input")
            check(0 < len(curve.knots) == len(curve.values), "a curve needs a value at each knot")


def _check_scorecard(card: Scorecard, inputs: tuple[Input, ...], outputs: int) -> None:
    check(len(card.errors) == len(card.units) == outputs, "a scorecard needs a unit for each output")
    check(min(card.units) > 0, "a scorecard's units must be above 0")
    for table in card.tables:
        bands, numbers = range(len(table.rows)), (*table.effects, *table.errors)
        check(table.cells.op == Op.EFFECT, "a scorecard's 'cells' must be an effect")
        check(all(table.base + each in bands for each in (0, *table.cells.table)), "a cell is in no band")
        check(table.flag in (None, *range(len(inputs))), "a scorecard's 'flag' names no known input")
        check(len(table.effects) == len(table.errors) == outputs, "a band needs a number for each output")
        check(all(len(each) == len(bands) for each in numbers), "a scorecard needs a number for each band")


def _check_guards(feature: Feature, inputs: tuple[Input, ...]) -> None:
    for number, low, high in feature.held:
        check(number in range(len(inputs)) and low <= high, "'held' needs a known input and a range")
    nodes = dict(enumerate(feature.expression.walk()))
    for place, edge in feature.edges:
        node = nodes.get(place)
        check(node and node.op in SIZE_TAKING and node.w0, "'edges' names no logarithm, root or power")
        check(edge >= 0, "an edge must not be negative")


def _check_fairness(fairness: Fairness, front: tuple[Model, ...]) -> None:
    attributes, members = fairness.subgroups.attributes, fairness.subgroups.members
    check(0 < len(attributes) <= MAX_PROTECTED, f"there must be 1 to {MAX_PROTECTED} 'attributes'")
    for each in attributes:
        reads = [each.input] if each.gaps is None else [each.input, each.gaps]
        check(all(k in range(len(front[0].inputs)) for k in reads), "an attribute reads no known input")
        check(list(each.cuts) == sorted(each.cuts), "'cuts' are in the wrong order")
        check(len(each.labels) == len(each.cuts) + len(reads), "'labels' must name each group")
    check(members, "'subgroups' is empty")
    for member in members:
        check(len(member) == len(attributes), "a subgroup must have a number for each attribute")
        groups = zip(member, attributes, strict=True)
        check(all(ANY <= k < len(each.labels) for k, each in groups), "a subgroup has an unknown group")
    rows, shape = fairness.rows, (len(members), max(len(front[0].classes), 1))
    check(rows.shape == shape and ((rows >= 0) & (rows < 2**53)).all(), f"'rows' must be {shape} counts")
    shapes = [(audit.errors.shape, audit.overall.shape) for audit in fairness.audits]
    check(shapes == [(shape, shape[1:])] * len(front), "'audits' must have each subgroup for each model")
