"""Rows that add up other rows. Each would be learned from as one huge case."""

import re

import numpy as np
import pandas as pd

from feat.data import cells
from feat.data.meaning import Hints, decide
from feat.data.spelling import Holds, key

_WORD = r"(?:grand |sub[ -]?)?(?:totale?s?|totaal|sum)|(?:zwischen|gesamt)?summe|gesamt|somme|all|overall"
_LABEL = re.compile(rf"^\W*(?:{_WORD})\b(?: (?:for|of))?|\b(?:{_WORD})\W*$", re.IGNORECASE)
ROUNDING = 0.005  # the share by which a total of rounded figures may be off
FEW_VALUES = 10  # sums of a column with no more values than this match by chance
GLANCE = 1000  # rows
NEAREST = 200  # labelled rows, back to which a total may reach
FEWEST_UNLABELLED = 5  # the rows that a row with no label must add up


@np.errstate(all="ignore")
def total_rows(table: pd.DataFrame, hints: Hints) -> np.ndarray:
    """A mask of the rows that are labelled as totals and add up, and of a last one that adds up exactly."""
    labels = _labels(table)
    is_labelled = labels.notna().to_numpy()
    found = np.zeros(len(table), dtype=bool)
    if not is_labelled.any():  # a glance at the end spares most files a second reading
        end = np.abs(_numbers(table.tail(GLANCE), hints, is_labelled[-GLANCE:]))
        if len(end) <= FEWEST_UNLABELLED or not (end[-1] > end[:-1].max(axis=0)).any():
            return found
    if not (numbers := _numbers(table, hints, is_labelled)).size:
        return found
    if is_labelled.any():
        marked = np.flatnonzero(is_labelled)
        found[marked] = _of_their_levels(table, numbers, is_labelled)
        # A total may stand under its rows or above them, and may hold other totals.
        for step in 1, -1, 1:
            _confirm(numbers[::step], np.flatnonzero(is_labelled[::step]), found[::step])
        # If most rows with a label do not add up, it is a name such as "Total hip", and the rest are chance.
        found[marked] &= pd.Series(found[marked]).groupby(labels.to_numpy()[marked]).transform("mean") >= 0.5
    found[-1] |= _is_exact_total(numbers[-1], numbers[:-1][~found[:-1]])
    return found


def _labels(table: pd.DataFrame) -> pd.Series:
    """Each row's cell that calls it a total, if it has one."""
    labels = pd.Series(None, table.index, dtype=object)
    for _, column in table.items():
        if column.dtype.kind == "O":
            codes, values = cells.distinct(column)
            if named := [
                k for k, value in enumerate(values) if isinstance(value, str) and _LABEL.search(value)
            ]:
                labels = labels.mask(np.isin(codes, named), column.astype(object))
    return labels


def _numbers(table: pd.DataFrame, hints: Hints, is_labelled: np.ndarray) -> np.ndarray:
    """(rows, columns of numbers), with 0 for a gap and for a labelled row's figure that proves nothing."""
    columns = []
    for name, column in table.items():
        spelling = decide(column[~is_labelled].head(GLANCE), name, hints).spelling
        if spelling.holds is Holds.NUMBERS:
            values = np.nan_to_num(cells.numbers(column, name, True, spelling), posinf=0, neginf=0)
            if len(pd.unique(plain := np.abs(values[~is_labelled]))) <= FEW_VALUES:
                values[is_labelled & (np.abs(values) <= plain.max(initial=0))] = 0
            columns.append(values)
    return np.transpose(columns)


def _adds_up(row: np.ndarray, sums: np.ndarray, counts: np.ndarray) -> bool:
    """Whether some figure is the sum of one of these sets of rows, and at least half its sum or mean."""
    given = row != 0
    is_sum = given & np.isclose(sums, row, ROUNDING, 0)
    is_mean = given & np.isclose(sums, row * counts[:, None], ROUNDING, 0)
    return bool((is_sum.any(axis=1) & (2 * (is_sum | is_mean).sum(axis=1) >= given.sum())).any())


def _confirm(numbers: np.ndarray, marked: np.ndarray, found: np.ndarray) -> None:
    """Marks in `found` each labelled row that adds up the rows since the top, or since another label."""
    # Sums of the rows before each labelled row, less the totals among them. The last column counts the rows.
    counted = np.column_stack([numbers, np.ones(len(numbers))])
    running = np.cumsum(counted, axis=0)[marked]
    starts, removed, misses = [np.zeros(counted.shape[1])], np.zeros(counted.shape[1]), 0
    for row, through in zip(marked, running, strict=True):
        if not found[row]:
            sums = through - counted[row] - removed - np.array([starts[0], *starts[-NEAREST:]])
            found[row] = _adds_up(numbers[row], sums[:, :-1], sums[:, -1])
        if found[row]:
            removed = removed + counted[row]
        starts.append(through - removed)
        if (misses := 0 if found[row] else misses + 1) > NEAREST:
            return


def _of_their_levels(table: pd.DataFrame, numbers: np.ndarray, is_labelled: np.ndarray) -> np.ndarray:
    """For each labelled row, whether it adds up the rows of a level that it names, as "North total" does."""
    marked = np.flatnonzero(is_labelled)
    found = np.zeros(len(marked), dtype=bool)
    for _, column in table.items():
        if column.dtype.kind == "O" and len(marked) <= NEAREST:
            codes, values = cells.distinct(column)
            levels = np.array([*(key(_LABEL.sub("", str(value))) for value in values), ""], dtype=object)[
                codes
            ]
            groups = pd.DataFrame(numbers[~is_labelled]).groupby(levels[~is_labelled])
            sums, counts = (each.reindex(levels[marked]).to_numpy() for each in (groups.sum(), groups.size()))
            found |= [_adds_up(numbers[row], sums[[k]], counts[[k]]) for k, row in enumerate(marked)]
    return found


def _is_exact_total(last: np.ndarray, above: np.ndarray) -> bool:
    telling = (last != 0) & (np.count_nonzero(above, axis=0) >= FEWEST_UNLABELLED)
    sums = (
        telling
        & (np.abs(last) > np.abs(above).max(axis=0, initial=0))
        & np.isclose(last, above.sum(axis=0), 1e-4, 0)
    )
    return bool(sums.any() and 2 * sums.sum() >= telling.sum())
