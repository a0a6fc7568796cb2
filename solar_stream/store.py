"""The Python API."""

import os
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, Unpack

from solar_stream import home, importing, limits, verification
from solar_stream.config import DEFAULT_PRODUCTS, Config
from solar_stream.errors import numbered
from solar_stream.evaluation.metrics import CUTOFFS, Evaluation, mean
from solar_stream.formats.jsonl import read_records
from solar_stream.formats.lines import Source
from solar_stream.importing import Imported
from solar_stream.index.view import RejectedRecord
from solar_stream.log import codec
from solar_stream.log.interface import Message, Position
from solar_stream.progress import Progress, silent
from solar_stream.records import Event, Product, Query, parse_id, parse_query
from solar_stream.search.request import Request, SearchOptions, SearchResult
from solar_stream.status import Status, status_of

if TYPE_CHECKING:
    from solar_stream.search.searcher import Searcher


class Store:
    """A catalog, its events, and what was learnt from them.

    Any number of threads and processes can use a store at once, beside its workers and servers.
    A write is durable when it returns, and one that raises `InputError` has changed nothing.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        """Open an existing store."""
        self._opened = ExitStack()
        self._home = self._opened.enter_context(closing(home.Home(Path(path))))
        self._products = self._opened.enter_context(closing(self._home.log.reader("products")))
        self._indexing = threading.Lock()
        self._searcher: Searcher | None = None
        self._starting = threading.Lock()

    @classmethod
    def create(
        cls,
        path: str | os.PathLike[str],
        *,
        products: int = DEFAULT_PRODUCTS,
        settings: Mapping[str, object] | None = None,
    ) -> Self:
        """Make a store for about this many products. `settings` is like {"model.chunks": 16}."""
        home.create(Path(path), Config.sized_for(products, settings or {}))
        return cls(path)

    def add_products(self, products: Iterable[Product | Mapping[str, Any]]) -> int:
        """Add products, or replace them whole. They are in the index when this returns."""
        return self._change_catalog(numbered("product", products, codec.encode_product))

    def remove_products(self, ids: Iterable[str]) -> int:
        """Remove products, and return how many of them there were."""
        wanted = dict.fromkeys(numbered("id", ids, parse_id))
        self._index(self._home.log.end("products"))
        present = [id_ for id_ in wanted if self._home.catalog.get(id_)]
        return self._change_catalog(map(codec.encode_removal, present))

    def get_product(self, id: str) -> Product | None:
        return self._home.catalog.get(parse_id(id))

    def add_events(self, events: Iterable[Event | Mapping[str, Any]]) -> int:
        """Append events to the log, for the workers or `train` to learn."""
        messages = numbered("event", events, codec.encode_event)
        return importing.append_all(self._home, "events", messages, silent)[0]

    def import_products(
        self, file: Source, *, skip_invalid: bool = False, progress: Progress = silent
    ) -> Imported:
        """Add the products in a JSON Lines file, plain or gzipped. "-" is standard input."""
        imported, end = importing.import_file(
            self._home, "products", file, codec.encode_product, skip_invalid, progress
        )
        self._index(end, progress)
        return imported

    def import_events(
        self, file: Source, *, skip_invalid: bool = False, progress: Progress = silent
    ) -> Imported:
        """Append the events in a JSON Lines file, plain or gzipped. "-" is standard input."""
        return importing.import_file(
            self._home, "events", file, codec.encode_event, skip_invalid, progress
        )[0]

    def train(self, *, device: str = "auto", progress: Progress = silent) -> None:
        """Bring every view up to the present end of the log. It waits for running workers."""
        from solar_stream.training import catch_up, devices

        devices.choose(device)
        end = self._home.log.end("events")
        self._index(self._home.log.end("products"), progress)
        self._home.clicks.catch_up(self._home.log, end, progress)
        catch_up.train_chunks(self._home, end, device, progress)
        if self._searcher:
            self._searcher.refresh()

    def search(self, query: Query, k: int = 10, **options: Unpack[SearchOptions]) -> SearchResult:
        """The k best products for a text or a vector."""
        request, query = Request(k, **options), parse_query(query)
        return self._search().search(query, request)

    def search_batch(
        self, queries: Iterable[Query], k: int = 10, **options: Unpack[SearchOptions]
    ) -> list[SearchResult]:
        """What `search` would give for each query, in order."""
        request, checked = Request(k, **options), list(numbered("query", queries, parse_query))
        return [self._search().search(query, request) for query in checked]

    def warm_up(self) -> None:
        """Load the checkpoints and compile the kernels now, so that no search has to wait."""
        self._search().warm_up()

    def evaluate(
        self,
        events: Source | Iterable[Event],
        *,
        at: Sequence[int] = CUTOFFS,
        progress: Progress = silent,
        **options: Unpack[SearchOptions],
    ) -> Evaluation:
        """Search for each held-out event's query, and score the hits against its products."""
        cutoffs = sorted({limits.whole_number("a cutoff", k, 1, limits.HITS) for k in at})
        request = Request(max(cutoffs, default=0), **options)
        if isinstance(events, str | os.PathLike):
            events = read_records(events, Event.from_record)
        held_out = list(events)

        def judged() -> Iterator[tuple[list[str], Sequence[str]]]:
            for done, event in enumerate(held_out, 1):
                hits = self._search().search(event.query, request).hits
                progress("Searching", done, len(held_out))
                yield [hit.id for hit in hits], event.products

        return mean(judged(), cutoffs)

    def status(self) -> Status:
        return status_of(self._home)

    def rejected(self) -> list[RejectedRecord]:
        """The newest thousand bad records of each topic that the indexer has passed over."""
        return self._home.catalog.rejected() + self._home.clicks.rejected()

    def verify(self, *, progress: Progress = silent) -> list[str]:
        """Check the index and the checkpoints against the log, and list what is wrong."""
        return verification.problems(self._home, progress)

    def close(self) -> None:
        self._opened.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _change_catalog(self, messages: Iterable[Message]) -> int:
        count, end = importing.append_all(self._home, "products", messages, silent)
        self._index(end)
        return count

    def _index(self, until: Position, progress: Progress = silent) -> None:
        with self._indexing:
            self._home.catalog.read_until(self._products, until, progress)

    def _search(self) -> "Searcher":
        """Started on first use, so that a process that only writes never loads numba."""
        if self._searcher is None:
            from solar_stream.search.searcher import Searcher

            with self._starting:
                if self._searcher is None:
                    self._searcher = self._opened.enter_context(closing(Searcher(self._home)))
        return self._searcher
