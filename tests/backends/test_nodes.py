"""Every node's value and derivative on every backend, seen through the fits that they give."""

import inspect
import re

import numpy as np
import pytest

from feat.backends.cpu import nodes as cpu_nodes
from feat.backends.cuda.sources import kernel_folder
from feat.backends.evaluator import CASES
from feat.data.inputs import Kind
from feat.program.evaluate import evaluate
from feat.program.expression import Expr, apply, column, constant
from feat.program.genome import encode
from feat.program.nodes import EVOLVED, NODES, Op
from tests.backends.reference import gauss_newton_step, problem_of, tune, tuned_values

ROWS = 96
X, Y, Z, SIGNS = (column(index) for index in range(4))
FLAGS = [column(index, Kind.BOOL) for index in (4, 5)]
LEVEL = column(6, Kind.CATEGORY)


def table(seed):
    rng = np.random.default_rng(seed)
    floats = rng.uniform(0.5, 2, (3, ROWS)) * rng.choice([-1, 1], (3, ROWS))
    signs, flags = np.resize([1, -1], ROWS), rng.integers(0, 2, (2, ROWS))
    return np.vstack([floats, signs, flags, rng.integers(-1, 3, ROWS)]).astype(np.float32).astype(float)


def over(op, floats, w0, w1):
    """The node over distinct operands, with these weights on the float ones."""
    leaves = {
        Op.COLUMN: column(0, shift=0.25),
        Op.BOOL_COLUMN: FLAGS[0],
        Op.CATEGORY_COLUMN: LEVEL,
        Op.CONSTANT: constant(-1.5),
        Op.BOOL_CONSTANT: Expr(Op.BOOL_CONSTANT),
    }
    if op in leaves:
        return leaves[op]
    kinds = NODES[op].inputs
    supply = {Kind.FLOAT: iter(floats), Kind.BOOL: iter(FLAGS), Kind.CATEGORY: iter([LEVEL])}
    weighted = [kind == Kind.FLOAT for kind in kinds[-2:]] + [op in (Op.GAUSS, Op.SPLIT)]
    children = tuple(next(supply[kind]) for kind in kinds)
    return Expr(op, children, w0 if weighted[0] else 1.0, w1 if weighted[1] else 1.0)


def test_no_node_is_missing_from_the_table_the_cpu_or_the_kernels():
    assert [node.op for node in NODES] == list(Op)
    source = (kernel_folder() / "nodes.cuh").read_text()
    listed = re.findall(r"^  NODE\((\w+), (\w+), (\d),", source, re.MULTILINE)
    assert [(name, int(children)) for name, _, children in listed] == [
        (node.op.name, len(node.inputs)) for node in EVOLVED
    ]
    cpu_values, cpu_slopes = (
        set(re.findall(r"Op\.(\w+)", inspect.getsource(function.py_func)))
        for function in (cpu_nodes.value, cpu_nodes.slopes)
    )
    for node, (name, function, _) in zip(EVOLVED, listed, strict=True):
        smooth = node.slopes is not None
        assert name in cpu_values and (name in cpu_slopes) == smooth
        assert f"\nVALUE({function})" in source and (f"\nSLOPES({function})" in source) == smooth


@pytest.mark.parametrize("op", [node.op for node in EVOLVED], ids=lambda op: op.name)
def test_value(device, op):
    columns = table(op)
    columns[:2, :6] = [[1, -1, 1.5, 0.5, 2, -2], [0.5, -0.5, 0.75, 0.25, 1, -1]]  # ties, and the threshold
    if op not in (Op.LOG, Op.POW):
        columns[0, 6] = 0
    if op == Op.ARCSIN:
        columns[0] /= 2
    # Times alternating signs, a wrong offset cannot hide in the intercept.
    feature = apply(Op.MUL, over(op, [X, Y], 0.75, 1.5), SIGNS)
    values = evaluate(feature, columns, ROWS)
    scores, _ = tune(device, problem_of(columns, values), [[feature]], cases=CASES)
    assert scores.coef[0, 0] == pytest.approx(1, abs=1e-5)
    assert scores.loss[0] < 1e-6 * np.mean(values**2)
    assert np.sqrt(scores.errors.max()) < 1e-5 * abs(values).max()


def wave(x, weight):
    return apply(Op.SIN, x, w0=weight)


@pytest.mark.parametrize("op", [node.op for node in NODES if node.slopes], ids=lambda op: op.name)
def test_derivative(device, op):
    """A step on the weights at and under the node is the one that finite differences give."""

    def features(change):
        node = over(op, [wave(X, 0.9 + change), wave(Y, 1.1 - change)], 0.75, 1.25 + change * (op != Op.DIV))
        return [apply(Op.MUL, node._replace(w1=0.25 + change) if op == Op.COLUMN else node, Z)]

    columns = table(op)
    problem = problem_of(columns, 3 * evaluate(features(0.03)[0], columns, ROWS))
    _, genomes = tune(device, problem, [features(0)], steps=1)
    expected = gauss_newton_step(problem, features(0))
    step = tuned_values(genomes, 0) - tuned_values(encode([features(0)]), 0)
    assert abs(expected).max() > 0.01
    np.testing.assert_allclose(step, expected, atol=0.01 * abs(expected).max())


def worst_error(device, op, x, unit):
    """The node's largest error on these 32 values, in units of `unit(value)`."""
    x = np.asarray(x, np.float32).astype(float)
    values = evaluate(apply(op, X), x[None], CASES)
    # Each value comes with both signs, so the intercept can absorb no error.
    scale = np.resize([1, -1], CASES) / unit(values)
    columns = np.array([np.tile(x, 2), np.concatenate([scale, -scale])], np.float32)
    target = np.tile(values, 2) * columns[1]
    scores, _ = tune(device, problem_of(columns, target), [[apply(Op.MUL, apply(op, X), Y)]], cases=CASES)
    return np.sqrt(scores.errors.max()) + abs(scores.coef[0, 0] - 1)


def either_sign(sizes):
    return np.concatenate([sizes, -sizes])


def at_least_one(values):
    return np.maximum(abs(values), 1)


@pytest.mark.parametrize(
    ("op", "x", "unit", "tolerance"),
    [
        (Op.EXP, either_sign(np.linspace(1e-6, 87, 16)), abs, 2e-5),
        (Op.LOG, either_sign(np.geomspace(2e-38, 1e38, 16)), at_least_one, 2e-6),
        (Op.LOG, 1 + either_sign(np.geomspace(1e-7, 0.9, 16)), at_least_one, 2e-6),
        (Op.SIN, either_sign(np.pi / 2 * np.arange(16)), at_least_one, 2e-6),
        (Op.SIN, either_sign(np.geomspace(10, 3000, 16)), at_least_one, 2e-6),
        (Op.SIN, either_sign(np.geomspace(1e-20, 1, 16)), abs, 5e-6),
        (Op.COS, either_sign(np.geomspace(10, 3000, 16)), at_least_one, 2e-6),
        (Op.TANH, either_sign(np.geomspace(1e-20, 1e20, 16)), abs, 5e-6),
        (Op.ARCTAN, either_sign(np.geomspace(1e-20, 1e20, 16)), abs, 2e-6),
        (Op.ARCTAN, either_sign(np.linspace(0.2, 3, 16)), abs, 2e-6),
        (Op.ARCSIN, either_sign(np.r_[1e-20, 1 - np.geomspace(1e-7, 0.9, 14), 1]), abs, 2e-6),
        (Op.LOGIT, either_sign(np.geomspace(0.1, 1e30, 16)), at_least_one, 2e-6),
        (Op.SQRT, either_sign(np.geomspace(1e-37, 1e38, 16)), abs, 2e-6),
    ],
    ids=lambda value: value.name if isinstance(value, Op) else "",
)
def test_edges_of_the_range(device, op, x, unit, tolerance):
    assert worst_error(device, op, x, unit) < tolerance


def test_extreme_but_finite_values_are_valid(device):
    columns = table(0)
    columns[0, :3] = [-1e30, -200, 0]
    underflows = apply(Op.EXP, X)
    features = [underflows, apply(Op.SIN, X), apply(Op.POW, X, constant(0)), apply(Op.SQRT, underflows)]
    scores, _ = tune(device, problem_of(columns, columns[1]), [[feature] for feature in features], steps=2)
    assert np.isfinite(scores.loss).all()


@pytest.mark.parametrize("spoil", [0.0, 1.0], ids=["nan", "inf"])
def test_no_node_hides_an_operand_that_is_not_finite(device, spoil):
    columns = table(0)
    columns[:2, 77] = [spoil, 0]
    bad = apply(Op.DIV, X, Y)
    spoilt = {Kind.FLOAT: bad, Kind.BOOL: apply(Op.LT, bad, Z)}
    individuals = []
    for node in EVOLVED:
        whole = over(node.op, [Z, Z], 1.0, 1.0)
        for position, kind in enumerate(node.inputs):
            if kind in spoilt:
                children = (*whole.children[:position], spoilt[kind], *whole.children[position + 1 :])
                individuals.append([Z, apply(Op.TANH, whole._replace(children=children))])
    scores, _ = tune(device, problem_of(columns, columns[2]), individuals, steps=1)
    assert len(individuals) > 40
    assert (scores.loss == np.inf).all()
