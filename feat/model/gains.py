"""Features for another model, as text for people."""

from collections.abc import Iterable

from feat.model.fitted import Model
from feat.model.guards import guards_in_a_line, listed_guards
from feat.program.text import formula

NONE_HELPS = "No feature was found that helps the base model, so none is added."


def verdict(model: Model) -> str:
    if not (count := len(model.features)):
        return NONE_HELPS
    who = "This feature lowers" if count == 1 else f"These {count} features lower"
    loss = "log loss" if model.classes else "squared error"
    return f"{who} the base model's {loss} by {model.gain:.1%}, on rows that the search did not see."


def describe_gains(model: Model, notes: Iterable[str], guards: bool = False) -> str:
    lines = [
        f"{name} = {formula(feature.expression, model.inputs)}"
        for name, feature in zip(model.names, model.features, strict=True)
    ]
    guarded = "\n".join(listed_guards(model)) if guards else guards_in_a_line(model)
    return "\n\n".join(filter(None, ["\n".join(lines), verdict(model), guarded, "\n".join(notes)]))
