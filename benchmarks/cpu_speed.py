"""The CPU's speed figures. Run it on a quiet machine.

python -m benchmarks.cpu_speed [PART ...] [--data FOLDER]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
from joblib import cpu_count
from sklearn.ensemble import HistGradientBoostingRegressor

from benchmarks import real, tools
from benchmarks.many_rows import weak_terms
from benchmarks.protocol import cases
from feat import FeatClassifier, FeatRegressor
from feat.backends.cpu.device import CpuDevice
from feat.backends.cpu.evaluator import CpuEvaluator
from feat.backends.rows import DeviceRows
from feat.backends.values import ONE, formula
from feat.data.inputs import Input
from feat.evolution import cycle
from feat.program.parse import parse
from feat.shared_state import one_blas_thread
from feat.threads import Threads

POPULATION = 512
FEAT_SECONDS, OPERON_SECONDS = 1, 60
FIRST_GENERATION = """
import time
began = time.perf_counter()
import numpy as np
from feat import FeatRegressor
X = np.random.default_rng(0).normal(size=(500, 4))
at_first = lambda row: row["generation"] == 1 and print(time.perf_counter() - began)
FeatRegressor(gens=5, callback=at_first).fit(X, X[:, 0] ** 2)
print(time.perf_counter() - began)
"""


def table(rows: int, columns: int = 10) -> tuple[np.ndarray, np.ndarray]:
    """A noisy target that no short formula fits, so that individuals grow to a realistic size."""
    random = np.random.default_rng(0)
    X = random.uniform(-2, 2, (rows, columns))
    signal = np.sin(2 * X[:, 0] * X[:, 1]) + X[:, 2] ** 2 + np.tanh(X[:, 3] - X[:, 4]) * X[:, 5] + X[:, 6]
    return X, signal + np.abs(X[:, 7] + X[:, 8]) + random.normal(0, 0.3, rows)


def timed(work: Callable[[], Any]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def individuals(options: argparse.Namespace) -> None:
    """Tuned individuals a second, over a whole fit."""
    for rows, gens in ((750, 400), (10_000, 150)):
        X, y = table(rows)
        model = FeatRegressor(pop_size=POPULATION, gens=gens, n_jobs=1, device="cpu", random_state=0)
        rate = POPULATION * gens / min(timed(partial(model.fit, X, y)) for _ in range(2))
        print(f"{rows} rows: {rate:,.0f} individuals a second on one core")


def defaults(options: argparse.Namespace) -> None:
    """Default fits of the real tables on one thread and on two, beside CatBoost's on two."""
    seconds = []
    for case in list(real.tables(options.data, 1))[:: options.every] if options.data else ():
        kind = FeatRegressor if case.group == "number" else FeatClassifier
        models = [kind(n_jobs=count, device="cpu", random_state=0) for count in (1, 2)]
        one, two = (timed(partial(model.fit, case.X, case.y)) for model in models)
        assert models[0].get_model() == models[1].get_model()
        seconds.append([one, two, timed(partial(real.catboost, case, 0, 2))])
        print(f"{case.name}: {one:.1f} s on one thread, {two:.1f} s on two; CatBoost {seconds[-1][2]:.1f} s")
    if seconds:
        one, two, catboost = np.exp(np.log(seconds).mean(axis=0))
        print(f"{two:.2f} s, {two / catboost:.2f} times CatBoost's; two threads against one: {one / two:.2f}")


def sums(options: argparse.Namespace) -> None:
    """A design's passes over 1,000,000 rows, on every core."""
    texts = [(f"x{i % 20}*x{i % 7}", f"relu(x{i % 20} - 1)", f"log(x{i % 20})")[i % 3] for i in range(300)]
    inputs = [Input(f"x{index}") for index in range(20)]
    with one_blas_thread(), closing(Threads(cpu_count())) as pool:
        rows = DeviceRows(CpuDevice(pool), 1_000_000)
        columns = list(map(rows.upload, np.random.default_rng(0).uniform(0.2, 3, (20, rows.length))))
        lines = [formula(parse(text, inputs), columns) for text in texts]
        for name, work in {
            "products of 100": partial(rows.products, lines[:100], ONE, 1),
            "a combination of 100": partial(rows.combine, np.ones((1, 100)), lines[:100]),
            "the Gram matrix of 300": partial(rows.products, lines, ONE),
        }.items():
            print(f"{name} features on 1,000,000 rows: {min(timed(work) for _ in range(2)):.2f} s")


def host(options: argparse.Namespace) -> None:
    """CPU time of a generation, evaluation aside: the part that the threads share, and the rest."""
    spent = Counter[str]()

    def counted(owner: Any, name: str) -> Any:
        function = getattr(owner, name)

        def wrapper(*arguments: Any) -> Any:
            if name == "step":
                spent.clear()
            began, shared = time.thread_time(), spent["share"]
            result = function(*arguments)
            spent.update({name: time.thread_time() - began})
            if name == "begin":
                spent["share"] = shared
            if name == "step":
                generations.append((spent["share"], spent["step"] - spent["begin"] - spent["share"]))
            return result

        return mock.patch.object(owner, name, wrapper)

    for count in (256, 4096):
        generations: list[tuple[float, float]] = []
        with counted(cycle, "step"), counted(Threads, "share"), counted(CpuEvaluator, "begin"):
            FeatRegressor(pop_size=count, gens=60, n_jobs=1, device="cpu", random_state=0).fit(*table(300))
        shared, rest = 1e3 * np.median(generations, axis=0)
        print(
            f"host time for a generation of {count:,}: {rest + shared / 2:.2f} ms on two threads, from "
            f"{shared:.2f} ms that they share and {rest:.2f} ms that they do not"
        )


def on_the_device(model: FeatRegressor, X: np.ndarray, y: np.ndarray) -> tuple[float, float]:
    """The seconds of a fit, and those of them that are spent in calls that a card would take over."""
    spent = Counter[str]()

    def counted(owner: Any, name: str) -> Any:
        function = getattr(owner, name)

        def wrapper(*arguments: Any) -> Any:
            began, result = time.perf_counter(), function(*arguments)
            spent.update({name: time.perf_counter() - began})
            return result

        return mock.patch.object(owner, name, wrapper)

    with ExitStack() as patches:
        patches.enter_context(counted(CpuEvaluator, "begin"))
        for name in ("store", "reduce", "products", "combine", "histograms"):
            patches.enter_context(counted(CpuDevice, name))
        return timed(partial(model.fit, X, y)), spent.total()


def share(options: argparse.Namespace) -> None:
    """The part of a fit on one core, with a card's population, that a card would take over."""
    for rows in (1000, 10_000, 100_000, 1_000_000):
        model = FeatRegressor(pop_size=4096, gens=60, n_jobs=1, device="cpu", random_state=0)
        seconds, taken = on_the_device(model, *weak_terms(rows)[::2])
        print(f"{rows:,} rows: {taken / seconds:.1%} of {seconds:.1f} s is for a card", flush=True)


def outside(options: argparse.Namespace) -> None:
    """What the host still has to do on a large table, reading it included."""
    model = FeatRegressor(gens=60, n_jobs=1, device="cpu", random_state=0)
    seconds, taken = on_the_device(model, *weak_terms(10_000_000)[::2])
    print(
        f"10,000,000 x 30 on one thread: {seconds - taken:.1f} s of {seconds:.0f} s are outside the backend"
    )


def start(options: argparse.Namespace) -> None:
    with tempfile.TemporaryDirectory() as empty:
        for state in ("an empty cache", "a full cache"):
            environment = os.environ | {"FEAT_CACHE_DIR": empty}
            done = subprocess.run(
                [sys.executable, "-c", FIRST_GENERATION], env=environment, stdout=subprocess.PIPE, check=True
            )
            first, whole = map(float, done.stdout.split())
            print(f"with {state}: first generation after {first:.1f} s, a short fit done after {whole:.1f} s")


def large(options: argparse.Namespace) -> None:
    for rows, limit in ((1_000_000, 10), (3_000_000, 3), (3_000_000, 10), (10_000_000, 60)):
        X, y = table(rows, 20)
        model = FeatRegressor(max_time=limit, random_state=0)
        seconds = timed(partial(model.fit, X, y))
        print(f"{rows:,} x 20, max_time={limit}: {seconds:.1f} s, r2 {model.score(X[-9999:], y[-9999:]):.3f}")


def predict(options: argparse.Namespace) -> None:
    X, y = table(1_000_000)
    model = FeatRegressor(max_size=50, gens=200, random_state=0).fit(X[:5000], y[:5000])
    boosting = HistGradientBoostingRegressor(random_state=0).fit(X[:5000], y[:5000])
    ours, theirs = (min(timed(partial(each.predict, X)) for _ in range(3)) for each in (model, boosting))
    nodes = model.archive_.query("chosen")["nodes"].item()
    print(f"predict 1,000,000 rows: {ours:.3f} s with {nodes} nodes; boosting {theirs:.3f} s")


def race(options: argparse.Namespace) -> None:
    """One fit of a second against Operon's of a minute, by test R²."""
    won, budgets = [], {tools.feat: FEAT_SECONDS, tools.operon: OPERON_SECONDS}
    for group in ("friedman", "large") if options.data else ():
        for case in cases(options.data, group, 1, options.every):
            ours, theirs = (
                case.score(tool(case, tools.Budget(seconds, 2)).predict(case.X_test))
                for tool, seconds in budgets.items()
            )
            won.append(ours >= theirs)
            print(f"{case.name}: feat {ours:.4f}, Operon {theirs:.4f}", flush=True)
    print(f"feat is ahead on {sum(won)} of {len(won)}" if won else "The race needs --data.")


PARTS = individuals, defaults, sums, host, share, outside, start, large, predict, race


def main() -> None:
    parts = {part.__name__: part for part in PARTS}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", help=", ".join(parts))
    parser.add_argument("--data", type=Path)
    parser.add_argument("--every", type=int, default=1, help="take every Nth set")
    options = parser.parse_args()
    FeatRegressor(gens=5).fit(*table(100))
    for name in options.parts or parts:
        parts[name](options)


if __name__ == "__main__":
    main()
