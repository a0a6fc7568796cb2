"""Corpora, and builds of them, without a store."""

import random

from solar_stream import Event
from solar_stream.analysis.analyzer import analyzer_for
from solar_stream.training.builds.corpus import Clicked
from solar_stream.util import hashing
from solar_stream.util.progress import silent
from solar_stream.util.threads import ThreadPool

POOL = ThreadPool(2, silent)


def corpus_of(events, titles=None, use="auto"):
    """Every product of an event is a full answer to its query."""
    answers, clicked = {}, Clicked(analyzer_for("en"))
    for event in events:
        answers.setdefault(event.query, {}).update(dict.fromkeys(event.products, 1.0))
    for query, found in answers.items():
        clicked.add(query, found)
    return clicked.corpus(titles or {}, use)


def pairs(corpus, ids):
    names = {hashing.key(id_): id_ for id_ in ids}
    found = zip(*corpus.answers.nonzero(), strict=True)
    return {(corpus.queries[row], names[corpus.keys[column]]) for row, column in found}


def topical(topics=8, each=25, queries=4, seed=0):
    """A query has two words of its product's topic, and the product's own."""
    rng = random.Random(seed)

    def word():
        return "".join(rng.choices("abcdefghijklmnopqrstuvwxyz", k=6))

    events = []
    for topic in range(topics):
        common = [word() for _ in range(4)]
        for number in range(each):
            own = word()
            texts = (" ".join([*rng.sample(common, 2), own]) for _ in range(queries))
            events += [Event(text, [f"{topic}-{number}"]) for text in texts]
    return events
