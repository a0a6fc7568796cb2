"""The console's searches: with reasons, with no learning, and with a change that is not saved."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from solar_stream import limits
from solar_stream.analysis.filter_text import quoted
from solar_stream.analysis.synonyms import parse_rules
from solar_stream.errors import InputError, shown
from solar_stream.log.rules import Rule
from solar_stream.records import parse_query
from solar_stream.schema import Schema, as_number, holds_paths
from solar_stream.search.drafts import Draft
from solar_stream.search.request import Hit, Request, SearchResult
from solar_stream.server.console import reasons
from solar_stream.server.console.arguments import Arguments
from solar_stream.server.internals import result_of, schema_of
from solar_stream.store import Store
from solar_stream.util import field_names

PAGE = 12
_PREVIEWED, _COMPARED, _FACET_VALUES = 8, 96, 200


def search(store: Store, given: Arguments) -> dict[str, Any]:
    """Search or, with a blank query, browse. It is not tracked, so it teaches nothing."""
    query, schema, offset = query_of(given), schema_of(store), offset_of(given)
    where, sort = " AND ".join(_filters(schema, given)), given.get("sort", "")
    request = Request(
        PAGE,
        where=where,
        sort=sort,
        offset=offset,
        facets=given.get("facets", []),
        facet_values=_FACET_VALUES,
        highlight=["title", *schema.highlighted[: limits.FACETS - 1]] if query else (),
        explain=True,
        learning=given.get("learning", True),
    )
    result = result_of(store, query, request)
    reply = written(result)
    for hit, own in zip(result.hits, reply["hits"], strict=True):
        own.update(reasons=list(map(tuple, reasons.of(hit))), numbers=hit.explanation)
    if query and request.learning and not sort and offset + PAGE <= _COMPARED:
        # One long page has more candidates than short ones, so its places can differ a little.
        by_words = [hit.id for hit in _unlearnt(store, query, where)]
        for place, own in enumerate(reply["hits"], offset + 1):
            if moved := reasons.of_place(place, by_words, own["id"], _COMPARED):
                own["reasons"].append(tuple(moved))
    return reply | {
        "facets": {n: [(e.value, e.count) for e in values] for n, values in result.facets.items()},
        "ranges": {name: (each.gte, each.lte) for name, each in result.ranges.items()},
    }


def preview(store: Store, given: Arguments) -> dict[str, Any]:
    """Give a search's first hits as they are, and as they would be with a rule or with synonyms.

    The rule applies whatever its schedule and its experiment say.
    """
    query, draft, where = query_of(given), Draft(), ""
    if record := given.get("rule", dict[str, Any]()):
        rule = replace(Rule.of(record), start=None, end=None, variant="", share=0.0)
        rule.check_fields(schema := schema_of(store))
        draft = Draft(rules=[*(each for each in store.rules() if each.id != rule.id), rule])
        where = _selecting(store, schema, rule.category) if rule.category else ""
    else:
        kept = [each for each in store.synonyms() if each != given.get("replaces", "")]
        draft = Draft(synonyms=parse_rules(kept) + parse_rules(given.get("synonyms", "")))
    request = Request(_PREVIEWED, strict=True, where=where)
    return {
        "before": written(result_of(store, query, request)),
        "after": written(result_of(store, query, request, draft)),
    }


def query_of(given: Arguments) -> str | None:
    """Return None for a blank query."""
    return str(parse_query(given.get("query", ""))).strip() or None


def offset_of(given: Arguments) -> int:
    return PAGE * (
        limits.whole_number("the page", given.get("page", 1), 1, limits.OFFSET // PAGE) - 1
    )


def written(result: SearchResult) -> dict[str, Any]:
    return {
        "hits": list(map(_card, result.hits)),
        "total": result.total,
        "page_size": PAGE,
        "last_page": min(-(-result.total // PAGE), limits.OFFSET // PAGE),
        "corrections": result.corrections,
        "rules": result.rules,
        "redirect": result.redirect,
    }


def _card(hit: Hit) -> dict[str, Any]:
    """The title comes in parts, of which every second one is a match."""
    title = reasons.parts(hit.highlights["title"]) if hit.highlights else [hit.title]
    fields = {name: _exact(value) for name, value in hit.fields.items()}
    return {"id": hit.id, "title": title, "fields": fields, "match": hit.match, "score": hit.score}


def _exact(value: Any) -> Any:
    """JavaScript would round a long whole number."""
    if isinstance(value, list):
        return list(map(_exact, value))
    if isinstance(value, dict):
        return {name: _exact(each) for name, each in value.items()}
    return str(value) if isinstance(value, int) and abs(value) > 2**53 else value


def _unlearnt(store: Store, query: str, where: str) -> Sequence[Hit]:
    request = Request(_COMPARED, where=where, fields=(), learning=False)
    return result_of(store, query, request).hits


def _filters(schema: Schema, given: Arguments) -> Iterator[str]:
    """A product must have one of the values that are chosen in each facet, and be within bounds."""
    chosen = defaultdict(list)
    for name, value in given.rows("chosen", 2):
        chosen[name].append(_has(schema, name, value))
    yield from (f"({' OR '.join(each)})" for each in chosen.values())
    for name, side, bound in given.rows("bounds", 3):
        if (number := as_number(bound)) is None:
            raise InputError(f"the bound on {name} must be a number, not {shown(bound)}.")
        yield f"{quoted(name)} {'>=' if side == 'min' else '<='} {number}"


def _has(schema: Schema, name: str, value: str) -> str:
    is_path = holds_paths(schema.field(name)) if name in schema.fields else False
    return f"{quoted(name)} {'UNDER' if is_path else '='} {quoted(value)}"


def _selecting(store: Store, schema: Schema, category: str) -> str:
    """Return the filter of the page that a rule's category stands for, in whichever field."""
    names = [f.name for f in schema.fields.values() if f.type == "text" and f.filtered]
    names.sort(key=lambda each: not field_names.holds_labels(each))
    for name in names[: limits.FACETS]:
        if store.browse(1, where=(where := _has(schema, name, category)), fields=()).total:
            return where
    raise InputError(f"no product is in the category {shown(category)}.")
