"""The Python API."""

import os
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, Unpack

from solar_stream import limits
from solar_stream.analysis import listings
from solar_stream.analysis.synonyms import parse_rules
from solar_stream.config import DEFAULT_LANGUAGE, DEFAULT_PRODUCTS, Config
from solar_stream.errors import numbered
from solar_stream.evaluation import insights
from solar_stream.evaluation.insights import Insights
from solar_stream.evaluation.metrics import CUTOFFS, Evaluation
from solar_stream.formats.layout import Layout, Sources
from solar_stream.index.view import RejectedRecord
from solar_stream.ingest import event_writer
from solar_stream.ingest.bulk import Imported
from solar_stream.ingest.catalog_writer import CatalogWriter
from solar_stream.ingest.tracking import Tracker
from solar_stream.log.rules import Rule
from solar_stream.node import Node, creation
from solar_stream.operations import forget, rollback, verify
from solar_stream.operations.rollback import Time
from solar_stream.operations.status import Status, status_of
from solar_stream.operations.switch import Switches, switch
from solar_stream.records import Event, Product, Query, parse_id, parse_query
from solar_stream.schema import Field, FieldType
from solar_stream.search.request import (
    Request,
    SearchOptions,
    SearchResult,
    Suggestion,
    parse_prefix,
)
from solar_stream.util.garbage import uncollected
from solar_stream.util.lifetime import Closeable, Guard, guarded
from solar_stream.util.progress import Progress, silent

if TYPE_CHECKING:
    from solar_stream.search.searcher import Searcher


@guarded
class Store(Closeable):
    """A catalog, its events, and what was learnt from them.

    Any number of threads and processes can use a store at once, beside its workers and servers.
    A write is durable when it returns, and one that raises `InputError` has changed nothing.

    >>> with Store.create("kitchen", products=1_000) as store:
    ...     store.add_products([Product("1", "Steel kettle"), Product("2", "Oak chopping board")])
    ...     store.search("ketle").hits[0].title
    2
    'Steel kettle'
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        """Open an existing store."""
        self._opened = ExitStack()
        self._node = Node(Path(path))
        node_guard = Guard(f"the store at {path}", self._node.close)
        self._opened.callback(node_guard.close)
        self._tracker = self._opened.enter_context(closing(Tracker(self._node, node_guard)))
        self._writer = self._opened.enter_context(closing(CatalogWriter(self._node)))
        self._searcher: Searcher | None = None
        self._starting = threading.Lock()
        self._guard = Guard(f"the store at {path}", self._opened.close)

    @classmethod
    def create(
        cls,
        path: str | os.PathLike[str],
        *,
        products: int = DEFAULT_PRODUCTS,
        settings: Mapping[str, object] | None = None,
        enable: Iterable[str] = (),
        language: str = DEFAULT_LANGUAGE,
    ) -> Self:
        """Make a store in a new or empty folder, sized for about this many products, and open it.

        `settings` overrides the defaults, as in {"model.chunks": 16}. `enable` switches on
        optional matchers, as in ["tree"]. `language` is an ISO 639-1 code, or "none".
        """
        config = Config.sized_for(products, settings or {}, language)
        creation.create(Path(path), config, *Switches().turned(config, enable, on=True))
        return cls(path)

    def enable(
        self, matchers: Iterable[str], *, model: str | os.PathLike[str] | None = None
    ) -> None:
        """Switch on "tree", "elias" or "semantic" for every host. `train` or the workers then make
        it ready. The semantic matcher's `model` is "english", "multilingual" or a folder."""
        switch(self._node, matchers, on=True, model=model)
        self._reload()

    def disable(self, matchers: Iterable[str]) -> None:
        """Switch optional matchers off for every host. Their builds and vectors are kept."""
        switch(self._node, matchers, on=False)
        self._reload()

    def add_products(self, products: Iterable[Product | Mapping[str, Any]]) -> int:
        """Add products, or replace them whole, and return how many were given.

        They are in the index when this returns, so the very next search can find them.

        >>> store.add_products([{"id": "5", "title": "Head torch", "price": 35}])
        1
        >>> store.search("torch").hits[0].fields
        {'price': 35}
        """
        check = self._writer.checker(merge=False)
        return self._writer.write(numbered("product", products, check), merge=False)

    def update_products(self, changes: Iterable[Product | Mapping[str, Any]]) -> int:
        """Change only the named fields of products, and return how many changes were given.

        The value None removes a field. An unknown id raises `NotFoundError`.

        >>> store.update_products([{"id": "1", "price": 49.9, "brand": None}])
        1
        >>> store.get_product("1")
        Product(id='1', title='Trail shoe', fields={'price': 49.9})
        """
        check = self._writer.checker(merge=True, must_exist=True)
        return self._writer.write(numbered("product", changes, check), merge=True)

    def remove_products(self, ids: Iterable[str]) -> int:
        """Remove products, and return how many of the ids were in the catalog."""
        return self._writer.remove(list(numbered("id", ids, parse_id)))

    def get_product(self, id: str) -> Product | None:
        """Return the product with this id, or None if there is none."""
        return self._node.catalog.get(parse_id(id))

    def products(self) -> Iterator[Product]:
        """Iterate over the catalog, oldest first. It may show changes that are made meanwhile."""
        products = self._node.catalog.products()
        return iter(lambda: self._next(products), None)

    def fields(self) -> list[Field]:
        """Return the schema: every field that products have had, in order of name."""
        with self._node.catalog.db.read() as txn:
            return [field for _, field in sorted(self._node.catalog.schema(txn).fields.items())]

    def set_field(
        self,
        name: str,
        *,
        type: FieldType | None = None,
        searched: bool | None = None,
        filtered: bool | None = None,
        returned: bool | None = None,
        weight: int | None = None,
    ) -> Field:
        """Override what was inferred for a field, or for a dotted path into one. The products that
        have it are indexed again."""
        flags = {"searched": searched, "filtered": filtered, "returned": returned}
        given = {"type": type, "weight": weight, **flags}
        return self._writer.set_field(name, {k: v for k, v in given.items() if v is not None})

    def synonyms(self) -> list[str]:
        """Return the rules of synonyms, as lines of Solr's format."""
        with self._node.catalog.db.read() as txn:
            return list(map(str, self._node.catalog.synonyms.rules(txn)))

    def add_synonyms(self, rules: str | Iterable[str]) -> int:
        """Add one rule or several, and return how many were new. The next search has them.

        "a, b" lets each phrase find the other, and "a => b" lets only the first find the second.

        >>> store.add_synonyms(["teakettle => kettle", "shoe, footwear"])
        2
        >>> [(hit.title, hit.match) for hit in store.search("footwear", strict=True).hits]
        [('Trail shoe', 'synonym')]
        """
        return self._writer.change_synonyms(parse_rules(rules))

    def remove_synonyms(self, rules: str | Iterable[str]) -> int:
        """Remove whole rules, and return how many. An unknown one raises `NotFoundError`."""
        return self._writer.change_synonyms(removed=parse_rules(rules))

    def import_synonyms(
        self, files: Sources, *, replace: bool = False, encoding: str | None = None
    ) -> int:
        """Add the rules in files of Solr's format, and return how many were new. With `replace`,
        the rules that the files lack are removed."""
        from solar_stream.formats import synonyms

        rules = synonyms.read(files, encoding)
        return self._writer.change_synonyms(rules, None if replace else ())

    def rules(self) -> list[Rule]:
        """Return the merchandising rules, in order of id."""
        with self._node.catalog.db.read() as txn:
            return self._node.catalog.rules.all(txn)

    def add_rules(self, rules: Iterable[Rule | Mapping[str, Any]]) -> int:
        """Add or replace rules by their ids, and return how many. The next search has them."""
        return self._writer.change_rules(list(numbered("rule", rules, Rule.of)))

    def remove_rules(self, ids: Iterable[str]) -> int:
        """Remove rules, and return how many. An unknown id raises `NotFoundError`."""
        return self._writer.change_rules(removed=list(numbered("id", ids, parse_id)))

    def import_rules(self, files: Sources, *, replace: bool = False) -> int:
        """Add the rules in files of JSON, and return how many. With `replace`, all others go."""
        from solar_stream.formats import rules

        return self._writer.change_rules(rules.read(files), None if replace else ())

    def add_events(self, events: Iterable[Event | Mapping[str, Any]]) -> int:
        """Append events to the log, and return how many. The workers or `train` then learn them.

        >>> store.search("sneakers").hits
        []
        >>> store.add_events([Event("sneakers", ["1"])])
        1
        >>> store.train(device="cpu")
        >>> store.search("sneakers").hits[0].title
        'Trail shoe'
        """
        self._tracker.flush()
        return event_writer.add(self._node, events, self._tracker.chosen)

    def rollback(
        self,
        *,
        since: Time | None = None,
        until: Time | None = None,
        user: str | None = None,
        query: str | None = None,
        product: str | None = None,
        dry_run: bool = False,
    ) -> int:
        """Undo the events that match all that is given, on every host for good. Return how many.

        The times are those at which events reached the log. The models go back to before the first
        of those events, and the workers or `train` then learn the others again.

        >>> store.add_events([Event("kettle", ["4"], user="bot"), Event("kettle", ["3"])])
        2
        >>> store.rollback(user="bot")
        1
        """
        scope = rollback.Scope.of(since, until, user, query, product)
        self._tracker.flush()
        plan = rollback.plan(self._node, scope)
        if not dry_run:
            rollback.carry_out(self._node, plan, silent)
            self._reload()
        return plan.records

    def forget(self, users: str | Iterable[str]) -> int:
        """Erase one user or several from every host's click counts, and from the embedded log.
        Return how many were named.

        It reads the whole embedded log and writes a checkpoint, so give many users in one call. The
        models are not trained again, and the users' later events count as usual.

        >>> store.forget("ann")
        1
        """
        self._tracker.flush()
        return forget.forget(self._node, users, silent)

    def import_products(
        self,
        files: Sources,
        *,
        layout: Layout | None = None,
        merge: bool = False,
        replace: bool = False,
        allow_removals: bool = False,
        skip_invalid: bool = False,
        dry_run: bool = False,
        progress: Progress = silent,
    ) -> Imported:
        """Add the products in files, in folders, or on standard input ("-").

        With `merge`, a known product keeps the fields that the file does not name. With `replace`,
        products that the files lack are removed, but more than a tenth of the catalog only with
        `allow_removals`. A bad row stops the import before it writes, unless `skip_invalid` is set.

        >>> _ = Path("new.csv").write_text("Article;Name;Price\\n7;Camp stove;59,90\\n")
        >>> store.import_products("new.csv", layout=Layout(columns={"id": "Article"})).records
        1
        >>> store.get_product("7")
        Product(id='7', title='Camp stove', fields={'price': 59.9})
        """
        from solar_stream.ingest import product_files
        from solar_stream.ingest.files import FileImport

        job = FileImport(files, layout, skip_invalid, dry_run, progress)
        return product_files.run(self._node, self._writer, job, merge, replace, allow_removals)

    def import_events(
        self,
        files: Sources,
        *,
        layout: Layout | None = None,
        again: bool = False,
        skip_invalid: bool = False,
        dry_run: bool = False,
        progress: Progress = silent,
    ) -> Imported:
        """Append the events in files, in folders, or on standard input ("-"), and count the clicks.

        A file that was imported before counts a second time only with `again`.
        """
        from solar_stream.ingest import event_files
        from solar_stream.ingest.files import FileImport

        job = FileImport(files, layout, skip_invalid, dry_run, progress)
        return event_files.run(self._node, self._writer, job, again)

    def train(self, *, device: str = "auto", progress: Progress = silent) -> None:
        """Learn everything that is in the log, and publish the result.

        If trainers are running, this waits for them. `device` is "auto", "cpu" or "cuda:N".
        """
        from solar_stream.training import catch_up

        self._tracker.flush()
        catch_up.all_views(self._node, self._writer, device, progress)
        self._reload()

    def search(self, query: Query, k: int = 10, **options: Unpack[SearchOptions]) -> SearchResult:
        """Return the k best products for a text or a vector. `SearchOptions` lists the options.

        >>> [hit.title for hit in store.search("trail", filters={"brand": "Acme"}).hits]
        ['Trail shoe']
        >>> first = store.search("trail", k=1)
        >>> second = store.search("trail", k=1, page_token=first.next_page_token)
        >>> first.hits[0].title, second.hits[0].title
        ('Trail shoe', 'Trail running vest')

        A tracked search logs its page in the background, and later events need only its id.

        >>> page = store.search("trail", track=True, user="ann")
        >>> store.add_events([Event(search_id=page.search_id, products=["2"], user="ann")])
        1
        """
        return self._answer(parse_query(query), Request.of(k, options))

    def browse(self, k: int = 10, **options: Unpack[SearchOptions]) -> SearchResult:
        """List the products that pass the filters, in order of what shoppers choose there.

        >>> page = store.browse(where="price < 100", sort="price:desc", facets=["brand"])
        >>> page.hits[0].title, page.facets["brand"][0]
        ('Trail running vest', FacetValue(value='Acme', count=2))
        """
        return self._answer(None, Request(k, **options))

    def suggest(self, prefix: str, k: int = 10) -> list[Suggestion]:
        """Return up to k queries that complete what a shopper has typed, and that have matches.

        >>> store.suggest("ket")
        [Suggestion(query='kettle', source='catalog')]
        """
        return self._search().suggest(parse_prefix(prefix, k), k)

    def insights(
        self, *, since: Time | None = None, until: Time | None = None, top: int = 10
    ) -> Insights:
        """Report on the searches of whole days in UTC, by default the last 30, with `top` queries
        in each list. It has the events that the indexer or `train` has counted."""
        return insights.of(self._node, since, until, top)

    def search_batch(
        self, queries: Iterable[Query], k: int = 10, **options: Unpack[SearchOptions]
    ) -> list[SearchResult]:
        """Return what `search` would give for each query, in order."""
        request, checked = Request(k, **options), list(numbered("query", queries, parse_query))
        with uncollected():
            results = self._search().search_all(checked, request)
        if request.track:
            for query, result in zip(checked, results, strict=True):
                self._tracker.track(query, request, result)
        return results

    def related(self, id: str, k: int = 10, **options: Unpack[SearchOptions]) -> SearchResult:
        """Return the k products most related to one, other than itself and its variants."""
        request, id = Request(k, **options), parse_id(id)
        request.refuse_tracking("related")
        return self._search().related(id, request)

    def warm_up(self) -> None:
        """Load the checkpoints and compile the kernels now, so that no search has to wait."""
        self._search().warm_up()

    def evaluate(
        self,
        events: Sources | Iterable[Event | Mapping[str, Any]],
        *,
        layout: Layout | None = None,
        at: Sequence[int] = CUTOFFS,
        progress: Progress = silent,
        **options: Unpack[SearchOptions],
    ) -> Evaluation:
        """Search for each held-out event's query, and score the hits against its products.

        Variants are not grouped unless `group_by` is given, as the events name single products.

        >>> store.evaluate([Event("kettle", ["3"]), Event("anorak", ["4"])], at=[1]).metrics["P@1"]
        0.5
        """
        from solar_stream.evaluation import held_out

        cutoffs = sorted({limits.whole_number("a cutoff", k, 1, limits.HITS) for k in at})
        request = Request(max(cutoffs, default=0), **(held_out.USUAL | options))
        request.refuse_tracking("evaluate")
        judged = held_out.events_of(self._node, events, layout, progress)

        def rank(query: Query) -> list[str]:
            return [hit.id for hit in self._search().search(query, request).hits]

        return held_out.evaluate(self._node, judged, rank, cutoffs, progress)

    def status(self) -> Status:
        """Report how far the index and the models have got, even while the log is unreachable."""
        self._tracker.flush()
        return status_of(self._node)

    def rejected(self) -> list[RejectedRecord]:
        """Return the newest thousand bad records of each topic that the indexer has met."""
        return self._node.catalog.rejected() + self._node.clicks.rejected()

    def verify(self, *, progress: Progress = silent) -> list[str]:
        """Check the index and the checkpoints against the log, and list what is wrong."""
        return verify.problems(self._node, progress)

    def close(self) -> None:
        """Close the store. Calls that are under way finish, and later ones raise `StoreError`.

        It waits a few seconds at most for the log to take the pages of tracked searches.
        """
        self._guard.close()

    def _answer(self, query: Query | None, request: Request) -> SearchResult:
        """Search or, with None, browse."""
        if query is None:
            request.refuse("browse", "ids", "matchers", "m", "beam", "exhaustive", "prefix")
            result = self._search().browse(request)
        else:
            result = self._search().search(query, request)
        if request.track:
            named = listings.name_of(request.conditions) if query is None else query
            self._tracker.track(named, request, result)
        return result

    def _next(self, products: Iterator[Product]) -> Product | None:
        with self._guard:
            return next(products, None)

    def _reload(self) -> None:
        if self._searcher:
            self._searcher.refresh()

    def _search(self) -> "Searcher":
        """Started on first use, so that a process that only writes never loads numba."""
        if self._searcher is None:
            from solar_stream.search.searcher import Searcher

            with self._starting:
                if self._searcher is None:
                    self._searcher = self._opened.enter_context(closing(Searcher(self._node)))
        return self._searcher
