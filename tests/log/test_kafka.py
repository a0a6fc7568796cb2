"""What is particular to Kafka."""

import json
from contextlib import closing, contextmanager
from unittest.mock import Mock

import pytest
from kafka import KafkaConsumer, KafkaProducer, TopicPartition
from kafka.admin import ConfigResource
from kafka.errors import KafkaConnectionError, KafkaTimeoutError, RequestTimedOutError
from kafka.net import manager

from solar_stream import Event, InputError, Product, Store, StoreError, UnavailableError
from solar_stream.log import codec
from solar_stream.util import waiting
from tests.support.kafka import free_ports
from tests.support.processes import wait_for
from tests.support.shop import SMALL, flags, opened


def test_init_creates_topics_that_keep_everything(path, on_kafka, admin, caplog):
    Store.create(path, settings=on_kafka).close()
    products, events = on_kafka["kafka.products_topic"], on_kafka["kafka.events_topic"]
    configs = admin.describe_configs([ConfigResource("TOPIC", t) for t in (products, events)])
    assert configs["topic"][products]["cleanup.policy"]["value"] == "compact"
    assert configs["topic"][products]["delete.retention.ms"]["value"] == "60566400000"
    assert configs["topic"][events]["retention.ms"]["value"] == "-1"
    assert len(admin.describe_topics([events])[0]["partitions"]) == 3
    Store.create(path.with_name("second"), settings=on_kafka).close()
    assert not [r for r in caplog.records if r.name.startswith("solar")]


def test_init_warns_of_topics_that_expire(path, on_kafka, admin, caplog):
    admin.create_topics({on_kafka["kafka.events_topic"]: {}}, wait_for_metadata=True)
    Store.create(path, settings=on_kafka).close()
    assert "expire" in caplog.text


def test_init_refuses_a_products_topic_without_one_order(path, on_kafka, admin):
    topic = {on_kafka["kafka.products_topic"]: {"num_partitions": 2}}
    admin.create_topics(topic, wait_for_metadata=True)
    with pytest.raises(InputError, match="2 partitions"):
        Store.create(path, settings=on_kafka)
    assert not path.exists()


def test_init_leaves_nothing_when_kafka_is_away(path):
    settings = {"kafka.servers": f"127.0.0.1:{free_ports(1)[0]}", "kafka.timeout_seconds": 1}
    with pytest.raises(UnavailableError, match=r"cannot reach Kafka at 127\.0\.0\.1"):
        Store.create(path, settings=settings)
    assert not path.exists()


@pytest.mark.parametrize(
    "late",
    [
        KafkaConnectionError("Connection timed out"),
        KafkaConnectionError("Handshake failed: KafkaTimeoutError: I/O wait timed out"),
        KafkaTimeoutError("Timeout during ApiVersions check"),
        RequestTimedOutError("Request timed out after 3 ms"),
    ],
)
def test_a_last_attempt_that_times_out_does_not_hide_the_reason(path, monkeypatch, late):
    connect = manager.create_connection

    def once(*arguments, **options):
        monkeypatch.setattr(manager, "create_connection", Mock(side_effect=late))
        return connect(*arguments, **options)

    monkeypatch.setattr(manager, "create_connection", once)
    settings = {"kafka.servers": f"127.0.0.1:{free_ports(1)[0]}", "kafka.timeout_seconds": 1}
    with pytest.raises(UnavailableError, match="ECONNREFUSED"):
        Store.create(path, settings=settings)
    assert manager.create_connection.called


def test_a_mistyped_topic_is_not_created(path, on_kafka, admin):
    Store.create(path, settings=on_kafka).close()
    config, topic = path / "config.json", on_kafka["kafka.events_topic"]
    config.write_text(config.read_text().replace(topic, f"{topic}x"))
    with Store(path) as store, pytest.raises(StoreError, match="does not exist"):
        store.add_events([Event("q", ["a"])])
    assert f"{topic}x" not in admin.list_topics()


def test_aborted_transactions_are_not_learnt_and_markers_are_not_lag(path, on_kafka):
    with Store.create(path, settings=SMALL | on_kafka) as store:
        servers, name = on_kafka["kafka.servers"], on_kafka["kafka.group_prefix"]
        with closing(KafkaProducer(bootstrap_servers=servers, transactional_id=name)) as producer:
            producer.init_transactions()
            for end in (producer.abort_transaction, producer.commit_transaction):
                producer.begin_transaction()
                value = json.dumps({"query": "q", "products": ["a"]}).encode()
                producer.send(on_kafka["kafka.events_topic"], value, partition=0).get(30)
                end()
        wait_for(lambda: store.status().events_lag == 4, "both markers")
        store.train(device="cpu")
        status = store.status()
        assert status.events == 1
        assert {(c.events_learnt, c.lag) for c in status.chunks} == {(1, 0)}


def test_holes_left_by_compaction_are_not_gaps(path, on_kafka, admin):
    configs = {"cleanup.policy": "compact", "segment.ms": "1", "min.cleanable.dirty.ratio": "0"}
    topic = {on_kafka["kafka.products_topic"]: {"num_partitions": 1, "configs": configs}}
    admin.create_topics(topic, wait_for_metadata=True)
    with Store.create(path, settings=SMALL | on_kafka) as store, opened(path) as node:
        store.add_products([Product("a", "old"), Product("b", "gone")])
        store.add_products([Product("a", "new")])
        store.remove_products(["b"])

        def compacted():
            store.add_products([Product("filler")])
            with closing(node.log.reader("products")) as reader:
                return any(entry.offset > 1 for entry in reader.read({}, 1, wait=5).entries)

        wait_for(compacted, "compaction")
    with Store.create(path.with_name("late"), settings=SMALL | on_kafka) as late:
        late.train(device="cpu")
        assert (late.get_product("a").title, late.get_product("b")) == ("new", None)
        assert late.verify() == []


def test_partitions_added_later_are_read(path, on_kafka, admin):
    Store.create(path, settings=on_kafka).close()
    topic = on_kafka["kafka.events_topic"]
    with opened(path) as node, closing(node.log.reader("events")) as reader:
        reader.read({}, 10, wait=0)
        admin.create_partitions({topic: 4})
        wait_for(lambda: len(node.log.end("events")) == 4, "the partition")
        with closing(KafkaProducer(bootstrap_servers=on_kafka["kafka.servers"])) as producer:
            producer.send(topic, b"x", partition=3).get(30)
        assert wait_for(lambda: reader.read({}, 10, wait=1).position, "the record") == {3: 1}


def test_a_refused_commit_only_warns(path, on_kafka, admin, caplog):
    prefix, topic = on_kafka["kafka.group_prefix"], on_kafka["kafka.events_topic"]
    servers = on_kafka["kafka.servers"]
    with Store.create(path, settings=SMALL | on_kafka) as store:
        store.add_events([Event("q", ["a"])])
        # Kafka refuses commits from outside a group that has a member.
        options = {"group_id": f"{prefix}.chunk-00", "enable_auto_commit": False}
        with closing(KafkaConsumer(bootstrap_servers=servers, **options)) as squatter:
            # A member that joins before it knows the topic's partitions is given none.
            wait_for(lambda: squatter.partitions_for_topic(topic), "the topic")
            squatter.subscribe([topic])
            wait_for(lambda: squatter.poll(200) or squatter.assignment(), "the member")
            store.train(device="cpu")
        assert f"refused the offsets of the group {prefix}.chunk-00" in caplog.text
        assert [chunk.events_learnt for chunk in store.status().chunks] == [1] * 4
    committed = admin.list_group_offsets(f"{prefix}.chunk-01")[f"{prefix}.chunk-01"]
    assert [offset.offset for offset in committed.values()] == [1]
    assert set(committed) <= {TopicPartition(topic, partition) for partition in range(3)}


@pytest.mark.parametrize("compression", ["gzip", "snappy", "lz4", "zstd"])
def test_limits_hold_for_records_that_come_compressed(path, on_kafka, compression):
    options = {"compression_type": compression, "max_request_size": 2**23}
    with (
        Store.create(path, settings=SMALL | on_kafka) as store,
        closing(KafkaProducer(bootstrap_servers=on_kafka["kafka.servers"], **options)) as producer,
        opened(path) as node,
    ):
        for padding in (1_000, 3_000_000):
            value = json.dumps({"query": "q", "products": ["a"], "more": " " * padding}).encode()
            producer.send(on_kafka["kafka.events_topic"], value).get(30)
        node.clicks.catch_up(node.log, node.log.end("events"))
        assert store.status().events == 1
        assert "the limit is 1,000,000" in store.rejected()[0].reason


def test_a_producers_far_future_timestamp_fades_no_count(path, on_kafka, admin):
    topic = on_kafka["kafka.events_topic"]
    configs = {"message.timestamp.after.max.ms": str(2**62)}
    admin.create_topics({topic: {"configs": configs}}, wait_for_metadata=True)
    with (
        Store.create(path, settings=SMALL | on_kafka) as store,
        closing(KafkaProducer(bootstrap_servers=on_kafka["kafka.servers"])) as producer,
        opened(path) as node,
    ):
        store.add_events([Event("tea", ["a"])])
        producer.send(topic, b'{"query": "q", "products": ["a"]}', timestamp_ms=2**44).get(30)
        node.clicks.catch_up(node.log, node.log.end("events"))
        with node.clicks.db.read() as txn:
            assert node.clicks.counts(txn, "tea") == {"a": pytest.approx(1, abs=0.01)}


def test_a_refused_setting_is_named_with_the_way_on(cli, on_kafka):
    said = cli.run("init", *flags(on_kafka | {"kafka.replication": 3}), code=2).stderr
    assert "replication_factor=3" in said
    assert "only 1 broker(s) are registered. Create it yourself" in said


@contextmanager
def open_transaction(on_kafka, topic):
    """Another producer's, on every partition. It is aborted after the block."""
    servers, name = on_kafka["kafka.servers"], on_kafka[f"kafka.{topic}_topic"]
    with closing(KafkaProducer(bootstrap_servers=servers, transactional_id=name)) as producer:
        producer.init_transactions()
        producer.begin_transaction()
        for partition in producer.partitions_for(name):
            producer.send(name, b"{}", b"theirs", partition=partition).get(30)
        yield
        producer.abort_transaction()


def test_events_behind_an_open_transaction_are_lag_and_are_waited_for(path, on_kafka, monkeypatch):
    with Store.create(path, settings=SMALL | on_kafka) as store:
        with open_transaction(on_kafka, "events"), monkeypatch.context() as patched:
            patched.setattr(waiting, "_SECONDS", 1)
            store.add_events([Event("tea", ["a"]), Event("bad", ["a"])])
            status = store.status()
            assert (status.events_lag, status.gap) == (5, False)
            assert "open transaction holds back 5 records" in status.warnings[0]
            with pytest.raises(UnavailableError, match="open transaction holds back 5 records"):
                store.train(device="cpu")
        store.train(device="cpu")
        status = store.status()
        assert (status.events, status.chunks[0].events_learnt, status.warnings) == (2, 2, [])


def test_no_change_is_decided_on_a_catalog_that_is_held_back(path, on_kafka, monkeypatch):
    with Store.create(path, settings=SMALL | on_kafka) as store, opened(path) as node:
        store.add_products([Product("a", "Kettle", {"price": 5})])
        with open_transaction(on_kafka, "products"), monkeypatch.context() as patched:
            patched.setattr(waiting, "_SECONDS", 1)
            node.log.append("products", [codec.encode_product({"id": "a", "price": 6})])
            # The index still has 5, so this would seem to change nothing, and be dropped.
            with pytest.raises(UnavailableError, match="open transaction holds back 2 records"):
                store.update_products([{"id": "a", "price": 5}])
            assert store.status().products_lag == 2
        store.update_products([{"id": "a", "price": 5}])
        assert (store.get_product("a").fields, store.verify()) == ({"price": 5}, [])
