"""`forget` takes a user out of each place that docs/privacy.md says it does."""

import json
import shutil
from contextlib import closing

import pytest

from solar_stream import Event, InputError, Store
from solar_stream.client import Client
from solar_stream.index.clicks.counting import key_of
from solar_stream.index.clicks.erasing import TOMBSTONES
from solar_stream.log import codec, erasures
from solar_stream.log.interface import Message
from solar_stream.node import sync
from solar_stream.operations import backup
from solar_stream.server.grpc.server import Server
from solar_stream.util import pseudonyms
from solar_stream.util.progress import silent
from tests.support import shop
from tests.support.processes import wait_for
from tests.support.shop import best, counted, visit

ANN, PRIVATE = "ann@example.com", "rare ailment"
EVENTS = [
    *visit(ANN, PRIVATE, "bo1", "purchase"),
    *visit("bob", "tent", "te0"),
    *visit(ANN, "tent", "te0"),
    Event("tent", shown=["te1"], search_id="nameless"),
    Event(search_id="nameless", products=["te1"], user=ANN),
    *[Event(PRIVATE, ["bo1"], user=ANN, source="till", seq=n // 2) for n in range(200)],  # A flood.
]
QUERIES, BOBS = [PRIVATE, "tent"], {("tent", "te0"): (1, 1)}


def traces(path):
    """The places on a host that hold Ann's id, her hash, its key, or the query only she typed."""
    with shop.opened(path) as node:
        hashed, db = pseudonyms.of(ANN, node.cluster.secret), node.clicks.db
        with db.read() as txn:
            tables = {name: table for name, table in db.tables.items() if name != TOMBSTONES}
            places = {
                name: b"".join(key + row for key, row in txn.cursor(table))
                for name, table in tables.items()
            }
            places["floods"] = repr(db.get(txn, "floods")).encode()
        if latest := node.model.clicks.latest():
            tombstone = b"u" + key_of(hashed)
            places["checkpoint"] = bytes(latest.content("counts")).replace(tombstone, b"")
        batches = node.log.scan("events", {}, node.log.end("events"))
        entries = (entry for batch in batches for entry in batch.entries)
        places["log"] = b"".join(e.value for e in entries if not erasures.decode(e))
    signs = ANN.encode(), hashed.encode(), key_of(hashed), PRIVATE.encode()
    return {name for name, content in places.items() if any(sign in content for sign in signs)}


def publish(path):
    with shop.opened(path) as node:
        sync.count_clicks(node)
        assert sync.checkpoint_clicks(node, now=True)


EVERYWHERE = {"searches", "parts", "users", "leads", "floods", "days", "checkpoint", "log"}


def test_a_user_is_erased_and_the_others_are_kept(store, path, tmp_path):
    store.add_events(EVENTS)
    publish(path)
    assert traces(path) == EVERYWHERE
    assert not [f for f in path.rglob("*") if f.is_file() and ANN.encode() in f.read_bytes()]
    before = store.status()

    assert store.forget(ANN) == 1
    assert (traces(path), counted(path, QUERIES)) == (set(), BOBS)
    after = store.status()
    assert (after.events, after.duplicate_events) == (before.events, before.duplicate_events)
    assert (after.rejected_events, store.verify()) == (0, [])

    with shop.opened(path) as node:  # A backup has none of the pages that LMDB has freed.
        hashed = pseudonyms.of(ANN, node.cluster.secret).encode()
        backup.back_up(node, tmp_path / "backup", silent)
    saved = [file.read_bytes() for file in (tmp_path / "backup").rglob("*") if file.is_file()]
    assert [sum(each.count(sign) for each in saved) for sign in (hashed, b"ailment")] == [1, 0]


def test_nothing_brings_the_user_back_but_their_own_new_events(path):
    with Store.create(path, settings=shop.SMALL) as store:
        store.add_events(EVENTS)
        publish(path)
        store.add_events([Event("tent", ["te4"], user="bot")])
        store.forget([ANN, "a stranger"])
        store.rollback(user="bot")  # To the checkpoint that still has her.
        assert counted(path, QUERIES) == BOBS
        store.add_events(EVENTS[-1:])  # A late retry.
        assert counted(path, QUERIES) == BOBS
    shutil.rmtree(path / "index")
    shutil.rmtree(path / "checkpoints/click-counts")
    with Store(path) as store:
        assert counted(path, QUERIES) == BOBS
        store.add_events([Event("tent", ["te2"], user=ANN)])
        assert counted(path, QUERIES) == BOBS | {("tent", "te2"): (1, 1)}
        store.forget(ANN)
        assert (traces(path), counted(path, QUERIES)) == (set(), BOBS)


def test_a_client_forgets_and_bad_input_is_refused(store, path):
    store.add_events(EVENTS)
    with closing(Server(store, "127.0.0.1:0")) as server, Client(server.address) as client:
        for given, cause in [
            ("", "the user is empty"),
            ([ANN, "x" * 300], "user 2: .* the limit is 256"),
            (ANN.encode(), "must be text"),
            (None, "expected a list"),
        ]:
            for each in (store, client):
                with pytest.raises(InputError, match=cause):
                    each.forget(given)
        assert client.forget([]) == 0
        assert (PRIVATE, "bo1") in counted(path, QUERIES)
        assert client.forget([ANN, ANN]) == 1
    assert traces(path) == set()


@pytest.mark.slow
def test_a_rebuild_takes_the_user_out_of_the_models(cli, trained):
    trained.add_events(EVENTS)
    trained.train(device="cpu")
    assert cli.run("forget", ANN).stdout == "Forgot 1 user\n"
    assert best(trained, PRIVATE, "clicks") == []
    assert best(trained, PRIVATE, "solar") == ["bo1"]
    cli.run("rebuild", "--seed=1")
    wait_for(lambda: best(trained, PRIVATE, "solar") != ["bo1"], "the new model")
    assert best(trained, "red shoes", "solar") == ["sh0"]


@pytest.mark.slow
def test_every_host_forgets_and_only_kafka_does_not(cli, other, on_kafka, tmp_path):
    settings = shop.SMALL | on_kafka | {"checkpoints.location": str(tmp_path / "shared")}
    with Store.create(cli.store, settings=settings) as store:
        store.add_events(EVENTS)
    with shop.opened(cli.store) as node:  # Another producer logs her own id, once in a bad record.
        records = [{"query": PRIVATE, "products": ids, "user": ANN} for ids in (["bo2"], [])]
        node.log.append("events", [Message(None, json.dumps(each).encode()) for each in records])
        node.log.append("events", [Message(erasures.KEY, codec.pack({"forget": 7}))])
    publish(cli.store)
    other.run("join", tmp_path / "shared")
    other.start("worker", "indexer")
    wait_for(lambda: traces(other.store) == EVERYWHERE | {"rejected"}, "the second host")

    assert "stay in Kafka" in cli.run("forget", ANN).stderr
    assert traces(cli.store) == {"log"}
    wait_for(lambda: traces(other.store) == {"log"}, "the second host to forget")
    assert counted(other.store, QUERIES) == BOBS
    other.run("verify")

    shutil.rmtree(cli.store / "index")  # With no checkpoint, it reads her events again.
    other.close()
    shutil.rmtree(tmp_path / "shared/click-counts")
    assert (counted(cli.store, QUERIES), traces(cli.store)) == (BOBS, {"log"})


@pytest.mark.slow
@pytest.mark.parametrize("order", [(0, 1, 2), (2, 1, 0), (1, 0, 2)])
def test_the_order_in_which_partitions_are_read_does_not_matter(path, on_kafka, order):
    with Store.create(path, settings=shop.SMALL | on_kafka) as store, shop.opened(path) as node:
        secret, raw = node.cluster.secret, node.log.raw
        with raw.clients.producer() as producer:  # So each page is apart from its click.
            for n, event in enumerate(EVENTS[:8]):
                value, topic = codec.encode_event(event).value, on_kafka["kafka.events_topic"]
                producer.send(topic, value=value, partition=n % 3).get(timeout=30)
        erasure = erasures.Erasure([pseudonyms.of(ANN, secret)], node.log.end("events"))
        node.log.broadcast("events", erasures.encode(erasure))
        store.add_events([Event("tent", ["te2"], user=ANN)])
        batches = list(node.log.scan("events", {}, node.log.end("events")))
        entries, position = [entry for batch in batches for entry in batch.entries], {}
        for entry in sorted(entries, key=lambda e: (order.index(e.partition), e.offset)):
            position = position | {entry.partition: entry.offset + 1}
            with node.clicks.db.write() as txn:
                node.clicks._apply(txn, batches[0]._replace(entries=[entry], position=position))
    assert counted(path, QUERIES) == BOBS | {("tent", "te2"): (1, 1)}
