import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from feat.data import encode as encoding
from feat.data.encode import encode, runs
from feat.data.inputs import Input, View
from feat.data.table import as_table
from feat.errors import InputError


def read(values, source, lenient=()):
    return encode(as_table(pd.DataFrame({"c": values})), source, lenient).tolist()


@pytest.mark.parametrize("levels", [(1.0, 2.0), ("1", "2")])
@pytest.mark.parametrize(
    "values",
    [
        [2, 1, 7, None],
        ["2", "1", "7", ""],
        pd.array([2, 1, 7, None], dtype="Int8"),
        pd.Categorical([2, 1, 7, None], categories=[7, 2, 1]),
        pd.Series([2.0, "1", "new", np.nan], dtype=object),
    ],
)
def test_a_level_is_found_whatever_its_dtype(levels, values):
    assert read(values, Input("c", View.CATEGORY, levels=levels)) == [1, 0, -1, -1]


def test_text_levels_that_are_the_same_number_stay_apart():
    assert read(["01", "1", "001"], Input("c", View.CATEGORY, levels=("01", "1"))) == [0, 1, -1]


@pytest.mark.parametrize("values", [[True, False, None], [1, 0, np.nan], ["TRUE", "false", ""]])
def test_a_bool_is_read_whatever_its_dtype(values):
    assert read(values, Input("c", View.BOOL, fill=1.0)) == [1, 0, 1]


@pytest.mark.parametrize("view", [View.NUMBER, View.BOOL, View.DAYS, View.HOUR, View.SLOPE])
@pytest.mark.parametrize("gap", [None, np.nan, pd.NaT])
def test_a_column_of_nothing_but_gaps_gets_the_fill(view, gap):
    assert read([gap, gap], Input("c", view, fill=1.0)) == [1, 1]


@pytest.mark.parametrize("view", [View.NUMBER, View.BOOL, View.DAYS, View.MEAN])
def test_a_cell_that_cannot_be_read_names_its_column(view):
    with pytest.raises(InputError, match="Column 'c'"):
        read(["abc"], Input("c", view))


def test_a_lenient_column_reads_other_text_as_a_gap():
    assert read(["1", "?"], Input("c", fill=5.0), {"c"}) == [1, 5]
    assert read(["1", "?", "2024-01-01"], Input("c", View.MISSING), {"c"}) == [0, 1, 0]


def test_arrow_dtypes_are_read():
    pytest.importorskip("pyarrow")
    frame = pd.DataFrame({"c": pd.to_datetime(["1970-01-03", None], utc=True), "d": [1.5, None]})
    frame["e"] = pd.to_timedelta([2, None], unit="D")
    table = as_table(frame.convert_dtypes(dtype_backend="pyarrow"))
    sources = Input("c", View.DAYS), Input("d"), Input("e")
    assert [encode(table, source).tolist() for source in sources] == [[2, 0], [1.5, 0], [2, 0]]


@pytest.mark.parametrize("form", [np.asarray, pd.DataFrame, sparse.csr_array])
@pytest.mark.parametrize("rows", [0, 1, 7, 8, 45])
def test_runs_cover_every_row_once(monkeypatch, form, rows):
    monkeypatch.setattr(encoding, "RUN_ROWS", 7)
    monkeypatch.setattr(encoding, "SLAB_CELLS", 14)
    X = np.arange(rows * 3).reshape(rows, 3)
    parts = list(runs(as_table(form(X)), {5: Input("x2")}))
    assert sum(count for _, count in parts) == rows
    assert np.concatenate([columns[5] for columns, _ in parts]).tolist() == X[:, 2].tolist()
