"""Answers InstantSearch's queries: for hits, for a facet's values, and for suggestions."""

import re
import time
from collections.abc import Mapping
from typing import Any

from solar_stream import limits
from solar_stream.analysis import text
from solar_stream.errors import InputError, NotFoundError, numbered, shown
from solar_stream.records import parse_query
from solar_stream.schema import Schema
from solar_stream.search.request import Hit, Request, SearchResult, Style
from solar_stream.server.http.gateway import json_object
from solar_stream.server.http.instantsearch import parameters
from solar_stream.server.internals import has_values, result_of, schema_of
from solar_stream.server.service import Caller
from solar_stream.store import Store

_Json = dict[str, Any]

_INDEX = re.compile(r"products(?:(?:_|:|/sort/)(.+)[_:](asc|desc))?")
_SUGGESTIONS = ("products_query_suggestions", "products_suggestions")
_QUERIES = 100
_HITS_EACH = limits.BROWSER_HITS // limits.BROWSER_BATCH  # On average, in a full batch.


def answer(store: Store, path: Mapping[str, str], body: bytes, caller: Caller) -> _Json:
    """Answer a batch or, if the path names an index, one query."""
    values = json_object(body, "search")
    if path:
        facet = {"type": "facet", "facet": path["facet"]} if "facet" in path else {}
        return _one(store, parameters.read(values | {"indexName": path["index"], **facet}), caller)
    if values.get("strategy", "none") != "none":
        raise InputError("the parameter 'strategy' is not supported.")
    if not isinstance(requests := values.get("requests"), list):
        raise InputError('the request needs a list of "requests".')
    most = _QUERIES if "search" in caller.key.rights else limits.BROWSER_BATCH
    limits.at_most("the request", len(requests), most, "searches")
    batch = list(numbered("request", requests, parameters.read))
    hits = sum(numbered("request", batch, parameters.size_of))
    limits.at_most("the request", hits, most * _HITS_EACH, "hits to find")
    return {"results": list(numbered("request", batch, lambda each: _one(store, each, caller)))}


def _one(store: Store, given: _Json, caller: Caller) -> _Json:
    started = time.perf_counter()
    index, query = given.get("indexName", ""), str(parse_query(given.get("query", "")))
    if index in _SUGGESTIONS:
        reply = _suggestions(store, query, given)
    elif not (named := _INDEX.fullmatch(index)):
        raise NotFoundError(
            f"there is no index {shown(index)}. Use products, {_SUGGESTIONS[0]}, or one such as "
            "products_price_asc."
        )
    elif given.get("type") == "facet":
        reply = _values(store, query, given)
    else:
        reply = _page(store, query, given, [f"{named[1]}:{named[2]}"] if named[1] else [], caller)
    taken = round(1_000 * (time.perf_counter() - started))
    return reply | {"query": query, "params": "", "index": index, "processingTimeMS": taken}


def _search(store: Store, query: str, request: Request) -> SearchResult:
    return result_of(store, query if query.strip() else None, request)


def _page(store: Store, query: str, given: _Json, sort: list[str], caller: Caller) -> _Json:
    size, schema = parameters.size_of(given), schema_of(store)
    may_track = "userToken" in given or "events" in caller.key.rights
    track = bool(
        size and may_track and given.get("clickAnalytics") and given.get("analytics", True)
    )
    if "facets" in given:
        given["facets"] = [name for name in given["facets"] if _has_level(store, schema, name)]
    request = parameters.request_for(given, schema, sort, track)
    request.typist = caller.address
    result = _search(store, query, request)
    words = text.words(query)
    hits = [_hit(hit, request.style, words) for hit in result.hits[:size]]
    reply = _paged(hits, result.total, given)
    reply["facets"] = {
        name: {_as_text(each.value): each.count for each in values}
        for name, values in result.facets.items()
    }
    if result.ranges:
        reply["facets_stats"] = {n: {"min": r.gte, "max": r.lte} for n, r in result.ranges.items()}
    if result.search_id:
        reply["queryID"] = result.search_id
    if result.redirect:
        reply["renderingContent"] = {"redirect": {"url": result.redirect}}
    return reply


def _has_level(store: Store, schema: Schema, name: str) -> bool:
    """A hierarchical menu asks for a level below the chosen one, which no product may have."""
    around, _, level = name.rpartition(".")
    field = schema.fields.get(around)
    if not (field and field.type == "object" and level.startswith("lvl")):
        return True
    return has_values(store, name)


def _paged(hits: list[_Json], total: int, given: _Json) -> _Json:
    size = parameters.size_of(given)
    pages = min(-(-total // size), limits.OFFSET // size + 1) if size else 0
    reply = {"hits": hits, "nbHits": total, "nbPages": pages, "hitsPerPage": size}
    exact = {"exhaustiveNbHits": True, "exhaustiveFacetsCount": True}
    place = {"offset": given["offset"], "length": size} if "offset" in given else {}
    return reply | exact | place | {"page": given.get("page", 0)}


def _hit(hit: Hit, style: Style, words: list[str]) -> _Json:
    def marked(value: Any) -> Any:
        if isinstance(value, str):
            if style.before in value:
                return {"value": value, "matchLevel": "full", "matchedWords": words}
            return {"value": value, "matchLevel": "none", "matchedWords": ()}
        if isinstance(value, list):
            return list(map(marked, value))
        return {name: marked(each) for name, each in value.items()}

    found = {**hit.fields, "title": hit.title, "objectID": hit.id}
    if hit.highlights:
        found["_highlightResult"] = marked(hit.highlights)
    if hit.snippets:
        found["_snippetResult"] = marked(hit.snippets)
    return found


def _values(store: Store, query: str, given: _Json) -> _Json:
    facet = given.get("facet") or given.get("facetName", "")
    request = parameters.request_for_values(given, facet)
    values = _search(store, query, request).facets[facet]
    texts = ((_as_text(each.value), each.count) for each in values)
    hits = [
        {"value": v, "highlighted": _starts(v, request.facet_query, request.style), "count": n}
        for v, n in texts
    ]
    return {"facetHits": hits, "exhaustiveFacetsCount": True}


def _suggestions(store: Store, query: str, given: _Json) -> _Json:
    size, style = min(parameters.size_of(given), limits.SUGGESTIONS), parameters.style_of(given)
    hits = []
    for each in store.suggest(query, size) if size and not given.get("page") else ():
        hit = Hit(each.query, 0, "", {"query": each.query})
        hit.highlights = {"query": _starts(each.query, query, style)}
        hits.append(_hit(hit, style, text.words(query)))
    return _paged(hits, len(hits), given)


def _starts(value: str, typed: str, style: Style) -> str:
    """Mark where a value's words start with those that were typed."""
    words = sorted(set(typed.split()[:20]), key=len, reverse=True)
    pattern = rf"(?<!\w)({'|'.join(map(re.escape, words))})"
    return style.marked(re.split(pattern, value, flags=re.IGNORECASE) if words else [value])


def _as_text(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)
