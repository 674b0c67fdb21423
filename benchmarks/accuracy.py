"""Accuracy, size and time of feat and its peers, by the protocol in docs/benchmarks.md.

python -m benchmarks.accuracy --data FOLDER [--quick]

Each fit is appended to OUTPUT/fits.jsonl as it ends, and a run skips the fits that are there already.
"""

import argparse
import json
import time
import warnings
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure
from threadpoolctl import threadpool_limits

from benchmarks.protocol import SECONDS, SPLITS, Case, cases, size_of
from benchmarks.tools import REGRESSION_ONLY, TOOLS, Budget

KEY = ("tool", "group", "set", "split", "budget", "threads", "device")
BLOW_UP = 0.5  # of R², below both zero and ridge
QUICK_EVERY = 6


def measure(tool: str, case: Case, budget: Budget) -> dict[str, Any]:
    with threadpool_limits(budget.threads), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        began = time.perf_counter()
        fitted = TOOLS[tool](case, budget)
        seconds = time.perf_counter() - began
        predicted, formula = fitted.predict(case.X_test), fitted.formula()
        size = fitted.size if formula is None else size_of(formula)
    points = case.points(predicted, size, formula)
    return {"score": case.score(predicted), "points": points, "size": size, "seconds": seconds}


def run(options: argparse.Namespace, log: Path) -> pd.DataFrame:
    """Every fit that the options ask for, from the log or made now."""
    lines = log.read_text().splitlines() if log.exists() else []
    done = {tuple(fit[name] for name in KEY): fit for fit in map(json.loads, lines)}
    fits, warm = [], set()
    for group in options.groups:
        budget = Budget(SECONDS[group] * options.time_factor, options.threads, options.device)
        for case in cases(options.data, group, options.splits, options.every):
            for tool in options.tools:
                if group == "classification" and tool in REGRESSION_ONLY:
                    continue
                key = (tool, group, case.name, case.split, *budget)
                if key not in done:
                    if tool not in warm:  # loading and compiling are paid once, and are not the fit's time
                        measure(tool, case, budget._replace(seconds=1))
                        warm.add(tool)
                    done[key] = dict(zip(KEY, key, strict=True)) | measure(tool, case, budget)
                    with log.open("a") as file:
                        print(json.dumps(done[key]), file=file)
                    print(group, case.name, case.split, tool, f"{done[key]['score']:.4f}", flush=True)
                fits.append(done[key])
    return pd.DataFrame(fits)


def summarise(fits: pd.DataFrame) -> pd.DataFrame:
    """A set's figure is its median over the splits. A group's score is the mean over its sets."""
    ridge = fits[fits["tool"] == "ridge"].set_index(["set", "split"])["score"]
    floor = fits.join(ridge.rename("ridge"), on=["set", "split"])["ridge"].fillna(0).clip(upper=0)
    by_set = fits.groupby(["group", "tool", "set"], sort=False)[["points", "size", "seconds"]].median()
    summary = by_set.groupby(["group", "tool"], sort=False).agg(
        sets=("points", "size"),
        score=("points", "mean"),
        size=("size", "median"),
        seconds=("seconds", "median"),
    )
    summary["blow-ups"] = (fits["score"] < floor - BLOW_UP).groupby([fits["group"], fits["tool"]]).sum()
    return summary


def draw(summary: pd.DataFrame, path: Path) -> None:
    """Score against size and against time, for each group. Boosting has no size, and is a line there."""
    groups = summary.index.unique("group")
    figure = Figure(figsize=(2.9 * len(groups) + 1.2, 5.4), layout="constrained")
    axes = figure.subplots(2, len(groups), squeeze=False, sharey="col")
    handles = {}
    for group, pair in zip(groups, axes.T, strict=True):
        for plot, measure_name in zip(pair, ("size", "seconds"), strict=True):
            for tool, row in summary.loc[group].iterrows():
                colour = f"C{list(TOOLS).index(tool)}"
                if pd.isna(row[measure_name]):
                    plot.axhline(row["score"], color=colour, linestyle=":")
                else:
                    handles[tool] = plot.scatter(row[measure_name], row["score"], color=colour, s=45)
            plot.set_xlabel(f"median {measure_name}")
        pair[0].set(title=group, xlim=(0, 1.1 * pair[0].get_xlim()[1]))
        pair[1].set_xscale("log")
        pair[1].tick_params(axis="x", which="minor", labelbottom=False)
    figure.supylabel("score")
    figure.legend(handles.values(), handles.keys(), loc="outside right center")
    figure.savefig(path, dpi=90)


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--output", type=Path, default=Path("runs/accuracy"))
    parser.add_argument("--groups", nargs="+", choices=list(SECONDS), default=list(SECONDS))
    parser.add_argument("--tools", nargs="+", choices=list(TOOLS), default=list(TOOLS))
    parser.add_argument("--splits", type=int, default=len(SPLITS))
    parser.add_argument("--every", type=int, default=1, help="take every Nth set of a group")
    parser.add_argument("--quick", action="store_true", help=f"the same as --splits 1 --every {QUICK_EVERY}")
    parser.add_argument("--time-factor", type=float, default=1.0, help="scales each fit's seconds")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args(arguments)
    if options.quick:
        options.splits, options.every = 1, QUICK_EVERY
    options.output.mkdir(parents=True, exist_ok=True)
    fits = run(options, options.output / "fits.jsonl")
    if fits.empty:
        parser.error(f"{options.data} holds no tables of these groups.")
    summary = summarise(fits)
    draw(summary, options.output / "accuracy.png")
    print(summary.round(4).to_string())


if __name__ == "__main__":
    main()
