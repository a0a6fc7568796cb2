"""A table with a row for each doc id, stored in pages and mirrored in memory."""

import threading
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from solar_stream.util.database import Table, Transaction

_PAGE = 1_024


class PagedTable:
    """An append-only array in LMDB, with one row for each doc id.

    A product keeps its doc id for good, and its row is written once, when the doc id is assigned.
    So every thread can share one copy in memory, whichever transaction it reads in.
    """

    def __init__(self, table: Table, dtype: DTypeLike, *shape: int) -> None:
        self._table = table
        self._rows: NDArray[Any] = np.empty((0, *shape), dtype)
        self._loaded = 0
        self._loading = threading.Lock()

    def append(self, txn: Transaction, first: int, rows: NDArray[Any]) -> None:
        """Store the rows of new doc ids, starting with the doc id `first`."""
        while len(rows):
            room = _PAGE - first % _PAGE
            key = (first // _PAGE).to_bytes(4)
            txn.put(key, txn.get(key, b"", self._table) + rows[:room].tobytes(), db=self._table)
            first, rows = first + room, rows[room:]

    def read(self, txn: Transaction, count: int) -> NDArray[Any]:
        """Return the first `count` rows, loading only the pages that are not yet in memory."""
        if count > self._loaded:
            with self._loading:
                self._load(txn, count)
        return self._rows[:count]

    def _load(self, txn: Transaction, count: int) -> None:
        dtype, shape = self._rows.dtype, self._rows.shape[1:]
        if count > len(self._rows):
            grown = np.empty((count + count // 4, *shape), dtype)
            grown[: self._loaded] = self._rows[: self._loaded]
            self._rows = grown
        for page in range(self._loaded // _PAGE, -(-count // _PAGE)):
            rows = np.frombuffer(txn.get(page.to_bytes(4), b"", self._table), dtype)
            rows = rows.reshape(-1, *shape)
            self._rows[page * _PAGE : page * _PAGE + len(rows)] = rows
        self._loaded = max(self._loaded, count)
