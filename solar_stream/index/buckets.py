"""SOLAR's K inverted indexes, and the table from a product's number to its K buckets."""

import threading
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from solar_stream import hashing
from solar_stream.config import Config
from solar_stream.database import Database, Transaction

_PAGE = 1_024  # Products in a page of the table.
_BLOCK = 256  # Products in a block of postings, on average.


def table_names(config: Config) -> tuple[str, str]:
    return f"postings {config.model_id}", f"codes {config.model_id}"


class BucketIndex:
    """A *slot* is chunk * B + bucket, and a product's *code* is its K buckets.

    Postings map (block, slot) to packed uint32 product numbers. A product's block follows from
    its number, so blocks stay small and a reader can work out every key without a scan.

    An id keeps its number for good, so a code never changes and the table only grows at its
    end. That lets every thread share one copy in memory, whichever transaction it reads in.
    """

    def __init__(self, db: Database, config: Config) -> None:
        self._postings, self._pages = (db.tables[name] for name in table_names(config))
        self._seeds = config.seeds
        self._buckets = config.model.buckets
        self._block_span = _BLOCK * self._buckets
        self._dtype = np.uint16 if self._buckets <= 2**16 else np.uint32
        self._codes: NDArray[Any] = np.empty((0, len(self._seeds)), self._dtype)
        self._loaded = 0
        self._loading = threading.Lock()

    def hash(self, ids: Sequence[str]) -> NDArray[Any]:
        """[ids, K] The code of each id."""
        columns = [hashing.buckets(ids, seed, self._buckets) for seed in self._seeds]
        return np.array(columns, self._dtype).T

    def register(self, txn: Transaction, first: int, ids: Sequence[str]) -> None:
        """Store the codes of ids that were given the numbers from `first` on."""
        codes = self.hash(ids)
        while len(codes):
            room = _PAGE - first % _PAGE
            key = (first // _PAGE).to_bytes(4)
            txn.put(key, txn.get(key, b"", self._pages) + codes[:room].tobytes(), db=self._pages)
            first, codes = first + room, codes[room:]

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

    def codes(self, txn: Transaction, count: int) -> NDArray[Any]:
        """[count, K] The code of every number, reading only the pages that are new."""
        if count > self._loaded:
            with self._loading:
                self._load(txn, count)
        return self._codes[:count]

    def _load(self, txn: Transaction, count: int) -> None:
        if count > len(self._codes):
            grown = np.empty((count + count // 4, len(self._seeds)), self._dtype)
            grown[: self._loaded] = self._codes[: self._loaded]
            self._codes = grown
        for page in range(self._loaded // _PAGE, -(-count // _PAGE)):
            stored = np.frombuffer(txn.get(page.to_bytes(4), b"", self._pages), self._dtype)
            codes = stored.reshape(-1, len(self._seeds))
            self._codes[page * _PAGE : page * _PAGE + len(codes)] = codes
        self._loaded = max(self._loaded, count)


def _keys(blocks: int | NDArray[np.int64], slots: NDArray[np.int64]) -> Any:
    """Eight bytes for each slot, in lists shaped like `slots`."""
    return (blocks << 32 | slots).astype(">u8", order="C").view("V8").tolist()
