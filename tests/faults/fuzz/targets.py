"""For each of our parsers, a function that feeds it any bytes, and valid inputs to start from.

A parser may refuse its input with one of our own errors. Anything else that it raises is a bug.
"""

import base64
import json
import tarfile
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path

import msgpack
import numpy as np
from google.protobuf.message import DecodeError

from solar_stream import Event, Layout, Product, Rule, SolarStreamError, Store
from solar_stream.analysis import filter_text, markup, synonyms
from solar_stream.analysis.analyzer import analyzer_for
from solar_stream.checkpoints import blobs, documents
from solar_stream.checkpoints.cluster import ClusterState
from solar_stream.checkpoints.series import Series
from solar_stream.checkpoints.storage import Folder
from solar_stream.config import Config
from solar_stream.formats import rules as rule_files
from solar_stream.formats import synonyms as synonym_files
from solar_stream.formats.click_rows import ClickRows
from solar_stream.formats.events import EventReader
from solar_stream.formats.products import ProductReader
from solar_stream.formats.reading import LeftOut, Reading
from solar_stream.index.clicks import dump
from solar_stream.index.products import Unpacked, indexed
from solar_stream.ingest import schema_registry, search_ids
from solar_stream.kernels.protobuf import count_items
from solar_stream.log import codec, erasures
from solar_stream.log.batches import decode_products
from solar_stream.log.cursor import Cursor
from solar_stream.log.interface import Batch, Entry
from solar_stream.schema import Schema
from solar_stream.search import paging
from solar_stream.search.request import Request
from solar_stream.server import keys, messages, wire
from solar_stream.server.http.gateway import json_object
from solar_stream.server.http.instantsearch import parameters
from solar_stream.server.v1 import solar_stream_pb2 as pb
from tests.formats.dialects import test_catalogs as catalogs
from tests.formats.readers.test_tables import FILES
from tests.support import analytics, shop
from tests.support.processes import ROOT

SCRATCH = tempfile.TemporaryDirectory(dir="/dev/shm" if Path("/dev/shm").is_dir() else None)
FILE = Path(SCRATCH.name, "input")
SCHEMA = Schema({"brand": "text", "price": "number", "more": "object"}, {})


def refusing():
    return suppress(SolarStreamError)


def catalog_files(data):
    FILE.write_bytes(data)
    with refusing(), Reading(FILE, skip_invalid=True) as reading:
        list(ProductReader(reading, {}, id).read(codec.encode_product))


def other_files(data):
    FILE.write_bytes(data)
    with refusing(), Reading(FILE, skip_invalid=True) as reading:
        list(EventReader(reading).read(codec.encode_event))
    with refusing():
        rule_files.read(FILE)
    with refusing():
        synonym_files.read(FILE, None)


def filters(data):
    text = data.decode(errors="surrogateescape")
    with refusing():
        Request(where=text)
    with refusing():
        Request(sort=text, facets=text.split())
    with refusing():
        given = parameters.read(json_object(data, "search"))
        parameters.request_for(given, SCHEMA, [], False)
    if "\ufffd" not in (valid := data.decode(errors="replace")):
        with refusing():
            (read,) = filter_text.parse(f"a:{filter_text.quoted(valid)}")
            assert read.operand == [valid] or "\n" in valid


def tokens(data):
    """Of pages, searches and keys, and those that the analyzer makes of a text."""
    text = data.decode(errors="replace")
    for token in (text, base64.urlsafe_b64encode(paging._header(b"", data) + data).decode()):
        with refusing():
            assert len(paging.read(b"", token)) <= 2_000
    assert search_ids.issued_at(text, b"secret") is None
    keys._parsed(FILE, data)
    with refusing():
        assert synonyms.Rule.parse(str(rule := synonyms.Rule.parse(text))) == rule
    for language in ("en", "de", "ja"):
        analyzer_for(language).key(markup.without_tags(text))


def records(data):
    """Of both topics, of someone else's topic, and of gRPC."""
    key, _, value = data.partition(b"\n")
    entry = Entry(0, 0, 0.0, key, value)
    for decode in (codec.decode_override, codec.decode_synonym, codec.decode_rule):
        with refusing():
            decode(entry)
    with refusing():
        if product := codec.decode_product(entry).product:
            (schema := SCHEMA.copy()).observe(product.fields)
            indexed({0: Unpacked(product.id, product.title, product.fields)}, schema)
            codec.encode_product(product)
    whole, alone = (decode_products([entry] * count)[0] for count in (17, 1))
    assert repr(whole) == repr(alone)
    erasures.decode(entry._replace(key=erasures.KEY))
    cursor, accepted, _ = Cursor().advance(Batch([entry], {0: 1}), b"secret")
    msgpack.packb([cursor.to_json(), *(each.event.to_record() for each in accepted)])
    with refusing(), suppress(LeftOut):
        if isinstance(row := schema_registry.Decoder(None, 1).decode(value), dict):
            row = {name: each for name, each in row.items() if isinstance(name, str)}
            (rows := ClickRows(Layout(), b"secret")).search(row)
            rows.read(row)
    count_items(np.frombuffer(value, np.uint8), wire._nesting(pb.UpsertProductsRequest.DESCRIPTOR))
    for kind, read in (
        (pb.Event, messages.read_event),
        (pb.Product, messages.read_product),
        (pb.RollbackRequest, messages.read_rollback),
        (pb.SearchRequest, lambda m: (messages.read_query(m), Request(**messages.read_options(m)))),
    ):
        with refusing(), suppress(DecodeError):
            read(kind.FromString(value))


@cache
def _store():
    Store.create(Path(SCRATCH.name, "store"), settings=shop.SMALL).close()
    return shop.opened(Path(SCRATCH.name, "store"))


def checkpoints(data):
    """Each input also gets a right checksum, or nothing past that check would be reached."""
    node, sealed = _store(), data
    with suppress(ValueError, TypeError, AttributeError, RecursionError):
        content = {name: each for name, each in json.loads(data).items() if name != "sha256"}
        sealed = documents.dumps(2, content | node.model.ranker.owner)
    series = Series(Folder(Path(SCRATCH.name)), node.cluster, node.config.model_id, "ranker")
    (path := Path(SCRATCH.name, series.path(documents.name_of(1)))).parent.mkdir(
        parents=True, exist_ok=True
    )
    path.write_bytes(sealed)
    for read in (
        lambda: series.read(1),
        lambda: ClusterState.from_json(sealed, "state"),
        lambda: Config.from_json(data, "config"),
    ):
        with refusing():
            read()
    with refusing(), documents.interpreting("blob"):
        blobs.arrays_in(data)
    with refusing(), node.clicks.db.write() as txn:
        dump.restore(node.clicks.db, txn, data)


def _catalogs():
    feeds = [each.format(catalogs.ATTRIBUTES) for each in catalogs.MERCHANT.values()]
    yield from (each.encode() for each in (catalogs.OLD + catalogs.SHOPIFY, catalogs.WOO, *feeds))
    yield from (path.read_bytes() for path in ROOT.glob("tests/formats/dialects/exports/*"))
    yield from FILES.values()


def _logs():
    for searches, actions, _ in analytics.SCHEMAS.values():
        yield "\n".join(map(json.dumps, [*searches, *actions])).encode()
    yield b"search_id,query,sku,position,clicked,user_id,time\ns,t,7,1,0,a,2026-01-02\ns,t,9,2,1"
    yield b"Search term;Item ID;Clicks;Purchases;shown\n(other);a;1,5;2;a|b\n"
    yield b"2 6 4\n3,1 0:1 5:0.5\n2 1:1"
    yield b'[{"id": "r", "query": "tea", "pin": ["a"], "boost": "brand:Acme"}]'
    yield b"# Ours\ntea, chai\nmug => cup, beaker"


def _records():
    event = Event(
        "tea", ["a"], shown=["b", "a"], user="ann", action="cart", source="s", seq=1, time=9
    )
    product = Product("a", "Tea", {"price": 1.5, "more": {"sku": ["7"]}, "note": "<p>Mild</p>"})
    ours = [
        codec.encode_event(event),
        codec.with_patch(codec.encode_product(product), codec.Patch(1, ["price"])),
        codec.encode_override("price", {"type": "number", "weight": 2}),
        codec.encode_rule("r", Rule("r", query="tea", pin=["a"])),
        erasures.encode(erasures.Erasure(["ann"], {0: 1})),
    ]
    yield from (b"\n".join(message) for message in ours)
    yield b'\xfe12345678\n{"synonyms": "a, b"}'
    rows = [
        row for searches, actions, _ in analytics.SCHEMAS.values() for row in (*searches, *actions)
    ]
    yield from (
        b"a\n" + json.dumps(r).encode() for r in (*rows, event.to_record(), product.to_record())
    )
    yield b'\n\0\0\0\0\1{"query": {"indices": [1], "values": [2]}, "products": [3]}'
    search = messages.write_search(Request(filters={"brand": ["a"]}, sort="price:asc"), "tea")
    sent = search, messages.write_event(event), messages.write_product(product)
    yield from (b"\n" + each.SerializeToString() for each in sent)


def _stored():
    for fixture in ROOT.glob("tests/fixtures/format-*.tar.xz"):
        with tarfile.open(fixture) as archive:
            for member in archive:
                if member.isfile() and member.name.endswith((".json", ".msgpack", ".safetensors")):
                    yield archive.extractfile(member).read(8_000)


_FILTERS = [
    b'brand:Acme AND (price < 60 OR NOT stock IN [0, "a b"]) AND c UNDER "A > B" OR p:1 TO 2',
    b"price:desc brand more.x EXISTS",
    b'{"params": "query=a&facetFilters=[[\\"brand:A\\",\\"brand:-B\\"]]"}',
    b'{"numericFilters": ["price>=1"], "attributesToSnippet": ["brand:5"]}',
    b'{"hitsPerPage": 5, "page": 1, "facets": ["*"], "filters": "a:b"}',
]
_TOKENS = [
    paging.write(b"", [b"123456"]).encode(),
    b"43b15df305339e827f0ac0bdc5ebcaa7",
    b"web search,events " + b"a" * 64,
    "men's 12oz T-shirt 1/2\" x 3,5 mm => <b>Straßen&amp;schuhe</b>, 電気ケトル".encode(),
]
TARGETS = {
    "catalogs": (catalog_files, _catalogs),
    "logs": (other_files, _logs),
    "filters": (filters, _FILTERS.copy),
    "tokens": (tokens, _TOKENS.copy),
    "records": (records, _records),
    "checkpoints": (checkpoints, _stored),
}
