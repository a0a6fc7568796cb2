"""The console's own calls, with no browser."""

import json
import re
from contextlib import closing
from http.client import HTTPConnection

import pytest

from solar_stream import Event, InputError, Product, Rule
from solar_stream.server import keys
from solar_stream.server.console import catalog, searches, session
from solar_stream.server.console.arguments import Arguments


@pytest.fixture
def shop(store):
    store.add_products(
        [
            Product("a", "Red kettle", {"price": 5, "about": "Boils fast", "secret": "copper"}),
            Product("b", "Teapot & cosy", {"price": 9, "category": "Home > Tea", "sizes": ["S"]}),
        ]
    )
    store.set_field("secret", returned=False)
    return store


def reasons(store, query):
    hits = searches.search(store, Arguments({"query": query}))["hits"]
    return {hit["id"]: [text for _, text in hit["reasons"]] for hit in hits}


def save(store, *boxes):
    boxes = [["id", "text", "a"], *map(list, boxes)]
    return catalog.save(store, Arguments({"boxes": boxes}))


@pytest.mark.parametrize(
    ("query", "said"),
    [
        ("fast kettles", "Has “kettle” in its title and “fast” in its about."),
        ("ketle", "Has “kettle” in its title, with a typo corrected."),
        ("samovar", "Has “kettle” in its title, by way of a synonym."),
        ("copper", "Has the words in a field that is not shown."),
        ("a", "The search is its id or one of its codes."),
    ],
)
def test_it_says_which_words_matched_where(shop, query, said):
    shop.add_synonyms("samovar => kettle")
    assert reasons(shop, query)["a"] == [said]


def test_it_says_what_shoppers_and_rules_did(shop):
    shop.add_events([Event("red kettle", ["b"], shown=["a", "b"], user=n) for n in range(1, 9)])
    shop.train(device="cpu")
    found = reasons(shop, "red kettle")
    assert "8 shoppers chose it for this search." in found["b"]
    assert found["a"][-1] == "Learning moved it down from place 1."
    assert "none chose it" in found["a"][1]
    shop.add_rules([Rule("up by one", boost=["a"])])
    assert reasons(shop, "red kettle")["a"][0] == "Moved up by the rule “up by one”."


def test_a_preview_changes_nothing_and_the_catalog_lists_what_a_rule_hides(shop):
    rule = {"id": "r", "category": "home", "hide": ["b"], "start": "2099-01-01"}
    found = searches.preview(shop, Arguments({"rule": rule}))
    assert (found["before"]["total"], found["after"]["total"], shop.rules()) == (1, 0, [])
    shop.add_rules([Rule("r", hide=["b"])])
    assert [hit["id"] for hit in catalog.find(shop, Arguments({"query": "teap"}))["hits"]] == ["b"]


def test_a_key_that_strangers_hold_reads_nothing_through_it(shop, cli, tmp_path):
    made = {n: keys.add(tmp_path / "keys", n, [n]) for n in ("browser", "search", "catalog")}
    server = cli.serve("serve", "--console-listen=127.0.0.1:0", "--keys", tmp_path / "keys")
    address = re.search(r"http://([\d.:]+)/", server.announced)[1]

    def allowed(call, right):
        with closing(HTTPConnection(address)) as connection:
            connection.request(
                "POST", f"/console/{call}", "{}", {"Authorization": f"Bearer {made[right]}"}
            )
            return json.load(connection.getresponse()).get("code") != "PERMISSION_DENIED"

    calls = ["session", "search", "preview", "find", "form", "save"]
    assert {right: [call for call in calls if allowed(call, right)] for right in made} == {
        "browser": [],
        "search": ["session", "search"],
        "catalog": ["session", "preview", "find", "form", "save"],
    }


def test_only_a_catalog_key_hears_of_a_hidden_field(shop):
    for rights, told in ((["search"], False), (["catalog"], True)):
        described = session.describe(shop, keys.Key("k", frozenset(rights)), ())
        assert ("secret" in str(described)) == told


@pytest.mark.parametrize(
    ("box", "problem"),
    [
        (("price", "number", "12345678901234567890"), "too many digits"),
        (("price", "number", "0.12345678901234567890"), "too many digits"),
        (("price", "number", "59,90"), "plain number"),
        (("price", "number", "NaN"), "plain number"),
        (("price", "number", "007"), "plain number"),
        (("price", "number", ".5"), "plain number"),
        (("", "json", '{"n": 12345678901234567890}'), "too many digits"),
        (("", "json", '{"n": 1e999}'), "too many digits"),
        (("", "json", '{"n": NaN}'), "number"),
        (("", "json", "{“n”: 1}"), "straight double quotes"),
        (("", "json", "[1]"), "other fields"),
        (("", "json", '{"id": "b"}'), "other fields"),
        (("", "json", '{"price": "dear"}'), "has the type number"),
        (("sizes", "json", "[" * 100_000), "nested too deeply"),
    ],
)
def test_a_bad_box_is_named_and_nothing_is_saved(shop, box, problem):
    before = shop.get_product("a")
    ((name, said),) = save(shop, ("title", "text", "Changed"), box)["problems"].items()
    assert (name, problem in said, shop.get_product("a")) == (box[0], True, before), said


def test_a_form_gives_back_what_it_was_given(shop):
    shop.update_products([{"id": "a", "sizes": ["M", "é"], "more": {"n": 2**60 + 1}, "new": False}])
    before, form = shop.get_product("a"), catalog.form(shop, Arguments({"id": "a"}))
    assert save(shop, *form["boxes"]) == {"id": "a"}
    assert shop.get_product("a") == before


@pytest.mark.parametrize(
    "given",
    [{"page": 0}, {"page": "1"}, {"chosen": [["a"]]}, {"facets": [1]}, {"bounds": [["price"] * 3]}],
)
def test_bad_arguments(shop, given):
    with pytest.raises(InputError):
        searches.search(shop, Arguments(given))
