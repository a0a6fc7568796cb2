import pytest

from solar_stream import Event, InputError, Product
from tests.support.shop import top

TITLES = ["Red shoe", "Red running shoes", "Blue shoes", "Red socks", "Shoehorn", "The Who"]


@pytest.fixture
def shop(store):
    store.add_products(Product(str(n), title, {"odd": n % 2}) for n, title in enumerate(TITLES))
    return store


def matching(store, query, **options):
    strict, filled = store.search(query, strict=True, **options), store.search(query, **options)
    assert strict.total == filled.total == len(strict.hits)
    assert top(strict) == [hit.id for hit in filled.hits if hit.match != "none"]
    return sorted(top(strict))


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("red shoes", "01"),
        ("the shoes in red", "01"),
        ("the", "5"),
        ("red sofa", ""),
        ("cheap red shoes size 42", "01"),
        ("womens red shoes xl", "01"),
        ("best", ""),
        ("shoehorn with a leather strap", "4"),  # The query has a whole title.
        ("running socks red", "013"),  # No product has it all, but a title has most.
        ("", ""),
    ],
)
def test_the_match_set(shop, query, expected):
    assert matching(shop, query) == list(expected)


def test_a_size_or_a_wearer_is_needed_once_the_catalog_has_it(shop):
    shop.add_products([Product("w", "Red shoes for women", {"size": 42})])
    assert matching(shop, "womens red shoes") == matching(shop, "red shoes size 42") == ["w"]


def test_without_strict_the_page_is_filled(shop):
    assert [hit.match for hit in shop.search("red shoes").hits] == ["words"] * 2 + ["none"] * 3


def test_filters_and_ids_only_narrow_it(shop):
    assert matching(shop, "red shoes", filters={"odd": 1}) == ["1"]
    assert matching(shop, "blue shoes", filters={"odd": 1}) == []
    assert matching(shop, "red shoes", ids=["0", "2"]) == ["0"]


def test_the_total_is_exact_and_strict_pages_end_with_it(store):
    store.add_products(Product(str(n), f"{'red ' * (n % 7 == 0)}item") for n in range(3_000))
    assert store.search("item", 1).total == 3_000
    seen, token = [], ""
    while not seen or token:
        page = store.search("red item", 143, strict=True, page_token=token)
        assert page.hits
        seen, token = seen + top(page), page.next_page_token
    assert sorted(map(int, seen)) == list(range(0, 3_000, 7))
    assert page.total == len(seen)


def test_in_a_large_catalog_a_few_with_every_word_may_be_chance(store):
    store.add_products(Product(str(n), "Thing") for n in range(3_000))
    store.add_products([Product("a", "Brooms"), Product("b", "Mop"), Product("c", "Broom and mop")])
    assert matching(store, "brooms mops") == ["a", "b", "c"]


def test_firm_evidence_makes_a_match_and_one_shopper_does_not(shop):
    shop.add_events([Event("sneakers", ["2"], user="ann")] * 9)
    shop.train(device="cpu")
    assert (top(shop.search("sneakers", 1)), matching(shop, "sneakers")) == (["2"], [])
    shop.add_events([Event("sneaker", ["2"], user="bob")])
    shop.train(device="cpu")
    assert matching(shop, "sneakers") == ["2"]
    assert shop.search("sneakers").hits[0].match == "learnt"


def test_what_similar_queries_led_to_is_a_match_too(shop):
    kinds = {"sneakers": "2", "hosiery": "3", "vinyl": "5"}
    shop.add_events(
        Event(f"{word} {kind}", [id_])
        for _ in range(30)
        for kind, id_ in kinds.items()
        for word in ("cheap", "best", "new")
    )
    shop.train(device="cpu")
    assert matching(shop, "sneakers") == ["2"]
    assert matching(shop, "garden furniture") == []


def test_strict_needs_the_words(shop):
    with pytest.raises(InputError, match="needs the lexical matcher"):
        shop.search("red", strict=True, matchers=["solar"])
    with pytest.raises(InputError, match="true or false"):
        shop.search("red", strict="yes")
