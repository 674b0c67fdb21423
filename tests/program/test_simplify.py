import numpy as np
import pytest

from feat.data.inputs import Input
from feat.program.evaluate import evaluate
from feat.program.nodes import Op
from feat.program.parse import parse
from feat.program.ranges import Span, spans_of
from feat.program.simplify import simplify
from feat.program.text import formula
from tests.programs import FUNCTION_OPS, INPUTS, random_columns, random_expression

ROWS = 64
ALGEBRA = (Op.ADD, Op.SUB, Op.MUL, Op.DIV, Op.SQUARE, Op.CUBE, Op.SQRT, Op.POW, Op.EXP, Op.LOG, Op.RELU)
NAMED = (
    Input("a", span=(1, 5)),
    Input("b", span=(2, 9)),
    Input("s", span=(-3, 3)),
    Input("u", span=(0, 0.9)),
)


@pytest.mark.parametrize("ops", [FUNCTION_OPS, (*ALGEBRA, Op.SIN, Op.COS)], ids=["any", "algebra"])
@pytest.mark.parametrize("seed", range(5))
def test_a_simplified_feature_is_the_same_up_to_a_factor_and_a_constant(ops, seed):
    rng = np.random.default_rng(seed)
    columns = random_columns(rng, ROWS)
    columns[:2] = abs(columns[:2]) * [[1], [-1]] + [[0.2], [-0.2]]  # known signs allow more rewriting
    spans, changed = list(map(Span.of, columns)), 0
    for _ in range(200):
        feature = random_expression(rng, 3, ops=ops)
        tidy = simplify(feature, spans)
        before, after = (evaluate(each, columns, ROWS) for each in (feature, tidy))
        if not all((abs(evaluate(part, columns, ROWS)) < 1e6).all() for part in feature.walk()):
            continue  # rounding alone would change it
        design = np.column_stack([after / (abs(after).max() or 1), np.ones(ROWS)])
        left = before - design @ np.linalg.lstsq(design, before)[0]
        assert abs(left).max() <= 1e-8 * abs(before).max() + 1e-12, [
            formula(f, INPUTS) for f in (feature, tidy)
        ]
        changed += tidy.size < feature.size
    assert changed > 50


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("log(abs(a))", "log(a)"),
        ("sqrt(abs(a*b))", "sqrt(a*b)"),
        ("abs(a)**1.7", "a**1.7"),
        ("sqrt(abs(u - 1))", "sqrt(1 - u)"),
        ("sqrt(a**2)", "a"),
        ("(a**2)**2", "a**4"),
        ("(s**2)**2", "s**4"),
        ("a*a*a/a", "a**2"),
        ("log(3.7*a)", "log(a)"),
        ("log(a**2)", "log(a)"),
        ("log(exp(s))", "s"),
        ("(s + a) - s", "a"),
        ("(s + a) + (b - s)", "a + b"),
        ("a*b/a", "b"),
        ("3*s + 7", "s"),
        ("exp(9 - s)", "exp(-s)"),
        ("exp(a)*exp(s)", "exp(a + s)"),
        ("abs(exp(-5/b))**16", "exp(-80/b)"),
        ("sin(s + 1.5707963267948966)", "cos(s)"),
        ("exp(-12*a)", "exp(-12*(a - 1))"),
        ("s*exp(5*b)", "s*exp(5*(b - 9))"),
        ("max(0, a)", "a"),
        ("(a > 0)*s", "s"),
        ("max(0, s*a)", "a*max(0, s)"),
    ],
)
def test_what_a_reader_would_strike_out_is_gone(text, expected):
    assert formula(simplify(parse(text, NAMED), spans_of(NAMED)), NAMED) == expected


@pytest.mark.parametrize(
    "text",
    [
        "log(abs(s))",
        "sqrt(abs(s))",
        "max(0, s)",
        "exp(0.5*(a - 200))",
        "exp(-12*(a - 1))",
        "exp(9*u)",
        "1/(a - a)",
    ],
)
def test_what_matters_stays(text):
    assert formula(simplify(parse(text, NAMED), spans_of(NAMED)), NAMED) == text


def test_no_logarithm_stays_in_an_exponent():
    tidy = simplify(parse("exp(-6*(1/a - 0.17*log(b/(b + 0.5))))", NAMED), spans_of(NAMED))
    assert Op.LOG not in {part.op for part in tidy.walk()}
