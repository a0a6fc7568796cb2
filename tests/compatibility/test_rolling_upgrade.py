"""A cluster goes from the first release to this one, a host at a time, while it is searched."""

import io
import os
import subprocess
import sys
import tarfile
from contextlib import ExitStack, closing, suppress

import pytest

from solar_stream import Event, Product, Rule, Store, UnavailableError
from solar_stream.client import Client
from solar_stream.util import files
from tests.support import shop
from tests.support.kafka import free_ports
from tests.support.processes import ROOT, Cli, meanwhile, wait_for
from tests.support.shop import best, settled, top

RELEASE = "adbffa4"


@pytest.fixture
def released():
    """The command of the release, from git's history."""
    folder = ROOT / ".cache" / RELEASE
    with files.lock(ROOT / ".cache/fetching"):
        if not folder.exists():
            done = subprocess.run(["git", "archive", RELEASE], cwd=ROOT, capture_output=True)
            if done.returncode:
                pytest.skip(f"this checkout's history lacks {RELEASE}")
            with tarfile.open(fileobj=io.BytesIO(done.stdout)) as archive:
                archive.extractall(folder, filter="data")
    paths = os.pathsep.join(str(folder / part) for part in ("", "cli", "workers"))
    return ["env", f"PYTHONPATH={paths}", sys.executable, "-P", "-m", "solar_stream_cli"]


class Host:
    def __init__(self, folder, released, running):
        folder.mkdir()
        self.address, self._up = f"127.0.0.1:{free_ports(1)[0]}", None
        self.cli = running.enter_context(closing(Cli(folder / "store", folder, released)))
        self.client = running.enter_context(closing(Client(self.address)))

    def start(self, command="up"):
        self._up = self.cli.serve(command, listen=self.address)
        wait_for(self._is_connected, "the client, which repeats no write")

    def _is_connected(self):
        with suppress(UnavailableError):
            return self.client.status()

    def said(self):
        return self._up.log.read_text()

    def stop(self):
        self._up.terminate()
        assert self._up.wait() == 0

    def upgrade(self):
        self.stop()
        self.cli.program = Cli.program
        self.start()


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_a_rolling_upgrade(released, on_kafka, tmp_path):
    settings = shop.SMALL | on_kafka | {"checkpoints.clicks_seconds": 1, "model.chunks": 2}
    with ExitStack() as running:
        first, second = hosts = [Host(tmp_path / name, released, running) for name in "ab"]
        first.cli.run("init", *shop.flags(settings), "--checkpoints", tmp_path / "shared")
        second.cli.run("join", tmp_path / "shared")
        assert "No such command" in first.cli.run("browse", code=2).stderr
        for host in hosts:
            host.start()
        first.client.add_products([*shop.PRODUCTS, Product("k", "Samovar")])
        first.client.add_events(shop.EVENTS)
        for host in hosts:
            wait_for(lambda h=host: best(h.client, "red shoes", "solar") == ["sh0"], "learning")

        def search(_):
            """As a load balancer would: of whichever host is up."""
            for host in hosts:
                with suppress(UnavailableError):
                    return best(host.client, "red shoes")
            return []

        with meanwhile(search) as answers:
            first.upgrade()
            new, old = first.client, second.client
            new.add_synonyms("urn => samovar")
            new.add_rules([Rule("hide", hide=["la1"])])
            with Store(first.cli.store) as store:
                store.set_field("note", weight=3)
                store.forget("nobody")
            new.add_events(e for user in "abc" for e in shop.visit(user, "brolly", "k", "cart"))
            new.add_events(Event("tea", ["k"], action="cart", user=user) for user in "abc")
            new.add_events([Event("hot water", ["k"])] * 3)
            new.add_products([Product("late", "Umbrella")])
            wait_for(lambda: best(new, "brolly", "clicks") == ["k"], "the new host")
            wait_for(lambda: list(tmp_path.glob("shared/click-counts/*.json")), "its checkpoint")

            # The old host goes on with all that it knows, and counts the rest as bad records.
            wait_for(lambda: best(old, "hot water", "clicks") == ["k"], "the old host")
            wait_for(lambda: best(old, "umbrella", "lexical") == ["late"], "its catalog")
            wait_for(lambda: settled(old), "its trainer")
            status = old.status()
            assert (status.products, status.rejected_products, status.events) == (42, 3, 123)
            assert best(old, "brolly", "clicks") == best(old, "tea", "clicks") == []
            assert "restarting" not in first.said() + second.said()

            # The new host's trainer takes over, and the old server meets its checkpoints.
            second.stop()
            second.start("serve")
            new.add_events([Event("green lamp", ["la2"])])
            wait_for(lambda: settled(new), "the new trainer")
            wait_for(lambda: "has format 2" in second.said(), "the old server's warning")
            assert best(old, "red shoes", "solar") == best(old, "red shoes") == ["sh0"]

            second.upgrade()
            old.add_events([Event("blue tent", ["te1"])])
            for client in (new, old):
                wait_for(lambda c=client: settled(c) and c.status().events == 134, "both hosts")
        assert {tuple(each) for each in answers} == {("sh0",)}

        wait_for(lambda: top(old.search("urn", strict=True)) == ["k"], "what it had passed over")
        assert [rule.id for rule in old.rules()] == ["hide"]
        assert best(old, "brolly", "clicks") == best(old, "tea", "clicks") == ["k"]
        for host in hosts:
            with Store(host.cli.store) as store:
                assert {field.name: field.weight for field in store.fields()}["note"] == 3
                assert store.verify() == []

    # From now on the old release refuses the checkpoints, and says why.
    with closing(Cli(tmp_path / "late", tmp_path, released)) as late:
        late.run("join", tmp_path / "shared")
        assert "has format 2" in late.run("train", code=1).stderr


@pytest.mark.slow
@pytest.mark.timeout(600)
def test_an_old_host_asks_for_the_upgrade_when_a_new_one_rebuilds(released, on_kafka, tmp_path):
    settings = shop.SMALL | on_kafka | {"model.chunks": 2}
    with ExitStack() as running:
        new, old = [Host(tmp_path / name, released, running) for name in "ab"]
        old.cli.run("init", *shop.flags(settings), "--checkpoints", tmp_path / "shared")
        old.start()
        old.client.add_products(shop.PRODUCTS)
        old.client.add_events(shop.EVENTS)
        wait_for(lambda: settled(old.client), "learning")

        new.cli.program = Cli.program
        new.cli.run("join", tmp_path / "shared")
        new.cli.run("rebuild", "--language", "en")
        wait_for(lambda: "Upgrade solar-stream" in old.said(), "the old host's workers")
        assert best(old.client, "red shoes") == ["sh0"]
