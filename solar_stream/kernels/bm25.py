"""The compiled inner loops of BM25 (Robertson and Zaragoza, 2009). The tests hold a twin."""

import math
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from solar_stream.analysis.terms import TEXT, TITLE
from solar_stream.index.lexicon import LONGEST, MOST_REPEATS, SPAN
from solar_stream.index.postings import BLOCK
from solar_stream.kernels import postings as lists
from solar_stream.kernels.btree import Tree, find
from solar_stream.kernels.jit import kernel
from solar_stream.kernels.memory import copy, prefetch, u32
from solar_stream.kernels.selection import distinct, falling, highest, table_size
from solar_stream.search.matchers.match import Floats, Numbers

K1 = (1.2, 1.2)
B = (0.75, 0.3)
TITLE_WEIGHT = 0.5
"""A product's score is its two BM25 scores, each as a share of the query's best, blended."""
WEAKEST_BEST = (0.3, 0.15)
"""But the best counts as at least this share of the query's total IDF. Or else one stray trigram,
being the best in its channel, would weigh as much as a whole word in the other."""
_COMMON = 0.2  # Of the products.

Lexicon: TypeAlias = tuple[Tree, Tree, int, int, tuple[float, float]]
"""The postings, the forward table, how many numbers and products there are, and the average
length of each channel."""

Walk: TypeAlias = tuple[NDArray[np.uint64], Floats, Numbers, Floats, Numbers]
"""The query's distinct terms and their IDFs; the products that were met and their blended scores
from the terms that were walked; and the product that leads in each channel."""


@kernel
def walk(
    lexicon: Lexicon, keys: NDArray[np.uint64], query: NDArray[np.uint64], budget: int
) -> tuple[Walk, bool]:
    """Walk the postings of the rarest terms, up to about `budget`. True if that was all."""
    tree, _, count, size, averages = lexicon
    terms = distinct(query)
    heads, held = lists.heads(tree, terms, -(-count // SPAN))
    idfs, totals = np.empty(len(terms), np.float32), np.full(2, 1e-9)
    for i in range(len(terms)):
        idfs[i] = math.log1p((size - held[i] + 0.5) / (held[i] + 0.5))
        totals[terms[i] & np.uint64(1)] += idfs[i]
    wanted, spent = _affordable(terms, held, budget, int(size * _COMMON))
    numbers, sums = _accumulate(
        lists.whole(tree, terms, heads, wanted), terms, idfs, averages, count, spent
    )
    leaders, best = np.zeros(2 if len(numbers) else 0, np.uint32), np.zeros(2, np.float32)
    for channel in range(len(leaders)):
        peak, leader = np.float32(0), 0
        for i in range(len(numbers)):
            score = sums[channel, i]
            if score > peak or (
                peak and score == peak and keys[numbers[i]] > keys[numbers[leader]]
            ):
                peak, leader = score, i
        leaders[channel] = numbers[leader] if peak else count  # No product has that number.
        best[channel] = max(peak, WEAKEST_BEST[channel] * totals[channel])
    scores = np.empty(len(numbers), np.float32)
    for i in range(len(numbers)):
        scores[i] = _blend(sums[TITLE, i], sums[TEXT, i], best[TITLE], best[TEXT])
    return (terms, idfs, numbers, scores, leaders), spent == held.sum()


@kernel
def _affordable(
    terms: NDArray[np.uint64], held: NDArray[np.int64], budget: int, common: int
) -> tuple[NDArray[np.bool_], int]:
    """Which terms to walk, and their cost. Each channel has the budget, and takes its rarest terms
    first. Past it, a whole word is still walked unless it is common. The rarest always is."""
    wanted, spent = np.ones(len(terms), np.bool_), np.zeros(2, np.int64)
    rarity = np.empty(len(held), np.float32)
    for i in range(len(held)):
        rarity[i] = -held[i]
    for i in falling(rarity):
        channel = terms[i] & np.uint64(1)
        wanted[i] = (
            spent[channel] + held[i] <= budget
            or (channel == TEXT and held[i] <= common)
            or spent.sum() == 0
        )
        spent[channel] += held[i] * wanted[i]
    return wanted, spent.sum()


@kernel
def _accumulate(
    runs: lists.Runs,
    terms: NDArray[np.uint64],
    idfs: Floats,
    averages: tuple[float, float],
    count: int,
    entries: int,
) -> tuple[Numbers, Floats]:
    """The numbers in the runs, and for each channel their scores. It adds up one segment at a
    time, so that its table stays in the cache however large the catalog is."""
    table = np.zeros((min(count, SPAN), 2), np.float32)
    both = table.view(np.uint64)
    block, gains = np.empty(BLOCK, np.uint32), np.empty(BLOCK, np.float32)
    numbers = np.empty(min(count, entries) + 1, np.uint32)
    sums = np.empty((2, len(numbers)), np.float32)
    found = first = 0
    for run in range(len(runs)):
        segment, term, address = runs[run, 0], runs[run, 1], runs[run, 2]
        lists.fetch(runs, run + 2)
        channel, idf = np.int64(terms[term] & np.uint64(1)), idfs[term]
        fixed, per_term = _damping(channel, averages)
        length = runs[run, 3]
        copy(np.int64(block.ctypes.data), address, 4 * length)
        for at in range(length):  # Apart from the loop below, so that it is vectorised.
            repeats = np.float32(np.int32(block[at] >> 12 & MOST_REPEATS))
            damping = fixed + per_term * np.float32(np.int32(block[at] & LONGEST))
            gains[at] = idf * repeats / (repeats + damping)
        for at in range(length):
            offset = numbers[np.uint32(found)] = np.uint32(block[at] >> 16)
            found += both[offset, 0] == 0
            table[offset, np.uint32(channel)] += gains[at]
        if run + 1 == len(runs) or runs[run + 1, 0] != segment:
            for i in range(first, found):
                offset = numbers[i]
                numbers[i] += segment * SPAN
                sums[TITLE, i], sums[TEXT, i] = table[offset, TITLE], table[offset, TEXT]
                both[offset, 0] = 0
            first = found
    return numbers[:found], sums


@kernel
def _damping(channel: Any, averages: tuple[float, float]) -> tuple[np.float32, np.float32]:
    """BM25's k1 * (1 - b + b * length / average), as a fixed part and a part for each term."""
    k1, b = K1[channel], B[channel]
    return np.float32(k1 * (1 - b)), np.float32(k1 * b / max(averages[channel], 1e-9))


@kernel
def _blend(
    title: np.float32, text: np.float32, best_title: np.float32, best_text: np.float32
) -> np.float32:
    weight = np.float32(TITLE_WEIGHT)
    return weight * (title / best_title) + (np.float32(1) - weight) * (text / best_text)


@kernel
def best(walked: Walk, allowed: NDArray[np.bool_], keys: NDArray[np.uint64], k: int) -> Numbers:
    """The k allowed products that did best in the walk."""
    _, _, numbers, scores, _ = walked
    if len(allowed):
        numbers, scores, passing = numbers.copy(), scores.copy(), 0
        for i in range(len(numbers)):
            numbers[passing], scores[passing] = numbers[i], scores[i]
            passing += allowed[numbers[i]]
        scores = scores[:passing]
    chosen = highest(scores, k)
    floor, lots = np.float32(np.inf), np.full(len(chosen), np.float32(2**24), np.float32)
    for index in chosen:
        floor = min(floor, scores[index])
    # Thousands can tie for the last places. Their ids' hashes choose, the same on every host.
    for i, index in enumerate(chosen):
        if scores[index] == floor and len(chosen) > k:
            lots[i] = keys[numbers[index]] >> np.uint64(40)
    drawn = highest(lots, k)
    for i in range(len(drawn)):
        drawn[i] = numbers[chosen[drawn[i]]]
    return drawn


@kernel
def signals(lexicon: Lexicon, walked: Walk, numbers: Numbers) -> Floats:
    """Exact scores from all of the query's terms, walked or not. See `lexical.SIGNALS`."""
    _, forward, _, _, averages = lexicon
    terms, idfs, _, _, leaders = walked
    keys = np.empty(len(numbers) + len(leaders), np.uint64)
    for i in range(len(keys)):
        keys[i] = numbers[i] if i < len(numbers) else leaders[i - len(numbers)]
    rows = _exact(forward, terms, idfs, averages, keys)
    totals, peaks = np.full(2, 1e-9, np.float32), np.empty(2, np.float32)
    for i in range(len(terms)):
        totals[terms[i] & np.uint64(1)] += idfs[i]
    for channel in range(2):
        peaks[channel] = WEAKEST_BEST[channel] * totals[channel]
        for i in range(len(rows)):
            peaks[channel] = max(peaks[channel], rows[i, 1 + channel])
    for i in range(len(numbers)):
        title, text = rows[i, 1], rows[i, 2]
        rows[i, 0] = _blend(title, text, peaks[TITLE], peaks[TEXT])
        rows[i, 3], rows[i, 4] = title / totals[TITLE], text / totals[TEXT]
    return rows[: len(numbers)]


@kernel
def _exact(
    forward: Tree,
    terms: NDArray[np.uint64],
    idfs: Floats,
    averages: tuple[float, float],
    numbers: NDArray[np.uint64],
) -> Floats:
    """Rows with each product's two BM25 scores, and the share of its title's terms that match."""
    addresses, sizes = find(forward, numbers)
    table = np.zeros(table_size(2 * len(terms)), np.uint32)
    low, mask = np.empty(len(terms), np.uint32), len(table) - 1
    for i in range(len(terms)):
        low[i] = terms[i]
        slot = low[i] >> 1 & mask
        while table[slot]:
            slot = slot + 1 & mask
        table[slot] = i + 1
    rows = np.zeros((len(numbers), 6), np.float32)
    repeats = np.zeros(len(terms) + 1, np.int32)
    likely = np.empty(sizes.sum() // 4 + 1, np.uint32)
    for row in range(len(numbers)):
        if row + 2 < len(numbers):
            for offset in range(0, min(sizes[row + 2], 1_024), 64):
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
        for index in likely[:matched]:
            times, channel = repeats[index], low[index - 1] & 1
            score = idfs[index - 1] * times / (times + (text_damping if channel else title_damping))
            title, text = title + score * (1 - channel), text + score * channel
            in_title += times * (1 - channel)
            repeats[index] = 0
        rows[row, 1], rows[row, 2], rows[row, 5] = title, text, in_title / max(title_length, 1)
    return rows
