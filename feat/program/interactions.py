"""Which columns one term may join."""

from collections.abc import Iterable
from typing import NamedTuple

MAX_SETS = 1024


class Interactions(NamedTuple):
    """A term may always read one column, through any of its inputs."""

    owners: tuple[int, ...]  # each input's column, by number
    sets: tuple[tuple[int, ...], ...]  # a term's columns must all be in one of these
    most: int  # columns in a term

    def allow(self, inputs: Iterable[int]) -> bool:
        joined = {self.owners[number] for number in inputs}
        return len(joined) <= 1 or (len(joined) <= self.most and any(map(joined.issubset, self.sets)))
