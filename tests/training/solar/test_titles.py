import pytest

from solar_stream import Product, Store
from solar_stream.analysis.analyzer import analyzer_for
from solar_stream.analysis.vectors import vectorise
from solar_stream.training.solar.examples import pack_query, query_of
from solar_stream.training.solar.learner import Learner
from tests.support import shop
from tests.support.shop import top


@pytest.fixture
def batches(monkeypatch):
    seen, train = [], Learner._train
    monkeypatch.setattr(
        Learner, "_train", lambda self, e, *rest: (seen.append(e), train(self, e, *rest))
    )
    return seen


@pytest.mark.parametrize("share", [0, 0.25])
def test_titles_teach_a_products_buckets_only_if_asked_and_up_to_their_share(path, batches, share):
    with Store.create(path, settings=shop.SMALL | {"training.title_share": share}) as store:
        store.add_events(shop.EVENTS)
        store.train(device="cpu")
        products = [*shop.PRODUCTS, Product("new", "Zephyr kayak paddle")]
        store.add_products(products)
        store.train(device="cpu")
        assert (top(store.search("zephyr kayak", 1, matchers=["solar"])) == ["new"]) == bool(share)
        assert store.status().chunks[0].events_learnt == 120

        store.add_events(shop.EVENTS)
        store.train(device="cpu")
        titles = {
            pack_query(vectorise(analyzer_for("en").normalised(product.title)))
            for product in products
        }
        assert (
            max(sum(query_of(e) in titles for e in batch) / len(batch) for batch in batches)
            == share
        )

        batches.clear()
        store.update_products([{"id": "new", "price": 3}])
        store.train(device="cpu")
        assert batches == []
