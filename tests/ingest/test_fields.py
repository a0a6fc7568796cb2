"""The schema, and partial updates."""

import json
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from solar_stream import Field, InputError, NotFoundError, Product, Range, Store, limits
from solar_stream.index.postings import Postings
from solar_stream.log import codec
from solar_stream.schema import Schema
from tests.support.caps import capped
from tests.support.shop import SMALL, opened, top

SHOE = {
    "id": "a",
    "title": "Shoe",
    "price": 59.9,
    "brand": "Acme",
    "sale": True,
    "more": {"x": "hidden"},
}


@pytest.fixture
def shop(store):
    store.add_products([SHOE])
    return store


def log_size(path):
    with opened(path) as node:
        return node.log.end("products")[0]


def test_types_are_inferred(shop):
    assert shop.fields() == [
        Field("brand", "text", searched=True, filtered=True, returned=True),
        Field("more", "object", searched=True, filtered=True, returned=True),
        Field("price", "number", searched=False, filtered=True, returned=True),
        Field("sale", "boolean", searched=False, filtered=True, returned=True),
    ]


def test_a_price_as_text_is_converted_or_refused(shop):
    shop.add_products([{"id": "b", "title": "Shoe", "price": " 59.90", "sale": "no"}])
    assert shop.get_product("b").fields == {"price": 59.9, "sale": False}
    assert top(shop.search("shoe", filters={"price": Range(gt=59, lt=60), "sale": False})) == ["b"]
    with pytest.raises(
        InputError, match=r"product 2: the field 'price' has the type number, which '\$5'"
    ):
        shop.add_products([{"id": "c"}, {"id": "d", "price": "$5"}])
    assert shop.get_product("c") is None


def test_a_first_price_as_text_makes_a_number_field(store):
    store.add_products([{"id": "a", "price": "59.90", "version": "1.10"}])
    assert store.get_product("a").fields == {"price": 59.9, "version": "1.10"}
    for odd in ("call us", "04433", 2**60):
        with pytest.raises(InputError, match="type number"):
            store.add_products([{"id": "b", "price": odd}])


def test_numbers_in_a_text_field_are_never_silently_missed(store):
    store.add_products(
        [
            {"id": "a", "title": "Shoe", "size": "9.50"},
            {"id": "b", "title": "Shoe", "size": 2 * 10**15},
        ]
    )
    assert top(store.search("shoe", filters={"size": 9.5})) == ["a"]
    assert set(top(store.search("shoe", filters={"size": Range(gt=0)}))) == {"a", "b"}
    store.add_products([{"id": "c", "size": "XL"}])
    with pytest.raises(InputError, match="a range would miss products such as 'c'"):
        store.search("shoe", filters={"size": Range(lt=99)})
    with pytest.raises(InputError, match="the product 'c' has 'XL'"):
        store.set_field("size", type="number")


def test_another_producers_misfit_is_kept_and_reported(shop, path):
    with opened(path) as node:
        node.catalog.catch_up(
            node.log,
            node.log.append("products", [codec.encode_product({"id": "b", "price": "n/a"})]),
        )
    assert shop.get_product("b").fields == {"price": "n/a"}
    assert "filters will miss it" in shop.rejected()[0].reason


def test_overrides_take_effect_at_once_and_live_in_the_log(shop, path):
    shop.set_field("more", searched=False)
    assert (top(shop.search("acme")), top(shop.search("hidden"))) == (["a"], [])
    shop.set_field("brand", searched=False)
    shop.set_field("brand", filtered=False)
    shop.set_field("more", searched=True, filtered=True)
    shop.set_field("price", returned=False)
    shop.set_field("stock", type="number")
    assert shop.search("acme").hits == []
    (hit,) = shop.search("hidden", filters={"more": "hidden", "price": 59.9}).hits
    assert hit.fields.keys() == {"brand", "sale", "more"}
    for options in ({"filters": {"brand": "Acme"}}, {"fields": ["price"]}):
        with pytest.raises(InputError, match="set-field"):
            shop.search("shoe", **options)
    assert shop.verify() == []

    with (
        Store.create(path.with_name("copy"), settings=SMALL) as copy,
        opened(path) as node,
        opened(path.with_name("copy")) as other,
    ):
        other.catalog.catch_up(node.log, node.log.end("products"))
        assert copy.fields() == shop.fields()
        assert copy.search("hidden").hits == shop.search("hidden").hits


def test_an_update_changes_only_what_it_names(shop):
    shop.update_products([{"id": "a", "price": 49, "sale": None}, {"id": "a", "stock": 3}])
    assert shop.get_product("a") == Product(
        "a", "Shoe", {"price": 49, "brand": "Acme", "more": {"x": "hidden"}, "stock": 3}
    )
    assert top(shop.search("shoe", filters={"price": 49})) == ["a"]
    assert shop.search("shoe", filters={"sale": True}).hits == []
    with pytest.raises(NotFoundError, match="product 2"):
        shop.update_products([{"id": "a", "price": 1}, {"id": "absent", "price": 1}])
    assert shop.get_product("a").fields["price"] == 49
    assert shop.verify() == []


def test_unchanged_text_touches_no_postings(shop, monkeypatch):
    written = []
    monkeypatch.setattr(Postings, "add", lambda *arguments: written.append(arguments))
    shop.update_products([{"id": "a", "price": 1, "title": "Shoe"}])
    assert written == []
    shop.update_products([{"id": "a", "title": "Boot"}])
    assert written


def test_an_identical_record_is_not_even_logged(shop, path):
    shop.add_products([dict(reversed(SHOE.items()))])
    shop.update_products([{"id": "a", "price": 59.9}])
    assert log_size(path) == 1
    shop.add_products([SHOE | {"price": 1}, SHOE])  # There and back again.
    assert (log_size(path), shop.get_product("a").fields["price"]) == (3, 59.9)


def test_merging_a_file_updates_and_adds(shop, tmp_path):
    lines = [{"id": "a", "price": "10"}, {"id": "b", "title": "New"}]
    (tmp_path / "f").write_text("\n".join(map(json.dumps, lines)))
    shop.import_products(tmp_path / "f", merge=True)
    assert shop.get_product("a").to_record() == SHOE | {"price": 10}
    assert shop.get_product("b").title == "New"


def test_rival_updates_to_one_product_all_survive(shop):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: shop.update_products([{"id": "a", f"f{n}": n}]), range(24)))
    assert len(shop.get_product("a").fields) == 4 + 24


@pytest.mark.slow
def test_fifty_thousand_fields_cost_a_search_and_a_write_nothing(store, monkeypatch):
    names = [f"attribute {n}" for n in range(limits.SCHEMA_FIELDS)]
    with capped(mib=400, cpu_seconds=30):
        store.add_products(
            Product(str(n), "Cable", dict.fromkeys(names[n : n + 10], "copper"))
            for n in range(0, len(names), 10)
        )
    with pytest.raises(InputError, match="one too many; a store's limit is 50,000"):
        store.add_products([Product("more", fields={"last": 1})])

    def work():
        store.update_products([{"id": "49990", names[-1]: str(time.time_ns())}])
        return store.search("cable", fields=names[-2:], filters={names[-2]: "copper"}).hits

    assert [hit.id for hit in work()] == ["49990"]
    resolved = []
    monkeypatch.setattr(Schema, "_resolve", lambda _, name: resolved.append(name))
    with capped(mib=20, cpu_seconds=10):  # To read the schema each time would take a minute.
        assert ({len(work()) for _ in range(300)}, resolved) == ({1}, [])
