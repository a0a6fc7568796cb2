"""Commands that search."""

import json
import os
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from solar_stream import InputError, Layout, SearchOptions, SearchResult, Store
from solar_stream.errors import shown
from solar_stream.formats import events
from solar_stream.formats.reading import Reading
from solar_stream.records import parse_query, query_record
from solar_stream_cli import options, output
from solar_stream_cli.groups import option_group
from solar_stream_cli.layouts import with_layout
from solar_stream_cli.options import DEFAULT_STORE, AsJson, StorePath, conditions, names

if TYPE_CHECKING:
    from solar_stream.client import Client

_Opener = Callable[[], "Store | Client"]
_GroupBy = Annotated[str, typer.Option(help="One hit for each value of this field; '' for all.")]
_K = Annotated[int, typer.Option("-k", help="How many hits.")]


def _page(
    filters: Annotated[
        list[str] | None,
        typer.Option("--filter", help="brand=Acme or 'price<=60'. Repeat = for one of several."),
    ] = None,
    fields: Annotated[str | None, typer.Option(help="The fields to return, with commas.")] = None,
    group_by: _GroupBy = "group",
    page_token: Annotated[str, typer.Option(help="The next_page_token of the page before.")] = "",
    strict: Annotated[bool, typer.Option("--strict", help="Only products that match.")] = False,
    explain: Annotated[bool, typer.Option("--explain", help="Show each matcher's score.")] = False,
) -> SearchOptions:
    return SearchOptions(
        filters=conditions(filters),
        fields=None if fields is None else names(fields),
        group_by=group_by,
        page_token=page_token,
        strict=strict,
        explain=explain,
    )


def _tracking(
    track: Annotated[
        bool, typer.Option("--track", help="Log the page, and print an id for `add-event`.")
    ] = False,
    user: Annotated[str | None, typer.Option(help="With --track: who is searching.")] = None,
    variant: Annotated[
        str | None, typer.Option(help="With --track: the arm of an experiment.")
    ] = None,
) -> SearchOptions:
    return SearchOptions(track=track, user=user, variant=variant)


def _engine(
    server: Annotated[
        str | None,
        typer.Option(metavar="HOST:PORT", help="Ask a server. SOLAR_STREAM_API_KEY holds any key."),
    ] = None,
    tls: Annotated[bool, typer.Option("--tls", help="Reach the server over TLS.")] = False,
    tls_ca: Annotated[
        Path | None,
        typer.Option(envvar="SOLAR_STREAM_TLS_CA", help="The same, trusting only this authority."),
    ] = None,
    store: StorePath = DEFAULT_STORE,
) -> _Opener:
    if server is None:
        return partial(Store, store)
    from solar_stream.client import Client

    return partial(Client, server, key=os.environ.get("SOLAR_STREAM_API_KEY"), tls=tls, ca=tls_ca)


@with_layout(events=False)
@option_group("page", _page)
@option_group("matching", options.matching)
@option_group("tracking", _tracking)
@option_group("open_engine", _engine)
def search(
    layout: Layout,
    *,
    query: Annotated[str | None, typer.Argument(help="What a shopper typed.")] = None,
    k: _K = 10,
    file: Annotated[
        str | None, typer.Option("--from", metavar="FILE", help="Search for each event's query.")
    ] = None,
    ids: Annotated[
        list[str] | None, typer.Option("--id", help="Rank only these products. Repeat it.")
    ] = None,
    page: SearchOptions,
    matching: SearchOptions,
    tracking: SearchOptions,
    as_json: AsJson = False,
    open_engine: _Opener,
) -> None:
    """Find the best products for a query.

    Example: solar-stream search "red running shoes" --filter 'price<=60' --explain
    """
    if (query is None) == (file is None):
        raise InputError("give a query or --from FILE, but not both.")
    if file is None:
        queries = [parse_query(query)]
    else:
        with Reading(file, layout) as reading:
            queries = list(events.queries(reading))
    chosen = page | matching | tracking | SearchOptions(ids=ids or None)
    with open_engine() as engine:
        for each in queries:
            result = engine.search(each, k, **chosen)
            if file is not None and as_json:
                output.say_json({"query": query_record(each), **asdict(result)})
                continue
            if file is not None:
                output.say(shown(each))
            _show(result, page, as_json)
            if result.search_id and not as_json:
                output.say(f"Search id: {result.search_id}")


@option_group("page", _page)
@option_group("open_engine", _engine)
def related(
    id: str,
    page: SearchOptions,
    open_engine: _Opener,
    k: _K = 10,
    matchers: options.Matchers = None,
    as_json: AsJson = False,
) -> None:
    """Find the products most related to one.

    Example: solar-stream related 04433 -k 5
    """
    page["matchers"] = names(matchers)
    with open_engine() as engine:
        _show(engine.related(id, k, **page), page, as_json)


def _show(result: SearchResult, page: SearchOptions, as_json: bool) -> None:
    if as_json:
        output.say_json(asdict(result))
        return
    for typed, meant in result.corrections.items():
        output.note(f"Searched for {shown(meant)} in place of {shown(typed)}.")
    if not result.hits:
        output.note("No hits.")
        return
    fields = [name for name in page["fields"] or () if name not in ("id", "title")]
    explained = list(dict.fromkeys(name for hit in result.hits for name in hit.explanation))
    rows = [
        [
            str(rank),
            hit.id,
            f"{hit.score:.3f}",
            hit.title,
            *(_cell(hit.fields.get(name, "")) for name in fields),
            *(f"{hit.explanation.get(name, 0):.2f}" for name in explained),
        ]
        for rank, hit in enumerate(result.hits, 1)
    ]
    output.table([">#", "id", ">score", "title", *fields, *(f">{n}" for n in explained)], rows)
    if page["strict"] or any(hit.match == "none" for hit in result.hits):
        rest = (
            "" if page["strict"] else " The other hits are near misses, which --strict leaves out."
        )
        output.note(f"Matches: {result.total:,}.{rest}")


def _cell(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
