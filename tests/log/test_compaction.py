"""The embedded products log stays in proportion to the catalog."""

import random
import shutil

import pytest

from solar_stream import Product, Store
from solar_stream.log import codec, embedded
from tests.support.caps import capped
from tests.support.processes import meanwhile
from tests.support.shop import opened


def logged(path):
    with opened(path) as node:
        batches = node.log.scan("products", {}, node.log.end("products"))
        return [entry for batch in batches for entry in batch.entries]


def test_prices_that_change_all_day_do_not_grow_it(store, path):
    def reprice(rounds):
        for price in rounds:
            store.add_products({"id": n, "title": "Tea " * 20, "price": price} for n in range(500))
        return (path / "log/data.mdb").stat().st_size

    size = reprice(range(20))
    with capped(mib=50, cpu_seconds=30):
        assert reprice(range(20, 80)) <= 1.2 * size
    assert len(logged(path)) <= 3 * 500 + 1_000
    assert store.verify() == []


@pytest.mark.parametrize("seed", range(3))
def test_an_index_that_is_made_again_is_the_same(store, path, monkeypatch, seed):
    monkeypatch.setattr(embedded, "_SLACK", 2)
    rng = random.Random(seed)
    store.add_products([Product("old")])
    store.add_synonyms("tea, chai")
    for step in range(150):
        id_ = str(rng.randrange(6))
        if rng.random() < 0.25:
            store.remove_products([id_])
        else:
            store.add_products([Product(name, "Tea", {"price": step}) for name in (id_, "old")])

    def state(of):
        with opened(path) as node, node.catalog.db.read() as txn:
            added = node.catalog.added.read(txn, 7)[node.catalog.doc_id(txn, "old")]
        return {each.id: each for each in of.products()}, of.synonyms(), added

    before = state(store)
    assert len(logged(path)) < 30
    store.close()
    shutil.rmtree(path / "index")
    with Store(path) as again:
        again.add_products([])
        assert (state(again), again.verify()) == (before, [])


def test_a_long_log_of_an_earlier_release_shrinks_as_it_is_written_to(store, path):
    with opened(path) as node:
        old = [codec.encode_product({"id": "a", "price": n}) for n in range(5_000)]
        node.log.append("products", old)
    for price in range(5):
        store.update_products([{"id": "a", "price": price}])
    assert len(logged(path)) < 1_010
    assert store.get_product("a").fields == {"price": 4}


def test_verify_is_not_misled_by_records_that_go_while_it_reads(store, monkeypatch):
    monkeypatch.setattr(embedded, "_SLACK", 0)
    with meanwhile(lambda n: store.add_products({"id": i, "price": n} for i in range(20))):
        assert [problem for _ in range(30) for problem in store.verify()] == []
