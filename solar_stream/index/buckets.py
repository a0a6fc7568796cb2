"""SOLAR's K inverted indexes, and the table from a product's number to its K buckets."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from solar_stream import hashing
from solar_stream.config import Config
from solar_stream.database import Database, Transaction
from solar_stream.index.pages import PagedTable

_BLOCK = 256  # Products in a block of postings, on average.


def table_names(config: Config) -> tuple[str, str]:
    return f"postings {config.model_id}", f"codes {config.model_id}"


class BucketIndex:
    """A *slot* is chunk * B + bucket, and a product's *code* is its K buckets.

    Postings map (block, slot) to packed uint32 product numbers. A product's block follows from
    its number, so blocks stay small and a reader can work out every key without a scan.
    """

    def __init__(self, db: Database, config: Config) -> None:
        self._postings, pages = (db.tables[name] for name in table_names(config))
        self._seeds = config.seeds
        self._buckets = config.model.buckets
        self._block_span = _BLOCK * self._buckets
        self._dtype = np.uint16 if self._buckets <= 2**16 else np.uint32
        self.codes = PagedTable(pages, self._dtype, len(self._seeds))

    def hash(self, ids: Sequence[str]) -> NDArray[Any]:
        """[ids, K] The code of each id."""
        columns = [hashing.buckets(ids, seed, self._buckets) for seed in self._seeds]
        return np.array(columns, self._dtype).T

    def add(self, txn: Transaction, ids: Mapping[int, str]) -> None:
        for key, numbers in self._by_key(ids).items():
            block = txn.get(key, b"", self._postings) + np.array(numbers, "<u4").tobytes()
            txn.put(key, block, db=self._postings)

    def remove(self, txn: Transaction, ids: Mapping[int, str]) -> None:
        for key, numbers in self._by_key(ids).items():
            block = np.frombuffer(txn.get(key, b"", self._postings), "<u4")
            txn.put(key, block[~np.isin(block, numbers)].tobytes(), db=self._postings)

    def _by_key(self, ids: Mapping[int, str]) -> dict[bytes, list[int]]:
        slots = self.hash(list(ids.values())) + np.arange(len(self._seeds)) * self._buckets
        blocks = np.array(list(ids), np.int64)[:, None] // self._block_span
        grouped = defaultdict(list)
        for number, keys in zip(ids, _keys(blocks, slots), strict=True):
            for key in keys:
                grouped[key].append(number)
        return grouped

    def postings(
        self, txn: Transaction, slots: NDArray[np.int64], count: int
    ) -> NDArray[np.uint32]:
        """The products in these slots, with repeats. `count` is how many numbers are in use."""
        cursor = txn.cursor(self._postings)
        found = [
            numbers
            for block in range(-(-count // self._block_span))
            for _, numbers in cursor.getmulti(_keys(block, slots))
        ]
        return np.frombuffer(b"".join(found), np.uint32)


def _keys(blocks: int | NDArray[np.int64], slots: NDArray[np.int64]) -> Any:
    """Eight bytes for each slot, in lists shaped like `slots`."""
    return (blocks << 32 | slots).astype(">u8", order="C").view("V8").tolist()
