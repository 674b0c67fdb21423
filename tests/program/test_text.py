from dataclasses import replace

import numpy as np
import pytest

from feat.data.inputs import Input, Kind, View
from feat.program.evaluate import evaluate
from feat.program.expression import apply, column, constant
from feat.program.nodes import Op
from feat.program.parse import parse
from feat.program.text import formula
from tests.programs import INPUTS, ODD_TEXTS, as_float, every_node, random_columns

x, y, town = column(0), column(1), column(4, Kind.CATEGORY)


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        (apply(Op.ADD, x, y, w1=-2.5), "x0 - 2.5*x1"),
        (apply(Op.SUB, x, apply(Op.ADD, x, y)), "x0 - (x0 + x1)"),
        (apply(Op.ADD, x, constant(3), w1=0.5), "x0 + 1.5"),
        (apply(Op.EXP, column(0, shift=-2010), w0=0.5), "exp(0.5*(x0 - 2010))"),
        (apply(Op.DIV, x, apply(Op.MUL, x, y)), "x0/(x0*x1)"),
        (apply(Op.SQUARE, x, w0=-1), "(-x0)**2"),
        (apply(Op.LOG, x), "log(abs(x0))"),
        (apply(Op.POW, x, constant(-1.5)), "abs(x0)**(-1.5)"),
        (apply(Op.RELU, column(0, shift=0.1 + 0.2)), "max(0, x0 + 0.3)"),
        (apply(Op.MUL, x, y, w0=0.11, w1=1.11), "0.1221*x0*x1"),
        (apply(Op.RELU, column(0, shift=-float(np.float32(17.9))), w0=-1), "max(0, 17.9 - x0)"),
        (apply(Op.EXP, x, w0=0.123456789012345), "exp(0.123456789012345*x0)"),
        (apply(Op.B2F, apply(Op.EQ, x, constant(0.1 + 0.2))), "x0 == 0.30000000000000004"),
        (apply(Op.IF, apply(Op.NOT, apply(Op.SPLIT, x, w1=3)), y), "(x0 >= 3)*x1"),
        (apply(Op.B2F, apply(Op.SPLIT_C, town, w1=1)), 'town == "Bath"'),
    ],
)
def test_notation(expression, expected):
    assert formula(expression, INPUTS) == expected


def test_what_is_printed_parses_back_to_equal_values():
    rng = np.random.default_rng(0)
    columns = random_columns(rng, 30)
    for expression in (e for depth in (1, 2, 3, 4) for _ in range(5) for e in every_node(rng, depth)):
        text, expected = formula(expression, INPUTS), evaluate(expression, columns, 30)
        # The sine of a huge angle depends on the last digit, and so on the order of its factors.
        nudged = evaluate(expression, np.vstack([columns[:3] * (1 + 1e-15), columns[3:]]), 30)
        valid = np.isfinite(expected) & np.isclose(nudged, expected, rtol=1e-8, atol=1e-10)
        found = evaluate(parse(text, INPUTS), columns, 30)
        np.testing.assert_allclose(found[valid], expected[valid], rtol=1e-8, atol=1e-10, err_msg=text)


def test_odd_names_and_levels_stay_apart_and_on_one_line():
    inputs = [Input(name, view) for name in (*ODD_TEXTS, "") for view in View if view is not View.CATEGORY]
    inputs = [item for item in inputs if item.view not in (View.BOOL, View.GROUP)]
    inputs = [replace(item, window=7.0) if item.view is View.LAG else item for item in inputs]
    leaves = [as_float(column(i, item.kind)) for i, item in enumerate(inputs)]
    inputs.append(Input("kind", View.CATEGORY, levels=ODD_TEXTS))
    kind = column(len(leaves), Kind.CATEGORY)
    for expression in leaves + [as_float(apply(Op.SPLIT_C, kind, w1=k)) for k in range(len(ODD_TEXTS))]:
        text = formula(expression, inputs)
        assert text.isprintable()
        assert parse(text, inputs) == expression


def test_views_are_written_as_calls():
    inputs = [Input("sold on", View.MONTH), Input("glucose", View.SLOPE)]
    assert formula(apply(Op.MUL, x, y), inputs) == "month(`sold on`)*slope(glucose)"
