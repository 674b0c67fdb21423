"""A smooth surface through the rows, whose gradient can be tested for structure.

It is `size * sinh(network)`. The size is a product of powers, so the network sees the logarithm of a target
that spans decades, and a target that changes sign as it is. The network has one layer of tanh beside a
linear one, and is fitted by Levenberg-Marquardt with MacKay's weight decay.
"""

from copy import copy
from itertools import combinations

import numpy as np
from scipy.linalg import LinAlgError, cho_factor, cho_solve, solve_triangular
from scipy.spatial import KDTree

UNITS, ROWS_A_WEIGHT = 20, 5
HEADROOM = 3.0  # the size over a typical value, where the target changes sign
TAILS = 4.0  # the degrees of freedom of the errors, so that a pole does not decide the fit
NEIGHBOURS, ALIKE = 200, 0.6  # the nearest pairs of rows, and a ratio of differences that noise stays above
FAINT = 1e-5  # a relative error that is not worth smoothing away
MIXES = np.r_[0, np.geomspace(0.03, 30, 7), 1e6]  # even noise over relative noise, on a typical row


class Surface:
    """Over `variables`, (count, rows). `factor` is a known factor of `y`, and `roots` are of the weights.

    With an `earlier` surface of the same rows, it starts from that one's units.
    """

    values: np.ndarray
    steepness: np.ndarray
    errors: np.ndarray  # each row's standard deviation

    def __init__(
        self,
        variables: np.ndarray,
        y: np.ndarray,
        factor: np.ndarray,
        roots: np.ndarray,
        earlier: "Surface | None" = None,
    ) -> None:
        self.variables, self.y, self.roots = variables, y, roots
        self._inputs, self._input_slopes, self._owners = _inputs(variables)
        smooth = y if earlier is None else earlier.values
        self._powers, size = _size(variables, smooth / factor, self._inputs[1 : 1 + len(variables)])
        self._size = size * factor
        self._decay = 1.0
        self._damping = 1e-2
        self._is_started = False
        inputs = self._inputs
        rows = len(y)
        if earlier is None:
            count = int(np.clip(rows / ROWS_A_WEIGHT / (len(inputs) + 1), 2, UNITS))
            first = np.random.default_rng(0).normal(size=(count, len(inputs))) / np.sqrt(len(inputs))
            target = np.arcsinh(y / self._size)
            trust = np.ones(rows)
        else:
            first = np.linalg.lstsq(inputs.T, (earlier._first @ earlier._inputs).T, rcond=1e-4)[0].T
            target = np.arcsinh(earlier.values / self._size)
            trust = earlier.steepness / earlier.errors
            self._decay = earlier._decay
            self._is_started = True
        # The linear layer goes first and is not shrunk, since a product of powers should come out exactly.
        lines = np.vstack([np.tanh(first @ inputs), target]) * trust
        linear = np.linalg.lstsq((inputs * trust).T, lines.T, rcond=1e-9)[0].T
        *units, left = lines - linear @ (inputs * trust)
        gram = np.inner(units, units)
        ridge = (1e-8 if earlier else 1e-3) * gram.diagonal().max() + 1e-300
        last = np.linalg.solve(gram + ridge * np.eye(len(gram)), np.inner(units, left))
        self._set(np.r_[first.ravel(), last, linear[-1] - last @ linear[:-1]], len(first))
        self.progress = 0.0  # the deviance that the last steps saved
        self._estimate_noise()
        self.fitted = 0.0  # the weights that the data determines

    def _set(self, weights: np.ndarray, units: int) -> None:
        self._weights = weights
        inputs = self._inputs
        self._first = weights[: units * len(inputs)].reshape(units, -1)
        self._last = weights[units * len(inputs) :]
        self._hidden = np.tanh(self._first @ inputs)
        self._output = (self._last[:units] @ self._hidden + self._last[units:] @ inputs).clip(-300, 300)
        self.values = self._size * np.sinh(self._output)
        self.steepness = abs(self._size) * np.cosh(self._output)  # of the values, by the network's output

    def _misfit(self) -> np.ndarray:
        """In the target's units. At first it is measured in the network's, where it cannot be huge."""
        if self._is_started:
            return self.y - self.values
        return (np.arcsinh(self.y / self._size) - self._output) * np.sign(self._size) * self.steepness

    def _estimate_noise(self) -> None:
        misfit = self._misfit()
        least = np.inf
        for mix in MIXES if self._is_started else [0]:
            shape = np.hypot(self.steepness, mix * np.median(self.steepness)) / self.roots
            ratios = np.square(misfit / shape).clip(1e-300, 1e300)
            variance = np.median(ratios)
            for _ in range(4):
                variance = np.mean(ratios * (TAILS + 1) / (TAILS + ratios / variance))
            errors = shape * np.sqrt(variance + 1e-28 * np.median(self.steepness / shape) ** 2)
            if (deviance := _deviance(misfit / errors) + 2 * np.log(errors).sum()) < least or least == np.inf:
                least, self.errors, self.mix = deviance, errors, mix
        self.deviance = least

    @property
    def score(self) -> float:
        """Akaike's criterion."""
        return self.deviance + 2 * self.fitted

    @property
    def relative_error(self) -> float:
        """On a typical row."""
        return float(np.median(self.errors / self.steepness))

    @property
    def is_noisy(self) -> bool:
        """Whether what it leaves is noise: unlike its own misfit, that differs between neighbouring rows."""
        misfit = (self.y - self.values) / self.errors
        if self.relative_error < FAINT or not len(self.variables):
            return False
        distances, pairs = KDTree(points := self._inputs[1:].T).query(points, k=2)
        first, second = misfit[pairs[np.argsort(distances[:, 1])[:NEIGHBOURS]].T]
        return bool(
            np.median(abs(first - second)) > ALIKE * np.median(abs(first - np.roll(second, len(first) // 2)))
        )

    @property
    def unexplained(self) -> float:
        """The share of the variance that it leaves: of the target, or of its logarithm if that is less."""
        pairs = (self.y, self.values), (np.arcsinh(self.y / self._size), self._output)
        return min(float(np.var(target - fitted) / np.var(target)) for target, fitted in pairs)

    def train(self, steps: int) -> "Surface":
        units = len(self._first)
        inputs = self._inputs
        is_decayed = np.arange(len(self._weights)) < len(self._weights) - len(inputs)
        earlier = self.deviance
        for step in range(steps):
            self._is_started |= step == steps // 2
            if step % 3 == 0:
                self._estimate_noise()
                earlier = self.deviance if step <= steps - 6 else earlier
            residuals = self._misfit() / self.errors
            trust = np.sqrt((TAILS + 1) / (TAILS + np.square(residuals)))
            scale = np.sign(self._size) * self.steepness / self.errors * trust
            inner = self._last[:units, None] * (1 - np.square(self._hidden)) * scale
            jacobian = np.vstack(
                [(inner[:, None] * inputs).reshape(-1, len(scale)), self._hidden * scale, inputs * scale]
            )
            gram = jacobian @ jacobian.T
            pull = jacobian @ (residuals * trust)
            if step % 3 == 0 or step == steps - 1:
                self._estimate_decay(gram, is_decayed)
            self._step(gram, pull, self._decay * is_decayed, _deviance(residuals))
        self._estimate_noise()
        self.progress = max(earlier - self.deviance, 0.0)
        return self

    def _estimate_decay(self, gram: np.ndarray, is_decayed: np.ndarray) -> None:
        penalty = self._decay * is_decayed + 1e-13 * gram.diagonal().max()
        inverse = solve_triangular(np.linalg.cholesky(gram + np.diag(penalty)), np.eye(len(gram)), lower=True)
        determined = 1 - penalty * np.square(inverse).sum(axis=0)
        self.fitted = float(determined.sum())
        self._decay = float(
            np.clip(determined @ is_decayed / (np.square(self._weights) @ is_decayed), 1e-3, 30)
        )

    def _step(self, gram: np.ndarray, pull: np.ndarray, decay: np.ndarray, deviance: float) -> None:
        weights = self._weights
        unit = gram.diagonal() + 0.01 * gram.diagonal().mean()
        for _ in range(8):
            trial = copy(self)
            try:
                root = cho_factor(gram + np.diag(decay + self._damping * unit), check_finite=False)
            except LinAlgError:
                self._damping *= 10
                continue
            trial._set(
                weights + cho_solve(root, pull - decay * weights, check_finite=False), len(self._first)
            )
            # The first measure of misfit is scaled by the steepness, which the errors have to follow.
            errors = self.errors if self._is_started else self.errors * trial.steepness / self.steepness
            if _deviance(trial._misfit() / errors) + decay @ (trial._weights**2 - weights**2) < deviance:
                self.__dict__.update(trial.__dict__, errors=errors, _damping=max(self._damping / 4, 1e-14))
                return
            self._damping *= 4

    def gradient(self) -> np.ndarray:
        """By the variables, with the known factor held as it is."""
        units = len(self._first)
        by_input = (
            self._first.T @ (self._last[:units, None] * (1 - np.square(self._hidden)))
            + self._last[units:, None]
        )
        inner = self._owners @ (by_input[1:] * self._input_slopes)
        of_size = self._powers[:, None] * self._input_slopes[: len(self.variables)]
        return inner * np.sign(self._size) * self.steepness + of_size * self.values


def _deviance(residuals: np.ndarray) -> float:
    return float((TAILS + 1) * np.log1p(np.square(residuals) / TAILS).sum())


def _inputs(variables: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """1, each variable's logarithm, each as it is, and the signs of those that keep away from 0. Then their
    slopes by their variables, and which variable that is."""
    count = len(variables)
    sizes = abs(variables)
    low, middle = np.quantile(sizes, [0.002, 0.1], axis=1, keepdims=True) if count else np.ones((2, 0, 1))
    is_signed = (variables.min(axis=1) < 0) & (variables.max(axis=1) > 0)
    reaches_zero = (low < middle / 10) & (is_signed[:, None] | (low == 0)) | (
        sizes.min(axis=1, keepdims=True) == 0
    )
    soft = np.where(reaches_zero, np.maximum(middle, sizes.mean(axis=1, keepdims=True) / 100), 0)
    sizes = np.hypot(variables, soft)
    signed = np.flatnonzero(is_signed & ~reaches_zero[:, 0])
    usual = np.quantile(sizes, 0.9, axis=1, keepdims=True) if count else soft
    usual = usual * np.where(sizes.max(axis=1, keepdims=True) > 10 * usual, 3, 1e6)
    lines = np.vstack([np.log(sizes), np.arcsinh(variables / usual), np.sign(variables[signed])])
    slopes = np.vstack([variables / sizes / sizes, 1 / np.hypot(variables, usual), 0 * variables[signed]])
    spreads = lines.std(axis=1, keepdims=True) + 1e-100
    lines = (lines - lines.mean(axis=1, keepdims=True)) / spreads
    owners = np.eye(count)[:, np.r_[np.arange(count), np.arange(count), signed]]
    return np.vstack([np.ones(variables.shape[1]), lines]), slopes / spreads, owners


def _size(variables: np.ndarray, y: np.ndarray, logs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The powers of the product that `y` goes with, and that product, with the signs that it follows."""
    lines = np.vstack([np.ones(len(y)), logs])
    signed = [np.sign(each) + (each == 0) for each in variables if each.min() < 0 < each.max()]
    subsets = (some for count in range(len(signed) + 1) for some in combinations(signed, count))
    options = np.array([np.prod([np.ones(len(y)), *some], axis=0) for some in subsets])
    # The right signs leave one that the variables' sizes tell something of.
    even = np.linalg.qr(np.vstack([lines, np.square(logs), np.square(logs) * logs]).T)[0]
    signs = options[np.square(options * np.sign(y) @ even).sum(axis=1).argmax()]
    signs *= np.sign(signs @ np.sign(y)) or 1
    if (signs * y > 0).all():
        return np.zeros(len(logs)), signs * abs(y).min() / 1e9
    target = np.log(abs(y) + 1e-6 * abs(y[y != 0]).min())
    trust = np.ones(len(y))
    for _ in range(3):
        coef = np.linalg.lstsq((lines * trust).T, target * trust)[0]
        trust = 1 / np.hypot(1, target - coef @ lines)
    return coef[1:], signs * np.exp(coef @ lines) * HEADROOM
