import numpy as np
import pytest

from feat.evolution import population as populations
from feat.evolution.cycle import front
from feat.evolution.survival import bars, survivors
from feat.program.expression import column
from feat.threads import Threads
from tests.problems import make_population


def scored(loss, size):
    """Individual i is a column shifted by i."""
    population = make_population([(column(0, shift=float(index)),) for index in range(len(loss))])
    population.scores.loss[:], population.size[:] = loss, size
    return population


def who(population):
    return population.genomes.genes["w1"][:, 0].astype(int).tolist()


def ranks_by_brute_force(loss, size):
    beats = (loss[:, None] < loss) & (size[:, None] <= size)
    rank, left = np.zeros(len(loss), int), np.ones(len(loss), bool)
    while left.any():
        left = beats[left].any(axis=0) & left
        rank += left
    return rank


@pytest.mark.parametrize("seed", range(10))
def test_survivors_come_front_by_front(seed):
    rng = np.random.default_rng(seed)
    loss, size = 0.97 ** rng.permutation(120), rng.integers(4, 30, 120)
    rank, population = ranks_by_brute_force(loss, size), scored(loss, size)
    assert rank[who(survivors(population, 50))].tolist() == sorted(rank)[:50]
    assert {int(features[0].w1) for features in front(population)} == set(np.flatnonzero(rank == 0))


def test_the_ends_of_a_front_come_first_and_then_the_most_isolated():
    kept = who(survivors(scored([1, 0.9, 0.89, 0.88, 0.1, 0.01], [4, 10, 11, 12, 20, 40]), 5))
    assert set(kept[:2]) == {0, 5} and kept[2] == 4 and 2 not in kept


def test_clones_and_invalid_individuals_go():
    population = scored([0.5, 0.5, 0.50001, 0.5, np.inf, np.nan, 0.6], [5, 5, 5, 9, 4, 4, 5])
    assert who(survivors(population, 7)) == [0, 6]
    assert who(survivors(scored([np.inf], [4]), 7)) == []


def test_among_exact_fits_the_smallest_wins():
    assert who(survivors(scored([0, 1e-19, 0], [9, 6, 7]), 3)) == [1]


def test_the_bar_is_the_loss_of_the_last_survivors_that_are_no_larger():
    population = scored([0.1] * 6 + [0.8, 0.4], [5] * 6 + [6, 10])
    assert bars(population, 8, np.array([4, 6, 9, 10, 50])).tolist() == [np.inf, 0.8, 0.8, 0.4, 0.4]
    assert bars(population, 16, np.array([10])).tolist() == [np.inf]


@pytest.mark.parametrize("scale", [128, 2**40])
def test_only_the_ratios_of_sizes_matter(scale):
    rng = np.random.default_rng(0)
    loss, size = rng.choice(0.9995 ** np.arange(150), 300), rng.integers(4, 30, 300)
    small, large = scored(loss, size), scored(loss, scale * size)
    assert who(survivors(large, 100)) == who(survivors(small, 100))
    np.testing.assert_array_equal(bars(large, 300, scale * size), bars(small, 300, size))


def test_parents_and_offspring_survive_as_one_population_would(monkeypatch):
    monkeypatch.setattr(populations, "THREAD_SHARE", 1)
    rng = np.random.default_rng(0)
    everyone = scored(rng.random(60), rng.integers(4, 30, 60))
    everyone.scores.coef[:] = everyone.scores.importance[:] = rng.random(everyone.scores.coef.shape)
    kept = survivors(everyone.part(0, 25), 30, everyone.part(25, 60), Threads(2))
    assert who(kept) == who(survivors(everyone, 30))
    for mine, theirs in zip(kept.arrays, everyone.arrays, strict=True):
        np.testing.assert_array_equal(mine, theirs[who(kept)])
