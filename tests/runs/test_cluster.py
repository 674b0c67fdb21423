"""Real worker processes on loopback. They are slow to start, so the tests share three, and kill them last."""

import asyncio
import pickle
import signal
import socket
import subprocess
import sys
from contextlib import closing, contextmanager

import dask
import psutil
import pytest
from distributed import Client, Security, rpc

from feat.errors import InputError
from feat.runs import checkpoint, cluster, cluster_local, interrupts
from feat.runs.checkpoint_file import load
from feat.runs.cluster_local import LocalWorkers, local_cards
from feat.runs.cluster_worker import IslandRunner
from tests.long_runs import at, fit, outcome
from tests.stand_in import stand_in

SEARCH = {"gens": 70, "islands": 3}


@pytest.fixture(scope="module")
def expected():
    return outcome(fit(**SEARCH))


@contextmanager
def started(count):
    """A cluster whose key is in Dask's settings, as a user's own cluster's would be."""
    with closing(LocalWorkers([None] * count, count)) as workers:
        key = workers.security
        tls = {
            "ca-file": key.tls_ca_file,
            "client.cert": key.tls_client_cert,
            "client.key": key.tls_client_key,
        }
        with dask.config.set({f"distributed.comm.tls.{name}": value for name, value in tls.items()}):
            yield workers


@pytest.fixture(scope="module")
def workers(expected):  # that fit compiles, so that the workers need not
    with started(3) as workers:
        yield workers


@pytest.fixture(scope="module")
def client(workers):
    with Client(workers.address, set_as_default=False) as client:
        client.wait_for_workers(3, timeout=120)
        yield client


def runners(client):
    found = client.run(lambda dask_worker: [name for name in dask_worker.plugins if name.startswith("feat-")])
    return [name for names in found.values() for name in names]


def spy(monkeypatch, method):
    calls, original = [], getattr(Client, method)

    def record(self, *arguments, **options):
        calls.append(arguments)
        return original(self, *arguments, **options)

    monkeypatch.setattr(Client, method, record)
    return calls


def test_three_workers_give_the_result_of_one_process(workers, client, expected, monkeypatch):
    plugins, submitted = spy(monkeypatch, "register_plugin"), spy(monkeypatch, "submit")
    held = []
    model = fit(**SEARCH, cluster=workers.address, callback=at(5, lambda: held.extend(runners(client))))
    assert outcome(model) == expected
    assert set(model.history_.worker) <= {"local-0", "local-1", "local-2"}
    assert (len(plugins), len(held), runners(client)) == (1, 3, [])  # the columns go once, and are freed
    tasks = [arguments[1] for arguments in submitted if arguments[0] is bytes]
    assert 1 < len(tasks) == len(set(tasks)) < 20
    assert all(client.run(lambda dask_worker: dask_worker.state.executed_count).values())


@pytest.mark.parametrize("longest", [1000, 4])
def test_populations_stay_on_their_workers_between_checkpoints(workers, client, monkeypatch, longest):
    submitted, received, result = spy(monkeypatch, "submit"), [], cluster.ClusterIslands._result
    monkeypatch.setattr(
        cluster.ClusterIslands, "_result", lambda *a: received.append(result(*a)) or received[-1]
    )
    monkeypatch.setattr(
        cluster.ClusterIslands, "_adjust_stride", lambda *a: None
    )  # one generation in each step
    monkeypatch.setattr(cluster, "LONGEST_LINEAGE", longest)
    search = {"gens": 7, "islands": 2, "pop_size": 1000}
    assert outcome(fit(**search, cluster=workers.address)) == outcome(fit(**search))
    starts = [each[3] for each in submitted if each[0] is cluster.evolve_island]
    sent = [start for start in starts if isinstance(start, bytes) and pickle.loads(start)]
    fetched = [report.population for report in received if report.population]
    assert (len(starts), len(sent), len(fetched)) == (14, 2 * (7 // longest), 2 + 2 * (7 // longest))
    assert max(len(report.digest) for report in received) < len(fetched[-1]) / 10


def test_a_download_may_outlast_the_poll_for_lost_workers(workers, client, monkeypatch):
    download, downloads = Client._gather_remote, []

    async def slowly(*arguments):
        downloads.append("began")
        await asyncio.sleep(0.1 if len(downloads) == 1 else 0)
        response = await download(*arguments)
        downloads.append("ended")
        return response

    monkeypatch.setattr(cluster, "POLL", 0.02)
    monkeypatch.setattr(Client, "_gather_remote", slowly)
    assert outcome(fit(gens=3, islands=3, cluster=workers.address)) == outcome(fit(gens=3, islands=3))
    assert downloads.count("began") == downloads.count("ended") > 0


def test_everything_listens_on_loopback_only(workers, client):
    processes = [psutil.Process(), *(psutil.Process(each.pid) for each in workers.processes)]
    sockets = [each for process in processes for each in process.net_connections() if each.status == "LISTEN"]
    assert len(sockets) >= 4 and {each.laddr.ip for each in sockets} == {"127.0.0.1"}


def test_only_the_holder_of_the_runs_key_is_let_in(workers, client):
    async def ask(address, security):
        async with rpc(address, connection_args=security.get_connection_args("client"), timeout=0.3) as peer:
            return await peer.identity()

    own, other = workers.security, Security.temporary()
    stranger = Security(
        tls_ca_file=own.tls_ca_file,
        tls_client_cert=other.tls_client_cert,
        tls_client_key=other.tls_client_key,
    )
    for address in (workers.address, next(iter(client.nthreads()))):
        assert client.sync(ask, address, own)["type"] in ("Scheduler", "Worker")
        with pytest.raises(OSError):
            client.sync(ask, address, stranger)
        with pytest.raises(OSError):
            client.sync(ask, address.replace("tls://", "tcp://"), Security(require_encryption=False))


def test_a_callback_stops_a_cluster_at_its_own_generation(workers, client):
    stopped = fit(**SEARCH, cluster=workers.address, callback=at(19, lambda: True))
    assert outcome(stopped) == outcome(fit(gens=19, islands=3))


def test_an_interrupted_cluster_resumes_in_one_process(workers, client, expected, tmp_path):
    ctrl_c = at(9, lambda: signal.raise_signal(signal.SIGINT))
    with interrupts.deferred(signal.SIGINT):
        model = fit(**SEARCH, cluster=workers.address, checkpoint=tmp_path, callback=ctrl_c)
    assert model.stop_reason_ == "interrupted" and 9 <= len(model.history_) < 70
    assert outcome(fit(**SEARCH, checkpoint=tmp_path)) == expected


def test_the_columns_of_a_killed_search_are_cleared_by_the_next(workers, client):
    client.register_plugin(IslandRunner(None, None, "cpu"), name="feat-Client-gone")
    fit(gens=1, cluster=workers.address)
    assert runners(client) == []


def test_workers_are_not_sent_the_clients_card_number(workers, client, monkeypatch):
    sent = []
    monkeypatch.setattr(
        cluster, "IslandRunner", lambda *given: sent.append(given[2]) or IslandRunner(*given[:2], "cpu")
    )
    with stand_in(cards=2):
        assert fit(gens=1, cluster=workers.address, device="cuda:1").device_ == "cuda:1"
    assert sent == ["cuda"]


def test_the_workers_compilation_stays_out_of_the_clock(workers, client, monkeypatch):
    counted, result = [], cluster.ClusterIslands._result
    monkeypatch.setattr(cluster, "count_compiling", counted.append)
    monkeypatch.setattr(cluster.ClusterIslands, "_result", lambda *a: result(*a)._replace(compiling=30.0))
    fit(gens=1, islands=3, cluster=workers.address)
    assert counted in ([30.0], [60.0], [90.0])  # the longest of any worker; Dask may move an island


def test_killing_workers_changes_nothing(workers, client, expected, monkeypatch):
    """One dies with an island on its way to it, and later the other two."""
    submit, names = Client.submit, []

    def submit_and_kill(self, function, *arguments, **options):
        future = submit(self, function, *arguments, **options)
        if len(names) >= 4 and function is not bytes:
            workers.processes[0].kill()
        return future

    def watch(row):
        names.append(row["worker"])

    monkeypatch.setattr(Client, "submit", submit_and_kill)
    assert outcome(fit(**SEARCH, cluster=workers.address, callback=watch)) == expected
    assert workers.alive == 2 and set(names[20:]) <= {"local-1", "local-2"}

    monkeypatch.setattr(cluster, "WORKER_WAIT", 0.2)
    with pytest.warns(UserWarning, match="The cluster was lost"):
        model = fit(**SEARCH, cluster=workers.address, callback=at(4, workers.kill))
    assert outcome(model) == expected and model.history_.worker.iloc[-1] == "none"
    with pytest.raises(InputError, match="it has no workers"):
        fit(gens=1, cluster=workers.address)


def test_a_signal_that_also_ends_the_workers_leaves_the_last_checkpoint(expected, tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoint, "SHORTEST_PAUSE", 1000)
    with started(1) as workers, interrupts.deferred(signal.SIGTERM):
        pre_empt = at(9, lambda: workers.kill() or signal.raise_signal(signal.SIGTERM))
        model = fit(**SEARCH, cluster=workers.address, checkpoint=tmp_path, callback=pre_empt)
    assert model.stop_reason_ == "interrupted" and len(model.history_) >= 9
    (path,) = tmp_path.glob("*.ckpt")
    assert load(path.read_bytes(), path).state.generation == 1
    assert outcome(fit(**SEARCH, checkpoint=tmp_path)) == expected


def test_without_dask_the_error_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(InputError, match=r"pip install .*\[cluster\]"):
        fit(gens=1, cluster="local")


def test_an_address_where_nothing_listens_is_a_clear_error():
    with socket.socket() as unused, dask.config.set({"distributed.comm.timeouts.connect": "200ms"}):
        unused.bind(("127.0.0.1", 0))
        with pytest.raises(InputError, match=r"cluster='127.0.0.1:\d+' cannot be used.*scheduler"):
            fit(gens=1, cluster=f"127.0.0.1:{unused.getsockname()[1]}")


@pytest.mark.parametrize(
    "requested, device, visible, cards",
    [
        ("auto", "cpu", None, [None] * 3),
        ("auto", "cuda:0", None, ["1"]),
        ("cuda", "cuda:0", "5,GPU-abc", ["GPU-abc"]),
        ("cuda:1", "cuda:1", "5,7", []),
    ],
)
def test_a_local_cluster_has_a_worker_per_other_gpu_else_per_core(
    monkeypatch, requested, device, visible, cards
):
    monkeypatch.setattr(cluster_local, "card_count", lambda: 2)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible or "")
    assert local_cards(requested, device, 3) == cards


ON_THE_STAND_IN = """
import runpy
from tests.stand_in import stand_in
with stand_in():
    runpy.run_module("feat.runs.cluster_worker", run_name="__main__")
"""


@pytest.mark.parametrize("cards", [1, 2])
def test_the_fit_is_the_worker_of_its_own_card(monkeypatch, cards):
    """So no two processes share a card, and every card still runs islands."""
    given, start = [], subprocess.Popen

    def start_worker(command, **options):
        if "feat.runs.cluster_worker" in command:
            given.append(options["env"]["CUDA_VISIBLE_DEVICES"])
            command = [sys.executable, "-c", ON_THE_STAND_IN, *command[-4:]]
        return start(command, **options)

    search, submitted = {"gens": 2, "pop_size": 8, "islands": 2, "device": "cuda"}, spy(monkeypatch, "submit")
    with stand_in(cards=cards):
        alone = outcome(fit(**search))
        monkeypatch.setattr(subprocess, "Popen", start_worker)
        model = fit(**search, cluster="local")
    sent = {pickle.loads(each[4])[0] for each in submitted if each[0] is cluster.evolve_island}
    assert (given, sent) == ((["1"], {0}) if cards == 2 else ([], set()))
    assert outcome(model) == alone and set(model.history_.worker) <= {"local", "local-0"}
