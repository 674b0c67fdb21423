"""The groups that protected columns divide rows into, and the intersections of those groups."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations, pairwise

import numpy as np

from feat.data.cells import as_text
from feat.data.inputs import View
from feat.data.training import Training
from feat.errors import InputError

MAX_PROTECTED = 4
MAX_SUBGROUPS = 1000
FEW_NUMBERS = 10  # a column with no more values than this has a group for each
QUARTILES = (0.25, 0.5, 0.75)
ANY = -1  # in a subgroup: this column does not matter

Subgroup = tuple[int, ...]  # a group's number, or ANY, for each protected column


@dataclass(frozen=True)
class Attribute:
    """How one protected column divides rows. It reads encoded inputs, as formulas do."""

    input: int
    cuts: tuple[float, ...]  # rising; a value on a cut belongs to the group below it
    gaps: int | None  # the input that marks gaps, if there were any; they are then the last group
    labels: tuple[str, ...]

    def groups(self, columns: np.ndarray) -> np.ndarray:
        groups = np.searchsorted(self.cuts, columns[self.input])
        return groups if self.gaps is None else np.where(columns[self.gaps], len(self.cuts) + 1, groups)


@dataclass(frozen=True)
class Subgroups:
    """Those that occur in training: each column's groups first, then ever finer intersections."""

    attributes: tuple[Attribute, ...]
    members: tuple[Subgroup, ...]

    def __len__(self) -> int:
        return len(self.members)

    @property
    def names(self) -> list[str]:
        return [
            " and ".join(each.labels[i] for each, i in zip(self.attributes, member, strict=True) if i != ANY)
            for member in self.members
        ]

    def of_rows(self, columns: np.ndarray) -> np.ndarray:
        """(divisions, rows): each row's subgroup, or `len(self)` for one that training did not have.

        A division is one column or a combination of them. The single columns come first.
        """
        position = {member: index for index, member in enumerate(self.members)}
        cells, cell_of_row = _cells(self.attributes, columns)
        found = [[position.get(each, len(self)) for each in division] for division in _divisions(cells)]
        return np.array(found)[:, cell_of_row]


def find_subgroups(names: Sequence[str], training: Training) -> Subgroups:
    attributes = tuple(_attribute(name, training) for name in names)
    cells, _ = _cells(attributes, training.columns)
    members = tuple(member for division in _divisions(cells) for member in sorted(set(division)))
    if len(members) > MAX_SUBGROUPS:
        raise InputError(
            f"protected_groups makes {len(members):,} groups and intersections, and the limit is "
            f"{MAX_SUBGROUPS:,}. Protect fewer columns, or merge their rare levels."
        )
    return Subgroups(attributes, members)


def _cells(attributes: Sequence[Attribute], columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The finest intersections that occur, as (cells, attributes), and each row's."""
    shape = [len(each.labels) for each in attributes]
    flat = np.ravel_multi_index([each.groups(columns) for each in attributes], shape)
    distinct, cell_of_row = np.unique(flat, return_inverse=True)
    return np.transpose(np.unravel_index(distinct, shape)), cell_of_row


def _divisions(cells: np.ndarray) -> list[list[Subgroup]]:
    """For each combination of columns, the subgroup of each cell."""
    every = range(cells.shape[1])
    kept = [np.isin(every, some) for count in every for some in combinations(every, count + 1)]
    return [[tuple(member) for member in np.where(mask, cells, ANY).tolist()] for mask in kept]


def _attribute(name: str, training: Training) -> Attribute:
    views = {each.view: index for index, each in enumerate(training.inputs) if each.column == name}
    gaps = views.pop(View.MISSING, None)
    if not views.keys() <= {View.NUMBER, View.BOOL, View.CATEGORY}:
        raise InputError(
            f"protected_groups names {name!r}, which holds dates or series. "
            "Make a column of numbers or categories from it, such as an age, and protect that."
        )
    index = next(iter(views.values()), gaps)
    if index is None or not np.ptp(training.columns[index]):
        raise InputError(
            f"protected_groups names {name!r}, which has no groups to compare: it is constant, empty, an "
            "identifier or free text. Protect a column whose values many rows share."
        )
    if index == gaps:
        return Attribute(index, (0.5,), None, (f"{name} is given", f"{name} is missing"))
    source, values = training.inputs[index], training.columns[index]
    if source.view is View.NUMBER:
        cuts, labels = _ranges(name, values if gaps is None else values[training.columns[gaps] == 0])
    elif source.view is View.BOOL:
        cuts, labels = [0.5], [f"{name} is false", f"{name} is true"]
    else:
        cuts = [level - 0.5 for level in range(len(source.levels))]
        labels = [f"{name} = (any other)", *(f"{name} = {as_text(level)}" for level in source.levels)]
    return Attribute(
        index, tuple(cuts), gaps, tuple(labels) if gaps is None else (*labels, f"{name} is missing")
    )


def _ranges(name: str, values: np.ndarray) -> tuple[list[float], list[str]]:
    distinct = np.unique(values)
    if len(distinct) <= FEW_NUMBERS:
        middles = distinct[:-1] / 2 + distinct[1:] / 2
        return middles.tolist(), [f"{name} = {value:.12g}" for value in distinct]
    cuts = np.unique(np.minimum(np.quantile(values, QUARTILES, method="lower"), distinct[-2])).tolist()
    between = (f"{low:.8g} < {name} <= {high:.8g}" for low, high in pairwise(cuts))
    return cuts, [f"{name} <= {cuts[0]:.8g}", *between, f"{name} > {cuts[-1]:.8g}"]
