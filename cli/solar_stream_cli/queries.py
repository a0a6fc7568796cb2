"""Commands that search."""

import os
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from solar_stream import InputError, Layout, SearchOptions, Store
from solar_stream.errors import shown
from solar_stream.formats import events
from solar_stream.formats.reading import Reading
from solar_stream.records import parse_query, query_record
from solar_stream.schema import as_number
from solar_stream_cli import options, output
from solar_stream_cli.groups import option_group
from solar_stream_cli.layouts import with_layout
from solar_stream_cli.options import DEFAULT_STORE, AsJson, StorePath, conditions, names
from solar_stream_cli.results import show

if TYPE_CHECKING:
    from solar_stream.client import Client

Opener = Callable[[], "Store | Client"]
_GroupBy = Annotated[str, typer.Option(help="One hit for each value of this field; '' for all.")]
_K = Annotated[int, typer.Option("-k", help="How many hits.")]


def _page(
    filters: Annotated[
        list[str] | None,
        typer.Option("--filter", help="brand=Acme or 'price<=60'. Repeat = for one of several."),
    ] = None,
    condition: Annotated[
        str, typer.Option("--only", help="A filter such as 'brand:Acme OR NOT price > 60'.")
    ] = "",
    facets: Annotated[
        list[str] | None, typer.Option("--facet", help="Count this field's values. Repeat it.")
    ] = None,
    facet_values: Annotated[int, typer.Option(help="How many values of each facet.")] = 20,
    facet_query: Annotated[str, typer.Option(help="Only values with words that start so.")] = "",
    sort: Annotated[
        list[str] | None, typer.Option(help="As in price:asc or rating:desc. Repeat it for ties.")
    ] = None,
    offset: Annotated[int, typer.Option(help="How many hits to skip.")] = 0,
    fields: Annotated[str | None, typer.Option(help="The fields to return, with commas.")] = None,
    group_by: _GroupBy = "group",
    page_token: Annotated[str, typer.Option(help="The next_page_token of the page before.")] = "",
    strict: Annotated[bool, typer.Option("--strict", help="Only products that match.")] = False,
    explain: Annotated[bool, typer.Option("--explain", help="Show each matcher's score.")] = False,
    learning: Annotated[bool, typer.Option(help="Without it, rank as with no events.")] = True,
) -> SearchOptions:
    return SearchOptions(
        where=condition,
        facets=[name for each in facets or () for name in names(each)],
        facet_values=facet_values,
        facet_query=facet_query,
        sort=[name for each in sort or () for name in names(each)],
        offset=offset,
        learning=learning,
        filters=conditions(filters),
        fields=None if fields is None else names(fields),
        group_by=group_by,
        page_token=page_token,
        strict=strict,
        explain=explain,
    )


def _typing(
    prefix: Annotated[
        bool, typer.Option("--prefix", help="The last word may be unfinished.")
    ] = False,
    highlight: Annotated[str, typer.Option(help="Fields to mark the matches in, as HTML.")] = "",
    snippets: Annotated[
        list[str] | None, typer.Option("--snippet", metavar="FIELD=WORDS", help="An excerpt.")
    ] = None,
) -> SearchOptions:
    lengths: dict[str, Any] = options.pairs("--snippet", snippets)
    lengths = {name: as_number(words) or words for name, words in lengths.items()}
    return SearchOptions(prefix=prefix, highlight=names(highlight), snippets=lengths)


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


def engine(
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
) -> Opener:
    if server is None:
        return partial(Store, store)
    from solar_stream.client import Client

    return partial(Client, server, key=os.environ.get("SOLAR_STREAM_API_KEY"), tls=tls, ca=tls_ca)


@with_layout(events=False)
@option_group("page", _page)
@option_group("typing", _typing)
@option_group("matching", options.matching)
@option_group("tracking", _tracking)
@option_group("open_engine", engine)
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
    typing: SearchOptions,
    matching: SearchOptions,
    tracking: SearchOptions,
    as_json: AsJson = False,
    open_engine: Opener,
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
    chosen = page | typing | matching | tracking | SearchOptions(ids=ids or None)
    with open_engine() as opened:
        for each in queries:
            result = opened.search(each, k, **chosen)
            if file is not None and as_json:
                output.say_json({"query": query_record(each), **asdict(result)})
                continue
            if file is not None:
                output.say(shown(each))
            show(result, page, as_json)


@option_group("page", _page, unused=["strict"])
@option_group("tracking", _tracking)
@option_group("open_engine", engine)
def browse(
    page: SearchOptions,
    tracking: SearchOptions,
    open_engine: Opener,
    k: _K = 10,
    as_json: AsJson = False,
) -> None:
    """List products with no query, in order of what shoppers choose there.

    Example: solar-stream browse --only 'price < 60' --facet brand --sort price:asc
    """
    with open_engine() as opened:
        show(opened.browse(k, **page | tracking), page, as_json)


@option_group("open_engine", engine)
def suggest(
    prefix: Annotated[str, typer.Argument(help="What a shopper has typed so far.")],
    open_engine: Opener,
    k: Annotated[int, typer.Option("-k", help="How many suggestions.")] = 10,
    as_json: AsJson = False,
) -> None:
    """Complete a query, from other shoppers' queries and the products' titles.

    Example: solar-stream suggest "red sh"
    """
    with open_engine() as opened:
        found = opened.suggest(prefix, k)
    if as_json:
        output.say_json({"suggestions": list(map(asdict, found))})
    elif found:
        output.table(["query", "from"], ([each.query, each.source] for each in found))
    else:
        output.note("No suggestions.")


@option_group("page", _page)
@option_group("open_engine", engine)
def related(
    id: str,
    page: SearchOptions,
    open_engine: Opener,
    k: _K = 10,
    matchers: options.Matchers = None,
    as_json: AsJson = False,
) -> None:
    """Find the products most related to one.

    Example: solar-stream related 04433 -k 5
    """
    page["matchers"] = names(matchers)
    with open_engine() as opened:
        show(opened.related(id, k, **page), page, as_json)
