"""What stays the same through one search."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from feat.backends.threads import Threads
from feat.data.inputs import Kind
from feat.evolution.cycle import Breeder
from feat.program.expression import Expr
from feat.program.scaling import Scaling
from feat.scoring.noise import Noise
from feat.scoring.problem import Problem
from feat.scoring.profiles import Survey
from feat.search.rules import Rules
from feat.search.scan import Scan
from feat.search.state import SearchState


class Purpose(IntEnum):
    REOPENING = 0
    BATCH = 1
    SCAN = 2


@dataclass(frozen=True, eq=False)
class Context:
    """Whole models are over the raw columns. Only the populations work on scaled ones."""

    problem: Callable[[int, Noise | None], Problem]  # on so many of the rows
    rows: int  # in all
    kinds: tuple[Kind, ...]
    rules: Rules
    scaling: Scaling
    scaled_columns: np.ndarray  # of the first sample
    starting_features: tuple[Expr, ...]
    breeder: Breeder
    scan: Callable[[Survey], Scan]
    threads: Threads

    def of(self, state: SearchState) -> Problem:
        return self.problem(state.rows, state.noise)

    def random(self, round_number: int, purpose: Purpose) -> np.random.Generator:
        """A stream that depends only on the seed and its place, so that a resumed search repeats it."""
        return np.random.default_rng([self.rules.seed, round_number, purpose])

    def raw(self, features: tuple[Expr, ...]) -> tuple[Expr, ...]:
        return tuple(self.scaling.to_raw(feature)[0] for feature in features)

    def scaled(self, features: tuple[Expr, ...]) -> tuple[Expr, ...]:
        return tuple(self.scaling.to_scaled(feature)[0] for feature in features)
