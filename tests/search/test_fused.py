"""The one compiled call gives what the search in steps gives."""

import random
from dataclasses import asdict

import pytest

from solar_stream import Event, Product, Rule, Store
from solar_stream.search import fused
from solar_stream.search.fused import kernel
from solar_stream.search.results import Results
from solar_stream_cli.shop import Shop
from tests.support import shop

OPTIONS = [
    {},
    {"k": 1, "fields": ["price"]},
    {"k": 70, "fields": ()},
    {"strict": True},
    {"strict": True, "k": 2, "prefix": True},
    {"where": "price < 40"},
    {"where": "price < 0"},
    {"matchers": ["solar"], "where": "price > 9"},
    {"matchers": ["lexical"]},
    {"matchers": ["clicks"], "k": 2},
    {"matchers": ["clicks", "solar"]},
    {"matchers": ["lexical", "clicks"], "strict": True},
]


@pytest.fixture(scope="module")
def learnt(tmp_path_factory):
    made, rng = Shop(0), random.Random(0)
    products = [Product(p.id, p.title, {"price": n % 90}) for n, p in enumerate(made.products)]
    products += [Product(f"twin-{n}", "Twin kettle", {"price": 1}) for n in range(99, 0, -1)]
    events = [*made.clicks(1_500), *[Event("twin", ["twin-7", "gone", "twin-70"])] * 3]
    with Store.create(tmp_path_factory.mktemp("fused"), settings=shop.SMALL) as store:
        store.add_products(products)
        store.add_events(events)
        store.train(device="cpu")
        store.remove_products([each.id for each in products[::9]])
        store.add_synonyms("urn => kettle")
        asked = [each.query for each in rng.sample(events, 25)]
        odd = ["twin", "twin kettle", "twin-8", "urn", "ketle", "zqxj", "?!", "", "щука"]
        yield store, [*asked, *(q[:-2] for q in asked[:5]), products[1].id, products[2].title, *odd]


@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_it_agrees_with_the_steps_alone_and_in_a_batch(learnt, monkeypatch, options):
    (store, queries), in_steps, collect = learnt, [], Results.collect
    monkeypatch.setattr(Results, "collect", lambda self: in_steps.append(1) or collect(self))
    alone = [asdict(store.search(query, **options)) for query in queries]
    assert len(in_steps) <= 3
    assert [*map(asdict, store.search_batch(queries, **options))] == alone
    monkeypatch.setattr(fused, "search", lambda _, asked: [None] * len(asked))
    assert [asdict(store.search(query, **options)) for query in queries] == alone


def test_a_batch_is_one_call_but_for_the_queries_that_have_a_rule(trained, monkeypatch):
    trained.add_rules([Rule("r", query="lamp", hide=["la1"])])
    calls, search = [], kernel.search
    monkeypatch.setattr(kernel, "search", lambda *given: calls.append(1) or search(*given))
    results = trained.search_batch(["red shoes", "tent"] * 9)
    assert (len(calls), {*(each.hits[0].id for each in results[::2])}) == (1, {"sh0"})
    assert [each.rules for each in trained.search_batch(["lamp", "tent"])] == [["r"], ()]


def test_what_is_remembered_of_a_query_follows_the_catalog_and_the_options(trained):
    fields = ["price"]
    assert trained.search("zebra", strict=True, fields=fields).hits == []
    fields.append("colour")
    trained.add_products([Product("zebra", "Striped rug", {"price": 5, "colour": "black"})])
    (hit,) = trained.search("zebra", strict=True, fields=["price"]).hits
    assert (hit.id, hit.match, hit.fields) == ("zebra", "code", {"price": 5})
