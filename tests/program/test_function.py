import pickle

import numpy as np
import pytest
from sklearn.base import clone

from feat.errors import InputError
from feat.program.evaluate import evaluate
from feat.program.function import Function
from feat.program.nodes import Op
from feat.program.parse import parse
from tests.programs import INPUTS, random_columns

HYPOT = Function("hypot", "sqrt(a**2 + b**2)")


def test_arguments_are_unshifted_leaves_in_alphabetical_order():
    template = Function("rate", "(b + 1)/a").template
    assert evaluate(template, np.array([[2.0], [5.0]]), 1) == [3.0]
    assert [part.w1 for part in template.walk() if part.op == Op.COLUMN] == [0, 0]


def test_a_formula_can_call_it():
    columns = x, y, _, smoker, _ = random_columns(np.random.default_rng(0), 20)
    gate = Function("gate", "where(a < 1, 2*b, -b) + 1")
    found = evaluate(parse("hypot(2*x0, x1 - 1) * gate(3*x0, smoker)", INPUTS, [HYPOT, gate]), columns, 20)
    np.testing.assert_allclose(found, np.hypot(2 * x, y - 1) * (np.where(3 * x < 1, 2, -1) * smoker + 1))
    with pytest.raises(InputError, match="takes 2 arguments"):
        parse("hypot(x0)", INPUTS, [HYPOT])


def test_it_pickles_and_clones():
    for copy in (pickle.loads(pickle.dumps(HYPOT)), clone([HYPOT], safe=False)[0]):
        assert (copy, copy.template) == (HYPOT, HYPOT.template)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("my f", "a*b", "one word"),
        ("sin", "a*b", "built in"),
        ("f", "2 + 3", "from its arguments"),
        ("f", "a", "from its arguments"),
        ("f", "sqr(a)", "Did you mean 'sqrt'"),
        ("f", np.hypot, "is text"),
    ],
)
def test_a_bad_function_is_refused_at_once(name, text, message):
    with pytest.raises(InputError, match=message):
        Function(name, text)
