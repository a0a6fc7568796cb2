"""A made-up grocer whose titles hold the words of its queries, so that words alone do well."""

import random
from statistics import fmean

from solar_stream import Event, Product
from solar_stream.evaluation.metrics import of_query
from tests.support.shop import top

_RANDOM = random.Random(0)


def _words(count):
    syllables = [first + second for first in "bdfgklmnprstvz" for second in "aeiou"]
    return ["".join(_RANDOM.sample(syllables, 3)) for _ in range(count)]


_KINDS, _BRANDS, _FLAVOURS = _words(300), _words(40), _words(60)
PRODUCTS = [
    Product(f"{kind}-{n}", f"{_RANDOM.choice(_BRANDS)} {flavour} {kind}")
    for kind in _KINDS
    for n, flavour in enumerate(_RANDOM.sample(_FLAVOURS, 5))
]
AISLES = [Event(kind, [f"{kind}-{n}" for n in range(5)]) for kind in _KINDS]
"""Each product has one query, and nothing that is learnt from one helps another."""
WANTS = _RANDOM.sample([Event(p.title.partition(" ")[2], [p.id]) for p in PRODUCTS], len(PRODUCTS))
"""One query for each product."""


def pages(store, events):
    return list(map(top, store.search_batch([event.query for event in events], 10, fields=())))


def ndcg(store, events):
    ranked = zip(pages(store, events), events, strict=True)
    return fmean(of_query(page, event.products, [10])["nDCG@10"] for page, event in ranked)
