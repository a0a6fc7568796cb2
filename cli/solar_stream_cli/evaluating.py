"""Measuring results."""

from dataclasses import asdict
from typing import Annotated

import typer

from solar_stream import Evaluation, InputError, SearchOptions, Store
from solar_stream.errors import shown
from solar_stream.evaluation.metrics import CUTOFFS
from solar_stream_cli import options, output
from solar_stream_cli.options import DEFAULT_STORE, AsJson, StorePath, names


def evaluate(
    file: Annotated[str, typer.Argument(help="Held-out events; - for standard input.")],
    at: Annotated[str, typer.Option(help="The values of k.")] = ",".join(map(str, CUTOFFS)),
    matchers: options.Matchers = None,
    m: options.M = None,
    scoring: options.Scoring = "log",
    exhaustive: options.Exhaustive = False,
    as_json: AsJson = False,
    store: StorePath = DEFAULT_STORE,
) -> None:
    """Measure P@k, nDCG@k, Recall@k and PSP@k on events that were not learnt.

    Example: solar-stream evaluate test.jsonl --at 1,10
    """
    try:
        cutoffs = sorted({int(k) for k in at.split(",")})
    except ValueError:
        raise InputError(f"--at takes numbers such as 1,5,10, not {shown(at)}.") from None
    chosen = SearchOptions(matchers=names(matchers), m=m, scoring=scoring, exhaustive=exhaustive)
    with Store(store) as opened, output.progress_bars() as progress:
        evaluation = opened.evaluate(file, at=cutoffs, progress=progress, **chosen)
    if as_json:
        output.say_json(asdict(evaluation))
    else:
        _show(evaluation, cutoffs)


def _show(evaluation: Evaluation, cutoffs: list[int]) -> None:
    kinds = ["P", "nDCG", "Recall", "PSP"]
    rows = [
        [str(k), *(f"{evaluation.metrics[f'{kind}@{k}']:.4f}" for kind in kinds)] for k in cutoffs
    ]
    output.table([">k", *(f">{kind}@k" for kind in kinds)], rows)
    output.say()
    recalls = [f"Recall@{k}" for k in cutoffs]
    rows = [
        [
            name.replace("_", " "),
            f"{found['queries']:,}",
            *(f"{found[recall]:.4f}" for recall in recalls),
        ]
        for name, found in evaluation.segments.items()
        if found["queries"]
    ]
    output.table(["products", ">queries", *(f">{recall}" for recall in recalls)], rows)
    output.say()
    output.say(f"Queries: {evaluation.queries:,}, of which {evaluation.empty:,} had no hits")
