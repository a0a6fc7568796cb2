import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest

from benchmarks.reference import Reference
from solar_stream import DenseVector, Event, InputError, Product, SparseVector, Store
from solar_stream.training.solar.trainer import Trainer
from tests.support import shop
from tests.support.processes import wait_for
from tests.support.shop import opened, top


def solar(store, query, k=10, **options):
    return store.search(query, k, matchers=["solar"], **options)


def test_it_answers_queries_that_it_never_saw(trained):
    right = [
        top(solar(trained, f"buy {query}s", 1)) == [id_] for query, id_ in shop.ANSWERS.items()
    ]
    assert sum(right) >= 38
    assert solar(trained, "red shoes").chunks_answered == 4


def test_nothing_learnt_gives_no_hits(store):
    store.add_products(shop.PRODUCTS)
    result = solar(store, "red shoes")
    assert (result.hits, result.chunks_answered) == ([], 0)


def test_no_known_feature_gives_no_hits_even_when_every_row_is_trained(path):
    with Store.create(path, settings=shop.SMALL | {"model.inputs": 64}) as store:
        store.add_products(shop.PRODUCTS)
        store.add_events(shop.EVENTS)
        store.train(device="cpu")
        assert solar(store, "red").hits
        for query in ("", "?!", "zqxj", "щука", "0192837465", SparseVector([7], [1])):
            assert solar(store, query).hits == []


@pytest.mark.parametrize("query", ["red shoes", "cheap tent", "glove"])
def test_the_kernels_agree_with_the_float_reference(trained, path, query):
    trained.add_products(Product(f"other-{n}") for n in range(500))
    with opened(path) as node:
        reference = Reference(node)
    for scoring, paper_m, tolerance in (("log", None, 0.05), ("paper", 128, 0.01)):
        hits = solar(trained, query, 1_000, exhaustive=True, scoring=scoring).hits
        scores = {hit.id: hit.score for hit in hits}
        expected = reference.scores(query, paper_m)
        np.testing.assert_allclose([scores[id_] for id_ in reference.ids], expected, atol=tolerance)
    # The shortcuts for a small k and m change which products are scored, never a score.
    everything = solar(trained, query, 1_000, exhaustive=True).hits
    assert solar(trained, query, 3).hits == everything[:3]
    narrow = solar(trained, query, 1_000, m=1).hits
    assert 0 < len(narrow) < 50
    assert narrow == [hit for hit in everything if hit in narrow]
    expected = dict(zip(reference.ids, reference.scores(query, 1), strict=True))
    for hit in solar(trained, query, m=1, scoring="paper").hits:
        assert hit.score == pytest.approx(expected[hit.id], abs=0.01)


def test_buckets_are_read_from_every_segment(store):
    """A segment has 65,536 doc ids, so the shop's products are in the first and in the third."""
    store.add_products(shop.PRODUCTS[::2])
    store.add_products(Product(f"other-{n}") for n in range(2**17))
    store.add_products(shop.PRODUCTS[1::2])
    store.add_events(shop.EVENTS)
    store.train(device="cpu")
    assert {query: top(solar(store, query, 1))[0] for query in shop.ANSWERS} == shop.ANSWERS


def test_it_looks_further_when_the_nets_are_unsure(path):
    rng, ids = np.random.default_rng(0), [f"p{n}" for n in range(12_000)]
    queries = [rng.bytes(4).hex() for _ in range(4_000)]
    settings = shop.SMALL | {"model.chunks": 8, "model.buckets": 1_024, "training.replays": 8}
    with Store.create(path, settings=settings) as store:
        store.add_products(map(Product, ids))
        store.add_events(Event(query, [id_]) for query, id_ in zip(queries, ids, strict=False))
        store.train(device="cpu")
        mixed = [" ".join(queries[n : n + 8]) for n in range(0, 1_600, 8)]
        best = {query: solar(store, query, 1, exhaustive=True).hits for query in mixed}
        found = [solar(store, q, 1).hits == hits for q, hits in best.items() if hits[0].score < -4]
    assert len(found) > 100
    assert np.mean(found) > 0.95


def test_ties_break_by_id_whatever_the_order_of_adding(path):
    with Store.create(path, settings=shop.SMALL | {"model.chunks": 1, "model.buckets": 2}) as store:
        store.add_products(Product(f"p{n:02d}") for n in reversed(range(40)))
        store.add_events([Event("q", ["p07"])])
        store.train(device="cpu")
        hits = solar(store, "q", 40).hits
        assert len({hit.score for hit in hits}) == 2
        assert hits == sorted(hits, key=lambda hit: (-hit.score, hit.id))
        assert solar(store, "q", 5).hits == hits[:5]


def test_catalog_changes_need_no_training(trained):
    trained.remove_products(["sh0"])
    assert "sh0" not in top(solar(trained, "red shoes", 100, exhaustive=True))
    trained.add_products([Product("sh0", "Back again", {"price": 5})])
    hit = solar(trained, "red shoes").hits[0]
    assert (hit.id, hit.title, hit.fields) == ("sh0", "Back again", {"price": 5})


def test_a_product_clicked_before_it_exists_is_returned_once_added(trained):
    trained.add_events([Event("purple umbrella", ["new"])] * 3)
    trained.train(device="cpu")
    assert "new" not in top(solar(trained, "purple umbrella"))
    trained.add_products([Product("new")])
    assert top(solar(trained, "purple umbrella", 1)) == ["new"]


def test_vectors_are_queries(store):
    store.add_products(shop.PRODUCTS)
    queries = [
        DenseVector([1, 0, -1]),
        DenseVector([-1, 1, 0]),
        SparseVector([0, 2**32 - 1], [1, 2]),
    ]
    store.add_events(Event(query, [f"sh{n}"]) for n, query in enumerate(queries))
    store.train(device="cpu")
    for matchers in ([], ["solar"]):
        results = store.search_batch(queries, 1, matchers=matchers)
        assert list(map(top, results)) == [["sh0"], ["sh1"], ["sh2"]]


def test_missing_and_far_behind_chunks_are_left_out(trained, path):
    trained.add_events([Event("purple umbrella", ["la0"])] * 200)
    with opened(path) as node, closing(Trainer(node, [0, 1, 2], "cpu")) as trainer:
        trainer.step(wait=0)
        trainer.checkpoint(everything=True)
    wait_for(lambda: solar(trained, "red shoes").chunks_answered == 3, "the new checkpoints")
    assert [chunk.serving for chunk in trained.status().chunks] == [True, True, True, False]
    trained.train(device="cpu")
    assert solar(trained, "red shoes").chunks_answered == 4
    shutil.rmtree(path / "checkpoints" / node.model.chunks[0].folder)
    with Store(path) as fresh:
        result = solar(fresh, "red shoes", 1)
    assert (result.chunks_answered, top(result)) == (3, ["sh0"])


def test_no_search_is_dropped_while_checkpoints_change(trained):
    done = threading.Event()

    def keep_searching():
        answers = []
        while not done.is_set():
            answers.append(solar(trained, "blue tent", 1).hits[0])
            done.wait(0.001)
        return answers

    with ThreadPoolExecutor(2) as pool:
        searches = [pool.submit(keep_searching) for _ in range(2)]
        try:
            for n in range(6):
                trained.add_products(Product(f"{n}-{i}") for i in range(5))
                trained.add_events([Event("blue tent", ["te1"])])
                trained.train(device="cpu")
        finally:
            done.set()
    answers = [hit for search in searches for hit in search.result()]
    assert {hit.id for hit in answers} == {"te1"}
    assert len({hit.score for hit in answers}) > 1


@pytest.mark.parametrize(
    "options",
    [
        {"k": 0},
        {"k": 1_001},
        {"m": -1},
        {"matchers": ["x"]},
        {"matchers": "solar"},
        {"scoring": "x"},
    ],
)
def test_bad_options(store, options):
    with pytest.raises(InputError):
        store.search("q", **options)
