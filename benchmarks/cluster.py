"""What a cluster gains and costs, on this machine's CPU: python benchmarks/cluster.py [--toy]

It times two workers against one, then a migration and a checkpoint at a GPU's population size, and works
out from those how busy many GPUs would be. It needs two idle cores.
"""

import argparse
import pickle
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial
from itertools import pairwise
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple
from unittest.mock import patch

import dask
import numpy as np
from distributed import Client, Security
from sklearn.datasets import make_friedman1

from feat import FeatRegressor
from feat.atomic import replacing
from feat.estimators.parameters import CLUSTER_ISLANDS
from feat.evolution.population import Population
from feat.runs.checkpoint import SHARE, SHORTEST_PAUSE
from feat.runs.checkpoint_file import dump, load
from feat.runs.cluster import LONGEST_LINEAGE, ClusterIslands
from feat.runs.cluster_local import LocalWorkers
from feat.runs.cluster_remote import Step
from feat.runs.islands import LocalIslands
from feat.search.schedule import LENGTH
from feat.search.state import Work

ROUND = LENGTH[Work.WHOLE]  # generations between migrations
GPU_RATES = 1e4, 1e5, 1e6, 1e7  # individuals tuned each second; assumed, not measured


class Size(NamedTuple):
    rows: int
    pop_size: int  # for two workers against one
    gens: int
    repeats: int
    gpu_pop_size: int
    gpus: int


FULL, TOY = Size(1000, 512, 192, 3, 4096, 64), Size(100, 32, 6, 1, 64, 4)


class Call(NamedTuple):
    arguments: tuple[Any, ...]
    began: float
    ended: float


def fit(size: Size, **params: Any) -> FeatRegressor:
    X, y = make_friedman1(size.rows, noise=1.0, random_state=0)
    return FeatRegressor(device="cpu", n_jobs=1, random_state=0, **params).fit(X, y)


def seconds(work: Callable[[], Any], repeats: int = 3) -> float:
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return median(times)


@contextmanager
def recording(owner: type, method: str) -> Iterator[list[Call]]:
    calls: list[Call] = []
    original = getattr(owner, method)

    def record(*arguments: Any) -> Any:
        began, result = time.perf_counter(), original(*arguments)
        calls.append(Call(arguments, began, time.perf_counter()))
        return result

    with patch.object(owner, method, record):
        yield calls


@contextmanager
def started(count: int) -> Iterator[str]:
    """The address of a cluster whose workers, of one thread each, have all joined."""
    with closing(LocalWorkers([None] * count, count)) as workers:
        with Client(workers.address, set_as_default=False) as client:
            client.wait_for_workers(count, timeout=120)
        yield workers.address


def timed_fit(size: Size, address: str) -> tuple[float, str]:
    """A whole fit, on workers that have started and loaded their code."""
    fit(size, gens=2, pop_size=32, islands=CLUSTER_ISLANDS, cluster=address)
    began = time.perf_counter()
    model = fit(size, gens=size.gens, pop_size=size.pop_size, islands=CLUSTER_ISLANDS, cluster=address)
    return time.perf_counter() - began, model.get_model()


def two_against_one(size: Size, single: str, double: str) -> None:
    """The clusters take turns, so that a change in the machine's speed falls on both."""
    fits = [timed_fit(size, address) for _ in range(size.repeats) for address in (single, double)]
    one, two = (median(taken for taken, _ in fits[turn::2]) for turn in (0, 1))
    print(
        f"{CLUSTER_ISLANDS} islands of {size.pop_size}, {size.gens} generations, "
        f"{size.rows} rows of Friedman 1"
    )
    print(f"One worker {one:.2f} s, two {two:.2f} s: {one / two:.2f} times.")
    print(f"The same model: {len({formula for _, formula in fits}) == 1}\n")


def migration(size: Size, address: str) -> tuple[FeatRegressor, float]:
    """Times steps of no generations, out to the workers and back. Returns the fit, and the longest's time,
    with its share of downloading the populations."""
    times: dict[int, float] = {}

    def measure(row: dict[str, Any]) -> None:
        if row["generation"] == 2:
            islands, populations, task = steps[-1].arguments[:3]
            print(f"A round's task: {len(pickle.dumps(task)) / 1e6:.3f} MB to each worker")
            print(f"An island's digest: {len(pickle.dumps(Population(*populations[0]))) / 1e6:.3f} MB")
            step = Step(task, range(0), False)
            for count in (1, size.gpus):
                remote = islands._run_step(populations * count, step)  # each worker now has its own
                times[count] = seconds(partial(islands._run_step, remote, step))
                home = seconds(lambda remote=remote: [each.whole() for each in remote], 1)
                print(f"{count} x {size.gpu_pop_size}: a step {times[count]:.3f} s, a fetch {home:.3f} s")
                times[count] += 2 * home / LONGEST_LINEAGE

    with recording(ClusterIslands, "advance") as steps:
        model = fit(size, gens=2, pop_size=size.gpu_pop_size, islands=1, cluster=address, callback=measure)
    return model, times[size.gpus]


def checkpoints(size: Size, model: FeatRegressor) -> None:
    snapshot = load(model._memory.state, "of the benchmark")
    with tempfile.TemporaryDirectory(dir=".") as folder:  # the temporary folder may be in memory
        path = Path(folder, "state")
        for count in (1, size.gpus):
            larger = replace(snapshot, state=replace(snapshot.state, wholes=snapshot.state.wholes * count))

            def write(larger: Any = larger) -> None:
                with replacing(path) as temporary:
                    temporary.write_bytes(dump(larger))

            cost = seconds(write)
            print(
                f"Checkpoint, {count} x {size.gpu_pop_size}: {path.stat().st_size / 1e6:.1f} MB, "
                f"{cost:.3f} s, so one every {max(SHORTEST_PAUSE, cost / SHARE):.0f} s"
            )


def between_rounds(size: Size) -> float:
    """The time for which workers wait while the model takes in every island's best. It depends on the
    number of islands and hardly on their size, so small ones stand in."""
    with recording(LocalIslands, "advance") as calls:
        fit(size, gens=size.gens + 1, pop_size=16, islands=size.gpus)
    waits = [now.began - last.ended for last, now in pairwise(calls) if now.arguments[-1]]
    print(f"Closing a round of {size.gpus} islands: {np.mean(waits):.3f} s")
    return float(np.mean(waits))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--toy", action="store_true", help="only show that it runs")
    size = TOY if parser.parse_args().toy else FULL
    fit(size, gens=5, pop_size=32)  # compiles, once for all the workers

    key = Security.temporary()  # one for both clusters, which a fit finds in Dask's settings
    tls = {"ca-file": key.tls_ca_file, "client": {"cert": key.tls_client_cert, "key": key.tls_client_key}}
    with (
        patch.object(Security, "temporary", lambda: key),
        dask.config.set({f"distributed.comm.tls.{name}": value for name, value in tls.items()}),
        started(1) as single,
        started(2) as address,
    ):
        for rows in (size.rows, 10 * size.rows):
            two_against_one(size._replace(rows=rows), single, address)
        model, step = migration(size, address)
    checkpoints(size, model)
    wait, individuals = step + between_rounds(size), ROUND * size.gpu_pop_size

    print(f"\n{size.gpus} GPUs would wait {wait:.2f} s in each round of {ROUND} generations, on loopback.")
    print(f"They would be idle half the time at {individuals / wait:,.0f} individuals a second each.")
    for rate in GPU_RATES:
        work = individuals / rate
        print(f"  at {rate:>10,.0f} a second: at most {work / (work + wait):.0%} busy")


if __name__ == "__main__":
    main()
