"""A Dask cluster on this machine, which listens on loopback only, over TLS with a key of its own."""

import logging
import os
import pickle
import subprocess
import sys
import tempfile
from contextlib import ExitStack, suppress

import dask
from distributed import LocalCluster, Security

from feat.backends.cuda.probe import card_count
from feat.extras import require
from feat.runs.cluster_worker import LOOPBACK, NO_PAGES


class LocalWorkers:
    """The workers are plain subprocesses: Dask's own would import, and so run, the user's script again."""

    def __init__(self, cards: list[str | None], threads: int) -> None:
        """A worker for each of `cards`, where None is no GPU. They share `threads` between them."""
        require("cryptography", "cluster")
        self.security = Security.temporary()  # whoever can connect to Dask can run code as this user
        with ExitStack() as stack:
            self._folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="feat-workers-"))
            with dask.config.set(NO_PAGES | {"temporary-directory": self._folder}):
                scheduler = LocalCluster(
                    n_workers=0,
                    protocol="tls://",
                    security=self.security,
                    host=LOOPBACK,
                    scheduler_port=0,
                    dashboard_address=f"{LOOPBACK}:0",
                    scheduler_kwargs={"dashboard": False},
                    silence_logs=logging.CRITICAL,
                )
            self.address: str = stack.enter_context(scheduler).scheduler_address
            self.processes: list[subprocess.Popen[bytes]] = []
            stack.callback(self.kill)
            for number, card in enumerate(cards):
                self.processes.append(self._start(f"local-{number}", card, max(threads // len(cards), 1)))
            self.close = stack.pop_all().close

    @property
    def alive(self) -> int:
        return sum(process.poll() is None for process in self.processes)

    def kill(self) -> None:
        """A worker holds nothing that is worth a graceful end."""
        for process in self.processes:
            with process:
                process.kill()

    def _start(self, name: str, card: str | None, threads: int) -> "subprocess.Popen[bytes]":
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "OMP_NUM_THREADS": "1"}
        if card is not None:
            environment["CUDA_VISIBLE_DEVICES"] = card
        arguments = self.address, name, str(threads), self._folder
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", "feat.runs.cluster_worker", *arguments],
            env=environment,
            stdin=subprocess.PIPE,
            start_new_session=True,  # Ctrl-C at the terminal is for the fit alone
        )
        assert process.stdin is not None
        with suppress(BrokenPipeError):  # a worker that has died already is noticed later
            os.write(process.stdin.fileno(), pickle.dumps(self.security))  # arguments are public
        return process


def local_cards(requested: str, device: str, threads: int) -> list[str | None]:
    """For each possible worker, its GPU as `CUDA_VISIBLE_DEVICES` names it, or None for a core.

    The fit's own card gets no worker, because a card in exclusive mode admits only one process.
    """
    if device == "cpu":
        return [None] * threads
    others = [] if ":" in requested else [n for n in range(card_count()) if f"cuda:{n}" != device]
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    return [visible.split(",")[number].strip() if visible else str(number) for number in others]
