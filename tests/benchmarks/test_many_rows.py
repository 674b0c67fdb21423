import numpy as np
import pytest

from benchmarks import many_rows


def test_the_weak_terms_have_six_times_as_much_noise_as_signal():
    X, X_test, y, y_test = many_rows.weak_terms(60_000)
    truth = many_rows.weak_truth(30)
    np.testing.assert_array_equal(truth(X_test), y_test)
    assert (y_test.std(), (y - truth(X)).std()) == pytest.approx((1, 6), rel=0.03)
