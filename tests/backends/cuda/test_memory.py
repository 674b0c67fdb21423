"""Launches, copies and memory: work is sized to the card without changing the result."""

from contextlib import closing

import numpy as np
import pytest

from feat.backends.cuda.arrays import CudaArrays
from feat.backends.cuda.card import CardMemoryError
from feat.backends.cuda.evaluator import CudaEvaluator
from feat.backends.cuda.rows import CHUNK_ROWS, LONGEST_CHUNK, chunk_rows
from feat.backends.evaluator import CASES, Batch, padded_length
from feat.program.expression import apply, column
from feat.program.genome import MAX_FEATURES, MAX_GENES, MAX_TERMS, Genomes, encode
from feat.program.nodes import Op
from tests.backends.reference import assert_identical, problem_of, random_individuals, tune_on
from tests.programs import random_columns
from tests.stand_in import stand_in

INDIVIDUALS = random_individuals(np.random.default_rng(0), 7, depth=2, most_features=3)


def problem(rows):
    rng = np.random.default_rng(rows)
    columns = random_columns(rng, rows)
    return problem_of(columns, np.sin(columns[:2].T) + rng.normal(size=(rows, 2)), rng.uniform(0.5, 2, rows))


def tune_within(memory, given, **options):
    with closing(CudaEvaluator(given.columns, memory=memory)) as evaluator:
        return tune_on(evaluator, given, INDIVIDUALS, steps=2, cases=CASES, **options)


@pytest.mark.parametrize(
    ("rows", "memory", "batch"),
    [
        (200, 35_000, None),  # three individuals at a time
        (4500, 260_000, None),  # two at a time, in chunks
        (4500, 110_000, None),  # the rows go through a chunk at a time
        (8500, 250_000, Batch(1056, 7200)),  # two chunks at a time
        (8500, 120_000, Batch(8000, 8512)),  # one launch, on a window at the table's end
    ],
)
def test_the_memory_at_hand_does_not_change_a_result(card, rows, memory, batch):
    roomy = tune_within(None, problem(rows), batch=batch)
    assert np.isfinite(roomy[0].loss).sum() > 3
    assert_identical(roomy, tune_within(memory, problem(rows), batch=batch))


def test_a_small_card_and_memory_that_others_take_during_the_fit():
    given = problem(4500)
    with stand_in() as cupy:
        runtime, roomy = cupy.cuda.runtime, tune_within(None, given)
        with closing(CudaEvaluator(given.columns)) as evaluator:
            runtime.memory = sum(size for card, size in runtime.held.values() if card == 0) + 20_000
            assert_identical(roomy, tune_on(evaluator, given, INDIVIDUALS, steps=2, cases=CASES))
        runtime.memory = 150_000  # less than the table
        assert_identical(roomy, tune_within(None, given))
        assert_identical(roomy, tune_within(2**30, given))  # the card has less than it said
        assert not runtime.held


@pytest.mark.parametrize("memory", [1000, 12_000], ids=["no rows", "no individual"])
def test_too_little_memory_is_one_clear_error_and_leaks_nothing(memory):
    with stand_in(memory=memory) as cupy:
        with pytest.raises(CardMemoryError, match=r"cuda:0 has too little free memory.*MB.*device='cpu'"):
            tune_within(None, problem(128))
        assert not cupy.cuda.runtime.held


def test_array_kernels_shrink_their_pieces_to_fit():
    with stand_in(memory=1000) as cupy:
        np.testing.assert_array_equal(CudaArrays().one_hot(np.arange(100), 100), np.eye(100))
        with pytest.raises(CardMemoryError):
            CudaArrays().one_hot(np.arange(3), 1000)
        assert not cupy.cuda.runtime.held


@pytest.mark.parametrize(
    ("rows", "launches"),
    [(200, ["tune"]), (4500, ["begin", *["chunks", "gather", "solve"] * 3, "finish"])],
)
def test_a_generation_is_a_fixed_handful_of_launches_four_copies_and_one_wait(rows, launches):
    given, batch = problem(rows), Batch(0, padded_length(rows))
    with stand_in() as cupy, closing(CudaEvaluator(given.columns)) as evaluator:
        runtime = cupy.cuda.runtime
        tune_on(evaluator, given, INDIVIDUALS)
        held = dict(runtime.held)
        for count in (2, 7):
            runtime.waits = 0
            cupy.launches.clear()
            runtime.copies.clear()
            evaluator.tune(encode(INDIVIDUALS[:count]), batch, 2, np.full(count, np.inf))
            assert cupy.launches == launches and runtime.waits == 1
            assert len(runtime.copies) == 4 and sum(size for _, size in runtime.copies) < 2000 * count
        assert runtime.held == held


def test_new_targets_do_not_upload_the_columns_again():
    given = problem(320)
    with stand_in() as cupy, closing(CudaEvaluator(given.columns)) as evaluator:
        for _ in range(3):
            tune_on(evaluator, given, INDIVIDUALS)
        assert [size for _, size in cupy.cuda.runtime.copies].count(4 * given.columns.size) == 1


def test_close_releases_everything_and_may_be_repeated():
    with stand_in() as cupy:
        evaluator = CudaEvaluator(problem(64).columns)
        tune_on(evaluator, problem(64), INDIVIDUALS)
        assert cupy.cuda.runtime.held
        evaluator.close()
        evaluator.close()
        assert not cupy.cuda.runtime.held


def test_genomes_that_are_a_strided_view_are_tuned_in_place(card):
    given = problem(64)
    with closing(CudaEvaluator(given.columns)) as evaluator:
        _, expected = tune_on(evaluator, given, INDIVIDUALS[::2], steps=2)
        genes, length = encode(INDIVIDUALS)
        evaluator.tune(Genomes(genes[::2], length[::2]), Batch(0, 64), 2, np.full(4, np.inf))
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
    with closing(CudaEvaluator(problem(rows).columns)) as evaluator:
        scores, _ = tune_on(evaluator, problem(rows), [*too_much, [x]], steps=1, cases=CASES)
    assert np.isfinite(scores.loss).tolist() == [False] * 4 + [True]


def test_chunks_grow_with_the_rows_within_bounds():
    sizes = [chunk_rows(10**power) for power in range(1, 10)]
    assert sizes == sorted(sizes) and (sizes[0], sizes[-1]) == (CHUNK_ROWS, LONGEST_CHUNK)
    assert all(size % CHUNK_ROWS == 0 for size in sizes)
