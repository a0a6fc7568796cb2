"""The store's merchandising rules. They apply to searches, so a change reindexes nothing."""

import msgpack

from solar_stream.log.rules import Rule
from solar_stream.util.database import Database, Transaction

TABLE = "rules"


class Rules:
    """Maps each rule's id to its record."""

    def __init__(self, db: Database) -> None:
        self._db, self._table = db, db.tables[TABLE]

    def version(self, txn: Transaction) -> int:
        """Return a number that grows whenever the rules change."""
        return int(self._db.get(txn, "rules version", 0))

    def change(self, txn: Transaction, id_: str, rule: Rule | None) -> None:
        """Add or replace a rule, or with None remove it."""
        if rule:
            txn.put(id_.encode(), msgpack.packb(rule.to_record()), db=self._table)
        else:
            txn.delete(id_.encode(), db=self._table)
        self._db.put(txn, "rules version", self.version(txn) + 1)

    def all(self, txn: Transaction) -> list[Rule]:
        """Return the rules in order of id."""
        return [Rule.of(msgpack.unpackb(row)) for _, row in txn.cursor(self._table)]
