"""Maps a build's labels to this node's doc ids, and back.

A build identifies products by their keys, the hashes of their ids, because doc ids differ from node
to node.
"""

import threading
from collections import deque
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from solar_stream.index.catalog import Catalog
from solar_stream.util.database import Transaction

AT_ONCE = 64
"""The most new products that are given labels in one step."""
_RETRIED = 1_024
_ADMITTED = 4_096  # In one call, so that a large import delays neither a start nor a reload.


class Assignment(NamedTuple):
    """The mapping in both directions, with -1 for none.

    Either array may be longer than a reader's view of the catalog, and name products that it lacks.
    """

    doc_ids: NDArray[np.int64]
    """The doc id of each label. It ends at the last label that had been given out when this
    assignment was made, so its length tells a reader which labels it may use."""
    labels: NDArray[np.int32]
    """The label of each doc id. Labels that are given out later may appear in it."""


def grown(array: NDArray[Any], rows: int, fill: int) -> NDArray[Any]:
    """Return the array, or a padded copy if it has fewer than `rows` rows. Readers may go on using
    the old one."""
    if rows <= len(array):
        return array
    larger = np.full((rows + rows // 4, *array.shape[1:]), fill, array.dtype)
    larger[: len(array)] = array
    return larger


class LabelMap:
    """Keeps a build's `Assignment` up to date as products join the catalog.

    `keys` has the key of each label's product. `admit`, if given, is called with the title of a
    product that the build lacks. It returns the next free label, or None if the title is of no use.
    """

    def __init__(self, keys: NDArray[np.uint64], admit: Callable[[str], int | None] | None) -> None:
        self._order = np.argsort(keys).astype(np.int32)
        self._keys, self._admit = keys[self._order], admit
        self._room = np.full(len(keys), -1)
        self.assignment = Assignment(self._room, np.empty(0, np.int32))
        self._covered = 0
        self._arrived: deque[int] = deque()
        self._waiting: deque[int] = deque()
        """Doc ids that got no label, because the product was removed or its title was of no use.
        Either can change, so they are retried."""
        self._version = self._due = 0
        self._changing = threading.Lock()

    def follow_if_few(self, catalog: Catalog, txn: Transaction, count: int) -> None:
        """Label new products just before a search, if there are only a few. After a large import it
        leaves the work to `follow`."""
        if 0 < count - self._covered + len(self._arrived) <= AT_ONCE:
            self._step(catalog, txn)

    def follow(self, catalog: Catalog) -> None:
        """Catch up with the catalog, or get some way towards it, in short transactions."""
        enough = len(self.assignment.doc_ids) + _ADMITTED
        while len(self.assignment.doc_ids) < enough:
            with catalog.db.read() as txn:
                self._step(catalog, txn)
                if not self._arrived:
                    self._retry(catalog, txn)
                    return

    def _step(self, catalog: Catalog, txn: Transaction) -> None:
        with self._changing:
            if (count := catalog.doc_id_count(txn)) > self._covered:
                self._cover(catalog.keys.read(txn, count))
            for _ in range(min(AT_ONCE, len(self._arrived))):
                self._place(catalog, txn, self._arrived[0])
                self._arrived.popleft()  # Only now, so that a search waits for it.

    def _cover(self, keys: NDArray[np.uint64]) -> None:
        doc_ids, new = np.arange(self._covered, len(keys)), keys[self._covered :]
        at = np.searchsorted(self._keys, new).clip(max=len(self._keys) - 1)
        known = self._keys[at] == new
        assignment = self.assignment._replace(labels=grown(self.assignment.labels, len(keys), -1))
        labels = assignment.labels[doc_ids[known]] = self._order[at[known]]
        assignment.doc_ids[labels] = doc_ids[known]
        if self._admit:
            self._arrived.extend(doc_ids[~known].tolist())
        self.assignment, self._covered = assignment, len(keys)

    def _place(self, catalog: Catalog, txn: Transaction, doc_id: int) -> None:
        product = catalog.record(txn, doc_id)
        label = self._admit(product.title) if self._admit and product and product.title else None
        if label is None:
            self._waiting.append(doc_id)
            return
        self._room = grown(self._room, label + 1, -1)
        self._room[label], self.assignment.labels[doc_id] = doc_id, label
        self.assignment = Assignment(self._room[: label + 1], self.assignment.labels)

    def _retry(self, catalog: Catalog, txn: Transaction) -> None:
        """Try again to label some of the waiting products. Each change to the catalog earns them
        all one more try."""
        with self._changing:
            if txn.id() != self._version:
                self._version, self._due = txn.id(), len(self._waiting)
            count = min(self._due, _RETRIED)
            self._due -= count
        for _ in range(count):
            with self._changing:
                if self._waiting:
                    self._place(catalog, txn, self._waiting.popleft())
