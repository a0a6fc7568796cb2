"""Room for two models' bucket indexes, so that a rebuilt one can grow beside the live one.

The list of them is in the database. So every writer keeps both current, whichever model its own
config names.
"""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from solar_stream.config import Config
from solar_stream.index.buckets import BucketIndex, table_names
from solar_stream.util.database import Database, Transaction

_SHELVES = (0, 1)
TABLES = [name for shelf in _SHELVES for name in table_names(shelf)]


class Shelved(NamedTuple):
    shelf: int
    seeds: Sequence[int]
    buckets: int
    covered: int = 0
    """It holds the numbers below this."""


class Shelves:
    def __init__(self, db: Database, config: Config) -> None:
        self._db = db
        self._first = {config.model_id: Shelved(0, config.seeds, config.model.buckets)}
        self._opened: dict[int, tuple[str, BucketIndex]] = {}

    def listed(self, txn: Transaction) -> dict[str, Shelved]:
        """By model, oldest first."""
        stored = self._db.get(txn, "shelves", self._first)
        return {model: Shelved(*each) for model, each in stored.items()}

    def index(self, model: str, shelved: Shelved) -> BucketIndex:
        opened = self._opened.get(shelved.shelf)
        if opened is None or opened[0] != model:
            self._opened[shelved.shelf] = opened = model, BucketIndex(self._db, *shelved[:3])
        return opened[1]

    def complete(self, txn: Transaction, model: str, numbered: int) -> BucketIndex | None:
        shelved = self.listed(txn).get(model)
        return self.index(model, shelved) if shelved and shelved.covered == numbered else None

    def number(
        self, txn: Transaction, first: int, ids: Sequence[str], only: str | None = None
    ) -> None:
        """Give the ids from this number on their codes, in each index that has got so far."""
        listed = self.listed(txn)
        for model, shelved in listed.items():
            if shelved.covered == first and only in (None, model):
                index = self.index(model, shelved)
                index.codes.append(txn, first, index.hash(ids))
                listed[model] = shelved._replace(covered=first + len(ids))
        self._db.put(txn, "shelves", listed)

    def change(self, txn: Transaction, added: Mapping[int, str], gone: Mapping[int, str]) -> None:
        for model, shelved in self.listed(txn).items() if added or gone else ():
            index = self.index(model, shelved)
            index.add(txn, {n: id_ for n, id_ in added.items() if n < shelved.covered})
            index.remove(txn, {n: id_ for n, id_ in gone.items() if n < shelved.covered})

    def make_room(self, txn: Transaction, config: Config, live: str) -> Shelved:
        """The model's shelf. If both are taken, the one that is neither live nor fuller goes."""
        if config.model_id not in (listed := self.listed(txn)):
            if len(listed) == len(_SHELVES):
                self.drop(txn, [min(listed, key=lambda m: (m == live, listed[m].covered))])
                listed = self.listed(txn)
            shelf = min({*_SHELVES} - {each.shelf for each in listed.values()})
            listed[config.model_id] = Shelved(shelf, config.seeds, config.model.buckets)
            self._db.put(txn, "shelves", listed)
        return listed[config.model_id]

    def drop(self, txn: Transaction, models: Collection[str]) -> None:
        listed = self.listed(txn)
        for model in listed.keys() & models:
            for name in table_names(listed.pop(model).shelf):
                txn.drop(self._db.tables[name], delete=False)
            self._db.put(txn, "shelves", listed)
