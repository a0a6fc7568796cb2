"""Random adds, updates, removals, clicks, restarts and new indexes, beside a dictionary."""

import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule

from solar_stream import Event, NotFoundError, Product, Range, Store
from solar_stream.node import sync
from tests.support.shop import SMALL, opened, top

IDS = st.sampled_from(["a", "b", "04433", "é", "e f"])
WORDS = ["kettle", "lamp", "stove"]
FIELDS = st.dictionaries(st.sampled_from(["price", "stock"]), st.integers(0, 3))


class StoreAndDictionary(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.path = Path(tempfile.mkdtemp())
        self.store = Store.create(self.path, settings=SMALL | {"model.buckets": 2})
        self.products, self.events, self.config = {}, 0, None

    @rule(id_=IDS, title=st.sampled_from(WORDS), fields=FIELDS)
    def add(self, id_, title, fields):
        self.products[id_] = Product(id_, title, fields)
        self.store.add_products([self.products[id_]])

    @rule(id_=IDS, fields=FIELDS, cleared=st.sets(st.just("price")))
    def update(self, id_, fields, cleared):
        change = [{"id": id_} | fields | dict.fromkeys(cleared)]
        if old := self.products.get(id_):
            kept = {name: v for name, v in (old.fields | fields).items() if name not in cleared}
            self.products[id_] = Product(id_, old.title, kept)
            self.store.update_products(change)
        else:
            with pytest.raises(NotFoundError):
                self.store.update_products(change)

    @rule(id_=IDS)
    def remove(self, id_):
        assert self.store.remove_products([id_]) == bool(self.products.pop(id_, None))

    @rule(id_=IDS)
    def click(self, id_):
        self.events += self.store.add_events([Event("tea", [id_])])

    @rule(keep_index=st.booleans(), checkpoint=st.booleans())
    def restart(self, keep_index, checkpoint):
        self.store.close()
        if not keep_index:
            shutil.rmtree(self.path / "index")
        with opened(self.path) as node:
            sync.follow(node)
            for view in (node.catalog, node.clicks):
                view.catch_up(node.log, node.log.end(view.topic))
            sync.checkpoint_clicks(node, now=checkpoint)
        self.store = Store(self.path)

    @rule(seed=st.integers(1, 2))
    def index_another_model(self, seed):
        with opened(self.path) as node:
            other = node.config.resized(9, {"model.seed": seed, "model.chunks": seed})
            node.catalog.complete_buckets(other, node.config.model_id)

    @invariant()
    def they_agree(self):
        status = self.store.status()
        assert (status.products, status.events) == (len(self.products), self.events)
        assert {id_: self.store.get_product(id_) for id_ in self.products} == self.products
        cheap = any("price" in field.name for field in self.store.fields())
        filters = {"price": Range(lt=2)} if cheap else {}
        for word in WORDS:
            found = top(self.store.search(word, matchers=["lexical"], filters=filters))
            assert found == sorted(
                id_
                for id_, product in self.products.items()
                if product.title == word and (not cheap or product.fields.get("price", 9) < 2)
            )

    def teardown(self):
        problems = self.store.verify()
        self.store.close()
        shutil.rmtree(self.path)
        assert problems == []


TestStoreAndDictionary = StoreAndDictionary.TestCase
TestStoreAndDictionary.settings = settings(max_examples=30, stateful_step_count=20)
