import json
import time

import pytest

from solar_stream import Event, InputError, NotFoundError, Product, Rule
from tests.support import pages
from tests.support.shop import count_clicks, top

LAMPS = [
    Product(
        f"l{n}", f"Lamp {'with shade ' * n}", {"brand": "AB"[n % 2], "category": "Home > Light"}
    )
    for n in range(8)
]
USUAL = [each.id for each in LAMPS]


@pytest.fixture
def shop(store):
    store.add_products([*LAMPS, Product("k", "Kettle", {"brand": "A", "category": "Kitchen"})])
    assert top(store.search("lamp")) == USUAL
    return store


def paged(ask, k):
    """Return all the hits, which must be the same by offsets and by tokens."""
    by_token = top(result := ask(k))
    while result.next_page_token:
        by_token += top(result := ask(k, page_token=result.next_page_token))
    assert [id_ for n in range(0, 12, k) for id_ in top(ask(k, offset=n))] == by_token
    assert ask(k).total == len(by_token)
    return by_token


@pytest.mark.parametrize("k", [1, 2, 3, 10])
@pytest.mark.parametrize(
    ("does", "expected"),
    [
        ({"pin": ["k", "l5", "gone"]}, "k l5 l0 l1 l2 l3 l4 l6 l7"),
        ({"pin": {"l0": 5, "l7": 5, "k": 99}}, "l1 l2 l3 l4 l0 l7 l5 l6 k"),
        ({"hide": ["l1"], "pin": ["l1"]}, "l0 l2 l3 l4 l5 l6 l7"),
        ({"hide": "brand:a"}, "l1 l3 l5 l7"),
        ({"boost": "brand:B", "bury": ["l1", "l0"]}, "l3 l5 l7 l2 l4 l6 l0 l1"),
        ({"boost": ["k", "l6"]}, "l6 l0 l1 l2 l3 l4 l5 l7"),  # A boost makes no match.
    ],
)
def test_what_a_rule_does_holds_on_every_page(shop, does, expected, k):
    shop.add_rules([Rule("r", query="lamp", **does)])
    assert (
        paged(lambda k, **more: shop.search("Lamps", k, strict=True, **more), k) == expected.split()
    )
    assert shop.search("lamp shade").rules == ()


@pytest.mark.parametrize("k", [1, 2, 10])
def test_a_category_page_has_rules_too(shop, k):
    def browse(k, **more):
        return shop.browse(k, where='category UNDER "home"', **more)

    *rest, last, pinned = paged(browse, k)
    shop.add_rules(
        [Rule("r", category="Home", pin={pinned: 2, "k": 1}, boost=[last], bury=rest[:1])]
    )
    assert paged(browse, k) == [last, pinned, *rest[1:], rest[0]]
    assert shop.browse(where="NOT category UNDER Home").rules == shop.browse().rules == ()


def test_hidden_products_are_not_counted_and_a_sort_moves_pins(shop):
    shop.add_rules([Rule("h", hide=["l0"]), Rule("p", query="lamp", pin=["k"])])
    result = shop.search("lamp", facets=["brand"], filters={"brand": "B"})
    assert [(each.value, each.count) for each in result.facets["brand"]] == [("A", 4), ("B", 4)]
    assert "k" not in top(result)
    assert top(shop.search("lamp", sort="title:desc"))[-1] == "k"
    assert "l0" not in top(shop.related("l1")) + top(shop.search("lamp", ids=["l0"]))


def test_when_a_rule_applies_and_how_it_is_explained(shop):
    now = time.time()
    shop.add_rules(
        [
            Rule("ended", redirect="/old", end=now - 1),
            Rule("later", redirect="/new", start=now + 3_600),
            Rule("on", query="with shade", match="contains", redirect="/shades", start=now - 1),
            Rule("push", query="lamp with shades", pin=["k"], boost=["l7"], bury="brand:A"),
        ]
    )
    result = shop.search("lamp with shade", explain=True)
    assert (result.rules, result.redirect) == (["on", "push"], "/shades")
    why = {hit.id: hit.explanation.keys() for hit in result.hits}
    assert "pinned by push" in why["k"]
    assert "boosted by push" in why["l7"]
    assert "buried by push" in why["l2"]
    assert shop.search("shade with").redirect == ""


def test_a_pinned_place_teaches_nothing_about_its_product(shop, path):
    shop.add_rules([Rule("r", query="lamp", pin=["l7"])])
    for user in map(str, range(30)):
        page = shop.search("lamp", track=True, user=user)
        shop.add_events([Event(search_id=page.search_id, products=["l7", "l4"], user=user)])
    count_clicks(path)
    shop.remove_rules(["r"])
    hits = shop.search("lamp", explain=True).hits
    (once_pinned,) = (hit.explanation for hit in hits if hit.id == "l7")
    assert (hits[0].id, once_pinned["votes"], once_pinned["looks"]) == ("l4", 0, 0)
    assert shop.insights().overall.click_rate == 1
    assert pages.logged(path, 0)[0].pinned == ("l7",)


def test_a_share_of_the_users_gets_no_learning(shop, path):
    shop.add_events([Event("lamp", ["l7"])] * 9)
    count_clicks(path)
    shop.add_rules([Rule("trial", variant="words", share=0.25, learning=False)])

    def seen():
        results = (shop.search("lamp", 1, track=True, user=f"u{n}") for n in range(200))
        return [(result.variant, *top(result)) for result in results]

    assert set(first := seen()) == {("words", "l0"), ("control", "l7")}
    assert 30 < first.count(("words", "l0")) < 70
    assert seen() == first
    assert (shop.search("lamp", 1).variant, top(shop.search("lamp", 1))) == ("", ["l7"])


@pytest.mark.parametrize(
    ("record", "cause"),
    [
        ({}, "must pin, hide"),
        ({"pins": ["a"]}, "Did you mean pin"),
        ({"pin": "a"}, "expected a list"),
        ({"pin": {"a": 0}}, "place must be"),
        ({"pin": list(range(201))}, "the limit is 200"),
        ({"hide": "brnd:A"}, "Did you mean 'brand'"),
        ({"bury": "brand"}, "column 6"),
        ({"redirect": "javascript:alert(1)"}, "a URL or a /path"),
        ({"redirect": "//other.example"}, "a URL or a /path"),
        ({"pin": ["a"], "start": "2030-01-02", "end": "2030-01-01"}, "start before"),
        ({"pin": ["a"], "query": "?"}, "needs a word"),
        ({"share": 0.5}, "needs a variant"),
    ],
)
def test_a_bad_rule_is_refused_with_the_others(shop, record, cause):
    with pytest.raises(InputError, match=cause):
        shop.add_rules([Rule("good", pin=["k"]), {"id": "bad", **record}])
    assert shop.rules() == []


def test_a_rule_whose_field_has_changed_does_not_stop_a_search(shop, caplog):
    shop.add_rules([Rule("r", bury="brand:A")])
    shop.set_field("brand", filtered=False)
    assert top(shop.search("lamp")) == USUAL
    assert "cannot bury" in caplog.text


def test_they_are_exported_and_imported(shop, cli, tmp_path):
    flags = ["--query=lamp", "--contains", "--pin=k,l1", "--bury=brand:B", "--hide=l2, l3"]
    cli.run("add-rule", "r", *flags, "--end=2099-01-01")
    rule = Rule(
        "r",
        query="lamp",
        match="contains",
        pin=["k", "l1"],
        bury="brand:B",
        hide=["l2", "l3"],
        end="2099-01-01",
    )
    assert shop.rules() == [rule]
    exported = json.loads(cli.run("rules", "--json").stdout)
    shop.add_rules([Rule("other", pin=["k"])])
    (tmp_path / "rules.json").write_text(json.dumps([exported], indent=1), "utf-16")
    assert shop.import_rules(tmp_path / "rules.json", replace=True) == 1
    (tmp_path / "empty").touch()
    for replace in (shop.import_rules, shop.import_synonyms):
        with pytest.raises(InputError, match="hold no rule"):
            replace(tmp_path / "empty", replace=True)
    assert (shop.rules(), shop.verify()) == ([rule], [])
    with pytest.raises(NotFoundError, match="no rule 'other'"):
        shop.remove_rules(["r", "other"])
