"""Formulas that a search is given to start from: the user's, and those of a warm start's last model."""

from collections.abc import Sequence

import numpy as np

from feat.data.inputs import Input
from feat.errors import InputError
from feat.program.expression import Expr, Limits, model_size
from feat.program.nodes import COLUMN_OPS, Op
from feat.program.text import formula
from feat.scoring.problem import Problem
from feat.search.rules import Rules
from feat.settings import Memory


def split_start(feature: Expr, limits: Limits) -> list[Expr]:
    """A sum that is too deep for one feature, such as a whole printed model, stands for its terms."""
    return [feature] if limits.allow([feature]) else _terms(feature)


def _terms(node: Expr) -> list[Expr]:
    if node.op not in (Op.ADD, Op.SUB):
        return [node]
    return [term for child in node.children if child.columns for term in _terms(child)]


def check_start(feature: Expr, inputs: tuple[Input, ...], raw: Problem, limits: Limits) -> None:
    name = f"The starting feature {formula(feature, inputs)!r}"
    if not limits.allow([feature]):
        raise InputError(
            f"{name} has depth {feature.depth} and makes a model of {model_size([feature])} nodes, past "
            f"max_depth={limits.depth} or max_size={limits.size}. Raise the limit, or shorten the formula."
        )
    if invalid := np.count_nonzero(~np.isfinite(raw.feature(feature))):
        raise InputError(
            f"{name} is not finite on {invalid} of the training rows, as after a division by 0 or the "
            "logarithm of 0. Change it, for instance by adding a small number there."
        )


def inherited(memory: Memory | None, inputs: Sequence[Input], raw: Problem, rules: Rules) -> list[Expr]:
    """The last model's features that are allowed and valid on these rows, renumbered for these inputs."""
    if memory is None:
        return []
    now = {_meaning(each): position for position, each in enumerate(inputs)}
    moves = {old: now[_meaning(each)] for old, each in enumerate(memory.inputs) if _meaning(each) in now}
    features = [_moved(feature, moves) for feature in memory.features if feature.columns <= moves.keys()]
    allowed = [
        each for each in features if all(part.op in rules.functions for part in each.walk() if part.children)
    ]
    return [feature for feature in allowed if np.isfinite(raw.feature(feature)).all()]


def _meaning(source: Input) -> tuple[object, ...]:
    return source.column, source.view, source.levels


def _moved(expression: Expr, moves: dict[int, int]) -> Expr:
    if expression.op in COLUMN_OPS:
        return expression._replace(column=moves[expression.column])
    return expression._replace(children=tuple(_moved(child, moves) for child in expression.children))
