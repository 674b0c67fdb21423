from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from feat.data.inputs import Input, View
from feat.inference.effects import column_effects, effect_table
from feat.model.fitted import Link
from feat.program.expression import effect
from feat.program.parse import parse
from feat.report.sentences import sentence
from tests.programs import model_of

INPUTS = (
    Input("age", fill=40, span=(20, 80)),
    Input("age", View.MISSING),
    Input("income", fill=50_000, span=(0, 350_000)),
    Input("smoker", View.BOOL),
    Input("town", View.CATEGORY, levels=("Ayr", "Bath", "Cork")),
    Input("start", View.DAYS, fill=19_000, span=(18_262, 19_723)),
)


def model(terms, link=Link.IDENTITY, **more):
    formulas = [parse(term, INPUTS) if isinstance(term, str) else term for term in terms]
    return model_of(formulas, list(terms.values()), inputs=INPUTS, link=link, **more)


def test_a_rating_table_has_a_factor_for_each_level_and_for_a_gap():
    fitted = model({"age": 0.01, "missing(age)": 0.3, effect(4, [0.5, -0.2, 0.1]): 1}, Link.LOG)
    table = effect_table(fitted, column_effects(fitted, None))
    assert table.columns.tolist() == ["column", "value", "effect", "factor"]
    towns, ages = (table[table.column == name] for name in ("town", "age"))
    assert dict(zip(towns.value, towns.effect, strict=True)) == {"Ayr": 0.5, "Bath": -0.2, "Cork": 0.1}
    np.testing.assert_allclose(ages.factor[:-1], np.exp(0.01 * (ages.value[:-1].astype(float) - 40)))
    assert pd.isna(ages.value.iloc[-1]) and ages.effect.iloc[-1] == pytest.approx(0.3)


def test_an_effect_is_averaged_over_the_rows():
    columns = np.zeros((len(INPUTS), 4))
    columns[0], columns[3] = [20, 30, 50, 60], [1, 1, 1, 0]
    fitted = model({"smoker*age": 2})
    table = effect_table(fitted, column_effects(fitted, columns)).set_index("column")
    assert table.effect["age"].tolist() == [-30, -15, 15, 30] and table.effect["smoker"].tolist() == [0, 80]


@pytest.mark.parametrize(
    ("terms", "link", "expected"),
    [
        ({"income": 1}, Link.IDENTITY, "The prediction rises by 350,000 as income goes from 0 to 350,000."),
        (
            {"max(0, age - 50)": -1},
            Link.IDENTITY,
            "is flat as age goes from 20 to 50, then falls by 30 up to 80.",
        ),
        (
            {"(age - 50)**2": 0.001},
            Link.LOG,
            "falls by a factor of 2.46 as age goes from 20 to 50, then rises",
        ),
        ({"age > 30": 1, "age > 60": 1}, Link.IDENTITY, "then rises by 2 up to 62, then is flat up to 80."),
        (
            {"age > 36.5": 4},
            Link.IDENTITY,
            "from 20 to 36.5, then rises by 4 at 36.5, then is flat up to 80.",
        ),
        ({"sin(0.3*age)": 1}, Link.IDENTITY, "goes up and down"),
        ({"smoker": -0.2}, Link.LOGIT, "The odds of y = yes are 18% lower where smoker is true."),
        ({'town == "Bath"': 1}, Link.HAZARD, 'The hazard is 2.72 times higher for "Bath" than for "Ayr" and'),
        (
            {effect(4, [1, -2, 0]): 1},
            Link.IDENTITY,
            'highest for "Ayr": 3 higher than for "Bath", the lowest.',
        ),
        ({"days(start)": 1}, Link.IDENTITY, "as start goes from 2020-01-01 to 2024-01-01."),
        ({"age*income": 1e-4}, Link.IDENTITY, "The effect depends on income."),
        ({"age": 1, "missing(age)": -3}, Link.IDENTITY, "In a gap: 3 lower than at its median."),
    ],
)
def test_a_sentence_says_what_the_curve_does(terms, link, expected):
    fitted = replace(model(terms, link), classes=("no", "yes") * (link is Link.LOGIT))
    assert expected in sentence(fitted, column_effects(fitted, None)[0])
