"""Launches, copies and memory: work is sized to the card without changing the result."""

import numpy as np
import pytest

from feat.backends.cuda import evaluator as launcher
from feat.backends.cuda.memory import CardMemoryError
from feat.backends.evaluator import CASES, Batch, padded_length
from feat.program.expression import apply, column
from feat.program.genome import MAX_FEATURES, MAX_GENES, MAX_TERMS, Genomes, encode
from feat.program.nodes import Op
from tests.backends.reference import assert_identical, opened, problem_of, random_individuals, tune, tune_on
from tests.programs import random_columns
from tests.stand_in import stand_in

INDIVIDUALS = random_individuals(np.random.default_rng(0), 7, depth=2, most_features=3)


def problem(rows):
    rng = np.random.default_rng(rows)
    columns = random_columns(rng, rows)
    return problem_of(columns, np.sin(columns[:2].T) + rng.normal(size=(rows, 2)), rng.uniform(0.5, 2, rows))


def tuned(given, **options):
    return tune("cuda:0", given, INDIVIDUALS, steps=2, cases=CASES, **options)


@pytest.mark.parametrize(
    ("rows", "memory", "batch"),
    [(200, 30_000, None), (4500, 60_000, None), (8500, 1, Batch(1056, 7200)), (8500, 1, Batch(8000, 8512))],
)
def test_smaller_groups_of_individuals_do_not_change_a_result(card, monkeypatch, rows, memory, batch):
    roomy = tuned(problem(rows), batch=batch)
    assert np.isfinite(roomy[0].loss).sum() > 3
    monkeypatch.setattr(launcher, "MOST_BYTES", memory)
    assert_identical(roomy, tuned(problem(rows), batch=batch))


def test_a_small_card_and_memory_that_others_take_during_the_fit():
    given = problem(4500)
    with stand_in() as cupy:
        runtime, roomy = cupy.cuda.runtime, tuned(given)
        with opened("cuda:0", given.columns) as both:
            runtime.memory = sum(size for card, size in runtime.held.values() if card == 0) + 40_000
            assert_identical(roomy, tune_on(both, given, INDIVIDUALS, steps=2, cases=CASES))
        runtime.memory = 60_000  # less than the table
        assert_identical(roomy, tuned(given))
        assert not runtime.held


def test_too_little_memory_is_one_clear_error_and_leaks_nothing():
    with stand_in() as cupy:
        tuned(problem(128))
        cupy.cuda.runtime.memory = 12_000
        with pytest.raises(CardMemoryError, match=r"cuda:0 has too little free memory.*MB.*device='cpu'"):
            tuned(problem(128))
        assert not cupy.cuda.runtime.held


@pytest.mark.parametrize(
    ("rows", "launches"),
    [(200, ["tune"]), (4500, ["begin", *["chunks", "gather", "solve"] * 3, "finish"])],
)
def test_a_generation_is_a_fixed_handful_of_launches_four_copies_and_one_wait(rows, launches):
    given, batch = problem(rows), Batch(0, padded_length(rows))
    with stand_in() as cupy, opened("cuda:0", given.columns) as both:
        runtime = cupy.cuda.runtime
        tune_on(both, given, INDIVIDUALS)
        held = []
        for count in (2, 7, 2, 7):
            runtime.waits = 0
            cupy.launches.clear()
            runtime.copies.clear()
            both[0].tune(encode(INDIVIDUALS[:count]), batch, 2, np.full(count, np.inf))
            assert cupy.launches == launches and runtime.waits == 1
            assert len(runtime.copies) == 4 and sum(size for _, size in runtime.copies) < 2000 * count
            held.append(dict(runtime.held))
        assert held[1] == held[3]


def test_new_targets_do_not_upload_the_columns_again():
    given = problem(320)
    with stand_in() as cupy, opened("cuda:0", given.columns) as both:
        cupy.cuda.runtime.copies.clear()
        for _ in range(3):
            tune_on(both, given, INDIVIDUALS)
        assert 4 * 320 not in [size for _, size in cupy.cuda.runtime.copies]


def test_close_releases_everything_and_may_be_repeated():
    with stand_in() as cupy:
        with opened("cuda:0", problem(64).columns) as both:
            tune_on(both, problem(64), INDIVIDUALS)
            assert cupy.cuda.runtime.held
            both[1].device.close()
        assert not cupy.cuda.runtime.held and not cupy.cuda.cublas.streams


def test_genomes_that_are_a_strided_view_are_tuned_in_place(card):
    given = problem(64)
    with opened("cuda:0", given.columns) as both:
        _, expected = tune_on(both, given, INDIVIDUALS[::2], steps=2)
        genes, length = encode(INDIVIDUALS)
        both[0].tune(Genomes(genes[::2], length[::2]), Batch(0, 64), 2, np.full(4, np.inf))
    np.testing.assert_array_equal(genes[::2], expected.genes)


@pytest.mark.parametrize("rows", [64, 2100])
def test_a_genome_past_the_limits_is_invalid_and_writes_nothing_out_of_bounds(card, rows):
    x = deep = column(0)
    for _ in range(MAX_GENES // 2 - 1):
        deep = apply(Op.MUL, x, deep)
    too_much = [
        [],
        [x] * (MAX_FEATURES + 1),
        [apply(Op.SIN, column(0, shift=1.0))] * (MAX_TERMS // 2 + 1),
        [deep],
    ]
    with opened("cuda:0", problem(rows).columns) as both:
        scores, _ = tune_on(both, problem(rows), [*too_much, [x]], steps=1, cases=CASES)
    assert np.isfinite(scores.loss).tolist() == [False] * 4 + [True]
