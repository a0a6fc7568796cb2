"""Two hosts of one store, linked only by Kafka and the checkpoints."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from solar_stream import Event, Product, Rule, Store
from solar_stream.client import Client
from solar_stream.ingest.catalog_writer import CatalogWriter
from solar_stream.log import codec
from tests.support import s3, shop
from tests.support.processes import Cli, wait_for
from tests.support.shop import answers, best, learnt, settled


@pytest.fixture(params=["folder", "s3"])
def location(request, tmp_path):
    if request.param == "folder":
        return tmp_path / "shared"
    request.getfixturevalue("s3_server")
    return "s3://shop/search"


def init(cli, on_kafka, location):
    settings = (
        shop.SMALL | on_kafka | {"checkpoints.lease_seconds": 4, "checkpoints.timeout_seconds": 3}
    )
    cli.run("init", *shop.flags(settings), "--checkpoints", location)


@pytest.mark.slow
def test_a_host_joins_converges_and_takes_over(cli, other, on_kafka, location):
    init(cli, on_kafka, location)
    with Store(cli.store) as store:
        shop.stock(store)
    first = cli.serve("up")
    assert "40 products" in other.run("join", location).stdout
    assert "chunk 0 already has a trainer, on" in other.run("worker", "trainer", code=1).stderr
    second = other.serve("up")
    with closing(Client(first.address)) as one, closing(Client(second.address)) as two:
        two.add_products([Product("new", "Brolly")])
        one.add_events([Event("purple umbrella", ["new"])] * 5)
        two.add_events(shop.EVENTS)
        wait_for(lambda: settled(one) and settled(two), "both hosts")
        wait_for(lambda: best(two, "purple umbrella", "solar") == ["new"], "the checkpoints")
        wait_for(lambda: answers(one) == pytest.approx(answers(two), abs=1e-4), "equal results")
        assert len(answers(two)) == 120

        first.kill()
        two.add_events(shop.EVENTS[:3])
        wait_for(lambda: learnt(two) == [248] * 4, "the second host to take over")
    cli.run("verify")
    other.run("verify")


@pytest.mark.slow
def test_of_two_workers_that_both_started_one_wins_and_the_other_says_so(
    cli, other, on_kafka, tmp_path
):
    settings = shop.SMALL | on_kafka | {"checkpoints.lease_seconds": 3_600}
    cli.run("init", *shop.flags(settings), "--checkpoints", tmp_path / "shared")
    other.run("join", tmp_path / "shared")
    workers = [cli.start("worker", "trainer", "--chunks", "1")]
    next(tmp_path.glob("shared/*/chunk-01/lease")).unlink()  # As if it had run out.
    workers.append(other.start("worker", "trainer", "--chunks", "1"))
    with Store(cli.store) as store:
        store.add_events(shop.EVENTS)
        (loser,) = wait_for(lambda: [w for w in workers if w.poll() is not None], "one to stop")
        assert loser.returncode == 1
        assert "another worker has published" in loser.log.read_text()
        wait_for(lambda: learnt(store)[1] == 120, "the winner")
        assert store.verify() == []
    assert [worker.poll() for worker in workers].count(None) == 1


@pytest.fixture
def pair(cli, other, on_kafka, tmp_path):
    init(cli, on_kafka, tmp_path / "shared")
    other.run("join", tmp_path / "shared")
    with Store(cli.store) as one, Store(other.store) as two:
        one.add_products([Product("a", "Kettle", {"price": 1, "stock": 1, "old": True})])
        yield one, two


def test_racing_updates_of_one_product_both_hold(pair, tmp_path, monkeypatch):
    one, two = pair
    append = CatalogWriter._append

    def overtaken(writer, messages):
        """The other host writes between our reading the product and our logging the change."""
        monkeypatch.setattr(CatalogWriter, "_append", append)
        two.update_products([{"id": "a", "stock": 0, "old": None}])
        append(writer, messages)

    monkeypatch.setattr(CatalogWriter, "_append", overtaken)
    one.update_products([{"id": "a", "price": 2}])
    merged = Product("a", "Kettle", {"price": 2, "stock": 0})
    assert one.get_product("a") == merged
    with shop.opened(tmp_path / "other") as node:
        node.catalog.catch_up(node.log, end := node.log.end("products"))
        *_, last = (e for batch in node.log.scan("products", {}, end) for e in batch.entries)
    assert two.get_product("a") == merged
    assert codec.decode_product(last).product == merged  # Which is all that compaction keeps.
    assert one.verify() == two.verify() == []


def test_hosts_that_keep_updating_one_product_lose_nothing(pair):
    def count_up(store, name):
        for number in range(40):
            store.update_products([{"id": "a", name: number}])
            assert store.get_product("a").fields[name] == number

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(count_up, pair, ["price", "stock"]))
    for store in pair:
        store.add_products([])
        assert store.get_product("a").fields == {"price": 39, "stock": 39, "old": True}
        assert store.verify() == []


def test_rules_and_synonyms_reach_every_host_and_one_that_joins_later(pair, other, tmp_path):
    one, two = pair
    one.add_products([Product("b", "Teapot")])
    one.add_rules([Rule("a", query="kettle", pin=["b"]), Rule("gone", hide=["a"])])
    one.add_synonyms("samovar => kettle")
    other.start("worker", "indexer")
    wait_for(two.synonyms, "the other host's indexer")
    assert shop.top(two.search("kettle", strict=True)) == ["b"]
    two.remove_rules(["gone"])
    Cli(tmp_path / "late", tmp_path).run("join", tmp_path / "shared")
    with Store(tmp_path / "late") as late:
        for store in (two, late):
            assert shop.top(store.search("kettles", strict=True)) == ["b", "a"]
            assert shop.top(store.search("samovar", strict=True)) == ["a"]
            assert store.get_product("a").title == "Kettle"  # A rule's id is not a product's.
            assert store.verify() == []


@pytest.mark.slow
def test_mistakes_in_joining(cli, other, on_kafka, tmp_path):
    assert "there is no store" in other.run("join", tmp_path / "shared", code=2).stderr
    assert not other.store.exists()
    init(cli, on_kafka, tmp_path / "shared")
    again = ["init", *shop.flags(on_kafka), "--checkpoints", tmp_path / "shared"]
    assert "solar-stream join" in other.run(*again, code=2).stderr
    assert (
        "rebuild" in other.run("join", tmp_path / "shared", "--set=model.chunks=2", code=2).stderr
    )
    shutil.move(tmp_path / "shared", tmp_path / "unmounted")
    assert "Is it mounted?" in cli.run("status").stdout


@pytest.mark.slow
def test_s3_goes_away_and_no_secret_leaks(cli, on_kafka, s3_server, tmp_path, monkeypatch):
    missing = ["init", *shop.flags(on_kafka), "--checkpoints", "s3://shop/a b"]
    assert "s3://BUCKET/PREFIX" in cli.run(*missing, code=2).stderr
    init(cli, on_kafka, "s3://shop/search")
    with Store(cli.store) as store:
        shop.stock(store)
    up = cli.serve("up")
    with closing(Client(up.address)) as client:
        s3_server.stop()
        client.add_products([Product("new", "Brolly")])
        client.add_events([Event("purple umbrella", ["new"])] * 5)
        wait_for(lambda: best(client, "purple umbrella") == ["new"], "the clicks to count")
        assert best(client, "red shoes", "solar") == ["sh0"]
        assert not client.status().checkpoints_available
        wait_for(lambda: "trainer warning: cannot use s3://" in up.log.read_text(), "the trainer")
        s3_server.start()
        wait_for(lambda: best(client, "purple umbrella", "solar") == ["new"], "S3 to be back")
    assert "restarting" not in up.log.read_text()
    cli.run("verify")
    cli.run("backup", tmp_path / "backup")

    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", f"{s3.SECRET}-mistyped")
    said = cli.run("status").stdout
    assert "SignatureDoesNotMatch" in said
    written = [file for file in tmp_path.rglob("*") if file.is_file()]
    for content in (said.encode(), *(file.read_bytes() for file in written)):
        assert s3.SECRET.encode() not in content
        assert s3.KEY.encode() not in content
