import re
from dataclasses import replace

import numpy as np

from feat.data.inputs import Input, Kind, View
from feat.export.latex import to_latex
from feat.model.fitted import Link
from feat.model.text import describe, equation
from feat.program.evaluate import evaluate
from feat.program.expression import column, effect
from feat.program.parse import parse
from feat.program.tables import bands, cross_table, curve, with_table
from feat.report import mathml
from tests.programs import INPUTS, every_table, model_of, random_columns

FORMULAS = [parse(text, INPUTS) for text in ("x0*x1", "1/x2", 'town == "Ayr"')]


def test_noise_in_the_last_digits_is_not_printed():
    model = model_of(FORMULAS, [1 + 1e-12, -2.5000000001, 0.123456789], 1e-13)
    assert equation(model) == 'x0*x1 - 2.5/x2 + 0.123457*(town == "Ayr")'


def test_a_large_feature_keeps_the_digits_that_it_needs():
    rng = np.random.default_rng(0)
    model = model_of([column(0)], [1 / 3], -1.7e9 / 3)
    model = replace(model, features=(replace(model.features[0], low=1.7e9 - 3, high=1.7e9 + 3),))
    columns = random_columns(rng, 10) + 1.7e9
    printed = evaluate(parse(equation(model), INPUTS), columns, 10)
    np.testing.assert_allclose(printed, model.linear(columns, 10)[:, 0], atol=3e-6)


def test_several_outputs_and_a_constant():
    assert equation(model_of([column(0)], [[-1], [0]], [0, 4.5], targets=("a", "b"))) == "-x0; 4.5"
    assert describe(model_of([column(0)], [0], 4.5)) == "y = 4.5"


def test_the_description_has_the_terms_the_guards_and_the_notes():
    model = model_of(FORMULAS[1:], [2, -1], 3, link=Link.LOG, bounds=(-5, 5))
    assert describe(model, ["Column 'id' was left out."], guards=True).splitlines() == [
        "log(y) =",
        "    2/x2",
        '  - (town == "Ayr")',
        "  + 3",
        "",
        "Clipped:",
        "    1/x2 to [-5, 5]",
        '    town == "Ayr" to [-5, 5]',
        "Where not finite:",
        "    1/x2 counts as 0.125",
        "In a gap:",
        "    x2 = 2",
        "A new or missing category matches no level.",
        "",
        "Column 'id' was left out.",
    ]


def test_a_classifier_names_its_classes():
    assert describe(model_of([column(0)], link=Link.LOGIT, classes=(0, 1))).startswith(
        "log_odds(y == 1) = x0"
    )
    text = describe(model_of([column(0)], [[1], [2], [3]], link=Link.SOFTMAX, classes=("elm", "oak", "yew")))
    assert 'score(y == "yew") = 3*x0' in text
    assert "softmax" in text


def test_the_guards_take_one_line_unless_asked_for():
    assert describe(model_of(FORMULAS[1:], bounds=(-5, 5))).splitlines()[3:] == [
        "",
        "Guards: 2 terms are held near the training range; gaps are filled; a new level counts as 0.",
    ]


def test_terms_on_one_column_stand_together_in_every_notation():
    formulas = [parse(text, INPUTS) for text in ("x1", "x0**2", "x2", "x0")]
    model = model_of(formulas, [2, 3, 4, -1])
    assert equation(model) == "-x0 + 3*x0**2 + 2*x1 + 4*x2"
    assert re.findall(r"x\d", to_latex(model)) == ["x0", "x0", "x1", "x2"]
    typeset = [term.striptags() for term in mathml.equation(model, 0)[1:]]
    assert typeset == ["\u2212x0", "+3·x02", "+2·x1", "+4·x2"]


def test_curves_and_cross_tables_are_printed_under_the_formula():
    line, _, cross, *_ = every_table()
    text = describe(model_of([line, with_table(cross, range(9))]))
    assert "curve(x0):\n    at  -1.5   0   1  1.3   2.5\n    is     2  -1  -1  0.7  0.25" in text
    assert 'effect(town, x0):\n            < 0  [0, 1)  >= 1\n    "Ayr"     0       1     2\n' in text


def test_the_classes_share_a_table():
    formulas = [effect(4, [k, -k, 0.5]) for k in (3, 1, 2)]
    model = model_of(formulas, np.eye(3)[:, [2, 0, 1]], link=Link.SOFTMAX, classes=("a", "b", "c"))
    assert describe(model).split("\n\n")[3].splitlines() == [
        "effect(town):",
        '            "a"  "b"  "c"',
        '    "Ayr"     1    2    3',
        '    "Bath"   -1   -2   -3',
        '    "Cork"  0.5  0.5  0.5',
    ]


def test_a_long_table_prints_its_ends_and_says_where_the_rest_is():
    inputs = [replace(INPUTS[4], levels=tuple(f"t{k}" for k in range(500)))]
    model = model_of([effect(0, range(500))], inputs=inputs)
    assert len(re.findall('"t', text := describe(model))) == 16 and '"t499"  499' in text
    assert "guards=True" in text and len(re.findall('"t', describe(model, guards=True))) == 500


def test_the_guards_say_whether_a_negative_number_is_held_or_mirrored():
    inputs = [replace(INPUTS[0], span=(0.5, 9.0))]
    stored = model_of([parse("log(x0)", inputs)], inputs=inputs)
    held = replace(stored, features=(replace(stored.features[0], edges=((1, 0.5),)),))
    assert "negative number's size" in describe(stored, guards=True)
    assert "held at the data's edge" in describe(held)
    assert "x0 counts as 0.5 in log(x0)" in (text := describe(held, guards=True)) and "size" not in text


def test_the_levels_and_edges_of_a_float32_column_are_printed_as_they_were_meant():
    doses = np.float32([0.1, 17.9]).tolist()
    inputs = [Input("dose", View.CATEGORY, levels=tuple(doses)), Input("vol")]
    cross = with_table(cross_table(column(0, Kind.CATEGORY), bands(column(1), doses), inputs), range(6))
    model = model_of([cross, curve(column(1), doses, [0, 1]), parse("dose == 17.9", inputs)], inputs=inputs)
    assert "[0.1, 17.9)" in describe(model) and "(dose == 17.9)" in describe(model)
    assert not re.search(r"\d{5}", describe(model) + to_latex(model))
