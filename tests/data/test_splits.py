import numpy as np
import pytest

from feat.data.splits import RowStructure, fold_numbers, hold_out, split_for_test


def test_a_fifth_of_each_class_is_held_out():
    classes = np.repeat([0, 1, 2, 3], [300, 200, 2, 1])
    held = hold_out(RowStructure(len(classes), classes), seed=0)
    assert np.bincount(classes, held).tolist() == [60, 40, 1, 0]


@pytest.mark.parametrize("seed", range(20))
def test_groups_stay_whole_and_every_class_stays_in_the_search(seed):
    generator = np.random.default_rng(seed)
    groups = generator.integers(generator.integers(15, 60), size=200)
    classes = np.unique(generator.geometric(0.6, size=200), return_inverse=True)[1]
    held = hold_out(RowStructure(200, classes, groups), seed)
    assert not set(groups[held]) & set(groups[~held])
    assert set(classes[~held]) == set(classes)
    assert 0.05 < held.mean() < 0.4


def test_the_held_rows_are_those_that_stored_checkpoints_were_made_without():
    rows = np.arange(30)
    assert rows[hold_out(RowStructure(30, rows % 2, rows // 3), seed=0)].tolist() == [6, 7, 8, 24, 25, 26]


def test_folds_are_even_by_class_and_keep_groups_whole():
    rows = np.arange(400)
    classes, groups = (rows >= 320).astype(int), rows // 4
    folds = fold_numbers(RowStructure(400, classes, groups), 4, seed=0)
    assert np.bincount(folds).tolist() == [100] * 4 and np.bincount(folds, classes).tolist() == [20] * 4
    assert (folds.reshape(100, 4) == folds[::4, None]).all()


def test_folds_go_forward_and_never_part_one_time():
    times = np.random.default_rng(0).permutation(400) // 10
    stores = np.arange(400) % 7
    for groups in None, stores:
        assert (fold_numbers(RowStructure(400, None, groups, times), 4, seed=0) == times // 10).all()


def test_brief_groups_go_forward_whole():
    groups = np.arange(400) // 4
    times = groups + 3 * (np.arange(400) % 4)
    assert set(groups[split_for_test(RowStructure(400, None, groups, times), 0.25, seed=0).test]) == set(
        range(75, 100)
    )


def test_a_class_that_comes_late_stays_in_the_search():
    classes = np.r_[np.arange(97) % 2, 2, 2, 2]
    assert np.flatnonzero(hold_out(RowStructure(100, classes, None, np.arange(100)), 0)).tolist() == list(
        range(80, 97)
    )
