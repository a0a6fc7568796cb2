"""Filters, paging, groups, fields, a caller's ids, explanations and related products."""

import pytest

from solar_stream import Event, InputError, NotFoundError, Product, Range, Store
from tests.support.shop import SMALL, top

MATCHERS = [[], ["solar"], ["lexical"]]


def pages(store, query, k, between=lambda: None, **options):
    token = ""
    while True:
        result = store.search(query, k, page_token=token, **options)
        yield top(result)
        if not (token := result.next_page_token):
            return
        between()


@pytest.fixture
def shop(trained):
    """The tiny shop, and 600 more shoes in groups of three."""
    trained.add_products(
        Product(
            f"p{n:03d}",
            f"Red shoes model {n // 3}",
            {
                "group": n // 3,
                "price": 100 + n,
                "brand": ["Acme", "Bolt", "Cog"][n % 3],
                "sizes": [n % 5, 9],
                "sale": n % 2 == 0,
            },
        )
        for n in range(600)
    )
    return trained


@pytest.mark.parametrize("matchers", MATCHERS)
@pytest.mark.parametrize(
    ("filters", "passes"),
    [
        ({"price": Range(gte=690)}, lambda n: n >= 590),
        ({"price": Range(gt=100, lt=104)}, lambda n: 0 < n < 4),
        ({"price": "105.0"}, lambda n: n == 5),
        ({"brand": ["acme", "Cog"], "price": Range(lte=110)}, lambda n: n % 3 != 1 and n <= 10),
        ({"sizes": 4, "sale": "true", "group": Range(lt=20)}, lambda n: n % 10 == 4 and n < 60),
        ({"brand": []}, lambda n: False),
    ],
)
def test_filters_give_exactly_what_passes(shop, matchers, filters, passes):
    found = top(shop.search("red shoes", 20, filters=filters, matchers=matchers, group_by=None))
    assert sorted(found) == [f"p{n:03d}" for n in range(600) if passes(n)]


def test_solar_widens_its_buckets_until_a_filter_is_filled(trained):
    """Too many pass to score them all."""
    trained.add_products(Product(f"p{n}", fields={"odd": n % 2 == 1}) for n in range(11_000))
    options = {"filters": {"odd": True}, "matchers": ["solar"]}
    hits = trained.search("red shoes", 1_000, **options).hits
    assert (len(hits), {hit.fields["odd"] for hit in hits}) == (1_000, {True})
    assert hits[:3] == trained.search("red shoes", 3, exhaustive=True, **options).hits


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"filters": {"prise": 1}}, "Did you mean 'price'"),
        ({"filters": {"price": "cheap"}}, "type number"),
        ({"filters": {"brand": Range(lt=1)}}, "a range would miss"),
        ({"filters": {"price": {"lt": 1}}}, "or a Range"),
        ({"filters": {"price": float("nan")}}, "not nan"),
        ({"fields": ["nope"]}, "field 'nope'"),
        ({"group_by": "nope"}, "field 'nope'"),
        ({"page_token": "é"}, "page token"),
    ],
)
def test_mistakes_are_named(shop, options, cause):
    with pytest.raises(InputError, match=cause):
        shop.search("red shoes", **options)


@pytest.mark.parametrize("matchers", MATCHERS)
def test_pages_cover_every_group_once_while_the_ranking_changes(shop, matchers):
    clicked = iter(range(599, 0, -37))

    def click():
        shop.add_events([Event("red shoes", [f"p{next(clicked):03d}"])] * 5)
        shop.train(device="cpu")

    ids = [id_ for page in pages(shop, "red shoes", 70, click, matchers=matchers) for id_ in page]
    assert sorted(int(id_[1:]) // 3 for id_ in ids if id_[0] == "p") == list(range(200))
    assert len(set(ids)) == len(ids)


def test_pages_of_a_still_store_equal_one_long_list(shop):
    paged = pages(shop, "red shoes", 7, group_by=None)
    assert next(paged) + next(paged) + next(paged) == top(
        shop.search("red shoes", 21, group_by=None)
    )
    token = shop.search("red shoes").next_page_token
    with pytest.raises(InputError, match="another query"):
        shop.search("blue tent", page_token=token)


def test_one_hit_a_group_shows_the_best_variant_that_passes(shop):
    assert len(shop.search("red shoes", 10, group_by="brand", matchers=["lexical"]).hits) == 3
    hits = shop.search("model 77", 2, filters={"brand": "Cog"}).hits
    assert (hits[0].id, hits[1].fields["group"] != 77) == ("p233", True)


def test_a_large_group_does_not_hide_other_matches(trained):
    trained.add_products(
        Product(f"v{n}", "Sandals", {"group": [7, "7"][n % 2]}) for n in range(150)
    )
    trained.add_products(Product(f"s{n}", f"Leather sandals {n}", {"group": " "}) for n in range(9))
    assert sorted(
        id_[:1] for id_ in top(trained.search("sandals", matchers=["solar", "lexical"]))
    ) == [*"s" * 9, "v"]


def test_choosing_fields(shop):
    assert shop.search("model 77", 1, fields=["price", "title"]).hits[0].fields == {"price": 331}
    assert shop.search("model 77", 1, fields=[]).hits[0].fields == {}


def test_a_callers_ids_are_all_ranked_and_nothing_else(shop):
    shop.add_products([Product("z", "Unrelated"), Product("y", "Unrelated")])
    shop.remove_products(["te2"])
    assert top(shop.search("blue tent", ids=["z", "absent", "te2", "y", "te1", "z"])) == [
        "te1",
        "z",
        "y",
    ]
    assert shop.search("blue tent", ids=[]).hits == []
    assert top(shop.search("x", ids=["p001", "z"], filters={"sale": False})) == ["p001"]


def test_explain_gives_each_matchers_own_score(shop):
    (hit,) = shop.search("red shoes", ids=["sh0"], explain=True).hits
    for name in ("solar", "clicks", "lexical"):
        assert (
            hit.explanation[name]
            == shop.search("red shoes", ids=["sh0"], matchers=[name]).hits[0].score
        )
    assert hit.explanation["popularity"] == pytest.approx(3)
    assert shop.search("red shoes", 1).hits[0].explanation == {}


def test_related_products(shop):
    related = shop.related("p231", 5, matchers=["lexical"]).hits
    assert len(related) == 5
    assert all(hit.fields["group"] != 77 and "Red shoes" in hit.title for hit in related)
    # With no title, it goes by the query that led to it.
    shop.add_products([Product("untitled")])
    shop.add_events([Event("blue tent", ["untitled"])])
    shop.train(device="cpu")
    assert top(shop.related("untitled", 1)) == ["te1"]
    with pytest.raises(NotFoundError):
        shop.related("absent")


@pytest.mark.parametrize("change", ["click", "title"])
def test_related_goes_on_to_its_next_page_though_its_query_has_changed(trained, change):
    trained.add_products([Product("untitled")])
    trained.add_events([Event("blue tent", ["untitled"])])
    trained.train(device="cpu")
    first = trained.related("untitled", 3)
    if change == "click":
        trained.add_events([Event("green tent", ["untitled"])])
        trained.train(device="cpu")
    else:
        trained.update_products([{"id": "untitled", "title": "green tent"}])
    second = trained.related("untitled", 3, page_token=first.next_page_token)
    assert len({*top(first), *top(second)}) == 6
    with pytest.raises(InputError, match="another query"):
        trained.related("sh0", 3, page_token=first.next_page_token)


def test_an_empty_group_by_is_no_grouping(shop):
    found = shop.search("model 77", 3, group_by="")
    assert top(found) == ["p231", "p232", "p233"]
    assert found == shop.search("model 77", 3, group_by=None)


def test_a_field_that_is_neither_returned_nor_filtered_cannot_be_grouped_by(shop):
    shop.set_field("brand", returned=False, filtered=False)
    with pytest.raises(InputError, match="'brand' is neither returned nor filtered"):
        shop.search("red shoes", group_by="brand")


@pytest.mark.parametrize(("name", "filtered"), [("group", False), ("brand", True)])
def test_a_token_does_not_give_away_a_group_that_is_not_returned(tmp_path, name, filtered):
    """Were it a plain hash of the value, any store with that value would give the same token."""

    def token(folder, returned):
        with Store.create(tmp_path / folder, settings=SMALL) as store:
            store.add_products(Product(str(n), "Kettle", {name: f"g{n // 2}"}) for n in range(6))
            store.set_field(name, returned=returned, filtered=filtered)
            paged = pages(store, "kettle", 1, group_by=name)
            assert [id_ for page in paged for id_ in page] == ["0", "2", "4"]
            return store.search("kettle", 1, group_by=name).next_page_token

    assert token("a", returned=True) == token("b", returned=True)
    assert token("c", returned=False) != token("d", returned=False)
