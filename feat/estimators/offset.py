"""An offset: a formula that is added to the linear predictor as it is.

The search gets its values and never its columns. It joins each finished model as a last feature, with a
coefficient of 1, so that whatever reads a model needs to know nothing of it.
"""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from feat.data.inputs import Input, View
from feat.data.prepare import Examples, Prepared
from feat.errors import InputError
from feat.inference.offsets import offset_values, read_with_gaps
from feat.model.fitted import Feature, Model, Result
from feat.program.expression import Expr
from feat.program.parse import parse
from feat.program.tables import has_table


@dataclass(frozen=True, eq=False)
class Offset:
    expression: Expr  # over its own inputs
    inputs: tuple[Input, ...]
    columns: np.ndarray  # those inputs on the training rows


def set_aside(
    text: str | None, examples: Examples, prepared: Prepared, still_offered: Collection[str]
) -> tuple[Prepared, Offset | None]:
    """The rows as the search should see them, and the offset for `with_offset`."""
    if text is None:
        return prepared, None
    training, table = prepared.training, examples.table
    if len(training.classes) > 2:
        raise InputError(
            "An offset would add the same to every class's score, and change nothing. It needs two classes."
        )
    known = {item.column for item in training.inputs}
    offered = [*training.inputs, *(Input(name) for name in table.names if name not in known)]
    try:
        given = parse(text, offered)
    except InputError as error:
        raise InputError(f"In the offset: {error}") from None
    if has_table(given):
        raise InputError(
            f"The offset {text!r} is not fitted, so it cannot have an effect() or a curve(). "
            "Give that in required_features."
        )
    inputs = [offered[number] for number in sorted(given.columns)]
    if not inputs:
        raise InputError(f"The offset {text!r} reads no column. The intercept already stands for a constant.")
    expression, columns = parse(text, inputs), read_with_gaps(table, inputs, prepared.schema.lenient)
    values = offset_values(expression, inputs, columns, examples.weights)[prepared.rows]
    columns = columns[:, prepared.rows]
    inputs = [
        replace(item, fill=float(np.median(own)), span=(float(own.min()), float(own.max())))
        for item, own in zip(inputs, columns, strict=True)
    ]

    withheld = {item.column for item in inputs} - {*still_offered}
    kept = [number for number, item in enumerate(training.inputs) if item.column not in withheld]
    rest = tuple(training.inputs[number] for number in kept) or (
        Input(inputs[0].column, View.MISSING, span=(0, 0)),
    )
    own_columns = training.columns[kept] if kept else np.zeros((1, len(training)))
    training = replace(training, inputs=rest, columns=own_columns, offset=values)
    return replace(prepared, training=training), Offset(expression, tuple(inputs), columns)


def with_offset(offset: Offset | None, prepared: Prepared, result: Result) -> tuple[Prepared, Result]:
    """Both with the offset's inputs after their own."""
    training = prepared.training
    if offset is None or training.offset is None:
        return prepared, result
    inputs, values = (*training.inputs, *offset.inputs), training.offset
    low, fill, high = np.quantile(values, [0, 0.5, 1]).tolist()
    feature = Feature(_renumbered(offset.expression, len(training.inputs)), fill, low, high, None, 0.0, True)

    def extended(model: Model) -> Model:
        kept = slice(None if model.terms else 0)  # a constant no longer needs its stand-in for a feature
        coef = np.column_stack([model.coef[:, kept], np.ones(len(model.coef))])
        return replace(model, inputs=inputs, features=(*model.features[kept], feature), coef=coef)

    whole = replace(training, inputs=inputs, columns=np.vstack([training.columns, offset.columns]))
    return replace(prepared, training=whole), replace(result, front=tuple(map(extended, result.front)))


def _renumbered(node: Expr, first: int) -> Expr:
    if node.children or not node.columns:
        return node._replace(children=tuple(_renumbered(child, first) for child in node.children))
    return node._replace(column=first + node.column)
