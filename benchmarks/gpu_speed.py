"""The GPU's speed, each figure beside the CPU backend's on every core of the same machine.

    python -m benchmarks.gpu_speed [nodes] [sums] [tuning] [fit] [defaults] [rows] [profile] [--toy]

Times are wall-clock and include every copy to and from the card. Compilation is left out.
"""

import argparse
import math
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import closing, contextmanager

import numpy as np
from joblib import cpu_count
from threadpoolctl import threadpool_limits

from benchmarks.gpu_baseline import LaunchPerNode
from benchmarks.many_rows import weak_terms
from feat import FeatRegressor
from feat.backends import diagnose, open_device
from feat.backends.cuda import card as cuda
from feat.backends.evaluator import Batch, padded_length
from feat.backends.rows import DeviceRows
from feat.backends.values import ONE
from feat.evolution.cycle import TUNING_STEPS, make_goals
from feat.inference.losses import Logistic
from feat.program.evaluate import evaluate
from feat.program.expression import apply, column
from feat.program.genome import Genomes, decode, encode
from feat.program.nodes import Op
from feat.threads import Threads

GPU, CPU = "cuda:0", "cpu"
COLUMNS = 20
FEATURES = 6
LADDER = 15, 50, 150  # seconds for a fit: the last is ten times the card's
BINARY, UNARY = (Op.ADD, Op.SUB, Op.MUL), (Op.SIN, Op.COS, Op.TANH, Op.SQUARE, Op.SQRT, Op.LOGIT)


def table(rows):
    """Friedman's first function, beside 15 columns of noise."""
    rng = np.random.default_rng(0)
    x = rng.random((rows, COLUMNS))
    y = 10 * np.sin(np.pi * x[:, 0] * x[:, 1]) + 20 * (x[:, 2] - 0.5) ** 2 + 10 * x[:, 3] + 5 * x[:, 4]
    return x, y + rng.normal(size=rows)


def random_feature(rng, nodes):
    """Finite on every row, so that no backend saves time on an invalid program."""
    if nodes == 1:
        return column(int(rng.integers(COLUMNS)))
    if nodes == 2 or rng.random() < 0.3:
        return apply(UNARY[rng.integers(len(UNARY))], random_feature(rng, nodes - 1))
    left = int(rng.integers(1, nodes - 1))
    children = random_feature(rng, left), random_feature(rng, nodes - 1 - left)
    return apply(BINARY[rng.integers(len(BINARY))], *children)


def programs(count):
    """Six features of five nodes each."""
    rng = np.random.default_rng(count)
    return encode([[random_feature(rng, 5) for _ in range(FEATURES)] for _ in range(count)])


def median_seconds(run, repeats):
    """After one run to warm up. Also gives the last run's result."""
    seconds = []
    for _ in range(1 + repeats):
        began = time.perf_counter()
        result = run()
        seconds.append(time.perf_counter() - began)
    return statistics.median(seconds[1:] or seconds), result


def time_evaluator(device, x, y, genomes, steps, repeats):
    """Seconds for a call to `tune` on a fresh copy of the genomes, and the losses."""
    batch, bar = Batch(0, padded_length(len(y))), np.full(len(genomes.length), np.inf)
    with closing(Threads(cpu_count())) as threads, closing(open_device(device, threads)) as own:
        evaluator, on_device = own.evaluator(x.T), DeviceRows(own, len(y))
        evaluator.aim(make_goals(on_device, on_device.upload(y), ONE))
        copies = [Genomes(genomes.genes.copy(), genomes.length) for _ in range(1 + repeats)]
        return median_seconds(lambda: evaluator.tune(copies.pop(), batch, steps, bar).loss, repeats)


def nodes(toy):
    """Node-rows a second with the linear fit, and without it for the baseline."""
    for count, rows in [(3, 96)] if toy else [(8192, 750), (8192, 10_000), (1024, 262_144)]:
        (x, y), genomes, repeats = table(rows), programs(count), 1 if toy else 3
        gpu, gpu_loss = time_evaluator(GPU, x, y, genomes, 0, repeats)
        cpu, cpu_loss = time_evaluator(CPU, x, y, genomes, 0, repeats)
        with closing(LaunchPerNode(x.T, genomes)) as baseline:
            per_node, values = median_seconds(baseline.run, repeats)
        # A speed means nothing unless the results agree. Near copies may be dropped by one side only.
        assert np.median(abs(gpu_loss / cpu_loss - 1)) < 1e-4
        np.testing.assert_allclose(values, evaluate(decode(genomes, -1)[0], x[:32].T, 32), atol=1e-3)
        work = int(genomes.length.sum()) * rows
        yield (
            f"node-rows a second, {count:,} programs on {rows:,} rows",
            work / gpu,
            work / cpu,
            work / per_node,
        )


def sums(toy):
    """The passes that a whole model takes over the rows, with its terms computed from the columns."""
    count, width, repeats = (64, 3, 1) if toy else (2_000_000, 30, 3)
    columns = np.random.default_rng(0).random((width, count), np.float32)

    def timed(name):
        with (
            closing(Threads(cpu_count())) as threads,
            threadpool_limits(1),
            closing(open_device(name, threads)) as device,
        ):
            on = DeviceRows(device, count)
            x = on.upload(columns)
            terms, bins = (
                [x * x[0], np.maximum(x - 0.5, 0.0)],
                on.store(x.bin(np.arange(1, 32) / 32), np.uint8),
            )
            passes = {
                f"the Gram matrix of {2 * width} terms": lambda: on.products(terms, x[1]),
                f"a scan of {2 * width} sums in {width} columns": lambda: on.histograms(
                    bins, [32] * width, terms
                ),
                f"{2 * width} terms' predictions": lambda: on.sums(
                    on.combine(np.ones((1, 2 * width)), terms)
                ),
                "the sums in 1,000 levels": lambda: on.histograms(x[0] * 1000, [1000], x[1]),
                "a logistic loss": lambda: on.sums(Logistic().value(x[0], x[1])),
            }
            return {label: median_seconds(run, repeats) for label, run in passes.items()}

    gpu, cpu = timed(GPU), timed(CPU)
    for label, (seconds, found) in gpu.items():
        np.testing.assert_allclose(found, cpu[label][1], rtol=1e-9, atol=1e-6)
        yield f"seconds for {label} on {count:,} rows", seconds, cpu[label][0]


def fit_once(device, x, y, **parameters):
    began = time.perf_counter()
    model = FeatRegressor(device=device, random_state=0, verbosity=0, **parameters).fit(x, y)
    return time.perf_counter() - began, model


def warm_up(toy):
    """Compiles every kernel and loop that a fit uses."""
    for device in (GPU, CPU):
        for rows in (64,) if toy else (750, 10_000):
            fit_once(device, *table(rows), pop_size=8, gens=1)


def tuning(toy):
    """Tuned individuals a second: in the evaluator alone, then over whole generations of a search."""
    rows, count, gens = (64, 8, 3) if toy else (750, 16_384, 30)
    x, y = table(rows)
    alone = [time_evaluator(device, x, y, programs(count), TUNING_STEPS, 3)[0] for device in (GPU, CPU)]
    yield f"tuned individuals a second on {rows:,} rows, evaluator alone", *(count / each for each in alone)
    warm_up(toy)
    rates = []
    for device in (GPU, CPU):
        seconds = fit_once(device, x, y, pop_size=count, gens=gens)[1].history_["seconds"].to_numpy()
        rates.append(count * (len(seconds) - 1) / (seconds[-1] - seconds[0]))
    yield f"tuned individuals a second on {rows:,} rows, whole generations", *rates


def fit(toy):
    """The same work on both devices: the defaults would give the CPU smaller batches."""
    rows, count, gens = (64, 8, 2) if toy else (10_000, 8192, 24)
    warm_up(toy)
    x, y = table(rows)
    fits = [fit_once(device, x, y, pop_size=count, gens=gens, batch_size=rows) for device in (GPU, CPU)]
    yield f"seconds for {gens} generations of {count:,} on {rows:,} rows", *(seconds for seconds, _ in fits)
    yield "  training R2", *(model.score(x, y) for _, model in fits)


def defaults(toy):
    """Default fits of weak terms, to show from how many rows a card is the quicker."""
    warm_up(toy)
    for count in (64,) if toy else (1000, 10_000, 100_000, 1_000_000):
        x, x_test, y, truth = weak_terms(count)
        fits = [
            fit_once(device, x, y, **({"pop_size": 8, "gens": 1} if toy else {})) for device in (GPU, CPU)
        ]
        yield f"seconds for a default fit to {count:,} rows of weak terms", *(seconds for seconds, _ in fits)
        yield "  R2 against the truth", *(model.score(x_test, truth) for _, model in fits)


@contextmanager
def utilisation():
    """Gives a list, which ends up with the driver's readings of the share of time that kernels run."""
    card, readings = cuda.import_cupy().cuda.runtime.deviceGetPCIBusId(0), []
    query = ["nvidia-smi", f"--id={card}", "--query-gpu=utilization.gpu", "--format=csv,noheader,nounits"]
    with tempfile.TemporaryFile() as log, subprocess.Popen([*query, "--loop-ms=200"], stdout=log) as watcher:
        try:
            yield readings
        finally:
            watcher.send_signal(signal.SIGINT)
            watcher.wait()
        log.seek(0)
        readings += [int(word) / 100 for word in log.read().split() if word.isdigit()]


def rows(toy):
    """Weak terms: the card's score in 15 s and its busy share, then the time that the cores need for it."""
    warm_up(toy)
    count, effort = (64, {"pop_size": 8, "gens": 1}) if toy else (10_000_000, {})
    x, x_test, y, truth = weak_terms(count)
    with utilisation() as busy:
        seconds, model = fit_once(GPU, x, y, max_time=LADDER[0], **effort)
    goal = model.score(x_test, truth)
    yield "the card's busy share of the next fit", statistics.fmean(busy or [math.nan])
    for limit in LADDER:
        taken, model = fit_once(CPU, x, y, max_time=limit, **effort)
        if (score := model.score(x_test, truth)) >= goal:
            break
    yield f"seconds on {count:,} rows of weak terms, the CPU's to the same R2", seconds, taken
    yield "  R2 against the truth", goal, score


def profile(toy):
    """One call of each shape, for a profiler to watch."""
    for count, length, steps in ((8192, 750, 0), (8192, 750, TUNING_STEPS), (1024, 262_144, 0)):
        count, length = (2, min(length, 2100)) if toy else (count, length)
        seconds, _ = time_evaluator(GPU, *table(length), programs(count), steps, 0)
        yield f"seconds for {count:,} programs, {length:,} rows and {steps} steps, not warmed up", seconds


PARTS = {part.__name__: part for part in (nodes, sums, tuning, fit, defaults, rows, profile)}


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", help=f"any of: {', '.join(PARTS)}; by default, all but profile")
    parser.add_argument("--toy", action="store_true", help="tiny sizes, to check that the script runs")
    options = parser.parse_args(arguments)
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"there is no part named {min(unknown)!r}")
    found = diagnose()
    if found.problem:
        sys.exit(found.problem)
    print(f"{found.name}, and {cpu_count()} cores\n")
    print(f"{'':72}{'GPU':>10}{'CPU':>10}{'per node':>10}")
    for name in options.parts or ("nodes", "sums", "tuning", "fit", "defaults", "rows"):
        for label, *figures in PARTS[name](options.toy):
            print(f"{label:72}" + "".join(f"{figure:10.4g}" for figure in figures), flush=True)


if __name__ == "__main__":
    main()
