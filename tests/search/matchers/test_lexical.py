import math
from collections import Counter
from statistics import fmean

import numpy as np
import pytest

from solar_stream import Product, Store
from solar_stream.analysis import text
from solar_stream.kernels import bm25
from solar_stream.models.published import Models
from solar_stream.search.context import Contexts
from solar_stream.search.request import Request
from tests.support.shop import opened, top

CATALOG = [
    Product("banana", "東京バナナ"),
    Product("kyoto", "京都抹茶", {"about": "宇治の老舗"}),
    Product("book", "हिन्दी किताब"),
    Product("dog", "कुत्ता"),
    Product("thai", "รองเท้าวิ่งผู้ชาย"),
    Product("creme", "Crème Brûlée Torch", {"brand": "Øster", "tags": ["kitchen", "gift"]}),
    Product("ring", "Oil ring 54-OR3230"),
    Product("other-ring", "Oil ring 54-OR3231"),
    Product("valve", "Valve", {"part": "77AB9100"}),
    Product("a", "Space Odyssey 2000"),
    Product("b", "Space Odyssey 2001"),
    Product("SKU-17", "Kettle"),
    Product("case", "Cover for SKU-17", {"image": "https://example.com/zebra.png"}),
    Product("2001", "Toaster"),
    Product("04433", "Mug"),
    Product("torch", "Whisk"),
    Product("gift", "Hose"),
    Product("3d", "Sock"),
    Product("jaws", "Jaws 3D"),
]


@pytest.fixture
def shop(store):
    store.add_products(CATALOG)
    return store


@pytest.mark.parametrize("matchers", [["lexical"], []], ids=["alone", "blended"])
@pytest.mark.parametrize(
    ("query", "first"),
    [
        ("東京", "banana"),
        ("宇治", "kyoto"),
        ("किताब", "book"),
        ("วิ่ง", "thai"),
        ("CREME brulee", "creme"),
        ("crem brulle", "creme"),
        ("oster", "creme"),
        ("kitchen", "creme"),
        ("54-OR3230", "ring"),
        ("54or3230", "ring"),
        ("OR3230", "ring"),
        ("or 3231", "other-ring"),
        ("77-AB9100", "valve"),
        ("9100", "valve"),
        ("odyssey 2001", "b"),
        ("sku-17", "SKU-17"),  # Plainly an id, though a title has it.
        ("04433", "04433"),  # A number, but no title has it.
        ("2001", "b"),  # An id too, but an ordinary number that a title has.
        ("torch", "creme"),
        ("gift", "creme"),
        ("3D", "jaws"),
    ],
)
def test_it_finds(shop, query, first, matchers):
    assert top(shop.search(query, 1, matchers=matchers)) == [first]


@pytest.mark.parametrize("query", ["", "?!", "zqxj", "zebra"])
def test_no_match_gives_no_hits(shop, query):
    assert shop.search(query).hits == []


def title_terms(title):
    return [term for word in title.split() for term in (("word", word), *text.grams(word))]


def plain_bm25(documents, query, field):
    """The textbook formula, over terms that are counted afresh."""
    counts = list(map(Counter, documents))
    average = sum(c.total() for c in counts) / len(counts)
    k1, b = bm25.K1[field], bm25.B[field]
    scores, total_idf = np.zeros(len(counts)), 0
    for term in set(query):
        held = sum(term in c for c in counts)
        idf = math.log(1 + (len(counts) - held + 0.5) / (held + 0.5))
        total_idf += idf
        scores += [
            idf * c[term] / (c[term] + k1 * (1 - b + b * c.total() / average)) for c in counts
        ]
    return scores, scores / max(scores.max(), bm25.WEAKEST_BEST[field] * total_idf)


def test_scores_stay_exact_through_updates_and_removals(store):
    """Large enough for the postings of "item" to span several blocks."""
    rng, words = np.random.default_rng(0), ["red", "blue", "shoe", "lamp", "oak", "wide"]

    def made(n):
        title, about = (" ".join(rng.choice(words, rng.integers(1, 4))) for _ in range(2))
        return Product(str(n), f"item {title}", {"about": about})

    products = {str(n): made(n) for n in range(5_000)}
    store.add_products(products.values())
    removed = [str(n) for n in range(1_500, 4_300)]
    store.remove_products(removed)
    changed = {str(n): made(n) for n in rng.choice(5_000, 700).tolist()}
    store.add_products(changed.values())
    products = {id_: p for id_, p in products.items() if id_ not in set(removed)} | changed
    assert store.verify() == []

    query, ids = "red item shoe", list(products)
    titles = [title_terms(p.title) for p in products.values()]
    title, title_share = plain_bm25(titles, asked := set(title_terms(query)), 0)
    texts = [f"{p.title} {p.title} {p.fields['about']}".split() for p in products.values()]
    body, text_share = plain_bm25(texts, query.split(), 1)
    in_query = np.array([fmean(term in asked for term in each) for each in titles])
    hits = store.search(query, 1_000, matchers=["lexical"], explain=True, exhaustive=True).hits
    at = [ids.index(hit.id) for hit in hits]
    np.testing.assert_allclose(
        [hit.explanation["title_bm25"] for hit in hits], title[at], rtol=1e-4
    )
    np.testing.assert_allclose([hit.explanation["text_bm25"] for hit in hits], body[at], rtol=1e-4)
    blend = bm25.WEIGHTS @ np.array([title_share, text_share, in_query])
    np.testing.assert_allclose([hit.score for hit in hits], np.sort(blend)[::-1][:1_000], rtol=1e-4)


def test_a_common_title_term_is_not_walked_but_still_counts(store, path):
    """Every product is an item, and more have "shoe" than the walk can afford."""
    kinds, brands = ["shoe", "lamp"], [f"{n * 7_919 % 10_007:05d}" for n in range(200)]
    store.add_products(
        Product(str(n), f"{brands[n // 30]} {kinds[n % 2]} item") for n in range(6_000)
    )
    query, options = f"{brands[7]} shoe item", {"matchers": ["lexical"], "explain": True}
    with opened(path) as node, Contexts(node).open(Models(), query, Request()) as view:
        _, title, words, _ = view.reading
        walked = bm25.walk(
            view.products.lexicon, view.products.keys, title, words[:0], 2_000, False
        )
    assert not walked.whole
    assert len(walked.doc_ids) < 3_000
    hits = store.search(query, **options).hits
    assert {hit.title for hit in hits} == {query}
    exact = store.search(query, exhaustive=True, **options).hits
    assert [(h.score, h.explanation) for h in hits] == [(h.score, h.explanation) for h in exact]
    # With nothing but common words, or too few products with the rare ones, the walk goes on.
    assert len(store.search("item", 1_000, **options).hits) == 1_000
    assert len(store.search(f"{brands[7]} item", 50, **options).hits) == 50


def test_scores_do_not_depend_on_the_order_of_adding(tmp_path):
    """The first two tie on the terms that are walked, and differ on the common word."""
    rivals = [Product("a", "acme shirt"), Product("b", "acme socks")]
    rest = [Product("c", "acme long title"), *(Product(str(n), "shirt") for n in range(2_100))]
    scores = []
    for name, products in (("one", [*rivals, *rest]), ("other", [*rivals[::-1], *rest])):
        with Store.create(tmp_path / name) as store:
            store.add_products(products)
            scores += [store.search("acme shirt", ids=["c"], matchers=["lexical"]).hits[0].score]
    assert scores[0] == scores[1] > 0
