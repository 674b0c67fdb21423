"""A curve as an effect on ordered bins, under a prior that makes neighbouring bins alike."""

from typing import NamedTuple

import numpy as np

from feat.data.binning import quantile_cuts

MOST_BINS = 64
CYCLE_COLUMNS = 32  # a season comes round many times, and so can be told in more detail
ROUGHNESS = 1.4  # the power of the distance that a difference's variance grows with: 1 is a random walk
STRAIGHT = 9.0  # the prior variance of the curve's straight part, over that of the rest


class Smoother(NamedTuple):
    cuts: np.ndarray
    centres: np.ndarray  # the mean in each bin
    basis: np.ndarray  # (bins, columns): orthogonal on the rows, and scaled so that each has the same prior


def smoother(values: np.ndarray, weights: np.ndarray, period: float | None = None) -> Smoother:
    """The prior is a fractional Brownian motion over the bins plus a line. Its leading principal components
    are the basis (Demmler and Reinsch 1975), and their variances add up to 1.

    Values with a `period` lie on a circle, so that the last are neighbours of the first.
    """
    rows = len(values)
    count = MOST_BINS if period else int(np.clip(2.5 * rows ** (1 / 3), 6, MOST_BINS))
    cuts = quantile_cuts(values, count, finer_tails=True, spare=1 if period else 2)
    bins = np.searchsorted(cuts, values, side="right")
    shares = np.bincount(bins, weights) / weights.sum()
    centres = np.bincount(bins, values) / np.bincount(bins)
    if not len(cuts):
        return Smoother(cuts, centres, np.zeros((1, 1)))
    # Places are between ranks and bin numbers, so that a long tail may bend, but a common value stands apart.
    places = np.cumsum(shares) - shares / 2 + np.linspace(0, 1, len(shares))
    roots, centring = np.sqrt(shares), np.eye(len(shares)) - shares
    apart = np.sin(np.pi * (centres - centres[:, None]) / period) if period else places - places[:, None]
    bends = centring @ -(abs(apart) ** ROUGHNESS) @ centring.T * np.outer(roots, roots)
    line = centring @ (centres / abs(centres).max()) * roots
    straight = 0.0 if period else STRAIGHT * np.outer(line, line) / (line @ line)
    variances, directions = np.linalg.eigh(bends / bends.trace() + straight)
    kept = slice(-1, -1 - min(len(cuts), CYCLE_COLUMNS if period else 4 + round(rows**0.28)), -1)
    scales = np.sqrt(variances[kept].clip(0) / variances.sum())
    return Smoother(cuts, centres, directions[:, kept] * scales / roots[:, None])
