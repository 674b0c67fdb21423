"""A model as text for people."""

from collections import Counter
from collections.abc import Iterable

from feat.model.fitted import Link, Model
from feat.model.guards import guards_in_a_line, listed_guards
from feat.model.tables import model_tables, table_text
from feat.program.numbers import SIMPLE
from feat.program.text import added, column_name, level_name, number, term

# A fit rounds its own numbers. Those of a user's `ml`, or of an older model, are shortened for printing.
TOLERANCE = 1e-6  # how far that may move the linear predictor, as a share of its spread
FULL_DIGITS = 17


def equation(model: Model) -> str:
    """The linear predictor on one line; several outputs are joined by `; `."""
    return "; ".join(added(_terms(model, output)) for output in range(len(model.intercept)))


def describe(model: Model, notes: Iterable[str] = (), guards: bool = False) -> str:
    """Each output with a term on each line, then the tables, then the guards, then the notes."""
    blocks = []
    for output, name in enumerate(output_names(model)):
        first, *rest = _terms(model, output)
        lines = [f"{name} =", f"    {first}", *(f"  {added(['', text]).lstrip()}" for text in rest)]
        blocks.append("\n".join(lines) if rest else f"{name} = {first}")
    tables = model_tables(model, reading_order(model), _label if model.classes else column_name)
    blocks += [table_text(each, model.inputs, whole=guards) for each in tables]
    if model.form:
        blocks += [model.form.table(), "\n".join(model.form.notes)]
    if model.strata is not None:
        item = model.inputs[model.strata]
        blocks.append(
            f"Each of the {len(item.levels):,} strata of {item.column!r} has its own baseline hazard."
        )
    if model.link is Link.SOFTMAX:
        blocks.append("The probabilities are the softmax of these scores.")
    blocks += ["\n".join(listed_guards(model)) if guards else guards_in_a_line(model), "\n".join(notes)]
    return "\n\n".join(filter(None, blocks))


def reading_order(model: Model) -> list[int]:
    """The features' positions, with those on the same columns together and the weightiest columns first."""
    read = [frozenset(model.inputs[i].column for i in each.expression.columns) for each in model.features]
    totals = Counter[frozenset[str]]()
    for columns, feature in zip(read, model.features, strict=True):
        totals[columns] += feature.importance  # type: ignore[assignment]
    ranks = {columns: rank for rank, (columns, _) in enumerate(totals.most_common())}
    return sorted(range(len(read)), key=lambda i: (ranks[read[i]], model.features[i].expression.size))


def output_names(model: Model) -> list[str]:
    """What each linear predictor stands for, which shows the link."""
    targets = [column_name(target) for target in model.targets]
    if model.link is Link.HAZARD:
        return [f"log_hazard_ratio({targets[0]})"]
    if not model.classes:
        return [f"log({target})" for target in targets] if model.link is Link.LOG else targets
    labels = list(map(_label, model.classes))
    if model.link is Link.LOGIT:
        return [f"log_odds({targets[0]} == {labels[1]})"]
    return [f"score({targets[0]} == {label})" for label in labels]


def _label(label: object) -> str:
    return level_name(label) if isinstance(label, str) else str(label)


def short_coefficients(model: Model, output: int) -> tuple[list[float], float]:
    """One output's coefficients and intercept, with no more digits than matter."""
    given, intercept = model.coef[output].tolist(), float(model.intercept[output])
    if (
        all(abs(each) in SIMPLE or float(f"{each:.14g}") == each for each in (*given, intercept))
        and model.inputs[0].span
    ):
        return given, intercept
    allowed = TOLERANCE * model.spread
    reaches = [max(abs(feature.low), abs(feature.high)) for feature in model.features]
    coef = [_shortest(weight, reach, allowed) for weight, reach in zip(given, reaches, strict=True)]
    negligible = abs(intercept) <= allowed and any(coef)
    return coef, 0.0 if negligible else _shortest(intercept, 1.0, allowed)


def _shortest(weight: float, reach: float, allowed: float) -> float:
    roundings = (float(f"{weight:.{digits}g}") for digits in range(1, FULL_DIGITS))
    return next((short for short in roundings if abs(short - weight) * reach <= allowed), weight)


def _terms(model: Model, output: int) -> list[str]:
    if model.form:
        return [model.form.written]
    coef, intercept = short_coefficients(model, output)
    terms = [
        term(coef[i], model.features[i].expression, model.inputs) for i in reading_order(model) if coef[i]
    ]
    return [*terms, number(intercept)] if intercept or not terms else terms
