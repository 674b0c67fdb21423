"""The model file's optional `fairness` field, and back with every part checked."""

import math
from typing import Any

import numpy as np

from feat.data.subgroups import ANY, MAX_PROTECTED, Attribute, Subgroup, Subgroups
from feat.model.fairness import Audit, Fairness
from feat.model.fitted import Model
from feat.program.encoding import check, finite, typed


def fairness_to_json(fairness: Fairness) -> dict[str, Any]:
    attributes = [
        {"input": each.input, "cuts": list(each.cuts), "gaps": each.gaps, "labels": list(each.labels)}
        for each in fairness.subgroups.attributes
    ]
    return {
        "attributes": attributes,
        "subgroups": [list(member) for member in fairness.subgroups.members],
        "rows": fairness.rows.tolist(),
        "audits": [{key: _nulled(value) for key, value in vars(each).items()} for each in fairness.audits],
    }


def fairness_from_json(data: Any, front: tuple[Model, ...]) -> Fairness:
    typed(data, dict, "'fairness'")
    attributes = tuple(_attribute(each, len(front[0].inputs)) for each in _items(data, "attributes", dict))
    check(0 < len(attributes) <= MAX_PROTECTED, f"there must be 1 to {MAX_PROTECTED} 'attributes'")
    members = tuple(_subgroup(each, attributes) for each in _items(data, "subgroups", list))
    check(members, "'subgroups' is empty")
    shape = len(members), max(len(front[0].classes), 1)
    rows = np.array(_numbers(data.get("rows"), shape, "rows"))
    check(((rows >= 0) & (rows < 2**53)).all(), "'rows' must be counts")
    audits = tuple(_audit(each, shape) for each in _items(data, "audits", dict))
    check(len(audits) == len(front), "'audits' must have an entry for each model")
    return Fairness(Subgroups(attributes, members), rows.astype(int), audits)


def _nulled(values: Any) -> Any:
    return np.where(np.isfinite(values), values, np.array(None)).tolist()


def _items(data: dict[str, Any], key: str, kind: type) -> list[Any]:
    return [typed(item, kind, f"each of {key!r}") for item in typed(data.get(key), list, repr(key))]


def _numbers(data: Any, shape: tuple[int, ...], key: str) -> Any:
    if not shape:
        return math.nan if data is None else finite(data, repr(key))
    check(len(typed(data, list, repr(key))) == shape[0], f"{key!r} has the wrong shape")
    return [_numbers(item, shape[1:], key) for item in data]


def _attribute(data: dict[str, Any], inputs: int) -> Attribute:
    source, gaps, labels = data.get("input"), data.get("gaps"), _items(data, "labels", str)
    for index in [source] if gaps is None else [source, gaps]:
        check(typed(index, int, "an attribute's input") in range(inputs), "an attribute reads no known input")
    cuts = [finite(cut, "each of 'cuts'") for cut in typed(data.get("cuts"), list, "'cuts'")]
    check(cuts == sorted(cuts), "'cuts' are in the wrong order")
    check(len(labels) == len(cuts) + 1 + (gaps is not None), "'labels' must name each group")
    return Attribute(data["input"], tuple(cuts), gaps, tuple(labels))


def _subgroup(data: list[Any], attributes: tuple[Attribute, ...]) -> Subgroup:
    check(len(data) == len(attributes), "a subgroup must have a number for each attribute")
    for group, attribute in zip(data, attributes, strict=True):
        check(ANY <= typed(group, int, "a group") < len(attribute.labels), "a subgroup has an unknown group")
    return tuple(data)


def _audit(data: dict[str, Any], shape: tuple[int, int]) -> Audit:
    return Audit(
        np.array(_numbers(data.get("errors"), shape, "errors")),
        np.array(_numbers(data.get("overall"), shape[1:], "overall")),
        _numbers(data.get("unfairness"), (), "unfairness"),
        _numbers(data.get("gap"), (), "gap"),
    )
