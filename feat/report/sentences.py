"""A column's effect in a plain sentence."""

from itertools import groupby

import numpy as np

from feat.data.inputs import Input, Kind, View
from feat.inference.effects import Effect, as_written
from feat.model.fitted import Link, Model
from feat.program.expression import column, constant
from feat.program.nodes import Op
from feat.program.text import level_name
from feat.report.numbers import distinct, readable

NOTICEABLE = 0.05  # of a curve's whole range: a smaller turn is not worth a word
MOST_STRETCHES = 3
MOST_NAMED = 3
_VERBS = {1: ("rises", "rise"), -1: ("falls", "fall"), 0: ("is flat", "are flat")}


def is_ratio(model: Model) -> bool:
    """Whether the exponential of an effect is a factor on something that people speak of."""
    return model.link in (Link.LOG, Link.LOGIT, Link.HAZARD)


def quantity(model: Model, output: int) -> str:
    """What an effect changes."""
    match model.link:
        case Link.LOGIT:
            return f"the odds of {model.targets[0]} = {model.classes[1]}"
        case Link.SOFTMAX:
            return f"the score of {model.classes[output]}"
        case Link.HAZARD:
            return "the hazard"
    return f"the prediction of {model.targets[output]}" if len(model.targets) > 1 else "the prediction"


def sentence(model: Model, effect: Effect) -> str:
    """Of the output that the column moves most."""
    reach = np.ptp(effect.change, axis=1)
    output = int((reach if model.classes else reach / _reach(model)).argmax())
    item, change, what = model.inputs[effect.input], effect.change[output], quantity(model, output)
    plural = model.link is Link.LOGIT
    what, verb = what[0].upper() + what[1:], "are" if plural else "is"
    if not reach[output]:
        where = "on average" if effect.is_averaged else "with the other columns at their base values"
        text = f"It has no effect {where}."
    elif item.kind is Kind.BOOL:
        text = f"{what} {verb} {_compared(model, change[1])} where {effect.name} is true."
    elif item.kind is Kind.CATEGORY:
        text = f"{what} {verb} {_levels(model, item, change)}."
    else:
        text = f"{what} {_course(model, effect, change, plural)}."
    if effect.in_a_gap is not None:
        against = {Kind.FLOAT: "at its median", Kind.BOOL: "where it is false"}.get(
            item.kind, "at the base level"
        )
        text += f" In a gap: {_compared(model, effect.in_a_gap[output])} than {against}."
    if effect.partners:
        text += f" The effect depends on {_listed(effect.partners, 'other columns')}."
    return text


def _reach(model: Model) -> np.ndarray:
    """Of each linear predictor, roughly, so that targets in different units can be compared."""
    return abs(model.coef) @ [feature.high - feature.low for feature in model.features] + np.finfo(float).tiny


def _size(model: Model, change: float) -> str:
    """How far the quantity goes, after "by"."""
    if not is_ratio(model):
        return readable(abs(change))
    factor = np.exp(min(abs(change), 700))
    return (
        f"a factor of {readable(factor)}" if factor >= 2 else f"{readable(100 * abs(np.expm1(change)), 2)}%"
    )


def _compared(model: Model, change: float) -> str:
    size, side = _size(model, change), "higher" if change > 0 else "lower"
    return f"{size.removeprefix('a factor of ')} times {side}" if "factor" in size else f"{size} {side}"


def _levels(model: Model, item: Input, change: np.ndarray) -> str:
    highest, lowest = (
        _listed([level_name(item.levels[i]) for i in np.flatnonzero(change == end)], "other levels")
        for end in (change.max(), change.min())
    )
    gap = _compared(model, np.ptp(change))
    if len(np.unique(change)) == 2:
        return f"{gap} for {highest} than for {lowest}"
    return f"highest for {highest}: {gap} than for {lowest}, the lowest"


def _listed(names: list[str], others: str) -> str:
    if len(names) > MOST_NAMED:
        names = [*names[: MOST_NAMED - 1], f"{len(names) - MOST_NAMED + 1:,} {others}"]
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def _course(model: Model, effect: Effect, change: np.ndarray, plural: bool) -> str:
    item, marks = model.inputs[effect.input], _turning_points(change)
    if len(marks) - 1 > MOST_STRETCHES:
        low, high = _places(item, effect.values[[change.argmin(), change.argmax()]])
        verb, gap = "go" if plural else "goes", _compared(model, np.ptp(change))
        return f"{verb} up and down with {effect.name}: {gap} at {high} than at {low}"
    ends, thresholds = effect.values[marks], _thresholds(model, effect.input)
    for k in np.flatnonzero(np.diff(change[marks])):  # the curve's points only bracket a jump
        inside = thresholds[
            (effect.values[marks[k]] <= thresholds) & (thresholds <= effect.values[marks[k + 1]])
        ]
        if marks[k + 1] == marks[k] + 1 and len(inside) == 1 and 0 < k < len(marks) - 2:
            ends[k : k + 2] = inside[0]
    first, second, *rest = _places(item, ends)
    stretches = [f"as {effect.name} goes from {first} to {second}"]
    stretches += [
        f"{'up to' if moves else 'at'} {place}" for place, moves in zip(rest, np.diff(ends[1:]), strict=True)
    ]
    return ", then ".join(
        _VERBS[int(np.sign(step))][plural] + (f" by {_size(model, step)}" if step else "") + f" {stretch}"
        for step, stretch in zip(np.diff(change[marks]), stretches, strict=True)
    )


def _thresholds(model: Model, number: int) -> np.ndarray:
    """Those that the model compares this input itself with."""
    found: list[float] = []
    for test in (part for feature in model.features for part in feature.expression.walk()):
        if test.op == Op.BAND and test.children[0] == column(number):
            found += test.knots
        if test.op in (Op.SPLIT, Op.LT, Op.LE, Op.GT, Op.GE) and test.w0:
            left, right = (*test.children, constant(1.0))[:2]
            if (left.op, left.column, right.op) == (Op.COLUMN, number, Op.CONSTANT):
                found.append(test.w1 * right.w1 / test.w0 - left.w1)
    return np.unique(found)


def _turning_points(change: np.ndarray) -> list[int]:
    """The ends of the stretches in which a curve rises, falls or is exactly flat."""
    marks = [0]
    for _, steps in groupby(np.sign(np.diff(change))):
        marks.append(marks[-1] + len(list(steps)))
    least = NOTICEABLE * np.ptp(change)
    while True:
        moves = np.diff(change[marks])
        # Merge away a stretch that barely moves, or is flat between two others. Keep the curve's ends.
        slight = [i for i, move in enumerate(moves) if abs(move) < least and (move or 0 < i < len(moves) - 1)]
        alike = [i for i in range(1, len(moves)) if np.sign(moves[i]) == np.sign(moves[i - 1])]
        if len(moves) == 1 or not (slight or alike):
            return marks
        del marks[alike[0] if alike else max(slight[0], 1)]


def _places(item: Input, values: np.ndarray) -> list[str]:
    if item.view is View.DAYS:
        return [as_written(item, value).isoformat()[:10] for value in values]
    unique, positions = np.unique(values, return_inverse=True)
    return np.array(distinct(unique.tolist()))[positions].tolist()
