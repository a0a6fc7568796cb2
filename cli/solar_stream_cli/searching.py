"""Commands that search."""

from collections.abc import Mapping
from contextlib import closing
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from solar_stream import InputError, SearchOptions, SearchResult, Store
from solar_stream.errors import shown
from solar_stream.evaluation.metrics import CUTOFFS
from solar_stream.formats.jsonl import read_records
from solar_stream.records import Query, parse_query
from solar_stream_cli import output
from solar_stream_cli.options import DEFAULT_STORE, AsJson, StorePath, names

if TYPE_CHECKING:
    from solar_stream.server.client import Client

_Matchers = Annotated[str | None, typer.Option(help="Matchers to use, with commas. Default: all.")]
_M = Annotated[int | None, typer.Option("-m", help="Buckets from each chunk. Default: follows k.")]
_Scoring = Annotated[
    Literal["log", "paper"], typer.Option(help="Sum log-probabilities, or use the paper's sum.")
]
_Exhaustive = Annotated[bool, typer.Option("--exhaustive", help="Score every product.")]


def search(
    query: Annotated[str | None, typer.Argument(help="What a shopper typed.")] = None,
    k: Annotated[int, typer.Option("-k", help="How many hits.")] = 10,
    file: Annotated[
        str | None, typer.Option("--from", metavar="FILE", help="Search for each event's query.")
    ] = None,
    matchers: _Matchers = None,
    m: _M = None,
    scoring: _Scoring = "log",
    exhaustive: _Exhaustive = False,
    server: Annotated[
        str | None, typer.Option(metavar="HOST:PORT", help="Ask a server instead of the store.")
    ] = None,
    as_json: AsJson = False,
    store: StorePath = DEFAULT_STORE,
) -> None:
    """Find the best products for a query.

    Example: solar-stream search "red running shoes" -k 5
    """
    if (query is None) == (file is None):
        raise InputError("give a query or --from FILE, but not both.")
    queries = [parse_query(query)] if file is None else list(read_records(file, _query_of))
    options = SearchOptions(matchers=names(matchers), m=m, scoring=scoring, exhaustive=exhaustive)
    with closing(_engine(store, server)) as engine:
        for each in queries:
            result = engine.search(each, k, **options)
            if as_json:
                output.say_json(asdict(result))
                continue
            if file is not None:
                output.say(shown(each))
            _show(result)


def _query_of(record: Mapping[str, Any]) -> Query:
    if "query" not in record:
        raise InputError('the record has no "query".')
    return parse_query(record["query"])


def _engine(store: Path, server: str | None) -> "Store | Client":
    if server is None:
        return Store(store)
    from solar_stream.server.client import Client

    return Client(server)


def _show(result: SearchResult) -> None:
    if not result.hits:
        output.note(
            "No hits."
            if result.chunks_answered
            else "No hits: no chunk has learnt this query's words."
        )
        return
    rows = [
        (str(rank), hit.id, f"{hit.score:.3f}", hit.title)
        for rank, hit in enumerate(result.hits, 1)
    ]
    output.table([">#", "id", ">score", "title"], rows)


def evaluate(
    file: Annotated[str, typer.Argument(help="Held-out events; - for standard input.")],
    at: Annotated[str, typer.Option(help="The values of k.")] = ",".join(map(str, CUTOFFS)),
    matchers: _Matchers = None,
    m: _M = None,
    scoring: _Scoring = "log",
    exhaustive: _Exhaustive = False,
    as_json: AsJson = False,
    store: StorePath = DEFAULT_STORE,
) -> None:
    """Measure P@k, nDCG@k and Recall@k on events that were not learnt.

    Example: solar-stream evaluate test.jsonl --at 1,10
    """
    try:
        cutoffs = sorted({int(k) for k in at.split(",")})
    except ValueError:
        raise InputError(f"--at takes numbers such as 1,5,10, not {shown(at)}.") from None
    options = SearchOptions(matchers=names(matchers), m=m, scoring=scoring, exhaustive=exhaustive)
    with Store(store) as opened, output.progress_bars() as progress:
        evaluation = opened.evaluate(file, at=cutoffs, progress=progress, **options)
    if as_json:
        output.say_json(asdict(evaluation))
        return
    kinds = ["P", "nDCG", "Recall"]
    rows = [
        [str(k), *(f"{evaluation.metrics[f'{kind}@{k}']:.4f}" for kind in kinds)] for k in cutoffs
    ]
    output.table([">k", *(f">{kind}@k" for kind in kinds)], rows)
    output.say(f"Queries: {evaluation.queries:,}, of which {evaluation.empty:,} had no hits")
