import numpy as np
import pytest
import sympy as sp

from feat.data.inputs import Input, View
from feat.export.symbolic import to_sympy
from feat.program.evaluate import evaluate
from feat.program.expression import column, effect
from feat.program.parse import parse
from tests.programs import INPUTS, ODD_TEXTS, every_node, model_of, random_columns, random_expression

x0, x1 = sp.symbols("x0 x1")


def symbolic(text, inputs=INPUTS):
    return to_sympy(model_of([parse(text, inputs)], inputs=inputs))


@pytest.mark.parametrize("seed", range(2))
def test_every_node_has_the_models_value_under_lambdify_and_subs(seed):
    rng = np.random.default_rng(seed)
    columns = random_columns(rng, 20)
    for formula in every_node(rng, depth=2):
        expected = 1.5 * evaluate(formula, columns, 20) - 0.25
        valid = np.isfinite(expected)
        expression = to_sympy(model_of([formula], [1.5], -0.25))
        symbols = list(expression.free_symbols)
        values = [evaluate(parse(symbol.name, INPUTS), columns, 20)[valid] for symbol in symbols]
        with np.errstate(all="ignore"):
            found = sp.lambdify(symbols, expression, "numpy")(*values)
        np.testing.assert_allclose(found, expected[valid], rtol=1e-9, atol=1e-12, err_msg=str(expression))
        if valid.any():
            first = expression.subs({symbol: row[0] for symbol, row in zip(symbols, values, strict=True)})
            assert float(first) == pytest.approx(expected[valid][0])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x0*x1 + sin(x0)", "x0*x1 + sin(x0)"),
        ("x0/x1**2", "x0/x1**2"),
        ("max(0, x0 - 3)", "Max(0, x0 - 3)"),
        ("x0 >= 3", "Heaviside(x0 - 3, 1)"),
        ("not x0 < 3", "Heaviside(x0 - 3, 1)"),
        ("abs(x0)**1.5", "Abs(x0)**(3/2)"),
        ("log(-x0)", "log(Abs(x0))"),
        ("sqrt(exp(x0) + 1)", "sqrt(exp(x0) + 1)"),
        ("2.5*(x0 - 2)", "2.5*x0 - 5"),
        ("exp(0.5*(x0 - 2010))", "exp(0.5*(x0 - 2010))"),
    ],
)
def test_forms_are_compact_and_natural(text, expected):
    assert str(symbolic(text)) == expected


@pytest.mark.parametrize(
    "text", ["x1*exp(0.5*(x0 - 2010))", "sigmoid(-0.7*(x0 - 2010) + x1)", "exp(x0 - 2010)**2"]
)
def test_a_large_shift_survives_in_an_exponent(text):
    expected = evaluate(parse(text, INPUTS), np.array([[2013.0], [2.0]]), 1)[0]
    assert sp.lambdify([x0, x1], symbolic(text))(2013.0, 2.0) == pytest.approx(expected, rel=1e-12)
    assert float(symbolic(text).subs({x0: 2013, x1: 2})) == pytest.approx(expected, rel=1e-12)


POSITIVE = [Input("x0", span=(1.0, 9.0)), Input("x1", span=(0.5, 2.0)), Input("x2", span=(-3.0, -1.0))]


@pytest.mark.parametrize(
    ("weight", "text", "expected"),
    [
        (2 * np.pi, "sqrt(x0/x1)", "2*pi*sqrt(x0/x1)"),
        (4 * np.pi / 3, "x0**3", "4*pi*x0**3/3"),
        (1 / (4 * np.pi), "x0/x1**2", "x0/(4*pi*x1**2)"),
        (0.5, "x0*x1**2", "x0*x1**2/2"),
        (0.4, "2.5*x0**1.5", "x0**(3/2)"),
        (3, f"x0**{2 / 3}*x1**2.4", "3*x0**(2/3)*x1**2.4"),
        (1, "sin(2*pi*x0)*log(x1)", "log(x1)*sin(2*pi*x0)"),
        (1, "sqrt(2*x0)", "sqrt(2)*sqrt(x0)"),
        (3.1416, "log(-x2)", "3.1416*log(-x2)"),
        (1, "log(x2) + sqrt(x0 - 2)", "log(Abs(x2)) + sqrt(Abs(x0 - 2))"),
        (1, "x2**4", "x2**4"),
    ],
)
def test_a_law_reads_as_in_a_textbook_and_keeps_its_value(weight, text, expected):
    model = model_of([parse(text, POSITIVE)], [weight], inputs=POSITIVE)
    assert str(to_sympy(model)) == expected
    columns = np.array([np.linspace(*item.span, 7) for item in POSITIVE])
    found = sp.lambdify(sp.symbols("x0:3"), to_sympy(model))(*columns)
    np.testing.assert_allclose(found, model.linear(columns, 7)[:, 0], rtol=1e-12, atol=1e-14)


def test_an_effect_is_a_sum_of_indicators():
    model = model_of([effect(4, [1.25, 0, -3]), effect(4, [0, 7, 0])], np.eye(2), targets=("a", "b"))
    assert list(map(str, to_sympy(model))) == ['1.25*town == "Ayr" - 3*town == "Cork"', '7*town == "Bath"']


def test_all_digits_are_kept_and_a_tie_stays_a_tie():
    weight = 0.1 + 0.2
    assert sp.lambdify(x0, to_sympy(model_of([column(0)], [weight])))(1.0) == weight
    for threshold in (0.1, 0.3, 0.5, 1 / 3, np.pi):
        assert symbolic(f"x0 < {threshold}").subs(x0, threshold) == 0
        assert symbolic(f"x0 >= {threshold}").subs(x0, threshold) == 1


def test_symbols_are_plain_and_kept_apart():
    inputs = [*map(Input, ODD_TEXTS), Input("month(day)"), Input("day", View.MONTH), Input("bp", View.SLOPE)]
    expression = to_sympy(model_of([*map(column, range(len(inputs)))], inputs=inputs))
    assert expression.free_symbols == set(
        map(sp.Symbol, [*ODD_TEXTS, "month(day)", "month(day)'", "slope(bp)"])
    )


def test_several_outputs_give_a_list_and_a_constant_model_a_number():
    assert to_sympy(model_of([column(0)], [[2], [0]], [0, 4], targets=("a", "b"))) == [2 * x0, 4]


def test_200_features_keep_their_size():
    rng = np.random.default_rng(0)
    model = model_of([random_expression(rng, 2) for _ in range(200)], rng.normal(size=200))
    assert sum(1 for _ in sp.preorder_traversal(to_sympy(model))) < 1.5 * model.nodes
