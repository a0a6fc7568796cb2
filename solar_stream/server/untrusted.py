"""The rules for keys that strangers may hold, which depend on what a request says.

Each check lists the fields that it allows, so a field that is added later is refused until someone
has decided that it is safe.
"""

from collections.abc import Callable, Set
from functools import partial

from google.protobuf.message import Message

from solar_stream import limits
from solar_stream.errors import InputError, numbered, shown
from solar_stream.server.keys import Key
from solar_stream.server.v1 import solar_stream_pb2 as pb

# What a shop's own search page needs. With these, a caller cannot make up a page.
_PAGE = frozenset(
    {"query", "sparse", "dense", "related_to", "k", "filters", "page_token", "group_by", "fields"}
    | {"strict", "track", "user", "variant", "where", "facets", "facet_values", "facet_query"}
    | {"sort", "offset", "prefix", "highlight", "snippets"}
)
_EVENT = frozenset({"search_id", "user", "products", "action", "variant"})


class DeniedError(InputError):
    """The caller's key does not allow what the request asks for."""


def check_search(request: pb.SearchRequest, key: Key) -> None:
    """Refuse a search that would tell this key too much, or let it log a page that it made up."""
    if "search" not in key.rights:
        # The others show click counts, as `explain` and the clicks matcher do, or are costly.
        _only(_PAGE | {"ids"}, request, key, "search", "a search")
    if request.track and "events" not in key.rights:
        _only(_PAGE | {"explain"}, request, key, "events", "a tracked search")
        if not request.user:
            raise _denied(key, "events", "a tracked search needs a user")


def check_batch(request: pb.BatchSearchRequest, hits: int, key: Key) -> None:
    """Check every search before any is run, so that a refused batch logs no page."""
    if "search" not in key.rights:
        limits.at_most("a browser's call", len(request.requests), limits.BROWSER_BATCH, "searches")
        limits.at_most("a browser's call", hits, limits.BROWSER_HITS, "hits to find")
    list(numbered("request", request.requests, partial(check_search, key=key)))


def check_events(
    request: pb.RecordEventsRequest, key: Key, age_of: Callable[[str], float | None]
) -> None:
    """Unless the key is trusted with events, allow only a user's choices on pages that we served.

    `age_of` gives a search id's age in seconds, or None if the id is not ours.
    """
    if "events" in key.rights:
        return

    def check(event: pb.Event) -> None:
        _only(_EVENT, event, key, "events", "an event")
        for name in ("search_id", "user"):
            if not getattr(event, name):
                raise _denied(key, "events", f"an event needs a {name}")
        if (age := age_of(event.search_id)) is None:
            raise DeniedError(f"this store did not issue the search_id {shown(event.search_id)}.")
        if age > limits.SEARCH_ID_DAYS * 86_400:
            raise DeniedError(
                f"the search_id has expired; it is good for {limits.SEARCH_ID_DAYS} days."
            )

    limits.at_most("a browser's call", len(request.events), limits.BROWSER_BATCH, "events")
    products = sum(len(event.products) for event in request.events)
    limits.at_most("a browser's call", products, limits.BROWSER_PRODUCTS, "products")
    list(numbered("event", request.events, check))


def _only(allowed: Set[str], message: Message, key: Key, right: str, what: str) -> None:
    # A Client names the default scoring in every search.
    others = [
        field.name
        for field, value in message.ListFields()
        if field.name not in allowed and (field.name, value) != ("scoring", pb.SCORING_LOG)
    ]
    if others:
        raise _denied(key, right, f"{what} may not have {' or '.join(others)}")


def _denied(key: Key, right: str, rule: str) -> DeniedError:
    return DeniedError(f"the key {key.name} lacks the right {right}, so {rule}.")
