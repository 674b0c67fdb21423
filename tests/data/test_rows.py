import numpy as np
import pytest

from feat.data.rows import content_order, row_hashes, sample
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
    order = content_order(row_hashes([column], ALONE), seed=0)
    assert column[order][:1000].mean() == pytest.approx(0.5, abs=0.06)
