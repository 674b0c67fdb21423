"""Where a series' level goes next, and how far that may be wrong, by forward folds.

A rule forecasts with a line through the past, which forgets old values at some rate and whose slope fades,
plus the latest departure from that line, which fades too. Every rule is tried from many earlier origins on
the times that follow, and the forecast is their mean, weighted by how well each did.
"""

from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.optimize import nnls

FEWEST_TIMES = 5
ORIGINS, FIRST_ORIGIN = 24, 0.35
# Lengths of time are shares of the series' span.
HORIZON = 0.3
NEAR = 0.03  # errors grow with the distance, so a test's weight is the inverse of that plus this
MEMORIES = np.inf, 0.3, 0.1  # of the line
LATEST = 0.003, 0.015, 0.06  # of the departure
DAMPING = 0.15
FADING = 0.02, 0.15
LAGS, WALK_SHARE = (0.02, 0.08), 0.5  # the wandering between these is taken to go on, at least in part
SHARPNESS = 4.0  # a rule's weight falls with this power of its error
NOISE_SHARE = 0.7  # of the least error, the most that is put down to noise


class Series(NamedTuple):
    """Times rise from -1 to 0."""

    times: np.ndarray
    values: np.ndarray
    weights: np.ndarray


class Forecast(NamedTuple):
    shares: np.ndarray  # of each of `_shapes`
    ahead: np.ndarray  # for each origin and each later time, how far that is
    squares: np.ndarray  # the squared error there
    weights: np.ndarray
    least_growth: float  # of their mean, with the distance

    def at(self, ahead: np.ndarray) -> np.ndarray:
        return _shapes(ahead) @ self.shares

    def variance(self, noise: float) -> np.ndarray:
        """The error's, beyond `noise`: its factors of 1, the distance ahead and its square."""
        roots = np.sqrt(self.weights)
        powers = np.vander(self.ahead, 3, increasing=True)
        least = np.array([0, self.least_growth, 0])
        return least + nnls(powers * roots[:, None], (self.squares - noise - powers @ least) * roots)[0]


def forecast(series: Series) -> Forecast:
    times, values, _ = series
    origins, ahead, tested = _folds(series)
    shapes, rules = _shapes(ahead), _rules(series, np.r_[origins, len(times) - 1])
    past, weighted = rules[:, :-1], shapes * tested[..., None]
    squares = np.einsum("roi,oij,roj->ro", past, weighted.swapaxes(1, 2) @ shapes, past, optimize=True)
    squares += tested @ np.square(values) - 2 * (past * (values @ weighted)).sum(axis=2)
    errors = np.square(np.sqrt(squares.clip(0) * tested.sum(axis=1)).sum(axis=1) / tested.sum())
    errors -= min(np.mean(np.square(np.diff(values))) / 2, NOISE_SHARE * errors.min())
    votes = ((errors.min() + 1e-300) / (errors + 1e-300)) ** SHARPNESS
    blend = np.tensordot(votes / votes.sum(), rules, 1)
    blend = _anchored(blend, series, np.r_[origins, len(times) - 1], shapes, tested)
    missed, is_tested = values - (shapes @ blend[:-1, :, None])[..., 0], tested > 0
    squares, growth = np.square(missed[is_tested]), WALK_SHARE * _wandering(series)
    return Forecast(blend[-1], ahead[is_tested], squares, tested[is_tested], growth)


def _anchored(
    blend: np.ndarray, series: Series, origins: np.ndarray, shapes: np.ndarray, tested: np.ndarray
) -> np.ndarray:
    """Far errors decide the blend, which may then start away from the last value. It is drawn to that value,
    by the share and for the while that helped most in the folds."""
    gaps = series.values[origins] - blend @ _shapes(np.zeros(1))[0]
    missed = series.values - (shapes @ blend[:-1, :, None])[..., 0]
    pulls = shapes[..., : 1 + len(FADING)] * gaps[:-1, None, None]
    along, squares = np.einsum("ot,oti->i", tested * missed, pulls), np.einsum("ot,oti->i", tested, pulls**2)
    shares = np.clip(along / (squares + 1e-300), 0, 1)
    best = np.argmax(shares * (2 * along - shares * squares))
    return blend + np.outer(gaps * shares[best], np.arange(blend.shape[1]) == best)


def _wandering(series: Series) -> float:
    """How fast the variance of a change grows with its length, as in a random walk. Short changes are many,
    whereas the few long folds may all have been calm by chance."""
    times, values, _ = series
    short, long = (max(round(share * len(times)), least) for least, share in enumerate(LAGS, 1))
    variances = [np.var(values[lag:] - values[:-lag]) for lag in (short, long)]
    return max(float(variances[1] - variances[0]), 0.0) * (len(times) - 1) / (long - short)


def peak_of_wave(series: Series, period: float) -> float | None:
    """When a wave peaks, if from the series' second half on it forecasts better than any level and trend."""
    times, values, weights = series
    design = np.column_stack(
        [np.ones(len(times)), *(f(2 * np.pi * times / period) for f in (np.cos, np.sin))]
    )

    def fitted(count: int) -> np.ndarray:
        roots = np.sqrt(weights[:count])
        return np.linalg.lstsq(design[:count] * roots[:, None], values[:count] * roots)[0]

    with_wave = without = 0.0
    for origin, ahead, tested in zip(*_folds(series), strict=True):
        if times[origin] >= -0.5:
            with_wave += tested @ np.square(values - design @ fitted(origin + 1))
            rules = _rules(series, np.array([origin]))[:, 0]
            without += np.square(values - rules @ _shapes(ahead).T) @ tested
    _, cosine, sine = fitted(len(times))
    return float(np.arctan2(sine, cosine) * period / (2 * np.pi)) if with_wave < np.min(without) else None


def _folds(series: Series) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The origins; and for each of them and each time, how far ahead that is and its weight in the test."""
    times, count = series.times, len(series.times)
    origins = np.unique(np.linspace(max(FIRST_ORIGIN * count, 2), count - 2, ORIGINS).astype(int))
    ahead = (times - times[origins, None]).clip(0)
    is_tested = (ahead > 0) & (ahead <= np.maximum(HORIZON, np.diff(times)[origins, None]))
    return origins, ahead, is_tested * series.weights * (origins[:, None] + 1) / (count * (ahead + NEAR))


def _shapes(ahead: np.ndarray) -> np.ndarray:
    """What forecasts are sums of: a level, the fading departures, a damped slope and a lasting one."""
    fading = (np.exp(-ahead / each) for each in FADING)
    return np.stack([np.ones_like(ahead), *fading, -DAMPING * np.expm1(-ahead / DAMPING), ahead], axis=-1)


def _rules(series: Series, origins: np.ndarray) -> np.ndarray:
    """(rules, origins, shapes): each rule's forecast from the values up to each origin."""
    values, since = series.values, series.times - series.times[origins, None]
    level, *departures, damped, lasting = np.eye(len(FADING) + 3)

    def remembered(memory: float) -> np.ndarray:
        weights = (since <= 0) * series.weights * np.exp(-abs(since) / memory)
        return weights / weights.sum(axis=1, keepdims=True)

    latest = [(each @ values, (each * since).sum(axis=1)) for each in map(remembered, LATEST)]
    rules = []
    for weights in map(remembered, MEMORIES):
        mean, middle = weights @ values, (weights * since).sum(axis=1)
        apart = since - middle[:, None]
        fitted = (weights * apart) @ values / ((weights * np.square(apart)).sum(axis=1) + 1e-300)
        for slope, trend in ((0 * fitted, lasting), (fitted, damped), (fitted, lasting)):
            now = mean - slope * middle
            rules.append(line := np.outer(now, level) + np.outer(slope, trend))
            for (value, when), shape in product(latest, (level, *departures)):
                rules.append(line + np.outer(value - now - slope * when, shape))
    return np.array(rules)
