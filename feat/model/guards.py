"""Says where a model departs from its printed formula."""

import numpy as np

from feat.data.inputs import Input, Kind, View
from feat.model.fitted import Feature, Model
from feat.model.tables import as_dates
from feat.program.expression import column
from feat.program.guards import unguarded
from feat.program.nodes import Op
from feat.program.tables import blank, curve, with_gap_bands
from feat.program.text import formula, input_name, number, term

_PARTIAL = frozenset({Op.DIV, Op.LOG, Op.POW, Op.EXP})  # these have a pole, or overflow on ordinary numbers


def guards_in_a_line(model: Model) -> str:
    features, inputs = _in_use(model)
    clipped = len({blank(each.expression) for each in features if each.bounds is not None or each.held})
    groups = [item for item in inputs if item.view is View.GROUP]
    holds = {
        f"{clipped} {'term is' if clipped == 1 else 'terms are'} held near the training range": clipped > 0,
        "a logarithm, root or power of a negative number is held at the data's edge": any(
            feature.edges for feature in features
        ),
        _forecast(model): bool(_forecast(model)),
        "gaps are filled": any(map(_has_fill, inputs)),
        "a new level has the mean constants" if model.form else "a new level counts as 0": any(
            item.kind is Kind.CATEGORY for item in inputs
        ),
        "a new group has the overall mean": any(item.mean_of for item in groups),
        "a new group has count 0": not all(item.mean_of for item in groups),
    }
    parts = [text for text, is_so in holds.items() if is_so]
    return f"Guards: {'; '.join(parts)}." if parts else ""


def listed_guards(model: Model) -> list[str]:
    features, inputs = _in_use(model)
    named = [
        ("the form" if model.form else formula(each.expression, model.inputs), each) for each in features
    ]
    clips = [f"{name} to [{f.bounds[0]:.6g}, {f.bounds[1]:.6g}]" for name, f in named if f.bounds is not None]
    fills = [f"{input_name(item)} = {item.fill:.6g}" for item in inputs if _has_fill(item)]
    undefined = [
        f"{name} counts as {f.fill:.6g}"
        for name, f in named
        if any(part.op in _PARTIAL for part in f.expression.walk())
    ]
    held = [
        f"{input_name(model.inputs[place])} to [{low:.6g}, {high:.6g}] in {name}"
        for name, f in named
        for place, low, high in f.held
    ]
    edges = [
        f"{term(part.w0, part.children[0], model.inputs)} counts as {edge:.6g} in {name}"
        for name, f in named
        for place, part in enumerate(f.expression.walk())
        if (edge := dict(f.edges).get(place)) is not None
    ]
    lines = [
        _listed("Clipped", clips + held),
        _listed("Where negative, or 0 at a pole", edges),
        _listed("Where not finite", undefined),
        _listed("In a gap or a new group" if any(item.table for item in inputs) else "In a gap", fills),
    ]
    if any(_is_mirrored(feature, model) for feature in features):
        lines.append("A logarithm, a root or a power takes a negative number's size.")
    if any(feature.expression.op == Op.CURVE for feature in features):
        lines.append("A curve is straight between its knots, and level beyond them.")
    if forecast := _forecast(model):
        lines.append(f"T{forecast[1:]}.")
    if model.form and any(part.op == Op.EFFECT for part in features[0].expression.walk()):
        lines.append(
            "A new or missing category matches no level, and has the mean of each constant's levels."
        )
    elif any(item.kind is Kind.CATEGORY for item in inputs):
        lines.append("A new or missing category matches no level.")
    return [line for line in lines if line]


def _forecast(model: Model) -> str:
    """Empty unless the time's curve goes on past the data."""
    if (drift := model.drift) is None:
        return ""
    curves = [f.expression for f in model.features if blank(f.expression) == curve(column(drift.input))]
    if not any(each.knots[-1] > drift.end for each in curves):
        return ""
    item = model.inputs[drift.input]
    end = as_dates(np.array([drift.end]))[0] if item.view is View.DAYS else number(drift.end)
    return f"the curve of {input_name(item)} is a forecast after {end}"


def _in_use(model: Model) -> tuple[list[Feature], list[Input]]:
    features = [f for f, coef in zip(model.features, model.coef.T, strict=True) if coef.any()]
    has_own_band = with_gap_bands(each.expression for each in features)
    read = set().union(*(each.expression.columns for each in features))
    return features, [model.inputs[i] for i in sorted(read - has_own_band)]


def _is_mirrored(feature: Feature, model: Model) -> bool:
    """Whether a new row can meet an `abs` that is not printed, as in the models of earlier releases."""
    if feature.is_offset:  # such a row is refused
        return False
    return bool(unguarded(feature.expression, model.inputs, feature.held).keys() - dict(feature.edges))


def _has_fill(item: Input) -> bool:
    return item.view not in (View.CATEGORY, View.MISSING)


def _listed(title: str, items: list[str]) -> str:
    return "\n    ".join([f"{title}:", *dict.fromkeys(items)]) if items else ""
