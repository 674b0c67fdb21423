import numpy as np
import pytest

from feat.data.inputs import Kind
from feat.program.derive import derivatives
from feat.program.evaluate import evaluate
from feat.program.expression import apply, column
from feat.program.nodes import EVOLVED, Op
from feat.program.slopes import slope_formulas


@pytest.mark.parametrize("node", EVOLVED[Op.ADD :], ids=lambda node: node.name)
def test_formulas_for_the_derivatives_give_their_values(node):
    rng = np.random.default_rng(0)
    columns = np.array([rng.normal(size=50), rng.integers(2, size=50), rng.integers(3, size=50)])
    leaves = [column(kind, kind, (at + 0.3) * (kind == Kind.FLOAT)) for at, kind in enumerate(node.inputs)]
    weights = [0.7 if kind == Kind.FLOAT else 1.0 for kind in (*node.inputs[-2:], Kind.FLOAT)]
    inner = apply(node.op, *leaves, w0=weights[0], w1=weights[1])
    feature = apply(
        Op.MUL, column(0, shift=2.0), inner if node.output == Kind.FLOAT else apply(Op.B2F, inner)
    )
    for formula, expected in zip(slope_formulas(feature), derivatives(feature, columns), strict=True):
        np.testing.assert_allclose(evaluate(formula, columns, 50), expected, rtol=1e-12)
