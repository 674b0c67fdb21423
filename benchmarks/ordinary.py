"""Default fits of ordinary targets under every loss, against a constant and a linear model, on new rows.

python -m benchmarks.ordinary [--rows 200 2000] [--seeds 3]

It lists each fit that is clearly behind either, or whose predictions do not add up to the target.
"""

import argparse
import itertools
import warnings
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn import metrics
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import HuberRegressor, QuantileRegressor, Ridge, TweedieRegressor

from feat import FeatRegressor

NEW_ROWS = 20_000
BEHIND = 0.05  # of the constant's loss
IMBALANCE = 0.02  # of the sum of the target's sizes
POWERS = {"squared_error": 0, "poisson": 1, "tweedie": 1.5, "gamma": 2}  # the losses that fit a mean
LOSSES = (*POWERS, "huber", "quantile")

Target = Callable[[np.ndarray, np.random.Generator], np.ndarray]  # of a signal with unit variance
TARGETS: dict[str, Target] = {
    "censored": lambda s, r: 100 * np.maximum(0, 2 * s + r.normal(size=len(s)) - 2),
    "mostly zero": lambda s, r: (r.random(len(s)) < 0.05 * np.exp(0.4 * s)) * r.lognormal(8, 1, len(s)),
    "skewed": lambda s, r: r.lognormal(0.7 * s, 0.8),
    "counts": lambda s, r: r.negative_binomial(2, 2 / (2 + np.exp(0.6 * s))).astype(float),
    "heavy tails": lambda s, r: 20 + 2 * s + r.standard_t(2.5, len(s)),
    "outliers": lambda s, r: 20 + 2 * s + r.normal(size=len(s)) + 60 * (r.random(len(s)) < 0.01),
    "no signal": lambda s, r: r.gamma(1.0, 50, len(s)),
    "weighted": lambda s, r: r.gamma(2.0, np.exp(0.4 * s)),
    "grouped": lambda s, r: r.gamma(4.0, np.exp(0.4 * s)),
}


class Case(NamedTuple):
    target: str
    loss: str
    rows: int
    seed: int

    def table(self) -> tuple[pd.DataFrame, np.ndarray, np.ndarray]:
        """The training rows and then the new ones, with their weights."""
        random, rows = np.random.default_rng(self.seed), self.rows + NEW_ROWS
        X = pd.DataFrame(random.normal(size=(rows, 4)), columns=list("abcd"))
        X["size"], X["member"] = random.lognormal(0, 1, rows), random.random(rows) < 0.2
        signal = (0.8 * X.a + 0.5 * X.b + 0.8 * X.member).to_numpy()
        if self.target == "grouped":  # five rows to a subject, who has an effect and fixed columns of its own
            subject = np.arange(rows) // 5
            X[["c", "d"]] = X[["c", "d"]].to_numpy()[subject]
            signal = signal + 0.5 * random.normal(size=rows)[subject]
        weights = random.lognormal(0, 1, rows) if self.target == "weighted" else np.ones(rows)
        return X, TARGETS[self.target](signal, random), weights


class Outcome(NamedTuple):
    behind: float  # the better of the constant and the linear model, as a share of the constant's loss
    imbalance: float
    formula: str

    @property
    def is_wrong(self) -> bool:
        return not (self.behind < BEHIND and abs(self.imbalance) < IMBALANCE)


def cases(rows: list[int], seeds: range) -> Iterator[Case]:
    """Those whose loss allows their target."""
    for case in itertools.starmap(Case, itertools.product(TARGETS, LOSSES, rows, seeds)):
        least, power = case.table()[1].min(), POWERS.get(case.loss, 0)
        if not power or least > 0 or (least == 0 and power < 2):
            yield case


def peers(loss: str) -> list[Any]:
    if loss in POWERS:
        linear = TweedieRegressor(power=POWERS[loss], alpha=1e-4) if POWERS[loss] else Ridge()
        return [DummyRegressor(), linear]
    linear = HuberRegressor() if loss == "huber" else QuantileRegressor(alpha=0)
    return [DummyRegressor(strategy="median"), linear]


def measure(case: Case, **params: Any) -> Outcome:
    X, y, weights = case.table()
    seen, new = slice(case.rows), slice(case.rows, None)

    def loss(model: Any) -> float:
        pair, options = (y[new], model.predict(X[new])), {"sample_weight": weights[new]}
        if case.loss in POWERS:
            return metrics.mean_tweedie_deviance(*pair, power=POWERS[case.loss], **options)
        return metrics.mean_absolute_error(*pair, **options)

    model = FeatRegressor(loss=case.loss, random_state=0, **params).fit(X[seen], y[seen], weights[seen])
    with warnings.catch_warnings(action="ignore"):
        constant, linear = (loss(each.fit(X[seen], y[seen], weights[seen])) for each in peers(case.loss))
    imbalance = (model.predict(X[seen]) - y[seen]) @ weights[seen] / (abs(y[seen]) @ weights[seen])
    behind = (loss(model) - min(constant, linear)) / constant
    return Outcome(behind, imbalance if case.loss in POWERS else 0.0, model.get_model())


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rows", type=int, nargs="+", default=[200, 2000])
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--gens", type=int, help="in place of the default")
    options = parser.parse_args(arguments)
    outcomes = []
    for case in cases(options.rows, range(options.seeds)):
        outcomes.append(found := measure(case, gens=options.gens))
        if found.is_wrong:
            print(f"{case}: {found.behind:.1%} behind, total off by {found.imbalance:.1%}\n  {found.formula}")
    behind = [each.behind for each in outcomes]
    print(
        f"{sum(each.is_wrong for each in outcomes)} of {len(outcomes)} fits are wrong. Behind the peers "
        f"by {np.mean(behind):.1%} of the constant's loss on average, and {max(behind):.1%} at worst."
    )


if __name__ == "__main__":
    main()
