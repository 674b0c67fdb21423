"""A model from `feat run` reads a raw table alike in `predict`, `feat predict` and every export."""

import warnings

import numpy as np
import pandas as pd
import pytest

import feat
from feat.cli import main
from feat.export.python import to_python
from tests.export import engines

ROWS = 120
TERMS = [
    'tree == "Oak"',
    'tree == "Épi"',
    "missing(tree)",
    'zip == "02134"',
    "dose",
    "missing(dose)",
    "price",
    "share",
    "days(sold)",
]
DRESSED = ["price", "share", "sold"]


@pytest.fixture(scope="module")
def case(tmp_path_factory):
    """The run's folder, the table's cells as text, the same with plain numbers and dates, and the truth."""
    rng, folder = np.random.default_rng(0), tmp_path_factory.mktemp("spellings")
    dose = np.where(rng.random(ROWS) < 0.2, np.nan, rng.integers(1, 9, ROWS))
    plain = pd.DataFrame(
        {
            "tree": rng.choice(["Oak", "Oak", "Oak", "oak", "Oak ", "Épi", "Épi", "Elm", "NA", "-999"], ROWS),
            "zip": rng.choice(["02134", "10001", "94110"], ROWS),
            "dose": np.nan_to_num(dose, nan=-999),
            "price": 1000.0 * rng.integers(-900, 900, ROWS),
            "share": rng.integers(0, 99, ROWS) / 100,
            "sold": pd.Timestamp("1998-01-01") + pd.to_timedelta(rng.integers(0, 2000, ROWS), "D"),
        }
    )
    raw = plain.assign(
        price=[f"${x:,.0f}" if x >= 0 else f"(${-x:,.0f})" for x in plain.price],
        share=[f"{x:.0%}" for x in plain.share],
        sold=plain.sold.dt.strftime("%d.%m.%y"),
    )
    y = (
        3 * plain.tree.isin(["Oak", "oak", "Oak "])
        - 4 * (plain.tree == "Épi")
        + 2 * plain.tree.isin(["NA", "-999"])
    )
    y += 5 * (plain.zip == "02134") + np.nan_to_num(dose, nan=-3) + plain.price / 2e5 + 7 * plain.share
    y += (plain.sold - pd.Timestamp(0)).dt.days / 300
    raw.assign(y=y).to_csv(folder / "t.csv", index=False)
    settings = ["read.missing=[-999]", "read.text=[zip]", "test_size=0", f"model.starting_features={TERMS}"]
    settings += ["model.gens=0", "model.n_jobs=1", "model.device=cpu"]
    assert (
        main(["run", f"{folder}/t.csv", "--target=y", f"-o{folder}/run", *(f"--set={s}" for s in settings)])
        == 0
    )
    (folder / "run/config.yaml").unlink()  # the model file alone has to do
    for table in raw, plain:
        table.loc[:2, "tree"] = table.tree[:3].replace({"Oak": "OAK", "oak": "OAK", "Épi": "ÉPI"})
    return folder, raw, plain, y


@pytest.fixture(scope="module")
def model(case):
    return feat.load(case[0] / "run/model.json")


def test_predict_and_the_command_read_the_raw_table(case, model, tmp_path):
    folder, raw, plain, y = case
    raw.to_csv(tmp_path / "new.csv", index=False)
    for table in raw, plain, pd.read_csv(tmp_path / "new.csv"):
        np.testing.assert_allclose(model.predict(table), y, atol=1e-6)
    assert main(["predict", f"{folder}/run", f"{tmp_path}/new.csv", f"-o{tmp_path}/out.csv"]) == 0
    np.testing.assert_allclose(pd.read_csv(tmp_path / "out.csv").prediction, y, atol=1e-6)
    assert "'($" in model.get_model() and "1940 to 2039" in model.get_model()


def test_exported_python_reads_the_raw_table_and_warns_of_nothing(case, model):
    with warnings.catch_warnings(action="error"):
        to_python(model._fit.model)
    np.testing.assert_allclose(
        engines.run_python(model._fit.model, case[1])["prediction"], case[3], atol=1e-6
    )


@pytest.mark.filterwarnings("ignore:The .* export needs column")
def test_every_export_reads_levels_and_gap_codes(case, model, run):
    np.testing.assert_allclose(run(model._fit.model, case[2])["prediction"], case[3], atol=1e-6)


@pytest.mark.filterwarnings("ignore:The .* export needs column")
@pytest.mark.parametrize("kind", [int, float])
def test_a_database_may_hold_a_postcode_as_a_number(case, model, kind):
    found = engines.run_sqlite(model._fit.model, case[2].astype({"zip": kind}))
    np.testing.assert_allclose(found["prediction"], case[3], atol=1e-6)


def test_an_export_names_the_columns_that_it_needs_converted(model):
    with pytest.warns(UserWarning) as caught:
        texts = model.to_sql().partition("WITH")[0], model.to_onnx().doc_string
    assert len(caught) == 2 * len(DRESSED)
    for text in texts:
        assert [line.split("'")[1] for line in text.splitlines()] == DRESSED
        assert "0.12 for 12%" in text and "the day first" in text


def test_a_workbook_reads_money_as_text_and_asks_for_dates(case, model, office, tmp_path):
    with pytest.warns(UserWarning, match="needs column 'sold' as dates") as caught:
        found = engines.run_excel(office, tmp_path, model._fit.model, case[1].assign(sold=case[2].sold))
    assert len([each for each in caught if "needs column" in str(each.message)]) == 1
    np.testing.assert_allclose(found["prediction"], case[3], atol=1e-6)
