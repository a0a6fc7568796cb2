"""Finds the key under which a query is counted."""

from solar_stream.analysis.analyzer import Analyzer, analyzer_for, analyzer_of
from solar_stream.config import Config
from solar_stream.records import Query
from solar_stream.util.database import Table, Transaction


class QueryKeys:
    """A query's key is the one that the store's analyzer gives it, unless it already has counts
    under the key of a former analyzer.

    The counts hold no text, so they could not be given new keys, and this way a change of language
    loses none of them.
    """

    def __init__(self, queries: Table, config: Config) -> None:
        self._queries = queries
        self.follow(config)

    def follow(self, config: Config) -> None:
        """Take the languages of a new config."""
        self._analyzers = [*map(analyzer_for, config.former_languages)], analyzer_of(config)

    def come_from(self, analyzer: Analyzer) -> bool:
        """Return whether every key is the one that this analyzer gives."""
        return self._analyzers == ([], analyzer)

    def of(self, txn: Transaction, query: Query) -> bytes:
        former, present = self._analyzers
        for analyzer in former:
            if txn.get(key := analyzer.key(query), db=self._queries) is not None:
                return key
        return present.key(query)
