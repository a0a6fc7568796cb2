"""The compiled inner loops of BM25 (Robertson and Zaragoza, 2009).

`walk` reads the postings of the query's rarer terms, `best` picks candidates from that walk, and
`signals` scores them exactly. The tests compare them with a plain implementation.
"""

import math
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from solar_stream.analysis.terms import TEXT, TITLE
from solar_stream.index.lexicon import DOC_SHIFT, LONGEST, MOST_REPEATS, REPEATS_SHIFT, SPAN
from solar_stream.index.postings import BLOCK
from solar_stream.kernels import postings
from solar_stream.kernels.arrays import SCORE, DocIds, Floats
from solar_stream.kernels.btree import BTree, find
from solar_stream.kernels.jit import kernel
from solar_stream.kernels.memory import CACHE_LINE, PREFETCHED, copy, prefetch, u32
from solar_stream.kernels.selection import argsort_descending, distinct, highest, table_size

K1 = (1.2, 1.2)
B = (0.75, 0.3)
TITLE_WEIGHT = 0.5
"""The title field's weight in a product's score. That score is a weighted mean of the two fields'
BM25 scores, each divided by the best score in its field for this query."""
WEAKEST_BEST = (0.3, 0.15)
"""For each field, a floor on that best score, as a share of the query's total IDF. Without it, one
stray trigram that is the best match in its field would weigh as much as a whole word in the
other."""
_COMMON = 0.2  # A term is common if more than this share of the products have it.
_FIELD_BIT = np.uint64(1)  # The bit of a term's hash that says which field it is in.

TITLE_SCORE, TEXT_SCORE, QUERY_IN_TITLE, QUERY_IN_TEXT, TITLE_IN_QUERY, EXACT, WIDTH = range(1, 8)
"""The columns of the signals that follow `SCORE`, and how many there are in all. The first two are
plain BM25 scores. The next two are those scores as shares of the query's total IDF, and then comes
the share of the title's terms that the query has. The last is 1 if the query is the title."""

LexiconView: TypeAlias = tuple[BTree, BTree, int, int, tuple[float, float]]
"""The lexical index as kernels take it: the postings, the forward table, the number of doc ids in
use, the number of products, and the average length of each field."""

Walk: TypeAlias = tuple[NDArray[np.uint64], Floats, DocIds, Floats, DocIds]
"""The result of `walk`: the query's distinct terms, their IDFs, the doc ids found in the postings,
their blended scores from the terms that were walked, and the best doc id in each field."""


@kernel
def walk(
    lexicon: LexiconView, keys: NDArray[np.uint64], query: NDArray[np.uint64], budget: int
) -> tuple[Walk, bool]:
    """Score products from the postings of the rarest terms, reading about `budget` postings in each
    field. Also return whether that covered every posting of the query."""
    tree, _, count, size, averages = lexicon
    terms = distinct(query)
    heads, doc_freqs = postings.heads(tree, terms, -(-count // SPAN))
    idfs, totals = np.empty(len(terms), np.float32), np.full(2, 1e-9)
    for i in range(len(terms)):
        idfs[i] = math.log1p((size - doc_freqs[i] + 0.5) / (doc_freqs[i] + 0.5))
        totals[terms[i] & _FIELD_BIT] += idfs[i]
    wanted, spent = _affordable(terms, doc_freqs, budget, int(size * _COMMON))
    runs = postings.whole(tree, terms, heads, wanted)
    doc_ids, sums = _accumulate(runs, terms, idfs, averages, count, spent)
    leaders, best = np.zeros(2 if len(doc_ids) else 0, np.uint32), np.zeros(2, np.float32)
    for field in range(len(leaders)):
        # Floats that are not negative are ordered as their bits are, and integers vectorise.
        bits, peak, leader = sums[field].view(np.int32), np.int32(0), -1
        for i in range(len(doc_ids)):
            peak = max(peak, bits[i])
        for i in range(len(doc_ids) if peak else 0):
            if bits[i] == peak and (leader < 0 or keys[doc_ids[i]] > keys[doc_ids[leader]]):
                leader = i
        leaders[field] = doc_ids[leader] if peak else count  # No product has that doc id.
        best[field] = max(sums[field, leader] if peak else 0, WEAKEST_BEST[field] * totals[field])
    scores = np.empty(len(doc_ids), np.float32)
    for i in range(len(doc_ids)):
        scores[i] = _blend(sums[TITLE, i], sums[TEXT, i], best[TITLE], best[TEXT])
    return (terms, idfs, doc_ids, scores, leaders), spent == doc_freqs.sum()


@kernel
def _affordable(
    terms: NDArray[np.uint64], doc_freqs: NDArray[np.int64], budget: int, common: int
) -> tuple[NDArray[np.bool_], int]:
    """Choose which terms to walk, and count their postings.

    Each field has the whole budget, and takes its rarest terms first. Past the budget, a term of
    the text field (a whole word) is still walked unless it is common. The rarest term is always
    walked.
    """
    wanted, spent = np.ones(len(terms), np.bool_), np.zeros(2, np.int64)
    rarity = np.empty(len(doc_freqs), np.float32)
    for i in range(len(doc_freqs)):
        rarity[i] = -doc_freqs[i]
    for i in argsort_descending(rarity):
        field = terms[i] & _FIELD_BIT
        wanted[i] = (
            spent[field] + doc_freqs[i] <= budget
            or (field == TEXT and doc_freqs[i] <= common)
            or spent.sum() == 0
        )
        spent[field] += doc_freqs[i] * wanted[i]
    return wanted, spent.sum()


@kernel
def _accumulate(
    runs: postings.Runs,
    terms: NDArray[np.uint64],
    idfs: Floats,
    averages: tuple[float, float],
    count: int,
    entries: int,
) -> tuple[DocIds, Floats]:
    """Return the doc ids in the runs, and their BM25 scores in each field.

    It adds up one segment at a time, so that its table stays in the CPU cache however large the
    catalog is.
    """
    table = np.zeros((min(count, SPAN), 2), np.float32)
    both = table.view(np.uint64)
    block, gains = np.empty(BLOCK, np.uint32), np.empty(BLOCK, np.float32)
    doc_ids = np.empty(min(count, entries) + 1, np.uint32)
    sums = np.empty((2, len(doc_ids)), np.float32)
    found = first = 0
    for run in range(len(runs)):
        segment, term, address, length = runs[run]
        postings.fetch(runs, run + 2)
        field, idf = np.int64(terms[term] & _FIELD_BIT), idfs[term]
        fixed, per_term = _damping(field, averages)
        copy(np.int64(block.ctypes.data), address, 4 * length)
        for at in range(length):  # Apart from the loop below, so that it is vectorised.
            repeats = np.float32(np.int32(block[at] >> REPEATS_SHIFT & MOST_REPEATS))
            damping = fixed + per_term * np.float32(np.int32(block[at] & LONGEST))
            gains[at] = idf * repeats / (repeats + damping)
        for at in range(length):
            offset = doc_ids[np.uint32(found)] = np.uint32(block[at] >> DOC_SHIFT)
            found += both[offset, 0] == 0
            table[offset, np.uint32(field)] += gains[at]
        if run + 1 == len(runs) or runs[run + 1, postings.SEGMENT] != segment:
            for i in range(first, found):
                offset = doc_ids[i]
                doc_ids[i] += segment * SPAN
                sums[TITLE, i], sums[TEXT, i] = table[offset, TITLE], table[offset, TEXT]
                both[offset, 0] = 0
            first = found
    return doc_ids[:found], sums


@kernel
def _damping(field: Any, averages: tuple[float, float]) -> tuple[np.float32, np.float32]:
    """Split BM25's k1 * (1 - b + b * length / average) into a constant and a factor of length."""
    k1, b = K1[field], B[field]
    return np.float32(k1 * (1 - b)), np.float32(k1 * b / max(averages[field], 1e-9))


@kernel
def _blend(
    title: np.float32, text: np.float32, best_title: np.float32, best_text: np.float32
) -> np.float32:
    weight = np.float32(TITLE_WEIGHT)
    return weight * (title / best_title) + (np.float32(1) - weight) * (text / best_text)


@kernel
def best(walked: Walk, allowed: NDArray[np.bool_], keys: NDArray[np.uint64], k: int) -> DocIds:
    """Return the k allowed products that scored highest in the walk. An empty `allowed` allows
    every product."""
    _, _, doc_ids, scores, _ = walked
    if len(allowed):
        doc_ids, scores, passing = doc_ids.copy(), scores.copy(), 0
        for i in range(len(doc_ids)):
            doc_ids[passing], scores[passing] = doc_ids[i], scores[i]
            passing += allowed[doc_ids[i]]
        scores = scores[:passing]
    chosen = highest(scores, k)
    floor, lots = np.float32(np.inf), np.full(len(chosen), np.float32(2**24), np.float32)
    for index in chosen:
        floor = min(floor, scores[index])
    # Thousands can tie for the last places. Hashes of their ids decide, alike on every node.
    for i, index in enumerate(chosen):
        if scores[index] == floor and len(chosen) > k:
            lots[i] = keys[doc_ids[index]] >> np.uint64(40)
    drawn = highest(lots, k)
    for i in range(len(drawn)):
        drawn[i] = doc_ids[chosen[drawn[i]]]
    return drawn


@kernel
def signals(lexicon: LexiconView, walked: Walk, doc_ids: DocIds) -> Floats:
    """Return each product's signals, scored exactly from all the query's terms, walked or not."""
    _, forward, _, _, averages = lexicon
    terms, idfs, _, _, leaders = walked
    keys = np.empty(len(doc_ids) + len(leaders), np.uint64)
    for i in range(len(keys)):
        keys[i] = doc_ids[i] if i < len(doc_ids) else leaders[i - len(doc_ids)]
    rows = _exact(forward, terms, idfs, averages, keys)
    totals, peaks = np.full(2, 1e-9, np.float32), np.empty(2, np.float32)
    for i in range(len(terms)):
        totals[terms[i] & _FIELD_BIT] += idfs[i]
    for field in range(2):
        peaks[field] = WEAKEST_BEST[field] * totals[field]
        for i in range(len(rows)):
            peaks[field] = max(peaks[field], rows[i, TITLE_SCORE + field])
    for i in range(len(doc_ids)):
        title, text = rows[i, TITLE_SCORE], rows[i, TEXT_SCORE]
        rows[i, SCORE] = _blend(title, text, peaks[TITLE], peaks[TEXT])
        rows[i, QUERY_IN_TITLE], rows[i, QUERY_IN_TEXT] = title / totals[TITLE], text / totals[TEXT]
    return rows[: len(doc_ids)]


@kernel
def _exact(
    forward: BTree,
    terms: NDArray[np.uint64],
    idfs: Floats,
    averages: tuple[float, float],
    doc_ids: NDArray[np.uint64],
) -> Floats:
    """Read the forward table, and return rows that hold each product's two BM25 scores, the
    share of its title's terms that match, and whether its title has just the query's terms."""
    addresses, sizes = find(forward, doc_ids)
    table = np.zeros(table_size(2 * len(terms)), np.uint32)
    low, mask = np.empty(len(terms), np.uint32), len(table) - 1
    title_terms = 0
    for i in range(len(terms)):
        low[i] = terms[i]
        title_terms += terms[i] & _FIELD_BIT == TITLE
        slot = low[i] >> 1 & mask
        while table[slot]:
            slot = slot + 1 & mask
        table[slot] = i + 1
    rows = np.zeros((len(doc_ids), WIDTH), np.float32)
    repeats = np.zeros(len(terms) + 1, np.int32)
    likely = np.empty(sizes.sum() // 4 + 1, np.uint32)
    for row in range(len(doc_ids)):
        if row + 2 < len(doc_ids):
            for offset in range(0, min(sizes[row + 2], PREFETCHED), CACHE_LINE):
                prefetch(addresses[row + 2] + offset)
        if not sizes[row]:
            continue
        count = 0
        for at in range(1, sizes[row] // 4):
            term = likely[np.uint32(count)] = u32(addresses[row] + 4 * at)
            count += table[np.uint32(term >> 1 & mask)] != 0
        matched = 0
        for at in range(count):
            slot = likely[at] >> 1 & mask
            while table[slot] and low[table[slot] - 1] != likely[at]:
                slot = slot + 1 & mask
            likely[matched] = index = table[slot]
            matched += (repeats[index] == 0) & (index != 0)
            repeats[index] += 1
        title_length = u32(addresses[row])
        fixed, per_term = _damping(TITLE, averages)
        title_damping = np.float64(fixed + per_term * title_length)
        fixed, per_term = _damping(TEXT, averages)
        text_damping = np.float64(fixed + per_term * (sizes[row] // 4 - 1 - title_length))
        title = text = in_title = 0.0  # Doubles, so that the order of the words cannot break a tie.
        missing = title_terms
        for index in likely[:matched]:
            times, field = repeats[index], low[index - 1] & np.int64(_FIELD_BIT)
            score = idfs[index - 1] * times / (times + (text_damping if field else title_damping))
            title, text = title + score * (1 - field), text + score * field
            in_title, missing = in_title + times * (1 - field), missing - (1 - field)
            repeats[index] = 0
        rows[row, TITLE_SCORE], rows[row, TEXT_SCORE] = title, text
        rows[row, TITLE_IN_QUERY] = in_title / max(title_length, 1)
        rows[row, EXACT] = not missing and in_title == title_length > 0
    return rows
