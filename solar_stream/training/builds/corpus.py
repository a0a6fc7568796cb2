"""What a build learns from: the distinct queries of recent events, and their products."""

from array import array
from collections.abc import Collection, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from solar_stream.analysis.analyzer import Analyzer
from solar_stream.analysis.vectors import with_repeats
from solar_stream.log.cursor import Cursor
from solar_stream.log.interface import Position
from solar_stream.node import Node
from solar_stream.records import Query
from solar_stream.training.answers import Teacher
from solar_stream.training.builds import schedule
from solar_stream.training.builds.matrices import Matrix
from solar_stream.util import hashing
from solar_stream.util.progress import Progress

_STRAY = 0.1  # A weaker answer than this is left out, as builds take only yes or no.
_MISLEADING = 0.2  # Titles are not learnt if they mislead for more than this share of the queries.


@dataclass(frozen=True)
class Corpus:
    """The training set of a build: queries, products, and which products answer which query.

    Queries and products are in order of their keys, so the corpus does not depend on how the log's
    partitions were interleaved.
    """

    queries: Sequence[Query]
    """These and the titles are normalised."""
    answers: Matrix
    """[queries, products] 1 where the product answers the query. A product may answer no query, and
    need not be in the catalog."""
    keys: NDArray[np.uint64]
    titles: Sequence[str]
    titles_lead: bool
    """Whether each title was added as a query, with its own product as an answer."""


class Clicked:
    """Accumulates queries with their answers, and then turns them into a `Corpus`."""

    def __init__(self, analyzer: Analyzer) -> None:
        self._analyzer = analyzer
        self._rows: dict[bytes, int] = {}
        self._queries: list[Query] = []
        self._columns: dict[str, int] = {}
        self._pairs = array("i")

    def add(self, query: Query, answers: Mapping[str, float]) -> None:
        """Add a query, unless one with the same key came before."""
        if answers and (key := self._analyzer.key(query)) not in self._rows:
            row = self._row(key, self._analyzer.normalised(query))
            for id_, strength in answers.items():
                if strength >= _STRAY:
                    self._pairs.extend((row, self._column(id_)))

    def _row(self, key: bytes, query: Query) -> int:
        if (row := self._rows.setdefault(key, len(self._rows))) == len(self._queries):
            self._queries.append(query)
        return row

    def _column(self, id_: str) -> int:
        return self._columns.setdefault(id_, len(self._columns))

    def corpus(self, titles: Mapping[str, str], use_titles: str) -> Corpus:
        """Make the corpus. Call it only once, as it adds the titles to this object's state.

        `titles` maps product ids to titles, and `use_titles` is the setting `builder.titles`.
        """
        rows, columns = np.array(self._pairs).reshape(-1, 2).T
        logged = len(self._rows)
        normal = {id_: str(self._analyzer.normalised(title)) for id_, title in titles.items()}
        titled = {self._column(i): (self._analyzer.key(titles[i]), normal[i]) for i in titles}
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
            [normal.get(ids[column], "") for column in order.tolist()],
            lead,
        )


def read(
    node: Node, end: Position, without: Collection[bytes], progress: Progress
) -> tuple[Corpus, Cursor]:
    """Read a corpus from the newest events before `end`, and return it with the cursor after them.

    `without` holds the key of each query to leave out.
    """
    first = schedule.window(node, end)
    cursor, clicked = Cursor(first).skipping(node.cluster.rolled_back), Clicked(node.analyzer)
    with closing(Teacher(node)) as teacher:
        for batch in node.log.scan("events", first, end, progress):
            entries = [each for each in batch.entries if each.is_before(end)]
            batch = batch._replace(entries=entries, position=end)
            cursor, accepted, _ = cursor.advance(batch, node.cluster.secret)
            for lesson in teacher.lessons(accepted, end):
                if lesson.key not in without:
                    clicked.add(lesson.query, lesson.answers)
    cursor = cursor.taught_from(node.clicks.position())
    titles = {product.id: product.title for product in node.catalog.products() if product.title}
    return clicked.corpus(titles, node.config.builder.titles), cursor
