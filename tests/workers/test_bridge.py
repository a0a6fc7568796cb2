"""`worker bridge`, on topics that a plain producer writes."""

import json
import shutil
import time
import uuid
from contextlib import closing

import pytest
from kafka import KafkaProducer, TopicPartition

from solar_stream import Layout, Product, Store
from solar_stream.config import KafkaSettings
from solar_stream.ingest.bridge import Bridge, Upstream
from solar_stream.log.codec import decode_event
from tests.support import analytics, shop
from tests.support.processes import wait_for
from tests.support.shop import learnt, opened


class Topics:
    def __init__(self, admin, servers):
        self.names, self.servers = [f"theirs-{uuid.uuid4().hex}" for _ in range(2)], servers
        admin.create_topics({n: {"num_partitions": 2} for n in self.names}, wait_for_metadata=True)

    def send(self, topic, records, age=0):
        with closing(KafkaProducer(bootstrap_servers=self.servers)) as producer:
            stamp = int((time.time() - age) * 1_000)
            values = [r if type(r) is bytes else json.dumps(r).encode() for r in records]
            sent = [producer.send(self.names[topic], v, timestamp_ms=stamp) for v in values]
            assert all(each.get(30) for each in sent)

    def command(self, *flags):
        return "worker", "bridge", *self.names, "--kafka", self.servers, *flags


@pytest.fixture
def theirs(admin, kafka_servers):
    return Topics(admin, kafka_servers)


def logged(path):
    with opened(path) as node:
        batches = node.log.scan("events", {}, node.log.end("events"))
        return [decode_event(entry) for batch in batches for entry in batch.entries]


def clicks(count, start=0):
    return [{"query": f"query {n}", "sku": "7"} for n in range(start, start + count)]


@pytest.mark.parametrize(
    ("name", "log"), [("ubi", "embedded"), ("metarank", "kafka"), ("own", "embedded")]
)
@pytest.mark.slow
def test_clicks_that_come_before_their_query_survive_a_kill(cli, theirs, on_kafka, name, log):
    searches, actions, layout = analytics.SCHEMAS[name]
    with Store.create(cli.store, settings=shop.SMALL | (on_kafka if log == "kafka" else {})) as s:
        s.add_products([Product("tea", fields={"sku": ["7"]})])
    theirs.send(1, [*actions, b"junk"])
    command = theirs.command(*analytics.flags(layout))
    bridge = cli.start(*command)
    wait_for(lambda: "Passed over bad records" in bridge.log.read_text(), "the clicks")
    assert "already have a bridge" in cli.run(*command, code=1).stderr
    bridge.kill()
    bridge.wait()
    theirs.send(0, searches)
    bridge = cli.start(*command)
    pages = 0 if name == "own" else 2
    wait_for(lambda: len(logged(cli.store)) == 2 + pages, "the join")
    bridge.terminate()
    assert bridge.wait() == 0
    events = sorted((e for e in logged(cli.store) if e.query == "green tea"), key=lambda e: e.time)
    found = [(e.time, *e.products, e.action) for e in events if e.products]
    times = [event.time for event in analytics.EVENTS]
    assert found == [(times[0], "tea", "click"), (times[1], "04433", "purchase")]
    if pages:
        assert events[0].shown == ("tea", "8")
        ((user, search_id),) = {(event.user, event.search_id) for event in events}
        assert user.startswith("hashed:")
        assert search_id
    assert "events that name no known product: 1" in bridge.log.read_text()
    stored = b"".join(file.read_bytes() for file in cli.store.rglob("*") if file.is_file())
    assert analytics.USER.encode() not in stored


def test_impressions_make_a_page_and_a_tracked_searchs_click_is_passed_on(store, path, theirs):
    store.add_products([Product("tea", fields={"sku": ["7"]})])
    about = {"search_id": "s", "query": "green tea", "user_id": analytics.USER}
    rows = [
        about | {"sku": sku, "position": n, "clicked": n == 2} for n, sku in enumerate("678", 1)
    ]
    theirs.send(0, [*rows, {"search_id": "tracked", "products": ["9"], "action": "cart"}], age=100)
    upstream = Upstream(KafkaSettings(servers=theirs.servers), theirs.names[:1])
    with opened(path) as node, closing(Bridge(node, upstream, Layout())) as bridge:
        wait_for(lambda: bridge.step() or bridge.chores() or len(logged(path)) == 3, "the page")
    page, passed_on, click = sorted(logged(path), key=lambda event: event.products)
    assert (page.shown, click.products) == (("6", "tea", "8"), ("tea",))
    assert (page.search_id, page.user) == (click.search_id, click.user)
    assert (passed_on.query, passed_on.search_id, passed_on.action) == ("", "tracked", "cart")
    stored = b"".join(file.read_bytes() for file in path.rglob("*") if file.is_file())
    assert analytics.USER.encode() not in stored


@pytest.mark.slow
def test_a_waiting_sku_is_not_taken_for_another_products_id(cli, theirs):
    with Store.create(cli.store, settings=shop.SMALL) as store:
        store.add_products([Product("tea", fields={"sku": ["7"]}), Product("7")])
    theirs.send(1, [{"query_id": "q", "sku": "7"}, b"junk"])
    theirs.send(1, [{"query_id": "q", "product_id": "7"}])
    bridge = cli.start(*theirs.command())
    wait_for(lambda: "Passed over bad records" in bridge.log.read_text(), "the clicks")
    bridge.terminate()
    bridge.wait()
    theirs.send(0, [{"query_id": "q", "query": "green tea"}])
    cli.start(*theirs.command())
    wait_for(lambda: len(logged(cli.store)) == 2, "the join")
    assert {event.products for event in logged(cli.store)} == {("tea",), ("7",)}


@pytest.mark.slow
def test_what_finds_no_partner_within_the_window_is_counted_and_dropped(cli, store, theirs):
    searches, actions, _ = analytics.SCHEMAS["ubi"]
    theirs.send(0, [*searches, {"query_id": "q3", "user_query": "no page"}], age=3 * 86_400)
    theirs.send(1, actions, age=3 * 86_400)
    bridge = cli.start(*theirs.command())
    wait_for(lambda: "was not found: 2" in bridge.log.read_text(), "the clicks to expire")
    assert "searches that no click followed: 1" in bridge.log.read_text()
    assert len(analytics.clicks(logged(cli.store))) == 2


@pytest.mark.slow
def test_each_click_counts_once_across_kills_a_restore_and_a_lost_state(
    cli, other, store, theirs, tmp_path
):
    theirs.send(0, clicks(3_000))
    for _ in range(3):
        before, bridge = store.status().events, cli.start(*theirs.command())
        theirs.send(1, clicks(100))
        wait_for(lambda b=before: store.status().events > b, "some clicks")
        bridge.kill()
        bridge.wait()
    cli.run("backup", tmp_path / "backup")
    for more, host in ((50, cli), (0, other), (50, other)):
        if (more, host) == (0, other):
            other.run("restore", tmp_path / "backup")
            other.run("declare", "replica")
        elif host is other:
            shutil.rmtree(other.store / "bridges")
        theirs.send(0, clicks(more))
        expected = 3_400 if more and host is other else 3_350
        bridge = host.start(*theirs.command())
        wait_for(lambda h=host, n=expected: len({*logged(h.store)}) >= n, "every click")
        bridge.terminate()
        bridge.wait()
        with opened(host.store) as node:
            node.clicks.catch_up(node.log, node.log.end("events"))
        assert host.json("status")["events"] == expected


@pytest.mark.slow
def test_records_that_expired_unread_are_a_gap(cli, store, theirs, admin):
    theirs.send(0, clicks(5))
    bridge = cli.start(*theirs.command("--from-end"))
    bridge.terminate()
    bridge.wait()
    theirs.send(0, clicks(10))
    admin.delete_records({TopicPartition(theirs.names[0], p): -1 for p in (0, 1)})
    theirs.send(0, clicks(3))
    bridge = cli.start(*theirs.command())
    wait_for(lambda: "--accept-gap" in bridge.log.read_text(), "the gap")
    bridge.terminate()
    bridge.wait()
    cli.start(*theirs.command("--accept-gap"))
    wait_for(lambda: store.status().events == 3, "the rest")
    store.train(device="cpu")
    assert learnt(store) == [3] * 4


@pytest.mark.slow
def test_mistakes(cli, other, store, on_kafka, admin):
    servers = on_kafka["kafka.servers"]
    assert "give --kafka" in cli.run("worker", "bridge", "clicks", code=2).stderr
    assert "no topic typo" in cli.run("worker", "bridge", "typo", "--kafka", servers, code=2).stderr
    assert "typo" not in admin.list_topics()
    other.run("init", *shop.flags(shop.SMALL | on_kafka))
    own = on_kafka["kafka.events_topic"]
    assert "in circles" in other.run("worker", "bridge", own, code=2).stderr
