"""What a build learns from: the distinct queries of recent events, and their products."""

from array import array
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from solar_stream.analysis.query_keys import query_key
from solar_stream.analysis.vectors import with_repeats
from solar_stream.index.clicks import Click
from solar_stream.log.cursor import Cursor
from solar_stream.log.interface import Position
from solar_stream.node import Node
from solar_stream.records import Query
from solar_stream.training.builds import schedule
from solar_stream.training.builds.matrices import Matrix, by_entry
from solar_stream.util import hashing
from solar_stream.util.progress import Progress

_STRAY = 0.1  # An answer needs at least this share of the clicks of its query's best product.
_MISLEADING = 0.2  # Titles are not learnt if they mislead for more than this share of the queries.


@dataclass(frozen=True)
class Corpus:
    """The training set of a build: queries, products, and which products answer which query.

    Queries and products are in order of their keys, so the corpus does not depend on how the log's
    partitions were interleaved.
    """

    queries: Sequence[Query]
    answers: Matrix
    """[queries, products] 1 where the product answers the query. A product may answer no query, and
    need not be in the catalog."""
    keys: NDArray[np.uint64]
    titles: Sequence[str]
    titles_lead: bool
    """Whether each title was added as a query, with its own product as an answer."""


class Clicked:
    """Accumulates clicks, and then turns them into a `Corpus`."""

    def __init__(self) -> None:
        self._rows: dict[bytes, int] = {}
        self._queries: list[Query] = []
        self._columns: dict[str, int] = {}
        self._pairs, self._clicks = array("i"), array("d")

    def add(self, clicks: Iterable[Click]) -> None:
        for time, event in clicks:
            if event.weight:
                row = self._row(query_key(event.query), event.query)
                for id_ in event.products:
                    self._pairs.extend((row, self._column(id_)))
                    self._clicks.extend((time, event.weight))

    def _row(self, key: bytes, query: Query) -> int:
        if (row := self._rows.setdefault(key, len(self._rows))) == len(self._queries):
            self._queries.append(query)
        return row

    def _column(self, id_: str) -> int:
        return self._columns.setdefault(id_, len(self._columns))

    def corpus(self, titles: Mapping[str, str], use_titles: str, half_life: float) -> Corpus:
        """Make the corpus. Call it only once, as it adds the titles to this object's state.

        `titles` maps product ids to titles, and `use_titles` is the setting `builder.titles`.
        """
        rows, columns = self._answers(half_life)
        logged = len(self._rows)
        titled = {self._column(id_): (query_key(title), title) for id_, title in titles.items()}
        own = np.full(len(self._columns), -1)
        own[list(titled)] = [self._rows.get(key, -1) for key, _ in titled.values()]
        # In a log of what was bought with what, a query is a title, and its own product is wrong.
        misleading = np.setdiff1d(own[own >= 0], rows[own[columns] == rows])
        helpful = len(misleading) <= _MISLEADING * logged
        if lead := use_titles == "always" or (use_titles == "auto" and helpful):
            rows = np.append(rows, np.array([self._row(*each) for each in titled.values()], "i"))
            columns = np.append(columns, np.array(list(titled), "i"))
        answers = csr_array(
            (np.ones(len(rows), np.float32), (rows, columns)), (len(self._rows), len(self._columns))
        )
        answers.data[:] = 1
        by_key = [row for _, row in sorted(self._rows.items())]
        by_key = [row for row in by_key if with_repeats(self._queries[row]).features]
        ids = list(self._columns)
        keys = np.array([hashing.key(id_) for id_ in ids], np.uint64)
        order = np.argsort(keys)
        return Corpus(
            [self._queries[row] for row in by_key],
            answers[np.array(by_key, np.int32)][:, order].sorted_indices(),
            keys[order],
            [titles.get(ids[column], "") for column in order.tolist()],
            lead,
        )

    def _answers(self, half_life: float) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
        """Return the row and column of each pair of a query and a product that has enough decayed
        clicks to count as an answer."""
        rows, columns = np.array(self._pairs).reshape(-1, 2).T
        if not len(rows):
            return rows, columns
        times, weights = np.array(self._clicks).reshape(-1, 2).T
        newest = np.full(len(self._rows), -np.inf)
        np.maximum.at(newest, rows, times)
        counts = csr_array((weights * np.exp2((times - newest[rows]) / half_life), (rows, columns)))
        best = np.maximum.reduceat(counts.data, counts.indptr[:-1])
        kept = counts.data >= _STRAY * by_entry(counts, best)
        return by_entry(counts, np.arange(len(best), dtype=np.int32))[kept], counts.indices[kept]


def read(
    node: Node, end: Position, without: Collection[tuple[int, int]], progress: Progress
) -> tuple[Corpus, Cursor]:
    """Read a corpus from the newest events before `end`, and return it with the cursor after them.

    `without` holds the partition and offset of each event to leave out.
    """
    first = schedule.window(node, end)
    cursor, clicked = Cursor(first).skipping(node.cluster.rolled_back), Clicked()
    for batch in node.log.scan("events", first, end, progress):
        entries = [each for each in batch.entries if each.is_before(end)]
        cursor, accepted, _ = cursor.advance(
            batch._replace(entries=entries, position=end), node.cluster.secret
        )
        clicked.add(Click.of(each) for each in accepted if each.entry.place not in without)
    titles = {product.id: product.title for product in node.catalog.products() if product.title}
    return clicked.corpus(titles, node.config.builder.titles, node.clicks.half_life), cursor
