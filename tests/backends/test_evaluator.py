"""What every evaluator must do, against NumPy's least squares."""

import numpy as np
import pytest

from feat.backends.evaluator import CASES, Batch
from feat.data.inputs import Kind
from feat.program.evaluate import evaluate
from feat.program.expression import apply, column, constant
from feat.program.genome import (
    MAX_FEATURE_GENES,
    MAX_FEATURES,
    MAX_GENES,
    MAX_OUTPUTS,
    MAX_TERMS,
    decode,
    encode,
    fits,
)
from feat.program.nodes import Op
from tests.backends.reference import (
    assert_identical,
    design,
    gauss_newton_step,
    least_squares,
    opened,
    problem_of,
    random_individuals,
    tune,
    tune_on,
    tuned_values,
)
from tests.programs import random_columns

X, Y, Z, FLAG = column(0), column(1), column(2), column(3, Kind.BOOL)
FEATURES = [apply(Op.MUL, X, Y), apply(Op.SIN, Z, w0=1.1), X, apply(Op.IF, FLAG, apply(Op.TANH, Y, w0=0.7))]
FEW_AND_MANY = pytest.mark.parametrize("rows", [300, 4200])  # on a GPU, one launch and chunks


def noisy(rows, outputs=1, weighted=False):
    rng = np.random.default_rng(rows)
    x = random_columns(rng, rows)
    parts = np.array([x[0] * x[1], np.sin(1.2 * x[2]), x[0], x[3] * np.tanh(0.8 * x[1])])
    targets = parts.T @ rng.uniform(1, 2, (4, outputs)) + rng.normal(0.5, 0.1, (rows, outputs))
    return problem_of(x, targets, rng.uniform(0.1, 3, rows) if weighted else None)


def assert_least_squares(scores, problem, features, index=0):
    expected = least_squares(problem, features)
    assert scores.loss[index] == pytest.approx(
        expected.loss, rel=1e-3, abs=2e-6 * (problem.targets**2).mean()
    )
    np.testing.assert_allclose(scores.coef[index, : len(features)], expected.coef[:, 0], rtol=1e-3, atol=1e-4)
    assert not scores.coef[index, len(features) :].any()


@pytest.mark.parametrize("rows", [7, 32, 33, 255, 257, 750, 2048, 2049, 4200])
def test_fit_at_any_number_of_rows(device, rows):
    problem = noisy(rows)
    scores, genomes = tune(device, problem, [FEATURES[:3], FEATURES[:1]])
    assert_least_squares(scores, problem, FEATURES[:3])
    assert_least_squares(scores, problem, FEATURES[:1], 1)
    assert scores.errors.shape == (2, 0)
    np.testing.assert_array_equal(genomes.genes, encode([FEATURES[:3], FEATURES[:1]]).genes)


@FEW_AND_MANY
@pytest.mark.parametrize("outputs", [1, MAX_OUTPUTS])
def test_weights_outputs_importance_and_case_errors(device, rows, outputs):
    problem = noisy(rows, outputs, weighted=True)
    scores, _ = tune(device, problem, [FEATURES], cases=CASES)
    assert_least_squares(scores, problem, FEATURES)
    fit = least_squares(problem, FEATURES)
    without = [least_squares(problem, FEATURES[:i] + FEATURES[i + 1 :]).loss for i in range(4)]
    np.testing.assert_allclose(scores.importance[0, :4], np.array(without) - fit.loss, rtol=1e-3)
    np.testing.assert_allclose(scores.errors[0], (fit.residuals[:CASES] ** 2).sum(1), rtol=1e-3, atol=1e-5)


@FEW_AND_MANY
def test_a_step_with_weights_and_outputs_is_gauss_newton(device, rows):
    problem = noisy(rows, 3, weighted=True)
    _, genomes = tune(device, problem, [FEATURES], steps=1)
    step = tuned_values(genomes, 0) - tuned_values(encode([FEATURES]), 0)
    np.testing.assert_allclose(step, gauss_newton_step(problem, FEATURES), rtol=1e-2)


@FEW_AND_MANY
def test_tuning_finds_the_true_weights(device, rows):
    problem = noisy(rows)
    scores, genomes = tune(device, problem, [FEATURES], steps=8, cases=CASES)
    np.testing.assert_allclose(tuned_values(genomes, 0), [1.2, 0.8], atol=0.05)
    assert_least_squares(scores, problem, decode(genomes, 0))
    residuals = least_squares(problem, decode(genomes, 0)).residuals[:CASES, 0]
    np.testing.assert_allclose(np.sqrt(scores.errors[0]), abs(residuals), atol=1e-4)


def test_an_exact_fit_has_a_loss_far_below_float32_rounding(device):
    columns = noisy(300).columns
    problem = problem_of(columns, 2 * np.sin(1.2 * columns[2]))
    scores, genomes = tune(device, problem, [[FEATURES[1]]], steps=8)
    assert scores.loss[0] < 1e-10
    assert tuned_values(genomes, 0)[0] == pytest.approx(1.2, abs=1e-5)


@FEW_AND_MANY
def test_tuning_stops_for_an_individual_that_will_not_reach_its_bar(device, rows):
    problem, hopeless = noisy(rows), [FEATURES[1]]
    scores, genomes = tune(device, problem, [hopeless] * 2, steps=4, bar=np.array([0.01, np.inf]))
    assert tuned_values(genomes, 0)[0] == np.float32(1.1)
    assert scores.loss[1] <= scores.loss[0]
    scores, genomes = tune(device, problem, [FEATURES] * 2, steps=4, bar=np.array([-1.0, 0.02]))
    assert scores.loss[0] > 0.02 > scores.loss[1]


def is_tame(problem, features):
    """Whether float32 can be expected to agree with float64: no huge part, and no near copies."""
    rows = len(problem.weights)
    parts = [evaluate(part, problem.columns, rows) for feature in features for part in feature.walk()]
    if not abs(np.array(parts)).max() < 100:
        return False
    matrix = design(problem, features)
    return matrix.any(0).all() and np.linalg.cond(matrix / np.linalg.norm(matrix, axis=0)) < 30


@pytest.mark.parametrize(("rows", "count"), [(200, 200), (2100, 24)])
def test_random_programs_report_the_loss_of_the_weights_they_return(device, rows, count):
    problem = noisy(rows, weighted=True)
    individuals = random_individuals(np.random.default_rng(rows), count, most_features=4)
    untuned, _ = tune(device, problem, individuals)
    scores, genomes = tune(device, problem, individuals, steps=3)
    assert not np.isnan(scores.loss).any()
    assert (scores.loss <= untuned.loss * 1.001).all()
    compared = 0
    for index in range(count):
        features = decode(genomes, index)
        if not np.isfinite(design(problem, features)).all():
            assert scores.loss[index] == np.inf
        elif is_tame(problem, features):
            assert scores.loss[index] == pytest.approx(least_squares(problem, features).loss, rel=1e-3)
            compared += 1
    assert compared > count / 5


@FEW_AND_MANY
def test_an_invalid_program_spoils_only_itself(device, rows):
    problem = noisy(rows)
    problem.columns[1, -1] = 0
    invalid = [[X, apply(Op.LOG, Y)], [apply(Op.EXP, X, w0=40)], [apply(Op.SIN, X, w0=np.inf)]]
    scores, genomes = tune(device, problem, [*invalid, [X, Z]], steps=2, cases=CASES)
    assert (scores.loss[:3] == np.inf).all()
    assert not (scores.coef[:3].any() or scores.importance[:3].any() or scores.errors[:3].any())
    np.testing.assert_array_equal(genomes.genes[:3], encode(invalid).genes)
    assert_least_squares(scores, problem, [X, Z], 3)


def test_aliased_and_constant_features_are_left_out(device):
    problem = noisy(300)
    always_one = apply(Op.ADD, apply(Op.SQUARE, apply(Op.SIN, Y)), apply(Op.SQUARE, apply(Op.COS, Y)))
    useless = [X, apply(Op.ADD, X, Z, w1=-0.3), constant(0.1), apply(Op.SUB, Y, Y), always_one]
    scores, _ = tune(device, problem, [[X, Z, *useless]])
    assert_least_squares(scores, problem, [X, Z])
    assert not scores.importance[0, 2:].any()


def test_a_feature_far_from_zero_is_fitted(device):
    problem = noisy(300)
    problem.columns[0] = np.float32(problem.columns[0] + 8000)
    assert_least_squares(tune(device, problem, [[X, Z]])[0], problem, [X, Z])


def test_rows_without_weight_do_not_count(device):
    problem = noisy(300)
    problem.targets[200:] *= -50
    problem.weights[200:] = 0
    assert_least_squares(tune(device, problem, [FEATURES])[0], problem.rows(0, 200), FEATURES)


@pytest.mark.parametrize("batch", [Batch(32, 64), Batch(96, 416), Batch(160, 2400), Batch(4000, 4224)])
def test_a_batch_sees_only_its_rows(device, batch):
    problem = noisy(4200, weighted=True)
    problem.columns[0, batch.start - 1] = problem.columns[0, batch.stop : batch.stop + 1] = 1e38
    scores, _ = tune(device, problem, [FEATURES], batch=batch, cases=CASES)
    assert_least_squares(scores, problem.rows(*batch), FEATURES)
    residuals = least_squares(problem.rows(*batch), FEATURES).residuals[:CASES, 0]
    np.testing.assert_allclose(np.sqrt(scores.errors[0]), abs(residuals), atol=1e-4)


def test_an_evaluator_can_be_aimed_again_and_given_any_number_of_individuals(device):
    first, second = noisy(300, 2), noisy(300, 1, weighted=True)
    with opened(device, first.columns) as evaluator:
        for problem, count in ((first, 1), (second, 40), (first, 3)):
            assert_least_squares(tune_on(evaluator, problem, [FEATURES] * count)[0], problem, FEATURES, -1)
        assert tune_on(evaluator, first, [])[0].loss.shape == (0,)


@pytest.mark.parametrize("outputs", [1, MAX_OUTPUTS])
def test_every_number_of_features_up_to_the_limit(device, outputs):
    rng = np.random.default_rng(0)
    problem = problem_of(rng.normal(size=(MAX_FEATURES, 200)), rng.normal(size=(200, outputs)))
    individuals = [[column(i) for i in range(count)] for count in range(1, MAX_FEATURES + 1)]
    scores, _ = tune(device, problem, individuals)
    for index, features in enumerate(individuals):
        assert_least_squares(scores, problem, features, index)


@FEW_AND_MANY
def test_the_most_terms_genes_and_stack_at_once(device, rows):
    """Nested `ite`s are the deepest feature; tuned waves fill the terms, and a chain fills the genes."""
    nested = (MAX_FEATURE_GENES - 1) // 3
    waves = (MAX_TERMS - 3 - nested) // 2
    rng = np.random.default_rng(0)
    columns = np.vstack([rng.uniform(-2, 2, (waves + nested + 2, rows)), rng.random((nested, rows)) < 0.12])

    def individual(change):
        deep, filler = column(waves + nested), column(waves + nested + 1)
        for level in range(nested):
            flag = column(waves + nested + 2 + level, Kind.BOOL)
            deep = apply(Op.ITE, flag, column(waves + level), deep, w1=1 + change)
        if (MAX_TERMS - 3 - nested) % 2:
            filler = apply(Op.TANH, filler, w0=1 + change)
        features = [*(apply(Op.SIN, column(i), w0=1 + change) for i in range(waves)), deep]
        while encode([[*features, filler]]).length[0] < MAX_GENES:
            filler = apply(Op.RELU, filler)
        return [*features, filler]

    start = individual(0)
    assert fits(start) and 1 + len(start) + len(tuned_values(encode([start]), 0)) == MAX_TERMS
    truth = np.array([evaluate(feature, columns, rows) for feature in individual(0.02)])
    problem = problem_of(columns, truth.T @ rng.uniform(1, 2, (len(start), MAX_OUTPUTS)))
    scores, genomes = tune(device, problem, [start], steps=1, cases=CASES)
    step = tuned_values(genomes, 0) - tuned_values(encode([start]), 0)
    np.testing.assert_allclose(step, gauss_newton_step(problem, start), atol=3e-4)
    assert_least_squares(scores, problem, decode(genomes, 0))


def test_threads_and_neighbours_do_not_change_a_result(device):
    problem, individuals = noisy(200), random_individuals(np.random.default_rng(1), 24)
    alone = tune(device, problem, individuals, steps=2, cases=CASES)
    assert_identical(alone, tune(device, problem, individuals, threads=3, steps=2, cases=CASES))
    backwards, _ = tune(device, problem, individuals[::-1], steps=2, cases=CASES)
    np.testing.assert_array_equal(backwards.loss[::-1], alone[0].loss)


def test_a_sum_over_a_million_rows_keeps_its_accuracy(device):
    """A float32 running sum would be off by about 4e-4."""
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 3, (1, 1_000_000))
    problem = problem_of(x, 2 * x[0] + rng.normal(0, 1, x.shape[1]))
    scores, _ = tune(device, problem, [[X]])
    expected = least_squares(problem, [X])
    assert scores.loss[0] == pytest.approx(expected.loss, rel=2e-5)
    assert scores.coef[0, 0] == pytest.approx(expected.coef[0, 0], rel=1e-6)
