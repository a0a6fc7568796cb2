"""Each product's history under other queries, which the ranker sees beside the matchers.

The query's own votes are taken out. They are added later, as evidence, and must not count twice.
"""

import numpy as np
from numpy.typing import NDArray

from solar_stream.index.clicks.products import (
    COUNT_AT,
    EVENTS_AT,
    ONCE_AT,
    QUERIES_AT,
    TIME_AT,
    TWICE_AT,
    word_bits,
)
from solar_stream.kernels.arrays import DocIds, Floats
from solar_stream.kernels.btree import find
from solar_stream.kernels.clicks import ClickView, active_since
from solar_stream.kernels.evidence import LEARNT, LONG_SHOT, VOTES
from solar_stream.kernels.jit import kernel
from solar_stream.kernels.memory import f64, i64, u8
from solar_stream.search.context import Context

POPULARITY, EVENTS, QUERIES, NEW, REACH, ECHO, ALL_VOTES, _WIDTH = range(8)
"""The columns of a product's history, which are:
- its decayed votes, the plain number of its events, and the number of its queries;
- whether it is too new for a lack of votes to mean anything;
- the share of this query's letters that are in words which have led to it;
- how far a model's liking for it may be just an echo of this query's own votes, from 0 to 1;
- its decayed votes, with this query's."""

_AT_ONCE = 256
_ENOUGH_REACH = 0.6  # With this much, other queries alone would explain why a model likes it.


def history_of(context: Context, doc_ids: DocIds, clicks: Floats) -> Floats:
    """Return a row for each product. `clicks` holds the click matcher's signals."""
    products, words = context.products, np.frombuffer(bytearray(word_bits(context.query)), np.uint8)
    rows = read(doc_ids, products.keys, products.added, context.click_view.tables, words, clicks)
    if context.held_out:
        rows[:, ECHO], rows[:, ALL_VOTES] = 0, rows[:, POPULARITY]
    return rows


def popularity(context: Context) -> Floats:
    """Return the decayed votes of every doc id."""
    return _votes(context.products.keys, context.click_view.tables)


@kernel
def _votes(keys: NDArray[np.uint64], view: ClickView) -> Floats:
    _, popularity, spans, half_life, _ = view
    found = np.zeros(len(keys), np.float32)
    for start in range(0, len(keys), _AT_ONCE):
        addresses, sizes = find(popularity, keys[start : start + _AT_ONCE])
        for i, at in enumerate(addresses):
            if sizes[i]:
                age = active_since(f64(at + TIME_AT), spans) / half_life
                found[start + i] = f64(at + COUNT_AT) * np.exp2(-age)
    return found


@kernel
def read(
    doc_ids: DocIds,
    keys: NDArray[np.uint64],
    added: NDArray[np.float64],
    view: ClickView,
    words: NDArray[np.uint8],
    clicks: Floats,
) -> Floats:
    """The kernel of `history_of`. `words` are the query's `word_bits`."""
    _, popularity, spans, half_life, midpoint = view
    own_keys = np.empty(len(doc_ids), np.uint64)
    for i in range(len(doc_ids)):
        own_keys[i] = keys[doc_ids[i]]
    addresses, sizes = find(popularity, own_keys)
    rows = np.zeros((len(doc_ids), _WIDTH), np.float32)
    for i, at in enumerate(addresses):
        rows[i, NEW] = added[doc_ids[i]] > midpoint
        if not sizes[i]:
            continue
        decay = np.exp2(np.float32(-active_since(f64(at + TIME_AT), spans) / half_life))
        rows[i, ALL_VOTES], events = f64(at + COUNT_AT) * decay, i64(at + EVENTS_AT)
        has_words, own = sizes[i] > QUERIES_AT, clicks[i, LEARNT]
        queries = (i64(at + QUERIES_AT) if has_words else events) - own
        if queries > 0:
            rows[i, POPULARITY] = max(0, rows[i, ALL_VOTES] - own * clicks[i, VOTES])
            rows[i, EVENTS] = max(queries, events - own * max(1, clicks[i, VOTES]))
            bits = at + (TWICE_AT if own else ONCE_AT)
            rows[i, QUERIES], rows[i, REACH] = queries, _reach(words, bits) if has_words else 1
            rows[i, ECHO] = own * max(clicks[i, LONG_SHOT], 1 - rows[i, REACH] / _ENOUGH_REACH)
    return rows


@kernel
def _reach(words: NDArray[np.uint8], bits: int) -> float:
    """Return the share of the letters that are in words of the Bloom filter at an address. A query
    with no words, such as a vector, is ruled out by nothing."""
    found = letters = np.int64(0)
    for i in range(0, len(words), 3):
        size, first, second = np.int64(words[i]), np.int64(words[i + 1]), np.int64(words[i + 2])
        both = u8(bits + (first >> 3)) >> (first & 7) & u8(bits + (second >> 3)) >> (second & 7)
        found, letters = found + size * (both & 1), letters + size
    return float(found / letters) if letters else 1.0
