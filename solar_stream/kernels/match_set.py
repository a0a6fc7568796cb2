"""Says which products match a query by their words. docs/search.md gives the rule and its reasons.

A product's *mask* has a bit for each of the query's required words that it has, and its *share* is
their part of the IDF of all of those.
"""

import math
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from solar_stream.kernels import bm25
from solar_stream.kernels.arrays import DocIds, Floats
from solar_stream.kernels.bm25 import LexiconView, Walk, Weighed
from solar_stream.kernels.clauses import MOST_REQUIRED
from solar_stream.kernels.jit import kernel
from solar_stream.kernels.selection import peak, reaching

Found: TypeAlias = tuple[Weighed, DocIds, Floats, bool, float, int, DocIds]
"""The result of `search`: the query, the doc ids with their scores from the walk, whether a longer
walk would find no others, the least share that makes a match, the number of matches that are
allowed, and all matches."""

_ALL, _NOTHING = 0.99999, 2.0  # The share of a product with every word, and one that none has.
_ENOUGH, _PRODUCTS_EACH = 10, 1_000  # So many with every word are no accident, or one in so many.
_NAMED, _MUTUAL, _OF_THE_BEST, _EXAMINED = 0.66, 0.19, 0.3, 16
_IN_TITLE, _TOGETHER, _CONTEXT = 5.0, 4.0, 0.8


@kernel
def _idf_table(walked: Walk, skipped: int) -> Floats:
    """Return a table from which `_idf` reads the IDF of a mask's words, a byte at a time. The first
    `skipped` clauses count for nothing."""
    table, place = np.zeros((MOST_REQUIRED // 8, 256), np.float32), 0
    _, _, _, idfs, _ = walked.query
    for clause, bit in enumerate(walked.bits):
        if bit:
            row, low = table[place // 8], 1 << place % 8
            for lower in range(low):
                row[low + lower] = row[lower] + idfs[clause] * (clause >= skipped)
            place += 1
    return table


@kernel
def _idf(table: Floats, mask: np.int64) -> np.float32:
    return np.float32(table[0, mask & 255] + table[1, mask >> 8 & 255] + table[2, mask >> 16 & 255])


@kernel
def search(
    lexicon: LexiconView,
    keys: NDArray[np.uint64],
    title: NDArray[np.uint64],
    text: NDArray[np.uint64],
    budget: int,
    allowed: NDArray[np.bool_],
    strict: bool,
) -> Found:
    """Walk the postings, and count the matches that are allowed. With `strict`, keep only those."""
    walked = bm25.walk(lexicon, keys, title, text, budget, strict)
    doc_ids, scores, masks = walked.doc_ids, walked.scores, walked.masks
    table = _idf_table(walked, 0)
    required = _idf(table, np.int64(walked.bits.sum())) + np.float32(1e-9)
    idfs_had, few = np.empty(len(masks), np.float32), walked.bits.sum() < 256
    for i in range(len(masks)):
        idfs_had[i] = table[0, masks[i]] if few else _idf(table, np.int64(masks[i]))
    least = _least_share(lexicon, keys, walked, idfs_had, required)
    matches = reaching(idfs_had, np.float32(least * required))
    every, total = np.empty(len(matches), np.uint32), 0
    for n, i in enumerate(matches):
        every[n] = doc_ids[i]
        if strict:
            doc_ids[total], scores[total] = doc_ids[i], scores[i]
        total += int(allowed[every[n]] if len(allowed) else True)
    kept = total if strict else len(doc_ids)
    return walked.query, doc_ids[:kept], scores[:kept], walked.whole or strict, least, total, every


@kernel
def _least_share(
    lexicon: LexiconView,
    keys: NDArray[np.uint64],
    walked: Walk,
    idfs_had: Floats,
    required: np.float32,
) -> float:
    """Return the least share that makes a match. It does not depend on which products are allowed,
    so a filter only narrows the set."""
    _, _, _, size, _ = lexicon
    masks, every, whole = walked.masks, np.uint32(walked.bits.sum()), 0
    for i in range(len(masks) if every else 0):
        whole += masks[i] == every
    if whole >= max(1, min(size // _PRODUCTS_EACH, _ENOUGH)):
        return _ALL
    if whole:
        return _OF_THE_BEST
    best = peak(idfs_had)
    if best > 0 and _is_named(lexicon, keys, walked):
        return _OF_THE_BEST * float(best / required)
    return _NOTHING


@kernel
def _is_named(lexicon: LexiconView, keys: NDArray[np.uint64], walked: Walk) -> bool:
    """Whether one of the best products has most of the query in its name, or its title and the
    query each have much of the other."""
    best = bm25.best(walked.doc_ids, walked.by_words, np.empty(0, np.bool_), keys, _EXAMINED)
    rows = bm25.signals(lexicon, walked.query, _NOTHING, best)
    for i in range(len(rows)):
        named, of_title = rows[i, bm25.NAMED], rows[i, bm25.TITLE_IN_QUERY]
        if named >= _NAMED or named * of_title >= _MUTUAL or (named > 0 and of_title >= _ALL):
            return True
    return False


@kernel
def support(
    lexicon: LexiconView,
    keys: NDArray[np.uint64],
    query: NDArray[np.uint64],
    tried: int,
    clause: int,
) -> NDArray[np.float64]:
    """Return how well the catalog backs each of some corrections, and last the word as typed. The
    second row counts only products that have another word of the query too.

    The query starts with two clauses for each correction, for the text and for the title.
    `clause` is the typed word's among the rest.
    """
    walked = bm25.walk(lexicon, keys, query[:0], query, 0, strict=False)
    table, found = _idf_table(walked, 2 * tried), np.zeros((2, tried + 1))
    typed = np.int64(walked.bits[2 * tried + clause])
    for i in range(len(walked.masks)):
        mask = np.int64(walked.masks[i])
        if mask & ((1 << 2 * tried) - 1 | typed):
            others = _idf(table, mask & ~typed)
            odds = math.exp(_CONTEXT * others) * (_TOGETHER if others else 1)
            for n in range(tried + 1):
                backing = (mask >> 2 * n & 1) + _IN_TITLE * (mask >> 2 * n + 1 & 1)
                backing = backing if n < tried else mask & typed != 0
                found[0, n] += odds * backing
                found[1, n] += backing * (others > 0)
    return found
