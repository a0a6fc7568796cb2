import numpy as np
import pytest

from solar_stream import DenseVector, Event, InputError, Product, SparseVector, Store
from solar_stream.checkpoints.blobs import frozen
from solar_stream.config import Config
from solar_stream.kernels import linear, tfidf
from solar_stream.kernels.labels import labelled
from solar_stream.models.label_map import AT_ONCE
from solar_stream.models.tree import LabelTree
from solar_stream.search.loader import ModelLoader
from solar_stream.training.tree import build as tree
from tests.support import shop
from tests.support.corpora import POOL, corpus_of, topical
from tests.support.processes import wait_for
from tests.support.shop import best, top

CONFIG = Config.sized_for(200, {"tree.leaf": 4})
EVENTS = topical()


@pytest.fixture(scope="module")
def blobs():
    return frozen(tree.build(corpus_of(EVENTS), CONFIG, POOL))


def plain_search(blobs, query, beam):
    """Equation 8, with dense weights."""
    table, vocabulary = linear.Linear(**blobs["linear"]), tfidf.Vocabulary(**blobs["vocabulary"])
    weights = np.zeros((len(table.biases), len(vocabulary.idf)))
    firsts = np.repeat(table.firsts[:-1], np.diff(table.buckets[table.tables].astype(int)))
    entries = table.entries
    weights[firsts + (entries >> 16 & 0xFFFF), entries >> 32] = entries.astype(np.int16)
    columns, values = tfidf.row_of(vocabulary, query)
    margins = weights[:, columns] @ values / linear.STEPS + table.biases
    logs = -(np.maximum(0, 1 - margins) ** 3) - 1e-3 * np.maximum(0, 4 - margins)
    scores, families = {0: 0.0}, len(table.firsts) - 1
    while min(scores) < families:
        kept = sorted(scores, key=scores.get, reverse=True)[:beam]
        scores = {c: scores[n] + logs[c] for n in kept for c in range(*table.firsts[n : n + 2])}
    return {node - families: score for node, score in scores.items()}


@pytest.mark.parametrize("beam", [1, 3, 1_000])
def test_the_kernels_equal_a_plain_beam_search(blobs, beam):
    for event in EVENTS[::90]:
        query = LabelTree(blobs, CONFIG).encode(event.query)
        labels, scores = query.reach(beam)
        expected = plain_search(blobs, event.query, beam)
        assert dict(zip(labels, scores, strict=True)) == pytest.approx(expected, abs=1e-4)
        np.testing.assert_array_equal(query.signals(labels)[:, 0], scores)
    assert len(labels) == 200 if beam == 1_000 else len(labels) <= 4 * beam


def test_the_same_events_in_any_order_give_the_same_tree(blobs):
    again = tree.build(corpus_of(EVENTS[::-1]), CONFIG, POOL)
    np.testing.assert_equal(again, blobs)


def test_it_learns_the_shop_and_a_request_sets_the_beam(built):
    assert {q: best(built, q, "tree")[0] for q in shop.ANSWERS} == shop.ANSWERS
    sizes = [len(built.search("red", 40, matchers=["tree"], beam=b).hits) for b in (1, 5, 99)]
    assert sizes[0] <= 2 < sizes[1] <= 10 < sizes[2] == 40
    with pytest.raises(InputError, match="beam"):
        built.search("red", beam=0)


def test_a_new_product_joins_its_nearest_leaf_at_once(built, path):
    before = built.search("green kettle", 40, matchers=["tree"]).hits
    built.add_products([Product("new", "Blue tent with a red stove"), Product("untitled")])
    assert best(built, "blue tent with a red stove", "tree") == ["new"]
    # No word of this query is in its title, so only its neighbours' weights can find it.
    built.add_products([Product("twin", "Item 1")])
    near = top(built.search("blue shoes", 40, matchers=["tree"], beam=1))
    assert {"sh1", "twin"} <= set(near)
    after = built.search("green kettle", 50, matchers=["tree"]).hits
    assert [hit for hit in after if hit.id not in ("new", "twin")] == before
    with Store(path) as restarted:
        assert restarted.search("green kettle", 50, matchers=["tree"]).hits == after
    built.remove_products(["new"])
    assert "new" not in top(built.search("blue tent with a red stove", matchers=["tree"]))


def test_a_large_import_and_a_product_that_returns_join_in_the_background(built):
    built.add_products([Product("back", "White gloves, black lamp")])
    built.remove_products(["back"])
    built.add_products(Product(f"n{n}", "Red tent") for n in range(3 * AT_ONCE))

    def found():
        return top(built.search("white gloves black lamp", 999, matchers=["tree"]))

    wait_for(lambda: len(found()) == 40 + 3 * AT_ONCE, "the import")
    built.add_products([Product("back", "White gloves, black lamp")])
    wait_for(lambda: found()[0] == "back", "the product that returned")


def test_a_search_under_way_meets_no_product_that_joined_after_it_began(built, path):
    """Its kernels would read past the ends of their arrays."""
    with shop.opened(path) as node:
        label_map = ModelLoader(node).refresh().built["tree"].label_map
        for count in range(41, 50):
            assignment = label_map.assignment
            built.add_products([Product(f"n{count}", "Red tent")])
            label_map.follow(node.catalog)
            doc_ids = np.arange(count, dtype=np.uint32)
            for each, known in ((assignment, count - 1), (label_map.assignment, count)):
                assert len(labelled(doc_ids, each.labels, len(each.doc_ids))[1]) == known


def test_an_exhaustive_search_scores_even_a_crowded_leafs_newcomers(built):
    built.add_products(Product(f"n{n}", "Red tent") for n in range(600))

    def found(**options):
        return len(built.search("red tent", 999, matchers=["tree"], **options).hits)

    wait_for(lambda: found(exhaustive=True) == 640, "the import")
    assert found() == 540


def test_a_product_whose_queries_cancel_out():
    events = [Event(DenseVector([sign, 2 * sign]), ["a"]) for sign in (1, -1)]
    assert len(tree.build(corpus_of(events), CONFIG, POOL)["products"]["keys"]) == 1


def test_a_product_without_events_is_placed_by_its_title(path):
    settings = shop.BUILT | {"builder.titles": "never", "tree.leaf": 6, "ranker.examples": 0}
    with Store.create(path, settings=settings, enable=["tree"]) as store:
        store.add_products([Product("quiet", "Red shoes"), Product("alien", "Zzz")])
        shop.stock(store)
        near = top(store.search("red shoes", matchers=["tree"], beam=1))
        assert (near[0], "quiet" in near, store.status().builds[0].products) == ("sh0", True, 41)


@pytest.mark.parametrize("name", ["tree", "elias"])
def test_one_product_and_sparse_queries(path, name):
    with Store.create(path, settings=shop.SMALL, enable=[name]) as store:
        store.add_products([Product("a")])
        store.add_events([Event(SparseVector([7, 2**32 - 1], [1, -2]), ["a"])])
        store.train(device="cpu")
        assert best(store, SparseVector([7], [3]), name) == ["a"]
        assert best(store, SparseVector([8], [3]), name) == []
