"""Commands that search."""

import json
import os
from contextlib import closing
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from solar_stream import InputError, Layout, SearchOptions, SearchResult, Store
from solar_stream.errors import shown
from solar_stream.formats import events
from solar_stream.formats.reading import Reading
from solar_stream.records import parse_query, query_record
from solar_stream_cli import options, output
from solar_stream_cli.layouts import with_layout
from solar_stream_cli.options import DEFAULT_STORE, AsJson, StorePath, conditions, names

if TYPE_CHECKING:
    from solar_stream.client import Client

_K = Annotated[int, typer.Option("-k", help="How many hits.")]
_Filters = Annotated[
    list[str] | None,
    typer.Option(
        "--filter", help="brand=Acme or 'price<=60'. Repeat NAME=VALUE for one of several."
    ),
]
_Fields = Annotated[str | None, typer.Option(help="The fields to return, with commas.")]
_GroupBy = Annotated[str, typer.Option(help="One hit for each value of this field; '' for all.")]
_PageToken = Annotated[str, typer.Option(help="The next_page_token of the page before.")]
_Explain = Annotated[bool, typer.Option("--explain", help="Show each matcher's score.")]
_Server = Annotated[
    str | None,
    typer.Option(metavar="HOST:PORT", help="Ask a server, with any key in SOLAR_STREAM_API_KEY."),
]
_Tls = Annotated[bool, typer.Option("--tls", help="Reach the server over TLS.")]
_TlsCa = Annotated[
    Path | None,
    typer.Option(envvar="SOLAR_STREAM_TLS_CA", help="The same, trusting only this authority."),
]


@with_layout(events=False)
def search(
    layout: Layout,
    query: Annotated[str | None, typer.Argument(help="What a shopper typed.")] = None,
    k: _K = 10,
    file: Annotated[
        str | None, typer.Option("--from", metavar="FILE", help="Search for each event's query.")
    ] = None,
    filters: _Filters = None,
    fields: _Fields = None,
    group_by: _GroupBy = "group",
    page_token: _PageToken = "",
    ids: Annotated[
        list[str] | None, typer.Option("--id", help="Rank only these products. Repeat it.")
    ] = None,
    explain: _Explain = False,
    matchers: options.Matchers = None,
    m: options.M = None,
    scoring: options.Scoring = "log",
    exhaustive: options.Exhaustive = False,
    beam: options.Beam = None,
    server: _Server = None,
    tls: _Tls = False,
    tls_ca: _TlsCa = None,
    as_json: AsJson = False,
    store: StorePath = DEFAULT_STORE,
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
    chosen = _options(filters, fields, group_by, page_token, explain, matchers)
    chosen |= {
        "ids": ids or None,
        "m": m,
        "scoring": scoring,
        "exhaustive": exhaustive,
        "beam": beam,
    }
    with closing(_engine(store, server, tls, tls_ca)) as engine:
        for each in queries:
            result = engine.search(each, k, **chosen)
            if file is not None and as_json:
                output.say_json({"query": query_record(each), **asdict(result)})
                continue
            if file is not None:
                output.say(shown(each))
            _show(result, names(fields), as_json)


def related(
    id: str,
    k: _K = 10,
    filters: _Filters = None,
    fields: _Fields = None,
    group_by: _GroupBy = "group",
    page_token: _PageToken = "",
    explain: _Explain = False,
    matchers: options.Matchers = None,
    server: _Server = None,
    tls: _Tls = False,
    tls_ca: _TlsCa = None,
    as_json: AsJson = False,
    store: StorePath = DEFAULT_STORE,
) -> None:
    """Find the products most related to one.

    Example: solar-stream related 04433 -k 5
    """
    chosen = _options(filters, fields, group_by, page_token, explain, matchers)
    with closing(_engine(store, server, tls, tls_ca)) as engine:
        _show(engine.related(id, k, **chosen), names(fields), as_json)


def _options(
    filters: list[str] | None,
    fields: str | None,
    group_by: str,
    page_token: str,
    explain: bool,
    matchers: str | None,
) -> SearchOptions:
    return SearchOptions(
        filters=conditions(filters),
        fields=None if fields is None else names(fields),
        group_by=group_by,
        page_token=page_token,
        explain=explain,
        matchers=names(matchers),
    )


def _engine(store: Path, server: str | None, tls: bool, ca: Path | None) -> "Store | Client":
    if server is None:
        return Store(store)
    from solar_stream.client import Client

    return Client(server, key=os.environ.get("SOLAR_STREAM_API_KEY"), tls=tls, ca=ca)


def _show(result: SearchResult, fields: list[str], as_json: bool) -> None:
    if as_json:
        output.say_json(asdict(result))
        return
    if not result.hits:
        output.note("No hits.")
        return
    fields = [name for name in fields if name not in ("id", "title")]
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
    output.table(
        [">#", "id", ">score", "title", *fields, *(f">{name}" for name in explained)], rows
    )


def _cell(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
