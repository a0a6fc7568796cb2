"""Turns one InstantSearch query into a `Request`. docs/instantsearch.md lists the parameters."""

import html
import json
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import parse_qsl

from solar_stream import limits
from solar_stream.analysis import filter_text
from solar_stream.analysis.filter_text import quoted
from solar_stream.analysis.filters import is_text
from solar_stream.errors import InputError, shown
from solar_stream.schema import Schema
from solar_stream.search.request import Request, Style

_TEXTS = """indexName type query facet facetName facetQuery filters userToken queryType
    highlightPreTag highlightPostTag snippetEllipsisText"""
_KINDS: dict[str, type] = {
    **dict.fromkeys(_TEXTS.split(), str),
    **dict.fromkeys(("page", "hitsPerPage", "offset", "length"), int),
    **dict.fromkeys(("maxValuesPerFacet", "maxFacetHits"), int),
    **dict.fromkeys(("clickAnalytics", "analytics", "distinct"), bool),
    **dict.fromkeys(("facets", "facetFilters", "numericFilters"), list),
    **dict.fromkeys(("attributesToRetrieve", "attributesToHighlight", "attributesToSnippet"), list),
}
_NAMES = {str: "string", int: "integer", bool: "boolean", list: "array"}
SCHEMA = {"type": "object", "properties": {n: {"type": _NAMES[kind]} for n, kind in _KINDS.items()}}

_HARMLESS = frozenset(
    """analyticsTags enableABTest enablePersonalization enableReRanking facetingAfterDistinct
    getRankingInfo index percentileComputation personalizationImpact queryLanguages
    relevancyStrictness responseFields ruleContexts""".split()  # noqa: SIM905
)
_AS_WE_DO: dict[str, object] = {
    "sortFacetValuesBy": "count",
    "allowTyposOnNumericTokens": False,
    **dict.fromkeys(("typoTolerance", "synonyms", "enableRules", "ignorePlurals"), True),
    **dict.fromkeys(("decompoundQuery", "removeStopWords"), True),
}
_PLACEHOLDER = re.compile(r"__\w+-highlight__")  # A client that asks for these escapes the text.
_LONGEST_TAG = 100


def read(given: object) -> dict[str, Any]:
    """Return the parameters that count, in their types. Older clients URL-encode them."""
    if not isinstance(given, dict):
        raise InputError(f"a request must be an object, not {shown(given)}.")
    inner = given.get("params") or {}
    if isinstance(inner, str):
        inner = {name: _decoded(name, value) for name, value in parse_qsl(inner)}
    if not isinstance(inner, dict):
        raise InputError(f"params must be text or an object, not {shown(inner)}.")
    found = {}
    for name, value in (given | inner).items():
        if value in (None, "") or name in _HARMLESS or name == "params":
            continue
        if name in _KINDS:
            found[name] = _typed(name, value)
        elif value != [] and _AS_WE_DO.get(name) != value:
            raise InputError(f"the parameter {shown(name)} is not supported as {shown(value)}.")
    if found.get("queryType", "prefixLast") not in ("prefixLast", "prefixNone"):
        raise InputError("the parameter 'queryType' must be prefixLast or prefixNone.")
    return found


def _decoded(name: str, value: str) -> object:
    if _KINDS.get(name) is not str:
        with suppress(ValueError, RecursionError):
            return json.loads(value)
    return value


def _typed(name: str, value: Any) -> Any:
    kind = _KINDS[name]
    if kind is list and isinstance(value, str):
        value = [value] if name.endswith("Filters") else value.split(",")
    if (name == "distinct" and value in (0, 1)) or (name == "userToken" and type(value) is int):
        value = kind(value)
    if type(value) is not kind or (kind is str and not is_text(value)):
        raise InputError(
            f"the parameter {name!r} must be of type {_NAMES[kind]}, not {shown(value)}."
        )
    if kind is int:
        limits.whole_number(
            name, value, 0, limits.OFFSET if name in ("page", "offset") else limits.HITS
        )
    if isinstance(value, list):
        limits.at_most(name, len(value), limits.FIELDS, "items")
        if not name.endswith("Filters") and not all(map(is_text, value)):
            raise InputError(f"the parameter {name!r} must be a list of names.")
    return value


def request_for(given: Mapping[str, Any], schema: Schema, sort: list[str], track: bool) -> Request:
    """Make the request for a page of hits and its facets. With no hits wanted, it asks for one."""
    size = size_of(given)
    offset = given["offset"] if "offset" in given else given.get("page", 0) * size
    if "*" in given.get("facets", ()):
        raise InputError("the parameter 'facets' is not supported as '*'. Name the facets.")
    shown_ = _display(given, schema) if size else {"fields": ()}
    return _finished(
        Request(
            max(size, 1),
            facets=given.get("facets", ()),
            facet_values=given.get("maxValuesPerFacet") or 100,
            offset=offset,
            sort=sort if size else (),
            track=track,
            user=given.get("userToken") if track else None,
            **shown_,
            **_matching(given),
        ),
        given,
    )


def request_for_values(given: Mapping[str, Any], facet: str) -> Request:
    """Make the request for a search within a facet's values."""
    values = {
        "facet_query": given.get("facetQuery", ""),
        "facet_values": given.get("maxFacetHits") or 10,
    }
    return _finished(Request(1, fields=(), facets=[facet], **values, **_matching(given)), given)


def size_of(given: Mapping[str, Any]) -> int:
    return int(given.get("length" if "offset" in given else "hitsPerPage", 20))


def style_of(given: Mapping[str, Any]) -> Style:
    names = "highlightPreTag", "highlightPostTag", "snippetEllipsisText"
    before, after, more = (given.get(*each) for each in zip(names, Style(), strict=False))
    limits.at_most(
        "a highlight's tag", max(map(len, (before, after, more))), _LONGEST_TAG, "characters"
    )
    return Style(before, after, more, str if _PLACEHOLDER.fullmatch(before) else html.escape, True)


def _finished(request: Request, given: Mapping[str, Any]) -> Request:
    request.literal_facets, request.style = True, style_of(given)
    return request


def _matching(given: Mapping[str, Any]) -> dict[str, Any]:
    typed = bool(given.get("query", "").strip())
    if own := given.get("filters", "").strip():
        filter_text.parse(own)  # Alone, so that an error gives its column.
    parts = [f"({own})"] if own else []
    for name, translate in (("facetFilters", _facet_filter), ("numericFilters", _numeric_filter)):
        for each in given.get(name, ()):
            choices = each if isinstance(each, list) else [each]
            if not all(map(is_text, choices)):
                raise InputError(f"the parameter {name!r} must hold text, or lists of text.")
            parts += [f"({' OR '.join(map(translate, choices))})"] if choices else []
    return {
        "where": " AND ".join(parts),
        "strict": True,
        "prefix": typed and given.get("queryType") != "prefixNone",
        "group_by": "group" if given.get("distinct", True) else None,
    }


def _facet_filter(given: str) -> str:
    """A minus before the value negates it, unless it has a backslash before it."""
    name, colon, value = given.partition(":")
    if not (name and colon and value):
        raise InputError(f"a facet filter must be NAME:VALUE, not {shown(given)}.")
    negated, value = value.startswith("-"), re.sub(r"^(-|\\(?=-))", "", value)
    return f"{'NOT ' * negated}{quoted(name)}:{quoted(value)}"


def _numeric_filter(given: str) -> str:
    if not (found := re.fullmatch(r"([^<>=!:]+)((?:[<>!]?=|[<>:])[-+\d. TO]+)", given)):
        raise InputError(f"a numeric filter must be like price>=10, not {shown(given)}.")
    return f"{quoted(found[1].strip())} {found[2]}"


def _display(given: Mapping[str, Any], schema: Schema) -> dict[str, Any]:
    """A name that the catalog lacks is passed over, as not every shop's products have it yet."""

    def named(names: list[str], usual: list[str]) -> list[str]:
        tops = [name if name in schema.fields else name.partition(".")[0] for name in names]
        found = [name for name in tops if name in schema.fields or name == "title"]
        return [*usual, *found] if "*" in names else found

    retrieved, fields = given.get("attributesToRetrieve", ["*"]), None
    searched = schema.highlighted[: limits.FACETS]
    if retrieved != ["*"]:
        every = [n for n, f in schema.fields.items() if f.returned] if "*" in retrieved else []
        dropped = set(retrieved)
        fields = [name for name in named(retrieved, every) if f"-{name}" not in dropped]
        searched = [n for n in fields if (f := schema.fields.get(n)) and f.searched and f.returned]
    usual = ["title", *searched][: limits.FACETS]
    snippets: dict[str, object] = {}
    for each in given.get("attributesToSnippet", ()):
        name, _, words = each.partition(":")
        length = int(words) if re.fullmatch(r"[0-9]{1,9}", words) else words or 10
        snippets |= dict.fromkeys(named([name], usual), length)
    highlight = list(dict.fromkeys(named(given.get("attributesToHighlight", ["*"]), usual)))
    return {"fields": fields, "highlight": highlight, "snippets": snippets}
