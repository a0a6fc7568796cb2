"""A product's history under all queries, in the fixed layout that a kernel reads in place."""

import struct
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Self

from solar_stream.analysis import text
from solar_stream.index.clicks.caps import Budget
from solar_stream.records import Query
from solar_stream.util import hashing
from solar_stream.util.remembering import remembered

FILTER_BYTES = 32
LONGEST = 12  # No word counts for more letters than this.
STEM = 4  # Words are compared by their first letters, which forgives most endings and typos.
_EVERY_WORD = 256**FILTER_BYTES - 1

_FORMAT_1 = struct.Struct("<ddQ")
_LAYOUT = struct.Struct(f"<ddQQ{FILTER_BYTES}s{FILTER_BYTES}sdQ")
COUNT_AT, TIME_AT, EVENTS_AT, QUERIES_AT, ONCE_AT = 0, 8, 16, 24, 32
TWICE_AT = ONCE_AT + FILTER_BYTES
"""The byte offsets of the values. A row of format 1 ends before `QUERIES_AT`."""


def word_bits(query: Query) -> bytes:
    """Return three bytes for each of a query's words: its length, and its two bits in a filter."""
    return _bits_of_all(query) if isinstance(query, str) else b""


@remembered
def _bits_of_all(query: str) -> bytes:
    return b"".join(map(_bits_of, text.words(query)))


@lru_cache(maxsize=1 << 15)
def _bits_of(word: str) -> bytes:
    return bytes([min(len(word), LONGEST)]) + hashing.key(word[:STEM]).to_bytes(8)[:2]


def filter_of(query: Query) -> int:
    """Return the Bloom filter of a query's words."""
    found = word_bits(query)
    return sum(1 << bit for bit in {*found[1::3], *found[2::3]})


@dataclass(slots=True)
class History:
    """What has led to one product, not counting the votes that were past a cap."""

    popularity: float = 0.0
    """Its votes, decayed to `time`."""
    time: float = 0.0
    events: int = 0
    queries: int = 0
    once: int = 0
    """A Bloom filter of the words of those queries."""
    twice: int = 0
    """The same, of the words that were in two of them. So a search can tell whether a word has led
    here under any query other than its own."""
    budget: Budget = field(default_factory=Budget)

    def add_query(self, words: int) -> None:
        self.queries += 1
        self.twice |= self.once & words
        self.once |= words

    def pack(self) -> bytes:
        filters = (bits.to_bytes(FILTER_BYTES, "little") for bits in (self.once, self.twice))
        counts = self.popularity, self.time, self.events, self.queries
        return _LAYOUT.pack(*counts, *filters, self.budget.spent, self.budget.turn)

    @classmethod
    def unpack(cls, packed: bytes) -> Self:
        if len(packed) == _FORMAT_1.size:  # It has no words, so none is ruled out.
            popularity, time, events = _FORMAT_1.unpack(packed)
            return cls(popularity, time, events, events, _EVERY_WORD, _EVERY_WORD)
        popularity, time, events, queries, once, twice, *budget = _LAYOUT.unpack(packed)
        once, twice = int.from_bytes(once, "little"), int.from_bytes(twice, "little")
        return cls(popularity, time, events, queries, once, twice, Budget(*budget))
