"""Formulas that a search is given to start from: the user's, and those of a warm start's last model."""

import numpy as np

from feat.data.inputs import Input
from feat.errors import InputError
from feat.program.evaluate import evaluate
from feat.program.expression import Expr, constant
from feat.program.nodes import COLUMN_OPS, LOOKUP_OPS, TABLE_OPS, Op
from feat.program.tables import blank, table_of
from feat.program.text import formula
from feat.scoring.space import SearchSpace
from feat.scoring.table import DeviceTable
from feat.scoring.terms import FLAT
from feat.settings import Memory, Settings


def checked_starts(settings: Settings, space: SearchSpace, table: DeviceTable) -> tuple[Expr, ...]:
    """A sum that is too deep for one feature, such as a whole printed model, stands for its terms."""
    limits, required = space.limits, settings.required_features
    starts = [
        part
        for each in settings.starting_features
        for part in ([each] if limits.allow([each]) and not _holds_table(each) else _terms(each))
    ]
    for feature in starts:
        _check(feature, "starting", space)
    for feature in required:
        _check(feature, "required", space)
        low, high = table.rows.ranges([table.values(constant(0) if feature.is_table else feature)])[:, 0]
        if not feature.is_table and not high - low > FLAT * abs(high):
            raise InputError(
                f"The required feature {formula(feature, space.inputs)!r} is the same on every row, "
                "so it cannot have a coefficient. Leave it out."
            )
    if not limits.allow(required):
        size = 1 + sum(map(limits.size_of, required))
        raise InputError(
            f"The {len(required)} required features make a model of {size} nodes, past "
            f"max_dim={limits.features} or max_size={limits.size}. Raise the limit, or require fewer."
        )
    return tuple(map(space.completed, starts))


def _holds_table(feature: Expr) -> bool:
    own = table_of(feature) if feature.is_table else None
    return any(part.op in TABLE_OPS and part is not own for part in feature.walk())


def _terms(node: Expr) -> list[Expr]:
    if node.op == Op.MUL and node.children[0].op == Op.CONSTANT:
        return _terms(node.children[1])
    if node.op not in (Op.ADD, Op.SUB):
        return [node]
    return [term for child in node.children if child.columns for term in _terms(child)]


def _check(feature: Expr, role: str, space: SearchSpace) -> None:
    name, limits = f"The {role} feature {formula(feature, space.inputs)!r}", space.limits
    if _holds_table(feature):
        raise InputError(
            f"{name} has an effect() or a curve() inside it. Give that separately, as a term of its own."
        )
    if not limits.allow([feature]):
        raise InputError(
            f"{name} has depth {feature.depth} and makes a model of {1 + limits.size_of(feature)} nodes, "
            f"past max_depth={limits.depth} or max_size={limits.size}. Raise the limit, or shorten it."
        )
    parts = [each for each in feature.walk() if not any(part.op in LOOKUP_OPS for part in each.walk())]
    values = [evaluate(each, space.sample, space.sample.shape[1]) for each in parts]
    if invalid := np.count_nonzero(~np.isfinite(values).all(axis=0)):
        raise InputError(
            f"{name} is not finite on {invalid} of the training rows, as after a division by 0 or the "
            "logarithm of 0. Change it, for instance by adding a small number there."
        )


def inherited(memory: Memory | None, space: SearchSpace) -> list[Expr]:
    """The last model's features that are allowed, renumbered for these inputs."""
    if memory is None:
        return []
    now = {_meaning(each): position for position, each in enumerate(space.inputs)}
    moves = {old: now[_meaning(each)] for old, each in enumerate(memory.inputs) if _meaning(each) in now}
    features = [_moved(feature, moves) for feature in memory.features if feature.columns <= moves.keys()]
    return [blank(each) for each in features if space.allows(each)]


def _meaning(source: Input) -> tuple[object, ...]:
    return source.column, source.view, source.levels


def _moved(expression: Expr, moves: dict[int, int]) -> Expr:
    if expression.op in COLUMN_OPS:
        return expression._replace(column=moves[expression.column])
    return expression._replace(children=tuple(_moved(child, moves) for child in expression.children))
