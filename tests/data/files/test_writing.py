import csv
from functools import partial

import numpy as np
import openpyxl
import pandas as pd
import pytest

from feat.data.files import TableFile, table_writer, write_table
from feat.errors import InputError


@pytest.mark.parametrize("name", ["t.csv", "t.tsv", "t.csv.gz", "t.parquet"])
def test_pieces_come_back_exactly(tmp_path, name):
    table = pd.DataFrame({"x": np.random.default_rng(0).normal(size=9), "label": ["a,b", 'q"', "é"] * 3})
    with table_writer(tmp_path / name) as write:
        write(table[:4])
        write(table[4:])
    read = TableFile(tmp_path / name).read()
    if name != "t.parquet":  # feat reads as pandas does, which before version 3 can miss a last digit
        by_pandas = partial(pd.read_csv, tmp_path / name, sep="\t" if name == "t.tsv" else ",")
        assert read.x.tolist() == by_pandas().x.tolist()
        read["x"] = by_pandas(float_precision="round_trip").x.to_numpy()
    assert read.to_dict("list") == table.to_dict("list")


def test_text_never_becomes_a_spreadsheet_formula(tmp_path):
    labels = ["=1+1", "+A1", "-x + 1", "@SUM(A1)", "\t=1", "a\r=1", "-1.5", "oak"]
    write_table(pd.DataFrame({"=name": labels, "x": -1.0}), tmp_path / "t.csv")
    with (tmp_path / "t.csv").open(newline="") as stream:
        names, numbers = zip(*csv.reader(stream), strict=True)
    assert names == ("'=name", "'=1+1", "'+A1", "'-x + 1", "'@SUM(A1)", "'\t=1", "a\n=1", "-1.5", "oak")
    assert set(numbers[1:]) == {"-1.0"}


@pytest.mark.parametrize("name", ["t.csv", "t.parquet", "t.xlsx"])
def test_a_failure_leaves_the_earlier_file(tmp_path, name):
    (tmp_path / name).write_text("earlier")
    with pytest.raises(InputError), table_writer(tmp_path / name) as write:
        write(pd.DataFrame({"x": [1.0]}))
        raise InputError("bad line")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


def test_a_workbook_keeps_text_as_text_and_refuses_too_many_rows(tmp_path):
    table = pd.DataFrame({"=name": ["=1+1", "#N/A", "007"], "key": [2**60 + 1, 1, 2], "x": [0.5, np.nan, 2]})
    write_table(table.assign(at=pd.Timestamp("2024-01-01 09:00", tz="Asia/Tokyo")), tmp_path / "t.xlsx")
    sheet = openpyxl.load_workbook(tmp_path / "t.xlsx").active
    assert [(cell.value, cell.data_type) for cell in sheet["A"]] == [
        (t, "s") for t in ["=name", *table["=name"]]
    ]
    assert [cell.value for cell in sheet[2][1:]] == [str(2**60 + 1), 0.5, pd.Timestamp("2024-01-01")]
    with pytest.raises(InputError, match="at most 1,048,576 rows"):
        write_table(pd.DataFrame({"x": np.zeros(2**20)}), tmp_path / "t.xlsx")
