"""What a server needs from a store, and that is no part of the Python API."""

from solar_stream.ingest.tracking import Tracker
from solar_stream.records import Query
from solar_stream.schema import Schema
from solar_stream.search.drafts import Draft
from solar_stream.search.matchers import ALWAYS_ON, SEMANTIC
from solar_stream.search.request import Request, SearchResult
from solar_stream.store import Store


def tracker_of(store: Store) -> Tracker:
    return store._tracker


def result_of(
    store: Store, query: Query | None, request: Request, draft: Draft | None = None
) -> SearchResult:
    """Search or, with None, browse, with a request that the server has made itself."""
    with store._guard:
        if draft:
            return store._search().preview(query, request, draft)
        return store._answer(query, request)


def matchers_of(store: Store) -> list[str]:
    """Return the names of the matchers that are switched on."""
    with store._guard:
        state = store._node.cluster
    return [*ALWAYS_ON, *state.enabled, *[SEMANTIC] * bool(state.encoder)]


def has_values(store: Store, path: str) -> bool:
    """Return whether a field or a path has ever had a value."""
    with store._guard, store._node.catalog.db.read() as txn:
        return store._node.catalog.columns.has(txn, path)


def schema_of(store: Store) -> Schema:
    with store._guard, store._node.catalog.db.read() as txn:
        return store._node.catalog.schema(txn)
