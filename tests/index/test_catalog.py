import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import mmh3
import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from solar_stream import Product, Store
from solar_stream.log import codec
from solar_stream.log.interface import Message
from tests.support.shop import SMALL, opened

IDS = st.sampled_from(["a", "b", "04433", "é", "e f"])


def posted(node, chunk, id_):
    """Whether the id is in the bucket that the paper's hash gives it."""
    buckets = node.config.model.buckets
    slot = chunk * buckets + mmh3.hash(id_, node.config.seeds[chunk], signed=False) % buckets
    with node.catalog.db.read() as txn:
        doc_id = node.catalog.doc_id(txn, id_)
        lists = node.catalog.buckets(txn, node.config.model_id).everything(txn)
        return sum(
            np.count_nonzero((slots == slot) & (stored == doc_id)) for slots, stored in lists
        )


@settings(max_examples=25)
@given(
    st.lists(
        st.lists(st.tuples(IDS, st.none() | st.text("xy", max_size=2)), max_size=4), max_size=6
    )
)
def test_the_index_equals_a_dictionary(batches):
    with tempfile.TemporaryDirectory() as folder:
        Store.create(folder, settings=SMALL | {"model.buckets": 2}).close()
        model = {}
        for batch in batches:
            with opened(Path(folder)) as node:
                messages = [
                    codec.encode_removal(id_)
                    if title is None
                    else codec.encode_product(Product(id_, title))
                    for id_, title in batch
                ]
                node.catalog.catch_up(node.log, node.log.append("products", messages))
                model.update(batch)
                for id_, title in model.items():
                    assert node.catalog.get(id_) == (None if title is None else Product(id_, title))
                    assert [posted(node, chunk, id_) for chunk in range(4)] == [
                        title is not None
                    ] * 4


def test_postings_span_blocks_and_codes_span_pages(path):
    with Store.create(path, settings=SMALL | {"model.buckets": 2}) as store, opened(path) as node:
        for start in range(0, 3_000, 700):
            store.add_products(Product(str(n)) for n in range(start, start + 700))
        assert store.remove_products(["5", "2999", "absent"]) == 2
        assert [posted(node, 3, id_) for id_ in ("4", "5", "2998", "2999")] == [1, 0, 1, 0]
        assert store.verify() == []


def test_rival_writers_apply_each_record_once(store, path):
    def add(n):
        with Store(path) as mine:
            mine.add_products([Product(f"{n}-{i}") for i in range(20)])
            return mine.get_product(f"{n}-19")

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(add, range(16)))
    assert store.status().products == 320
    assert store.verify() == []


def test_bad_records_are_all_counted_and_the_newest_kept(store, path):
    with opened(path) as node:
        node.log.append("products", [Message(b"k", b"junk %d" % n) for n in range(1_010)])
    store.add_products([Product("a")])
    assert (store.status().products, store.status().rejected_products) == (1, 1_010)
    kept = store.rejected()
    assert (len(kept), kept[-1].offset, kept[-1].value) == (1_000, 1_009, b"junk 1009")
