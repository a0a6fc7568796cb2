"""The lexical matcher: BM25 (Robertson and Zaragoza, 2009) over two channels of terms."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from solar_stream import limits, terms, text
from solar_stream.index.lexicon import POSTING
from solar_stream.search.heap import push
from solar_stream.search.jit import kernel
from solar_stream.search.matcher import EVERYTHING, NO_NUMBERS, Context, Floats, Numbers

SIGNALS = ("score", "title", "text", "query in title", "query in text", "title in query")

K1 = (1.2, 1.2)
B = (0.75, 0.3)
TITLE_WEIGHT = 0.5
"""A product's score is its two BM25 scores, each as a share of the query's best, blended."""
WEAKEST_BEST = (0.3, 0.15)
"""But the best counts as at least this share of the query's total IDF. Or else one stray trigram,
being the best in its channel, would weigh as much as a whole word in the other."""

_LONGEST_WORDLIKE = 4  # 3d, ps5 and usb3 are words, though they hold digits.


class LexicalMatch:
    def __init__(self, context: Context) -> None:
        self._context = context
        query, catalog, txn = context.query, context.catalog, context.txn
        packed = terms.of_title(query) + terms.of_text(query) if isinstance(query, str) else b""
        wanted = np.unique(np.frombuffer(packed, "<u8"))
        postings, ends = catalog.lexicon.postings(txn, wanted)
        self._matched = bool(len(postings))
        if self._matched:
            size = catalog.size(txn)
            averages = np.array(catalog.lexicon.lengths(txn), np.float64) / size
            self._sums, self._touched, self._scales = _accumulate(
                wanted, postings, ends, size, averages, context.count
            )

    def candidates(self, depth: int) -> Numbers:
        if not self._matched:
            return NO_NUMBERS
        context = self._context
        keys = context.catalog.keys.read(context.txn, context.count)
        return _best(self._sums, self._touched, self._scales, context.allowed, keys, depth)

    def signals(self, numbers: Numbers) -> Floats:
        if not self._matched:
            return np.zeros((len(numbers), len(SIGNALS)), np.float32)
        return _signals(self._sums, self._scales, numbers)


def named_product(context: Context) -> int | None:
    """The product whose id the query is, unless that is an ordinary word or number in titles."""
    if not isinstance(context.query, str):
        return None
    query, catalog, txn = context.query.strip(), context.catalog, context.txn
    if not 0 < len(query.encode()) <= limits.ID_BYTES:
        return None
    found = catalog.present(txn, [query, query.upper(), query.lower()])
    if not found:
        return None
    number = query.replace(".", "").isdigit()
    code = len(query) > _LONGEST_WORDLIKE and not number and any(char.isdigit() for char in query)
    if not code and (words := text.words(query)):
        # A number in a description is chance, but a word in a field, such as a colour, is a match.
        hashed = np.array([*map(terms.title_word if number else terms.text_word, words)], np.uint64)
        if np.diff(catalog.lexicon.postings(txn, hashed)[1], prepend=0).all():
            return None
    return next(iter(found.values()))


def compile_kernels() -> None:
    nothing = np.empty(0, np.uint64)
    sums, touched, scales = _accumulate(
        nothing, np.frombuffer(b"", POSTING), np.empty(0, np.int64), 0, np.ones(2), 0
    )
    _signals(sums, scales, _best(sums, touched, scales, EVERYTHING, nothing, 1))


@kernel
def _accumulate(
    wanted: NDArray[np.uint64],
    postings: NDArray[Any],
    ends: NDArray[np.int64],
    size: int,
    averages: NDArray[np.float64],
    count: int,
) -> tuple[Floats, Numbers, Floats]:
    """For each number its two BM25 scores and the share of its title's terms that matched; the
    numbers that matched; and for each channel the best score and the query's total IDF."""
    sums = np.zeros((count, 3), np.float32)
    touched = np.empty(min(count, len(postings)) + 1, np.uint32)
    scales = np.full((2, 2), 1e-9, np.float32)
    found = start = 0
    for term in range(len(wanted)):
        channel, end = np.int64(wanted[term] & np.uint64(1)), ends[term]
        idf = np.float32(math.log1p((size - (end - start) + 0.5) / (end - start + 0.5)))
        scales[1, channel] += idf
        fixed = np.float32(K1[channel] * (1 - B[channel]))
        per_term = np.float32(K1[channel] * B[channel] / max(averages[channel], 1e-9))
        for at in range(start, end):
            posting = postings[at]
            number, frequency, length = (
                posting.number,
                np.float32(posting.frequency),
                np.float32(posting.length),
            )
            touched[found] = number
            found += sums[number, 0] + sums[number, 1] == 0
            sums[number, channel] += idf * frequency / (frequency + fixed + per_term * length)
            if channel == terms.TITLE:
                sums[number, 2] += frequency / length
        start = end
    scales[0, 0], scales[0, 1] = WEAKEST_BEST[0] * scales[1, 0], WEAKEST_BEST[1] * scales[1, 1]
    for number in touched[:found]:
        scales[0, 0] = max(scales[0, 0], sums[number, 0])
        scales[0, 1] = max(scales[0, 1], sums[number, 1])
    return sums, touched[:found], scales


@kernel
def _blend(
    title: np.float32, text: np.float32, best_title: np.float32, best_text: np.float32
) -> np.float32:
    return np.float32(TITLE_WEIGHT * title / best_title + (1 - TITLE_WEIGHT) * text / best_text)


@kernel
def _best(
    sums: Floats,
    touched: Numbers,
    scales: Floats,
    allowed: NDArray[np.bool_],
    keys: NDArray[np.uint64],
    k: int,
) -> Numbers:
    heap = np.full(k, -np.inf, np.float32)
    scores = np.full(len(touched), np.nan, np.float32)
    for i, number in enumerate(touched):
        if not len(allowed) or allowed[number]:
            scores[i] = _blend(sums[number, 0], sums[number, 1], scales[0, 0], scales[0, 1])
            if scores[i] > heap[0]:
                push(heap, scores[i])
    # Thousands can tie for the last places. Their ids' hashes choose, the same on every host.
    above, tied = touched[scores > heap[0]], touched[scores == heap[0]]
    return np.concatenate((above, tied[np.argsort(keys[tied])[: k - len(above)]]))


@kernel
def _signals(sums: Floats, scales: Floats, numbers: Numbers) -> Floats:
    rows = np.empty((len(numbers), len(SIGNALS)), np.float32)
    for i, number in enumerate(numbers):
        title, text = sums[number, 0], sums[number, 1]
        rows[i, 0] = _blend(title, text, scales[0, 0], scales[0, 1])
        rows[i, 1], rows[i, 2] = title, text
        rows[i, 3], rows[i, 4] = title / scales[1, 0], text / scales[1, 1]
        rows[i, 5] = sums[number, 2]
    return rows
