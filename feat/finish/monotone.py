"""Makes a constrained model's proof hold as it ships: with its last coefficients, and its guards."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from feat.model.fitted import Feature
from feat.program.monotony import HeldTerm
from feat.scoring.constraints import Constraints

EASED = (
    0.99,
    0.9,
    0.5,
    0.0,
)  # what is tried in place of a coefficient that breaks the proof, as shares of it


def monotone(
    constraints: Constraints, features: Sequence[Feature], coef: np.ndarray
) -> tuple[list[Feature], np.ndarray]:
    """The search proved the model, but more rows, rounding or `ml` may since have moved a coefficient across.
    A feature keeps its ordinary guards if the proof allows, and otherwise has its inputs held."""
    terms, coef = [constraints.term(feature.expression) for feature in features], coef.copy()
    for own in coef[:, None]:
        while (index := constraints.culprit(terms, own)) is not None:
            whole = own[0, index]
            for share in EASED:
                own[0, index] = float(f"{share * whole:.3g}") + 0.0
                if constraints.broken(terms, own) is None:
                    break
    for index, feature in enumerate(features):
        loose = [*terms[:index], HeldTerm(feature.expression, (), feature.bounds), *terms[index + 1 :]]
        terms = loose if constraints.broken(loose, coef) is None else terms
    return [
        replace(feature, held=term.held, bounds=term.bounds)
        if constraints.touches(term.expression)
        else feature
        for feature, term in zip(features, terms, strict=True)
    ], coef
