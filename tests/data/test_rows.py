import numpy as np
import pytest

from feat.data.rows import content_order, hold_out, row_hashes, sample
from feat.threads import ALONE


def test_a_sample_keeps_rare_classes_without_changing_their_share():
    classes = np.repeat([0, 1, 2, 3], [60_000, 39_000, 998, 2])
    rows, shares = sample(len(classes), 1000, classes, seed=0)
    assert len(np.unique(rows)) == 1000
    totals = np.bincount(classes[rows], shares)
    assert totals[2:] == pytest.approx([998, 2])
    assert totals[:2] == pytest.approx([60_000, 39_000], rel=0.1)


def test_equal_rows_are_spread_through_the_order():
    column = np.repeat([0.0, 1.0], 5000)
    assert column[content_order(row_hashes([column], ALONE), seed=0)][:1000].mean() == pytest.approx(
        0.5, abs=0.06
    )


def test_a_fifth_of_each_class_is_held_out():
    classes = np.repeat([0, 1, 2, 3], [300, 200, 2, 1])
    held = hold_out(len(classes), None, classes, seed=0)
    assert np.bincount(classes, held).tolist() == [60, 40, 1, 0]


@pytest.mark.parametrize("seed", range(20))
def test_groups_stay_whole_and_every_class_stays_in_the_search(seed):
    generator = np.random.default_rng(seed)
    groups = generator.integers(generator.integers(15, 60), size=200)
    classes = np.unique(generator.geometric(0.6, size=200), return_inverse=True)[1]
    held = hold_out(200, groups, classes, seed)
    assert not set(groups[held]) & set(groups[~held])
    assert set(classes[~held]) == set(classes)
    assert 0.05 < held.mean() < 0.4
