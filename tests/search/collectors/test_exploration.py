import pytest

from solar_stream import Event, Product, Store
from solar_stream.node import sync
from tests.support import shop
from tests.support.shop import opened, top

PRODUCTS = [Product(f"m{n}", f"Mug {'big ' * n}number {n}") for n in range(40)]
USERS = [f"user {n}" for n in range(300)]


def make(path, exploration):
    store = Store.create(path, settings=shop.SMALL | {"search.exploration": exploration})
    store.add_products(PRODUCTS)
    return store


def page(store, user, query="mug", **options):
    return top(store.search(query, track=True, user=user, **options))


@pytest.mark.parametrize("budget", [0, 0.2])
def test_it_takes_one_place_on_its_share_of_tracked_pages(path, budget):
    with make(path, budget) as store:
        plain = top(store.search("mug"))
        explored = [found for user in USERS if (found := page(store, user)) != plain]
        assert len(explored) / len(USERS) == pytest.approx(budget, abs=budget / 3)
        assert all(found[:3] + found[4:] == plain[:-1] for found in explored)
        assert len({found[3] for found in explored}) >= 50 * budget
        assert top(store.search("mug")) == plain


def test_a_user_sees_the_same_pages_again_and_every_product_once(path):
    def pages():
        token, found = "", []
        while True:
            result = store.search("mug", track=True, user="ann", page_token=token)
            found += top(result)
            if not (token := result.next_page_token):
                return found

    with make(path, 1) as store:
        first = pages()
        assert first[:10] != top(store.search("mug"))
        assert pages() == first
        assert sorted(first) == sorted(product.id for product in PRODUCTS)


def test_it_never_moves_an_exact_match(path):
    with make(path, 1) as store:
        store.add_products(Product(f"exact{n}", "Mug") for n in range(6))
        plain = top(store.search("mug"))
        found = page(store, "ann")
        assert (found[:6], found != plain) == ([f"exact{n}" for n in range(6)], True)


def test_a_buried_product_that_shoppers_want_comes_to_the_top(path):
    with make(path, 0.2) as store, opened(path) as node:
        wanted = top(store.search("mug", 15))[-1]
        for user in (f"user {n}" for n in range(1_000)):
            shown = page(store, user)
            if wanted in shown:
                store.add_events([Event("mug", [wanted], shown=shown, user=user)])
                sync.count_clicks(node)
                if top(store.search("mug", 1)) == [wanted]:
                    return
        pytest.fail("it stayed buried")
