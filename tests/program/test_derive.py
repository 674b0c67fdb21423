import numpy as np
import pytest

from feat.program.derive import derivatives, free_weights, with_weights
from feat.program.evaluate import evaluate
from tests.programs import every_node, random_columns

ROWS = 40
STEP = 1e-6


@pytest.mark.parametrize("seed", range(8))
def test_derivatives_equal_finite_differences(seed):
    rng = np.random.default_rng(seed)
    columns, compared = random_columns(rng, ROWS), 0
    for formula in every_node(rng, depth=3):
        present = np.array([weight.value for weight in free_weights(formula)])
        assert with_weights(formula, iter(present)) == formula
        for nudge, slope in zip(STEP * np.eye(len(present)), derivatives(formula, columns), strict=True):
            low, high = (
                evaluate(with_weights(formula, iter(present + by)), columns, ROWS) for by in (-nudge, nudge)
            )
            with np.errstate(all="ignore"):
                tame = np.maximum(abs(low), abs(high)) < 1e3
                agrees = np.isclose(slope, (high - low) / (2 * STEP), rtol=1e-3, atol=1e-5)
            assert (tame & ~agrees).sum() <= 2, formula  # a row may lie on a kink or beside a pole
            compared += tame.sum()
    assert compared > 500
