"""The compiled inner loops of BM25 (Robertson and Zaragoza, 2009).

`walk` reads the postings of the query's terms, `best` picks candidates from that walk, and
`signals` scores them exactly. The tests compare them with a plain implementation.
"""

from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from solar_stream.analysis.terms import TEXT, TITLE
from solar_stream.index.lexicon import DOC_SHIFT, LONGEST, MOST_REPEATS, REPEATS_SHIFT, SPAN
from solar_stream.index.postings import BLOCK
from solar_stream.kernels import clauses, postings
from solar_stream.kernels.arrays import SCORE, DocIds, Floats
from solar_stream.kernels.btree import BTree, find
from solar_stream.kernels.clauses import HINT, MOST_REQUIRED, SYNONYM, Plan
from solar_stream.kernels.jit import kernel
from solar_stream.kernels.memory import CACHE_LINE, PREFETCHED, copy, prefetch, u8, u32
from solar_stream.kernels.selection import (
    argsort_descending,
    distinct,
    highest,
    peak,
    reaching,
    table_size,
)
from solar_stream.schema import TITLE_WEIGHT

K1 = (1.2, 2.0)
B = (0.75, 0.3)
WEIGHTS = (0.36, 0.53, 0.11)
"""A product's score is a mean with these weights: of its BM25 score in each of the two fields,
divided by the best there for this query, and of the share of its title that the query has."""
WEAKEST_BEST = (0.3, 0.15)
"""For each field, a floor on that best score, as a share of the query's total IDF. Without it, one
stray trigram that is the best match in its field would weigh as much as a whole word in the
other."""
_WORDS = 2**MOST_REQUIRED - 1  # The bits of a mask that are for words. The rest follow a phrase.
ALL = 2**60
"""The budget that reads every posting."""
PER_CANDIDATE = 40
"""The postings to walk in each field, for each product that is to be chosen."""
_FEWEST_MATCHES = 50
_SPARSE = 8  # With more doc ids than this for each posting, few need to be cleared.
_HEAD = 8  # The bytes of a forward row's two lengths.

TITLE_SCORE, TEXT_SCORE, QUERY_IN_TITLE, QUERY_IN_TEXT, TITLE_IN_QUERY, EXACT = range(1, 7)
COVERED, REQUIRED, NAMED, KIND, WIDTH = range(7, 12)
"""The columns of the signals that follow `SCORE`, and how many there are in all:
- the two fields' plain BM25 scores, and then those as shares of the query's total IDF;
- the share of the title's terms that the query has, and 1 if the query is the title;
- the share of the words' IDF that the product has, each at the weight of its alternative;
- its share of the required words' IDF, and the same for its title and fields that are as weighty;
- the loosest kind of alternative by which it matches, or -1 if it is no match."""

LexiconView: TypeAlias = tuple[BTree, BTree, int, int, tuple[float, float]]
"""The lexical index as kernels take it: the postings, the forward table, the number of doc ids in
use, the number of products, and the average length of each field."""


Weighed: TypeAlias = tuple[NDArray[np.uint64], NDArray[np.uint64], Floats, Floats, DocIds]
"""What `signals` needs to know of a query: its distinct title terms and its clauses, the IDF of
each term and of each clause, and the best doc id in each field. It is a plain tuple, as those pass
to and from Python several times faster."""


class Walk(NamedTuple):
    """What `walk` found."""

    query: Weighed
    bits: NDArray[np.uint32]
    """Of each clause, as in its `Plan`."""
    doc_ids: DocIds
    scores: Floats
    """Of each doc id, from the terms that were walked."""
    by_words: Floats
    """The same, from the text field alone."""
    masks: NDArray[np.uint32]
    """The required words that each has. Those are always walked."""
    whole: bool
    """Whether every posting of the query was read."""


@kernel
def walk(
    lexicon: LexiconView,
    keys: NDArray[np.uint64],
    title: NDArray[np.uint64],
    text: NDArray[np.uint64],
    budget: int,
    strict: bool,
) -> Walk:
    """Score products from the postings of the required words, and of as many of the other terms as
    `budget` postings in each field allow. With `strict`, only matches will be wanted."""
    tree, _, count, size, averages = lexicon
    title_terms = distinct(title)
    plan = clauses.decode(title_terms, text)
    heads, doc_freqs = postings.heads(tree, plan.terms, 0, -(-count // SPAN))
    clause_idfs = clauses.idfs_of(plan, doc_freqs, size)
    idfs, bits = np.zeros(len(doc_freqs), np.float32), np.zeros(len(doc_freqs), np.uint32)
    for i in range(len(idfs)):
        if plan.clause[i] < 0:
            idfs[i] = clauses.idf(doc_freqs[i], size)
        for clause in range(plan.clause[i], plan.clause[i] + plan.span[i]):
            idfs[i] += clause_idfs[clause]
            bits[i] |= plan.bit[clause] if plan.kind[i] != HINT else np.uint32(0)
    if strict and budget < ALL:
        budget = min(budget, _enough_for_matches(plan, bits, doc_freqs))
    wanted, spent = _affordable(plan, bits, doc_freqs, budget)
    runs = postings.whole(tree, plan.terms, heads, wanted)
    doc_ids, sums, masks = _accumulate(runs, plan, idfs, bits, averages, count, spent)
    leaders, best = np.zeros(2 if len(doc_ids) else 0, np.uint32), _floors(plan, idfs, clause_idfs)
    for field in range(len(leaders)):
        own, leaders[field] = sums[field, : len(doc_ids)], count  # No product has that doc id.
        top = peak(own)
        for n, i in enumerate(reaching(own[: len(own) if top else 0], top)):
            if not n or keys[doc_ids[i]] > keys[leaders[field]]:
                leaders[field] = doc_ids[i]
        best[field] = max(top, best[field])
    scores = np.empty(len(doc_ids), np.float32)
    for_title = np.float32((1 - WEIGHTS[TEXT]) / best[TITLE])
    for_text = np.float32(WEIGHTS[TEXT] / best[TEXT])
    for i in range(len(doc_ids)):
        scores[i] = for_title * sums[TITLE, i] + for_text * sums[TEXT, i]
    by_words, whole = sums[TEXT, : len(doc_ids)], spent == doc_freqs.sum()
    query = title_terms, text, idfs, clause_idfs, leaders
    return Walk(query, plan.bit, doc_ids, scores, by_words, masks, whole)


@kernel
def _floors(plan: Plan, idfs: Floats, clause_idfs: Floats) -> Floats:
    """Return the least that each field's scores are divided by."""
    floors = np.full(2, 1e-9, np.float32)
    for i in range(len(idfs)):
        floors[TITLE] += WEAKEST_BEST[TITLE] * idfs[i] * (plan.clause[i] < 0)
    for idf in clause_idfs:
        floors[TEXT] += WEAKEST_BEST[TEXT] * idf
    return floors


@kernel
def _enough_for_matches(plan: Plan, bits: NDArray[np.uint32], doc_freqs: NDArray[np.int64]) -> int:
    """Return a budget for choosing among the matches. Those are found without any, and few products
    match if one of the words is rare."""
    postings_of = np.zeros(len(plan.bit), np.int64)
    for i in range(len(bits)):
        for clause in range(plan.clause[i], plan.clause[i] + plan.span[i] * (bits[i] != 0)):
            postings_of[clause] += doc_freqs[i]
    rarest = 0
    for count in postings_of:
        rarest = int(count) if count and not 0 < rarest < count else rarest
    return PER_CANDIDATE * max(rarest, _FEWEST_MATCHES)


@kernel
def _affordable(
    plan: Plan, bits: NDArray[np.uint32], doc_freqs: NDArray[np.int64], budget: int
) -> tuple[NDArray[np.bool_], int]:
    """Choose which terms to walk, and count their postings.

    Each field has the whole budget, and takes its rarest terms first. The rarest of all is always
    walked, and so is any that can make a product match.
    """
    wanted, spent = np.ones(len(bits), np.bool_), np.zeros(2, np.int64)
    rarity = np.empty(len(doc_freqs), np.float32)
    for i in range(len(doc_freqs)):
        rarity[i] = -doc_freqs[i]
    if doc_freqs.sum() <= budget:
        return wanted, doc_freqs.sum()
    for i in argsort_descending(rarity):
        field = TITLE if plan.clause[i] < 0 else TEXT
        wanted[i] = spent[field] + doc_freqs[i] <= budget or bits[i] or spent.sum() == 0
        spent[field] += doc_freqs[i] * wanted[i]
    return wanted, spent.sum()


@kernel
def _accumulate(
    runs: postings.Runs,
    plan: Plan,
    idfs: Floats,
    bits: NDArray[np.uint32],
    averages: tuple[float, float],
    count: int,
    entries: int,
) -> tuple[DocIds, Floats, NDArray[np.uint32]]:
    """Return the doc ids in the runs, their BM25 scores in each field, and their masks.

    It adds up one segment at a time, so that its tables stay in the CPU cache however large the
    catalog is.
    """
    table, had = _cleared(runs, min(count, SPAN), entries)
    both, followed = table.view(np.uint64), False
    block, gains = np.empty(BLOCK, np.uint32), np.empty(BLOCK, np.float32)
    doc_ids = np.empty(min(count, entries) + 1, np.uint32)
    sums, masks = np.empty((2, len(doc_ids)), np.float32), np.empty(len(doc_ids), np.uint32)
    found = first = 0
    for run in range(len(runs)):
        segment, term, address, length = runs[run]
        postings.fetch(runs, run + 2)
        field, idf = TITLE if plan.clause[term] < 0 else TEXT, idfs[term] * plan.weight[term]
        fixed, per_term = _damping(field, averages)
        copy(np.int64(block.ctypes.data), address, 4 * length)
        if plan.before[term] or plan.after[term]:
            length = _follow(block[:length], had, term, plan.before[term] > 0, plan.after[term] > 0)
            followed = True
        for at in range(length):  # Apart from the loop below, so that it is vectorised.
            repeats = np.float32(np.int32(block[at] >> REPEATS_SHIFT & MOST_REPEATS))
            damping = fixed + per_term * np.float32(np.int32(block[at] & LONGEST))
            gains[at] = idf * repeats / (repeats + damping)
        for at in range(length):
            offset = doc_ids[np.uint32(found)] = np.uint32(block[at] >> DOC_SHIFT)
            found += both[offset, 0] == 0
            table[offset, np.uint32(field)] += gains[at]
        for at in range(length if bits[term] else 0):
            had[np.uint32(block[at] >> DOC_SHIFT)] |= bits[term]
        if run + 1 == len(runs) or runs[run + 1, postings.SEGMENT] != segment:
            for i in range(first, found):
                offset = doc_ids[i]
                doc_ids[i] += segment * SPAN
                sums[TITLE, i], sums[TEXT, i] = table[offset, TITLE], table[offset, TEXT]
                masks[i], both[offset, 0], had[offset] = had[offset] & _WORDS, 0, 0
            if followed and run + 1 < len(runs):
                had[:] = 0
            first, followed = found, False
    return doc_ids[:found], sums, masks[:found]


@kernel
def _cleared(runs: postings.Runs, size: int, entries: int) -> tuple[Floats, NDArray[np.uint32]]:
    """Return a segment's tables of scores and of masks, with zeros wherever the runs will look."""
    table, had = np.empty((size, 2), np.float32), np.empty(size, np.uint32)
    if _SPARSE * entries > size:
        table[:], had[:] = 0, 0
        return table, had
    for run in range(len(runs)):
        postings.fetch(runs, run + 2)
        for at in range(runs[run, postings.LENGTH]):
            offset = np.uint32(u32(runs[run, postings.ADDRESS] + 4 * at) >> DOC_SHIFT)
            table[offset, TITLE], table[offset, TEXT], had[offset] = 0, 0, 0
    return table, had


@kernel
def _follow(
    block: NDArray[np.uint32], had: NDArray[np.uint32], term: int, follows: bool, leads: bool
) -> int:
    """Read postings of one of an alternative's several terms. Keep those of the products that have
    them all at the start of the block, and return how many there are.

    The top of a product's mask says which term it has got to.
    """
    kept = 0
    for entry in block:
        offset = np.uint32(entry >> DOC_SHIFT)
        if not follows or had[offset] >> MOST_REQUIRED == 1 + (term - 1) % 255:
            had[offset] = had[offset] & _WORDS | 1 + term % 255 << MOST_REQUIRED
            block[kept] = entry
            kept += 1
    return 0 if leads else kept


@kernel
def _damping(field: Any, averages: tuple[float, float]) -> tuple[np.float32, np.float32]:
    """Split BM25's k1 * (1 - b + b * length / average) into a constant and a factor of length."""
    k1, b = K1[field], B[field]
    return np.float32(k1 * (1 - b)), np.float32(k1 * b / max(averages[field], 1e-9))


@kernel
def best(
    doc_ids: DocIds, scores: Floats, allowed: NDArray[np.bool_], keys: NDArray[np.uint64], k: int
) -> DocIds:
    """Return the k allowed products that scored highest in a walk. An empty `allowed` allows every
    product."""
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
def signals(lexicon: LexiconView, query: Weighed, least: float, doc_ids: DocIds) -> Floats:
    """Return each product's signals, scored exactly from all the query's terms, walked or not. A
    product matches if it has this share of the required words' IDF."""
    title_terms, words, idfs, clause_idfs, leaders = query
    plan = clauses.decode(title_terms, words)
    _, forward, _, _, averages = lexicon
    keys = np.empty(len(doc_ids) + len(leaders), np.uint64)
    for i in range(len(keys)):
        keys[i] = doc_ids[i] if i < len(doc_ids) else leaders[i - len(doc_ids)]
    rows = _exact(forward, plan, idfs, clause_idfs, averages, keys)
    peaks = _floors(plan, idfs, clause_idfs)
    title_idf, text_idf = peaks[TITLE] / WEAKEST_BEST[TITLE], peaks[TEXT] / WEAKEST_BEST[TEXT]
    for i in range(len(rows)):
        for field in range(2):
            peaks[field] = max(peaks[field], rows[i, TITLE_SCORE + field])
    for i in range(len(doc_ids)):
        title, text, covered = rows[i, TITLE_SCORE], rows[i, TEXT_SCORE], rows[i, COVERED]
        in_title = title / peaks[TITLE]
        if rows[i, KIND] == SYNONYM:  # A title's n-grams cannot show that it has one.
            in_title = max(in_title, rows[i, NAMED] * text / peaks[TEXT])
        rows[i, SCORE] = (
            WEIGHTS[0] * in_title
            + WEIGHTS[1] * text / peaks[TEXT]
            + WEIGHTS[2] * rows[i, TITLE_IN_QUERY]
        )
        rows[i, QUERY_IN_TITLE], rows[i, QUERY_IN_TEXT] = title / title_idf, text / text_idf
        rows[i, COVERED] = covered / text_idf
        if rows[i, REQUIRED] < least:
            rows[i, KIND] = -1
    return rows[: len(doc_ids)]


@kernel
def _by_hash(terms: NDArray[np.uint64]) -> tuple[NDArray[np.uint32], NDArray[np.uint32]]:
    """Return a hash table of the terms' numbers, from 1. Also return two rows by those numbers:
    that of the first equal term, which is the one in the table, and that of the next."""
    table = np.zeros(table_size(2 * len(terms)), np.uint32)
    equal, mask = np.zeros((2, len(terms) + 1), np.uint32), len(table) - 1
    for i in range(len(terms)):
        slot = np.uint32(terms[i]) >> 1 & mask
        while table[slot] and np.uint32(terms[table[slot] - 1]) != np.uint32(terms[i]):
            slot = slot + 1 & mask
        first = equal[0, i + 1] = table[slot] or i + 1
        if table[slot]:
            equal[1, i + 1], equal[1, first] = equal[1, first], i + 1
        table[slot] = first
    return table, equal


@kernel
def _exact(
    forward: BTree,
    plan: Plan,
    idfs: Floats,
    clause_idfs: Floats,
    averages: tuple[float, float],
    doc_ids: NDArray[np.uint64],
) -> Floats:
    """Read the forward table, and return rows of signals that have yet to be scaled and summed."""
    terms, clause_of, span, before, after, kind_of, weight, bit = plan
    addresses, sizes = find(forward, doc_ids)
    (table, equal), title_terms = _by_hash(terms), np.count_nonzero(clause_of < 0)
    rows, mask = np.zeros((len(doc_ids), WIDTH), np.float32), len(table) - 1
    repeats, likely = np.zeros(len(terms) + 1, np.int32), np.empty(sizes.sum() // 5 + 1, np.uint32)
    gains, weights = np.zeros(len(bit)), np.zeros(len(bit))  # Of each clause's best alternative.
    kinds, heaviest = np.full(len(bit), HINT, np.int32), np.zeros(len(terms) + 1, np.uint8)
    required = 1e-9
    for clause in range(len(bit)):
        required += clause_idfs[clause] * (bit[clause] != 0)
    for row in range(len(doc_ids)):
        if row + 4 < len(doc_ids):
            for offset in range(0, min(sizes[row + 4], PREFETCHED), CACHE_LINE):
                prefetch(addresses[row + 4] + offset)
        if not sizes[row]:
            continue
        start, stored, count, matched = addresses[row] + _HEAD, (sizes[row] - _HEAD) // 5, 0, 0
        for at in range(stored):
            likely[np.uint32(count)] = at
            count += table[np.uint32(u32(start + 4 * at) >> 1 & mask)] != 0
        for n in range(count):
            at = int(np.int64(likely[n]))
            term = u32(start + 4 * at)
            slot = term >> 1 & mask
            while table[slot] and np.uint32(terms[table[slot] - 1]) != term:
                slot = slot + 1 & mask
            likely[matched] = number = int(np.int64(table[slot]))
            matched += (repeats[number] == 0) & (number != 0)
            own = u8(start + 4 * stored + at)
            repeats[number] += own
            heaviest[number] = max(heaviest[number], own)
        title_length = u32(addresses[row])
        fixed, per_term = _damping(TITLE, averages)
        title_damping = np.float64(fixed + per_term * title_length)
        fixed, per_term = _damping(TEXT, averages)
        text_damping = np.float64(fixed + per_term * u32(addresses[row] + 4))
        title = in_title = 0.0  # Doubles, so that the order of the words cannot break a tie.
        missing, named = title_terms, 0
        for n in range(matched):
            number = int(np.int64(likely[n]))
            if number <= title_terms:
                title += idfs[number - 1] * repeats[number] / (repeats[number] + title_damping)
                in_title, missing, number = in_title + repeats[number], missing - 1, 0
            while number:
                i, times = number - 1, repeats[equal[0, number]]
                for other in range(number - before[i], number):
                    times = min(times, repeats[equal[0, other]])
                if times and not after[i]:
                    for clause in range(clause_of[i], clause_of[i] + span[i]):
                        gain = weight[i] * times / (times + text_damping)
                        gains[clause] = max(gains[clause], gain)
                        weights[clause] = max(weights[clause], weight[i])
                        kinds[clause] = min(kinds[clause], kind_of[i])
                        if heaviest[likely[n]] >= TITLE_WEIGHT and kind_of[i] != HINT:
                            named |= bit[clause]
                number = int(np.int64(equal[1, number]))
        for n in range(matched):
            repeats[likely[n]], heaviest[likely[n]] = 0, 0
        text, covered, had, in_name, kind = 0.0, 0.0, 0.0, 0.0, 0
        for clause in range(len(bit)):
            text += clause_idfs[clause] * gains[clause]
            covered += clause_idfs[clause] * weights[clause]
            if kinds[clause] != HINT and bit[clause]:
                had, kind = had + clause_idfs[clause], max(kind, kinds[clause])
                in_name += clause_idfs[clause] * (named & bit[clause] != 0)
            gains[clause], weights[clause], kinds[clause] = 0, 0, HINT
        rows[row, TITLE_SCORE], rows[row, TEXT_SCORE], rows[row, COVERED] = title, text, covered
        rows[row, TITLE_IN_QUERY] = in_title / max(title_length, 1)
        rows[row, EXACT] = not missing and in_title == title_length > 0
        rows[row, REQUIRED], rows[row, NAMED] = had / required, in_name / required
        rows[row, KIND] = kind
    return rows
