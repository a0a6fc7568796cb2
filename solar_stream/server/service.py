"""The gRPC calls, each a thin layer over the Python API."""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import asdict, replace
from itertools import groupby, islice
from typing import NamedTuple, TypeVar

from solar_stream import limits
from solar_stream.errors import InputError, NotFoundError, numbered, shown
from solar_stream.search.request import SearchResult
from solar_stream.server import messages, untrusted
from solar_stream.server.internals import schema_of, tracker_of
from solar_stream.server.keys import Key
from solar_stream.server.replies import BatchReply, SearchReply
from solar_stream.server.v1 import solar_stream_pb2 as pb
from solar_stream.store import Store

SERVICE = pb.DESCRIPTOR.services_by_name["SolarStream"]

_LARGE_BATCH = 20_000
"""Batches with more hits run one at a time. They would only share a core, and slow all else."""
_RUN_HITS = 320

_In = TypeVar("_In")
_Out = TypeVar("_Out")


class GoneError(Exception):
    """The call was cancelled, or its deadline has passed."""


class Caller(NamedTuple):
    """Who made a call: their key, a function that says whether they still await the reply, and
    their network address if it is known."""

    key: Key
    is_waiting: Callable[[], bool]
    address: str = ""


def _each(noun: str, items: Sequence[_In], convert: Callable[[_In], _Out]) -> Iterator[_Out]:
    limits.at_most("the request", len(items), limits.BATCH, "items")
    return numbered(noun, items, convert)


def _all_but_text(request: pb.SearchRequest) -> bytes | None:
    """Return None unless it searches for a valid text."""
    if not request.HasField("query") or len(request.query) > limits.QUERY_CHARACTERS:
        return None
    (rest := pb.SearchRequest()).CopyFrom(request)
    rest.ClearField("query")
    return rest.SerializeToString(deterministic=True)


class Service:
    """Implements each call in the .proto file, as a method of the same name."""

    def __init__(self, store: Store) -> None:
        self._store, self._large_batch = store, threading.Lock()

    def Search(self, request: pb.SearchRequest, caller: Caller) -> SearchReply:
        untrusted.check_search(request, caller.key)
        return SearchReply(self._search(request))

    def _search(self, request: pb.SearchRequest) -> SearchResult:
        k, options = request.k or 10, messages.read_options(request)
        if request.HasField("related_to"):
            return self._store.related(request.related_to, k, **options)
        return self._store.search(messages.read_query(request), k, **options)

    def Browse(self, request: pb.SearchRequest, caller: Caller) -> SearchReply:
        untrusted.check_search(request, caller.key)
        if given := request.WhichOneof("input"):
            raise InputError(f"browse does not take {given}.")
        return SearchReply(self._store.browse(request.k or 10, **messages.read_options(request)))

    def Suggest(self, request: pb.SuggestRequest, caller: Caller) -> pb.SuggestResponse:
        found = self._store.suggest(request.prefix, request.k or 10)
        return pb.SuggestResponse(suggestions=[pb.Suggestion(**asdict(each)) for each in found])

    def BatchSearch(self, request: pb.BatchSearchRequest, caller: Caller) -> BatchReply:
        found = self._search_in_runs(request.requests, caller)
        results = _each("request", request.requests, lambda _: next(found))
        hits = sum(min(each.k, limits.HITS) if each.k > 0 else 10 for each in request.requests)
        limits.at_most("the request", hits, limits.BATCH_HITS, "hits to find")
        untrusted.check_batch(request, hits, caller.key)
        with self._large_batch if hits > _LARGE_BATCH else nullcontext():
            return BatchReply(results)

    def _search_in_runs(
        self, requests: Iterable[pb.SearchRequest], caller: Caller
    ) -> Iterator[SearchResult]:
        """Neighbours that differ only in their text go together. Whatever is wrong with such a run
        is then wrong with its first request."""
        for shared, alike in groupby(requests, _all_but_text):
            for first in alike:
                if not caller.is_waiting():
                    raise GoneError
                if shared is None:
                    yield self._search(first)
                else:
                    k = first.k or 10
                    run = first, *islice(alike, max(0, _RUN_HITS // k - 1))  # noqa: B031
                    texts, options = [each.query for each in run], messages.read_options(first)
                    yield from self._store.search_batch(texts, k, **options)

    def UpsertProducts(
        self, request: pb.UpsertProductsRequest, caller: Caller
    ) -> pb.UpsertProductsResponse:
        products = list(_each("product", request.products, messages.read_product))
        return pb.UpsertProductsResponse(upserted=self._store.add_products(products))

    def UpdateProducts(
        self, request: pb.UpdateProductsRequest, caller: Caller
    ) -> pb.UpdateProductsResponse:
        changes = list(_each("product", request.products, messages.read_product))
        return pb.UpdateProductsResponse(updated=self._store.update_products(changes))

    def RemoveProducts(
        self, request: pb.RemoveProductsRequest, caller: Caller
    ) -> pb.RemoveProductsResponse:
        ids = list(_each("id", request.ids, str))
        return pb.RemoveProductsResponse(removed=self._store.remove_products(ids))

    def GetProduct(self, request: pb.GetProductRequest, caller: Caller) -> pb.Product:
        if (product := self._store.get_product(request.id)) is None:
            raise NotFoundError(f"there is no product {shown(request.id)}.")
        if "catalog" not in caller.key.rights:  # It may see no more than Search would show it.
            schema = schema_of(self._store)
            product = replace(product, fields=schema.visible(product.fields, schema.returned))
        return messages.write_product(product)

    def ListSynonyms(
        self, request: pb.ListSynonymsRequest, caller: Caller
    ) -> pb.ListSynonymsResponse:
        return pb.ListSynonymsResponse(rules=self._store.synonyms())

    def AddSynonyms(self, request: pb.AddSynonymsRequest, caller: Caller) -> pb.AddSynonymsResponse:
        rules = list(_each("rule", request.rules, str))
        return pb.AddSynonymsResponse(added=self._store.add_synonyms(rules))

    def RemoveSynonyms(
        self, request: pb.RemoveSynonymsRequest, caller: Caller
    ) -> pb.RemoveSynonymsResponse:
        rules = list(_each("rule", request.rules, str))
        return pb.RemoveSynonymsResponse(removed=self._store.remove_synonyms(rules))

    def ListRules(self, request: pb.ListRulesRequest, caller: Caller) -> pb.ListRulesResponse:
        return pb.ListRulesResponse(rules=map(messages.write_rule, self._store.rules()))

    def UpsertRules(self, request: pb.UpsertRulesRequest, caller: Caller) -> pb.UpsertRulesResponse:
        rules = list(_each("rule", request.rules, messages.read_rule))
        return pb.UpsertRulesResponse(upserted=self._store.add_rules(rules))

    def RemoveRules(self, request: pb.RemoveRulesRequest, caller: Caller) -> pb.RemoveRulesResponse:
        ids = list(_each("id", request.ids, str))
        return pb.RemoveRulesResponse(removed=self._store.remove_rules(ids))

    def GetInsights(self, request: pb.GetInsightsRequest, caller: Caller) -> pb.GetInsightsResponse:
        return pb.GetInsightsResponse(
            **asdict(self._store.insights(**messages.read_period(request)))
        )

    def RecordEvents(
        self, request: pb.RecordEventsRequest, caller: Caller
    ) -> pb.RecordEventsResponse:
        untrusted.check_events(request, caller.key, tracker_of(self._store).age)
        events = list(_each("event", request.events, messages.read_event))
        return pb.RecordEventsResponse(recorded=self._store.add_events(events))

    def Rollback(self, request: pb.RollbackRequest, caller: Caller) -> pb.RollbackResponse:
        given = asdict(messages.read_rollback(request))
        return pb.RollbackResponse(undone=self._store.rollback(**given, dry_run=request.dry_run))

    def ForgetUsers(self, request: pb.ForgetUsersRequest, caller: Caller) -> pb.ForgetUsersResponse:
        users = list(_each("user", request.users, str))
        return pb.ForgetUsersResponse(forgotten=self._store.forget(users))

    def GetStatus(self, request: pb.GetStatusRequest, caller: Caller) -> pb.GetStatusResponse:
        return messages.write_status(self._store.status())
