"""Python, SQL and ONNX give the model's own values, in the real engines."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from feat.data.inputs import DATE_VIEWS, Input, Kind, View
from feat.errors import InputError
from feat.export.onnx import to_onnx
from feat.export.python import to_python
from feat.export.sql import to_sql
from feat.model.fitted import Link
from feat.program.expression import Expr, apply, column, constant, effect
from feat.program.nodes import NODES, Op
from feat.program.parse import parse
from tests.export.engines import run_model, run_tsql
from tests.programs import FUNCTION_OPS, INPUTS, ODD_TEXTS, as_float, every_node, model_of, random_expression

EXTREMES = [0, 1, -2, np.nan, np.inf, 5e-324, -1e-300, 1e-160, 1e160, -1e300, 1.7e308, 720, -720, -800]


def random_table(rng, rows, extremes=()):
    numbers = rng.uniform(-3, 3, (3, rows))
    odd = rng.random(numbers.shape) < 0.3
    numbers[odd] = rng.choice([0.0, np.nan, 1.0, *extremes], odd.sum())
    table = pd.DataFrame(dict(zip(("x0", "x1", "x2"), numbers, strict=True)))
    table["smoker"] = pd.array(rng.choice([True, False, None], rows), dtype="boolean")
    table["town"] = rng.choice(["Ayr", "Bath", "Cork", "new", "", None], rows)
    return table


def assert_same(run, model, table):
    found, expected = run(model, table), run_model(model, table)
    assert list(found) == list(expected)
    for name in reversed(expected):  # a feature first, as it says more about a failure
        if expected[name].dtype.kind == "f":
            np.testing.assert_allclose(found[name], expected[name], rtol=1e-10, atol=1e-10, err_msg=name)
        else:
            assert found[name].tolist() == expected[name].tolist()


def test_every_node_on_every_pair_of_extreme_values(run):
    floats = [op for op in FUNCTION_OPS if set(NODES[op].inputs) == {Kind.FLOAT}]
    leaves = column(0), column(1)
    weights = [(1.0, 1.0), (-2.5, 0.3), (1e-30, 1e30)]
    nodes = [as_float(Expr(op, leaves[: len(NODES[op].inputs)], *w)) for op in floats for w in weights]
    table = pd.MultiIndex.from_product([EXTREMES, EXTREMES], names=["x0", "x1"]).to_frame(index=False)
    assert_same(run, model_of(nodes, coef=np.zeros(len(nodes))), table)


@pytest.mark.parametrize("seed", range(2))
def test_random_programs_on_rows_with_gaps_new_levels_poles_and_huge_values(run, seed):
    rng = np.random.default_rng(seed)
    formulas = every_node(rng, depth=3)
    model = model_of(formulas, rng.normal(size=len(formulas)), 0.5, bounds=(-50.0, 60.0))
    assert_same(run, model, random_table(rng, 80, EXTREMES))


def test_a_value_that_is_not_finite_anywhere_makes_the_feature_invalid(run):
    texts = [
        "tanh(1/x0)",
        "1/(1/x0)",
        "log(x0) < 1",
        "where(x0 < 1, 2, 1/x0)",
        "(x0 > 1)*log(x0)",
        "x0 + log(0)",
    ]
    found = run(model_of([parse(text, INPUTS) for text in texts]), pd.DataFrame({"x0": [0.0]}))
    assert [found[f"feat{k}"][0] for k in range(len(texts))] == [0.125] * len(texts)


@pytest.mark.parametrize(
    ("link", "targets", "classes"),
    [
        (Link.IDENTITY, ("cost", "time"), ()),
        (Link.LOG, ("claims",), ()),
        (Link.LOGIT, ("sick",), (False, True)),
        (Link.LOGIT, ("grade",), (-1.5, 2.0)),
        (Link.SOFTMAX, ("tree",), ("elm", "oak", "yew")),
        (Link.SOFTMAX, ("digit",), (3, 5, 8, 13)),
    ],
)
def test_every_link(run, link, targets, classes):
    rng = np.random.default_rng(2)
    outputs = len(classes) if link is Link.SOFTMAX else len(targets)
    formulas = [parse(text, INPUTS) for text in ("x0", "x1*smoker", 'town == "Bath"')]
    coef, intercept = rng.normal(size=(outputs, 3)), rng.normal(size=outputs)
    model = model_of(formulas, coef, intercept, link=link, targets=targets, classes=classes)
    assert_same(run, model, random_table(rng, 60, [1e5, -1e5, 1e300, -1e-300, 700.0]))


@pytest.mark.parametrize("classes", [(1, "b"), (pd.Interval(0, 1), pd.Interval(1, 2))])
def test_labels_of_mixed_or_other_types_come_out_as_text(run, classes):
    found = run(model_of([column(0)], link=Link.LOGIT, classes=classes), pd.DataFrame({"x0": [-1.0, 1.0]}))
    assert found["prediction"].tolist() == [str(label) for label in classes]


@pytest.mark.parametrize("formula", [column(0), constant(2.0), apply(Op.EXP, constant(1e3))])
def test_a_constant_model_has_a_row_for_each_row(run, formula):
    assert_same(run, model_of([formula], [0.0], 4.5), pd.DataFrame({"x0": [1.0, np.nan, 3.0]}))


@pytest.mark.parametrize("zone", [None, "America/New_York"])
def test_dates(run, zone):
    seconds = np.random.default_rng(3).integers(-4e9, 8e9, 150)
    edges = ["2000-02-29 23:59:59", "2000-03-01", "1900-03-01", "2100-02-28", "1969-12-31 23:00:00.5", None]
    times = pd.Series([*pd.to_datetime(seconds, unit="s"), *pd.to_datetime(edges, format="ISO8601")])
    if zone:
        times = times[times > "1960"].dt.tz_localize("UTC").dt.tz_convert(zone)
    inputs = [Input("when", view, 2.0) for view in [*sorted(DATE_VIEWS), View.MISSING]]
    formulas = [as_float(column(i, item.kind)) for i, item in enumerate(inputs)]
    assert_same(run, model_of(formulas, inputs=inputs), pd.DataFrame({"when": times}))


def test_gaps_and_levels_in_each_type_of_column(run):
    table = pd.DataFrame(
        {
            "dose": [1.5, np.nan, np.inf, 0.0],
            "rooms": pd.array([1, None, 3, 2**60 + 1], dtype="Int64"),
            "zip": [0.1, 3.0, np.nan, -4.0],
            "town": ["Ayr", "", None, "Ayr "],
            "ticked": pd.array([True, None, True, None], dtype="boolean"),
            "left": pd.to_datetime([None, "2020-01-01", None, "2020-01-01"]),
            "note": [2.0, np.nan, -np.inf, 2.0],
            "flag": [0.0, 1.0, np.nan, -2.0],
        }
    )
    inputs = [Input("dose", fill=9.0), Input("rooms", fill=2.0), Input("flag", View.BOOL)]
    inputs += [Input("zip", View.CATEGORY, levels=(-4.0, 0.1)), Input("town", View.CATEGORY, levels=("Ayr",))]
    inputs += [Input(name, View.MISSING) for name in table]
    texts = [
        "dose",
        "rooms",
        "flag",
        "code(zip)",
        "zip == -4",
        "code(town)",
        *(f"missing({c})" for c in table),
    ]
    assert_same(run, model_of([parse(text, inputs) for text in texts], inputs=inputs), table)


def test_odd_names_levels_and_labels_stay_text(run):
    rng = np.random.default_rng(4)
    inputs = [*map(Input, ODD_TEXTS), Input("kind'\"", View.CATEGORY, levels=ODD_TEXTS)]
    table = pd.DataFrame(
        {name: rng.normal(size=len(ODD_TEXTS)) for name in ODD_TEXTS} | {"kind'\"": ODD_TEXTS}
    )
    formulas = [*map(column, range(len(ODD_TEXTS))), apply(Op.C2F, column(len(ODD_TEXTS), Kind.CATEGORY))]
    coef = np.eye(len(ODD_TEXTS), len(formulas))
    assert_same(run, model_of(formulas, coef, inputs=inputs, link=Link.SOFTMAX, classes=ODD_TEXTS), table)
    assert_same(run, model_of(formulas, coef, inputs=inputs, targets=ODD_TEXTS), table)


@pytest.mark.parametrize("levels", [(*ODD_TEXTS, *(f"t{k}" for k in range(222))), (-4.0, 0.1, 7.0)])
def test_each_output_has_its_own_effects_and_a_new_level_counts_as_0(run, levels):
    rng = np.random.default_rng(7)
    inputs = [Input("town", View.CATEGORY, levels=levels), Input("x")]
    tables = rng.normal(size=(2, len(levels)))
    formulas = [effect(0, tables[0]), effect(0, tables[1]), column(1)]
    model = model_of(formulas, [[1, 0, 2], [0, 1, 3]], inputs=inputs, targets=("a", "b"))
    others = ["new", None] if isinstance(levels[0], str) else [5.0, np.nan]
    found = run(model, pd.DataFrame({"town": [*levels, *others], "x": 1.0}))
    np.testing.assert_allclose(found["prediction_a"], np.array([*tables[0], 0, 0]) + 2, rtol=1e-14)
    np.testing.assert_allclose(found["prediction_b"], np.array([*tables[1], 0, 0]) + 3, rtol=1e-14)


@pytest.fixture(scope="module")
def large():
    rng = np.random.default_rng(5)
    return model_of([random_expression(rng, 2) for _ in range(200)], rng.normal(size=200), bounds=(-9.0, 9.0))


def test_200_features(run, large):
    if run is run_tsql:  # all 200 are past SQL Server's limit on an expression
        with pytest.raises(InputError, match="too large for SQL Server"):
            to_sql(large, "rows", "tsql")
        large = replace(large, features=large.features[:130], coef=large.coef[:, :130])
    assert_same(run, large, random_table(np.random.default_rng(6), 10))


EXPORTS = {
    "Python": to_python,
    "SQL": lambda model: to_sql(model, "rows", "postgres"),
    "ONNX": lambda model: to_onnx(model).SerializeToString(),
}


@pytest.mark.parametrize("export", EXPORTS.values(), ids=EXPORTS)
def test_text_grows_in_proportion_to_the_model(export, large):
    small = replace(large, features=large.features[:50], coef=large.coef[:, :50])
    assert len(export(large)) < 5 * len(export(small))
    nested = [parse("sin(" * depth + "x0" + "/x1)**2" * depth, INPUTS) for depth in (5, 20)]
    assert len(export(model_of(nested[1:]))) < 8 * len(export(model_of(nested[:1])))


@pytest.mark.parametrize("name", sorted(EXPORTS.keys() - {"Python", "SQL"}))
def test_an_export_says_that_it_cannot_summarise_a_series(name):
    inputs = [Input("age"), Input("glucose", View.SLOPE)]
    with pytest.raises(InputError, match=rf"slope\(glucose\).*{name} export"):
        EXPORTS[name](model_of([column(1)], inputs=inputs))
    assert EXPORTS[name](model_of([column(0)], inputs=inputs))
