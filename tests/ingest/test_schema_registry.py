"""The bridge on topics in Schema Registry's framing."""

import io
import json
import uuid
from contextlib import closing
from datetime import UTC, datetime
from decimal import Decimal

import fastavro
import pytest
from kafka import KafkaProducer

from solar_stream import InputError, Layout, UnavailableError
from solar_stream.config import KafkaSettings
from solar_stream.ingest.bridge import Bridge, Upstream
from solar_stream.ingest.schema_registry import Decoder
from solar_stream.log.codec import decode_event
from tests.support import web
from tests.support.processes import wait_for
from tests.support.shop import opened


def record(name, **fields):
    listed = [{"name": field, "type": kind} for field, kind in fields.items()]
    return {"type": "record", "name": name, "fields": listed}


MONEY = {"type": "bytes", "logicalType": "decimal", "precision": 6, "scale": 2}
TIME = {"type": "long", "logicalType": "timestamp-millis"}
ITEM = record("shop.Item", product="string", price=MONEY)
CLICK = record("Click", query=["null", "string"], product="string", time=TIME, item="shop.Item")
REGISTRY = {
    "/schemas/ids/1": {
        "schema": json.dumps(CLICK),
        "references": [{"name": "shop.Item", "subject": "shop/item", "version": 3}],
    },
    "/subjects/shop%2Fitem/versions/3?deleted=true": {"schema": json.dumps(ITEM)},
    "/schemas/ids/2": {"schemaType": "JSON", "schema": "{}"},
    "/schemas/ids/3": {"schemaType": "PROTOBUF", "schema": "message Click {}"},
}
WHEN = datetime(2026, 1, 2, tzinfo=UTC)


def framed(id_, body):
    return b"\0" + id_.to_bytes(4) + body


def avro(query):
    fastavro.parse_schema(ITEM, named := {})
    item = {"product": "7", "price": Decimal("4.50")}
    click = {"query": query, "product": "7", "time": WHEN, "item": item}
    fastavro.schemaless_writer(body := io.BytesIO(), fastavro.parse_schema(CLICK, named), click)
    return framed(1, body.getvalue())


@pytest.fixture
def registry(monkeypatch):
    def answer(path, user, _):
        if user != "key:secret":
            return 401, {"error_code": 401}
        return (200, REGISTRY[path]) if path in REGISTRY else (404, {"error_code": 40403})

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("SOLAR_STREAM_SCHEMA_REGISTRY_USERNAME", "key")
    monkeypatch.setenv("SOLAR_STREAM_SCHEMA_REGISTRY_PASSWORD", "secret")
    with web.service(answer) as url:
        yield url


def test_avro_is_read_as_json_would_be(registry):
    item, time = {"product": "7", "price": 4.5}, "2026-01-02T00:00:00+00:00"
    expected = {"query": "tea", "product": "7", "time": time, "item": item}
    assert Decoder(registry, 10).decode(avro("tea")) == expected


def test_json_needs_no_registry():
    assert Decoder(None, 10).decode(framed(2, b'{"query": "tea"}')) == {"query": "tea"}


@pytest.mark.parametrize(
    ("value", "said"),
    [
        (avro("tea")[:-2], "does not fit its Avro schema, 1"),
        (avro("tea") + b"more", "does not fit its Avro schema, 1"),
        (framed(3, b"\0"), "is PROTOBUF, and only Avro and JSON"),
        (framed(9, b"{}"), "has no schema 9"),
    ],
)
def test_a_bad_record_says_why(registry, value, said):
    with pytest.raises(InputError, match=said):
        Decoder(registry, 10).decode(value)


def test_a_url_with_a_password_is_refused_and_not_shown():
    with pytest.raises(InputError, match=r"^--schema-registry must be https://HOST/PATH\. Cred"):
        Decoder("https://key:secret@registry.example", 10)


def test_a_bridge_loses_nothing_to_a_missing_flag_or_a_refusal(
    store, path, admin, kafka_servers, registry, monkeypatch
):
    admin.create_topics({(topic := uuid.uuid4().hex): {}}, wait_for_metadata=True)

    def send(*values):
        with closing(KafkaProducer(bootstrap_servers=kafka_servers)) as producer:
            assert all(producer.send(topic, value).get(30) for value in values)

    def bridge(url, events):
        upstream = Upstream(KafkaSettings(kafka_servers), [topic], schema_registry=url)
        with opened(path) as node, closing(Bridge(node, upstream, Layout())) as running:
            wait_for(lambda: running.step() or store.status().events >= events, "the events")
            batches = node.log.scan("events", {}, node.log.end("events"))
            return [decode_event(entry) for batch in batches for entry in batch.entries]

    send(avro("tea"))
    with pytest.raises(InputError, match=r"needs the schema 1\. Give --schema-registry URL"):
        bridge(None, 1)
    with monkeypatch.context() as patched:
        patched.setenv("SOLAR_STREAM_SCHEMA_REGISTRY_PASSWORD", "mistyped")
        with pytest.raises(UnavailableError, match=r"HTTP 401\. Set SOLAR_STREAM_SCHEMA_REGISTRY_"):
            bridge(registry, 1)
    send(framed(9, b"stray"), framed(2, b'{"query": "cup", "product": "8"}'))
    first, second = bridge(registry, 2)
    assert (first.query, first.products, first.time) == ("tea", ("7",), WHEN.timestamp())
    assert (second.query, second.products) == ("cup", ("8",))
