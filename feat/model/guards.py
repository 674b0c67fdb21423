"""Says where a model departs from its printed formula."""

from feat.data.inputs import Input, Kind, View
from feat.model.fitted import Feature, Model
from feat.program.nodes import Op
from feat.program.ranges import needs_abs, spans_of
from feat.program.text import formula, input_name

_PARTIAL = frozenset({Op.DIV, Op.LOG, Op.POW, Op.EXP})  # these have a pole, or overflow on ordinary numbers


def guards_in_a_line(model: Model) -> str:
    features, inputs = _in_use(model)
    clipped = sum(feature.bounds is not None or bool(feature.held) for feature in features)
    groups = [item for item in inputs if item.view is View.GROUP]
    holds = {
        f"{clipped} {'term is' if clipped == 1 else 'terms are'} held near the training range": clipped > 0,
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
    (features, inputs), spans = _in_use(model), spans_of(model.inputs)
    named = [(formula(feature.expression, model.inputs), feature) for feature in features]
    clips = [f"{name} to [{f.bounds[0]:.6g}, {f.bounds[1]:.6g}]" for name, f in named if f.bounds is not None]
    fills = [f"{input_name(item)} = {item.fill:.6g}" for item in inputs if _has_fill(item)]
    undefined = [
        f"{name} counts as {f.fill:.6g}"
        for name, f in named
        if any(part.op in _PARTIAL for part in f.expression.walk())
    ]
    held = [
        f"{input_name(model.inputs[number])} to [{low:.6g}, {high:.6g}] in {name}"
        for name, f in named
        for number, low, high in f.held
    ]
    lines = [
        _listed("Clipped", clips + held),
        _listed("Where not finite", undefined),
        _listed("In a gap or a new group" if any(item.table for item in inputs) else "In a gap", fills),
    ]
    parts = (part for feature in features for part in feature.expression.walk())
    if any(part.op in (Op.LOG, Op.SQRT, Op.POW) and not needs_abs(part, spans) for part in parts):
        lines.append("A logarithm, a root or a power takes a negative number's size.")
    if any(item.kind is Kind.CATEGORY for item in inputs):
        lines.append("A new or missing category matches no level.")
    if model.form and any(part.op == Op.EFFECT for part in features[0].expression.walk()):
        lines.append("It has the mean of each constant's levels.")
    return [line for line in lines if line]


def _in_use(model: Model) -> tuple[list[Feature], list[Input]]:
    features = [f for f, coef in zip(model.features, model.coef.T, strict=True) if coef.any()]
    return features, [model.inputs[i] for i in sorted(set().union(*(f.expression.columns for f in features)))]


def _has_fill(item: Input) -> bool:
    return item.view not in (View.CATEGORY, View.MISSING)


def _listed(title: str, items: list[str]) -> str:
    return "\n    ".join([f"{title}:", *items]) if items else ""
