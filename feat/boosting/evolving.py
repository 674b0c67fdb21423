"""Populations aimed at what the base model lacks, and the formulas that they end with."""

from collections.abc import Iterator, Sequence

import numpy as np

from feat.backends.evaluator import ROW_MULTIPLE, Batch, padded_length
from feat.backends.rows import Device, DeviceRows
from feat.boosting.forms import summed
from feat.boosting.screening import Screening
from feat.evolution import cycle
from feat.evolution.cycle import Breeder, Brief, make_goals
from feat.evolution.grammar import make_grammar
from feat.evolution.population import Population
from feat.evolution.tariff import tariff
from feat.program.expression import NUMBER_SIZE, Expr, Limits, plain_feature
from feat.program.genome import fits
from feat.program.nodes import LOOKUP_OPS, Op
from feat.program.scaling import Scaling
from feat.runs.islands import LocalIslands
from feat.search.rules import Rules
from feat.threads import Threads

LEADERS = 8  # individuals whose features are harvested, beside those of the front


class Evolution:
    def __init__(self, screening: Screening, rules: Rules, device: Device, threads: Threads) -> None:
        self.screening, self.rules = screening, rules
        self.kinds = [item.kind for item in screening.inputs]
        self.scaling = Scaling.of(screening.columns, self.kinds)
        scaled = self.scaling.scaled_columns(screening.columns)
        grammar = make_grammar(scaled, self.kinds, rules.functions - LOOKUP_OPS, rules.templates)
        grammar["cross_rate"] = rules.cross_rate
        self.rows = DeviceRows(device, scaled.shape[1])
        self.islands = LocalIslands(
            Breeder(grammar, rules.seed, rules.lexicase), device.evaluator(scaled), threads
        )

    def generations(
        self, target: np.ndarray, weights: np.ndarray, seeds: Sequence[Expr], terms: int, numbers: range
    ) -> Iterator[tuple[Sequence[Population], Brief]]:
        """The populations after each of the generations with these numbers."""
        brief = self._brief(target, weights, seeds, terms, numbers.start)
        populations: Sequence[Population | None] = [None] * self.rules.islands
        for number in numbers:
            bred = self.islands.advance(
                populations, brief, range(number, number + 1), number == numbers.start
            )
            populations = bred
            yield bred, brief

    def _brief(
        self, target: np.ndarray, weights: np.ndarray, seeds: Sequence[Expr], terms: int, at: int
    ) -> Brief:
        rows, size = padded_length(len(target)), padded_length(self.rules.block_batch)
        start = int(
            np.random.default_rng([self.rules.seed, at]).integers(max(rows - size, 0) // ROW_MULTIPLE + 1)
        )
        batch = Batch(ROW_MULTIPLE * start, min(ROW_MULTIPLE * start + size, rows))
        own = self.rules.limits
        limits = Limits(terms, own.depth, own.size + terms * NUMBER_SIZE)
        plain = [plain_feature(number, kind) for number, kind in enumerate(self.kinds)]
        starts = [(each,) for each in (*plain, *(self.scaling.to_scaled(seed)[0] for seed in seeds))]
        usable = tuple(each for each in starts if fits(each) and limits.allow(each))
        worth, self._aim = batch.stop - batch.start, (target, weights / weights.mean())
        prices = tariff(len(self.kinds), worth), self.screening.parsimony / worth
        return Brief(
            make_goals(self.rows, self.rows.upload(target), self.rows.upload(weights)),
            batch,
            limits,
            *prices,
            usable,
            self.rules.pop_size,
        )

    def harvest(self, populations: Sequence[Population], brief: Brief) -> list[Expr]:
        """The best individuals' features, and their weighted sums: a sum is what trees find hardest."""
        individuals = [
            each for one in populations for each in (*cycle.best(one, brief, LEADERS), *cycle.front(one))
        ]
        found = []
        for individual in dict.fromkeys(individuals):
            features = [self.scaling.to_raw(each)[0] for each in individual]
            found += features
            if len(features) > 1 and self.rules.functions & {Op.ADD, Op.SUB}:
                found += self._sum(features, brief)
        return found

    def _sum(self, features: Sequence[Expr], brief: Brief) -> list[Expr]:
        target, weights = self._aim
        values = np.array([self.screening.values(each) for each in features])
        if not np.isfinite(values).all() or not (spreads := values.std(axis=1)).all():
            return []
        values = (values - np.average(values, 1, weights)[:, None]) / spreads[:, None]
        gram = (values * weights) @ values.T + np.eye(len(values))
        coef = np.linalg.solve(gram, values @ (weights * target))
        order = np.argsort(-abs(coef))
        return [summed((coef[k] / spreads[k], features[k]) for k in order)] if coef.any() else []
