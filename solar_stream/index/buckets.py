"""SOLAR's K inverted indexes, and the table from a product's doc id to its K buckets."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from solar_stream.index.pages import PagedTable
from solar_stream.index.postings import Entries, Names, Postings
from solar_stream.util import hashing
from solar_stream.util.database import Database, Transaction

SLOTS_PER_LIST = 8
"""How many neighbouring slots share one postings list.

LMDB's cost is per key, and a single bucket is small.
"""


def table_names(tables: int) -> tuple[str, str]:
    """Return the names of the postings table and the codes table in table set 0 or 1."""
    return f"postings {tables}", f"codes {tables}"


class BucketIndex:
    """One model's index from buckets to doc ids, and from doc ids to buckets.

    A *slot* is chunk * B + bucket, and a product's *code* is its K buckets. A postings list's name
    is slot // SLOTS_PER_LIST. An entry is slot % SLOTS_PER_LIST * span + doc id % span.
    """

    def __init__(self, db: Database, tables: int, seeds: Sequence[int], buckets: int) -> None:
        self.table, pages = table_names(tables)
        self._postings = Postings(db.tables[self.table])
        self.seeds = seeds
        self.count = buckets
        self.span = 2**16 if self.count <= 4_096 else 2**18
        """How many doc ids a segment has."""
        self._dtype = np.uint16 if self.count <= 2**16 else np.uint32
        self.codes = PagedTable(db.tables[pages], self._dtype, len(self.seeds))
        self._last_hashed = list[str](), np.empty((0, len(seeds)), self._dtype)

    def hash(self, ids: Sequence[str]) -> NDArray[Any]:
        """Return the code of each id, as an array of shape [ids, K]."""
        if (last := self._last_hashed)[0] != ids:  # New ids come twice: for codes and for postings.
            columns = [hashing.buckets(ids, seed, self.count) for seed in self.seeds]
            self._last_hashed = last = [*ids], np.array(columns, self._dtype).T
        return last[1]

    def add(self, txn: Transaction, ids: Mapping[int, str]) -> None:
        """Post products in their buckets. `ids` maps each doc id to its product's id."""
        for part in self._by_segment(ids):
            self._postings.add(txn, *part)

    def remove(self, txn: Transaction, ids: Mapping[int, str]) -> None:
        """Take products out of their buckets. `ids` maps each doc id to its product's id."""
        for part in self._by_segment(ids):
            self._postings.remove(txn, *part)

    def _by_segment(self, ids: Mapping[int, str]) -> Iterator[tuple[int, Names, Entries]]:
        if not ids:
            return
        slots = self.hash(list(ids.values())) + np.arange(len(self.seeds)) * self.count
        segments, offsets = np.divmod(np.array(list(ids)), self.span)
        for segment in sorted(set(segments.tolist())):
            here = segments == segment
            pairs = np.sort(slots[here] * self.span + offsets[here, None], axis=None)
            names, entries = np.divmod(pairs, SLOTS_PER_LIST * self.span)
            yield segment, names.astype(np.uint64), entries.astype(np.uint32)

    def everything(self, txn: Transaction) -> Iterator[tuple[NDArray[Any], NDArray[Any]]]:
        """Yield every posting, a list at a time, as parallel arrays of slots and doc ids."""
        for segment, name, entries in self._postings.everything(txn):
            within, offsets = np.divmod(entries.astype(np.int64), self.span)
            yield name * SLOTS_PER_LIST + within, segment * self.span + offsets
