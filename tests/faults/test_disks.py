"""A full disk, damaged checkpoints, and readers that die holding a transaction."""

import os
import subprocess
import sys
from contextlib import closing, suppress

import pytest

from solar_stream import Event, Product, Store, UnavailableError
from solar_stream.client import Client
from tests.support import shop
from tests.support.processes import wait_for
from tests.support.shop import best, learnt, settled


@pytest.fixture
def small_disk(path):
    path.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=24m", "tmpfs", path]
    if subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("a small disk needs the right to mount")
    yield
    subprocess.run(["umount", "--lazy", path], check=True)


@pytest.mark.slow
def test_a_full_disk(small_disk, cli, path):
    with Store.create(path, settings=shop.SMALL) as store:
        shop.stock(store)
    up = cli.serve("up")
    with closing(Client(up.address)) as client:
        with suppress(OSError), (path / "filler").open("wb", buffering=0) as filler:
            while True:
                filler.write(bytes(4_096))
        os.truncate(path / "filler", (path / "filler").stat().st_size - 100_000)
        events = products = 0
        with pytest.raises(UnavailableError, match="disk is full"):  # noqa: PT012
            while True:  # There is room for some, but for no checkpoint.
                events += client.add_events([Event(f"query {events}", ["sh0"])])
        with pytest.raises(UnavailableError, match="disk is full"):  # noqa: PT012
            while True:
                products += client.add_products([Product(f"new-{products}", "New " * 500)])
        assert (
            "disk is full"
            in cli.run("add-product", "big", "--field", f"a={'a' * 99_999}", code=1).stderr
        )
        assert events
        # It fails on the click index or on its own checkpoint, whichever it comes to first.
        wait_for(lambda: "trainer warning: cannot " in up.log.read_text(), "the trainer")
        assert best(client, "red shoes") == ["sh0"]
        assert cli.json("search", "red shoes")["hits"][0]["id"] == "sh0"
        cli.run("verify")

        (path / "filler").unlink()
        client.add_events([Event("red shoes", ["sh0"])])
        wait_for(lambda: settled(client), "the workers to go on")
        assert learnt(client) == [121 + events] * 4
        assert client.status().products >= 40 + products
    assert "restarting" not in up.log.read_text()
    cli.run("verify")


@pytest.mark.slow
def test_workers_fall_back_from_a_damaged_checkpoint(cli, trained, path):
    trained.add_events(shop.EVENTS[:9])
    trained.train(device="cpu")
    cut, flipped = (next(path.glob(f"checkpoints/*/chunk-0{n}/00000002*snapshot*")) for n in (0, 1))
    os.truncate(cut, 100)
    with flipped.open("r+b") as file:
        file.seek(900)
        file.write(bytes([os.pread(file.fileno(), 1, 900)[0] ^ 4]))
    assert cli.run("verify", code=1).stdout.count("checksum is wrong") == 2
    searched = cli.run("search", "red shoes", "--matchers=solar", "--json")
    assert '"chunks_answered": 4' in searched.stdout
    assert searched.stderr.count("warning: Passing over a checkpoint") == 2
    assert "Passing over" in cli.run("train").stderr
    assert [chunk.generation for chunk in trained.status().chunks] == [3, 3, 2, 2]
    assert learnt(trained) == [129] * 4
    cli.run("verify")


READER = """
import signal, sys
from pathlib import Path
from solar_stream.node import Node

node = Node(Path(sys.argv[1]))
held = [node.catalog.db.read() for _ in range(500)]
print(flush=True)
signal.pause()
"""


@pytest.mark.slow
def test_killed_readers_neither_use_up_the_slots_nor_bloat_the_file(trained, path):
    def churn(times):
        for number in range(times):
            trained.update_products([{"id": "sh0", "price": 100 + number}])
        return (path / "index/catalog/data.mdb").stat().st_size

    before = churn(20)
    for _ in range(12):  # Three times as many transactions as there are slots.
        with subprocess.Popen(
            [sys.executable, "-c", READER, path], stdout=subprocess.PIPE
        ) as reader:
            started = reader.stdout.readline()
            reader.kill()
        assert started
    assert churn(300) <= 1.2 * before
    assert trained.verify() == []
