"""Finds a sine's frequency, which tuning can only refine, from the residual's periodogram."""

import math
from collections.abc import Sequence

import numpy as np

from feat.data.inputs import Kind
from feat.program.expression import Expr, apply, column
from feat.program.nodes import Op
from feat.scoring.problem import Problem

BINS = 1024
PADDING = 8  # frequencies that are tried within the width of one peak
LEAST_VALUES = 12
CLEAR = 12.0  # a peak this many times the noise's power is rarely chance


def strongest_waves(
    problem: Problem,
    residual: np.ndarray,
    weights: np.ndarray,
    kinds: Sequence[Kind],
    parents: Sequence[Expr],
) -> list[Expr]:
    """For each column with a clear peak at two periods or more, its wave."""
    found, pulls = [], residual * weights
    for index, span in enumerate(problem.survey.spans):
        if kinds[index] != Kind.FLOAT or span.values < LEAST_VALUES:
            continue
        bins = min(BINS, 4 * int(span.values))
        width = (span.high - span.low) / (bins - 1)
        places = ((problem.columns[index] - span.low) / width + 0.5).astype(np.intp)
        spectrum = np.fft.rfft(np.bincount(places, pulls, bins), PADDING * bins)[: PADDING * bins // 12]
        peak = int(abs(spectrum).argmax())
        if peak >= 2 * PADDING and abs(spectrum[peak]) ** 2 > CLEAR * pulls @ pulls:
            rate = math.tau * peak / (PADDING * bins * width)
            found.append(
                apply(Op.COS, column(index, shift=float(np.angle(spectrum[peak])) / rate - span.low), w0=rate)
            )
    return found
