"""Postings lists in LMDB, for both terms and buckets. Entries are 32 bits, in no order.

A key is 64 bits, big-endian: a *segment* of doc ids, the list's *name*, and a *block*. The segment
comes first, so that an import only ever dirties the pages of the newest one.

Block 0 is the *head*: the number of other blocks, then the entries that do not yet fill one. Every
other block is exactly full. So the head alone gives a list's length, and an append reads no more.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from solar_stream.util.database import Table, Transaction

NAME_BITS, BLOCK_BITS = 38, 10
BLOCK = 1_020
"""The number of entries in a block. With LMDB's header they fill a page."""

Names: TypeAlias = NDArray[np.uint64]
Entries: TypeAlias = NDArray[np.uint32]

_BYTES = 4 * BLOCK
_EMPTY = bytes(4)


def head_key(segment: int, name: Any) -> Any:
    """Return the key of a list's head, for one name or an array. Block n has this key plus n."""
    return (np.uint64(segment) << np.uint64(NAME_BITS) | name) << np.uint64(BLOCK_BITS)


class Postings:
    """A table of postings lists.

    `add` and `remove` take parallel arrays: the entries, and the name of each entry's list. They
    must be sorted by name.
    """

    def __init__(self, table: Table) -> None:
        self._table = table

    def add(self, txn: Transaction, segment: int, names: Names, entries: Entries) -> None:
        """Append each entry to its list in the segment."""
        keys, bounds = _grouped(segment, names)
        cursor, packed = txn.cursor(self._table), entries.tobytes()
        heads = dict(cursor.getmulti(keys))
        rows = [
            (key, heads.get(key, _EMPTY) + packed[start:end])
            for key, (start, end) in zip(keys, pairwise((4 * bounds).tolist()), strict=True)
        ]
        for at in [at for at, (_, head) in enumerate(rows) if len(head) > _BYTES]:
            key, head = rows[at]
            rows[at], *full_blocks = _blocks(key, head[4:], _full_blocks(head))
            rows += full_blocks
        cursor.putmulti(rows)

    def remove(self, txn: Transaction, segment: int, names: Names, entries: Entries) -> None:
        """Remove each entry from its list in the segment."""
        keys, bounds = _grouped(segment, names)
        for key, (start, end) in zip(keys, pairwise(bounds.tolist()), strict=True):
            stored = self._read(txn, key)
            gone = (
                stored == entries[start]
                if end == start + 1
                else np.isin(stored, entries[start:end])
            )
            # The last entries fill the holes, so that most blocks stay as they are.
            size = len(stored) - np.count_nonzero(gone)
            kept = stored[:size].copy()
            kept[gone[:size]] = stored[size:][~gone[size:]]
            before, after = (dict(_blocks(key, each.tobytes())) for each in (stored, kept))
            for block, old in before.items():
                if not size or block not in after:
                    txn.delete(block, db=self._table)
                elif after[block] != old:
                    txn.put(block, after[block], db=self._table)

    def has(self, txn: Transaction, segment: int, name: int) -> bool:
        """Return whether one list has any entry in one segment."""
        key = (segment << NAME_BITS | name) << BLOCK_BITS
        return txn.get(key.to_bytes(8), db=self._table) is not None

    def read(self, txn: Transaction, segment: int, name: int) -> Entries:
        """Return all the entries of one list in one segment."""
        return self._read(txn, int(head_key(segment, np.uint64(name))).to_bytes(8))

    def everything(self, txn: Transaction) -> Iterator[tuple[int, int, Entries]]:
        """Yield every list as (segment, name, entries)."""
        for key in txn.cursor(self._table).iternext(values=False):
            rest, block = divmod(int.from_bytes(key), 2**BLOCK_BITS)
            if not block:
                yield rest >> NAME_BITS, rest % 2**NAME_BITS, self._read(txn, key)

    def _read(self, txn: Transaction, key: bytes) -> Entries:
        head = txn.get(key, _EMPTY, self._table)
        blocks = [txn.get(_key(key, 1 + n), b"", self._table) for n in range(_full_blocks(head))]
        return np.frombuffer(b"".join([*blocks, head[4:]]), np.uint32)


def _grouped(segment: int, names: Names) -> tuple[list[bytes], NDArray[np.int64]]:
    """Return the head key of each distinct name, and where its entries start and end."""
    starts = np.flatnonzero(np.diff(names, prepend=~names[:1]))
    keys = head_key(segment, names[starts]).astype(">u8").view("V8").tolist()
    return keys, np.append(starts, len(names))


def _blocks(key: bytes, packed: bytes, full_blocks: int = 0) -> list[tuple[bytes, bytes]]:
    """Split entries into (key, value) rows: the head, and then the full blocks.

    The list already has `full_blocks` blocks before these entries.
    """
    full = len(packed) // _BYTES
    head = (full_blocks + full).to_bytes(4, "little") + packed[full * _BYTES :]
    blocks = (packed[n * _BYTES : (n + 1) * _BYTES] for n in range(full))
    return [
        (key, head),
        *((_key(key, n), block) for n, block in enumerate(blocks, full_blocks + 1)),
    ]


def _full_blocks(head: bytes) -> int:
    return int.from_bytes(head[:4], "little")


def _key(head: bytes, block: int) -> bytes:
    return (int.from_bytes(head) + block).to_bytes(8)
