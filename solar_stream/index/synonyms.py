"""The store's rules of synonyms. They apply to queries, so a change reindexes nothing."""

from solar_stream.analysis.synonyms import Rule
from solar_stream.util.database import Database, Transaction

TABLE = "synonyms"


class Synonyms:
    """Maps the key of each rule's record in the log to the rule's text."""

    def __init__(self, db: Database) -> None:
        self._db, self._table = db, db.tables[TABLE]

    def version(self, txn: Transaction) -> int:
        """Return a number that grows whenever the rules change."""
        return int(self._db.get(txn, "synonyms version", 0))

    def change(self, txn: Transaction, key: bytes, rule: Rule | None) -> None:
        """Add a rule, or with None remove it."""
        if rule:
            txn.put(key, str(rule).encode(), db=self._table)
        else:
            txn.delete(key, db=self._table)
        self._db.put(txn, "synonyms version", self.version(txn) + 1)

    def rules(self, txn: Transaction) -> list[Rule]:
        return sorted(Rule.parse(line.decode()) for _, line in txn.cursor(self._table))
