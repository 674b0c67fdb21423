"""What runs on a Dask worker. As a script, it is one worker of a local cluster."""

import asyncio
import logging
import os
import pickle
import sys
import threading
import time
from dataclasses import replace
from typing import Any, NamedTuple

import dask
import numpy as np
from distributed import Security, Worker, WorkerPlugin, get_worker

from feat.backends import open_device
from feat.backends.jit import seconds_compiling
from feat.backends.rows import Device
from feat.evolution.cycle import Breeder, Brief, digest
from feat.precompiled import adopt_precompiled
from feat.runs.islands import LocalIslands
from feat.search.growth import LEADERS
from feat.threads import Threads

LOOPBACK = "127.0.0.1"
# Dask always opens an HTTP port. With no routes it serves nothing.
NO_PAGES: dict[str, Any] = {"distributed.scheduler.http.routes": [], "distributed.worker.http.routes": []}


class IslandResult(NamedTuple):
    population: bytes  # pickled; it stays on the worker, for the island's next step
    digest: bytes
    worker: str
    seconds: float  # of work, without compilation
    compiling: float


class IslandRunner(WorkerPlugin):
    """Holds one search's columns and evaluator. Dask sends a plugin to each worker once, even a late one."""

    def __init__(self, columns: np.ndarray, breeder: Breeder, device: str) -> None:
        self._columns, self._breeder, self._device = columns, breeder, device

    def setup(self, worker: Worker) -> None:
        """This blocks the worker's event loop, so the evaluator is opened later, by the first island."""
        self._worker, self._threads = str(worker.name), Threads(worker.state.nthreads)
        self._lock = threading.Lock()  # one island at a time, on all the worker's threads
        self._opened: Device | None = None
        self._brief: tuple[bytes, Brief] | None = None

    def teardown(self, worker: Worker) -> None:
        threading.Thread(target=self._close, daemon=True).start()  # an abandoned island may still be running

    def evolve(self, packed_brief: bytes, packed_population: bytes, packed_order: bytes) -> IslandResult:
        population, (island, generations, opening) = map(pickle.loads, (packed_population, packed_order))
        with self._lock:
            compiled = seconds_compiling()
            if self._opened is None:
                adopt_precompiled()
                self._opened = open_device(self._device, self._threads)
                breeder = self._breeder._replace(grammar=self._breeder.grammar.copy())  # it is written to
                self._islands = LocalIslands(breeder, self._opened.evaluator(self._columns), self._threads)
            if self._brief is None or self._brief[0] != packed_brief:
                brief, goals = pickle.loads(packed_brief)
                self._brief = packed_brief, replace(brief, goals=self._opened.upload(goals))
            began = time.perf_counter() - seconds_compiling()
            population = self._islands.evolve(population, island, self._brief[1], generations, opening)
            return IslandResult(
                pickle.dumps(population),
                pickle.dumps(digest(population, self._brief[1], LEADERS)),
                self._worker,
                time.perf_counter() - seconds_compiling() - began,
                seconds_compiling() - compiled,
            )

    def _close(self) -> None:
        with self._lock:
            if self._opened is not None:
                self._opened.close()
            self._threads.close()


def evolve_island(
    runner: str, packed_brief: bytes, start: bytes | IslandResult, packed_order: bytes
) -> IslandResult:
    """The arguments are packed so that Dask does not search through them, or rebuild their tuples."""
    worker: Any = get_worker()
    population = start if isinstance(start, bytes) else start.population
    return worker.plugins[runner].evolve(packed_brief, population, packed_order)


def without_population(report: IslandResult) -> IslandResult:
    return report._replace(population=b"")


async def _serve(security: Security, scheduler: str, name: str, threads: str, folder: str) -> None:
    async with Worker(
        scheduler,
        security=security,
        name=name,
        nthreads=int(threads),
        host=LOOPBACK,
        dashboard=False,
        dashboard_address=f"{LOOPBACK}:0",
        local_directory=folder,
        memory_limit=0,  # there is nothing to spill, and pausing would only stall the search
    ) as worker:
        await worker.finished()


def _end_with_parent() -> None:
    """The parent holds the other end of standard input, which closes however it dies."""
    os.read(sys.stdin.fileno(), 1)
    os._exit(0)


if __name__ == "__main__":
    security = pickle.load(sys.stdin.buffer)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    logging.disable(logging.CRITICAL)  # an island's error reaches the fit as its result
    dask.config.set(NO_PAGES)
    asyncio.run(_serve(security, *sys.argv[1:]))
