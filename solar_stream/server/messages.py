"""Converts between protobuf messages and the library's own types.

Each `read_` function takes a message, and each `write_` function makes one.
"""

from collections.abc import Mapping
from dataclasses import asdict, fields, replace
from typing import Any, cast

from google.protobuf.struct_pb2 import ListValue, Struct, Value
from google.protobuf.timestamp_pb2 import Timestamp

from solar_stream.analysis.filters import Condition, Range, values_of
from solar_stream.errors import InputError, shown
from solar_stream.evaluation.insights import Difference, Figures, Insights
from solar_stream.index.clicks.caps import Flood
from solar_stream.log.rules import Rule
from solar_stream.operations.rollback import Scope
from solar_stream.operations.status import BuildStatus, ChunkStatus, RankerCheck, Status
from solar_stream.records import (
    Action,
    DenseVector,
    Event,
    Product,
    Query,
    SparseVector,
    parse_time,
)
from solar_stream.schema import EXACT
from solar_stream.search.request import (
    FacetValue,
    Hit,
    MatchKind,
    Request,
    SearchOptions,
    SearchResult,
)
from solar_stream.server.v1 import solar_stream_pb2 as pb

_KINDS = {str: "string_value", bool: "bool_value", int: "number_value", float: "number_value"}


def read_product(message: pb.Product) -> Product:
    return Product(message.id, message.title, _read_struct(message.fields))


def write_product(product: Product) -> pb.Product:
    message = pb.Product(id=product.id, title=product.title)
    message.fields.update(_exact(product.fields))
    return message


def _exact(value: Any) -> Any:
    """Turn integers that a double would round into text, since a Struct's numbers are doubles."""
    if isinstance(value, dict):
        return {name: _exact(item) for name, item in value.items()}
    if isinstance(value, list):
        return list(map(_exact, value))
    return str(value) if isinstance(value, int) and abs(value) > EXACT else value


def read_event(message: pb.Event) -> Event:
    if message.shown and message.empty_page:
        raise InputError("give shown or empty_page, but not both.")
    return Event(
        read_query(message),
        list(message.products),
        weight=message.weight if message.HasField("weight") else 1.0,
        time=_seconds(message.time) if message.HasField("time") else None,
        source=message.source or None,
        seq=message.seq if message.HasField("seq") else None,
        shown=list(message.shown) if message.shown or message.empty_page else None,
        action=cast(Action, message.action or "click"),  # Event checks it.
        user=message.user,
        variant=message.variant,
        search_id=message.search_id,
        matches=message.matches if message.HasField("matches") else None,
        pinned=tuple(message.pinned),
        later_page=message.later_page,
    )


def write_event(event: Event) -> pb.Event:
    """Leave out a query or a weight that was not given, as a browser key may send neither."""
    message = pb.Event(
        **(_query_field(event.query) if event.query else {}),
        products=event.products,
        weight=None if event.weight == 1 else event.weight,
        source=event.source or "",
        seq=event.seq,
        shown=event.shown,
        empty_page=event.shown == (),
        action=event.action,
        user=event.user or "",
        variant=event.variant or "",
        search_id=event.search_id or "",
        matches=event.matches,
        pinned=event.pinned,
        later_page=event.later_page,
    )
    if event.time is not None:
        message.time.FromMicroseconds(round(event.time * 1e6))
    return message


def read_rollback(message: pb.RollbackRequest) -> Scope:
    given = {field.name: value for field, value in message.ListFields() if field.name != "dry_run"}
    for name in given.keys() & {"since", "until"}:
        given[name] = _seconds(given[name])
    return Scope.of(**given)


def write_rollback(scope: Scope, dry_run: bool) -> pb.RollbackRequest:
    message = pb.RollbackRequest(
        user=scope.user, query=scope.query, product=scope.product, dry_run=dry_run
    )
    for stamp, time in ((message.since, scope.since), (message.until, scope.until)):
        if time is not None:
            stamp.FromNanoseconds(round(time * 1e9))
    return message


def _seconds(stamp: Timestamp) -> float:
    return stamp.seconds + stamp.nanos / 1e9


def read_query(message: pb.Event | pb.SearchRequest) -> Query:
    kind = message.WhichOneof("input")
    if kind == "sparse":
        return SparseVector(list(message.sparse.indices), list(message.sparse.values))
    return DenseVector(list(message.dense.values)) if kind == "dense" else message.query


def _query_field(query: Query) -> dict[str, Any]:
    if isinstance(query, str):
        return {"query": query}
    return {"sparse" if isinstance(query, SparseVector) else "dense": asdict(query)}


def read_options(message: pb.SearchRequest) -> SearchOptions:
    """Return only those that are set, so that the commonest requests can be shared."""
    options: dict[str, Any] = {}
    for field, value in message.ListFields():
        match name := field.name:
            case "query" | "sparse" | "dense" | "related_to" | "k":
                pass
            case "filters":
                options[name] = {path: _read_filter(path, each) for path, each in value.items()}
            case "fields" | "ids":
                options[name] = list(value.values)
            case "matchers" | "facets" | "sort" | "highlight":
                options[name] = list(value)
            case "snippets":
                options[name] = dict(value)
            case "no_learning":
                options["learning"] = False
            case "scoring":
                if value not in (pb.SCORING_LOG, pb.SCORING_PAPER):
                    raise InputError(f"there is no scoring number {value}.")
                if value == pb.SCORING_PAPER:
                    options[name] = "paper"
            case _:
                options[name] = value
    return cast(SearchOptions, options)


def write_search(
    request: Request, query: Query | None = None, related_to: str | None = None
) -> pb.SearchRequest:
    named: dict[str, Any] = {"related_to": related_to}
    return pb.SearchRequest(
        **(named if query is None else _query_field(query)),
        k=request.k,
        filters={name: _write_filter(each) for name, each in request.filters.items()},
        page_token=request.page_token,
        group_by=request.group_by or "",
        fields=None if request.fields is None else pb.Names(values=request.fields),
        ids=None if request.ids is None else pb.Names(values=request.ids),
        strict=request.strict,
        explain=request.explain,
        matchers=request.matchers,
        m=request.m or 0,
        scoring=pb.SCORING_PAPER if request.scoring == "paper" else pb.SCORING_LOG,
        exhaustive=request.exhaustive,
        beam=request.beam or 0,
        track=request.track,
        user=request.user or "",
        variant=request.variant or "",
        where=request.where,
        facets=request.facets,
        facet_values=request.facet_values if request.facets else 0,
        facet_query=request.facet_query,
        sort=request.sort,
        offset=request.offset,
        prefix=request.prefix,
        highlight=request.highlight,
        snippets=request.snippets,
        no_learning=not request.learning,
    )


def _read_filter(name: str, message: pb.Filter) -> Any:
    match message.WhichOneof("condition"):
        case "equals":
            return _read_value(message.equals)
        case "one_of":
            return [_read_value(value) for value in message.one_of.values]
        case "range":
            return _read_range(message.range)
    raise InputError(f"the filter on {shown(name)} has no condition.")


def _read_range(message: pb.Range) -> Range:
    return Range(**{bound.name: value for bound, value in message.ListFields()})


def _write_filter(condition: Condition) -> pb.Filter:
    if isinstance(condition, Range):
        return pb.Filter(range=pb.Range(**asdict(condition)))
    message = pb.Filter(one_of=ListValue())
    message.one_of.extend(_exact(values_of(condition)))
    return message


def read_result(message: pb.SearchResponse) -> SearchResult:
    return SearchResult(
        list(map(_read_hit, message.hits)),
        message.chunks_answered,
        message.next_page_token,
        message.search_id,
        message.total,
        dict(sorted(message.corrections.items())),
        {
            name: [FacetValue(_read_value(each.value), each.count) for each in facet.values]
            for name, facet in sorted(message.facets.items())
        },
        {name: _read_range(each) for name, each in sorted(message.ranges.items())},
        list(message.rules) or (),
        message.redirect,
        message.variant,
        message.notice,
    )


def _read_hit(hit: pb.Hit) -> Hit:
    explanation, match = dict(sorted(hit.explanation.items())), cast(MatchKind, hit.match or "none")
    marked = (dict(sorted(each.items())) for each in (hit.highlights, hit.snippets))
    return Hit(hit.id, hit.score, hit.title, _read_struct(hit.fields), explanation, match, *marked)


def write_all_but_hits(result: SearchResult) -> bytes:
    """Serialise the rest of a SearchResponse. `replies` adds the hits."""
    message = pb.SearchResponse(
        chunks_answered=result.chunks_answered,
        next_page_token=result.next_page_token,
        search_id=result.search_id,
        total=result.total,
        corrections=result.corrections,
        rules=result.rules,
        redirect=result.redirect,
        variant=result.variant,
        notice=result.notice,
    )
    for name, values in result.facets.items():
        (facet := message.facets[name]).SetInParent()
        for each in values:
            facet.values.add(value={_KINDS[type(each.value)]: each.value}, count=each.count)
    for name, bounds in result.ranges.items():
        message.ranges[name].CopyFrom(pb.Range(gte=bounds.gte, lte=bounds.lte))
    return message.SerializeToString()


def write_hit(id_: str, title: str, match: str, values: Mapping[str, Any]) -> pb.Hit:
    message = pb.Hit(id=id_, title=title, match=match)
    if values:
        message.fields.update(_exact(values))
    return message


def read_rule(record: Struct) -> Rule:
    return Rule.of(_read_struct(record))


def write_rule(rule: Rule) -> Struct:
    (record := Struct()).update(rule.to_record())
    return record


def read_period(message: pb.GetInsightsRequest) -> dict[str, Any]:
    """Return the arguments of `Store.insights`."""
    given = {field.name: value for field, value in message.ListFields()}
    return {name: value if name == "top" else _seconds(value) for name, value in given.items()}


def write_period(since: object, until: object, top: int) -> pb.GetInsightsRequest:
    message = pb.GetInsightsRequest(top=top)
    for stamp, given in ((message.since, since), (message.until, until)):
        if (time := parse_time(given)) is not None:
            stamp.FromMicroseconds(round(time * 1e6))
    return message


def read_insights(message: pb.GetInsightsResponse) -> Insights:
    found = _same_names(Insights, message)
    for name in found.keys() - {"since", "until", "overall"}:
        kind = Difference if name == "differences" else Figures
        found[name] = [kind(**_same_names(kind, each)) for each in found[name]]
    found["overall"] = Figures(**_same_names(Figures, message.overall))
    return Insights(**found)


def read_status(message: pb.GetStatusResponse) -> Status:
    chunks = [ChunkStatus(**_same_names(ChunkStatus, chunk)) for chunk in message.chunks]
    builds = [BuildStatus(**_same_names(BuildStatus, build)) for build in message.builds]
    return replace(
        Status(**_same_names(Status, message)),
        chunks=chunks,
        builds=builds,
        warnings=list(message.warnings),
        ranker_check=RankerCheck(**_same_names(RankerCheck, message.ranker_check)),
        floods=[Flood(**_same_names(Flood, flood)) for flood in message.floods],
    )


def write_status(status: Status) -> pb.GetStatusResponse:
    return pb.GetStatusResponse(**asdict(status))


def _same_names(kind: type, message: object) -> dict[str, Any]:
    return {field.name: getattr(message, field.name) for field in fields(kind)}


def _read_struct(struct: Struct) -> Mapping[str, Any]:
    """Return a Struct's fields in order of name, as a protobuf map has no order of its own."""
    return {name: _read_value(struct.fields[name]) for name in sorted(struct.fields)}


def _read_value(value: Value) -> Any:
    match value.WhichOneof("kind"):
        case "number_value":
            number = value.number_value
            return int(number) if number.is_integer() and abs(number) <= EXACT else number
        case "string_value":
            return value.string_value
        case "bool_value":
            return value.bool_value
        case "list_value":
            return [_read_value(item) for item in value.list_value.values]
        case "struct_value":
            return _read_struct(value.struct_value)
    return None
