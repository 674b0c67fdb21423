"""`monotonic_cst`, checked against the table."""

from collections.abc import Iterable, Mapping, Sequence
from numbers import Real
from typing import Any

from feat.data.inputs import SERIES_VIEWS, Input, View
from feat.data.table import Table
from feat.data.training import Training
from feat.errors import InputError
from feat.estimators.parameters import is_labelled, named_column

_ORDERED = (View.NUMBER, View.BOOL, View.DAYS)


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
