"""Evolves one population against one brief: the loop that runs on the device."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from feat.backends.evaluator import CASES, Batch, Evaluator
from feat.backends.rows import DeviceRows
from feat.backends.values import Stored, Values
from feat.evolution.canonical import find_lengths
from feat.evolution.chance import make_key
from feat.evolution.population import Population
from feat.evolution.survival import EXACT, bars, survivors
from feat.evolution.tariff import Tariff
from feat.evolution.variation import breed
from feat.program.expression import Expr, Limits
from feat.program.genome import MAX_FEATURES, MAX_GENES, MAX_OUTPUTS, Genomes, decode, encode
from feat.threads import Threads

TUNING_STEPS = 5
ROOM_TO_GROW = 1.4, 35  # offspring may be this many times as long as the best, plus this and the dearest node


class OwnInputs(NamedTuple):
    """For a round that is not on the table's columns."""

    columns: np.ndarray
    grammar: np.ndarray


@dataclass(frozen=True, eq=False)
class Brief:
    """What the populations work on for one round."""

    goals: Stored  # from `make_goals`
    batch: Batch
    limits: Limits
    tariff: Tariff
    price: float  # of a unit of length, in log(loss)
    seeds: tuple[tuple[Expr, ...], ...]  # individuals that join every population as the round starts
    pop_size: int
    inputs: OwnInputs | None = None


class Breeder(NamedTuple):
    """What stays the same through a fit."""

    grammar: np.ndarray
    seed: int
    lexicase: bool


def make_goals(rows: DeviceRows, targets: Values, weights: Values) -> Stored:
    """As an evaluator takes them: centred, with a total variance of 1, and beyond MAX_OUTPUTS replaced by
    their leading principal directions."""
    roots = rows.store(np.sqrt(weights * (rows.length / float(rows.sums(weights)[0]))))
    targets = rows.store(targets - rows.sums(targets * np.square(roots))[:, None] / rows.length)
    variances, directions = np.linalg.eigh(np.nan_to_num(rows.products(targets, roots)) / rows.length)
    if targets.lines > MAX_OUTPUTS:
        targets = rows.combine(directions[:, -MAX_OUTPUTS:].T, targets)
    return rows.store(
        [roots, targets * roots / float(np.sqrt(variances[-MAX_OUTPUTS:].sum()) or 1)], np.float32
    )


def merit(population: Population, brief: Brief) -> np.ndarray:
    """Description length per row; lower is better."""
    return np.log(population.scores.loss + EXACT) + brief.price * population.size


def start(population: Population | None, brief: Brief, breeder: Breeder, evaluator: Evaluator) -> Population:
    """A population at the start of a round: rescored for this brief, and joined by its seeds."""
    _set_prices(breeder.grammar, brief)
    size = _lengths(genomes := encode(brief.seeds), breeder)
    cases = CASES * breeder.lexicase
    seeds = Population(
        genomes, size, evaluator.tune(genomes, brief.batch, TUNING_STEPS, np.full(len(size), np.inf), cases)
    )
    if population is not None:
        genomes = population.take(np.arange(len(population.size))).genomes
        scores = evaluator.tune(genomes, brief.batch, 1, np.zeros(len(population.size)), cases)
        seeds = seeds.join(Population(genomes, _lengths(genomes, breeder), scores))
    return survivors(seeds, brief.pop_size)


def step(
    population: Population,
    brief: Brief,
    breeder: Breeder,
    island: int,
    generation: int,
    evaluator: Evaluator,
    threads: Threads,
) -> Population:
    """One generation: select and vary, evaluate and tune, survive."""
    if not len(population.size):
        return population
    merits = merit(population, brief)
    grammar, (times, more) = breeder.grammar, ROOM_TO_GROW
    _set_prices(grammar, brief)
    grammar["max_length"] = times * population.size[merits.argmin()] + more + brief.tariff.node_prices.max()
    young = Population.blank(brief.pop_size, CASES * breeder.lexicase)
    key, waits = make_key(breeder.seed, island, generation), []
    for first in range(0, brief.pop_size, evaluator.portion):  # a card tunes one while the next is bred
        part = young.part(first, first + evaluator.portion)
        breed(population, merits, grammar, key, part, threads, first)
        bar = bars(population, brief.pop_size, part.size)
        waits.append(evaluator.begin(part.genomes, brief.batch, TUNING_STEPS, bar, part.scores))
    for wait in waits:
        wait()
    return survivors(population, brief.pop_size, young, threads)


def _set_prices(grammar: np.ndarray, brief: Brief) -> None:
    for name, value in brief.tariff._asdict().items():
        grammar[name] = value
    limits = brief.limits
    grammar["max_features"] = min(limits.features, MAX_FEATURES)
    grammar["max_depth"], grammar["max_size"] = limits.depth, limits.size


def _lengths(genomes: Genomes, breeder: Breeder) -> np.ndarray:
    lengths = np.empty(len(genomes.length), np.int64)
    find_lengths(genomes, breeder.grammar, np.empty(MAX_GENES, np.int64), lengths)
    return lengths


def best(population: Population, brief: Brief, count: int) -> list[tuple[Expr, ...]]:
    """The individuals of best merit."""
    return [
        _features(population, index) for index in np.argsort(merit(population, brief), kind="stable")[:count]
    ]


def front(population: Population) -> list[tuple[Expr, ...]]:
    """The individuals that no other beats on both loss and size."""
    return [_features(population, index) for index in _undominated(population)]


def digest(population: Population, brief: Brief, count: int) -> Population:
    """Just enough of a population to give its `front`, and its `best` up to `count`."""
    leaders = np.argsort(merit(population, brief), kind="stable")[:count]
    return population.take(np.union1d(leaders, _undominated(population)))


def _undominated(population: Population) -> np.ndarray:
    order = np.lexsort((population.scores.loss, population.size))
    loss = population.scores.loss[order]
    leads = loss < np.minimum.accumulate(np.r_[np.inf, loss[:-1]])
    return order[leads]


def _features(population: Population, index: int) -> tuple[Expr, ...]:
    pairs = zip(decode(population.genomes, index), population.scores.importance[index], strict=False)
    return tuple(feature for feature, importance in pairs if importance > 0)
