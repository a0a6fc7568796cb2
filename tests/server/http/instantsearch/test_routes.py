"""InstantSearch's and search-insights' routes, called as their clients call them."""

import json
import re
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import urlencode

import pytest
from hypothesis import given
from hypothesis import strategies as st

from solar_stream import InputError, Rule, Store
from solar_stream.server import keys
from solar_stream.server.http.instantsearch import parameters, queries
from solar_stream.server.keys import ANYONE
from solar_stream.server.service import Caller
from tests.support import pages

PRODUCTS = [
    {"id": "a", "title": "Oak <b>lamp</b>", "brand": "-Acme", "price": 9, "tags": ["lamp", "oak"]},
    {"id": "b", "title": "Lamp", "brand": 'Bolt "B"', "price": 30, "in": {"lvl0": "Home"}},
    {"id": "c", "title": "Kettle", "brand": "-Acme", "price": 20, "cost": 7, "sale": True},
]


@pytest.fixture
def shop(store):
    store.set_field("cost", type="number", returned=False)
    store.add_products(PRODUCTS)
    return store


def ask(store, **given):
    body = json.dumps({"requests": [{"indexName": "products", **given}]}).encode()
    return queries.answer(store, {}, body, Caller(ANYONE, bool))["results"][0]


def ids(reply):
    return sorted(hit["objectID"] for hit in reply["hits"])


def test_a_page(shop):
    reply = ask(shop, query="oak lam", facets=["brand", "price", "in.lvl1"], hitsPerPage=1)
    assert (reply["nbHits"], reply["nbPages"], reply["page"], ids(reply)) == (1, 1, 0, ["a"])
    assert reply["facets"] == {"brand": {"-Acme": 1}, "price": {"9": 1}}
    assert reply["facets_stats"] == {"price": {"min": 9, "max": 9}}
    marked = reply["hits"][0]["_highlightResult"]
    assert marked["title"]["value"] == "<em>Oak</em> &lt;b&gt;<em>lamp</em>&lt;/b&gt;"
    assert (marked["tags"][0]["value"], marked["brand"]["matchLevel"]) == ("<em>lamp</em>", "none")
    assert "cost" not in json.dumps(ask(shop, attributesToSnippet=["*:3"]))
    assert ask(shop, query="sofa")["hits"] == []
    shop.add_rules([Rule("r", query="help", redirect="/help")])
    assert ask(shop, query="help")["renderingContent"] == {"redirect": {"url": "/help"}}


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({"facetFilters": [["brand:\\-Acme", 'brand:Bolt "B"'], "sale:-true"]}, "ab"),
        ({"facetFilters": ["in.lvl0:Home"], "tagFilters": "", "ruleContexts": ["x"]}, "b"),
        ({"numericFilters": ["price>=20", ["price=9", "price:25 TO 30"]]}, "b"),
        ({"filters": "price < 10 OR price > 25", "numericFilters": "price!=9"}, "b"),
        ({"indexName": "products_price_desc", "hitsPerPage": 2, "page": 1}, "a"),
        ({"indexName": "products:price:asc", "offset": 1, "length": 1}, "c"),
        (
            {"params": urlencode({"query": "ket", "facetFilters": '[["sale:true"]]', "page": 0})},
            "c",
        ),
    ],
)
def test_filters_sorts_and_pages(shop, given, expected):
    assert ids(ask(shop, **given)) == list(expected)


def test_a_facets_values_and_suggestions(shop):
    reply = ask(shop, type="facet", facet="brand", facetQuery="ac", filters="price > 10")
    assert reply["facetHits"] == [{"value": "-Acme", "highlighted": "-<em>Ac</em>me", "count": 1}]
    (hit,) = ask(shop, indexName="products_query_suggestions", query="ket")["hits"]
    assert (hit["query"], hit["_highlightResult"]["query"]["value"]) == (
        "kettle",
        "<em>ket</em>tle",
    )


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"aroundLatLng": "1,2"}, "'aroundLatLng' is not supported"),
        ({"typoTolerance": False}, "'typoTolerance' is not supported"),
        ({"indexName": "films"}, "no index 'films'"),
        ({"indexName": "products_cost_asc"}, "not returned"),
        ({"facets": ["cost"]}, "not returned"),
        ({"type": "facet", "facet": "cost"}, "not returned"),
        ({"attributesToHighlight": ["cost"]}, "not returned"),
        ({"attributesToRetrieve": ["cost"]}, "not returned"),
        ({"page": 501}, "offset must be a whole number from 0 to 10,000"),
        ({"facets": [f"f{n}" for n in range(51)]}, "the limit is 50"),
        ({"maxValuesPerFacet": 1_001}, "from 0 to 1,000"),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name(shop, given, cause):
    with pytest.raises(InputError, match=cause):
        ask(shop, **given)


def test_no_value_of_a_parameter_is_an_internal_error(shop):
    words = st.sampled_from(
        ["", "*", "brand", "price", "title", "a:b", "price>", "facet", "\ud800"]
    )
    values = st.recursive(words | st.integers(-1, 2) | st.booleans() | st.floats(), st.lists)

    @given(st.dictionaries(st.sampled_from([*parameters.SCHEMA["properties"], "params"]), values))
    def check(sent):
        for name, value in sent.items():
            try:
                reply = ask(shop, **{name: value})
            except InputError:
                continue
            assert "hits" in reply

    check()


@pytest.mark.slow
def test_a_browser_key_searches_and_sends_its_choices(cli, shop, path, tmp_path):
    key = keys.add(tmp_path / "keys", "web", ["browser"])
    server = cli.serve("serve", "--http=127.0.0.1:0", "--keys", tmp_path / "keys", "--processes=2")
    place = re.search(r"HTTP at http://([\d.:]+)", server.announced)[1]
    with closing(HTTPConnection(place)) as connection:

        def post(route, key=key, **body):
            connection.request("POST", f"/1/{route}?X-Algolia-API-Key={key}", json.dumps(body))
            reply = connection.getresponse()
            return reply.status, json.loads(reply.read())

        tracked = {"query": "lamp", "clickAnalytics": True}
        assert post("indexes/products/query", "wrong")[0] == 401
        assert "queryID" not in post("indexes/products/query", **tracked)[1]
        search_id = post("indexes/products/query", **tracked, userToken="ann")[1]["queryID"]
        event = {"eventType": "conversion", "eventSubtype": "purchase", "userToken": "ann"}
        event |= {"objectIDs": ["a", "c"], "objectData": [{"queryID": search_id}, {"queryID": "0"}]}
        view = {"eventType": "view", "objectIDs": ["b"], "queryID": search_id}
        assert post("events", events=[view, event])[1]["recorded"] == 1
        assert post("events", events=[event | {"userToken": None}])[0] == 403
    server.terminate()
    assert server.wait() == 0
    logged = sorted((each.action, each.products) for each in pages.logged(path, 0))
    assert logged == [("click", ()), ("purchase", ("a",))]
    with Store(path) as again:
        assert again.verify() == []
