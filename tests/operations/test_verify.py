"""`verify` must notice each kind of damage."""

from dataclasses import replace

import msgpack
import pytest

from solar_stream.checkpoints.publishing import Publisher
from solar_stream.index.lexicon import Document
from tests.support.shop import opened


@pytest.fixture
def node(trained, path):
    with opened(path) as found:
        assert trained.verify() == []
        yield found


def test_a_lost_posting(trained, node):
    with node.catalog.db.write() as txn:
        node.catalog.buckets(txn, node.config.model_id).remove(txn, {0: "sh0"})
    assert "bucket postings" in trained.verify()[0]


def test_a_product_that_differs_from_the_log(trained, node):
    with node.catalog.db.write() as txn:
        txn.put(
            bytes(8), msgpack.packb(["sh0", "Other", b"\x80"]), db=node.catalog.db.tables["records"]
        )
    assert "the index differs from the log in 1 products, such as 'sh0'." in trained.verify()


def test_a_stray_term_and_a_wrong_price(trained, node):
    with node.catalog.db.write() as txn:
        node.catalog.lexicon.change(txn, {}, {0: Document("stray", (), ())}, 1)
        node.catalog.columns.change(txn, {"price": {3: 99}})
    found = " ".join(trained.verify())
    assert all(what in found for what in ("term postings", "term totals", "values of 'price'"))


def test_a_damaged_blob(trained, path, node, cli):
    next(path.glob("checkpoints/*/chunk-01/*.replay.*")).write_bytes(b"x")
    assert "checksum" in cli.run("verify", code=1).stdout


def test_an_event_counted_twice(trained, node):
    series = node.model.chunks[0]
    latest = series.latest()
    Publisher(series, node.config).publish(replace(latest.cursor, events=121), latest.info, {})
    assert trained.verify() == [
        "chunk-00 generation 2 has counted 121 events where the log has 120."
    ]
