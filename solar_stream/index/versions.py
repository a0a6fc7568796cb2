"""Keeps up to two versions of the bucket index, so that a rebuild's can grow beside the live one.

The list of versions is in the database. So every writer keeps both current, whichever model its own
config names.
"""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from solar_stream.config import Config
from solar_stream.index.buckets import BucketIndex, table_names
from solar_stream.util.database import Database, Transaction

_KEY = "shelves"  # Under which the list of versions is stored.
_TABLE_SETS = (0, 1)
TABLES = [name for tables in _TABLE_SETS for name in table_names(tables)]


class IndexVersion(NamedTuple):
    """Describes one model's bucket index."""

    tables: int
    """Which of the two table sets holds it."""
    seeds: Sequence[int]
    buckets: int
    covered: int = 0
    """The index covers the doc ids below this."""


class IndexVersions:
    """Lists, updates and drops the index versions of a catalog."""

    def __init__(self, db: Database, config: Config) -> None:
        self._db = db
        self._first = {config.model_id: IndexVersion(0, config.seeds, config.model.buckets)}
        self._opened: dict[int, tuple[str, BucketIndex]] = {}

    def listed(self, txn: Transaction) -> dict[str, IndexVersion]:
        """Return the index versions by model id, oldest first."""
        stored = self._db.get(txn, _KEY, self._first)
        return {model: IndexVersion(*each) for model, each in stored.items()}

    def index(self, model: str, version: IndexVersion) -> BucketIndex:
        """Return the bucket index of a version, reusing the object while its model is the same."""
        opened = self._opened.get(version.tables)
        if opened is None or opened[0] != model:
            index = BucketIndex(self._db, version.tables, version.seeds, version.buckets)
            self._opened[version.tables] = opened = model, index
        return opened[1]

    def complete(self, txn: Transaction, model: str, doc_id_count: int) -> BucketIndex | None:
        """Return the model's bucket index if it covers every doc id, or else None."""
        version = self.listed(txn).get(model)
        return self.index(model, version) if version and version.covered == doc_id_count else None

    def add_codes(
        self, txn: Transaction, first: int, ids: Sequence[str], only: str | None = None
    ) -> None:
        """Store the codes of `ids`, whose doc ids start at `first`.

        They go into each version that covers exactly the doc ids before that, or `only` into one
        model's.
        """
        listed = self.listed(txn)
        for model, version in listed.items():
            if version.covered == first and only in (None, model):
                index = self.index(model, version)
                index.codes.append(txn, first, index.hash(ids))
                listed[model] = version._replace(covered=first + len(ids))
        self._db.put(txn, _KEY, listed)

    def change(self, txn: Transaction, added: Mapping[int, str], gone: Mapping[int, str]) -> None:
        """Post added products and remove gone ones, in each version that covers their doc ids."""
        for model, version in self.listed(txn).items() if added or gone else ():
            index = self.index(model, version)
            index.add(txn, {n: id_ for n, id_ in added.items() if n < version.covered})
            index.remove(txn, {n: id_ for n, id_ in gone.items() if n < version.covered})

    def make_room(self, txn: Transaction, config: Config, live: str) -> IndexVersion:
        """Return the index version of the config's model, adding an empty one if it has none.

        If both table sets are taken, one version is dropped: never the live model's, and otherwise
        the one that covers fewer doc ids.
        """
        if config.model_id not in (listed := self.listed(txn)):
            if len(listed) == len(_TABLE_SETS):
                self.drop(txn, [min(listed, key=lambda m: (m == live, listed[m].covered))])
                listed = self.listed(txn)
            tables = min({*_TABLE_SETS} - {each.tables for each in listed.values()})
            listed[config.model_id] = IndexVersion(tables, config.seeds, config.model.buckets)
            self._db.put(txn, _KEY, listed)
        return listed[config.model_id]

    def drop(self, txn: Transaction, models: Collection[str]) -> None:
        """Delete the index versions of these models, and empty their tables."""
        listed = self.listed(txn)
        for model in listed.keys() & models:
            for name in table_names(listed.pop(model).tables):
                txn.drop(self._db.tables[name], delete=False)
            self._db.put(txn, _KEY, listed)
