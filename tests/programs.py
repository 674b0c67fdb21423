"""Seeded random formulas and models over every node, for property tests."""

import numpy as np

from feat.data.inputs import Input, Kind, View
from feat.model.fitted import Feature, Link, Model
from feat.program.expression import Expr, apply, column, constant, effect, model_size
from feat.program.nodes import EVOLVED, NODES, Op
from feat.program.tables import bands, cross_table, curve, sides, with_table

INPUTS = (
    Input("x0", fill=0.25),
    Input("x1", fill=-1.5),
    Input("x2", fill=2.0),
    Input("smoker", View.BOOL, fill=1.0),
    Input("town", View.CATEGORY, levels=("Ayr", "Bath", "Cork")),
)
FUNCTION_OPS = tuple(node.op for node in EVOLVED if node.inputs)
# Names and levels that a careless format would read as code.
ODD_TEXTS = (
    *("a", "b", "a-b", "dose (mg/kg)", "größe", "E", "lambda", "select", "not", "pi", "exp", "1", "年齢"),
    *("prediction", "feat0", "v0", "source", "it's", 'say "hi"', "`tick`", "back\\slash", "two\nlines"),
    *("<b>&amp;</b>", "{x}_$1^~#", "50%", "a.b", "x'); -- ", "/* ? :a */"),
)


def random_number(rng):
    """A number of three digits, of either sign, between 0.2 and 2 in size."""
    return round(float(rng.uniform(0.2, 2) * rng.choice([-1, 1])), 2)


def random_leaf(rng, kind, inputs=INPUTS):
    choices = [i for i, item in enumerate(inputs) if item.kind == kind]
    if kind != Kind.CATEGORY and (not choices or rng.random() < 0.1):
        if kind == Kind.BOOL:
            return Expr(Op.BOOL_CONSTANT, w1=float(rng.integers(2)))
        return constant(random_number(rng))
    shifted = kind == Kind.FLOAT and rng.random() < 0.3
    return column(int(rng.choice(choices)), kind, random_number(rng) if shifted else 0.0)


def random_node(rng, op, depth=1, inputs=INPUTS, ops=FUNCTION_OPS):
    """A formula with `op` at its root. Any weight on a float operand may differ from 1, tuned or not."""
    kinds = NODES[op].inputs
    children = tuple(random_expression(rng, depth - 1, kind, inputs, ops) for kind in kinds)
    weights = [1.0, 1.0]
    for position, kind in enumerate(kinds[-2:]):
        if kind == Kind.FLOAT and rng.random() < 0.5:
            weights[position] = random_number(rng)
    if op in (Op.SPLIT, Op.GAUSS):
        weights[1] = random_number(rng)
    if op == Op.SPLIT_C:
        weights[1] = float(rng.integers(len(inputs[children[0].column].levels)))
    return Expr(op, children, *weights)


def random_expression(rng, depth=3, kind=Kind.FLOAT, inputs=INPUTS, ops=FUNCTION_OPS):
    """A well-typed formula of `kind`, at most `depth` functions deep, made of `ops`."""
    has_category = any(item.kind == Kind.CATEGORY for item in inputs)
    choices = [
        op
        for op in ops
        if NODES[op].output == kind and (has_category or Kind.CATEGORY not in NODES[op].inputs)
    ]
    if depth <= 0 or not choices or rng.random() < 0.1:
        return random_leaf(rng, kind, inputs)
    return random_node(rng, choices[rng.integers(len(choices))], depth, inputs, ops)


def as_float(expression):
    return Expr(Op.B2F, (expression,)) if expression.kind == Kind.BOOL else expression


def every_node(rng, depth=2, inputs=INPUTS):
    """A float formula for each function, with that function at the root or just under a `b2f`."""
    return [as_float(random_node(rng, op, depth, inputs)) for op in FUNCTION_OPS]


def every_table():
    """Curves, cross tables and slopes over `INPUTS`, with knots and edges at 0, 1 and -1.5 among others."""
    x0, x1, smoker, town = column(0), column(1), column(3, Kind.BOOL), column(4, Kind.CATEGORY)
    ratio = apply(Op.DIV, x0, x1)
    thirds, halves = bands(x0, [0.0, 1.0]), bands(as_float(smoker), [1.0])
    pairs = (town, thirds), (bands(ratio, [-1.5, 0.3]), town), (thirds, bands(x1, [-1.5])), (halves, town)
    rng = np.random.default_rng(0)
    crosses = [cross_table(*pair, INPUTS) for pair in pairs]
    crosses = [
        with_table(each, rng.normal(size=sides(each, INPUTS)).round(2).ravel().tolist()) for each in crosses
    ]
    return [
        curve(x0, [-1.5, 0.0, 1.0, 1.3, 2.5], [2.0, -1.0, -1.0, 0.7, 0.25]),
        curve(ratio, [0.0, 1.0], [-3.0, 4.0]),
        *crosses,
        apply(Op.MUL, effect(4, [0.5, 0.0, -2.0]), column(2, shift=-1.0)),
        apply(Op.MUL, crosses[0], ratio),
        apply(Op.MUL, effect(4, [1.5, -1.0, 3.0]), as_float(apply(Op.SPLIT, x0, w1=1.0))),
    ]


def random_columns(rng, rows, inputs=INPUTS):
    """Encoded values, (inputs, rows): floats on [-3, 3], bools, and level numbers from -1 up."""
    draw = {
        Kind.FLOAT: lambda item: rng.uniform(-3, 3, rows),
        Kind.BOOL: lambda item: rng.integers(0, 2, rows),
        Kind.CATEGORY: lambda item: rng.integers(-1, len(item.levels), rows),
    }
    return np.array([draw[item.kind](item) for item in inputs], dtype=float)


def model_of(
    expressions,
    coef=None,
    intercept=0.0,
    inputs=INPUTS,
    link=Link.IDENTITY,
    targets=("y",),
    classes=(),
    bounds=None,
):
    """A model over these formulas. `coef` is (features,) or (outputs, features); 1 by default."""
    coef = np.atleast_2d(np.ones(len(expressions)) if coef is None else np.asarray(coef, dtype=float))
    share = 1 / len(expressions)
    return Model(
        inputs=tuple(inputs),
        features=tuple(Feature(expression, 0.125, -3.0, 3.0, bounds, share) for expression in expressions),
        coef=coef,
        intercept=np.zeros(len(coef)) + intercept,
        link=link,
        targets=targets,
        classes=classes,
        nodes=model_size(expressions),
        loss=0.5,
        spread=1.0,
    )
