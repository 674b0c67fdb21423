"""Islands on Dask workers, where their populations stay.

A step runs every island for some generations. An island's step is a task that depends on its last one, so
Dask redoes the steps that are lost with a worker.
"""

import asyncio
import math
import pickle
import time
import warnings
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, Future, wait
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from functools import cache
from itertools import cycle
from typing import Any

import dask
import distributed
import numpy as np

from feat.backends.jit import count_compiling, seconds_compiling
from feat.errors import MachineError
from feat.evolution.cycle import Brief, merit
from feat.evolution.population import Population
from feat.runs import interrupts
from feat.runs.clock import Clock
from feat.runs.cluster_local import LocalWorkers, local_cards
from feat.runs.cluster_remote import Lineage, RemotePopulation, Step
from feat.runs.cluster_worker import IslandResult, IslandRunner, evolve_island, without_population
from feat.runs.islands import LocalIslands, PopulationLost
from feat.search.context import Context
from feat.settings import Settings

STEP_SECONDS = 2.0  # the work that a step aims for; an interrupt loses the step under way
WORK_PER_WAIT = 10  # a step also lasts at least this many times as long as its messages take
STEP_SHARE = 0.125  # the most of the remaining time that a step may take, as the next round may be slower
LONGEST_LINEAGE = 16  # a population is downloaded after this many steps, which bounds the work to redo
WORKER_WAIT = 120.0  # seconds that a cluster may be without workers
POLL = 0.5
PREFIX = "feat-"
HERE = "local"  # the fitting process, where it takes a worker's place
LOST = (OSError, CancelledError, distributed.KilledWorker, distributed.client.ClosedClientError)


class ClusterIslands:
    """If the cluster is lost, the search goes on with `fallback`'s islands, to the same result."""

    def __init__(
        self,
        context: Context,
        settings: Settings,
        device: str,
        clock: Clock,
        fallback: Callable[[], LocalIslands],
    ) -> None:
        self._context, self._settings, self._device = context, settings, device
        self._clock = clock
        self._here = cache(fallback)
        self._stack = ExitStack()
        self._client: Any = None
        self._local: LocalWorkers | None = None
        self._takes_part = settings.cluster == "local" and device != "cpu"  # as the worker of its own card
        self._is_alone = False
        self._brief: tuple[Brief, Any] | None = None  # and its future
        self._generation_seconds = 0.0
        self._least_wait = math.inf
        self.stride = 1
        self.notes: dict[str, Any] = {}

    def advance(
        self, populations: Sequence[Population | None], brief: Brief, generations: range, opening: bool
    ) -> tuple[Population, ...]:
        if self._client is None and not self._is_alone:
            self._connect()
        if not self._is_alone:
            try:
                with interrupts.abruptly():
                    return self._run_step(populations, Step(brief, generations, opening))
            except LOST as error:
                interrupts.check()  # a job's SIGTERM also reaches its workers
                self._fall_back(error)
        return self._here().advance(
            [each and each.whole() for each in populations], brief, generations, opening
        )

    def _packed(self, brief: Brief) -> bytes:
        """A worker has a device of its own, so the goals travel as an array."""
        goals = self._context.device.download(brief.goals, brief.goals.pitch)
        return pickle.dumps((replace(brief, goals=None), goals))  # type: ignore[arg-type]

    def close(self) -> None:
        self._brief = None
        self._stack.close()

    def _connect(self) -> None:
        interrupts.check()
        settings, address = self._settings, self._settings.cluster
        security = None
        if address == "local":
            cards = local_cards(settings.device, self._device, settings.threads)
            cards = cards[: settings.islands - 1 if self._takes_part else settings.islands]
            if not cards:
                return self._work_alone(HERE)
            self._local = self._stack.enter_context(closing(LocalWorkers(cards, settings.threads)))
            address, security = self._local.address, self._local.security
        device = self._device.partition(":")[0]  # a worker uses the first card that it sees
        runner = IslandRunner(self._context.scaled_columns.astype(np.float32), self._context.breeder, device)
        try:
            with interrupts.abruptly():
                self._client = distributed.Client(address, security=security, set_as_default=False)
                self._stack.callback(self._disconnect)
                self._workers()
                self._remove_orphans()
                self._client.register_plugin(runner, name=PREFIX + self._client.id)
        except (*LOST, ImportError, TypeError, ValueError, RuntimeError) as error:
            raise MachineError(
                f"cluster={settings.cluster!r} cannot be used: {error}. Check that a scheduler and its "
                "workers run there, with this version of feat-gpu, and that any TLS certificates are set."
            ) from error

    def _disconnect(self) -> None:
        if self._local is not None:
            self._local.kill()
        elif self._client.status == "running":
            with suppress(Exception):  # if this fails, the next search on the cluster removes the runner
                self._client.sync(
                    self._client.scheduler.unregister_worker_plugin,
                    name=PREFIX + self._client.id,
                    callback_timeout=2,
                )
        with suppress(OSError):
            self._client.close(timeout=2)

    def _remove_orphans(self) -> None:
        """A search that was killed leaves its columns on the workers."""

        def orphans(dask_scheduler: Any) -> list[str]:
            wanted = {PREFIX + client for client in dask_scheduler.clients}
            return [
                n
                for n in dask_scheduler.worker_plugins
                if n.startswith(PREFIX + "Client-") and n not in wanted
            ]

        for name in self._client.run_on_scheduler(orphans):
            with suppress(ValueError):  # another search has just removed it
                self._client.unregister_worker_plugin(name)

    def _workers(self) -> list[str]:
        """The workers' addresses. Waits for one, or on a local cluster for all that are alive."""
        deadline = time.monotonic() + WORKER_WAIT
        while len(workers := sorted(self._client.nthreads())) < max(
            self._local.alive if self._local else 1, 1
        ):
            if (
                time.monotonic() > deadline
                or (self._local and not self._local.alive)
                or interrupts.received()
            ):
                if workers:
                    break
                raise ConnectionError("it has no workers")
            time.sleep(POLL / 10)
        return workers

    def _fall_back(self, error: BaseException) -> None:
        cause = str(error).split(". ")[0].rstrip(".") or type(error).__name__
        warnings.warn(f"The cluster was lost ({cause}). The search goes on in this process.", stacklevel=1)
        self.close()
        self._work_alone("none")

    def _work_alone(self, name: str) -> None:
        self._is_alone = True
        self.stride = 1
        self.notes = {"worker": name}

    def _run_step(self, populations: Sequence[Population | None], step: Step) -> tuple[Population, ...]:
        began = time.perf_counter()
        places = cycle([*self._workers(), HERE] if self._takes_part else self._workers())
        lineages = [Lineage.after(population, island, step) for island, population in enumerate(populations)]
        futures, replies = {}, {}
        with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 TB"}):
            # Submitted, not scattered: the scheduler can make it again if the workers that hold it die.
            if self._brief is None or self._brief[0] is not step.brief:
                self._brief = step.brief, self._client.submit(bytes, self._packed(step.brief), pure=False)
            for island, place in zip(range(len(populations)), places, strict=False):
                if place != HERE:
                    futures[island], replies[island] = self._submit(
                        populations[island], lineages[island], place
                    )
        downloads = {island: self._download(reply) for island, reply in replies.items()}
        results = {
            island: self._evolve_here(population, island, step)
            for island, population in enumerate(populations)
            if island not in replies
        }
        results |= {island: self._result(reply, downloads[island]) for island, reply in replies.items()}
        moved = tuple(
            pickle.loads(result.population)
            if result.population
            else RemotePopulation.at(
                futures[island], pickle.loads(result.digest), lineages[island], self._fetch
            )
            for island, result in sorted(results.items())
        )
        self._adjust_stride(list(results.values()), len(step.generations), time.perf_counter() - began)
        merits = [merit(population, step.brief).min(initial=np.inf) for population in moved]
        self.notes = {"worker": results[int(np.argmin(merits))].worker}
        return moved

    def _submit(self, population: Population | None, lineage: Lineage, worker: str) -> tuple[Any, Any]:
        """The futures of the island's whole result, and of the part of it to download."""
        assert self._brief is not None
        client, step = self._client, lineage.steps[-1]
        there = {"workers": [worker], "allow_other_workers": True, "pure": False}
        start = population.future if isinstance(population, RemotePopulation) else pickle.dumps(population)
        order = pickle.dumps((lineage.island, step.generations, step.opening))
        future = client.submit(evolve_island, PREFIX + client.id, self._brief[1], start, order, **there)
        if len(lineage.steps) >= LONGEST_LINEAGE:
            return future, future
        return future, client.submit(without_population, future, priority=1, **there)

    def _evolve_here(self, population: Population | None, island: int, step: Step) -> IslandResult:
        """This process has already counted its own compilation, so the result reports none."""
        began = time.perf_counter() - seconds_compiling()
        evolved = self._here().evolve(population and population.whole(), island, *step)
        return IslandResult(
            pickle.dumps(evolved), b"", HERE, time.perf_counter() - seconds_compiling() - began, 0
        )

    def _fetch(self, remote: RemotePopulation) -> Population:
        """This also works after a request to stop, for the last checkpoint, unless work must be redone."""
        if not self._is_alone:
            try:
                return pickle.loads(self._result(remote.future, self._download(remote.future)).population)
            except LOST as error:
                if interrupts.received():
                    raise PopulationLost from None
                self._fall_back(error)
        try:
            return remote.lineage.replay(self._here())
        except KeyboardInterrupt:
            raise PopulationLost from None

    def _download(self, future: Any) -> Future[IslandResult]:
        """Not Dask's result(timeout): running out of time cancels the download, and breaks the next one."""
        gathering = self._client.gather(future, asynchronous=True)
        return asyncio.run_coroutine_threadsafe(gathering, self._client.loop.asyncio_loop)

    def _result(self, future: Any, download: Future[IslandResult]) -> IslandResult:
        while not wait([download], POLL).done:
            if interrupts.received() and future.status != "finished":
                raise ConnectionError("a worker has gone")
            self._workers()
        return download.result()

    def _adjust_stride(self, reports: list[IslandResult], generations: int, seconds: float) -> None:
        """Sets the next stride by how long the busiest worker took."""
        working, compiling = Counter[str](), Counter[str]()
        for report in reports:
            working.update({report.worker: report.seconds})
            compiling.update({report.worker: report.compiling})
        count_compiling(max(compiling.values()))
        self._generation_seconds = max(
            max(working.values()) / max(generations, 1), 0.8 * self._generation_seconds, 1e-6
        )
        self._least_wait = min(self._least_wait, seconds - max((working + compiling).values(), default=0))
        wanted = min(max(STEP_SECONDS, WORK_PER_WAIT * self._least_wait), STEP_SHARE * self._clock.left)
        self.stride = max(int(wanted / self._generation_seconds), 1)
