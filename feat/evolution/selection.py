"""The choice of a parent, from a population that is in the order of its survival."""

import math
from typing import Any

from feat.backends.jit import inner
from feat.evolution.chance import below, uniform

BY_MERIT = 0.5  # the share of tournaments that merit decides; Pareto rank decides the rest
ENTRANTS = 3


@inner
def select(draft: Any, merit: Any, errors: Any, epsilon: Any) -> int:
    """Epsilon-lexicase selection if there are cases, else a tournament."""
    return _lexicase(draft, errors, epsilon) if len(epsilon) else _tournament(draft, merit)


@inner
def _tournament(draft: Any, merit: Any) -> int:
    by_merit, winner = uniform(draft) < BY_MERIT, below(draft, len(merit))
    for _ in range(ENTRANTS - 1):
        rival = below(draft, len(merit))
        if merit[rival] < merit[winner] if by_merit else rival < winner:
            winner = rival
    return winner


@inner
def _lexicase(draft: Any, errors: Any, epsilon: Any) -> int:
    """Filters a random pool case by case, keeping those within `epsilon` of the best on each."""
    pool, left, cases = draft.pool, len(draft.pool), len(epsilon)
    for i in range(left):
        pool[i] = below(draft, len(errors))
    for i in range(cases):
        draft.stack[i] = i
    for i in range(cases):
        pick = i + below(draft, cases - i)
        case, draft.stack[pick] = draft.stack[pick], draft.stack[i]
        best, kept = math.inf, 0
        for j in range(left):
            best = min(best, errors[pool[j], case])
        for j in range(left):
            if not errors[pool[j], case] > best + epsilon[case]:
                pool[kept] = pool[j]
                kept += 1
        left = kept
        if left == 1:
            break
    return pool[below(draft, left)]
