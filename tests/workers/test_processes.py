"""Workers as real processes, on the embedded log."""

import json
import os
import signal
import subprocess
from contextlib import ExitStack, closing
from pathlib import Path

import grpc
import psutil
import pytest

from solar_stream import Event, Product, Store, UnavailableError
from solar_stream.client import Client
from solar_stream.log.interface import Message
from solar_stream.server.v1.solar_stream_pb2 import SearchRequest
from solar_stream.server.v1.solar_stream_pb2_grpc import SolarStreamStub
from solar_stream_workers import placement
from tests.support import shop
from tests.support.kafka import free_ports
from tests.support.processes import COMMAND, ROOT, wait_for
from tests.support.shop import learnt, top


def gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.slow
def test_sigterm_checkpoints(cli, path):
    settings = {"training.checkpoint_seconds": 9_999, "training.checkpoint_events": 100}
    with Store.create(path, settings=shop.SMALL | settings | {"training.replays": 0}) as store:
        # The first round checkpoints by count. The ten events after it are saved only by SIGTERM.
        store.add_events([Event("q", ["a"])] * (4_096 + 10))
        trainer = cli.start("worker", "trainer", "--chunks", "0,2")
        wait_for(lambda: learnt(store) == [4_096, 0, 4_096, 0], "the first checkpoint")
        process = psutil.Process(trainer.pid)
        wait_for(lambda: process.cpu_percent(0.5) < 5, "the trainer to idle")
        trainer.terminate()
        assert trainer.wait() == 0
        assert learnt(store) == [4_106, 0, 4_106, 0]


@pytest.mark.slow
def test_train_works_beside_a_worker_and_a_second_worker_is_refused(cli, trained):
    cli.start("worker", "trainer", "--chunks", "0-1")
    assert "chunk 1 already" in cli.run("worker", "trainer", "--chunks", "1", code=1).stderr
    trained.add_events(shop.EVENTS[:7])
    trained.train(device="cpu")
    assert learnt(trained) == [127] * 4


def test_a_server_sees_catalog_changes_at_once_and_loads_no_torch(cli, trained):
    server = cli.serve()
    search = ("search", "red shoes", "--server", server.address)
    cli.run("remove-product", "sh0")
    assert "sh0" not in [hit["id"] for hit in cli.json(*search)["hits"]]
    cli.run("add-product", "sh0", "--title", "Back")
    assert cli.json(*search)["hits"][0]["title"] == "Back"
    libraries = " ".join(each.path for each in psutil.Process(server.pid).memory_maps())
    assert "llvmlite" in libraries
    assert "libtorch" not in libraries
    server.terminate()
    assert server.wait() == 0
    assert "unavailable" in cli.run(*search, code=1).stderr


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
@pytest.mark.slow
def test_up_restarts_a_dead_child_and_leaves_no_orphan(cli, trained, ending):
    up = cli.serve("up")
    supervisor = psutil.Process(up.pid)
    trained.add_events(shop.EVENTS[:1])
    wait_for(lambda: learnt(trained) == [121] * 4, "the first event")
    next(child for child in supervisor.children() if "trainer" in child.cmdline()).kill()
    with closing(Client(up.address)) as client:
        client.add_products([Product("new")])
        client.add_events([Event("purple umbrella", ["new"])] * 3)
        wait_for(
            lambda: top(client.search("purple umbrella", 1, matchers=["solar"])) == ["new"],
            "learning",
        )
    children = supervisor.children()
    up.send_signal(ending)
    assert up.wait() == (0 if ending == signal.SIGTERM else -ending)
    wait_for(lambda: all(map(gone, children)), "the children to end")
    assert trained.verify() == []


@pytest.mark.slow
def test_up_fails_if_its_port_is_taken(cli, store):
    assert "in use" in cli.run("up", "--listen", cli.serve().address, code=1).stderr


@pytest.mark.slow
def test_several_servers_share_a_port_that_no_stranger_can_join(cli, trained):
    parent = cli.serve("serve", "--processes", "2")
    for processes in (1, 2):
        rival = cli.run("serve", "--listen", parent.address, "--processes", processes, code=1)
        assert "in use" in rival.stderr
    servers = psutil.Process(parent.pid).children()
    assert len(servers) == 2

    def ports(status):
        return [{c.laddr.port for c in s.net_connections() if c.status == status} for s in servers]

    def answered_by_each():
        """Each connection goes to one of them, by a hash."""
        channel = grpc.insecure_channel(parent.address, [("grpc.use_local_subchannel_pool", 1)])
        reply = SolarStreamStub(channels.enter_context(channel)).Search(SearchRequest(query="red"))
        assert reply.hits
        return all(ports(psutil.CONN_ESTABLISHED))

    with ExitStack() as channels:
        wait_for(answered_by_each, "a connection to each server")
    parent.terminate()
    assert parent.wait() == 0
    assert all(map(gone, servers))


@pytest.mark.parametrize(
    ("count", "device", "gpus", "expected"),
    [
        (None, "auto", 0, ["1/1 auto"]),
        (None, "auto", 2, ["1/2 cuda:0", "2/2 cuda:1"]),
        (None, "auto", 8, ["1/3 cuda:0", "2/3 cuda:1", "3/3 cuda:2"]),
        (3, "auto", 2, ["1/3 cuda:0", "2/3 cuda:1", "3/3 cuda:0"]),
        (None, "cpu", 2, ["1/1 cpu"]),
    ],
)
def test_up_spreads_three_chunks_over_the_gpus(count, device, gpus, expected):
    commands = placement.trainers(count, device, [*range(gpus)], chunks=3).values()
    assert [f"{command[3]} {command[5]}" for command in commands] == expected


@pytest.mark.slow
def test_honcho_runs_the_procfile(trained, path, tmp_path):
    address, tools = f"127.0.0.1:{free_ports(1)[0]}", Path(COMMAND).parent
    environment = os.environ | {
        "PATH": f"{tools}:{os.environ['PATH']}",
        "SOLAR_STREAM_STORE": str(path),
        "SOLAR_STREAM_LISTEN": address,
    }

    def answers():
        try:
            with closing(Client(address)) as client:
                return client.search("red shoes").hits
        except UnavailableError:
            return False

    with (tmp_path / "honcho.log").open("w") as log:
        honcho = subprocess.Popen(
            [tools / "honcho", "start"], cwd=ROOT, env=environment, stdout=log
        )
    try:
        trained.add_events(shop.EVENTS[:1])
        wait_for(answers, "the server")
        wait_for(
            lambda: learnt(trained) == [121] * 4 and not trained.status().events_lag, "the workers"
        )
    finally:
        honcho.terminate()
        honcho.wait()
    assert (tmp_path / "honcho.log").read_text().count("(rc=0)") == len(
        (ROOT / "Procfile").read_text().splitlines()
    )


@pytest.mark.slow
def test_with_one_trainer_stopped_the_others_learning_reaches_search(cli, trained):
    _, stopped = (cli.start("worker", "trainer", "--chunks", share) for share in ("1/2", "2/2"))
    assert trained.status().warnings == []
    stopped.kill()
    stopped.wait()
    # The stopped chunks know this query's old answer, and would veto its new one.
    trained.add_events(shop.BAD[:90])
    with closing(Client(cli.serve().address)) as client:
        wait_for(lambda: shop.best(client, "red shoes", "solar") == ["te3"], "the new answer")
        assert client.search("red shoes").chunks_answered == 2
    assert "chunks 2, 3 have no worker" in cli.run("status").stdout
    cli.run("verify")


def test_logs_can_be_json_and_users_text_stays_inside_a_line(cli, trained, path, monkeypatch):
    with shop.opened(path) as node:
        node.log.append("events", [Message(None, b'{"query": "q", "products": "\\u001b[2J\\n"}')])
    monkeypatch.setenv("SOLAR_STREAM_LOG_FORMAT", "json")
    indexer = cli.start("worker", "indexer")
    wait_for(lambda: "Passed over" in indexer.log.read_text(), "the warning")
    indexer.terminate()
    assert indexer.wait() == 0
    assert "\x1b" not in indexer.log.read_text()
    lines = [json.loads(line) for line in indexer.log.read_text().splitlines()]
    (warning,) = [line for line in lines if line["level"] == "warning"]
    assert (warning["worker"], warning["topic"], warning["rejected"]) == ("indexer", "events", 1)
    assert json.loads(cli.run("get-product", "none", code=2).stderr)["level"] == "error"
