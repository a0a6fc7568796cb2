"""The kernel that takes queries from their text to their ranked hits.

It calls the same kernels as `Matching` and `Page` do, in the same order, and a test holds the two
to the same results.
"""

from itertools import accumulate, pairwise
from typing import TypeAlias

import msgpack
import numpy as np
from numpy.typing import NDArray

from solar_stream.kernels import bm25, clicks, evidence, hits, match_set, nets, ranker, solar
from solar_stream.kernels.arrays import SCORE, DocIds, Floats
from solar_stream.kernels.jit import kernel
from solar_stream.kernels.memory import copy
from solar_stream.kernels.selection import distinct
from solar_stream.kernels.strings import Bytes
from solar_stream.search import history
from solar_stream.search.collectors import matches
from solar_stream.search.context import CatalogTables
from solar_stream.search.features import MARKS, blend, lexical, popularity, reach
from solar_stream.search.features import solar as solar_features
from solar_stream.search.fused import packing
from solar_stream.search.fused.packing import LEXICAL, SOLAR, Unpacked
from solar_stream.search.matchers import lexical as lexical_matcher
from solar_stream.search.matchers.match import DEPTH
from solar_stream.search.reading.synonyms import Thesaurus
from solar_stream.search.reading.tables import Tables

GROUPS = tuple(each.GROUP for each in (blend, solar_features, lexical, popularity, reach))
"""The groups of features that it has, in order."""
_SPANS = tuple(pairwise(accumulate((len(group.names) for group in GROUPS), initial=0)))
_FEATURES = _SPANS[-1][1]
_TOGETHER = 8  # Queries that are probed at once. Their logits must stay in the CPU's cache.

Options: TypeAlias = tuple[int, int, bool, bool, int, float]
"""k, a bit for each of `packing.MATCHERS` to use, whether the search is strict, whether hits
have their fields, how many products are allowed, and the boost of new products."""
Ranked: TypeAlias = tuple[tuple[int, int, int], NDArray[np.uint8]]
LAST, MORE, TOO_FEW = range(3)
"""The outcomes: no hit follows the page, more may, or the matchers must look deeper to fill it."""
NO_NETS = nets.Nets([]).table
_NAMES = np.array([[*msgpack.packb(name).ljust(8)] for name in matches.NAMES], np.uint8)


@kernel
def search(
    catalog: CatalogTables,
    reading: tuple[Tables, Thesaurus, bool],
    click_view: clicks.ClickView,
    table: nets.Table,
    weights: ranker.Weights,
    options: Options,
    allowed: NDArray[np.bool_],
    given: Bytes,
) -> Bytes:
    """Answer queries that follow one another, each packed or as text. `reading` ends with whether
    their last words may be unfinished. The result is msgpack, with an array for each: its outcome,
    its total, how many chunks answered, what `hits.packed` gives, and what `packing.pack` does."""
    (words, thesaurus, prefix), (_, keys, _, ids, stored, _) = reading, catalog
    found, read, at = [], [], int(np.int64(given.ctypes.data))
    end = at + len(given)
    while at < end:
        queries: list[Unpacked] = []
        activations = []
        while at < end and len(queries) < _TOGETHER:
            if packing.is_text(at):
                sources = words, thesaurus, keys, ids, stored
                read.append(packing.pack(sources, table, options[1], prefix, at))
                queries.append(packing.unpacked(int(np.int64(read[-1][0].ctypes.data))))
            else:
                read.append((given[:0], given[:0], given[:0]))
                queries.append(packing.unpacked(at))
            activations.append(nets.activate(table, queries[-1].features, np.empty(0, np.float32)))
            at = packing.end_of(at)
        logits = solar.probe(table, activations)
        for i in range(len(queries)):
            models = table, activations[i], logits[i], weights
            found.append(_ranked(catalog, click_view, models, options, allowed, queries[i]))
    return _joined(found, read)


@kernel
def _joined(found: list[Ranked], read: list[tuple[Bytes, Bytes, Bytes]]) -> Bytes:
    size = hits.ITEM
    for i in range(len(found)):
        size += (
            7 * hits.ITEM + len(found[i][1]) + len(read[i][0]) + len(read[i][1]) + len(read[i][2])
        )
    out, at = np.empty(size, np.uint8), hits.ITEM
    hits.write(out, 0, hits.ARRAY32, len(found))
    for i in range(len(found)):
        numbers, rows = found[i]
        hits.write(out, at, hits.ARRAY32, len(numbers) + 1 + len(read[i]))
        for number in numbers:
            at += hits.ITEM
            hits.write(out, at, hits.UINT32, number)
        at = _append(out, at + hits.ITEM, rows)
        for each in read[i]:
            hits.write(out, at, hits.BIN32, len(each))
            at = _append(out, at + hits.ITEM, each)
    return out


@kernel
def _append(out: Bytes, at: int, more: Bytes) -> int:
    copy(np.int64(out.ctypes.data) + at, np.int64(more.ctypes.data), len(more))
    return at + len(more)


@kernel
def _ranked(
    catalog: CatalogTables,
    click_view: clicks.ClickView,
    models: tuple[nets.Table, nets.Activation, Floats, ranker.Weights],
    options: Options,
    allowed: NDArray[np.bool_],
    query: Unpacked,
) -> Ranked:
    lexicon, keys, added, ids, stored, buckets = catalog
    (table, activation, logits, weights), (k, used, strict, with_fields, passing, boost) = (
        models,
        options,
    )
    alone, size = used & used - 1 == 0, lexicon[3]
    depth = k if alone else max(k, DEPTH)

    # 1. Each matcher proposes. One that is not used has an empty query, and so finds nothing.
    learnt = solar.propose(table, activation, logits, buckets, allowed, (passing, size), depth)
    budget = lexical_matcher.budget_for(size, passing, k)
    while True:
        walked = match_set.search(lexicon, keys, query.title, query.text, budget, allowed, strict)
        weighed, reached, rough, whole, least, total, _ = walked
        by_words = bm25.best(reached, rough, allowed, keys, max(depth, lexical_matcher.RESCORED))
        if whole or len(by_words) >= depth or budget == bm25.ALL:
            break
        budget = bm25.ALL
    counted = clicks.counted(click_view, ids, stored, query.keys)
    chosen = clicks.propose(counted, allowed, depth)
    deeper = total > k if strict else max(len(learnt), len(by_words), len(chosen)) >= depth
    doc_ids = _union(learnt, by_words, chosen, query.named, allowed)

    # 2. Each scores them all, and the ranker orders them.
    by_solar = solar.signals(table, activation, doc_ids, buckets[2])
    by_clicks = evidence.gathered(counted[0], counted[1], doc_ids)
    if used & LEXICAL:
        by_lexical = bm25.signals(lexicon, weighed, least, doc_ids)
    else:
        by_lexical = np.zeros((len(doc_ids), bm25.WIDTH), np.float32)
    ranked = doc_ids[: 0 if alone else len(doc_ids)]
    past = history.read(ranked, keys, added, click_view, query.bits, by_clicks)
    if alone:
        own = by_solar if used == SOLAR else by_lexical if used == LEXICAL else by_clicks
        scores = np.empty(len(doc_ids), np.float32)
        for i in range(len(scores)):
            scores[i] = own[i, SCORE]
    else:
        values = _features(by_lexical, by_solar, past)
        scores = ranker.scores(values, weights, MARKS, boost, by_clicks)

    # 3. The best are read.
    words = by_lexical[: len(doc_ids) if used & LEXICAL else 0]
    kinds, others = matches.kinds_of(doc_ids, query.named, words, by_clicks, by_solar, past)
    count, top = 0, np.float32(-np.inf)
    for i in range(len(doc_ids)):
        if not strict or kinds[i] != matches.NONE:
            doc_ids[count], kinds[count], scores[count] = doc_ids[i], kinds[i], scores[i]
            count, top = count + 1, max(top, scores[i])
    for i in range(count):
        scores[i] = top + np.float32(1) if doc_ids[i] == query.named else scores[i]
    rows, taken = hits.packed(stored, doc_ids, scores[:count], kinds, _NAMES, k, with_fields)
    total, outcome = total + others, LAST
    if taken < min(k, count) or (taken < k and deeper):
        outcome = TOO_FEW
    elif taken == k and (deeper or count > k) and not (strict and total <= k):
        outcome = MORE
    return (outcome, total, len(activation[nets.ANSWERING])), rows


@kernel
def _union(
    first: DocIds, second: DocIds, third: DocIds, named: int, allowed: NDArray[np.bool_]
) -> DocIds:
    doc_ids, count = np.empty(len(first) + len(second) + len(third) + 1, np.uint32), 0
    for part in (first, second, third):
        for doc_id in part:
            doc_ids[count], count = doc_id, count + 1
    if named >= 0 and (not len(allowed) or allowed[named]):
        doc_ids[count], count = named, count + 1
    return distinct(doc_ids[:count])


@kernel
def _features(by_lexical: Floats, by_solar: Floats, past: Floats) -> Floats:
    values, (a, b, c, d, e) = np.zeros((_FEATURES, len(past)), np.float32), _SPANS
    blend.fill(by_lexical, by_solar, past, values[a[0] : a[1]])
    solar_features.fill(by_solar, past, values[b[0] : b[1]])
    lexical.fill(by_lexical, values[c[0] : c[1]])
    popularity.fill(past, values[d[0] : d[1]])
    reach.fill(by_lexical, by_solar, past, values[e[0] : e[1]])
    return values
