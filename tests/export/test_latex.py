import numpy as np
import pytest

from feat.data.inputs import Input, Kind, View
from feat.export.latex import to_latex
from feat.program.expression import apply, column, effect
from feat.program.nodes import Op
from feat.program.parse import parse
from tests.programs import INPUTS, ODD_TEXTS, every_node, model_of


@pytest.mark.parametrize(
    ("text", "weight", "expected"),
    [
        ("x0/x1", 1, r"\frac{\text{x0}}{\text{x1}} - 2"),
        ("x0 < 0.1", 0.123456789, r"0.123457 \cdot \left[\text{x0} < 0.1\right] - 2"),
        ("x0 < 0.465031", 0.465031, r"0.465031 \cdot \left[\text{x0} < 0.465031\right] - 2"),
        ('town == "Ayr"', -1, r"- \left[\text{town} = \text{Ayr}\right] - 2"),
        (
            "exp(0.5*(x0 - 2010))",
            2e-7,
            r"2 \cdot 10^{-7} \cdot e^{0.5 \cdot \left(\text{x0} - 2010\right)} - 2",
        ),
    ],
)
def test_notation(text, weight, expected):
    assert to_latex(model_of([parse(text, INPUTS)], [weight], -2)) == expected


def test_every_node_compiles(typeset):
    rng = np.random.default_rng(0)
    formulas = [to_latex(model_of([formula], [1.5e-9])) for _ in range(3) for formula in every_node(rng, 3)]
    powers = ["abs(1e-9)**x0", "abs(x0 > 1)**x1", "smoker**2", "exp(x0)**2", "sign(x0)**3", "abs(x0)**1e-9"]
    formulas += to_latex(
        model_of([parse(text, INPUTS) for text in powers], np.eye(6), targets=tuple("abcdef"))
    )
    assert typeset(formulas).startswith(b"%PDF")


def test_a_law_reads_as_in_a_textbook():
    inputs = [Input("L", span=(0.1, 2.0)), Input("g", span=(1.0, 25.0))]
    formulas = [parse(text, inputs) for text in ("sqrt(L/g)", f"L**{2 / 3}")]
    assert to_latex(model_of(formulas, [2 * np.pi, 1], inputs=inputs)) == (
        r"2 \cdot \pi \cdot \sqrt{\frac{\text{L}}{\text{g}}} + \text{L}^{\frac{2}{3}}"
    )


def test_an_effect_is_followed_by_its_own_table(typeset):
    model = model_of([effect(4, [1.25, 0, -3]), effect(4, [0, 7, 0])], np.eye(2), 2, targets=("a", "b"))
    assert to_latex(model)[0] == (
        r"\operatorname{effect}(\text{town}) + 2,\quad \operatorname{effect}(\text{town}) = \left\{"
        r"\begin{array}{rl} 1.25 & \text{Ayr} \\ 0 & \text{Bath} \\ -3 & \text{Cork} \\ "
        r"0 & \textit{otherwise} \end{array}\right."
    )
    inputs = [Input("town", View.CATEGORY, levels=tuple(f"[a&b] {k}" for k in range(250)))]
    many = to_latex(model_of([effect(0, np.linspace(-1, 1e-9, 250))], inputs=inputs))
    assert typeset([*to_latex(model), many]).startswith(b"%PDF")


def named(texts):
    inputs = [*map(Input, texts), Input("kind", View.CATEGORY, levels=tuple(texts)), Input("a_b", View.SLOPE)]
    kind = column(len(texts), Kind.CATEGORY)
    levels = [apply(Op.B2F, apply(Op.SPLIT_C, kind, w1=float(k))) for k in range(len(texts))]
    return to_latex(
        model_of([*map(column, range(len(texts))), *levels, column(len(texts) + 1)], inputs=inputs)
    )


def test_odd_names_stay_text(typeset):
    formula = named([text for text in ODD_TEXTS if text != "年齢"] + [r"\undefined{", "Δλ [µm] °C"])
    assert r"\text{\textbackslash{}undefined\{}" in formula
    assert r"\text{größe}" in formula
    assert typeset([formula]).startswith(b"%PDF")


def test_other_scripts_compile_in_a_unicode_engine(typeset):
    formula = named(["年齢", "возраст"])
    assert r"\text{年齢}" in formula
    assert typeset([formula], "lualatex").startswith(b"%PDF")
