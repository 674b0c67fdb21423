"""How many new rows the 90% prediction intervals cover, on simulated tables."""

import argparse
import itertools

import numpy as np
import pandas as pd

from feat import FeatRegressor

NEW_ROWS = 5000
TRUTHS = {
    "line": lambda X: 10 + X[0] - 2 * X[1] + 0.5 * X[2],
    "curved": lambda X: 10 + X[0] * X[1] + 2 * np.sin(X[2]) + np.maximum(X[3] - 1, 0),
    "weak": lambda X: 10 + 0.3 * X.sum(axis=0),
}
NOISES = {
    "even": lambda X, truth, rng: rng.normal(size=len(truth)),
    "by a column": lambda X, truth, rng: np.exp(0.5 * X[7]) * rng.normal(size=len(truth)),
    "relative": lambda X, truth, rng: truth * (np.exp(0.15 * rng.normal(size=len(truth))) - 1),
    "long tails": lambda X, truth, rng: rng.standard_t(3, len(truth)),
}


def coverage(rows: int, truth: str, noise: str, seed: int, gens: int) -> float:
    rng = np.random.default_rng([seed, rows, len(truth), len(noise)])
    X = rng.uniform(-2, 2, (8, rows + NEW_ROWS))
    y = TRUTHS[truth](X) + NOISES[noise](X, TRUTHS[truth](X), rng)
    model = FeatRegressor(gens=gens, n_jobs=1, random_state=seed).fit(X.T[:rows], y[:rows])
    low, high = model.predict_interval(X.T[rows:]).T
    return float(np.mean((low <= y[rows:]) & (y[rows:] <= high)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[200, 1000, 5000])
    parser.add_argument("--seeds", type=int, default=2)
    parser.add_argument("--gens", type=int, default=60)
    options = parser.parse_args()
    cases = list(itertools.product(options.rows, TRUTHS, NOISES, range(options.seeds)))
    table = pd.DataFrame(cases, columns=["rows", "truth", "noise", "seed"])
    table["coverage"] = [coverage(*case, options.gens) for case in cases]
    print(table.pivot_table("coverage", "rows", "noise").round(3))
    print(table.pivot_table("coverage", "rows", "truth").round(3))
    print(table.groupby("rows").coverage.agg(["mean", "min", "max"]).round(3))


if __name__ == "__main__":
    main()
