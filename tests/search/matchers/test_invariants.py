"""What holds for every matcher, alone and under the ranker."""

import pytest

from solar_stream import Event, Product, Range, Store
from solar_stream.search.matchers import MATCHERS
from solar_stream.search.matchers import built as built_match
from tests.search.test_options import pages
from tests.support import shop
from tests.support.shop import top

# The semantic matcher learns nothing, and finds something for any word. It has tests of its own.
ALONE = [[name] for name in MATCHERS if name != "semantic"]
pytestmark = pytest.mark.parametrize("matchers", [[], *ALONE], ids=str)

QUERIES = [*list(shop.ANSWERS)[::3], "item 7", "blue", "", "zzz"]


def query_for(matchers):
    return "item" if matchers == ["lexical"] else "red shoes"


def everything(store, matchers):
    return [store.search(query, 5, matchers=matchers) for query in QUERIES]


def test_it_works_before_any_learning(path, matchers):
    with Store.create(path, settings=shop.BUILT, enable=["tree", "elias"]) as store:
        assert store.search("red shoes", matchers=matchers).hits == []
        store.train(device="cpu")
        store.add_products([Product("a", "Kettle")])
        assert store.search("red shoes", matchers=matchers).hits == []
        assert top(store.search("red shoes", ids=["a"], matchers=matchers)) == ["a"]


def test_searching_changes_nothing_and_a_batch_equals_single_searches(built, path, matchers):
    first = everything(built, matchers)
    assert any(result.hits for result in first)
    assert built.search_batch(QUERIES, 5, matchers=matchers) == first
    with Store(path) as again:
        assert everything(again, matchers) == everything(built, matchers) == first


def test_hits_are_in_order_and_a_query_that_means_nothing_has_none(built, matchers):
    *found, empty, unknown = everything(built, matchers)
    for result in found:
        assert result.hits == sorted(result.hits, key=lambda hit: (-hit.score, hit.id))
    assert empty.hits == unknown.hits == []


def test_a_removed_product_is_gone_at_once_and_back_once_it_is_added(built, matchers):
    query = query_for(matchers)
    before = top(built.search(query, 40, matchers=matchers))
    products = list(map(built.get_product, before[:30]))
    built.remove_products(before[:30])
    left = top(built.search(query, 5, matchers=matchers))
    assert set(left) <= set(before[30:])
    assert len(left) == len(before[30:35])
    built.add_products(products)
    assert top(built.search(query, 40, matchers=matchers)) == before


@pytest.mark.parametrize("few", [0, 500])
def test_a_filter_gives_all_that_passes_and_no_more(built, matchers, few, monkeypatch):
    monkeypatch.setattr(built_match, "_FEW", few)
    query, cheap = query_for(matchers), {product.id for product in shop.PRODUCTS[:17:8]}
    whole = top(built.search(query, 40, matchers=matchers, exhaustive=True))
    found = top(built.search(query, matchers=matchers, filters={"price": [0, 8, 16]}))
    assert set(found) == cheap & set(whole) != set()
    assert built.search(query, matchers=matchers, filters={"price": Range(lt=0)}).hits == []


def test_pages_hold_each_hit_once(built, matchers):
    query = query_for(matchers)
    paged = [id_ for page in pages(built, query, 7, matchers=matchers) for id_ in page]
    assert sorted(paged) == sorted(top(built.search(query, 100, matchers=matchers)))


def test_a_products_own_score_does_not_depend_on_how_it_was_found(built, matchers):
    query = query_for(matchers)
    for hit in built.search(query, 6, matchers=matchers, explain=True).hits:
        for name in hit.explanation.keys() & MATCHERS:
            (alone,) = built.search(query, ids=[hit.id], matchers=[name]).hits
            assert alone.score == pytest.approx(hit.explanation[name], abs=1e-5)


def test_a_product_clicked_before_it_exists_is_found_once_it_is_added(built, matchers):
    built.add_events([Event(f"purple umbrella {more}", ["late"]) for more in ("", "big", "new")])
    built.train(device="cpu")
    assert "late" not in top(built.search("purple umbrella", 50, matchers=matchers))
    built.add_products([Product("late", "Umbrella" * (matchers == ["lexical"]))])
    assert top(built.search("purple umbrella", 1, matchers=matchers)) == ["late"]
