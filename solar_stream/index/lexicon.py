"""The postings of the lexical matcher."""

from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from solar_stream import terms
from solar_stream.database import Database, Transaction

TABLE = "terms"

POSTING = np.dtype([("number", "<u4"), ("frequency", "<u2"), ("length", "<u2")])
"""`length` is how many terms the product has in that channel, which BM25 needs beside each."""

_BLOCK = 2_040 * POSTING.itemsize  # Four pages of LMDB, with their header.
_OPEN = 2**32 - 1


class Document(NamedTuple):
    title: str
    text: str
    """The searched fields."""


class Lexicon:
    """Maps (term, bound) to a block of postings: those with numbers up to the bound that no earlier
    block of the term covers. So a change reads and writes one bounded block for each term."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self._table = db.tables[TABLE]

    def lengths(self, txn: Transaction) -> list[int]:
        """The number of terms in the whole catalog, for each channel."""
        return list(self._db.get(txn, "lengths", (0, 0)))

    def postings(
        self, txn: Transaction, wanted: NDArray[np.uint64]
    ) -> tuple[NDArray[Any], NDArray[np.int64]]:
        """The postings of the terms, one after another, and where those of each term end."""
        cursor = txn.cursor(self._table)
        blocks, ends, size = [], [], 0
        for prefix in _prefixes(wanted):
            more = cursor.set_range(prefix)
            while more and cursor.key().startswith(prefix):
                blocks.append(cursor.value())
                size += len(blocks[-1])
                more = cursor.next()
            ends.append(size // POSTING.itemsize)
        return np.frombuffer(b"".join(blocks), POSTING), np.array(ends, np.int64)

    def everything(self, txn: Transaction) -> Iterator[tuple[int, NDArray[Any]]]:
        for key, block in txn.cursor(self._table):
            yield int.from_bytes(key[:8]), np.frombuffer(block, POSTING)

    def change(
        self, txn: Transaction, old: Mapping[int, Document], new: Mapping[int, Document]
    ) -> None:
        lengths = np.array(self.lengths(txn))
        for documents, sign in ((old, -1), (new, 1)):
            if documents:
                found, postings, length = analyse(documents)
                self._write(txn, found, postings, adding=sign > 0)
                lengths += sign * length
        if old or new:
            self._db.put(txn, "lengths", lengths.tolist())

    def _write(
        self, txn: Transaction, found: NDArray[np.uint64], postings: NDArray[Any], *, adding: bool
    ) -> None:
        starts = np.flatnonzero(np.diff(found, prepend=~found[:1]))
        numbers, packed, size = postings["number"], postings.tobytes(), POSTING.itemsize
        cursor = txn.cursor(self._table)
        spans = pairwise([*starts.tolist(), len(found)])
        for prefix, (start, end) in zip(_prefixes(found[starts]), spans, strict=True):
            while start < end:
                here = cursor.set_range(prefix + int(numbers[start]).to_bytes(4))
                if here and cursor.key().startswith(prefix):
                    bound, block = int.from_bytes(cursor.key()[8:]), cursor.value()
                else:
                    bound, block = _OPEN, b""
                stop = (
                    end
                    if bound == _OPEN
                    else start + int(np.searchsorted(numbers[start:end], bound, "right"))
                )
                if adding:
                    block += packed[start * size : stop * size]
                else:
                    block = without(np.frombuffer(block, POSTING), numbers[start:stop])
                self._store(txn, prefix, bound, block)
                start = stop

    def _store(self, txn: Transaction, prefix: bytes, bound: int, block: bytes) -> None:
        if len(block) > _BLOCK:
            postings = np.frombuffer(block, POSTING)
            block = postings[np.argsort(postings["number"])].tobytes()
        while len(block) > _BLOCK:
            full, block = block[:_BLOCK], block[_BLOCK:]
            last = int(np.frombuffer(full, POSTING)["number"][-1])
            txn.put(prefix + last.to_bytes(4), full, db=self._table)
        if block:
            txn.put(prefix + bound.to_bytes(4), block, db=self._table)
        else:
            txn.delete(prefix + bound.to_bytes(4), db=self._table)


def without(entries: NDArray[Any], numbers: NDArray[Any]) -> bytes:
    """The entries that belong to none of these products."""
    held = entries["number"]
    return entries[held != numbers[0] if len(numbers) == 1 else ~np.isin(held, numbers)].tobytes()


def analyse(
    documents: Mapping[int, Document],
) -> tuple[NDArray[np.uint64], NDArray[Any], NDArray[np.int64]]:
    """The documents' postings in order of term and number, the term of each, and their lengths."""
    numbers = sorted(documents)
    parts = [
        part
        for title, text in map(documents.__getitem__, numbers)
        for part in (terms.of_title(title), terms.of_text(f"{title} {text}"))
    ]
    lengths = np.fromiter(map(len, parts), np.int64, len(parts)) // 8
    found = np.frombuffer(b"".join(parts), "<u8")
    order = np.argsort(found, kind="stable")
    found, part = found[order], np.repeat(np.arange(len(parts)), lengths)[order]
    starts = np.flatnonzero(
        (np.diff(found, prepend=found[:1]) != 0) | (np.diff(part, prepend=-1) != 0)
    )
    postings = np.empty(len(starts), POSTING)
    postings["number"] = np.array(numbers)[part[starts] // 2]
    postings["frequency"] = np.diff(starts, append=len(found)).clip(max=2**16 - 1)
    postings["length"] = lengths[part[starts]].clip(max=2**16 - 1)
    return found[starts], postings, lengths.reshape(-1, 2).sum(axis=0)


def _prefixes(found: NDArray[np.uint64]) -> list[bytes]:
    return list(found.astype(">u8").view("V8").tolist())
