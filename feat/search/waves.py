"""Finds a sine's frequency, which tuning can only refine, from the residual's periodogram."""

import math

import numpy as np

from feat.backends.values import Values
from feat.data.inputs import Kind
from feat.program.expression import Expr, apply, column
from feat.program.nodes import Op
from feat.scoring.problem import Problem

BINS = 1024
PADDING = 8  # frequencies that are tried within the width of one peak
MOST_ROWS = 2**17
LEAST_VALUES = 12
CLEAR = 12.0  # a peak this many times the noise's power is rarely chance


def strongest_waves(problem: Problem, pull: Values) -> list[Expr]:
    """For each column with a clear peak at two periods or more, its wave. `pull` is the weighted residual."""
    space, rows = problem.space, problem.rows.first(MOST_ROWS)
    spans = {
        index: span
        for index, span in enumerate(space.spans)
        if space.inputs[index].kind == Kind.FLOAT and span.values >= LEAST_VALUES
    }
    if not spans or Op.COS not in space.functions:
        return []
    sizes = [min(BINS, 4 * int(span.values)) for span in spans.values()]
    widths = [(span.high - span.low) / (size - 1) for span, size in zip(spans.values(), sizes, strict=True)]
    lows = [span.low for span in spans.values()]
    keys = [
        (problem.table.columns[i] - low) / width + 0.5
        for i, low, width in zip(spans, lows, widths, strict=True)
    ]
    histograms = np.split(rows.histograms(keys, sizes, pull)[:, 0], np.cumsum(sizes)[:-1])
    found, power = [], rows.sums(np.square(pull))[0]
    for index, low, width, histogram in zip(spans, lows, widths, histograms, strict=True):
        length = PADDING * len(histogram)
        spectrum = np.fft.rfft(histogram, length)[: length // 12]
        peak = int(abs(spectrum).argmax())
        # A subject's rows may share both their value and their error.
        noise = power if problem.table.sample.groups is None else max(power, histogram @ histogram)
        if peak >= 2 * PADDING and abs(spectrum[peak]) ** 2 > CLEAR * noise:
            rate = math.tau * peak / (length * width)
            found.append(
                apply(Op.COS, column(index, shift=float(np.angle(spectrum[peak])) / rate - low), w0=rate)
            )
    return found
