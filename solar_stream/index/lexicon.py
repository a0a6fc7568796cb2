"""The indexes of the lexical matcher: from a term to its products, and back."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from itertools import groupby
from typing import NamedTuple

import numpy as np

from solar_stream.analysis import terms
from solar_stream.analysis.analyzer import Analyzer, analyzer_for
from solar_stream.index import codes, vocabulary
from solar_stream.index.postings import Entries, Names, Postings
from solar_stream.schema import TITLE_WEIGHT
from solar_stream.util.database import Database, Transaction

POSTINGS, FORWARD = "terms", "terms by product"
TABLES = POSTINGS, FORWARD, vocabulary.TABLE, codes.TABLE

SPAN = 2**16
"""How many doc ids a segment has."""
DOC_SHIFT, REPEATS_SHIFT = 16, 12  # Where those parts of an entry begin. The length is lowest.
MOST_REPEATS, LONGEST = 2**4 - 1, 2**12 - 1
_PART_BITS = 20  # Enough to number the two fields of every product in a segment.
_WEIGHT_BITS, _BULK = 4, 1_024


class Document(NamedTuple):
    """The text of one product that the lexical index holds."""

    title: str
    texts: Sequence[tuple[int, str]]
    """The values of the searched fields, each after its weight."""
    codes: Sequence[str]


class Analysis(NamedTuple):
    """What the products of one segment put into the indexes."""

    segment: int
    names: Names
    entries: Entries
    forward: list[tuple[bytes, bytes]]
    lengths: list[int]
    """The total length that these products have in each of the two fields."""
    words: Mapping[str, str]
    """Maps each word's spelling to its normal form."""


class Lexicon:
    """The lexical index: postings to find candidates, a forward table to score them exactly, and
    the words and codes to look up.

    As in BM25F, a term counts as often as the weight of the product's field that has it, towards
    both its frequency and the length. A postings entry has 16 bits of the doc id, 4 for the term's
    frequency, and 12 for the length of the term's field.

    The forward table maps a doc id to the two lengths and the low bits of every term, as uint32s,
    and then to a byte for each term's weight.
    """

    def __init__(self, db: Database) -> None:
        self._db = db
        self.postings = Postings(db.tables[POSTINGS])
        self.vocabulary, self.codes = vocabulary.Vocabulary(db), codes.Codes(db)
        self._forward = db.tables[FORWARD]

    def language(self, txn: Transaction) -> str | None:
        """Return the language that the terms are of, or None if they have yet to be made."""
        language: str | None = self._db.get(txn, "language")
        return language

    def analyzer(self, txn: Transaction) -> Analyzer:
        return analyzer_for(self.language(txn) or "none")

    def version(self, txn: Transaction) -> int:
        """Return a number that grows whenever the terms change."""
        return int(self._db.get(txn, "terms version", 0))

    def lengths(self, txn: Transaction) -> list[int]:
        """Return the length of the whole catalog, for each field."""
        return list(self._db.get(txn, "lengths", (0, 0)))

    def holds(self, txn: Transaction, term: int, count: int) -> bool:
        """Return whether any product has the term. `count` is the number of doc ids."""
        return any(self.postings.has(txn, each, term) for each in range(-(-count // SPAN)))

    def forward(self, txn: Transaction) -> Iterator[tuple[bytes, bytes]]:
        """Iterate over the forward table's raw keys and rows."""
        return iter(txn.cursor(self._forward))

    def clear(self, txn: Transaction, language: str) -> None:
        """Remove every document. Those that are added next are read in this language."""
        for name in TABLES:
            txn.drop(self._db.tables[name], delete=False)
        self._db.put(txn, "lengths", (0, 0))
        self._db.put(txn, "language", language)
        self._db.put(txn, "terms version", self.version(txn) + 1)

    def change(
        self, txn: Transaction, old: Mapping[int, Document], new: Mapping[int, Document], count: int
    ) -> None:
        """Remove the `old` documents from the index and add the `new`. Both are by doc id, of which
        there are `count`."""
        if not old and not new:
            return
        lengths, analyzer, doubtful = np.array(self.lengths(txn)), self.analyzer(txn), set[str]()
        for each in analyse(analyzer, old):
            self.postings.remove(txn, each.segment, each.names, each.entries)
            for key, _ in each.forward:
                txn.delete(key, db=self._forward)
            lengths -= each.lengths
            doubtful.update(each.words.values())
        for each in analyse(analyzer, new):
            self.postings.add(txn, each.segment, each.names, each.entries)
            txn.cursor(self._forward).putmulti(each.forward)
            lengths += each.lengths
            self.vocabulary.add(txn, analyzer, each.words)
        gone = [word for word in doubtful if not self.holds(txn, terms.text_word(word), count)]
        self.vocabulary.remove(txn, analyzer, gone)
        changed = {n: () for n, each in old.items() if each.codes}
        self.codes.change(txn, changed | {n: each.codes for n, each in new.items() if each.codes})
        self._db.put(txn, "lengths", lengths.tolist())
        if len(new) >= _BULK:
            terms.clear_caches()
        self._db.put(txn, "terms version", self.version(txn) + 1)


def analyse(analyzer: Analyzer, documents: Mapping[int, Document]) -> Iterator[Analysis]:
    """Turn documents into postings entries and forward rows, one segment at a time."""
    for segment, doc_ids in groupby(sorted(documents), lambda doc_id: doc_id // SPAN):
        yield _analyse(analyzer, segment, {doc_id: documents[doc_id] for doc_id in doc_ids})


def _analyse(analyzer: Analyzer, segment: int, documents: Mapping[int, Document]) -> Analysis:
    made, split = terms.Terms(analyzer), analyzer.tokens
    of_value = cache(lambda text: b"".join(map(made.of_text, split(text))))  # Brands recur.
    parts, weights, packed = list[int](), list[int](), list[bytes]()
    for n, (title, texts, own_codes) in enumerate(documents.values()):
        tokens = split(title)
        named = b"".join([*map(made.of_text, tokens), *map(terms.packed_code, own_codes)])
        parts += 2 * n, 2 * n + 1  # A part is one field of one product.
        weights += 1, TITLE_WEIGHT
        packed += b"".join(map(made.of_title, tokens)), named
        for weight, text in texts:
            parts.append(2 * n + 1)
            weights.append(weight)
            packed.append(of_value(text))
    sizes = np.fromiter(map(len, packed), np.int64, len(packed)) // 8
    lengths = np.bincount(parts, sizes * np.array(weights)).astype(np.int64)
    hashes = np.frombuffer(b"".join(packed), terms.TERM)

    # Sorting (term, part, weight) as one number is several times faster than argsort.
    labels = np.array(parts, np.uint64) << _WEIGHT_BITS | np.array(weights, np.uint64)
    triples = np.sort(hashes << _PART_BITS + _WEIGHT_BITS | np.repeat(labels, sizes))
    pairs = triples >> _WEIGHT_BITS
    starts = np.flatnonzero(np.diff(pairs, prepend=~pairs[:1]))
    repeats = np.add.reduceat((triples & 2**_WEIGHT_BITS - 1).view(np.int64), starts)
    pairs = pairs[starts]
    doc_bits = np.repeat(np.array(list(documents)) % SPAN, 2) << DOC_SHIFT
    entries = (doc_bits | lengths.clip(max=LONGEST))[(pairs & 2**_PART_BITS - 1).view(np.int64)]
    entries |= repeats.clip(max=MOST_REPEATS) << REPEATS_SHIFT

    low, heads = hashes.astype(np.uint32).tobytes(), lengths.astype("<u4").view("V8").tolist()
    each_weight = np.repeat(np.array(weights, np.uint8), sizes).tobytes()
    ends = np.cumsum(np.bincount(parts, sizes))[1::2].astype(np.int64).tolist()
    forward = [
        (doc_id.to_bytes(8), head + low[4 * start : 4 * end] + each_weight[start:end])
        for doc_id, head, start, end in zip(documents, heads, [0, *ends], ends, strict=False)
        if end > start
    ]
    totals = lengths.reshape(-1, 2).sum(axis=0).tolist()
    names = pairs >> _PART_BITS
    return Analysis(segment, names, entries.astype(np.uint32), forward, totals, made.words)
