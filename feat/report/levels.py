"""The tables that go with a formula's `effect` terms."""

from typing import NamedTuple

from feat.model.fitted import Model
from feat.model.text import output_names
from feat.program.nodes import Op


class LevelTable(NamedTuple):
    column: str
    outputs: list[str]  # those whose formula has the term; none where the model has only one
    levels: list[tuple[str, str]]  # each level's name and number


def level_tables(model: Model) -> list[LevelTable]:
    names, tables = output_names(model), []
    for feature, coef in zip(model.features, model.coef.T, strict=True):
        if feature.expression.op == Op.EFFECT and coef.any():
            item = model.inputs[min(feature.expression.columns)]
            outputs = [name for name, weight in zip(names, coef, strict=True) if weight and len(names) > 1]
            pairs = zip(item.levels, feature.expression.table, strict=False)
            levels = [(level_label(level), level_label(value)) for level, value in pairs]
            tables.append(LevelTable(item.column, outputs, levels))
    return tables


def level_label(level: str | float) -> str:
    return level if isinstance(level, str) else f"{level + 0.0:.12g}"
