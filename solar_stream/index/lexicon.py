"""The indexes of the lexical matcher: from a term to its products, and back."""

from collections.abc import Iterator, Mapping
from itertools import groupby
from typing import NamedTuple

import numpy as np

from solar_stream.analysis import terms
from solar_stream.index.postings import Entries, Names, Postings
from solar_stream.util.database import Database, Transaction

POSTINGS, FORWARD = "terms", "terms by product"

SPAN = 2**16
"""How many doc ids a segment has."""
DOC_SHIFT, REPEATS_SHIFT = 16, 12  # Where those parts of an entry begin. The length is lowest.
MOST_REPEATS, LONGEST = 2**4 - 1, 2**12 - 1
_PART_BITS = 20  # Enough to number the two fields of every product in a segment.
_BULK = 1_024


class Document(NamedTuple):
    """The text of one product that the lexical index holds."""

    title: str
    text: str
    """The values of the searched fields, joined."""


class Analysis(NamedTuple):
    """What the products of one segment put into the indexes."""

    segment: int
    names: Names
    entries: Entries
    forward: list[tuple[bytes, bytes]]
    lengths: list[int]
    """The total number of terms that these products have in each of the two fields."""


class Lexicon:
    """The lexical index: postings to find candidates, and a forward table to score them exactly.

    A postings entry has 16 bits of the doc id, 4 for the term frequency, and 12 for how many terms
    the product has in that field.

    The forward table maps a doc id to uint32s: how many terms the title has, then the low 32 bits
    of every term, the title's first.
    """

    def __init__(self, db: Database) -> None:
        self._db = db
        self.postings = Postings(db.tables[POSTINGS])
        self._forward = db.tables[FORWARD]

    def lengths(self, txn: Transaction) -> list[int]:
        """Return the number of terms in the whole catalog, for each field."""
        return list(self._db.get(txn, "lengths", (0, 0)))

    def holds(self, txn: Transaction, term: int, count: int) -> bool:
        """Return whether any product has the term. `count` is the number of doc ids."""
        return any(len(self.postings.read(txn, each, term)) for each in range(-(-count // SPAN)))

    def forward(self, txn: Transaction) -> Iterator[tuple[bytes, bytes]]:
        """Iterate over the forward table's raw keys and rows."""
        return iter(txn.cursor(self._forward))

    def change(
        self, txn: Transaction, old: Mapping[int, Document], new: Mapping[int, Document]
    ) -> None:
        """Remove the `old` documents from the index and add the `new`. Both are by doc id."""
        if not old and not new:
            return
        lengths = np.array(self.lengths(txn))
        for each in analyse(old):
            self.postings.remove(txn, each.segment, each.names, each.entries)
            for key, _ in each.forward:
                txn.delete(key, db=self._forward)
            lengths -= each.lengths
        for each in analyse(new):
            self.postings.add(txn, each.segment, each.names, each.entries)
            txn.cursor(self._forward).putmulti(each.forward)
            lengths += each.lengths
        self._db.put(txn, "lengths", lengths.tolist())
        if len(new) >= _BULK:
            terms.clear_caches()


def analyse(documents: Mapping[int, Document]) -> Iterator[Analysis]:
    """Turn documents into postings entries and forward rows, one segment at a time."""
    for segment, doc_ids in groupby(sorted(documents), lambda doc_id: doc_id // SPAN):
        yield _analyse(segment, {doc_id: documents[doc_id] for doc_id in doc_ids})


def _analyse(segment: int, documents: Mapping[int, Document]) -> Analysis:
    parts = [
        part
        for title, text in documents.values()
        for part in (terms.of_title(title), terms.of_text(f"{title} {text}"))
    ]
    lengths = np.fromiter(map(len, parts), np.int64, len(parts)) // 8
    found = np.frombuffer(b"".join(parts), terms.TERM)
    # Sorting (term, part) as one number is several times faster than argsort.
    pairs = found << _PART_BITS | np.repeat(np.arange(len(parts), dtype=np.uint64), lengths)
    pairs, repeats = np.unique(pairs, return_counts=True)
    doc_bits = np.repeat(np.array(list(documents)) % SPAN, 2) << DOC_SHIFT
    entries = (doc_bits | lengths.clip(max=LONGEST))[(pairs & 2**_PART_BITS - 1).view(np.int64)]
    entries |= repeats.clip(max=MOST_REPEATS) << REPEATS_SHIFT

    low, ends = found.astype(np.uint32).tobytes(), (4 * np.cumsum(lengths)[1::2]).tolist()
    rows = zip(documents, lengths[::2].tolist(), [0, *ends], ends, strict=False)
    forward = [
        (doc_id.to_bytes(8), title.to_bytes(4, "little") + low[start:end])
        for doc_id, title, start, end in rows
        if end > start
    ]
    totals = lengths.reshape(-1, 2).sum(axis=0).tolist()
    return Analysis(segment, pairs >> _PART_BITS, entries.astype(np.uint32), forward, totals)
