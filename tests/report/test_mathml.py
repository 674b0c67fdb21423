import re
from xml.etree import ElementTree

import numpy as np
import pytest

from feat.data.inputs import Input, Kind, View
from feat.program.evaluate import evaluate
from feat.program.expression import apply, column, effect
from feat.program.nodes import Op
from feat.program.parse import parse
from feat.program.text import level_name
from feat.report import mathml
from tests.programs import INPUTS, ODD_TEXTS, every_node, model_of, random_columns

SIGNS = {"\u2212": "-", "·": "*", "≠": "!=", "≤": "<=", "≥": ">=", "=": "==", "xor": "!=", "[": "1.0*("}
SIGNS |= {"]": ")", "then": ",", "else": ",", "if": "where", "π": "pi"}
FUNCTIONS = {name: getattr(np, name) for name in ["exp", "sin", "cos", "tanh", "sign", "log", "sqrt"]}
FUNCTIONS |= {"arctan": np.arctan, "arcsin": np.arcsin}
FUNCTIONS |= {
    "pi": np.pi,
    "sigmoid": lambda a: 1 / (1 + np.exp(-a)),
    "where": lambda condition, a, b: a if condition else b,
    "code": lambda level: INPUTS[-1].levels.index(level) if level else -1,
}


def as_python(element):
    """What a reader sees. An `mrow` is invisible, so it adds no brackets."""
    parts = [as_python(child) for child in element]
    if element.tag == "mfrac":
        return f"(({parts[0]})/({parts[1]}))"
    if element.tag == "msup":
        return f"{parts[0]} **({parts[1]})"
    if element.tag == "mroot":
        return f"(({parts[0]})**(1/{parts[1]}))"
    if element.tag == "msqrt":
        return f"sqrt({parts[0]})"
    text = (element.text or "").strip()
    return " ".join(parts) if parts else SIGNS.get(text, text)


def as_read(markup):
    text = as_python(ElementTree.fromstring(f"<line>{markup}</line>"))
    while "|" in text:  # a bar opens where a value is due
        text = re.sub(r"((?:^|[-+*/(,<>=]|and|or|not) *)\|([^|]*?[\w)\"] *)\|", r"\1abs(\2)", before := text)
        assert text != before
    return text


@pytest.mark.parametrize("seed", range(10))
def test_the_typeset_formula_is_the_formula(seed, monkeypatch):
    monkeypatch.setattr(mathml, "LONGEST", 3 if seed % 2 else 1000)  # along the line, and stacked
    monkeypatch.setattr(mathml, "DIGITS", 15)
    rng = np.random.default_rng(seed)
    columns = random_columns(rng, 5)
    for expression in every_node(rng):
        model = model_of([expression], [rng.choice([-1, 1, -0.5])], intercept=-2)
        terms = [as_read(term) for term in mathml.equation(model, 0)[1:]]
        expected = model.coef[0, 0] * evaluate(expression, columns, 5) - 2
        for row, value in zip(columns.T, expected, strict=True):
            names = dict(zip([item.column for item in INPUTS], row, strict=True))
            names["town"] = (*INPUTS[-1].levels, "")[int(names["town"])]
            if np.isfinite(value):
                with np.errstate(all="ignore"):
                    assert eval(" ".join(terms), FUNCTIONS | names) == pytest.approx(value), terms


def test_rounding_keeps_a_large_shift_and_names_stay_text():
    markup = mathml.feature(column(0, shift=-1_700_000_123.4), [Input("<b>t</b>")])
    assert re.sub("<[^>]*>", "", markup) == "&lt;b&gt;t&lt;/b&gt;\u22121700000123.4"


def test_a_threshold_from_below_has_no_minus_signs():
    markup = mathml.feature(apply(Op.SPLIT, column(0), w0=-1, w1=-600), INPUTS)
    assert markup.striptags() == "[x0>600]"


def test_bars_stand_only_where_the_sign_can_change():
    inputs = [Input("a", span=(1, 5)), Input("b", span=(-1, 5)), Input("c", span=(-5, -1))]
    formulas = [apply(Op.LOG, column(0)), apply(Op.LOG, column(1)), apply(Op.LOG, column(2), w0=-1)]
    formulas += [apply(Op.SQRT, column(0)), apply(Op.SQRT, column(1))]
    shown = [mathml.feature(each, inputs).striptags() for each in formulas]
    assert shown == ["log(a)", "log(|b|)", "log(\u2212c)", "a", "|b|"]


def test_an_effect_is_a_call_on_its_column():
    assert mathml.feature(effect(4, [1, 2, 3]), INPUTS).striptags() == "effect(town)"


@pytest.mark.parametrize(
    ("text", "weight", "expected"),
    [
        ("x0", -1, "- x0"),
        ("x0 - 2010", 3.5, "3.5 * ( x0 - 2010 )"),
        ("x0 > 2010.5", 1, "1.0*( x0 > 2010.5 )"),
        ("exp(-x0)", -1, "- exp ( - x0 )"),
        ("max(0, 25 - x0)", 1, "max ( 0 , 25 - x0 )"),
        ("1/x0", -2.5, "- ((2.5)/(x0))"),
        ("sin(pi*x0/3)", 1 / (4 * np.pi), "((sin ( ((pi * x0)/(3)) ))/(4 * pi))"),
    ],
)
def test_a_weight_is_written_as_a_reader_would(text, weight, expected):
    inputs = [Input("x0", span=(1, 50))]
    (term,) = mathml.equation(model_of([parse(text, inputs)], [weight], inputs=inputs), 0)[1:]
    assert as_read(term) == expected


@pytest.mark.parametrize("text", [*ODD_TEXTS, "0", "}{\\frac", "+"])
def test_a_name_and_a_level_are_shown_as_they_are(text):
    inputs = [Input(text, View.CATEGORY, levels=(text,))]
    markup = mathml.feature(apply(Op.SPLIT_C, column(0, Kind.CATEGORY), w1=0.0), inputs)
    names = ElementTree.fromstring(f"<line>{markup}</line>").iter("mi")
    assert [each.text for each in names] == [text, level_name(text)]
