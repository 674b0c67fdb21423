"""Whether one model beats another: only where an interval for their difference on the same rows says so."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from feat.inference.concordance import concordance
from feat.inference.estimates import CONFIDENCE
from feat.inference.families import Family, Job
from feat.report.baselines import BASELINE_NAMES
from feat.report.numbers import readable
from feat.report.rows import Rows
from feat.report.scores import SCORE_NAMES, Scores, row_losses

FEWEST_ROWS = 10  # or groups; with fewer, the interval itself cannot be trusted
ROUNDING = 1e-12  # two exact fits differ by no more


class Lead(NamedTuple):
    """How much better the formula's headline score is than a rival's, and the interval for that."""

    by: float
    low: float
    high: float


def paired_lead(family: Family, rows: Rows, ours: np.ndarray, theirs: np.ndarray) -> Lead | None:
    """None where the rows cannot give one."""
    units = np.arange(len(rows)) if rows.groups is None else np.unique(rows.groups, return_inverse=True)[1]
    with np.errstate(all="ignore"):
        if family.job is Job.SURVIVAL:
            mine, other = (concordance(rows.y, each[:, 0], rows.weights) for each in (ours, theirs))
            lead, influence = mine[0] - other[0], mine[1] - other[1]
        else:
            gains = row_losses(family, rows, theirs) - row_losses(family, rows, ours)
            lead = np.average(gains, weights=rows.weights)
            influence = (gains - lead) * rows.weights / rows.weights.sum()
        influence = np.bincount(units, influence)
        count = len(influence)
        if count < FEWEST_ROWS or not np.isfinite(variance := influence @ influence * count / (count - 1)):
            return None
    reach = stdtrit(count - 1, (1 + CONFIDENCE) / 2) * np.sqrt(variance) + ROUNDING * (family.job is Job.MEAN)
    return Lead(float(lead), float(lead - reach), float(lead + reach))


def verdict(scores: Scores, leads: Mapping[str, Lead | None], seen: bool = False) -> list[str]:
    """A sentence for each rival. On rows that the formula has `seen`, it can lose but not win."""
    measure = SCORE_NAMES[next(iter(scores))]
    sentences = [_sentence(_in_a_sentence(rival), measure, lead, seen) for rival, lead in leads.items()]
    explained = scores.get("d2", scores["r2"] if measure == SCORE_NAMES["r2"] else None)
    if explained is not None and explained <= 0:
        sentences.append("The formula does no better than a constant.")
    return sentences


def _in_a_sentence(rival: str) -> str:
    return "the " * (rival in ("glm", "linear", "cox")) + BASELINE_NAMES[rival]


def _sentence(rival: str, measure: str, lead: Lead | None, seen: bool) -> str:
    if lead is None:
        return f"These rows cannot compare the formula with {rival}."
    behind = Lead(-lead.by, -lead.high, -lead.low)
    if behind.low > 0:
        return f"{rival[0].upper()}{rival[1:]} beats the formula: {measure} {_better(*behind)}."
    if lead.low <= 0:
        side = _better(*lead) if lead.by >= 0 else _better(*behind, "worse")
        return f"No clear difference from {rival}: the formula's {measure} is {side}."
    if seen:
        return f"The formula is ahead of {rival} on rows that it has seen, which proves nothing."
    return f"The formula beats {rival}: {measure} {_better(*lead)}."


def _better(by: float, low: float, high: float, word: str = "better") -> str:
    places = 1 - int(np.floor(np.log10(high - low or 1)))  # two digits of the interval's width
    first, last = (readable(round(value, places), 6) for value in (low, high))
    middle = readable(round(by, places), 6) if round(by, places) else readable(by, 1)
    return f"{word} by {middle} ({CONFIDENCE:.0%} interval {first} to {last})"
