"""`monotonic_cst` and `interaction_cst`, checked against the table."""

from collections.abc import Iterable, Mapping, Sequence
from numbers import Real
from typing import Any, NamedTuple

from feat.data.inputs import SERIES_VIEWS, Input, View
from feat.data.table import Table
from feat.data.training import Training
from feat.errors import InputError
from feat.estimators.parameters import is_labelled, named_column
from feat.program.interactions import MAX_SETS, Interactions

_ORDERED = (View.NUMBER, View.BOOL, View.DAYS)
_MOST_JOINED = {"no_interactions": 1, "pairwise": 2}


def constrained_columns(monotonic_cst: Any, table: Table) -> dict[str, int]:
    """1 for each column that the model must never fall with, and -1 for never rise."""
    if monotonic_cst is None:
        return {}
    if isinstance(monotonic_cst, Mapping) or is_labelled(monotonic_cst):
        signs = {named_column("monotonic_cst", key, table): sign for key, sign in monotonic_cst.items()}
    elif isinstance(monotonic_cst, Iterable) and not isinstance(monotonic_cst, str):
        if len(given := list(monotonic_cst)) != len(table.names):
            raise InputError(f"monotonic_cst has {len(given)} entries, but X has {len(table.names)} columns.")
        signs = dict(zip(table.names, given, strict=True))
    else:
        raise InputError(
            f"monotonic_cst must be a dict such as {{'age': 1}}, or a list, not {monotonic_cst!r}."
        )
    for name, sign in signs.items():
        if not isinstance(sign, Real) or sign not in (-1, 0, 1):
            raise InputError(f"monotonic_cst for {name!r} must be 1, -1 or 0, not {sign!r}.")
    return {name: int(sign) for name, sign in signs.items() if sign}


def constrained_inputs(
    signs: Mapping[str, int], training: Training, in_offset: Sequence[Input]
) -> tuple[tuple[int, int], ...]:
    """Each input's number with a sign. A date's month gets both signs, so that no formula may follow it."""
    if signs and len(training.classes) > 2:
        raise InputError("monotonic_cst needs a target with a direction: numbers, or two classes.")
    for name in signs.keys() & {item.column for item in in_offset}:
        raise InputError(f"monotonic_cst names {name!r}, whose effect the offset sets. Leave it out.")
    pairs = []
    for number, item in enumerate(training.inputs):
        if item.column not in signs or item.view is View.MISSING:
            continue
        if item.view is View.CATEGORY or item.view in SERIES_VIEWS:
            what = "a category" if item.levels else "a series"
            raise InputError(
                f"monotonic_cst names {item.column!r}, which is {what} with no order. Give a number."
            )
        pairs += [(number, sign) for sign in ([signs[item.column]] if item.view in _ORDERED else [1, -1])]
    return tuple(pairs)


class JoinedColumns(NamedTuple):
    """The sets of columns that one term may join, and the most that it may take of one."""

    sets: list[set[str]]
    most: int

    def among(self, inputs: Sequence[Input]) -> Interactions:
        numbers = {name: place for place, name in enumerate(dict.fromkeys(item.column for item in inputs))}
        sets = (tuple(sorted(numbers[name] for name in each if name in numbers)) for each in self.sets)
        return Interactions(tuple(numbers[item.column] for item in inputs), tuple(sets), self.most)


def joined_columns(interaction_cst: Any, table: Table) -> JoinedColumns | None:
    """As in scikit-learn, the columns that no set names make one more set."""
    if interaction_cst is None:
        return None
    if isinstance(interaction_cst, str) and interaction_cst in _MOST_JOINED:
        return JoinedColumns([set(table.names)], _MOST_JOINED[interaction_cst])
    if not _is_list(interaction_cst) or not all(map(_is_list, given := list(interaction_cst))):
        raise InputError(
            "interaction_cst must be 'no_interactions', 'pairwise', or a list of sets of columns such as "
            f"[['age', 'sex'], ['town']], not {interaction_cst!r:.80}."
        )
    sets = [{named_column("interaction_cst", key, table) for key in each} for each in given]
    sets = [each for each in (*sets, set(table.names).difference(*sets)) if len(each) > 1]
    if len(sets) > MAX_SETS:
        raise InputError(
            f"interaction_cst makes {len(sets):,} sets of columns, and the limit is {MAX_SETS:,}. "
            "Join some, or use 'pairwise'."
        )
    return JoinedColumns(sets, len(table.names))


def _is_list(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | Mapping)
