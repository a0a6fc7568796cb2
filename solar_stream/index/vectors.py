"""The products' vectors of meaning, and which products still need one.

| Table | Key | Value |
|---|---|---|
| `vectors` | a doc id | the hash of the text that was encoded, a float32 scale, and int8 values |
| `signs` | a page of doc ids | a row of bits for each: its values' signs, or zeros if it has none |
| `outdated` | a doc id | nothing. Its text has changed since the encoder passed it |
"""

import struct
from collections.abc import Mapping
from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from solar_stream.util import hashing
from solar_stream.util.database import Database, Transaction

TABLES = VECTORS, SIGNS, _OUTDATED = "vectors", "signs", "outdated"
PAGE = 256
HEAD = struct.Struct("<Qf")
_STATE, _PROBLEM = "vectors", "encoder's problem"


class State(NamedTuple):
    """What the vectors were made with, and how far that has got."""

    model: str = ""
    checksum: str = ""
    reached: int = 0
    """The encoder has passed every doc id below this."""
    total: bytes = b""
    """The sum of all the vectors, as float64."""


class Vectors:
    """A product has the vector of its present text, or none. Until `start`, it costs nothing."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self._vectors, self._signs, self._outdated = (db.tables[name] for name in TABLES)

    def state(self, txn: Transaction) -> State:
        return State(*self._db.get(txn, _STATE, ()))

    def start(self, txn: Transaction, model: str, checksum: str, size: int) -> None:
        """Drop every vector, to make them with another model."""
        for table in (self._vectors, self._signs, self._outdated):
            txn.drop(table, delete=False)
        self._db.put(txn, _STATE, State(model, checksum, 0, np.zeros(size).tobytes()))

    def problem(self, txn: Transaction) -> str:
        """Return why the encoder could not be loaded when that was last tried, if it could not."""
        return str(self._db.get(txn, _PROBLEM, ""))

    def set_problem(self, txn: Transaction, problem: str) -> None:
        self._db.put(txn, _PROBLEM, problem)

    def mean(self, txn: Transaction) -> NDArray[np.float32]:
        return (np.frombuffer(self.state(txn).total) / max(self.count(txn), 1)).astype(np.float32)

    def lag(self, txn: Transaction, model: str, count: int) -> int:
        """Return how many of `count` doc ids this model has yet to look at."""
        state = self.state(txn)
        outdated = txn.stat(self._outdated)["entries"]
        return count - state.reached + outdated if state.model == model else count

    def waiting(self, txn: Transaction, count: int, most: int) -> list[int]:
        """Return the next doc ids to look at: some that are outdated, and some that are new."""
        outdated = islice(txn.cursor(self._outdated).iternext(values=False), most)
        return [*map(int.from_bytes, outdated), *range(self.state(txn).reached, count)[:most]]

    def is_of(self, txn: Transaction, doc_id: int, text: str) -> bool:
        """Whether the product has a vector, and it is that of this text."""
        row = txn.get(doc_id.to_bytes(8), db=self._vectors)
        return row is not None and HEAD.unpack_from(row)[0] == hashing.key(text)

    def count(self, txn: Transaction) -> int:
        return txn.stat(self._vectors)["entries"]

    def change(self, txn: Transaction, texts: Mapping[int, str]) -> None:
        """Take some products' new texts, which are empty for those that were removed."""
        reached = self.state(txn).reached
        stale = [n for n, text in texts.items() if n < reached and not self.is_of(txn, n, text)]
        if stale:
            self.put(txn, dict.fromkeys(stale, ("", None)))
            txn.cursor(self._outdated).putmulti([(n.to_bytes(8), b"") for n in stale if texts[n]])

    def put(
        self, txn: Transaction, made: Mapping[int, tuple[str, NDArray[np.float32] | None]]
    ) -> None:
        """Store or clear some products' vectors, each with its text, and mark them as done."""
        state, pages = self.state(txn), dict[int, bytearray]()
        total = np.frombuffer(state.total).copy()
        width = len(total) // 8
        for doc_id, (text, vector) in made.items():
            key, (page, at) = doc_id.to_bytes(8), divmod(doc_id, PAGE)
            txn.delete(key, db=self._outdated)
            if old := txn.pop(key, self._vectors):
                total -= _unpacked(old)
            if vector is not None:
                txn.put(key, row := _packed(text, vector), db=self._vectors)
                total += _unpacked(row)
            if page not in pages:
                pages[page] = bytearray(txn.get(page.to_bytes(8), bytes(PAGE * width), self._signs))
            signs = bytes(width) if vector is None else signs_of(vector).tobytes()
            pages[page][at * width : (at + 1) * width] = signs
        txn.cursor(self._signs).putmulti([(n.to_bytes(8), bytes(pages[n])) for n in pages])
        reached = max(state.reached, max(made, default=-1) + 1)
        self._db.put(txn, _STATE, state._replace(reached=reached, total=total.tobytes()))


def signs_of(vector: NDArray[np.float32]) -> NDArray[np.int64]:
    return np.packbits(vector > 0).view(np.int64)


def _packed(text: str, vector: NDArray[np.float32]) -> bytes:
    scale = float(np.abs(vector).max()) / 127
    return HEAD.pack(hashing.key(text), scale) + bytes(np.rint(vector / scale).astype(np.int8))


def _unpacked(row: bytes) -> NDArray[np.float64]:
    values = np.frombuffer(row, np.int8, offset=HEAD.size).astype(np.float64)
    return values * float(HEAD.unpack_from(row)[1])
