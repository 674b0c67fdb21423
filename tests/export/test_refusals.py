"""An export gives `predict`'s value, or none, however its cells are written."""

import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument

import feat
from feat.data.inputs import Input, Kind, View
from feat.data.spelling import GAPS, Holds, Spelling
from feat.errors import InputError
from feat.program.expression import column, effect
from feat.program.parse import parse
from tests.export import engines
from tests.programs import as_float, model_of

pytestmark = pytest.mark.filterwarnings("ignore:The .* export needs column")


def numbers(values):
    """NaN for NULL and for a spreadsheet's error."""
    return pd.to_numeric(pd.Series(values), errors="coerce").to_numpy(float)


@pytest.fixture(params=["python", "duckdb", "sqlite", "postgres", "tsql", "excel"])
def predictions(request, tmp_path):
    """A function that gives an export's prediction for each row of a table of raw cells, or NaN."""

    def in_python(model, table, lenient):
        for _, row in table.iterrows():
            try:
                yield engines.run_python(model, row.to_frame().T.astype(table.dtypes), lenient)["prediction"][
                    0
                ]
            except ValueError:
                yield np.nan

    def run(model, table, lenient=()):
        if request.param == "python":
            return np.array(list(in_python(model, table, lenient)))
        if request.param == "excel":
            found = engines.run_excel(request.getfixturevalue("office"), tmp_path, model, table, lenient)
        elif request.param == "postgres":
            found = engines.run_sql(
                request.getfixturevalue("postgres"), model, table, "postgres", lenient=lenient
            )
        else:
            found = getattr(engines, f"run_{request.param}")(model, table, lenient=lenient)
        assert (np.isnan(numbers(found["feat0"])) == np.isnan(numbers(found["prediction"]))).all()
        return numbers(found["prediction"])

    run.engine = request.param
    return run


def predicted(model, table, lenient):
    for row in range(len(table)):
        try:
            yield engines.run_model(model, table[row : row + 1], lenient)["prediction"][0]
        except InputError:
            yield np.nan


# Each column's input, the cells that every export must read, and those for which it may give nothing.
ODD = ["20 years", "tall", "1_2", "1 2", "10-14", "3/4", "12%", "1,2", "0x10", "$5", "5\xa0", "(5)", "1:30"]
TEXT_CELLS = {
    "plain": (
        Spelling(missing=("unknown",)),
        ["3", " 1.5 ", "-2e-3", "", None, "N/A", " - ", "unknown"],
        ODD,
    ),
    "lenient": (Spelling(), ["3", "tall", "20 years", "<5"], ODD),
    "money": (Spelling(decimal=".", unit="$"), ["3", "n/a"], [*ODD, "$1,200.50", "12,5", "€4"]),
    "whole money": (Spelling(decimal="", unit="$"), ["3"], ["$12", "1,200"]),
    "lenient money": (Spelling(decimal=".", unit="$"), ["3", "free"], ["$1,200.50", "€4"]),
    "comma": (Spelling(decimal=","), [""], ["1.234", "1,5", "1.5", "1.234,5"]),
    "per cent": (Spelling(decimal=".", unit="%"), [""], ["12.5", "12.5%", "0.5"]),
    "flag": (
        Spelling(Holds.BOOLS),
        ["true", " FALSE\xa0", "Yes", "no", "Y", "f", "0", "2", "NA"],
        ["maybe", "tru"],
    ),
    "date": (Spelling(Holds.DATES), ["2024-03-31", "2024-03-31 10:30", "", "NaT"], ["soon", "now", "45000"]),
    "local date": (Spelling(Holds.DATES, order="dmy"), ["2024-03-31"], ["03/04/2024", "2024-02-30", "12:00"]),
    "lenient date": (Spelling(Holds.DATES), ["2024-03-31", "soon"], ["2024-03-31 10:30+0100"]),
}


def test_text_gives_the_value_of_predict_or_none(predictions):
    cases = {
        name: case
        for name, case in TEXT_CELLS.items()
        if "date" not in name or predictions.engine not in ("duckdb", "postgres")  # these refuse the query
    }
    views = {Holds.NUMBERS: View.NUMBER, Holds.BOOLS: View.BOOL, Holds.DATES: View.DAYS}
    inputs = [
        Input(name, views[s.holds], 1.0, span=(0, 0.9), spelling=s) for name, (s, _, _) in cases.items()
    ]
    model = model_of([as_float(column(k, item.kind)) for k, item in enumerate(inputs)], inputs=inputs)
    cells = [(name, cell, cell in read) for name, (_, read, odd) in cases.items() for cell in [*read, *odd]]
    table = pd.DataFrame([dict.fromkeys(cases, "") | {name: cell} for name, cell, _ in cells])
    lenient = [name for name in cases if "lenient" in name]
    found = predictions(model, table, lenient)
    expected = list(predicted(model, table, lenient))
    assert np.isnan(expected).sum() > 20
    for (name, cell, is_read), value, wanted in zip(cells, found, expected, strict=True):
        if is_read or predictions.engine == "python" or not np.isnan(value):
            assert value == pytest.approx(wanted, rel=1e-12, nan_ok=not is_read), (name, cell)


def test_per_cents_given_as_plain_numbers_give_nothing(predictions):
    inputs = [Input("rate", span=(0.01, 0.3), spelling=Spelling(decimal=".", unit="%"))]
    model, table = model_of([column(0)], inputs=inputs), pd.DataFrame({"rate": [0.125, 12.5]})
    np.testing.assert_array_equal(predictions(model, table), [0.125, np.nan])
    np.testing.assert_array_equal(engines.run_onnx(model, table)["prediction"], [0.125, np.nan])


@pytest.fixture(scope="module")
def policies():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"age": rng.uniform(1, 4, 100), "exposure": rng.uniform(0.5, 2, 100)})
    given = {"offset": "log(exposure)", "required_features": ["age"], "gens": 0, "n_jobs": 1}
    claims = rng.poisson(X.age * X.exposure)
    new = pd.DataFrame({"age": 2.0, "exposure": [1.5, np.nan, 0.0, -1.5]})
    counts = feat.FeatRegressor(loss="poisson", **given).fit(X, claims)
    return counts, feat.FeatClassifier(**given).fit(X, (claims > 2).astype(int)), new


def test_a_row_without_an_offset_gets_no_prediction(predictions, policies):
    *estimators, new = policies
    for estimator in estimators[: 1 if predictions.engine == "excel" else 2]:
        expected = [*estimator.predict(new[:1]), np.nan, np.nan, np.nan]
        np.testing.assert_allclose(predictions(estimator._fit.model, new), expected, rtol=1e-12)


def test_onnx_gives_nan_without_an_offset_or_stops_where_a_label_cannot_be_nan(policies):
    counts, classes, new = policies
    found = engines.run_onnx(counts._fit.model, new)["prediction"]
    np.testing.assert_allclose(found, [*counts.predict(new[:1]), np.nan, np.nan, np.nan], rtol=1e-12)
    assert engines.run_onnx(classes._fit.model, new[:1])["prediction"] == classes.predict(new[:1])
    with pytest.raises(InvalidArgument, match="offset is not finite"):
        engines.run_onnx(classes._fit.model, new)


def test_an_estimator_s_exports_know_its_columns_with_stray_words():
    X = pd.DataFrame({"dose": [*map(str, range(40)), "unknown"]})
    model = feat.FeatRegressor(required_features=["dose"], gens=0, n_jobs=1).fit(X, np.arange(41.0) % 40)
    exec(model.to_python(), exported := {})
    np.testing.assert_allclose(exported["predict"](X), model.predict(X))
    with closing(sqlite3.connect(":memory:")) as connection:
        X.to_sql("data", connection)
        np.testing.assert_allclose(pd.read_sql(model.to_sql(), connection).prediction, model.predict(X))


LEVELS = ("Oak", "New\xa0York", "Le Mans", "Élève", "Ростов-на-Дону", "ΟΔΟΣ", "İzmir", "µg", "μg", "a.b*")
SPELLINGS = [
    *LEVELS,
    *(
        "Oak\xa0",
        "\u2003oAK\t",
        "oak..",
        "oak. ",
        "oak .",
        ".oak",
        "Oaks",
        "new\xa0york",
        "New York",
        "Le  Mans",
    ),
    *("élÈve", "ростов-НА-дону", "οδος", "İZMIR", "ΜG", "A.B*", "axb", "NA\xa0", "\xa0", "", None),  # noqa: RUF001
]


@pytest.fixture(scope="module")
def towns():
    spelling = Spelling(Holds.TEXT, GAPS, any_case=True)
    inputs = [Input("town", View.CATEGORY, levels=LEVELS, spelling=spelling)]
    inputs += [Input("town", View.MISSING, spelling=spelling)]
    inputs += [Input("gene", View.CATEGORY, levels=("Aa", "aa"), spelling=Spelling(Holds.TEXT, GAPS))]
    features = [effect(0, 1.0 + np.arange(len(LEVELS))), effect(2, [1000, 2000])]
    features += [parse('town == "Oak"', inputs), as_float(column(1, Kind.BOOL))]
    model = model_of(features, [1, 1, 0.5, 100], inputs=inputs)
    table = pd.DataFrame({"town": SPELLINGS, "gene": np.resize(["Aa", "aa", "AA", "aa "], len(SPELLINGS))})
    return model, table, engines.run_model(model, table)["prediction"]


def test_a_level_is_matched_in_just_the_spellings_that_predict_matches(predictions, towns):
    model, table, expected = towns
    assert expected[len(LEVELS)] % 1000 == 1.5
    np.testing.assert_array_equal(predictions(model, table), expected)


def test_onnx_matches_those_spellings_too(towns):
    model, table, expected = towns
    np.testing.assert_array_equal(engines.run_onnx(model, table)["prediction"], expected)
