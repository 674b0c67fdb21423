from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GroupShuffleSplit, train_test_split

from feat.cli.config import load_config
from feat.cli.dataset import Dataset
from feat.errors import InputError

ROWS = np.arange(60)


def load(table, *changes, task=None):
    pd.DataFrame({"x": ROWS, **table}).to_csv("t.csv", index=False)
    dataset = Dataset(load_config(Path("t.csv"), ["y"], None, changes))
    return *dataset.load(task), " ".join(dataset.notes)


@pytest.mark.parametrize(
    ("y", "task"),
    [
        (ROWS / 7, "regression"),
        (ROWS, "regression"),
        (ROWS % 3 / 2, "regression"),
        (ROWS % 3, "classification"),
        (ROWS % 2 == 0, "classification"),
        (["oak", "None"] * 30, "classification"),
    ],
)
def test_the_task_follows_the_target_and_the_split_is_scikit_learns(y, task):
    found, train, test, _ = load({"y": y}, "model.random_state=4")
    expected = train_test_split(ROWS, random_state=4, stratify=y if task == "classification" else None)
    assert found == task
    assert [train.X.x.tolist(), test.X.x.tolist()] == [rows.tolist() for rows in expected]


def test_a_class_of_one_row_is_learned_from():
    _, train, test, _ = load({"y": ["oak"] * 30 + ["elm"] * 29 + ["yew"]})
    assert "yew" in set(train.y) and len(train) + len(test) == 60


def test_a_group_stays_on_one_side_and_is_not_learned_from():
    _, train, test, _ = load({"y": ROWS / 7, "patient": ROWS // 3, "w": 2}, "group=patient", "weight=W")
    assert not set(train.groups) & set(test.groups)
    assert list(train.X) == ["x"] and set(train.weights) == {2}
    splitter = GroupShuffleSplit(1, test_size=0.25, random_state=0)
    assert test.X.x.tolist() == next(splitter.split(ROWS, groups=ROWS // 3))[1].tolist()


def test_rows_without_a_target_are_left_out_and_counted():
    _, train, test, notes = load({"y": [None, None, *ROWS[2:] % 2]}, "test_size=0")
    assert len(train) == 58 and test is None and "no target: 2" in notes
    assert train.y.dtype == np.int64


def test_a_test_file_is_typed_as_the_training_file():
    Path("test.csv").write_text("y;CODE;x\n1;007;5\n0;007;6\n")
    _, train, test, _ = load({"y": ROWS % 2, "code": ["007", "A", "B"] * 20}, "test_data=test.csv")
    assert len(train) == 60
    assert test.X.to_dict("list") == {"x": [5, 6], "code": ["007", "007"]} and test.y.tolist() == [1, 0]


@pytest.mark.parametrize(
    ("table", "change", "message"),
    [
        ({"y": ROWS, "w": [1, -1] * 30}, "weight=w", "'w' on line 3 of t.csv"),
        ({"y": ROWS, "g": ["a", None] * 30}, "group=g", "'g' is missing on line 3"),
        ({"y": ROWS, "g": 1}, "group=g", "With 1 group"),
        ({"y": ["a", "b"] * 30}, "drop=[]", "set task to classification"),
        ({"y": None}, "drop=[]", "No row of t.csv has a value for 'y'"),
    ],
)
def test_faulty_roles_are_named(table, change, message):
    with pytest.raises(InputError, match=message):
        load(table, change, task="regression")


def test_a_target_of_identifiers_is_refused_before_the_fit():
    with pytest.raises(InputError, match="not an identifier"):
        load({"y": [f"k{row}" for row in ROWS]})
