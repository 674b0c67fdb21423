import os
from io import StringIO
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import feat
from feat.cli.terminal import file_progress
from feat.data.files import reading


@pytest.fixture
def small_pieces(monkeypatch):
    monkeypatch.setattr(reading, "PIECE_CELLS", 300)


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_pieces_give_the_values_of_one_piece(house_run, houses, command, small_pieces, suffix):
    model = feat.load(house_run[0] / "model.json")
    getattr(houses.iloc[:, ::-1].drop(columns="price"), f"to_{suffix}")(f"new.{suffix}", index=False)
    for name, expected in [
        ("predict", model.predict(houses)[:, None]),
        ("transform", model.transform(houses)),
    ]:
        outcome = command(name, house_run[0], f"new.{suffix}", "-o", "out.parquet")
        assert outcome.out == "" and "Wrote 200 rows" in outcome.err
        np.testing.assert_array_equal(pd.read_parquet("out.parquet"), expected)
    assert list(pd.read_parquet("out.parquet")) == list(model.features_["name"])


def test_another_row_of_the_front(house_run, houses, command, refused):
    folder, table = house_run[0], house_run[0].parent / "houses.csv"
    predicted = pd.read_csv(StringIO(command("predict", folder / "model.json", table, "--row", 0).out))
    np.testing.assert_allclose(
        predicted.prediction, feat.load(folder / "model.json").select(0).predict(houses)
    )
    assert "no row 999" in refused("predict", folder, table, "--row", 999)


def test_classes_come_with_their_probabilities(penguin_run, configs, command):
    table = configs.parent / "examples/data/penguins.csv"
    model, X = feat.load(penguin_run / "model.json"), pd.read_csv(table)
    predicted = pd.read_csv(StringIO(command("predict", penguin_run, table).out))
    assert predicted.pop("prediction").tolist() == model.predict(X).tolist()
    assert list(predicted) == ["probability_Adelie", "probability_Chinstrap", "probability_Gentoo"]
    np.testing.assert_allclose(predicted, model.predict_proba(X), atol=1e-15)


def test_a_late_bad_cell_leaves_the_earlier_output(house_run, houses, refused, small_pieces):
    houses.assign(**{"[bold]area": [*houses["[bold]area"][:-1], "big"]}).to_csv("new.csv", index=False)
    Path("out.csv").write_text("earlier")
    assert "Line 201 of new.csv: 'big'" in refused("predict", house_run[0], "new.csv", "-o", "out.csv")
    assert Path("out.csv").read_text() == "earlier" and len(list(Path().iterdir())) == 2


def test_faulty_arguments(house_run, houses, refused, command):
    houses.to_csv("new.csv", index=False, encoding="utf-16")
    assert "read.encoding" in refused("predict", house_run[0], "new.csv")
    assert command("predict", house_run[0], "new.csv", "--set", "read.encoding=utf-16").out.count("\n") == 201
    assert "also an input" in refused("predict", house_run[0], "new.csv", "-o", "new.csv")
    os.mkfifo("pipe")
    assert (
        "not a file" in refused("predict", house_run[0], "new.csv", "-o", "pipe") and Path("pipe").is_fifo()
    )
    assert "not a feat model" in refused("predict", "new.csv", "new.csv")
    houses.drop(columns="[bold]area").to_csv("new.csv", index=False)
    assert "'[bold]area' is not in new.csv" in refused("transform", house_run[0], "new.csv")


def test_a_model_fitted_on_an_array_takes_columns_by_position(command, refused):
    X = np.random.default_rng(0).normal(size=(50, 3))
    model = feat.FeatRegressor(gens=2, pop_size=32, n_jobs=1, random_state=0).fit(X, X[:, 2] * 3)
    model.save("m.json")
    pd.DataFrame(X, columns=list("abc")).to_csv("t.csv", index=False)
    predicted = pd.read_csv(StringIO(command("predict", "m.json", "t.csv").out))
    np.testing.assert_allclose(predicted.prediction, model.predict(X))
    pd.DataFrame(X[:, :2], columns=list("ab")).to_csv("t.csv", index=False)
    assert "3 columns without names" in refused("predict", "m.json", "t.csv")


def test_a_log_gets_a_line_of_progress_for_each_tenth(capsys):
    with file_progress(bar=True) as show:
        for rows in range(1, 1001):
            show(rows, rows / 1000)
    lines = capsys.readouterr().err.splitlines()
    assert len(lines) == 9 and lines[4] == " 50%  500 rows"


def test_predictions_come_with_their_reasons(house_run, houses, command):
    houses.to_csv("new.csv", index=False)
    assert command("predict", house_run[0], "new.csv", "--explain", "-o", "out.csv").status == 0
    written = pd.read_csv("out.csv")
    assert written.columns[:2].tolist() == ["prediction", "baseline"]
    assert {"from [bold]area", "from age"} < set(written.columns)
    assert not any("`" in name or "feat" in name for name in written.columns)
    assert written.iloc[:, 1:].sum(axis=1).tolist() == pytest.approx(written.prediction.tolist())


def test_each_class_has_its_reasons_once(command):
    X = pd.DataFrame({"town": list("abcdef") * 30, "size": range(180)})
    model = feat.FeatClassifier(required_features=["effect(town)"], gens=0, n_jobs=1)
    model.fit(X, list("xxyyzz") * 25 + list("xyzxyz") * 5).save("model.json")
    X.to_csv("new.csv", index=False)
    assert command("predict", "model.json", "new.csv", "--explain", "-o", "out.csv").status == 0
    written = pd.read_csv("out.csv")
    assert written.shape[1] == 1 + 3 + 3 + 3
    scores = written["baseline_y"] + written["from effect(town) to y"]
    assert scores.tolist() == pytest.approx(model.decision_function(X)[:, 1].tolist())


def test_a_run_s_report_shows_no_backticks_and_no_folders(house_run):
    page = (house_run[0] / "report.html").read_text(encoding="utf-8")
    assert "[bold]area" in page and "`[bold]" not in page
    assert "data: houses.csv" in page and house_run[0].parent.name not in page


@pytest.fixture(scope="module")
def keyed_run(houses, command, tmp_path_factory):
    folder = tmp_path_factory.mktemp("keyed")
    table = houses.assign(ref=[f"={k:03}" for k in range(200)], number=range(200), code="007")
    table.to_csv(folder / "t.csv", index=False)
    assert command("run", folder / "t.csv", "--target", "price", "-o", folder / "run").status == 0
    return folder / "run", folder / "t.csv", table


@pytest.mark.parametrize("suffix", ["parquet", "xlsx"])
def test_kept_columns_come_first_as_they_were_written(keyed_run, command, small_pieces, suffix):
    run, path, table = keyed_run
    keep = ["ref", "code", "town", "number"]
    outcome = command(
        "predict", run, path, *(f"--keep={name.upper()}" for name in keep), "-o", f"out.{suffix}"
    )
    assert "--keep" not in outcome.err
    found = pd.read_parquet("out.parquet") if suffix == "parquet" else pd.read_excel("out.xlsx", dtype=object)
    assert list(found) == [*keep, "prediction"]
    expected = table[keep].astype({"number": str if suffix == "parquet" else int})
    assert found[keep].to_numpy().tolist() == expected.to_numpy().tolist()
    np.testing.assert_allclose(found.prediction.astype(float), feat.load(run / "model.json").predict(table))


def test_an_identifier_is_kept_only_when_asked_for_and_the_command_says_how(keyed_run, command, refused):
    run, path, _ = keyed_run
    outcome = command("predict", run, path)
    assert outcome.out.startswith("prediction\n") and "add --keep ref" in outcome.err
    assert command("transform", run, path, "--keep", "code").out.splitlines()[1].startswith("007,")
    assert "add --keep ref" in command("export", run, "--to", "sql").err
    assert '"ref"' in command("export", run, "--to", "sql", "--keep", "ref").out
    assert "Did you mean 'ref'" in refused("predict", run, path, "--keep", "reff")
    assert "for --to sql" in refused("export", run, "--to", "python", "--keep", "ref")


def test_the_command_counts_new_levels_and_values_outside_the_training_range(house_run, houses, command):
    houses.assign(town=["Ayr"] * 150 + [None] * 50, age=500).to_csv("new.csv", index=False)
    err = command("predict", house_run[0], "new.csv").err
    assert "new to the model, or was rare: 150 of 200 in 'town'." in err
    assert "learned from: 200 of 200 in 'age'" in err


@pytest.mark.filterwarnings("error")
def test_a_model_of_version_1_reads_a_file_as_it_did(command):
    Path("new.csv").write_text("x0;x1;x2;town\n1,5;2;0;bath.\n-999;2;0;NA\n")
    model = Path(__file__).parents[1] / "model/version-1.json"
    assert command("predict", model, "new.csv", "--set=read.missing=[-999]").out == "prediction\n10.0\n2.0\n"
    with pytest.warns(UserWarning, match="No value of column 'town'"):
        assert feat.load(model).predict(pd.DataFrame({"x0": [1.5], "x1": 2, "x2": 0, "town": "bath"})) == [7]


def test_a_row_of_empty_cells_keeps_later_rows_in_their_places(house_run, houses, command):
    table = houses[:3].reindex([0, -1, 1, 2])
    table.to_csv("new.csv", index=False)
    outcome = command("predict", house_run[0], "new.csv")
    expected = feat.load(house_run[0] / "model.json").predict(table)
    np.testing.assert_allclose(pd.read_csv(StringIO(outcome.out)).prediction, expected)
    assert "every column that the model reads: 1." in outcome.err


def test_another_sheet_of_the_runs_workbook_is_read_from_its_top(houses, command):
    with pd.ExcelWriter("book.xlsx") as book:
        houses.to_excel(book, sheet_name="sold", index=False, startrow=2)
        houses[:9].to_excel(book, sheet_name="new", index=False)
    assert command("run", "book.xlsx", "--target=price", "--set=read.skip_rows=2").status == 0
    printed = command("predict", "runs/book", "book.xlsx", "--set=read.sheet=new").out
    expected = feat.load("runs/book/model.json").predict(houses[:9])
    np.testing.assert_allclose(pd.read_csv(StringIO(printed)).prediction, expected)


def test_per_cents_without_their_sign_are_refused_and_large_ones_are_not(command, refused):
    rates = np.arange(50, 250) / 10
    pd.DataFrame({"rate": [f"{rate}%" for rate in rates], "y": 2 * rates}).to_csv("t.csv", index=False)
    assert command("run", "t.csv", "--target=y").status == 0
    Path("bare.csv").write_text("rate,y\n12.5,25\n20,40\n")
    assert "divide them by 100" in refused("predict", "runs/t", "bare.csv")
    assert "divide them by 100" in refused("run", "t.csv", "--target=y", "--set=test_data=bare.csv")
    for cell, expected in ("0.125", 25), ("150%", 300):
        Path("new.csv").write_text(f"rate\n{cell}\n")
        assert float(command("predict", "runs/t", "new.csv").out.split()[1]) == pytest.approx(expected)
