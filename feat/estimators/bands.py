"""What `terms="bands"` asks of a fit's other settings."""

from collections.abc import Sequence
from dataclasses import replace

from feat.data.training import Training
from feat.errors import InputError
from feat.program.expression import Expr
from feat.program.nodes import COLUMN_OPS, Op
from feat.program.text import formula
from feat.settings import Bands, Settings

MOST_OUTPUTS = 12


def for_bands(settings: Settings, training: Training, protected: Sequence[str]) -> Settings:
    """The search stays free. What is required of the model, and its limits, hold for the bands."""
    if settings.ml is not None or protected:
        name = "protected_groups" if protected else "ml"
        raise InputError(f"terms='bands' fits its own numbers, so it cannot go with {name}. Leave one out.")
    if training.outputs > MOST_OUTPUTS:
        raise InputError(
            f"terms='bands' takes up to {MOST_OUTPUTS} classes or targets, and there are {training.outputs}."
        )
    signed = {number for number, _ in settings.monotone}
    for feature in settings.required_features:
        name = f"The required feature {formula(feature, training.inputs)!r}"
        if feature.op != Op.EFFECT or not all(map(_is_column, feature.children)):
            raise InputError(
                f"{name} is no table of columns, as terms='bands' needs. Write it as in effect(age)."
            )
        if settings.interactions and not settings.interactions.allow(feature.columns):
            raise InputError(f"{name} joins columns that interaction_cst keeps apart. Change one of them.")
        if len(feature.children) == 2 and feature.columns & signed:
            raise InputError(
                f"{name} breaks monotonic_cst: a cross table has no direction. Change one of them."
            )
    return replace(
        settings,
        bands=Bands(tuple(dict.fromkeys(settings.required_features)), settings.max_dim, settings.max_size),
        required_features=(),
        max_dim=None,
        max_size=None,
        noise="even" if settings.noise == "auto" else settings.noise,
    )


def _is_column(axis: Expr) -> bool:
    operand = axis.children[0] if axis.children else axis
    leaf = operand.children[0] if operand.op == Op.B2F else operand
    return leaf.op in COLUMN_OPS and not (leaf.op == Op.COLUMN and leaf.w1)
