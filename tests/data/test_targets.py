import numpy as np
import pandas as pd
import pytest

from feat.data.targets import class_target, class_weights, group_column, number_target, sample_weights
from feat.errors import InputError


@pytest.mark.parametrize(
    "y",
    [["b", "a", "b"], [True, False, True], np.array([9, 3, 9], "int8"), [2.0, 1.0, 2.0], ["b", 1, "b"]],
)
def test_labels_come_back_as_given(y):
    target = class_target(y, None, 3)
    restored = target.labels[target.values].tolist()
    assert restored == list(y)
    assert [type(label) for label in restored] == [type(label) for label in pd.Series(y).tolist()]


def test_targets_keep_their_names():
    assert number_target(pd.Series([1, 2], name="price"), None, 2).names == ("price",)
    assert number_target(np.zeros((2, 2)), None, 2).names == ("y0", "y1")


def test_a_row_without_weight_needs_no_target():
    assert number_target([1, np.nan], np.array([1.0, 0.0]), 2).values[0, 0] == 1


def test_balanced_classes_count_the_sample_weights():
    target, weights = class_target(["a", "a", "b"], None, 3), np.array([1.0, 2.0, 1.0])
    assert class_weights("balanced", target, weights).tolist() == pytest.approx([2 / 3, 2])
    assert class_weights({"b": 4}, target, None).tolist() == [1, 4]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: number_target([1, None, 3], None, 3), "missing or infinite in 1 of 3 rows, first at row 1"),
        (lambda: number_target(["a", "b"], None, 2), "use FeatClassifier"),
        (lambda: number_target([1, 2], None, 3), "X has 3 rows but y has 2"),
        (lambda: class_target([0.5, 1.5], None, 2), "Use FeatRegressor"),
        (lambda: class_target(["a", None], None, 2), "missing"),
        (lambda: class_target(np.arange(300), None, 300), "300 classes, and the limit is 256"),
        (lambda: class_weights({"okk": 2}, class_target(["oak", "elm"], None, 2), None), "not a class"),
        (lambda: class_weights({"oak": -1}, class_target(["oak", "elm"], None, 2), None), "0 or more"),
        (lambda: sample_weights([1, -1], 2), "-1.0 at row 1"),
        (lambda: sample_weights([0, 0], 2), "Every sample_weight is zero"),
        (lambda: group_column(["a", None], 2), "Give every row a group"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_a_survival_array_is_no_target_for_a_regressor():
    y = np.array([(True, 3.0), (False, 5.0)], dtype=[("event", bool), ("time", float)])
    with pytest.raises(InputError, match="Use FeatSurvival"):
        number_target(y, None, 2)
