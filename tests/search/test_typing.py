"""Search as you type: prefixes, highlights, suggestions, and what is logged of keystrokes."""

import pytest

from solar_stream import Event, InputError, Product, Rule, Store
from solar_stream.ingest import keystrokes
from tests.support import pages
from tests.support.processes import wait_for
from tests.support.shop import SMALL, count_clicks, top

TEXT = "<p>Sturdy.</p> " + "One two three. " * 9 + "Keeps <b>rain</b> & wind out. " + "More. " * 30


@pytest.fixture
def shop(store):
    store.set_field("cost", returned=False)
    store.add_products(
        [
            Product("a", "Rain jacket <XL> & hood", {"about": TEXT, "tags": ["rain", "wind"]}),
            Product("b", "Rain jackets, 2-pack", {"cost": "jade supplier"}),
            Product("c", "Jam jar 12 oz"),
            Product("d", "Crème lunch box"),
        ]
    )
    return store


def test_only_the_last_word_is_a_prefix_and_only_until_a_space(shop):
    def found(query):
        return sorted(top(shop.search(query, strict=True, prefix=True)))

    assert found("rain jac") == found("rain j") == found("rian jack") == ["a", "b"]
    assert (found("ja"), found("ja "), found("cre")) == (["a", "b", "c"], [], ["d"])
    assert top(shop.search("ja", strict=True)) == []
    assert shop.search("jack", prefix=True).corrections == {}


@pytest.mark.parametrize(
    ("query", "id_", "title"),
    [
        ("rain jac", "a", "<em>Rain</em> <em>jacket</em> &lt;XL&gt; &amp; hood"),
        ("xl ", "a", "Rain jacket &lt;<em>XL</em>&gt; &amp; hood"),
        ("jacket ", "b", "Rain <em>jackets</em>, 2-pack"),
        ("12oz", "c", "Jam jar <em>12</em> <em>oz</em>"),
        ("creme lunchbox", "d", "<em>Crème</em> <em>lunch</em> <em>box</em>"),
        ("lnuch ", "d", "Crème <em>lunch</em> box"),
        ("amp ", "a", "Rain jacket &lt;XL&gt; &amp; hood"),
    ],
)
def test_highlights(shop, query, id_, title):
    (hit,) = shop.search(query, ids=[id_], prefix=True, highlight=["title"]).hits
    assert hit.highlights == {"title": title}


def test_a_script_without_spaces_is_highlighted(tmp_path):
    with Store.create(tmp_path / "ja", settings=SMALL, language="ja") as store:
        store.add_products([Product("a", "赤い電気ケトル")])
        (hit,) = store.search("ケトル", highlight=["title"]).hits
    assert hit.highlights["title"] == "赤い電気<em>ケトル</em>"


def test_a_snippet_is_around_the_matches(shop):
    asked = {"snippets": {"about": 8}, "highlight": ["tags"], "fields": ()}
    hit = shop.search("rain wind", **asked).hits[0]
    marked = "<em>rain</em> &amp; <em>wind</em>"
    assert hit.snippets == {"about": f"… three. Keeps {marked} out. More. More. …"}
    assert hit.highlights == {"tags": "<em>rain</em>, <em>wind</em>"}


@pytest.mark.parametrize(
    "asked",
    [{"highlight": ["cost"]}, {"snippets": {"cost": 5}}, {"facets": ["cost"]}, {"sort": "cost"}],
)
def test_a_hidden_field_cannot_be_read(shop, asked):
    with pytest.raises(InputError, match="not returned"):
        shop.search("jacket", **asked)


def suggested(store, prefix):
    return [each.query for each in store.suggest(prefix)]


def test_suggestions_come_from_titles_alone(shop):
    assert suggested(shop, "rain ja")[0] in ("rain jacket", "rain jackets")
    assert {"jam", "jar", "jam jar"} <= set(suggested(shop, "ja"))
    assert suggested(shop, "jad") == suggested(shop, "zz") == suggested(shop, "") == []
    assert suggested(shop, "crem")[0] == "crème"
    assert all(shop.search(each).total for each in suggested(shop, "j") + suggested(shop, "rain "))
    shop.add_rules([Rule("r", hide=["c"])])
    assert "jam" not in suggested(shop, "ja")


def test_a_query_is_suggested_once_several_users_have_made_it(shop, path):
    def search(query, *users):
        for user in users:
            shop.search(query, track=True, user=user)
        shop.status()
        count_clicks(path)

    search("Hood for rain", "ann", "ann", "ann", "bo", None, None)
    search("hovercraft", "ann", "bo", "cy")
    assert {each.source for each in shop.suggest("ho")} == {"catalog"}
    search("hood for rain", "cy")
    assert suggested(shop, "ho")[0] == suggested(shop, "")[0] == "hood for rain"
    assert "hovercraft" not in suggested(shop, "ho")
    shop.forget("cy")
    assert "hood for rain" not in suggested(shop, "ho")


def test_keystrokes_are_logged_as_one_search(shop, path, monkeypatch):
    def type_(user, *queries):
        return [shop.search(q, prefix=True, track=True, user=user).search_id for q in queries]

    def logged():
        shop.status()
        return [event.query for event in pages.logged(path, 0) if event.query]

    monkeypatch.setattr(keystrokes, "PAUSE_SECONDS", 3_600)
    ids = type_("ann", "r", "rai", "rain jx", "rain ja", "rain jacket", "jam")
    assert logged() == ["rain jacket"]
    shop.add_events(
        [Event(search_id=ids[3], products=["a"], user="ann")]
    )  # From a browser's cache.
    assert logged() == ["rain jacket", "rain ja"]
    shop.close()
    assert pages.logged(path, 0)[-1].query == "jam"

    monkeypatch.setattr(keystrokes, "PAUSE_SECONDS", 0.05)
    with Store(path) as again:
        again.search("lunch", prefix=True, track=True, user="bo")
        wait_for(lambda: pages.logged(path, 0)[-1].query == "lunch", "the typing to stop")
