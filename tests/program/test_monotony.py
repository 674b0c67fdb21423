from dataclasses import replace

import numpy as np
import pytest

from feat.data.inputs import Input
from feat.model.fitted import Feature
from feat.program.guards import held_in_training, holding
from feat.program.monotony import HeldTerm, never_falls
from feat.program.parse import parse
from feat.program.ranges import Span
from feat.program.simplify import simplify
from tests.programs import INPUTS, every_node, random_columns, random_expression

AGE = [Input("age", span=(18, 90)), Input("dose", span=(1, 5)), Input("change", span=(-1, 1))]
WILD = np.array([0, 1e-300, 1e-9, 0.5, 4, 30, 800, 1e9, 1e110, 1e160, 1e300])


def proved(texts, coef, held=True, bounds=None):
    formulas = [parse(text, AGE) for text in texts]
    terms = [HeldTerm(each, held_in_training(each, AGE) if held else (), bounds) for each in formulas]
    return never_falls(terms, coef, 0, AGE[0])


@pytest.mark.parametrize(
    ("texts", "coef", "expected"),
    [
        (["age", "sin(dose)"], [1, -5], True),
        (["age"], [-1], False),
        (["log(age)", "age > 65", "sqrt(age - 18)", "age*dose", "dose/age"], [1, 1, 1, 1, -1], True),
        (["age", "max(0, age - 40)"], [1, -0.9], True),
        (["age", "max(0, age - 40)"], [1, -1.1], False),
        (["max(0, age - 30)", "max(0, age - 60)"], [1, -0.9], True),
        (["age", "age > 65"], [100, -0.001], False),
        (["age*change"], [1], False),
        (["age*change", "age"], [1, 1.5], True),
        (["(age - 50)**2"], [1], False),
        (["1/(age - 50)"], [-1], False),
        (["tanh(0.1*age - 5)*(dose > 2)"], [1], True),
    ],
)
def test_what_is_proved(texts, coef, expected):
    assert proved(texts, coef) == expected


def test_a_proof_covers_rows_beyond_the_training_range():
    for text in ["log(age)", "age**2", "age*dose", "exp(0.1*age)"]:  # the last overflows, and takes its fill
        assert proved([text], [1]) and not proved([text], [1], held=False)
    assert proved(["age", "max(0, age - 40)", "age > 65"], [1, -0.5, 1], held=False)
    assert not proved(["age", "max(0, age - 40)"], [1, -0.5], held=False, bounds=(0, 60))


@pytest.mark.parametrize("seed", range(12))
def test_what_is_proved_holds_on_any_row(seed):
    rng = np.random.default_rng(seed)
    spans = [tuple(sorted(rng.uniform(-2, 4, 2))) for _ in range(3)]
    inputs = [*(replace(item, span=span) for item, span in zip(INPUTS, spans, strict=False)), *INPUTS[3:]]
    count = 0
    for first in [*every_node(rng, 1), *every_node(rng, 2), *every_node(rng, 3)]:
        formulas = [first, random_expression(rng, 1)][: rng.integers(1, 3)]
        terms = [
            HeldTerm(
                each, held_in_training(each, inputs) * (rng.random() < 0.8), rng.choice([None, 1]) and (-1, 2)
            )
            for each in formulas
        ]
        coef = rng.normal(size=len(terms))
        for number in sorted(first.columns - {4}):
            if not never_falls(terms, coef, number, inputs[number]):
                continue
            count += 1
            steps = [0, 1] if number == 3 else np.sort(np.r_[WILD, -WILD, np.linspace(*spans[number], 60)])
            rows = random_columns(rng, 30)
            rows[:3, :10] = rng.choice(np.r_[WILD, -WILD], (3, 10))
            columns = np.repeat(rows, len(steps), axis=1)
            columns[number] = np.tile(steps, 30)
            if not simplify(first, [Span()] * len(inputs)).columns:  # of `x - (x + 1)` only rounding is left
                continue
            features = [
                Feature(holding(each.expression, each.held), 0.3, 0, 0, each.bounds, 0) for each in terms
            ]
            parts = np.array([each.values(columns, columns.shape[1]) for each in features]) * coef[:, None]
            total, size = (each.sum(axis=0).reshape(30, -1) for each in (parts, abs(parts)))
            assert (np.diff(total) >= -1e-12 * (size[:, 1:] + size[:, :-1])).all(), (terms, coef, number)
    assert count >= 10
