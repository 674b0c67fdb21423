"""The one place that picks a model from those that are finished."""

from collections.abc import Sequence

import numpy as np

from feat.model.fitted import Model

NEAR_TIE = 0.01  # of the way from the best held-out score to a perfect one


def pick(
    models: Sequence[Model], merits: Sequence[float] | np.ndarray, tolerance: float = 0.0
) -> tuple[tuple[Model, ...], int]:
    """The front through the smallest model whose merit is within `tolerance` of the highest, and its row.

    The front is smallest first, and the loss falls along it.
    """
    known = np.nan_to_num(np.asarray(merits, float), nan=-np.inf)
    near = [model for model, merit in zip(models, known, strict=True) if merit >= known.max() - tolerance]
    chosen = min(near, key=lambda model: model.nodes)
    front: list[Model] = []
    for model in sorted(models, key=lambda model: (model.nodes, model is not chosen, model.loss)):
        improves = not front or (model.loss < front[-1].loss and model.nodes > front[-1].nodes)
        if model is chosen or (
            improves and (model.nodes > chosen.nodes or model.loss > chosen.loss or not front)
        ):
            front.append(model)
    return tuple(front), front.index(chosen)


def near_tie(scores: np.ndarray, parsimony: float) -> float:
    """The tolerance for held-out scores. A perfect one is 0 for a negated loss, and 1 for R² and its like."""
    finite = scores[np.isfinite(scores)]
    if not len(finite):
        return 0.0
    best = finite.max()
    headroom = -best if best <= 0 else 1 - best if best <= 1 else np.inf
    return NEAR_TIE * parsimony * min(headroom, np.ptp(finite))
