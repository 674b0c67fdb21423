"""What stays the same through one search."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from feat.backends.evaluator import ArrayKernels
from feat.backends.threads import Threads
from feat.data.inputs import Kind
from feat.evolution.cycle import Breeder
from feat.evolution.grammar import make_grammar
from feat.program.expression import Expr
from feat.scoring.problem import Problem
from feat.search.rules import Rules
from feat.search.scan import Scan


class Purpose(IntEnum):
    REOPENING = 0
    BATCH = 1
    SCAN = 2


@dataclass(frozen=True, eq=False)
class Context:
    problem: Problem  # over scaled columns
    kinds: tuple[Kind, ...]
    rules: Rules
    starting_features: tuple[Expr, ...]
    breeder: Breeder
    scan: Scan
    threads: Threads

    def random(self, round_number: int, purpose: Purpose) -> np.random.Generator:
        """A stream that depends only on the seed and its place, so that a resumed search repeats it."""
        return np.random.default_rng([self.rules.seed, round_number, purpose])


def make_context(
    problem: Problem,
    kinds: tuple[Kind, ...],
    rules: Rules,
    starts: tuple[Expr, ...],
    arrays: ArrayKernels,
    threads: Threads,
) -> Context:
    grammar = make_grammar(problem.columns, kinds, rules.functions, rules.templates)
    grammar["cross_rate"] = rules.cross_rate
    breeder = Breeder(grammar, rules.seed, rules.lexicase)
    return Context(
        problem, kinds, rules, starts, breeder, Scan(problem, kinds, rules.functions, arrays), threads
    )
