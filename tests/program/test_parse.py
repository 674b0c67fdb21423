import numpy as np
import pytest

from feat.data.inputs import Input, View
from feat.errors import InputError
from feat.program.encoding import expression_from_json, expression_to_json
from feat.program.evaluate import evaluate
from feat.program.expression import apply, column
from feat.program.nodes import Op
from feat.program.parse import parse
from feat.program.text import formula
from tests.programs import INPUTS, random_columns, random_expression

COLUMNS = random_columns(np.random.default_rng(0), 40)
x, y, z, smoker, town = COLUMNS


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x0 - x1 - x2", x - y - z),
        ("x0/x1/2*x2", x / y / 2 * z),
        ("-x0**2 + 2^-x1", -(x**2) + 2**-y),
        ("2**x0**2", 2 ** (x**2)),
        ("x0**5 + x1**-1 + x2**-3 + x0**4", x**5 + 1 / y + z**-3 + x**4),
        ("(-abs(x0))**3 + abs(x1)**3", -(abs(x) ** 3) + abs(y) ** 3),
        ("3*(1 - 2*x0)/4", 3 * (1 - 2 * x) / 4),
        ("max(x0, x1) - min(x2, 1) + min(0, x0)", np.maximum(x, y) - np.minimum(z, 1) + np.minimum(0, x)),
        ("sqrt(x0) + log(abs(x1) + .1)", np.sqrt(abs(x)) + np.log(abs(y) + 0.1)),
        ("x0 > 0 or not smoker and town != 'Ayr'", (x > 0) | ((smoker == 0) & (town != 0))),
        ("2*smoker*(x0 <= 1)/4", smoker * (x <= 1) / 2),
        ("sin(2*pi*x0)", np.sin(2 * np.pi * x)),
    ],
)
def test_values(text, expected):
    np.testing.assert_allclose(evaluate(parse(text, INPUTS), COLUMNS, 40), expected, atol=1e-12)


def test_numbers_become_weights_and_shifts():
    assert parse("exp(0.5*(x0 - 2010))", INPUTS) == apply(Op.EXP, column(0, shift=-2010), w0=0.5)
    assert parse("x0 + 3*x1", INPUTS) == apply(Op.ADD, column(0), column(1), w1=3)
    assert parse("x0 < 3", INPUTS) == apply(Op.B2F, apply(Op.SPLIT, column(0), w1=3))


@pytest.mark.parametrize(
    ("text", "place", "message"),
    [
        ("x0 + sinn(x1)", 6, "Did you mean 'sin'"),
        ("x0 * smokr", 6, "Did you mean 'smoker'"),
        ("town == 'Bat'", 9, "no level 'Bat'.*Bath"),
        ("x0 + town", 4, "not a category"),
        ("x0 and smoker", 4, "takes a condition"),
        ("sin(x0, x1)", 1, "takes 1 argument, not 2"),
        ("(x0 + 1", 8, r"Expected '\)'"),
        ("x0 x1", 4, "Expected an operator"),
        ("0 < x0 < 1", 8, "with 'and'"),
        ("x0 = 1", 4, "Compare with =="),
        ("`x0 + 1", 1, "never closed"),
        ("x0.real", 3, "no meaning"),
        ("day + 1", 1, r"only be used as month\(day\)"),
        ("x0*1e999", 4, "too large"),
        ("", 1, "formula ends"),
    ],
)
def test_an_error_points_at_the_place(text, place, message):
    with pytest.raises(InputError, match=message) as caught:
        parse(text, [*INPUTS, Input("day", View.MONTH)])
    first, shown, caret = str(caught.value).split("\n")
    assert f"character {place}:" in first
    assert (shown, caret) == (f"  {text}", " " * (place + 1) + "^")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x0 + " * 3000 + "1", "Shorten it"),
        ("(" * 4000 + "x0" + ")" * 4000, "nested too deeply"),
        ("-" * 4000 + "x0", "nested too deeply"),
        ("sin(" * 1000 + "x0", "nested too deeply"),
        ("x0*" * 1000 + "x0", "64 levels"),
        ("max(x1, " * 40 + "x0" + ")" * 40, "1,000 nodes"),
        (None, "is text"),
    ],
    ids=range(7),
)
def test_limits(text, message):
    with pytest.raises(InputError, match=message):
        parse(text, INPUTS)


def test_garbled_text_gives_a_well_typed_formula_or_an_input_error():
    rng = np.random.default_rng(1)
    pieces = [
        *"()+-*/^<>=,`'\"\\.0 \n\0é",
        "**",
        "==",
        "1e308",
        "1e-320",
        "town",
        "smoker",
        " not ",
        "max(",
        "abs(",
    ]
    parsed = 0
    for _ in range(3000):
        text = formula(random_expression(rng, 2), INPUTS)
        for _ in range(rng.integers(1, 3)):
            start = rng.integers(len(text) + 1)
            text = text[:start] + pieces[rng.integers(len(pieces))] + text[start + rng.integers(3) :]
        try:
            expression = parse(text, INPUTS)
        except InputError:
            continue
        parsed += 1
        assert expression_from_json(expression_to_json(expression), INPUTS) == expression
    assert parsed > 100
