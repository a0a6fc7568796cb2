"""What each of a client's methods sends, and how it reads the reply. Both clients share this."""

from collections.abc import Callable, Iterable, Mapping
from operator import attrgetter
from typing import Any, Generic, NamedTuple, TypeVar, Unpack

from solar_stream import limits
from solar_stream.analysis.synonyms import parse_rules
from solar_stream.errors import numbered
from solar_stream.evaluation.insights import Insights
from solar_stream.log.rules import Rule
from solar_stream.operations.rollback import Scope, Time
from solar_stream.operations.status import Status
from solar_stream.records import Event, Product, Query, parse_id, parse_query, parse_users
from solar_stream.search.request import (
    Request,
    SearchOptions,
    SearchResult,
    Suggestion,
    parse_prefix,
)
from solar_stream.server import messages
from solar_stream.server.v1 import solar_stream_pb2 as pb

_T = TypeVar("_T")


class Call(NamedTuple, Generic[_T]):
    name: str
    request: Any
    read: Callable[[Any], _T]
    if_not_found: Callable[[], _T] | None = None


def search(query: Query, k: int = 10, **options: Unpack[SearchOptions]) -> Call[SearchResult]:
    """Return the k best products for a text or a vector. `SearchOptions` lists the options."""
    request = messages.write_search(Request(k, **options), query=parse_query(query))
    return Call("Search", request, messages.read_result)


def search_batch(
    queries: Iterable[Query], k: int = 10, **options: Unpack[SearchOptions]
) -> Call[list[SearchResult]]:
    """Return what `search` would give for each query, in order."""
    checked, parsed = Request(k, **options), numbered("query", queries, parse_query)
    request = pb.BatchSearchRequest(requests=[messages.write_search(checked, q) for q in parsed])
    return Call("BatchSearch", request, lambda r: list(map(messages.read_result, r.responses)))


def browse(k: int = 10, **options: Unpack[SearchOptions]) -> Call[SearchResult]:
    """List the products that pass the filters, in order of what shoppers choose there."""
    return Call("Browse", messages.write_search(Request(k, **options)), messages.read_result)


def related(id: str, k: int = 10, **options: Unpack[SearchOptions]) -> Call[SearchResult]:
    """Return the k products most related to one, other than itself and its variants."""
    request = messages.write_search(Request(k, **options), related_to=parse_id(id))
    return Call("Search", request, messages.read_result)


def suggest(prefix: str, k: int = 10) -> Call[list[Suggestion]]:
    """Return up to k queries that complete what a shopper has typed, and that have matches."""
    request = pb.SuggestRequest(prefix=parse_prefix(prefix, k), k=k)
    return Call(
        "Suggest", request, lambda r: [Suggestion(s.query, s.source) for s in r.suggestions]
    )


def insights(
    *, since: Time | None = None, until: Time | None = None, top: int = 10
) -> Call[Insights]:
    """Report on the searches of whole days in UTC, by default the last 30."""
    request = messages.write_period(since, until, limits.whole_number("top", top, 1, limits.HITS))
    return Call("GetInsights", request, messages.read_insights)


def add_products(products: Iterable[Product | Mapping[str, Any]]) -> Call[int]:
    """Add products, or replace them whole, and return how many were given."""
    request = pb.UpsertProductsRequest(products=_products(products))
    return Call("UpsertProducts", request, attrgetter("upserted"))


def update_products(changes: Iterable[Product | Mapping[str, Any]]) -> Call[int]:
    """Change only the named fields of products. Unlike a `Store`, it cannot clear a title."""
    request = pb.UpdateProductsRequest(products=_products(changes))
    return Call("UpdateProducts", request, attrgetter("updated"))


def remove_products(ids: Iterable[str]) -> Call[int]:
    """Remove products, and return how many of the ids were in the catalog."""
    request = pb.RemoveProductsRequest(ids=list(numbered("id", ids, parse_id)))
    return Call("RemoveProducts", request, attrgetter("removed"))


def get_product(id: str) -> Call[Product | None]:
    """Return the product with this id, or None if there is none."""
    request = pb.GetProductRequest(id=parse_id(id))
    return Call("GetProduct", request, messages.read_product, lambda: None)


def synonyms() -> Call[list[str]]:
    """Return the rules of synonyms, as lines of Solr's format."""
    return Call("ListSynonyms", pb.ListSynonymsRequest(), lambda reply: list(reply.rules))


def add_synonyms(rules: str | Iterable[str]) -> Call[int]:
    """Add one rule or several, and return how many were new."""
    request = pb.AddSynonymsRequest(rules=map(str, parse_rules(rules)))
    return Call("AddSynonyms", request, attrgetter("added"))


def remove_synonyms(rules: str | Iterable[str]) -> Call[int]:
    """Remove whole rules, and return how many. An unknown one raises `NotFoundError`."""
    request = pb.RemoveSynonymsRequest(rules=map(str, parse_rules(rules)))
    return Call("RemoveSynonyms", request, attrgetter("removed"))


def rules() -> Call[list[Rule]]:
    """Return the merchandising rules, in order of id."""
    return Call(
        "ListRules", pb.ListRulesRequest(), lambda r: list(map(messages.read_rule, r.rules))
    )


def add_rules(rules: Iterable[Rule | Mapping[str, Any]]) -> Call[int]:
    """Add or replace rules by their ids, and return how many."""
    written = list(map(messages.write_rule, numbered("rule", rules, Rule.of)))
    return Call("UpsertRules", pb.UpsertRulesRequest(rules=written), attrgetter("upserted"))


def remove_rules(ids: Iterable[str]) -> Call[int]:
    """Remove rules, and return how many. An unknown id raises `NotFoundError`."""
    request = pb.RemoveRulesRequest(ids=list(numbered("id", ids, parse_id)))
    return Call("RemoveRules", request, attrgetter("removed"))


def add_events(events: Iterable[Event | Mapping[str, Any]]) -> Call[int]:
    """Append events to the log for the workers to learn, and return how many."""
    written = [messages.write_event(each) for each in numbered("event", events, Event.of)]
    return Call("RecordEvents", pb.RecordEventsRequest(events=written), attrgetter("recorded"))


def rollback(
    *,
    since: Time | None = None,
    until: Time | None = None,
    user: str | None = None,
    query: str | None = None,
    product: str | None = None,
    dry_run: bool = False,
) -> Call[int]:
    """Undo the events that match all that is given, for good, and return how many."""
    request = messages.write_rollback(Scope.of(since, until, user, query, product), dry_run)
    return Call("Rollback", request, attrgetter("undone"))


def forget(users: str | Iterable[str]) -> Call[int]:
    """Erase one user or several, and return how many were named."""
    request = pb.ForgetUsersRequest(users=parse_users(users))
    return Call("ForgetUsers", request, attrgetter("forgotten"))


def status() -> Call[Status]:
    """Report how far the server's index and the models have got."""
    return Call("GetStatus", pb.GetStatusRequest(), messages.read_status)


def _products(given: Iterable[Product | Mapping[str, Any]]) -> list[pb.Product]:
    return [messages.write_product(each) for each in numbered("product", given, Product.of)]
