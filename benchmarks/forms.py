"""NIST's non-linear regressions, from a far start, a near start and none, beside SciPy's `curve_fit`.

python -m benchmarks.forms --data FOLDER

From a start, a fit counts if every value has 4 of the certified digits and every standard error is within 1%.
With none, it counts if it reaches the certified least squares, however like terms are labelled.
"""

import argparse
import time
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import sympy
from scipy.optimize import curve_fit

from feat import FeatRegressor

VALUES, ERRORS, LEAST_SQUARES = 1e-4, 0.01, 1e-6  # relative tolerances
Estimates = tuple[np.ndarray, np.ndarray]  # the values, and their standard errors


def as_function(form: str, names: list[str]) -> Callable[..., np.ndarray]:
    return sympy.lambdify(["x", *names], sympy.sympify(form, {"arctan": sympy.atan}))


def by_feat(form: str, names: list[str], start: np.ndarray | None, table: pd.DataFrame) -> Estimates:
    constants = names if start is None else dict(zip(names, start, strict=True))
    model = FeatRegressor(form=form, constants=constants, random_state=0).fit(table[["x"]], table["target"])
    return model.constants_["value"].to_numpy(), model.constants_["std_error"].to_numpy()


def by_curve_fit(form: str, names: list[str], start: np.ndarray | None, table: pd.DataFrame) -> Estimates:
    """As it comes, so with no start every constant begins at 1."""
    try:
        values, covariance = curve_fit(as_function(form, names), table["x"], table["target"], start)
    except RuntimeError:
        return np.full(len(names), np.nan), np.full(len(names), np.nan)
    return values, np.sqrt(covariance.diagonal())


def fits(data: Path) -> Iterator[dict[str, Any]]:
    for name, form, *listed in pd.read_csv(data / "forms.csv", dtype=str).itertuples(index=False):
        far, near, certified, certified_errors = (np.array(each.split(), float) for each in listed)
        table = pd.read_csv(data / "forms" / f"{name}.tsv.gz", sep="\t")
        names = [f"b{place + 1}" for place in range(len(certified))]
        function = as_function(form, names)
        x = table["x"].to_numpy(float)
        y = table["target"].to_numpy()
        least = np.square(y - function(x, *certified)).sum()
        for kind, start in {"far": far, "near": near, "none": None}.items():
            for tool, fit in {"feat": by_feat, "curve_fit": by_curve_fit}.items():
                began = time.perf_counter()
                values, errors = fit(form, names, start, table)
                seconds = time.perf_counter() - began
                if start is None:
                    counts = np.square(y - function(x, *values)).sum() <= least * (1 + LEAST_SQUARES)
                else:
                    counts = np.allclose(values, certified, VALUES, 0)
                    counts &= np.allclose(errors, certified_errors, ERRORS, 0)
                yield {"set": name, "start": kind, "tool": tool, "counts": bool(counts), "seconds": seconds}


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, required=True)
    options = parser.parse_args(arguments)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        results = pd.DataFrame(fits(options.data))
    summary = results.groupby(["tool", "start"], sort=False).agg(
        sets=("counts", "size"),
        reached=("counts", "sum"),
        median_seconds=("seconds", "median"),
        most_seconds=("seconds", "max"),
    )
    print(summary.round(3).to_string())
    for miss in results[~results["counts"]].itertuples():
        print(f"{miss.tool} misses {miss.set}; start: {miss.start}")


if __name__ == "__main__":
    main()
