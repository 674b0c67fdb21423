"""A model as text for people."""

from collections.abc import Iterable

from feat.data.inputs import Kind, View
from feat.model.fitted import Link, Model
from feat.program.nodes import Op
from feat.program.text import added, column_name, formula, input_name, level_name, number, term

TOLERANCE = 1e-6  # how far a rounded coefficient may move the linear predictor, as a share of its spread
MOST_LISTED = 6  # guards of one kind that are spelt out
FULL_DIGITS = 17
_PARTIAL = frozenset({Op.DIV, Op.LOG, Op.POW, Op.EXP})  # these have a pole, or overflow on ordinary numbers


def equation(model: Model) -> str:
    """The linear predictor on one line; several outputs are joined by `; `."""
    return "; ".join(added(_terms(model, output)) for output in range(len(model.intercept)))


def describe(model: Model, notes: Iterable[str] = ()) -> str:
    """Each output with a term on each line, then the guards that can act, then the notes."""
    blocks = []
    for output, name in enumerate(output_names(model)):
        first, *rest = _terms(model, output)
        lines = [f"{name} =", f"    {first}", *(f"  {added(['', text]).lstrip()}" for text in rest)]
        blocks.append("\n".join(lines) if rest else f"{name} = {first}")
    if model.link is Link.SOFTMAX:
        blocks.append("The probabilities are the softmax of these scores.")
    blocks += ["\n".join(_guards(model)), "\n".join(notes)]
    return "\n\n".join(filter(None, blocks))


def output_names(model: Model) -> list[str]:
    """What each linear predictor stands for, which shows the link."""
    targets = [column_name(target) for target in model.targets]
    if not model.classes:
        return [f"log({target})" for target in targets] if model.link is Link.LOG else targets
    labels = [level_name(label) if isinstance(label, str) else str(label) for label in model.classes]
    if model.link is Link.LOGIT:
        return [f"log_odds({targets[0]} == {labels[1]})"]
    return [f"score({targets[0]} == {label})" for label in labels]


def short_coefficients(model: Model, output: int) -> tuple[list[float], float]:
    """One output's coefficients and intercept, with no more digits than matter."""
    allowed = TOLERANCE * model.spread
    coef = [
        _shortest(float(weight), max(abs(feature.low), abs(feature.high)), allowed)
        for weight, feature in zip(model.coef[output], model.features, strict=True)
    ]
    intercept = float(model.intercept[output])
    negligible = abs(intercept) <= allowed and any(coef)
    return coef, 0.0 if negligible else _shortest(intercept, 1.0, allowed)


def _shortest(weight: float, reach: float, allowed: float) -> float:
    roundings = (float(f"{weight:.{digits}g}") for digits in range(1, FULL_DIGITS))
    return next((short for short in roundings if abs(short - weight) * reach <= allowed), weight)


def _terms(model: Model, output: int) -> list[str]:
    coef, intercept = short_coefficients(model, output)
    terms = [
        term(weight, feature.expression, model.inputs)
        for weight, feature in zip(coef, model.features, strict=True)
        if weight
    ]
    return [*terms, number(intercept)] if intercept or not terms else terms


def _guards(model: Model) -> list[str]:
    features = [f for f, coef in zip(model.features, model.coef.T, strict=True) if coef.any()]
    inputs = [model.inputs[i] for i in sorted(set().union(*(f.expression.columns for f in features)))]
    clips = [
        f"{formula(f.expression, model.inputs)} to [{f.bounds[0]:.6g}, {f.bounds[1]:.6g}]"
        for f in features
        if f.bounds is not None
    ]
    fills = [
        f"{input_name(item)} = {item.fill:.6g}"
        for item in inputs
        if item.view not in (View.CATEGORY, View.MISSING)
    ]
    undefined = [
        f"{formula(f.expression, model.inputs)} counts as {f.fill:.6g}"
        for f in features
        if any(part.op in _PARTIAL for part in f.expression.walk())
    ]
    lines = [_listed("Clipped", clips), _listed("Where not finite", undefined), _listed("In a gap", fills)]
    if any(item.kind is Kind.CATEGORY for item in inputs):
        lines.append("A new or missing category matches no level.")
    return [line for line in lines if line]


def _listed(title: str, items: list[str]) -> str:
    more = f"; and {len(items) - MOST_LISTED} more" if len(items) > MOST_LISTED else ""
    return f"{title}: {'; '.join(items[:MOST_LISTED])}{more}." if items else ""
