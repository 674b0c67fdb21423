"""From a table and its target to the rows that a fit learns from."""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import pandas as pd

from feat.data.choose import IDENTIFIER, Offer, choose_inputs
from feat.data.compact import SLAB_ROWS, encode_all, without_gaps
from feat.data.encode import encode
from feat.data.inputs import Input, View
from feat.data.rows import MAX_ROWS, content_order, first_copies, repeated, row_hashes, sample
from feat.data.schema import Schema
from feat.data.screen import MAX_INPUTS, Screen, best, input_limit
from feat.data.splits import RowStructure, hold_out
from feat.data.table import SomeRows, Table
from feat.data.targets import Target
from feat.data.training import Training, identifying
from feat.errors import InputError
from feat.threads import ALONE, Threads

NAMES_IN_A_NOTE = 10
LARGEST = 1e100  # squares and coefficients of numbers up to this size, or down to its inverse, fit in float64


@dataclass(frozen=True, eq=False)
class Examples:
    """What the user gave to `fit`, checked."""

    table: Table
    target: Target
    weights: np.ndarray | None = None
    class_weights: np.ndarray | None = None  # a factor for each of the target's labels
    groups: pd.Series | None = None
    order: pd.Series | None = None  # when each row happened, under its column's name; -inf at a gap
    strata: Input | None = None  # of a survival study: the only input of its column


@dataclass(frozen=True, eq=False)
class Prepared:
    training: Training
    schema: Schema
    labels: np.ndarray | None  # the classes that have weight
    # For each training row:
    rows: np.ndarray  # where it is in the user's table
    sample_weights: np.ndarray  # without the class weights
    held: np.ndarray | None = None  # whether it is held out from the search; those rows come last
    first_copy: np.ndarray | None = None  # the first row that equals it, where copies are no new evidence

    def distinct(self, seen: int) -> tuple[Training, int]:
        """With a copied row once, at its copies' weight; and how many the first `seen` rows become."""
        if (first := self.first_copy) is None:
            return self.training, seen
        kept, weights = np.unique(first), np.bincount(first, self.training.weights, len(first))
        return subset(replace(self.training, weights=weights), kept), int(np.searchsorted(kept, seen))


def prepare(
    examples: Examples,
    *,
    seed: int = 0,
    max_rows: int = MAX_ROWS,
    categorical: Collection[str] = (),
    wanted: Collection[str] = (),
    holds_out: bool = False,
    threads: Threads = ALONE,
) -> Prepared:
    """Screening spares the `wanted` columns. It never sees rows that are held out."""
    # Whole weights become repeated rows, unless the copies would fall on both sides of a split.
    rows, sample_weights, notes = choose_rows(examples, seed, max_rows, repeat=not holds_out)
    y, labels, weights = _targets(examples, rows, sample_weights)
    table = examples.table
    if len(rows) != len(table) or (rows != np.arange(len(rows))).any():
        table = table.take(rows) if table.is_sparse or len(rows) <= MAX_ROWS else SomeRows.of(table, rows)
    groups = None if examples.groups is None else pd.factorize(examples.groups.iloc[rows], sort=True)[0]
    marks, held = (
        [*np.atleast_2d(y.T), weights, *([] if groups is None else [groups])],
        np.zeros(len(rows), bool),
    )

    def split(order: np.ndarray) -> np.ndarray:
        times = None if examples.order is None else examples.order.to_numpy()[rows]
        mask = hold_out(
            RowStructure(len(rows), None if labels is None else y, groups, times).take(order), seed
        )
        return mask[np.argsort(order)]

    @cache
    def screen() -> Screen:
        """Most tables need none."""
        held[:] = holds_out and split(content_order(row_hashes(marks, threads), seed))
        return Screen(y, weights * ~held)

    given = () if examples.strata is None else (examples.strata,)
    inputs, schema, table = choose_all_inputs(table, screen, categorical, wanted, threads, given)

    columns, spans = encode_all(table, inputs, schema.lenient, threads)
    for span, source in zip(spans, inputs, strict=True):
        check_size(np.array(span), f"Column {source.column!r}")
    for values, name in zip(np.atleast_2d(y.T), examples.target.names, strict=True):
        check_size(values, f"The target {name!r}")
    targets = list(np.atleast_2d(y.T))
    hashes = row_hashes([*columns[: identifying(inputs)], *targets], threads)
    order = content_order(row_hashes(marks[len(targets) :], threads, hashes), seed)
    if holds_out:  # last, so that the search's rows need no copy
        held[:] = held if held.any() else split(order)
        order = order[np.argsort(held[order], kind="stable")]
    varied = [each for each in (weights, sample_weights, held) if each.min() < each.max()]
    # Each array in turn, so that there is never a second copy of the table.
    threads.map(
        lambda values: np.copyto(values, values.take(order, axis=0)), [hashes, y, rows, *varied, *columns]
    )

    inputs = tuple(replace(source, span=span) for source, span in zip(inputs, spans, strict=True))
    groups = None if groups is None else groups[order]
    times = None if examples.order is None else examples.order.to_numpy()[rows]
    classes = () if labels is None else tuple(labels.tolist())
    training = Training(
        inputs, columns, y, _mean_one(weights), examples.target.names, classes, None, groups, times
    )
    return Prepared(
        training if examples.order is None else replace(training, order=examples.order.name),
        replace(schema, notes=(*notes, *schema.notes)),
        labels,
        rows,
        sample_weights,
        held if holds_out else None,
        first_copies(hashes, [*columns, *targets]),
    )


def subset(training: Training, rows: np.ndarray | slice) -> Training:
    """A slice shares the columns' memory."""
    taken = training.take(rows)
    columns = taken.columns if isinstance(rows, slice) else np.ascontiguousarray(taken.columns)
    return replace(taken, columns=columns, weights=_mean_one(taken.weights))


def first_positions(training: Training, rows: int) -> np.ndarray:
    """The first rows, and the first of any class that they lack."""
    firsts = np.array([(training.y == each).argmax() for each in range(len(training.classes))], np.intp)
    return np.r_[np.arange(min(rows, len(training))), np.sort(firsts[firsts >= rows])]


def first_rows(training: Training, rows: int) -> Training:
    positions = first_positions(training, rows)
    return subset(training, positions if len(positions) > rows else slice(rows))


def choose_rows(
    examples: Examples, seed: int, max_rows: int, repeat: bool
) -> tuple[np.ndarray, np.ndarray, list[str]]:
    """Positions in the table, their sample weights, and any note."""
    weights, target = examples.weights, examples.target
    live = None if weights is None else weights > 0
    if examples.class_weights is not None and not examples.class_weights.all():
        weighted_class = (examples.class_weights > 0)[target.values]
        live = weighted_class if live is None else live & weighted_class
    rows = None if live is None else np.flatnonzero(live)
    count = len(examples.table) if rows is None else len(rows)
    if count < 2:
        raise InputError(f"A fit needs at least 2 rows with weight, but X has {count} sample(s).")

    if count > max_rows:
        classes = None if target.labels is None else target.values if rows is None else target.values[rows]
        drawn, shares = sample(count, max_rows, classes, seed)
        rows = drawn if rows is None else rows[drawn]
        note = f"The fit used a random {max_rows:,} of the {count:,} rows. A larger batch_size uses more."
        return rows, shares / shares.max() * (1 if weights is None else weights[rows]), [note]
    rows = np.arange(count) if rows is None else rows
    if weights is None:
        return rows, np.ones(count), []
    if repeat:
        return *repeated(rows, weights[rows], lambda: _codes(examples, rows)), []
    return rows, weights[rows], []


def _codes(examples: Examples, rows: np.ndarray) -> list[np.ndarray]:
    """For the target and each column, a number that is the same for equal cells."""
    table = examples.table.select(examples.table.names[:MAX_INPUTS]).take(rows)
    columns = [table.column(name) for name in table.names]
    codes = [
        pd.factorize(pd.Series(each).map(str) if each.dtype.kind == "O" else each)[0] for each in columns
    ]
    return [*np.atleast_2d(examples.target.values[rows].T), *codes]


def _targets(
    examples: Examples, rows: np.ndarray, sample_weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray | None, np.ndarray]:
    """The rows' targets, the labels of the classes among them, and their weights with the classes'."""
    target = examples.target
    y, weights = target.values[rows], sample_weights / sample_weights.max()
    if target.labels is None:
        return y, None, weights
    if examples.class_weights is not None:
        weights = weights * (examples.class_weights / examples.class_weights.max())[y]
    present, y = np.unique(y, return_inverse=True)
    labels = target.labels[present]
    if len(labels) < 2:
        raise InputError(
            f"The target {target.names[0]!r} has only one class with any weight, {labels.tolist()[0]!r}. "
            "A classifier needs rows of at least two."
        )
    return y, labels, weights


def choose_all_inputs(
    whole: Table,
    screen: Callable[[], Screen],
    categorical: Collection[str],
    wanted: Collection[str],
    threads: Threads = ALONE,
    given: Collection[Input] = (),
) -> tuple[tuple[Input, ...], Schema, Table]:
    """The inputs, the schema, and a table from which the inputs are quick to read. `given` ones are kept."""
    settled = {item.column: Offer((item,)) for item in given}
    wanted = {*wanted, *settled}
    limit, names = (
        input_limit(len(whole) if whole.is_sparse else min(len(whole), MAX_ROWS)),
        list(whole.names),
    )
    if len(names) > limit:
        names = _screen_columns(whole, screen(), limit, {*categorical, *wanted})
    table = whole.select(names) if whole.is_sparse else whole
    is_long = len(table) > MAX_ROWS and not table.is_sparse
    plain = without_gaps(table, threads) - set(categorical) if is_long else set()
    some = table.take(slice(None, None, len(table) // SLAB_ROWS)) if plain else table

    def offer(name: str) -> Offer:
        """Some of the rows are enough for plain numbers, whose median will fill no gap in training."""
        if name in settled:
            return settled[name]
        if name in plain:
            found = choose_inputs(some.column(name), name)
            if [each.view for each in found.inputs] == [View.NUMBER]:
                return found
        return choose_inputs(table.column(name), name, name in categorical)

    offers = dict(zip(names, (threads if is_long else ALONE).map(offer, names), strict=True))
    lenient = tuple(name for name, offer in offers.items() if offer.lenient)
    inputs = [source for offer in offers.values() for source in offer.inputs] or [_placeholder(table)]
    days = [each for each in inputs if each.view is View.DAYOFYEAR]
    inputs = [each for each in inputs if each.view is not View.DAYOFYEAR]
    notes = _column_notes(offers)
    if len(names) < len(whole.names) or len(inputs) > limit:
        notes.append(
            f"Of {len(whole.names):,} columns, the search saw the {min(len(inputs), limit)} inputs that are "
            "most related to the target, alone or in a product."
        )
    if len(inputs) > limit:
        spared = {*wanted, *screen().paired}
        scores = [
            np.inf if each.column in spared else screen().input(encode(table, each, lenient), each.kind)
            for each in inputs
        ]
        inputs = [inputs[position] for position in best(np.array(scores), limit)]
    inputs += [each for each in days if each.column in {item.column for item in inputs}]
    identifiers = tuple(name for name, offer in offers.items() if offer.left_out == IDENTIFIER.left_out)
    return tuple(inputs), Schema(whole.names, whole.named, tuple(notes), lenient, identifiers), table


def _screen_columns(table: Table, screen: Screen, limit: int, spared: Collection[str]) -> list[str]:
    """Drop the least related numeric columns in bulk, before any is looked at singly or made dense."""
    candidates = [name for name in table.numeric() if name not in spared]
    dropped = set(candidates) - {candidates[each] for each in best(screen.columns(table, candidates), limit)}
    return [name for name in table.names if name not in dropped]


def check_size(values: np.ndarray, name: str) -> None:
    if (largest := abs(values).max()) and not 1 / LARGEST <= largest <= LARGEST:
        raise InputError(
            f"{name} reaches a size of {largest:.3g}, but a fit needs that to be from "
            f"{1 / LARGEST:g} to {LARGEST:g}. Change its unit, or make gaps of values that stand for none."
        )


def _placeholder(table: Table) -> Input:
    """A constant model still needs one input to carry its coefficient of 0."""
    numeric = table.numeric()
    return Input(numeric[0]) if numeric else Input(table.names[0], View.MISSING)


def _mean_one(weights: np.ndarray) -> np.ndarray:
    scaled = weights / weights.max()
    np.maximum(scaled, np.finfo(np.float64).tiny, out=scaled)
    scaled /= scaled.mean()
    return scaled


def _column_notes(offers: Mapping[str, Offer]) -> list[str]:
    left_out = defaultdict(list)
    for name, offer in offers.items():
        if offer.left_out:
            left_out[offer.left_out].append(name)
    notes = [offer.note for offer in offers.values() if offer.note and offer.inputs]
    for reason, names in left_out.items():
        more = f" and {len(names) - NAMES_IN_A_NOTE:,} more" if len(names) > NAMES_IN_A_NOTE else ""
        notes.append(f"Left out as {reason}: {', '.join(map(repr, names[:NAMES_IN_A_NOTE]))}{more}.")
    return notes
