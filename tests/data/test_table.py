import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from feat.data.schema import Schema
from feat.data.table import MAX_COLUMNS, as_table, distinct_names, match
from feat.errors import InputError

ROWS = [[1.0, 2.0], [3.0, 0.0]]


@pytest.mark.parametrize(
    "form", [list, np.array, np.ma.array, pd.DataFrame, sparse.coo_array, sparse.csc_matrix, sparse.lil_array]
)
def test_every_form_without_names_gives_the_same_columns(form):
    table = as_table(form(ROWS))
    assert (table.names, table.named) == (("x0", "x1"), False)
    assert table.column("x1").tolist() == [2, 0]


def test_a_list_keeps_its_numbers_beside_text():
    table = as_table([[1.5, "a"], [2.5, "b"]])
    assert table.column("x0").tolist() == [1.5, 2.5]


def test_other_libraries_tables_are_converted():
    arrow = pytest.importorskip("pyarrow")
    assert as_table(arrow.table({"a": [1, 2]})).column("a").tolist() == [1, 2]


def test_names_become_distinct_text():
    assert distinct_names(["a", "a", "a.1", 7, "a", "7"]) == ("a", "a.2", "a.1", "7", "a.3", "7.1")


@pytest.mark.parametrize(
    ("X", "message"),
    [
        ([1, 2, 3], "Reshape your data"),
        ([[1, 2], [3]], "differ in length"),
        (np.zeros((3, 0)), "0 feature"),
        (np.zeros((1, MAX_COLUMNS + 1)), "the limit is 100,000"),
        (np.zeros((2, 2), dtype=complex), "Complex data"),
    ],
)
def test_what_is_not_a_table_is_refused(X, message):
    with pytest.raises(InputError, match=message):
        as_table(X)


def test_a_missing_column_is_named_with_its_likely_spelling():
    table = as_table(pd.DataFrame({"Price": [1], "size": [2]}))
    with pytest.raises(InputError, match=r"reads: 'price'\. Did you mean 'Price'"):
        match(table, Schema(("price", "size"), named=True), ["price"], "model")


def test_numbered_columns_are_matched_by_number():
    frame = pd.DataFrame(ROWS)
    moved = match(as_table(frame[[1, 0]]), Schema(("x0", "x1"), named=False), ["x0"], "model")
    assert moved.column("x0").tolist() == [1, 3]
    restored = match(as_table(frame), Schema(("1", "0"), named=True), ["0"], "model")
    assert restored.column("0").tolist() == [1, 3]
