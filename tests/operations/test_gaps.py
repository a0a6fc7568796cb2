"""Records that the log has lost are never passed over in silence."""

import shutil
import time
from contextlib import closing

import pytest
from kafka import TopicPartition

from solar_stream import Event, GapError, Product, Store
from solar_stream.client import Client
from tests.support import shop
from tests.support.processes import wait_for
from tests.support.shop import best, learnt, opened, settled


def expire(admin, path):
    """What retention does to every event so far."""
    with opened(path) as node:
        topic, end = node.config.kafka.events_topic, node.log.end("events")
    admin.delete_records({TopicPartition(topic, p): offset for p, offset in end.items()})


@pytest.mark.slow
def test_expired_events_hold_the_workers_up_until_they_are_accepted(cli, on_kafka, admin):
    with Store.create(cli.store, settings=shop.SMALL | on_kafka) as store:
        shop.stock(store)
        store.add_events(shop.EVENTS[:7])
        expire(admin, cli.store)
        store.add_events(shop.EVENTS[:2])
        with pytest.raises(GapError, match="expired"):
            store.train(device="cpu")
        workers = [cli.start("worker", name) for name in ("indexer", "trainer")]
        for worker in workers:
            wait_for(lambda w=worker: "accept-gap" in w.log.read_text(), "the gap to be reported")
        assert store.status().gap
        assert "accept-gap" in cli.run("status").stdout
        assert best(store, "red shoes") == ["sh0"]

        assert "up to 7 records" in cli.run("accept-gap").stdout
        wait_for(lambda: settled(store), "the workers to go on")
        assert (learnt(store), store.status().missed_events) == ([122] * 4, 7)
        assert "no gap" in cli.run("accept-gap").stdout
        assert [worker.poll() for worker in workers] == [None] * 2
        assert store.verify() == []


@pytest.mark.slow
def test_recreated_topics_are_a_gap_even_once_they_are_longer(cli, on_kafka, admin):
    topics = [on_kafka["kafka.products_topic"], on_kafka["kafka.events_topic"]]
    with Store.create(cli.store, settings=shop.SMALL | on_kafka) as store:
        shop.stock(store)
        store.set_field("price", returned=False)
    up = cli.serve("up")
    admin.delete_topics(topics)
    # The workers' own consumers have the broker make them again.
    wait_for(lambda: up.log.read_text().count("log was deleted and made again") >= 3, "the error")
    with closing(Client(up.address)) as client:
        client.add_events(shop.EVENTS * 3)
        wait_for(lambda: "trainer error: the events log was deleted" in up.log.read_text(), "it")
        assert "accept-gap" in cli.run("add-product", "new", code=1).stderr
        assert "accept-gap" in cli.run("verify", code=1).stdout
        assert (learnt(client), best(client, "red shoes")) == ([120] * 4, ["sh0"])

        assert "Wrote 41 catalog records" in cli.run("accept-gap").stdout
        client.add_products([Product("new")])
        wait_for(lambda: settled(client), "the workers to go on")
        assert (learnt(client), client.status().events) == ([480] * 4, 480)
    assert "restarting" not in up.log.read_text()
    cli.run("verify")


@pytest.mark.slow
def test_an_embedded_log_that_was_deleted_or_put_back_older(cli, tmp_path):
    with Store.create(cli.store, settings=shop.SMALL) as store:
        store.add_products(shop.PRODUCTS[:30])
        shutil.copytree(cli.store / "log", tmp_path / "older")
        shop.stock(store)
    for count, (put_back, said) in enumerate(
        [(True, "lost its last 120"), (False, "made again")], 1
    ):
        shutil.rmtree(cli.store / "log")
        if put_back:
            shutil.copytree(tmp_path / "older", cli.store / "log")
        for write in (["add-product", "new"], ["add-event", "tea", "ke0"]):
            assert "accept-gap" in cli.run(*write, code=1).stderr
        assert said in cli.run("accept-gap").stdout
        with Store(cli.store) as store:
            store.add_events([Event("tea", ["ke0"])] * 200)  # Past where the views had been.
            store.train(device="cpu")
            assert (store.status().products, learnt(store)) == (40, [120 + 200 * count] * 4)
            assert store.verify() == []


def test_a_new_host_gets_the_counts_of_expired_events_and_the_products_ages(
    cli, other, on_kafka, admin, tmp_path
):
    compact_eagerly(admin, on_kafka)
    settings = shop.SMALL | on_kafka | {"checkpoints.location": str(tmp_path / "shared")}
    with Store.create(cli.store, settings=settings) as store:
        store.add_products([Product("unloved", "Red shoes", {"price": 1})])
        shop.stock(store)
        store.update_products([{"id": "unloved", "price": 2}])
        wait_for(lambda: 0 not in offsets(store, cli.store), "compaction")
        expire(admin, cli.store)
        other.run("join", tmp_path / "shared")
        with Store(other.store) as joined:
            assert best(joined, "blue tent", "clicks") == ["te1"]
            assert ("red shoes", "unloved") in shop.answers(store)
            assert shop.answers(joined) == pytest.approx(shop.answers(store))
            assert not joined.status().gap
            assert joined.verify() == []


def compact_eagerly(admin, on_kafka):
    configs = {"cleanup.policy": "compact", "segment.ms": "1", "min.cleanable.dirty.ratio": "0"}
    topic = {"num_partitions": 1, "configs": configs | {"delete.retention.ms": "1"}}
    admin.create_topics({on_kafka["kafka.products_topic"]: topic}, wait_for_metadata=True)


def offsets(store, path):
    """Those that the products topic still has. The write gives the cleaner something to do."""
    store.add_products([Product("filler", fields={"at": time.time()})])
    with opened(path) as node:
        batches = node.log.scan("products", {}, node.log.end("products"))
        return {entry.offset for batch in batches for entry in batch.entries}


@pytest.mark.slow
def test_an_index_older_than_the_tombstones_resyncs(cli, other, on_kafka, admin, tmp_path):
    compact_eagerly(admin, on_kafka)
    settings = shop.SMALL | on_kafka | {"checkpoints.location": str(tmp_path / "shared")}
    with Store.create(cli.store, settings=settings) as store:
        store.add_products(shop.PRODUCTS)
        other.run("join", tmp_path / "shared")
        store.remove_products(["sh0"])
        store.update_products([{"id": "sh1", "price": 99}])
        wait_for(lambda: 40 not in offsets(store, cli.store), "the tombstone to expire")
    indexer = other.start("worker", "indexer")
    wait_for(lambda: "had missed 1 removals" in indexer.log.read_text(), "the resync")
    with Store(other.store) as stale:
        wait_for(lambda: not stale.status().products_lag, "the indexer")
        assert (stale.get_product("sh0"), stale.get_product("sh1").fields) == (None, {"price": 99})
        assert stale.verify() == []
